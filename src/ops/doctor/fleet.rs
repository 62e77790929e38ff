//! Whether the worker can do the project's tasks: each agent's runtime and login, the repository, and the check.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use super::checkup::{Checkup, Severity};
use crate::{
    base::{
        env::Env,
        error::{Error, Result},
        store::{self, Guarded, Lock},
        text::{self, shell_word},
    },
    fleet::{
        review::{
            blame::{BaseCheck, BaseHealth},
            repository::Repository,
        },
        run::runner::Runner,
        sandbox::choice,
    },
    ops::setup::preset,
    protocol::{
        config::project::ProjectSettings,
        settings::CHECK,
        workspace::{Agent, Project, card, trees},
    },
};

/// How long the check gets without `--check`.
const PATIENCE: Duration = Duration::from_secs(10);

/// Whether it is the worker that runs the agent, and no session that a person opens.
pub fn is_workers(agent: &Agent) -> bool {
    !card::is_person(agent) && !trees::is_set_up(agent) && (agent.worker_lock().exists() || preset::is_fit(agent))
}

fn is_held(lock: &Path) -> bool {
    lock.exists() && !matches!(Lock::if_free(Guarded::Presence, lock), Ok(Some(_)))
}

/// Such a worker finds out by itself whether the base branch passes.
fn is_worker_busy(project: &Project) -> Result<bool> {
    let mut locks = vec![project.base_check_lock()];
    for folder in project.agents()?.iter().map(Agent::working_dir) {
        locks.extend(store::list(&folder)?.iter().map(|file| file.path(&folder)));
    }
    Ok(locks.iter().any(|lock| is_held(lock)))
}

fn warn(checkup: &mut Checkup, name: &str, message: String, error: Error) {
    checkup.flag(Severity::Warn, name, format!("{message}: {error}"), error.hint.unwrap_or_default());
}

pub fn runtime(checkup: &mut Checkup, agent: &Agent, settings: &ProjectSettings, env: &Env) -> Result<()> {
    let name = format!("{}/runtime", agent.name);
    let runner = match Runner::of(agent, None, env) {
        Ok(runner) => runner,
        Err(error) => {
            warn(checkup, &name, format!("{} cannot be run", agent.name), error);
            return Ok(());
        }
    };
    // Outside a sandbox, a client may also find its login in the system's store of keys.
    let client = if choice::is_off(settings) { None } else { runner.driver().client() };
    match client.map(|client| client.missing_login(env)).transpose() {
        Ok(Some(Some(cure))) => {
            let message = format!("{} has no login or key that a run of {} could use", runner.command(), agent.name);
            checkup.flag(Severity::Warn, name, message, cure);
        }
        Ok(_) => checkup.ok(name, format!("{} is run by `{}`", agent.name, runner.command())),
        Err(error) => warn(checkup, &name, format!("the login of {} cannot be read", agent.name), error),
    }
    Ok(())
}

/// Runs the check on the base branch, unless its result is on record. `is_patient` waits for as long as that takes.
pub fn base(
    checkup: &mut Checkup,
    project: &Project,
    settings: &ProjectSettings,
    is_patient: bool,
    env: &Env,
) -> Result<()> {
    let flag = format!("--project {}", shell_word(&project.name));
    let opened = Repository::of(project, settings).and_then(|repository| Ok((repository.tips()?.newest, repository)));
    let (commit, repository) = match opened {
        Ok(opened) => opened,
        Err(error) => {
            warn(checkup, "repository", "no task can start".into(), error);
            return Ok(());
        }
    };
    let base = &repository.base;
    checkup.ok("repository", format!("work starts from the branch {base}"));
    let Some(command) = settings.get(&CHECK) else {
        let hint = format!("run `oacp config suggest {flag}`");
        checkup.flag(Severity::Skip, "check", "the project has no check, so work is done untested".into(), hint);
        return Ok(());
    };
    let began = Instant::now();
    let may_continue = || is_patient || began.elapsed() < PATIENCE;
    let base_check = BaseCheck { project, settings, repository: &repository, task: None, may_continue: &may_continue };
    let health = match base_check.on_record(&commit, &command)? {
        _ if is_patient => base_check.look_at(&commit, &command),
        BaseHealth::Unknown if !env.is_an_agents() && !is_worker_busy(project)? => {
            base_check.look_at(&commit, &command)
        }
        known => Ok(known),
    };
    match health {
        Ok(BaseHealth::Passes) => checkup.ok("check", format!("`{command}` passes on {base}")),
        Ok(BaseHealth::Fails(reason)) => {
            let hint =
                format!("mend the branch or project.prepare, or run `oacp config set project.check COMMAND {flag}`");
            checkup.flag(Severity::Warn, "check", text::first_line_and_tail(&reason, 300).replace('\n', " "), hint);
        }
        Ok(BaseHealth::Unknown) => {
            let hint = format!("`oacp doctor --check {flag}` waits for it");
            checkup.flag(
                Severity::Skip,
                "check",
                format!("it is not known yet whether `{command}` passes on {base}"),
                hint,
            );
        }
        Err(error) => warn(checkup, "check", "the check cannot be run".into(), error),
    }
    Ok(())
}
