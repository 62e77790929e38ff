//! What the product needs from git.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{
    error::{Result, fail},
    store, text,
};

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

    /// The operation that git has begun in this tree and not finished.
    pub fn operation_under_way(&self) -> Option<&'static str> {
        let signs = [
            ("MERGE_HEAD", "merge"),
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
        ];
        signs.into_iter().find(|(sign, _)| self.git_dir.join(sign).exists()).map(|(_, operation)| operation)
    }

    /// The repository's first working tree, if this one is linked to it.
    pub fn main_root(&self) -> Option<&Path> {
        self.common_dir.parent().filter(|_| self.common_dir != self.git_dir)
    }
}

/// Runs the `git` program in one folder.
pub struct Git<'a> {
    folder: &'a Path,
}

/// Set when we are called from a git hook. They would point git at that repository, not ours.
const REDIRECTING: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"];

impl<'a> Git<'a> {
    pub fn at(folder: &'a Path) -> Self {
        Self { folder }
    }

    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new("git");
        command.arg("-C").arg(self.folder).args(args).stdin(Stdio::null()).env("GIT_TERMINAL_PROMPT", "0");
        REDIRECTING.iter().fold(&mut command, |command, name| command.env_remove(name));
        command
    }

    /// Git's output without its last line end, or its complaint as the error.
    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        let output =
            self.command(args).output().map_err(|error| fail!("cannot run git: {error}").hint("install git"))?;
        if !output.status.success() {
            return Err(fail!(
                "git failed in {}: {}",
                self.folder.display(),
                String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; ")
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
    }
}
