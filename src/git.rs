//! What the product needs from git.

use std::path::{Path, PathBuf};

use crate::{store, text};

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

    pub fn at(root: &Path) -> Option<Self> {
        let pointer = |file: &Path, prefix: &str| {
            let bytes = store::read(file).ok()??.bytes;
            file.parent()?.join(text::decode(&bytes).ok()?.strip_prefix(prefix)?.trim()).canonicalize().ok()
        };
        let entry = root.join(".git");
        let git_dir = if entry.is_dir() { entry } else { pointer(&entry, "gitdir:")? };
        let common_dir = pointer(&git_dir.join("commondir"), "").unwrap_or_else(|| git_dir.clone());
        Some(Self { git_dir, common_dir })
    }

    /// The repository's first working tree, if this one is linked to it.
    pub fn main_root(&self) -> Option<&Path> {
        self.common_dir.parent().filter(|_| self.common_dir != self.git_dir)
    }
}
