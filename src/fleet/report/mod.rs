//! What a person wants to know on coming back: what waits, what happened, and what it cost. Nothing here decides a
//! task's state.

pub mod advice;
mod gather;
pub mod graph;
mod guard;
pub mod sections;
mod time;

pub use gather::{Entry, Summary, gather, waiting};
