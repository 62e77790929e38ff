//! The `hooks` and `mcpServers` blocks of a runtime's JSON settings, which are the user's to keep.

use serde_json::{Value, json};

use crate::error::{Result, fail};

pub struct Settings {
    original: Value,
    value: Value,
}

impl Settings {
    /// The text that results from `change`. It is `text` itself if nothing changes.
    pub fn edit(text: &str, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<String> {
        let original = if text.trim().is_empty() {
            json!({})
        } else {
            serde_json::from_str(text).map_err(|error| fail!("invalid JSON: {error}"))?
        };
        let mut settings = Self { value: original.clone(), original };
        change(&mut settings)?;
        Ok(if settings.value == settings.original {
            text.into()
        } else {
            String::from_utf8_lossy(&crate::store::json(&settings.value)).into_owned()
        })
    }

    /// Sets an MCP server's arguments, or with none removes it. Its other keys are kept.
    pub fn server(&mut self, name: &str, args: Option<Vec<String>>) -> Result<()> {
        let Some(args) = args else {
            if self
                .value
                .get_mut("mcpServers")
                .and_then(|servers| servers.as_object_mut()?.shift_remove(name))
                .is_some()
            {
                self.drop_if_empty("", "mcpServers");
            }
            return Ok(());
        };
        let servers =
            self.value.as_object_mut().and_then(|top| top.entry("mcpServers").or_insert(json!({})).as_object_mut());
        let server = servers.and_then(|servers| servers.entry(name).or_insert(json!({})).as_object_mut());
        let server = server.ok_or_else(|| fail!("mcpServers and its entries must be objects"))?;
        let old = server.get("args").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let (command, args) = launch(server.get("command").and_then(Value::as_str), old.collect(), args);
        server.extend([("command".into(), command.into()), ("args".into(), args.into())]);
        Ok(())
    }

    fn drop_if_empty(&mut self, parent: &str, key: &str) {
        if let Some(parent) = self.value.pointer_mut(parent).and_then(Value::as_object_mut) {
            parent.retain(|name, value| name != key || (*value != json!({}) && *value != json!([])));
        }
    }

    fn groups(&mut self, event: &str) -> Result<&mut Vec<Value>> {
        let hooks = self.value.as_object_mut().and_then(|top| top.entry("hooks").or_insert(json!({})).as_object_mut());
        hooks
            .and_then(|hooks| hooks.entry(event).or_insert(json!([])).as_array_mut())
            .ok_or_else(|| fail!("hooks.{event} is not a list of hook groups"))
    }

    /// Registers a handler, unless one that `is_ours` is there. That one gets the new command if
    /// it is no longer `current`.
    pub fn register(
        &mut self,
        event: &str,
        matcher: &str,
        handler: Value,
        is_ours: impl Fn(&str) -> bool,
        current: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let groups = self.groups(event)?;
        let mut handlers = groups.iter_mut().filter_map(|group| group.get_mut("hooks")?.as_array_mut()).flatten();
        match handlers.find(|old| old["command"].as_str().is_some_and(&is_ours)) {
            Some(old) if old["command"].as_str().is_some_and(current) => {}
            Some(old) => old["command"] = handler["command"].clone(),
            None => groups.push(json!({ "matcher": matcher, "hooks": [handler] })),
        }
        Ok(())
    }

    /// Removes the handlers whose command `is_ours`, and any group that they leave empty.
    pub fn unregister(&mut self, event: &str, is_ours: impl Fn(&str) -> bool) {
        let Some(groups) = self.value.pointer_mut(&format!("/hooks/{event}")).and_then(Value::as_array_mut) else {
            return;
        };
        let had_any = !groups.is_empty();
        groups.retain_mut(|group| {
            let Some(handlers) =
                group.get_mut("hooks").and_then(Value::as_array_mut).filter(|handlers| !handlers.is_empty())
            else {
                return true;
            };
            handlers.retain(|handler| !handler["command"].as_str().is_some_and(&is_ours));
            !handlers.is_empty()
        });
        if had_any {
            self.drop_if_empty("/hooks", event);
        }
    }
}

/// The command and arguments that start our server with `args`. An entry that reaches oacp by a
/// path or through another program, such as `uvx oacp mcp`, keeps doing so.
pub fn launch(command: Option<&str>, old: Vec<&str>, args: Vec<String>) -> (String, Vec<String>) {
    let before = old.iter().position(|word| *word == "mcp");
    let command = command.filter(|command| before.is_some() || command.ends_with("oacp"));
    let kept = &old[..command.and(before).unwrap_or(0)];
    (command.unwrap_or("oacp").into(), kept.iter().map(|word| word.to_string()).chain(args).collect())
}
