//! Each look at a run's files costs a sandbox. While one thread alone works in the tree, what it has seen there stays true
//! until that thread lets a command write.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
};

use super::{ids::CommitId, run_tree::RunTree};
use crate::base::{error::Result, store::Stamp};

#[derive(Default)]
struct Seen {
    /// Git's status of a tree at a commit.
    status: Option<(PathBuf, CommitId, Vec<String>)>,
    /// An index of the runs' in which nothing is staged, unmerged or overlooked.
    clean_index: Option<(PathBuf, Stamp)>,
    /// The owner's index of a tree, as we have last written it.
    clean_owners_index: Option<(PathBuf, Stamp)>,
}

thread_local! {
    static SEEN: RefCell<Option<Seen>> = const { RefCell::new(None) };
}

/// For work during which nobody else is to change the runs' trees that it looks at.
pub fn in_sole_use<T>(work: impl FnOnce() -> T) -> T {
    let outer = SEEN.replace(Some(Seen::default()));
    let outcome = work();
    SEEN.set(outer.map(|_| Seen::default()));
    outcome
}

fn note(change: impl FnOnce(&mut Seen)) {
    SEEN.with_borrow_mut(|seen| seen.as_mut().map(change));
}

/// Something may have changed the files of a tree.
pub fn forget_status() {
    note(|seen| seen.status = None);
}

impl RunTree {
    pub(super) fn status_or(&self, ask: impl FnOnce() -> Result<Vec<String>>) -> Result<Vec<String>> {
        let head = self.owners_head()?;
        let earlier = SEEN.with_borrow(|seen| seen.as_ref()?.status.clone());
        if let Some((root, commit, lines)) = earlier
            && root == self.root
            && commit == head
        {
            return Ok(lines);
        }
        let lines = ask()?;
        self.note_status(head, lines.clone());
        Ok(lines)
    }

    pub(super) fn note_status(&self, head: CommitId, lines: Vec<String>) {
        note(|seen| seen.status = Some((self.root.clone(), head, lines)));
    }

    /// The runs' index has just been written by us, and holds exactly their last commit.
    pub fn note_clean_index(&self) {
        note(|seen| seen.clean_index = index_in(&self.own_git_dir()));
    }

    pub(super) fn has_clean_index(&self) -> bool {
        let noted = SEEN.with_borrow(|seen| seen.as_ref()?.clean_index.clone());
        noted.is_some() && noted == index_in(&self.own_git_dir())
    }

    pub(super) fn note_clean_owners_index(&self) {
        note(|seen| seen.clean_owners_index = index_in(&self.record.git_dir));
    }

    pub(super) fn has_clean_owners_index(&self) -> bool {
        let noted = SEEN.with_borrow(|seen| seen.as_ref()?.clean_owners_index.clone());
        noted.is_some() && noted == index_in(&self.record.git_dir)
    }
}

fn index_in(git_dir: &Path) -> Option<(PathBuf, Stamp)> {
    let path = git_dir.join("index");
    let stamp = Stamp::from(&path.symlink_metadata().ok()?);
    Some((path, stamp))
}
