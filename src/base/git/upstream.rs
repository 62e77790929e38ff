//! A branch, and the branch of a remote that it follows.

use std::time::Duration;

use super::{
    command::Git,
    ids::{Branch, CommitId, Reference},
    worktree::Worktree,
};
use crate::base::error::Result;

const LONGEST_FETCH: Duration = Duration::from_secs(120);
/// A remote that has not answered by then is taken to be out of reach.
const LONGEST_GREETING: Duration = Duration::from_secs(15);

/// How a branch stood to its upstream when that was last fetched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    /// It has all that its upstream has.
    Current,
    Behind,
    Diverged,
}

#[derive(Debug, Clone)]
pub struct Upstream {
    remote: String,
    /// Its name on that remote.
    source: String,
    /// Where it is kept here.
    pub tracking: Reference,
    pub relation: Relation,
}

impl Upstream {
    /// Such as `origin/main`.
    pub fn name(&self) -> &str {
        self.tracking.strip_prefix("refs/remotes/").unwrap_or(&self.tracking)
    }
}

impl Git {
    /// `None` if there is no such branch. A branch that follows another of this repository has no upstream.
    pub fn tip_and_upstream(&self, branch: &Branch) -> Result<Option<(CommitId, Option<Upstream>)>> {
        let reference = branch.reference();
        let followed = self.on_presence_of(&[&reference]).run(["for-each-ref", "--format=%(upstream)", &reference])?;
        if !followed.starts_with("refs/remotes/") {
            return Ok(self.commit_at(branch)?.map(|tip| (tip, None)));
        }
        self.on_references(&[&reference, &followed]).list_branch(branch)
    }

    fn list_branch(&self, branch: &Branch) -> Result<Option<(CommitId, Option<Upstream>)>> {
        let format = "--format=%(refname) %(objectname) %(upstream) %(upstream:remoteref) %(upstream:trackshort) %(upstream:remotename)";
        let reference = branch.reference();
        for line in self.run(["for-each-ref", format, &reference])?.lines() {
            let [name, tip, tracking, source, sign, remote] = line.splitn(6, ' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            if name != &*reference {
                continue;
            }
            let relation = match sign {
                "<" => Relation::Behind,
                "<>" => Relation::Diverged,
                _ => Relation::Current,
            };
            let upstream = tracking.starts_with("refs/remotes/").then(|| Upstream {
                remote: remote.into(),
                source: source.into(),
                tracking: Reference(tracking.into()),
                relation,
            });
            return Ok(Some((CommitId(tip.into()), upstream)));
        }
        Ok(None)
    }

    /// Fetches that one branch, with its files in LFS. It moves no branch of the user's.
    pub fn fetch_upstream(&self, upstream: &Upstream) -> Result<()> {
        let Upstream { remote, source, tracking, .. } = upstream;
        let listed = self.clone().within(LONGEST_GREETING).run(["ls-remote", "--", remote, source])?;
        if self.commit_at(tracking)?.is_some_and(|known| listed.starts_with(&*known)) {
            return Ok(());
        }
        let git = self.clone().within(LONGEST_FETCH);
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-auto-maintenance"];
        git.act(fetch.into_iter().chain(["--refmap=", "--", remote, &format!("+{source}:{tracking}")]))?;
        if Worktree::at(self.folder()).is_some_and(|tree| tree.common_dir.join("lfs/objects").is_dir()) {
            git.act(["lfs", "fetch", "--", remote, tracking])?;
        }
        Ok(())
    }
}
