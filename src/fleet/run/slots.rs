//! Which of its agent's slots a task gets. One with a warm worktree comes first.

use crate::{
    base::{error::Result, store::Lock},
    fleet::{
        plan::{kept::Kept, tree_slot::TreeSlot},
        review::{clean_up, idle_trees, repository::Repository},
    },
    protocol::{config::project::ProjectSettings, workspace::Agent},
};

pub struct SlotSearch<'a> {
    pub agent: &'a Agent,
    pub settings: &'a ProjectSettings,
    pub repository: &'a Repository,
    /// It is told what was saved from a worktree that another task has left.
    pub tell_kept: &'a dyn Fn(&Kept),
}

impl SlotSearch<'_> {
    /// One whose task cannot be read is not.
    fn is_free(&self, slot: &TreeSlot) -> bool {
        slot.path.symlink_metadata().is_err() && matches!(slot.work(self.agent), Ok(None))
    }

    /// Takes the slot from its task, if that is done with it. Returns whether it is then free and warm.
    fn make_free(&self, slot: &TreeSlot) -> bool {
        if let Ok(Some(work)) = slot.work(self.agent) {
            match clean_up::vacate(&self.agent.project, self.repository, &work) {
                Ok(kept) => kept.iter().for_each(self.tell_kept),
                Err(error) => log::info!("the worktree of {} stays: {error}", work.id),
            }
        }
        self.is_free(slot) && slot.is_warm()
    }

    fn warm(&self, mut slots: Vec<TreeSlot>) -> Result<Option<(TreeSlot, Lock)>> {
        slots.sort_by_cached_key(|slot| !slot.is_warm());
        let mut busy = Vec::new();
        for slot in slots {
            match slot.lock_if_free()? {
                Some(lock) if self.make_free(&slot) => return Ok(Some((slot, lock))),
                Some(_) => {}
                None => busy.push(slot),
            }
        }
        // One that is being put aside is ready much sooner than a new one.
        for slot in busy {
            let lock = slot.lock()?;
            if self.make_free(&slot) {
                return Ok(Some((slot, lock)));
            }
        }
        Ok(None)
    }

    fn free(&self, slots: Vec<TreeSlot>) -> Result<(TreeSlot, Lock)> {
        if idle_trees::are_kept(self.settings)
            && let Some(found) = self.warm(slots)?
        {
            return Ok(found);
        }
        let mut number = 0;
        loop {
            number += 1;
            let slot = TreeSlot::numbered(self.agent, number);
            if let Some(lock) = slot.lock_if_free()?
                && self.is_free(&slot)
            {
                return Ok((slot, lock));
            }
        }
    }

    /// The slot is the task's only while the lock is held, or once its record names it.
    pub fn slot_for(&self, id: &str) -> Result<(TreeSlot, Lock)> {
        let mut slots = TreeSlot::all_of(self.agent)?;
        // Its record may have been removed, or restored from before its first run.
        let is_its = |slot: &TreeSlot| slot.holder().as_deref() == Some(id) && slot.path.is_dir();
        if let Some(at) = slots.iter().position(is_its) {
            let slot = slots.remove(at);
            let lock = slot.lock()?;
            return Ok((slot, lock));
        }
        let (slot, lock) = self.free(slots)?;
        slot.give_to(id)?;
        Ok((slot, lock))
    }
}
