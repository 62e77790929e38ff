//! What each agent of a project is doing.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{limits, load::Tasks};
use crate::{
    base::{
        error::Result,
        name::{AgentName, ProjectName},
        store::{self, FolderWatcher},
        time::Time,
        word::words,
    },
    fleet::{
        lifecycle::{Planned, Status},
        plan::board::Board,
    },
    guard::claim::{
        chief,
        claims::{self, Claim},
    },
    protocol::{
        mailbox::{
            Folder, Mailboxes, Select,
            summary::Summary,
            thread::{self, Copies},
        },
        workspace::{Agent, Project, RuntimeName, status},
    },
    runtime::Runtime,
};

const LATEST: usize = 8;

words! {
    pub enum Activity { Working = "working", Waiting = "waiting", Idle = "idle", Busy = "busy", Offline = "offline" }
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Fleet {
    pub project: ProjectName,
    /// The folder of the project's memory.
    pub memory_dir: PathBuf,
    pub agents: Vec<Member>,
    /// The latest, oldest first.
    pub messages: Vec<Recent>,
    /// The tasks that are in no inbox yet: for a pool, or waiting for others.
    pub planned: Vec<Upcoming>,
    /// Null unless `oacp halt` is in force.
    pub halted: Option<String>,
    pub claims: Vec<Claim>,
    /// Null unless a lease is live.
    pub chief: Option<chief::Status>,
    /// Why an agent, the claims or the lease cannot be shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Member {
    pub agent: AgentName,
    pub runtime: Option<RuntimeName>,
    pub state: Activity,
    pub current_task_id: Option<String>,
    pub current_task: Option<String>,
    /// The files in its inbox that are not taken.
    pub backlog: usize,
    pub paused: usize,
    pub stalled: usize,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Recent {
    #[serde(flatten)]
    pub summary: Summary,
    pub to: String,
    pub created_at_utc: Time,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Upcoming {
    pub id: String,
    pub subject: String,
    pub to: String,
    pub waiting_for: Vec<String>,
}

fn member(agent: &Agent, seen: &Mailboxes, now: Time) -> Result<Member> {
    let (tasks, said) = (Tasks::read(agent, now)?, status::Status::read(agent).ok().flatten());
    let inbox = tasks.each(Folder::Inbox, |task| {
        let is_shown = || !task.mail.is_held && seen.check_viewer(&task.mail).is_ok();
        let subject = || task.mail.message.subject().filter(|_| is_shown()).map(String::from);
        Some((task.state.status(), task.holds_agent(now).then(|| Box::new((task.id.clone(), subject())))))
    })?;
    let count = |wanted| inbox.iter().filter(|(status, _)| *status == wanted).count();
    let (id, subject) = inbox.iter().find_map(|(_, held)| held.as_deref().cloned()).unzip();
    let (current_task_id, paused) = (tasks.active(id, |_| true), count(Status::Paused));
    let state = match said.as_ref().map(|said| said.status) {
        _ if current_task_id.is_some() => Activity::Working,
        Some(status::Availability::Offline) => Activity::Offline,
        Some(status::Availability::Busy) => Activity::Busy,
        _ if paused > 0 => Activity::Waiting,
        _ => Activity::Idle,
    };
    Ok(Member {
        agent: agent.name.clone(),
        runtime: Runtime::of_agent(agent).map(Runtime::name),
        state,
        current_task: subject.flatten().or(said.and_then(|said| said.current_task).filter(|task| !task.is_empty())),
        current_task_id,
        backlog: store::list_yaml(&agent.inbox())?
            .len()
            .saturating_sub(count(Status::Running) + count(Status::InReview) + count(Status::Proposed)),
        paused,
        stalled: count(Status::Stalled),
    })
}

pub fn fleet(project: &Project, viewer: Option<AgentName>, now: Time) -> Result<Fleet> {
    let seen = Mailboxes::of_project(project, viewer, now)?;
    let mut warnings = Vec::new();
    let agents = project.each_agent(&mut warnings, |agent| member(agent, &seen, now))?;
    let latest = thread::in_order(seen.scan(Folder::EVERY, Select::Last(LATEST), Some)?);
    let recent = |copies: &Copies| Recent {
        summary: copies[0].summary(),
        to: copies[0].message.recipients().join(","),
        created_at_utc: copies[0].created(),
    };
    let messages = latest[latest.len().saturating_sub(LATEST)..].iter().map(recent).collect();
    let claims = claims::list(project, now).map_err(|error| warnings.push(error.message)).unwrap_or_default();
    let chief = chief::status(project, now).map_err(|error| warnings.push(error.message)).ok();
    let chief = chief.filter(|lease| lease.state == chief::State::Live);
    let board = Board::read(project).map_err(|error| warnings.push(error.message)).unwrap_or_default();
    let upcoming = |planned: &Planned| Upcoming {
        id: planned.id.clone(),
        subject: planned.subject.clone(),
        to: planned.addressee(),
        waiting_for: planned.waiting_for.clone(),
    };
    Ok(Fleet {
        planned: board.tasks().filter(|planned| !planned.is_delivered).map(upcoming).collect(),
        halted: limits::require_no_halt(project).err().map(|error| error.message),
        project: project.name.clone(),
        memory_dir: project.memory_dir(),
        agents,
        messages,
        claims,
        chief,
        warnings,
    })
}

/// Wakes when the fleet may have changed.
pub fn watcher(project: &Project) -> Result<FolderWatcher> {
    let folders = |agent: Agent| [agent.inbox(), agent.audit_dir(), agent.leases_dir(), agent.root];
    Ok(FolderWatcher::on(project.agents()?.into_iter().flat_map(folders).chain([
        project.state_dir(),
        project.root.clone(),
        project.tasks_dir(),
        project.open_work_dir(),
    ])))
}
