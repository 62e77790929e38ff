//! Bringing a task's branch and its pull request up to date. Each step finds what an earlier pass has left undone.

use super::{
    description,
    session::{ChangeKind, Session},
    types::Pull,
};
use crate::{
    base::{
        error::{Result, fail},
        git::{Branch, CommitId},
        secrets,
        store::Versioned,
        time::Time,
    },
    fleet::{
        lifecycle::{ProposalEvent, State},
        proposal::{
            gate::{Audience, Gate},
            head::NextHead,
            receipt::Receipt,
            stack::Target,
            steps::Subject,
        },
        review::repository,
        task::limits,
    },
    protocol::{lease::ForgeHold, settings::LOCAL_ONLY},
};

fn without_login(url: &str) -> String {
    secrets::login_in(url).map_or(url.into(), |login| url.replacen(&format!("{login}@"), "", 1))
}

impl Session<'_> {
    /// Returns false if the gate has left it to a person.
    fn push(&self, subject: &mut Subject, head: &CommitId, onto_tip: &CommitId) -> Result<bool> {
        let git = &self.repository.git;
        let branch = subject.proposal()?.branch.clone();
        let remote = self.tip_of(&branch)?;
        let published: Vec<CommitId> = [self.base_tip()?, onto_tip.clone()].into_iter().chain(remote.clone()).collect();
        let outgoing = git.commits_beyond(std::slice::from_ref(head), &published)?;
        let findings = Gate::new(git, self.settings, Audience::Forge { token: &self.forge.token }, &published)?
            .judge(&outgoing)?;
        if !findings.words.is_empty() {
            let mut question = format!("it is not pushed: {}", findings.in_words());
            // A person who has had its agent mend it has not allowed it as it is.
            let mut what = format!("{:?} {} {:?}", subject.work.commit, subject.work.told.len(), findings.words);
            if findings.has_token {
                question += "; no approval lets the token through";
                what += &hex::encode(rand::random::<[u8; 16]>());
            }
            if !subject.is_allowed_or_asks(ForgeHold::Publication, &what, question)? {
                return Ok(false);
            }
        }
        limits::require_no_halt(self.project)?;
        let mut receipt = Receipt {
            version: Versioned,
            task: &subject.task.id,
            destination: &without_login(&git.push_urls_of("origin")?.concat()),
            branch: &branch,
            from: remote.as_ref(),
            to: head,
            commits: outgoing.iter().map(|commit| &commit.id).collect(),
            local_only: self.settings.get(&LOCAL_ONLY),
            approved_findings: findings.words.into_iter().collect(),
            judged_at_utc: Time::now(),
            pushed_at_utc: None,
        };
        receipt.save(self.project)?;
        git.push_to_origin(head, &branch)?;
        self.note_push(&branch, head);
        receipt.pushed_at_utc = Some(Time::now());
        receipt.save(self.project).map(|()| true)
    }

    fn may_leave_rejected(&self, subject: &mut Subject, target: &Target) -> Result<bool> {
        for lower in target.left.iter().filter(|lower| lower.is_rejected()) {
            let name = lower.work.pull_request().map_or(lower.work.id.clone(), |link| format!("#{}", link.number));
            let question = format!("it holds the work of {name}, which was closed without a merge");
            if !subject.is_allowed_or_asks(ForgeHold::Rejected, &lower.work.id, question)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns false if it has gone to its author or to a person instead, or must wait for the forge.
    fn update_branch(&self, subject: &mut Subject, target: &Target, catches_up: bool) -> Result<bool> {
        let proposal = subject.proposal()?.clone();
        let remote = self.tip_of(&proposal.branch)?;
        let onto = self.branch_of(target);
        if target.lower.is_none() {
            self.base_tip()?;
        }
        // A branch goes when its pull request ends, which the next pass sees.
        let Some(onto_tip) = self.tip_of(onto)? else { return Ok(false) };
        if remote.is_none() && proposal.pull_request.is_some() {
            return Ok(false);
        }
        let next = NextHead {
            project: self.project,
            git: &self.repository.git,
            work: &subject.work,
            proposal: &proposal,
            remote: remote.as_ref(),
            target,
            onto,
            onto_tip: &onto_tip,
            catches_up,
        };
        let commit = next.own_commit().cloned();
        let head = match next.find()? {
            Ok(head) => head,
            Err(setback) => return self.send_back(subject, setback, Vec::new()).map(|()| false),
        };
        let is_new = remote.as_ref() != Some(&head);
        if is_new && !self.push(subject, &head, &onto_tip)? {
            return Ok(false);
        }
        subject.apply(ProposalEvent::Pushed { commit, head, stacked_on: target.lower_id() })?;
        if is_new && let Some(link) = proposal.pull_request {
            self.tell(&subject.task.id, ChangeKind::Updated, link.url);
        }
        Ok(true)
    }

    fn open_pull(&self, subject: &mut Subject, target: &Target) -> Result<Pull> {
        let below = target.lower.as_ref().and_then(|lower| lower.work.pull_request()).map(|link| link.number);
        let body = description::body(subject, &self.repository.git, &self.base_tip()?, below)?;
        let body = self.fit_to_post(&body)?;
        let title = self.fit_to_post(&description::title(subject))?;
        let pull = self.forge.open_pull(&subject.proposal()?.branch, self.branch_of(target), &title, &body)?;
        self.note_opened(subject, &pull)?;
        Ok(pull)
    }

    pub fn note_opened(&self, subject: &mut Subject, pull: &Pull) -> Result<()> {
        let reply = subject.reply().map(String::from);
        subject.apply(ProposalEvent::Opened { pull_request: pull.link(), reply })?;
        self.tell(&subject.task.id, ChangeKind::Proposed, &pull.html_url);
        Ok(())
    }

    /// Says what its author has done in the last round.
    fn tell_of_round(&self, subject: &mut Subject, pull: &Pull) -> Result<()> {
        let proposal = subject.proposal()?;
        if proposal.rounds_told == proposal.rounds {
            return Ok(());
        }
        let head = proposal.head.as_ref().ok_or_else(|| fail!("it has not been pushed"))?;
        let words = description::quoted(subject.reply().unwrap_or("Done."), &subject.work);
        let text = format!("Round {} ends at {head}. Its author says:\n\n{words}", proposal.rounds);
        self.comment_once(
            pull.number,
            &format!("round {} {}", subject.task.mail.file.sha256(), proposal.rounds),
            &text,
        )?;
        subject.apply(ProposalEvent::RoundsTold)
    }

    /// For a task that waits for the forge. Returns its pull request, if the task is then proposed.
    pub fn publish(&self, subject: &mut Subject, pull: Option<Pull>, catches_up: bool) -> Result<Option<Pull>> {
        let target = Target::of(self.project, subject.proposal()?.stacked_on.as_ref())?;
        if !self.may_leave_rejected(subject, &target)? || !self.update_branch(subject, &target, catches_up)? {
            return Ok(None);
        }
        let onto = self.branch_of(&target);
        let pull = match pull {
            None => self.open_pull(subject, &target)?,
            // A person may have chosen another base than one of our branches, and that stays.
            Some(pull) if pull.base.name != **onto && repository::is_workers_branch(&Branch::new(&pull.base.name)) => {
                self.forge.retarget(&pull, onto)?
            }
            Some(pull) => pull,
        };
        self.tell_of_round(subject, &pull)?;
        if subject.task.state == State::ToPropose {
            subject.mark_proposed(&pull.link())?;
        }
        Ok(Some(pull))
    }
}
