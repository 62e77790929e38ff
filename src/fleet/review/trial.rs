//! Checking one commit in a worktree in which no run has been.

use super::{
    check::{self, CheckRunner},
    idle_trees,
    repository::{Repository, Warmth},
    teardown,
};
use crate::{
    base::{
        error::{ErrorKind, Result},
        git::{CommitId, IdleTree},
        process,
    },
    protocol::settings::PREPARE,
};

pub struct TrialFailure {
    /// What has failed, and then the end of its output.
    pub reason: String,
    pub warmth: Warmth,
    /// It is not a check that was ended at its limit, nor `project.prepare`.
    pub may_be_a_flake: bool,
}

pub struct Trial<'a> {
    pub repository: &'a Repository,
    /// Its folder is where the worktree is made. The caller has the lock of that.
    pub runner: CheckRunner<'a>,
    pub command: &'a str,
    pub commit: &'a CommitId,
    /// What the commit is to a person.
    pub name: &'a str,
}

/// Removes the worktree in the runner's folder, or what a command that was cut short has left of it.
pub fn clear(repository: &Repository, runner: &CheckRunner) -> Result<()> {
    if !runner.folder.exists() {
        return Ok(());
    }
    process::kill_leftovers(&runner.process_tag, None)?;
    // A tree that is half made cannot be entered, and nothing was started in it.
    let _ = teardown::run(runner);
    repository.remove_tree(runner.folder)
}

impl Trial<'_> {
    /// Makes the worktree, and runs `project.prepare` there. One that fails in a warm tree gets a new one.
    fn prepare(&self) -> Result<Result<Warmth, TrialFailure>> {
        let Self { repository, runner, name, .. } = self;
        clear(repository, runner)?;
        let warmth = repository.add_tree(runner.folder, None, self.commit)?;
        let Some(prepare) = runner.settings.get(&PREPARE) else { return Ok(Ok(warmth)) };
        runner.announce(&format!("prepare, on {name}: {prepare}"));
        let prepared = runner.run(PREPARE.key, &prepare)?;
        if prepared.passed {
            return Ok(Ok(warmth));
        }
        if warmth == Warmth::Warm {
            return self.prepare();
        }
        let reason = check::failure(&format!("project.prepare fails on {name}"), &prepared.output);
        Ok(Err(TrialFailure { reason, warmth, may_be_a_flake: false }))
    }

    fn check(&self, runner: &CheckRunner, warmth: Warmth) -> Result<Option<TrialFailure>> {
        let Self { command, name, .. } = self;
        runner.announce(&format!("check, on {name}: {command}"));
        let evidence = runner.check(command, Some(self.repository.git.tree_of(self.commit)?))?;
        if evidence.passed {
            return Ok(None);
        }
        let reason = check::failure(&format!("the check `{command}` fails on {name}"), &evidence.output);
        let may_be_a_flake = evidence.seconds < runner.settings.time_limit().as_secs();
        Ok(Some(TrialFailure { reason, warmth, may_be_a_flake }))
    }

    fn close(&self, stays_warm: bool) -> Result<()> {
        let _ = teardown::run(&self.runner);
        if stays_warm {
            idle_trees::keep(self.runner.folder, self.runner.settings);
        }
        self.repository.remove_tree(self.runner.folder)
    }

    /// One check in the tree that the last has left, if there is one. `may_check` can stop the check alone.
    pub fn in_warm_tree(&self, may_check: &dyn Fn() -> bool) -> Result<Option<TrialFailure>> {
        let warmth = match self.prepare() {
            Ok(Ok(warmth)) => warmth,
            unprepared => {
                self.close(false)?;
                return unprepared.map(Result::err);
            }
        };
        let checked = self.check(&CheckRunner { may_continue: may_check, ..self.runner.clone() }, warmth);
        self.close(checked.as_ref().err().is_none_or(|error| error.kind == ErrorKind::Stopped))?;
        checked
    }

    /// Has the next check start in a new tree.
    pub fn forget_warm_tree(&self) -> Result<()> {
        IdleTree::of(self.runner.folder).remove()
    }

    fn check_twice(&self) -> Result<Option<TrialFailure>> {
        let warmth = match self.prepare()? {
            Ok(warmth) => warmth,
            Err(failure) => return Ok(Some(failure)),
        };
        match self.check(&self.runner, warmth)? {
            Some(failure) if failure.may_be_a_flake => self.check(&self.runner, warmth),
            first => Ok(first),
        }
    }

    /// In a tree that is made for this and then removed. A check that fails there runs once more.
    pub fn in_new_tree(&self) -> Result<Option<TrialFailure>> {
        let checked = self.check_twice();
        self.close(false)?;
        checked
    }
}
