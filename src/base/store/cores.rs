//! Linux may start a thread on its parent's core though another is idle, and move it only after several milliseconds. Most
//! of our commands have ended by then.

#[cfg(target_os = "linux")]
use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

pub(super) struct Core {
    #[cfg(target_os = "linux")]
    number: usize,
}

#[cfg(target_os = "linux")]
impl Core {
    pub fn of_this_thread() -> Self {
        Self { number: sched_getcpu() }
    }

    /// Moves this thread to another core if it is on this one. It may then run on all the cores that it could before.
    pub fn leave(&self) {
        if sched_getcpu() != self.number {
            return;
        }
        let Ok(allowed) = sched_getaffinity(None) else { return };
        let mut others = allowed;
        others.unset(self.number);
        // A refusal costs only time.
        let _ = sched_setaffinity(None, &others);
        let _ = sched_setaffinity(None, &allowed);
    }
}

#[cfg(not(target_os = "linux"))]
impl Core {
    pub fn of_this_thread() -> Self {
        Self {}
    }

    pub fn leave(&self) {}
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_has_left_a_core_may_still_use_all() {
        let before = sched_getaffinity(None).unwrap();
        Core::of_this_thread().leave();
        assert_eq!(sched_getaffinity(None).unwrap(), before);
    }
}
