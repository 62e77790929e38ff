//! What an adapter must tell, and the neutral terms in which it does.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::edits::Edits;
use crate::{env::Env, error::Result, word::words};

words! {
    pub enum Capability {
        Headless = "headless", McpTools = "mcp_tools", ShellAccess = "shell_access", GitOps = "git_ops",
        GithubCli = "github_cli", Subagents = "subagents", ParallelTeams = "parallel_teams", WebSearch = "web_search",
        Browser = "browser", SessionMemory = "session_memory", Notifications = "notifications",
        AsyncTasks = "async_tasks", ImageGeneration = "image_generation",
    }
}

/// The agent that a repository is being set up for.
pub struct Site<'a> {
    pub project: &'a str,
    pub agent: &'a str,
    pub home: &'a Path,
}

pub trait Adapter {
    /// Variables that it sets for the commands that it runs.
    fn markers(&self) -> &'static [&'static str];

    fn capabilities(&self) -> &'static [Capability];

    /// The variable in which it tells its hooks where the session began.
    fn folder_variable(&self) -> Option<&'static str> {
        None
    }

    /// The variable that names its model.
    fn model_variable(&self) -> Option<&'static str> {
        None
    }

    /// Whether it writes its own status file when a session starts.
    fn reports_status(&self) -> bool {
        false
    }

    /// A file of its own that is no part of any task's work.
    fn is_scratch(&self, _real: &Path) -> bool {
        false
    }

    /// A file that can turn its hooks off.
    fn is_settings(&self, _path: &Path) -> bool {
        false
    }

    /// Plans its instructions and hooks.
    fn install(&self, edits: &mut Edits, site: Option<&Site>, env: &Env);

    /// Plans the registration of `oacp mcp` with these arguments, or with none its removal.
    fn register_server(&self, edits: &mut Edits, arguments: Option<Vec<String>>);

    /// Plans the hooks that announce mail, or their removal. Returns false if it has none.
    fn announce(&self, _edits: &mut Edits, _site: Option<&Site>, _wanted: bool) -> bool {
        false
    }

    /// What a person must do before it uses what was installed.
    fn next_step(&self) -> Option<&'static str> {
        None
    }

    fn tool_hook(&self) -> Option<&'static dyn ToolHook> {
        None
    }
}

/// The hook that a runtime calls before each tool.
pub trait ToolHook: Sync {
    fn decode(&self, payload: &[u8], env: &Env) -> Result<ToolCall>;

    /// `None` is no output.
    fn encode(&self, verdict: &Verdict) -> Option<Value>;

    /// Whether the hook will run in a working tree, and why or why not.
    fn is_registered(&self, tree: &Path, env: &Env) -> Result<(bool, String)>;
}

/// A tool call of any runtime.
#[derive(Debug)]
pub struct ToolCall {
    pub session_id: Option<String>,
    pub cwd: Option<PathBuf>,
    /// The runtime's own name for the tool.
    pub name: String,
    pub tool: Result<Tool>,
}

#[derive(Debug, Clone)]
pub enum Tool {
    /// `tmpdir` is what `$TMPDIR` will be, where that is known.
    Shell {
        command: String,
        tmpdir: Option<String>,
    },
    Edit(FileEdit),
    /// It changes nothing that we can see.
    Other,
}

#[derive(Debug, Clone)]
pub struct FileEdit {
    pub path: PathBuf,
    /// The whole new text, or else one piece and what takes its place.
    pub content: Option<String>,
    pub replacement: Option<(String, String)>,
}

/// Verdicts combine by `max`. There is no "allow": the hook can only narrow what a runtime permits.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Silent,
    Ask(String),
    Deny(String),
}

/// A point in a session at which a hook may speak to the model.
#[derive(Debug, Default)]
pub struct SessionEvent {
    pub session_id: Option<String>,
    pub cwd: Option<PathBuf>,
    pub model: Option<String>,
    /// It comes from a subagent, which shares its parent's session.
    pub is_subagent: bool,
    pub moment: Moment,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Moment {
    /// Text can be added to the model's context, at the event of this name.
    Context(String),
    /// The turn is ending, and can be made to go on.
    Stop,
    #[default]
    Other,
}

impl Verdict {
    /// `ask` or `deny`, and why.
    pub fn objection(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Silent => None,
            Self::Ask(why) => Some(("ask", why)),
            Self::Deny(why) => Some(("deny", why)),
        }
    }
}
