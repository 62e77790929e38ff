//! Giving a task that has not started a new text. It keeps its id, and meets the gate anew.

use std::collections::BTreeMap;

use serde_json::json;

use super::{
    Task, Tasks, delivery,
    locate::Found,
    reassign::{self, Assigned},
    write,
};
use crate::{
    base::{
        env::Env,
        error::{Error, Result, fail},
        store::{self, Lock},
        time::Time,
        word::Word,
    },
    fleet::{
        lifecycle::{BoardEvent, InboxEvent, Planned, WorkRecord},
        plan::{
            Written,
            board::{Board, Editing},
            compose::{self, Addressee},
        },
    },
    protocol::{
        config::project::ProjectSettings,
        mailbox::{Folder, MessageFile},
        message::{Kind, Priority},
        profile,
        settings::Tier,
        workspace::{Project, actor::Actor},
    },
};

/// The board, and the inboxes of some agents, none of whom can take a task while this lasts.
pub struct Standstill<'a> {
    project: &'a Project,
    pub board: Editing<'a>,
    inboxes: Vec<(Lock, Tasks)>,
    /// The ids of the tasks that are to be taken out of an inbox.
    recalled: Vec<String>,
}

fn has_started(task: &Task) -> Result<bool> {
    let was_taken =
        task.lease.is_some() || task.record().is_some_and(|record| record.has_run() || record.was_auto_accepted());
    let work = WorkRecord::read(&task.mail.owner.project, &task.id)?;
    Ok(was_taken || work.run.is_some() || work.unfinished.is_some() || task.writes(InboxEvent::Recall).is_err())
}

impl<'a> Standstill<'a> {
    pub fn of(project: &'a Project) -> Result<Self> {
        let mut agents = project.local_agents()?;
        agents.sort_by_key(|agent| agent.leases_dir());
        let inboxes = agents.iter().map(write::lock).collect::<Result<_>>()?;
        Ok(Self { project, board: Board::edit(project)?, inboxes, recalled: Vec::new() })
    }

    /// For a plan that has no tasks yet.
    pub fn of_board(project: &'a Project) -> Result<Self> {
        Ok(Self { project, board: Board::edit(project)?, inboxes: Vec::new(), recalled: Vec::new() })
    }

    fn in_inbox(&self, id: &str) -> Option<(&Tasks, Task)> {
        let with_it =
            |(_, tasks): &(Lock, Tasks)| tasks.mail.find(id, &[Folder::Inbox]).ok().filter(|mail| mail.id() == id);
        self.inboxes.iter().find_map(|inbox| Some((&inbox.1, inbox.1.task(with_it(inbox)?))))
    }

    /// The task as it is, unless it has started or ended.
    pub fn unstarted(&self, id: &str) -> Result<Option<Planned>> {
        let on_board = self.board.get(id);
        if let Some(planned) = on_board.filter(|planned| !planned.is_delivered && planned.recall_from.is_none()) {
            // One that has gone back to its pool may have work.
            let work = WorkRecord::read(self.project, id)?;
            return Ok((work.run.is_none() && work.unfinished.is_none()).then(|| planned.clone()));
        }
        match self.in_inbox(id) {
            Some((_, task)) if !has_started(&task)? => {
                Ok(Some(on_board.cloned().unwrap_or(Planned::of_mail(&task.mail))))
            }
            _ => Ok(None),
        }
    }

    /// Returns what the board is to have of a task that was `earlier`, and is now `new`.
    pub fn replace(&mut self, earlier: Planned, new: Planned) -> Result<Planned> {
        let id = earlier.id.clone();
        self.board.keep(vec![earlier]);
        self.board.apply(&id, BoardEvent::Edited(Box::new(new)))?;
        let edited = self.board.get(&id).cloned().ok_or_else(|| fail!("{id} has left the board"))?;
        self.recalled.extend(edited.recall_from.is_some().then_some(id));
        Ok(edited)
    }

    /// Adds the texts at one stroke, and then takes the old ones back. If that is cut short, the next command does it.
    pub fn commit(mut self, name: &str, tasks: Vec<(Planned, Written)>, env: &Env) -> Result<()> {
        self.board.add(name, BTreeMap::new(), tasks)?;
        for id in std::mem::take(&mut self.recalled) {
            if let Some((tasks, task)) = self.in_inbox(&id) {
                delivery::take_back(tasks, &task, env)?;
            }
            self.board.apply(&id, BoardEvent::Recalled)?;
        }
        self.board.save()
    }
}

/// Each is `None` where it stays as it is.
#[derive(Default, PartialEq)]
pub struct Amendments {
    pub subject: Option<String>,
    pub body: Option<String>,
    pub profile: Option<String>,
    pub priority: Option<Priority>,
    pub tier: Option<Tier>,
}

impl Amendments {
    /// A body that only repeated the subject follows that. Its profile stays, unless another is given.
    fn body_for(&self, mail: &MessageFile, settings: &ProjectSettings) -> Result<String> {
        let (lines, block) = profile::locate(mail.message.body());
        let old_words = [&lines[..block.start], &lines[block.end..]].concat().join("\n");
        let follows_subject = old_words.trim() == mail.summary().subject;
        let words = self.body.clone().or(self.subject.clone().filter(|_| follows_subject)).unwrap_or(old_words);
        if self.profile.is_none() && !block.is_empty() && profile::locate(&words).1.is_empty() {
            return Ok(format!("{}\n\n{}\n", words.trim_end(), lines[block].join("\n").trim_end()));
        }
        let priority = self.priority.unwrap_or(mail.message.priority());
        compose::with_profile(&words, self.profile.as_deref(), priority, settings).map_err(Error::usage)
    }
}

pub fn edit(project: &Project, typed: &str, amendments: &Amendments, actor: &Actor, env: &Env) -> Result<Assigned> {
    let now = Time::now();
    let id = Found::in_project(project, typed, now)?.id().to_owned();
    let mut standstill = Standstill::of(project)?;
    let found = Found::in_project(project, &id, now)?;
    found.require_sender_or_person(actor)?;
    let earlier = standstill.unstarted(&id)?.ok_or_else(|| {
        fail!("{id} has started or ended, so it is not edited").hint("`oacp task tell` reaches its agent").refused()
    })?;
    let (mail, sender) = reassign::original(project, found, now)?;
    if mail.message.recipients().len() != 1 || earlier.kind == Kind::ReviewRequest {
        return Err(fail!("{id} is a broadcast or a review, which cannot be edited")
            .hint("run `oacp task cancel ID`, and add it again")
            .refused());
    }
    let to = Addressee { agents: earlier.agents.clone(), pool: earlier.pool.clone() };
    let new = Planned {
        subject: amendments.subject.clone().unwrap_or(earlier.subject.clone()),
        priority: amendments.priority.unwrap_or(earlier.priority),
        tier: amendments.tier.or(earlier.tier),
        holder: to.holder(),
        ..earlier.clone()
    };
    let body = amendments.body_for(&mail, &ProjectSettings::of(project)?)?;
    let fields = [("subject", &*new.subject), ("priority", new.priority.as_str()), ("body", &body)];
    let texts = sender.amend(&mail.file.bytes, &fields, &to)?;
    let edited = standstill.replace(earlier, new)?;
    let assigned = Assigned::from(&edited);
    // The same edit, made again after a kill, finds its own texts there.
    let name = format!("edit-{id}-{:.12}", store::sha256(json!(texts).to_string().as_bytes()));
    standstill.commit(&name, vec![(edited, texts)], env)?;
    Ok(assigned)
}
