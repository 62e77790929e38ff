//! A setting is one dotted key of a receiver's config.

use serde_json::Value;

use crate::{
    autonomy::{self, policy::LOCAL_WORK},
    envelope::MAY_FINISH,
    error::{Error, Problem, Result, fail},
    signing::jws::PolicyKind,
    store, text,
    time::Time,
    trust::{
        policy::{self, PolicyFile},
        scripts,
    },
    workspace::{
        Agent,
        config::{Config, VerifyMode},
    },
    yaml,
};

/// What the worker runs in place of the agent's runtime.
pub const WORK_COMMAND: &str = "work.command";

/// Every setting that the product reads, with the JSON of what holds when it is unset.
const SETTINGS: &[(&str, &str)] = &[
    ("signing.verify_mode", r#""off""#),
    ("signing.sign_messages", "false"),
    ("signing.kid", "null"),
    ("autonomy.default_mode", r#""always_pause""#),
    ("autonomy.auto_review_profile", r#""standard""#),
    ("autonomy.auto_review_thresholds.max_estimated_minutes", "null"),
    ("autonomy.auto_review_thresholds.max_expected_files_touched", "null"),
    ("autonomy.auto_review_thresholds.external_side_effects", "null"),
    ("autonomy.auto_review_thresholds.destructive_ops", "null"),
    ("autonomy.auto_review_thresholds.auth_config_or_secrets", "null"),
    ("autonomy.auto_review_thresholds.dependency_changes", "null"),
    ("autonomy.auto_review_thresholds.public_visibility", "null"),
    ("autonomy.auto_review_thresholds.git_push_or_deploy", "null"),
    ("autonomy.allow_without_task_profile", "[]"),
    ("autonomy.private_repo_allowlist", "[]"),
    ("autonomy.continuation_grants.enabled", "false"),
    ("autonomy.admit_local_commits", "false"),
    ("autonomy.admit_project_reviews", "false"),
    ("autonomy.pause_on_orders", "true"),
    (MAY_FINISH, "false"),
    (LOCAL_WORK, r#""ask""#),
    (WORK_COMMAND, "null"),
];

/// Everything that is wrong with a config.
pub fn problems(config: &Config) -> Vec<Problem> {
    [
        config.signing().problems(),
        config
            .get(WORK_COMMAND)
            .iter()
            .filter(|value| !value.is_string() && !value.is_null())
            .map(|_| config.root.problem(WORK_COMMAND, "must be text"))
            .collect(),
        autonomy::policy::problems(config),
        scripts::pinned(config).err().into_iter().collect(),
        config
            .get(LOCAL_WORK)
            .iter()
            .filter(|value| **value != "ask" && **value != "allow")
            .map(|_| config.root.problem(LOCAL_WORK, "must be ask or allow"))
            .collect(),
        config
            .get(MAY_FINISH)
            .iter()
            .filter(|value| !value.is_boolean())
            .map(|_| config.root.problem(MAY_FINISH, "must be true or false"))
            .collect(),
    ]
    .concat()
}

fn is_known(key: &str) -> bool {
    SETTINGS
        .iter()
        .any(|(setting, _)| setting.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
}

fn unknown(key: &str) -> Error {
    let names = || SETTINGS.iter().map(|(setting, _)| *setting);
    fail!("there is no setting {key:?}{}", text::did_you_mean(key, names()))
        .hint(format!("the settings are {}", text::list(names())))
}

pub fn get(agent: &Agent, key: &str) -> Result<Value> {
    let default =
        || SETTINGS.iter().find(|(setting, _)| *setting == key).and_then(|(_, json)| serde_json::from_str(json).ok());
    match policy::config_of(agent)?.get(key) {
        Some(Value::Bool(false)) if key == "signing.verify_mode" => Ok("off".into()),
        Some(value) => Ok(value),
        None if is_known(key) => Ok(default().unwrap_or_default()),
        None => Err(unknown(key)),
    }
}

fn value_of(key: &str, typed: &str) -> Result<Value> {
    Ok(match key {
        // Text that YAML would read as something else: `off`, or a kid that starts with a hyphen.
        "signing.verify_mode" | "signing.kid" if typed != "null" => typed.into(),
        WORK_COMMAND => Some(typed).filter(|typed| !typed.trim().is_empty()).into(),
        _ => yaml::parse(typed.as_bytes())?.to_value(),
    })
}

/// Sets a key to `typed`, read as YAML, and returns the value and whether the file was signed.
pub fn set(agent: &Agent, key: &str, typed: &str, now: Time) -> Result<(Value, bool)> {
    set_all(agent, &[(key, typed)], now).and_then(|signed| Ok((value_of(key, typed)?, signed)))
}

/// Sets all or none. A fault that the file already had does not stand in the way; a new one does.
pub fn set_all(agent: &Agent, settings: &[(&str, &str)], now: Time) -> Result<bool> {
    let editing = PolicyFile::of(agent, PolicyKind::Config).edit()?;
    let (before, keys) = (editing.loaded.config()?, || settings.iter().map(|(key, _)| *key));
    if let Some(key) = keys().find(|key| !is_known(key) && before.get(key).is_none()) {
        return Err(unknown(key));
    }
    let mut content = editing.text()?.to_string();
    for (key, typed) in settings {
        content = yaml::set(&content, &key.split('.').collect::<Vec<_>>(), value_of(key, typed)?)?;
    }
    let after = Config::parse(content.as_bytes()).map_err(|problem| Error::new(problem.message))?;
    let old = problems(&before);
    let is_new = |problem: &Problem| {
        keys().any(|key| problem.field.as_deref() == Some(key)) || !old.iter().any(|old| old.message == problem.message)
    };
    let new: Vec<_> = problems(&after).into_iter().filter(is_new).map(|problem| problem.message).collect();
    if !new.is_empty() {
        return Err(fail!("nothing was changed: {}", new.join("; ")));
    }
    let prepared = editing.prepare(&content, None)?;
    let signed = !prepared.kids.is_empty();
    prepared.commit(now)?;
    match after.signing().verify_mode {
        Ok(VerifyMode::Enforce) => store::create(&agent.enforce_mark(), b"{\"version\": 1}\n", store::Access::Shared)?,
        _ => {
            keys().any(|key| key.starts_with("signing"))
                && after.get("signing.verify_mode").is_some()
                && store::remove(&agent.enforce_mark())?
        }
    };
    Ok(signed)
}
