//! A project's own settings. They hold commands to run, so they are policy: signed wherever the project signs.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::listing::{self, Listed};
use crate::{
    base::{
        error::{Error, Problem, Result, fail},
        name::AgentName,
        text,
        time::Time,
        yaml,
    },
    protocol::{
        settings::{self, Config, Definition, FORGE_LABEL, Form, MERGE, Merging, PROJECT_PREFIX, Setting, key_in_file},
        trust::policy::{PolicyFile, PolicyStatus},
        workspace::Project,
    },
};

const VERSION: u64 = 1;

fn all() -> impl Iterator<Item = &'static Definition> + Clone {
    settings::ALL.iter().copied().filter(|setting| setting.is_of_project())
}

fn with_key(key: &str) -> Result<&'static Definition> {
    if let Some(setting) = all().find(|setting| setting.has_key(key)) {
        return Ok(setting);
    }
    let keys = all().map(|setting| key_in_file(setting.key));
    let nearest = text::nearest(key_in_file(key), keys.clone());
    let guess = nearest.map(|name| format!("; did you mean '{PROJECT_PREFIX}{name}'?")).unwrap_or_default();
    Err(fail!("there is no setting {key:?}{guess}").hint(format!("a project's settings are {}", text::list(keys))))
}

/// The file, if it is as it was signed and of a version that we read.
fn read(project: &Project) -> Result<Config> {
    let (file, must_be_signed) = PolicyFile::of_project(project)?;
    let loaded = file.load();
    let config = loaded.config()?;
    if !loaded.exists() {
        return Ok(config);
    }
    if config.get("version") != Some(VERSION.into()) {
        return Err(fail!("its version is not one that this oacp reads")
            .in_file(&loaded.file.path)
            .hint("restore the file, or remove it and set its keys again"));
    }
    if let Some(signer) = loaded.file.owner()
        && must_be_signed
        && loaded.auth.status != PolicyStatus::Verified
    {
        let hint = format!("review the file, then run `oacp trust sign-policy {}`", signer.flags());
        return Err(fail!("the project signs its policy, and this is unsigned").in_file(&loaded.file.path).hint(hint));
    }
    Ok(config)
}

/// The first key in a block that is no setting. A misspelt `check` must not pass for no check.
fn stray_key(config: &Config, block: &Value, prefix: &str) -> Option<Problem> {
    for (name, value) in block.as_object()? {
        let key = format!("{prefix}{name}");
        let inner_prefix = format!("{key}.");
        if key_in_file(&key) == "version" || all().any(|setting| setting.has_key(&key)) {
            continue;
        }
        if !all().any(|setting| setting.key.starts_with(&inner_prefix)) {
            let guess = text::did_you_mean(key_in_file(&key), all().map(|setting| key_in_file(setting.key)));
            return Some(config.problem(&key, format!("is not a setting{guess}")));
        }
        if !value.is_object() && !value.is_null() {
            return Some(config.problem(&key, "must be a mapping"));
        }
        if let Some(problem) = stray_key(config, value, &inner_prefix) {
            return Some(problem);
        }
    }
    None
}

/// A project's settings, all of which have been checked.
#[derive(Clone)]
pub struct ProjectSettings(Value);

impl ProjectSettings {
    pub fn uses_forge(&self) -> bool {
        self.get(&MERGE) == Merging::Pr || self.get(&FORGE_LABEL).is_some()
    }

    pub fn of(project: &Project) -> Result<Self> {
        let config = read(project)?;
        let stray = stray_key(&config, &config.values, PROJECT_PREFIX);
        match stray.or_else(|| config.problems_with(all()).into_iter().next()) {
            Some(problem) => Err(fail!("{problem}").in_file(&project.settings_file()).hint("mend that file")),
            None => Ok(Self(config.values)),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, setting: &Setting<T>) -> T {
        assert!(setting.is_of_project(), "{} is an agent's setting", setting.key);
        setting.read(&self.0).expect("every value has its setting's form")
    }

    pub fn pool(&self, name: &str) -> Option<Vec<AgentName>> {
        let key = format!("{}{name}", settings::POOLS.family()?);
        settings::POOLS.read_at(&self.0, &key).ok()?
    }

    pub fn pool_names(&self) -> Vec<String> {
        let keys = settings::POOLS.keys_in(&self.0);
        let names = keys.iter().filter_map(|key| pool_named_by(key));
        names.filter(|name| self.pool(name).is_some()).map(String::from).collect()
    }

    /// How long the check, or `prepare`, may take.
    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(60 * self.get(&settings::CHECK_MINUTES))
    }

    /// Whether work must be checked or reviewed before it is done.
    pub fn verifies_work(&self) -> bool {
        self.get(&settings::CHECK).is_some() || self.get(&settings::REVIEWER).is_some()
    }
}

/// The pool whose agents are at this key, if it is such a key.
pub fn pool_named_by(key: &str) -> Option<&str> {
    key.strip_prefix(settings::POOLS.family()?)
}

/// `None` for a project that has no settings, or whose file cannot be read.
pub fn digest(project: &Project) -> Option<String> {
    let config = read(project).ok()?;
    config.get("version")?;
    Some(super::policy::digest(&config))
}

/// Each key that names an agent or a pool which the project does not have, with that name.
pub fn unknown_names(project: &Project) -> Result<Vec<(String, String)>> {
    let config = read(project)?;
    let mut unknown = Vec::new();
    for setting in all() {
        for key in setting.keys_in(&config.values) {
            let value = listing::value_in(&config, setting, &key);
            for name in agents_named(&config, setting.form, &value) {
                if !name.parse().is_ok_and(|name| project.agent(name).root.is_dir()) {
                    unknown.push((key.clone(), name.into()));
                }
            }
        }
    }
    Ok(unknown)
}

pub fn get(project: &Project, key: &str) -> Result<Value> {
    Ok(listing::value_in(&read(project)?, with_key(key)?, key))
}

pub fn list(project: &Project) -> Result<Vec<Listed>> {
    Ok(listing::list(&read(project)?, all()))
}

fn agents_named<'a>(config: &Config, form: Form, value: &'a Value) -> Vec<&'a str> {
    let is_pool = |name: &str| ProjectSettings(config.values.clone()).pool(name).is_some();
    match (form, value) {
        (Form::AgentOrPool, Value::String(name)) if !is_pool(name) => vec![name.as_str()],
        (Form::Agents, Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
        _ => Vec::new(),
    }
}

/// An agent may be removed later, so this is asked only when a setting is changed.
fn require_agents(project: &Project, config: &Config, form: Form, value: &Value) -> Result<()> {
    for name in agents_named(config, form, value) {
        project.agent(name.parse()?).existing()?;
    }
    Ok(())
}

fn checked_value(project: &Project, config: &Config, key: &str, form: Form, typed: &str) -> Result<Value> {
    let is_an_agents = |name: &str| name.parse().is_ok_and(|name| project.agent(name).root.is_dir());
    if pool_named_by(key).is_some_and(is_an_agents) {
        return Err(fail!("an agent has that name").hint("give the pool a name of its own"));
    }
    let value = form.value_of(typed)?;
    if value.is_null() {
        return Ok(value);
    }
    let value = form.check(&value).map_err(|fault| fail!("{key} {fault}"))?;
    require_agents(project, config, form, &value)?;
    Ok(value)
}

/// Sets a key, or unsets it if nothing is typed. Returns the value, and whether the file was signed.
pub fn set(project: &Project, key: &str, typed: &str, now: Time) -> Result<(Value, bool)> {
    let setting = with_key(key)?;
    let (file, must_be_signed) = PolicyFile::of_project(project)?;
    let editing = file.edit()?;
    let value = checked_value(project, &read(project)?, key, setting.form, typed)
        .map_err(|error| Error { message: format!("nothing was changed: {error}"), ..error })?;
    let old = if editing.loaded.exists() { editing.text()? } else { format!("version: {VERSION}\n") };
    let content = yaml::set(&old, &key_in_file(key).split('.').collect::<Vec<_>>(), value.clone())?;
    let prepared = if must_be_signed {
        editing.prepare_signed(&content, &editing.keys(None)?)?
    } else {
        editing.prepare(&content, None)?
    };
    prepared.commit(now)?;
    Ok((value, must_be_signed))
}
