//! Adding tasks, handing one to another agent, and trying one again.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{composing::earlier_prerequisite, load::Task, locate::Found};
use crate::{
    base::{
        error::{Result, fail},
        store,
        time::Time,
    },
    fleet::{
        lifecycle::{
            BoardEvent, Ending, FixedMerge, InboxEvent, ObstacleKind, Planned, Refusal, State, WorkEvent, WorkRecord,
        },
        plan::{
            board::{self, Board},
            compose::{Addressee, Sender},
            plan_record::PlanRecord,
        },
    },
    protocol::{
        config::project::ProjectSettings,
        mailbox::MessageFile,
        message::{Draft, Kind},
        workspace::{Project, actor::Actor},
    },
};

/// A task's message and its sender, who signs again only what it is known to have written.
pub(super) fn original(project: &Project, found: Found, now: Time) -> Result<(MessageFile, Sender)> {
    let sender = Sender::of(project.agent(found.sender().parse()?).existing()?)?;
    match found {
        Found::Planned(planned) | Found::Cancelled(planned) => {
            Ok((planned.mail(&project.agent(planned.agents[0].clone()), now)?, sender))
        }
        Found::Received(task) => {
            let Task { mail, .. } = *task;
            let is_own = store::read(&sender.agent.outbox().join(mail.name()))?
                .is_some_and(|own| own.bytes == mail.file.bytes)
                || mail.auth.as_ref().is_some_and(|auth| auth.verified_signer.is_some());
            Ok((mail, if is_own { sender } else { sender.unsigned() }))
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Assigned {
    pub id: String,
    /// The agent or the pool.
    pub to: String,
    pub waiting_for: Vec<String>,
}

impl From<&Planned> for Assigned {
    fn from(planned: &Planned) -> Self {
        Self { id: planned.id.clone(), to: planned.addressee(), waiting_for: planned.waiting_for.clone() }
    }
}

/// The task keeps its id. The caller then settles the board, which carries this out.
pub fn move_to(project: &Project, typed: &str, name: &str, actor: &Actor, now: Time) -> Result<Assigned> {
    let (found, to) =
        (Found::in_project(project, typed, now)?, Addressee::named(name, project, &ProjectSettings::of(project)?)?);
    found.require_sender_or_person(actor)?;
    let as_mail = match &found {
        Found::Cancelled(planned) => {
            return Err(fail!("{} was cancelled", planned.id)
                .hint("`oacp task retry --to` makes a new task of it")
                .refused());
        }
        Found::Received(task)
            if task.mail.message.recipients().len() > 1 || task.mail.message.kind() == Some(Kind::ReviewRequest) =>
        {
            return Err(fail!("{} is a broadcast or a review, which cannot be moved", task.id)
                .hint("run `oacp task cancel ID`, and add it again")
                .refused());
        }
        Found::Received(task) => task.writes(InboxEvent::Recall).map(|_| Planned::of_mail(&task.mail))?,
        Found::Planned(planned) => planned.clone(),
    };
    let (mail, sender) = original(project, found, now)?;
    let texts = sender.readdress(&mail.file.bytes, &to)?;
    let id = as_mail.id.clone();
    let mut board = Board::edit(project)?;
    if as_mail.is_delivered {
        board.keep(vec![as_mail]);
    }
    let planned = board.get(&id).ok_or_else(|| fail!("{id} was delivered just now").hint("run the command again"))?;
    if planned.addressee() == name.trim() && planned.agents == to.agents {
        return Ok(planned.into());
    }
    board.apply(&id, BoardEvent::Moved { agents: to.agents, pool: to.pool })?;
    let moved = board.get(&id).cloned().ok_or_else(|| Refusal::Absent.of(&id))?;
    let assigned = Assigned::from(&moved);
    board.add(&name_of_a_move(), BTreeMap::new(), vec![(moved, texts)])?;
    Ok(assigned)
}

/// Of the batch with the new texts.
pub(super) fn name_of_a_move() -> String {
    format!("move {}", uuid::Uuid::from_bytes(rand::random()))
}

/// Addresses a pool's tasks that nobody has to the agents that it has now. A review stays with those who were asked.
pub fn follow_pool(project: &Project, name: &str, now: Time) -> Result<()> {
    let settings = ProjectSettings::of(project)?;
    let Some(agents) = settings.pool(name).filter(|agents| !agents.is_empty()) else { return Ok(()) };
    let is_behind = |planned: &&Planned| {
        planned.pool.as_deref() == Some(name)
            && planned.holder.is_none()
            && planned.kind != Kind::ReviewRequest
            && planned.agents != agents
    };
    if !Board::read(project)?.tasks().any(|planned| is_behind(&planned)) {
        return Ok(());
    }
    let to = Addressee::named(name, project, &settings)?;
    let mut board = Board::edit(project)?;
    let behind: Vec<Planned> = board.tasks().filter(is_behind).cloned().collect();
    let mut readdressed = Vec::new();
    for planned in behind {
        let id = planned.id.clone();
        let (mail, sender) = original(project, Found::Planned(planned), now)?;
        let texts = sender.readdress(&mail.file.bytes, &to)?;
        board.apply(&id, BoardEvent::PoolChanged(to.agents.clone()))?;
        readdressed.extend(board.get(&id).cloned().map(|planned| (planned, texts)));
    }
    board.add(&name_of_a_move(), BTreeMap::new(), readdressed)
}

/// A new task in place of one that ended badly, or one that makes work mergeable. Asking again gives the same.
pub fn retry(project: &Project, typed: &str, to: Option<&str>, actor: &Actor, now: Time) -> Result<Assigned> {
    let found = Found::in_project(project, typed, now)?;
    found.require_sender_or_person(actor)?;
    let work = WorkRecord::read(project, found.id())?;
    let settings = ProjectSettings::of(project)?;
    let name = format!("retry {}", found.id());
    let obstacle =
        work.obstacle.as_ref().filter(|obstacle| matches!(obstacle.kind, ObstacleKind::Conflict | ObstacleKind::Check));
    let old = match &found {
        Found::Cancelled(planned) => planned.clone(),
        Found::Received(task) if !task.is_news() => match task.state {
            State::Ended(ending) if ending != Ending::Done || obstacle.is_some() || work.retried_as.is_some() => {
                let known = Planned {
                    after: work.after.clone(),
                    tier: work.tier,
                    job: work.job.clone(),
                    files: work.declared_files.clone(),
                    pool: if obstacle.is_none() { work.pool.clone() } else { None },
                    ..Planned::of_mail(&task.mail)
                };
                Board::read(project)?.get(&task.id).filter(|planned| planned.batch.is_some()).cloned().unwrap_or(known)
            }
            state => {
                return Err(fail!(
                    "{} is {}, and only a failed, declined or cancelled task is tried again",
                    task.id,
                    state.status()
                )
                .hint("`oacp task add` adds another")
                .refused());
            }
        },
        _ => {
            return Err(fail!("{} has not ended, or is no task", found.id())
                .hint("`oacp task move` hands on one that has not started")
                .refused());
        }
    };
    let to = Addressee::named(to.unwrap_or(&old.addressee()), project, &settings)?;
    let (mail, sender) = original(project, found, now)?;
    let subject = if obstacle.is_some() { format!("Make it merge: {}", old.subject) } else { old.subject.clone() };
    let mut draft =
        Draft::new(sender.agent.name.clone(), to.agents[0].clone(), old.kind, &subject, mail.message.body().into());
    if let Some(commit) = obstacle.and(work.commit.as_ref()) {
        let task = format!(
            "The work below is done, in commit {commit}, but no longer fits the base branch. Bring the two together, and keep what each meant."
        );
        draft.body = format!("{task}\n\n{}", draft.body);
    }
    draft.priority = old.priority;
    draft.conversation_id = sender.conversations(1, now)?.next();
    let mut awaited = Vec::new();
    let mut after = Vec::new();
    // Work that is only to be merged already holds that of its prerequisites.
    if obstacle.is_none() {
        for id in &old.after {
            let Some((id, planned)) = earlier_prerequisite(project, id, now)? else { continue };
            after.push(id);
            awaited.extend(planned);
        }
    }
    let identifiers = draft.identify(now, rand::random());
    let (mut planned, texts) = sender.write(draft, &identifiers, to, after)?;
    planned.tier = old.tier;
    planned.files.clone_from(&old.files);
    // Work that does not merge needs an agent's judgement.
    planned.job = old.job.clone().filter(|_| obstacle.is_none());
    let mut assigned = Assigned::from(&planned);
    let mut board = Board::edit(project)?;
    if let Some(mut ids) = board::added(project, &name)? {
        assigned.id = ids.remove("").unwrap_or_default();
        assigned.to = match Found::in_project(project, &assigned.id, now) {
            Ok(Found::Planned(planned) | Found::Cancelled(planned)) => planned.addressee(),
            Ok(Found::Received(task)) => task.mail.owner.name.to_string(),
            Err(_) => assigned.to,
        };
    } else {
        let own_merge = obstacle.map(|obstacle| FixedMerge { id: work.id.clone(), reason: obstacle.reason.clone() });
        if let Some(fixed) = own_merge.or(work.fixes_merge_of.clone()) {
            WorkRecord::apply(project, &planned.id, WorkEvent::AddedToFix(fixed))?;
        }
        if let Some(issue) = work.issue.clone() {
            WorkRecord::apply(project, &planned.id, WorkEvent::FromIssue(issue))?;
        }
        if work.depth > 0 {
            WorkRecord::apply(project, &planned.id, WorkEvent::Descended(work.depth))?;
        }
        board.keep(awaited);
        let retried = BoardEvent::PrerequisiteRetried { old: old.id.clone(), new: planned.id.clone() };
        board.tell_dependants(&old.id, &retried)?;
        board.add(&name, [(String::new(), planned.id.clone())].into(), vec![(planned, texts)])?;
    }
    if obstacle.is_none() {
        PlanRecord::follow_retry(project, &old.id, &assigned.id)?;
    }
    WorkRecord::apply(project, &old.id, WorkEvent::Retried(assigned.id.clone()))?;
    Ok(assigned)
}
