//! Joining lines of work.

use std::path::Path;

use super::{
    command::Git,
    ids::{CommitId, TreeId},
};
use crate::base::{
    error::{Error, Result},
    store,
};

#[derive(Clone)]
pub struct Joined {
    pub commit: CommitId,
    /// The files in which that commit has conflict markers.
    pub conflicts: Vec<String>,
}

pub struct MergedTree {
    pub tree: TreeId,
    /// The files in which it has conflict markers.
    pub conflicts: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum RebaseError {
    #[error("both sides have changed the same files")]
    Conflict(Vec<String>),
    #[error(transparent)]
    Failed(#[from] Error),
}

impl Git {
    /// Merges two commits in no working tree, and makes no commit.
    pub fn merge_trees(&self, ours: &CommitId, theirs: &CommitId) -> Result<MergedTree> {
        let (is_clean, listed) = self
            .ask(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs])
            .map_err(|error| error.hint("merging needs git 2.38 or later"))?;
        let mut fields = listed.split_terminator('\0');
        let tree = TreeId(fields.next().unwrap_or_default().into());
        let mut conflicts: Vec<String> = fields.filter(|name| !name.is_empty()).map(String::from).collect();
        if !is_clean && conflicts.is_empty() {
            conflicts.push("a renamed folder".into());
        }
        Ok(MergedTree { tree, conflicts })
    }

    /// The same, but whatever `theirs` has from the `settled` commits is not brought in.
    pub fn merge_trees_beyond(&self, ours: &CommitId, theirs: &CommitId, settled: &[CommitId]) -> Result<MergedTree> {
        if settled.is_empty() {
            return self.merge_trees(ours, theirs);
        }
        // A commit that has our files, and claims to have merged those, moves the point at which git sees the two part.
        let parents: Vec<&CommitId> = [ours].into_iter().chain(settled).collect();
        let scratch = self.with_settings(&["core.fsync=none"]).as_anybody();
        self.merge_trees(&scratch.commit_tree(&self.tree_of(ours)?, &parents, "Scratch")?, theirs)
    }

    pub fn fast_forward(&self, tip: &CommitId) -> Result<()> {
        self.act(["merge", "--quiet", "--ff-only", tip])
    }

    /// Moves the branch and its checkout to a commit, unless that would lose a change that is not committed.
    pub fn reset_keeping_changes(&self, commit: &CommitId) -> Result<()> {
        self.act(["reset", "--quiet", "--keep", commit])
    }

    /// Replays the commits of `HEAD` on `tip` in a scratch tree beside `place`, so that neither a conflict nor a crash
    /// can leave this tree half rebased. Returns the new head.
    pub fn rebase_aside(&self, tip: &CommitId, place: &Path) -> Result<CommitId, RebaseError> {
        let scratch = store::scratch_beside(place)?;
        self.act(["worktree", "add", "--quiet", "--detach", &scratch.path().to_string_lossy(), "HEAD"])?;
        let rebased = self.in_folder(scratch.path()).rebase(tip);
        drop(scratch);
        self.act(["worktree", "prune"])?;
        rebased
    }

    fn rebase(&self, tip: &CommitId) -> Result<CommitId, RebaseError> {
        let Err(error) = self.act(["rebase", "--quiet", tip]) else {
            return Ok(CommitId(self.run(["rev-parse", "HEAD"])?));
        };
        match self.list(["diff", "--name-only", "-z", "--diff-filter=U"]) {
            Ok(files) if !files.is_empty() => Err(RebaseError::Conflict(files)),
            _ => Err(error.into()),
        }
    }
}
