//! What a run leaves in its worktree: committing it, and telling what no commit can carry.

use std::{collections::BTreeSet, path::Path};

use super::foresight;
use crate::{
    base::{
        error::Result,
        git::{self, Git, Head, IgnoredFiles, IndexEntry, NewCommit, RunTree, Worktree},
        store, text,
    },
    fleet::{
        lifecycle::{WorkEvent, WorkRecord},
        plan::work_record::process_tag,
        review::{
            landing::message::{self, Trailers},
            unsaved::Unsaved,
        },
        task::{Task, changes::Uncommitted},
    },
    protocol::lease::Baseline,
};

/// Whether a folder that is a repository of its own is a submodule, and holds nothing that its remotes lack.
fn is_published(tree: &Path, name: &str) -> Result<bool> {
    if !Git::at(tree).submodule_folders()?.iter().any(|folder| folder == name) {
        return Ok(false);
    }
    let folder = tree.join(git::path_of(name));
    if Worktree::at(&folder).is_none() {
        return Ok(folder.read_dir().map_or(true, |mut files| files.next().is_none()));
    }
    let git = Git::patient(&folder);
    Ok(git.uncommitted_files(IgnoredFiles::LeftOut)?.is_empty() && !git.is_ahead_of_remotes()?)
}

fn is_stray_repository(tree: &Path, name: &str) -> Result<bool> {
    let folder = tree.join(git::path_of(name));
    Ok(!folder.is_symlink() && Worktree::at(&folder).is_some() && !is_published(tree, name)?)
}

/// What a commit now would cut short. `conflicts` are the files that had markers when the task began.
fn unfinished(runs_tree: &RunTree, index: &[IndexEntry], conflicts: &[String]) -> Result<Option<String>> {
    let tree = &runs_tree.root;
    let by_hand = || Worktree::at(tree)?.operation_under_way();
    if let Some(operation) = runs_tree.operation_under_way().or_else(by_hand)
        && operation != "merge"
    {
        return Ok(Some(format!("A {operation} is under way here. Finish it, or abort it.")));
    }
    let unmerged = index.iter().filter(|entry| entry.is_unmerged).map(|entry| &entry.name);
    let mut files = BTreeSet::new();
    for name in unmerged.chain(conflicts) {
        let path = tree.join(git::path_of(name));
        if !path.is_symlink() && !path.is_dir() && store::has_line_starting(&path, b"<<<<<<< ")? {
            files.insert(name);
        }
    }
    Ok((!files.is_empty()).then(|| format!("There are still conflict markers in {}.", text::list(files))))
}

/// The folders, committed or not, that hold work in a repository of their own.
fn stray_repositories(baseline: &Baseline) -> Result<BTreeSet<String>> {
    let tree = &baseline.tree;
    let mut strays = BTreeSet::new();
    for name in Uncommitted::of(tree)?.since(baseline) {
        if is_stray_repository(tree, &name)? {
            strays.insert(name);
        }
    }
    let Some(start) = &baseline.head else { return Ok(strays) };
    for change in Git::patient(tree).changes_between(start, &Head)? {
        if change.is_repository && !is_published(tree, &change.name)? {
            strays.insert(change.name);
        }
    }
    Ok(strays)
}

/// Why the work cannot be handed in as [`commit`] has left it, if it cannot.
pub fn fault(baseline: &Baseline, conflicts: &[String]) -> Result<Option<String>> {
    let tree = &baseline.tree;
    let runs_tree = RunTree::require(tree)?;
    let index =
        if runs_tree.is_level()? { Vec::new() } else { runs_tree.with_git(&Git::patient(tree), Git::index_entries)? };
    if let Some(fault) = unfinished(&runs_tree, &index, conflicts)?.or(runs_tree.refusal()?) {
        return Ok(Some(fault));
    }
    if tree.join(".gitmodules").exists()
        && let Some(submodule) = Unsaved::of(tree)?.filled_submodules.first()
    {
        return Ok(Some(format!(
            "There are files in {}, which is a submodule that is not checked out here, so no commit can carry them. Put \
             them elsewhere, or remove them.",
            submodule.display()
        )));
    }
    let strays = stray_repositories(baseline)?;
    if strays.is_empty() {
        return Ok(None);
    }
    Ok(Some(format!(
        "The work in {} is in a git repository of its own, which no merge can carry. Make it ordinary files, with \
         `git rm --cached` and without its .git, or remove it. A submodule's work must first be pushed by a person.",
        text::list(strays)
    )))
}

/// The message of the tree's last commit, if that is the task's own and has not been handed in. What follows it only
/// finishes it, as after a failed check or a hook that has mended some files.
fn message_to_amend(runs_tree: &RunTree, work: &WorkRecord, baseline: &Baseline) -> Result<Option<String>> {
    let git = Git::at(&runs_tree.root);
    let Some(head) = git.head()?.filter(|head| Some(head) != baseline.head.as_ref()) else { return Ok(None) };
    if runs_tree.operation_under_way().is_some() || work.commit.as_ref() == Some(&head) {
        return Ok(None);
    }
    let last = git.commits_beyond(&[head], baseline.head.as_slice())?.pop();
    Ok(last.map(|last| last.contents.message).filter(|message| message::names_task(message, &work.id)))
}

/// The message for what the run has left, and whether that joins the last commit.
fn message_for(runs_tree: &RunTree, task: &Task, work: &WorkRecord, baseline: &Baseline) -> Result<(String, bool)> {
    let mut title = text::one_line(&task.mail.summary().subject).into_owned();
    if work.verdicts() > 0 && work.commit.is_some() {
        title += " (after review)";
    }
    let reply = work.run_reply().filter(|reply| !reply.failed).map_or("", |reply| &reply.text);
    let trailers = Trailers::of(work);
    let new = trailers.added_to(&message::of_run(&title, reply, &runs_tree.root));
    Ok(match message_to_amend(runs_tree, work, baseline)? {
        // That of a run which was cut short has only a title.
        Some(old) if old == trailers.added_to(&title) => (new, true),
        Some(old) => (old, true),
        None => (new, false),
    })
}

/// The files that are to be committed. What a run has `staged` is among them, though git may ignore it.
fn names_to_commit(baseline: &Baseline, staged: Vec<String>) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for name in Uncommitted::of(&baseline.tree)?.with(staged).since(baseline) {
        if !is_stray_repository(&baseline.tree, &name)? {
            names.insert(name);
        }
    }
    Ok(names)
}

/// `git` has the runs' own index.
fn commit_files(git: &Git, runs_tree: &RunTree, task: &Task, work: &WorkRecord, baseline: &Baseline) -> Result<()> {
    let is_level = runs_tree.is_level()?;
    let staged = if is_level { Vec::new() } else { git.staged_files()? };
    let names = names_to_commit(baseline, staged)?;
    if names.is_empty() {
        return Ok(());
    }
    let index = if is_level { Vec::new() } else { git.index_entries()? };
    if unfinished(runs_tree, &index, &[])?.is_some() {
        return Ok(());
    }
    let is_overlooked = |entry: &IndexEntry| !entry.is_watched && !entry.is_unmerged && names.contains(&entry.name);
    let is_all_watched = index.iter().all(|entry| entry.is_watched || is_overlooked(entry));
    let overlooked: Vec<String> = index.into_iter().filter(is_overlooked).map(|entry| entry.name).collect();
    if !overlooked.is_empty() {
        git.forget(&overlooked)?;
    }
    let (message, amends) = message_for(runs_tree, task, work, baseline)?;
    let git = git.as_committer(&task.mail.owner.name);
    git.stage_and_commit(&NewCommit { names: &Vec::from_iter(names), message: &format!("{message}\n"), amends })?;
    if is_all_watched {
        runs_tree.note_clean_index();
    }
    Ok(())
}

/// The quicker way, for runs that have left only files. Returns whether nothing more is to be committed.
fn commit_if_level(
    git: &Git,
    runs_tree: &RunTree,
    task: &Task,
    work: &WorkRecord,
    baseline: &Baseline,
) -> Result<bool> {
    if !runs_tree.is_level()? {
        return Ok(false);
    }
    let names = Vec::from_iter(names_to_commit(baseline, Vec::new())?);
    if names.is_empty() || unfinished(runs_tree, &[], &[])?.is_some() {
        return Ok(true);
    }
    let (message, amends) = message_for(runs_tree, task, work, baseline)?;
    let commit = NewCommit { names: &names, message: &format!("{message}\n"), amends };
    let git = git.as_committer(&task.mail.owner.name);
    runs_tree
        .commit_as_the_owner(&git, &commit, |new| foresight::ask_about(&task.mail.owner.project, work, baseline, new))
}

/// Commits what a run has left, but for what `project.prepare` made and what [`fault`] names. Returns whether the task
/// has changed anything.
pub fn commit(task: &Task, baseline: &Baseline) -> Result<bool> {
    let agent = &task.mail.owner;
    let tree = &baseline.tree;
    let work = WorkRecord::read(&agent.project, &task.id)?;
    let runs_tree = RunTree::require(tree)?;
    let git = Git::patient(tree).tagged(&process_tag(&agent.project, &task.id));
    if !commit_if_level(&git, &runs_tree, task, &work, baseline)? {
        runs_tree.with_git(&git, |git| commit_files(git, &runs_tree, task, &work, baseline))?;
    }
    let has_changed = git.head()? != baseline.head;
    if has_changed && !work.authors.contains(&agent.name) {
        WorkRecord::apply(&agent.project, &task.id, WorkEvent::Committed(agent.name.clone()))?;
    }
    Ok(has_changed)
}
