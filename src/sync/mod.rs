//! What leaves this machine or comes to it: pull requests and issues, mail between machines, shared memory, and backups.
//!
//! This area carries data through git, HTTP and archives. It changes a task only by sending `fleet` an event.

pub mod forge;
pub mod memory;
pub mod person;
pub mod remote;
