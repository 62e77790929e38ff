//! Every read and write of a file: bounded reads, atomic and durable writes, locks, and indexes.

mod changes;
pub mod index;
mod lock;
mod owner;
mod plan;
mod prefilter;
mod read;
mod system;
mod versioned;
mod watch;
mod write;

pub use lock::{Counter, Lock};
pub use owner::require_own;
pub use plan::{Action, Change, Plan};
pub use prefilter::{Prefilter, plain_part};
pub use read::{
    Listed, MAX_FILE_BYTES, Snapshot, Stamp, is_yaml_name, list, list_yaml, read, read_each, read_input,
    read_input_up_to, read_json, read_payload, read_up_to, require, resolve, resolve_from, sha256,
};
pub use versioned::{Versioned, load, save};
pub use watch::{FolderWatcher, POLL};
pub use write::{
    Access, Staged, append_line, create, create_all, create_dirs, create_link, create_private_dirs, is_abandoned,
    is_temporary, json, move_new, remove, remove_folder, remove_links_in, remove_unchanged, rename_unsynced, replace,
    scratch_beside, write_output,
};
