//! Linux may start a thread or a child on its parent's core though another is idle, and move it only after several milliseconds.
//! Most of our commands have ended by then.

#[cfg(target_os = "linux")]
use nix::{
    sched::{sched_getaffinity, sched_getcpu, sched_setaffinity},
    unistd::Pid,
};

#[cfg(target_os = "linux")]
const THIS_THREAD: Pid = Pid::from_raw(0);

#[derive(PartialEq)]
pub struct Core {
    /// `None` if the system does not tell.
    #[cfg(target_os = "linux")]
    number: Option<usize>,
}

#[cfg(target_os = "linux")]
impl Core {
    pub fn of_this_thread() -> Self {
        Self { number: sched_getcpu().ok() }
    }

    /// Afterwards the thread may run on all the cores that it could before. A refusal costs only time.
    fn move_off(&self, thread: Pid) -> Option<()> {
        let allowed = sched_getaffinity(thread).ok()?;
        let mut others = allowed;
        others.unset(self.number?).ok()?;
        sched_setaffinity(thread, &others).ok()?;
        sched_setaffinity(thread, &allowed).ok()
    }

    /// Moves this thread to another core if it is on this one.
    pub fn leave(&self) {
        if Self::of_this_thread() == *self {
            self.move_off(THIS_THREAD);
        }
    }

    /// Moves a child that has just started to another core.
    pub fn send_away(&self, child: u32) {
        self.move_off(Pid::from_raw(child as i32));
    }
}

#[cfg(not(target_os = "linux"))]
impl Core {
    pub fn of_this_thread() -> Self {
        Self {}
    }

    pub fn leave(&self) {}

    pub fn send_away(&self, _child: u32) {}
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_has_left_a_core_may_still_use_all() {
        let before = sched_getaffinity(THIS_THREAD).unwrap();
        Core::of_this_thread().leave();
        assert_eq!(sched_getaffinity(THIS_THREAD).unwrap(), before);
    }
}
