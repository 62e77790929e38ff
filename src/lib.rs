//! `oacp` lets AI coding agents coordinate through plain files, by the Open Agent Coordination
//! Protocol. The command line is the product's interface; this library only runs it.

#![forbid(unsafe_code)]

// A module imports only from the groups above its own. See docs/architecture.md.
mod access;
mod env;
mod error;
mod text;
mod word;

mod git;
mod name;
mod process;
mod shell;
mod store;
mod time;
mod yaml;

mod runtime;

mod message;
mod workspace;

mod lease;
mod signing;
mod trust;

mod claim;
mod mailbox;
mod memory;

mod autonomy;
mod proposal;

mod envelope;

mod plan;
mod remote;
mod report;
mod review;
mod setup;
mod task;

mod doctor;
mod hook;

mod ops;

mod view;
mod work;

mod cli;
mod mcp;

#[cfg(any(fuzzing, test))]
pub mod fuzzing;
#[cfg(test)]
mod testing;

pub use cli::run;
