//! Whose envelope applies, and what that receiver lets its agent do about it.

use crate::{
    env::Env,
    error::Result,
    runtime::Runtime,
    workspace::{Agent, Project, card, trees},
};

/// Whose envelope is meant: the agent named, else `OACP_ENVELOPE_RECEIVER`, else the one that
/// the environment or a card gives, else `claude`.
pub fn receiver(env: &Env, project: &Project, named: Option<&str>) -> Result<Agent> {
    if let Some(name) = named.or(env.var("OACP_ENVELOPE_RECEIVER")).or(env.named_agent()) {
        return Ok(project.agent(name.parse()?));
    }
    // A runtime need not set its marker for a hook.
    let runtime = Runtime::of_session(env).unwrap_or(Runtime::DEFAULT);
    let carded = card::agents_on(project, runtime)?;
    let default = project.agent(if env.is_registered { runtime } else { Runtime::DEFAULT }.to_string().parse()?);
    let uncarded = (!carded.contains(&default)).then_some(&default);
    let mut carded = trees::narrow(carded, env);
    let enveloped = carded.iter().chain(uncarded).find(|agent| agent.envelope_file().exists()).cloned();
    Ok(enveloped.or_else(|| carded.pop().filter(|_| carded.is_empty())).unwrap_or(default))
}

/// The receiver's setting that lets an agent run `done` and `release` on its own enveloped task.
pub const MAY_FINISH: &str = "envelope.agent_may_finish";

/// Where it is unset, set-up has allowed those commands, and nothing else has.
pub fn agent_may_finish(agent: &Agent, env: &Env) -> bool {
    crate::trust::policy::config_of(agent)
        .is_ok_and(|config| config.get(MAY_FINISH).map_or(env.is_registered, |value| value == true))
}
