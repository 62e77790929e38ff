//! The doctor examines a home and a project. Each finding says what mends it, and some repairs
//! it makes itself: those that add what is missing and lose nothing.

mod checkup;
mod enforcement;
mod fleet;
mod forge;
mod home;
mod mail;
mod memory;
mod policy;
mod project;
pub mod request;
mod sandbox;
mod state;
mod tasks;
mod trust;

use std::path::Path;

use self::checkup::Checkup;
pub use self::checkup::{Report, Severity};
use crate::{
    base::{env::Env, text::shell_word, time::Time},
    protocol::{
        config::project::ProjectSettings,
        workspace::{Home, Project},
    },
};

pub struct Options<'a> {
    pub project: Option<Project>,
    pub fix: bool,
    pub memory: bool,
    /// The check gets as long as it needs.
    pub check: bool,
    pub audit_dir: Option<&'a Path>,
}

pub fn examine(env: &Env, home: &Home, options: &Options, now: Time) -> Report {
    let scope =
        options.project.as_ref().map(|project| format!(" --project {}", shell_word(&project.name))).unwrap_or_default();
    let mut checkup = Checkup {
        report: Report::default(),
        findings: Vec::new(),
        fix: options.fix,
        fix_command: format!("run `oacp doctor{scope} --fix`"),
        now,
    };
    checkup.category("Environment", |checkup| home::environment(checkup, env, home, options.project.is_none()));
    checkup.category("Agent Registry", |checkup| home::registry(checkup, home));
    checkup.category("Home State", |checkup| state::of_home(checkup, home));
    if let Some(folder) = options.audit_dir {
        checkup.category("Audit", |checkup| policy::audit_dir_name(checkup, folder));
    }
    if let Some(project) = &options.project {
        checkup.category("Workspace", |checkup| project::structure(checkup, project));
    }
    if let Some(project) = options.project.as_ref().filter(|project| project.root.is_dir()) {
        let agents = project.agents().unwrap_or_default();
        // The policy and the keys of one that lives elsewhere are its own machine's.
        let local = project.local_agents().unwrap_or(agents.clone());
        checkup.category("Inbox Health", |checkup| {
            checkup.each(&agents, mail::boxes).and_then(|()| mail::cursors(checkup, project))
        });
        checkup.category("Schemas", |checkup| project::schemas(checkup, project, &agents));
        checkup.category("Autonomy", |checkup| {
            policy::settings(checkup, project, &agents);
            checkup.each(&local, policy::receiver)
        });
        checkup.category("Enforcement", |checkup| {
            enforcement::shell(checkup, project, &local, env);
            checkup.each(&local, |checkup, agent| enforcement::chain(checkup, agent, env))
        });
        let of_worker: Vec<_> = local.iter().filter(|agent| fleet::is_workers(agent)).cloned().collect();
        let has_fleet = options.check || !of_worker.is_empty();
        checkup.category("Sandbox", |checkup| sandbox::mechanism(checkup, project, has_fleet));
        if has_fleet && let Ok(settings) = ProjectSettings::of(project) {
            checkup.category("Fleet", |checkup| {
                checkup.each(&of_worker, |checkup, agent| fleet::runtime(checkup, agent, &settings, env))?;
                fleet::base(checkup, project, &settings, options.check, env)
            });
        }
        if let Some(settings) = ProjectSettings::of(project).ok().filter(ProjectSettings::uses_forge) {
            checkup.category("Forge", |checkup| forge::access(checkup, project, &settings, env));
        }
        checkup.category("Tasks", |checkup| checkup.each(&agents, tasks::states));
        checkup.category("Stored State", |checkup| state::of_project(checkup, project, &agents));
        checkup.category("Claims", |checkup| project::ownership(checkup, project));
        checkup.category("Agent Status", |checkup| checkup.each(&local, project::status));
        checkup.category("Trust Root", |checkup| trust::roots(checkup, project, &local));
    }
    if options.memory {
        checkup.category("Memory Sync", |checkup| memory::sync(checkup, home));
    }
    checkup.report
}
