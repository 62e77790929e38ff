//! The commit that a pull request is to have next. It only ever adds to what the forge has.

use super::stack::{Lower, Target};
use crate::{
    base::{
        error::{Result, fail},
        git::{Branch, CommitId, Contents, Git, Joined, MergedTree},
        markup, text,
    },
    fleet::{
        lifecycle::{Feedback, Proposal, WorkRecord},
        review::queue,
    },
    protocol::workspace::Project,
};

/// A merge of `other` into `own`, with markers where they conflict. What `own` has from the `settled` commits counts as if
/// `other` had had it, and so stays only as far as `other` has it now.
pub fn join(git: &Git, own: &CommitId, other: &CommitId, settled: &[CommitId], title: &str) -> Result<Joined> {
    let MergedTree { tree, conflicts } = git.merge_trees_beyond(other, own, settled)?;
    let mut parents = vec![own.clone()];
    if !git.is_ancestor(other, own)? {
        parents.push(other.clone());
    } else if tree == git.tree_of(own)? {
        return Ok(Joined { commit: own.clone(), conflicts });
    }
    if settled.is_empty() && git.is_ancestor(own, other)? {
        return Ok(Joined { commit: other.clone(), conflicts });
    }
    let git = git.as_committer("oacp");
    let contents = Contents { tree, parents, author: None, message: markup::defused(title) };
    Ok(Joined { commit: git.write_commit(&contents, git.signs_commits()?)?, conflicts })
}

/// Why a task must go back to its author, and the commit on which that round begins.
pub struct Setback {
    pub feedback: Feedback,
    pub start: CommitId,
    /// The task onto whose branch that commit is made to be merged.
    pub stacked_on: Option<String>,
}

impl Setback {
    pub fn of_conflict(joined: Joined, with: &str, stacked_on: Option<String>) -> Self {
        let point = format!("It conflicts with {with} in {}.", text::list(joined.conflicts.iter().take(20)));
        let feedback =
            Feedback { points: vec![point], conflicts: joined.conflicts, needs_change: true, is_checked_out: false };
        Self { feedback, start: joined.commit, stacked_on }
    }
}

pub struct NextHead<'a> {
    pub project: &'a Project,
    pub git: &'a Git,
    pub work: &'a WorkRecord,
    pub proposal: &'a Proposal,
    /// Where the forge has its branch.
    pub remote: Option<&'a CommitId>,
    pub target: &'a Target,
    /// The branch of that target, and where the forge has it.
    pub onto: &'a Branch,
    pub onto_tip: &'a CommitId,
    /// It is to get that tip, though it has not left a stack.
    pub catches_up: bool,
}

impl NextHead<'_> {
    /// The task's commit that the head holds.
    pub fn own_commit(&self) -> Option<&CommitId> {
        self.work.approved_commit().or(self.proposal.commit.as_ref())
    }

    fn with_new_work(&self) -> Result<Joined> {
        let clean = |commit: &CommitId| Ok(Joined { commit: commit.clone(), conflicts: Vec::new() });
        let new = self.own_commit().filter(|commit| self.proposal.commit.as_ref() != Some(commit));
        match (self.remote.or(self.proposal.head.as_ref()), new) {
            (Some(remote), Some(new)) if self.git.is_ancestor(new, remote)? => clean(remote),
            (Some(remote), Some(new)) => {
                join(self.git, new, remote, &[], &format!("Merge the changes on {}", self.proposal.branch))
            }
            (Some(only), None) | (None, Some(only)) => clean(only),
            (None, None) => Err(fail!("it has no approved commit")),
        }
    }

    /// The heads of the pull requests that were below it, unless it has already been moved past them.
    fn settled(&self, own: &CommitId) -> Result<Vec<CommitId>> {
        let mut settled = Vec::new();
        for lower in &self.target.left {
            if !lower.merged_as().map_or(Ok(false), |commit| self.git.is_ancestor(commit, own))? {
                settled.extend(lower.proposal.head.clone());
                for former in &lower.proposal.former_heads {
                    let is_held = self.git.commit_at(former)?.is_some() && self.git.is_ancestor(former, own)?;
                    settled.extend(is_held.then(|| former.clone()));
                }
            }
        }
        Ok(settled)
    }

    fn title_of_move(&self) -> String {
        match self.target.left.iter().find(|lower| lower.is_rejected()) {
            Some(Lower { proposal, .. }) => format!("Merge {}, without the changes of {}", self.onto, proposal.branch),
            None => format!("Merge {}", self.onto),
        }
    }

    /// A commit that we have made has passed the check.
    pub fn find(&self) -> Result<Result<CommitId, Setback>> {
        let mut head = self.with_new_work()?;
        if !head.conflicts.is_empty() {
            let stacked_on = self.proposal.stacked_on.clone();
            return Ok(Err(Setback::of_conflict(head, "what a person has pushed to its branch", stacked_on)));
        }
        let settled = self.settled(&head.commit)?;
        if !settled.is_empty() || self.catches_up {
            head = join(self.git, &head.commit, self.onto_tip, &settled, &self.title_of_move())?;
        }
        if !head.conflicts.is_empty() {
            return Ok(Err(Setback::of_conflict(head, self.onto, self.target.lower_id())));
        }
        let is_ours = Some(&head.commit) != self.remote && Some(&head.commit) != self.own_commit();
        if is_ours && let Some(reason) = queue::failure_of(self.project, &self.work.id, &head.commit)? {
            let points = vec![text::first_line_and_tail(&reason, 3000)];
            let feedback = Feedback { points, needs_change: true, ..Feedback::default() };
            return Ok(Err(Setback { feedback, start: head.commit, stacked_on: self.target.lower_id() }));
        }
        Ok(Ok(head.commit))
    }
}
