//! Reading and changing settings.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::{
    Operation,
    flags::{InProject, Who, one_of},
    operation::Context,
    setup::{
        preset,
        suggestion::{self, Suggestion},
    },
};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        name::{AgentName, ProjectName},
        word::{Word, words},
    },
    fleet::task::reassign,
    guard::access::Access,
    protocol::{
        config::{
            self,
            project::{self, ProjectSettings},
        },
        settings,
        workspace::{Project, scaffold::Manifest},
    },
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp config get signing.verify_mode --project billing --agent codex")]
pub struct Get {
    /// A dotted key, such as signing.verify_mode
    key: String,
    #[command(flatten)]
    pub who: Who,
}

#[derive(Serialize)]
pub struct Setting {
    pub key: String,
    pub value: Value,
}

impl Operation for Get {
    const ACCESS: Access = Access::Read;
    type Report = Setting;

    fn run(self, cx: &mut Context) -> Result<Setting> {
        let value = match self.key.starts_with(settings::PROJECT_PREFIX) {
            true => project::get(&cx.env.project(self.who.project.as_deref())?, &self.key)?,
            false => config::agent::get(&self.who.resolve(cx.env)?, &self.key)?,
        };
        Ok(Setting { value, key: self.key })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp config set autonomy.default_mode auto_review --project billing --agent codex")]
pub struct Set {
    /// A dotted key, such as signing.verify_mode
    key: String,
    /// The value, in YAML: a word, a number, true, or a list such as '[acme/api]'. A command is taken as typed
    #[arg(allow_hyphen_values = true)]
    value: String,
    #[command(flatten)]
    pub who: Who,
}

#[derive(Serialize)]
pub struct Changed {
    pub key: String,
    pub value: Value,
    path: PathBuf,
    pub signed: bool,
    #[serde(skip)]
    pub owner: String,
}

impl Operation for Set {
    const ACCESS: Access = Access::POLICY;
    type Report = Changed;

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![env.project(self.who.project.as_deref())?])
    }

    fn run(self, cx: &mut Context) -> Result<Changed> {
        if self.key.starts_with(settings::PROJECT_PREFIX) {
            let project = cx.env.project(self.who.project.as_deref())?;
            let (value, signed) = project::set(&project, &self.key, &self.value, cx.now)?;
            if let Some(pool) = project::pool_named_by(&self.key)
                && let Err(error) = reassign::follow_pool(&project, pool, cx.now)
            {
                cx.warnings.push(format!("the pool's tasks stay with its earlier agents: {error}"));
            }
            return Ok(Changed {
                key: self.key,
                value,
                path: project.settings_file(),
                signed,
                owner: project.name.to_string(),
            });
        }
        let receiver = self.who.resolve(cx.env)?;
        let (value, signed) = config::agent::set(&receiver, &self.key, &self.value, cx.now)?;
        Ok(Changed { key: self.key, value, path: receiver.config_file(), signed, owner: receiver.name.to_string() })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp config list --project billing --agent codex")]
pub struct List {
    #[command(flatten)]
    project: InProject,
    /// Also this agent's settings [default: $OACP_AGENT, or the agent of this session]
    #[arg(long)]
    agent: Option<String>,
}

#[derive(Serialize)]
pub struct Listing {
    pub project: ProjectName,
    /// Null if only the project's settings are listed.
    pub agent: Option<AgentName>,
    pub settings: Vec<config::Listed>,
}

impl Operation for List {
    const ACCESS: Access = Access::Read;
    type Report = Listing;

    fn run(self, cx: &mut Context) -> Result<Listing> {
        let project = self.project.resolve(cx.env)?;
        let mut settings = project::list(&project)?;
        let agent = match cx.env.agent_name(self.agent.as_deref(), Some(&project)) {
            Ok(name) => Some(project.agent(name).existing()?),
            Err(error) if self.agent.is_some() || cx.env.named_agent().is_some() => return Err(error),
            Err(_) => None,
        };
        if let Some(agent) = &agent {
            settings.extend(config::agent::list(agent)?);
        }
        Ok(Listing { project: project.name, agent: agent.map(|agent| agent.name), settings })
    }
}

words! {
    pub enum Name { Unattended = "unattended" }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp config preset unattended --project billing")]
pub struct Preset {
    /// unattended makes each agent fit to work alone
    #[arg(value_parser = one_of(Name::ALL))]
    name: Name,
    #[command(flatten)]
    project: InProject,
    /// Only this agent [default: all]
    #[arg(long)]
    agent: Option<String>,
}

impl Operation for Preset {
    const ACCESS: Access = Access::POLICY;
    type Report = preset::Applied;

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![self.project.resolve(env)?])
    }

    fn run(self, cx: &mut Context) -> Result<Self::Report> {
        let project = self.project.resolve(cx.env)?;
        let agents =
            self.agent.map_or_else(|| project.agents(), |name| Ok(vec![project.agent(name.parse()?).existing()?]))?;
        match self.name {
            Name::Unattended => preset::unattended(&agents, cx.now),
        }
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp config suggest --apply")]
pub struct Suggest {
    /// Set those that the project has not set itself
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    project: InProject,
}

#[derive(Serialize)]
pub struct Suggested {
    pub suggestions: Vec<Suggestion>,
    pub applied: bool,
}

impl Operation for Suggest {
    const ACCESS: Access = Access::POLICY;
    type Report = Suggested;

    fn access(&self) -> Access {
        Self::ACCESS.unless(!self.apply)
    }

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![self.project.resolve(env)?])
    }

    fn run(self, cx: &mut Context) -> Result<Suggested> {
        let project = self.project.resolve(cx.env)?;
        let folder = Manifest::repo_of(&project)?.ok_or_else(|| {
            fail!("the project {} has no repository", project.name).hint(Manifest::cure_for_no_repo(&project))
        })?;
        let suggestions = suggestion::for_folder(&folder, &ProjectSettings::of(&project)?)?;
        if self.apply {
            for unset in suggestions.iter().filter(|suggestion| suggestion.present.is_none()) {
                project::set(&project, unset.key, &unset.value, cx.now)?;
            }
        }
        Ok(Suggested { suggestions, applied: self.apply })
    }
}
