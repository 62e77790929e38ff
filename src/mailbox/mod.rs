//! Mail: sending it, and every way of reading it.

pub mod check;
pub mod cursor;
mod deliver;
pub mod intake;
pub mod list;
pub mod send;
pub mod watch;
