//! A look at a run's files mostly costs a sandbox. While one thread alone works in the tree, what it has seen there stays true
//! until that thread lets a command write. That thread also holds the sandboxes that are started ahead of time.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
};

use super::{ahead::Ahead, ids::CommitId, run_tree::RunTree};
use crate::base::{error::Result, process::sandbox::Mechanism, store::Stamp};

/// One is for the look at what a run has left, and one for the commit of that.
const SANDBOXES_AHEAD: usize = 2;

/// An index that holds exactly one commit.
#[derive(Clone)]
struct CleanIndex {
    file: (PathBuf, Stamp),
    commit: CommitId,
}

#[derive(Default)]
struct Seen {
    /// Git's status of a tree at a commit.
    status: Option<(PathBuf, CommitId, Vec<String>)>,
    /// An index of the runs' in which nothing is staged, unmerged or overlooked.
    clean_index: Option<(PathBuf, Stamp)>,
    /// The owner's index of a tree, as we have last written it.
    clean_owners_index: Option<CleanIndex>,
    ahead: Vec<Ahead>,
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
    /// These sandboxes start on another core, while the end of a run is being recorded. Only a sandbox with namespaces is
    /// slow enough to gain by this. It does nothing outside of [`in_sole_use`], where nothing would end them.
    pub fn start_sandboxes_ahead(&self) {
        if !self.mechanism().is_some_and(Mechanism::has_namespaces) {
            return;
        }
        note(|seen| {
            let missing = seen.ahead.len()..SANDBOXES_AHEAD;
            // If one cannot start now, the call that needs it tells why.
            seen.ahead.extend(missing.filter_map(|_| Ahead::start(self).ok()));
        });
    }

    pub(super) fn take_ahead(&self) -> Option<Ahead> {
        let ahead = SEEN.with_borrow_mut(|seen| seen.as_mut()?.ahead.pop());
        ahead.filter(|ahead| ahead.fits(self))
    }

    pub(super) fn status_or(&self, ask: impl FnOnce() -> Result<Vec<String>>) -> Result<Vec<String>> {
        let head = self.owners_head()?;
        let earlier = SEEN.with_borrow(|seen| seen.as_ref()?.status.clone());
        if let Some((root, commit, lines)) = earlier
            && root == self.root
            && commit == head
        {
            return Ok(lines);
        }
        let lines = match self.status_if_untouched() {
            Some(lines) => lines,
            None => ask()?,
        };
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

    pub(super) fn note_clean_owners_index(&self, commit: &CommitId) {
        let index = index_in(&self.record.git_dir).map(|file| CleanIndex { file, commit: commit.clone() });
        note(|seen| seen.clean_owners_index = index);
    }

    pub(super) fn has_clean_owners_index(&self) -> bool {
        let noted = SEEN.with_borrow(|seen| seen.as_ref()?.clean_owners_index.clone());
        let Some(CleanIndex { file, commit }) = noted else { return false };
        let is_unchanged = index_in(&self.record.git_dir) == Some(file);
        is_unchanged && self.owners_head().is_ok_and(|head| head == commit)
    }
}

fn index_in(git_dir: &Path) -> Option<(PathBuf, Stamp)> {
    let path = git_dir.join("index");
    let stamp = Stamp::from(&path.symlink_metadata().ok()?);
    Some((path, stamp))
}
