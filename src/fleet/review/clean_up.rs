//! Notes what is merged, by us or by a person, and removes the worker's trees that hold nothing else.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use super::{
    landing::by_hand::{self, Landed, News},
    repository::{self, Repository, TASK_REFERENCES},
    rescue,
};
use crate::{
    base::{
        error::Result,
        git::{self, CommitId, Git, RunTree, Worktree},
        name::file_stem,
        store::{self, Guarded, Lock},
    },
    fleet::{
        lifecycle::{Stage, Status, WorkEvent, WorkRecord},
        plan::{base::BaseTips, kept::Kept, tree_slot::TreeSlot},
        task::{changes::Uncommitted, locate},
    },
    protocol::{config::project::ProjectSettings, settings::TEARDOWN, workspace::Project},
};

/// A look at a worktree costs a sandbox, and one of a task that was cancelled may hold its work for weeks. So a process that has
/// found work in one does not look there again for this long.
const BETWEEN_LOOKS: Duration = Duration::from_secs(20);
static HELD_WORK_AT: Mutex<BTreeMap<String, Instant>> = Mutex::new(BTreeMap::new());

/// Whose worktrees a clean-up looks at.
#[derive(Clone, Copy, PartialEq)]
pub enum Trees {
    None,
    /// Those of work that is merged, so that no train waits for the others.
    OfMerged,
    All,
}

#[derive(Default)]
pub struct CleanedUp {
    /// What was saved from the worktrees that were removed.
    pub kept: Vec<Kept>,
    /// Why a worktree could not be removed. That holds up nothing else, and is tried again.
    pub warnings: Vec<String>,
}

/// The task's worktree, if it is the worker's and nothing more will happen in it.
fn tree_at_rest<'a>(project: &Project, work: &'a WorkRecord) -> Result<Option<&'a Path>> {
    let Some(tree) = work.worktree.as_deref() else { return Ok(None) };
    // A cancelled run may not have stopped yet.
    let has_stopped = work.run.as_ref().is_some_and(|run| run.leader.is_none());
    let is_ours = tree.starts_with(store::resolve(&project.worktrees_dir()));
    let is_in_hand = work.agent.clone().is_some_and(|name| project.agent(name).is_working_on(&work.id));
    if !has_stopped || !is_ours || is_in_hand || work.obstacle.is_some() {
        return Ok(None);
    }
    let is_over = match locate::status_of(project, work)? {
        Some(Status::Done) => true,
        Some(Status::Proposed) => work.feedback().is_none(),
        Some(status) => status.has_ended() && !work.is_unmerged(),
        None => false,
    };
    Ok(is_over.then_some(tree))
}

/// The commits that are merged, or were there from the task's start.
fn known_commits(tips: &BaseTips, work: &WorkRecord) -> Vec<CommitId> {
    let mut known = tips.known.clone();
    if (work.is_merged && work.landed_as.is_some()) || work.stage() == Stage::Returned {
        known.extend(work.commit.clone());
    }
    known.extend(work.run_baseline().and_then(|baseline| baseline.head.clone()));
    known
}

/// Whether the task's worktree or its branch's `tip` holds any commit that is not `known`.
fn has_own_commits(
    repository: &Repository,
    known: &[CommitId],
    work: &WorkRecord,
    tree: &Path,
    tip: Option<&CommitId>,
) -> Result<bool> {
    let git = Git::at(tree);
    let head = if Worktree::at(tree).is_some() { git.head()? } else { None };
    let mut commits: Vec<CommitId> = head.iter().chain(tip).cloned().collect();
    // A run that handed nothing in may have left commits that only its tree's log of `HEAD` knows.
    if head.is_some() && work.commit.is_none() {
        commits.extend(git.visited_commits()?);
    }
    if work.commit.is_none()
        && let Some(runs_tree) = RunTree::at(tree)?
        && tree.is_dir()
        && runs_tree.has_commits_beyond(known)?
    {
        return Ok(true);
    }
    repository.git.has_commits_beyond(&commits, known)
}

fn tip_of(repository: &Repository, work: &WorkRecord) -> Result<Option<CommitId>> {
    work.branch.as_ref().map_or(Ok(None), |branch| repository.git.commit_at(branch))
}

fn remove_branch(repository: &Repository, work: &WorkRecord, tip: Option<&CommitId>) -> Result<()> {
    match (&work.branch, tip) {
        (Some(branch), Some(tip)) if repository::is_workers_branch(branch) && !repository.is_checked_out(branch)? => {
            repository.git.delete_reference(&branch.reference(), tip)
        }
        _ => Ok(()),
    }
}

/// Whether all in the tree is committed, or was there from the start.
fn is_clean(work: &WorkRecord, tree: &Path) -> Result<bool> {
    if let Some(runs_tree) = RunTree::at(tree)?
        && !runs_tree.catch_up()?
    {
        return Ok(false);
    }
    match work.run_baseline() {
        Some(baseline) if Worktree::at(tree).is_some() => Ok(Uncommitted::of(tree)?.is_as(baseline)),
        _ => Ok(true),
    }
}

fn vacate_tree(project: &Project, repository: &Repository, work: &WorkRecord, tree: &Path) -> Result<Option<Kept>> {
    // A commit moves work from the tree to the branch, so work that is being committed is seen only in that order.
    if !is_clean(work, tree)? {
        return Ok(None);
    }
    let tip = tip_of(repository, work)?;
    let mut known = known_commits(&repository.tips()?, work);
    let branch_stays = work.is_unmerged();
    if branch_stays {
        known.extend(tip.iter().chain(&work.commit).cloned());
    }
    if has_own_commits(repository, &known, work, tree, tip.as_ref())? {
        if !tree.exists() {
            WorkRecord::apply(project, &work.id, WorkEvent::TreeRemoved)?;
        }
        return Ok(None);
    }
    let latest = WorkRecord::read(project, &work.id)?;
    if latest.commit != work.commit || tree_at_rest(project, &latest)? != Some(tree) {
        return Ok(None);
    }
    let kept = rescue::remove_worktree(project, repository, work, tree)?;
    if branch_stays {
        WorkRecord::apply(project, &work.id, WorkEvent::TreeLeft)?;
    } else {
        remove_branch(repository, work, tip.as_ref())?;
        WorkRecord::apply(project, &work.id, WorkEvent::TreeRemoved)?;
    }
    Ok(kept)
}

/// Takes its worktree from a task that has ended, unless work would be lost. Work that is done and not merged stays on its
/// branch. The caller has the lock of the tree's slot.
pub fn vacate(project: &Project, repository: &Repository, work: &WorkRecord) -> Result<Option<Kept>> {
    let Some(tree) = tree_at_rest(project, work)? else { return Ok(None) };
    if TreeSlot::at(tree).has_passed_from(&work.id) {
        WorkRecord::apply(project, &work.id, WorkEvent::TreeLeft)?;
        return Ok(None);
    }
    let looks = || HELD_WORK_AT.lock().unwrap_or_else(PoisonError::into_inner);
    looks().retain(|_, at| at.elapsed() < BETWEEN_LOOKS);
    if looks().contains_key(&work.id) {
        return Ok(None);
    }
    let kept = git::in_sole_use(|| vacate_tree(project, repository, work, tree))?;
    if work.commit.is_none() && WorkRecord::read(project, &work.id)?.worktree.is_some() {
        looks().insert(work.id.clone(), Instant::now());
    }
    Ok(kept)
}

/// Removes the task's worktree and branch if all in them is merged, or was there from the start.
fn remove_if_spent(
    project: &Project,
    repository: &Repository,
    tips: &BaseTips,
    work: &WorkRecord,
) -> Result<Option<Kept>> {
    if work.has_spent_branch() {
        let tip = tip_of(repository, work)?;
        if !repository.git.has_commits_beyond(tip.as_slice(), &known_commits(tips, work))? {
            remove_branch(repository, work, tip.as_ref())?;
        }
        WorkRecord::apply(project, &work.id, WorkEvent::TreeRemoved)?;
        return Ok(None);
    }
    if work.is_unmerged() {
        return Ok(None);
    }
    let Some(tree) = tree_at_rest(project, work)? else { return Ok(None) };
    let _lock = TreeSlot::at(tree).lock()?;
    // The next task may have taken the tree meanwhile.
    let latest = WorkRecord::read(project, &work.id)?;
    if latest.has_spent_branch() {
        return remove_if_spent(project, repository, tips, &latest);
    }
    vacate(project, repository, &latest)
}

/// Takes its worktree from a review or a question that has ended, which holds no work to merge.
pub fn remove_reading_tree(project: &Project, id: &str) -> Result<Option<Kept>> {
    let Some(tree) = WorkRecord::read(project, id)?.worktree else { return Ok(None) };
    let repository = Repository::of(project, &ProjectSettings::of(project)?)?;
    let slot = TreeSlot::at(&tree);
    let _lock = slot.lock()?;
    let work = WorkRecord::read(project, id)?;
    let mut kept = None;
    if work.worktree.is_some() && !slot.has_passed_from(id) {
        kept = git::in_sole_use(|| rescue::remove_worktree(project, &repository, &work, &tree))?;
    }
    WorkRecord::apply(project, id, WorkEvent::TreeRemoved)?;
    Ok(kept)
}

pub fn clean_up_merged(project: &Project, trees: Trees) -> Result<CleanedUp> {
    if store::list(&project.open_work_dir())?.is_empty() {
        return Ok(CleanedUp::default());
    }
    let _lock = Lock::file(Guarded::CleanUp, &project.clean_up_lock())?;
    clean_up(project, &ProjectSettings::of(project)?, trees)
}

/// For a command that only shows things, and so waits for nobody. Whoever has the lock is doing the same.
pub fn clean_up_unless_busy(project: &Project) -> Result<CleanedUp> {
    if store::list(&project.open_work_dir())?.is_empty() {
        return Ok(CleanedUp::default());
    }
    match Lock::if_free(Guarded::CleanUp, &project.clean_up_lock())? {
        Some(_lock) => {
            let settings = ProjectSettings::of(project)?;
            // `project.teardown` may take minutes.
            let trees = if settings.get(&TEARDOWN).is_none() { Trees::All } else { Trees::None };
            clean_up(project, &settings, trees)
        }
        None => Ok(CleanedUp::default()),
    }
}

/// Records each task as merged whose work the base branch has come to have. Returns the records as they then are.
fn notice_merged(
    project: &Project,
    repository: &Repository,
    tips: &BaseTips,
    mut open: Vec<WorkRecord>,
) -> Result<Vec<WorkRecord>> {
    let git = &repository.git;
    let has_commits = open.iter().any(|work| work.commit.is_some());
    let merged = if has_commits { git.references_merged(TASK_REFERENCES, &tips.newest, None)? } else { Vec::new() };
    if !merged.is_empty() {
        repository.sync()?;
    }
    let news = News::of(project, git, tips)?;
    for work in &mut open {
        let Some(commit) = work.commit.clone() else { continue };
        if merged.contains(&(file_stem(&work.id), commit.clone())) {
            *work = Landed { id: work.id.clone(), commit, landed_as: None }.record(project, git)?;
        } else if news.as_ref().is_some_and(|news| news.may_hold(work)) {
            // Its merge looks again, and tells of any error.
            *work = by_hand::notice(project, git, tips, work.clone()).unwrap_or(work.clone());
        }
    }
    if news.is_some() {
        News::mark_as_seen(project, &tips.newest)?;
    }
    Ok(open)
}

fn clean_up(project: &Project, settings: &ProjectSettings, trees: Trees) -> Result<CleanedUp> {
    let open = WorkRecord::open(project)?;
    let repository = Repository::of(project, settings)?;
    let tips = repository.tips()?;
    let mut cleaned_up = CleanedUp::default();
    let mut with_a_fix = Vec::new();
    for work in notice_merged(project, &repository, &tips, open)? {
        let is_looked_at = trees == Trees::All || (trees == Trees::OfMerged && work.is_merged);
        match is_looked_at.then(|| remove_if_spent(project, &repository, &tips, &work)).transpose() {
            Ok(kept) => cleaned_up.kept.extend(kept.flatten()),
            Err(error) => cleaned_up.warnings.push(format!("the worktree of {} stays: {error}", work.id)),
        }
        if work.is_unmerged() && work.retried_as.is_some() {
            with_a_fix.push(work);
        }
    }
    // The task that made it merge may have written it anew. Its own branch then stays.
    for work in with_a_fix {
        if work.last_fix(project)?.is_some_and(|fix| fix.is_merged) {
            WorkRecord::apply(project, &work.id, WorkEvent::FixMerged)?;
        }
    }
    Ok(cleaned_up)
}
