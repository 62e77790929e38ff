//! Where agents and their messages stand.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::desk::{self, Desk};
use crate::{
    claim::{
        chief,
        claims::{self, Claim},
    },
    error::Result,
    mailbox::{
        find::{Folder, FullMessage, Mailboxes, MessageFile, Sieve},
        intake::message_files,
        summary::Summary,
        thread::{self, Copies, Review},
    },
    name::{AgentName, ProjectName},
    time::Time,
    word::words,
    workspace::{Agent, Project, Runtime, card::Identity, status},
};

const LATEST: usize = 8;

words! {
    /// `gone` is a message that its recipient deleted, or never got.
    pub enum Standing { Pending = "pending", Taken = "taken", Paused = "paused", Archived = "archived", Gone = "gone" }
}

words! {
    pub enum Activity { Working = "working", Waiting = "waiting", Idle = "idle", Busy = "busy", Offline = "offline" }
}

impl Desk {
    fn standing(&self, mail: &MessageFile, now: Time) -> Standing {
        match (self.lease(mail, now), self.record(mail)) {
            _ if mail.folder == Folder::Archive => Standing::Archived,
            (_, Some(stored)) if desk::is_paused(&stored.record) => Standing::Paused,
            (Some(lease), _) if lease.set_aside.is_some() => Standing::Paused,
            (Some(_), _) => Standing::Taken,
            _ => Standing::Pending,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Thread {
    pub conversation_id: Option<String>,
    pub review: Option<Review>,
    pub messages: Vec<Step>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Step {
    #[serde(flatten)]
    pub message: FullMessage,
    /// By recipient.
    pub status: BTreeMap<String, Standing>,
}

pub fn thread(project: &Project, post: &Mailboxes, typed: &str, now: Time) -> Result<Thread> {
    let thread = thread::around(post, post.find(typed, Folder::EVERY)?)?;
    let receives =
        |agent: &Agent| thread.iter().flatten().any(|mail| mail.folder != Folder::Outbox && mail.owner == *agent);
    let desks = project.agents()?.iter().filter(|agent| receives(agent)).map(Desk::read).collect::<Result<Vec<_>>>()?;
    let step = |copies: &Copies| {
        let standing = |name: &str| {
            let mail = copies.iter().find(|mail| mail.folder != Folder::Outbox && *mail.owner.name == *name)?;
            Some(desks.iter().find(|desk| desk.agent == mail.owner)?.standing(mail, now))
        };
        let message = copies[0].in_full();
        let status = message.to.iter().map(|name| (name.clone(), standing(name).unwrap_or(Standing::Gone))).collect();
        Step { message, status }
    };
    Ok(Thread {
        conversation_id: thread.iter().find_map(|copies| copies[0].message.conversation_id()).map(Into::into),
        review: Review::of(&thread),
        messages: thread.iter().map(step).collect(),
    })
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Fleet {
    pub project: ProjectName,
    pub agents: Vec<Member>,
    /// The latest, oldest first.
    pub messages: Vec<Recent>,
    pub claims: Vec<Claim>,
    /// Null unless a lease is live.
    pub chief: Option<chief::Status>,
    /// Why the claims or the lease cannot be shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Member {
    pub agent: AgentName,
    pub runtime: Option<Runtime>,
    pub state: Activity,
    pub current_task_id: Option<String>,
    pub current_task: Option<String>,
    /// The files in its inbox that are not taken.
    pub backlog: usize,
    pub paused: usize,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Recent {
    #[serde(flatten)]
    pub summary: Summary,
    pub to: String,
    pub created_at_utc: Time,
}

fn member(agent: &Agent, inbox: &[MessageFile], now: Time) -> Result<Member> {
    let (desk, said) = (Desk::read(agent)?, status::Status::read(agent).ok().flatten());
    let count = |standing| inbox.iter().filter(|mail| desk.standing(mail, now) == standing).count();
    let (current_task_id, paused) = (desk.active_task(inbox, now)?, count(Standing::Paused));
    let subject = inbox.iter().find(|mail| Some(mail.id()) == current_task_id).and_then(|mail| mail.message.subject());
    let state = match said.as_ref().map(|said| said.status) {
        _ if current_task_id.is_some() => Activity::Working,
        Some(status::Availability::Offline) => Activity::Offline,
        Some(status::Availability::Busy) => Activity::Busy,
        _ if paused > 0 => Activity::Waiting,
        _ => Activity::Idle,
    };
    Ok(Member {
        agent: agent.name.clone(),
        runtime: Identity::guess(agent).runtime(),
        state,
        current_task: subject
            .map(Into::into)
            .or(said.and_then(|said| said.current_task).filter(|task| !task.is_empty())),
        current_task_id,
        backlog: message_files(&agent.inbox())?.len().saturating_sub(count(Standing::Taken)),
        paused,
    })
}

pub fn fleet(project: &Project, viewer: Option<AgentName>, now: Time) -> Result<Fleet> {
    let post = Mailboxes::of_project(project, viewer, now)?;
    let waiting = post.messages(&[Folder::Inbox], &Sieve::OPEN)?;
    let (mut agents, mut names) = (Vec::new(), Vec::new());
    for agent in project.agents()? {
        let inbox = waiting.chunk_by(|one, next| one.owner.name == next.owner.name).find(|mail| mail[0].owner == agent);
        agents.push(member(&agent, inbox.unwrap_or_default(), now)?);
        for folder in [agent.inbox(), agent.archive(), agent.outbox()] {
            names.extend(message_files(&folder)?.into_iter().rev().take(LATEST).map(|file| file.path(&folder)));
        }
    }
    let latest = thread::in_order(post.scan(
        Folder::EVERY,
        |path| names.iter().any(|name| name.as_os_str() == path.as_os_str()),
        &Sieve::OPEN,
    )?);
    let recent = |copies: &Copies| Recent {
        summary: copies[0].summary(),
        to: copies[0].message.recipients().join(","),
        created_at_utc: copies[0].created(),
    };
    let messages = latest[latest.len().saturating_sub(LATEST)..].iter().map(recent).collect();
    let mut warnings = Vec::new();
    let claims = claims::list(project, now).map_err(|error| warnings.push(error.message)).unwrap_or_default();
    let chief = chief::status(project, now).map_err(|error| warnings.push(error.message)).ok();
    let chief = chief.filter(|lease| lease.state == chief::State::Live);
    Ok(Fleet { project: project.name.clone(), agents, messages, claims, chief, warnings })
}
