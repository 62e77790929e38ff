//! Handing a message back, and putting one away.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    changes,
    write::{self, Change, Reply},
};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        time::Time,
    },
    fleet::lifecycle::{InboxEvent, Link, State, Status, TaskError},
    protocol::{
        lease::{Awaited, Lease},
        workspace::Agent,
    },
};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Released {
    pub id: String,
    /// False if nobody had it.
    pub released: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Archived {
    pub id: String,
    pub path: String,
}

pub fn release(agent: &Agent, typed: &str, env: &Env) -> Result<Released> {
    let (_lock, tasks) = write::lock(agent)?;
    let task = tasks.find(typed)?;
    if task.state == (State::Running { is_fresh: true }) {
        changes::keep_baseline(&tasks, &task)?;
    }
    Change::new(&tasks, &task, env).apply(task.writes(InboxEvent::Release)?)?;
    let was_taken = task.holds_agent(tasks.now) || matches!(task.state.status(), Status::Running | Status::Stalled);
    Ok(Released { released: was_taken && task.state != State::Finished, id: task.id })
}

/// Nothing moves unless every message is found and may be archived.
pub fn archive(agent: &Agent, typed: &[String], env: &Env) -> Result<Vec<Archived>> {
    let (_lock, tasks) = write::lock(agent)?;
    let prepare = |typed: &String| tasks.find(typed).and_then(|task| Ok((task.writes(InboxEvent::Archive)?, task)));
    let mut archived = Vec::new();
    for (writes, task) in typed.iter().map(prepare).collect::<Result<Vec<_>>>()? {
        let mut change = Change::new(&tasks, &task, env);
        change.apply(writes)?;
        let path: PathBuf = change.moved_to.unwrap_or_default();
        archived.push(Archived { id: task.id, path: path.to_string_lossy().into_owned() });
    }
    Ok(archived)
}

/// Hands a task back and keeps its clock, which stops at `worked_until`.
pub fn suspend(agent: &Agent, typed: &str, waits_for: Option<Awaited>, worked_until: Time, env: &Env) -> Result<()> {
    let (_lock, tasks) = write::lock(agent)?;
    let task = tasks.find(typed)?;
    let mut change = Change::new(&tasks, &task, env);
    let lease = change.lease.get_or_insert_with(|| task.new_lease(true, tasks.now));
    (lease.waits_for, lease.expires_at_utc) = (waits_for, lease.expires_at_utc.min(worked_until.whole_seconds()));
    change.apply(task.writes(InboxEvent::Suspend)?)
}

/// Takes a task out of its review: to its author again, or to wait for a person.
pub fn send_back(agent: &Agent, typed: &str, waits_for: Option<Awaited>, env: &Env) -> Result<(), TaskError> {
    let (_lock, tasks) = write::lock(agent)?;
    let task = tasks.find(typed)?;
    let (writes, mut change) = (task.writes(InboxEvent::SendBack)?, Change::new(&tasks, &task, env));
    // There is more work to come, though a person may have approved it as finished.
    change.record.insert(task.lock_record()?).record.result.threshold_checkpoint.terminal_time &=
        matches!(waits_for, Some(Awaited::Verdict | Awaited::Reviewer));
    change.lease.iter_mut().for_each(|lease| lease.waits_for.clone_from(&waits_for));
    Ok(change.apply(writes)?)
}

/// Has a task wait for the merge of its pull request, of which its sender is told once.
pub fn propose(agent: &Agent, typed: &str, pull_request: &Link, env: &Env) -> Result<()> {
    let (_lock, tasks) = write::lock(agent)?;
    let task = tasks.find(typed)?;
    let mut change = Change::new(&tasks, &task, env);
    let body = format!(
        "Its pull request is open.

pull_request: {}",
        pull_request.url
    );
    change.reply = Some(Reply { occasion: format!("proposed {}", pull_request.number), opener: "WIP", body });
    change.lease.iter_mut().for_each(|lease| lease.waits_for = Some(Awaited::Merge));
    change.apply(task.writes(InboxEvent::Propose)?)
}

/// Lets a task that has waited for the base branch be taken again.
pub fn go_on(agent: &Agent, typed: &str, env: &Env) -> Result<()> {
    let (_lock, tasks) = write::lock(agent)?;
    let task = tasks.find(typed)?;
    let mut change = Change::new(&tasks, &task, env);
    let Some(lease) = change.lease.as_mut().filter(|lease| lease.waits_for == Some(Awaited::GreenBase)) else {
        return Ok(());
    };
    lease.waits_for = None;
    change.apply(task.writes(InboxEvent::Suspend)?)
}

/// Changes the lease of a task that is running.
pub fn amend_lease(agent: &Agent, typed: &str, amend: impl FnOnce(&mut Lease)) -> Result<()> {
    let (_lock, tasks) = write::lock(agent)?;
    let task = tasks.find(typed)?;
    let mut lease = task
        .lease
        .clone()
        .filter(|lease| !lease.is_returned)
        .ok_or_else(|| fail!("{} is not running", task.id).refused())?;
    amend(&mut lease);
    lease.save(agent)
}
