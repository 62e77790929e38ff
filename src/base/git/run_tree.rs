//! A worktree in which runs work. Git runs programs that its settings name, and a run can write settings in such a tree. So
//! each has a record beside it, out of any run's reach, by which every [`super::Git`] knows it: a command that needs only
//! history never sees the tree's files, and one that needs the files runs in the sandbox.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use serde::{Deserialize, Serialize};

use super::ids::Branch;
use crate::base::{
    env,
    error::{Result, fail},
    process::{
        Confinement,
        sandbox::{BROKER_VARIABLE, Mechanism, Right, Sandbox, Table},
    },
    store::{self, Versioned},
};

/// Beside the trees. It has a folder of the same name for each.
const RUNS_FOLDER: &str = ".runs";
/// Git commits no file of this name, so no repository can bring a record with it.
const RECORD_FILE: &str = "record/.git";

/// A command in the sandbox sees the tree as its run does.
static IS_INSIDE: LazyLock<bool> = LazyLock::new(|| std::env::var_os(BROKER_VARIABLE).is_some());

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub version: Versioned,
    /// The worktree's folder in the owner's repository. No run sees it.
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    /// The one branch that its runs' commits may move.
    pub branch: Option<Branch>,
    pub base: Branch,
    /// `None` where the sandbox is off.
    pub sandbox: Option<Mechanism>,
    /// The folders that hold the owner's objects, those of LFS too.
    pub stores: Vec<PathBuf>,
    /// The owner's filters, but for LFS. None of them runs inside.
    pub filters: Vec<String>,
    /// The hash that names the repository's objects.
    pub object_format: String,
    /// The repository is a partial clone.
    pub is_partial: bool,
    /// Those that the owner's checkout has, each after the one that it lies in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub submodules: Vec<Submodule>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Submodule {
    /// From the outermost tree's root.
    pub name: String,
    /// The folder in the owner's checkout.
    pub checkout: PathBuf,
    pub common_dir: PathBuf,
}

#[derive(Debug, Clone)]
pub struct RunTree {
    pub root: PathBuf,
    /// It holds the record, and all else that is kept for this tree.
    pub folder: PathBuf,
    pub(super) record: Record,
}

pub(super) fn pointer_to(git_dir: &Path) -> String {
    format!("gitdir: {}\n", git_dir.display())
}

impl RunTree {
    pub fn folder_of(root: &Path) -> Option<PathBuf> {
        Some(root.parent()?.join(RUNS_FOLDER).join(root.file_name()?))
    }

    pub(super) fn record_file(folder: &Path) -> PathBuf {
        folder.join(RECORD_FILE)
    }

    /// `None` for any other folder.
    pub fn at(root: &Path) -> Result<Option<Self>> {
        if Self::folder_with_record(root).is_none() {
            return Ok(None);
        }
        Ok(Self::around(root)?.filter(|tree| tree.root == root))
    }

    /// A run could write a record for a folder of its own tree. The outermost one is ours.
    pub fn around(path: &Path) -> Result<Option<Self>> {
        let outermost_first = path.ancestors().collect::<Vec<_>>().into_iter().rev();
        for root in outermost_first {
            if let Some(folder) = Self::folder_with_record(root)
                && let Some(record) = store::load(&Self::record_file(&folder))?
            {
                return Ok(Some(Self { root: root.into(), folder, record }));
            }
        }
        Ok(None)
    }

    fn folder_with_record(root: &Path) -> Option<PathBuf> {
        if *IS_INSIDE {
            return None;
        }
        Self::folder_of(root).filter(|folder| Self::record_file(folder).symlink_metadata().is_ok())
    }

    pub fn require(root: &Path) -> Result<Self> {
        Self::at(root)?.ok_or_else(|| fail!("{} is not one of the worker's trees", root.display()))
    }

    pub fn mechanism(&self) -> Option<&Mechanism> {
        self.record.sandbox.as_ref()
    }

    /// The git folder of its runs.
    pub fn own_git_dir(&self) -> PathBuf {
        self.folder.join("git")
    }

    /// The git folder in which the repository's hooks are run. It is made anew each time.
    pub fn git_dir_of_hooks(&self) -> PathBuf {
        self.folder.join("hooks")
    }

    /// It holds the few of the owner's settings that git has inside.
    pub(super) fn settings_dir(&self) -> PathBuf {
        self.folder.join("settings")
    }

    /// The name and address of the owner, and how they treat line ends, as a file of git's settings.
    pub fn settings_file(&self) -> PathBuf {
        self.settings_dir().join("config")
    }

    /// Adds what git needs in this tree to a sandbox's table.
    pub fn grant(&self, table: &mut Table, right: Right) {
        table.set(&self.root, right);
        table.set(&self.own_git_dir(), right);
        table.set(&self.settings_dir(), Right::Read);
        // The repositories of the submodules that a person has checked out here by hand.
        table.set(&self.record.git_dir.join("modules"), Right::Read);
        for store in &self.record.stores {
            table.set(store, Right::Read);
        }
    }

    /// For one of our own calls of git, which has no network and may write in `scratch`.
    pub(super) fn confinement_of_git(&self, right: Right, scratch: Option<&Path>) -> Confinement {
        let Some(mechanism) = self.mechanism() else { return Confinement::Unconfined };
        let mut sandbox = Sandbox::for_files(mechanism.clone());
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        for program in ["git", "git-lfs"].iter().filter_map(|name| env::find_program(name.as_ref(), &search_path)) {
            sandbox.table.show(&program);
            let real = store::resolve(&program);
            for part in ["../libexec/git-core", "../share/git-core", "../lib"] {
                sandbox.table.show(&store::resolve(&real.with_file_name(part)));
            }
        }
        self.grant(&mut sandbox.table, right);
        if let Some(scratch) = scratch {
            sandbox.table.set(scratch, Right::Write);
        }
        Confinement::Sandbox(Arc::new(sandbox))
    }
}
