//! Whose task an id names.

use super::{
    Task, Tasks,
    state::{Pause, State},
};
use crate::{
    error::{Error, Result, fail},
    mailbox::{self, Folder},
    plan::{Planned, Status, board::Board},
    text,
    time::Time,
    workspace::{Agent, Project, actor::Actor},
};

/// Of `agents`, the one whose task `typed` names, and that task's file. One that waits for a person goes first.
pub fn received(agents: &[Agent], typed: &str, now: Time) -> Result<(Agent, String)> {
    if let Some(owner) = Agent::owning(typed.as_ref()).filter(|_| mailbox::is_path(typed)) {
        return Ok((owner, typed.into()));
    }
    let is_readable = |tasks: &Tasks| agents.len() == 1 || tasks.agent.inbox().read_dir().is_ok();
    let all: Vec<_> = agents.iter().filter_map(|agent| Tasks::read(agent, now).ok()).filter(is_readable).collect();
    let mut found = Vec::new();
    for folder in Folder::RECEIVED {
        for tasks in &all {
            let copies = tasks
                .mail
                .copies(typed, &[*folder])
                .or_else(|error| if mailbox::is_path(typed) { Ok(Vec::new()) } else { Err(error) })?;
            found.extend(copies.into_iter().map(|mail| tasks.task(mail)));
        }
        if !found.is_empty() {
            break;
        }
    }
    let rank = |task: &Task| {
        let is_plain_pause = task.state.status() == Status::Paused && task.state != State::Paused(Pause::Replay);
        (task.id == typed, is_plain_pause, task.record().is_some() && task.state != State::Paused(Pause::Replay))
    };
    let is_exact = found.iter().any(|task| task.id == typed);
    if let Some(other) = found.iter().find(|task| !is_exact && task.id != found[0].id) {
        return Err(
            fail!("{typed:?} is in several ids, such as {}, {}", found[0].id, other.id).hint("give more of the id")
        );
    }
    let best = found.iter().map(rank).max();
    found.retain(|task| Some(rank(task)) == best);
    found.dedup_by(|one, other| one.mail.owner == other.mail.owner);
    match &found[..] {
        [] => Err(mailbox::no_such_id(typed)),
        [first, _, ..] if first.record().is_some() && !first.state.status().has_ended() => {
            let choices = text::list(found.iter().map(|task| task.mail.owner.flags()));
            Err(fail!("{} waits at several agents", first.id).hint(format!("name one: {choices}")).usage())
        }
        [task, ..] => Ok((task.mail.owner.clone(), task.mail.path.to_string_lossy().into_owned())),
    }
}

/// A task of a project, wherever it is.
pub enum Found {
    Planned(Planned),
    /// Before it was delivered.
    Cancelled(Planned),
    Received(Box<Task>),
}

impl Found {
    pub fn in_project(project: &Project, typed: &str, now: Time) -> Result<Self> {
        let mail = || {
            let (agent, path) = received(&project.agents()?, typed, now)?;
            Ok(Self::Received(Box::new(Tasks::read(&agent, now)?.find(&path)?)))
        };
        mail().or_else(|missing: Error| match Board::read(project)?.undelivered(project, typed)? {
            Some((planned, true)) => Ok(Self::Cancelled(planned)),
            Some((planned, false)) => Ok(Self::Planned(planned)),
            // It may have been delivered meanwhile.
            None => mail().or(Err(missing)),
        })
    }

    pub fn id(&self) -> &str {
        match self {
            Self::Planned(planned) | Self::Cancelled(planned) => &planned.id,
            Self::Received(task) => &task.id,
        }
    }

    pub fn sender(&self) -> &str {
        match self {
            Self::Planned(planned) | Self::Cancelled(planned) => &planned.from,
            Self::Received(task) => task.mail.message.sender().unwrap_or_default(),
        }
    }

    pub fn require_sender_or_person(&self, actor: &Actor) -> Result<()> {
        match actor {
            Actor::Agent(name) if **name != *self.sender() => {
                Err(fail!("{} is not {name}'s to steer: only its sender or a person may", self.id())
                    .hint("ask its sender with `oacp reply`")
                    .refused())
            }
            _ => Ok(()),
        }
    }
}

/// Whether a task's sender lives on another machine, from which alone it can be tried again.
pub fn is_from_elsewhere(project: &Project, id: &str) -> bool {
    let machine = || project.agent(Found::in_project(project, id, Time::now())?.sender().parse()?).machine();
    project.elsewhere_file().exists() && machine().is_ok_and(|machine| machine.is_some())
}
