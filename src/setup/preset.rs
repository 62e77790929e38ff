//! A preset is several settings that belong together.

use std::collections::BTreeMap;

use serde::Serialize;

use super::settings;
use crate::{
    autonomy::policy::LOCAL_WORK,
    envelope::MAY_FINISH,
    error::Result,
    name::AgentName,
    runtime::Runtime,
    time::Time,
    trust::policy,
    workspace::{Agent, card::Identity},
};

const UNATTENDED: [(&str, &str); 6] = [
    ("autonomy.default_mode", "auto_review"),
    ("autonomy.admit_local_commits", "true"),
    ("autonomy.admit_project_reviews", "true"),
    ("autonomy.pause_on_orders", "true"),
    (MAY_FINISH, "true"),
    (LOCAL_WORK, "allow"),
];

/// Auto review needs each of these, which a config that was not made by `init` may lack.
const THRESHOLDS: [(&str, &str); 8] = [
    ("autonomy.auto_review_thresholds.max_estimated_minutes", "45"),
    ("autonomy.auto_review_thresholds.max_expected_files_touched", "5"),
    ("autonomy.auto_review_thresholds.external_side_effects", "pause"),
    ("autonomy.auto_review_thresholds.destructive_ops", "pause"),
    ("autonomy.auto_review_thresholds.auth_config_or_secrets", "pause"),
    ("autonomy.auto_review_thresholds.dependency_changes", "pause"),
    ("autonomy.auto_review_thresholds.public_visibility", "pause"),
    ("autonomy.auto_review_thresholds.git_push_or_deploy", "pause"),
];

#[derive(Serialize)]
pub struct Applied {
    /// For each agent, the settings that had another value.
    pub changed: BTreeMap<AgentName, BTreeMap<&'static str, &'static str>>,
    pub still_waits: &'static [&'static str],
}

/// A person is left as they are. Nothing is changed unless every config can be read.
pub fn unattended(agents: &[Agent], now: Time) -> Result<Applied> {
    let agents: Vec<_> =
        agents.iter().filter(|agent| Identity::guess(agent).runtime() != Some(Runtime::Human)).collect();
    let configs = agents.iter().map(|agent| policy::config_of(agent)).collect::<Result<Vec<_>>>()?;
    let mut changed = BTreeMap::new();
    for (agent, config) in agents.into_iter().zip(configs) {
        let differs = |(key, typed): &(&str, &str)| {
            config.get(key).is_none_or(|value| value.to_string().trim_matches('"') != *typed)
        };
        let missing = THRESHOLDS.into_iter().filter(|(key, _)| config.get(key).is_none());
        let settings: Vec<_> = missing.chain(UNATTENDED.into_iter().filter(differs)).collect();
        if !settings.is_empty() {
            settings::set_all(agent, &settings, now)
                .map_err(|error| error.in_file(&agent.config_file()).hint("mend that file, and run this again"))?;
        }
        changed.insert(agent.name.clone(), settings.into_iter().collect());
    }
    let still_waits =
        &["pushes", "deploys", "merges", "secrets", "dependencies", "destructive work", "work past an agent's limits"];
    Ok(Applied { changed, still_waits })
}
