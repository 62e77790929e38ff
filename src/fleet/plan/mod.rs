//! What a project keeps of its tasks outside the inboxes. A task that waits, or is for a pool, is written and signed
//! into a batch, and stands on the board until it has ended. A work record holds what becomes of its work.

pub mod base;
mod batch;
pub mod board;
pub mod compose;
pub mod file;
pub mod forge_notes;
pub mod kept;
pub mod keys;
pub mod merging;
pub mod plan_record;
mod planned_mail;
pub mod prune;
pub mod red_base;
pub mod run_log;
pub mod tree_slot;
pub mod work_record;

pub use self::batch::Written;
