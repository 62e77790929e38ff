//! The home as a git repository of its memory, and the single steps of syncing it.

use std::{collections::HashMap, path::PathBuf};

use super::boundary::{self, Boundary};
use crate::{
    base::{
        error::{Result, fail},
        git::{self, Branch, CommitId, FileState, Git, Head, IgnoredFiles, RebaseError, Worktree, host},
        store::{self, Guarded, Lock},
        text,
        time::Time,
    },
    protocol::workspace::Home,
};

pub struct Repo {
    _lock: Lock,
    pub home: Home,
    pub git: Git,
    pub boundary: Boundary,
    tree: Worktree,
}

/// How the local branch stands with the remote's default branch, as just fetched.
#[derive(Debug, Clone)]
pub struct Divergence {
    pub branch: Branch,
    /// Absent if the remote does not have the branch yet.
    pub tip: Option<CommitId>,
    pub ahead: u64,
    pub behind: u64,
}

impl Repo {
    /// `None` if sync is not turned on. A repository that merely contains the home is never used.
    pub fn open(home: &Home) -> Result<Option<Self>> {
        if !home.sync_marker().exists() {
            return Ok(None);
        }
        let tree = Worktree::at(&home.root).ok_or_else(|| {
            fail!("{} is marked for memory sync, but is not a git repository", home.root.display())
                .hint("run `oacp memory init`")
        })?;
        let real = store::resolve(&home.root);
        let git = Git::at(&home.root).kept_to_its_folder(real.parent().unwrap_or(&real));
        Ok(Some(Self {
            _lock: Lock::file(Guarded::MemorySync, &tree.git_dir.join("oacp-sync.lock"))?,
            home: home.clone(),
            git,
            boundary: Boundary::of(home)?,
            tree,
        }))
    }

    pub fn require_idle(&self) -> Result<()> {
        match self.tree.operation_under_way() {
            Some(operation) => Err(fail!("a {operation} is under way in {}", self.home.root.display())
                .hint("`git status` in the home says how to finish it or abort it")
                .refused()),
            None => Ok(()),
        }
    }

    /// The memory files that differ from the last commit, and whether each is new to git.
    pub fn changes(&self) -> Result<Vec<(String, bool)>> {
        let mut files = self.git.uncommitted_files(IgnoredFiles::LeftOut)?;
        files.retain(|file| self.boundary.allows(&file.name) && !file.name.ends_with('/'));
        Ok(files.into_iter().map(|file| (file.name, file.state == FileState::Untracked)).collect())
    }

    /// The blob of each private file, with that file.
    fn private_blobs(&self) -> Result<HashMap<String, PathBuf>> {
        let files = self.boundary.private_files(&self.home)?;
        Ok(self.git.blob_ids(&files)?.into_iter().zip(files).collect())
    }

    /// The changes to commit, and a sentence for each that is held back as a copy of a private file.
    pub fn committable(&self) -> Result<(Vec<String>, Vec<String>)> {
        let mut paths: Vec<_> = self.changes()?.into_iter().map(|(path, _)| path).collect();
        let present: Vec<_> =
            paths.iter().filter(|path| self.home.root.join(git::path_of(path)).is_file()).cloned().collect();
        let (private, blobs) = (
            self.private_blobs()?,
            self.git
                .blob_ids(&present.iter().map(|path| self.home.root.join(git::path_of(path))).collect::<Vec<_>>())?,
        );
        let copies: Vec<_> =
            present.iter().zip(&blobs).filter_map(|(path, blob)| Some((path, private.get(blob)?))).collect();
        paths.retain(|path| !copies.iter().any(|(copy, _)| *copy == path));
        Ok((
            paths,
            copies
                .iter()
                .map(|(path, original)| format!("{path} has the bytes of the local-only {}", original.display()))
                .collect(),
        ))
    }

    /// Commits exactly `paths`, whatever else is staged.
    pub fn commit(&self, paths: &[String], agent: &str, now: Time) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let mut strays = self.git.staged_writes()?;
        strays.retain(|path| !paths.contains(path));
        if !strays.is_empty() {
            self.git.unstage(&strays)?;
        }
        self.git.stage(paths)?;
        if self.git.staged_files()?.is_empty() {
            return Ok(());
        }
        let subject = format!("memory: {agent}@{} {} ({} files)", host(), now.format("%Y-%m-%d"), paths.len());
        self.git.as_committer(agent).commit(&subject)
    }

    pub fn fetch(&self) -> Result<Divergence> {
        let branch = self.git.default_branch_of_origin(&self.tree.git_dir.join("clone"))?;
        self.git.fetch_origin()?;
        let head = self.git.head()?;
        let tip = self.git.commit_at(&branch.on_origin())?;
        let count = |from: &Option<CommitId>, without: &Option<CommitId>| match from {
            Some(from) => self.git.count_commits(from, without.as_slice()),
            None => Ok(0),
        };
        Ok(Divergence { ahead: count(&head, &tip)?, behind: count(&tip, &head)?, branch, tip })
    }

    /// A sentence for each thing in the outgoing commits that may not leave. A file that a later
    /// commit removes would still be in the history, so every commit is looked at.
    pub fn leaks(&self) -> Result<Vec<String>> {
        let private = self.private_blobs()?;
        let mut leaks = Vec::new();
        for file in self.git.files_in_unpushed_commits()? {
            let name = &file.name;
            if !self.boundary.allows(name) {
                leaks.push(format!("an unpushed commit holds {name}, which is not synced"));
            } else if let Some(original) = private.get(&file.blob) {
                let original = original.display();
                leaks
                    .push(format!("an unpushed commit holds {name}, which has the bytes of the local-only {original}"));
            }
        }
        Ok(leaks)
    }

    /// The newest commit that is both here and behind `tip`. There is none before the first commit.
    pub fn shared_with(&self, tip: &CommitId) -> Option<CommitId> {
        self.git.merge_base(&Head, tip).ok()?
    }

    /// Git overwrites ignored files without a word, and in a home those are keys and policies.
    pub fn require_only_memory(&self, tip: &CommitId) -> Result<()> {
        let touched = match self.shared_with(tip) {
            Some(base) => self.git.names_changed(&base, tip)?,
            None => self.git.files_in(tip)?,
        };
        let is_foreign =
            |path: &&String| !boundary::is_memory(path) && !path.starts_with("README") && !path.starts_with("LICENSE");
        match touched.iter().find(is_foreign) {
            Some(path) => Err(fail!("the remote changes {path}, which is not memory")
                .hint("revert that in the remote, or merge it yourself with git")
                .refused()),
            None => Ok(()),
        }
    }

    /// Replays the local commits on `tip` of the remote's `branch`, and leaves the home as it is. Returns the new head.
    pub fn replay_on(&self, tip: &CommitId, branch: &Branch, agent: &str) -> Result<CommitId> {
        match self.git.as_committer(agent).rebase_aside(tip, &self.tree.git_dir.join("rebase")) {
            Ok(head) => Ok(head),
            Err(RebaseError::Failed(error)) => Err(error),
            Err(RebaseError::Conflict(files)) => {
                let hint = format!(
                    "in {}, run `git rebase {}`, settle the conflict, then `oacp memory sync`",
                    self.home.root.display(),
                    text::shell_word(&format!("origin/{branch}"))
                );
                let files = text::list(files);
                Err(fail!("both machines changed {files}; the local text is as it was").hint(hint).refused())
            }
        }
    }

    pub fn push(&self, branch: &Branch) -> Result<()> {
        // Under the remote's name, so that plain git commands, and oacp-cli, agree with us.
        let _ = self.git.rename_current_branch(branch);
        self.git.push_head(branch)
    }
}
