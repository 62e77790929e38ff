//! A person's answer to a task: approving it, changing its scope, or declining it.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::{
    cancel, explain,
    load::{Task, Tasks},
    scope,
    write::{self, Change, Reply},
};
use crate::{
    base::{
        env::Env,
        error::{Error, ErrorKind, Result, fail},
        name::{AgentName, ProjectName},
        store,
        time::Time,
    },
    fleet::{
        lifecycle::{InboxEvent, Pause, State, Write},
        plan::{board::Board, compose},
    },
    guard::autonomy::{
        audit::{
            file::Locked,
            outcome::Outcome,
            record::{Canceller, GrantDecision, Record, ScopeChange},
        },
        checkpoint::Actuals,
        reauthorization::Ruling,
    },
    protocol::{
        lease::{Awaited, ForgeHold},
        mailbox::{MessageFile, intake},
        profile::Profile,
        scope::Scope,
        workspace::Agent,
    },
};

/// Where `--set` starts from when a task has no profile: the protocol's default bound.
const UNDECLARED: &str = "minutes=25,files=2";

#[derive(Debug, Serialize)]
pub struct Answered {
    /// For held mail, which is not read, its path.
    pub id: String,
    pub project: ProjectName,
    pub agent: AgentName,
    pub decision: Ruling,
    pub scope: Option<Scope>,
    /// The answer was to work that outgrew that scope.
    pub at_checkpoint: bool,
    /// The worker runs the task.
    #[serde(skip)]
    pub is_workers: bool,
    pub reply_message_id: Option<String>,
    pub audit_path: Option<PathBuf>,
    /// Where a declined message went, if that is not the archive.
    pub dead_letter_path: Option<PathBuf>,
    /// What comes of it, where that waits for a sync with another machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_next_sync: Option<String>,
}

impl Answered {
    pub fn new(agent: &Agent, id: String, decision: Ruling, audit_path: Option<PathBuf>) -> Self {
        let (project, agent) = (agent.project.name.clone(), agent.name.clone());
        let (scope, reply_message_id, dead_letter_path) = (None, None, None);
        Self {
            id,
            project,
            agent,
            decision,
            scope,
            at_checkpoint: false,
            is_workers: false,
            reply_message_id,
            audit_path,
            dead_letter_path,
            at_next_sync: None,
        }
    }
}

#[derive(Default)]
pub struct Approval {
    pub actor: String,
    /// Changes to the task's scope, as `send --profile` takes them.
    pub settings: Option<String>,
    pub note: Option<String>,
    /// What the person has seen, as `Task::digest` gives it.
    pub digest: Option<String>,
}

pub fn approve(
    agent: &Agent,
    typed: &str,
    Approval { actor, settings, note, digest }: Approval,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Answered> {
    let settings = settings.as_deref();
    let (_lock, tasks) = write::lock(agent)?;
    // In a project with no plans, a task that the gate has not judged is refused, as scripts expect.
    let has_plans = agent.project.batches_dir().exists();
    let ((tasks, task), is_ahead) = match tasks.find(typed) {
        Ok(task) if task.state == State::Unjudged && has_plans => (judged_ahead(tasks, task.mail, env)?, true),
        Ok(task) => ((tasks, task), false),
        Err(missing) => {
            let board = Board::read(&agent.project)?;
            let planned = board.get(typed).filter(|planned| !planned.is_delivered).ok_or(missing)?;
            let mail = planned.mail(agent, tasks.now)?;
            (judged_ahead(tasks, mail, env)?, true)
        }
    };
    // One that is answered ahead was shown before it met the gate.
    if digest.is_some_and(|seen| seen != task.digest() && (!is_ahead || seen != task.mail.file.sha256())) {
        return Err(fail!("{} has changed since it was shown", task.id)
            .hint("look at it again with `oacp task show ID`")
            .refused());
    }
    let (writes, message) = (task.writes(InboxEvent::Approve { sets_scope: settings.is_some() })?, &task.mail.message);
    let mut change = Change::new(&tasks, &task, env);
    if let Some(lease) = change.lease.as_mut().filter(|_| task.state == State::Paused(Pause::Asked)) {
        lease.answer = Some(note.unwrap_or_default());
        let awaited = lease.waits_for.take();
        // Work that the publication gate has refused is handed in anew, since a person may have mended it.
        if matches!(awaited, Some(Awaited::Forge { hold, .. }) if hold != ForgeHold::Publication) {
            lease.waits_for = Some(Awaited::Proposal);
        }
        lease.allowed_calls.extend(awaited.and_then(Awaited::allowance));
    }
    let record = &mut change.record.insert(task.lock_record()?).record;
    let (now, earlier_scope) = (record.clock(tasks.now), scope::of(message, record));
    let modify = |settings| {
        let declared = Profile::find(message.body()).ok().flatten().filter(|it| it.scope().ok() == earlier_scope);
        let base =
            declared.filter(|_| earlier_scope.is_some()).or_else(|| earlier_scope.as_ref().map(Profile::of_scope));
        base.map_or_else(|| Profile::from_settings(UNDECLARED, message.priority()), Ok)?
            .with(settings)
            .map_err(Error::usage)
    };
    let profile = settings.map(modify).transpose()?;
    change.scope = profile.as_ref().map(Profile::scope).transpose()?;
    let decision = if profile.is_some() { Ruling::Modified } else { Ruling::Approved };
    if record.result.awaits_answer() {
        outcome(record, Ruling::Approved, &actor, now).record(record)?;
    } else if !record.is_admitted() || (profile.is_some() && !record.was_auto_accepted() && !record.has_run()) {
        let modification = profile.map(|profile| json!({ "task_profile": profile }));
        Outcome { modification, ..outcome(record, decision, &actor, now) }.record(record)?;
    } else if profile.is_none() && !record.result.human_outcome.approves() && task.state != State::Paused(Pause::Asked)
    {
        return Err(fail!("the task is not paused, so there is nothing to decide").hint("--set changes its scope"));
    }
    if let Some((scope, settings)) = change.scope.clone().zip(settings) {
        if (record.was_auto_accepted() || record.has_run()) && Some(&scope) != earlier_scope.as_ref() {
            let earlier = record.scope_changes.as_ref().into_iter().flatten().cloned();
            let this = ScopeChange { actor, decided_at_utc: now, settings: settings.into(), earlier_scope };
            record.scope_changes = earlier.chain([this]).collect::<Vec<_>>().into();
        }
        record.scope_envelope = scope.into();
    }
    let answered = Answered {
        scope: scope::of(message, record),
        is_workers: task.lease.as_ref().is_some_and(|lease| lease.is_workers),
        at_checkpoint: record.result.threshold_checkpoint.terminal_time,
        ..Answered::new(agent, task.id.clone(), decision, task.stored().map(|stored| stored.path.clone()))
    };
    let shortfall =
        answered.scope.as_ref().filter(|_| !answered.at_checkpoint).and_then(|it| scope::shortfall(record, it));
    change.apply(writes)?;
    warnings.extend(change.warnings.into_iter().chain(shortfall.as_deref().map(explain::shortfall_note)));
    Ok(answered)
}

/// A task that its agent has not come to yet meets the gate now, if that would pause it, so that a person can answer
/// before they leave.
fn judged_ahead(tasks: Tasks, mail: MessageFile, env: &Env) -> Result<(Tasks, Task)> {
    let (agent, task) = (&tasks.agent, tasks.task(mail));
    if compose::would_pause(&task.mail, env, tasks.now)?.is_none() && task.record().is_none() {
        return Err(
            fail!("the gate would not pause {} for {}, so there is nothing to decide", task.id, agent.name).nothing()
        );
    } else if task.writes(InboxEvent::Take { is_busy: false }).is_ok_and(|writes| writes == [Write::RunGate]) {
        Change::new(&tasks, &task, env).apply(&[Write::RunGate])?;
    }
    let tasks = Tasks::read(agent, tasks.now)?;
    let task = tasks.task(task.mail);
    Ok((tasks, task))
}

pub fn decline(
    agent: &Agent,
    typed: &str,
    actor: &str,
    reason: &str,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Answered> {
    let (_lock, tasks) = write::lock(agent)?;
    let task = match tasks.find(typed) {
        Err(held) if held.kind == ErrorKind::Held => {
            return discard_held(&tasks, typed.as_ref(), actor, reason, env);
        }
        found => found?,
    };
    let (writes, mut change) = (task.writes(InboxEvent::Decline)?, Change::new(&tasks, &task, env));
    if writes.contains(&Write::SaveRecord) {
        let record = &mut change.record.insert(task.lock_record()?).record;
        let actuals = cancel::actuals(&tasks, &task, record);
        refuse(&tasks, record, actuals, actor, reason, env)?;
    }
    change.reply = Some(Reply { occasion: "declined".into(), opener: "Rejected", body: reason.into() });
    change.apply(writes)?;
    warnings.append(&mut change.warnings);
    let audit_path =
        task.stored().map(|stored| stored.path.clone()).filter(|_| task.state != State::Paused(Pause::Replay));
    Ok(Answered {
        reply_message_id: change.reply_message_id,
        dead_letter_path: change.moved_to.filter(|_| writes.contains(&Write::Discard)),
        ..Answered::new(agent, task.id.clone(), Ruling::Declined, audit_path)
    })
}

/// Held mail is moved without being read. Only the digest of its bytes finds a record from before it was held.
fn discard_held(tasks: &Tasks, typed: &Path, actor: &str, reason: &str, env: &Env) -> Result<Answered> {
    let path = tasks.agent.inbox().join(typed.file_name().unwrap_or_default());
    let mut answered = Answered::new(&tasks.agent, path.to_string_lossy().into_owned(), Ruling::Declined, None);
    for stored in tasks.records()?.open_on(&store::require(&path)?.sha256())? {
        let mut file = Locked::open(&stored.path)?;
        refuse(tasks, &mut file.record, Actuals::default(), actor, reason, env)?;
        file.save()?;
        answered.audit_path = Some(stored.path);
    }
    Ok(Answered { dead_letter_path: Some(intake::discard(&tasks.agent, &path)?), ..answered })
}

/// A task that a person was asked about is declined. One that the policy accepted, or that has run, is cancelled.
fn refuse(tasks: &Tasks, record: &mut Record, actuals: Actuals, actor: &str, reason: &str, env: &Env) -> Result<()> {
    let (now, has_run) = (record.clock(tasks.now), record.has_run());
    let cancels = record.is_admitted() && (has_run || record.was_auto_accepted());
    if record.result.awaits_answer() || !cancels {
        outcome(record, Ruling::Declined, actor, now).record(record)?;
    }
    if !cancels {
        return Ok(());
    }
    cancel::close(&tasks.agent, record, actuals, Canceller::Human, reason, env, now)
}

/// An answer is about one task, so a standing grant that it asks for is not given.
fn outcome(record: &Record, ruling: Ruling, actor: &str, now: Time) -> Outcome {
    let at_checkpoint = record.result.awaits_answer();
    let asks_for_grant = record.continuation_grant.as_ref().is_some_and(|grant| grant.request_present)
        || record.task_profile["continuation_grants"].as_object().is_some_and(|grants| !grants.is_empty());
    let answers_grant = asks_for_grant && !(at_checkpoint && record.result.human_outcome.recorded);
    Outcome {
        ruling,
        actor: actor.into(),
        decided_at: now.whole_seconds(),
        grant: if answers_grant { GrantDecision::Denied } else { GrantDecision::NotRequested },
        grant_scope: None,
        modification: None,
        replace: !at_checkpoint,
    }
}
