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
            self.value.get_mut("mcpServers").and_then(Value::as_object_mut).map(|servers| servers.shift_remove(name));
            return Ok(());
        };
        let servers =
            self.value.as_object_mut().and_then(|top| top.entry("mcpServers").or_insert(json!({})).as_object_mut());
        let server = servers.and_then(|servers| servers.entry(name).or_insert(json!({})).as_object_mut());
        let server = server.ok_or_else(|| fail!("mcpServers and its entries must be objects"))?;
        server.entry("command").or_insert("oacp".into());
        server.insert("args".into(), args.into());
        Ok(())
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
        groups.retain_mut(|group| {
            let Some(handlers) =
                group.get_mut("hooks").and_then(Value::as_array_mut).filter(|handlers| !handlers.is_empty())
            else {
                return true;
            };
            handlers.retain(|handler| !handler["command"].as_str().is_some_and(&is_ours));
            !handlers.is_empty()
        });
    }
}
