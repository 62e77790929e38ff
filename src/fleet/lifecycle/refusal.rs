//! Why an event is refused.

use crate::base::error::{Error, fail};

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
    InReview,
    NotInReview,
    Proposed,
    /// Archiving would leave its record open.
    HasOpenRecord,
    NotATask,
    /// It lacks a field that every message must have.
    Incomplete,
    /// Its agent lives on another machine.
    Remote,
    Archived,
    Ended,
    /// It is not in the place that the event changes.
    Absent,
    /// It waits for others, or is not this agent's to take.
    NotOffered,
    /// It is in an inbox, where the board cannot change it.
    Delivered,
    NotInPool,
    /// The worker has never had it.
    NoRun,
    /// Another request has taken the place of the one that the verdict is on.
    EarlierRound,
    NotDone,
    NothingToMerge,
}

/// The failure of a change to a task, for a caller that goes by whether it was refused, and why.
#[derive(Debug)]
pub enum TaskError {
    /// With the words for a person.
    Refused(Refusal, Error),
    Failed(Error),
}

impl Refusal {
    /// Why, as the rest of a sentence that starts with the task's id; and what can be done.
    pub fn in_words(self) -> (&'static str, &'static str) {
        const SHOW: &str = "`oacp task show` tells where it stands";
        match self {
            Self::Busy => ("must wait for the agent's task", "end that with `oacp done` or `oacp release`"),
            Self::Taken => ("is already taken", "`oacp release` hands it back"),
            Self::Paused => ("waits for a person", "`oacp pending` tells why"),
            Self::Expired => ("has expired", "decline it, so that its sender can send it again"),
            Self::Finished => (
                "is finished, and a person has approved it",
                "that sends the report that it was first given, unless you give another",
            ),
            Self::Unjudged => {
                ("was never admitted: the gate has not judged it", "the agent's next `oacp take` runs the gate")
            }
            Self::Changed => (
                "or its receiver's policy has changed since it was judged",
                "`oacp release` it if it is taken, and the agent's next `oacp take` runs the gate again",
            ),
            Self::NotAdmitted => ("was never admitted", "`oacp pending` tells why"),
            Self::UnderWay => (
                "is a task under way",
                "its agent can end it with `oacp done`, with --failed if need be, or with `oacp release`",
            ),
            Self::InReview => {
                ("is with its reviewer", "`oacp task show` tells who has it, and `oacp task cancel` ends it")
            }
            Self::Proposed => (
                "is handed in for its pull request",
                "merge that on the forge; `oacp task tell` sends it back, and `oacp task cancel` ends it",
            ),
            Self::NotInReview => ("is not in review", SHOW),
            Self::HasOpenRecord => ("is an open task, and its sender has had no answer", SHOW),
            Self::NotATask => ("is news, so it waits for nobody", "put it away with `oacp archive`"),
            Self::Incomplete => (
                "lacks one of from, type, subject and body",
                "`oacp inbox` shows what waits, and `oacp wait` blocks until mail comes",
            ),
            Self::Remote => (
                "is on another machine",
                "run this there; to hand it on from here, use `oacp task cancel` and then `oacp task retry --to`",
            ),
            Self::Archived => ("is archived", "`oacp thread` shows how it ended, and `oacp pending` what waits"),
            Self::Ended => ("has ended", "`oacp thread` shows how it ended"),
            Self::Absent => ("has moved on just now", "run the command again"),
            Self::NotOffered => ("waits for others, or is not this agent's to take", SHOW),
            Self::Delivered => ("was delivered just now", "run the command again"),
            Self::NotInPool => ("is not a pool's", SHOW),
            Self::NoRun => ("has had no run of the worker's", SHOW),
            Self::EarlierRound => ("has had a newer request for a review", SHOW),
            Self::NotDone => ("is not done, and only a task that is done is merged", SHOW),
            Self::NothingToMerge => ("has no commit to merge: it changed nothing, or its work was not committed", SHOW),
        }
    }

    /// As the failure of a change to the task with this id.
    pub fn of(self, id: &str) -> TaskError {
        let (why, hint) = self.in_words();
        TaskError::Refused(self, fail!("{id} {why}").hint(hint).refused())
    }
}

impl From<Error> for TaskError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<TaskError> for Error {
    fn from(error: TaskError) -> Self {
        match error {
            TaskError::Refused(_, error) | TaskError::Failed(error) => error,
        }
    }
}
