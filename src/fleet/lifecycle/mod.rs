//! A task's life, from the plan to the merge. Nothing here reads or writes a file.
//!
//! A task is kept in three places: on the board ([`Planned`]), in an inbox ([`State`]), and in the record of its work
//! ([`WorkRecord`]). Whatever changes any of them is a [`TaskEvent`], and [`decide`] alone says what that must write.

mod board_rules;
mod context;
mod decide;
mod event;
mod inbox_rules;
mod planned;
mod proposal;
mod proposal_rules;
mod refusal;
mod remote;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod time_rules;
mod timeline;
mod work;
mod work_rules;

pub use self::{
    context::ContextReceipt,
    decide::{BoardWrite, Standing, decide},
    event::{BoardEvent, HandedIn, InboxEvent, TaskEvent, Work, WorkEvent},
    inbox_rules::{UNDO, Write},
    planned::{Job, Planned},
    proposal::{Fate, Feedback, Link, Proposal, ProposalEvent},
    refusal::{Refusal, TaskError},
    remote::{Answer, Brief, Figures, ParcelHold, Prerequisite, Progress, RemoteTask, Reviewer, Verdict},
    state::{Ending, Facts, Pause, RecordFact, State},
    status::Status,
    time_rules::Turn,
    timeline::Phase,
    work::{
        AgentSession, Evidence, FixedMerge, Foundation, HeldWork, Obstacle, ObstacleKind, ReviewRuling, Round,
        RunReply, RunState, Stage, TierRequest, Told, UnfinishedWork, Unready, WorkRecord,
    },
};
