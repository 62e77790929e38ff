//! The protocol's low-level commands on the gate and its records.

pub mod finalize;
pub mod gate;
pub mod outcome;
