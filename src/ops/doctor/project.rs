//! Checks of a project's folders and of the files that describe its agents.

use walkdir::WalkDir;

use super::checkup::{Checkup, Severity};
use crate::{
    base::{
        error::{Result, fail},
        store::{self, Access, Plan},
        text::{self, count},
        time::Time,
        yaml,
    },
    guard::claim::{chief, claims},
    protocol::workspace::{
        Agent, MEMORY_FILES, Project,
        card::{self, Identity},
        scaffold::{self, Manifest},
        status::{self, Status},
    },
    runtime::Runtime,
};

const STALE_STATUS_SECONDS: i64 = 3600;

pub fn structure(checkup: &mut Checkup, project: &Project) -> Result<()> {
    if let Err(error) = project.clone().existing() {
        checkup.failed("project-dir", error, "");
        return Ok(());
    }
    let mut missing = Plan::default();
    scaffold::plan_project(&mut missing, project, None, checkup.now);
    let parts = [
        ("workspace.json", project.manifest(), Severity::Error),
        ("agents/", project.agents_dir(), Severity::Error),
        ("memory/", project.memory_dir(), Severity::Warn),
        ("packets/", project.packets_dir(), Severity::Warn),
    ];
    for (name, path, severity) in parts {
        let part =
            Plan { actions: missing.actions.iter().filter(|action| action.path.starts_with(&path)).cloned().collect() };
        let paths = part.actions.iter().filter(|action| !action.path.ends_with(".gitkeep"));
        let lacking = text::list(
            paths.filter_map(|action| action.path.strip_prefix(&project.root).ok()).map(|path| path.display()),
        );
        match name {
            _ if !lacking.is_empty() => {
                checkup.repairable(severity, name, format!("the project lacks {lacking}"), || {
                    part.apply().map(|()| format!("Created {lacking}"))
                })
            }
            "workspace.json" => manifest(checkup, project),
            "agents/" => checkup.ok(name, format!("agents/ has {}", count(project.agents()?.len(), "agent"))),
            "memory/" => checkup.ok(name, format!("memory/ has {}", text::list(MEMORY_FILES))),
            _ => checkup.ok(name, format!("{name} is complete")),
        }
    }
    super::home::leftovers(checkup, [&*project.root]);
    Ok(())
}

fn manifest(checkup: &mut Checkup, project: &Project) {
    match Manifest::repo_of(project) {
        Err(error) => {
            checkup.failed("workspace.json", error, format!("mend that file, or remove it and {}", checkup.fix_command))
        }
        Ok(repo) => {
            checkup.ok("workspace.json", "workspace.json is valid".into());
            if let Some(repo) = repo.filter(|repo| !repo.is_dir()) {
                checkup.flag(
                    Severity::Warn,
                    "repo_path",
                    format!("the repository {} does not exist", repo.display()),
                    "correct repo_path in workspace.json",
                );
            }
        }
    }
}

/// Says nothing of a project that has neither claims nor a Chief.
pub fn ownership(checkup: &mut Checkup, project: &Project) -> Result<()> {
    match claims::list(project, checkup.now) {
        Ok(claims) if claims.is_empty() => {}
        Ok(claims) => checkup.ok("claims", count(claims.len(), "live claim")),
        Err(error) => checkup.failed("claims", error, ""),
    }
    match chief::status(project, checkup.now) {
        Ok(lease) if lease.epoch == 0 => {}
        Ok(lease) => checkup.ok("chief", format!("the Chief lease is {}, in epoch {}", lease.state, lease.epoch)),
        Err(error) => checkup.failed("chief", error, ""),
    }
    Ok(())
}

pub fn schemas(checkup: &mut Checkup, project: &Project, agents: &[Agent]) -> Result<()> {
    let files = WalkDir::new(project.packets_dir()).sort_by_file_name().into_iter().flatten();
    let packets: Vec<_> = files
        .filter(|file| {
            file.file_name().to_str().is_some_and(|name| !name.starts_with('.') && store::is_yaml_name(name))
        })
        .collect();
    for packet in &packets {
        let parsed = store::require(packet.path()).and_then(|file| {
            yaml::parse(&file.bytes).map_err(|error| crate::base::error::Error::from(error).in_file(packet.path()))
        });
        if let Err(error) = parsed {
            checkup.failed("packets-yaml", error, "mend that file");
        }
    }
    if checkup.findings.is_empty() && !packets.is_empty() {
        checkup.ok("packets-yaml", format!("the YAML of {} is valid", count(packets.len(), "packet")));
    }
    for agent in agents {
        if let Err(error) = Identity::of_card(agent) {
            checkup.failed(format!("{}/agent_card.yaml", agent.name), error, "mend that file");
        }
    }
    Ok(())
}

/// When the agent's status file was last updated, if it has one.
fn last_update(agent: &Agent) -> Result<Option<Time>> {
    let Some(status) = Status::read(agent)? else { return Ok(None) };
    if Runtime::named(&status.runtime).is_none() {
        return Err(fail!("runtime: {:?} is not one of {}", &*status.runtime, text::list(Runtime::KNOWN)));
    }
    status.updated().map(Some)
}

pub fn status(checkup: &mut Checkup, agent: &Agent) -> Result<()> {
    let (name, now) = (format!("{}/status.yaml", agent.name), checkup.now);
    // Only an agent's own session writes that file.
    let reports_status = !card::is_person(agent) && !super::fleet::is_workers(agent);
    match last_update(agent) {
        Err(error) => checkup.failed(
            &name,
            error.in_file(&agent.status_file()),
            format!("mend that file, or remove it and {}", checkup.fix_command),
        ),
        Ok(_) if !reports_status => {}
        Ok(None) => checkup.repairable(Severity::Warn, &name, format!("{name} is missing"), || {
            let status = Status::new(&Runtime::of_agent(agent).unwrap_or(Runtime::UNKNOWN).facts(), now);
            store::create(&agent.status_file(), yaml::to_string(&status).as_bytes(), Access::Shared)
                .map(|_| format!("Created {name}"))
        }),
        Ok(Some(updated)) if now.seconds_since(updated) > STALE_STATUS_SECONDS => {
            let problem = format!("{name} was last updated {} ago", updated.age(now));
            checkup.repairable(Severity::Warn, &name, problem, || {
                status::touch(agent, now).map(|()| format!("Refreshed {name}"))
            });
        }
        Ok(Some(_)) => checkup.ok(&name, format!("{name} is valid and recent")),
    }
    Ok(())
}
