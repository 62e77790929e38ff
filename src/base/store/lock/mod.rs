//! A lock is an exclusive `flock`, which oacp-cli's `fcntl.flock` respects. It ends when it is dropped or its process
//! dies. Locks are taken in one order, and a wait that lasts names the holder.

mod holder;
mod order;

use std::{
    fs::File,
    io,
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

pub use self::order::{Guarded, HELD_VARIABLE, HeldLocks, IS_HELPER};
use self::order::{Place, USUAL_PATIENCE};
use crate::base::error::{Error, IoContext, Result, fail};

/// After this long, a command that still waits says for whom.
const SILENT_WAIT: Duration = Duration::from_secs(5);

/// An open file that is locked.
struct LockedFile(File);

impl Drop for LockedFile {
    /// Closing is not enough: a child that another thread is starting has a copy of the file until it runs its program.
    fn drop(&mut self) {
        let _ = fs2::FileExt::unlock(&self.0);
    }
}

#[must_use]
pub struct Lock {
    file: LockedFile,
    place: Place,
    held: HeldLocks,
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.held.remove(&self.place);
    }
}

impl Lock {
    /// Waits for the lock of `file`, which is open at `path`.
    pub(super) fn wait_for(guarded: Guarded, file: File, path: &Path) -> Result<Self> {
        let place = Place { guarded, path: path.to_owned() };
        if cfg!(debug_assertions) {
            HeldLocks::of_this_thread().assert_in_order(&place);
        }
        if try_lock(&file).cannot("lock", path)? {
            return Ok(Self::held(LockedFile(file), place));
        }
        let patience = patience_for(&place)?;
        let locked = wait(file, path, patience)?;
        Ok(Self::held(locked, place))
    }

    /// `None` if another holds it. Since it does not wait, it may be tried in any order.
    pub(super) fn try_for(guarded: Guarded, file: File, path: &Path) -> Result<Option<Self>> {
        if !try_lock(&file).cannot("lock", path)? {
            return Ok(None);
        }
        Ok(Some(Self::held(LockedFile(file), Place { guarded, path: path.to_owned() })))
    }

    fn held(file: LockedFile, place: Place) -> Self {
        let held = HeldLocks::of_this_thread();
        held.add(&place);
        Self { file, place, held }
    }

    pub(super) fn open_file(&self) -> &File {
        &self.file.0
    }
}

/// Returns false if another holds the lock.
fn try_lock(file: &File) -> io::Result<bool> {
    match fs2::FileExt::try_lock_exclusive(file) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
        Err(error) => Err(error),
    }
}

/// A check or a git hook may call us while its own caller holds locks. Such a command cannot keep to the order, so it
/// never waits for those locks, and waits for no other without a limit.
fn patience_for(place: &Place) -> Result<Option<Duration>> {
    let inherited = order::inherited();
    if inherited.is_empty() {
        return Ok(place.guarded.patience());
    }
    if inherited.contains(&order::name_of(&place.path)) {
        let holder = holder::describe(&place.path);
        return Err(fail!("{} is locked by {holder}, which waits for this command", place.path.display())
            .hint("do not call this from the project's check, from project.prepare, or from a git hook"));
    }
    Ok(Some(place.guarded.patience().unwrap_or(USUAL_PATIENCE)))
}

/// `flock` has no time limit, so a thread waits in it. One that gets the lock too late gives it up at once.
fn wait(file: File, path: &Path, patience: Option<Duration>) -> Result<LockedFile> {
    let (sender, receiver) = mpsc::channel();
    let waiter = move || {
        let locked = fs2::FileExt::lock_exclusive(&file).map(|()| LockedFile(file));
        let _ = sender.send(locked);
    };
    std::thread::Builder::new().spawn(waiter).cannot("lock", path)?;

    let patience = patience.unwrap_or(Duration::MAX);
    let mut outcome = receiver.recv_timeout(SILENT_WAIT.min(patience));
    if matches!(outcome, Err(RecvTimeoutError::Timeout)) && patience > SILENT_WAIT {
        // The worker's threads take turns at long jobs, such as a check.
        let level = if holder::is_this_process(path) { log::Level::Info } else { log::Level::Warn };
        log::log!(level, "waiting for {}, which is locked by {}", path.display(), holder::describe(path));
        outcome = receiver.recv_timeout(patience - SILENT_WAIT);
    }
    match outcome {
        Ok(locked) => locked.cannot("lock", path),
        Err(_) => Err(gave_up(path, patience)),
    }
}

fn gave_up(path: &Path, patience: Duration) -> Error {
    let holder = holder::describe(path);
    fail!("{} has been locked for {} seconds by {holder}", path.display(), patience.as_secs())
        .hint("let that finish, or end it if it is stuck; then run the command again")
        .busy()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::error::ErrorKind;

    #[test]
    fn a_dropped_lock_is_free_though_a_child_still_has_its_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let lock = Lock::file(Guarded::Board, &path).unwrap();
        let _inherited = lock.open_file().try_clone().unwrap();
        assert!(Lock::if_free(Guarded::Board, &path).unwrap().is_none());
        drop(lock);
        assert!(Lock::if_free(Guarded::Board, &path).unwrap().is_some());
    }

    #[test]
    fn a_wait_that_runs_out_names_the_holder_and_takes_nothing_later() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let lock = Lock::file(Guarded::Board, &path).unwrap();
        let error = wait(File::open(&path).unwrap(), &path, Some(Duration::from_millis(20))).err().unwrap();
        assert_eq!(error.kind, ErrorKind::Busy);
        if cfg!(target_os = "linux") {
            assert!(error.message.contains(&format!("by process {} (", std::process::id())), "{error}");
        }
        drop(lock);
        drop(Lock::file(Guarded::Board, &path).unwrap());
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic(expected = "against the order of locks")]
    fn waiting_against_the_order_is_caught() {
        let folder = tempfile::tempdir().unwrap();
        let _board = Lock::file(Guarded::Board, &folder.path().join("board")).unwrap();
        let _leases = Lock::file(Guarded::Leases, &folder.path().join("leases"));
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic(expected = "against the order of locks")]
    fn a_helper_counts_as_holding_the_locks_of_the_thread_that_waits_for_it() {
        let folder = tempfile::tempdir().unwrap();
        let _board = Lock::file(Guarded::Board, &folder.path().join("board")).unwrap();
        let held = HeldLocks::of_this_thread();
        let helper = std::thread::spawn(move || {
            held.share_with_this_thread();
            Lock::file(Guarded::Leases, &folder.path().join("leases")).is_ok()
        });
        std::panic::resume_unwind(helper.join().unwrap_err());
    }
}
