//! A train is the work of several tasks, laid on the base branch one after another so that one check can judge all of it.

use std::collections::HashSet;

use super::{
    landing::{
        by_hand::Landed,
        lay::{Landing, Layer},
    },
    repository::{Repository, TASK_REFERENCES},
};
use crate::{
    base::{error::Result, git::CommitId, text},
    fleet::{
        lifecycle::{Obstacle, ObstacleKind, Stage, WorkRecord},
        plan::base::BaseTips,
    },
    protocol::{config::project::ProjectSettings, workspace::Project},
};

/// One task in a train.
pub struct Car {
    pub work: WorkRecord,
    /// The base branch with this work, and all that is ahead of it.
    pub tip: CommitId,
    /// The tasks that land with it: itself, and those whose unmerged work it holds.
    pub tasks: Vec<Landed>,
    /// The other tasks whose commits are in its own.
    contained: Vec<String>,
}

pub struct Train<'a> {
    project: &'a Project,
    repository: &'a Repository,
    settings: &'a ProjectSettings,
    pub tips: BaseTips,
    pub cars: Vec<Car>,
    /// The ids of all the tasks that would land.
    pub aboard: HashSet<String>,
}

/// Why a task cannot land whose work holds that of another, which a person has given up.
fn given_up_in(project: &Project, work: &WorkRecord, contained: &[String]) -> Result<Option<Obstacle>> {
    // A run starts from its prerequisites' work, which a rebase leaves in it under other commits.
    let built_on = |work: &WorkRecord| if work.run.is_some() { work.after.clone() } else { Vec::new() };
    let mut left = [contained, &built_on(work)].concat();
    let mut seen = HashSet::from([work.id.clone()]);
    while let Some(id) = left.pop() {
        let other = WorkRecord::read(project, &id)?;
        if !seen.insert(id) {
            continue;
        }
        match other.stage() {
            Stage::Merged => {}
            Stage::GivenUp => {
                let reason = format!("it holds the work of {}, which was given up", other.id);
                return Ok(Some(Obstacle { kind: ObstacleKind::GivenUp, reason }));
            }
            _ => left.extend(built_on(&other)),
        }
    }
    Ok(None)
}

impl Car {
    pub fn holds_work_given_up(&self, project: &Project) -> Result<bool> {
        Ok(given_up_in(project, &self.work, &self.contained)?.is_some())
    }
}

impl<'a> Train<'a> {
    pub fn new(project: &'a Project, repository: &'a Repository, settings: &'a ProjectSettings) -> Result<Self> {
        Ok(Self { project, repository, settings, tips: repository.tips()?, cars: Vec::new(), aboard: HashSet::new() })
    }

    /// Lays a task's commit on the end of the train, and changes nothing.
    pub fn car_for(&self, work: &WorkRecord, commit: &CommitId) -> Result<Result<Car, Obstacle>> {
        let Self { project, repository, settings, tips, .. } = self;
        let references = repository.git.references_merged(TASK_REFERENCES, commit, Some(&repository.base))?;
        let contained: Vec<String> = references.into_iter().map(|(id, _)| id).collect();
        if let Some(obstacle) = given_up_in(project, work, &contained)? {
            return Ok(Err(obstacle));
        }
        let end = self.cars.last().map_or(&tips.newest, |car| &car.tip);
        Ok(match Layer::new(project, repository, tips, settings)?.landing(end, &self.aboard, work, commit)? {
            Landing::Built { tip, tasks } => Ok(Car { work: work.clone(), tip, tasks, contained }),
            Landing::Conflict(files) => {
                let reason = format!("it conflicts with {} in {}", repository.base, text::list(files.iter().take(20)));
                Err(Obstacle { kind: ObstacleKind::Conflict, reason })
            }
        })
    }

    pub fn couple(&mut self, car: Car) {
        self.aboard.extend(car.tasks.iter().map(|landed| landed.id.clone()));
        self.cars.push(car);
    }
}
