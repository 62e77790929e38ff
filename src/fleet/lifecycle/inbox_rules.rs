//! What each event does to a task in an inbox. Each list of writes is in an order in which a command that is cut short
//! anywhere, and run again, ends as if it had not been.

use Write::*;

use super::{
    event::{InboxEvent, Work},
    refusal::Refusal,
    state::{Ending, Pause, State},
};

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
    /// Saves the lease as the event has changed it.
    SaveLease,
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
    /// Tells the agent, as from the sender.
    Notify,
    Archive,
    /// Removes the file, which is to stand in another inbox.
    Remove,
    /// Moves the file to `dead_letter/`.
    Discard,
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

pub(super) fn decide(state: State, event: InboxEvent) -> Result<&'static [Write], Refusal> {
    match event {
        InboxEvent::Take { is_busy } => take(state, is_busy),
        InboxEvent::Done(work) => done(state, work),
        InboxEvent::Release => release(state),
        InboxEvent::Archive => archive(state),
        InboxEvent::Approve { sets_scope } => approve(state, sets_scope),
        InboxEvent::Decline => decline(state),
        InboxEvent::Cancel => cancel(state),
        InboxEvent::Recall => recall(state),
        InboxEvent::Suspend
            if state.is_awaiting_word()
                || matches!(state, State::Admitted | State::Running { .. } | State::Stalled | State::Finished) =>
        {
            Ok(HAND_BACK)
        }
        InboxEvent::Suspend => Err(Refusal::NotAdmitted),
        InboxEvent::Accept(work) if state.is_awaiting_word() => done(State::Finished, work),
        InboxEvent::Accept(work) if matches!(state, State::Closing { .. } | State::Ended(_)) => done(state, work),
        InboxEvent::SendBack if state.is_awaiting_word() => Ok(&[SaveRecord, SaveLease]),
        InboxEvent::Propose if state.is_at_forge() => Ok(&[Reply, SaveLease]),
        InboxEvent::Accept(_) | InboxEvent::SendBack | InboxEvent::Propose => Err(Refusal::NotInReview),
    }
}

type Writes = Result<&'static [Write], Refusal>;

fn take(state: State, is_busy: bool) -> Writes {
    let if_free = |writes: &'static [Write]| if is_busy { Err(Refusal::Busy) } else { Ok(writes) };
    match state {
        State::Remote(_) => Err(Refusal::Remote),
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
        State::InReview => Err(Refusal::InReview),
        State::ToPropose | State::Proposed => Err(Refusal::Proposed),
        State::LeftOpen | State::Ended(_) => Err(Refusal::Archived),
    }
}

fn done(state: State, work: Work) -> Writes {
    match state {
        State::Remote(_) => Err(Refusal::Remote),
        State::News | State::TakenNews | State::ExpiredNews | State::Ended(Ending::Done | Ending::Failed) => {
            Ok(END_UNRECORDED)
        }
        State::Admitted
        | State::Running { .. }
        | State::Finished
        | State::Stalled
        | State::Paused(Pause::Held)
        | State::LeftOpen => Ok(match work {
            Work::PastScope => &[SaveLease, SaveRecord, Reply],
            Work::ForReview => &[SaveRecord, ReturnLease, ClearEnvelope, FreeClaims],
            Work::WithinScope | Work::Failed => END,
        }),
        State::InReview | State::Paused(Pause::Asked) if work == Work::Failed => Ok(END),
        State::InReview | State::ToPropose | State::Proposed => Ok(&[ClearEnvelope, FreeClaims]),
        State::Paused(Pause::Asked) => Err(Refusal::Paused),
        State::Paused(Pause::Checkpoint { .. }) => Ok(&[SaveLease, Reply]),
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
        State::Remote(_) => Err(Refusal::Remote),
        State::News | State::TakenNews | State::ExpiredNews => Ok(&[FreeClaims, RemoveLease]),
        State::Running { is_fresh: true } => Ok(UNDO),
        State::Running { is_fresh: false }
        | State::Stalled
        | State::Paused(Pause::Held | Pause::Checkpoint { is_finished: false }) => Ok(HAND_BACK),
        State::Admitted | State::InReview | State::ToPropose | State::Proposed => Ok(&[ClearEnvelope, FreeClaims]),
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
        State::Remote(_) => Err(Refusal::Remote),
        State::News | State::TakenNews | State::ExpiredNews | State::Paused(Pause::Expired { is_judged: false }) => {
            Ok(&[Archive, FreeClaims, RemoveLease])
        }
        State::Unjudged | State::Paused(Pause::Replay) => Ok(&[Archive, RemoveLease]),
        State::Closing { .. } | State::Ended(_) => Ok(TIDY),
        State::Running { .. } | State::Finished | State::Stalled | State::InReview => Err(Refusal::UnderWay),
        State::ToPropose | State::Proposed => Err(Refusal::Proposed),
        State::Changed | State::Admitted | State::Paused(_) | State::LeftOpen => Err(Refusal::HasOpenRecord),
    }
}

fn approve(state: State, sets_scope: bool) -> Writes {
    match state {
        State::Remote(_) => Err(Refusal::Remote),
        State::Paused(Pause::Gate | Pause::Workspace) | State::LeftOpen => Ok(&[SaveRecord]),
        State::Paused(Pause::Checkpoint { .. }) => Ok(&[SaveRecord, FollowScope]),
        State::Paused(Pause::Asked) => Ok(&[SaveRecord, SaveLease]),
        State::InReview => Err(Refusal::InReview),
        State::ToPropose | State::Proposed => Err(Refusal::Proposed),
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
        State::Remote(_) => Err(Refusal::Remote),
        State::Paused(Pause::Replay) => Ok(&[Discard, RemoveLease]),
        State::Paused(Pause::Held) => Ok(&[SaveRecord, Discard, ClearEnvelope, FreeClaims, RemoveLease]),
        State::Paused(Pause::Damaged | Pause::Expired { is_judged: false })
        | State::Closing { ending: Ending::Declined | Ending::Cancelled, .. } => Ok(END_UNRECORDED),
        State::Paused(_) | State::Changed | State::Admitted | State::Stalled | State::LeftOpen => Ok(END),
        State::Running { .. } | State::Finished => Err(Refusal::UnderWay),
        State::InReview => Err(Refusal::InReview),
        State::ToPropose | State::Proposed => Err(Refusal::Proposed),
        State::Unjudged => Err(Refusal::Unjudged),
        State::News | State::TakenNews | State::ExpiredNews => Err(Refusal::NotATask),
        State::Closing { .. } => Err(Refusal::Ended),
        State::Ended(_) => Err(Refusal::Archived),
    }
}

fn cancel(state: State) -> Writes {
    match state {
        State::Remote(_) => Err(Refusal::Remote),
        State::News | State::TakenNews | State::ExpiredNews => Err(Refusal::NotATask),
        State::Closing { ending: Ending::Cancelled, .. } | State::Ended(Ending::Cancelled) => Ok(TIDY),
        State::Closing { .. } | State::Ended(_) => Err(Refusal::Ended),
        State::Paused(Pause::Replay) => Err(Refusal::NotAdmitted),
        _ => Ok(&[Notify, Reply, SaveRecord, Archive, ClearEnvelope, FreeClaims, RemoveLease]),
    }
}

fn recall(state: State) -> Writes {
    match state {
        State::Remote(_) => Err(Refusal::Remote),
        State::News | State::TakenNews | State::ExpiredNews => Err(Refusal::NotATask),
        State::Running { .. } | State::Finished | State::Paused(Pause::Checkpoint { is_finished: true }) => {
            Err(Refusal::UnderWay)
        }
        State::InReview => Err(Refusal::InReview),
        State::ToPropose | State::Proposed => Err(Refusal::Proposed),
        State::Closing { .. } | State::Ended(_) | State::LeftOpen => Err(Refusal::Ended),
        State::Paused(Pause::Replay | Pause::Edited | Pause::Damaged | Pause::Held) => Err(Refusal::NotAdmitted),
        // The file goes before the record is closed, or the task would seem to have ended.
        _ => Ok(&[ClearEnvelope, FreeClaims, Remove, SaveRecord, RemoveLease]),
    }
}
