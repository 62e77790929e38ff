//! An adapter is what makes a runtime call our hook. Enforcement is claimed only where one is found.

use std::path::PathBuf;

use serde::Serialize;

use crate::{
    env::Env,
    error::{Result, fail},
    runtime::{HOOK_PROGRAM, Registration, Runtime, launch::Registered},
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
        let (state, detail) = match runtime.filter(|runtime| *runtime != Runtime::Unknown) {
            None => (AdapterState::Failed, format!("{} does not name a runtime", agent.card_file().display())),
            Some(runtime) => follow(runtime, agent, env).unwrap_or_else(|error| (AdapterState::Failed, error.message)),
        };
        Self { runtime, state, console: (runtime == Some(Runtime::DEFAULT)).then_some(HOOK_PROGRAM), detail }
    }

    /// What the taker's own session has shown outweighs what the files say.
    pub fn with_seen(self, has_hook: Option<bool>, env: &Env) -> Self {
        let runtime = Runtime::of_session(env).or(self.runtime);
        match has_hook {
            Some(true) => Self {
                runtime,
                state: AdapterState::Resolved,
                detail: "the session's hook saw the take".into(),
                ..self
            },
            Some(false) if self.state == AdapterState::Resolved => {
                Self { state: AdapterState::Missing, detail: "no hook of this session has run yet".into(), ..self }
            }
            _ => self,
        }
    }

    /// Whether set-up could have the envelope enforced. An agent with no card may still show, by
    /// its status file or its name, that it needs none.
    pub fn wants_set_up(&self, agent: &Agent) -> bool {
        matches!(self.state, AdapterState::Missing | AdapterState::Failed)
            && Identity::guess(agent).runtime().is_none_or(|known| {
                known == Runtime::Unknown || known == Runtime::DEFAULT || self.state == AdapterState::Missing
            })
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

/// The agent's working tree, and the hook that is registered there.
pub fn registration(runtime: Runtime, agent: &Agent, env: &Env) -> Result<Option<(PathBuf, Option<Registration>)>> {
    let (Some(hook), Some(repo)) = (runtime.tool_hook(), Manifest::repo_of(&agent.project)?) else { return Ok(None) };
    let tree = trees::working_tree(agent, repo);
    let mut registration = hook.registration(&tree, env)?;
    if let Some(Registration { command, file, obstacle: obstacle @ None }) = &mut registration {
        let missing = Registered::parse(command).and_then(|registered| registered.program(&tree, env).err());
        *obstacle = missing.map(|what| fail!("{} registers {what}", file.display()));
    }
    Ok(Some((tree, registration)))
}

/// Follows the chain from the project to its repository, the registration, and the program. The protocol expects a
/// hook only of Claude Code, and calls any other runtime without one unsupported.
fn follow(runtime: Runtime, agent: &Agent, env: &Env) -> Result<(AdapterState, String)> {
    let absent = if runtime == Runtime::DEFAULT { AdapterState::Missing } else { AdapterState::Unsupported };
    if absent == AdapterState::Missing {
        store::require(&agent.project.manifest())?;
    }
    Ok(match registration(runtime, agent, env)? {
        None if runtime.tool_hook().is_none() => (absent, format!("{runtime} has no tool-call hook")),
        None => (absent, "the project has no repo_path".into()),
        Some((tree, None)) => (absent, format!("the hook is not registered for {}", tree.display())),
        Some((_, Some(Registration { obstacle: Some(obstacle), .. }))) => (AdapterState::Missing, obstacle.message),
        Some((_, Some(Registration { file, .. }))) => {
            (AdapterState::Resolved, format!("the hook is registered in {}", file.display()))
        }
    })
}
