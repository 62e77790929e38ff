//! A repository's list of working trees.

use std::path::{Path, PathBuf};

use super::{
    command::Git,
    ids::{Branch, CommitId, Revision},
    names::path_of,
    run_tree::RunTree,
};
use crate::base::error::Result;

pub struct ListedTree {
    pub path: PathBuf,
    pub branch: Option<Branch>,
}

/// The flags that check out a branch, which is set to the commit, or else the commit alone.
fn on(branch: Option<&Branch>) -> Vec<&str> {
    match branch {
        Some(branch) => vec!["-B", branch],
        None => vec!["--detach"],
    }
}

impl Git {
    /// The first is the repository's own.
    pub fn trees(&self) -> Result<Vec<ListedTree>> {
        let tree = |lines: &[String]| {
            let path = path_of(lines.first()?.strip_prefix("worktree ")?);
            let branch = lines.iter().find_map(|line| line.strip_prefix("branch refs/heads/")).map(Branch::new);
            Some(ListedTree { path, branch })
        };
        Ok(self.list(["worktree", "list", "--porcelain", "-z"])?.split(String::is_empty).filter_map(tree).collect())
    }

    /// Enters a worktree in the list, with no files yet. [`Git::fill_tree`] writes those.
    pub fn add_empty_tree(&self, path: &Path, branch: Option<&Branch>, commit: &impl Revision) -> Result<()> {
        let mut args = vec!["worktree", "add", "--quiet", "--force", "--force", "--no-checkout"];
        args.extend(on(branch));
        self.act(args.into_iter().map(Path::new).chain([path, commit.word().as_ref()]))
    }

    pub fn fill_tree(&self, tree: &RunTree, commit: &CommitId) -> Result<()> {
        self.fetch_files_of(tree, commit)?;
        self.in_folder(&tree.root).changing_files(|git| git.act(["reset", "--quiet", "--hard"]))?;
        tree.begin()?;
        tree.fill_submodules(commit)
    }

    /// Starts a run's tree anew from a commit. Only the files that git ignores stay.
    pub fn renew_tree(&self, tree: &RunTree, commit: &CommitId) -> Result<()> {
        let git = self.in_folder(&tree.root).without_hooks();
        git.changing_files(|git| git.act(["clean", "--quiet", "--force", "-d"]))?;
        match &tree.record.branch {
            Some(branch) => {
                git.set_reference(&branch.reference(), commit)?;
                git.act(["symbolic-ref", "HEAD", &branch.reference()])?;
            }
            None => git.act(["update-ref", "--no-deref", "HEAD", commit])?,
        }
        self.fill_tree(tree, commit)
    }

    pub fn move_tree(&self, from: &Path, to: &Path) -> Result<()> {
        self.act(["worktree".as_ref(), "move".as_ref(), from, to])
    }
}
