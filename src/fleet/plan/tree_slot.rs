//! The places of the worker's worktrees. Each agent has its own, so that what one has built never runs as another.

use std::path::{Path, PathBuf};

use crate::{
    base::{
        error::Result,
        git::IdleTree,
        store::{self, Guarded, Lock},
    },
    fleet::lifecycle::WorkRecord,
    protocol::workspace::Agent,
};

/// Beside the trees. For each it has a lock, and a link whose text is the id of the task that had it last.
const HOLDERS_FOLDER: &str = ".holders";

pub struct TreeSlot {
    pub path: PathBuf,
}

fn prefix_of(agent: &Agent) -> String {
    format!("slot-{}-", agent.name)
}

fn number_in(name: &str, agent: &Agent) -> Option<u32> {
    name.strip_prefix(&prefix_of(agent))?.parse().ok()
}

impl TreeSlot {
    pub fn at(path: &Path) -> Self {
        Self { path: path.into() }
    }

    pub fn numbered(agent: &Agent, number: u32) -> Self {
        Self { path: store::resolve(&agent.project.worktrees_dir()).join(format!("{}{number}", prefix_of(agent))) }
    }

    /// Those that the agent has ever had, in the order of their numbers.
    pub fn all_of(agent: &Agent) -> Result<Vec<Self>> {
        let links = store::list(&agent.project.worktrees_dir().join(HOLDERS_FOLDER))?;
        let mut numbers: Vec<u32> =
            links.iter().filter_map(|link| number_in(link.name.strip_suffix(".lock")?, agent)).collect();
        numbers.sort_unstable();
        Ok(numbers.into_iter().map(|number| Self::numbered(agent, number)).collect())
    }

    pub fn is_of(&self, agent: &Agent) -> bool {
        number_in(&self.path.file_name().unwrap_or_default().to_string_lossy(), agent).is_some()
    }

    fn link(&self) -> PathBuf {
        self.path.with_file_name(HOLDERS_FOLDER).join(self.path.file_name().unwrap_or_default())
    }

    pub fn holder(&self) -> Option<String> {
        self.link().read_link().ok()?.into_os_string().into_string().ok()
    }

    /// A record that was restored from a backup may name a tree that has since passed to another task.
    pub fn has_passed_from(&self, id: &str) -> bool {
        self.holder().is_some_and(|holder| holder != id)
    }

    /// The record of the task that still counts on it, if any does.
    pub fn work(&self, agent: &Agent) -> Result<Option<WorkRecord>> {
        let Some(id) = self.holder() else { return Ok(None) };
        let work = WorkRecord::read(&agent.project, &id)?;
        Ok((work.worktree.as_ref() == Some(&self.path)).then_some(work))
    }

    pub fn is_warm(&self) -> bool {
        IdleTree::of(&self.path).since().is_some()
    }

    /// It is held while the slot is given to a task, or taken from one.
    pub fn lock(&self) -> Result<Lock> {
        Lock::beside(Guarded::TreeSlot, &self.link())
    }

    pub fn lock_if_free(&self) -> Result<Option<Lock>> {
        Lock::if_free(Guarded::TreeSlot, &self.link().with_added_extension("lock"))
    }

    /// The caller has the lock. This reaches the disk with the tree, before anything runs there.
    pub fn give_to(&self, id: &str) -> Result<()> {
        store::replace_unsynced_link(id.as_ref(), &self.link())
    }
}
