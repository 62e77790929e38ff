//! When the worker makes a pass over the forge.

use std::{
    cell::Cell,
    sync::PoisonError,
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

/// Returns whether it has changed any task.
fn run_pass(worker: &Worker, settings: &ProjectSettings, reach: Reach, turn: Lock) -> bool {
    let has_changed = Cell::new(false);
    let listener = &|Change { task, change, detail }| {
        has_changed.set(true);
        worker.tell(None, Some(&task), event_of(change), detail);
    };
    match (Pass { project: &worker.project, settings, env: &worker.env, listener }).run(reach, turn) {
        Err(error) if error.kind != ErrorKind::Stopped => {
            worker.warn(&format!("the pass over the forge has stopped: {error}"));
        }
        // The notices are in `pending`, and are told from there.
        _ => {}
    }
    has_changed.get()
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
    let project = &worker.project;
    let settings = ProjectSettings::of(project)?;
    if !settings.uses_forge() || !worker.may_continue() {
        return Ok(PollResult::Idle);
    }
    let clock = || worker.forge_clock.lock().unwrap_or_else(PoisonError::into_inner);
    let due = pass::due_tasks(project)?;
    let is_poll_due = clock().next_poll.is_none_or(|at| Instant::now() >= at);
    let reach = if is_poll_due { Reach::All } else { Reach::Due };
    let mut has_worked = false;
    if is_poll_due || !due.is_subset(&clock().stuck) {
        let Some(turn) = Lock::if_free(Guarded::Forge, &project.forge_lock())? else {
            return Ok(PollResult::Elsewhere);
        };
        if is_poll_due {
            *clock() = ForgeClock { next_poll: Some(Instant::now() + PAUSE), ..ForgeClock::default() };
        }
        has_worked = run_pass(worker, &settings, reach, turn);
        let left = pass::due_tasks(project)?;
        clock().stuck = due.intersection(&left).cloned().collect();
        // A task that now waits for a person is to be told of.
        has_worked |= !due.is_subset(&left);
        clock().is_stale |= has_worked;
    }
    has_worked |= release_dependants(worker, &settings)?;
    Ok(if has_worked { PollResult::Worked } else { PollResult::Idle })
}

/// Has a worker that is about to stop look once more, if anything has happened since it last did. Returns whether it will.
pub fn ask_for_last_poll(worker: &Worker) -> bool {
    let mut clock = worker.forge_clock.lock().unwrap_or_else(PoisonError::into_inner);
    let is_wanted = std::mem::take(&mut clock.is_stale) && clock.next_poll.is_some();
    if is_wanted {
        clock.next_poll = None;
    }
    is_wanted
}

pub fn note_work(worker: &Worker) {
    worker.forge_clock.lock().unwrap_or_else(PoisonError::into_inner).is_stale = true;
}
