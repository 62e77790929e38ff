//! Which commits in a working tree are its task's own.

use std::path::Path;

use crate::{
    base::{
        error::Result,
        git::{Branch, CommitId, Git, Head, Worktree},
        store::Stamp,
        time::Time,
    },
    protocol::lease::Baseline,
};

/// How long git's log of the tree's `HEAD` is, in bytes.
pub fn log_length(tree: &Path) -> Option<u64> {
    Some(Worktree::at(tree)?.head_log().metadata().ok()?.len())
}

/// Each move of `HEAD` since the baseline, with its commit if it made one. A repository need not keep that log.
fn moves(baseline: &Baseline) -> Vec<Option<CommitId>> {
    let moves = || Worktree::at(&baseline.tree)?.moves_of_head(baseline.log_length?).ok();
    moves().unwrap_or_default()
}

fn has_own_commits(git: &Git, start: &CommitId, base: Option<&Branch>) -> Result<bool> {
    let mut known = vec![start.clone()];
    if let Some(base) = base {
        known.extend(git.tips_elsewhere(base)?);
    }
    git.has_commits_beyond(git.head()?.as_slice(), &known)
}

/// The files of the commits since the baseline, but for those that a merge or a rebase brought from the base branch.
pub fn files(baseline: &Baseline, base: Option<&Branch>, is_workers: bool) -> Result<Vec<String>> {
    let git = Git::at(&baseline.tree);
    let mut files = match base {
        Some(base) => git.files_committed_off(base, baseline.head.as_slice(), baseline.at_utc)?,
        None => git.files_committed(&Head, baseline.head.as_slice(), baseline.at_utc)?,
    };
    let Some(start) = &baseline.head else { return Ok(files) };
    // What was committed before `HEAD` went anywhere else is its own, though the base branch may have it by now.
    if let Some(last) = moves(baseline).into_iter().map_while(|commit| commit).last()
        && git.is_ancestor(&last, &Head).unwrap_or(false)
    {
        files.extend(git.files_committed(&last, baseline.head.as_slice(), baseline.at_utc)?);
    }
    // A merge that takes one side whole has no files of its own, though it is no longer the merge that the run began on.
    if is_workers && files.is_empty() && !git.is_ancestor(start, &Head)? && has_own_commits(&git, start, base)? {
        return git.names_changed(start, &Head);
    }
    Ok(files)
}

pub fn has_made_any(baseline: &Baseline) -> bool {
    moves(baseline).iter().any(Option::is_some)
}

/// Whether a tree's `HEAD` has moved, or the tree was made, since this time.
pub fn was_used_since(tree: &Path, time: Time) -> bool {
    let stamp = Worktree::at(tree).and_then(|tree| Stamp::of(&tree.head_log()));
    stamp.is_none_or(|stamp| stamp.modified() >= time)
}
