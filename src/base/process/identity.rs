//! Knowing a process again, and ending all that belong to one job.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, getppid, kill_process};
use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::base::{
    error::{Result, fail},
    text,
};

/// The variable that every process of a job inherits, wherever it goes.
pub const TAG_VARIABLE: &str = "OACP_RUN";
/// How long a job has to end by itself before it is killed.
const GRACE: Duration = Duration::from_secs(2);
const SHELLS: [&str; 6] = ["sh", "dash", "bash", "zsh", "ksh", "fish"];

/// A process, which its start tells from a later one with the same id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub id: i32,
    pub started: String,
}

/// What the system says of a process that has not ended.
struct Living {
    process: Process,
    name: OsString,
    parent: Option<i32>,
    variables: Vec<OsString>,
}

fn look_up(which: ProcessesToUpdate, details: ProcessRefreshKind) -> Result<Vec<Living>> {
    let mut system = System::new().map_err(|error| fail!("cannot list processes: {error}"))?;
    system.refresh_processes_specifics(which, false, details.without_tasks());
    let living = |process: &sysinfo::Process| Living {
        process: Process { id: process.pid().as_u32() as i32, started: process.start_time().to_string() },
        name: process.name().to_owned(),
        parent: process.parent().map(|parent| parent.as_u32() as i32),
        variables: process.environ().to_vec(),
    };
    Ok(system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie).map(living).collect())
}

/// The hook calls this, so no other process is read.
fn living(id: i32) -> Option<Living> {
    look_up(ProcessesToUpdate::Some(&[sysinfo::Pid::from_u32(id as u32)]), ProcessRefreshKind::nothing()).ok()?.pop()
}

impl Process {
    pub(super) fn of(id: i32) -> Self {
        living(id).map_or(Self { id, started: String::new() }, |living| living.process)
    }

    pub fn own() -> Self {
        Self::of(std::process::id() as i32)
    }

    pub fn is_alive(&self) -> bool {
        living(self.id).is_some_and(|now| now.process == *self)
    }

    /// The program that started this one, whatever shells lie between.
    pub fn caller() -> Option<Self> {
        let mut ancestor = living(getppid()?.as_raw_nonzero().get())?;
        while SHELLS.iter().any(|shell| ancestor.name == *shell) {
            ancestor = living(ancestor.parent?)?;
        }
        Some(ancestor.process)
    }
}

/// Not through rustix, which assumes that no group is 0. That of a kernel thread is, and so is one outside our container.
fn group_of(id: i32) -> Option<i32> {
    let group = nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(id))).ok()?;
    Some(group.as_raw())
}

/// The processes that belong, and all that descend from those. Each comes with its name.
fn members(belongs: impl Fn(&Living) -> bool) -> Result<BTreeMap<i32, OsString>> {
    let mut others = look_up(ProcessesToUpdate::All, ProcessRefreshKind::nothing().with_environ(UpdateKind::Always))?;
    others.retain(|other| other.process.id != std::process::id() as i32);
    let mut members = BTreeMap::new();
    loop {
        let is_child = |other: &Living| other.parent.is_some_and(|parent| members.contains_key(&parent));
        let found: Vec<Living> = others.extract_if(.., |other| is_child(other) || belongs(other)).collect();
        if found.is_empty() {
            return Ok(members);
        }
        members.extend(found.into_iter().map(|member| (member.process.id, member.name)));
    }
}

/// Ends each process that belongs, with its descendants. Fails if any survives.
fn end_all(belongs: impl Fn(&Living) -> bool) -> Result<()> {
    let began = Instant::now();
    let mut known = BTreeMap::new();
    loop {
        let members = members(|it| known.contains_key(&it.process.id) || belongs(it))?;
        if members.is_empty() {
            return Ok(());
        }
        if began.elapsed() > 5 * GRACE {
            return Err(fail!("these processes could not be ended: {}", text::list(members.keys()))
                .hint("they may be another user's, or stuck on a disk; end them by hand"));
        }
        let is_late = began.elapsed() > GRACE;
        for (id, name) in &members {
            // Bubblewrap would kill all that is in it with no grace. It ends by itself once its command has.
            let is_to_be_asked = known.get(id) != Some(name) && name != "bwrap";
            if let Some(id) = Pid::from_raw(*id)
                && (is_late || is_to_be_asked)
            {
                // One that refuses the signal is still there at the next look.
                let _ = kill_process(id, if is_late { Signal::KILL } else { Signal::TERM });
            }
        }
        known = members;
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// No listing could see the variables of such a process either.
#[cfg(target_os = "linux")]
fn is_gone_or_anothers(error: &std::io::Error) -> bool {
    use rustix::io::Errno;
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::SRCH | Errno::ACCESS | Errno::PERM))
}

/// Whether it is sure that no process has this variable or is in this group. Most jobs leave none, and this reads much less of
/// each process than a full listing does.
#[cfg(target_os = "linux")]
fn has_surely_left_none(variable: &str, group: Option<i32>) -> bool {
    let Ok(entries) = std::fs::read_dir("/proc") else { return false };
    for entry in entries {
        let Ok(entry) = entry else { return false };
        let Ok(id) = entry.file_name().to_string_lossy().parse::<i32>() else { continue };
        if group.is_some() && group_of(id) == group {
            return false;
        }
        let variables = match std::fs::read(entry.path().join("environ")) {
            Ok(variables) => variables,
            Err(error) if is_gone_or_anothers(&error) => continue,
            Err(_) => return false,
        };
        if memchr::memmem::find(&variables, variable.as_bytes()).is_some() {
            return false;
        }
    }
    true
}

/// Ends each process that has this tag or is in this group.
pub(super) fn end_job(tag: &str, group: Option<i32>) -> Result<()> {
    let variable = format!("{TAG_VARIABLE}={tag}");
    #[cfg(target_os = "linux")]
    if has_surely_left_none(&variable, group) {
        return Ok(());
    }
    let variable = OsString::from(variable);
    end_all(|it| it.variables.contains(&variable) || (group.is_some() && group_of(it.process.id) == group))
}

#[cfg(target_os = "linux")]
pub(super) fn end_own_descendants() -> Result<()> {
    end_all(|it| it.parent == Some(std::process::id() as i32))
}

/// Ends what is left of a job that another command started. Its leader's id is believed only while its start is the same.
pub fn kill_leftovers(tag: &str, leader: Option<&Process>) -> Result<()> {
    end_job(tag, leader.filter(|leader| leader.is_alive()).map(|leader| leader.id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_known_again_by_its_id_and_its_start() {
        let own = Process::own();
        assert!(own.is_alive());
        assert!(!Process { started: "1".into(), ..own.clone() }.is_alive());
        assert!(Process::caller().is_some_and(|caller| caller.is_alive() && caller != own));
    }
}
