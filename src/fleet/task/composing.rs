//! Turning the steps of a plan into tasks that are written and signed.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::locate::Found;
use crate::{
    base::{
        error::{Error, Result, fail},
        time::Time,
    },
    fleet::{
        lifecycle::{Ending, Job, Planned, State, WorkRecord},
        plan::{
            Written,
            board::{self, Board, Editing},
            compose::{self, Addressee, Sender},
            file::Step,
        },
    },
    protocol::{
        config::project::ProjectSettings,
        message::{Draft, Identifiers, Kind},
        workspace::Project,
    },
};

/// The task that `typed` names, or the one that took its place. The board gets it if it lacks it.
fn prerequisite(project: &Project, typed: &str, now: Time) -> Result<(String, Option<Planned>)> {
    let found = Found::in_project(project, typed, now)?;
    let is_done = matches!(&found, Found::Received(task) if task.state == State::Ended(Ending::Done));
    match (WorkRecord::read(project, found.id())?, found) {
        (WorkRecord { retried_as: Some(next), is_given_up, .. }, _) if is_given_up || !is_done => {
            prerequisite(project, &next, now)
        }
        (_, Found::Received(task)) if task.is_news() => {
            Err(fail!("{} is news, not a task, so nothing can wait for it", task.id))
        }
        (work, Found::Received(task)) => Ok((work.id, Some(Planned::of_mail(&task.mail)))),
        (work, _) => Ok((work.id, None)),
    }
}

/// The same for a task that is tried again. `None` only if the prerequisite is so old that it has been pruned.
pub(super) fn earlier_prerequisite(
    project: &Project,
    id: &str,
    now: Time,
) -> Result<Option<(String, Option<Planned>)>> {
    if Found::if_any(project, id, now)?.is_none() {
        return Ok(None);
    }
    prerequisite(project, id, now).map(Some)
}

/// Writes tasks, each after its prerequisites. Nothing is added until the board gets them.
pub struct Composer<'a> {
    sender: &'a Sender,
    settings: ProjectSettings,
    now: Time,
    /// For each key or id that a step may be after: the task's id, or `None` if it is so old that it has been pruned.
    ids: HashMap<String, Option<String>>,
    /// The ids of the plan's tasks that are not written anew, by key.
    pub existing: HashMap<String, String>,
    addressees: HashMap<String, Addressee>,
    pub tasks: Vec<(Planned, Written)>,
    /// The prerequisites that are in an inbox or have ended.
    awaited: Vec<Planned>,
}

impl<'a> Composer<'a> {
    pub fn new(sender: &'a Sender, now: Time) -> Result<Self> {
        let settings = ProjectSettings::of(&sender.agent.project)?;
        let (ids, existing, addressees, tasks, awaited) = Default::default();
        Ok(Self { sender, settings, now, ids, existing, addressees, tasks, awaited })
    }

    fn project(&self) -> &'a Project {
        &self.sender.agent.project
    }

    fn id_of(&mut self, key: &str) -> Result<Option<String>> {
        if !self.ids.contains_key(key) {
            let found = match self.existing.get(key) {
                Some(id) => earlier_prerequisite(self.project(), id, self.now)?,
                None => Some(prerequisite(self.project(), key, self.now)?),
            };
            let (id, planned) = found.unzip();
            self.awaited.extend(planned.flatten());
            self.ids.insert(key.into(), id);
        }
        Ok(self.ids[key].clone())
    }

    /// For a prerequisite that is on the board, and so need not be looked for.
    pub fn know(&mut self, key: &str, id: &str) {
        self.ids.insert(key.into(), Some(id.into()));
    }

    fn addressee(&mut self, step: &Step) -> Result<Addressee> {
        if !self.addressees.contains_key(&step.to) {
            self.addressees.insert(step.to.clone(), Addressee::named(&step.to, self.project(), &self.settings)?);
        }
        let to = self.addressees[&step.to].clone();
        // An exact command never leaves this machine.
        let places = to.agents.iter().map(|name| self.project().agent(name.clone()).require_here());
        if step.run.is_some() {
            places.reduce(Result::or).transpose()?;
        }
        Ok(to)
    }

    pub fn body_of(&self, step: &Step) -> Result<String> {
        compose::with_profile(
            step.body.as_ref().unwrap_or(&step.subject),
            step.profile.as_deref(),
            step.priority,
            &self.settings,
        )
    }

    fn try_write(
        &mut self,
        step: &Step,
        conversation: Option<String>,
        earlier: Option<&Planned>,
    ) -> Result<(Planned, Written)> {
        let mut after = Vec::new();
        for key in &step.after {
            after.extend(self.id_of(key)?.filter(|id| !after.contains(id)));
        }
        let to = self.addressee(step)?;
        let mut draft = Draft::new(
            self.sender.agent.name.clone(),
            to.agents[0].clone(),
            Kind::TaskRequest,
            "",
            self.body_of(step)?,
        );
        draft.subject.clone_from(&step.subject);
        draft.priority = step.priority;
        draft.conversation_id = conversation;
        let identifiers = match earlier {
            Some(earlier) => {
                Identifiers { id: earlier.id.clone(), file_name: earlier.file.clone(), created: earlier.created_at_utc }
            }
            // The order of ids and file names is that of the plan.
            None => draft.identify(
                (self.now.utc() + chrono::TimeDelta::microseconds(self.tasks.len() as i64)).into(),
                rand::random(),
            ),
        };
        let (planned, texts) = self.sender.write(draft, &identifiers, to, after)?;
        Ok((
            Planned { tier: step.tier, job: step.run.clone().map(Job::Run), files: step.files.clone(), ..planned },
            texts,
        ))
    }

    /// With `earlier`, it is a new text of that task. Returns its id.
    pub fn write(&mut self, step: &Step, conversation: Option<String>, earlier: Option<&Planned>) -> Result<String> {
        let (planned, texts) = self.try_write(step, conversation, earlier).map_err(|error| match &*step.key {
            "" => error,
            key => Error { message: format!("task {key:?}: {error}"), ..error },
        })?;
        let id = planned.id.clone();
        self.know(&step.key, &id);
        self.tasks.push((planned, texts));
        Ok(id)
    }

    /// Puts their prerequisites on the board, and returns the tasks.
    pub fn finish(self, board: &mut Editing) -> Result<Vec<(Planned, Written)>> {
        let project = self.project();
        board.keep(self.awaited);
        let own: HashSet<&String> = self.tasks.iter().map(|(planned, _)| &planned.id).collect();
        let outside: Vec<_> =
            self.tasks.iter().flat_map(|(planned, _)| &planned.waiting_for).filter(|id| !own.contains(id)).collect();
        keep_on_board(project, board, &outside)?;
        Ok(self.tasks)
    }

    /// Adds its one task, unless a batch of this name was added before. Returns the task's id.
    pub fn add_as(self, name: &str) -> Result<String> {
        let project = self.project();
        let mut board = Board::edit(project)?;
        if let Some(id) = board::added(project, name)?.and_then(|mut ids| ids.remove("")) {
            return Ok(id);
        }
        let tasks = self.finish(&mut board)?;
        let id =
            tasks.first().map(|(planned, _)| planned.id.clone()).ok_or_else(|| fail!("there is no task to add"))?;
        board.add(name, BTreeMap::from([(String::new(), id.clone())]), tasks)?;
        Ok(id)
    }
}

/// A prerequisite may have been delivered, and have left the board, since it was looked up.
fn keep_on_board(project: &Project, board: &mut Editing, ids: &[&String]) -> Result<()> {
    for id in ids {
        if board.get(id).is_none()
            && let Found::Received(task) = Found::in_project(project, id, Time::now())?
        {
            board.keep(vec![Planned::of_mail(&task.mail)]);
        }
    }
    Ok(())
}
