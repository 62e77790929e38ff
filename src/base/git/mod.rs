//! What the product needs from git. Only this module spells git's arguments and reads its output: every other calls a
//! named method of [`Git`], with typed names.

mod adoption;
mod ahead;
mod checkout;
mod command;
mod commits;
mod config;
mod diff;
mod environment;
mod exchange;
mod files;
mod history;
mod idle;
mod ids;
mod inside;
mod leftovers;
mod memory;
mod merge;
mod names;
mod objects;
mod packs;
mod publish;
mod references;
mod remotes;
mod run_tree;
mod script;
mod shortcuts;
mod sole_use;
mod submodules;
mod trees;
mod untouched;
mod upstream;
mod worktree;

pub use self::{
    adoption::Purpose,
    command::{Git, host},
    commits::{Commit, Contents, Entry},
    config::ConfigScope,
    diff::{ChangeKind, DiffForm, DiffRange, FileChange, Patch},
    environment::{IDENTITY_VARIABLES, env_outside_hooks, make_durable},
    exchange::Visit,
    files::{FileState, IgnoredFiles, IndexEntry, NewCommit},
    idle::IdleTree,
    ids::{Branch, CommitId, Head, Reference, Revision, TreeId},
    merge::{Joined, MergedTree, RebaseError},
    names::path_of,
    objects::{Blob, Content, FileSet},
    references::MoveError,
    run_tree::RunTree,
    sole_use::{forget_status, in_sole_use},
    upstream::{Relation, Upstream},
    worktree::{Worktree, sync_tree},
};
