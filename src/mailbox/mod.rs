//! Mail: sending it, and every way of reading it.

pub mod announce;
mod answer;
pub mod check;
pub mod cursor;
mod deliver;
pub mod filter;
pub mod find;
pub mod intake;
pub mod list;
pub mod search;
pub mod send;
pub mod summary;
pub mod thread;
pub mod wait;
pub mod watch;
