//! The order in which locks are taken. Whoever waits for a lock holds only locks that come before it, so no circle of
//! waiters can close. Debug builds check that at every wait.

use std::{
    cell::{Cell, RefCell},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use crate::base::store::read::sha256;

/// Tells a child process which locks are held by the commands that wait for it.
pub const HELD_VARIABLE: &str = "OACP_LOCKS";

/// What a lock guards. The variants stand in the order in which locks are taken, as in docs/architecture.md.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guarded {
    /// A command that is alive, or has a duty to itself. Others only ask whether this lock is free.
    Presence,
    Governance,
    Proposals,
    Remote,
    Forge,
    Merges,
    BaseCheck,
    CleanUp,
    TreeSlot,
    MemorySync,
    Login,
    Projects,
    Catalog,
    Pins,
    Policy,
    Enrollment,
    Listener,
    Leases,
    Board,
    Evaluation,
    Record,
    Envelope,
    ClaimWaits,
    Claims,
    Sends,
    Registry,
    Budget,
    Worktrees,
    WorkRecords,
    Refusals,
    RedBase,
    Counter,
    Index,
    ChangeLog,
    Names,
}

impl Guarded {
    /// How long a command waits for the lock. `None` for one that is held through a check, a network call or the
    /// removal of a worktree, each of which has a limit of its own.
    pub(super) fn patience(self) -> Option<Duration> {
        match self {
            Self::Governance
            | Self::Remote
            | Self::Forge
            | Self::Merges
            | Self::BaseCheck
            | Self::CleanUp
            | Self::TreeSlot
            | Self::MemorySync
            | Self::Login => None,
            // A change that is not logged only costs a listing.
            Self::ChangeLog => Some(Duration::from_secs(2)),
            _ => Some(USUAL_PATIENCE),
        }
    }
}

pub(super) const USUAL_PATIENCE: Duration = Duration::from_secs(30);

/// A lock's place in the order. Locks of one kind are taken in the order of their paths.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub guarded: Guarded,
    pub path: PathBuf,
}

/// The locks that one thread holds. The helpers that it waits for share the list, since they act for it.
#[derive(Clone, Default)]
pub struct HeldLocks(Arc<Mutex<Vec<Place>>>);

thread_local! {
    static HELD: RefCell<HeldLocks> = RefCell::default();
    /// Whether this thread works through a list beside others, which share its locks.
    pub static IS_HELPER: Cell<bool> = const { Cell::new(false) };
}

impl HeldLocks {
    pub fn of_this_thread() -> Self {
        HELD.with_borrow(Self::clone)
    }

    /// For a new thread that another waits for: what that one holds, it holds too.
    pub fn share_with_this_thread(self) {
        HELD.set(self);
    }

    fn places(&self) -> MutexGuard<'_, Vec<Place>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add(&self, place: &Place) {
        self.places().push(place.clone());
    }

    pub(super) fn remove(&self, place: &Place) {
        let mut places = self.places();
        if let Some(at) = places.iter().rposition(|held| held == place) {
            places.remove(at);
        }
    }

    /// Panics if waiting for this lock could close a circle.
    pub(super) fn assert_in_order(&self, wanted: &Place) {
        // A helper holds the last three kinds for a moment beside its siblings, and waits for none of them meanwhile.
        let is_a_siblings = |held: &Place| held.guarded >= Guarded::Index && IS_HELPER.get();
        let later = self.places().iter().find(|held| *held >= wanted && !is_a_siblings(held)).cloned();
        assert!(later.is_none(), "{wanted:?} is waited for under {later:?}, against the order of locks");
    }

    /// The value of [`HELD_VARIABLE`] for a child that this thread will wait for. Empty if no lock is held.
    pub fn for_child(&self) -> String {
        let mut names = inherited();
        for place in self.places().iter() {
            if place.guarded != Guarded::Presence {
                names.push(name_of(&place.path));
            }
        }
        names.join(",")
    }
}

/// What a lock is called in [`HELD_VARIABLE`].
pub(super) fn name_of(path: &Path) -> String {
    let real = crate::base::store::resolve(path);
    sha256(real.as_os_str().as_encoded_bytes())[..12].into()
}

/// The locks of the commands that have started this one, and wait for it.
pub(super) fn inherited() -> Vec<String> {
    let names = std::env::var(HELD_VARIABLE).unwrap_or_default();
    names.split_terminator(',').map(String::from).collect()
}
