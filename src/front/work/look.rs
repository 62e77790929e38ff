//! One thread of the worker's: a role's look for work, and the task that it finds.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::atomic::Ordering,
};

use super::{
    chores, forge,
    notices::{self, Printed},
    turn::{self, Found},
    worker::{EventKind, PollResult, Role, Wake, Worker},
};
use crate::base::error::{Result, fail};

pub struct Look<'a> {
    pub worker: &'a Worker,
    pub printed: &'a Printed,
    pub role: Role,
    /// Another worker may have had the role's last turn.
    pub is_first: bool,
    /// How many of its agent's tasks this worker has in hand.
    pub own: usize,
}

impl Look<'_> {
    /// A failure is told, and the role looks again at the next change.
    fn telling_failure<T>(&self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        let error = match panic::catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(outcome)) => return Some(outcome),
            Ok(Err(error)) => error,
            Err(cause) => {
                self.worker.has_crashed.store(true, Ordering::Relaxed);
                let words =
                    cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref::<&str>().copied());
                fail!("a fault in oacp itself cut its work short: {}", words.unwrap_or("see standard error"))
            }
        };
        let agent = if let Role::Agent(name) = &self.role { Some(name) } else { None };
        self.worker.tell(agent, None, EventKind::Warning, error);
        None
    }

    fn find(&self) -> Result<Found> {
        let worker = self.worker;
        match &self.role {
            Role::Agent(name) => {
                turn::take_turn(worker, &worker.project.agent(name.clone()), self.is_first, self.own, None)
            }
            Role::Merges => chores::merge(worker).map(Found::Nothing),
            Role::Forge => forge::look(worker).map(Found::Nothing),
            Role::Notices => notices::tell_what_waits(worker, self.printed).map(Found::Nothing),
        }
    }

    fn wake(&self, wake: Wake) {
        // The loop ends only after its threads have.
        let _ = self.worker.wake.send(wake);
    }

    pub fn run(self) {
        match (self.telling_failure(|| self.find()), &self.role) {
            (Some(Found::Task(task)), Role::Agent(agent)) => {
                self.wake(Wake::Began(agent.clone()));
                let has_failed = self.telling_failure(|| task.see_through(self.worker)).is_none();
                self.wake(Wake::Ended { agent: agent.clone(), has_failed });
            }
            (Some(Found::Nothing(result)), role) => self.wake(Wake::Looked(role.clone(), result)),
            (_, role) => self.wake(Wake::Looked(role.clone(), PollResult::Idle)),
        }
    }
}
