//! An adapter is what makes a runtime call our hook. Enforcement is claimed only where one is found.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use crate::{
    error::{Result, fail},
    shell::script::{Known, Script},
    store,
    word::words,
    workspace::{Agent, Env, Runtime, card::Identity, scaffold::Manifest, trees},
};

/// Run under this name, the binary is `oacp envelope hook`.
pub const HOOK_PROGRAM: &str = "oacp-envelope-hook";
pub const HOOK_EVENT: &str = "PreToolUse";
pub const HOOK_MATCHER: &str = "Bash|Edit|Write|NotebookEdit";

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

pub fn claude_settings(repo: &Path) -> PathBuf {
    repo.join(".claude/settings.json")
}

/// The program that a registered command runs, if the command is our hook.
pub fn hook_program(command: &str) -> Option<String> {
    let script = Script::parse(command, Known::default()).ok()?;
    let words: Vec<_> = script.commands().next()?.words.iter().map(|word| word.text.as_str()).collect();
    let (program, rest) = words.split_first()?;
    (Path::new(program).ends_with(HOOK_PROGRAM)
        || (Path::new(program).ends_with("oacp") && rest.starts_with(&["envelope", "hook"])))
    .then(|| program.to_string())
}

impl Adapter {
    pub fn detect(agent: &Agent, env: &Env) -> Self {
        let runtime = Identity::of_card(agent).ok().and_then(|card| card.runtime());
        let (state, detail) = match runtime {
            Some(Runtime::Claude) => claude(agent, env).unwrap_or_else(|error| (AdapterState::Failed, error.message)),
            None | Some(Runtime::Unknown) => {
                (AdapterState::Failed, format!("{} does not name a runtime", agent.card_file().display()))
            }
            Some(other) => (AdapterState::Unsupported, format!("{other} has no tool-call hook")),
        };
        Self { runtime, state, console: (runtime == Some(Runtime::Claude)).then_some(HOOK_PROGRAM), detail }
    }

    /// Whether set-up could have the envelope enforced. An agent with no card may still show, by
    /// its status file or its name, that its runtime has no hook.
    pub fn wants_set_up(&self, agent: &Agent) -> bool {
        matches!(self.state, AdapterState::Missing | AdapterState::Failed)
            && matches!(Identity::guess(agent).runtime(), None | Some(Runtime::Unknown | Runtime::Claude))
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
fn claude(agent: &Agent, env: &Env) -> Result<(AdapterState, String)> {
    store::require(&agent.project.manifest())?;
    let Some(repo) = Manifest::repo_of(&agent.project)? else {
        return Ok((AdapterState::Missing, "the project has no repo_path".into()));
    };
    let path = claude_settings(&trees::working_tree(agent, repo));
    let settings: Value = store::read_json(&path)?.unwrap_or_else(|| serde_json::json!({}));
    if !settings.is_object() {
        return Err(fail!("the file does not hold an object").in_file(&path));
    }
    let groups = settings["hooks"][HOOK_EVENT].as_array().into_iter().flatten();
    let programs: Vec<_> = groups
        .flat_map(|group| group["hooks"].as_array())
        .flatten()
        .filter_map(|hook| hook_program(hook["command"].as_str()?))
        .collect();
    Ok(match programs.iter().find(|program| env.which(program).is_some()) {
        _ if settings["disableAllHooks"] == true => {
            (AdapterState::Missing, format!("{} sets disableAllHooks", path.display()))
        }
        Some(program) => {
            (AdapterState::Resolved, format!("{program} is on PATH, and registered in {}", path.display()))
        }
        None if programs.is_empty() => {
            (AdapterState::Missing, format!("the hook is not registered in {}", path.display()))
        }
        None => (AdapterState::Missing, format!("{} registers {}, which is not on PATH", path.display(), programs[0])),
    })
}
