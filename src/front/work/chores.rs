//! What the worker does with work that is handed in: it concludes reviews, merges, and clears worktrees away.

use std::{
    sync::{PoisonError, atomic::Ordering},
    time::{Duration, Instant},
};

use self::kept::KeepLimits;
use super::{
    upstream,
    worker::{EventKind, PollResult, Worker},
};
use crate::{
    base::{
        error::Result,
        store::{self, Guarded, Lock},
        time::Time,
    },
    fleet::{
        lifecycle::{ObstacleKind, WorkRecord},
        plan::{kept, red_base::RedBase},
        review::{
            self,
            blame::{self, BaseCheck},
            clean_up::{self, Trees},
            dispatch::MergeNews,
            idle_trees, queue,
            repository::Repository,
        },
        task::locate::{self, Found},
    },
    ops::{
        Caller,
        flags::Who,
        plan::{Retry, Steered},
    },
    protocol::{
        config::project::ProjectSettings,
        settings::{MERGE, Merging},
        workspace::Project,
    },
};

/// How often kept files are held against their bounds, at most. That reads the record of each.
const EXPIRY_PAUSE: Duration = Duration::from_secs(60);

/// How long after one try at warming the merges' worktree the next may come.
const WARM_UP_PAUSE: Duration = Duration::from_secs(3600);

/// Work that cannot be merged goes back to its author once, before it goes to a person.
pub fn goes_back(project: &Project, work: &WorkRecord, settings: &ProjectSettings) -> bool {
    let is_authors = work
        .obstacle
        .as_ref()
        .is_some_and(|obstacle| matches!(obstacle.kind, ObstacleKind::Conflict | ObstacleKind::Check));
    is_authors
        && settings.get(&MERGE) == Merging::Auto
        && work.fixes_merge_of.is_none()
        && (work.run.is_some() || !work.remote.is_empty())
        && !locate::is_from_elsewhere(project, &work.id)
}

fn pass_on(worker: &Worker, news: MergeNews) {
    match news {
        MergeNews::Backlog(count) => worker.merge_backlog.store(count, Ordering::Relaxed),
        MergeNews::Tried(merged) if merged.merged => {
            worker.tell(None, Some(&merged.id), EventKind::Merged, format!("into {}", merged.branch))
        }
        MergeNews::Tried(_) => {}
        MergeNews::Kept(kept) => worker.tell_kept(&kept),
        MergeNews::Warning(warning) => worker.warn(&warning),
    }
}

fn merge_what_is_ready(worker: &Worker) -> Result<PollResult> {
    let project = &worker.project;
    if !queue::has_automatic_work(project)? {
        return Ok(PollResult::Idle);
    }
    let Some(turn) = Lock::if_free(Guarded::Merges, &project.merge_lock())? else { return Ok(PollResult::Elsewhere) };
    let merges = queue::merge_automatically(project, turn, &mut |news| pass_on(worker, news))?;
    Ok(if merges.iter().any(|merge| merge.merged) { PollResult::Worked } else { PollResult::Idle })
}

fn send_back(worker: &Worker, work: &WorkRecord) -> Result<()> {
    let sender = Found::in_project(&worker.project, &work.id, Time::now())?.sender().into();
    let task = Steered { id: work.id.clone(), who: Who { project: None, agent: Some(sender) }, is_persons: false };
    let again = worker.run(Retry { task, to: None })?;
    let why = work.obstacle.as_ref().map_or("", |obstacle| &obstacle.reason);
    worker.tell(work.agent.as_ref(), Some(&work.id), EventKind::SentBack, format!("as {}, since {why}", again.id));
    Ok(())
}

fn expire_kept_files(worker: &Worker, settings: &ProjectSettings) -> Result<()> {
    let mut last = worker.kept_files_seen.lock().unwrap_or_else(PoisonError::into_inner);
    if !worker.project.kept_records_dir().exists() || last.is_some_and(|at| at.elapsed() < EXPIRY_PAUSE) {
        return Ok(());
    }
    *last = Some(Instant::now());
    drop(last);
    for removed in kept::expire(&worker.project, KeepLimits::of(settings), Time::now())? {
        worker.tell_kept(&removed);
    }
    Ok(())
}

/// Returns whether any work goes on that has waited for the base branch.
fn free_held_work(worker: &Worker, settings: &ProjectSettings, open: &[WorkRecord]) -> Result<bool> {
    let project = &worker.project;
    if (RedBase::of(project).is_none() && !open.iter().any(blame::may_be_held)) || !worker.may_continue() {
        return Ok(false);
    }
    let repository = &Repository::of(project, settings)?;
    let base_check = BaseCheck { project, settings, repository, task: None, may_continue: &|| worker.may_continue() };
    base_check.free_held_work(open, worker.started_at, &worker.env)
}

/// Builds the base branch where merges are checked, while the first tasks run. Returns whether it has tried that.
fn warm_up(worker: &Worker, settings: &ProjectSettings) -> Result<bool> {
    let project = &worker.project;
    let mut warmed_at = worker.warmed_at.lock().unwrap_or_else(PoisonError::into_inner);
    let is_due = worker.is_ready_to_warm_up() && warmed_at.is_none_or(|at| at.elapsed() > WARM_UP_PAUSE);
    if !is_due || !queue::is_cold(project, settings) || !worker.may_continue() {
        return Ok(false);
    }
    let Some(turn) = Lock::if_free(Guarded::Merges, &project.merge_lock())? else { return Ok(false) };
    *warmed_at = Some(Instant::now());
    // Whatever is wrong with the check, the first merge tells of it.
    if let Err(error) = queue::warm_up(project, turn, &|| !worker.options.until_idle || worker.is_ready_to_warm_up()) {
        log::info!("the worktree of the merges is not warm: {error}");
    }
    Ok(true)
}

pub fn merge(worker: &Worker) -> Result<PollResult> {
    let project = &worker.project;
    let mut warnings = Vec::new();
    review::conclude::catch_up(project, &worker.env, &mut warnings);
    for warning in &warnings {
        worker.warn(warning);
    }
    let settings = ProjectSettings::of(project)?;
    if !store::list(&project.open_work_dir())?.is_empty() {
        upstream::fetch_if_due(worker, &settings);
    }
    let mut look = merge_what_is_ready(worker).unwrap_or_else(|error| {
        worker.warn(&format!("merging has stopped: {error}"));
        PollResult::Idle
    });
    worker.merge_backlog.store(0, Ordering::Relaxed);
    let open = WorkRecord::open(project)?;
    for work in open.iter().filter(|work| goes_back(project, work, &settings)) {
        send_back(worker, work)?;
        look = PollResult::Worked;
    }
    for news in MergeNews::of(clean_up::clean_up_merged(project, Trees::All)?) {
        pass_on(worker, news);
    }
    expire_kept_files(worker, &settings)?;
    idle_trees::expire(project, &settings, Time::now())?;
    if free_held_work(worker, &settings, &open)? {
        look = PollResult::Worked;
    }
    if look == PollResult::Idle && warm_up(worker, &settings)? {
        look = PollResult::Worked;
    }
    Ok(look)
}
