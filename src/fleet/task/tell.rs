//! Words for the agent of a task that is open. The task does not end until its agent has been shown them.

use super::{locate::Found, write};
use crate::{
    base::{
        error::{Result, fail},
        time::Time,
    },
    fleet::{
        lifecycle::{Job, State, Told, WorkEvent, WorkRecord},
        plan::board::Board,
    },
    protocol::workspace::{Agent, Project, actor::Actor},
};

/// In characters, for all that one task is told. Each of its prompts has all of that.
const MOST_WORDS: usize = 20_000;

/// What the task's agent has not been shown. The caller shows it.
pub fn take_unshown(project: &Project, id: &str) -> Result<Vec<Told>> {
    let work = WorkRecord::read(project, id)?;
    if !work.unshown().is_empty() {
        WorkRecord::apply(project, id, WorkEvent::Shown(work.told.len()))?;
    }
    Ok(work.unshown().to_vec())
}

fn add(project: &Project, id: &str, told: Told) -> Result<()> {
    if let Some(Job::Run(_)) = Board::read(project)?.get(id).and_then(|planned| planned.job.as_ref()) {
        return Err(fail!("{id} is an exact command, so no agent would hear that")
            .hint("change it in its plan, and run `oacp task plan FILE` again")
            .refused());
    }
    let earlier = WorkRecord::read(project, id)?.told;
    if earlier.iter().chain([&told]).map(|told| told.text.chars().count()).sum::<usize>() > MOST_WORDS {
        return Err(fail!("a task is told at most {MOST_WORDS} characters in all")
            .hint("add another with `oacp task add`")
            .refused());
    }
    WorkRecord::apply(project, id, WorkEvent::Told(told))?;
    Ok(())
}

/// Only a person's words cross to another machine, and only by its leave.
fn require_hearing(agent: &Agent, actor: &Actor) -> Result<()> {
    match actor {
        Actor::Person(_) => agent.require_answerable(),
        Actor::Agent(_) => agent.require_here(),
    }
}

/// Returns the task's id, or `None` if it has ended.
pub fn tell(project: &Project, typed: &str, words: &str, actor: &Actor) -> Result<Option<String>> {
    if words.trim().is_empty() {
        return Err(fail!("there are no words to tell").usage());
    }
    let found = Found::in_project(project, typed, Time::now())?;
    found.require_sender_or_person(actor)?;
    let told = Told { by: actor.name().into(), text: words.trim_end().into() };
    match &found {
        Found::Cancelled(_) => return Ok(None),
        Found::Planned(planned) => {
            planned.holder.iter().try_for_each(|name| require_hearing(&project.agent(name.clone()), actor))?;
            add(project, &planned.id, told)?;
        }
        Found::Received(task) if task.mail.owner.machine()?.is_some() && !task.is_news() => {
            if task.state.status().has_ended() {
                return Ok(None);
            }
            require_hearing(&task.mail.owner, actor)?;
            add(project, &task.id, told)?;
        }
        Found::Received(seen) => {
            // `done` looks for these words under the same lock.
            let (_lock, tasks) = write::lock(&seen.mail.owner)?;
            let task = tasks.find(&seen.path())?;
            if task.is_news() {
                return Err(fail!("{} is news, not a task", task.id).hint("use `oacp reply`"));
            }
            if task.state.status().has_ended() || task.state == State::LeftOpen {
                return Ok(None);
            }
            add(project, &task.id, told)?;
        }
    }
    Ok(Some(found.id().into()))
}
