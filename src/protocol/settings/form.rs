//! The forms that a setting's value can have. The same check serves `config set` and a file that was edited by hand.

use serde_json::Value;

use super::model::{ModelChoice, Price, is_model_name};
use crate::{
    base::{
        error::Result,
        name::{AgentName, Kid, is_repo_slug},
        network::Host,
        text, yaml,
    },
    protocol::{message::Priority, profile::Profile},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    Switch,
    Whole {
        least: u64,
        most: u64,
    },
    Amount,
    OneOf(&'static [&'static str]),
    /// Like `OneOf`, in any letter case. YAML 1.1 reads a bare `off` as false, so that stands for it.
    LooselyOneOf(&'static [&'static str]),
    /// A shell command, which is stored as typed.
    Command,
    Branch,
    Profile,
    AgentOrPool,
    Agents,
    KeyId,
    /// The gate passes over a type that it does not know, since that grants nothing.
    MessageTypes,
    Repositories,
    /// Each is absolute, or starts with `~/`.
    Paths,
    Hosts,
    Variables,
    Globs,
    /// An address with no login in it.
    Site,
    Label,
    Accounts,
    /// The name of a model, or of a level of effort.
    ModelWord,
    ModelChoice,
    Price,
}

impl Form {
    pub const COUNT: Self = Self::Whole { least: 0, most: u64::MAX };

    /// What a value must be, in words.
    pub fn in_words(self) -> String {
        match self {
            Self::Switch => "true or false".into(),
            Self::Whole { least: 0, most: u64::MAX } => "a whole number".into(),
            Self::Whole { least, most: u64::MAX } => format!("a whole number of at least {least}"),
            Self::Whole { least, most } => format!("a whole number from {least} to {most}"),
            Self::Amount => "an amount such as 12.5".into(),
            Self::OneOf(words) | Self::LooselyOneOf(words) => match words.split_last() {
                Some((last, others)) if !others.is_empty() => format!("{} or {last}", text::list(others)),
                _ => text::list(words),
            },
            Self::Command => "a shell command".into(),
            Self::Branch => "a branch's name".into(),
            Self::Profile => "a profile such as minutes=30,files=5".into(),
            Self::AgentOrPool => "an agent or a pool".into(),
            Self::Agents => "a list of agents".into(),
            Self::KeyId => "a key id from `oacp key list`".into(),
            Self::MessageTypes => "a list of message types".into(),
            Self::Repositories => "a list of owner/repo entries".into(),
            Self::Paths => "a list of paths that start with / or ~/".into(),
            Self::Globs => "a list of globs, such as tests/**".into(),
            Self::Site => "an address such as https://example.com, with no login in it".into(),
            Self::Label => "a label's name, with no comma".into(),
            Self::Accounts => "a list of accounts' names".into(),
            Self::ModelWord => "one word".into(),
            Self::ModelChoice => "a choice such as model=NAME,effort=high".into(),
            Self::Price => "a price such as input=2,output=10".into(),
            Self::Hosts => "a list of hosts, each perhaps with a port".into(),
            Self::Variables => "a list of variables' names".into(),
        }
    }

    /// The value that a person means by the text of `config set`. It has yet to be checked.
    pub fn value_of(self, typed: &str) -> Result<Value> {
        let unquoted = |name: &str| Value::from(name.trim().trim_matches(['"', '\'']));
        Ok(match self {
            _ if typed.trim().is_empty() => Value::Null,
            Self::Command | Self::Branch | Self::Profile | Self::AgentOrPool => typed.into(),
            Self::ModelWord | Self::ModelChoice | Self::Price | Self::Site | Self::Label => typed.trim().into(),
            // YAML would read `off`, or a key id that starts with a hyphen, as something else.
            Self::LooselyOneOf(_) | Self::KeyId if typed != "null" => typed.into(),
            Self::Agents => typed.trim_matches(['[', ']']).split(',').map(unquoted).collect(),
            Self::Paths | Self::Hosts | Self::Variables | Self::Globs | Self::Accounts => items_in(typed),
            Self::Whole { .. } if let Ok(number) = typed.parse::<u64>() => number.into(),
            Self::Amount if let Some(number) = typed.parse().ok().filter(|it: &f64| it.is_finite()) => number.into(),
            _ => yaml::parse(typed.as_bytes())?.to_value(),
        })
    }

    fn fits(self, value: &Value) -> bool {
        let is_text = |fits: fn(&str) -> bool| value.as_str().is_some_and(fits);
        let is_list = |fits: fn(&str) -> bool| {
            value.as_array().is_some_and(|items| items.iter().all(|item| item.as_str().is_some_and(fits)))
        };
        match self {
            Self::Switch => value.is_boolean(),
            Self::Whole { least, most } => value.as_u64().is_some_and(|number| (least..=most).contains(&number)),
            Self::Amount => value.as_f64().is_some_and(|number| number >= 0.0),
            Self::OneOf(words) | Self::LooselyOneOf(words) => value.as_str().is_some_and(|word| words.contains(&word)),
            Self::Command | Self::Profile | Self::ModelChoice | Self::Price => value.is_string(),
            Self::ModelWord => is_text(is_model_name),
            Self::Branch => is_text(is_branch_name),
            Self::AgentOrPool => is_text(is_agent_name),
            Self::Agents => is_list(is_agent_name),
            Self::KeyId => is_text(|kid| kid.parse::<Kid>().is_ok()),
            Self::MessageTypes => is_list(|_| true),
            Self::Repositories => is_list(is_repo_slug),
            Self::Paths => is_list(|path| path.starts_with('/') || path.starts_with("~/")),
            Self::Hosts => is_list(|host| host.parse::<Host>().is_ok()),
            Self::Variables => is_list(is_variable_name),
            Self::Site => is_text(is_site),
            Self::Label => is_text(|label| !label.trim().is_empty() && !label.contains(',')),
            Self::Accounts => is_list(|name| !name.contains(['@', ' ', '/'])),
            Self::Globs => is_list(|glob| globset::Glob::new(glob).is_ok()),
        }
    }

    /// The value as the code takes it. The error is the rest of a sentence that starts with the setting's key.
    pub fn check(self, written: &Value) -> Result<Value, String> {
        let value = match (self, written) {
            (Self::LooselyOneOf(_), Value::Bool(false)) => "off".into(),
            (Self::LooselyOneOf(words), Value::Bool(true)) if words.contains(&"on") => "on".into(),
            (Self::Paths | Self::Hosts | Self::Variables | Self::Globs | Self::Accounts, Value::String(list)) => {
                items_in(list)
            }
            (Self::LooselyOneOf(_), Value::String(word)) => word.trim().to_lowercase().into(),
            _ => written.clone(),
        };
        if !self.fits(&value) {
            return Err(format!("is {written}, but must be {}{}", self.in_words(), self.advice(written)));
        }
        let parsed = match (self, value.as_str()) {
            (Self::Profile, Some(profile)) => Profile::from_settings(profile, Priority::P2).map(drop),
            (Self::ModelChoice, Some(choice)) => choice.parse::<ModelChoice>().map(drop),
            (Self::Price, Some(price)) => price.parse::<Price>().map(drop),
            _ => Ok(()),
        };
        parsed.map_err(|error| format!("is invalid: {error}"))?;
        Ok(value)
    }

    fn advice(self, written: &Value) -> String {
        match (self, written.as_str()) {
            (Self::Switch, Some("true" | "false")) => ", without quotes".into(),
            (Self::OneOf(words), Some(word)) => text::did_you_mean(word, words.iter().copied()),
            _ => String::new(),
        }
    }
}

/// With commas, and perhaps in brackets as YAML has it. An address of IPv6 has brackets of its own, and a glob may have
/// commas in its braces.
fn items_in(list: &str) -> Value {
    let bare =
        list.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).filter(|bare| !bare.starts_with(':'));
    let mut is_in_braces = false;
    let parts = |c: char| {
        is_in_braces = c == '{' || (is_in_braces && c != '}');
        c == ',' && !is_in_braces
    };
    let items = bare.unwrap_or(list).split(parts).map(|item| item.trim().trim_matches(['"', '\'']));
    items.filter(|item| !item.is_empty()).collect()
}

fn is_site(address: &str) -> bool {
    let is_plain = |uri: http::Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
    !address.contains('@') && address.parse().is_ok_and(is_plain)
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_agent_name(name: &str) -> bool {
    name.parse::<AgentName>().is_ok()
}

/// Enough that git cannot take it for a flag or a range.
fn is_branch_name(name: &str) -> bool {
    !name.starts_with('-') && !name.contains(char::is_whitespace) && !name.contains("..")
}
