//! Carries a record on from admission: checkpoints during the work, and the end of the task.

use std::time::Duration;

use super::{
    model::ModelInfo,
    record::{Canceller, Completion, Record, State, finalizer_mark},
    validate,
};
use crate::{
    base::{
        error::{Result, fail},
        time::{Span, Time},
        yaml,
    },
    guard::autonomy::{
        checkpoint::{Action, Actuals, Bounds, Checkpoint, MINUTES, flag_in},
        field::Field,
        reauthorization::Disposition,
    },
    protocol::{config::policy::Policy, scope::Flag},
};

/// What is known when a task ends.
#[derive(Debug, Clone, Default)]
pub struct Ending {
    pub reply_message_id: Option<String>,
    pub artifacts: Vec<String>,
    pub model: ModelInfo,
    /// Correct a record that is already `done` or `error`.
    pub replace: bool,
}

pub struct Cancellation {
    pub by: Canceller,
    pub at: Time,
    pub reason: Option<String>,
    pub landed: Vec<String>,
}

/// One change to a record. On an error the record is to be thrown away, not saved.
pub struct Update<'a> {
    pub record: &'a mut Record,
    pub actuals: Actuals,
    pub policy: Option<&'a Policy>,
    pub now: Time,
}

impl Update<'_> {
    /// A checkpoint during the work. Returns whether the task must now wait for an answer.
    pub fn checkpoint(mut self) -> Result<bool> {
        let run = &self.record.result;
        let pin = run.threshold_checkpoint.completed_at_utc.get().filter(|_| run.threshold_checkpoint.terminal_time);
        if run.is_closed() || (pin.is_some() && !run.awaits_answer()) {
            return Err(fail!("the task's work is over, so it takes no checkpoint")
                .hint("further work needs a new message, from `oacp send`"));
        }
        let end = self.end_of_work()?;
        self.run_clock(end)?;
        self.actuals.completed_at_utc = pin.or(self.actuals.completed_at_utc);
        self.evaluate()?;
        self.record.result.threshold_checkpoint.terminal_time =
            pin.is_some() && self.record.result.threshold_checkpoint.breached;
        self.verified().map(|record| record.result.threshold_checkpoint.is_pausing())
    }

    /// Ends the task as done, unless it has outgrown its scope. Returns whether it paused instead.
    pub fn done(mut self, ending: &Ending) -> Result<bool> {
        let was_closed = self.reopen(ending)?;
        let record = &*self.record;
        if record.result.awaits_answer() {
            return Err(fail!("the task is paused at a checkpoint that nobody has cleared")
                .hint("record the answer with `oacp autonomy outcome`"));
        }
        if !record.is_admitted() {
            let why = if record.result.human_outcome.recorded {
                "was declined"
            } else {
                "was paused, and nobody has approved it"
            };
            return Err(
                fail!("the task {why}, so it cannot be done").hint("record an approval with `oacp autonomy outcome`")
            );
        }
        let end = self.end_of_work()?;
        self.run_clock(end)?;
        self.refuse_ungranted_effects()?;
        self.carry_effects()?;
        let (minutes, files) = self.actuals.numbers()?;
        if self.record.result.threshold_checkpoint.breached {
            self.reconcile(minutes, files)?;
        } else if !self.record.scope_envelope.is_null() {
            (self.actuals.completed_at_utc, self.actuals.paused_at_utc) = (Some(end), Some(end));
            self.evaluate()?;
            let checkpoint = &mut self.record.result.threshold_checkpoint;
            if checkpoint.is_pausing() && was_closed {
                return Err(fail!(
                    "the corrected actuals exceed the scope ({}), and the record is closed",
                    checkpoint.breached_fields.join(", ")
                ));
            } else if checkpoint.is_pausing() {
                checkpoint.terminal_time = true;
                return self.verified().map(|_| true);
            }
        }
        self.close(State::Done, end, ending).map(|()| false)
    }

    /// Like `done`, for work that has grown since its pause was cleared: that is a new checkpoint.
    pub fn done_again(mut self, ending: &Ending) -> Result<bool> {
        let run = &mut self.record.result;
        let cleared_at = run.cleared_pause(self.now).map(|pause| pause.cleared_paused_at_utc);
        // A new pause must be later than the answer to the last, or that answer would clear it.
        let at =
            cleared_at.map_or(Ok(self.now), |time| "1s".parse().map(|second: Span| self.now.max(time + second)))?;
        std::thread::sleep((at.utc() - self.now.utc()).to_std().unwrap_or_default().min(Duration::from_secs(1)));
        run.threshold_checkpoint.terminal_time = false;
        self.now = at;
        let paused =
            Update { record: self.record, actuals: self.actuals.clone(), policy: self.policy, now: at }.checkpoint()?;
        if !paused {
            return self.done(ending);
        }
        let checkpoint = &mut self.record.result.threshold_checkpoint;
        (checkpoint.terminal_time, checkpoint.completed_at_utc) = (true, at.whole_seconds().into());
        self.verified().map(|_| true)
    }

    /// Like `done_again`, for work that a review has sent back, and that has no more files than were approved. Only time
    /// that nobody was asked about makes a new checkpoint.
    pub fn done_after_review(self, ending: &Ending) -> Result<bool> {
        let mut record = self.record.clone();
        let mut trial =
            Update { record: &mut record, actuals: self.actuals.clone(), policy: self.policy, now: self.now };
        trial.run_clock(trial.end_of_work()?)?;
        let (minutes, _) = trial.actuals.numbers()?;
        let is_late = self.record.scope_envelope.as_ref().is_some_and(|scope| minutes > scope.estimated_minutes);
        let checkpoint = &mut self.record.result.threshold_checkpoint;
        if is_late && !checkpoint.breached_fields.iter().any(|field| field == MINUTES) {
            return self.done_again(ending);
        }
        checkpoint.actual_minutes = minutes.into();
        self.done(ending)
    }

    pub fn error(mut self, ending: &Ending) -> Result<()> {
        self.reopen(ending)?;
        let end = self.end_of_work()?;
        self.run_clock(end)?;
        self.refuse_ungranted_effects()?;
        self.close(State::Error, end, ending)
    }

    pub fn cancel(mut self, cancellation: Cancellation, ending: &Ending) -> Result<()> {
        let (
            Actuals {
                side_effects_actual,
                declared_intent_fields,
                reauthorization,
                predicted_risk_materialized,
                paused_at_utc,
                ..
            },
            at,
        ) = (&self.actuals, cancellation.at);
        if self.record.result.is_closed() || !self.record.is_admitted() {
            return Err(fail!("only a live task that was admitted can be cancelled"));
        }
        if side_effects_actual.is_some()
            || declared_intent_fields.is_some()
            || reauthorization.is_some()
            || predicted_risk_materialized.is_some()
            || paused_at_utc.is_some()
        {
            return Err(fail!("a cancellation takes only times and counts")
                .hint("record effects and answers with --checkpoint first"));
        }
        if self.actuals.completed_at_utc.is_some_and(|completed| completed != at) {
            return Err(fail!("a cancelled task completes when it is cancelled"));
        }
        if self.actuals.work_started_at_utc.is_some() || !self.record.result.work_started_at_utc.is_null() {
            self.run_clock(at)?;
        } else {
            self.actuals.actual_minutes.get_or_insert(0);
            self.actuals.actual_files_touched.get_or_insert(0);
        }
        let later = &mut self.record.result.later;
        (later.cancelled_by, later.cancelled_at_utc) = (cancellation.by.into(), at.into());
        (later.reason, later.deliverables_landed) = (cancellation.reason, cancellation.landed.into());
        self.close(State::Cancelled, at, ending)
    }

    /// For a correction, what is not given stays as it was. Returns whether the record was closed.
    fn reopen(&mut self, ending: &Ending) -> Result<bool> {
        let run = &mut self.record.result;
        if !run.is_closed() {
            return Ok(false);
        }
        if run.is(State::Cancelled) || run.is(State::Superseded) || run.later.finalizer.is_null() {
            return Err(fail!("the record is closed for good").hint("correct it with a superseding evaluation"));
        } else if !ending.replace {
            return Err(fail!("the record is already closed").hint("pass --replace to correct it"));
        }
        let actuals = &mut self.actuals;
        if actuals.completed_at_utc.is_none() && actuals.clock_adjustments.is_none() {
            actuals.actual_minutes = actuals.actual_minutes.or(run.actual_minutes.get());
        }
        actuals.completed_at_utc = actuals.completed_at_utc.or(std::mem::take(&mut run.completed_at_utc).get());
        actuals.actual_files_touched = actuals.actual_files_touched.or(run.actual_files_touched.get());
        Ok(true)
    }

    /// A breach found at completion pins the end, however long its answer then takes.
    fn end_of_work(&self) -> Result<Time> {
        let checkpoint = &self.record.result.threshold_checkpoint;
        match (checkpoint.completed_at_utc.get().filter(|_| checkpoint.terminal_time), self.actuals.completed_at_utc) {
            (Some(pin), Some(given)) if pin != given => {
                Err(fail!("the work was recorded as complete at {pin}, which cannot move"))
            }
            (pin, given) => Ok(pin.or(given).unwrap_or(self.now.whole_seconds())),
        }
    }

    /// Binds the start, takes in deductions, and derives the minutes unless they are given.
    fn run_clock(&mut self, end: Time) -> Result<()> {
        let run = &mut self.record.result;
        let start = match (run.work_started_at_utc.get(), self.actuals.work_started_at_utc) {
            (Some(stamped), Some(given)) if stamped != given => {
                return Err(fail!("the work was recorded as started at {stamped}, which cannot move"));
            }
            (stamped, given) => stamped
                .or(given)
                .ok_or_else(|| fail!("the record does not say when the work started").hint("pass --started-at"))?,
        };
        if end < start {
            return Err(fail!("the work cannot end at {end}, before it started"));
        }
        run.work_started_at_utc = start.into();
        run.adjust(self.actuals.clock_adjustments.as_deref().unwrap_or_default(), end, self.now)?;
        self.actuals.actual_minutes = self.actuals.actual_minutes.or_else(|| run.minutes_until(end));
        Ok(())
    }

    /// Replaces the checkpoint. An answered pause is retired; an unanswered one keeps its time.
    fn evaluate(&mut self) -> Result<()> {
        let (grant, now) = (self.record.accepted_grant(), self.now.whole_seconds());
        let Record { scope_envelope, result: run, .. } = &mut *self.record;
        let scope = scope_envelope.as_ref().ok_or_else(|| fail!("the record has no scope to hold the work against"))?;
        let old = &run.threshold_checkpoint.reauthorization;
        let answers =
            run.earlier_pauses().iter().map(|pause| pause.decided_at_utc).chain(run.human_outcome.decided_at_utc.get());
        let newest_answer = answers.chain(old.decided_at_utc.filter(|_| !run.awaits_answer())).max();
        if let Some(pause) = run.cleared_pause(now) {
            let kept = run.earlier_pauses().iter().filter(|kept| kept.paused_at_utc != pause.paused_at_utc).cloned();
            run.later.pause_intervals = kept.chain([pause.clone()]).collect::<Vec<_>>().into();
        } else if let Some(paused_at) = run.paused_at()
            && self.actuals.paused_at_utc.replace(paused_at).is_some_and(|given| given != paused_at)
        {
            return Err(fail!("the task has been paused since {paused_at}, which cannot move"));
        }
        let checkpoint =
            Checkpoint::evaluate(&Bounds { scope, grant: grant.as_ref(), policy: self.policy }, &self.actuals, now)?;
        let answer = &checkpoint.reauthorization;
        let is_prospective =
            answer.disposition == Some(Disposition::Resumed) && answer.decided_at_utc < checkpoint.paused_at_utc.get();
        if is_prospective
            && (answer.decided_at_utc <= newest_answer || answer.decided_at_utc < run.work_started_at_utc.get())
        {
            return Err(fail!(
                "an answer from before this pause must be newer than the work's start and than every answer on record"
            ));
        }
        if checkpoint.is_pausing() {
            (run.final_state, run.completion_kind) = (State::Paused.into(), Completion::CheckpointPaused.into());
        }
        run.measure(checkpoint);
        Ok(())
    }

    /// Whether the admission, a grant or the answer to the current pause allows an effect.
    fn allows(&self, effect: Flag) -> bool {
        let (record, checkpoint) = (&*self.record, &self.record.result.threshold_checkpoint);
        let answered = checkpoint.breached && !record.result.awaits_answer();
        let cleared = checkpoint.side_effects_actual.has(effect)
            || checkpoint.breached_fields.iter().any(|field| flag_in(field) == Some(effect));
        record.scope_envelope.as_ref().is_some_and(|scope| scope.covers(effect))
            || record.accepted_grant().is_some_and(|grant| grant.flags.has(effect))
            || (answered
                && (cleared
                    || checkpoint.reauthorization.scope.as_ref().is_some_and(|budget| budget.flags.has(effect))))
    }

    fn refuse_ungranted_effects(&self) -> Result<()> {
        let effects = self.actuals.effects()?;
        match effects.raised().find(|effect| !Flag::GRANULAR.contains(effect) && !self.allows(*effect)) {
            Some(effect) => Err(fail!("nothing granted this task {effect}")
                .hint("present it with --checkpoint; a plain reply is recorded with --reply-message-id")),
            None => Ok(()),
        }
    }

    /// What has been done stays done.
    fn carry_effects(&mut self) -> Result<()> {
        let reported = self.actuals.effects()?;
        for effect in self.record.result.threshold_checkpoint.side_effects_actual.raised() {
            if reported.stated(effect) == Some(false) {
                return Err(fail!("{effect} is on record as done, so it cannot be reported false"));
            }
            self.actuals.realize(effect);
        }
        Ok(())
    }

    /// An answered pause covers what was paused and what was granted, and no growth since.
    fn reconcile(&mut self, minutes: u64, files: u64) -> Result<()> {
        let checkpoint = &self.record.result.threshold_checkpoint;
        let budget = checkpoint.reauthorization.scope.clone().filter(|_| !checkpoint.is_pausing()).unwrap_or_default();
        let numbers = [
            ("minutes", minutes, budget.max_actual_minutes.or(checkpoint.actual_minutes.get())),
            ("files", files, budget.max_actual_files_touched.or(checkpoint.actual_files_touched.get())),
        ];
        let effects = self.actuals.effects()?;
        let grown = numbers
            .into_iter()
            .find(|(_, actual, cleared)| Some(*actual) > *cleared)
            .map(|(unit, actual, cleared)| format!("{actual} {unit} against {}", cleared.unwrap_or(0)));
        if let Some(growth) =
            grown.or_else(|| effects.raised().find(|effect| !self.allows(*effect)).map(|effect| effect.to_string()))
        {
            return Err(fail!("the work has grown since its pause was cleared: {growth}")
                .hint("record a new --checkpoint first"));
        }
        let checkpoint = &mut self.record.result.threshold_checkpoint;
        effects.raised().for_each(|effect| checkpoint.side_effects_actual.set(effect, true));
        (checkpoint.actual_minutes, checkpoint.actual_files_touched) = (minutes.into(), files.into());
        Ok(())
    }

    fn close(self, state: State, end: Time, ending: &Ending) -> Result<()> {
        let (run, actuals) = (&mut self.record.result, &self.actuals);
        run.final_state = state.into();
        if state != State::Cancelled && run.cleared_pause(end).is_some() {
            run.threshold_checkpoint.action = Action::Resumed.into();
        }
        run.completed_at_utc = end.into();
        run.threshold_checkpoint.completed_at_utc =
            run.threshold_checkpoint.completed_at_utc.get().unwrap_or(end).into();
        run.actual_minutes = Field::maybe(actuals.actual_minutes.or(run.actual_minutes.get()));
        run.actual_files_touched = Field::maybe(actuals.actual_files_touched.or(run.actual_files_touched.get()));
        run.predicted_risk_materialized =
            Field::maybe(actuals.predicted_risk_materialized.or(run.predicted_risk_materialized.get()));
        run.later.runtime = yaml::value(&ending.model);
        run.later.reply_message_id =
            Some(ending.reply_message_id.clone().or(run.later.reply_message_id.take().flatten()));
        if !ending.artifacts.is_empty() || run.later.artifacts.is_null() {
            run.later.artifacts = ending.artifacts.clone().into();
        }
        self.verified().map(drop)
    }
}

impl<'a> Update<'a> {
    /// Nothing is written that the validator would then call an error.
    fn verified(self) -> Result<&'a Record> {
        self.record.result.later.finalizer = finalizer_mark();
        match validate::findings(self.record).into_iter().find(validate::Finding::is_error) {
            Some(finding) => Err(fail!("the record would be invalid: {}", finding.detail)),
            None => Ok(self.record),
        }
    }
}
