//! Which work is merged, and in what order.

use std::collections::HashMap;

use super::{
    clean_up::Trees,
    dispatch::{Asked, Dispatcher, MergeNews, Merged, unmerged_before},
    idle_trees,
    merge::Merger,
};
use crate::{
    base::{
        error::{Result, fail},
        git::{CommitId, IdleTree},
        order::Prerequisites,
        process::SignalGuard,
        store::{Guarded, Lock},
    },
    fleet::{
        lifecycle::{ObstacleKind, Status, WorkRecord},
        plan::work_record::OpenWork,
        task::{limits, locate},
    },
    protocol::{
        config::project::ProjectSettings,
        settings::{CHECK, MERGE, Merging},
        workspace::Project,
    },
};

/// The work that is handed in and not merged, in the order in which it was planned.
fn handed_in(project: &Project, mut work_records: Vec<WorkRecord>) -> Vec<WorkRecord> {
    work_records.retain(|work| work.is_unmerged() && work.retried_as.is_none());
    work_records.sort_by_cached_key(|work| {
        [work.id.split('-').nth(1), work.id.rsplit('-').next()].map(|part| part.map(String::from))
    });
    // A retry is younger than the tasks that are after it.
    let places: HashMap<&str, usize> = work_records.iter().map(|work| work.id.as_str()).zip(0..).collect();
    let mut prerequisites = Prerequisites::among(work_records.len());
    for (at, work) in work_records.iter().enumerate() {
        // A prerequisite that cannot be read stops the merge itself, whatever its place.
        for id in unmerged_before(project, work).unwrap_or_default() {
            if let Some(earlier) = places.get(id.as_str()) {
                prerequisites.add(at, *earlier);
            }
        }
    }
    match prerequisites.order() {
        Ok(order) => order.into_iter().map(|at| work_records[at].clone()).collect(),
        // No task of a cycle is merged, in any order.
        Err(_) => work_records,
    }
}

/// The task as it is now, if it is done and has not been given up.
fn if_ready(project: &Project, id: &str) -> Result<Option<WorkRecord>> {
    let work = WorkRecord::read(project, id)?;
    let is_ready = !work.is_given_up && !work.returns() && locate::status_of(project, &work)? == Some(Status::Done);
    Ok(is_ready.then_some(work))
}

/// The work that is done and not merged. What cannot be read is in `pending`.
pub fn ready(project: &Project) -> Result<impl Iterator<Item = WorkRecord>> {
    let work_records = handed_in(project, WorkRecord::open(project)?);
    Ok(work_records.into_iter().filter_map(|work| if_ready(project, &work.id).ok()?))
}

fn merge_each(
    merger: &Merger,
    trees: Trees,
    is_wanted: impl Fn(&WorkRecord) -> bool,
    tell: &mut dyn FnMut(MergeNews),
) -> Result<Vec<Merged>> {
    let project = merger.project;
    let look_up = |id: &str| Ok(if_ready(project, id)?.filter(&is_wanted));
    let mut dispatcher = Dispatcher::new(merger, Asked::InQueue, &look_up, tell);
    dispatcher.clean_up(trees)?;
    let work_records = OpenWork::read(project)?;
    let queue = handed_in(project, work_records.readable).into_iter().filter(&is_wanted);
    let mut merges = dispatcher.merge(&queue.map(|work| work.id).collect::<Vec<_>>())?;
    for damaged in work_records.damaged {
        merges.push(dispatcher.outcome(&damaged.id, Some(format!("{}; {}", damaged.error, damaged.cure()))));
    }
    Ok(merges)
}

fn wait_for_turn(project: &Project) -> Result<Lock> {
    Lock::file(Guarded::Merges, &project.merge_lock())
}

/// Only this merges work that a person had given up.
pub fn merge_one(project: &Project, id: &str, tell: &mut dyn FnMut(MergeNews)) -> Result<Merged> {
    let merger = Merger::new(project, wait_for_turn(project)?)?;
    let was_given_up = WorkRecord::read(project, id)?.is_given_up;
    let look_up = |id: &str| match WorkRecord::read(project, id)? {
        work if work.is_given_up && !was_given_up => Err(fail!("{id} was given up just now").refused()),
        work => Ok(Some(work)),
    };
    let mut dispatcher = Dispatcher::new(&merger, Asked::ByName, &look_up, tell);
    dispatcher.clean_up(Trees::All)?;
    dispatcher.merge(&[id.into()])?.pop().ok_or_else(|| fail!("{id} was not merged"))
}

pub fn merge_all(project: &Project, tell: &mut dyn FnMut(MergeNews)) -> Result<Vec<Merged>> {
    merge_each(&Merger::new(project, wait_for_turn(project)?)?, Trees::All, |_| true, tell)
}

/// Checks a commit for a pull request in the worktree of the merges. Returns why it fails.
pub fn failure_of(project: &Project, id: &str, commit: &CommitId) -> Result<Option<String>> {
    Merger::new(project, wait_for_turn(project)?)?.failure_of(id, commit)
}

fn may_continue(project: &Project) -> bool {
    !SignalGuard::was_signalled() && limits::require_no_halt(project).is_ok()
}

/// Only a checkout that was in the way is tried again without a person.
fn is_automatic(work: &WorkRecord) -> bool {
    work.obstacle.as_ref().is_none_or(|obstacle| obstacle.kind == ObstacleKind::Checkout)
}

/// Whether the owner's standing permission covers something now, or an earlier merge is still to be finished.
pub fn has_automatic_work(project: &Project) -> Result<bool> {
    if !project.open_work_dir().exists() || !may_continue(project) {
        return Ok(false);
    }
    if project.merging_file().exists() {
        return Ok(true);
    }
    Ok(ProjectSettings::of(project)?.get(&MERGE) == Merging::Auto && ready(project)?.any(|work| is_automatic(&work)))
}

/// Does that work. A halt or Ctrl-C leaves the rest of a backlog for later.
pub fn merge_automatically(project: &Project, turn: Lock, tell: &mut dyn FnMut(MergeNews)) -> Result<Vec<Merged>> {
    let merger = Merger::new(project, turn)?;
    let is_allowed = ProjectSettings::of(project)?.get(&MERGE) == Merging::Auto;
    merge_each(&merger, Trees::OfMerged, |work| is_allowed && may_continue(project) && is_automatic(work), tell)
}

/// Whether the next automatic merge would have to build all that its check needs.
pub fn is_cold(project: &Project, settings: &ProjectSettings) -> bool {
    let is_checked = settings.get(&MERGE) == Merging::Auto && settings.get(&CHECK).is_some();
    is_checked && idle_trees::are_kept(settings) && IdleTree::of(&project.merge_worktree()).since().is_none()
}

/// Builds that ahead of time, for as long as it `is_wanted`. The check gives way to the first work that is ready.
pub fn warm_up(project: &Project, turn: Lock, is_wanted: &dyn Fn() -> bool) -> Result<()> {
    let is_nothing_ready = || !has_automatic_work(project).unwrap_or(true);
    let may_prepare = || may_continue(project) && (is_wanted() || !is_nothing_ready());
    Merger::new(project, turn)?.warm_up(&may_prepare, &|| may_continue(project) && is_wanted() && is_nothing_ready())
}

/// The same for a command that has just ended a task, and waits for its turn.
pub fn merge_what_is_allowed(project: &Project, tell: &mut dyn FnMut(MergeNews)) -> Result<Vec<Merged>> {
    if !has_automatic_work(project)? {
        return Ok(Vec::new());
    }
    merge_automatically(project, wait_for_turn(project)?, tell)
}
