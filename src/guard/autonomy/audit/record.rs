//! The parts of an audit record that we reason about. Records come from other tools and from
//! hand edits too, so a field may hold anything, and the validator says what is wrong.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    base::{time::Time, word::words},
    guard::autonomy::{
        adjustment::Adjustment,
        checkpoint::Checkpoint,
        field::Field,
        grant::{GrantScope, GrantStatus},
        lexicon::Matched,
        reason::Reason,
        reauthorization::{Channel, Ruling},
    },
    protocol::{scope::Scope, settings::Mode},
};

words! {
    pub enum State { Pending = "pending", Paused = "paused", Blocked = "blocked", Done = "done", Error = "error", Cancelled = "cancelled", Superseded = "superseded" }
}

words! {
    pub enum Completion { AutoAccepted = "auto_accepted", AdmissionPaused = "admission_paused", CheckpointPaused = "checkpoint_paused", ConfigMalformed = "config_malformed" }
}

words! {
    pub enum GrantDecision { NotRecorded = "not_recorded", NotRequested = "not_requested", Approved = "approved", Modified = "modified", Denied = "denied" }
}

words! {
    pub enum Canceller { Human = "human", Sender = "sender" }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub schema_version: Option<u64>,
    pub decision: Field<Verdict>,
    #[serde(skip_serializing_if = "Field::is_null")]
    pub mode: Field<Mode>,
    pub reason_codes: Vec<String>,
    #[serde(skip_serializing_if = "Field::is_null")]
    pub co_occurring_reason_codes: Field<Vec<String>>,
    pub detail: Field<String>,
    pub matched_patterns: Field<Vec<Matched>>,
    pub scope_envelope: Field<Scope>,
    pub continuation_grant: Option<RecordedGrant>,
    pub result: Run,
    pub message_sha256: Option<String>,
    pub policy_sha256: Option<String>,
    pub receiver: Option<String>,
    pub sender: Option<String>,
    pub message_id: Option<String>,
    pub message_type: Option<String>,
    pub conversation_id: Option<String>,
    pub task_profile: Value,
    pub created_at_utc: Field<Time>,
    pub message_path: Field<PathBuf>,
    pub policy_path: Option<PathBuf>,
    pub evaluation_id: Option<String>,
    pub supersedes_evaluation_id: Option<String>,
    pub superseded_evaluation_ids: Option<Vec<String>>,
    pub superseded_by_evaluation_id: Option<String>,
    #[serde(skip_serializing_if = "Field::is_null")]
    pub scope_changes: Field<Vec<ScopeChange>>,
}

/// A person changed the scope of a task that was already admitted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScopeChange {
    pub actor: String,
    pub decided_at_utc: Time,
    /// As `approve --set` took them.
    pub settings: String,
    pub earlier_scope: Option<Scope>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedGrant {
    pub request_present: bool,
    pub decision: Field<GrantStatus>,
    pub requested_scope: Value,
    pub scope: Value,
}

/// A record's `result` block: what has become of the task.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub final_state: Field<State>,
    pub completion_kind: Field<Completion>,
    pub actual_minutes: Field<u64>,
    pub actual_files_touched: Field<u64>,
    pub work_started_at_utc: Field<Time>,
    pub predicted_risk_materialized: Field<bool>,
    pub completed_at_utc: Field<Time>,
    pub envelope_enforcement: Option<String>,
    pub threshold_checkpoint: Checkpoint,
    pub human_outcome: HumanOutcome,
    #[serde(flatten)]
    pub later: Later,
}

/// The keys of `result` that a new record does not have.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Later {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub envelope_enforcement_reason: Option<String>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub message_auth: Value,
    #[serde(skip_serializing_if = "Field::is_null")]
    pub clock_adjustments: Field<Vec<Adjustment>>,
    #[serde(skip_serializing_if = "Field::is_null")]
    pub pause_intervals: Field<Vec<PauseInterval>>,
    #[serde(skip_serializing_if = "Field::is_null")]
    pub cancelled_by: Field<Canceller>,
    #[serde(skip_serializing_if = "Field::is_null")]
    pub cancelled_at_utc: Field<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Field::is_null")]
    pub deliverables_landed: Field<Vec<String>>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub finalizer: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub runtime: Value,
    /// The outer `None` is an absent key, and the inner one a task that ended with no reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_message_id: Option<Option<String>>,
    #[serde(skip_serializing_if = "Field::is_null")]
    pub artifacts: Field<Vec<String>>,
    /// It was cancelled before it was admitted, for which the protocol has no state.
    #[serde(skip_serializing_if = "Field::is_null")]
    pub withdrawn: Field<Withdrawal>,
    #[serde(skip_serializing_if = "Field::is_null")]
    pub began_under: Field<BeganUnder>,
    /// The files that the work is known to have changed.
    #[serde(skip_serializing_if = "Field::is_null")]
    pub files: Field<Vec<String>>,
    /// How many more it has changed, whose names would not fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files_unlisted: Option<u64>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub legacy_final_state: Value,
    #[serde(skip_serializing_if = "Field::is_null")]
    pub superseded_by_message: Field<Receipt>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HumanOutcome {
    pub recorded: bool,
    pub actor: Option<String>,
    pub decision: Field<Ruling>,
    pub decided_at_utc: Field<Time>,
    pub decision_latency_seconds: Field<u64>,
    pub pause_reason_codes: Vec<String>,
    pub grant: GrantOutcome,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub modification: Value,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GrantOutcome {
    pub decision: Field<GrantDecision>,
    pub request_present: bool,
    pub request_error: Option<String>,
    pub requested_scope: Value,
    pub granted_scope: Value,
}

/// The rules as they were when the work began. A digest is null if there was no such file.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct BeganUnder {
    pub policy_sha256: Option<String>,
    pub settings_sha256: Option<String>,
    /// No later envelope of the task allows more of these two.
    pub local_work: bool,
    pub private_repo_allowlist: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Withdrawal {
    pub by: Canceller,
    pub at_utc: Time,
    pub reason: String,
}

/// A record and where it is.
#[derive(Debug, Clone)]
pub struct Stored {
    pub path: PathBuf,
    pub record: Record,
}

impl HumanOutcome {
    pub fn answered(&self) -> Option<&Self> {
        Some(self).filter(|outcome| outcome.recorded)
    }

    pub fn approves(&self) -> bool {
        self.recorded && self.decision.get().is_some_and(Ruling::approves)
    }
}

impl Run {
    /// The block of a new record, given the first reason for its pause if it paused.
    pub fn born(pause: Option<Reason>) -> Self {
        let (state, completion) = match pause {
            None => (State::Pending, Completion::AutoAccepted),
            Some(Reason::ConfigMalformed | Reason::PolicyAuthInvalid) => (State::Paused, Completion::ConfigMalformed),
            Some(_) => (State::Paused, Completion::AdmissionPaused),
        };
        let grant = GrantOutcome { decision: GrantDecision::NotRecorded.into(), ..GrantOutcome::default() };
        Self {
            final_state: state.into(),
            completion_kind: completion.into(),
            predicted_risk_materialized: false.into(),
            envelope_enforcement: Some("none".into()),
            human_outcome: HumanOutcome { grant, ..HumanOutcome::default() },
            ..Self::default()
        }
    }

    /// Takes on a checkpoint and its measurements.
    pub fn measure(&mut self, checkpoint: Checkpoint) {
        self.actual_minutes = checkpoint.actual_minutes.clone();
        self.actual_files_touched = checkpoint.actual_files_touched.clone();
        self.predicted_risk_materialized = checkpoint.predicted_risk_materialized.into();
        self.threshold_checkpoint = checkpoint;
    }

    pub fn is(&self, state: State) -> bool {
        self.final_state.get() == Some(state)
    }

    /// Old records were born `done`, so that state alone does not close one.
    pub fn is_closed(&self) -> bool {
        !self.completed_at_utc.is_null()
            || [State::Error, State::Cancelled, State::Superseded].into_iter().any(|state| self.is(state))
    }

    /// The work has started, and is not over.
    pub fn is_under_way(&self) -> bool {
        self.work_started_at_utc.get().is_some() && !self.is_closed() && !self.threshold_checkpoint.terminal_time
    }

    /// Closed because its task ended, not because another evaluation took over.
    pub fn is_finished(&self) -> bool {
        self.is_closed() && !(self.is(State::Superseded) && self.later.superseded_by_message.is_null())
    }
}

impl Record {
    pub fn is_for(&self, receiver: &str, message_id: &str) -> bool {
        self.receiver.as_deref() == Some(receiver) && self.message_id.as_deref() == Some(message_id)
    }

    /// When it was judged, answered, widened and ended.
    pub fn times(&self) -> impl Iterator<Item = Time> {
        let (run, changes) = (&self.result, self.scope_changes.as_ref().into_iter().flatten());
        let ended = [
            run.completed_at_utc.get(),
            run.later.cancelled_at_utc.get(),
            run.later.withdrawn.as_ref().map(|it| it.at_utc),
        ];
        let begun = [self.created_at_utc.get(), run.human_outcome.decided_at_utc.get()];
        begun.into_iter().chain(ended).flatten().chain(changes.map(|change| change.decided_at_utc))
    }

    pub fn was_auto_accepted(&self) -> bool {
        self.decision.get() == Some(Verdict::Accepted)
    }

    pub fn is_admitted(&self) -> bool {
        self.was_auto_accepted() || self.result.human_outcome.approves()
    }

    /// Whether there is evidence of work, which approval alone is not.
    pub fn has_run(&self) -> bool {
        let run = &self.result;
        let measured =
            [&run.actual_minutes, &run.actual_files_touched].into_iter().any(|number| number.get() > Some(0));
        let ended = (run.is(State::Done) || run.is(State::Error)) && run.is_closed();
        !run.is(State::Superseded) && (run.work_started_at_utc.get().is_some() || measured || ended)
    }

    /// The standing grant under which the task was admitted, with any room that a person has added since.
    pub fn accepted_grant(&self) -> Option<GrantScope> {
        let grant =
            self.continuation_grant.as_ref().filter(|grant| grant.decision.get() == Some(GrantStatus::Accepted))?;
        let mut granted = GrantScope::parse(&grant.scope).ok()?;
        if let Some(scope) = self.scope_envelope.as_ref().filter(|_| !self.scope_changes.is_null()) {
            granted.max_actual_minutes = granted.max_actual_minutes.max(scope.estimated_minutes);
            granted.max_actual_files_touched = granted.max_actual_files_touched.max(scope.expected_files_touched);
        }
        Some(granted)
    }

    pub fn supersedes(&self, evaluation_id: &str) -> bool {
        self.supersedes_evaluation_id
            .iter()
            .chain(self.superseded_evaluation_ids.iter().flatten())
            .any(|id| id == evaluation_id)
    }
}

/// A checkpoint's pause, and the answer that ended it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PauseInterval {
    pub paused_at_utc: Time,
    pub cleared_paused_at_utc: Time,
    pub breached_fields: Vec<String>,
    pub channel: Channel,
    pub decided_at_utc: Time,
    pub recorded_at_utc: Time,
}

/// Evidence of the signed review request with which a sender replaced an earlier one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub message_id: String,
    pub message_sha256: String,
    pub sender: String,
    pub receiver: String,
    pub conversation_id: String,
    pub source_path: String,
    pub supersedes_message_id: String,
    pub disposition_at_utc: Time,
}

/// Marks a record as written by a tool that keeps the rules. oacp-cli requires this exact value.
pub fn finalizer_mark() -> Value {
    json!({ "name": "oacp autonomy-finalize", "schema_version": 1 })
}

words! {
    pub enum Verdict { Accepted = "auto_accepted", Paused = "paused" }
}
