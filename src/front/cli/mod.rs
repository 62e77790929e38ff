//! The command line. `grammar` lists the commands, and each other file shows the reports of one file of `ops`.

mod agent;
mod announce;
mod answer;
mod autonomy;
mod backup;
mod chief;
mod claim;
mod command;
mod config;
mod doctor;
mod draft;
mod envelope;
mod event;
mod forge;
mod grammar;
mod help;
mod init;
mod inside;
mod key;
mod lesson;
mod logger;
mod mail;
mod memory;
mod org_memory;
mod plan;
mod progress;
mod remote;
mod report;
mod review;
mod send;
mod setup;
mod start;
mod status;
mod task;
mod trust;
mod ui;
mod verify;
mod watch;
mod work;

#[cfg(any(fuzzing, test))]
pub use grammar::grammar;
pub use start::run;
