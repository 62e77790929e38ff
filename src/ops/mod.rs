//! Operations are all that the product does.
//!
//! Each has a typed request, whose fields are the command's flags, one rule of access, and a typed report. This area
//! never prints. The command line, the MCP server, the view and the worker only call it.

pub mod agent;
pub mod announce;
pub mod answer;
pub mod autonomy;
pub mod backup;
pub mod chief;
pub mod claim;
pub mod config;
pub mod doctor;
pub mod envelope;
pub mod event;
pub mod flags;
pub mod forge;
pub mod init;
pub mod key;
pub mod lesson;
pub mod mail;
pub mod memory;
mod operation;
pub mod org_memory;
pub mod plan;
pub mod plan_file;
pub mod remote;
pub mod report;
pub mod review;
pub mod send;
pub mod setup;
pub mod steer;
pub mod task;
pub mod trust;
pub mod verify;
pub mod wait;
pub mod watch;
pub mod work;

pub use operation::{Caller, Context, Operation, closed_to_runs, run};
