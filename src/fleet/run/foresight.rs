//! Most of what handing in asks of git depends only on a commit's id, and git's answers are remembered for a moment. So those
//! questions can be asked on another core, while the commit is still being put on its branch.

use crate::{
    base::{error::Result, git::CommitId},
    fleet::{
        lifecycle::WorkRecord,
        plan::work_record::process_tag,
        review::{landing::seal::OwnCommits, repository::Repository},
    },
    protocol::{config::project::ProjectSettings, lease::Baseline, workspace::Project},
};

/// It asks nothing about work that is not about to be handed in.
pub fn ask_about(project: &Project, work: &WorkRecord, baseline: &Baseline, commit: &CommitId) -> Result<()> {
    if work.run_reply().is_none_or(|reply| reply.failed) {
        return Ok(());
    }
    let repository = Repository::of(project, &ProjectSettings::of(project)?)?.tagged(&process_tag(project, &work.id));
    let git = &repository.git;
    let own = OwnCommits::of(project, &repository, &work.id, commit.clone())?;
    if let Some(start) = &baseline.head {
        git.changes_between(start, commit)?;
    }
    git.merge_base(&repository.tips()?.newest, commit)?;
    git.versions_touching_markers(&own.commits)?;
    Ok(())
}
