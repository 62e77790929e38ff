//! Checks of the machine and the home, which run with or without a project.

use std::path::Path;

use walkdir::WalkDir;

use super::checkup::{Checkup, Severity};
use crate::{
    base::{
        env::Env,
        error::Result,
        store,
        text::{self, count},
    },
    protocol::workspace::{
        Home,
        registry::{self, Profile},
    },
};

pub fn environment(checkup: &mut Checkup, env: &Env, home: &Home, whole_home: bool) -> Result<()> {
    for (tool, severity, purpose) in [
        ("git", Severity::Warn, "the workspace check and memory sync need it"),
        ("gh", Severity::Skip, "only tasks that work on GitHub need it"),
    ] {
        match env.which(tool) {
            Some(path) => checkup.ok(tool, format!("{tool} is {}", path.display())),
            None => {
                checkup.flag(severity, tool, format!("{tool} is not on PATH; {purpose}"), format!("install {tool}"))
            }
        }
    }
    let root = home.root.display();
    if !home.root.is_dir() {
        // Before the first `init` this is the normal state, so it is an error only if it is a file.
        let severity = if home.root.exists() { Severity::Error } else { Severity::Warn };
        checkup.flag(
            severity,
            "OACP_HOME",
            format!("the home {root} is not a folder"),
            "set OACP_HOME to your home, or create one with `oacp init PROJECT`",
        );
        return Ok(());
    }
    if let Some(conflict) = env.other_home() {
        checkup.flag(Severity::Warn, "marker", conflict, "unset OACP_HOME, or run `oacp setup RUNTIME` again");
    }
    let projects = home.projects()?.len();
    let unchecked = if whole_home && projects > 0 { "; to check one, pass --project NAME" } else { "" };
    checkup.ok("OACP_HOME", format!("the home is {root}, with {}{unchecked}", count(projects, "project")));
    let folders = if whole_home {
        vec![home.root.clone()]
    } else {
        vec![home.keys_dir(), home.registry_dir(), home.org_memory()]
    };
    leftovers(checkup, folders.iter().map(|folder| &**folder));
    Ok(())
}

/// Staged files of writers that died. Nothing that was acknowledged is ever in one.
pub fn leftovers<'a>(checkup: &mut Checkup, folders: impl IntoIterator<Item = &'a Path>) {
    let entries = folders.into_iter().flat_map(|folder| {
        WalkDir::new(folder).into_iter().filter_entry(|entry| {
            entry.file_name() != ".git" && (entry.depth(), entry.file_name()) != (1, "worktrees".as_ref())
        })
    });
    let stray: Vec<_> =
        entries.flatten().map(walkdir::DirEntry::into_path).filter(|path| store::is_abandoned(path)).collect();
    let Some(first) = stray.first() else { return };
    let files = count(stray.len(), "temporary file");
    checkup.repairable(
        Severity::Warn,
        "temporary-files",
        format!("an interrupted command left {files}, such as {}", first.display()),
        || stray.iter().try_for_each(|path| store::remove(path).map(drop)).map(|()| format!("Removed {files}")),
    );
}

pub fn registry(checkup: &mut Checkup, home: &Home) -> Result<()> {
    let mut memberships = registry::memberships(home)?;
    for name in home.registered()? {
        memberships.entry(name).or_default();
    }
    for (name, folders) in &memberships {
        let sync = || registry::sync(home, name, folders).map(|_| format!("Registered {name} in its projects"));
        match Profile::read(home, name) {
            Err(error) => checkup.failed(
                format!("{name}/profile.yaml"),
                error,
                "mend that file, or remove it and run `oacp agent sync`",
            ),
            Ok(None) => checkup.repairable(
                Severity::Warn,
                format!("{name}/profile.yaml"),
                format!("{name} has no global profile"),
                sync,
            ),
            Ok(Some(profile)) => {
                let unlisted: Vec<_> = folders
                    .iter()
                    .map(|agent| agent.project.name.to_string())
                    .filter(|project| !profile.projects().contains(project))
                    .collect();
                if !unlisted.is_empty() {
                    checkup.repairable(
                        Severity::Warn,
                        format!("{name}/projects"),
                        format!("the profile.yaml of {name} does not list {}", text::list(unlisted)),
                        sync,
                    );
                }
            }
        }
    }
    if checkup.findings.iter().all(|finding| finding.fixed) {
        checkup.ok("registry", format!("{} registered", count(memberships.len(), "agent")));
    }
    Ok(())
}
