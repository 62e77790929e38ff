//! A task whose agent lives on another machine than its sender, as each of the two machines knows it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::Status;
use crate::{
    base::{
        git::CommitId,
        name::{AgentName, MachineName},
        time::Time,
        word::Word,
    },
    protocol::settings::Tier,
    runtime::driver::Usage,
};

/// At its sender's machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RemoteTask {
    /// The digest of its bytes.
    pub sha256: String,
    /// Why its sender has cancelled it, which that machine may not have heard yet.
    pub cancel: Option<String>,
    pub progress: Option<Progress>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brief: Option<Brief>,
    /// When it was sent; or, for one that has come back, when it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since_utc: Option<Time>,
    /// A person's answer to its pause, until that machine has acted on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
}

/// What goes with a task besides its message. None of it is a command.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    /// The commit that its worktree starts from. `None` where the two machines share no history.
    pub start: Option<CommitId>,
    /// The files in which that has markers.
    pub conflicts: Vec<String>,
    /// Its work is merged at its sender's machine.
    pub returns: bool,
    pub prerequisites: Vec<Prerequisite>,
    /// Why the work that it is to make mergeable could not be merged.
    pub fix: Option<String>,
    pub tier: Option<Tier>,
    pub reviewer: Option<Reviewer>,
}

/// The agent or the pool that reviews work at the sender's machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reviewer {
    pub name: String,
    pub agents: Vec<AgentName>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prerequisite {
    pub id: String,
    pub subject: Option<String>,
    pub agent: Option<AgentName>,
    pub reply: Option<String>,
    /// Where its work is, until that is merged.
    pub commit: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// It is random, so that no answer is acted on twice.
    pub id: String,
    /// The one pause that it is for.
    pub pause: String,
    pub by: String,
    pub verdict: Verdict,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approve { settings: Option<String>, note: Option<String> },
    Decline { reason: String },
}

/// At its agent's machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub machine: MachineName,
    pub brief: Brief,
    /// How many of the things that it was told there have come here.
    pub told: usize,
    /// That machine has its commit.
    pub is_returned: bool,
}

/// Why a task's commits do not leave this machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ParcelHold {
    /// Stands for all that was judged.
    pub key: String,
    pub reason: String,
    /// What approving allows. `None` if no approval helps.
    pub allowance: Option<String>,
}

/// What a machine says of a task that it was sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// An open word, since that machine may have a later release.
    state: String,
    pub reason: Option<String>,
    pub branch: Option<String>,
    pub commit: Option<String>,
    /// Stands for its pause, if that can be answered from elsewhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pause: Option<String>,
    /// What `approve` must be given for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<String>,
    /// By its id, the answer that has been acted on, with why it was refused if it was.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub answered: BTreeMap<String, Option<String>>,
    /// Given while it is paused, and once it has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub figures: Option<Figures>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub usage: Usage,
    pub minutes: Option<u64>,
    /// The first of them.
    pub files: Option<Vec<String>>,
    pub model: Option<String>,
    pub check_passed: Option<bool>,
    pub rounds: Option<u64>,
    /// Who has approved its commit.
    pub reviewer: Option<String>,
}

impl Progress {
    pub fn only(status: Status, reason: Option<&str>) -> Self {
        Self {
            state: status.to_string(),
            reason: reason.map(String::from),
            branch: None,
            commit: None,
            pause: None,
            settings: None,
            answered: BTreeMap::new(),
            figures: None,
        }
    }

    /// In a state that this release does not know, the task counts as running there.
    pub fn status(&self) -> Status {
        Status::parse(&self.state).unwrap_or(Status::Running)
    }

    pub fn usage(&self) -> Usage {
        self.figures.as_ref().map(|figures| figures.usage).unwrap_or_default()
    }
}

impl RemoteTask {
    pub fn new(sha256: String) -> Self {
        Self { sha256, cancel: None, progress: None, brief: None, since_utc: None, answer: None }
    }

    pub fn status(&self) -> Status {
        if self.cancel.is_some() {
            return Status::Cancelled;
        }
        self.progress.as_ref().map_or(Status::Queued, Progress::status)
    }

    /// Its machine has not said yet that it has ended.
    pub fn is_awaited(&self) -> bool {
        !self.progress.as_ref().is_some_and(|progress| progress.status().has_ended())
    }

    pub fn returns(&self) -> bool {
        self.brief.as_ref().is_some_and(|brief| brief.returns)
    }
}
