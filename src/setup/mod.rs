//! Changing how a receiver, and the runtime behind it, is set up.

pub mod repository;
pub mod session;
pub mod settings;
