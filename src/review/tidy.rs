//! Notes what is merged, by us or by a person, and removes the worker's trees that hold nothing else.

use std::path::PathBuf;

use super::repository::{self, KEPT, Repository};
use crate::{
    error::Result,
    git::Git,
    plan::sheet::{ObstacleKind, Sheet},
    setup::project::ProjectSettings,
    store::{self, Lock},
    task::{changes::Uncommitted, locate::Found},
    time::Time,
    workspace::Project,
};

/// Removes the sheet's worktree and branch if all in them is merged, or was there from the start.
fn remove_if_spent(project: &Project, repository: &Repository, sheet: &Sheet) -> Result<()> {
    let has_ended = || matches!(Found::in_project(project, &sheet.id, Time::now()), Ok(Found::Received(task)) if task.state.status().has_ended());
    // A cancelled run may not have stopped yet.
    let has_stopped = sheet.run.as_ref().is_some_and(|run| run.leader.is_none());
    let is_at_rest = has_stopped && !sheet.is_unmerged() && sheet.obstacle.is_none();
    let is_ours = |tree: &&PathBuf| tree.starts_with(store::resolve(&project.worktrees_dir()));
    let Some(tree) = sheet.worktree.as_ref().filter(|tree| is_at_rest && is_ours(tree) && has_ended()) else {
        return Ok(());
    };
    let (git, baseline) = (&repository.git, sheet.run.as_ref().and_then(|run| run.baseline.as_ref()));
    let is_there = tree.join(".git").exists();
    // A commit moves work from the tree to the branch, so work that is being committed is seen only in that order.
    if let Some(baseline) = baseline.filter(|_| is_there)
        && !Uncommitted::of(tree)?.is_as(baseline)
    {
        return Ok(());
    }
    let head = if is_there { Git::at(tree).commit_at("HEAD")? } else { None };
    let tip = sheet.branch.as_ref().map_or(Ok(None), |branch| git.tip_of(branch))?;
    // A run that handed nothing in may have left commits that only its tree's log of `HEAD` knows.
    let visited = match head.is_some() && sheet.commit.is_none() {
        true => Git::at(tree).run(["rev-list", "--walk-reflogs", "HEAD", "--"])?,
        false => String::new(),
    };
    let known = baseline.and_then(|baseline| baseline.head.clone()).into_iter().chain([repository.base_ref()]);
    let commits = head.iter().chain(&tip).map(String::as_str).chain(visited.lines()).map(String::from);
    let range = commits.chain(known.map(|commit| format!("^{commit}"))).map(|line| line + "\n").collect();
    let is_spent = git.feed(["rev-list", "--max-count=1", "--stdin"], range)?.is_empty();
    if is_spent && Sheet::read(project, &sheet.id)? == *sheet {
        repository.remove_tree(tree)?;
        if let Some((branch, tip)) = sheet.branch.as_ref().filter(|branch| branch.starts_with("oacp/")).zip(tip) {
            git.run(["update-ref", "-d", &format!("refs/heads/{branch}"), &tip])?;
        }
    } else if is_spent || tree.exists() {
        return Ok(());
    }
    Sheet::change(project, &sheet.id, |sheet| sheet.worktree = None).map(drop)
}

pub fn tidy(project: &Project) -> Result<()> {
    if store::list(&project.open_sheets_dir())?.is_empty() {
        return Ok(());
    }
    let _lock = Lock::file(&project.tasks_dir().join("tidy.lock"))?;
    let (open, repository) = (Sheet::open(project)?, Repository::of(project, &ProjectSettings::of(project)?)?);
    let merged = repository.git.run([
        "for-each-ref",
        "--format=%(refname) %(objectname)",
        "--merged",
        &repository.base_commit()?,
        KEPT,
    ])?;
    let mut mended = Vec::new();
    for mut sheet in open {
        let kept = repository::kept(&sheet.id);
        if let Some(commit) =
            sheet.commit.clone().filter(|commit| merged.lines().any(|line| line == format!("{kept} {commit}")))
        {
            sheet = Sheet::change(project, &sheet.id, |sheet| {
                (sheet.is_merged, sheet.obstacle) = (
                    sheet.commit.as_ref() == Some(&commit),
                    sheet.obstacle.take().filter(|obstacle| obstacle.kind == ObstacleKind::Failed),
                );
            })?;
            repository.git.run(["update-ref", "-d", &kept, &commit])?;
        }
        remove_if_spent(project, &repository, &sheet)?;
        mended.extend((sheet.is_unmerged() && sheet.retried_as.is_some()).then_some(sheet));
    }
    // The task that made it merge may have written it anew. Its own branch then stays.
    for sheet in mended {
        if sheet.last_mend(project)?.is_some_and(|mend| mend.is_merged) {
            Sheet::change(project, &sheet.id, |sheet| sheet.is_merged = true)?;
        }
    }
    Ok(())
}
