//! Mail between machines, through a git repository. Each machine writes only its own branch: a signed manifest, and the
//! mail that nobody has given a receipt for yet. A sync makes that branch say what is true now, so it can be repeated,
//! killed, or run against a remote that has lost everything.

mod arrivals;
mod background;
mod cache;
mod code;
mod departures;
pub mod manifest;
pub mod membership;
pub mod roster;
mod round;
mod sealing;
mod settings;
pub mod sync;
mod tasks;
mod unhandled;

pub use background::BackgroundSync;
