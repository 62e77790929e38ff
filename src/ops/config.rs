//! Reading and changing one setting.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::{
    Operation,
    flags::{InProject, Who, one_of},
    operation::Context,
};
use crate::{
    access::Access,
    env::Env,
    error::Result,
    setup::{preset, project, settings},
    task::reassign,
    word::{Word, words},
    workspace::Project,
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
        let value = match self.key.starts_with(project::PREFIX) {
            true => project::get(&cx.env.project(self.who.project.as_deref())?, &self.key)?,
            false => settings::get(&self.who.resolve(cx.env)?, &self.key)?,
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
        if self.key.starts_with(project::PREFIX) {
            let project = cx.env.project(self.who.project.as_deref())?;
            let (value, signed) = project::set(&project, &self.key, &self.value, cx.now)?;
            if let Some(pool) = self.key.strip_prefix("project.pools.")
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
        let (value, signed) = settings::set(&receiver, &self.key, &self.value, cx.now)?;
        Ok(Changed { key: self.key, value, path: receiver.config_file(), signed, owner: receiver.name.to_string() })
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
