//! Ends the work on a message, or stops it at its checkpoint.

use std::{collections::BTreeSet, path::PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    clock, explain,
    files::ChangedFiles,
    list,
    load::{Task, Tasks},
    scope,
    write::{self, Change, Reply},
};
use crate::{
    base::{env::Env, error::Result, word::words},
    fleet::lifecycle::{InboxEvent, Pause, ProposalEvent, Refusal, Stage, State, TaskError, Work, WorkRecord, Write},
    guard::autonomy::{
        audit::{
            finalize::{Ending, Update},
            model::ModelInfo,
            record::{self, Record},
        },
        checkpoint::Actuals,
        field::Field,
    },
    protocol::{
        config::project::ProjectSettings,
        lease::Awaited,
        mailbox::{Folder, MessageFile},
        message::Kind,
        scope::profile_field,
        settings::{MERGE, Merging},
        workspace::Agent,
    },
};

/// Why a task does not end whose agent has not been shown all that it was told.
pub const TOLD_MORE: &str = "it has been told more";

/// What the agent says of its work.
#[derive(Clone, Default)]
pub struct Report {
    pub body: Option<String>,
    pub files_touched: Option<u64>,
    pub failed: bool,
    /// Its sender has had the answer in another message.
    pub is_answered: bool,
}

type HandIn<'a> = &'a dyn Fn(&Task) -> Result<bool>;

/// What is known of the work besides.
#[derive(Default)]
pub struct Proof<'a> {
    /// The files that git says it changed.
    pub files: Option<Vec<String>>,
    /// Its review has approved it.
    pub is_accepted: bool,
    /// It is through with the forge, so nothing more can come.
    pub is_final: bool,
    /// Called under the agent's lock, for work within its scope. Returns whether a review must come first.
    pub hand_in: Option<HandIn<'a>>,
}

words! {
    pub enum TaskOutcome { Done = "done", Error = "error", Paused = "paused", InReview = "in_review", Running = "running" }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finished {
    pub id: String,
    /// `paused` at its checkpoint. `running` if its check failed, or if the worker is to end it.
    pub state: TaskOutcome,
    /// The end of what a failed check printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_output: Option<String>,
    pub reason: Option<String>,
    pub reply_message_id: Option<String>,
    pub audit_path: Option<PathBuf>,
    pub archive_path: Option<PathBuf>,
}

impl Finished {
    pub fn still_running(task: &Task) -> Self {
        let audit_path = task.stored().map(|stored| stored.path.clone());
        Self {
            id: task.id.clone(),
            state: TaskOutcome::Running,
            check_output: None,
            reason: None,
            reply_message_id: None,
            audit_path,
            archive_path: None,
        }
    }
}

pub fn done(
    agent: &Agent,
    typed: &str,
    mut report: Report,
    proof: Proof,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Finished, TaskError> {
    let (_lock, tasks) = write::lock(agent)?;
    let task = tasks.find(typed)?;
    let (mut work, mut change) =
        (if report.failed { Work::Failed } else { Work::WithinScope }, Change::new(&tasks, &task, env));
    let event = if proof.is_accepted { InboxEvent::Accept } else { InboxEvent::Done };
    let closes_record = task.writes(event(work))?.contains(&Write::SaveRecord);
    let may_hear_more = closes_record && !report.is_answered && !proof.is_final;
    if may_hear_more && !WorkRecord::read(&agent.project, &task.id)?.unshown().is_empty() {
        return Ok(Finished { reason: Some(TOLD_MORE.into()), ..Finished::still_running(&task) });
    }
    report.body = report.body.or_else(|| task.lease.as_ref()?.report.clone().filter(|_| !report.failed));
    change.lease.iter_mut().for_each(|lease| (lease.report, lease.waits_for) = (report.body.clone(), None));
    if closes_record {
        let judged = |record: &&Record| record.message_sha256 == Some(task.mail.file.sha256());
        match task.record().filter(judged) {
            None => return Err(task.refusal(InboxEvent::Done(work), Refusal::Changed)),
            Some(record) if !record.is_admitted() => {
                return Err(task.refusal(InboxEvent::Done(work), Refusal::NotAdmitted));
            }
            Some(_) => {}
        }
        let record = &mut change.record.insert(task.lock_record()?).record;
        let open = record.clone();
        let mut files = if proof.is_accepted { ChangedFiles::of(&open) } else { proof.files.map(ChangedFiles::from) };
        // Git tells only of this round, and the scope is for all of them.
        if WorkRecord::read(&agent.project, &task.id).is_ok_and(|work| work.proposal.is_some()) {
            files = ChangedFiles::of(&open).into_iter().chain(files).reduce(ChangedFiles::with);
        }
        if record.result.awaits_answer() || measure(&tasks, &task, record, &report, files, env)? {
            work = Work::PastScope;
        } else if !report.failed && !proof.is_final && (proof.hand_in.is_some() || is_to_be_proposed(&task)?) {
            let measured = record.clone();
            // A review is asked for on the board, whose lock comes before a record's.
            change.record = None;
            let awaited = hand_in(&task, proof.hand_in)?;
            let record = &mut change.record.insert(task.lock_record_as(&open)?).record;
            if awaited.is_some() {
                ChangedFiles::note(ChangedFiles::of(&measured), record);
                work = Work::ForReview;
                let lease = change.lease.get_or_insert_with(|| task.new_lease(true, tasks.now));
                lease.report.clone_from(&report.body);
                lease.waits_for = awaited;
            } else {
                *record = measured;
            }
        }
    }
    let record = change.record.as_ref().map(|file| &file.record).or(task.record());
    let is_blocked = work == Work::PastScope || matches!(task.state, State::Paused(Pause::Checkpoint { .. }));
    let reason = record.filter(|_| is_blocked).map(explain::excess);
    let ended = record.filter(|record| record.result.is_closed()).map(|record| &record.result);
    let was_handed_in = task.state == State::InReview || task.state.is_at_forge();
    let state = match () {
        () if is_blocked => TaskOutcome::Paused,
        () if ended.is_none() && (work == Work::ForReview || was_handed_in) => TaskOutcome::InReview,
        () if ended.map_or(report.failed, |run| run.is(record::State::Error)) => TaskOutcome::Error,
        () => TaskOutcome::Done,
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
        None if matches!(task.state, State::Ended(_)) || report.is_answered => None,
        None if report.failed => Some(reply("Failed", report.body.unwrap_or("This could not be done.".into()))),
        None => Some(reply("Re", report.body.unwrap_or("Done.".into()))),
    };
    let applied = change.apply(task.writes(event(work))?);
    warnings.append(&mut change.warnings);
    applied?;
    Ok(Finished {
        id: task.id.clone(),
        state,
        check_output: None,
        reason,
        reply_message_id: change.reply_message_id.or(earlier_reply),
        audit_path: task.stored().map(|stored| stored.path.clone()),
        archive_path: change.moved_to,
    })
}

/// Whether the task stays open until its pull request has ended.
fn is_to_be_proposed(task: &Task) -> Result<bool> {
    let project = &task.mail.owner.project;
    let work = WorkRecord::read(project, &task.id)?;
    let has_work = work.stage() == Stage::Ready || work.proposal.as_ref().is_some_and(|it| !it.has_ended());
    Ok(has_work && !work.returns() && ProjectSettings::of(project)?.get(&MERGE) == Merging::Pr)
}

/// Hands the work in, if there is a way to. Returns what the task must then wait for.
fn hand_in(task: &Task, hand_in: Option<HandIn>) -> Result<Option<Awaited>> {
    if hand_in.map_or(Ok(false), |hand_in| hand_in(task))? {
        return Ok(Some(Awaited::Review));
    }
    if !is_to_be_proposed(task)? {
        return Ok(None);
    }
    let project = &task.mail.owner.project;
    if WorkRecord::read(project, &task.id)?.feedback().is_some() {
        WorkRecord::apply(project, &task.id, ProposalEvent::RoundEnded.into())?;
    }
    Ok(Some(Awaited::Proposal))
}

/// Holds the work against its scope, and closes the record or pauses it. Returns whether it paused.
fn measure(
    tasks: &Tasks,
    task: &Task,
    record: &mut Record,
    report: &Report,
    by_git: Option<ChangedFiles>,
    env: &Env,
) -> Result<bool> {
    let now = record.clock(tasks.now);
    let approved = if record.result.threshold_checkpoint.breached { ChangedFiles::of(record) } else { None };
    let was_reviewed = task.state.is_awaiting_word();
    let risks = match &by_git {
        Some(files) if !was_reviewed => files.risks_beyond(approved.as_ref(), task),
        _ => BTreeSet::new(),
    };
    let is_measured = by_git.is_some();
    let counted = by_git.or_else(|| list::files(tasks, task).map(ChangedFiles::from));
    let reported = report.files_touched.filter(|_| !is_measured);
    let run = &record.result;
    let files = reported.max(counted.as_ref().map(ChangedFiles::count)).max(run.actual_files_touched.get());
    // An agent that comes back to its own stalled task has been at it all along.
    let idle = task.lease.as_ref().map(|lease| clock::idle_until(lease, tasks.now, false)).unwrap_or_default();
    let actuals = Actuals {
        actual_files_touched: files.or(Some(0)),
        work_started_at_utc: run.work_started_at_utc.get().or(Some(now.whole_seconds())),
        clock_adjustments: Some(clock::adjustments(&idle, run, now)),
        ..Actuals::default()
    };
    let checkpoint = &run.threshold_checkpoint;
    let has_more_files = files > checkpoint.actual_files_touched.get();
    let has_grown = checkpoint.breached && (has_more_files || !checkpoint.terminal_time);
    let was_handed_in = |work: WorkRecord| !work.rounds.is_empty() || work.proposal.is_some();
    let is_after_review =
        has_grown && !has_more_files && was_handed_in(WorkRecord::read(&tasks.agent.project, &task.id)?);
    record.scope_envelope = Field::maybe(scope::of(&task.mail.message, record));
    ChangedFiles::note(counted, record);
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
        () if is_after_review => update.done_after_review(&ending),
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
