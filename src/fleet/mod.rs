//! Tasks, from the plan to the merge.
//!
//! This area alone changes a task, a plan or the base branch. A command loads what it needs of a task, `lifecycle` decides
//! what an event does to it, and the command writes that under the lock that it holds.

pub mod afar;
pub mod lifecycle;
pub mod plan;
pub mod proposal;
pub mod report;
pub mod review;
pub mod run;
pub mod sandbox;
pub mod task;
