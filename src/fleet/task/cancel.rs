//! Ending a task that is no longer wanted. Its work stays where it is.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    clock,
    load::{Task, Tasks},
    locate::Found,
    write::{self, Change, Reply},
};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        text,
        time::Time,
    },
    fleet::{
        lifecycle::{Ending, InboxEvent, Refusal, State, Status, TaskError, WorkEvent, WorkRecord, Write},
        plan::board::Board,
    },
    guard::autonomy::{
        audit::{
            finalize::{self, Cancellation, Update},
            model::ModelInfo,
            record::{Canceller, Record, Withdrawal},
        },
        checkpoint::Actuals,
    },
    protocol::{
        message::Draft,
        workspace::{Agent, Project, actor::Actor},
    },
};

const WORKERS_TURN: Duration = Duration::from_secs(3);

#[derive(Serialize, JsonSchema)]
pub struct Cancelled {
    pub id: String,
    /// False if it had ended, and only its failure or its merge was given up.
    pub cancelled: bool,
    /// The tasks that wait for it, and will until it is retried or they are cancelled.
    pub dependants: Vec<String>,
}

pub(super) fn actuals(tasks: &Tasks, task: &Task, record: &Record) -> Actuals {
    let idle = task.lease.as_ref().map(|lease| clock::idle_until(lease, tasks.now, !lease.is_live(tasks.now)));
    Actuals {
        actual_files_touched: Some(tasks.counted_files(task).len() as u64)
            .max(record.result.actual_files_touched.get()),
        clock_adjustments: Some(clock::adjustments(&idle.unwrap_or_default(), &record.result, record.clock(tasks.now))),
        ..Actuals::default()
    }
}

pub(super) fn close(
    agent: &Agent,
    record: &mut Record,
    mut actuals: Actuals,
    by: Canceller,
    reason: &str,
    env: &Env,
    now: Time,
) -> Result<()> {
    let now = record.clock(now);
    if !record.is_admitted() {
        record.result.later.withdrawn = Withdrawal { by, at_utc: now.whole_seconds(), reason: reason.into() }.into();
        return Ok(());
    }
    let files = actuals.actual_files_touched.or(record.result.actual_files_touched.get());
    actuals.actual_files_touched = Some(files.filter(|_| record.has_run()).unwrap_or(0));
    let cancellation = Cancellation { by, at: now.whole_seconds(), reason: Some(reason.into()), landed: Vec::new() };
    let ending =
        finalize::Ending { model: ModelInfo::resolve(&agent.name, None, None, env), ..finalize::Ending::default() };
    Update { record, actuals, policy: None, now }.cancel(cancellation, &ending)
}

fn received(found: &Task, actor: &Actor, reason: &str, env: &Env, warnings: &mut Vec<String>) -> Result<()> {
    let (_lock, tasks) = write::lock(&found.mail.owner)?;
    let task = tasks.find(&found.path())?;
    let (writes, mut change, agent) = (task.writes(InboxEvent::Cancel)?, Change::new(&tasks, &task, env), &tasks.agent);
    if env.is_an_agents() && *actor == Actor::Agent(agent.name.clone()) && tasks.envelope_of(&task.id).is_some() {
        return Err(fail!("an agent does not cancel the task that binds it")
            .hint("end it with `oacp done --failed`")
            .refused());
    }
    if writes.contains(&Write::SaveRecord) && task.record().is_some_and(|record| Ending::of(record).is_none()) {
        let record = &mut change.record.insert(task.lock_record()?).record;
        let by = if matches!(actor, Actor::Person(_)) { Canceller::Human } else { Canceller::Sender };
        let actuals = actuals(&tasks, &task, record);
        close(agent, record, actuals, by, reason, env, tasks.now)?;
    }
    let body = format!("{} has cancelled this task: {reason}", actor.name());
    let reply =
        task.mail.reply("Cancelled", format!("{body}\n\nStop working on it, and leave the work as it is."), false).ok();
    change.notice = reply.filter(|reply| reply.to[0] != agent.name).map(|reply| {
        // Nothing here can write as a sender that lives on another machine.
        let is_here = agent.project.agent(reply.to[0].clone()).require_here().is_ok();
        Draft { from: if is_here { &reply.to[0] } else { &agent.name }.clone(), to: vec![reply.from.clone()], ..reply }
    });
    change.reply = (task.mail.message.sender() != Some(actor.name())).then(|| Reply {
        occasion: "cancelled".into(),
        opener: "Cancelled",
        body,
    });
    let applied = change.apply(writes);
    warnings.append(&mut change.warnings);
    applied
}

pub fn cancel(
    project: &Project,
    typed: &str,
    actor: &Actor,
    reason: &str,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Cancelled> {
    let found = Found::in_project(project, typed, Time::now())?;
    found.require_sender_or_person(actor)?;
    let work = WorkRecord::read(project, found.id())?;
    let mut cancelled = true;
    match &found {
        Found::Cancelled(_) => {}
        Found::Planned(planned) => {
            let outcome = Board::edit(project)?.cancel(&planned.id);
            if let Err(TaskError::Refused(Refusal::Delivered | Refusal::Absent, _)) = outcome {
                return cancel(project, &planned.id, actor, reason, env, warnings);
            }
            outcome?;
        }
        Found::Received(task)
            if matches!(task.state, State::Ended(Ending::Done | Ending::Failed))
                && (work.obstacle.is_some() || work.is_unmerged()) =>
        {
            cancelled = false
        }
        Found::Received(task)
            if matches!(task.state, State::Remote(_))
                || (task.state.status() == Status::Cancelled && !work.remote.is_empty()) =>
        {
            let event = WorkEvent::CancelledAway {
                agent: task.mail.owner.name.clone(),
                sha256: task.mail.file.sha256(),
                reason: text::head(reason, 1000),
            };
            WorkRecord::apply(project, &task.id, event)?;
        }
        Found::Received(task) => received(task, actor, reason, env, warnings)?,
    }
    if work.is_open() {
        WorkRecord::apply(project, &work.id, WorkEvent::GivenUp)?;
        let_worker_end_run(project, &work);
        warnings.extend(work.end_runs(project).err().map(|error| error.message));
    }
    if let Some(round) = work.open_round() {
        withdraw_request(project, &round.request.id, "Its task was cancelled.", env, warnings);
    }
    let dependants =
        Board::read(project)?.awaited().remove(&*work.id).unwrap_or_default().into_iter().map(Into::into).collect();
    Ok(Cancelled { id: work.id, cancelled, dependants })
}

/// Cancels a review's request as its sender, unless it has ended.
pub fn withdraw_request(project: &Project, id: &str, reason: &str, env: &Env, warnings: &mut Vec<String>) {
    let open = Found::in_project(project, id, Time::now())
        .ok()
        .filter(|found| !matches!(found, Found::Received(task) if task.state.status().has_ended()));
    let withdrawn =
        open.map(|found| cancel(project, id, &Actor::Agent(found.sender().parse()?), reason, env, warnings));
    warnings.extend(withdrawn.and_then(Result::err).map(|error| error.message));
}

/// A worker that is alive tells its runtime of the cancel first, and counts what the run has used.
fn let_worker_end_run(project: &Project, work: &WorkRecord) {
    let (Some(leader), Some(agent)) = (work.leader(), work.agent.clone()) else { return };
    let deadline = Instant::now() + WORKERS_TURN;
    if project.agent(agent).is_working_on(&work.id) {
        while leader.is_alive() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
