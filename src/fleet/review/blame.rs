//! Whether a failed check is the base branch's fault, and letting work go on once that has been mended.

use std::collections::BTreeSet;

use super::{
    check::{self, CheckRunner, EarlierPass},
    named_files::CommandLine,
    repository::Repository,
    trial::Trial,
};
use crate::{
    base::{
        env::Env,
        error::{ErrorKind, Result},
        git::CommitId,
        store::{self, Guarded, Lock, Stamp},
        time::{Span, Time},
    },
    fleet::{
        lifecycle::{ObstacleKind, WorkEvent, WorkRecord},
        plan::{red_base::RedBase, work_record::process_tag},
        sandbox::Caches,
        task::release,
    },
    protocol::{
        config::project::ProjectSettings,
        lease::{Awaited, Leases},
        settings::CHECK,
        workspace::{Project, scaffold::Manifest},
    },
};

/// For how many seconds a failure of the base branch is believed. Its cause may lie outside the repository.
const BELIEVED_FOR: i64 = 600;

pub enum BaseHealth {
    Passes,
    /// What failed, and then the end of its output.
    Fails(String),
    Unknown,
}

pub struct BaseCheck<'a> {
    pub project: &'a Project,
    pub settings: &'a ProjectSettings,
    pub repository: &'a Repository,
    /// The task whose log tells of it.
    pub task: Option<&'a str>,
    pub may_continue: &'a dyn Fn() -> bool,
}

impl BaseCheck<'_> {
    fn is_believed(&self, note: &RedBase) -> bool {
        let settings_changed_at = Stamp::of(&self.project.settings_file()).map(Stamp::modified);
        let is_of_these_settings = settings_changed_at.is_none_or(|time| time.whole_seconds() <= note.checked_at_utc);
        is_of_these_settings && Time::now() < note.checked_at_utc + Span::of_seconds(BELIEVED_FOR)
    }

    fn says_anything_of(&self, commit: &CommitId, command: &str) -> Result<bool> {
        let has_file = |name: &str| self.repository.git.entry_in(commit, name).map_or(true, |entry| entry.is_some());
        Ok(CommandLine::parse(command).depends_on(&Manifest::subfolder_of(self.project)?, has_file))
    }

    /// The caller has the lock.
    fn try_out(&self, commit: &CommitId, command: &str) -> Result<Option<String>> {
        let tree = store::resolve(&self.project.base_worktree());
        let runner = CheckRunner {
            task: self.task,
            is_logged: true,
            caches: Caches::OfMerges,
            // No task has such an id.
            process_tag: process_tag(self.project, "/base"),
            may_continue: self.may_continue,
            ..CheckRunner::new(self.project, &tree, self.settings)
        };
        let name = format!("the base branch {}, at {commit:.12}", self.repository.base);
        let trial = Trial { repository: self.repository, runner, command, commit, name: &name };
        Ok(trial.in_new_tree()?.map(|failure| failure.reason))
    }

    /// The caller has the lock. Where the commit is the branch's newest, the note follows the result.
    fn check(&self, commit: &CommitId, command: &str) -> Result<Option<String>> {
        let failure = self.try_out(commit, command)?;
        if self.repository.tips()?.newest == *commit {
            match &failure {
                Some(reason) => RedBase::note(self.project, commit, reason.clone())?,
                None => RedBase::clear(self.project)?,
            }
        }
        Ok(failure)
    }

    fn lock(&self) -> Result<Lock> {
        Lock::file(Guarded::BaseCheck, &self.project.base_check_lock())
    }

    pub fn on_record(&self, commit: &CommitId, command: &str) -> Result<BaseHealth> {
        if let Some(note) = RedBase::of(self.project).filter(|note| note.commit == *commit && self.is_believed(note)) {
            return Ok(BaseHealth::Fails(note.reason));
        }
        let pass = check::stored_pass(self.project, command, &self.repository.git.tree_of(commit)?);
        Ok(if pass.is_some() { BaseHealth::Passes } else { BaseHealth::Unknown })
    }

    /// Runs the check for a person who asks. Its failure holds no task.
    pub fn look_at(&self, commit: &CommitId, command: &str) -> Result<BaseHealth> {
        let _lock = self.lock()?;
        match self.try_out(commit, command) {
            Err(error) if error.kind == ErrorKind::Stopped => Ok(BaseHealth::Unknown),
            tried => Ok(tried?.map_or(BaseHealth::Passes, BaseHealth::Fails)),
        }
    }

    /// Why a commit of the base branch fails the check by itself, if it does. A pass counts if it came while this waited.
    pub fn failure_of(&self, commit: &CommitId, command: &str, earlier: EarlierPass) -> Result<Option<String>> {
        if !self.says_anything_of(commit, command)? {
            return Ok(None);
        }
        let asked_at = Time::now();
        let _lock = self.lock()?;
        if let Some(note) = RedBase::of(self.project).filter(|note| note.commit == *commit && self.is_believed(note)) {
            return Ok(Some(note.reason));
        }
        let pass = check::stored_pass(self.project, command, &self.repository.git.tree_of(commit)?);
        if pass.is_some_and(|pass| earlier == EarlierPass::Counts || pass.checked_at_utc > asked_at) {
            return Ok(None);
        }
        self.check(commit, command)
    }

    /// Whether the newest commit is still known to fail. A failure from before `doubted_before` is checked again.
    fn is_still_red(&self, newest: &CommitId, doubted_before: Time) -> Result<bool> {
        let Some(note) = RedBase::of(self.project) else { return Ok(false) };
        if note.commit == *newest && self.is_believed(&note) && note.checked_at_utc >= doubted_before {
            return Ok(true);
        }
        let _lock = self.lock()?;
        let is_of_newest = RedBase::of(self.project).is_some_and(|note| note.commit == *newest);
        if is_of_newest && let Some(command) = self.settings.get(&CHECK) {
            return Ok(self.check(newest, &command)?.is_some());
        }
        RedBase::clear(self.project)?;
        Ok(false)
    }

    /// Lets a task that the base branch holds be taken again, unless `stays`. Returns whether it was held.
    fn free_task(&self, work: &WorkRecord, stays: bool, env: &Env) -> Result<bool> {
        let Some(agent) = work.agent.clone().map(|name| self.project.agent(name)) else { return Ok(false) };
        let leases = Leases::read(&agent)?.readable;
        let lease = leases.iter().find(|lease| lease.message_id == work.id);
        let Some(lease) = lease.filter(|lease| lease.waits_for == Some(Awaited::GreenBase)) else { return Ok(false) };
        if !stays {
            release::go_on(&agent, &agent.inbox().join(&lease.file).to_string_lossy(), env)?;
        }
        Ok(true)
    }

    /// Lets work go on that has waited for the base branch, where that has moved or passes now. Returns whether any does.
    pub fn free_held_work(&self, open: &[WorkRecord], doubted_before: Time, env: &Env) -> Result<bool> {
        let newest = self.repository.tips()?.newest;
        let is_red = self.is_still_red(&newest, doubted_before)?;
        let mut still_held = BTreeSet::new();
        let mut has_freed = false;
        for work in open.iter().filter(|work| may_be_held(work)) {
            let is_at_merge = is_held_at_merge(work);
            let stays = is_red && (is_at_merge || work.began_on().is_none_or(|commit| *commit == newest));
            if is_at_merge && !stays {
                WorkRecord::apply(self.project, &work.id, WorkEvent::BaseChanged)?;
            }
            match is_at_merge || self.free_task(work, stays, env)? {
                true if stays => drop(still_held.insert(work.id.clone())),
                true => has_freed = true,
                false => {}
            }
        }
        Ok(RedBase::note_held(self.project, still_held)? || has_freed)
    }
}

fn is_held_at_merge(work: &WorkRecord) -> bool {
    work.obstacle.as_ref().is_some_and(|obstacle| obstacle.kind == ObstacleKind::RedBase)
}

pub fn may_be_held(work: &WorkRecord) -> bool {
    is_held_at_merge(work) || work.run.as_ref().is_some_and(|run| run.is_on_red_base)
}
