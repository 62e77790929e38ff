//! Changing how a receiver, and the runtime behind it, is set up.

pub mod preset;
pub mod project;
pub mod repository;
pub mod session;
pub mod settings;
