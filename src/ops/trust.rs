//! Whose signatures a receiver believes.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Serialize;

use super::{
    Operation,
    flags::{Who, one_of},
    operation::Context,
};
use crate::{
    base::{
        env::Env,
        error::{Error, Result},
        name::AgentName,
        text,
    },
    guard::access::Access,
    protocol::{
        mailbox::{list, row::Row},
        settings::VerifyMode,
        signing::{jws::PolicyKind, keystore::Stub},
        trust::{
            bootstrap, change,
            policy::PolicyFile,
            roster::{self, Catalog, Pins},
            scripts::{self, Script},
            verify::AuthStatus,
        },
        workspace::{Agent, Project},
    },
};

/// For these commands, an unknown project is wrong usage.
fn project(env: &Env, named: &Option<String>) -> Result<Project> {
    env.project(named.as_deref()).map_err(Error::usage)
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp trust bootstrap --project billing --mode enforce")]
pub struct Bootstrap {
    /// The project [default: $OACP_PROJECT, or the .oacp marker's]
    #[arg(long)]
    pub project: Option<String>,
    /// warn marks unverified mail; enforce holds it
    #[arg(long, value_parser = one_of(&[VerifyMode::Warn, VerifyMode::Enforce]))]
    pub mode: VerifyMode,
}

impl Operation for Bootstrap {
    const ACCESS: Access = Access::POLICY;
    type Report = bootstrap::Bootstrapped;

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![project(env, &self.project)?])
    }

    fn run(self, cx: &mut Context) -> Result<Self::Report> {
        let project = project(cx.env, &self.project)?;
        let mut report = bootstrap::bootstrap(&project, self.mode, None, cx.now)?;
        let fate = match self.mode {
            VerifyMode::Enforce => {
                "it stays in the inbox, but is held until it is sent again; to read it first, run this again with --mode warn"
            }
            _ => "it stays readable, and is marked as unverified",
        };
        for agent in project.agents()? {
            let is_unverified = |row: &&Row| row.summary.auth.is_some_and(|auth| auth != AuthStatus::Verified);
            let unverified = list::inbox(&agent, cx.now)?.messages.iter().filter(is_unverified).count();
            if unverified > 0 {
                let waiting = text::count(unverified, "message");
                report
                    .warnings
                    .push(format!("{} has unsigned or unverified mail waiting ({waiting}): {fate}", agent.name));
            }
        }
        cx.warnings.clone_from(&report.warnings);
        Ok(report)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp trust import KID.pub.json --project billing --agent codex")]
pub struct Import {
    /// The .pub.json file from `oacp key gen`
    #[arg(allow_hyphen_values = true)]
    pub stub: PathBuf,
    #[command(flatten)]
    pub receiver: Who,
    /// Record the key and pin it nowhere
    #[arg(long)]
    pub catalog_only: bool,
}

impl Operation for Import {
    const ACCESS: Access = Access::POLICY;
    type Report = change::Imported;

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![project(env, &self.receiver.project)?])
    }

    fn run(self, cx: &mut Context) -> Result<Self::Report> {
        let receiver = (!self.catalog_only).then(|| self.receiver.resolve(cx.env)).transpose()?;
        change::import(
            &project(cx.env, &self.receiver.project)?,
            Stub::read(&cx.env.path(&self.stub))?.0,
            receiver.as_ref(),
            cx.now,
        )
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp trust list --project billing")]
pub struct List {
    /// The project [default: $OACP_PROJECT, or the .oacp marker's]
    #[arg(long)]
    pub project: Option<String>,
    /// Only this receiver's pins
    #[arg(long)]
    pub agent: Option<String>,
}

#[derive(Serialize)]
pub struct Listing {
    pub catalog: Vec<roster::CatalogEntry>,
    pub pins: BTreeMap<AgentName, Vec<roster::Pin>>,
}

impl Operation for List {
    const ACCESS: Access = Access::Read;
    type Report = Listing;

    fn run(self, cx: &mut Context) -> Result<Listing> {
        let project = project(cx.env, &self.project)?;
        let receivers =
            self.agent.map_or_else(|| project.agents(), |name| Ok(vec![project.agent(name.parse()?).existing()?]))?;
        let mut listing = Listing { catalog: Catalog::read(&project)?.entries, pins: BTreeMap::new() };
        for receiver in receivers {
            let loaded = PolicyFile::of(&receiver, PolicyKind::Pins).load();
            let signers = Pins::from_policy(&loaded)?.signers;
            listing.pins.extend(loaded.exists().then_some((receiver.name, signers)));
        }
        Ok(listing)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp trust revoke KID --project billing --all-receivers")]
pub struct Revoke {
    /// The key's id
    #[arg(allow_hyphen_values = true)]
    pub kid: String,
    #[command(flatten)]
    pub receiver: Who,
    /// Revoke it at every receiver that pins it, or at none if one fails
    #[arg(long, conflicts_with = "agent")]
    pub all_receivers: bool,
}

impl Operation for Revoke {
    const ACCESS: Access = Access::POLICY;
    type Report = change::Revocation;

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![project(env, &self.receiver.project)?])
    }

    fn run(self, cx: &mut Context) -> Result<Self::Report> {
        let project = project(cx.env, &self.receiver.project)?;
        let receivers = if self.all_receivers { project.agents()? } else { vec![self.receiver.resolve(cx.env)?] };
        change::revoke(&project, self.kid.parse()?, &receivers, cx.now)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp trust sign-policy --project billing --agent codex")]
pub struct SignPolicy {
    #[command(flatten)]
    pub receiver: Who,
    /// Sign with this key only
    #[arg(long, allow_hyphen_values = true)]
    pub kid: Option<String>,
}

impl Operation for SignPolicy {
    const ACCESS: Access = Access::POLICY;
    type Report = Vec<change::SignedPolicy>;

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![project(env, &self.receiver.project)?])
    }

    fn run(self, cx: &mut Context) -> Result<Self::Report> {
        let kid = self.kid.map(|kid| kid.parse()).transpose()?;
        change::sign_policy(&self.receiver.resolve(cx.env)?, kid.as_ref(), cx.now)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp trust pin-script ~/tools/finish.sh --project billing --agent claude")]
pub struct PinScript {
    /// The script, by an absolute path or one that starts with ~/
    pub script: String,
    #[command(flatten)]
    pub receiver: Who,
    /// Pin it in every project where the agent has a config
    #[arg(long, conflicts_with = "project")]
    pub all_projects: bool,
    /// A variable that a caller may set for it; repeatable
    #[arg(long, value_name = "NAME")]
    pub env: Vec<String>,
    /// Sign the config with this key only
    #[arg(long, allow_hyphen_values = true)]
    pub kid: Option<String>,
}

impl PinScript {
    fn receivers(&self, env: &Env) -> Result<Vec<Agent>> {
        if !self.all_projects {
            return project(env, &self.receiver.project).and_then(|_| Ok(vec![self.receiver.resolve(env)?]));
        }
        let name = env.agent_name(self.receiver.agent.as_deref(), None)?;
        let agents = env.home()?.projects()?.into_iter().map(|project| project.agent(name.clone()));
        Ok(agents.filter(|agent| agent.config_file().exists()).collect())
    }
}

impl Operation for PinScript {
    const ACCESS: Access = Access::POLICY;
    type Report = Vec<scripts::Pinned>;

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(self.receivers(env)?.into_iter().map(|agent| agent.project).collect())
    }

    fn run(self, cx: &mut Context) -> Result<Self::Report> {
        let receivers = self.receivers(cx.env)?;
        let (script, kid) =
            (Script::review(&self.script, self.env, cx.env)?, self.kid.map(|kid| kid.parse()).transpose()?);
        scripts::pin(&receivers, &script, kid.as_ref(), cx.env, cx.now)
    }
}
