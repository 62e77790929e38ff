//! An adapter is what makes a runtime call our hook. Enforcement is claimed only where one is found.

use serde::Serialize;

use crate::{
    env::Env,
    error::Result,
    runtime::{HOOK_PROGRAM, Runtime, ToolHook},
    store,
    word::words,
    workspace::{Agent, card::Identity, scaffold::Manifest, trees},
};

words! {
    pub enum AdapterState { Resolved = "resolved", Unsupported = "unsupported", Missing = "expected_missing", Failed = "failed" }
}

#[derive(Debug, Clone, Serialize)]
pub struct Adapter {
    pub runtime: Option<Runtime>,
    pub state: AdapterState,
    pub console: Option<&'static str>,
    pub detail: String,
}

impl Adapter {
    pub fn detect(agent: &Agent, env: &Env) -> Self {
        let runtime = Identity::of_card(agent).ok().and_then(|card| card.runtime());
        let (state, detail) = match runtime {
            None | Some(Runtime::Unknown) => {
                (AdapterState::Failed, format!("{} does not name a runtime", agent.card_file().display()))
            }
            Some(runtime) => match runtime.tool_hook() {
                Some(hook) => follow(hook, agent, env).unwrap_or_else(|error| (AdapterState::Failed, error.message)),
                None => (AdapterState::Unsupported, format!("{runtime} has no tool-call hook")),
            },
        };
        Self { runtime, state, console: runtime.and_then(Runtime::tool_hook).map(|_| HOOK_PROGRAM), detail }
    }

    /// Whether set-up could have the envelope enforced. An agent with no card may still show, by
    /// its status file or its name, that its runtime has no hook.
    pub fn wants_set_up(&self, agent: &Agent) -> bool {
        matches!(self.state, AdapterState::Missing | AdapterState::Failed)
            && Identity::guess(agent)
                .runtime()
                .is_none_or(|known| known == Runtime::Unknown || known.tool_hook().is_some())
    }

    /// `None` where the envelope is enforced.
    pub fn why_unenforced(&self) -> Option<&'static str> {
        match self.state {
            AdapterState::Resolved => None,
            AdapterState::Unsupported => Some("adapter_unsupported"),
            AdapterState::Missing => Some("adapter_expected_missing"),
            AdapterState::Failed => Some("adapter_detection_failed"),
        }
    }
}

/// Follows the chain from the project to its repository, the registration, and the program.
fn follow(hook: &dyn ToolHook, agent: &Agent, env: &Env) -> Result<(AdapterState, String)> {
    store::require(&agent.project.manifest())?;
    let Some(repo) = Manifest::repo_of(&agent.project)? else {
        return Ok((AdapterState::Missing, "the project has no repo_path".into()));
    };
    let (runs, detail) = hook.is_registered(&trees::working_tree(agent, repo), env)?;
    Ok((if runs { AdapterState::Resolved } else { AdapterState::Missing }, detail))
}
