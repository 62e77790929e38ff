//! The one derivation of a task's state, from its message, record and lease.

use super::status::Status;
use crate::{
    base::{time::Time, word::Word},
    guard::autonomy::{
        audit::record::{self, Record},
        reason::Reason,
    },
    protocol::lease::{Awaited, Lease},
};

/// All that a state depends on.
#[derive(Debug, Clone, Copy)]
pub struct Facts<'a> {
    /// It starts work, or that cannot be ruled out. Other mail is news.
    pub needs_gate: bool,
    pub is_archived: bool,
    pub is_expired: bool,
    /// Its receiver's intake would hold it now.
    pub is_held: bool,
    /// The receiver's envelope is for this task.
    pub is_enveloped: bool,
    /// Another file has the same id, and is the one that the record or a lease is about.
    pub is_copy: bool,
    pub record: RecordFact<'a>,
    pub lease: Option<&'a Lease>,
    /// For an archived task with no record, what the receiver's reply says of it.
    pub replied: Option<Ending>,
    /// For a task whose agent lives on another machine, where it was last said to stand.
    pub remote: Option<Status>,
    pub now: Time,
}

#[derive(Debug, Clone, Copy)]
pub enum RecordFact<'a> {
    None,
    Damaged,
    Found { record: &'a Record, same_bytes: bool, same_policy: bool },
}

/// Where a message stands, finely enough to say what each event does to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    News,
    TakenNews,
    ExpiredNews,
    /// The gate has not seen it.
    Unjudged,
    /// It was admitted, but it or the policy has changed since, so the gate must see it again.
    Changed,
    Admitted,
    /// `is_fresh` if handing it back may start its clock again.
    Running {
        is_fresh: bool,
    },
    /// The work is over and a person has approved its excess. Only `done` is left.
    Finished,
    Stalled,
    InReview,
    /// It has passed its check and its review, and its work is yet to be pushed.
    ToPropose,
    Proposed,
    Paused(Pause),
    /// It has ended, and is still in the inbox. With a lease, a command of ours was cut short.
    Closing {
        ending: Ending,
        is_leased: bool,
    },
    /// Something else archived it while its record was open.
    LeftOpen,
    /// Its agent lives on another machine, where it stands like this.
    Remote(Status),
    Ended(Ending),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Gate,
    /// Only Gate 4 objected, and the repository may be ready by now.
    Workspace,
    /// It was paused, and it or the policy has changed since.
    Outdated,
    Expired {
        is_judged: bool,
    },
    Checkpoint {
        is_finished: bool,
    },
    /// Its review, or its run, has left a question for a person.
    Asked,
    /// A second copy of a task.
    Replay,
    /// It was edited after the policy had accepted it.
    Edited,
    /// Its record cannot be read.
    Damaged,
    /// It was taken, and its signature is no longer believed.
    Held,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Done,
    Failed,
    Declined,
    Cancelled,
}

impl Ending {
    pub fn named(status: Status) -> Option<Self> {
        [Self::Done, Self::Failed, Self::Declined, Self::Cancelled]
            .into_iter()
            .find(|ending| State::Ended(*ending).status() == status)
    }

    pub fn of(record: &Record) -> Option<Self> {
        let run = &record.result;
        match run.final_state.get() {
            _ if !run.is_closed() && !run.later.withdrawn.is_null() => Some(Self::Cancelled),
            _ if !run.is_closed() => {
                let is_refused = run.human_outcome.recorded && !record.is_admitted();
                is_refused.then_some(Self::Declined)
            }
            Some(record::State::Done) => Some(Self::Done),
            Some(record::State::Error) => Some(Self::Failed),
            _ => Some(Self::Cancelled),
        }
    }
}

impl State {
    pub fn of(facts: &Facts) -> Self {
        let Facts { lease, now, .. } = *facts;
        match facts.record {
            _ if !facts.needs_gate => match () {
                () if facts.is_archived => Self::Ended(Ending::Done),
                () if lease.is_some_and(|lease| lease.is_live(now)) => Self::TakenNews,
                () if facts.is_expired => Self::ExpiredNews,
                () => Self::News,
            },
            _ if let Some(status) = facts.remote => Ending::named(status).map_or(Self::Remote(status), Self::Ended),
            _ if facts.is_archived => Self::archived(facts),
            RecordFact::Found { record, same_bytes: false, .. }
                if lease.is_some_and(|lease| lease.set_aside.is_some())
                    && !facts.is_copy
                    && Ending::of(record).is_none() =>
            {
                Self::Paused(Pause::Edited)
            }
            _ if lease.is_some_and(|lease| lease.set_aside.is_some()) => Self::Paused(Pause::Replay),
            RecordFact::Damaged => Self::Paused(Pause::Damaged),
            RecordFact::Found { record, same_bytes: true, same_policy } => Self::judged(facts, record, same_policy),
            _ if facts.is_copy => Self::Unjudged,
            _ if lease.map_or(facts.is_enveloped, |lease| lease.is_live(now)) => {
                Self::Running { is_fresh: lease.is_none_or(|lease| !lease.is_resumed) }
            }
            RecordFact::Found { record, .. } if Ending::of(record).is_none() => match () {
                () if facts.is_expired => Self::Paused(Pause::Expired { is_judged: true }),
                () if record.is_admitted() => Self::Changed,
                () => Self::Paused(Pause::Outdated),
            },
            _ if facts.is_expired => Self::Paused(Pause::Expired { is_judged: false }),
            _ => Self::Unjudged,
        }
    }

    fn archived(facts: &Facts) -> Self {
        let RecordFact::Found { record, .. } = facts.record else {
            return Self::Ended(facts.replied.unwrap_or(Ending::Cancelled));
        };
        match Ending::of(record) {
            Some(ending) => Self::Ended(ending),
            // Old records were born `done`, and never closed.
            None if record.result.is(record::State::Done) => Self::Ended(Ending::Done),
            None => Self::LeftOpen,
        }
    }

    /// In the inbox, with a record of these very bytes.
    fn judged(facts: &Facts, record: &Record, same_policy: bool) -> Self {
        let (run, lease) = (&record.result, facts.lease.filter(|lease| lease.is_task));
        let is_finished = run.threshold_checkpoint.terminal_time;
        let has_expired = facts.is_expired && !record.has_run();
        match Ending::of(record) {
            // The gate calls it a replay, and the taker is told so once.
            Some(ending) if facts.is_copy && ending != Ending::Declined => return Self::Unjudged,
            Some(ending) => return Self::Closing { ending, is_leased: lease.is_some() },
            None if facts.is_copy => return Self::Paused(Pause::Replay),
            None if run.awaits_answer() => return Self::Paused(Pause::Checkpoint { is_finished }),
            None => {}
        }
        let is_fresh = lease.is_none_or(|lease| !lease.is_resumed) && record.can_restart();
        match lease {
            _ if !record.is_admitted() => Self::Paused(match () {
                () if facts.is_expired => Pause::Expired { is_judged: true },
                () if !same_policy => Pause::Outdated,
                () if record.reason_codes == [Reason::WorkspaceCheck.as_str()] => Pause::Workspace,
                () => Pause::Gate,
            }),
            Some(Lease { waits_for: Some(Awaited::Review), .. }) => Self::InReview,
            Some(Lease { waits_for: Some(Awaited::Proposal), .. }) => Self::ToPropose,
            Some(Lease { waits_for: Some(Awaited::Merge), .. }) => Self::Proposed,
            Some(Lease { waits_for: Some(_), .. }) => Self::Paused(Pause::Asked),
            _ if is_finished => Self::Finished,
            Some(lease) if lease.is_live(facts.now) => Self::Running { is_fresh },
            None if facts.is_enveloped || run.is_under_way() => Self::Running { is_fresh },
            _ if facts.is_held => Self::Paused(Pause::Held),
            Some(lease) if !lease.is_returned && !lease.is_starting => Self::Stalled,
            _ if has_expired => Self::Paused(Pause::Expired { is_judged: true }),
            // While a person's word is all that admits it, it stands only under the policy that was judged.
            _ if !(same_policy || record.was_auto_accepted() || record.has_run()) => Self::Changed,
            _ => Self::Admitted,
        }
    }

    /// Its work is handed in, and waits for the forge.
    pub fn is_at_forge(self) -> bool {
        matches!(self, Self::ToPropose | Self::Proposed)
    }

    /// Its agent has handed it back, and it waits for somebody else's word.
    pub fn is_awaiting_word(self) -> bool {
        self.is_at_forge() || matches!(self, Self::InReview | Self::Paused(Pause::Asked))
    }

    pub fn status(self) -> Status {
        match self {
            Self::News | Self::ExpiredNews | Self::Unjudged | Self::Changed | Self::Admitted => Status::Queued,
            Self::TakenNews | Self::Running { .. } | Self::Finished => Status::Running,
            Self::Stalled => Status::Stalled,
            Self::InReview | Self::ToPropose => Status::InReview,
            Self::Proposed => Status::Proposed,
            Self::Paused(_) => Status::Paused,
            Self::LeftOpen => Status::Cancelled,
            Self::Remote(status) => status,
            Self::Closing { ending, .. } | Self::Ended(ending) => match ending {
                Ending::Done => Status::Done,
                Ending::Failed => Status::Failed,
                Ending::Declined => Status::Declined,
                Ending::Cancelled => Status::Cancelled,
            },
        }
    }
}
