//! Where a task's work is when `done` is run. An agent may have changed its branch or its working tree since the take.

use std::path::PathBuf;

use super::repository::{KEPT, Repository};
use crate::{
    env::Env,
    error::{Result, fail},
    git::Git,
    lease::Baseline,
    plan::sheet::Sheet,
    setup::project::ProjectSettings,
    task::{
        Task, Tasks,
        changes::{self, Changes},
        commits,
    },
    text::shell_word,
};

/// The task's changes: those of its own tree, or of a worktree that its agent has moved to since it took the task.
pub fn changes_of(tasks: &Tasks, task: &Task, is_verified: bool, env: &Env) -> Result<Option<Changes>> {
    let (own, project) = (changes::since_take(tasks, task)?, &tasks.agent.project);
    let is_new = |tree: &PathBuf| match &own {
        Some(own) => own.baseline.tree != *tree && tree.join(".git").is_file(),
        None => is_verified,
    };
    let Some(tree) = changes::working_tree(&tasks.agent, env).filter(is_new) else { return Ok(own) };
    let has_stayed = |own: &Changes| {
        let is_linked = own.baseline.tree.join(".git").is_file();
        Ok((is_linked && !own.files.is_empty()) || Sheet::read(project, &task.id)?.run.is_some())
    };
    if own.as_ref().map_or(Result::<_>::Ok(false), has_stayed)? {
        return Ok(own);
    }
    let head = Repository::of(project, &ProjectSettings::of(project)?)?.base_commit().ok();
    let mut moved = changes::since(tasks, task, Baseline::at(tree, head))?;
    let Some(own) = own.filter(|own| !own.files.is_empty()) else { return Ok(Some(moved)) };
    if moved.files.iter().all(|name| name.starts_with('/')) {
        return Ok(Some(own));
    }
    // What has changed in the checkout that it left still counts.
    let left = own.files.iter().filter(|name| !name.starts_with('/') && !moved.files.contains(name));
    moved.files.extend(left.map(|name| own.baseline.tree.join(name).display().to_string()).collect::<Vec<_>>());
    moved.files.sort();
    moved.files.dedup();
    Ok(Some(moved))
}

/// Refuses while the caller's own tree has work that the task's lacks, since only one is handed in.
pub fn require_one_tree(tasks: &Tasks, task: &Task, handed_in: &Changes, env: &Env) -> Result<()> {
    let tree = &handed_in.baseline.tree;
    let is_callers = |beside: &Baseline| {
        beside.tree != *tree && changes::working_tree(&tasks.agent, env).as_ref() == Some(&beside.tree)
    };
    let Some(beside) = task.lease.as_ref().and_then(|lease| lease.beside.clone()).filter(is_callers) else {
        return Ok(());
    };
    let here = changes::since(tasks, task, beside)?;
    let head = Git::at(&here.baseline.tree).commit_at("HEAD")?.unwrap_or_default();
    if here.files.iter().all(|name| name.starts_with('/'))
        || (here.own_uncommitted().is_empty() && Git::at(tree).is_ancestor(&head, "HEAD")?)
    {
        return Ok(());
    }
    let there = shell_word(&tree.to_string_lossy()).to_string();
    Err(fail!("the work on {} is in {there}, and the changes here would be left out", task.id)
        .hint(format!("commit them and merge that commit there, with `git -C {there} merge`; or run `oacp done` there"))
        .refused())
}

/// Refuses a task that only seems to have changed nothing, since its commits are on another branch.
pub fn require_none_left(task: &Task, baseline: &Baseline, settings: &ProjectSettings) -> Result<()> {
    let base = Repository::of(&task.mail.owner.project, settings).map_or("HEAD".into(), |it| it.base_ref());
    match commits::left_on_branch(baseline, &[&base, &format!("--glob={KEPT}*")])? {
        None => Ok(()),
        Some(branch) => Err(fail!("nothing has changed here, but since the take commits were made on {branch}")
            .hint("switch to that branch and run this again; if they are not this task's, add --files-touched 0")
            .refused()),
    }
}
