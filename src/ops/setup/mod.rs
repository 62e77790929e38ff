//! Changing how a receiver, and the runtime behind it, is set up.

pub mod preset;
pub mod repository;
pub mod request;
pub mod session;
pub mod suggestion;
