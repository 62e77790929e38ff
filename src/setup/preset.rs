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
        let settings: Vec<_> = UNATTENDED.into_iter().filter(differs).collect();
        settings.iter().try_for_each(|(key, typed)| settings::set(agent, key, typed, now).map(drop))?;
        changed.insert(agent.name.clone(), settings.into_iter().collect());
    }
    let still_waits =
        &["pushes", "deploys", "merges", "secrets", "dependencies", "destructive work", "work past an agent's limits"];
    Ok(Applied { changed, still_waits })
}
