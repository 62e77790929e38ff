//! Codex CLI.

use serde_json::json;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::{
    adapter::{Adapter, Capability, Site},
    common::{self, GUIDE, SERVER},
    edits::Edits,
    settings::{Settings, launch},
};
use crate::{
    env::Env,
    error::{Result, fail},
    text::shell_word,
};

const HOOKS: &str = ".codex/hooks.json";
const START: &str = "oacp session-init --hook";
/// How much context it takes from a start-up hook.
pub const CONTEXT_LIMIT: usize = 2500;

pub struct Codex;

impl Adapter for Codex {
    fn markers(&self) -> &'static [&'static str] {
        &["CODEX_CI", "CODEX_SHELL", "CODEX_THREAD_ID"]
    }

    fn capabilities(&self) -> &'static [Capability] {
        use Capability::*;
        &[Headless, ShellAccess, GitOps, GithubCli, Subagents, WebSearch, SessionMemory]
    }

    fn model_variable(&self) -> Option<&'static str> {
        Some("CODEX_MODEL")
    }

    fn reports_status(&self) -> bool {
        true
    }

    fn install(&self, edits: &mut Edits, site: Option<&Site>, _: &Env) {
        edits.block("AGENTS.md", &format!("#{GUIDE}"));
        let place = site.map(|site| {
            format!(" --project {} --hub-dir {}", shell_word(site.project), shell_word(&site.home.to_string_lossy()))
        });
        let command = format!("{START} --pull-memory{}", place.unwrap_or_default());
        let handler =
            json!({ "type": "command", "command": command, "timeout": 60, "additionalContextLimit": CONTEXT_LIMIT });
        edits.edit(edits.repo.join(HOOKS), |old| {
            Settings::edit(old, |settings| {
                settings.register(
                    "SessionStart",
                    "^startup$",
                    handler,
                    |old| old.starts_with(START),
                    |old| old == command,
                )
            })
        });
    }

    fn register_server(&self, edits: &mut Edits, arguments: Option<Vec<String>>) {
        edits.edit(edits.repo.join(".codex/config.toml"), |old| in_toml(old, arguments));
    }

    fn announce(&self, edits: &mut Edits, site: Option<&Site>, wanted: bool) -> bool {
        common::announce(edits, HOOKS, &["SessionStart", "UserPromptSubmit", "Stop"], false, site, wanted);
        true
    }

    fn next_step(&self) -> Option<&'static str> {
        Some("Approve the hooks in Codex with /hooks.")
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
