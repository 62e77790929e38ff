//! Every read and write of a file: bounded reads, atomic and durable writes, locks, and indexes.

#![allow(clippy::disallowed_methods, reason = "this is the one module that writes")]

mod changes;
mod cores;
mod counter;
pub mod index;
mod lock;
mod lock_files;
mod owner;
pub mod parallel;
mod plan;
mod prefilter;
mod read;
mod system;
mod untrusted;
mod versioned;
mod watch;
mod write;

pub use cores::Core;
pub use counter::Counter;
pub use lock::{Guarded, HELD_VARIABLE, HeldLocks, Lock};
pub use owner::{is_shared, require_own, share_like};
pub use parallel::{read_each, stamp_each};
pub use plan::{Action, Change, Plan};
pub use prefilter::{Prefilter, plain_part};
pub use read::{
    Listed, MAX_FILE_BYTES, MAX_RECORD_BYTES, Snapshot, Stamp, has_line_starting, is_yaml_name, list, list_yaml, read,
    read_first_line, read_input, read_input_up_to, read_json, read_payload, read_up_to, require, require_up_to,
    resolve, resolve_from, sha256,
};
pub use untrusted::{Untrusted, copy_with_time, create_unsynced_dirs, create_unsynced_link, replace_unsynced_link};
pub use versioned::{Versioned, load, save, save_if_changed};
pub use watch::{FolderWatcher, POLL};
pub use write::{
    Access, Staged, append_line, copy_new_unsynced, copy_unsynced, create, create_all, create_dirs, create_link,
    create_private_dirs, create_team_dir, is_abandoned, is_temporary, json, move_new, move_unsynced, remove,
    remove_folder, remove_folder_at_once, remove_links_in, remove_unchanged, remove_with_empty_folders,
    rename_unsynced, replace, replace_lazily, scratch_beside, scratch_file, scratch_folder, sync_file_system,
    sync_files_in, write_output,
};
