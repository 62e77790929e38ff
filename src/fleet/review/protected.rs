//! The changes that wait for a person: those to what judges the work, and those that hold a part of this machine.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use globset::{Glob, GlobSet, GlobSetBuilder};
use serde_json::Value;

use super::{hooks::Hooks, landing::seal::OwnCommits, named_files::CommandLine, repository::Repository};
use crate::{
    base::{
        error::{Result, fail},
        git::{CommitId, FileChange, Git, Patch, Revision},
        secrets, store,
        text::{self, among},
    },
    fleet::{
        lifecycle::WorkRecord,
        task::{build_files, changes::Changes},
    },
    protocol::{
        config::project::ProjectSettings,
        lease::{Awaited, Baseline},
        settings::{CHECK, PREPARE, PROTECT, TEARDOWN},
        workspace::{Project, scaffold::Manifest},
    },
};

const HOOKS_AND_CI: &str = ".husky .githooks .git-hooks .pre-commit-config.yaml .pre-commit-config.yml lefthook.y*ml \
    .lefthook* .overcommit.yml .github/workflows .github/actions .gitea/workflows .forgejo/workflows .gitlab-ci.yml \
    .gitlab/ci .circleci .travis.yml Jenkinsfile azure-pipelines.yml .buildkite .woodpecker* .drone.yml \
    bitbucket-pipelines.yml .cirrus.yml appveyor.yml .appveyor.yml .ci";
/// Each program that takes its commands from a file which it is not told the name of.
const RECIPES: [(&str, &str); 6] = [
    ("make gmake", "GNUmakefile makefile Makefile"),
    ("just", "justfile Justfile .justfile"),
    ("task", "Taskfile.yml Taskfile.yaml"),
    ("rake", "Rakefile"),
    ("tox", "tox.ini tox.toml"),
    ("nox", "noxfile.py"),
];
const LONGEST_DIFF: usize = 6000;

/// The files that the project's commands take their orders from, each from the tree's root.
#[derive(Default)]
struct Orders {
    named: BTreeSet<String>,
    /// Each group has the names under which one program looks for its file.
    recipes: Vec<Vec<String>>,
    /// The manifests whose `scripts` are run.
    packages: BTreeSet<String>,
}

impl Orders {
    fn add(&mut self, command: &str, subfolder: &Path) {
        let line = CommandLine::parse(command);
        for words in line.words_that_run() {
            self.named.extend(words.iter().flat_map(|word| line.names_for(word, subfolder)));
            for (_, files) in RECIPES.iter().filter(|(programs, _)| words.iter().any(|word| among(word, programs))) {
                self.recipes.push(files.split(' ').flat_map(|file| line.names_for(file, subfolder)).collect());
            }
            let runs_a_script = |pair: &[&str]| among(pair[0], "npm pnpm yarn bun") && !among(pair[1], "ci i install");
            if words.windows(2).any(runs_a_script) {
                self.packages.extend(line.names_for("package.json", subfolder));
            }
        }
    }
}

/// Whether a script is changed or gone, or a new one would run around another.
fn changes_scripts(before: &str, after: &str) -> bool {
    let scripts = |text| {
        serde_json::from_str::<Value>(text)
            .ok()
            .map(|manifest| manifest["scripts"].as_object().cloned().unwrap_or_default())
    };
    let (Some(before), Some(after)) = (scripts(before), scripts(after)) else { return true };
    let surrounds =
        |name: &String| ["pre", "post"].iter().filter_map(|it| name.strip_prefix(it)).any(|it| before.contains_key(it));
    before.iter().any(|(name, script)| after.get(name) != Some(script))
        || after.keys().any(|name| !before.contains_key(name) && surrounds(name))
}

/// Each pattern also stands for all in a folder of that name, and counts from the project's folder and from the root.
fn glob_set<'a>(patterns: impl IntoIterator<Item = &'a str>, subfolder: &Path) -> Result<GlobSet> {
    let mut globs = GlobSetBuilder::new();
    let inside = globset::escape(&subfolder.to_string_lossy());
    for pattern in patterns {
        let pattern = pattern.trim_start_matches("./").trim_matches('/');
        for whole in
            [pattern.into(), format!("{pattern}/**"), format!("{inside}/{pattern}"), format!("{inside}/{pattern}/**")]
        {
            globs.add(Glob::new(&whole).map_err(|error| fail!("project.protect: {error}"))?);
        }
    }
    globs.build().map_err(|error| fail!("project.protect: {error}"))
}

/// One piece of work, from the commit that it is held against to its files as they are now.
struct Inspection<'a> {
    git: &'a Git,
    start: CommitId,
    /// A commit or a tree.
    files: &'a dyn Revision,
    orders: Orders,
    globs: GlobSet,
    hooks: Vec<PathBuf>,
    /// `None` for work that was done on another machine.
    baseline: Option<&'a Baseline>,
    is_workers: bool,
}

impl<'a> Inspection<'a> {
    fn of(
        project: &Project,
        settings: &ProjectSettings,
        repository: &'a Repository,
        start: CommitId,
        files: &'a dyn Revision,
    ) -> Result<Self> {
        let subfolder = Manifest::subfolder_of(project)?;
        let mut orders = Orders::default();
        for command in [&CHECK, &PREPARE, &TEARDOWN].into_iter().filter_map(|setting| settings.get(setting)) {
            orders.add(&command, &subfolder);
        }
        let protect = settings.get(&PROTECT);
        Ok(Self {
            git: &repository.git,
            start,
            files,
            orders,
            globs: glob_set(HOOKS_AND_CI.split_whitespace().chain(protect.iter().map(String::as_str)), &subfolder)?,
            hooks: Hooks::of(repository)?.names_in_checkout(),
            baseline: None,
            is_workers: false,
        })
    }

    fn is_recipe(&self, name: &String) -> Result<bool> {
        for other in self.orders.recipes.iter().filter(|names| names.contains(name)).flatten() {
            if self.git.entry_in(&self.start, other)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_other_scripts(&self, change: &FileChange) -> Result<bool> {
        if change.before.is_none() || !self.orders.packages.contains(&change.name) {
            return Ok(false);
        }
        let after = if change.after.is_some() { self.git.file_at(&self.files, &change.name)? } else { String::new() };
        Ok(changes_scripts(&self.git.file_at(&self.start, &change.name)?, &after))
    }

    /// Why this change waits for a person, if it does.
    fn reason_for(&self, change: &FileChange) -> Result<Option<&'static str>> {
        let name = &change.name;
        let is_named = change.before.is_some() && self.orders.named.contains(name);
        if is_named || self.is_recipe(name)? || self.has_other_scripts(change)? {
            return Ok(Some("a command of the project names it"));
        }
        if self.globs.is_match(name) || self.hooks.iter().any(|hook| Path::new(name).starts_with(hook)) {
            return Ok(Some("it is protected"));
        }
        let Some(baseline) = self.baseline else { return Ok(None) };
        if change.after.is_some() && build_files::link_to_this_machine(&baseline.tree, name).is_some() {
            return Ok(Some("it is a link that leads out of the repository"));
        }
        let is_prepared = self.is_workers && change.before.is_none() && baseline.uncommitted.contains_key(name);
        Ok(is_prepared.then_some("project.prepare made it"))
    }

    fn question(&self) -> Result<Option<Awaited>> {
        let mut names = Vec::new();
        let mut reasons = Vec::new();
        let mut versions = String::new();
        for change in self.git.changes_between(&self.start, &self.files)? {
            let Some(reason) = self.reason_for(&change)? else { continue };
            reasons.push(format!("{} ({reason})", text::one_line(&change.name)));
            let (mode, object) = change.after.map(|entry| (entry.mode, entry.object)).unwrap_or_default();
            versions += &format!("{}\0{mode} {object}\0", change.name);
            // What `prepare` has brought in may be a secret.
            if !self.baseline.is_some_and(|baseline| baseline.uncommitted.contains_key(&change.name))
                || change.before.is_some()
            {
                names.push(change.name);
            }
        }
        if reasons.is_empty() {
            return Ok(None);
        }
        let more = if reasons.len() > 12 { format!(", and {} more", reasons.len() - 12) } else { String::new() };
        let mut changes = format!("it changes {}{more}", text::list(reasons.iter().take(12)));
        if !names.is_empty() {
            let patch = Patch { names: &names[..names.len().min(200)], context_lines: 3, most_bytes: LONGEST_DIFF };
            let diff = self.git.patch_between(&self.start, &self.files, &patch)?;
            changes += &format!(":\n{}", text::lines(&secrets::mask(&diff)).trim_end());
            if diff.len() >= LONGEST_DIFF {
                changes += &format!(
                    "\n… The diff is cut here; `git diff {:.12} {:.12}` shows all of it.",
                    self.start,
                    self.files.word()
                );
            }
        }
        Ok(Some(Awaited::Protected { changes, digest: store::sha256(versions.as_bytes()) }))
    }
}

/// The commit that the work is held against. A merge takes all of an agent's own branch.
fn start_of(
    project: &Project,
    repository: &Repository,
    work: &WorkRecord,
    changes: &Changes,
    head: CommitId,
) -> Result<CommitId> {
    if work.run.is_some() {
        return OwnCommits::of(project, repository, &work.id, head)?.start(&changes.baseline);
    }
    let shared = match repository.git.commit_at(&repository.base)? {
        Some(_) => repository.git.merge_base(&repository.tips()?.newest, &head)?,
        None => None,
    };
    Ok(shared.filter(|shared| *shared != head).or(changes.baseline.head.clone()).unwrap_or(head))
}

/// What a person must allow before this work is handed in, if anything.
pub fn question(
    project: &Project,
    settings: &ProjectSettings,
    work: &WorkRecord,
    changes: &Changes,
) -> Result<Option<Awaited>> {
    let in_tree = Git::patient(&changes.baseline.tree);
    let Some(head) = in_tree.head()? else { return Ok(None) };
    let repository = Repository::of(project, settings)?;
    let start = start_of(project, &repository, work, changes, head.clone())?;
    let files: &dyn Revision = if changes.own_uncommitted().is_empty() { &head } else { &changes.own_tree()? };
    let inspection = Inspection::of(project, settings, &repository, start, files)?;
    Inspection { baseline: Some(&changes.baseline), is_workers: work.run.is_some(), ..inspection }.question()
}

/// What a commit from another machine changes that this machine protects, in words.
pub fn changes_of(
    project: &Project,
    settings: &ProjectSettings,
    repository: &Repository,
    start: CommitId,
    commit: &CommitId,
) -> Result<Option<String>> {
    let inspection = Inspection::of(project, settings, repository, start, commit)?;
    Ok(match inspection.question()? {
        Some(Awaited::Protected { changes, .. }) => Some(changes),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_to_what_a_script_runs_counts_in_a_package() {
        let before = r#"{"scripts": {"test": "jest"}, "version": "1"}"#;
        assert!(!changes_scripts(before, r#"{"scripts": {"test": "jest", "preview": "vite"}, "version": "2"}"#));
        for after in [r#"{"scripts": {"test": "true"}}"#, r#"{"scripts": {"test": "jest", "pretest": "x"}}"#, "{}", "{"]
        {
            assert!(changes_scripts(before, after), "{after}");
        }
    }

    #[test]
    fn a_pattern_counts_from_the_projects_folder_and_from_the_root() {
        let globs = glob_set(["tests/", "*.lock", ".github/workflows"], "apps/[web]".as_ref()).unwrap();
        for name in ["apps/[web]/tests/a/b.py", "tests/c.py", "deep/Cargo.lock", ".github/workflows/ci.yml"] {
            assert!(globs.is_match(name), "{name}");
        }
        assert!(!globs.is_match("apps/api/tests/b.py") && !globs.is_match(".github/README.md"));
    }
}
