//! Mail for agents that live elsewhere. It waits in their inboxes here, and is archived on their machine's receipt.

use std::{collections::BTreeMap, path::PathBuf};

use super::{
    cache::{AT_ONCE, Cache},
    manifest::{MailEntry, Manifest},
};
use crate::{
    base::{
        error::Result,
        git::CommitId,
        name::{AgentName, MachineName, ProjectName},
        store,
        time::Time,
    },
    fleet::{
        lifecycle::{RemoteTask, WorkEvent, WorkRecord},
        task::Tasks,
    },
    protocol::{
        message::Message,
        workspace::{Agent, Project, elsewhere::Elsewhere},
    },
};

/// The most that one machine is offered at a time. The rest follows as receipts come.
const MOST_MESSAGES: usize = 20_000;
const MOST_BYTES: usize = 128 << 20;

/// How many messages wait for each machine's receipt.
pub fn unsent(projects: &[Project]) -> Result<BTreeMap<MachineName, usize>> {
    let mut counts = BTreeMap::new();
    for project in projects {
        for (name, machine) in Elsewhere::read(project)?.agents {
            *counts.entry(machine).or_default() += store::list_yaml(&project.agent(name).inbox())?.len();
        }
    }
    Ok(counts)
}

/// For a task that its machine will never take, and so never tell of. Returns whether it is cancelled.
pub fn withdraw_if_cancelled(agent: &Agent, id: &str) -> Result<bool> {
    let is_cancelled =
        WorkRecord::read(&agent.project, id)?.remote.get(&agent.name).is_some_and(|it| it.cancel.is_some());
    if is_cancelled {
        WorkRecord::apply(&agent.project, id, WorkEvent::NeverTaken(agent.name.clone()))?;
    }
    Ok(is_cancelled)
}

/// Ends the tasks that an agent who moves has received on its old machine, which will not be heard of them again.
pub fn leave_behind(agent: &Agent, old: &MachineName) -> Result<()> {
    let (project, tasks) = (&agent.project, Tasks::read(agent, Time::now())?);
    for work in
        WorkRecord::open(project)?.iter().filter(|it| it.remote.get(&agent.name).is_some_and(RemoteTask::is_awaited))
    {
        let is_unsent = tasks.with_id(&work.id).is_some_and(|task| task.mail.path.parent() == Some(&agent.inbox()));
        let event = WorkEvent::AgentMoved { agent: agent.name.clone(), from: old.clone(), was_received: !is_unsent };
        WorkRecord::apply(project, &work.id, event)?;
    }
    Ok(())
}

/// Gives a home that was restored from an old copy the mail and the cancellations that its own branch still offers.
pub fn catch_up(
    projects: &[Project],
    own: &Manifest,
    cache: &Cache,
    tip: &CommitId,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let blobs = cache.files(tip)?;
    for (machine, section) in &own.contents.to {
        let reader = own.contents.readers.get(machine);
        let living_there = |project: &ProjectName, name: &AgentName| {
            let agent = projects.iter().find(|it| it.name == *project)?.agent(name.clone());
            agent.machine().is_ok_and(|place| place.as_ref() == Some(machine)).then_some(agent)
        };
        for some in section.mail.chunks(AT_ONCE) {
            let mut lost = Vec::new();
            for entry in some {
                let Some((agent, blob)) = living_there(&entry.project, &entry.to).zip(blobs.get(
                    reader,
                    &entry.sha256,
                    store::MAX_FILE_BYTES,
                )) else {
                    warnings.push(format!(
                        "mail for {} on {machine}, from after this home was copied, must be sent again",
                        entry.to
                    ));
                    continue;
                };
                let has_it = |folder: PathBuf| {
                    store::read(&folder.join(&entry.file))
                        .is_ok_and(|it| it.is_some_and(|it| it.sha256() == entry.sha256))
                };
                if !has_it(agent.inbox()) && !has_it(agent.archive()) {
                    let path = Some(agent.inbox().join(entry.name())).filter(|path| !path.exists());
                    lost.push((path.unwrap_or(agent.inbox().join(format!("{}.yaml", entry.key()))), blob));
                }
            }
            let texts = cache.read(&lost.iter().map(|(_, blob)| *blob).collect::<Vec<_>>())?;
            let texts: Vec<_> = texts.iter().map(|bytes| String::from_utf8_lossy(bytes)).collect();
            store::create_all(
                &lost.into_iter().zip(&texts).map(|((path, _), text)| (path, &**text)).collect::<Vec<_>>(),
            )?;
        }
        for ask in &section.asks {
            if let Some(reason) = ask.cancel.clone()
                && let Some(agent) = living_there(&ask.project, &ask.to)
            {
                let event = WorkEvent::CancelledAway { agent: agent.name, sha256: ask.sha256.clone(), reason };
                WorkRecord::apply(&agent.project, &ask.id, event)?;
            }
        }
    }
    Ok(())
}

/// A message that waits in the inbox of an agent elsewhere.
pub struct Letter {
    pub agent: Agent,
    pub path: PathBuf,
    pub entry: MailEntry,
    pub text: String,
    pub message: Message,
}

impl Letter {
    /// Only mail of this machine's own agents leaves, and never what a link leads to.
    fn read(agent: &Agent, name: &str, elsewhere: &Elsewhere) -> Option<Self> {
        let path = Some(agent.inbox().join(name)).filter(|path| !path.is_symlink())?;
        let text = String::from_utf8(store::read(&path).ok()??.bytes).ok()?;
        let message = Message::parse(text.as_bytes()).ok().filter(Message::is_whole)?;
        if elsewhere.agents.contains_key(&message.sender()?.parse().ok()?) {
            return None;
        }
        let sha256 = store::sha256(text.as_bytes());
        let entry =
            MailEntry { project: agent.project.name.clone(), to: agent.name.clone(), file: name.into(), sha256 };
        Some(Self { agent: agent.clone(), path, entry, text, message })
    }

    /// Its id, if it starts work.
    pub fn task(&self) -> Option<&str> {
        self.message.kind().filter(|kind| kind.starts_work()).and(self.message.id())
    }

    pub fn archive(&self) -> Result<()> {
        let same_name = self.agent.archive().join(&self.entry.file);
        let unique = self.agent.archive().join(format!("{}.yaml", self.entry.key()));
        let has_it =
            || store::read(&same_name).is_ok_and(|file| file.is_some_and(|it| it.sha256() == self.entry.sha256));
        if !store::move_new(&self.path, &same_name)? && (has_it() || !store::move_new(&self.path, &unique)?) {
            store::remove(&self.path)?;
        }
        Ok(())
    }
}

/// As much of a project's mail for a machine as it is offered at a time.
pub fn letters(project: &Project, machine: &MachineName, warnings: &mut Vec<String>) -> Result<Vec<Letter>> {
    let elsewhere = Elsewhere::read(project)?;
    let mut letters = Vec::new();
    let mut bytes = 0;
    for (name, _) in elsewhere.agents.iter().filter(|(_, place)| *place == machine) {
        let agent = project.agent(name.clone());
        for file in store::list_yaml(&agent.inbox())? {
            if letters.len() >= MOST_MESSAGES || bytes >= MOST_BYTES {
                return Ok(letters);
            }
            match Letter::read(&agent, &file.name, &elsewhere) {
                Some(letter) => {
                    bytes += letter.text.len();
                    letters.push(letter);
                }
                None => warnings.push(format!(
                    "{} is not sent, since it is no message from an agent of this machine",
                    file.path(&agent.inbox()).display()
                )),
            }
        }
    }
    Ok(letters)
}
