//! Claude Code.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    adapter::{Adapter, Capability, FileEdit, Site, Tool, ToolCall, ToolHook, Verdict},
    common::{self, GUIDE, HOOK_PROGRAM, hook_program},
    edits::Edits,
    settings::Settings,
};
use crate::{
    env::Env,
    error::{Result, fail},
    store::{self, Change},
    yaml,
};

const SETTINGS: &str = ".claude/settings.json";
const EVENT: &str = "PreToolUse";
const MATCHER: &str = "Bash|Edit|Write|NotebookEdit";
const SCRATCH: [&str; 4] = ["/tmp/claude-", "/tmp/claude/", "/private/tmp/claude-", "/private/tmp/claude/"];
const PULL_HOOK: &str = ".claude/hooks/oacp-memory-pull.sh";
const PULL_SCRIPT: &str = "#!/bin/sh\n# Fetches shared memory when a session starts. It is silent until `oacp memory init` turns sync on.\ncommand -v oacp >/dev/null || exit 0\nexec oacp memory pull\n";

pub struct Claude;

impl Adapter for Claude {
    fn markers(&self) -> &'static [&'static str] {
        &["CLAUDECODE", "CLAUDE_CODE"]
    }

    fn capabilities(&self) -> &'static [Capability] {
        use Capability::*;
        &[
            Headless,
            McpTools,
            ShellAccess,
            GitOps,
            GithubCli,
            Subagents,
            ParallelTeams,
            WebSearch,
            SessionMemory,
            Notifications,
            AsyncTasks,
        ]
    }

    fn folder_variable(&self) -> Option<&'static str> {
        Some("CLAUDE_PROJECT_DIR")
    }

    fn is_scratch(&self, real: &Path) -> bool {
        SCRATCH.iter().any(|prefix| real.as_os_str().as_encoded_bytes().starts_with(prefix.as_bytes()))
    }

    fn is_settings(&self, path: &Path) -> bool {
        path.ends_with(SETTINGS) || path.ends_with(".claude/settings.local.json")
    }

    fn install(&self, edits: &mut Edits, site: Option<&Site>, env: &Env) {
        let name = site.map_or("oacp", |site| site.project);
        let front = |name: &str, description: &str| {
            format!("---\n{}---\n\n", yaml::to_string(&json!({ "name": name, "description": description })))
        };
        let role = front(name, "Works through this project's OACP inbox.")
            + "Use the oacp skill. Take each waiting message, do what it asks within its scope, and close it.\n";
        edits.plan.ensure_file(edits.repo.join(format!(".claude/agents/{name}.md")), role);
        let purpose =
            "Exchange messages and tasks with other agents. Use it to check the inbox, or to ask another agent.";
        edits.guide(".claude/skills/oacp/SKILL.md", front("oacp", purpose) + GUIDE);
        edits.plan.ensure(edits.repo.join(PULL_HOOK), Change::Script(PULL_SCRIPT));
        // Where one file links to the other, Codex reads this block too, and it has no skill to turn to.
        if store::resolve(&edits.repo.join("CLAUDE.md")) == store::resolve(&edits.repo.join("AGENTS.md")) {
            edits.block("CLAUDE.md", &format!("#{GUIDE}"));
        } else {
            edits.block("CLAUDE.md", "## Other agents\n\nOther agents send you messages and tasks through `oacp`. Run `oacp inbox` when a session starts, and use the\noacp skill to handle them.\n");
        }
        let command = if env.which(HOOK_PROGRAM).is_some() { HOOK_PROGRAM } else { "oacp envelope hook" };
        edits.edit(edits.repo.join(SETTINGS), |old| {
            Settings::edit(old, |settings| {
                let runs = |command: &str| hook_program(command).is_some_and(|program| env.which(&program).is_some());
                let handler = json!({ "type": "command", "command": command, "timeout": 15 });
                settings.register(EVENT, MATCHER, handler, |old| hook_program(old).is_some(), runs)?;
                // Older set-ups pushed at the end of every session. Wrap-up does that now.
                settings.unregister("SessionEnd", |old| old == ".claude/hooks/oacp-memory-push.sh");
                let handler = json!({ "type": "command", "command": PULL_HOOK, "timeout": 30 });
                settings.register("SessionStart", "startup", handler, |old| old.contains(PULL_HOOK), |_| true)
            })
        });
    }

    fn register_server(&self, edits: &mut Edits, arguments: Option<Vec<String>>) {
        common::register_server(edits, ".mcp.json", arguments);
    }

    fn announce(&self, edits: &mut Edits, site: Option<&Site>, wanted: bool) -> bool {
        common::announce(
            edits,
            SETTINGS,
            &["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"],
            true,
            site,
            wanted,
        );
        true
    }

    fn tool_hook(&self) -> Option<&'static dyn ToolHook> {
        Some(&Self)
    }
}

#[derive(Deserialize)]
struct Payload {
    session_id: Option<String>,
    cwd: Option<PathBuf>,
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
}

#[derive(Deserialize)]
struct Shell {
    command: String,
    #[serde(default, rename = "dangerouslyDisableSandbox")]
    unsandboxed: bool,
}

#[derive(Deserialize)]
struct Edit {
    #[serde(alias = "notebook_path")]
    file_path: PathBuf,
    content: Option<String>,
    old_string: Option<String>,
    new_string: Option<String>,
}

impl ToolHook for Claude {
    fn decode(&self, payload: &[u8], env: &Env) -> Result<ToolCall> {
        let Ok(object @ Value::Object(_)) = serde_json::from_slice(payload) else {
            return Err(fail!("the payload is not a JSON object"));
        };
        let Payload { session_id, cwd, tool_name, tool_input } =
            Payload::deserialize(object).map_err(|error| fail!("the payload is not understood: {error}"))?;
        let tool = match &*tool_name {
            "Bash" => Shell::deserialize(tool_input).map(|Shell { command, unsandboxed }| Tool::Shell {
                command,
                tmpdir: env.var("CLAUDE_TMPDIR").filter(|_| !unsandboxed).map(Into::into),
            }),
            "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => Edit::deserialize(tool_input).map(|edit| {
                let replacement = edit.old_string.zip(edit.new_string);
                Tool::Edit(FileEdit { path: edit.file_path, content: edit.content, replacement })
            }),
            _ => Ok(Tool::Other),
        };
        let tool = tool.map_err(|error| fail!("the input of {tool_name} is not understood: {error}"));
        Ok(ToolCall { session_id: session_id.filter(|id| !id.is_empty()), cwd, name: tool_name, tool })
    }

    fn encode(&self, verdict: &Verdict) -> Option<Value> {
        let (decision, reason) = verdict.objection()?;
        let output =
            json!({ "hookEventName": EVENT, "permissionDecision": decision, "permissionDecisionReason": reason });
        Some(json!({ "hookSpecificOutput": output }))
    }

    fn is_registered(&self, tree: &Path, env: &Env) -> Result<(bool, String)> {
        let path = tree.join(SETTINGS);
        let settings: Value = store::read_json(&path)?.unwrap_or_else(|| json!({}));
        if !settings.is_object() {
            return Err(fail!("the file does not hold an object").in_file(&path));
        }
        let groups = settings["hooks"][EVENT].as_array().into_iter().flatten();
        let handlers = groups.flat_map(|group| group["hooks"].as_array()).flatten();
        let programs: Vec<_> = handlers.filter_map(|hook| hook_program(hook["command"].as_str()?)).collect();
        let path = path.display();
        Ok(match programs.iter().find(|program| env.which(program).is_some()) {
            _ if settings["disableAllHooks"] == true => (false, format!("{path} sets disableAllHooks")),
            Some(program) => (true, format!("{program} is on PATH, and registered in {path}")),
            None if programs.is_empty() => (false, format!("the hook is not registered in {path}")),
            None => (false, format!("{path} registers {}, which is not on PATH", programs[0])),
        })
    }
}
