//! Whether a receiver may start a task without asking a person, and the record of that decision.

pub mod policy;
