//! A run's tree has the submodules that the owner's checkout has. Each gets a git folder of its own there, which borrows the
//! objects of the owner's, and from which nothing comes out.

use std::path::{Path, PathBuf};

use super::{
    command::Git,
    files::GITLINK,
    ids::CommitId,
    inside::Inside,
    names::path_of,
    run_tree::{RunTree, Submodule, pointer_to},
    worktree::Worktree,
};
use crate::base::{
    error::{Result, fail},
    process::sandbox::Right,
    store::{self, Untrusted},
};

const DEEPEST: usize = 8;

fn add_checked_out(checkout: &Path, within: &str, depth: usize, found: &mut Vec<Submodule>) -> Result<()> {
    if depth > DEEPEST || !checkout.join(".gitmodules").is_file() {
        return Ok(());
    }
    for folder in Git::at(checkout).submodule_folders()? {
        let path = store::resolve(&checkout.join(path_of(&folder)));
        let is_within = path.starts_with(checkout) && path != checkout;
        if !is_within {
            continue;
        }
        let Some(tree) = Worktree::at(&path) else { continue };
        let name = format!("{within}{}", folder.trim_end_matches('/'));
        found.push(Submodule { name: name.clone(), checkout: path.clone(), common_dir: tree.common_dir });
        add_checked_out(&path, &format!("{name}/"), depth + 1, found)?;
    }
    Ok(())
}

pub(super) fn checked_out_in(checkout: &Path) -> Result<Vec<Submodule>> {
    let mut found = Vec::new();
    add_checked_out(&store::resolve(checkout), "", 0, &mut found)?;
    Ok(found)
}

impl Submodule {
    /// Its git folder, from that of the tree's runs.
    pub(super) fn git_folder(&self) -> PathBuf {
        Path::new("modules").join(&store::sha256(self.name.as_bytes())[..16])
    }

    /// The base branch may have moved on to a commit that the owner has not fetched yet.
    fn require_commit(&self, commit: &CommitId) -> Result<()> {
        let git = Git::at(&self.checkout).within(std::time::Duration::from_secs(120));
        if git.commit_at(commit)?.is_some() {
            return Ok(());
        }
        let fetched = git.act(["fetch", "--quiet", "--no-write-fetch-head", "--no-auto-maintenance"]);
        if git.commit_at(commit)?.is_some() {
            return Ok(());
        }
        let why = fetched.err().map(|error| format!(" ({error})")).unwrap_or_default();
        Err(fail!("the submodule {} lacks its commit {commit}{why}", self.name)
            .hint("run `git submodule update --init --recursive` in your checkout"))
    }

    /// Its tags and its remotes' branches. The commit that it is at counts as published too.
    fn references(&self, commit: &CommitId) -> Result<String> {
        let list = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/remotes", "refs/tags"];
        let listed = Git::at(&self.checkout).run(list)?;
        Ok(listed.lines().map(|line| format!("{line}\n")).collect::<String>()
            + &format!("{commit} refs/remotes/pinned\n"))
    }
}

impl RunTree {
    fn fill_submodule(&self, submodule: &Submodule, commit: &CommitId) -> Result<()> {
        submodule.require_commit(commit)?;
        let own_git_dir = self.own_git_dir();
        let folder = submodule.git_folder();
        Untrusted(&own_git_dir).make_folder(&folder)?;
        let git_dir = own_git_dir.join(folder);
        self.write_repository(&git_dir, &submodule.common_dir, commit)?;
        Untrusted(&git_dir).write("packed-refs", submodule.references(commit)?)?;
        let name = path_of(&submodule.name);
        // A person may have checked it out here by hand.
        if self.root.join(&name).join(".git").symlink_metadata().is_err() {
            Untrusted(&self.root).write(name.join(".git"), pointer_to(&git_dir))?;
        }
        let inside = Inside::of_nested(&Git::patient(&self.root.join(name)), self.clone(), Right::Write)?;
        inside.git.act(["reset", "--quiet", "--hard", commit])
    }

    /// Checks out each at the commit that this one pins it to. One that this commit lacks is passed over.
    pub(super) fn fill_submodules(&self, commit: &CommitId) -> Result<()> {
        let mut filled = vec![(String::new(), self.outside(), commit.clone())];
        for submodule in &self.record.submodules {
            let around = filled.iter().rev().find_map(|(folder, git, commit)| {
                submodule.name.strip_prefix(folder).map(|name| git.entry_in(commit, name))
            });
            let Some(entry) = around.transpose()?.flatten().filter(|entry| entry.mode == GITLINK) else { continue };
            let pinned = CommitId(entry.object);
            self.fill_submodule(submodule, &pinned)?;
            filled.push((format!("{}/", submodule.name), Git::at(&submodule.checkout), pinned));
        }
        Ok(())
    }
}
