//! The runtimes that have an adapter, and what is asked of them all.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{
    adapter::{Adapter, ToolHook},
    claude::Claude,
    codex::Codex,
    cursor::Cursor,
    gemini::Gemini,
    launch,
};
use crate::{
    env::Env,
    word::{Word, words},
};

words! {
    /// The program, or the person, behind an agent.
    pub enum Runtime { Claude = "claude", Codex = "codex", Cursor = "cursor", Gemini = "gemini", Human = "human", Unknown = "unknown" }
}

impl Runtime {
    pub const PROGRAMS: &[Self] = &[Self::Claude, Self::Codex, Self::Cursor, Self::Gemini];
    pub const KNOWN: &[Self] = &[Self::Claude, Self::Codex, Self::Cursor, Self::Gemini, Self::Human];
    /// The one that runs a hook which names none, as oacp-cli's hook is Claude Code's.
    pub const DEFAULT: Self = Self::Claude;
    /// The one that `session-init` reports for.
    pub const SESSION_INIT: Self = Self::Codex;

    pub fn adapter(self) -> Option<&'static dyn Adapter> {
        match self {
            Self::Claude => Some(&Claude),
            Self::Codex => Some(&Codex),
            Self::Cursor => Some(&Cursor),
            Self::Gemini => Some(&Gemini),
            Self::Human | Self::Unknown => None,
        }
    }

    pub fn tool_hook(self) -> Option<&'static dyn ToolHook> {
        self.adapter()?.tool_hook()
    }

    /// The one that sent a hook's payload: Cursor, for one, runs the hooks of Claude Code.
    pub fn of_payload(payload: &Value) -> Option<Self> {
        Self::PROGRAMS
            .iter()
            .copied()
            .find(|runtime| runtime.adapter().is_some_and(|adapter| adapter.has_sent(payload)))
    }

    /// The environment of a hook or server that set-up registered for this runtime.
    pub fn registered(self, env: &Env) -> Env {
        let mut env = env.clone().with("OACP_RUNTIME", self.as_str());
        env.is_registered = true;
        env
    }

    /// The one that `OACP_RUNTIME` names, or else that runs this command. One runtime may be started from another,
    /// and inherit its variables, so the likelier inner one goes first.
    pub fn of_session(env: &Env) -> Option<Self> {
        let is_marked = |runtime: &Self| {
            runtime.adapter().is_some_and(|adapter| adapter.markers().iter().any(|name| env.var(name).is_some()))
        };
        let named = env.var("OACP_RUNTIME").and_then(|name| Self::parse(&name.to_lowercase()));
        named.or_else(|| [Self::Codex, Self::Claude, Self::Gemini, Self::Cursor].into_iter().find(is_marked))
    }
}

fn adapters() -> impl Iterator<Item = &'static dyn Adapter> {
    Runtime::PROGRAMS.iter().filter_map(|runtime| runtime.adapter())
}

/// Where the session began, if its runtime says.
pub fn session_folder(env: &Env) -> Option<PathBuf> {
    match Runtime::of_session(env).filter(|_| env.is_registered) {
        // One that has no variable for it starts its hooks there, and may have inherited another's.
        Some(runtime) => runtime
            .adapter()?
            .folder_variable()
            .map_or(std::env::current_dir().ok(), |name| Some(env.path(env.var(name)?))),
        None => adapters().find_map(|adapter| env.var(adapter.folder_variable()?)).map(|folder| env.path(folder)),
    }
}

/// Whether a real session of a runtime runs this command, and not a person's shell or a script.
pub fn is_in_session(env: &Env) -> bool {
    env.is_registered || session_value(env).is_some()
}

fn session_value(env: &Env) -> Option<&str> {
    env.var(Runtime::of_session(env)?.adapter()?.session_variable()?)
}

/// The id of the session that runs this command, if its runtime tells.
pub fn session_id(env: &Env) -> Option<&str> {
    session_value(env).filter(|value| *value != "1")
}

pub fn is_scratch(real: &Path, env: &Env) -> bool {
    adapters().any(|adapter| adapter.is_scratch(real, env))
}

pub fn is_settings(path: &Path, env: &Env) -> bool {
    launch::is_link(path) || adapters().any(|adapter| adapter.is_settings(path, env))
}

/// The variables by which a command is taken to run in a session.
pub fn session_variables() -> impl Iterator<Item = &'static str> {
    let own = |adapter: &'static dyn Adapter| {
        adapter.markers().iter().copied().chain(adapter.session_variable()).chain(adapter.folder_variable())
    };
    adapters().flat_map(own).chain(["OACP_RUNTIME"])
}
