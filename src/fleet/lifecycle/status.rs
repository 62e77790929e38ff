//! The states of a task that users see.

use crate::base::word::words;

words! {
    /// A state as the manual names it.
    pub enum Status {
        Waiting = "waiting", Queued = "queued", Paused = "paused", Running = "running", Stalled = "stalled", InReview = "in_review",
        Proposed = "proposed", Done = "done", Failed = "failed", Declined = "declined", Cancelled = "cancelled",
    }
}

impl Status {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Declined | Self::Cancelled)
    }
}
