//! Ends the work on a message, or stops it at its checkpoint.

use std::{collections::BTreeSet, path::PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    changes, clock, explain, list,
    load::{Task, Tasks},
    scope,
    state::{Pause, State},
    transition::{Event, Refusal, Work, Write},
    write::{self, Change, Reply},
};
use crate::{
    autonomy::{
        audit::{
            finalize::{Ending, Update},
            model::ModelInfo,
            record::{self, Record},
        },
        checkpoint::Actuals,
        field::Field,
        scope::profile_field,
    },
    env::Env,
    error::Result,
    mailbox::{Folder, MessageFile},
    message::Kind,
    workspace::Agent,
};

/// What the agent says of its work.
pub struct Report {
    pub body: Option<String>,
    pub files_touched: Option<u64>,
    pub failed: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finished {
    pub id: String,
    /// `done`, `error`, or `paused` at the checkpoint.
    pub state: record::State,
    pub reason: Option<String>,
    pub reply_message_id: Option<String>,
    pub audit_path: Option<PathBuf>,
    pub archive_path: Option<PathBuf>,
}

pub fn done(agent: &Agent, typed: &str, mut report: Report, env: &Env, warnings: &mut Vec<String>) -> Result<Finished> {
    let (_lock, tasks) = write::lock(agent)?;
    let task = tasks.find(typed)?;
    let (mut work, mut change) =
        (if report.failed { Work::Failed } else { Work::WithinScope }, Change::new(&tasks, &task, env));
    let closes_record = task.writes(Event::Done(work))?.contains(&Write::SaveRecord);
    report.body = report.body.or_else(|| task.lease.as_ref()?.report.clone().filter(|_| !report.failed));
    change.lease.iter_mut().for_each(|lease| lease.report.clone_from(&report.body));
    if closes_record {
        let judged = |record: &&Record| record.message_sha256 == Some(task.mail.file.sha256());
        match task.record().filter(judged) {
            None => return Err(task.refusal(Event::Done(work), Refusal::Changed)),
            Some(record) if !record.is_admitted() => return Err(task.refusal(Event::Done(work), Refusal::NotAdmitted)),
            Some(_) => {}
        }
        let record = &mut change.record.insert(task.lock_record()?).record;
        work = if record.result.awaits_answer() || measure(&tasks, &task, record, &report, env)? {
            Work::PastScope
        } else {
            work
        };
    }
    let record = change.record.as_ref().map(|file| &file.record).or(task.record());
    let is_blocked = work == Work::PastScope || matches!(task.state, State::Paused(Pause::Checkpoint { .. }));
    let reason = record.filter(|_| is_blocked).map(explain::excess);
    let ended = record.filter(|record| record.result.is_closed()).map(|record| &record.result);
    let reported = if report.failed { record::State::Error } else { record::State::Done };
    let state = if is_blocked {
        record::State::Paused
    } else {
        ended.and_then(|run| run.final_state.get()).unwrap_or(reported)
    };
    let earlier_reply = ended.and_then(|run| run.later.reply_message_id.clone().flatten());
    let reply = |opener, body| Reply { occasion: "done".into(), opener, body };
    change.reply = match &reason {
        Some(excess) => Some(Reply {
            occasion: format!("blocked {excess}"),
            opener: "Blocked",
            body: format!("Blocked: autonomy threshold exceeded — {excess}\n\nThe task waits for a person's answer."),
        }),
        None if task.is_news() && report.body.is_some() && is_acknowledgement(&tasks, &task) => {
            warnings.push(
                "no reply was sent, since this only answers a notification of yours; `oacp reply` sends one".into(),
            );
            None
        }
        None if task.is_news() => report.body.map(|body| reply("Re", body)),
        None if matches!(task.state, State::Ended(_)) => None,
        None if report.failed => Some(reply("Failed", report.body.unwrap_or("This could not be done.".into()))),
        None => Some(reply("Re", report.body.unwrap_or("Done.".into()))),
    };
    let applied = change.apply(task.writes(Event::Done(work))?);
    warnings.append(&mut change.warnings);
    applied?;
    Ok(Finished {
        id: task.id.clone(),
        state,
        reason,
        reply_message_id: change.reply_message_id.or(earlier_reply),
        audit_path: task.stored().map(|stored| stored.path.clone()),
        archive_path: change.moved_to,
    })
}

/// Holds the work against its scope, and closes the record or pauses it. Returns whether it paused.
fn measure(tasks: &Tasks, task: &Task, record: &mut Record, report: &Report, env: &Env) -> Result<bool> {
    let (now, by_git) = (record.clock(tasks.now), changes::since_take(tasks, task)?);
    let seen = record
        .result
        .later
        .files
        .as_ref()
        .filter(|_| record.result.threshold_checkpoint.breached)
        .cloned()
        .unwrap_or_default();
    let risks: BTreeSet<_> = by_git
        .iter()
        .flatten()
        .filter(|file| !seen.contains(file))
        .filter_map(|file| changes::risk_of(task, file))
        .collect();
    let is_measured = by_git.is_some();
    let counted = by_git.or_else(|| list::files(tasks, task));
    let reported = report.files_touched.filter(|_| !is_measured);
    let run = &record.result;
    let files = reported.max(counted.as_ref().map(|files| files.len() as u64)).max(run.actual_files_touched.get());
    // An agent that comes back to its own stalled task has been at it all along.
    let idle = task.lease.as_ref().map(|lease| clock::idle_until(lease, tasks.now, false)).unwrap_or_default();
    let actuals = Actuals {
        actual_files_touched: files.or(Some(0)),
        work_started_at_utc: run.work_started_at_utc.get().or(Some(now.whole_seconds())),
        clock_adjustments: Some(clock::adjustments(&idle, run, now)),
        ..Actuals::default()
    };
    let checkpoint = &run.threshold_checkpoint;
    let has_grown = checkpoint.breached && (files > checkpoint.actual_files_touched.get() || !checkpoint.terminal_time);
    record.scope_envelope = Field::maybe(scope::of(&task.mail.message, record));
    record.result.later.files = Field::maybe(counted);
    let undeclared =
        risks.into_iter().filter(|flag| record.scope_envelope.as_ref().is_some_and(|scope| !scope.has(*flag)));
    let intents: Vec<_> = undeclared.map(profile_field).collect();
    if !intents.is_empty() && !report.failed {
        // The protocol has no field for having changed such a file, so the pause is about handing it in. That cannot
        // be recorded beside an overrun, whose own pause shows a person the same files.
        let (mut paused, actuals) =
            (record.clone(), Actuals { declared_intent_fields: Some(intents), ..actuals.clone() });
        if (Update { record: &mut paused, actuals, policy: None, now }).checkpoint().unwrap_or(false) {
            *record = paused;
            return Ok(true);
        }
    }
    let ending = Ending { model: ModelInfo::resolve(&tasks.agent.name, None, None, env), ..Ending::default() };
    let update = Update { record, actuals, policy: None, now };
    match () {
        () if report.failed => update.error(&ending).map(|()| false),
        () if has_grown => update.done_again(&ending),
        () => update.done(&ending),
    }
}

/// Two agents that both closed these with a body would answer each other without end.
fn is_acknowledgement(tasks: &Tasks, task: &Task) -> bool {
    let is_notification = |mail: &MessageFile| mail.message.kind() == Some(Kind::Notification);
    let parent = task.mail.message.parent_message_id().filter(|_| is_notification(&task.mail));
    parent.is_some_and(|id| tasks.mail.find(id, &[Folder::Outbox]).is_ok_and(|own| is_notification(&own)))
}
