//! All that can happen to a task.

use std::path::PathBuf;

use super::{
    context::ContextReceipt,
    planned::Planned,
    proposal::{Link, ProposalEvent},
    remote::{Answer, Brief, ParcelHold, Progress, RemoteTask},
    work::{
        AgentSession, Evidence, FixedMerge, Foundation, Obstacle, ReviewRuling, Round, RunReply, TierRequest, Told,
        UnfinishedWork,
    },
};
use crate::{
    base::{
        git::{Branch, CommitId},
        name::{AgentName, MachineName},
        process::{Process, sandbox::Mechanism},
        time::Time,
    },
    protocol::{lease::Baseline, settings::Tier},
    runtime::driver::{Guard, Usage},
};

/// Events are grouped by the place that they change, since each place has a lock of its own.
#[derive(Debug, Clone)]
pub enum TaskEvent {
    Board(BoardEvent),
    Inbox(InboxEvent),
    Work(Box<WorkEvent>),
    /// A person, or the owner's standing permission, asks for its work to be merged.
    MergeAsked,
}

#[derive(Debug, Clone)]
pub enum BoardEvent {
    /// An agent of its pool takes it.
    Claimed(AgentName),
    Delivered,
    PrerequisiteDone(String),
    /// It waits for a new task in place of one that ended badly.
    PrerequisiteRetried {
        old: String,
        new: String,
    },
    /// It is for these agents now, who are a pool if one is named.
    Moved {
        agents: Vec<AgentName>,
        pool: Option<String>,
    },
    /// Its pool has these agents now.
    PoolChanged(Vec<AgentName>),
    ReturnedToPool,
    /// It is to be this in place of what it was, and has not started.
    Edited(Box<Planned>),
    /// It has left the inbox of the agent that had it before.
    Recalled,
    /// That agent has started on it after all, so it stays theirs.
    RecallRefused,
    Cancelled,
    /// It has come and gone from its agent's inbox.
    Ended,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InboxEvent {
    /// `is_busy` if the agent has another task.
    Take {
        is_busy: bool,
    },
    Done(Work),
    Release,
    Archive,
    Approve {
        sets_scope: bool,
    },
    Decline,
    Cancel,
    /// It goes to another agent, or back to its pool.
    Recall,
    /// It is handed back with its clock and its lease kept, perhaps to wait for something.
    Suspend,
    /// Its review has approved the work.
    Accept(Work),
    /// Its review or the forge has sent it back, or has left it to a person.
    SendBack,
    /// Its work is in its pull request.
    Propose,
}

/// How the work went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    WithinScope,
    /// Within its scope, and yet to be reviewed, here or on the forge.
    ForReview,
    PastScope,
    Failed,
}

#[derive(Debug, Clone)]
pub enum WorkEvent {
    /// It was added to make another task's work mergeable.
    AddedToFix(FixedMerge),
    /// The worker has taken it for an agent. `found` is where work began that its record had forgotten.
    Assigned {
        agent: AgentName,
        subject: String,
        tree: PathBuf,
        branch: Option<Branch>,
        found: Option<Baseline>,
    },
    /// Its worktree is about to be checked out, with the baseline of any earlier work. It has a foundation if it starts anew.
    TreeBegun {
        baseline: Option<Baseline>,
        foundation: Option<Foundation>,
    },
    TreeMade {
        baseline: Baseline,
        conflicts: Vec<String>,
        is_prepared: bool,
    },
    /// It comes again once the run's session is known.
    RunStarted {
        leader: Process,
        /// `None` where the sandbox is off.
        sandbox: Option<Mechanism>,
        session: Option<AgentSession>,
        /// The one that it asks for.
        model: Option<String>,
    },
    /// With the session that the next run can go on with.
    RunEnded {
        session: Option<AgentSession>,
        /// The one that its runtime says it used.
        model: Option<String>,
        /// `None` if it has made no call that could change anything.
        guard: Option<Guard>,
    },
    /// Its exact command has exited with this status.
    Exited(i32),
    Told(Told),
    /// Its agent has been shown this many of the things that it was told.
    Shown(usize),
    /// The same in the prompt of a run, whose reply takes the place of any earlier one.
    ShownToNewRun(usize),
    /// Its run wants to start a sub-agent, and may start this many.
    SubagentAsked {
        most: u64,
    },
    /// One has started past that cap, where no hook could stop it.
    SubagentPastCap,
    /// Its run asks for a stronger model. With `None`, that has been put before a person.
    TierAsked(Option<TierRequest>),
    TierGranted(Tier),
    /// It is this far down a chain of tasks that runs have added.
    Descended(u64),
    /// What was left of a run whose worker died has been ended.
    RunCleared,
    Spent(Usage),
    Replied(RunReply),
    /// This agent's run has added to its branch.
    Committed(AgentName),
    Checked(Evidence),
    /// A check that had failed has passed on the same tree.
    Flaked,
    /// Its check fails, and the base that it began on is to blame.
    HeldByBase,
    /// We have signed this commit, and all of the task's before it.
    Signed(CommitId),
    PassedHooks(CommitId),
    /// What a run left is not enough, for this reason. After the last attempt, that stands as its reply.
    AttemptFailed {
        reason: String,
        most_attempts: u64,
    },
    /// The worker has handed it back before its end.
    LetGo,
    /// The worker is about to end it as failed.
    Failed(String),
    /// The worker has ended it, or has passed it to its review.
    AttemptsOver,
    /// It is handed back by hand, with what it had changed.
    PutAside(Option<UnfinishedWork>),
    HandedIn(HandedIn),
    /// It is handed in with no change at all.
    TakenBack,
    ReviewAsked(Round),
    /// The verdict on the request with this id. A reviewer's first one stands, but a person's overrides any.
    Reviewed {
        request: String,
        ruling: ReviewRuling,
        is_persons: bool,
    },
    /// Its approved commit has been written anew, to name its reviewer.
    Sealed {
        from: CommitId,
        to: CommitId,
    },
    Proposal(ProposalEvent),
    /// `project.context` has run in its worktree.
    ContextGiven {
        receipt: ContextReceipt,
        text: String,
    },
    /// It is made of this issue.
    FromIssue(Link),
    /// It could not be merged.
    Blocked(Obstacle),
    /// The base branch has changed since it kept this from being merged.
    BaseChanged,
    /// This commit is on the base branch, whoever put it there.
    Merged(CommitId),
    /// The base branch has all the changes of this commit, in other commits that end with `landed_as`.
    MergedAs {
        commit: CommitId,
        landed_as: CommitId,
    },
    /// The task that was to make it mergeable is merged, perhaps as other commits.
    FixMerged,
    GivenUp,
    /// This new task takes its place.
    Retried(String),
    /// Its worktree has gone to another task, and its work stays on its branch.
    TreeLeft,
    /// Its worktree has gone, and so has its branch unless that holds more.
    TreeRemoved,
    /// It has ended, and the board forgets it. `reply` is for the tasks that waited for it.
    LeftBoard {
        planned: Planned,
        reply: Option<String>,
    },
    /// It goes to an agent on another machine. It has a foundation if its work is to come back.
    SentAway {
        agent: AgentName,
        subject: Option<String>,
        task: Box<RemoteTask>,
        foundation: Option<Foundation>,
    },
    /// That agent's commit has come, and is to be merged here.
    CameHome {
        agent: AgentName,
        commit: CommitId,
        first_files: Vec<String>,
        obstacle: Option<Obstacle>,
    },
    /// It has come back to its pool, and that agent may still be at work on it.
    CalledBack {
        agent: AgentName,
        at: Time,
    },
    /// Another has it now, so that agent is to stop.
    Replaced(AgentName),
    /// A person here has answered its pause there.
    AnsweredAway {
        agent: AgentName,
        answer: Answer,
    },
    /// It has come from another machine.
    Briefed {
        machine: MachineName,
        brief: Brief,
    },
    /// All that it has been told at that machine.
    ToldThere(Vec<Told>),
    /// That machine has its commit.
    Returned,
    /// With `None`, nothing holds its commits back any longer.
    ParcelHeld(Option<ParcelHold>),
    ParcelAllowed,
    /// That machine has said where it stands.
    HeardOf {
        agent: AgentName,
        machine: MachineName,
        progress: Progress,
    },
    /// Its sender has cancelled it, which that machine has yet to hear.
    CancelledAway {
        agent: AgentName,
        sha256: String,
        reason: String,
    },
    /// That machine will never take it, and so never tell of it.
    NeverTaken(AgentName),
    /// Its agent has moved away from this machine.
    AgentMoved {
        agent: AgentName,
        from: MachineName,
        was_received: bool,
    },
}

#[derive(Debug, Clone)]
pub struct HandedIn {
    pub agent: AgentName,
    pub subject: String,
    pub tree: PathBuf,
    pub branch: Option<Branch>,
    pub commit: CommitId,
    /// The base branch has that commit already.
    pub is_merged: bool,
    pub foundation: Foundation,
    pub first_files: Vec<String>,
    /// What keeps it from being merged without a person.
    pub obstacle: Option<Obstacle>,
}

impl From<BoardEvent> for TaskEvent {
    fn from(event: BoardEvent) -> Self {
        Self::Board(event)
    }
}

impl From<ProposalEvent> for WorkEvent {
    fn from(event: ProposalEvent) -> Self {
        Self::Proposal(event)
    }
}

impl From<InboxEvent> for TaskEvent {
    fn from(event: InboxEvent) -> Self {
        Self::Inbox(event)
    }
}

impl From<WorkEvent> for TaskEvent {
    fn from(event: WorkEvent) -> Self {
        Self::Work(Box::new(event))
    }
}
