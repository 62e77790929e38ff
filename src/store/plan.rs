//! A plan is a list of changes to files. `--dry-run` prints it and the real run applies it.

use std::path::{Path, PathBuf};

use super::{
    Access, create, create_dirs,
    write::{folder_of, sync_folder_of},
};
use crate::error::{IoContext, Result};

#[derive(Debug, Clone)]
pub enum Change {
    Directory,
    File(Vec<u8>),
    Symlink(PathBuf),
}

#[derive(Debug, Clone)]
pub struct Action {
    pub path: PathBuf,
    pub change: Change,
}

impl Action {
    pub fn operation(&self) -> &'static str {
        match self.change {
            Change::Directory => "create_directory",
            Change::File(_) => "create_file",
            Change::Symlink(_) => "create_symlink",
        }
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    pub actions: Vec<Action>,
}

impl Plan {
    /// Adds the creation of `path`, unless something is there.
    pub fn ensure(&mut self, path: PathBuf, change: Change) {
        if path.symlink_metadata().is_err() {
            self.actions.push(Action { path, change });
        }
    }

    pub fn ensure_file(&mut self, path: PathBuf, content: impl Into<Vec<u8>>) {
        self.ensure(path, Change::File(content.into()));
    }

    pub fn apply(&self) -> Result<()> {
        self.actions.iter().try_for_each(|Action { path, change }| match change {
            Change::Directory => create_dirs(path),
            Change::File(bytes) => create(path, bytes, Access::Shared).map(drop),
            Change::Symlink(target) => link(target, path),
        })
    }
}

fn link(target: &Path, path: &Path) -> Result<()> {
    create_dirs(folder_of(path))?;
    std::os::unix::fs::symlink(target, path).cannot("create the link", path)?;
    sync_folder_of(path)
}
