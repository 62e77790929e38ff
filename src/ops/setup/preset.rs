//! A preset is several settings that belong together.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    base::{error::Result, name::AgentName, time::Time},
    protocol::{
        config,
        settings::{self, Definition},
        trust::policy,
        workspace::{Agent, Project, card},
    },
};

static UNATTENDED: [(&Definition, &str); 6] = [
    (&settings::DEFAULT_MODE.definition, "auto_review"),
    (&settings::ADMIT_COMMITS.definition, "true"),
    (&settings::ADMIT_REVIEWS.definition, "true"),
    (&settings::PAUSE_ON_ORDERS.definition, "true"),
    (&settings::MAY_FINISH.definition, "true"),
    (&settings::LOCAL_WORK.definition, "allow"),
];

/// Auto review needs each of these, which a config that was not made by `init` may lack.
static THRESHOLDS: [(&Definition, &str); 8] = [
    (&settings::MAX_MINUTES.definition, "45"),
    (&settings::MAX_FILES.definition, "5"),
    (&settings::SIDE_EFFECTS.definition, "pause"),
    (&settings::DESTRUCTIVE_OPS.definition, "pause"),
    (&settings::AUTH_CONFIG_OR_SECRETS.definition, "pause"),
    (&settings::DEPENDENCY_CHANGES.definition, "pause"),
    (&settings::PUBLIC_VISIBILITY.definition, "pause"),
    (&settings::GIT_PUSH_OR_DEPLOY.definition, "pause"),
];

#[derive(Serialize)]
pub struct Applied {
    /// For each agent, the settings that had another value.
    pub changed: BTreeMap<AgentName, BTreeMap<&'static str, &'static str>>,
    pub still_waits: &'static [&'static str],
}

/// A person is left as they are. Nothing is changed unless every config can be read.
pub fn unattended(agents: &[Agent], now: Time) -> Result<Applied> {
    let agents: Vec<_> = agents.iter().filter(|agent| !card::is_person(agent)).collect();
    let configs = agents.iter().map(|agent| policy::config_of(agent)).collect::<Result<Vec<_>>>()?;
    let mut changed = BTreeMap::new();
    for (agent, config) in agents.into_iter().zip(configs) {
        let differs = |(key, typed): &(&str, &str)| {
            config.get(key).is_none_or(|value| value.to_string().trim_matches('"') != *typed)
        };
        let by_key = |(setting, typed): &(&Definition, &'static str)| (setting.key, *typed);
        let missing = THRESHOLDS.iter().map(by_key).filter(|(key, _)| config.get(key).is_none());
        let changes: Vec<_> = missing.chain(UNATTENDED.iter().map(by_key).filter(differs)).collect();
        if !changes.is_empty() {
            config::agent::set_all(agent, &changes, now)
                .map_err(|error| error.in_file(&agent.config_file()).hint("mend that file, and run this again"))?;
        }
        changed.insert(agent.name.clone(), changes.into_iter().collect());
    }
    let still_waits =
        &["pushes", "deploys", "merges", "secrets", "dependencies", "destructive work", "work past an agent's limits"];
    Ok(Applied { changed, still_waits })
}

/// Whether the agent is fit to work alone.
pub fn is_fit(agent: &Agent) -> bool {
    let Ok(config) = policy::config_of(agent) else { return false };
    UNATTENDED.iter().all(|(setting, typed)| {
        config.get(setting.key).is_some_and(|value| value.to_string().trim_matches('"') == *typed)
    })
}

/// Whether the project has agents on this machine, and each of them is fit to work alone.
pub fn is_unattended(project: &Project) -> bool {
    let mut agents = project.local_agents().unwrap_or_default();
    agents.retain(|agent| !card::is_person(agent));
    !agents.is_empty() && agents.iter().all(is_fit)
}
