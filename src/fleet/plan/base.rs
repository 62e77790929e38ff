//! The base branch is where work starts, and where it is merged.

use crate::{
    base::{
        error::{Result, fail},
        git::{Branch, CommitId, Git, Relation, Upstream},
    },
    protocol::{
        config::project::ProjectSettings,
        settings::{BASE_BRANCH, Merging},
    },
};

pub struct Base {
    pub branch: Branch,
    /// Nothing names one, so it is whichever is checked out.
    pub follows_checkout: bool,
}

impl Base {
    pub fn of(settings: &ProjectSettings, repository: &Git) -> Result<Self> {
        if let Some(branch) = settings.get(&BASE_BRANCH) {
            return Ok(Self { branch, follows_checkout: false });
        }
        if let Some(branch) = repository.default_branch()? {
            return Ok(Self { branch, follows_checkout: false });
        }
        match repository.current_branch()? {
            Some(branch) => Ok(Self { branch, follows_checkout: true }),
            None => Err(fail!("no branch is checked out in {}", repository.folder().display())
                .hint("run `oacp config set project.base_branch BRANCH`")),
        }
    }
}

/// Where the base branch is, here and on its upstream as that was last fetched.
pub struct BaseTips {
    pub local: CommitId,
    /// Where work starts, and what it is merged onto. It is the upstream's where the branch is merely behind that, and
    /// always for pull requests.
    pub newest: CommitId,
    /// Each commit that is the base branch's, here or on its upstream, is in one of these.
    pub known: Vec<CommitId>,
    pub upstream: Option<Upstream>,
}

impl BaseTips {
    pub fn of(branch: &Branch, repository: &Git, merging: Merging) -> Result<Self> {
        let (local, upstream) = repository.tip_and_upstream(branch)?.ok_or_else(|| {
            fail!("the base branch {branch} has no commit")
                .hint("make a first one with `git commit`, or run `oacp config set project.base_branch BRANCH`")
        })?;
        let mut tips = Self { newest: local.clone(), known: vec![local.clone()], local, upstream };
        // What only the owner's branch has would be pushed with the work.
        if merging == Merging::Pr
            && let Some(theirs) = repository.commit_at(&branch.on_origin())?
        {
            tips.known.extend(Some(theirs.clone()).filter(|theirs| *theirs != tips.local));
            return Ok(Self { newest: theirs, upstream: None, ..tips });
        }
        if let Some(upstream) = tips.upstream.as_ref().filter(|upstream| upstream.relation != Relation::Current)
            && let Some(theirs) = repository.commit_at(&upstream.tracking)?
        {
            if upstream.relation == Relation::Behind {
                tips.newest = theirs.clone();
            }
            tips.known.push(theirs);
        }
        Ok(tips)
    }
}
