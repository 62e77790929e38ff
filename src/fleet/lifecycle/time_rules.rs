//! What each event means for a task's timeline.

use super::{
    event::WorkEvent,
    proposal::ProposalEvent,
    timeline::{Phase, Timeline},
    work::WorkRecord,
};
use crate::base::time::Time;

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
            WorkEvent::Proposal(ProposalEvent::SentBack { .. }) => Self::To(Phase::Waiting),
            WorkEvent::Proposal(ProposalEvent::RoundEnded) => Self::To(Phase::Merging),
            WorkEvent::AttemptsOver => Self::Closed,
            WorkEvent::GivenUp | WorkEvent::Retried(_) | WorkEvent::Returned => Self::End,
            _ => Self::None,
        }
    }
}

impl WorkRecord {
    /// For a record that an event has just changed. Returns whether this has changed it further.
    pub fn keep_time(&mut self, turn: Turn, now: Time) -> bool {
        let before = self.timeline.clone();
        if self.timeline.is_none() && matches!(turn, Turn::AfterGap(_)) {
            self.timeline = Some(Timeline::starting(now));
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
