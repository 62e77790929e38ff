//! A workspace is a home folder of projects, each with its agents. This module alone knows
//! where anything in it lives.

pub mod card;
pub mod config;
mod env;
mod layout;
pub mod registry;
pub mod scaffold;
pub mod status;
pub mod trees;

pub use env::Env;
pub use layout::{Agent, Home, MEMORY_FILES, Project};

use crate::word::words;

/// The version of the protocol's contract that we stamp on what we write.
pub const SPEC_VERSION: &str = "0.5.3";

words! {
    /// The program, or the person, behind an agent.
    pub enum Runtime { Claude = "claude", Codex = "codex", Cursor = "cursor", Gemini = "gemini", Human = "human", Unknown = "unknown" }
}

impl Runtime {
    pub const PROGRAMS: &[Self] = &[Self::Claude, Self::Codex, Self::Cursor, Self::Gemini];
}
