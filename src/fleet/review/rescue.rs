//! Before a task's worktree is removed, what its runs made there and no commit holds is moved to safety.

use std::path::{Path, PathBuf};

use super::{
    idle_trees,
    repository::{self, Repository},
    teardown,
    unsaved::Unsaved,
};
use crate::{
    base::{
        error::{IoContext, Result},
        git::{Git, RunTree},
        name::AgentName,
        store::{self, Untrusted},
        text,
        time::Time,
    },
    fleet::{
        lifecycle::WorkRecord,
        plan::{kept::Kept, run_log, tree_slot::TreeSlot},
    },
    protocol::{config::project::ProjectSettings, workspace::Project},
};

/// The path itself if nothing is there, or else the same with the first number that is free.
fn free_name(path: &Path) -> PathBuf {
    let mut free = path.to_owned();
    let mut number = 1;
    while free.symlink_metadata().is_ok() {
        number += 1;
        free = path.with_added_extension(number.to_string());
    }
    free
}

/// Moves a file out of the tree, or copies one that is to stay there too.
fn save_file(tree: &Path, file: &Path, folder: &Path, stays: bool) -> Result<()> {
    let name = free_name(&folder.join(file));
    let source = if stays { Untrusted(tree).open(file)? } else { None };
    match source {
        Some(mut source) => store::copy_new_unsynced(&mut source, &name),
        None if stays && tree.join(file).is_symlink() => {
            store::create_unsynced_link(&tree.join(file).read_link().cannot("read", file)?, &name)
        }
        None => store::move_unsynced(&tree.join(file), &name),
    }
}

/// It can be run again after being cut short. Returns what is kept of the task, if anything is.
fn rescue(
    project: &Project,
    work: &WorkRecord,
    tree: &Path,
    unsaved: &Unsaved,
    stays_warm: bool,
) -> Result<Option<Kept>> {
    let id = &work.id;
    let name = repository::name_of_task(id, work.subject.as_deref().unwrap_or_default());
    let folder = store::resolve(&project.kept_files_dir()).join(name);
    // A submodule's repository lies in the worktree's git folder, and goes with that.
    for submodule in &unsaved.submodules {
        Git::patient(&tree.join(submodule)).bundle_unpushed(&folder.join(submodule).with_added_extension("bundle"))?;
    }
    if tree.is_dir()
        && let Some(runs_tree) = RunTree::at(tree)?
    {
        runs_tree.bundle_side_work(&folder.join("stash-and-branches.bundle"))?;
    }
    for file in &unsaved.files {
        save_file(tree, file, &folder, stays_warm && unsaved.is_build_output(file))?;
    }
    let note = |words: String| run_log::append(project, id, &format!("== {} {words}", Time::now()));
    if !unsaved.caches.is_empty() {
        let caches = text::list(unsaved.caches.iter().take(20).map(|cache| cache.display()));
        note(format!("build caches go with its worktree: {caches}"))?;
    }
    if !folder.exists() {
        return Ok(None);
    }
    store::sync_file_system(&folder)?;
    let kept = Kept::record(project, id, &folder, Time::now())?;
    note(format!("kept: {}", kept.in_words()))?;
    Ok(Some(kept))
}

/// Takes its worktree from a task, whose commits the caller knows to be safe. Returns what was kept of it.
pub fn remove_worktree(
    project: &Project,
    repository: &Repository,
    work: &WorkRecord,
    tree: &Path,
) -> Result<Option<Kept>> {
    // An earlier release has left no record of its trees.
    if tree.is_dir() && RunTree::at(tree)?.is_none() {
        repository.adopt_tree(tree, None)?;
    }
    teardown::of_task(project, &work.id, tree)?;
    let settings = ProjectSettings::of(project)?;
    let unsaved = Unsaved::of(tree)?;
    // No agent gets what another has built, as after a task has passed within its pool.
    let is_own = |name: &AgentName| TreeSlot::at(tree).is_of(&project.agent(name.clone()));
    let is_one_agents = work.agent.as_ref().is_some_and(is_own) && !work.has_changed_hands();
    let stays_warm = idle_trees::are_kept(&settings) && is_one_agents && !unsaved.has_overlooked;
    let kept = rescue(project, work, tree, &unsaved, stays_warm)?;
    if stays_warm {
        idle_trees::keep(tree, &settings);
    }
    repository.remove_tree(tree)?;
    Ok(kept)
}
