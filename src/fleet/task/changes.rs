//! What git says that a task has changed, committed or not, whatever the agent or the hook counted.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{
    build_files, commits,
    load::{Task, Tasks},
};
use crate::{
    base::{
        env::Env,
        error::Result,
        git::{self, FileState, Git, Head, IgnoredFiles, RunTree, TreeId, Worktree},
        store::{self, Stamp},
        time::Time,
    },
    fleet::{
        lifecycle::{UnfinishedWork, WorkEvent, WorkRecord},
        plan::base::Base,
    },
    guard::{
        claim::{claims::OtherClaims, scope::Location},
        envelope::paths,
    },
    protocol::{
        config::project::ProjectSettings,
        lease::{Baseline, Lease},
        mailbox::{Folder, Select},
        scope::Flag,
        workspace::{Agent, scaffold::Manifest, trees},
    },
};

/// How many of another agent's latest tasks may have run beside this one.
const NEIGHBOURS: usize = 32;

/// The tree of the project's repository that the caller is in, or else the agent's own.
pub fn working_tree(agent: &Agent, env: &Env) -> Option<PathBuf> {
    let repo = Manifest::repo_of(&agent.project).ok()??;
    let shared = |folder: &Path| Worktree::around(folder).map(|tree| store::resolve(&tree.common_dir));
    let own = shared(&repo)?;
    let start = if shared(&env.cwd) == Some(own) { env.cwd.clone() } else { trees::working_tree(agent, repo) };
    Worktree::root_around(&start).map(store::resolve)
}

pub fn is_ignored(tree: &Path, real: &Path) -> bool {
    real.starts_with(tree) && Git::at(tree).ignores_any(&[real]).unwrap_or(false)
}

/// Tells one content of a file from another.
fn fingerprint(path: &Path) -> String {
    match (path.read_link(), store::read(path)) {
        (Ok(target), _) => format!("link {}", target.display()),
        (_, Ok(file)) => file.map(|file| file.sha256()).unwrap_or_default(),
        _ => format!("{:?}", Stamp::of(path)),
    }
}

/// Whether this file was not committed when the work began, and has not been touched since.
pub fn is_as_found(baseline: &Baseline, name: &str) -> bool {
    baseline.uncommitted.get(name).is_some_and(|before| *before == fingerprint(&baseline.tree.join(git::path_of(name))))
}

/// The files that differ from `HEAD`.
pub struct Uncommitted {
    pub files: Vec<String>,
    /// Of the files that git ignores, only these are looked at.
    secrets: Vec<String>,
}

impl Uncommitted {
    pub fn of(tree: &Path) -> Result<Self> {
        let mut uncommitted = Self { files: Vec::new(), secrets: Vec::new() };
        for file in Git::patient(tree).uncommitted_files(IgnoredFiles::Listed)? {
            if file.state == FileState::Untracked && build_files::is_link_to_a_build(tree, &file.name) {
                continue;
            }
            if file.state != FileState::Ignored {
                uncommitted.files.push(file.name.trim_end_matches('/').into());
            } else if !file.name.ends_with('/') && paths::is_secret_name(file.name.as_ref()) {
                uncommitted.secrets.push(file.name);
            }
        }
        Ok(uncommitted)
    }

    fn all(&self) -> impl Iterator<Item = &String> {
        self.files.iter().chain(&self.secrets)
    }

    /// Whether nothing has been touched since the baseline.
    pub fn is_as(&self, baseline: &Baseline) -> bool {
        self.all().all(|name| is_as_found(baseline, name))
    }
}

/// A task's work, as git sees it now.
pub struct Changes {
    pub baseline: Baseline,
    /// Sorted, and from the tree's root.
    pub files: Vec<String>,
    /// Some of them are in commits.
    pub has_commits: bool,
    /// Whoever changed them.
    pub uncommitted: Uncommitted,
}

impl Changes {
    /// Those of its files that are in its tree. The others are what the hook saw elsewhere.
    pub fn in_tree(&self) -> Vec<&String> {
        self.files.iter().filter(|name| !name.starts_with('/')).collect()
    }

    pub fn own_uncommitted(&self) -> Vec<String> {
        self.uncommitted.files.iter().filter(|name| self.files.binary_search(name).is_ok()).cloned().collect()
    }

    /// The tree of `HEAD` with those files as they are now.
    pub fn own_tree(&self) -> Result<TreeId> {
        let git = Git::patient(&self.baseline.tree);
        let names = self.own_uncommitted();
        // A run may have put anything in its index.
        let is_index_usable = names == self.uncommitted.files && RunTree::at(&self.baseline.tree)?.is_none();
        if is_index_usable { git.tree_with_all(&names) } else { git.tree_with(&names) }
    }
}

pub fn baseline(tree: PathBuf, now: Time) -> Result<Baseline> {
    let uncommitted =
        Uncommitted::of(&tree)?.all().map(|name| (name.clone(), fingerprint(&tree.join(git::path_of(name))))).collect();
    let head = Git::at(&tree).head()?;
    let log_length = commits::log_length(&tree);
    Ok(Baseline { head, tree, at_utc: now.whole_seconds(), uncommitted, log_length })
}

/// Gives the lease of a take by hand its baseline: that of the work so far, or else the taker's tree as it is.
pub fn begin(task: &Task, lease: &mut Lease, own: Option<PathBuf>, now: Time) -> Result<()> {
    let WorkRecord { run, unfinished, .. } = WorkRecord::read(&task.mail.owner.project, &task.id)?;
    let earlier = lease.baseline.take().or(run.and_then(|run| run.baseline)).filter(|earlier| earlier.tree.is_dir());
    let own = own.filter(|own| earlier.as_ref().is_none_or(|earlier| earlier.tree != *own));
    let before = task.lease.as_ref().and_then(|lease| lease.beside.clone()).filter(|it| Some(&it.tree) == own.as_ref());
    let own = before.map(Ok).or_else(|| own.map(|tree| baseline(tree, now))).transpose()?;
    (lease.baseline, lease.beside) = match earlier {
        Some(earlier) => (Some(earlier), own),
        None => (own.map(|own| with_unfinished(own, unfinished)), None),
    };
    Ok(())
}

/// What the task had changed in this tree stays its own, and what others have changed since does not become so.
fn with_unfinished(mut now: Baseline, unfinished: Option<UnfinishedWork>) -> Baseline {
    let Some(UnfinishedWork { baseline, files, tip }) = unfinished.filter(|it| it.baseline.tree == now.tree) else {
        return now;
    };
    now.uncommitted.retain(|name, _| !files.contains(name));
    match tip {
        Some(tip) if Git::at(&now.tree).is_ancestor(&tip, &Head).unwrap_or(false) => {
            Baseline { uncommitted: now.uncommitted, ..baseline }
        }
        Some(_) => Baseline { at_utc: baseline.at_utc, ..now },
        None => now,
    }
}

/// Before a lease is given up, so that the next taker in this tree does not find the task's changes already made.
pub fn keep_baseline(tasks: &Tasks, task: &Task) -> Result<()> {
    let is_by_hand = task.lease.as_ref().is_some_and(|lease| !lease.is_workers);
    // A task can be handed back though its repository is broken.
    let Some(Ok(Some(changes))) = is_by_hand.then(|| since_take(tasks, task)) else { return Ok(()) };
    let tip = if changes.has_commits { Git::at(&changes.baseline.tree).head()? } else { None };
    let has_changed = !changes.files.is_empty();
    let unfinished = has_changed.then_some(UnfinishedWork { baseline: changes.baseline, files: changes.files, tip });
    WorkRecord::apply(&tasks.agent.project, &task.id, WorkEvent::PutAside(unfinished))?;
    Ok(())
}

/// What the project's other agents have claimed, or are known to have changed since the take.
fn is_anothers(tasks: &Tasks, baseline: &Baseline) -> Result<impl Fn(&Path) -> bool> {
    let (agent, mut changed) = (&tasks.agent, BTreeSet::new());
    for other in agent.project.agents()?.iter().filter(|other| other.name != agent.name) {
        let Ok(theirs) = Tasks::read(other, tasks.now) else { continue };
        changed.extend(theirs.envelopes.iter().flat_map(|envelope| envelope.counters.files_touched.clone()));
        let files = |mail| {
            let task = theirs.task(mail);
            let is_apart = WorkRecord::read(&agent.project, &task.id)
                .is_ok_and(|work| work.worktree.is_some_and(|tree| tree != baseline.tree));
            let run = task.record().filter(|_| !is_apart)?.result.clone();
            run.later.files.as_ref().filter(|_| run.completed_at_utc.get() >= Some(baseline.at_utc)).cloned()
        };
        let is_shared = trees::working_tree(other, baseline.tree.clone()) == baseline.tree;
        let ended = theirs.mail.scan(&[Folder::Archive], Select::Last(NEIGHBOURS), files).ok().filter(|_| is_shared);
        changed.extend(ended.into_iter().flatten().flatten().map(|name| baseline.tree.join(git::path_of(&name))));
    }
    let claims = OtherClaims::of(&agent.project, Some(&agent.name), None, tasks.now).unwrap_or(OtherClaims(Vec::new()));
    Ok(move |path: &Path| changed.contains(path) || claims.on("", &Location::under(path)).is_some())
}

/// `None` if git was not asked when the task was taken.
pub fn since_take(tasks: &Tasks, task: &Task) -> Result<Option<Changes>> {
    let baseline = task.lease.as_ref().and_then(|lease| lease.baseline.clone()).filter(|it| it.tree.is_dir());
    baseline.map(|baseline| since(tasks, task, baseline)).transpose()
}

pub fn since(tasks: &Tasks, task: &Task, baseline: Baseline) -> Result<Changes> {
    let (tree, own, uncommitted) = (&baseline.tree, tasks.counted_files(task), Uncommitted::of(&baseline.tree)?);
    let git = Git::at(tree);
    let is_workers = task.lease.as_ref().is_some_and(|lease| lease.is_workers);
    let mut committed = Vec::new();
    if git.head()? != baseline.head {
        let project = &tasks.agent.project;
        let repo = Git::at(&Manifest::repo_of(project)?.unwrap_or(tree.clone()));
        // Settings that cannot be read leave out no branch, so that more is counted and not less.
        let base = ProjectSettings::of(project).and_then(|settings| Base::of(&settings, &repo)).ok();
        committed = commits::files(&baseline, base.as_ref().map(|base| &base.branch), is_workers)?;
    }
    let mut names: BTreeSet<_> =
        committed.iter().chain(uncommitted.all()).chain(baseline.uncommitted.keys()).cloned().collect();
    names.retain(|name| !is_as_found(&baseline, name));
    let is_shared = Worktree::at(tree).is_some_and(|tree| tree.git_dir == tree.common_dir);
    if is_shared && names.iter().any(|name| !own.contains(&tree.join(git::path_of(name)))) {
        let is_anothers = is_anothers(tasks, &baseline)?;
        names.retain(|name| {
            own.contains(&tree.join(git::path_of(name))) || !is_anothers(&tree.join(git::path_of(name)))
        });
    }
    // What the hook saw in another tree is still the task's.
    names.extend(own.iter().filter(|path| !path.starts_with(tree)).map(|path| path.display().to_string()));
    let has_commits = committed.iter().any(|name| names.contains(name));
    Ok(Changes { files: names.into_iter().collect(), has_commits, uncommitted, baseline })
}

/// The flag that a change to this file needs.
pub fn risk_of(task: &Task, name: &str) -> Option<Flag> {
    let only_bumps_version = || {
        let Baseline { tree, head, .. } = task.lease.as_ref()?.baseline.as_ref()?;
        let before = Git::at(tree).file_at(head.as_ref()?, name).ok()?;
        let after = String::from_utf8(store::require(&tree.join(git::path_of(name))).ok()?.bytes).ok()?;
        Some(paths::only_bumps_version(&before, after.trim_end_matches('\n')))
    };
    match name.as_ref() {
        path if paths::is_secret_name(path) => Some(Flag::AuthOrSecrets),
        path if paths::is_manifest(path)
            && !(name.ends_with("pyproject.toml") && only_bumps_version() == Some(true)) =>
        {
            Some(Flag::Dependencies)
        }
        _ => None,
    }
}

impl Uncommitted {
    pub fn with(mut self, more: Vec<String>) -> Self {
        self.files.extend(more);
        self
    }

    /// The files that are not as they were at the baseline.
    pub fn since(mut self, baseline: &Baseline) -> Vec<String> {
        self.files.retain(|name| !is_as_found(baseline, name));
        self.files
    }
}
