//! What an agent's config says of its runs.

use crate::{
    base::error::{Result, fail},
    protocol::{
        settings::{
            LIGHT_TIER, MAX_SUBAGENTS, ModelChoice, PARALLEL, STRONG_TIER, Setting, Tier, WORK_ACP, WORK_COMMAND,
            WORK_EFFORT, WORK_MODEL, WORK_PRICE,
        },
        trust::policy::config_of,
        workspace::Agent,
    },
};

pub struct WorkSettings {
    pub command: Option<String>,
    pub acp: Option<String>,
    pub parallel: usize,
    pub max_subagents: u64,
    light: ModelChoice,
    standard: ModelChoice,
    strong: ModelChoice,
}

impl WorkSettings {
    pub fn of(agent: &Agent) -> Result<Self> {
        let config = config_of(agent)?;
        let in_config = |problem| fail!("{problem}").in_file(&agent.config_file());
        let text = |setting: &Setting<Option<String>>| config.read(setting).map_err(in_config);
        let price = text(&WORK_PRICE)?.map(|price| price.parse()).transpose()?;
        let standard = ModelChoice { model: text(&WORK_MODEL)?, effort: text(&WORK_EFFORT)?, price };
        let tier = |setting| Result::<_>::Ok(text(setting)?.unwrap_or_default().parse::<ModelChoice>()?.or(&standard));
        Ok(Self {
            command: text(&WORK_COMMAND)?,
            acp: text(&WORK_ACP)?,
            parallel: config.read(&PARALLEL).map_err(in_config)? as usize,
            max_subagents: config.read(&MAX_SUBAGENTS).map_err(in_config)?,
            light: tier(&LIGHT_TIER)?,
            strong: tier(&STRONG_TIER)?,
            standard,
        })
    }

    pub fn choice(&self, tier: Tier) -> &ModelChoice {
        match tier {
            Tier::Light => &self.light,
            Tier::Standard => &self.standard,
            Tier::Strong => &self.strong,
        }
    }

    /// Whether each tier has a price.
    pub fn is_priced(&self) -> bool {
        self.standard.price.is_some()
    }
}
