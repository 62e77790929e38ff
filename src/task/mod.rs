//! The task loop, on the same files and records as the low-level commands: agents take and
//! finish tasks, and people answer the ones that paused.

mod desk;
pub mod done;
pub mod fleet;
mod lease;
pub mod pending;
pub mod ruling;
pub mod take;

pub use desk::{archive, id_for_claim, is_taken, release};
