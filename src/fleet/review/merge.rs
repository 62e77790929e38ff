//! Moving the base branch to work that has passed the check. That work is built and checked away from anyone's tree, and the
//! branch then moves only if it has not moved meanwhile.

use std::path::PathBuf;

use super::{
    blame::BaseCheck,
    check::{CheckRunner, EarlierPass},
    landing::by_hand::News,
    repository::{Repository, Warmth},
    train::{Car, Train},
    trial::{self, Trial, TrialFailure},
};
use crate::{
    base::{
        error::{ErrorKind, Result},
        git::{CommitId, MoveError},
        store::{self, Lock, Versioned},
        text,
        time::Time,
    },
    fleet::{
        lifecycle::{Obstacle, ObstacleKind, WorkEvent, WorkRecord},
        plan::{base::BaseTips, merging::Move, red_base::RedBase, run_log, work_record},
        sandbox::Caches,
        task::limits,
    },
    protocol::{config::project::ProjectSettings, settings::CHECK, workspace::Project},
};

pub(super) struct Merger<'a> {
    pub project: &'a Project,
    settings: ProjectSettings,
    pub repository: Repository,
    process_tag: String,
    /// Where the worktree of the check is made.
    tree: PathBuf,
    _turn: Lock,
}

/// How a try at moving the base branch has gone.
pub(super) enum Moved {
    Done,
    Blocked(Obstacle),
    /// It has moved meanwhile.
    Raced,
}

impl<'a> Merger<'a> {
    /// `turn` is the lock of the merge queue. Whatever an earlier merge has left undone is done first.
    pub fn new(project: &'a Project, turn: Lock) -> Result<Self> {
        let settings = ProjectSettings::of(project)?;
        // No task has an empty id.
        let process_tag = work_record::process_tag(project, "");
        let repository = Repository::of(project, &settings)?.tagged(&process_tag);
        let tree = store::resolve(&project.merge_worktree());
        let merger = Self { project, settings, repository, process_tag, tree, _turn: turn };
        trial::clear(&merger.repository, &merger.runner(None, &|| true))?;
        if let Some(step) = Move::unfinished(project)? {
            step.follow(project, &merger.repository, true)?;
        }
        Ok(merger)
    }

    pub fn new_train(&self) -> Result<Train<'_>> {
        Train::new(self.project, &self.repository, &self.settings)
    }

    fn runner<'b>(&'b self, task: Option<&'b str>, may_continue: &'b dyn Fn() -> bool) -> CheckRunner<'b> {
        CheckRunner {
            process_tag: self.process_tag.clone(),
            may_continue,
            task,
            is_logged: true,
            caches: Caches::OfMerges,
            ..CheckRunner::new(self.project, &self.tree, &self.settings)
        }
    }

    /// Gives `act` the trial of a commit with a task's work. If a halt stops it, the error says so.
    fn with_trial<T>(
        &self,
        id: &str,
        commit: &CommitId,
        command: &str,
        act: impl FnOnce(&Trial) -> Result<T>,
    ) -> Result<T> {
        let may_continue = || limits::require_no_halt(self.project).is_ok();
        let runner = self.runner(Some(id), &may_continue);
        let trial = Trial { repository: &self.repository, runner, command, commit, name: "the merged result" };
        act(&trial).map_err(|error| match error.kind {
            ErrorKind::Stopped => {
                limits::require_no_halt(self.project).err().unwrap_or(error).of_kind(ErrorKind::Stopped)
            }
            _ => error,
        })
    }

    /// The check that a move to this commit needs. Where the upstream has the work already, the branch only catches up.
    pub fn check_for(&self, tips: &BaseTips, tip: &CommitId) -> Option<String> {
        if *tip == tips.newest { None } else { self.settings.get(&CHECK) }
    }

    /// Checks these cars together, once.
    pub fn check(&self, tips: &BaseTips, cars: &[Car]) -> Result<Option<TrialFailure>> {
        let Some((last, others)) = cars.split_last() else { return Ok(None) };
        let Some(command) = self.check_for(tips, &last.tip) else { return Ok(None) };
        for car in others {
            let line =
                format!("== {} check, in a train of {}: see the log of {}", Time::now(), cars.len(), last.work.id);
            // A full disk does not end the merge.
            let _ = run_log::append(self.project, &car.work.id, &line);
        }
        self.with_trial(&last.work.id, &last.tip, &command, |trial| trial.in_warm_tree(trial.runner.may_continue))
    }

    /// Why a commit that we have made of a task's work fails the check, by itself and not by a flake.
    pub fn failure_of(&self, id: &str, commit: &CommitId) -> Result<Option<String>> {
        let Some(command) = self.settings.get(&CHECK) else { return Ok(None) };
        self.with_trial(id, commit, &command, |trial| match trial.in_warm_tree(trial.runner.may_continue)? {
            Some(failure) => Self::check_again(trial, failure),
            None => Ok(None),
        })
    }

    /// Tries a car that has failed again: as it was, for a flake, and in a new worktree if what was built in the old one may be
    /// to blame. Returns why it still fails.
    fn check_again(trial: &Trial, first: TrialFailure) -> Result<Option<String>> {
        if !first.may_be_a_flake {
            return Ok(Some(first.reason));
        }
        trial.runner.announce("check: it has failed, and runs once more");
        let Some(second) = trial.in_warm_tree(trial.runner.may_continue)? else { return Ok(None) };
        if first.warmth == Warmth::Cold {
            return Ok(Some(second.reason));
        }
        trial.runner.announce("check: it has failed in a warm worktree, and runs in a new one");
        trial.forget_warm_tree()?;
        Ok(trial.in_warm_tree(trial.runner.may_continue)?.map(|third| third.reason))
    }

    /// Whose fault the failure of one car is. `None` if it passes after all. `earlier` is about passes of the base branch.
    pub fn blame(
        &self,
        tips: &BaseTips,
        car: &Car,
        failure: TrialFailure,
        earlier: EarlierPass,
    ) -> Result<Option<Obstacle>> {
        let Some(command) = self.check_for(tips, &car.tip) else { return Ok(None) };
        self.with_trial(&car.work.id, &car.tip, &command, |trial| {
            let Some(reason) = Self::check_again(trial, failure)? else {
                WorkRecord::apply(self.project, &car.work.id, WorkEvent::Flaked)?;
                return Ok(None);
            };
            let CheckRunner { project, settings, task, may_continue, .. } = trial.runner;
            let base_check = BaseCheck { project, settings, repository: &self.repository, task, may_continue };
            let (kind, reason) = match base_check.failure_of(&tips.newest, &command, earlier)? {
                Some(reason) => (ObstacleKind::RedBase, reason),
                None => (ObstacleKind::Check, reason),
            };
            Ok(Some(Obstacle { kind, reason: text::first_line_and_tail(&reason, 1500) }))
        })
    }

    /// Builds the base branch in the worktree of the check, so that the first train finds it warm. The result is not judged.
    pub fn warm_up(&self, may_prepare: &dyn Fn() -> bool, may_check: &dyn Fn() -> bool) -> Result<()> {
        let Some(command) = self.settings.get(&CHECK) else { return Ok(()) };
        let commit = &self.repository.tips()?.newest;
        let runner = self.runner(None, may_prepare);
        let trial = Trial { repository: &self.repository, runner, command: &command, commit, name: "the base branch" };
        trial.in_warm_tree(may_check).map(drop)
    }

    fn move_to(&self, tips: &BaseTips, car: &Car) -> Result<Move> {
        Ok(Move {
            version: Versioned,
            from: tips.local.clone(),
            to: car.tip.clone(),
            checkouts: self.repository.checkouts()?,
            task: Some(car.work.id.clone()),
            failure: None,
        })
    }

    /// Why a checkout of the base branch could not follow it to this car.
    pub fn obstacle_in_checkouts(&self, tips: &BaseTips, car: &Car) -> Result<Option<Obstacle>> {
        if car.tip == tips.local { Ok(None) } else { self.move_to(tips, car)?.first_obstacle() }
    }

    fn move_base(&self, tips: &BaseTips, last: &Car, count: usize) -> Result<Moved> {
        let repository = &self.repository;
        if repository.git.commit_at(&repository.base)?.as_ref() != Some(&tips.local) {
            return Ok(Moved::Raced);
        }
        let step = self.move_to(tips, last)?;
        if let Some(obstacle) = step.first_obstacle()? {
            return Ok(Moved::Blocked(obstacle));
        }
        step.save(self.project)?;
        let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
        let reason = format!("oacp merge {}{others}", last.work.id);
        let moved = repository.git.move_reference(&repository.base.reference(), &step.from, &step.to, &reason);
        step.follow(self.project, repository, false)?;
        match moved {
            Ok(()) => Ok(Moved::Done),
            Err(MoveError::Raced) => Ok(Moved::Raced),
            Err(MoveError::Failed(error)) => Err(error),
        }
    }

    /// Moves the base branch to the last of these cars, records their tasks as merged, and brings `tips` along.
    pub fn land(&self, tips: &mut BaseTips, cars: &[Car]) -> Result<Moved> {
        let Some(last) = cars.last() else { return Ok(Moved::Done) };
        let has_to_move = last.tip != tips.local;
        if has_to_move && let stopped @ (Moved::Blocked(_) | Moved::Raced) = self.move_base(tips, last, cars.len())? {
            return Ok(stopped);
        }
        self.repository.sync()?;
        for landed in cars.iter().flat_map(|car| &car.tasks) {
            landed.clone().record(self.project, &self.repository.git)?;
        }
        if has_to_move {
            News::pass_over(self.project, &tips.newest, &last.tip)?;
            if RedBase::of(self.project).is_some_and(|note| note.commit != last.tip) {
                RedBase::clear(self.project)?;
            }
            tips.local = last.tip.clone();
            tips.newest = last.tip.clone();
        }
        Ok(Moved::Done)
    }
}
