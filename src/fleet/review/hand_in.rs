//! Handing work in: its commit is noted and kept, and its review is asked for.

use std::collections::BTreeSet;

use super::{
    landing::message::{self, Trailers},
    repository::{self, Repository},
    request::{self, Submission},
};
use crate::{
    base::{
        error::{Result, fail},
        git::{self, CommitId, Git},
        text,
    },
    fleet::{
        lifecycle::{Foundation, HandedIn, HeldWork, Obstacle, ObstacleKind, WorkEvent, WorkRecord},
        plan::board::Board,
        task::{Task, changes::Changes},
    },
    protocol::{
        config::project::ProjectSettings,
        lease::Baseline,
        settings::{MERGE, Merging},
    },
};

/// How many of a task's files its record names.
pub const FIRST_FILES: usize = 20;

/// The commit that holds the task's work. What is not committed goes into one of our own, which no branch has.
fn commit_of(task: &Task, changes: &Changes, work: &WorkRecord, reply: Option<&str>) -> Result<CommitId> {
    let git = Git::patient(&changes.baseline.tree);
    let head =
        git.head()?.ok_or_else(|| fail!("a review needs a commit to start from, and the repository has none"))?;
    if changes.own_uncommitted().is_empty() {
        return Ok(head);
    }
    let tree = changes.own_tree()?;
    if let Some(earlier) = &work.commit
        && git.is_commit_of(earlier, &tree, &head).unwrap_or(false)
    {
        return Ok(earlier.clone());
    }
    git.as_committer(&task.mail.owner.name).commit_tree(&tree, &[&head], &message_by_hand(task, changes, reply))
}

/// For the commit that we make of what an agent has left uncommitted.
pub fn message_by_hand(task: &Task, changes: &Changes, reply: Option<&str>) -> String {
    let trailers =
        Trailers { tasks: vec![task.id.clone()], agents: vec![task.mail.owner.name.to_string()], reviewer: None };
    trailers.added_to(&message::of_run(&task.mail.summary().subject, reply.unwrap_or_default(), &changes.baseline.tree))
}

/// What an agent's commit holds that it found there. `repository` is asked, since the agent has chosen where to begin.
fn foundation_by_hand(
    task: &Task,
    repository: &Repository,
    baseline: &Baseline,
    commit: &CommitId,
) -> Result<Foundation> {
    let project = &task.mail.owner.project;
    let git = &repository.git;
    let mut foundation = Foundation::default();
    if git.commit_at(&repository.base)?.is_none() {
        return Ok(foundation);
    }
    if let Some(then) = git.branch_at(&repository.base, baseline.at_utc)? {
        foundation.base.extend(git.merge_base(&then, commit)?);
    }
    let contained = git.references_merged(repository::TASK_REFERENCES, commit, Some(&repository.base))?;
    let mut ids: BTreeSet<String> = contained.into_iter().map(|(id, _)| id).collect();
    ids.extend(Board::read(project)?.get(&task.id).into_iter().flat_map(|planned| planned.after.clone()));
    ids.remove(&task.id);
    for id in ids {
        let held = WorkRecord::read(project, &id)?.commit;
        if let Some(held) = held.filter(|held| held != commit && git.is_ancestor(held, commit).unwrap_or(false)) {
            foundation.tasks.push(HeldWork { id, commit: held });
        }
    }
    Ok(foundation)
}

/// Has work that changed nothing reviewed. Returns whether it must wait for that.
pub fn hand_in_nothing(
    task: &Task,
    baseline: &Baseline,
    reply: Option<&str>,
    reviewer: &str,
    settings: &ProjectSettings,
) -> Result<bool> {
    let git = Git::at(&baseline.tree);
    let Some(commit) = git.head()? else { return Ok(false) };
    let work = WorkRecord::read(&task.mail.owner.project, &task.id)?;
    if work.proposal.is_some() || work.rounds.last().is_some_and(|round| round.approves(&commit)) {
        return Ok(false);
    }
    request::ask(task, &git, Submission { start: commit.clone(), commit, reply }, reviewer, false, settings)?;
    Ok(true)
}

/// Returns whether the task must wait for its review.
pub fn hand_in(
    task: &Task,
    changes: &Changes,
    reply: Option<&str>,
    reviewer: Option<&str>,
    settings: &ProjectSettings,
) -> Result<bool> {
    let project = &task.mail.owner.project;
    let baseline = &changes.baseline;
    let git = Git::at(&baseline.tree);
    let work = WorkRecord::read(project, &task.id)?;
    // With no review, what an agent has left uncommitted in a tree that is not the worker's stays there.
    let left_out = if reviewer.is_none() && work.run.is_none() { changes.own_uncommitted() } else { Vec::new() };
    let commit = if left_out.is_empty() {
        Some(commit_of(task, changes, &work, reply)?)
    } else if changes.has_commits {
        git.head()?
    } else {
        None
    };
    let Some(commit) = commit.filter(|commit| Some(commit) != baseline.head.as_ref()) else {
        git::sync_tree(&baseline.tree)?;
        return Ok(false);
    };

    let repository = Repository::of(project, settings)?;
    let shared = match repository.git.commit_at(&repository.base)? {
        Some(_) => git.merge_base(&repository.tips()?.newest, &commit)?,
        None => None,
    };
    let is_merged = shared.as_ref() == Some(&commit);
    if !is_merged {
        git.set_reference(&repository::reference_of(&task.id), &commit)?;
    }
    git::sync_tree(&baseline.tree)?;
    let is_partial = settings.get(&MERGE) == Merging::Auto && !is_merged && !left_out.is_empty();
    let obstacle = is_partial.then(|| Obstacle {
        kind: ObstacleKind::Partial,
        reason: format!("not all of its work is committed: {}", text::list(left_out.iter().take(8))),
    });
    let mut foundation = match work.foundation.clone().filter(|_| work.run.is_some()) {
        Some(foundation) => foundation,
        None => foundation_by_hand(task, &repository, baseline, &commit)?,
    };
    foundation.base.extend(shared.clone().filter(|shared| !is_merged && !foundation.base.contains(shared)));
    let handed_in = HandedIn {
        foundation,
        first_files: changes.in_tree().into_iter().take(FIRST_FILES).cloned().collect(),
        agent: task.mail.owner.name.clone(),
        subject: task.mail.summary().subject,
        tree: baseline.tree.clone(),
        branch: git.current_branch()?,
        commit: commit.clone(),
        is_merged,
        obstacle,
    };
    let work = WorkRecord::apply(project, &task.id, WorkEvent::HandedIn(handed_in))?;

    let Some(reviewer) = reviewer else { return Ok(false) };
    if work.rounds.last().is_some_and(|round| round.approves(&commit)) {
        return Ok(false);
    }
    // A merge takes all of a branch, so all of it is shown, unless the worker began it on work that was reviewed.
    let is_workers = work.run_baseline().is_some_and(|first| first.head == baseline.head);
    let branch_point = if is_merged || is_workers { None } else { shared };
    let start = branch_point.or(baseline.head.clone()).unwrap_or(commit.clone());
    request::ask(task, &git, Submission { start, commit, reply }, reviewer, false, settings)?;
    Ok(true)
}
