//! The start of the work on a message that may be taken.

use super::{
    binding,
    briefing::Briefing,
    changes, clock,
    load::{Task, Tasks},
    scope,
    taken::{Decision, Taken},
    write::Change,
};
use crate::{
    base::{env::Env, error::Result, time::Span, yaml},
    fleet::{
        lifecycle::{WorkEvent, WorkRecord, Write},
        plan::board::Board,
    },
    guard::autonomy::field::Field,
    protocol::{
        config::{policy, project::ProjectSettings},
        message::Kind,
    },
};

/// Added to twice the declared minutes, for a lease's default length.
const SLACK_MINUTES: u64 = 60;
/// What stands for the declared minutes of a task with no scope.
const UNDECLARED_MINUTES: u64 = 90;
const NO_PROFILE: &str = "approved_without_task_profile";

/// Who takes it, and how.
pub(super) struct Taker<'a> {
    pub ttl: Option<Span>,
    pub is_workers: bool,
    pub board: &'a Board,
    pub env: &'a Env,
}

/// Gives the taker its lease, and a task its clock and its envelope.
pub(super) fn start(taker: &Taker, tasks: &Tasks, task: &Task, change: &mut Change, writes: &[Write]) -> Result<Taken> {
    let now = tasks.now;
    let done = format!("oacp done {}", task.word());
    let until = |minutes: u64| {
        now + taker.ttl.unwrap_or(Span::of_seconds(60 * (2 * minutes.min(100_000) + SLACK_MINUTES) as i64))
    };
    if task.is_news() {
        change.lease = Some(task.new_lease(false, until(0)));
        change.apply(writes)?;
        return Ok(Taken { taken_until_utc: Some(until(0)), ..Taken::new(task, Decision::NotRequired, done) });
    }
    let record = &mut change.record.insert(task.lock_record()?).record;
    let scope = scope::of(&task.mail.message, record);
    let mut lease =
        task.new_lease(true, until(scope.as_ref().map_or(UNDECLARED_MINUTES, |scope| scope.estimated_minutes)));
    let started = record.result.work_started_at_utc.get();
    lease.is_resumed = started.is_some();
    if let Some(earlier) = &task.lease
        && lease.is_resumed
    {
        lease.idle = clock::idle_until(earlier, now, true);
        lease.files = tasks.counted_files(task);
        lease.baseline.clone_from(&earlier.baseline);
        lease.allowed_calls.clone_from(&earlier.allowed_calls);
    }
    lease.is_workers = taker.is_workers;
    let is_local =
        || scope.is_some() && tasks.config().0.config().is_ok_and(|config| policy::allows_local_work(&config));
    let is_verified = || {
        task.is_work() && ProjectSettings::of(&tasks.agent.project).map_or(true, |settings| settings.verifies_work())
    };
    if !lease.is_workers
        && task.mail.message.kind() != Some(Kind::ReviewRequest)
        && (lease.baseline.is_some() || is_local() || is_verified())
    {
        changes::begin(task, &mut lease, changes::working_tree(&tasks.agent, taker.env), now)?;
    }
    let worktree = lease.beside.as_ref().and(lease.baseline.as_ref()).map(|baseline| baseline.tree.clone());
    let briefing = Briefing { worktree, ..Briefing::of(task, taker.board)? };
    if !lease.is_workers && !briefing.told.is_empty() {
        WorkRecord::apply(&task.mail.owner.project, &task.id, WorkEvent::Shown(briefing.told.len()))?;
    }
    record.result.work_started_at_utc = started.unwrap_or(record.clock(now).whole_seconds()).into();
    record.scope_envelope = Field::maybe(scope.clone());
    let later = &mut record.result.later;
    if started.is_none() {
        later.began_under = binding::rules_now(tasks).into();
    }
    if let Some(auth) = &task.mail.auth
        && later.message_auth.is_null()
    {
        later.message_auth = yaml::value(auth);
    }
    if scope.is_none() {
        later.envelope_enforcement_reason = Some(NO_PROFILE.into());
    }
    let decision = if record.was_auto_accepted() { Decision::Accepted } else { Decision::Approved };
    let taken_until_utc = Some(lease.expires_at_utc);
    let scope = if lease.is_workers { Some(scope::of_a_run(task, scope)?) } else { scope };
    change.lease = Some(lease);
    change.scope.clone_from(&scope);
    change.apply(writes)?;
    let names_a_commit = task.mail.message.body().contains("declared_head:");
    let next = match task.mail.message.kind() {
        Some(Kind::ReviewRequest) if names_a_commit => {
            done.replacen("oacp done", "oacp review approve", 1) + "  # or `review changes` with --finding"
        }
        _ => format!("{done} --body TEXT --files-touched N"),
    };
    Ok(Taken {
        scope,
        has_envelope: change.has_envelope,
        taken_until_utc,
        minutes_spent: clock::minutes(tasks, task),
        briefing,
        ..Taken::new(task, decision, next)
    })
}
