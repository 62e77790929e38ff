use serde_json::Value;

use super::{
    command::{Call, Context, Json, Present, commands},
    ui::{Outcome, table},
};
use crate::{
    base::{text, yaml},
    ops::{
        config::{Changed, Get, List, Listing, Preset, Set, Suggest},
        setup::{preset::Applied, suggestion::Suggestion},
    },
    protocol::{config, settings::CHECK},
};

commands! {
    pub enum Commands {
        /// Print a setting, or its default if it is unset
        Get(Call<Get>),
        /// Print every setting of a project and an agent, with the value that holds
        List(Call<List>),
        /// Change a setting, keep the rest of the file, and sign it again if it was signed
        Set(Call<Set>),
        /// Propose a check and a prepare command that fit the repository
        Suggest(Call<Suggest>),
        /// Change several settings of every agent at once
        Preset(Call<Preset>),
    }
}

impl Present for Get {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, |setting| match &setting.value {
            Value::String(text) => vec![text.clone()],
            other => yaml::to_string(other).lines().map(Into::into).collect(),
        })
    }
}

fn listed(listing: &Listing) -> Vec<String> {
    let row = |setting: &config::Listed| {
        let value = match &setting.value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        [setting.key.clone(), value, if setting.is_set { "set" } else { "default" }.into()]
    };
    let mut lines = table(["Key", "Value", "Source"], listing.settings.iter().map(row));
    if listing.agent.is_none() {
        lines.push("With --agent NAME, that agent's settings are listed too.".into());
    }
    lines
}

impl Present for List {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, listed)
    }
}

impl Present for Set {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, |Changed { key, value, owner, signed, .. }| {
            vec![format!("OK: {key} is {value} for {owner}{}", if *signed { " (signed again)" } else { "" })]
        })
    }
}

pub fn applied(Applied { changed, still_waits }: &Applied) -> Vec<String> {
    let changes = changed.iter().map(|(agent, settings)| match settings.is_empty() {
        true => format!("OK: {agent} was already fit to work alone"),
        false => {
            format!("OK: {agent} now has {}", text::list(settings.iter().map(|(key, value)| format!("{key}={value}"))))
        }
    });
    changes.chain([format!("A person is still asked about: {}.", text::list(*still_waits))]).collect()
}

impl Present for Preset {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, applied)
    }
}

pub fn suggested(suggestions: &[Suggestion], is_applied: bool) -> Vec<String> {
    let line = |Suggestion { key, value, because_of, present }: &Suggestion| match present {
        Some(present) if present == value => format!("OK: {key} is already `{value}`"),
        Some(present) => format!("{key} stays `{present}`; the repository suggests `{value}`"),
        None if is_applied => format!("OK: {key} is now `{value}`"),
        None => format!("Suggested for {key}, from {}: {value}", text::list(because_of)),
    };
    let mut lines: Vec<String> = suggestions.iter().map(line).collect();
    if !is_applied && suggestions.iter().any(|suggestion| suggestion.present.is_none()) {
        lines.push("Nothing is set until you run `oacp config suggest --apply`.".into());
    }
    if !suggestions.iter().any(|suggestion| suggestion.key == CHECK.key) {
        lines.push("No tests were found. Name your own check with `oacp config set project.check COMMAND`.".into());
    }
    lines
}

impl Present for Suggest {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, |report| suggested(&report.suggestions, report.applied))
    }
}
