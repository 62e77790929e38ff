//! Notes what is merged, by us or by a person, and removes the worker's trees that hold nothing else.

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

/// Whether all that is in the sheet's worktree and on its branch is merged, or was there from the start.
fn is_spent(repository: &Repository, sheet: &Sheet) -> Result<bool> {
    let (Some(tree), Some(run)) = (&sheet.worktree, &sheet.run) else { return Ok(false) };
    let (git, start) = (&repository.git, run.baseline.as_ref().and_then(|baseline| baseline.head.as_ref()));
    let is_there = tree.join(".git").exists();
    let tips = [
        sheet.branch.as_ref().and_then(|name| git.commit_at(&format!("refs/heads/{name}"))),
        is_there.then(|| Git::at(tree).commit_at("HEAD")).flatten(),
    ];
    for tip in tips.iter().flatten().filter(|tip| Some(*tip) != start) {
        if !git.is_ancestor(tip, &repository.base_ref())? {
            return Ok(false);
        }
    }
    Ok(!is_there
        || run.baseline.as_ref().map_or(Ok(true), |baseline| Uncommitted::of(tree).map(|now| now.is_as(baseline)))?)
}

fn remove_if_spent(project: &Project, repository: &Repository, sheet: &Sheet) -> Result<()> {
    let Some(tree) = sheet
        .worktree
        .as_ref()
        .filter(|tree| sheet.run.is_some() && tree.starts_with(store::resolve(&project.worktrees_dir())))
    else {
        return Ok(());
    };
    let has_ended = || matches!(Found::in_project(project, &sheet.id, Time::now()), Ok(Found::Received(task)) if task.state.status().has_ended());
    // Its worker may still be putting away what a cancelled run has left.
    let in_use = sheet.run.as_ref().is_some_and(|run| run.leader.is_some());
    if sheet.is_unmerged() || in_use || !has_ended() {
        return Ok(());
    } else if is_spent(repository, sheet)? {
        repository.remove_tree(tree, sheet.branch.as_deref().filter(|name| name.starts_with("oacp/")))?;
    } else if tree.exists() {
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
    }
    Ok(())
}
