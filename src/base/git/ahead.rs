//! A sandbox for one of our own calls of git, which is started before that call is known.

use std::{os::unix::fs::MetadataExt, sync::Arc};

use tempfile::TempDir;

use super::run_tree::RunTree;
use crate::base::{
    error::{IoContext, Result},
    process::{Confinement, Standby, sandbox::Right},
    store,
};

/// The tree is read-only in it.
pub(super) struct Ahead {
    pub standby: Arc<Standby>,
    pub confinement: Confinement,
    pub scratch: TempDir,
    /// A mount stays with the folder that it was made of, though another takes its name.
    inode_of_root: u64,
}

fn inode_of_root(tree: &RunTree) -> Result<u64> {
    Ok(tree.root.metadata().cannot("read", &tree.root)?.ino())
}

impl Ahead {
    pub fn start(tree: &RunTree) -> Result<Self> {
        let inode_of_root = inode_of_root(tree)?;
        let scratch = store::scratch_beside(&tree.own_git_dir())?;
        let confinement = tree.confinement_of_git(Right::Read, Some(scratch.path()));
        let standby = Arc::new(Standby::start(confinement.clone(), scratch.path())?);
        Ok(Self { standby, confinement, scratch, inode_of_root })
    }

    /// Whether it shows just what a new sandbox would. Once its own tree has been removed, so has its scratch folder.
    pub fn fits(&self, tree: &RunTree) -> bool {
        let is_same_folder = inode_of_root(tree).is_ok_and(|inode| inode == self.inode_of_root);
        is_same_folder && tree.confinement_of_git(Right::Read, Some(self.scratch.path())) == self.confinement
    }
}
