//! One task's runs: its worktree, its prompt, the start of each run, and what a run leaves behind.

pub mod attempt;
mod context;
mod foresight;
pub mod job;
pub mod leftovers;
mod meter;
pub mod prompt;
pub mod question;
pub mod runner;
mod slots;
pub mod start;
pub mod starting_point;
pub mod tree;
mod vetting;
