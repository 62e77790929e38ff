//! Most of what handing in asks of git depends only on a commit's id, and git's answers are remembered for a moment. So those
//! questions can be asked on another core, while the commit is still being put on its branch.

use crate::{
    base::{error::Result, git::CommitId},
    fleet::{
        review::{landing::seal::OwnCommits, repository::Repository},
        task::Task,
    },
    protocol::{config::project::ProjectSettings, lease::Baseline},
};

fn ask(task: &Task, baseline: &Baseline, commit: &CommitId) -> Result<()> {
    let project = &task.mail.owner.project;
    let repository = Repository::of(project, &ProjectSettings::of(project)?)?;
    let git = &repository.git;
    let own = OwnCommits::of(project, &repository, &task.id, commit.clone())?;
    if let Some(start) = &baseline.head {
        git.changes_between(start, commit)?;
    }
    git.merge_base(&repository.tips()?.newest, commit)?;
    git.versions_touching_markers(&own.commits)?;
    Ok(())
}

/// No failure is remembered, so whoever needs that answer asks again and tells of it.
pub fn ask_about(task: &Task, baseline: &Baseline, commit: &CommitId) {
    if let Err(error) = ask(task, baseline, commit) {
        log::debug!("{error}");
    }
}
