//! Whether an agent's runtime will call our hook, as far as its files tell.

use std::path::PathBuf;

use super::{HOOK_PROGRAM, Registration, Runtime, launch::Registered};
use crate::{
    base::{
        env::Env,
        error::{Error, Result, fail},
        store,
    },
    guard::envelope::enforcer::{Enforcer, EnforcerState},
    protocol::workspace::{Agent, card::Identity, scaffold::Manifest, trees},
};

struct Finding {
    state: EnforcerState,
    detail: String,
    /// Given where `setup` is not the cure.
    cure: Option<String>,
}

impl Finding {
    fn new(state: EnforcerState, detail: String) -> Self {
        Self { state, detail, cure: None }
    }

    fn of_error(state: EnforcerState, error: Error) -> Self {
        Self { state, detail: error.message, cure: error.hint }
    }
}

pub fn detect(agent: &Agent, env: &Env) -> Enforcer {
    let named = Identity::of_card(agent).ok().and_then(|card| card.runtime());
    let runtime = named.as_ref().and_then(Runtime::named);
    let set_up = match runtime.filter(|runtime| *runtime != Runtime::UNKNOWN) {
        Some(runtime) => format!("`oacp setup {runtime} {}` mends that", agent.flags()),
        None => "`oacp setup RUNTIME` mends that".into(),
    };
    let Finding { state, detail, cure } = match runtime {
        Some(runtime) if runtime != Runtime::UNKNOWN => {
            follow(runtime, agent, env).unwrap_or_else(|error| Finding::of_error(EnforcerState::Failed, error))
        }
        _ => Finding::new(EnforcerState::Failed, format!("{} does not name a runtime", agent.card_file().display())),
    };
    let may_be_default = |known: Runtime| known == Runtime::UNKNOWN || known == Runtime::DEFAULT;
    Enforcer {
        runtime: runtime.map(Runtime::name),
        state,
        console: (runtime == Some(Runtime::DEFAULT)).then_some(HOOK_PROGRAM),
        detail,
        cure: cure.unwrap_or(set_up),
        is_expected: state == EnforcerState::Failed && Runtime::of_agent(agent).is_none_or(may_be_default),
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
fn follow(runtime: Runtime, agent: &Agent, env: &Env) -> Result<Finding> {
    let absent = if runtime == Runtime::DEFAULT { EnforcerState::Missing } else { EnforcerState::Unsupported };
    if absent == EnforcerState::Missing {
        store::require(&agent.project.manifest())?;
    }
    Ok(match registration(runtime, agent, env)? {
        None if runtime.tool_hook().is_none() => Finding::new(absent, format!("{runtime} has no tool-call hook")),
        None => Finding::new(absent, "the project has no repo_path".into()),
        Some((tree, None)) => Finding::new(absent, format!("the hook is not registered for {}", tree.display())),
        Some((_, Some(Registration { obstacle: Some(obstacle), .. }))) => {
            Finding::of_error(EnforcerState::Missing, obstacle)
        }
        Some((_, Some(Registration { file, .. }))) => {
            Finding::new(EnforcerState::Resolved, format!("the hook is registered in {}", file.display()))
        }
    })
}
