//! Knowing a process again, and ending all that belong to one job.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, getppid, kill_process};
use serde::{Deserialize, Serialize};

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
    let mut ps = std::process::Command::new("/bin/ps");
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

/// The variable that every process of a job inherits, wherever it goes.
pub const MARK: &str = "OACP_RUN";
/// How long a job has to end by itself before it is killed.
const GRACE: Duration = Duration::from_secs(2);

/// Each living process: its id, its parent's and its group's, and whether it has this variable.
#[cfg(target_os = "linux")]
fn everyone(variable: &str) -> Vec<([i32; 3], bool)> {
    let each = |entry: std::fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|state| *state != "Z")?;
        let variables = std::fs::read(entry.path().join("environ")).unwrap_or_default();
        let is_marked = variables.split(|byte| *byte == 0).any(|each| each == variable.as_bytes());
        Some(([id, fields.next()?.parse().ok()?, fields.next()?.parse().ok()?], is_marked))
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(each).collect()
}

#[cfg(not(target_os = "linux"))]
fn everyone(variable: &str) -> Vec<([i32; 3], bool)> {
    let each = |line: &str| {
        let mut words = line.split_whitespace();
        words.next().filter(|state| !state.starts_with('Z'))?;
        let ids = [words.next()?.parse().ok()?, words.next()?.parse().ok()?, words.next()?.parse().ok()?];
        Some((ids, words.any(|word| word == variable)))
    };
    let listed =
        std::process::Command::new("/bin/ps").args(["-AEww", "-o", "state=,pid=,ppid=,pgid=,command="]).output();
    listed.map(|listed| String::from_utf8_lossy(&listed.stdout).lines().filter_map(each).collect()).unwrap_or_default()
}

/// Ends each process that has this mark, is in the leader's group, or descends from one that is. A leader's id is
/// believed only while its start is the same, unless the caller has only just reaped it.
pub fn end(mark: &str, leader: Option<&Process>, is_own_child: bool) {
    let (variable, began, me) = (format!("{MARK}={mark}"), Instant::now(), std::process::id() as i32);
    let (leader, mut known) = (leader.filter(|it| is_own_child || it.is_alive()).map(|it| it.id), BTreeSet::new());
    while began.elapsed() < 3 * GRACE {
        let (all, mut members) = (everyone(&variable), BTreeSet::new());
        while let Some(([id, ..], _)) = all.iter().find(|([id, parent, group], is_marked)| {
            let belongs = *is_marked || Some(*group) == leader || members.contains(parent) || known.contains(id);
            belongs && *id != me && !members.contains(id)
        }) {
            members.insert(*id);
        }
        if members.is_empty() {
            return;
        }
        let is_late = began.elapsed() > GRACE;
        for id in members.iter().filter(|id| is_late || !known.contains(*id)).filter_map(|id| Pid::from_raw(*id)) {
            let _ = kill_process(id, if is_late { Signal::KILL } else { Signal::TERM });
        }
        known = members;
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Process {
    pub(super) fn of(id: i32) -> Self {
        Self { id, started: listed(id).map(|it| it.started).unwrap_or_default() }
    }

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
