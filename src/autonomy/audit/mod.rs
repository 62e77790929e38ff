//! The audit trail: one record for each decision, carried on until its task ends.

pub mod clock;
pub mod file;
pub mod finalize;
pub mod history;
pub mod outcome;
pub mod persist;
pub mod record;
pub mod serving;
pub mod supersede;
pub mod validate;
