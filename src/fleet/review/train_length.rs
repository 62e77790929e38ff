//! How long a train may be. Nothing of a train lands until all of it is made up and checked, so a worker that is stopped again
//! and again would never get a long one through. So the train after one that was cut short is half as long.

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::Result,
        store::{self, Versioned},
    },
    protocol::workspace::Project,
};

/// A queue of this many tasks or fewer is taken whole.
const SHORT_QUEUE: usize = 16;
const FEWEST_CARS: usize = 2;
/// A train takes at least this many tasks, if they are ready and nothing has been cut short.
pub const USUAL_CARS: usize = 64;

/// It is there while a long queue's train is under way.
#[derive(Serialize, Deserialize)]
struct UnderWay {
    version: Versioned,
    cars: usize,
}

/// Whoever has one has the lock of the merges.
#[derive(Default)]
pub struct TrainLength {
    /// `None` for no limit.
    pub most_cars: Option<usize>,
}

impl TrainLength {
    /// It is only a note, so one that is damaged counts as none.
    pub fn begin(&mut self, project: &Project, waiting: usize) -> Result<()> {
        if waiting <= SHORT_QUEUE {
            self.most_cars = None;
            return Ok(());
        }
        if let Ok(Some(UnderWay { cars, .. })) = store::load(&project.train_file()) {
            self.most_cars = Some(FEWEST_CARS.max(cars / 2));
        }
        let cars = self.most_cars.unwrap_or(USUAL_CARS).min(waiting);
        store::save(&project.train_file(), &UnderWay { version: Versioned, cars })
    }

    /// The next train may be twice as long.
    pub fn end(&mut self, project: &Project) -> Result<()> {
        self.most_cars = self.most_cars.map(|cars| 2 * cars).filter(|cars| *cars < USUAL_CARS);
        if project.train_file().exists() {
            store::remove(&project.train_file())?;
        }
        Ok(())
    }
}
