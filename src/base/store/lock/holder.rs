//! Who holds a lock. Linux lists that for every program's locks, those of oacp-cli too.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use rustix::fs::{major, minor};

use crate::base::text;

/// One line of `/proc/locks`, such as `1: FLOCK  ADVISORY  WRITE 4711 08:01:131 0 EOF`.
struct ListedLock {
    process: u32,
    device: String,
    inode: u64,
}

impl ListedLock {
    /// `None` for a waiter, whose line has an arrow, and for other kinds of lock.
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let [_, "FLOCK", _, _, process, file, ..] = fields[..] else { return None };
        let (device, inode) = file.rsplit_once(':')?;
        Some(Self { process: process.parse().ok()?, device: device.into(), inode: inode.parse().ok()? })
    }
}

fn process_holding(path: &Path) -> Option<u32> {
    let file = path.metadata().ok()?;
    let device = format!("{:02x}:{:02x}", major(file.dev() as _), minor(file.dev() as _));
    let listed = fs::read_to_string("/proc/locks").ok()?;
    let on_inode = listed.lines().filter_map(ListedLock::parse).filter(|lock| lock.inode == file.ino());
    // On btrfs and overlays, the list has another device than the file shows.
    on_inode.max_by_key(|lock| lock.device == device).map(|lock| lock.process)
}

pub fn is_this_process(path: &Path) -> bool {
    process_holding(path) == Some(std::process::id())
}

/// The holder in words, such as "process 4711 (oacp work --all)".
pub fn describe(path: &Path) -> String {
    let Some(process) = process_holding(path) else {
        return "another process, which `lsof` on that path names".into();
    };
    let Ok(command) = fs::read(format!("/proc/{process}/cmdline")) else {
        return format!("a child of process {process}, which has ended");
    };
    let command = String::from_utf8_lossy(&command).replace('\0', " ");
    format!("process {process} ({})", text::one_line(&text::head(command.trim(), 100)))
}
