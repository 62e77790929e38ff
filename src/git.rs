//! What the product needs from git.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use crate::{
    error::{Result, fail},
    process, store, text,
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

    /// The root of the working tree around a folder.
    pub fn root_around(start: &Path) -> Option<&Path> {
        start.ancestors().find(|root| Self::at(root).is_some())
    }

    pub fn has_branch(&self, name: &str) -> bool {
        Git::at(&self.git_dir).run(["show-ref", "--verify", "--quiet", &format!("refs/heads/{name}")]).is_ok()
    }

    /// The operation that git has begun in this tree and not finished.
    pub fn operation_under_way(&self) -> Option<&'static str> {
        let folders = [("MERGE_HEAD", "merge"), ("rebase-merge", "rebase"), ("rebase-apply", "rebase")];
        // These two are references, and not every format of repository keeps those in files.
        let references = || {
            let found = Git::at(&self.git_dir)
                .feed(["cat-file", "--batch-check=%(objecttype)"], "CHERRY_PICK_HEAD\nREVERT_HEAD\n".into())
                .ok()?;
            found
                .lines()
                .zip(["cherry-pick", "revert"])
                .find(|(kind, _)| *kind == "commit")
                .map(|(_, operation)| operation)
        };
        folders
            .into_iter()
            .find(|(sign, _)| self.git_dir.join(sign).exists())
            .map(|(_, operation)| operation)
            .or_else(references)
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

/// Runs the `git` program in one folder. It never prompts, and is stopped if it takes too long.
#[derive(Debug, Clone)]
pub struct Git {
    folder: PathBuf,
    pub timeout: Duration,
    /// Variables to set.
    pub variables: Vec<(&'static str, String)>,
}

/// Set when we are called from a git hook. They would point git at that repository, not ours.
const REDIRECTING: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"];
const NO_PROMPTS: [(&str, &str); 6] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", "false"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_EDITOR", "true"),
];

impl Git {
    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), timeout: Duration::from_secs(20), variables: Vec::new() }
    }

    pub fn in_folder(&self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..self.clone() }
    }

    /// Git's output without its last line end, or its complaint as the error.
    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        self.feed(args, String::new())
    }

    /// The output of a command that was given `-z`.
    pub fn list(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<String>> {
        Ok(self.run(args)?.split_terminator('\0').map(Into::into).collect())
    }

    /// Like [`Git::run`], with `input` on standard input.
    pub fn feed(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>, input: String) -> Result<String> {
        let mut command = Command::new("git");
        REDIRECTING
            .iter()
            .fold(&mut command, |command, name| command.env_remove(name))
            .arg("-C")
            .arg(&self.folder)
            .args(args)
            .envs(NO_PROMPTS)
            .envs(self.variables.iter().cloned());
        let output = process::run(&mut command, input, self.timeout)?;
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
