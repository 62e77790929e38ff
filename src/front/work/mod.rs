//! The worker: it takes tasks as any agent does, runs each in a worktree of its own, and ends it through `done`.
//! All that it knows is in the task's lease and work record, so a worker that is killed loses nothing.

mod after_run;
mod assignment;
mod broker;
mod chores;
pub mod errand;
mod forge;
mod look;
mod notices;
mod plan_ends;
mod schedule;
mod sleep;
mod turn;
mod upstream;
mod worker;

pub use self::{
    schedule::work,
    worker::{EventKind, Options},
};
