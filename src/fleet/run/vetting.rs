//! Making a task's commits fit to be handed in: they are sealed, and the repository's hooks have their say.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::leftovers;
use crate::{
    base::{
        error::{Result, fail},
        git::{Commit, CommitId, Contents, Git, RunTree},
        text,
    },
    fleet::{
        lifecycle::{WorkEvent, WorkRecord},
        review::{
            check::CheckRunner,
            hook_run::{HookRefusal, HookRun},
            hooks::{Hook, Hooks},
            landing::{message, seal::OwnCommits},
            repository::Repository,
            unsaved,
        },
        task::Task,
    },
    protocol::lease::Baseline,
};

/// With more earlier commits than this to show a hook, they are made one.
const MOST_SHOWN: usize = 10;

pub struct Vetting<'a> {
    pub task: &'a Task,
    pub baseline: &'a Baseline,
    pub repository: &'a Repository,
    pub runner: &'a CheckRunner<'a>,
}

impl Vetting<'_> {
    fn git(&self) -> &Git {
        &self.repository.git
    }

    fn head(&self) -> Result<CommitId> {
        Git::at(&self.baseline.tree).head()?.ok_or_else(|| fail!("its worktree has no commit checked out"))
    }

    fn own_commits(&self) -> Result<OwnCommits<'_>> {
        OwnCommits::of(self.runner.project, self.repository, &self.task.id, self.head()?)
    }

    fn sealed(&self) -> Result<OwnCommits<'_>> {
        self.own_commits()?.seal(self.baseline, HashMap::new())
    }

    /// The files into which the work brings the markers of a conflict.
    fn files_with_markers(&self, own: &OwnCommits) -> Result<BTreeSet<String>> {
        let git = self.git();
        let has_markers = |commit: &CommitId, name: &str| match git.entry_in(commit, name)? {
            Some(entry) => git.has_conflict_markers(&entry),
            None => Ok(false),
        };
        let mut files = BTreeSet::new();
        for (name, _) in git.versions_touching_markers(&own.commits)? {
            if has_markers(&own.head, &name)?
                && !has_markers(&own.start(self.baseline)?, &name)?
                && !Git::at(&self.baseline.tree).has_attribute(&name, "conflict-marker-size")?
            {
                files.insert(name);
            }
        }
        Ok(files)
    }

    fn fault_in(&self, own: &OwnCommits) -> Result<Option<String>> {
        if let Some((commit, holder)) = own.borrowed()? {
            return Ok(Some(format!(
                "The work holds the commit {:.12} of {holder}, which is not this task's to land. Take it out with `git rebase` or `git reset`.",
                commit.id
            )));
        }
        let files = self.files_with_markers(own)?;
        Ok((!files.is_empty()).then(|| {
            format!(
                "There are conflict markers in {}. Resolve them. A file that is meant to hold some needs a `conflict-marker-size` in .gitattributes.",
                text::list(files.iter().take(20))
            )
        }))
    }

    /// Runs the pre-commit hook, and commits what it changes. Also returns whether it has changed anything.
    fn run_pre_commit(&self, hooks: &Hooks, own: &OwnCommits) -> Result<(Option<HookRefusal>, bool)> {
        let run = HookRun::in_runs_tree(hooks, self.runner, &own.start(self.baseline)?)?;
        let refusal = unsaved::noting_what_is_made(&self.baseline.tree, false, || run.refusal_of_files())?;
        leftovers::commit(self.task, self.baseline)?;
        Ok((refusal, self.head()? != own.head))
    }

    /// A hook that mends files, as a formatter does, is run again on its own result.
    fn refusal_of_files(&self, hooks: &Hooks, own: &OwnCommits) -> Result<Option<HookRefusal>> {
        match self.run_pre_commit(hooks, own)? {
            (Some(_), true) => Ok(self.run_pre_commit(hooks, &self.sealed()?)?.0),
            (refusal, _) => Ok(refusal),
        }
    }

    /// Whether the hook would refuse a version of a file that one of these commits has, and that a later one replaces.
    fn has_refused_past(&self, hooks: &Hooks, commits: &[Commit]) -> Result<bool> {
        let Some((last, earlier)) = commits.split_last().filter(|(_, earlier)| !earlier.is_empty()) else {
            return Ok(false);
        };
        let final_files = self.git().entries_of(&last.id)?;
        let mut shown = 0;
        for commit in earlier {
            let written = self.git().versions_written(std::slice::from_ref(commit))?;
            let is_final = written.iter().all(|(name, entry)| final_files.get(name) == Some(entry));
            let Some(parent) = commit.contents.parents.first().filter(|_| !is_final) else { continue };
            shown += 1;
            if shown > MOST_SHOWN {
                return Ok(true);
            }
            let run = HookRun::in_runs_tree(hooks, self.runner, parent)?.staging(&commit.id);
            if unsaved::noting_what_is_made(&self.baseline.tree, false, || run.refusal_of_files())?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes one commit of these, the last of which is the tree's.
    fn fold(&self, commits: &[Commit]) -> Result<()> {
        let [first, .., last] = commits else { return Ok(()) };
        let mut seen: HashSet<&CommitId> = commits.iter().map(|commit| &commit.id).collect();
        let parents = commits.iter().flat_map(|commit| &commit.contents.parents);
        let contents = Contents {
            tree: last.contents.tree.clone(),
            parents: parents.filter(|parent| seen.insert(parent)).cloned().collect(),
            author: first.contents.author.clone(),
            message: message::of_squash(message::title_of(&first.contents.message), commits),
        };
        let folded = self.git().as_committer(&self.task.mail.owner.name).write_commit(&contents, false)?;
        self.runner.announce("its commits are made one, since the hook refuses what an earlier one holds");
        RunTree::require(&self.baseline.tree)?.replace_head(&last.id, &folded)
    }

    /// `passed` are the commits that the hooks have accepted before.
    fn refusal_of_hooks(&self, hooks: &Hooks, own: OwnCommits<'_>, passed: &[Commit]) -> Result<Option<HookRefusal>> {
        let unjudged = |own: &OwnCommits| {
            let is_new = |commit: &&Commit| !passed.iter().any(|earlier| earlier.id == commit.id);
            own.commits.iter().filter(is_new).cloned().collect::<Vec<_>>()
        };
        if hooks.has(Hook::PreCommit) {
            if let Some(refusal) = self.refusal_of_files(hooks, &own)? {
                return Ok(Some(refusal));
            }
            let commits = unjudged(&self.sealed()?);
            if self.has_refused_past(hooks, &commits)? {
                self.fold(&commits)?;
            }
        }
        let own = self.sealed()?;
        let run = HookRun::in_runs_tree(hooks, self.runner, &own.start(self.baseline)?)?;
        let mut messages = HashMap::new();
        for Commit { id, contents, .. } in unjudged(&own) {
            if !passed.iter().any(|earlier| earlier.contents.message == contents.message) {
                match run.message(&contents.message)? {
                    Ok(edited) => drop(messages.insert(id, edited)),
                    Err(refusal) => return Ok(Some(refusal)),
                }
            }
        }
        let head = own.seal(self.baseline, messages)?.head;
        WorkRecord::apply(self.runner.project, &self.task.id, WorkEvent::PassedHooks(head))?;
        Ok(None)
    }

    /// Why the commits in the task's worktree cannot be handed in, if they cannot.
    pub fn objection(&self) -> Result<Option<String>> {
        let own = self.own_commits()?;
        if let Some(start) = WorkRecord::read(self.runner.project, &self.task.id)?.round_start()
            && !self.git().is_ancestor(start, &own.head)?
        {
            return Ok(Some(format!(
                "Others have the commits up to {start}, so those must stay. Run `git reset --soft {start}`, and commit again."
            )));
        }
        if own.commits.is_empty() {
            return Ok(None);
        }
        if let Some(fault) = self.fault_in(&own)? {
            return Ok(Some(fault));
        }
        let own = own.seal(self.baseline, HashMap::new())?;
        let hooks = Hooks::of(self.repository)?;
        let passed_head = WorkRecord::read(self.runner.project, &self.task.id)?.run.and_then(|run| run.passed_hooks);
        if !hooks.judge_commits() || own.commits.is_empty() || passed_head.as_ref() == Some(&own.head) {
            return Ok(None);
        }
        let passed = match passed_head {
            Some(head) => OwnCommits::of(self.runner.project, self.repository, &self.task.id, head)?.commits,
            None => Vec::new(),
        };
        self.refusal_of_hooks(&hooks, own, &passed)
    }
}
