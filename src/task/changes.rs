//! What git says that a task has changed, committed or not, whatever the agent or the hook counted.
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::load::{Task, Tasks};
use crate::{
    autonomy::scope::Flag,
    claim::{claims::OtherClaims, scope::Location},
    env::Env,
    envelope::paths,
    error::Result,
    git::{Git, Worktree},
    lease::Baseline,
    mailbox::{Folder, Select},
    store::{self, Stamp},
    time::Time,
    workspace::{Agent, scaffold::Manifest, trees},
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
    real.starts_with(tree)
        && Git::at(tree).run(["check-ignore".as_ref(), "--quiet".as_ref(), "--".as_ref(), real]).is_ok()
}

/// Tells one content of a file from another.
fn fingerprint(path: &Path) -> String {
    match (path.read_link(), store::read(path)) {
        (Ok(target), _) => format!("link {}", target.display()),
        (_, Ok(file)) => file.map(|file| file.sha256()).unwrap_or_default(),
        _ => format!("{:?}", Stamp::of(path)),
    }
}

/// The files that differ from `HEAD`. Of those that git ignores, only secrets are looked at.
fn uncommitted(tree: &Path) -> Result<Vec<String>> {
    let status = [
        "--no-optional-locks",
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=all",
        "--ignored=matching",
    ];
    let matters =
        |line: &String| !line.starts_with("!!") || (!line.ends_with('/') && paths::is_secret_name(line[3..].as_ref()));
    Ok(Git::at(tree).list(status)?.into_iter().filter(matters).map(|line| line[3..].into()).collect())
}

/// `None` if the project has no git repository.
pub fn baseline(agent: &Agent, env: &Env, now: Time) -> Result<Option<Baseline>> {
    let Some(tree) = working_tree(agent, env) else { return Ok(None) };
    let head = Git::at(&tree).run(["rev-parse", "--verify", "--quiet", "HEAD"]).ok();
    let uncommitted =
        uncommitted(&tree)?.into_iter().map(|name| (name.clone(), fingerprint(&tree.join(name)))).collect();
    Ok(Some(Baseline { tree, head, at_utc: now.whole_seconds(), uncommitted }))
}

/// The files of the commits since the take, but for those that a merge or a rebase brought from the main line.
fn committed(git: &Git, Baseline { head, at_utc, .. }: &Baseline) -> Result<Vec<String>> {
    let main_line = ["refs/heads/main", "refs/heads/master", "refs/remotes/*/main", "refs/remotes/*/master"];
    let others = git.run(["for-each-ref", "--format=%(HEAD)%(objectname)"].into_iter().chain(main_line))?;
    let others = others
        .lines()
        .filter_map(|line| line.strip_prefix(' '))
        .chain(head.as_deref())
        .map(|commit| format!("^{commit}"));
    let log = [
        "log",
        "--ignore-missing",
        "--no-merges",
        "--no-renames",
        "--name-only",
        "--format=",
        "-z",
        &format!("--since={at_utc}"),
        "HEAD",
    ];
    git.list(log.map(String::from).into_iter().chain(others).chain(["--".into()]))
}

/// What the project's other agents have claimed, or are known to have changed since the take.
fn is_anothers(tasks: &Tasks, baseline: &Baseline) -> Result<impl Fn(&Path) -> bool> {
    let (agent, mut changed) = (&tasks.agent, BTreeSet::new());
    for other in agent.project.agents()?.iter().filter(|other| other.name != agent.name) {
        let Ok(theirs) = Tasks::read(other, tasks.now) else { continue };
        changed.extend(theirs.envelope.iter().flatten().flat_map(|envelope| envelope.counters.files_touched.clone()));
        let files = |mail| {
            let run = theirs.task(mail).record()?.result.clone();
            run.later.files.as_ref().filter(|_| run.completed_at_utc.get() >= Some(baseline.at_utc)).cloned()
        };
        let is_shared = trees::working_tree(other, baseline.tree.clone()) == baseline.tree;
        let ended = theirs.mail.scan(&[Folder::Archive], Select::Last(NEIGHBOURS), files).ok().filter(|_| is_shared);
        changed.extend(ended.into_iter().flatten().flatten().map(|name| baseline.tree.join(name)));
    }
    let claims = OtherClaims::of(&agent.project, Some(&agent.name), tasks.now).unwrap_or(OtherClaims(Vec::new()));
    Ok(move |path: &Path| changed.contains(path) || claims.on("", &Location::under(path)).is_some())
}

/// Sorted, and from the tree's root. `None` if git was not asked when the task was taken.
pub fn since_take(tasks: &Tasks, task: &Task) -> Result<Option<Vec<String>>> {
    let Some(baseline) = task.lease.as_ref().and_then(|lease| lease.baseline.as_ref()).filter(|it| it.tree.is_dir())
    else {
        return Ok(None);
    };
    let (tree, own) = (&baseline.tree, tasks.counted_files(task));
    let mut names: BTreeSet<_> =
        [committed(&Git::at(tree), baseline)?, uncommitted(tree)?].concat().into_iter().collect();
    names.extend(baseline.uncommitted.keys().cloned());
    names.retain(|name| baseline.uncommitted.get(name).is_none_or(|before| *before != fingerprint(&tree.join(name))));
    if names.iter().any(|name| !own.contains(&tree.join(name))) {
        let is_anothers = is_anothers(tasks, baseline)?;
        names.retain(|name| own.contains(&tree.join(name)) || !is_anothers(&tree.join(name)));
    }
    // What the hook saw in another tree is still the task's.
    let elsewhere = own.iter().filter(|path| !path.starts_with(tree)).map(|path| path.display().to_string());
    Ok(Some(names.into_iter().chain(elsewhere).collect()))
}

/// The flag that a change to this file needs.
pub fn risk_of(task: &Task, name: &str) -> Option<Flag> {
    let only_bumps_version = || {
        let Baseline { tree, head, .. } = task.lease.as_ref()?.baseline.as_ref()?;
        let before = Git::at(tree).run(["show", &format!("{}:{name}", head.as_ref()?)]).ok()?;
        let after = String::from_utf8(store::require(&tree.join(name)).ok()?.bytes).ok()?;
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
