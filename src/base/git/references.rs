//! Branches and other references.

use super::{
    command::Git,
    ids::{Branch, CommitId, Head, Reference, Revision},
};
use crate::base::error::{Error, Result};

/// Why a branch was not moved.
#[derive(Debug)]
pub enum MoveError {
    /// It was no longer where the caller had seen it.
    Raced,
    Failed(Error),
}

impl Git {
    /// `None` if there is no such commit.
    pub fn commit_at(&self, revision: &impl Revision) -> Result<Option<CommitId>> {
        let word = revision.word();
        if let Some(commit) = self.commit_in_file(&word) {
            return Ok(Some(commit));
        }
        if self.surely_lacks(&word) {
            return Ok(None);
        }
        let git = if word.starts_with("refs/heads/") { self.on_references(&[&word]) } else { self.clone() };
        Ok(git.find(["rev-parse", "--quiet", "--verify", &format!("{word}^{{commit}}")])?.map(CommitId))
    }

    /// `None` before the first commit.
    pub fn head(&self) -> Result<Option<CommitId>> {
        self.commit_at(&Head)
    }

    /// `None` if no branch is checked out.
    pub fn current_branch(&self) -> Result<Option<Branch>> {
        let reference = match self.head_as_file().as_deref().and_then(|head| head.strip_prefix("ref: ")) {
            Some(name) => Some(name.to_owned()),
            None => self.find(["symbolic-ref", "--quiet", "HEAD"])?,
        };
        Ok(reference.map(|name| Branch::new(name.strip_prefix("refs/heads/").unwrap_or(&name))))
    }

    /// The default branch of `origin`, if it is here too; or else `main`, `master` or `trunk`.
    pub fn default_branch(&self) -> Result<Option<Branch>> {
        let usual = ["refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master", "refs/heads/trunk"];
        let list = ["for-each-ref", "--format=%(refname) %(symref:lstrip=3)"];
        let listed = self.on_presence_of(&usual).run(list.iter().chain(&usual))?;
        let of_origin = listed.lines().find_map(|line| line.strip_prefix("refs/remotes/origin/HEAD ")).map(Branch::new);
        if let Some(branch) = of_origin
            && self.commit_at(&branch)?.is_some()
        {
            return Ok(Some(branch));
        }
        Ok(listed.lines().find_map(|line| line.trim_end().strip_prefix("refs/heads/")).map(Branch::new))
    }

    /// The tips of a branch here and on every remote, but for the one that is checked out.
    pub fn tips_elsewhere(&self, branch: &Branch) -> Result<Vec<CommitId>> {
        let on_remotes = format!("refs/remotes/*/{branch}");
        let listed = self.run(["for-each-ref", "--format=%(HEAD)%(objectname)", &branch.reference(), &on_remotes])?;
        Ok(listed.lines().filter_map(|line| CommitId::parse(line.strip_prefix(' ')?)).collect())
    }

    pub fn branch_containing(&self, commit: &CommitId) -> Result<Option<Branch>> {
        let first = ["for-each-ref", "--count=1", "--format=%(refname:lstrip=2)", "--contains", commit, "refs/heads"];
        Ok(self.run(first)?.lines().next().map(Branch::new))
    }

    /// The references in a folder such as `refs/oacp/tasks/`, each by the rest of its name.
    pub fn references_in(&self, folder: &str) -> Result<Vec<(String, CommitId)>> {
        self.list_references(folder, &[])
    }

    /// Those of them whose commits are in `commit`, and not in `not_in`.
    pub fn references_merged(
        &self,
        folder: &str,
        commit: &CommitId,
        not_in: Option<&Branch>,
    ) -> Result<Vec<(String, CommitId)>> {
        let mut conditions = vec![format!("--merged={commit}")];
        conditions.extend(not_in.map(|branch| format!("--no-merged={}", branch.reference())));
        self.list_references(folder, &conditions)
    }

    fn list_references(&self, folder: &str, conditions: &[String]) -> Result<Vec<(String, CommitId)>> {
        let list = ["for-each-ref", "--format=%(objectname) %(refname)"].into_iter();
        let listed = self.run(list.chain(conditions.iter().map(String::as_str)).chain([folder]))?;
        let reference = |line: &str| {
            let (commit, name) = line.split_once(' ')?;
            Some((name.strip_prefix(folder)?.to_owned(), CommitId::parse(commit)?))
        };
        Ok(listed.lines().filter_map(reference).collect())
    }

    pub fn set_reference(&self, reference: &Reference, to: &impl Revision) -> Result<()> {
        self.act(["update-ref", reference, &to.word()])
    }

    pub fn forget_reference(&self, reference: &Reference) -> Result<()> {
        self.act(["update-ref", "-d", reference])
    }

    /// Fails unless it is still at that commit.
    pub fn delete_reference(&self, reference: &Reference, at: &CommitId) -> Result<()> {
        self.act(["update-ref", "-d", reference, at])
    }

    /// Moves it, and no checkout. `reason` goes into git's log of it.
    pub fn move_reference(
        &self,
        name: &Reference,
        from: &CommitId,
        to: &CommitId,
        reason: &str,
    ) -> Result<(), MoveError> {
        let Err(error) = self.act(["update-ref", "--create-reflog", "-m", reason, name, to, from]) else {
            return Ok(());
        };
        let tip = self.commit_at(name).map_err(MoveError::Failed)?;
        Err(if tip.as_ref() == Some(from) { MoveError::Failed(error) } else { MoveError::Raced })
    }

    pub fn rename_current_branch(&self, name: &Branch) -> Result<()> {
        self.act(["branch", "--move", "--", name])
    }
}
