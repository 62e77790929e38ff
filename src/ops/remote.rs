//! Mail between machines.

use super::{Operation, operation::Context};
use crate::{
    base::{
        error::Result,
        name::{AgentName, MachineName},
    },
    guard::access::Access,
    sync::remote::{
        membership::{self, Overview},
        sync::{self, Synced},
    },
};

#[derive(clap::Args)]
#[command(
    after_help = "Mail and code are encrypted. The repository's host sees the names of machines, projects and agents.\n\nExample:\n  oacp remote join git@example.com:team/mail.git --machine laptop"
)]
pub struct Join {
    /// A git repository that every machine can reach
    pub url: String,
    /// This machine's name: lower-case letters, digits and hyphens
    #[arg(long, value_name = "NAME")]
    pub machine: MachineName,
    /// Take the name over, if this machine has lost its key
    #[arg(long)]
    pub replace: bool,
    /// The project whose agents are published [default: $OACP_PROJECT, the .oacp marker's, or else all]
    #[arg(long)]
    pub project: Option<String>,
}

impl Operation for Join {
    const ACCESS: Access = Access::POLICY;
    type Report = Overview;

    fn run(self, cx: &mut Context) -> Result<Overview> {
        let projects = match cx.env.find_project(self.project.as_deref())? {
            Some(project) => vec![project.existing()?],
            None => cx.env.home()?.projects()?,
        };
        membership::join(
            &projects,
            cx.env.repository(&self.url),
            self.machine,
            self.replace,
            cx.env,
            &mut cx.warnings,
        )?;
        membership::overview(&cx.env.home()?)
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Exits 3 if the fingerprint is not that machine's.\n\nExample:\n  oacp remote trust server --fingerprint FINGERPRINT"
)]
pub struct Trust {
    /// The other machine's name; or this one's, to move an agent here with --takes
    pub machine: MachineName,
    /// What `oacp remote status` prints on that machine
    #[arg(long, allow_hyphen_values = true, required_unless_present_any = ["takes", "approves"])]
    pub fingerprint: Option<String>,
    /// An agent that lives there from now on, though it lives here or elsewhere; repeatable
    #[arg(long, value_name = "AGENT")]
    pub takes: Vec<AgentName>,
    /// Let its people approve, decline and tell the tasks that it sends here, and halt this machine
    #[arg(long)]
    pub approves: bool,
}

impl Operation for Trust {
    const ACCESS: Access = Access::POLICY;
    type Report = Overview;

    fn run(self, cx: &mut Context) -> Result<Overview> {
        membership::trust(
            self.machine,
            self.fingerprint.as_deref(),
            &self.takes,
            self.approves,
            cx.env,
            &mut cx.warnings,
        )?;
        membership::overview(&cx.env.home()?)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp remote distrust sandbox")]
pub struct Distrust {
    /// The other machine's name
    pub machine: MachineName,
}

impl Operation for Distrust {
    const ACCESS: Access = Access::POLICY;
    type Report = Overview;

    fn run(self, cx: &mut Context) -> Result<Overview> {
        membership::distrust(&cx.env.home()?, &self.machine)?;
        membership::overview(&cx.env.home()?)
    }
}

#[derive(clap::Args)]
#[command(after_help = "It is safe to kill, and to run again.\n\nExample:\n  oacp remote sync")]
pub struct Sync {}

impl Operation for Sync {
    const ACCESS: Access = Access::ROUTINE;
    type Report = Synced;

    fn run(self, cx: &mut Context) -> Result<Synced> {
        sync::sync(&cx.env.home()?, cx.env, &mut cx.warnings)
    }
}

#[derive(clap::Args)]
#[command(after_help = "It uses no network.\n\nExample:\n  oacp remote status --json")]
pub struct Status {}

impl Operation for Status {
    const ACCESS: Access = Access::Read;
    type Report = Overview;

    fn run(self, cx: &mut Context) -> Result<Overview> {
        membership::overview(&cx.env.home()?)
    }
}
