//! Where the time of a task has gone, from the worker's first take to its merge.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{event::WorkEvent, work::WorkRecord};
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
    phase: Option<Phase>,
    since: i64,
    milliseconds: BTreeMap<Phase, u64>,
}

/// What an event means for the timeline.
#[derive(Clone, Copy)]
pub enum Turn {
    To(Phase),
    /// Nobody has worked on it since its last event, whatever phase that began.
    AfterGap(Phase),
    /// The worker is through with it. That is its end, unless it has gone on to its review or its merge.
    Closed,
    End,
    None,
}

impl Turn {
    pub fn of(event: &WorkEvent) -> Self {
        match event {
            WorkEvent::Assigned { .. } => Self::AfterGap(Phase::Preparing),
            WorkEvent::TreeMade { .. } | WorkEvent::RunStarted { .. } => Self::To(Phase::Running),
            WorkEvent::RunEnded { .. } | WorkEvent::Exited(_) => Self::To(Phase::Checking),
            WorkEvent::ReviewAsked(_) => Self::To(Phase::InReview),
            WorkEvent::HandedIn(_) | WorkEvent::BaseChanged => Self::To(Phase::Merging),
            WorkEvent::Reviewed { ruling, .. } if ruling.approves => Self::To(Phase::Merging),
            WorkEvent::Reviewed { .. } | WorkEvent::LetGo | WorkEvent::Blocked(_) => Self::To(Phase::Waiting),
            WorkEvent::AttemptsOver => Self::Closed,
            WorkEvent::GivenUp | WorkEvent::Retried(_) => Self::End,
            _ => Self::None,
        }
    }
}

fn milliseconds_of(time: Time) -> i64 {
    time.utc().timestamp_millis()
}

impl Timeline {
    fn enter(&mut self, next: Option<Phase>, now: i64) {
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
        whole.enter(None, now.map_or(self.since, milliseconds_of));
        *whole.milliseconds.entry(Phase::Waiting).or_default() += (self.began - milliseconds_of(created)).max(0) as u64;
        let seconds_in = |phase: &Phase| whole.milliseconds.get(phase).copied().unwrap_or(0) as f64 / 1000.0;
        Phase::ALL.iter().map(|phase| (*phase, seconds_in(phase))).collect()
    }
}

impl WorkRecord {
    /// For a record that an event has just changed. Returns whether this has changed it further.
    pub fn keep_time(&mut self, turn: Turn, now: Time) -> bool {
        let now = milliseconds_of(now);
        let before = self.timeline.clone();
        if self.timeline.is_none() && matches!(turn, Turn::AfterGap(_)) {
            self.timeline = Some(Timeline { began: now, phase: None, since: now, milliseconds: BTreeMap::new() });
        }
        let Some(timeline) = &mut self.timeline else { return false };
        let has_nothing_to_merge = self.commit.is_none();
        match turn {
            _ if self.is_merged => timeline.enter(None, now),
            Turn::To(Phase::Merging) if has_nothing_to_merge => timeline.enter(None, now),
            Turn::To(phase) => timeline.enter(Some(phase), now),
            Turn::AfterGap(phase) => {
                timeline.phase = timeline.phase.and(Some(Phase::Waiting));
                timeline.enter(Some(phase), now);
            }
            Turn::Closed if timeline.phase != Some(Phase::Checking) => {}
            Turn::Closed | Turn::End => timeline.enter(None, now),
            Turn::None => {}
        }
        self.timeline != before
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::Span;

    #[test]
    fn the_time_of_a_dead_worker_and_that_before_the_first_take_are_waiting() {
        let at = |seconds| Time::EPOCH + Span::of_seconds(seconds);
        let mut work = WorkRecord::blank("t");
        let turns = [
            (10, Turn::AfterGap(Phase::Preparing)),
            (12, Turn::To(Phase::Running)),
            (112, Turn::AfterGap(Phase::Preparing)),
            (113, Turn::To(Phase::Running)),
            (120, Turn::To(Phase::Checking)),
            (125, Turn::Closed),
        ];
        for (seconds, turn) in turns {
            assert!(work.keep_time(turn, at(seconds)));
        }
        let seconds = work.timeline.unwrap().seconds(at(0), Some(at(999)));
        assert_eq!(seconds.into_values().collect::<Vec<_>>(), [110.0, 3.0, 7.0, 5.0, 0.0, 0.0]);
    }
}
