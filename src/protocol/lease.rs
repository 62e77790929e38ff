//! A lease says that a message has been taken, and until when. It also keeps what must outlast a taker: the time that
//! does not count, the files changed so far, and a report that waits at a checkpoint.
//!
//! It is written as `.starting` and renamed as a take's last step, so one that still has that name never reached its
//! taker.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::{Result, fail},
        git::CommitId,
        name::file_stem,
        store,
        time::Time,
        word::words,
    },
    protocol::workspace::Agent,
};

const VERSION: u32 = 2;
const GIVEN: &str = ".json";
const STARTING: &str = ".starting";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Lease {
    version: u32,
    pub message_id: String,
    pub message_sha256: String,
    /// Its name in the inbox.
    pub file: String,
    pub is_task: bool,
    pub expires_at_utc: Time,
    /// Why the gate paused it without a record. Such a lease lasts as long as the file.
    pub set_aside: Option<String>,
    /// The task's clock was already running when this taker came.
    #[serde(default)]
    pub is_resumed: bool,
    /// It was handed back, at its expiry, with its clock still running.
    #[serde(default)]
    pub is_returned: bool,
    #[serde(default)]
    pub idle: Vec<Idle>,
    /// What the hook counted under earlier envelopes.
    #[serde(default)]
    pub files: Vec<PathBuf>,
    /// The body that `done` was given before the task stopped at its checkpoint.
    #[serde(default)]
    pub report: Option<String>,
    /// The working tree as the work found it, where git is to say what changed.
    #[serde(default)]
    pub baseline: Option<Baseline>,
    /// The taker's own tree as the take found it, if the work began in another.
    #[serde(default)]
    pub beside: Option<Baseline>,
    /// What the task waits for, having been handed back.
    #[serde(default)]
    pub waits_for: Option<Awaited>,
    /// The worker took it, and ends it.
    #[serde(default)]
    pub is_workers: bool,
    /// The digests of the calls that a person has allowed when a run asked.
    #[serde(default)]
    pub allowed_calls: Vec<String>,
    /// What that person said.
    #[serde(default)]
    pub answer: Option<String>,
    #[serde(skip)]
    pub is_starting: bool,
}

impl Agent {
    /// A worker holds it for as long as it has the run's task in hand.
    pub fn working_lock(&self, run: &RunId) -> PathBuf {
        self.working_dir().join(format!("{run}.lock"))
    }

    /// Whether a worker that is alive has this task of the agent's in hand.
    pub fn is_working_on(&self, id: &str) -> bool {
        let path = self.working_lock(&RunId::of_task(id));
        path.exists() && matches!(store::Lock::if_free(store::Guarded::Presence, &path), Ok(None))
    }

    /// How many of its tasks workers have in hand. The caller has the worker lock, under which those locks are taken, so
    /// the files of the free ones can be removed.
    pub fn count_tasks_in_hand(&self) -> Result<usize> {
        let mut count = 0;
        for file in store::list(&self.working_dir())? {
            let path = file.path(&self.working_dir());
            match (store::Lock::if_free(store::Guarded::Presence, &path)?, store::Stamp::of(&path)) {
                (Some(_free), Some(stamp)) => drop(store::remove_unchanged(&path, stamp)?),
                _ => count += 1,
            }
        }
        Ok(count)
    }
}

/// Tells one of the worker's runs from the others of its agent. A task has one run at a time, and each next one takes over
/// the worktree, the processes and the envelope of the last. So it is made from the task's id, and is safe as a file's name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunId(String);

impl RunId {
    pub fn of_task(id: &str) -> Self {
        Self(file_stem(id))
    }
}

impl std::fmt::Display for RunId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub tree: PathBuf,
    /// Null before the first commit.
    pub head: Option<CommitId>,
    pub at_utc: Time,
    /// Each file that differed from that commit, with what told its content then.
    pub uncommitted: BTreeMap<String, String>,
    /// How long git's log of the tree's `HEAD` was, in bytes.
    #[serde(default)]
    pub log_length: Option<u64>,
}

impl Baseline {
    /// For a tree in which all since `head` is the task's.
    pub fn at(tree: PathBuf, head: Option<CommitId>) -> Self {
        Self { tree, head, at_utc: Time::EPOCH, uncommitted: BTreeMap::new(), log_length: None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    Review,
    /// A person, since the review ended with no verdict.
    Verdict,
    /// A person, since no agent but its author could review it.
    Reviewer,
    /// A person, since the last round of review asked for changes.
    AnotherRound,
    /// A person, since its work changes what judges it, or holds what belongs to this machine.
    Protected {
        /// Those changes, in words and as a diff.
        changes: String,
        /// Stands for their very bytes. Approving allows it, as it does a call.
        digest: String,
    },
    /// A person, since its agent's policy has changed, and would now pause it.
    Policy {
        question: String,
        /// What approving allows.
        allowance: String,
    },
    /// A base branch that passes the check.
    GreenBase,
    /// The next pass over the forge, which pushes its work.
    Proposal,
    /// The merge of its pull request.
    Merge,
    /// A person, since its pull request cannot go on without one.
    Forge {
        hold: ForgeHold,
        question: String,
        /// What approving allows.
        allowance: String,
    },
    /// A person, since its run cannot go on without one.
    Answer {
        question: String,
        /// What `approve --set` would have to give.
        settings: Vec<String>,
        /// The digest of the call that approving allows.
        call: Option<String>,
    },
}

words! {
    pub enum ForgeHold { Publication = "publication_refused", Rounds = "forge_rounds_exceeded", Rejected = "stacked_on_closed_work", Astray = "pull_request_astray" }
}

/// What a person allows who approves a task that waits for the base branch: that the task be held to the check all the same.
pub const DESPITE_BASE: &str = "despite the base branch";

impl Awaited {
    /// What approving adds to the lease's `allowed_calls`.
    pub fn allowance(self) -> Option<String> {
        match self {
            Self::Answer { call, .. } => call,
            Self::Protected { digest, .. } => Some(digest),
            Self::GreenBase => Some(DESPITE_BASE.into()),
            Self::Forge { allowance, .. } | Self::Policy { allowance, .. } => Some(allowance),
            Self::Review | Self::Verdict | Self::Reviewer | Self::AnotherRound | Self::Proposal | Self::Merge => None,
        }
    }
}

words! {
    pub enum IdleReason { Waiting = "waiting", Untaken = "untaken", Asleep = "asleep" }
}

/// A span in which nobody worked on the task.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Idle {
    pub from_utc: Time,
    pub to_utc: Time,
    pub reason: IdleReason,
}

/// All of one agent's leases.
#[derive(Default)]
pub struct Leases {
    pub readable: Vec<Lease>,
    /// The files that are damaged or of a newer version, each with its fault.
    pub damaged: Vec<(PathBuf, String)>,
}

fn path_of(agent: &Agent, file: &str, ending: &str) -> PathBuf {
    agent.leases_dir().join(format!("{}{ending}", &store::sha256(file.as_bytes())[..32]))
}

impl Leases {
    pub fn read(agent: &Agent) -> Result<Self> {
        let (folder, mut leases) = (agent.leases_dir(), Self::default());
        for file in
            store::list(&folder)?.iter().filter(|file| file.name.ends_with(GIVEN) || file.name.ends_with(STARTING))
        {
            let path = file.path(&folder);
            match Lease::read(&path) {
                Ok(lease) => leases
                    .readable
                    .extend(lease.map(|lease| Lease { is_starting: file.name.ends_with(STARTING), ..lease })),
                Err(error) => leases.damaged.push((path, error.message)),
            }
        }
        Ok(leases)
    }

    /// Whether the lease on this file of the inbox is among the damaged.
    pub fn is_damaged(&self, agent: &Agent, file: &str) -> bool {
        self.damaged.iter().any(|(path, _)| *path == path_of(agent, file, GIVEN))
    }
}

impl Lease {
    pub fn new(message_id: String, message_sha256: String, file: String, is_task: bool, expires_at_utc: Time) -> Self {
        Self {
            version: VERSION,
            message_id,
            message_sha256,
            file,
            is_task,
            expires_at_utc,
            set_aside: None,
            is_resumed: false,
            is_returned: false,
            idle: Vec::new(),
            files: Vec::new(),
            report: None,
            baseline: None,
            beside: None,
            waits_for: None,
            is_workers: false,
            allowed_calls: Vec::new(),
            answer: None,
            is_starting: false,
        }
    }

    /// Version 1 is version 2 without the fields that have a default.
    fn read(path: &Path) -> Result<Option<Self>> {
        match store::load(path)? {
            Some(lease @ Self { version: 1..=VERSION, .. }) => Ok(Some(Self { version: VERSION, ..lease })),
            Some(_) => Err(fail!("its version is not one that this oacp reads").in_file(path)),
            None => Ok(None),
        }
    }

    /// Its taker still has the message.
    pub fn is_live(&self, now: Time) -> bool {
        !(self.is_returned || self.is_starting || self.set_aside.is_some()) && now <= self.expires_at_utc
    }

    pub fn start(&self, agent: &Agent) -> Result<()> {
        store::save(&path_of(agent, &self.file, STARTING), self)
    }

    /// Not synced: after a power cut its taker is gone too, and the message may as well come back.
    pub fn give(&self, agent: &Agent) -> Result<()> {
        store::rename_unsynced(&path_of(agent, &self.file, STARTING), &path_of(agent, &self.file, GIVEN))
    }

    pub fn save(&self, agent: &Agent) -> Result<()> {
        store::save(&path_of(agent, &self.file, GIVEN), self)
    }

    /// Removes one that was never given, and leaves any that it was to replace.
    pub fn abandon(&self, agent: &Agent) -> Result<()> {
        store::remove(&path_of(agent, &self.file, STARTING)).map(drop)
    }

    /// Removes any lease on this file of the inbox.
    pub fn remove(agent: &Agent, file: &str) -> Result<()> {
        [GIVEN, STARTING].iter().try_for_each(|ending| store::remove(&path_of(agent, file, ending)).map(drop))
    }
}
