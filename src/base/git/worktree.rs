//! A working tree and its repository, as their files show them.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{command::Git, ids::Branch, run_tree::RunTree};
use crate::base::{error::Result, store, text};

/// A working tree, found from its `.git` entry without running git.
#[derive(Debug, Clone)]
pub struct Worktree {
    /// Holds this tree's `HEAD` and any operation under way.
    pub git_dir: PathBuf,
    /// Holds what all worktrees of the repository share.
    pub common_dir: PathBuf,
}

impl Worktree {
    pub fn around(start: &Path) -> Option<Self> {
        start.ancestors().find_map(Self::at)
    }

    /// A run's tree whose record is damaged is still found, so that claims hold in it. No call of git works there.
    pub fn at(root: &Path) -> Option<Self> {
        match RunTree::at(root) {
            Ok(Some(tree)) => Self::of_runs(tree),
            _ => Self::by_entry_in(root),
        }
    }

    /// From its record, since a run can rewrite or remove the `.git` of its tree.
    pub(super) fn of_runs(RunTree { root, record, .. }: RunTree) -> Option<Self> {
        let is_there = root.is_dir() && record.git_dir.is_dir();
        is_there.then_some(Self { git_dir: record.git_dir, common_dir: record.common_dir })
    }

    pub(super) fn by_entry_in(root: &Path) -> Option<Self> {
        let pointer = |file: &Path, prefix: &str| {
            let bytes = store::read(file).ok()??.bytes;
            file.parent()?.join(text::decode(&bytes).ok()?.strip_prefix(prefix)?.trim()).canonicalize().ok()
        };
        let entry = root.join(".git");
        let git_dir = if entry.is_dir() { entry } else { pointer(&entry, "gitdir:")? };
        let common_dir = pointer(&git_dir.join("commondir"), "").unwrap_or_else(|| git_dir.clone());
        Some(Self { git_dir, common_dir })
    }

    /// The root of the working tree around a folder.
    pub fn root_around(start: &Path) -> Option<&Path> {
        start.ancestors().find(|root| Self::at(root).is_some())
    }

    pub fn has_branch(&self, name: &str) -> bool {
        Git::at(&self.git_dir).run(["show-ref", "--verify", "--quiet", &format!("refs/heads/{name}")]).is_ok()
    }

    /// False only where that is sure, and then git need not be asked.
    pub fn may_have_remotes(&self) -> bool {
        store::has_line_starting(&self.common_dir.join("config"), b"[remote ").unwrap_or(true)
    }

    pub fn is_rebasing(&self, branch: &Branch) -> bool {
        let reference = branch.reference();
        let named =
            |file| std::fs::read_to_string(self.git_dir.join(file)).is_ok_and(|it| it.trim_end() == &*reference);
        ["rebase-merge/head-name", "rebase-apply/head-name"].into_iter().any(named)
    }

    pub(super) fn has_references_in_files(&self) -> bool {
        !self.common_dir.join("reftable").exists()
    }

    /// Whether it has a reference such as `REVERT_HEAD`, which not every format of repository keeps in a file.
    fn has_reference(&self, name: &str) -> bool {
        if self.has_references_in_files() {
            return self.git_dir.join(name).exists();
        }
        Git::at(&self.git_dir).run(["rev-parse", "--quiet", "--verify", name]).is_ok()
    }

    /// The operation that git has begun in this tree and not finished.
    pub fn operation_under_way(&self) -> Option<&'static str> {
        let files = [("MERGE_HEAD", "merge"), ("rebase-merge", "rebase"), ("rebase-apply", "rebase")];
        let references = [("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];
        let by_file = files.into_iter().find(|(sign, _)| self.git_dir.join(sign).exists());
        let found = by_file.or_else(|| references.into_iter().find(|(name, _)| self.has_reference(name)));
        found.map(|(_, operation)| operation)
    }

    /// What stands for all of the repository's working trees, unless this one at `root` does: the first tree, or the
    /// git folder where that cannot be found from it.
    pub fn shared_root(&self, root: &Path) -> Option<PathBuf> {
        let is_first = self.common_dir == self.git_dir;
        if self.common_dir.iter().any(|part| part == "modules") && !self.common_dir.ends_with(".git") {
            let first = (!is_first)
                .then(|| Git::at(&self.common_dir).run(["config", "--file", "config", "core.worktree"]).ok())??;
            return Some(store::resolve(&self.common_dir.join(first)));
        }
        let shared = self.common_dir.parent().filter(|_| self.common_dir.ends_with(".git")).unwrap_or(&self.common_dir);
        (!is_first || self.git_dir != root.join(".git")).then(|| shared.to_owned())
    }

    /// The repository's first working tree, if this one is linked to it.
    pub fn main_root(&self) -> Option<&Path> {
        self.common_dir.parent().filter(|_| self.common_dir != self.git_dir && self.common_dir.ends_with(".git"))
    }
}

/// Puts a working tree and its repository on disk, whoever wrote in them.
pub fn sync_tree(root: &Path) -> Result<()> {
    store::sync_file_system(root)?;
    let device = |folder: &Path| folder.metadata().ok().map(|folder| folder.dev());
    match Worktree::around(root) {
        Some(tree) if device(&tree.common_dir) != device(root) => store::sync_file_system(&tree.common_dir),
        _ => Ok(()),
    }
}
