//! Mail: sending it, and every way of reading it.

pub mod announce;
pub mod check;
pub mod cursor;
mod deliver;
mod file;
pub mod filter;
pub mod intake;
pub mod list;
mod mailboxes;
mod remembered;
pub mod row;
pub mod search;
pub mod send;
pub mod summary;
pub mod thread;
pub mod wait;
pub mod watch;

pub use file::{Folder, FullMessage, MessageFile};
pub use mailboxes::{Mailboxes, Select, is_path, no_such_id};
