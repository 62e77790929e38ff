//! Sealing the branch of a task that the worker has run, so that it is fit to land as it is, whoever merges it.

use std::collections::{BTreeMap, HashMap};

use super::{
    message::{self, Trailers},
    rewrite::{Rewrite, Signing},
};
use crate::{
    base::{
        error::Result,
        git::{self, Branch, Commit, CommitId, Entry, FileChange, Git, MoveError, RunTree},
        text,
        time::Time,
    },
    fleet::{
        lifecycle::{Proposal, WorkEvent, WorkRecord},
        plan::{base::BaseTips, run_log},
        review::{
            repository::{self, Repository},
            unsaved,
        },
        task::{build_files, changes},
    },
    protocol::{lease::Baseline, settings::Merging, workspace::Project},
};

/// The commits of one task, as its branch has them.
pub struct OwnCommits<'a> {
    project: &'a Project,
    repository: &'a Repository,
    work: WorkRecord,
    tips: BaseTips,
    pub head: CommitId,
    /// Each is after its parents.
    pub commits: Vec<Commit>,
}

impl<'a> OwnCommits<'a> {
    pub fn of(project: &'a Project, repository: &'a Repository, id: &str, head: CommitId) -> Result<Self> {
        let work = WorkRecord::read(project, id)?;
        let tips = repository.tips()?;
        let mut known = tips.known.clone();
        match &work.foundation {
            Some(foundation) => known.extend(foundation.commits()),
            None => known.extend(work.run_baseline().and_then(|baseline| baseline.head.clone())),
        }
        known.extend(work.proposal.iter().flat_map(Proposal::fixed_commits));
        let commits = repository.git.commits_beyond(std::slice::from_ref(&head), &known)?;
        Ok(Self { project, repository, work, tips, head, commits })
    }

    /// What its changes are held against. That is where it began, with all that a run has merged from the base branch since.
    pub fn start(&self, baseline: &Baseline) -> Result<CommitId> {
        let git = &self.repository.git;
        let began = baseline.head.clone().unwrap_or(self.tips.newest.clone());
        let known = self.work.foundation.as_ref().map(|foundation| foundation.commits()).unwrap_or_default();
        let is_own = |id: &CommitId| self.commits.iter().any(|commit| commit.id == *id);
        let mut parents = self.commits.iter().flat_map(|commit| &commit.contents.parents);
        if parents.all(|parent| *parent == began || known.contains(parent) || is_own(parent)) {
            return Ok(began);
        }
        let Some(shared) = git.merge_base(&self.tips.newest, &self.head)? else { return Ok(began) };
        let tree = git.merge_trees(&began, &shared)?.tree;
        git.as_committer("oacp").commit_tree(&tree, &[&began, &shared], "Where the task's own changes start")
    }

    /// The first commit that it has from another branch of the owner's, with that branch's name.
    pub fn borrowed(&self) -> Result<Option<(&Commit, String)>> {
        let unsealed =
            self.commits.iter().filter(|commit| !message::names_task(&commit.contents.message, &self.work.id));
        // Such a branch has all that is before a commit too, so only the earliest of each line are asked about.
        let ids: Vec<&CommitId> = unsealed.clone().map(|commit| &commit.id).collect();
        for commit in unsealed.filter(|commit| !commit.contents.parents.iter().any(|parent| ids.contains(&parent))) {
            if let Some(holder) = self.repository.git.other_holder_of(&commit.id, self.work.branch.as_ref())? {
                return Ok(Some((commit, holder)));
            }
        }
        Ok(None)
    }

    /// The files whose line ends git has changed by itself, because a run staged all. They are as they were on disk.
    fn only_renormalized(&self, baseline: &Baseline, changes: &[FileChange]) -> Result<Vec<String>> {
        let path = |change: &FileChange| baseline.tree.join(git::path_of(&change.name));
        let is_same_kind = |change: &&FileChange| matches!((&change.before, &change.after), (Some(old), Some(new)) if old.mode == new.mode);
        let is_plain = |change: &&FileChange| path(change).symlink_metadata().is_ok_and(|file| file.is_file());
        let modified: Vec<&FileChange> = changes.iter().filter(is_same_kind).filter(is_plain).collect();
        let is_meant = changes.iter().any(|change| change.name.ends_with(".gitattributes"));
        if modified.is_empty() || is_meant || !baseline.tree.join(".gitattributes").exists() {
            return Ok(Vec::new());
        }
        let ids = self.repository.git.blob_ids(&modified.iter().map(|change| path(change)).collect::<Vec<_>>())?;
        let same = modified
            .into_iter()
            .zip(ids)
            .filter(|(change, id)| change.before.as_ref().is_some_and(|old| old.object == *id));
        let names: Vec<String> = same.map(|(change, _)| change.name.clone()).collect();
        // With no other change, that was the task.
        Ok(if names.len() < changes.len() { names } else { Vec::new() })
    }

    /// The files that a run has committed though they are none of its work, each as it was at the start.
    fn left_out(&self, baseline: &Baseline) -> Result<BTreeMap<String, Option<Entry>>> {
        let git = &self.repository.git;
        let tree = &baseline.tree;
        let start = self.start(baseline)?;
        let changes = git.changes_between(&start, &self.head)?;
        let mut names = self.only_renormalized(baseline, &changes)?;
        let added: Vec<String> = changes.iter().filter(|it| it.before.is_none()).map(|it| it.name.clone()).collect();
        let by_commands = unsaved::made_by_commands(tree, &added);
        if !by_commands.is_empty() {
            names.extend(Git::at(tree).matched_as_ignored(&by_commands)?);
        }
        names.extend(added.into_iter().filter(|name| build_files::is_link_to_a_build(tree, name)));
        let changed = changes.iter().map(|change| change.name.clone());
        names.extend(changed.filter(|name| changes::is_as_found(baseline, name)));
        // One that a run has committed, and then taken out again.
        let is_changed = |name: &String| changes.iter().any(|change| change.name == *name);
        if self.commits.len() > 1 && !baseline.uncommitted.is_empty() {
            let written = git.versions_written(&self.commits)?.into_iter().map(|(name, _)| name);
            names.extend(written.filter(|name| baseline.uncommitted.contains_key(name) && !is_changed(name)));
        }
        if names.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut entries = git.entries_of(&start)?;
        names.sort();
        names.dedup();
        Ok(names.into_iter().map(|name| (name.clone(), entries.remove(&name))).collect())
    }

    /// Returns the new head, and whether it is signed. A key that is locked now stops only the merge.
    fn rewritten(
        &self,
        left_out: BTreeMap<String, Option<Entry>>,
        messages: HashMap<CommitId, String>,
    ) -> Result<(CommitId, bool)> {
        let agent = self.work.agent.as_deref().unwrap_or("oacp");
        let git = self.repository.git.as_committer(agent);
        let trailers = Trailers::of(&self.work);
        let mut rewrite = Rewrite { trailers: Some(&trailers), left_out, messages, ..Rewrite::new(&git, Signing::Off) };
        rewrite.is_for_forge = self.repository.merging == Merging::Pr;
        if git.signs_commits()? {
            rewrite.signing = Signing::On { trusted: self.work.run.as_ref().and_then(|run| run.signed.as_ref()) };
            match rewrite.apply(&self.commits) {
                Ok(head) => return Ok((head.unwrap_or(self.head.clone()), true)),
                Err(error) => self.log(&error.message),
            }
            rewrite.signing = Signing::Off;
        }
        Ok((rewrite.apply(&self.commits)?.unwrap_or(self.head.clone()), false))
    }

    fn log(&self, words: &str) {
        // A full disk does not end the work.
        let _ = run_log::append(self.project, &self.work.id, &format!("== {} {words}", Time::now()));
    }

    fn note_signed(&self, head: &CommitId) -> Result<()> {
        WorkRecord::apply(self.project, &self.work.id, WorkEvent::Signed(head.clone()))?;
        Ok(())
    }

    /// Seals the work in its worktree, with the messages that hooks have edited. Returns its commits as they then are.
    pub fn seal(self, baseline: &Baseline, messages: HashMap<CommitId, String>) -> Result<Self> {
        if self.commits.is_empty() {
            return Ok(self);
        }
        let left_out = self.left_out(baseline)?;
        if !left_out.is_empty() {
            self.log(&format!("no commit holds what is not the task's work: {}", text::list(left_out.keys().take(12))));
        }
        let (head, is_signed) = self.rewritten(left_out, messages)?;
        if head != self.head {
            RunTree::require(&baseline.tree)?.replace_head(&self.head, &head)?;
        }
        if is_signed {
            self.note_signed(&head)?;
        }
        if head == self.head { Ok(self) } else { Self::of(self.project, self.repository, &self.work.id, head) }
    }

    /// Has each commit of work that was approved name its reviewer. [`follow_record`] comes next.
    pub fn name_reviewer(self) -> Result<()> {
        let (head, is_signed) = self.rewritten(BTreeMap::new(), HashMap::new())?;
        if head == self.head {
            return Ok(());
        }
        let sealed = WorkEvent::Sealed { from: self.head.clone(), to: head.clone() };
        WorkRecord::apply(self.project, &self.work.id, sealed)?;
        if is_signed { self.note_signed(&head) } else { Ok(()) }
    }
}

/// Brings a task's branch and reference to the commit that names its reviewer. The reference moves last, so after an
/// interruption it still tells where the branch was.
pub fn follow_record(git: &Git, work: &WorkRecord) -> Result<()> {
    if !work.is_unmerged() {
        return Ok(());
    }
    let Some(commit) = work.approved_commit() else { return Ok(()) };
    let reference = repository::reference_of(&work.id);
    let Some(before) = git.commit_at(&reference)?.filter(|before| before != commit) else { return Ok(()) };
    if git.tree_of(&before)? != git.tree_of(commit)? {
        return Ok(());
    }
    // A person may have committed on the branch since, and then it stays theirs.
    for name in work.branch.iter().map(Branch::reference).chain([reference]) {
        if let Err(MoveError::Failed(error)) = git.move_reference(&name, &before, commit, "oacp: name the reviewer") {
            return Err(error);
        }
    }
    Ok(())
}
