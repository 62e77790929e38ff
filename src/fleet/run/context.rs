//! `project.context` prints more for a task's prompt. It helps the agent, and so its failure stops nothing.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use crate::{
    base::{
        error::{ErrorKind, Result},
        store, text,
        time::Time,
    },
    fleet::{
        lifecycle::{ContextReceipt, WorkEvent},
        review::{
            check::{self, CheckRunner},
            unsaved,
        },
        task::changes::Uncommitted,
    },
};

const MOST_BYTES: usize = 16 << 10;
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Runs the command in the runner's worktree. Only a stop of the worker is an error.
pub fn gather(command: &str, runner: &CheckRunner) -> Result<WorkEvent> {
    runner.announce(&format!("context: {command}"));
    let tree = Uncommitted::of(runner.folder).and_then(|files| check::tree_id(runner.folder, &files)).ok();
    let (printed, is_cut) = (RefCell::new(String::new()), Cell::new(false));
    let keep = |lines: &str| {
        if is_cut.get() {
            return;
        }
        let mut printed = printed.borrow_mut();
        let end = lines.floor_char_boundary(MOST_BYTES - printed.len());
        printed.push_str(&lines[..end]);
        is_cut.set(end < lines.len());
    };
    let quiet = CheckRunner { limit: runner.limit.min(TIME_LIMIT), echo: &keep, is_logged: false, ..runner.clone() };
    let failure = match unsaved::noting_what_is_made(runner.folder, false, || quiet.status_of(command)) {
        Ok(Some((0, _))) => None,
        Ok(Some((status, output))) => {
            let last_line = text::head(&text::one_line(output.lines().last().unwrap_or_default()), 200);
            Some(format!("project.context exited with {status}: {last_line}").trim_end_matches(": ").into())
        }
        Ok(None) => Some(format!("project.context was ended after {} seconds", quiet.limit.as_secs())),
        Err(error) if error.kind == ErrorKind::Stopped => return Err(error),
        Err(error) => Some(format!("project.context could not be run: {error}")),
    };
    if let Some(why) = &failure {
        log::warn!("a prompt gets no context, since {why}");
    }
    let text = if failure.is_some() { String::new() } else { printed.take() };
    let receipt = ContextReceipt {
        command: command.into(),
        tree,
        ran_at_utc: Time::now(),
        sha256: store::sha256(text.as_bytes()),
        bytes: text.len(),
        is_cut: is_cut.get() && failure.is_none(),
        failure,
    };
    runner.announce(&format!("the prompt's context is {}", receipt.in_words()));
    Ok(WorkEvent::ContextGiven { receipt, text })
}
