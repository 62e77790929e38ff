//! Brings the board up to date with the tasks that it is about. Any command may, so none that dies leaves a task behind.

use std::collections::BTreeMap;

use super::{
    cancel,
    load::{Task, Tasks},
    state::{Ending, State},
    transition::Event,
    write::{self, Change},
};
use crate::{
    autonomy::{
        audit::{file::Locked, history::AuditFolder, record::Canceller},
        checkpoint::Actuals,
    },
    env::Env,
    error::Result,
    lease::Lease,
    mailbox::{Folder, Mailboxes, MessageFile, Select},
    message::Kind,
    name::AgentName,
    plan::{Planned, Status, board::Board, sheet::Sheet},
    time::Time,
    workspace::{Agent, Project},
};

const MOVED: &str = "It went to another agent.";

/// Those that have left their inbox, each with how it ended.
fn ended<'a>(project: &Project, board: &'a Board, now: Time) -> impl Iterator<Item = (&'a Planned, Ending)> {
    board.tasks().filter_map(move |planned| {
        Some((planned, Tasks::read(&planned.has_left(project)?, now).ok()?.ending(&planned.id).ok()?))
    })
}

/// The prerequisites that will never be done, each with its state and the tasks that wait for it.
pub fn blocked(project: &Project, board: &Board, now: Time) -> BTreeMap<String, (Status, Vec<String>)> {
    let endings: BTreeMap<_, _> = ended(project, board, now).map(|(planned, ending)| (&*planned.id, ending)).collect();
    let stuck = |(id, waiting): (&str, Vec<&str>)| {
        let ending = if board.get(id).is_some() { *endings.get(id)? } else { Ending::Cancelled };
        (ending != Ending::Done)
            .then(|| (id.into(), (State::Ended(ending).status(), waiting.into_iter().map(Into::into).collect())))
    };
    board.awaited().into_iter().filter_map(stuck).collect()
}

/// What the task's agent last answered to it.
pub fn reply_to(project: &Project, id: &str, agent: &AgentName, now: Time) -> Option<String> {
    let mail = Mailboxes::of_project(project, None, now).ok()?;
    let body = |reply: MessageFile| {
        let is_it = reply.message.parent_message_id() == Some(id) && reply.message.sender() == Some(agent);
        is_it.then(|| ((reply.created(), reply.written()), reply.message.body().to_owned()))
    };
    let among = |folders| mail.scan(folders, Select::Linked(&[id]), body).ok()?.into_iter().max();
    among(&[Folder::Outbox]).or_else(|| among(Folder::RECEIVED)).map(|(_, body)| body)
}

/// Returns the board as it then is. What could not be done is a warning, and is tried again by the next command.
pub fn settle(project: &Project, env: &Env, warnings: &mut Vec<String>) -> Result<Board> {
    let (board, now) = (Board::read(project)?, Time::now());
    let recalls: Vec<_> = board.tasks().filter(|planned| planned.recall_from.is_some()).collect();
    warnings.extend(
        recalls.iter().filter_map(|planned| finish_recall(project, planned, env).err()).map(|error| error.message),
    );
    let awaited = board.awaited();
    // One that others wait for stays, since its reply may yet come or a person may retry it.
    let over: Vec<_> = ended(project, &board, now)
        .filter(|(planned, ending)| *ending == Ending::Done || !awaited.contains_key(&*planned.id))
        .collect();
    if over.is_empty() && recalls.is_empty() && !board.tasks().any(Planned::is_due) {
        return Ok(board);
    }
    let mut editing = Board::edit(project)?;
    for (seen, ending) in over {
        let Some(planned) =
            editing.get(&seen.id).filter(|it| it.holder == seen.holder && it.has_left(project).is_some()).cloned()
        else {
            continue;
        };
        let (id, is_awaited) = (&planned.id, editing.tasks().any(|other| other.waiting_for.contains(&planned.id)));
        if is_awaited && ending != Ending::Done {
            continue;
        }
        for name in planned.earlier.iter().filter(|name| Some(*name) != planned.holder.as_ref()) {
            close_record(&project.agent(name.clone()), id, env, now)?;
        }
        if planned.kind != Kind::ReviewRequest {
            let reply =
                planned.holder.as_ref().filter(|_| is_awaited).and_then(|agent| reply_to(project, id, agent, now));
            Sheet::change(project, id, |sheet| {
                (sheet.subject, sheet.agent, sheet.reply) =
                    (Some(planned.subject.clone()), planned.holder.clone(), reply.or(sheet.reply.take()));
                if planned.batch.is_some() {
                    (sheet.after, sheet.pool) = (planned.after.clone(), planned.pool.clone());
                }
            })?;
        }
        editing.tasks.remove(id);
        editing.tasks.values_mut().for_each(|other| other.waiting_for.retain(|awaited| awaited != id));
    }
    warnings.extend(editing.deliver()?.into_iter().map(|fault| format!("a task is not delivered yet: {fault}")));
    editing.finish()
}

fn close_record(agent: &Agent, id: &str, env: &Env, now: Time) -> Result<()> {
    let Some(stored) = AuditFolder::of(agent)?.current(id)?.filter(|stored| Ending::of(&stored.record).is_none())
    else {
        return Ok(());
    };
    let mut file = Locked::open(&stored.path)?;
    cancel::close(agent, &mut file.record, Actuals::default(), Canceller::Sender, MOVED, env, now)?;
    file.save()
}

/// Takes a task out of the inbox of the agent that had it. Its admission stands, should it come back.
fn take_back(tasks: &Tasks, task: &Task, env: &Env) -> Result<()> {
    let (writes, mut change) = (task.writes(Event::Recall)?, Change::new(tasks, task, env));
    if task.record().is_some_and(|record| record.has_run()) {
        let record = &mut change.record.insert(task.lock_record()?).record;
        if record.can_restart() {
            record.result.work_started_at_utc = Default::default();
        } else {
            let actuals = cancel::actuals(tasks, task, record);
            cancel::close(&tasks.agent, record, actuals, Canceller::Sender, MOVED, env, tasks.now)?;
        }
    }
    change.apply(writes)
}

/// If the agent has started on it after all, it stays theirs.
fn finish_recall(project: &Project, seen: &Planned, env: &Env) -> Result<()> {
    let Some(agent) = seen.recall_from.clone().map(|name| project.agent(name)) else { return Ok(()) };
    let (_lock, tasks) = write::lock(&agent)?;
    let mut board = Board::edit(project)?;
    let Some(planned) = board.tasks.get_mut(&seen.id).filter(|planned| planned.recall_from == seen.recall_from) else {
        return Ok(());
    };
    planned.recall_from = None;
    match tasks.mail.at(&agent.inbox().join(&planned.file), Folder::RECEIVED).map(|mail| tasks.task(mail)) {
        Ok(task) if task.writes(Event::Recall).is_err() => {
            (planned.holder, planned.is_delivered) = (Some(agent.name.clone()), true)
        }
        Ok(task) => take_back(&tasks, &task, env)?,
        Err(_) => {}
    }
    board.save()
}

/// Offers a task to its pool again, if it has one and `is_free` says so of its state. Returns whether it did.
pub fn return_to_pool(agent: &Agent, id: &str, is_free: fn(State) -> bool, env: &Env) -> Result<bool> {
    let is_theirs = |planned: &Planned| {
        planned.pool.is_some() && planned.is_delivered && planned.holder.as_ref() == Some(&agent.name)
    };
    if !Board::read(&agent.project)?.get(id).is_some_and(is_theirs) {
        return Ok(false);
    }
    let (_lock, tasks) = write::lock(agent)?;
    let (mut board, task) = (Board::edit(&agent.project)?, tasks.find(id)?);
    // Work that has met a checkpoint or a review stays with its author.
    let is_fresh = task.record().is_none_or(|record| record.can_restart() && record.result.later.files.is_null());
    let Some(planned) = board.tasks.get_mut(id).filter(|planned| is_theirs(planned) && is_free(task.state) && is_fresh)
    else {
        return Ok(false);
    };
    planned.hand_on(None);
    board.save()?;
    take_back(&tasks, &task, env)?;
    board.tasks.get_mut(id).into_iter().for_each(|planned| planned.recall_from = None);
    board.save().map(|()| true)
}

/// Frees the tasks of the agent's pools on which others have stalled. Returns whether there were any.
pub fn free_stalled(agent: &Agent, board: &Board, env: &Env) -> Result<bool> {
    let mut freed = false;
    for planned in board
        .tasks()
        .filter(|planned| planned.pool.is_some() && planned.is_delivered && planned.agents.contains(&agent.name))
    {
        let Some(holder) =
            planned.holder.clone().filter(|name| *name != agent.name).map(|name| agent.project.agent(name))
        else {
            continue;
        };
        let has_run_out =
            |lease: &Lease| lease.message_id == planned.id && !lease.is_returned && !lease.is_live(Time::now());
        if crate::lease::Leases::read(&holder)?.readable.iter().any(has_run_out) {
            freed |= return_to_pool(&holder, &planned.id, |state| state == State::Stalled, env)?;
        }
    }
    Ok(freed)
}
