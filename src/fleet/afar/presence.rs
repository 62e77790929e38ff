//! Which agents a worker is running, and how much room they have.

use std::{collections::BTreeSet, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::Result,
        name::AgentName,
        process::Process,
        store::{self, Versioned},
        time::Time,
    },
    fleet::{
        lifecycle::Status,
        task::{
            Tasks,
            limits::{self, Backoff},
        },
    },
    protocol::{
        config::work::WorkSettings,
        mailbox::{Folder, Select},
        workspace::{Agent, Project},
    },
};

#[derive(Serialize, Deserialize)]
struct Record {
    version: Versioned,
    process: Process,
    agents: BTreeSet<AgentName>,
}

/// That this process is a worker, until this is dropped.
pub struct Presence(PathBuf);

impl Presence {
    pub fn of(project: &Project) -> Self {
        Self(project.workers_dir().join(format!("{}.json", std::process::id())))
    }

    pub fn announce(&self, agents: BTreeSet<AgentName>) -> Result<()> {
        store::save_if_changed(&self.0, &Record { version: Versioned, process: Process::own(), agents })
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        // One that stays is known by its process to be over.
        let _ = store::remove(&self.0);
    }
}

/// Those that a worker is running, and will go on running when they are idle.
pub fn served_agents(project: &Project) -> Result<BTreeSet<AgentName>> {
    let folder = project.workers_dir();
    let mut agents = BTreeSet::new();
    for file in store::list(&folder)?.iter().filter(|file| !store::is_temporary(&file.name)) {
        match store::load::<Record>(&file.path(&folder)) {
            Ok(Some(record)) if record.process.is_alive() => agents.extend(record.agents),
            _ => drop(store::remove(&file.path(&folder))?),
        }
    }
    Ok(agents)
}

/// How many more tasks the agent could start now. `None` if it is resting, or no run may start.
pub fn free_slots(agent: &Agent, now: Time) -> Result<Option<usize>> {
    let project = &agent.project;
    let is_resting = Backoff::of(agent).is_some_and(|backoff| backoff.lasts_at(now)) || agent.unpriced_file().exists();
    if is_resting || limits::require_no_halt(project).is_err() || limits::spent_budget(project, now)?.is_some() {
        return Ok(None);
    }
    let tasks = Tasks::read(agent, now)?;
    let takes_a_slot = |mail| {
        let task = tasks.task(mail);
        (!task.is_news() && matches!(task.state.status(), Status::Queued | Status::Running)).then_some(())
    };
    let busy =
        tasks.mail.scan(&[Folder::Inbox], Select::Named(&|name| !name.contains("_notification_")), takes_a_slot)?;
    Ok(Some(WorkSettings::of(agent)?.parallel.saturating_sub(busy.len())))
}
