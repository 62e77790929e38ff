//! Waiting for files to change: notifications, and a slow poll for folders that send none.

use std::{
    path::PathBuf,
    sync::mpsc::{self, Receiver, SyncSender},
    time::Duration,
};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

pub const POLL: Duration = Duration::from_secs(2);

/// Wakes its caller when a file in one of its folders changes. Make it before looking, so that no change is missed.
pub struct FolderWatcher {
    changes: Receiver<()>,
    /// Keeps the channel open where there is no watcher.
    _sender: SyncSender<()>,
    _watcher: Option<RecommendedWatcher>,
}

impl FolderWatcher {
    /// A folder that cannot be watched is left to the poll.
    pub fn on(folders: impl IntoIterator<Item = PathBuf>) -> Self {
        let (_sender, changes) = mpsc::sync_channel(1);
        let sender = _sender.clone();
        let tell = move |_: notify::Result<notify::Event>| {
            let _ = sender.try_send(());
        };
        // By default it would also hear of each file that is only read.
        let only_changes = Config::default().with_event_kinds(EventKindMask::CORE);
        let mut _watcher = RecommendedWatcher::new(tell, only_changes).ok();
        if let Some(watcher) = &mut _watcher {
            folders.into_iter().for_each(|folder| drop(watcher.watch(&folder, RecursiveMode::NonRecursive)));
        }
        Self { changes, _sender, _watcher }
    }

    /// Returns on a change, or when it is time to poll.
    pub fn wait(&self) {
        self.wait_at_most(POLL);
    }

    /// Returns whether something changed.
    pub fn wait_at_most(&self, time: Duration) -> bool {
        self.changes.recv_timeout(time.min(POLL)).is_ok()
    }
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use super::*;

    #[test]
    fn a_write_is_a_change_and_a_read_is_none() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        std::fs::write(&path, "old").unwrap();
        let watcher = FolderWatcher::on([folder.path().to_owned()]);
        std::fs::read(&path).unwrap();
        assert!(!watcher.wait_at_most(Duration::from_millis(50)));
        std::fs::write(&path, "new").unwrap();
        assert!((0..100).any(|_| watcher.wait_at_most(POLL)));
    }
}
