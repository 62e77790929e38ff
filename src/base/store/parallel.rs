//! Reading many files on all cores. Each call has threads of its own. A pool that all callers shared could fill up with
//! work that waits for a lock, while the holder of that lock waited for the pool.

use std::{
    fs::File,
    num::NonZeroUsize,
    os::fd::AsFd,
    panic,
    path::{Path, PathBuf},
    sync::Mutex,
    thread,
};

use rustix::fs::CWD;

use super::{
    cores::Core,
    lock::{HeldLocks, IS_HELPER},
    read::{Listed, MAX_FILE_BYTES, Snapshot, Stamp, read_at},
};
use crate::base::error::Result;

/// Below this many items, starting threads costs more than it saves.
const PARALLEL_FROM: usize = 128;
/// How many items a thread takes at a time.
const SHARE: usize = 32;
const MOST_THREADS: usize = 8;

/// What `keep` makes of each item, in the order given.
pub fn filter_map<I: Sync, T: Send>(items: &[I], keep: impl Fn(&I) -> Option<T> + Sync) -> Vec<T> {
    if items.len() < PARALLEL_FROM || IS_HELPER.get() {
        return items.iter().filter_map(keep).collect();
    }
    // With a place for each item, the results are not copied from one growing list to the next.
    let mut places: Vec<Option<T>> = items.iter().map(|_| None).collect();
    let shares = Mutex::new(items.chunks(SHARE).zip(places.chunks_mut(SHARE)));
    let next_share = || shares.lock().ok()?.next();
    let work = || {
        IS_HELPER.set(true);
        while let Some((items, places)) = next_share() {
            for (item, place) in items.iter().zip(places) {
                *place = keep(item);
            }
        }
        IS_HELPER.set(false);
    };
    let held = HeldLocks::of_this_thread();
    let first_core = Core::of_this_thread();
    let help = || {
        first_core.leave();
        held.clone().share_with_this_thread();
        work();
    };
    let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MOST_THREADS);
    thread::scope(|scope| {
        // This thread works too, so the list is finished even if no helper can be started.
        let helpers: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, help).ok()).collect();
        // A helper that waits for this core gets it for long enough to leave.
        thread::yield_now();
        work();
        for helper in helpers {
            if let Err(cause) = helper.join() {
                panic::resume_unwind(cause);
            }
        }
    });
    #[allow(clippy::filter_map_identity, reason = "unlike `flatten`, it collects in place")]
    places.into_iter().filter_map(|place| place).collect()
}

/// Does `work`, and meanwhile has `extra` done on another core. That must take no lock, and is left out if no thread can be
/// started. It fails if either does.
pub fn beside(extra: impl FnOnce() -> Result<()> + Send, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let first_core = Core::of_this_thread();
    let help = || {
        first_core.leave();
        extra()
    };
    thread::scope(|scope| {
        let helper = thread::Builder::new().spawn_scoped(scope, help);
        thread::yield_now();
        work()?;
        let Ok(helper) = helper else { return Ok(()) };
        helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

/// Reads each of a folder's `files`, and keeps what `keep` makes of it, in the order given. A file
/// that has gone is passed over.
pub fn read_each<T: Send>(
    folder: &Path,
    files: &[Listed],
    keep: impl Fn(&Listed, PathBuf, Result<Snapshot>) -> Option<T> + Sync,
) -> Vec<T> {
    // Walking the whole path costs about as much as reading a message.
    let opened = files.first().and_then(|_| File::open(folder).ok());
    let each = |file: &Listed| {
        let path = file.path(folder);
        let place = opened.as_ref().map_or((CWD, &*path), |folder| (folder.as_fd(), file.exact_name()));
        let read = read_at(place, &path, MAX_FILE_BYTES).transpose()?;
        keep(file, path, read)
    };
    filter_map(files, each)
}

/// Like [`read_each`], but it opens no file. The stamp is `None` if it cannot be had.
pub fn stamp_each<T: Send>(
    folder: &Path,
    files: &[Listed],
    keep: impl Fn(&Listed, Option<Stamp>) -> Option<T> + Sync,
) -> Vec<T> {
    let opened = File::open(folder).ok();
    filter_map(files, |file| {
        keep(file, opened.as_ref().and_then(|folder| Stamp::at(folder.as_fd(), file.exact_name())))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::base::error::fail;

    #[test]
    fn it_keeps_the_order_and_may_be_nested() {
        let numbers: Vec<usize> = (0..1000).collect();
        let count_below = |number: &usize| filter_map(&numbers, |other| (other < number).then_some(())).len();
        let even = filter_map(&numbers, |number| number.is_multiple_of(2).then(|| count_below(number)));
        assert_eq!(even, (0..1000).step_by(2).collect::<Vec<_>>());
    }

    #[test]
    fn an_extra_is_done_at_the_same_time_and_its_failure_is_told() {
        let (has_begun, begun) = mpsc::channel();
        let extra = || {
            has_begun.send(()).unwrap();
            Err(fail!("the extra fails"))
        };
        let work = || begun.recv().map_err(|_| fail!("the extra has not begun"));
        assert_eq!(beside(extra, work).unwrap_err().message, "the extra fails");
    }

    #[test]
    fn the_holder_of_a_lock_finishes_its_list_while_every_thread_of_another_waits_for_that_lock() {
        let numbers: Vec<usize> = (0..1000).collect();
        let lock = Mutex::new(());
        let (is_waiting, has_begun) = mpsc::channel();
        thread::scope(|scope| {
            let held = lock.lock().unwrap();
            let waiter = scope.spawn(|| {
                filter_map(&numbers, |_| {
                    is_waiting.send(()).unwrap();
                    lock.lock().ok().map(drop)
                })
            });
            has_begun.recv().unwrap();
            assert_eq!(filter_map(&numbers, |number| Some(*number)), numbers);
            drop(held);
            assert_eq!(waiter.join().unwrap().len(), 1000);
        });
    }
}
