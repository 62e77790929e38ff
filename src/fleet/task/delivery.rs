//! Brings the board up to date with the tasks that it is about. Any command may, so none that dies leaves a task behind.

use std::collections::BTreeMap;

use super::{
    cancel,
    load::{Task, Tasks},
    write::{self, Change},
};
use crate::{
    base::{
        env::Env,
        error::{Error, Result},
        name::AgentName,
        store,
        time::Time,
    },
    fleet::{
        lifecycle::{BoardEvent, Ending, InboxEvent, Planned, State, Status, WorkEvent, WorkRecord},
        plan::board::{Board, Editing},
    },
    guard::autonomy::{
        audit::{file::Locked, history::AuditFolder, record::Canceller},
        checkpoint::Actuals,
    },
    protocol::{
        lease::Lease,
        mailbox::{Folder, Mailboxes, MessageFile, Select},
        message::Kind,
        workspace::{Agent, Project},
    },
};

const MOVED: &str = "It went to another agent.";

/// How a task ended, if it has come and gone from its agent's inbox.
fn ending_of(project: &Project, planned: &Planned, now: Time) -> Result<Option<Ending>> {
    let Some(agent) = planned.has_left(project) else { return Ok(None) };
    let tasks = Tasks::read(&agent, now)?;
    if tasks.is_open_elsewhere(&planned.id) {
        return Ok(None);
    }
    tasks.ending(&planned.id).map(Some)
}

/// The prerequisites that will never be done, each with its state and the tasks that wait for it. One whose end cannot be
/// told is a fault.
pub fn blocked(
    project: &Project,
    board: &Board,
    now: Time,
    faults: &mut Vec<Error>,
) -> BTreeMap<String, (Status, Vec<String>)> {
    let mut blocked = BTreeMap::new();
    for (id, waiting) in board.awaited() {
        let ending = match board.get(id) {
            Some(planned) => ending_of(project, planned, now),
            None => Ok(Some(Ending::Cancelled)),
        };
        match ending {
            Ok(None | Some(Ending::Done)) => {}
            Ok(Some(ending)) => {
                let waiting = waiting.into_iter().map(String::from).collect();
                blocked.insert(id.into(), (State::Ended(ending).status(), waiting));
            }
            Err(error) => faults.push(Error { message: format!("how {id} ended cannot be told: {error}"), ..error }),
        }
    }
    blocked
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
pub fn deliver_ready_tasks(project: &Project, env: &Env, warnings: &mut Vec<String>) -> Result<Board> {
    let board = Board::read(project)?;
    let now = Time::now();
    let awaited = board.awaited();
    let mut has_recalled = false;
    let mut ended = Vec::new();
    for planned in board.tasks() {
        if planned.recall_from.is_some() {
            has_recalled = true;
            warnings.extend(finish_recall(project, planned, env).err().map(|error| error.message));
        }
        // If others wait for one whose end cannot be told, `pending` says so.
        let Ok(Some(ending)) = ending_of(project, planned, now) else { continue };
        if may_leave(ending, awaited.contains_key(&*planned.id)) {
            ended.push((planned, ending));
        }
    }
    if ended.is_empty() && !has_recalled && !board.tasks().any(Planned::is_due) {
        return Ok(board);
    }
    let mut editing = Board::edit(project)?;
    for (seen, ending) in ended {
        take_off_board(project, &mut editing, seen, ending, env)?;
    }
    warnings.extend(editing.deliver()?.into_iter().map(|fault| format!("a task is not delivered yet: {fault}")));
    editing.finish()
}

/// One that others wait for stays unless it is done, since its reply may yet come or a person may retry it.
fn may_leave(ending: Ending, is_awaited: bool) -> bool {
    ending == Ending::Done || !is_awaited
}

/// `seen` is the task as it was before the board was locked.
fn take_off_board(project: &Project, board: &mut Editing, seen: &Planned, ending: Ending, env: &Env) -> Result<()> {
    let id = &seen.id;
    let Some(planned) = board.get(id).cloned() else { return Ok(()) };
    let is_awaited = board.tasks().any(|other| other.waiting_for.contains(id));
    if planned.holder != seen.holder || planned.has_left(project).is_none() || !may_leave(ending, is_awaited) {
        return Ok(());
    }
    let now = Time::now();
    for name in planned.earlier.iter().filter(|name| Some(*name) != planned.holder.as_ref()) {
        close_record(&project.agent(name.clone()), id, env, now)?;
    }
    if planned.kind != Kind::ReviewRequest {
        let reply = match &planned.holder {
            Some(agent) if is_awaited => reply_to(project, id, agent, now),
            _ => None,
        };
        WorkRecord::apply(project, id, WorkEvent::LeftBoard { planned, reply })?;
    }
    board.apply(id, BoardEvent::Ended)?;
    board.tell_dependants(id, &BoardEvent::PrerequisiteDone(id.clone()))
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
pub(super) fn take_back(tasks: &Tasks, task: &Task, env: &Env) -> Result<()> {
    let (writes, mut change) = (task.writes(InboxEvent::Recall)?, Change::new(tasks, task, env));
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

/// The copy that stood for it at that agent goes, so that it is listed once.
fn finish_recall_from_elsewhere(agent: &Agent, seen: &Planned) -> Result<()> {
    let mut board = Board::edit(&agent.project)?;
    if board.get(&seen.id).is_none_or(|planned| planned.recall_from != seen.recall_from) {
        return Ok(());
    }
    WorkRecord::apply(&agent.project, &seen.id, WorkEvent::CalledBack { agent: agent.name.clone(), at: Time::now() })?;
    store::remove(&agent.inbox().join(&seen.file))?;
    store::remove(&agent.archive().join(&seen.file))?;
    board.apply(&seen.id, BoardEvent::Recalled)?;
    board.save()
}

/// If the agent has started on it after all, it stays theirs.
fn finish_recall(project: &Project, seen: &Planned, env: &Env) -> Result<()> {
    let Some(agent) = seen.recall_from.clone().map(|name| project.agent(name)) else { return Ok(()) };
    if agent.machine()?.is_some() {
        return finish_recall_from_elsewhere(&agent, seen);
    }
    let (_lock, tasks) = write::lock(&agent)?;
    let mut board = Board::edit(project)?;
    if board.get(&seen.id).is_none_or(|planned| planned.recall_from != seen.recall_from) {
        return Ok(());
    }
    let mail = tasks.mail.at(&agent.inbox().join(&seen.file), Folder::RECEIVED);
    let event = match mail.map(|mail| tasks.task(mail)) {
        Ok(task) if task.writes(InboxEvent::Recall).is_err() => BoardEvent::RecallRefused,
        Ok(task) => take_back(&tasks, &task, env).map(|()| BoardEvent::Recalled)?,
        Err(_) => BoardEvent::Recalled,
    };
    board.apply(&seen.id, event)?;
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
    let mut board = Board::edit(&agent.project)?;
    let task = tasks.find(id)?;
    // Work that has met a checkpoint or a review stays with its author.
    let is_fresh = task.record().is_none_or(|record| record.can_restart() && record.result.later.files.is_null());
    if !board.get(id).is_some_and(is_theirs) || !is_free(task.state) || !is_fresh {
        return Ok(false);
    }
    board.apply(id, BoardEvent::ReturnedToPool)?;
    board.save()?;
    take_back(&tasks, &task, env)?;
    board.apply(id, BoardEvent::Recalled)?;
    board.save()?;
    Ok(true)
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
        // After the machine has slept, a worker's lease has run out until that worker has seen to it.
        let has_run_out =
            |lease: &Lease| has_run_out(lease) && !(lease.is_workers && holder.is_working_on(&planned.id));
        if crate::protocol::lease::Leases::read(&holder)?.readable.iter().any(has_run_out) {
            freed |= return_to_pool(&holder, &planned.id, |state| state == State::Stalled, env)?;
        }
    }
    Ok(freed)
}
