//! The runtimes that have an adapter, and what is asked of them all.

use std::path::{Path, PathBuf};

use super::{
    adapter::{Adapter, ToolHook},
    claude::Claude,
    codex::Codex,
    cursor::Cursor,
    gemini::Gemini,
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
    adapters().find_map(|adapter| env.var(adapter.folder_variable()?)).map(|folder| env.path(folder))
}

pub fn is_scratch(real: &Path) -> bool {
    adapters().any(|adapter| adapter.is_scratch(real))
}

pub fn is_settings(path: &Path) -> bool {
    adapters().any(|adapter| adapter.is_settings(path))
}
