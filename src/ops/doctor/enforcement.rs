//! Checks each link between an envelope and the hook that enforces it.

use std::{path::Path, time::Duration};

use super::checkup::{Checkup, Severity};
use crate::{
    base::{
        env::Env,
        error::{Error, Result, fail},
        process::{self, BriefLimits, ChildEnv, Confinement, ProcessSpec},
        store,
        text::shell_word,
    },
    guard::envelope::{
        session::DOCTORS_SESSION,
        state::{Envelope, EnvelopeFile},
    },
    protocol::{
        trust::{policy, scripts},
        workspace::{Agent, Project, scaffold::Manifest, trees},
    },
    runtime::{Registration, Runtime, enforcement, launch::Registered},
};

pub fn chain(checkup: &mut Checkup, agent: &Agent, env: &Env) -> Result<()> {
    let name = |link: &str| format!("{}/{link}", agent.name);
    if let Err(error) = Envelope::read(agent) {
        checkup.failed(
            name("envelope"),
            error,
            format!(
                "remove it with `oacp envelope clear --project {} --receiver {}`",
                shell_word(&agent.project.name),
                agent.name
            ),
        );
    }
    for script in policy::config_of(agent)
        .ok()
        .and_then(|config| scripts::pinned(&config).ok())
        .unwrap_or_default()
        .iter()
        .filter(|script| !script.is_current(env))
    {
        let hint = format!("read it, then run `oacp trust pin-script {} {}`", shell_word(&script.path), agent.flags());
        checkup.flag(
            Severity::Warn,
            name("trusted_scripts"),
            format!("{} is missing, or has changed since {} pinned it", script.path, agent.name),
            hint,
        );
    }
    // Only Claude Code is expected to have a hook before it has been set up, unless it is the worker that runs it.
    let is_expected = |runtime: &Runtime| {
        (*runtime == Runtime::DEFAULT && !agent.worker_lock().exists() && !super::fleet::is_workers(agent))
            || (trees::is_set_up(agent) && runtime.adapter().is_none_or(|adapter| adapter.registers_hook()))
    };
    if let Some(runtime) = Runtime::of_agent(agent).filter(is_expected) {
        hook(checkup, agent, runtime, env);
    }
    Ok(())
}

fn hook(checkup: &mut Checkup, agent: &Agent, runtime: Runtime, env: &Env) {
    let (name, set_up) =
        (format!("{}/hook", agent.name), format!("in the repository, run `oacp setup {runtime} {}`", agent.flags()));
    let Some(repo) = Manifest::repo_of(&agent.project).ok().flatten() else {
        let severity = if EnvelopeFile::may_exist(agent) { Severity::Warn } else { Severity::Skip };
        let message = format!("the project has no repo_path, so no hook enforces the envelopes of {}", agent.name);
        return checkup.flag(severity, name, message, set_up);
    };
    let tree = trees::working_tree(agent, repo);
    match prove(agent, runtime, &tree, env) {
        Ok(proof) => checkup.ok(name, format!("the envelopes of {} are enforced: {proof}", agent.name)),
        Err(Error { message, hint, .. }) => {
            let message = format!("the envelopes of {} are not enforced: {message}", agent.name);
            checkup.flag(Severity::Warn, name, message, hint.unwrap_or(set_up.clone()));
        }
    }
    if let Some(fault) = runtime.adapter().and_then(|adapter| adapter.sandbox_fault(&tree, &agent.project.root, env)) {
        checkup.flag(Severity::Warn, format!("{}/sandbox", agent.name), fault, set_up);
    }
}

/// Runs the registered hook on a call that it must object to.
fn prove(agent: &Agent, runtime: Runtime, tree: &Path, env: &Env) -> Result<String> {
    let adapter = enforcement::detect(agent, env);
    let registered = enforcement::registration(runtime, agent, env)?.and_then(|(_, registration)| registration);
    let (Registration { command, .. }, hook) = match registered.zip(runtime.tool_hook()) {
        Some((Registration { obstacle: Some(obstacle), .. }, _)) => return Err(obstacle),
        Some(found) if adapter.why_unenforced().is_none() => found,
        _ => return Err(Error::new(adapter.detail)),
    };
    // As the hook will look for it: from the repository, with none of this shell's settings.
    let marked = Env::bare(tree.to_owned()).marked_project();
    if marked.is_none_or(|marked| store::resolve(&marked.root) != store::resolve(&agent.project.root)) {
        return Err(fail!("{} has no .oacp marker that leads to this project", tree.display()));
    }
    if !Registered::parse(&command).is_some_and(|registered| registered.is_plain) {
        return Ok(format!("{}, but its command does more than ours, so it was not tried", adapter.detail));
    }
    let mut sample = hook.sample("oacp approve sample");
    (sample["session_id"], sample["cwd"]) = (DOCTORS_SESSION.into(), tree.to_string_lossy().into());
    let mut variables = ChildEnv::empty();
    for name in ["PATH", "HOME"] {
        if let Some(value) = env.var(name) {
            variables.set(name, value);
        }
    }
    let mut shell = ProcessSpec::shell(&command, tree, variables, Confinement::Trusted);
    shell.input = sample.to_string().into();
    let output = process::run(shell, BriefLimits::of_time(Duration::from_secs(15)))?;
    if String::from_utf8_lossy(&output.stdout).contains("[oacp-envelope]") {
        return Ok(format!("{}, and it stopped a sample call", adapter.detail));
    }
    Err(fail!("the registered hook, `{command}`, did not stop a sample call ({})", output.complaint()))
}

/// What the agents' own shells need: this program under its name, and a project that they can write in.
pub fn shell(checkup: &mut Checkup, project: &Project, agents: &[Agent], env: &Env) {
    if rustix::fs::access(&project.root, rustix::fs::Access::WRITE_OK).is_err() {
        let hint = "in a runtime's sandbox, run `oacp setup RUNTIME` outside it, and start it with leave to write; else check the folder's mode";
        checkup.flag(
            Severity::Warn,
            "writable",
            format!("{} is read-only here, so `take` and `send` cannot write", project.root.display()),
            hint,
        );
    }
    let Some(ours) = env.program().ok().filter(|_| agents.iter().any(trees::is_set_up)) else { return };
    let version = |path: &Path| {
        let mut program = ProcessSpec::new(path, Path::new("."), ChildEnv::of_this_process(), Confinement::Trusted);
        program.arg("--version");
        let output = process::run(program, BriefLimits::of_time(Duration::from_secs(10)));
        output.ok().map(|output| output.stdout)
    };
    let fault = match env.which("oacp") {
        None => "oacp is not on PATH".into(),
        Some(first) if first == ours || version(&first) == version(&ours) => return,
        Some(first) => format!("the oacp on PATH is {}, which is another program or version", first.display()),
    };
    let hint = format!("put {} first on the PATH that runtimes start with", ours.parent().unwrap_or(&ours).display());
    checkup.flag(Severity::Warn, "oacp", format!("{fault}, so the agents' own commands will fail"), hint);
}
