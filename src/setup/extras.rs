//! The parts of set-up that are asked for, and can be removed again: the MCP server, and the hooks
//! that announce mail.

use serde_json::json;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::{
    hooks::{Settings, launch},
    runtime::Setup,
};
use crate::{
    envelope::adapter,
    error::{Result, fail},
    workspace::{Agent, Runtime},
};

const SERVER: &str = "oacp";
const ANNOUNCE: &str = "oacp announce";
/// A little more than `announce --wait` lasts.
const WAITER_SECONDS: u64 = 8 * 3600 + 60;

/// A runtime may start these with few variables and in another folder, so they name everything.
fn place(agent: Option<&Agent>) -> Vec<String> {
    let flags = |agent: &Agent| {
        ["--project", &agent.project.name, "--agent", &agent.name, "--oacp-dir", &agent.home().root.to_string_lossy()]
            .map(String::from)
    };
    agent.into_iter().flat_map(flags).collect()
}

impl Setup {
    pub fn mcp(&mut self, runtime: Runtime, wanted: bool) {
        let args = wanted.then(|| [vec!["mcp".into()], place(self.agent.as_ref())].concat());
        let file = match runtime {
            Runtime::Codex => return self.edit(self.repo.join(".codex/config.toml"), |old| in_toml(old, args)),
            Runtime::Claude => ".mcp.json",
            Runtime::Cursor => ".cursor/mcp.json",
            _ => ".gemini/settings.json",
        };
        let by_hand = args.as_ref().map(|args| {
            format!(
                ". To register the server by hand, add {} to mcpServers",
                json!({ SERVER: { "command": "oacp", "args": args } })
            )
        });
        self.edit(self.repo.join(file), |old| {
            Settings::edit(old, |settings| settings.server(SERVER, args))
                .map_err(|error| fail!("{error}{}", by_hand.unwrap_or_default()))
        });
    }

    /// Returns false for a runtime whose hooks cannot announce.
    pub fn announce(&mut self, runtime: Runtime, wanted: bool) -> bool {
        let (file, events): (_, &[_]) = match runtime {
            Runtime::Claude => {
                (adapter::claude_settings(&self.repo), &["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"])
            }
            Runtime::Codex => (self.repo.join(".codex/hooks.json"), &["SessionStart", "UserPromptSubmit", "Stop"]),
            _ => return false,
        };
        let flags: String =
            place(self.agent.as_ref()).iter().map(|word| format!(" {}", crate::text::shell_word(word))).collect();
        let (command, waiter) = (format!("{ANNOUNCE}{flags}"), format!("{ANNOUNCE} --wait{flags}"));
        let is_ours = |old: &str| old.starts_with(ANNOUNCE);
        let change = |settings: &mut Settings| {
            for event in events {
                if wanted {
                    let handler = json!({ "type": "command", "command": command, "timeout": 10 });
                    settings.register(
                        event,
                        "",
                        handler,
                        |old| is_ours(old) && !old.contains(" --wait"),
                        |old| old == command,
                    )?;
                } else {
                    settings.unregister(event, is_ours);
                }
            }
            if wanted && runtime == Runtime::Claude {
                let handler =
                    json!({ "type": "command", "command": waiter, "asyncRewake": true, "timeout": WAITER_SECONDS });
                settings.register(
                    "Stop",
                    "",
                    handler,
                    |old| is_ours(old) && old.contains(" --wait"),
                    |old| old == waiter,
                )?;
            }
            Ok(())
        };
        self.edit(file, |old| Settings::edit(old, change));
        true
    }
}

/// Sets our server's arguments, or with none removes it. Comments and other keys are kept.
fn in_toml(old: &str, args: Option<Vec<String>>) -> Result<String> {
    let mut document: DocumentMut = old.parse().map_err(|error| fail!("invalid TOML: {error}"))?;
    let before = document.to_string();
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let not_a_table = || fail!("mcp_servers and its entries must be tables");
    let servers =
        document.entry("mcp_servers").or_insert(Item::Table(implicit)).as_table_like_mut().ok_or_else(not_a_table)?;
    match args {
        None => {
            // The comments above a table belong to it, though they may be about anything.
            let above =
                servers.remove(SERVER).and_then(|gone| Some(gone.as_table()?.decor().prefix()?.as_str()?.to_owned()));
            if let Some(comments) = above.filter(|above| above.contains('#')) {
                let trailing = document.trailing().as_str().unwrap_or_default();
                document.set_trailing(format!("{}\n{trailing}", comments.trim_end()));
            }
        }
        Some(args) => {
            if !servers.contains_key(SERVER) {
                servers.insert(SERVER, Item::Table(Table::new()));
            }
            let server = servers.get_mut(SERVER).and_then(Item::as_table_like_mut).ok_or_else(not_a_table)?;
            let old_command = server.get("command").and_then(Item::as_str);
            let old_args =
                server.get("args").and_then(Item::as_array).into_iter().flatten().filter_map(|arg| arg.as_str());
            let (command, args) = launch(old_command, old_args.collect(), args);
            if old_command != Some(&command) {
                server.insert("command", value(command));
            }
            let is_current = |old: &Array| old.iter().map(|arg| arg.as_str()).eq(args.iter().map(|arg| Some(&**arg)));
            if !server.get("args").and_then(Item::as_array).is_some_and(is_current) {
                server.insert("args", value(Array::from_iter(args)));
            }
        }
    }
    Ok(Some(document.to_string()).filter(|after| *after != before).unwrap_or_else(|| old.into()))
}
