//! One pass over the forge. It can be killed anywhere, and the next goes on from there.

use std::collections::BTreeSet;

use super::{
    client,
    follow::Errand,
    issues,
    pauses::Answer,
    session::{Change, Session},
};
use crate::{
    base::{
        env::Env,
        error::{ErrorKind, Result},
        store::Lock,
        time::Time,
    },
    fleet::{
        lifecycle::WorkRecord,
        plan::forge_notes::{ForgeNotes, Notice},
        proposal::stack,
        review::{clean_up, conclude},
        task::limits,
    },
    protocol::{
        config::project::ProjectSettings,
        lease::{Awaited, Leases},
        settings::{FORGE_LABEL, MERGE, Merging},
        workspace::Project,
    },
};

/// How much a pass looks at.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Every pull request and issue.
    All,
    /// Only the tasks that have something to push, or have been told more.
    Due,
}

/// The ids of the tasks for which a pass has work, whatever has happened on the forge.
pub fn due_tasks(project: &Project) -> Result<BTreeSet<String>> {
    let mut ids = BTreeSet::new();
    for agent in project.local_agents()? {
        for lease in Leases::read(&agent)?.readable {
            let is_due = match lease.waits_for {
                Some(Awaited::Proposal) => true,
                // `pending` tells of a record that is damaged.
                Some(Awaited::Merge) => {
                    WorkRecord::read(project, &lease.message_id).is_ok_and(|work| !work.unshown().is_empty())
                }
                _ => false,
            };
            ids.extend(is_due.then_some(lease.message_id));
        }
    }
    Ok(ids)
}

impl Session<'_> {
    /// Each comes after those that it is stacked on.
    fn tasks_in(&self, reach: Reach) -> Result<Vec<WorkRecord>> {
        let due = due_tasks(self.project)?;
        let mut records = WorkRecord::open(self.project)?;
        let is_followed =
            |work: &WorkRecord| reach == Reach::All && work.proposal.as_ref().is_some_and(|it| !it.has_ended());
        records.retain(|work| !due.contains(&work.id) && is_followed(work));
        for id in &due {
            records.push(WorkRecord::read(self.project, id)?);
        }
        // One whose stack cannot be read fails by itself, whatever its place.
        let height =
            |work: &WorkRecord| stack::from(self.project, Some(&work.id)).map_or(usize::MAX, |stack| stack.len());
        records.sort_by_cached_key(|work| (height(work), work.id.clone()));
        Ok(records)
    }

    fn follow_task(&self, id: &str, errand: Errand) -> Result<()> {
        let followed =
            self.subject(id).and_then(|subject| subject.map_or(Ok(()), |mut it| self.follow(&mut it, errand)));
        self.noting_failure("its pull request is not up to date", Some(id), followed)
    }

    /// Returns the ids of the tasks that it has looked at.
    fn follow_pulls(&self, reach: Reach) -> Result<Vec<String>> {
        let records = self.tasks_in(reach)?;
        let oldest = records.iter().filter_map(WorkRecord::pull_request).map(|link| link.number).min();
        let open = match oldest {
            Some(oldest) if reach == Reach::All => self.forge.open_pulls(oldest)?,
            _ => Vec::new(),
        };
        let mut branches = vec![self.repository.base.clone()];
        branches.extend(records.iter().filter_map(|work| Some(work.proposal.as_ref()?.branch.clone())));
        self.fetch(&branches)?;
        // It finds what a person has merged with git.
        clean_up::clean_up_unless_busy(self.project)?;
        for work in &records {
            let listed = work.pull_request().and_then(|link| open.iter().find(|pull| pull.number == link.number));
            self.follow_task(&work.id, Errand { listed, catches_up: false })?;
        }
        conclude::catch_up(self.project, self.env, &mut Vec::new());
        let behind = stack::release_dependants(self.project, &self.repository.git)?.behind;
        for id in &behind {
            self.follow_task(id, Errand { listed: None, catches_up: true })?;
        }
        if !behind.is_empty() {
            stack::release_dependants(self.project, &self.repository.git)?;
        }
        Ok(records.into_iter().map(|work| work.id).collect())
    }

    fn run(&self, reach: Reach, answers: &mut Vec<Answer>) -> Result<()> {
        let mut ids = BTreeSet::new();
        if self.settings.get(&MERGE) == Merging::Pr {
            ids.extend(self.follow_pulls(reach)?);
        }
        if reach == Reach::Due {
            return Ok(());
        }
        if let Some(label) = self.settings.get(&FORGE_LABEL) {
            ids.extend(self.take_issues(&label)?);
        }
        for id in &ids {
            let asked = self.subject(id).and_then(|subject| subject.map_or(Ok(None), |it| self.ask_about_pause(&it)));
            self.noting_failure("its pause is not told on the forge", Some(id), asked.map(|it| answers.extend(it)))?;
        }
        self.forge.api.client.forget_old_answers(Time::now())
    }
}

pub struct Pass<'a> {
    pub project: &'a Project,
    pub settings: &'a ProjectSettings,
    pub env: &'a Env,
    pub listener: &'a dyn Fn(Change),
}

impl Pass<'_> {
    fn in_session(&self, reach: Reach, notes: &mut ForgeNotes, answers: &mut Vec<Answer>) -> Result<()> {
        if let Some(until) = notes.not_before_utc.filter(|until| *until > Time::now()) {
            return Err(client::rate_limit(until));
        }
        let session = Session::open(self.project, self.settings, self.env, self.listener)?;
        let outcome = session.run(reach, answers);
        notes.not_before_utc = session.forge.api.client.not_before.get();
        notes.notices = session.notices.take();
        outcome
    }

    /// `take_turn` gives the forge's lock, or else `None` is returned. Returns what is left for a person, which `pending` then
    /// has too.
    pub fn run(&self, reach: Reach, take_turn: impl FnOnce() -> Result<Option<Lock>>) -> Result<Option<Vec<Notice>>> {
        limits::require_no_halt(self.project)?;
        // If that fails, each issue says that it lacks a person.
        if self.settings.get(&FORGE_LABEL).is_some()
            && let Err(error) = issues::add_person_if_none(self.project, self.env)
        {
            log::info!("the project gets no person: {error}");
        }
        let Some(turn) = take_turn()? else { return Ok(None) };
        // Notes that are damaged are written anew.
        let mut notes = ForgeNotes::of(self.project).unwrap_or_default();
        let earlier = std::mem::take(&mut notes.notices);
        let mut answers = Vec::new();
        let outcome = self.in_session(reach, &mut notes, &mut answers);
        let mut notices = notes.notices.clone();
        match &outcome {
            Err(error) if error.kind == ErrorKind::Stopped => notes.notices = earlier,
            Err(error) => notes.notices.push(Notice::of_failure("the pass over the forge has stopped", error)),
            Ok(()) if reach == Reach::Due => {
                notes.notices.extend(earlier.into_iter().filter(|notice| !notices.contains(notice)));
            }
            Ok(()) => {}
        }
        notes.save(self.project)?;
        drop(turn);
        for answer in answers {
            match answer.apply(self.project, self.env) {
                Ok(change) => (self.listener)(change),
                Err(error) => notices.push(Notice::of_failure("an approval on the forge does not count", &error)),
            }
        }
        conclude::catch_up(self.project, self.env, &mut Vec::new());
        outcome.map(|()| Some(notices))
    }
}
