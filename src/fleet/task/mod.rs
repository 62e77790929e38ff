//! The task loop, on the same files and records as the low-level commands: agents take and finish tasks, and people
//! answer the ones that paused.
//!
//! Every command goes one way: `load` reads a task's facts, `lifecycle` derives its state and decides what the event
//! must write, and `write` writes it.

pub mod acceptance;
pub mod answer;
pub mod binding;
pub mod briefing;
pub mod build_files;
pub mod cancel;
pub mod changes;
pub mod clock;
pub mod commits;
pub mod composing;
pub mod declared_files;
pub mod delivery;
pub mod descent;
pub mod done;
pub mod edit;
mod explain;
mod files;
pub mod follow_up;
pub mod limits;
pub mod list;
mod load;
pub mod locate;
pub mod pending;
pub mod precedence;
pub mod reassign;
pub mod release;
mod scope;
mod start;
pub mod status;
pub mod take;
pub mod taken;
pub mod tell;
#[cfg(test)]
mod tests;
pub mod thread;
pub mod tier;
pub mod update;
mod write;

pub use load::{Task, Tasks, TasksOnDemand};
