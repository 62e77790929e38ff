//! A task's pull request, and the issue that it came from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{
    git::{Branch, CommitId},
    time::Time,
};

/// An issue or a pull request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub number: u64,
    pub url: String,
}

/// It is on record before anything is pushed, so that a pass which is cut short can be taken up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// On the forge.
    pub branch: Branch,
    pub begun_at_utc: Time,
    /// The last of the task's commits that was pushed.
    pub commit: Option<CommitId>,
    /// Where the branch was last seen, with our merges and any person's commits.
    pub head: Option<CommitId>,
    /// Where it was before. A person may have written those commits anew, and others still have them.
    pub former_heads: Vec<CommitId>,
    /// The task onto whose branch it is proposed. `None` for the base branch.
    pub stacked_on: Option<String>,
    pub pull_request: Option<Link>,
    /// The numbers of its earlier pull requests, which ended without reaching the base branch.
    pub replaces: Vec<u64>,
    pub fate: Fate,
    /// We have made a draft of it.
    pub is_draft: bool,
    /// How often the forge has sent it back, and of how many of those rounds the pull request has been told.
    pub rounds: u64,
    pub rounds_told: u64,
    /// The commit on which its last round began.
    pub round_start: Option<CommitId>,
    /// It is there until that round's work is handed in.
    pub feedback: Option<Feedback>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Open,
    /// It was merged into the branch of another task, as this commit, and so has not reached the base branch.
    MergedBelow {
        into: String,
        commit: CommitId,
    },
    Merged,
    Closed,
}

/// Why a task goes back to its author.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    /// Only a machine's words, and those of people with write access.
    pub points: Vec<String>,
    /// The files with markers in the commit on which the round begins.
    pub conflicts: Vec<String>,
    /// The round is of no use unless it changes something.
    pub needs_change: bool,
    /// The task's worktree has that commit.
    pub is_checked_out: bool,
}

#[derive(Debug, Clone)]
pub enum ProposalEvent {
    Begun(Box<Proposal>),
    /// The forge has `head`, which holds the task's `commit` and is made for the branch of `stacked_on`.
    Pushed {
        commit: Option<CommitId>,
        head: CommitId,
        stacked_on: Option<String>,
    },
    Seen(CommitId),
    /// `reply` is for the tasks that wait for it.
    Opened {
        pull_request: Link,
        reply: Option<String>,
    },
    Drafted(bool),
    /// `heard` names what has caused it, which then causes nothing more.
    SentBack {
        feedback: Feedback,
        start: CommitId,
        stacked_on: Option<String>,
        heard: Vec<String>,
    },
    /// Its agent has given up on the round, and would start on it again.
    RoundFailed,
    RoundEnded,
    RoundsTold,
    MergedBelow {
        into: String,
        commit: CommitId,
    },
    /// The base branch has its work, since this commit.
    Landed(CommitId),
    /// The task has ended on that.
    Merged,
    Closed,
    /// It is to get another pull request.
    Renewed,
}

impl Proposal {
    pub fn new(branch: Branch, stacked_on: Option<String>, now: Time) -> Self {
        Self {
            branch,
            begun_at_utc: now,
            commit: None,
            head: None,
            former_heads: Vec::new(),
            stacked_on,
            pull_request: None,
            replaces: Vec::new(),
            fate: Fate::Open,
            is_draft: false,
            rounds: 0,
            rounds_told: 0,
            round_start: None,
            feedback: None,
        }
    }

    pub(super) fn move_head(&mut self, head: CommitId) {
        let former = self.head.replace(head.clone());
        self.former_heads.extend(former.filter(|former| *former != head));
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.fate, Fate::Merged | Fate::Closed)
    }

    /// The commits that are never written anew, since others may have them.
    pub fn fixed_commits(&self) -> impl Iterator<Item = CommitId> {
        [self.commit.clone(), self.head.clone(), self.round_start.clone()].into_iter().flatten()
    }
}
