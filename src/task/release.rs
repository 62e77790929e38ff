//! Handing a message back, and putting one away.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    state::{State, Status},
    transition::Event,
    write::{self, Change},
};
use crate::{env::Env, error::Result, workspace::Agent};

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
    Change::new(&tasks, &task, env).apply(task.writes(Event::Release)?)?;
    let was_taken = task.holds_agent(tasks.now) || matches!(task.state.status(), Status::Running | Status::Stalled);
    Ok(Released { released: was_taken && task.state != State::Finished, id: task.id })
}

/// Nothing moves unless every message is found and may be archived.
pub fn archive(agent: &Agent, typed: &[String], env: &Env) -> Result<Vec<Archived>> {
    let (_lock, tasks) = write::lock(agent)?;
    let prepare = |typed: &String| tasks.find(typed).and_then(|task| Ok((task.writes(Event::Archive)?, task)));
    let mut archived = Vec::new();
    for (writes, task) in typed.iter().map(prepare).collect::<Result<Vec<_>>>()? {
        let mut change = Change::new(&tasks, &task, env);
        change.apply(writes)?;
        let path: PathBuf = change.moved_to.unwrap_or_default();
        archived.push(Archived { id: task.id, path: path.to_string_lossy().into_owned() });
    }
    Ok(archived)
}
