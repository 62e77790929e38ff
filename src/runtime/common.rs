//! What several runtimes do alike, having followed Claude Code's format.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    adapter::{Moment, SessionEvent, Site},
    edits::Edits,
    settings::Settings,
};
use crate::{
    error::{Result, fail},
    shell::script::{Known, Script},
    text::shell_word,
};

/// All that an agent needs to know.
pub const GUIDE: &str = include_str!("guide.md");
/// Run under this name, the binary is `oacp envelope hook`.
pub const HOOK_PROGRAM: &str = "oacp-envelope-hook";
pub const SERVER: &str = "oacp";
const ANNOUNCE: &str = "oacp announce";
/// A little more than `announce --wait` lasts.
const WAITER_SECONDS: u64 = 8 * 3600 + 60;

impl Site<'_> {
    /// A runtime may start our commands with few variables and in another folder, so these name everything.
    pub fn flags(&self) -> Vec<String> {
        let home = self.home.to_string_lossy();
        ["--project", self.project, "--agent", self.agent, "--oacp-dir", &home].map(String::from).into()
    }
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

pub fn session_event(payload: &[u8]) -> Result<SessionEvent> {
    #[derive(Deserialize)]
    struct Payload {
        session_id: Option<String>,
        agent_id: Option<String>,
        cwd: Option<PathBuf>,
        model: Option<Value>,
        hook_event_name: Option<String>,
        stop_hook_active: Option<bool>,
    }
    let Payload { session_id, agent_id, cwd, model, hook_event_name, stop_hook_active } =
        serde_json::from_slice(payload).map_err(|error| fail!("the hook's payload is not understood: {error}"))?;
    let moment = match hook_event_name.as_deref() {
        Some(name @ ("SessionStart" | "UserPromptSubmit" | "PostToolUse")) => Moment::Context(name.into()),
        Some("Stop") if stop_hook_active != Some(true) => Moment::Stop,
        _ => Moment::Other,
    };
    let model = model.and_then(|model| model.as_str().map(Into::into));
    Ok(SessionEvent { session_id, cwd, model, is_subagent: agent_id.is_some(), moment })
}

/// Adds text to the model's context, and shows the user a note.
pub fn context_answer(event: &str, text: &str, note: Option<String>) -> Value {
    let mut answer = json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } });
    if let Some(note) = note {
        answer["systemMessage"] = note.into();
    }
    answer
}

/// Has the turn go on, with this text.
pub fn stop_answer(text: &str) -> Value {
    json!({ "decision": "block", "reason": text })
}

pub fn register_server(edits: &mut Edits, file: &str, arguments: Option<Vec<String>>) {
    let by_hand = arguments.as_ref().map(|arguments| {
        let entry = json!({ SERVER: { "command": "oacp", "args": arguments } });
        format!(". To register the server by hand, add {entry} to mcpServers")
    });
    edits.edit(edits.repo.join(file), |old| {
        Settings::edit(old, |settings| settings.server(SERVER, arguments))
            .map_err(|error| fail!("{error}{}", by_hand.unwrap_or_default()))
    });
}

/// With `waits`, also the hook that wakes an idle session.
pub fn announce(edits: &mut Edits, file: &str, events: &[&str], waits: bool, site: Option<&Site>, wanted: bool) {
    let flags: String = site.into_iter().flat_map(Site::flags).map(|word| format!(" {}", shell_word(&word))).collect();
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
        if wanted && waits {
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
    edits.edit(edits.repo.join(file), |old| Settings::edit(old, change));
}
