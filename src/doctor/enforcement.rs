//! Checks each link between an envelope and the hook that enforces it.

use super::checkup::{Checkup, Severity};
use crate::{
    env::Env,
    envelope::{adapter::Adapter, state::Envelope},
    error::Result,
    store,
    text::shell_word,
    trust::{policy, scripts},
    workspace::{Agent, card::Identity, scaffold::Manifest, trees},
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
    let Some(runtime) = Identity::guess(agent).runtime().filter(|runtime| runtime.tool_hook().is_some()) else {
        return Ok(());
    };
    let hint = format!("in the repository, run `oacp setup {runtime} {}`", agent.flags());
    let Some(repo) = Manifest::repo_of(&agent.project).ok().flatten() else {
        let severity = if agent.envelope_file().exists() { Severity::Warn } else { Severity::Skip };
        checkup.flag(
            severity,
            name("hook"),
            format!("the project has no repo_path, so no hook enforces the envelopes of {}", agent.name),
            hint,
        );
        return Ok(());
    };
    let (repo, adapter) = (trees::working_tree(agent, repo), Adapter::detect(agent, env));
    // As the hook will look for it: from the repository, with none of this shell's settings.
    let marked = Env::bare(repo.clone())
        .marked_project()
        .filter(|marked| store::resolve(&marked.root) == store::resolve(&agent.project.root));
    let broken = adapter.why_unenforced().map(|_| adapter.detail.clone());
    let broken = broken.or_else(|| {
        marked.is_none().then(|| format!("{} has no .oacp marker that leads to this project", repo.display()))
    });
    match broken {
        Some(link) => checkup.flag(
            Severity::Warn,
            name("hook"),
            format!("the envelopes of {} are not enforced: {link}", agent.name),
            hint,
        ),
        None => checkup.ok(name("hook"), format!("the envelopes of {} are enforced: {}", agent.name, adapter.detail)),
    }
    Ok(())
}
