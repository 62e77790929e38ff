//! Where the time of a task has gone, from the worker's first take to its merge.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::{
    time::Time,
    word::{Word, words},
};

words! {
    pub enum Phase {
        Waiting = "waiting", Preparing = "preparing", Running = "running", Checking = "checking", InReview = "in_review",
        Merging = "merging",
    }
}

/// Its instants are milliseconds since 1970.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    began: i64,
    /// `None` once the task has ended.
    pub(super) phase: Option<Phase>,
    since: i64,
    milliseconds: BTreeMap<Phase, u64>,
}

fn milliseconds_of(time: Time) -> i64 {
    time.utc().timestamp_millis()
}

impl Timeline {
    pub(super) fn starting(now: Time) -> Self {
        let began = milliseconds_of(now);
        Self { began, phase: None, since: began, milliseconds: BTreeMap::new() }
    }

    pub(super) fn enter(&mut self, next: Option<Phase>, now: Time) {
        let now = milliseconds_of(now);
        if next == self.phase {
            return;
        }
        if let Some(phase) = self.phase {
            *self.milliseconds.entry(phase).or_default() += (now - self.since).max(0) as u64;
        }
        self.phase = next;
        self.since = now;
    }

    /// The seconds of each phase for a task that was added at `created`. With `now`, the present phase counts too.
    pub fn seconds(&self, created: Time, now: Option<Time>) -> BTreeMap<Phase, f64> {
        let mut whole = self.clone();
        if let Some(now) = now {
            whole.enter(None, now);
        }
        *whole.milliseconds.entry(Phase::Waiting).or_default() += (self.began - milliseconds_of(created)).max(0) as u64;
        let seconds_in = |phase: &Phase| whole.milliseconds.get(phase).copied().unwrap_or(0) as f64 / 1000.0;
        Phase::ALL.iter().map(|phase| (*phase, seconds_in(phase))).collect()
    }
}
