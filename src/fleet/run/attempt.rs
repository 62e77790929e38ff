//! Whether what a run has left is enough to be handed in.

use super::{job, leftovers, vetting::Vetting};
use crate::{
    base::{error::Result, git::Git},
    fleet::{
        lifecycle::{Evidence, Job, RunState, WorkEvent, WorkRecord},
        review::{
            blame::BaseCheck,
            check::{self, CheckRunner, EarlierPass},
            repository::Repository,
            unsaved,
        },
        sandbox::Caches,
        task::{Task, changes::Uncommitted},
    },
    protocol::{
        config::project::ProjectSettings,
        lease::{Baseline, DESPITE_BASE},
        settings::{ATTEMPTS, CHECK},
    },
};

/// What comes next for a task whose run has replied.
pub enum NextStep {
    /// It is handed in, or has failed.
    Close,
    /// Its agent hears why that was not enough.
    RunAgain(String),
    /// Its check fails, and so does that of the commit that it began on.
    AwaitBase,
}

pub struct Attempt<'a> {
    task: &'a Task,
    baseline: &'a Baseline,
    repository: Repository,
    runner: CheckRunner<'a>,
}

impl<'a> Attempt<'a> {
    pub fn new(
        task: &'a Task,
        baseline: &'a Baseline,
        settings: &'a ProjectSettings,
        may_continue: &'a dyn Fn() -> bool,
    ) -> Result<Self> {
        let agent = &task.mail.owner;
        let runner = CheckRunner { may_continue, ..CheckRunner::new(&agent.project, &baseline.tree, settings) };
        let runner = runner.for_task(&task.id, Caches::OfAgent(&agent.name));
        let repository = Repository::of(&agent.project, settings)?.tagged(&runner.process_tag);
        Ok(Self { task, baseline, repository, runner })
    }

    fn apply(&self, event: WorkEvent) -> Result<WorkRecord> {
        Ok(WorkRecord::apply(self.runner.project, &self.task.id, event)?)
    }

    /// Why what is committed cannot be handed in, whatever the check says.
    pub fn objection(&self) -> Result<Option<String>> {
        let Self { task, baseline, repository, runner } = self;
        Vetting { task, baseline, repository, runner }.objection()
    }

    /// Work that has changed nothing has no failure of its own to repeat.
    fn check(&self, command: &str, has_changed: bool) -> Result<Evidence> {
        let tree = &self.baseline.tree;
        self.runner.announce(&format!("check: {command}"));
        let prove = || self.runner.prove(command, &check::tree_id(tree, &Uncommitted::of(tree)?)?, EarlierPass::Counts);
        let check = || if has_changed { self.runner.twice_if_it_fails(prove) } else { Ok((prove()?, false)) };
        let (evidence, is_flake) = unsaved::noting_what_is_made(tree, false, check)?;
        if is_flake {
            self.apply(WorkEvent::Flaked)?;
        }
        self.apply(WorkEvent::Checked(evidence.clone()))?;
        Ok(evidence)
    }

    fn is_bases_fault(&self, work: &WorkRecord, run: &RunState, command: &str) -> Result<bool> {
        if self.task.lease.iter().flat_map(|lease| &lease.allowed_calls).any(|allowed| allowed == DESPITE_BASE) {
            return Ok(false);
        }
        let commit = match work.began_on() {
            Some(commit) => commit.clone(),
            None => self.repository.tips()?.newest,
        };
        let CheckRunner { project, settings, task, may_continue, .. } = self.runner;
        // What has broken since an old pass may lie outside the repository.
        let earlier = if run.attempts == 0 { EarlierPass::IsIgnored } else { EarlierPass::Counts };
        let base_check = BaseCheck { project, settings, repository: &self.repository, task, may_continue };
        Ok(base_check.failure_of(&commit, command, earlier)?.is_some())
    }

    fn after_check(&self, work: &WorkRecord, run: &RunState, command: &str, has_changed: bool) -> Result<NextStep> {
        let git = Git::at(&self.baseline.tree);
        let checked_head = git.head()?;
        let evidence = self.check(command, has_changed)?;
        // The check may have changed files.
        let has_changed = leftovers::commit(self.task, self.baseline)?;
        if evidence.passed {
            let objection = if git.head()? == checked_head { None } else { self.objection()? };
            return Ok(objection.map_or(NextStep::Close, NextStep::RunAgain));
        }
        if !has_changed && (self.runner.settings.get(&ATTEMPTS) == 1 || run.exit_status.is_some()) {
            return Ok(NextStep::Close);
        }
        // Only work that began on this machine's base branch, and is not pushed, can move to a newer one.
        let can_move = work.proposal.is_none() && work.brief().is_none_or(|brief| brief.start.is_none());
        if has_changed && can_move && self.is_bases_fault(work, run, command)? {
            return Ok(NextStep::AwaitBase);
        }
        Ok(NextStep::RunAgain(check::failure(&format!("The check `{command}` fails"), &evidence.output)))
    }

    fn judge(&self, work: &WorkRecord, run: &RunState, has_changed: bool) -> Result<NextStep> {
        if let Some(fault) = leftovers::fault(self.baseline, &run.conflicts)? {
            return Ok(NextStep::RunAgain(fault));
        }
        if has_changed && let Some(objection) = self.objection()? {
            return Ok(NextStep::RunAgain(objection));
        }
        let needs_change = work.fix_reason().is_some() || work.feedback().is_some_and(|it| it.needs_change);
        if needs_change && !has_changed {
            return Ok(NextStep::RunAgain("It changed nothing, so the work still cannot be merged.".into()));
        }
        // A run that changed nothing hears once of a check that was failing before it.
        if !has_changed && run.attempts > 0 {
            return Ok(NextStep::Close);
        }
        match self.runner.settings.get(&CHECK) {
            Some(command) => self.after_check(work, run, &command, has_changed),
            None => Ok(NextStep::Close),
        }
    }

    /// Commits and checks the work, and counts the attempt if that was not enough.
    pub fn next_step(&self) -> Result<NextStep> {
        let has_changed = leftovers::commit(self.task, self.baseline)?;
        let work = WorkRecord::read(self.runner.project, &self.task.id)?;
        let Some(run) = &work.run else { return Ok(NextStep::Close) };
        if work.run_reply().is_none_or(|reply| reply.failed) {
            return Ok(NextStep::Close);
        }
        match self.judge(&work, run, has_changed)? {
            NextStep::Close => Ok(NextStep::Close),
            NextStep::AwaitBase => self.apply(WorkEvent::HeldByBase).map(|_| NextStep::AwaitBase),
            NextStep::RunAgain(reason) => {
                // The same command would do the same again.
                let is_exact = matches!(job::next(self.task, &work)?, Some(Job::Run(_)));
                let most_attempts = if is_exact { 1 } else { self.runner.settings.get(&ATTEMPTS) };
                let work = self.apply(WorkEvent::AttemptFailed { reason: reason.clone(), most_attempts })?;
                Ok(if work.run_reply().is_some() { NextStep::Close } else { NextStep::RunAgain(reason) })
            }
        }
    }
}
