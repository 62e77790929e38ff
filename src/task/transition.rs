//! The one table of what each event does in each state. It is pure and total. Each list of writes is in an order in
//! which a command that is cut short anywhere, and run again, ends as if it had not been.

use Write::*;

use super::state::{Ending, Pause, State};
use crate::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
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
}

/// How the work went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    WithinScope,
    PastScope,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Write {
    /// Runs the gate, which writes the record. The event is then tried again.
    RunGate,
    /// Moves the count of an earlier envelope into its task's lease, and removes that envelope.
    RetireEnvelope,
    StartLease,
    GiveLease,
    /// Marks the lease as handed back, and keeps what it holds.
    ReturnLease,
    /// Stores the agent's report in the lease.
    KeepReport,
    RemoveLease,
    /// Saves the record as the event has changed it.
    SaveRecord,
    ResetClock,
    CompileEnvelope,
    /// Gives the task's envelope its new scope.
    FollowScope,
    ClearEnvelope,
    FreeClaims,
    /// Tells the sender, once however often it is written.
    Reply,
    Archive,
    /// Moves the file to `dead_letter/`.
    Discard,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    Busy,
    Taken,
    Paused,
    Expired,
    /// Only `done` is left.
    Finished,
    Unjudged,
    Changed,
    NotAdmitted,
    UnderWay,
    /// Archiving would leave its record open.
    HasOpenRecord,
    NotATask,
    Archived,
    Ended,
}

/// The lease is written first and given last, so whatever lies between is undone by the next command.
const START: &[Write] = &[RetireEnvelope, StartLease, SaveRecord, CompileEnvelope, GiveLease];
const RESTART: &[Write] = &[RetireEnvelope, FreeClaims, StartLease, SaveRecord, CompileEnvelope, GiveLease];
/// The reply goes first, so a closed record always has one. The lease goes last, so it marks what is left to do.
const END: &[Write] = &[Reply, SaveRecord, Archive, ClearEnvelope, FreeClaims, RemoveLease];
const END_UNRECORDED: &[Write] = &[Reply, Archive, ClearEnvelope, FreeClaims, RemoveLease];
const TIDY: &[Write] = &[Archive, ClearEnvelope, FreeClaims, RemoveLease];
pub const UNDO: &[Write] = &[ResetClock, ClearEnvelope, FreeClaims, RemoveLease];
const HAND_BACK: &[Write] = &[ReturnLease, ClearEnvelope, FreeClaims];

pub fn transition(state: State, event: Event) -> Result<&'static [Write], Refusal> {
    match event {
        Event::Take { is_busy } => take(state, is_busy),
        Event::Done(work) => done(state, work),
        Event::Release => release(state),
        Event::Archive => archive(state),
        Event::Approve { sets_scope } => approve(state, sets_scope),
        Event::Decline => decline(state),
    }
}

type Writes = Result<&'static [Write], Refusal>;

fn take(state: State, is_busy: bool) -> Writes {
    let if_free = |writes: &'static [Write]| if is_busy { Err(Refusal::Busy) } else { Ok(writes) };
    match state {
        State::News => Ok(&[FreeClaims, StartLease, GiveLease]),
        State::Closing { is_leased: true, .. } => Ok(TIDY),
        State::Closing { ending: Ending::Declined, .. } => Err(Refusal::Ended),
        State::Unjudged
        | State::Changed
        | State::Paused(Pause::Workspace | Pause::Outdated)
        | State::Closing { .. } => if_free(&[RunGate]),
        State::Admitted => if_free(START),
        State::Stalled => if_free(RESTART),
        State::ExpiredNews | State::Paused(Pause::Expired { .. }) => Err(Refusal::Expired),
        State::Paused(_) => Err(Refusal::Paused),
        State::TakenNews | State::Running { .. } => Err(Refusal::Taken),
        State::Finished => Err(Refusal::Finished),
        State::LeftOpen | State::Ended(_) => Err(Refusal::Archived),
    }
}

fn done(state: State, work: Work) -> Writes {
    match state {
        State::News | State::TakenNews | State::ExpiredNews | State::Ended(Ending::Done | Ending::Failed) => {
            Ok(END_UNRECORDED)
        }
        State::Admitted
        | State::Running { .. }
        | State::Finished
        | State::Stalled
        | State::Paused(Pause::Held)
        | State::LeftOpen => Ok(if work == Work::PastScope { &[KeepReport, SaveRecord, Reply] } else { END }),
        State::Paused(Pause::Checkpoint { .. }) => Ok(&[KeepReport, Reply]),
        State::Paused(Pause::Damaged) if work == Work::Failed => Ok(END_UNRECORDED),
        State::Closing { ending: Ending::Done | Ending::Failed, .. } => Ok(TIDY),
        State::Closing { .. } | State::Ended(_) => Err(Refusal::Ended),
        State::Unjudged | State::Paused(Pause::Expired { is_judged: false }) => Err(Refusal::Unjudged),
        State::Changed | State::Paused(Pause::Outdated | Pause::Edited) => Err(Refusal::Changed),
        State::Paused(_) => Err(Refusal::NotAdmitted),
    }
}

fn release(state: State) -> Writes {
    match state {
        State::News | State::TakenNews | State::ExpiredNews => Ok(&[FreeClaims, RemoveLease]),
        State::Running { is_fresh: true } => Ok(UNDO),
        State::Running { is_fresh: false }
        | State::Stalled
        | State::Paused(Pause::Held | Pause::Checkpoint { is_finished: false }) => Ok(HAND_BACK),
        State::Admitted => Ok(&[ClearEnvelope, FreeClaims]),
        State::Paused(Pause::Damaged) => Ok(&[ClearEnvelope, FreeClaims, RemoveLease]),
        State::Closing { is_leased: true, .. } => Ok(TIDY),
        State::Paused(Pause::Replay) => Ok(&[]),
        State::Unjudged | State::Changed | State::Finished | State::Paused(_) | State::Closing { .. } => {
            Ok(&[FreeClaims])
        }
        State::LeftOpen | State::Ended(_) => Err(Refusal::Archived),
    }
}

fn archive(state: State) -> Writes {
    match state {
        State::News | State::TakenNews | State::ExpiredNews | State::Paused(Pause::Expired { is_judged: false }) => {
            Ok(&[Archive, FreeClaims, RemoveLease])
        }
        State::Unjudged | State::Paused(Pause::Replay) => Ok(&[Archive, RemoveLease]),
        State::Closing { .. } | State::Ended(_) => Ok(TIDY),
        State::Running { .. } | State::Finished | State::Stalled => Err(Refusal::UnderWay),
        State::Changed | State::Admitted | State::Paused(_) | State::LeftOpen => Err(Refusal::HasOpenRecord),
    }
}

fn approve(state: State, sets_scope: bool) -> Writes {
    match state {
        State::Paused(Pause::Gate | Pause::Workspace) | State::LeftOpen => Ok(&[SaveRecord]),
        State::Paused(Pause::Checkpoint { .. }) => Ok(&[SaveRecord, FollowScope]),
        State::Admitted | State::Running { .. } | State::Finished | State::Stalled => {
            Ok(if sets_scope { &[SaveRecord, FollowScope] } else { &[] })
        }
        State::Changed | State::Paused(Pause::Outdated) => Err(Refusal::Changed),
        State::Paused(Pause::Expired { .. }) => Err(Refusal::Expired),
        State::Paused(_) => Err(Refusal::NotAdmitted),
        State::Unjudged => Err(Refusal::Unjudged),
        State::News | State::TakenNews | State::ExpiredNews => Err(Refusal::NotATask),
        State::Closing { .. } => Err(Refusal::Ended),
        State::Ended(_) => Err(Refusal::Archived),
    }
}

fn decline(state: State) -> Writes {
    match state {
        State::Paused(Pause::Replay) => Ok(&[Discard, RemoveLease]),
        State::Paused(Pause::Held) => Ok(&[SaveRecord, Discard, ClearEnvelope, FreeClaims, RemoveLease]),
        State::Paused(Pause::Damaged | Pause::Expired { is_judged: false })
        | State::Closing { ending: Ending::Declined | Ending::Cancelled, .. } => Ok(END_UNRECORDED),
        State::Paused(_) | State::Changed | State::Admitted | State::Stalled | State::LeftOpen => Ok(END),
        State::Running { .. } | State::Finished => Err(Refusal::UnderWay),
        State::Unjudged => Err(Refusal::Unjudged),
        State::News | State::TakenNews | State::ExpiredNews => Err(Refusal::NotATask),
        State::Closing { .. } => Err(Refusal::Ended),
        State::Ended(_) => Err(Refusal::Archived),
    }
}
