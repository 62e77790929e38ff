//! A proposal is an event that an agent wants kept. Only a person's approval puts it into memory.

mod decide;
pub mod event;
pub mod lesson;
mod publish;
pub mod queue;
pub mod route;
mod stored;

pub use stored::{Proposal, Status};
