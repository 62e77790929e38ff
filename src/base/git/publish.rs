//! Reading and moving single branches of `origin`, for pull requests.

use std::{collections::HashMap, path::PathBuf, time::Duration};

use super::{
    command::Git,
    ids::{Branch, CommitId, Reference},
    worktree::Worktree,
};
use crate::base::error::Result;

const LONGEST_LISTING: Duration = Duration::from_secs(60);
const LONGEST_TRANSFER: Duration = Duration::from_secs(600);
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\n";

impl Git {
    fn lfs_store(&self) -> Option<PathBuf> {
        Some(Worktree::at(self.folder())?.common_dir.join("lfs/objects"))
    }

    fn uses_lfs(&self) -> bool {
        self.lfs_store().is_some_and(|store| store.is_dir())
    }

    /// Where the contents would lie of a file that is a pointer of LFS.
    pub fn lfs_file_of(&self, blob: &[u8]) -> Option<PathBuf> {
        let pointer = str::from_utf8(blob.strip_prefix(LFS_POINTER)?).ok()?;
        let id = CommitId::parse(pointer.lines().find_map(|line| line.strip_prefix("oid sha256:"))?)?;
        Some(self.lfs_store()?.join(id.get(..2)?).join(id.get(2..4)?).join(&*id))
    }

    /// Where `origin` has those of these references that it has.
    pub fn tips_on_origin(&self, references: &[Reference]) -> Result<HashMap<Reference, CommitId>> {
        let names = references.iter().map(|reference| &**reference);
        let listed =
            self.clone().within(LONGEST_LISTING).run(["ls-remote", "--", "origin"].into_iter().chain(names))?;
        let tip = |line: &str| {
            let (commit, name) = line.split_once('\t')?;
            Some((Reference(name.into()), CommitId::parse(commit)?))
        };
        Ok(listed.lines().filter_map(tip).collect())
    }

    /// Fetches each reference of `origin` to the one that is paired with it.
    pub fn fetch_from_origin(&self, pairs: &[(Reference, Reference)]) -> Result<()> {
        if pairs.is_empty() {
            return Ok(());
        }
        let git = self.clone().within(LONGEST_TRANSFER).without_hooks();
        let refspecs: Vec<String> = pairs.iter().map(|(theirs, ours)| format!("+{theirs}:{ours}")).collect();
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-auto-maintenance"];
        git.act(fetch.into_iter().chain(["--refmap=", "--", "origin"]).chain(refspecs.iter().map(String::as_str)))?;
        if self.uses_lfs() {
            git.act(["lfs", "fetch", "--", "origin"].into_iter().chain(pairs.iter().map(|(_, ours)| &**ours)))?;
        }
        Ok(())
    }

    /// It never forces, and sends no tag and no submodule. No hook runs, since one would judge the owner's checkout.
    pub fn push_to_origin(&self, commit: &CommitId, branch: &Branch) -> Result<()> {
        let git = self.clone().within(LONGEST_TRANSFER).without_hooks().with_settings(&["remote.origin.mirror=false"]);
        if self.uses_lfs() {
            git.act(["lfs", "push", "--", "origin", commit])?;
        }
        let refspec = format!("{commit}:{}", branch.reference());
        git.act(["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--", "origin", &refspec])
    }

    /// The checkout's files that git does not track, be they ignored or not. A folder with no tracked file is passed over.
    pub fn loose_files(&self) -> Result<Vec<String>> {
        let mut names = self.list(["ls-files", "-z", "--others", "--directory"])?;
        names.retain(|name| !name.ends_with('/'));
        Ok(names)
    }

    /// Every file of the checkout, tracked or not.
    pub fn all_files(&self) -> Result<Vec<String>> {
        self.list(["ls-files", "-z", "--others", "--cached"])
    }
}
