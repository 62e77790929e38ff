//! Other processes: running one with a time limit, and knowing one again.
use std::{
    io::Write,
    os::unix::process::CommandExt,
    process::{Command, Output, Stdio},
    sync::mpsc,
    time::Duration,
};

use rustix::process::{Pid, Signal, getppid, kill_process_group};
use serde::{Deserialize, Serialize};

use crate::error::{Result, fail};

/// A process, which its start tells from a later one with the same id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub id: i32,
    pub started: String,
}

struct Listed {
    name: String,
    parent: i32,
    started: String,
}

/// `None` for one that has ended.
#[cfg(target_os = "linux")]
fn listed(id: i32) -> Option<Listed> {
    let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<_> = rest.split(' ').collect();
    let (state, parent, started) = (fields.first()?, fields.get(1)?.parse().ok()?, fields.get(19)?);
    (*state != "Z").then(|| Listed { name: name.into(), parent, started: started.to_string() })
}

#[cfg(not(target_os = "linux"))]
fn listed(id: i32) -> Option<Listed> {
    let mut ps = Command::new("/bin/ps");
    let output = ps
        .args(["-o", "state=,ppid=,lstart=,ucomm=", "-p", &id.to_string()])
        .env("LC_ALL", "C")
        .env("TZ", "UTC")
        .output()
        .ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let fields: Vec<_> = text.split_whitespace().collect();
    let (parent, started) = (fields.get(1)?.parse().ok()?, fields.get(2..7)?.join(" "));
    (!fields[0].starts_with('Z')).then(|| Listed { name: fields[7..].join(" "), parent, started })
}

impl Process {
    pub fn is_alive(&self) -> bool {
        listed(self.id).is_some_and(|now| now.started == self.started)
    }

    /// The program that started this one, whatever shells lie between.
    pub fn caller() -> Option<Self> {
        let mut id = getppid()?.as_raw_nonzero().get();
        loop {
            let Listed { name, parent, started } = listed(id)?;
            if !["sh", "dash", "bash", "zsh", "ksh", "fish"].contains(&&*name) {
                return Some(Self { id, started });
            }
            id = parent;
        }
    }
}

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
