//! The worktrees that wait for their next task or merge, and their bounds.

use std::{cmp::Reverse, path::Path};

use walkdir::WalkDir;

use super::unsaved;
use crate::{
    base::{
        error::Result,
        git::{IdleTree, RunTree},
        store::{self, Guarded, Lock},
        time::Time,
    },
    protocol::{
        config::project::ProjectSettings,
        settings::{WARM_DAYS, WARM_WORKTREES},
        workspace::Project,
    },
};

const DAY: i64 = 24 * 3600;

pub fn are_kept(settings: &ProjectSettings) -> bool {
    settings.get(&WARM_WORKTREES) > 0
}

fn try_to_keep(tree: &Path) -> Result<()> {
    let Some(runs_tree) = RunTree::at(tree)?.filter(|runs_tree| runs_tree.root.is_dir()) else { return Ok(()) };
    // Python trusts its cache of a file that has the same size and the same second, as the next commit's may.
    for cache in unsaved::caches_in(tree)?.iter().filter(|cache| cache.ends_with("__pycache__")) {
        store::remove_folder(&tree.join(cache))?;
    }
    runs_tree.put_aside()
}

/// Keeps the files of a tree that is about to be removed. If that fails, the next one at its path is only cold.
pub fn keep(tree: &Path, settings: &ProjectSettings) {
    if are_kept(settings)
        && let Err(error) = try_to_keep(tree)
    {
        log::info!("{} is not kept warm: {error}", tree.display());
    }
}

/// Those that are too old, and the oldest of too many. That of the merges is not counted.
fn past_bounds(project: &Project, settings: &ProjectSettings, now: Time) -> Result<Vec<IdleTree>> {
    let mut trees = IdleTree::all_in(&project.worktrees_dir())?;
    let of_merges = IdleTree::of(&project.merge_worktree()).folder;
    trees.sort_by_cached_key(|tree| Reverse(tree.since()));
    let mut count = 0;
    trees.retain(|tree| {
        count += u64::from(tree.folder != of_merges);
        let is_too_many = tree.folder != of_merges && count > settings.get(&WARM_WORKTREES);
        let is_old = tree.since().is_some_and(|since| now.seconds_since(since) > DAY * settings.get(&WARM_DAYS) as i64);
        is_too_many || is_old || !are_kept(settings)
    });
    Ok(trees)
}

pub fn expire(project: &Project, settings: &ProjectSettings, now: Time) -> Result<()> {
    let trees = past_bounds(project, settings, now)?;
    if trees.is_empty() {
        return Ok(());
    }
    let _lock = Lock::file(Guarded::CleanUp, &project.clean_up_lock())?;
    trees.iter().try_for_each(IdleTree::remove)
}

/// How many there are, and the bytes of their files.
pub fn measure(project: &Project) -> Result<(usize, u64)> {
    let trees = IdleTree::all_in(&project.worktrees_dir())?;
    // One may go back to work meanwhile.
    let entries = trees.iter().flat_map(|tree| WalkDir::new(&tree.folder)).flatten();
    Ok((trees.len(), entries.filter_map(|entry| entry.metadata().ok()).map(|file| file.len()).sum()))
}
