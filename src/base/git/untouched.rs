//! A small tree's files are quicker to look over than a sandbox is to start. While none of them has been touched, the status
//! that git last gave of the tree still holds, whoever else could have written there.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
};

use walkdir::WalkDir;

use super::{ids::CommitId, names::path_of, run_tree::RunTree};
use crate::base::store::Stamp;

/// With more files and folders than this, git is as quick.
const MOST_FILES: usize = 1000;

/// All that a status depends on.
#[derive(PartialEq)]
struct State {
    head: CommitId,
    /// Those of the owner's index of the tree, and of the settings that hold inside.
    of_git: [Stamp; 2],
    files: Vec<Stamp>,
}

struct KnownStatus {
    state: State,
    lines: Vec<String>,
}

/// By the root of each tree.
fn known() -> MutexGuard<'static, BTreeMap<PathBuf, KnownStatus>> {
    static KNOWN: Mutex<BTreeMap<PathBuf, KnownStatus>> = Mutex::new(BTreeMap::new());
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

impl RunTree {
    /// The stamps of the tree's files and folders, but for the folders that a status calls ignored. `None` if there are too many,
    /// if any cannot be read, or if the tree holds another repository.
    fn stamps(&self, status: &[String]) -> Option<Vec<Stamp>> {
        let ignored = status.iter().filter_map(|line| line.strip_prefix("! ")?.strip_suffix('/'));
        let ignored: HashSet<PathBuf> = ignored.map(|name| self.root.join(path_of(name))).collect();
        let mut stamps = Vec::new();
        for entry in WalkDir::new(&self.root).into_iter().filter_entry(|entry| !ignored.contains(entry.path())) {
            let entry = entry.ok()?;
            let is_of_another_repository = entry.depth() > 1 && entry.file_name() == ".git";
            if is_of_another_repository || stamps.len() == MOST_FILES {
                return None;
            }
            stamps.push(Stamp::from(&entry.path().symlink_metadata().ok()?));
        }
        Some(stamps)
    }

    fn state(&self, status: &[String]) -> Option<State> {
        Some(State {
            head: self.owners_head().ok()?,
            of_git: [Stamp::of(&self.record.git_dir.join("index"))?, Stamp::of(&self.settings_dir())?],
            files: self.stamps(status)?,
        })
    }

    /// `before` is the stamp of a folder in which we wrote just before git was asked. A file that is as new as that may have
    /// changed since git looked at it, or may change again and keep its stamp.
    pub(super) fn note_untouched(&self, head: &CommitId, lines: &[String], before: Stamp) {
        if let Some(state) = self.state(lines)
            && state.head == *head
            && self.has_clean_owners_index()
            && state.files.iter().all(|file| file.has_changed_before(before))
        {
            known().insert(self.root.clone(), KnownStatus { state, lines: lines.into() });
        }
    }

    pub(super) fn status_if_untouched(&self) -> Option<Vec<String>> {
        let status = known().remove(&self.root)?;
        if self.state(&status.lines)? != status.state {
            return None;
        }
        let lines = status.lines.clone();
        known().insert(self.root.clone(), status);
        Some(lines)
    }
}
