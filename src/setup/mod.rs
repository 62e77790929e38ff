//! Changing how a receiver, and the runtime behind it, is set up.

mod extras;
mod hooks;
pub mod runtime;
pub mod session;
pub mod settings;

/// All that an agent needs to know.
pub const GUIDE: &str = include_str!("guide.md");
