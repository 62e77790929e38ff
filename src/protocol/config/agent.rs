//! The settings in a receiver's `config.yaml`.

use serde_json::Value;

use super::{
    listing::{self, Listed},
    policy,
};
use crate::{
    base::{
        error::{Error, Problem, Result, fail},
        store, text,
        time::Time,
        yaml,
    },
    protocol::{
        settings::{self, Config, Definition, VerifyMode},
        signing::jws::PolicyKind,
        trust::{
            policy::{PolicyFile, config_of},
            scripts,
        },
        workspace::Agent,
    },
};

fn all() -> impl Iterator<Item = &'static Definition> + Clone {
    settings::ALL.iter().copied().filter(|setting| !setting.is_of_project())
}

fn with_key(key: &str) -> Option<&'static Definition> {
    all().find(|setting| setting.has_key(key))
}

/// Whether it is a setting, or a block of them.
fn is_known(key: &str) -> bool {
    let is_inside = |setting: &Definition| setting.key.strip_prefix(key).is_some_and(|rest| rest.starts_with('.'));
    with_key(key).is_some() || all().any(is_inside)
}

fn unknown(key: &str) -> Error {
    let keys = all().map(|setting| setting.key);
    fail!("there is no setting {key:?}{}", text::did_you_mean(key, keys.clone()))
        .hint(format!("the settings are {}", text::list(keys)))
}

/// Everything that is wrong with a config.
pub fn problems(config: &Config) -> Vec<Problem> {
    let mut problems = config.signing().problems();
    problems.extend(policy::problems(config));
    problems.extend(scripts::pinned(config).err());
    for problem in config.problems_with(all()) {
        if !problems.contains(&problem) {
            problems.push(problem);
        }
    }
    problems
}

/// A config may hold keys of the user's own. These are the keys that are nearly one of ours, each with that one.
pub fn misspelt(config: &Config) -> Vec<(String, String)> {
    let mut found = Vec::new();
    add_misspelt(&config.values, "", &mut found);
    found
}

fn add_misspelt(block: &Value, prefix: &str, found: &mut Vec<(String, String)>) {
    let known = all().filter_map(|setting| setting.key.strip_prefix(prefix)?.split('.').next());
    for (name, value) in block.as_object().into_iter().flatten() {
        match text::near_miss(name, known.clone()) {
            Some(meant) => found.push((format!("{prefix}{name}"), format!("{prefix}{meant}"))),
            None => add_misspelt(value, &format!("{prefix}{name}."), found),
        }
    }
}

pub fn get(agent: &Agent, key: &str) -> Result<Value> {
    let config = config_of(agent)?;
    if let Some(setting) = with_key(key) {
        return Ok(listing::value_in(&config, setting, key));
    }
    match config.get(key) {
        Some(value) => Ok(value),
        None if is_known(key) => Ok(Value::Null),
        None => Err(unknown(key)),
    }
}

pub fn list(agent: &Agent) -> Result<Vec<Listed>> {
    Ok(listing::list(&config_of(agent)?, all()))
}

/// A block, or a key of the user's own, is typed in YAML.
fn value_of(key: &str, typed: &str) -> Result<Value> {
    match with_key(key) {
        Some(setting) => setting.form.value_of(typed),
        None => Ok(yaml::parse(typed.as_bytes())?.to_value()),
    }
}

/// Returns the value, and whether the file was signed.
pub fn set(agent: &Agent, key: &str, typed: &str, now: Time) -> Result<(Value, bool)> {
    let is_signed = set_all(agent, &[(key, typed)], now)?;
    Ok((value_of(key, typed)?, is_signed))
}

/// A fault that the file already had does not stand in the way of a change. A new one does.
fn require_no_new_problem(before: &Config, after: &Config, keys: &[&str]) -> Result<()> {
    let old = problems(before);
    let is_new = |problem: &Problem| {
        let is_of_a_changed_key = problem.field.as_deref().is_some_and(|field| keys.contains(&field));
        is_of_a_changed_key || !old.iter().any(|old| old.message == problem.message)
    };
    let new: Vec<_> = problems(after).into_iter().filter(is_new).map(|problem| problem.message).collect();
    if new.is_empty() { Ok(()) } else { Err(fail!("nothing was changed: {}", new.join("; "))) }
}

/// Sets all or none. Returns whether the file was signed.
pub fn set_all(agent: &Agent, changes: &[(&str, &str)], now: Time) -> Result<bool> {
    let editing = PolicyFile::of(agent, PolicyKind::Config).edit()?;
    let before = editing.loaded.config()?;
    let keys: Vec<&str> = changes.iter().map(|(key, _)| *key).collect();
    if let Some(key) = keys.iter().find(|key| !is_known(key) && before.get(key).is_none()) {
        return Err(unknown(key));
    }
    let mut content = editing.text()?.to_string();
    for (key, typed) in changes {
        content = yaml::set(&content, &key.split('.').collect::<Vec<_>>(), value_of(key, typed)?)?;
    }
    let after = Config::parse(content.as_bytes()).map_err(|problem| Error::new(problem.message))?;
    require_no_new_problem(&before, &after, &keys)?;

    let prepared = editing.prepare(&content, None)?;
    let is_signed = !prepared.kids.is_empty();
    prepared.commit(now)?;
    if after.signing().verify_mode == Ok(VerifyMode::Enforce) {
        store::create(&agent.enforce_mark(), b"{\"version\": 1}\n", store::Access::Shared)?;
    } else if keys.iter().any(|key| key.starts_with("signing")) && after.is_set(&settings::VERIFY_MODE) {
        store::remove(&agent.enforce_mark())?;
    }
    Ok(is_signed)
}
