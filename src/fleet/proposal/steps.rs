//! What the forge's news does to a task. Each step can be taken again after a kill.

use super::{head::Setback, stack};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        git::CommitId,
        store,
        time::Time,
    },
    fleet::{
        lifecycle::{Link, Proposal, ProposalEvent, State, WorkEvent, WorkRecord},
        review::repository::{self, Repository},
        task::{
            Task, Tasks, cancel,
            done::{self, Proof, Report},
            locate::Found,
            release,
        },
    },
    protocol::{
        lease::{Awaited, ForgeHold},
        workspace::{Project, actor::Actor},
    },
};

/// After this many rounds, each more needs a person.
const MOST_ROUNDS: u64 = 3;
/// Who is said to have cancelled a task, where the forge names nobody.
pub const FORGE: &str = "forge";

/// A task that has been delivered, with the record of its work.
pub struct Subject<'a> {
    project: &'a Project,
    env: &'a Env,
    pub task: Task,
    pub work: WorkRecord,
}

impl<'a> Subject<'a> {
    pub fn find(project: &'a Project, id: &str, env: &'a Env) -> Result<Option<Self>> {
        let Some(Found::Received(task)) = Found::if_any(project, id, Time::now())? else { return Ok(None) };
        Ok(Some(Self { project, env, task: *task, work: WorkRecord::read(project, id)? }))
    }

    fn read_again(&mut self) -> Result<()> {
        self.task = Tasks::read(&self.task.mail.owner, Time::now())?.find(&self.task.id)?;
        self.work = WorkRecord::read(self.project, &self.task.id)?;
        Ok(())
    }

    pub fn proposal(&self) -> Result<&Proposal> {
        self.work.proposal.as_ref().ok_or_else(|| fail!("it has not been proposed"))
    }

    /// What its agent said of its work.
    pub fn reply(&self) -> Option<&str> {
        self.task.lease.as_ref()?.report.as_deref()
    }

    pub fn apply(&mut self, event: impl Into<WorkEvent>) -> Result<()> {
        self.work = WorkRecord::apply(self.project, &self.task.id, event.into())?;
        Ok(())
    }

    /// Notes the branch that it is to have on the forge. An agent's own branch is never pushed under its name.
    pub fn begin(&mut self, repository: &Repository) -> Result<()> {
        let name = repository::name_of_task(&self.task.id, &self.task.mail.summary().subject);
        let own = self.work.branch.clone().filter(|it| self.work.run.is_some() && repository::is_workers_branch(it));
        let branch = own.map_or_else(|| repository.branch_named(&name), Ok)?;
        let proposal = Proposal::new(branch, stack::first_lower(self.project, &self.work)?, Time::now());
        self.apply(ProposalEvent::Begun(Box::new(proposal)))
    }

    fn wait_for(&mut self, awaited: Awaited) -> Result<()> {
        release::suspend(&self.task.mail.owner, &self.task.path(), Some(awaited), Time::now(), self.env)?;
        self.read_again()
    }

    /// Whether a person has allowed exactly `what`. If not, the task waits for one.
    pub fn is_allowed_or_asks(&mut self, hold: ForgeHold, what: &str, question: String) -> Result<bool> {
        let allowance = store::sha256(format!("{hold} {what}").as_bytes());
        if self.task.lease.iter().any(|lease| lease.allowed_calls.contains(&allowance)) {
            return Ok(true);
        }
        self.wait_for(Awaited::Forge { hold, question, allowance })?;
        Ok(false)
    }

    pub fn mark_proposed(&mut self, pull_request: &Link) -> Result<()> {
        release::propose(&self.task.mail.owner, &self.task.path(), pull_request, self.env)?;
        self.read_again()
    }

    /// Has it wait for another pull request.
    pub fn renew(&mut self) -> Result<()> {
        self.wait_for(Awaited::Proposal)?;
        self.apply(ProposalEvent::Renewed)
    }

    /// Gives it to its author again.
    pub fn return_to_author(&mut self) -> Result<()> {
        release::send_back(&self.task.mail.owner, &self.task.path(), None, self.env)?;
        self.read_again()
    }

    /// Starts a round, or asks a person if there have been too many. Returns whether it has started one.
    pub fn send_back(&mut self, setback: Setback, heard: Vec<String>) -> Result<bool> {
        let rounds = self.proposal()?.rounds;
        if rounds >= MOST_ROUNDS && self.work.unshown().is_empty() {
            let first = setback.feedback.points.first().and_then(|point| point.lines().next()).unwrap_or_default();
            let question = format!("its pull request has come back {rounds} times, and does so again: {first}");
            if !self.is_allowed_or_asks(ForgeHold::Rounds, &rounds.to_string(), question)? {
                return Ok(false);
            }
        }
        let Setback { mut feedback, start, stacked_on } = setback;
        if self.work.run.is_none() && self.work.commit.as_ref() != Some(&start) {
            feedback.points.push(format!("First run `git merge {start}`, which has what its pull request needs."));
        }
        self.apply(ProposalEvent::SentBack { feedback, start, stacked_on, heard })?;
        self.return_to_author().map(|()| true)
    }

    /// Ends it as done and merged. Returns false if its agent is still at work on it.
    pub fn end_as_merged(&mut self, repository: &Repository, commit: &CommitId) -> Result<bool> {
        if matches!(self.task.state, State::Admitted | State::Stalled) {
            self.wait_for(Awaited::Merge)?;
        }
        if self.task.state.is_awaiting_word() {
            let mut body = format!("{}\n\nmerge_sha: {commit}", self.reply().unwrap_or("Done."));
            body.extend(self.work.pull_request().map(|link| format!("\npull_request: {}", link.url)));
            // The tasks that wait for it are let go as soon as it has ended, and must not start from its branch.
            repository.sync()?;
            self.apply(ProposalEvent::Landed(commit.clone()))?;
            let proof = Proof { is_accepted: true, is_final: true, ..Proof::default() };
            let report = Report { body: Some(body), ..Report::default() };
            done::done(&self.task.mail.owner, &self.task.path(), report, proof, self.env, &mut Vec::new())?;
            if let Some(round) = self.work.open_round() {
                cancel::withdraw_request(self.project, &round.request.id, "It is merged.", self.env, &mut Vec::new());
            }
            self.read_again()?;
        }
        if !self.task.state.status().has_ended() {
            return Ok(false);
        }
        self.apply(ProposalEvent::Landed(commit.clone()))?;
        repository.git.forget_reference(&repository::reference_of(&self.task.id))?;
        self.apply(ProposalEvent::Merged).map(|()| true)
    }

    pub fn cancel(&mut self, reason: &str) -> Result<()> {
        cancel::cancel(self.project, &self.task.id, &Actor::Person(FORGE.into()), reason, self.env, &mut Vec::new())?;
        self.read_again()
    }
}
