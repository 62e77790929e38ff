//! A task's worktree: making it, or finding it again, and having it fit for a run.

use std::path::{Path, PathBuf};

use super::{
    context, leftovers,
    slots::SlotSearch,
    starting_point::{Start, StartingPoint},
};
use crate::{
    base::{
        error::{ErrorKind, Result, fail},
        git::{self, Branch, CommitId, Git, Joined, RunTree, Worktree},
        store, text,
        time::Time,
    },
    fleet::{
        lifecycle::{Unready, WorkEvent, WorkRecord},
        plan::{kept::Kept, tree_slot::TreeSlot, work_record::process_tag},
        proposal::head,
        review::{
            check::CheckRunner,
            repository::{self, Repository, Warmth},
            teardown, unsaved,
        },
        sandbox::Caches,
        task::{
            Task,
            changes::{self, Uncommitted},
            taken::Taken,
        },
    },
    protocol::{
        config::project::ProjectSettings,
        lease::Baseline,
        settings::{CONTEXT, PREPARE},
        workspace::Project,
    },
};

/// Where the work on a branch began, if there is such a branch.
fn baseline_of(repository: &Repository, branch: &Branch, tree: &Path) -> Result<Option<Baseline>> {
    let Some(tip) = repository.git.commit_at(branch)? else { return Ok(None) };
    let start = repository.git.merge_base(&repository.tips()?.newest, &tip)?;
    let start = start.ok_or_else(|| fail!("the branch {branch} shares no commit with {}", repository.base))?;
    Ok(Some(Baseline::at(tree.into(), Some(start))))
}

/// What earlier runs have left of a worktree that is not ready.
struct Remains {
    /// Where its work began, if it has any.
    baseline: Option<Baseline>,
    /// The last commit of that work.
    tip: Option<CommitId>,
    /// What a person has changed in a tree that could not be prepared, which is the task's work. `None` if that tree is gone.
    by_hand: Option<Vec<String>>,
}

/// What `project.prepare` is then run on.
struct CheckedOut {
    /// The commit from which the task's changes are counted.
    head: Option<CommitId>,
    conflicts: Vec<String>,
    warmth: Warmth,
}

struct TaskTree<'a> {
    task: &'a Task,
    project: &'a Project,
    settings: &'a ProjectSettings,
    repository: Repository,
    work: WorkRecord,
    path: PathBuf,
}

impl<'a> TaskTree<'a> {
    /// Records where the task's worktree is to be, and that it is this agent's.
    fn assign(task: &'a Task, settings: &'a ProjectSettings, tell_kept: &dyn Fn(&Kept)) -> Result<Self> {
        let project = &task.mail.owner.project;
        let mut before = WorkRecord::read(project, &task.id)?;
        before.end_runs(project)?;
        // Another task may just be taking the worktree of one that was proposed.
        if let Some(tree) = before.proposal.as_ref().and(before.worktree.as_ref()) {
            let _lock = TreeSlot::at(tree).lock()?;
            before = WorkRecord::read(project, &task.id)?;
        }
        let repository = Repository::of(project, settings)?.tagged(&process_tag(project, &task.id));
        let earlier = before
            .worktree
            .clone()
            .filter(|tree| before.run.is_some() && !TreeSlot::at(tree).has_passed_from(&task.id));
        let trees_dir = store::resolve(&project.worktrees_dir());
        let (path, _slot_lock) = match earlier {
            Some(path) if path.starts_with(&trees_dir) => (path, None),
            elsewhere => {
                let search = SlotSearch { agent: &task.mail.owner, settings, repository: &repository, tell_kept };
                let (slot, lock) = search.slot_for(&task.id)?;
                // A home that was restored to another folder still names the old one.
                if let Some(old) = elsewhere
                    && !slot.path.exists()
                {
                    repository.move_tree(&old, &slot.path)?;
                }
                (slot.path, Some(lock))
            }
        };
        let subject = task.mail.summary().subject;
        let name = repository::name_of_task(&task.id, &subject);
        let branch = match before
            .branch
            .clone()
            .filter(|branch| before.run.is_some() && repository::is_workers_branch(branch))
        {
            Some(recorded) => Some(recorded),
            None => task.is_work().then(|| repository.branch_named(&name)).transpose()?,
        };
        // The record may have been removed, or restored from before the task's first run.
        let found = match &branch {
            Some(branch) if before.run.is_none() => baseline_of(&repository, branch, &path)?,
            _ => None,
        };
        if path.is_dir() {
            repository.adopt_tree(&path, branch.as_ref())?;
        }
        let agent = task.mail.owner.name.clone();
        let work = WorkRecord::apply(
            project,
            &task.id,
            WorkEvent::Assigned { agent, subject, tree: path.clone(), branch, found },
        )?;
        Ok(Self { task, project, settings, repository, work, path })
    }

    fn recorded_baseline(&self) -> Option<Baseline> {
        Some(Baseline { tree: self.path.clone(), ..self.work.run_baseline()?.clone() })
    }

    fn unready(&self) -> Option<Unready> {
        self.work.run.as_ref()?.unready
    }

    fn is_there(&self) -> bool {
        Worktree::at(&self.path).is_some()
    }

    fn remains(&self) -> Result<Remains> {
        let Some(baseline) = self.recorded_baseline() else {
            return Ok(Remains { baseline: None, tip: None, by_hand: None });
        };
        let mut by_hand = None;
        if self.unready() != Some(Unready::HalfMade) {
            if self.is_there() {
                by_hand = Some(Uncommitted::of(&self.path)?.since(&baseline));
            } else if self.path.read_dir().is_ok_and(|mut files| files.next().is_some()) {
                return Err(fail!(
                    "{} is no longer a worktree, and may hold work; run `git worktree repair` on it, or move it away",
                    self.path.display()
                ));
            }
        }
        let tip = match &self.work.branch {
            Some(branch) => self.repository.git.commit_at(branch)?.filter(|tip| baseline.head.as_ref() != Some(tip)),
            None => None,
        };
        // With no work so far it starts anew, since the base branch may have the cure.
        let has_work = tip.is_some() || by_hand.as_ref().is_some_and(|files| !files.is_empty());
        Ok(Remains { baseline: has_work.then_some(baseline), tip, by_hand })
    }

    fn apply(&self, event: WorkEvent) -> Result<()> {
        WorkRecord::apply(self.project, &self.task.id, event)?;
        Ok(())
    }

    fn starting_point<'b>(&'b self, taken: &'b Taken) -> StartingPoint<'b> {
        StartingPoint {
            task: self.task,
            taken,
            work: &self.work,
            repository: &self.repository,
            settings: self.settings,
        }
    }

    /// Whether its check has failed on a base that fails it too, and there is a newer base by now.
    fn must_move(&self) -> Result<bool> {
        let is_on_red_base = self.work.run.as_ref().is_some_and(|run| run.is_on_red_base);
        // What is pushed is never moved.
        Ok(is_on_red_base
            && self.work.proposal.is_none()
            && self.work.began_on() != Some(&self.repository.tips()?.newest))
    }

    fn put_at(&self, commit: &CommitId, remains: &Remains) -> Result<Warmth> {
        if remains.by_hand.is_none() {
            return self.repository.add_tree(&self.path, self.work.branch.as_ref(), commit);
        }
        // The files that git ignores stay, since they may be a person's cure for `project.prepare`.
        self.repository.git.renew_tree(&RunTree::require(&self.path)?, commit)?;
        Ok(Warmth::Cold)
    }

    /// Puts the task's commits on the newest base, in the tree as it is.
    fn move_to_newest_base(&self, remains: &Remains, tip: &CommitId, taken: &Taken) -> Result<CheckedOut> {
        if let Some(files) = remains.by_hand.as_ref().filter(|files| !files.is_empty()) {
            return Err(fail!("its work must move to the newest base, and no commit holds {}", text::list(files)));
        }
        let (Start { joined: start, foundation }, moved) = self.starting_point(taken).moving(tip)?;
        // The branch moves before the record does, since work that has moved can be moved again.
        self.apply(WorkEvent::TreeBegun { baseline: remains.baseline.clone(), foundation: None })?;
        let warmth = self.put_at(&moved.commit, remains)?;
        let baseline = Baseline::at(self.path.clone(), Some(start.commit.clone()));
        self.apply(WorkEvent::TreeBegun { baseline: Some(baseline), foundation })?;
        Ok(CheckedOut { head: Some(start.commit), conflicts: moved.conflicts, warmth })
    }

    /// Brings the tree to the commit on which a round begins, with anything that a person has added to its branch here.
    fn begin_round(&self, remains: &Remains, start: Joined) -> Result<CheckedOut> {
        if let Some(files) = remains.by_hand.as_ref().filter(|files| !files.is_empty()) {
            return Err(fail!("its work must follow its pull request, and no commit holds {}", text::list(files)));
        }
        let mut moved = start.clone();
        if let Some(tip) = remains.tip.as_ref().filter(|tip| self.work.commit.as_ref() != Some(tip)) {
            moved = head::join(&self.repository.git, &start.commit, tip, &[], "Merge the local changes")?;
            moved.conflicts.extend(start.conflicts);
        }
        self.apply(WorkEvent::TreeBegun { baseline: remains.baseline.clone(), foundation: None })?;
        let warmth = self.put_at(&moved.commit, remains)?;
        Ok(CheckedOut { head: Some(start.commit), conflicts: moved.conflicts, warmth })
    }

    fn check_out(&self, remains: &Remains, taken: &Taken) -> Result<CheckedOut> {
        let head = remains.baseline.as_ref().and_then(|baseline| baseline.head.clone());
        let conflicts = self.work.run.as_ref().map(|run| run.conflicts.clone()).unwrap_or_default();
        if remains.by_hand.is_some() && remains.baseline.is_some() {
            return Ok(CheckedOut { head, conflicts, warmth: Warmth::Cold });
        }
        let Start { joined: start, foundation } = match remains.tip.clone() {
            Some(commit) => Start { joined: Joined { commit, conflicts }, foundation: None },
            None => self.starting_point(taken).find()?,
        };
        self.apply(WorkEvent::TreeBegun { baseline: remains.baseline.clone(), foundation })?;
        let warmth = self.put_at(&start.commit, remains)?;
        let start_of_review = self.work.commit.as_ref().and(self.work.rounds.last()).map(|round| round.start.clone());
        Ok(CheckedOut { head: head.or(start_of_review).or(Some(start.commit)), conflicts: start.conflicts, warmth })
    }

    fn prepare(&self, command: &str, is_new: bool, runner: &CheckRunner) -> Result<()> {
        runner.announce(&format!("prepare: {command}"));
        let prepared = unsaved::noting_what_is_made(&self.path, is_new, || runner.run(PREPARE.key, command))?;
        if prepared.passed {
            return Ok(());
        }
        Err(fail!("project.prepare fails in its worktree: {}", text::tail(&prepared.output, 500).trim()))
    }

    /// A `project.prepare` that expects a new tree may fail in a warm one, and then gets what it expects.
    fn prepare_warm(&self, command: &str, runner: &CheckRunner) -> Result<()> {
        let commit = Git::at(&self.path).head()?.ok_or_else(|| fail!("its worktree has no commit checked out"))?;
        match self.prepare(command, true, runner) {
            Err(error) if error.kind != ErrorKind::Stopped => {}
            prepared => return prepared,
        }
        runner.announce("prepare has failed in a warm worktree, and runs again in a new one");
        teardown::run(runner)?;
        self.repository.add_tree(&self.path, self.work.branch.as_ref(), &commit)?;
        self.prepare(command, true, runner)
    }

    /// The tree as `project.prepare` and `project.context` have left it. What those have made or committed is no part of the task.
    fn prepared_baseline(&self, remains: &Remains, head: Option<CommitId>) -> Result<Baseline> {
        let mut baseline = changes::baseline(self.path.clone(), Time::EPOCH)?;
        baseline.uncommitted.retain(|name, _| !remains.by_hand.iter().flatten().any(|own| own == name));
        if remains.baseline.is_some() || !self.work.rounds.is_empty() || self.work.proposal.is_some() {
            baseline.head = head;
        }
        Ok(baseline)
    }
}

/// Makes the task's worktree unless it has one, and returns it as the first run found it.
pub fn open(
    task: &Task,
    taken: &Taken,
    settings: &ProjectSettings,
    may_continue: &dyn Fn() -> bool,
    tell_kept: &dyn Fn(&Kept),
) -> Result<Baseline> {
    let tree = TaskTree::assign(task, settings, tell_kept)?;
    let must_move = tree.must_move()?;
    let is_new_round = tree.work.feedback().is_some_and(|feedback| !feedback.is_checked_out);
    if let Some(baseline) = tree.recorded_baseline()
        && tree.unready().is_none()
        && tree.is_there()
    {
        if !must_move && !is_new_round {
            return Ok(baseline);
        }
        leftovers::commit(task, &baseline)?;
    }
    let runner = CheckRunner { may_continue, ..CheckRunner::new(tree.project, &tree.path, settings) };
    let runner = runner.for_task(&task.id, Caches::OfAgent(&task.mail.owner.name));
    let remains = tree.remains()?;
    if tree.is_there() {
        teardown::run(&runner)?;
    }
    let CheckedOut { head, conflicts, warmth } = match (&remains.tip, tree.starting_point(taken).start_of_round()) {
        (_, Some(start)) if is_new_round => tree.begin_round(&remains, start)?,
        (Some(tip), _) if must_move => tree.move_to_newest_base(&remains, tip, taken)?,
        _ => tree.check_out(&remains, taken)?,
    };
    let (prepare, context) = (settings.get(&PREPARE), settings.get(&CONTEXT));
    let prepared = match (&prepare, warmth) {
        (Some(command), Warmth::Warm) => tree.prepare_warm(command, &runner),
        (Some(command), Warmth::Cold) => tree.prepare(command, remains.by_hand.is_none(), &runner),
        // What earlier tasks have built is not this one's.
        (None, Warmth::Warm) => unsaved::noting_what_is_made(&tree.path, true, || Ok(())),
        (None, Warmth::Cold) => Ok(()),
    };
    let prepared = match &context {
        Some(command) => prepared.and_then(|()| tree.apply(context::gather(command, &runner)?)),
        None => prepared,
    };
    let baseline = match prepare.or(context) {
        Some(_) => tree.prepared_baseline(&remains, head)?,
        None => Baseline::at(tree.path.clone(), head),
    };
    // After a power cut, a file that had not reached the disk would be empty, and would pass for the run's change.
    git::sync_tree(&tree.path)?;
    let made = WorkEvent::TreeMade { baseline: baseline.clone(), conflicts, is_prepared: prepared.is_ok() };
    tree.apply(made)?;
    prepared?;
    Ok(baseline)
}
