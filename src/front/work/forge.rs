//! When the worker makes a pass over the forge.

use std::{
    cell::Cell,
    sync::{MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::worker::{EventKind, ForgeClock, PollResult, Worker};
use crate::{
    base::{
        error::{ErrorKind, Result},
        store::{Guarded, Lock},
    },
    fleet::{
        proposal::stack,
        review::{conclude, repository::Repository},
    },
    ops::Caller,
    protocol::config::project::ProjectSettings,
    sync::forge::{
        pass::{self, Pass, Reach},
        session::{Change, ChangeKind},
    },
};

const PAUSE: Duration = Duration::from_secs(60);

fn event_of(change: ChangeKind) -> EventKind {
    match change {
        ChangeKind::Added => EventKind::Added,
        ChangeKind::Approved => EventKind::Approved,
        ChangeKind::Proposed | ChangeKind::Updated => EventKind::Proposed,
        ChangeKind::SentBack => EventKind::SentBack,
        ChangeKind::Merged => EventKind::Merged,
        ChangeKind::Cancelled => EventKind::Stopped,
    }
}

fn clock_of(worker: &Worker) -> MutexGuard<'_, ForgeClock> {
    worker.forge_clock.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run_pass(worker: &Worker, settings: &ProjectSettings, reach: Reach) -> PollResult {
    let result = Cell::new(PollResult::Idle);
    let listener = &|Change { task, change, detail }| {
        result.set(PollResult::Worked);
        worker.tell(None, Some(&task), event_of(change), detail);
    };
    let pass = Pass { project: &worker.project, settings, env: &worker.env, listener };
    match pass.run(reach, || Lock::if_free(Guarded::Forge, &worker.project.forge_lock())) {
        Ok(None) => return PollResult::Elsewhere,
        Err(error) if error.kind != ErrorKind::Stopped => {
            worker.warn(&format!("the pass over the forge has stopped: {error}"));
        }
        // The notices are in `pending`, and are told from there.
        _ => {}
    }
    result.get()
}

fn pass_if_due(worker: &Worker, settings: &ProjectSettings) -> Result<PollResult> {
    let due = pass::due_tasks(&worker.project)?;
    let mut clock = clock_of(worker);
    let is_poll_due = clock.next_poll.is_none_or(|at| Instant::now() >= at);
    if !is_poll_due && due.is_subset(&clock.stuck) {
        return Ok(PollResult::Idle);
    }
    clock.is_stale &= !is_poll_due;
    drop(clock);

    let mut result = run_pass(worker, settings, if is_poll_due { Reach::All } else { Reach::Due });
    if result == PollResult::Elsewhere {
        return Ok(result);
    }
    let left = pass::due_tasks(&worker.project)?;
    // A task that now waits for a person is to be told of.
    if !due.is_subset(&left) {
        result = PollResult::Worked;
    }
    let mut clock = clock_of(worker);
    if is_poll_due {
        clock.next_poll = Some(Instant::now() + PAUSE);
    }
    clock.stuck = due.intersection(&left).cloned().collect();
    clock.is_stale |= result == PollResult::Worked;
    Ok(result)
}

fn release_dependants(worker: &Worker, settings: &ProjectSettings) -> Result<bool> {
    let project = &worker.project;
    let has_any = stack::release_dependants(project, &Repository::of(project, settings)?.git)?.has_any;
    if has_any {
        conclude::catch_up(project, &worker.env, &mut Vec::new());
    }
    Ok(has_any)
}

pub fn look(worker: &Worker) -> Result<PollResult> {
    let settings = ProjectSettings::of(&worker.project)?;
    if !settings.uses_forge() || !worker.may_continue() {
        return Ok(PollResult::Idle);
    }
    let result = pass_if_due(worker, &settings)?;
    Ok(if release_dependants(worker, &settings)? { PollResult::Worked } else { result })
}

/// Has a worker that is about to stop look once more, if anything has happened since it last did. Returns whether it will.
pub fn ask_for_last_poll(worker: &Worker) -> bool {
    let mut clock = clock_of(worker);
    let is_wanted = std::mem::take(&mut clock.is_stale) && clock.next_poll.is_some();
    if is_wanted {
        clock.next_poll = None;
    }
    is_wanted
}

pub fn note_work(worker: &Worker) {
    clock_of(worker).is_stale = true;
}
