//! Laying a task's work on another commit: on the base branch for a merge, or on the start of a task that builds on it.

use std::collections::HashSet;

use super::{
    by_hand::{self, Landed},
    message::{self, Trailers},
    rewrite::{Rewrite, Signing},
    settled::{Lacking, Piece, Stack},
};
use crate::{
    base::{
        error::Result,
        git::{Commit, CommitId, Contents, Git, Joined, MergedTree, TreeId},
    },
    fleet::{
        lifecycle::WorkRecord,
        plan::base::BaseTips,
        review::{hooks::Hooks, repository::Repository},
    },
    protocol::{
        config::project::ProjectSettings,
        settings::{MERGE_STYLE, MergeStyle},
        workspace::Project,
    },
};

pub enum Landing {
    /// The base branch is to move to this commit, and then has the work of these tasks.
    Built {
        tip: CommitId,
        tasks: Vec<Landed>,
    },
    Conflict(Vec<String>),
}

enum Laid {
    /// The new tip, and whether it has the task's very commit.
    Done {
        tip: CommitId,
        keeps_id: bool,
    },
    Conflict(Vec<String>),
}

pub struct Layer<'a> {
    project: &'a Project,
    repository: &'a Repository,
    /// It has a name to commit under.
    git: Git,
    tips: &'a BaseTips,
    style: MergeStyle,
    is_signed: bool,
}

impl<'a> Layer<'a> {
    pub fn new(
        project: &'a Project,
        repository: &'a Repository,
        tips: &'a BaseTips,
        settings: &ProjectSettings,
    ) -> Result<Self> {
        let git = repository.git.as_committer("oacp");
        Ok(Self { project, repository, is_signed: git.signs_commits()?, git, tips, style: settings.get(&MERGE_STYLE) })
    }

    fn known_with(&self, commits: &[&[CommitId]]) -> Vec<CommitId> {
        [&self.tips.known[..], &commits.concat()].concat()
    }

    /// What has become of the last of a piece's commits, once they are fit to land.
    fn fit(&self, piece: &Piece, commits: &[Commit], is_signed: bool) -> Result<CommitId> {
        let work = &piece.work;
        let trailers = Trailers::of(work);
        let others = piece.foundation.commits();
        // An agent that works by hand commits with the owner's own git, and in its own words.
        let trusted = work.run.as_ref().map_or(Some(&piece.commit), |run| run.signed.as_ref());
        let signing = if is_signed { Signing::On { trusted } } else { Signing::Off };
        let rewrite = Rewrite {
            trailers: work.run.as_ref().map(|_| &trailers),
            others: &others,
            ..Rewrite::new(&self.git, signing)
        };
        Ok(rewrite.apply(commits)?.unwrap_or(piece.commit.clone()))
    }

    /// Picks each commit onto the tip in turn. `None` if one of them is a merge, or conflicts by itself.
    fn replayed(&self, onto: &CommitId, commits: &[Commit], is_signed: bool) -> Result<Option<CommitId>> {
        let mut tip = onto.clone();
        for commit in commits {
            if commit.contents.parents.len() != 1 {
                return Ok(None);
            }
            let MergedTree { tree, conflicts } =
                self.git.merge_trees_beyond(&tip, &commit.id, &commit.contents.parents)?;
            if !conflicts.is_empty() {
                return Ok(None);
            }
            if tree != self.git.tree_of(&tip)? {
                tip = self
                    .git
                    .write_commit(&Contents { tree, parents: vec![tip], ..commit.contents.clone() }, is_signed)?;
            }
        }
        Ok(Some(tip))
    }

    /// One commit for all of `pieces`, of which the first is the task that holds the others.
    fn squashed(
        &self,
        onto: &CommitId,
        tree: TreeId,
        pieces: &[&Piece],
        commits: &[Commit],
        hooks: &Hooks,
    ) -> Result<CommitId> {
        let holder = &pieces[0].work;
        let is_fixed = |piece: &&&Piece| holder.fixes_merge_of.as_ref().is_some_and(|fixed| fixed.id == piece.work.id);
        let subject = pieces.iter().find(is_fixed).map_or(holder, |fixed| &fixed.work).subject.as_deref();
        let first = commits.iter().find(|commit| !commit.is_merge());
        // Only the messages of its own commits are known to please a hook.
        let title = match first {
            Some(first) if hooks.judge_messages() => message::title_of(&first.contents.message),
            _ => subject.unwrap_or(&holder.id),
        };
        let trailers =
            Trailers { tasks: pieces.iter().rev().map(|it| it.work.id.clone()).collect(), ..Trailers::of(holder) };
        let contents = Contents {
            tree,
            parents: vec![onto.clone()],
            author: first.and_then(|first| first.contents.author.clone()),
            message: trailers.added_to(&message::of_squash(title, commits)),
        };
        self.git.write_commit(&contents, self.is_signed)
    }

    /// With its history as it is, and a merge commit where the base branch has moved on.
    fn merged(&self, onto: &CommitId, piece: &Piece, commits: &[Commit], tree: Option<TreeId>) -> Result<Laid> {
        let commit = self.fit(piece, commits, self.is_signed)?;
        let keeps_id = commit == piece.commit;
        let Some(tree) = tree else { return Ok(Laid::Done { tip: commit, keeps_id }) };
        let parents = vec![onto.clone(), commit];
        let contents = Contents { tree, parents, author: None, message: message::of_merge(&piece.work) };
        Ok(Laid::Done { tip: self.git.write_commit(&contents, self.is_signed)?, keeps_id })
    }

    fn lay(&self, onto: &CommitId, stack: &Stack, piece: &Piece, hooks: &Hooks) -> Result<Laid> {
        let onto_alone = std::slice::from_ref(onto);
        let commit_alone = std::slice::from_ref(&piece.commit);
        let lacking = Lacking::of(&self.git, &stack.settled_in(piece), onto, &self.tips.known)?;
        let commits = self.git.commits_beyond(commit_alone, &self.known_with(&[onto_alone]))?;
        let is_ahead = commits.iter().any(|commit| commit.contents.parents.contains(onto));
        let has_merges = !is_ahead || commits.iter().any(Commit::is_merge);
        // We could not give a merge commit a message that a hook accepts.
        let keeps_history =
            self.style == MergeStyle::Merge && lacking.are_harmless && !(has_merges && hooks.judge_merges());
        if keeps_history && is_ahead {
            return self.merged(onto, piece, &commits, None);
        }

        let settled = if keeps_history { &[][..] } else { &lacking.commits };
        let MergedTree { tree, conflicts } = self.git.merge_trees_beyond(onto, &piece.commit, settled)?;
        if !conflicts.is_empty() {
            return Ok(Laid::Conflict(conflicts));
        }
        if keeps_history {
            return self.merged(onto, piece, &commits, Some(tree));
        }
        if tree == self.git.tree_of(onto)? {
            return Ok(Laid::Done { tip: onto.clone(), keeps_id: false });
        }
        let known = self.known_with(&[onto_alone, settled]);
        let mut own = self.git.commits_beyond(commit_alone, &known)?;
        if self.style == MergeStyle::Merge {
            own = self.git.commits_beyond(&[self.fit(piece, &own, false)?], &known)?;
            if let Some(tip) = self.replayed(onto, &own, self.is_signed)?
                && self.git.tree_of(&tip)? == tree
            {
                return Ok(Laid::Done { tip, keeps_id: false });
            }
        }
        Ok(Laid::Done { tip: self.squashed(onto, tree, &stack.unlanded_in(piece), &own, hooks)?, keeps_id: false })
    }

    /// Builds the commits that merge a task, after those of the unmerged tasks that it holds. `onto` is the base branch's
    /// newest commit, with the work of the tasks that are `ahead` of this one.
    pub fn landing(
        &self,
        onto: &CommitId,
        ahead: &HashSet<String>,
        work: &WorkRecord,
        commit: &CommitId,
    ) -> Result<Landing> {
        let hooks = Hooks::of(self.repository)?;
        let mut stack = Stack::behind(ahead, self.project, &self.git, work, commit)?;
        let mut tip = onto.clone();
        let mut tasks = Vec::new();
        for piece in stack.pieces.clone() {
            let is_last = piece.commit == *commit;
            // Work that was never approved by itself lands only as a part of the work that holds it.
            if !is_last && piece.work.approved_commit() != Some(&piece.commit) {
                continue;
            }
            let landed_as = match by_hand::find(&self.git, self.tips, &stack, &piece)? {
                Some(found) => found.landed_as,
                None => match self.lay(&tip, &stack, &piece, &hooks)? {
                    Laid::Conflict(files) if is_last => return Ok(Landing::Conflict(files)),
                    // The work that holds it may have resolved that.
                    Laid::Conflict(_) => continue,
                    Laid::Done { tip: new_tip, keeps_id } => {
                        tip = new_tip;
                        (!keeps_id).then(|| tip.clone())
                    }
                },
            };
            let held: Vec<Piece> = stack.unlanded_in(&piece).into_iter().rev().cloned().collect();
            for Piece { work, commit, .. } in held {
                stack.landed.insert(commit.clone());
                if work.commit.as_ref() == Some(&commit) {
                    tasks.push(Landed { id: work.id, commit, landed_as: landed_as.clone() });
                }
            }
        }
        Ok(Landing::Built { tip, tasks })
    }

    /// Joins a task's work to the commit on which another is to start. Any conflict stays in it, for that one to resolve.
    pub fn bring_in(&self, onto: &CommitId, work: &WorkRecord, commit: &CommitId) -> Result<Joined> {
        let clean = |commit: &CommitId| Ok(Joined { commit: commit.clone(), conflicts: Vec::new() });
        if self.git.is_ancestor(commit, onto)? {
            return clean(onto);
        }
        let stack = Stack::of(self.project, &self.git, work, commit)?;
        let settled = stack.pieces.last().map(|piece| stack.settled_in(piece)).unwrap_or_default();
        let lacking = Lacking::of(&self.git, &settled, onto, &self.tips.known)?;
        if lacking.are_harmless && self.git.is_ancestor(onto, commit)? {
            return clean(commit);
        }
        let settled = if lacking.are_harmless { &[][..] } else { &lacking.commits };
        let MergedTree { tree, conflicts } = self.git.merge_trees_beyond(onto, commit, settled)?;
        let parents = vec![onto.clone(), commit.clone()];
        let contents = Contents { tree, parents, author: None, message: message::of_start(work) };
        // If it cannot be signed now, the merge signs it, or says why not.
        let signed = self.git.write_commit(&contents, self.is_signed);
        Ok(Joined { commit: signed.or_else(|_| self.git.write_commit(&contents, false))?, conflicts })
    }

    /// Moves a task's own commits to a new start. Where they conflict, they become one commit that has the markers.
    pub fn move_work(&self, work: &WorkRecord, tip: &CommitId, start: &CommitId) -> Result<Joined> {
        let foundation = work.foundation.as_ref().map(|foundation| foundation.commits()).unwrap_or_default();
        let settled = Lacking::of(&self.git, &foundation, start, &[])?.commits;
        let own = self.git.commits_beyond(std::slice::from_ref(tip), &self.known_with(&[&foundation]))?;
        let MergedTree { tree, conflicts } = self.git.merge_trees_beyond(start, tip, &settled)?;
        if conflicts.is_empty()
            && let Some(commit) = self.replayed(start, &own, false)?
            && self.git.tree_of(&commit)? == tree
        {
            return Ok(Joined { commit, conflicts });
        }
        let title =
            own.iter().find(|commit| !commit.is_merge()).map(|first| message::title_of(&first.contents.message));
        let message = message::of_squash(title.or(work.subject.as_deref()).unwrap_or(&work.id), &own);
        let contents = Contents {
            tree,
            parents: vec![start.clone()],
            author: None,
            message: Trailers::of(work).added_to(&message),
        };
        Ok(Joined { commit: self.git.write_commit(&contents, false)?, conflicts })
    }
}
