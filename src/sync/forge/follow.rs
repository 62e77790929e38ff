//! Having one task follow what has become of its pull request.

use super::{
    session::{ChangeKind, Session},
    types::Pull,
};
use crate::{
    base::{
        error::{Result, fail},
        git::{Branch, CommitId},
    },
    fleet::{
        lifecycle::{Fate, ProposalEvent, State, WorkRecord},
        proposal::{
            stack::{self, Lower},
            steps::Subject,
        },
        review::repository,
    },
    protocol::lease::ForgeHold,
};

/// What is wanted of one task in a pass.
#[derive(Clone, Copy, Default)]
pub struct Errand<'a> {
    /// Its pull request, if the list of the open ones has it.
    pub listed: Option<&'a Pull>,
    /// A task that waits for it needs the newest base branch in it.
    pub catches_up: bool,
}

impl Session<'_> {
    fn end_as_merged(&self, subject: &mut Subject, commit: &CommitId) -> Result<()> {
        if subject.end_as_merged(&self.repository, commit)? {
            self.tell(&subject.task.id, ChangeKind::Merged, format!("into {}", self.repository.base));
        }
        Ok(())
    }

    /// Only a person has a task get a second pull request after its first has gone astray.
    fn renew_if_allowed(&self, subject: &mut Subject, question: String) -> Result<()> {
        let number = subject.work.pull_request().map_or(0, |link| link.number);
        if subject.task.state.is_at_forge()
            && subject.is_allowed_or_asks(ForgeHold::Astray, &number.to_string(), question)?
        {
            self.renew(subject)?;
        }
        Ok(())
    }

    fn renew(&self, subject: &mut Subject) -> Result<()> {
        subject.renew()?;
        self.follow_open(subject, None, Errand::default())
    }

    /// The task below this one whose branch that is.
    fn lower_with(&self, subject: &Subject, branch: &Branch) -> Result<Option<String>> {
        let mut next = subject.proposal()?.stacked_on.clone();
        while let Some(id) = next {
            let Some(proposal) = WorkRecord::read(self.project, &id)?.proposal else { break };
            if proposal.branch == *branch {
                return Ok(Some(id));
            }
            next = proposal.stacked_on;
        }
        Ok(None)
    }

    fn follow_merged(&self, subject: &mut Subject, pull: &Pull) -> Result<()> {
        let git = &self.repository.git;
        let into = Branch::new(&pull.base.name);
        if let Some(head) = self.last_head_of(pull.number)? {
            subject.apply(ProposalEvent::Seen(head))?;
        }
        self.fetch(std::slice::from_ref(&into))?;
        let named = pull.merge_commit_sha.as_deref().and_then(CommitId::parse);
        if into == self.repository.base {
            let commit = named.map(|commit| git.commit_at(&commit)).transpose()?.flatten();
            return self.end_as_merged(subject, &commit.map_or_else(|| self.base_tip(), Ok)?);
        }
        match (self.lower_with(subject, &into)?, named) {
            (Some(lower), Some(commit)) => {
                subject.apply(ProposalEvent::MergedBelow { into: lower.clone(), commit: commit.clone() })?;
                self.follow_below(subject, &lower, &commit)
            }
            _ if subject.task.state.status().has_ended() => subject.apply(ProposalEvent::Closed),
            _ => {
                let question =
                    format!("#{} was merged into {into}, and not into {}", pull.number, self.repository.base);
                self.renew_if_allowed(subject, question)
            }
        }
    }

    /// For one that was merged, as `commit`, into the branch of the task `into`. It lands when that does.
    fn follow_below(&self, subject: &mut Subject, into: &String, commit: &CommitId) -> Result<()> {
        let git = &self.repository.git;
        let stack = stack::from(self.project, Some(into))?;
        let lower = stack.first().ok_or_else(|| fail!("{into} has no record"))?;
        let is_held = match &lower.proposal.head {
            Some(head) => git.commit_at(commit)?.is_some() && git.is_ancestor(commit, head)?,
            None => false,
        };
        match lower.merged_as() {
            Some(landed_as) if lower.work.is_merged && is_held => self.end_as_merged(subject, landed_as),
            _ if subject.task.state.status().has_ended() => subject.apply(ProposalEvent::Closed),
            // It was merged into a branch that had already landed, or that never will.
            _ if subject.task.state.is_at_forge() && (lower.work.is_merged || lower.is_rejected()) => {
                self.renew(subject)
            }
            _ if subject.task.state == State::ToPropose => {
                let link = subject.work.pull_request().cloned().ok_or_else(|| fail!("it has no pull request"))?;
                subject.mark_proposed(&link)
            }
            _ => Ok(()),
        }
    }

    fn follow_closed(&self, subject: &mut Subject, pull: &Pull) -> Result<()> {
        if !subject.task.state.status().has_ended() {
            let base = Branch::new(&pull.base.name);
            // GitHub may close what was stacked on a branch that is deleted.
            if repository::is_workers_branch(&base) && self.tip_of(&base)?.is_none() {
                let question =
                    format!("#{} is closed, perhaps only because the branch below it was deleted", pull.number);
                return self.renew_if_allowed(subject, question);
            }
            subject.cancel(&format!("Its pull request {} was closed.", pull.html_url))?;
            self.tell(&subject.task.id, ChangeKind::Cancelled, "its pull request was closed");
        }
        subject.apply(ProposalEvent::Closed)
    }

    /// Rejected work could be merged with it, since a forge may move it onto the base branch.
    fn holds_rejected_work(&self, subject: &Subject) -> Result<bool> {
        Ok(stack::from(self.project, subject.proposal()?.stacked_on.as_ref())?.iter().any(Lower::is_rejected))
    }

    fn set_draft(&self, subject: &mut Subject, pull: &Pull, is_draft: bool) -> Result<()> {
        if subject.proposal()?.is_draft == is_draft {
            return Ok(());
        }
        self.forge.set_draft(pull, is_draft)?;
        subject.apply(ProposalEvent::Drafted(is_draft))
    }

    /// `pull` is `None` if it is yet to be opened.
    fn follow_open(&self, subject: &mut Subject, pull: Option<Pull>, errand: Errand) -> Result<()> {
        if subject.task.state.status().has_ended() {
            pull.iter().try_for_each(|pull| self.forge.close(pull).map(drop))?;
            return subject.apply(ProposalEvent::Closed);
        }
        // A person is asked even where the forge has no drafts.
        if let Some(pull) = &pull
            && self.holds_rejected_work(subject)?
        {
            let drafted = self.set_draft(subject, pull, true);
            self.noting_failure("it holds rejected work, and is no draft", Some(&subject.task.id), drafted)?;
        }
        if !subject.task.state.is_at_forge() {
            return Ok(());
        }
        if subject.work.feedback().is_some() {
            return subject.return_to_author();
        }
        let Some(pull) = self.publish(subject, pull, errand.catches_up)? else { return Ok(()) };
        let is_draft = self.holds_rejected_work(subject)?;
        self.set_draft(subject, &pull, is_draft)?;
        self.hear(subject, &pull)
    }

    fn pull_of(&self, subject: &mut Subject, listed: Option<&Pull>) -> Result<Option<Pull>> {
        let proposal = subject.proposal()?;
        match (&proposal.pull_request, listed) {
            (Some(_), Some(listed)) => Ok(Some(listed.clone())),
            (Some(link), None) => self.forge.pull(link.number).map(Some),
            (None, _) if proposal.head.is_none() => Ok(None),
            (None, _) => {
                let pull = self.forge.lost_pull(proposal)?;
                pull.iter().try_for_each(|pull| self.note_opened(subject, pull))?;
                Ok(pull)
            }
        }
    }

    pub fn follow(&self, subject: &mut Subject, errand: Errand) -> Result<()> {
        if subject.work.proposal.is_none() {
            subject.begin(&self.repository)?;
        }
        if let Fate::MergedBelow { into, commit } = subject.proposal()?.fate.clone()
            && !subject.work.is_merged
        {
            return self.follow_below(subject, &into, &commit);
        }
        let pull = self.pull_of(subject, errand.listed)?;
        let landed_as = subject.work.landed_as.clone().or(subject.work.commit.clone());
        match (pull, landed_as) {
            (Some(pull), _) if pull.is_merged() && pull.base.name == *self.repository.base => {
                self.follow_merged(subject, &pull)
            }
            // A person has merged it with git, which Gitea does not notice.
            (_, Some(commit)) if subject.work.is_merged => self.end_as_merged(subject, &commit),
            (Some(pull), _) if pull.is_merged() => self.follow_merged(subject, &pull),
            (Some(pull), _) if !pull.is_open() => self.follow_closed(subject, &pull),
            (pull, _) => self.follow_open(subject, pull, errand),
        }
    }
}
