//! Whose task an id names.

use super::{Task, Tasks};
use std::path::Path;

use crate::{
    base::{
        error::{Error, Result, fail},
        name::is_short_for,
        text,
        time::Time,
    },
    fleet::{
        lifecycle::{Pause, Planned, State, Status, WorkRecord},
        plan::{
            board::{self, Board},
            keys,
        },
    },
    protocol::{
        mailbox::{self, Folder},
        workspace::{Agent, Project, actor::Actor},
    },
};

/// Whether `typed` is so much of an id, or a path, that nothing else can be meant.
fn is_unmistakable(typed: &str, id: &str) -> bool {
    const RANDOM_DIGITS: usize = 12;
    typed == id || mailbox::is_path(typed) || (typed.len() >= RANDOM_DIGITS && id.ends_with(typed))
}

/// Refuses a short id that was found to be of `id`, if it may also mean a task that is in no inbox.
pub fn require_no_other(project: &Project, typed: &str, id: &str) -> Result<()> {
    if is_unmistakable(typed, id) {
        return Ok(());
    }
    let board = Board::read(project)?;
    let cancelled = board::cancelled_named(project, typed)?;
    match board.tasks().chain(&cancelled).find(|other| other.id != id && is_short_for(typed, &other.id)) {
        Some(other) => Err(several(typed, id, &other.id)),
        None => Ok(()),
    }
}

fn several(typed: &str, one: &str, other: &str) -> Error {
    fail!("{typed:?} is in several ids, such as {one}, {other}")
        .hint("give more of the id, which `oacp task list --all` shows")
}

/// Of `agents`, the one whose task `typed` names, and that task's file. One that waits for a person goes first.
pub fn received(agents: &[Agent], typed: &str, now: Time) -> Result<(Agent, String)> {
    received_if_any(agents, typed, now)?.ok_or_else(|| mailbox::no_such_id(typed))
}

/// Puts the id of its task in place of a key of these projects' plans. A key goes before a part of an id.
pub fn replace_key(projects: &[Project], typed: &mut String) -> Result<()> {
    if typed.starts_with("msg-") || (mailbox::is_path(typed) && Path::new(typed).exists()) {
        return Ok(());
    }
    let mut choices = Vec::new();
    for project in projects {
        choices.extend(keys::tasks_with_key(project, typed)?.into_iter().map(|(id, plan)| (project, id, plan)));
    }
    if choices.len() > 1 {
        // Those of old plans may have been pruned.
        choices.retain(|(project, id, _)| !matches!(Found::if_any(project, id, Time::now()), Ok(None)));
    }
    let in_words = |(project, id, plan): &(&Project, String, Option<String>)| {
        format!("{id} of {}", plan.as_deref().unwrap_or(&project.name))
    };
    match &choices[..] {
        [] => {}
        [(_, id, _)] => typed.clone_from(id),
        several => {
            return Err(fail!("{typed:?} is the key of several tasks: {}", text::list(several.iter().map(in_words)))
                .hint("give the id, which `oacp task list --all` shows"));
        }
    }
    Ok(())
}

fn received_if_any(agents: &[Agent], typed: &str, now: Time) -> Result<Option<(Agent, String)>> {
    if let Some(owner) = Agent::owning(typed.as_ref()).filter(|_| mailbox::is_path(typed)) {
        return Ok(Some((owner, typed.into())));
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
        // A short id may also be that of a task which has ended.
        if found.iter().any(|task: &Task| is_unmistakable(typed, &task.id)) {
            break;
        }
    }
    let rank = |task: &Task| {
        let is_plain_pause = task.state.status() == Status::Paused && task.state != State::Paused(Pause::Replay);
        (task.id == typed, is_plain_pause, task.record().is_some() && task.state != State::Paused(Pause::Replay))
    };
    let is_exact = found.iter().any(|task| task.id == typed);
    if let Some(other) = found.iter().find(|task| !is_exact && task.id != found[0].id) {
        return Err(several(typed, &found[0].id, &other.id));
    }
    if let Some(task) = found.iter().find(|task| !is_exact || task.id == typed) {
        require_no_other(&task.mail.owner.project, typed, &task.id)?;
    }
    if found.iter().any(|task| task.mail.folder == Folder::Inbox && (!is_exact || task.id == typed)) {
        found.retain(|task| task.mail.folder == Folder::Inbox);
    }
    let best = found.iter().map(rank).max();
    found.retain(|task| Some(rank(task)) == best);
    found.dedup_by(|one, other| one.mail.owner == other.mail.owner);
    match &found[..] {
        [] => Ok(None),
        [first, _, ..] if first.record().is_some() && !first.state.status().has_ended() => {
            let choices = text::list(found.iter().map(|task| task.mail.owner.flags()));
            Err(fail!("{} waits at several agents", first.id).hint(format!("name one: {choices}")).usage())
        }
        [task, ..] => Ok(Some((task.mail.owner.clone(), task.path()))),
    }
}

/// A task of a project, wherever it is.
pub enum Found {
    Planned(Planned),
    /// Before it was delivered.
    Cancelled(Planned),
    Received(Box<Task>),
}

/// The task with exactly this id, if its only recipient has taken it. No inbox is searched for that.
fn taken_in(agents: &[Agent], id: &str, now: Time) -> Option<Task> {
    let task = agents.iter().find_map(|agent| Tasks::read(agent, now).ok()?.taken(id))?;
    (task.mail.message.recipients() == [&*task.mail.owner.name]).then_some(task)
}

impl Found {
    pub fn in_project(project: &Project, typed: &str, now: Time) -> Result<Self> {
        Self::if_any(project, typed, now)?.ok_or_else(|| mailbox::no_such_id(typed))
    }

    pub fn if_any(project: &Project, typed: &str, now: Time) -> Result<Option<Self>> {
        let agents = project.agents()?;
        if let Some(task) = taken_in(&agents, typed, now) {
            return Ok(Some(Self::Received(Box::new(task))));
        }
        if let Some(found) = Self::in_mail(&agents, typed, now)? {
            return Ok(Some(found));
        }
        if let Some((planned, is_cancelled)) = Board::read(project)?.undelivered(project, typed)? {
            require_no_other(project, typed, &planned.id)?;
            return Ok(Some(if is_cancelled { Self::Cancelled(planned) } else { Self::Planned(planned) }));
        }
        // It may have been delivered meanwhile.
        Self::in_mail(&agents, typed, now)
    }

    fn in_mail(agents: &[Agent], typed: &str, now: Time) -> Result<Option<Self>> {
        let Some((agent, path)) = received_if_any(agents, typed, now)? else { return Ok(None) };
        Ok(Some(Self::Received(Box::new(Tasks::read(&agent, now)?.find(&path)?))))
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

/// Where the task of a work record stands. `None` if it is in no inbox yet.
pub fn state_of(project: &Project, work: &WorkRecord) -> Result<Option<State>> {
    let now = Time::now();
    // Its author's leases and archive are tried first, since a search of the project reads every inbox.
    let authors = work.agent.clone().map(|name| Tasks::read(&project.agent(name), now)).transpose()?;
    if let Some(task) = authors.as_ref().and_then(|tasks| tasks.taken_or_archived(&work.id)) {
        return Ok(Some(task.state));
    }
    if let Some((agent, path)) = received_if_any(&project.agents()?, &work.id, now)? {
        return Ok(Some(Tasks::read(&agent, now)?.find(&path)?.state));
    }
    match (Board::read(project)?.undelivered(project, &work.id)?, authors) {
        // Its message may have been pruned.
        (None, Some(authors)) => Ok(Some(State::Ended(authors.ending(&work.id)?))),
        _ => Ok(None),
    }
}

pub fn status_of(project: &Project, work: &WorkRecord) -> Result<Option<Status>> {
    Ok(state_of(project, work)?.map(State::status))
}
