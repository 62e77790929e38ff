//! A task's own changes, before and after its merge.

use super::{landing::message, repository::Repository};
use crate::{
    base::{
        error::{Result, fail},
        git::{CommitId, DiffForm, DiffRange, Git},
    },
    fleet::{lifecycle::WorkRecord, plan::tree_slot::TreeSlot},
    protocol::{config::project::ProjectSettings, workspace::Project},
};

/// What a task's commit is held against: all that it holds and that is not its own work.
fn start_of(git: &Git, work: &WorkRecord, tip: &CommitId) -> Result<Option<CommitId>> {
    let began = work.run_baseline().and_then(|baseline| baseline.head.clone());
    let Some(foundation) = work.foundation.as_ref().filter(|foundation| !foundation.commits().is_empty()) else {
        return Ok(began.or(work.rounds.last().map(|round| round.start.clone())));
    };
    let own = git.commits_beyond(std::slice::from_ref(tip), &[foundation.commits(), Vec::from_iter(began)].concat())?;
    let parents = own.iter().flat_map(|commit| &commit.contents.parents);
    let mut others = parents.filter(|parent| own.iter().all(|commit| commit.id != **parent));
    let Some(mut start) = others.next().cloned() else { return Ok(None) };
    for other in others {
        let tree = git.merge_trees(&start, other)?.tree;
        start = git.as_committer("oacp").commit_tree(&tree, &[&start, other], "Where the task's own changes start")?;
    }
    Ok(Some(start))
}

/// The two commits between which lie the changes that a task has handed in. `None` if it has handed in none.
pub fn range_of(repository: &Repository, work: &WorkRecord) -> Result<Option<(CommitId, CommitId)>> {
    let git = &repository.git;
    let Some(commit) = &work.commit else { return Ok(None) };
    if git.commit_at(commit)?.is_some() {
        let start = match start_of(git, work, commit)? {
            Some(start) => Some(start),
            None => git.merge_base(&repository.tips()?.newest, commit)?,
        };
        return Ok(start.map(|start| (start, commit.clone())));
    }
    // Git may have pruned the commit of work that has landed as others.
    let gone = || fail!("the commit of {}, {commit:.12}, is no longer in the repository", work.id);
    let landed = work.landed_as.clone().ok_or_else(gone)?;
    let known = work.foundation.as_ref().map(|foundation| foundation.commits()).unwrap_or_default();
    let later = git.commits_beyond(std::slice::from_ref(&landed), &known)?;
    let first = later.iter().find(|it| it.id == landed || message::names_task(&it.contents.message, &work.id));
    Ok(Some((first.and_then(|first| first.contents.parents.first().cloned()).ok_or_else(gone)?, landed)))
}

/// Empty if no work of it is known. Of work that is under way, what is not committed shows too.
pub fn of(project: &Project, id: &str, form: DiffForm, most_bytes: usize) -> Result<String> {
    let work = WorkRecord::read(project, id)?;
    let has_tree = work.worktree.as_ref().is_some_and(|tree| tree.is_dir() && !TreeSlot::at(tree).has_passed_from(id));
    let (git, range) = match work.run_baseline() {
        Some(baseline) if has_tree && !work.is_merged => {
            let git = Git::at(&baseline.tree);
            let start = git.head()?.map(|head| start_of(&git, &work, &head)).transpose()?.flatten();
            (git, DiffRange::Since(start.or(baseline.head.clone())))
        }
        _ if work.commit.is_none() => return Ok(String::new()),
        _ => {
            let repository = Repository::of(project, &ProjectSettings::of(project)?)?;
            let Some((start, tip)) = range_of(&repository, &work)? else { return Ok(String::new()) };
            (repository.git, DiffRange::Between { start, tip })
        }
    };
    let (mut text, has_more) = git.diff_text(&range, form, most_bytes)?;
    if has_more {
        text += &format!("\n… The diff is cut here; `{}` shows all of it.", range.command());
    }
    Ok(text)
}
