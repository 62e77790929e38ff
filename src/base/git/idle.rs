//! A run's tree that is done with is put aside, with what was built in it, and comes back at the same path for the next
//! commit. Meanwhile it is a plain folder, and git does not list it.

use std::path::{Path, PathBuf};

use super::{
    command::Git,
    ids::CommitId,
    names::path_of,
    run_tree::{RunTree, pointer_to},
    script::Script,
};
use crate::base::{
    error::{Result, fail},
    store::{self, Stamp, Untrusted},
    time::Time,
};

/// Beside the trees. It has a folder of the same name for each that is idle.
const IDLE_FOLDER: &str = ".idle";
const FILES: &str = "files";
/// Git's indexes say which files need not be written again, so that a build sees no change in those.
const INDEX: &str = "index";
const SUBMODULES: &str = "modules";

pub struct IdleTree {
    pub folder: PathBuf,
}

impl IdleTree {
    /// Where the tree at this path is while it is idle.
    pub fn of(root: &Path) -> Self {
        Self { folder: root.with_file_name(IDLE_FOLDER).join(root.file_name().unwrap_or_default()) }
    }

    pub fn all_in(trees_dir: &Path) -> Result<Vec<Self>> {
        let folder = trees_dir.join(IDLE_FOLDER);
        let listed = store::list(&folder)?.into_iter().filter(|entry| !store::is_temporary(&entry.name));
        Ok(listed.map(|entry| Self { folder: entry.path(&folder) }).collect())
    }

    /// `None` if it is not there.
    pub fn since(&self) -> Option<Time> {
        Stamp::of(&self.folder).map(Stamp::modified)
    }

    pub fn remove(&self) -> Result<()> {
        store::remove_folder_at_once(&self.folder)
    }
}

fn copy_index(from: &Path, name: &Path, to: &Path) -> Result<()> {
    match Untrusted(from).open(name.join(INDEX))? {
        Some(mut index) => Untrusted(to).copy_in(&mut index, name.join(INDEX)),
        None => Ok(()),
    }
}

impl RunTree {
    /// Whether each of its submodules is as we have set it up, and not as a run or a person has.
    fn has_only_our_submodules(&self) -> Result<bool> {
        for submodule in &self.record.submodules {
            let entry = path_of(&submodule.name).join(".git");
            let ours = pointer_to(&self.own_git_dir().join(submodule.git_folder()));
            let is_there = self.root.join(&entry).symlink_metadata().is_ok();
            if is_there && Untrusted(&self.root).read(&entry, 1 << 16)? != Some(ours) {
                return Ok(false);
            }
        }
        Ok(!self.record.git_dir.join(SUBMODULES).exists())
    }

    /// Moves its files aside, if they can serve again. The caller then removes what is left of the tree.
    pub fn put_aside(&self) -> Result<()> {
        if !self.root.is_dir() || !self.has_only_our_submodules()? {
            return Ok(());
        }
        let packed = self.folder.join(IDLE_FOLDER);
        store::remove_folder(&packed)?;
        store::create_unsynced_dirs(&packed)?;
        copy_index(&self.record.git_dir, Path::new(""), &packed)?;
        for submodule in &self.record.submodules {
            copy_index(&self.own_git_dir(), &submodule.git_folder(), &packed)?;
        }
        store::rename_unsynced(&self.root, &packed.join(FILES))?;
        let idle = IdleTree::of(&self.root);
        idle.remove()?;
        store::move_unsynced(&packed, &idle.folder)
    }

    /// Has the idle files take the place of this tree, which is still empty.
    fn bring_back(&self) -> Result<()> {
        let packed = self.folder.join(IDLE_FOLDER);
        store::rename_unsynced(&IdleTree::of(&self.root).folder, &packed)?;
        store::remove_folder(&self.root)?;
        store::rename_unsynced(&packed.join(FILES), &self.root)?;
        store::create_unsynced_dirs(&self.own_git_dir())?;
        self.point_to(&self.record.git_dir)?;
        store::rename_unsynced(&packed.join(INDEX), &self.record.git_dir.join(INDEX))?;
        for entry in store::list(&packed.join(SUBMODULES))? {
            let name = Path::new(SUBMODULES).join(&entry.name);
            if !self.record.submodules.iter().any(|submodule| submodule.git_folder() == name) {
                return Err(fail!("it has a submodule that the owner's checkout no longer has"));
            }
            copy_index(&packed, &name, &self.own_git_dir())?;
        }
        store::remove_folder(&packed)
    }
}

impl Git {
    /// Like [`Git::fill_tree`], from the tree's idle files. Of those that the commit lacks, only what git ignores stays.
    pub fn refill_tree(&self, tree: &RunTree, commit: &CommitId) -> Result<()> {
        tree.bring_back()?;
        self.fetch_files_of(tree, commit)?;
        let mut script = Script::default();
        // Git would leave a file as the old attributes had it written.
        let attributes = ["diff-index", "--cached", "--name-only", commit, "--", ":(glob)**/.gitattributes"];
        if tree.outside().run(attributes)?.is_empty() {
            script.add(&["update-index", "-q", "--unmerged", "--refresh"]);
        } else {
            script.add(&["rm", "--quiet", "-r", "--force", "--ignore-unmatch", "--", ".", ":!.gitmodules"]);
        }
        script.add(&["reset", "--quiet", "--hard"]);
        script.add(&["clean", "--quiet", "--force", "--force", "-d"]);
        self.in_folder(&tree.root).changing_files(|git| git.run_script(&script, Vec::new()).map(drop))?;
        tree.begin()?;
        tree.fill_submodules(commit)
    }
}
