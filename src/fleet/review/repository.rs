//! The project's repository: its base branch, the worktrees that we make in it, and the references that keep work.

use std::path::{Path, PathBuf};

use crate::{
    base::{
        error::{Result, fail},
        git::{self, Branch, CommitId, Git, IdleTree, Purpose, Reference, RunTree, Worktree},
        name::file_stem,
        store::{self, Guarded, Lock},
    },
    fleet::{
        plan::base::{Base, BaseTips},
        sandbox::choice,
    },
    protocol::{
        config::project::ProjectSettings,
        settings::{MERGE, Merging},
        workspace::{Project, scaffold::Manifest},
    },
};

/// Each reference in this folder keeps a task's commit until that is merged, whatever becomes of its branch.
pub const TASK_REFERENCES: &str = "refs/oacp/tasks/";
/// What starts the name of each branch that the worker makes.
pub const WORKERS_BRANCHES: &str = "oacp/";
/// Git cannot have those beside a branch that is named `oacp`.
const SPARE_BRANCHES: &str = "oacp-tasks/";

pub fn is_workers_branch(branch: &Branch) -> bool {
    branch.starts_with(WORKERS_BRANCHES) || branch.starts_with(SPARE_BRANCHES)
}

/// Such as `parse-dates-3f9a01c2d4e5`. It is safe as a folder's name and as a branch's.
pub fn name_of_task(id: &str, subject: &str) -> String {
    let subject = subject.to_ascii_lowercase();
    let words = subject.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let words = words.take(5).collect::<Vec<_>>().join("-");
    format!("{:.40}-{:.12}", if words.is_empty() { "task" } else { &words }, store::sha256(id.as_bytes()))
}

pub fn reference_of(id: &str) -> Reference {
    Reference::under(TASK_REFERENCES, &file_stem(id))
}

/// Whether a new worktree has what was built in the last one at its path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Warmth {
    Warm,
    Cold,
}

pub struct Repository {
    pub git: Git,
    project: Project,
    pub base: Branch,
    pub merging: Merging,
    is_confined: bool,
}

impl Repository {
    pub fn is_there(project: &Project) -> Result<bool> {
        Ok(Manifest::repo_of(project)?.as_deref().and_then(Worktree::root_around).is_some())
    }

    pub fn of(project: &Project, settings: &ProjectSettings) -> Result<Self> {
        let no_repository = || fail!("the project {} has no git repository", project.name);
        let repo = Manifest::repo_of(project)?;
        let repo = repo.ok_or_else(|| no_repository().hint(Manifest::cure_for_no_repo(project)))?;
        let root = Worktree::root_around(&repo).ok_or_else(|| match repo.is_dir() {
            true => no_repository().hint(format!("run `git init` in {}, and make a first commit", repo.display())),
            false => no_repository().hint(format!("correct repo_path in {}", project.manifest().display())),
        })?;
        let git = Git::patient(root);
        Ok(Self {
            base: Base::of(settings, &git)?.branch,
            git,
            project: project.clone(),
            merging: settings.get(&MERGE),
            is_confined: !choice::is_off(settings),
        })
    }

    /// Its calls of git can then be found and ended by this tag.
    pub fn tagged(self, process_tag: &str) -> Self {
        Self { git: self.git.tagged(process_tag), ..self }
    }

    pub fn tips(&self) -> Result<BaseTips> {
        BaseTips::of(&self.base, &self.git, self.merging)
    }

    /// The branch on which the worker does the task of this name.
    pub fn branch_named(&self, name: &str) -> Result<Branch> {
        let is_in_the_way = self.git.commit_at(&Branch::new(WORKERS_BRANCHES.trim_end_matches('/')))?.is_some();
        Ok(Branch::new(format!("{}{name}", if is_in_the_way { SPARE_BRANCHES } else { WORKERS_BRANCHES })))
    }

    /// Puts all of it on disk, a merge that a person has made too.
    pub fn sync(&self) -> Result<()> {
        git::sync_tree(self.git.folder())
    }

    /// Git's list of worktrees cannot be read while one is half made.
    fn lock_trees(&self) -> Result<Lock> {
        Lock::file(Guarded::Worktrees, &self.project.worktrees_lock())
    }

    /// The working trees that have the base branch checked out, or are rebasing it and will set it when they end.
    pub fn checkouts(&self) -> Result<Vec<PathBuf>> {
        self.checkouts_of(&self.base)
    }

    fn checkouts_of(&self, branch: &Branch) -> Result<Vec<PathBuf>> {
        let _lock = self.lock_trees()?;
        let mut checkouts = Vec::new();
        for tree in self.git.trees()? {
            let is_rebasing = || Worktree::at(&tree.path).is_some_and(|tree| tree.is_rebasing(branch));
            if (tree.branch.as_ref() == Some(branch) || is_rebasing()) && tree.path.is_dir() {
                checkouts.push(tree.path);
            }
        }
        Ok(checkouts)
    }

    pub fn is_checked_out(&self, branch: &Branch) -> Result<bool> {
        Ok(!self.checkouts_of(branch)?.is_empty())
    }

    /// Has a worktree be one of a run's, under the sandbox that the settings ask for now. `None` if there is no such tree.
    pub fn adopt_tree(&self, path: &Path, branch: Option<&Branch>) -> Result<Option<RunTree>> {
        let sandbox = if self.is_confined { Some(choice::mechanism()?) } else { None };
        self.git.adopt_tree(path, &Purpose { branch, base: &self.base, sandbox })
    }

    fn add_empty_tree(&self, path: &Path, branch: Option<&Branch>, commit: &CommitId) -> Result<RunTree> {
        self.remove_tree(path)?;
        let lock = self.lock_trees()?;
        self.git.add_empty_tree(path, branch, commit)?;
        // If a power cut emptied the new files in git's folder, git could not list the worktrees at all.
        if let Some(tree) = Worktree::at(path) {
            store::sync_files_in(&tree.git_dir)?;
        }
        drop(lock);
        self.adopt_tree(path, branch)?.ok_or_else(|| fail!("git does not list the worktree {}", path.display()))
    }

    /// A new worktree, in place of whatever is at that path. With a branch, that is set to the commit.
    pub fn add_tree(&self, path: &Path, branch: Option<&Branch>, commit: &CommitId) -> Result<Warmth> {
        if IdleTree::of(path).since().is_some() {
            match self.git.refill_tree(&self.add_empty_tree(path, branch, commit)?, commit) {
                Ok(()) => return Ok(Warmth::Warm),
                Err(error) => log::info!("the idle worktree of {} cannot be used: {error}", path.display()),
            }
        }
        self.git.fill_tree(&self.add_empty_tree(path, branch, commit)?, commit)?;
        Ok(Warmth::Cold)
    }

    /// Brings a worktree here from where another home had it, or has git forget one that is gone.
    pub fn move_tree(&self, from: &Path, to: &Path) -> Result<()> {
        if !from.exists() {
            return self.remove_tree(from);
        }
        store::create_dirs(to.parent().unwrap_or(to))?;
        if let Some(tree) = RunTree::at(from)? {
            tree.catch_up()?;
        }
        let _lock = self.lock_trees()?;
        self.git.move_tree(from, to)
    }

    /// The caller knows that it holds no work.
    pub fn remove_tree(&self, path: &Path) -> Result<()> {
        store::remove_folder_at_once(path)?;
        let lock = self.lock_trees()?;
        let real = store::resolve(path);
        self.git.forget_tree(&real)?;
        drop(lock);
        RunTree::folder_of(&real).map_or(Ok(()), |folder| store::remove_folder_at_once(&folder))
    }
}
