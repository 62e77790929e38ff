//! Taking a queue of tasks to the base branch in as few trains as their checks allow. A train that fails is halved until one
//! task is left to blame, and each half that passes lands at once.

use std::{collections::HashSet, time::Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    check::EarlierPass,
    clean_up::{self, CleanedUp, Trees},
    merge::{Merger, Moved},
    train::{Car, Train},
    train_length::{TrainLength, USUAL_CARS},
    trial::TrialFailure,
};
use crate::{
    base::{
        error::{Error, ErrorKind, Result, fail},
        process::SignalGuard,
    },
    fleet::{
        lifecycle::{
            Obstacle, ObstacleKind, Refusal, Standing, State, Status, TaskEvent, WorkEvent, WorkRecord, decide,
        },
        plan::{base::BaseTips, kept::Kept},
        task::locate,
    },
    protocol::workspace::Project,
};

/// How many trains in a row may come to nothing, as when the base branch moves under each.
const TRIES: usize = 5;
/// After this many tasks in a row have failed, the next is checked alone, since halving would then cost more.
const FAILURES_BEFORE_CAUTION: usize = 2;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Merged {
    pub id: String,
    pub merged: bool,
    pub branch: String,
    /// Why it is not merged. Nothing was changed then.
    pub reason: Option<String>,
}

/// What a caller is told while merges go on.
pub enum MergeNews<'a> {
    /// How many tasks are in the queue, with those whose turn it is.
    Backlog(usize),
    Tried(&'a Merged),
    Kept(Kept),
    Warning(String),
}

impl MergeNews<'_> {
    pub fn of(cleaned_up: CleanedUp) -> impl Iterator<Item = Self> {
        cleaned_up.kept.into_iter().map(Self::Kept).chain(cleaned_up.warnings.into_iter().map(Self::Warning))
    }

    /// For a command that only has warnings to tell it with.
    pub fn into_warning(self) -> Option<String> {
        match self {
            Self::Kept(kept) => Some(format!("kept of {}: {}", kept.id, kept.in_words())),
            Self::Warning(warning) => Some(warning),
            Self::Backlog(_) | Self::Tried(_) => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Asked {
    /// A person has named one task, and is told of any error at once.
    ByName,
    /// One task's error waits for a person, and the others go on.
    InQueue,
}

pub(super) struct Dispatcher<'a> {
    merger: &'a Merger<'a>,
    asked: Asked,
    /// A task as it is now, if it is still to be merged. It is asked before the check, and again after it.
    look_up: &'a dyn Fn(&str) -> Result<Option<WorkRecord>>,
    listener: &'a mut dyn FnMut(MergeNews),
    /// The ids of the tasks that have no outcome yet.
    waiting: HashSet<String>,
    outcomes: Vec<Merged>,
    failures_in_a_row: usize,
    length: TrainLength,
    /// A checkout was in the way of a train, so each task is held against the checkouts by itself.
    minds_checkouts: bool,
}

/// The prerequisites of a task that are still to be merged, or the tasks that are to make them merge.
pub(super) fn unmerged_before(project: &Project, work: &WorkRecord) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for id in &work.after {
        let before = WorkRecord::read(project, id)?;
        if before.is_unmerged() {
            ids.push(before.retried_as.unwrap_or(before.id));
        }
    }
    Ok(ids)
}

/// Making up a train takes time too, and a kill loses all of that. So a long one leaves once that has cost more than a check.
fn is_long_enough(train: &Train, began: Instant) -> bool {
    let check_seconds = train.cars.first().and_then(|car| car.work.evidence.as_ref()).map_or(0, |it| it.seconds);
    train.cars.len() >= USUAL_CARS && began.elapsed().as_secs() >= check_seconds
}

fn refused(id: &str, state: Option<State>, refusal: Refusal) -> Error {
    let error = Error::from(refusal.of(id));
    match refusal {
        Refusal::Remote => Error { message: format!("{id} is another machine's work"), ..error }
            .hint("merge it there; or push its branch, and merge that with git"),
        Refusal::NotDone => {
            let status = state.map_or(Status::Waiting, State::status);
            Error { message: format!("{id} is {status}, and only a task that is done is merged"), ..error }
        }
        _ => error,
    }
}

impl<'a> Dispatcher<'a> {
    pub fn new(
        merger: &'a Merger<'a>,
        asked: Asked,
        look_up: &'a dyn Fn(&str) -> Result<Option<WorkRecord>>,
        listener: &'a mut dyn FnMut(MergeNews),
    ) -> Self {
        let waiting = HashSet::new();
        Self {
            merger,
            asked,
            look_up,
            listener,
            waiting,
            outcomes: Vec::new(),
            failures_in_a_row: 0,
            length: TrainLength::default(),
            minds_checkouts: false,
        }
    }

    pub fn clean_up(&mut self, trees: Trees) -> Result<()> {
        MergeNews::of(clean_up::clean_up_merged(self.merger.project, trees)?).for_each(&mut self.listener);
        Ok(())
    }

    /// With no `reason`, it is merged.
    pub fn outcome(&self, id: &str, reason: Option<String>) -> Merged {
        Merged { id: id.into(), merged: reason.is_none(), branch: self.merger.repository.base.to_string(), reason }
    }

    fn conclude(&mut self, id: &str, reason: Option<String>) {
        let outcome = self.outcome(id, reason);
        (self.listener)(MergeNews::Tried(&outcome));
        if self.waiting.remove(id) {
            self.outcomes.push(outcome);
        }
    }

    fn block(&mut self, id: &str, obstacle: Obstacle) -> Result<()> {
        let reason = obstacle.reason.clone();
        WorkRecord::apply(self.merger.project, id, WorkEvent::Blocked(obstacle))?;
        self.conclude(id, Some(reason));
        Ok(())
    }

    /// Whether an error is no task's fault, or has left a checkout behind the branch.
    fn stops_all(&self, error: &Error) -> bool {
        matches!(error.kind, ErrorKind::Stopped | ErrorKind::Busy)
            || SignalGuard::was_signalled()
            || self.merger.project.merging_file().exists()
    }

    fn note_error(&mut self, id: &str, error: Error) -> Result<()> {
        if self.asked == Asked::ByName || self.stops_all(&error) {
            return Err(error);
        }
        let obstacle = Obstacle { kind: ObstacleKind::Error, reason: format!("it could not be merged: {error}") };
        WorkRecord::apply(self.merger.project, id, WorkEvent::Blocked(obstacle))?;
        self.conclude(id, Some(error.message));
        Ok(())
    }

    /// Adds a task to the train, or gives it its outcome, or leaves it for the next train.
    fn board(&mut self, train: &mut Train, work: &WorkRecord) -> Result<()> {
        let project = self.merger.project;
        let id = &work.id;
        if self.asked == Asked::InQueue
            && let Some(other) = unmerged_before(project, work)?.iter().find(|other| !train.aboard.contains(*other))
        {
            if train.cars.is_empty() || !self.waiting.contains(other) {
                self.conclude(id, Some(format!("it is after {other}, which is not merged")));
            }
            return Ok(());
        }
        if self.asked == Asked::InQueue
            && let Some(obstacle) = work.obstacle.as_ref().filter(|obstacle| obstacle.kind.needs_name())
        {
            self.conclude(id, Some(obstacle.reason.clone()));
            return Ok(());
        }
        let state = locate::state_of(project, work)?;
        let standing = Standing { state, ..Standing::of_work(work) };
        let writes = decide(standing, TaskEvent::MergeAsked).map_err(|refusal| refused(id, state, refusal))?;
        let Some(commit) = writes.merge else {
            self.conclude(id, None);
            return Ok(());
        };
        let car = match train.car_for(work, &commit)? {
            Ok(car) => car,
            // What it conflicts with may not land.
            Err(obstacle) if obstacle.kind == ObstacleKind::Conflict && !train.cars.is_empty() => return Ok(()),
            Err(obstacle) => return self.block(id, obstacle),
        };
        if self.minds_checkouts
            && let Some(obstacle) = self.merger.obstacle_in_checkouts(&train.tips, &car)?
        {
            return self.block(id, obstacle);
        }
        train.couple(car);
        Ok(())
    }

    fn make_up_train(&mut self, queue: &[String]) -> Result<Train<'a>> {
        let mut train = self.merger.new_train()?;
        let began = Instant::now();
        for id in queue {
            if !self.waiting.contains(id) || train.aboard.contains(id) {
                continue;
            }
            let is_cautious = self.failures_in_a_row >= FAILURES_BEFORE_CAUTION && !train.cars.is_empty();
            let is_full = self.length.most_cars.is_some_and(|most| train.cars.len() >= most);
            if is_cautious || is_full || is_long_enough(&train, began) {
                break;
            }
            match (self.look_up)(id) {
                Ok(Some(work)) => self.board(&mut train, &work).or_else(|error| self.note_error(id, error))?,
                Ok(None) => drop(self.waiting.remove(id)),
                Err(error) if self.asked == Asked::ByName => return Err(error),
                Err(error) => self.conclude(id, Some(error.message)),
            }
        }
        Ok(train)
    }

    /// A check takes long, and meanwhile a person may have given work up or halted the project.
    fn is_still_wanted(&self, car: &Car) -> Result<bool> {
        let is_same = (self.look_up)(&car.work.id)?.is_some_and(|work| work.commit == car.work.commit);
        Ok(is_same && !car.holds_work_given_up(self.merger.project)?)
    }

    fn meet_checkout(&mut self, cars: &[Car], obstacle: Obstacle) -> Result<()> {
        match cars {
            [only] => self.block(&only.work.id, obstacle)?,
            _ => self.minds_checkouts = true,
        }
        Ok(())
    }

    /// Returns whether they have landed. If not, the train is made up anew.
    fn land(&mut self, tips: &mut BaseTips, cars: &[Car]) -> Result<bool> {
        for car in cars {
            if !self.is_still_wanted(car)? {
                return Ok(false);
            }
        }
        match self.merger.land(tips, cars)? {
            Moved::Done => self.failures_in_a_row = 0,
            Moved::Raced => return Ok(false),
            Moved::Blocked(obstacle) => return self.meet_checkout(cars, obstacle).map(|()| false),
        }
        self.clean_up(Trees::OfMerged)?;
        for car in cars {
            // Work that another task has made mergeable is in no queue, so nothing else tells of it.
            let fixed = car.work.fixes_merge_of.as_ref().map(|fixed| &fixed.id);
            for landed in car.tasks.iter().filter(|landed| landed.id != car.work.id) {
                if self.waiting.contains(&landed.id) || fixed == Some(&landed.id) {
                    self.conclude(&landed.id, None);
                }
            }
            self.conclude(&car.work.id, None);
        }
        Ok(true)
    }

    /// `None` if they pass. An error may be one task's doing too, as when it has removed the check's program.
    fn failure_of(&self, tips: &BaseTips, cars: &[Car]) -> Result<Option<Result<TrialFailure>>> {
        match self.merger.check(tips, cars) {
            Err(error) if self.stops_all(&error) => Err(error),
            checked => Ok(checked.transpose()),
        }
    }

    fn blame(
        &mut self,
        tips: &mut BaseTips,
        car: &Car,
        failure: Result<TrialFailure>,
        earlier: EarlierPass,
    ) -> Result<()> {
        self.failures_in_a_row += 1;
        match failure.and_then(|failure| self.merger.blame(tips, car, failure, earlier)) {
            Ok(Some(obstacle)) => self.block(&car.work.id, obstacle),
            Ok(None) => self.land(tips, std::slice::from_ref(car)).map(drop),
            Err(error) => self.note_error(&car.work.id, error),
        }
    }

    fn run_train(&mut self, train: Train) -> Result<()> {
        let Train { mut tips, cars, .. } = train;
        let Some(last) = cars.last() else { return Ok(()) };
        if self.merger.check_for(&tips, &last.tip).is_some()
            && let Some(obstacle) = self.merger.obstacle_in_checkouts(&tips, last)?
        {
            return self.meet_checkout(&cars, obstacle);
        }
        let Some(mut failure) = self.failure_of(&tips, &cars)? else { return self.land(&mut tips, &cars).map(drop) };
        // The base branch fails with all of these, and they are the next to land.
        let mut suspects = &cars[..];
        let mut pass_of_base = EarlierPass::IsIgnored;
        while suspects.len() > 1 {
            let (front, back) = suspects.split_at(suspects.len() / 2);
            if let Some(of_front) = self.failure_of(&tips, front)? {
                failure = of_front;
                suspects = front;
            } else if self.land(&mut tips, front)? {
                pass_of_base = EarlierPass::Counts;
                suspects = back;
            } else {
                return Ok(());
            }
        }
        self.blame(&mut tips, &suspects[0], failure, pass_of_base)
    }

    /// Gives each task of the queue an outcome, unless it is no longer to be merged. Each is after its prerequisites.
    pub fn merge(&mut self, queue: &[String]) -> Result<Vec<Merged>> {
        self.waiting = queue.iter().cloned().collect();
        let mut tries = 0;
        while !self.waiting.is_empty() {
            let count = self.waiting.len();
            (self.listener)(MergeNews::Backlog(count));
            self.length.begin(self.merger.project, count)?;
            let train = self.make_up_train(queue)?;
            let first = train.cars.first().map(|car| car.work.id.clone());
            let outcome = self.run_train(train);
            if outcome.is_ok() {
                self.length.end(self.merger.project)?;
            }
            let Some(first) = first else { continue };
            tries = if self.waiting.len() < count { 0 } else { tries + 1 };
            match outcome {
                Err(error) => self.note_error(&first, error)?,
                Ok(()) if tries >= TRIES => {
                    let error = fail!("{} kept moving during the merge", self.merger.repository.base);
                    self.note_error(&first, error.hint("run `oacp merge` again"))?;
                }
                Ok(()) => {}
            }
        }
        Ok(std::mem::take(&mut self.outcomes))
    }
}
