//! What has become of one task's work: its branch, runs, check, reviews, merge and cost.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    context::ContextReceipt,
    planned::Job,
    proposal::{Feedback, Link, Proposal},
    remote::{Brief, Origin, ParcelHold, RemoteTask},
    timeline::Timeline,
};
use crate::{
    base::{
        git::{Branch, CommitId, TreeId},
        name::AgentName,
        process::{Process, sandbox::Level},
        store::Versioned,
        time::Time,
        word::words,
    },
    protocol::{lease::Baseline, message::Identifiers, settings::Tier},
    runtime::driver::{Guard, Resumable, Usage},
};

/// Anyone may read one. What is stored changes only by an event.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkRecord {
    version: Versioned,
    pub id: String,
    pub subject: Option<String>,
    pub agent: Option<AgentName>,
    /// Each agent whose work is in it. None of them reviews it.
    pub authors: BTreeSet<AgentName>,
    pub pool: Option<String>,
    pub after: Vec<String>,
    /// As its sender chose it. The board has that until the task leaves it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    /// The files that its plan says it will change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub declared_files: Vec<String>,
    /// All that its agent was told since it was added, and how many of those it has been shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub told: Vec<Told>,
    #[serde(default)]
    pub shown: usize,
    /// How far it is down a chain of tasks that runs have added.
    #[serde(default)]
    pub depth: u64,
    /// What it replied, kept for the tasks that waited for it.
    pub reply: Option<String>,
    pub retried_as: Option<String>,
    #[serde(rename = "mends")]
    pub fixes_merge_of: Option<FixedMerge>,
    pub branch: Option<Branch>,
    pub worktree: Option<PathBuf>,
    pub commit: Option<CommitId>,
    pub is_merged: bool,
    /// The commit with which the base branch came to have all of its changes, where that is not its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landed_as: Option<CommitId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub foundation: Option<Foundation>,
    /// Some of the files that its commit changes. A commit that merges it by hand changes one of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub first_files: Vec<String>,
    /// How often a check failed, and then passed on the same tree.
    #[serde(default)]
    pub flakes: u64,
    /// Its commit is not to be merged.
    pub is_given_up: bool,
    pub evidence: Option<Evidence>,
    pub rounds: Vec<Round>,
    pub obstacle: Option<Obstacle>,
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Proposal>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<Link>,
    /// The statuses, reviews and comments on the forge that have had their effect.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub heard: BTreeSet<String>,
    /// It starts when the worker first takes the task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Timeline>,
    /// Only a task that the worker has run has this.
    pub run: Option<RunState>,
    /// Its work by hand, if it had changed files when it was released or moved.
    #[serde(default, rename = "begun", skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<UnfinishedWork>,
    /// For each of its agents that lives on another machine.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub remote: BTreeMap<AgentName, RemoteTask>,
    /// For each such agent from which it has come back to its pool. What that has done is kept, and is not merged.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub late: BTreeMap<AgentName, RemoteTask>,
    /// Given if it has come from another machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parcel_hold: Option<ParcelHold>,
    /// What a person has let its commits leave this machine with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_parcels: Vec<String>,
}

/// All that a task's commit holds and that is not its own work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Foundation {
    /// Commits that the base branch had while the work went on. The first is where it began.
    pub base: Vec<CommitId>,
    /// The other tasks' work that was not merged then.
    pub tasks: Vec<HeldWork>,
    /// The commit that joined all of that, unless it had conflicts to resolve.
    pub start: Option<CommitId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HeldWork {
    pub id: String,
    pub commit: CommitId,
}

impl Foundation {
    pub fn commits(&self) -> Vec<CommitId> {
        let of_tasks = self.tasks.iter().map(|held| &held.commit);
        self.base.iter().chain(of_tasks).chain(&self.start).cloned().collect()
    }
}

/// How far the work has come on its way to the base branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// No commit has been handed in.
    Open,
    InReview,
    ChangesAsked,
    /// Its commit has been approved, or needs no review.
    Ready,
    /// A person has said that its commit is not to be merged.
    GivenUp,
    /// It has gone to the machine that sent the task, to be merged there.
    Returned,
    Merged,
}

/// Declares a struct that is stored as a list of its fields.
macro_rules! stored_as_list {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$each:meta])* pub $field:ident: $type:ty,)+ }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Deserialize)]
        pub struct $name { $($(#[$each])* pub $field: $type,)+ }

        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                ($(&self.$field,)+).serialize(serializer)
            }
        }
    };
}

stored_as_list! {
    /// The task whose work another is to make mergeable.
    pub struct FixedMerge {
        pub id: String,
        /// Why it could not be merged.
        pub reason: String,
    }
}

stored_as_list! {
    /// The session of the agent that ran last.
    pub struct AgentSession {
        pub agent: AgentName,
        pub id: String,
        /// What it has used in all its runs.
        pub used: Usage,
    }
}

stored_as_list! {
    pub struct LastReply {
        pub reply: RunReply,
        /// How many verdicts the work had had by then.
        pub verdicts: usize,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UnfinishedWork {
    pub baseline: Baseline,
    pub files: Vec<String>,
    /// Its last commit, if it made any.
    pub tip: Option<CommitId>,
}

/// A check's result, which holds only for this tree and this command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub command: String,
    /// Git's hash of the files, uncommitted and untracked ones included. Null outside a repository.
    pub tree: Option<TreeId>,
    pub passed: bool,
    pub checked_at_utc: Time,
    pub seconds: u64,
    /// The end of what it printed.
    pub output: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub number: u64,
    /// What is reviewed.
    pub commit: CommitId,
    /// What that is compared with.
    pub start: CommitId,
    pub request: Identifiers,
    /// The agent or the pool, and those whose verdict counts. With none, only a person's does, and no request is sent.
    pub asked: String,
    pub reviewers: Vec<AgentName>,
    pub ruling: Option<ReviewRuling>,
    /// The same files and history, with the name of the reviewer who approved them in each commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed_as: Option<CommitId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReviewRuling {
    pub by: String,
    pub approves: bool,
    pub findings: Vec<String>,
}

words! {
    pub enum ObstacleKind { Failed = "task_failed", Conflict = "merge_conflict", Check = "merged_check_failed", Checkout = "checkout_not_ready", GivenUp = "builds_on_work_given_up", Partial = "work_not_committed", RedBase = "base_check_failed", Error = "merge_failed", Protected = "protected_change", Unreviewed = "work_not_reviewed" }
}

impl ObstacleKind {
    /// Only a person who names the task merges it.
    pub fn needs_name(self) -> bool {
        matches!(self, Self::Protected | Self::Unreviewed)
    }
}

/// What a person must see to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Obstacle {
    pub kind: ObstacleKind,
    pub reason: String,
}

words! {
    /// Why a worktree is not fit for a run: it may be half checked out, or `project.prepare` has failed in it.
    pub enum Unready { HalfMade = "half_made", Unprepared = "unprepared" }
}

/// What the worker needs to go on where a run ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunState {
    /// The worktree as `project.prepare` left it. Nothing has run in one that has none.
    pub baseline: Option<Baseline>,
    pub unready: Option<Unready>,
    /// The files in which the work that it starts from is in conflict.
    pub conflicts: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<ContextReceipt>,
    /// What that receipt is for. It is kept only while the task has its worktree.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub context_text: String,
    /// The first process of a run that has not been seen to end.
    pub leader: Option<Process>,
    pub session: Option<AgentSession>,
    /// What confined its last run, and what that did not hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Level>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox_gaps: Option<String>,
    /// The model that its last run asked for, and the one that its runtime says it used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_asked: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_used: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard: Option<Guard>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier_request: Option<TierRequest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub granted_tier: Option<Tier>,
    #[serde(default)]
    pub subagents: Subagents,
    /// That of its exact command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_status: Option<i32>,
    /// The runs since it was last handed in.
    pub attempts: u64,
    /// Why the last of those was not enough.
    pub failure: Option<String>,
    /// The last commit that we have signed, with all of the task's before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signed: Option<CommitId>,
    /// The last commit that the repository's hooks have accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_hooks: Option<CommitId>,
    /// Its check failed on a base that fails it too. So its work moves to the newest base, once there is one.
    #[serde(default)]
    pub is_on_red_base: bool,
    /// Another agent has had its worktree before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_changed_hands: bool,
    /// Its worktree has gone to another task, and its branch is to go once it is merged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_only_branch: bool,
    #[serde(rename = "report")]
    pub(super) last_reply: Option<LastReply>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Told {
    /// A person, or the task's sender.
    pub by: String,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TierRequest {
    pub tier: Tier,
    pub why: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Subagents {
    /// In the run that is under way.
    pub allowed: u64,
    /// These two count for all of the task's runs.
    pub refused: u64,
    pub past_cap: u64,
}

/// What a run said of its work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunReply {
    pub text: String,
    pub failed: bool,
}

impl AgentSession {
    pub fn of(agent: &AgentName, session: Resumable) -> Self {
        Self { agent: agent.clone(), id: session.id, used: session.used }
    }
}

impl Round {
    pub fn is_approved(&self) -> bool {
        self.ruling.as_ref().is_some_and(|ruling| ruling.approves)
    }

    pub fn approves(&self, commit: &CommitId) -> bool {
        self.is_approved() && (self.commit == *commit || self.sealed_as.as_ref() == Some(commit))
    }
}

impl WorkRecord {
    /// That of a task of whose work nothing is known.
    pub fn blank(id: &str) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    pub fn stage(&self) -> Stage {
        if self.commit.is_none() {
            Stage::Open
        } else if self.is_merged {
            Stage::Merged
        } else if self.is_given_up {
            Stage::GivenUp
        } else if self.origin.as_ref().is_some_and(|origin| origin.is_returned) {
            Stage::Returned
        } else if self.approved_commit().is_some() {
            Stage::Ready
        } else if self.rounds.last().and_then(|round| round.ruling.as_ref()).is_some_and(|ruling| !ruling.approves) {
            Stage::ChangesAsked
        } else {
            Stage::InReview
        }
    }

    /// It has a commit that is still to be merged.
    pub fn is_unmerged(&self) -> bool {
        match self.stage() {
            Stage::InReview | Stage::ChangesAsked | Stage::Ready => true,
            Stage::Open | Stage::GivenUp | Stage::Returned | Stage::Merged => false,
        }
    }

    /// Its commit, if the last review has approved that very one, or there has been no review.
    pub fn approved_commit(&self) -> Option<&CommitId> {
        let commit = self.commit.as_ref()?;
        self.rounds.last().is_none_or(|round| round.approves(commit)).then_some(commit)
    }

    /// Who has approved its commit.
    pub fn reviewer(&self) -> Option<&str> {
        self.approved_commit()?;
        Some(&self.rounds.last()?.ruling.as_ref()?.by)
    }

    pub fn brief(&self) -> Option<&Brief> {
        self.origin.as_ref().map(|origin| &origin.brief)
    }

    /// Its work is to be merged at the machine that sent it.
    pub fn returns(&self) -> bool {
        self.brief().is_some_and(|brief| brief.returns)
    }

    /// Why the work that it is to make mergeable could not be merged.
    pub fn fix_reason(&self) -> Option<&String> {
        self.fixes_merge_of.as_ref().map(|fixed| &fixed.reason).or_else(|| self.brief()?.fix.as_ref())
    }

    pub fn pull_request(&self) -> Option<&Link> {
        self.proposal.as_ref()?.pull_request.as_ref()
    }

    /// Why the forge has sent it back, until that round is over.
    pub fn feedback(&self) -> Option<&Feedback> {
        self.proposal.as_ref()?.feedback.as_ref()
    }

    /// The commit on which that round begins.
    pub fn round_start(&self) -> Option<&CommitId> {
        self.feedback()?;
        self.proposal.as_ref()?.round_start.as_ref()
    }

    /// What its agent was told, and has not been shown.
    pub fn unshown(&self) -> &[Told] {
        self.told.get(self.shown..).unwrap_or_default()
    }

    /// That of its first attempt. `planned` is what the board says, if the task is there.
    pub fn tier_or(&self, planned: Option<Tier>) -> Tier {
        let chosen = planned.or(self.tier).unwrap_or(Tier::Standard);
        self.run.as_ref().and_then(|run| run.granted_tier).map_or(chosen, |granted| granted.max(chosen))
    }

    /// The commit of the base branch on which it began.
    pub fn began_on(&self) -> Option<&CommitId> {
        self.foundation.as_ref()?.base.first()
    }

    /// It still needs something: a merge, a person, word from another machine, or the removal of its worktree.
    pub fn is_open(&self) -> bool {
        self.obstacle.is_some()
            || self.remote.values().chain(self.late.values()).any(RemoteTask::is_awaited)
            || self.is_unmerged()
            || self.proposal.as_ref().is_some_and(|proposal| !proposal.has_ended())
            || (self.run.is_some() && self.worktree.is_some())
            || self.has_spent_branch()
    }

    /// It is merged or returned, and its branch has outlasted its worktree.
    pub fn has_spent_branch(&self) -> bool {
        (self.is_merged || self.stage() == Stage::Returned) && self.run.as_ref().is_some_and(|run| run.has_only_branch)
    }

    pub fn has_changed_hands(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.has_changed_hands)
    }

    /// The round that has no verdict yet.
    pub fn open_round(&self) -> Option<&Round> {
        self.rounds.last().filter(|round| round.ruling.is_none())
    }

    /// What the latest review asked to have changed.
    pub fn findings(&self) -> &[String] {
        match self.rounds.last().and_then(|round| round.ruling.as_ref()) {
            Some(ruling) if !ruling.approves => &ruling.findings,
            _ => &[],
        }
    }

    pub fn verdicts(&self) -> usize {
        self.rounds.iter().filter(|round| round.ruling.is_some()).count()
    }

    /// What the last run said, unless a review has asked for changes since.
    pub fn run_reply(&self) -> Option<&RunReply> {
        let last = self.run.as_ref()?.last_reply.as_ref()?;
        let mut since = self.rounds.iter().filter(|round| round.ruling.is_some()).skip(last.verdicts);
        since.all(Round::is_approved).then_some(&last.reply)
    }

    /// The worker's worktree as its first run found it.
    pub fn run_baseline(&self) -> Option<&Baseline> {
        self.run.as_ref()?.baseline.as_ref()
    }

    pub fn leader(&self) -> Option<&Process> {
        self.run.as_ref()?.leader.as_ref()
    }

    /// The session that this agent can go on with.
    pub fn session_of(&self, agent: &AgentName) -> Option<Resumable> {
        let session = self.run.as_ref()?.session.as_ref().filter(|session| session.agent == *agent)?;
        Some(Resumable { id: session.id.clone(), used: session.used })
    }
}
