//! Other processes: a short command with a time limit, or a job that is watched to its end.

mod identity;
mod job;
use std::{
    io::Write,
    os::unix::process::CommandExt,
    process::{Command, Output, Stdio},
    sync::mpsc,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};

pub use self::{
    identity::{MARK, Process, end},
    job::{Job, JobEnd, SignalGuard, Stream, shell},
};
use crate::error::{Result, fail};

/// Runs a command in a group of its own, which is ended if it takes too long.
pub fn run(command: &mut Command, input: String, timeout: Duration) -> Result<Output> {
    let name = command.get_program().to_string_lossy().into_owned();
    let cannot_run = |error| fail!("cannot run {name}: {error}").hint(format!("install {name}"));
    let piped = command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().map_err(cannot_run)?;
    let (group, stdin, (done, result)) = (Pid::from_child(&child), child.stdin.take(), mpsc::channel());
    if let Some(mut stdin) = stdin.filter(|_| !input.is_empty()) {
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    }
    std::thread::spawn(move || done.send(child.wait_with_output()).is_ok());
    let Ok(output) = result.recv_timeout(timeout) else {
        let _ = kill_process_group(group, Signal::TERM);
        return Err(fail!("{name} gave no answer in {} seconds", timeout.as_secs()));
    };
    output.map_err(cannot_run)
}
