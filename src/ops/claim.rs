//! Claims on files and names, and the commit guard.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Operation,
    flags::{InProject, Who},
    operation::Context,
};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        text,
        time::Span,
    },
    fleet::task::clock,
    guard::{
        access::Access,
        claim::{
            claims::{self, Claim, Conflict, OtherClaims, Request},
            guard::{self, Hook},
            scope::Scopes,
            waiting,
        },
    },
    protocol::{
        mailbox::{Folder, Mailboxes, is_path},
        workspace::{Agent, Project, actor::TASK_VARIABLE},
    },
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp claim add src/parser/ contract:api --intent 'Split the lexer' --task 3f9a")]
pub struct Add {
    /// A path, or repo:file:PATH, repo:tree:PATH, external:file:/PATH, external:tree:/PATH, contract:NAME or git:merge:BRANCH
    #[arg(required = true, value_name = "SCOPE")]
    pub scopes: Vec<String>,
    /// What you will do there, for whoever finds it claimed
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub intent: String,
    /// The message whose `done` or `release` frees the claim
    #[arg(long, value_name = "ID")]
    pub task: Option<String>,
    /// How long it lasts
    #[arg(long, value_name = "SPAN", default_value = claims::DEFAULT_TTL)]
    pub ttl: Span,
    /// Wait until all of it is free. Exits 3 at once if its holders wait for you
    #[arg(long)]
    pub wait: bool,
    /// How long --wait waits [default: without end]
    #[arg(long, value_name = "SPAN", requires = "wait")]
    pub timeout: Option<Span>,
    #[command(flatten)]
    pub who: Who,
}

/// The whole id of the agent's message. One that it does not have is kept as typed.
fn task_id(agent: &Agent, typed: String, cx: &mut Context) -> Result<String> {
    if typed.is_empty() || typed.len() > 4096 {
        return Err(fail!("the task's id is empty or too long").hint("`oacp inbox` shows the ids").usage());
    }
    Ok(Mailboxes::of_agent(agent, cx.now).find(&typed, Folder::RECEIVED).map(|mail| mail.id()).unwrap_or_else(
        |error| {
            cx.warn(format!("`oacp done` may not free this claim, because {error}"));
            typed
        },
    ))
}

impl Operation for Add {
    const ACCESS: Access = Access::ROUTINE;
    type Report = Claim;

    fn is_open_to_run(&self, _: &str) -> bool {
        !self.task.as_deref().is_some_and(is_path)
    }

    fn run(self, cx: &mut Context) -> Result<Claim> {
        let agent = self.who.resolve(cx.env)?;
        let run = cx.env.var(TASK_VARIABLE).map(String::from);
        let task = self.task.map(|typed| task_id(&agent, typed, cx)).transpose()?.or(run.clone());
        let request = || {
            let wanted = Scopes::parse(&self.scopes, &agent.project, cx.env)?;
            Ok(Request { wanted, intent: self.intent.clone(), task: task.clone(), run: run.clone(), ttl: self.ttl })
        };
        if !self.wait {
            return claims::add(&agent, request()?);
        }
        // The wait is no part of its task's time.
        waiting::add_when_free(&agent, request, self.timeout, || {
            clock::deduct_wait(&agent, cx.now).is_ok() && !cx.caller.is_gone()
        })
    }
}

#[derive(Default, clap::Args)]
#[command(after_help = "Example:\n  oacp claim list --agent codex")]
pub struct List {
    #[command(flatten)]
    project: InProject,
    /// Only this agent's claims
    #[arg(long)]
    agent: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Claims {
    pub claims: Vec<Claim>,
}

impl Operation for List {
    const ACCESS: Access = Access::Read;
    type Report = Claims;

    fn is_open_to_run(&self, _: &str) -> bool {
        true
    }

    fn run(self, cx: &mut Context) -> Result<Claims> {
        let mut claims = claims::list(&self.project.resolve(cx.env)?, cx.now)?;
        claims.retain(|claim| self.agent.as_ref().is_none_or(|name| **name == *claim.agent));
        Ok(Claims { claims })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp claim check src/main.rs")]
pub struct Check {
    /// A scope, as `claim add` takes it
    #[arg(required = true, value_name = "SCOPE")]
    pub scopes: Vec<String>,
    #[command(flatten)]
    pub who: Who,
}

#[derive(Serialize, JsonSchema)]
pub struct Checked {
    pub free: bool,
    pub conflicts: Vec<Conflict>,
}

impl Operation for Check {
    const ACCESS: Access = Access::Read;
    type Report = Checked;

    fn is_open_to_run(&self, _: &str) -> bool {
        true
    }

    fn run(self, cx: &mut Context) -> Result<Checked> {
        let (project, me) = self.who.viewer(cx.env)?;
        let others = OtherClaims::of(&project, me.as_ref(), cx.env.var(TASK_VARIABLE), cx.now)?;
        let conflicts = others.conflicts(&Scopes::parse(&self.scopes, &project, cx.env)?);
        Ok(Checked { free: conflicts.is_empty(), conflicts })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp claim renew 7c1e --ttl 4h")]
pub struct Renew {
    /// The claim's id, or a part of it
    pub id: String,
    /// How long it lasts from now [default: 2h, unless it has longer left]
    #[arg(long, value_name = "SPAN")]
    pub ttl: Option<Span>,
    #[command(flatten)]
    pub who: Who,
}

impl Operation for Renew {
    const ACCESS: Access = Access::ROUTINE;
    type Report = Claim;

    fn is_open_to_run(&self, _: &str) -> bool {
        true
    }

    fn run(self, cx: &mut Context) -> Result<Claim> {
        claims::renew(&self.who.resolve(cx.env)?, &self.id, self.ttl)
    }
}

#[derive(Default, clap::Args)]
#[command(after_help = "Example:\n  oacp claim release 7c1e")]
pub struct Release {
    /// The claim's id, or a part of it
    pub id: String,
    /// Release it though it is another agent's; this is recorded
    #[arg(long, requires = "reason")]
    pub force: bool,
    /// Why it is forced
    #[arg(long, value_name = "TEXT", requires = "force", allow_hyphen_values = true)]
    pub reason: Option<String>,
    #[command(flatten)]
    pub who: Who,
}

impl Operation for Release {
    const ACCESS: Access = Access::POLICY;
    type Report = Claim;

    fn access(&self) -> Access {
        if self.reason.is_some() { Self::ACCESS } else { Access::ROUTINE }
    }

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![env.project(self.who.project.as_deref())?])
    }

    fn is_open_to_run(&self, _: &str) -> bool {
        self.reason.is_none()
    }

    fn run(self, cx: &mut Context) -> Result<Claim> {
        let Some(reason) = self.reason else {
            return claims::release(&self.who.resolve(cx.env)?, cx.env.var(TASK_VARIABLE), &self.id);
        };
        // A person may do this too, and is recorded by their login name.
        let (project, agent) = self.who.viewer(cx.env)?;
        claims::force_release(&project, &self.id, &cx.env.actor(agent.as_deref())?, &reason)
    }
}

#[derive(Serialize)]
pub struct Guard {
    pub hook: String,
    installed: bool,
    pub changed: bool,
    #[serde(skip)]
    pub project: Project,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp claim guard install")]
pub struct InstallGuard {
    #[command(flatten)]
    project: InProject,
}

impl Operation for InstallGuard {
    const ACCESS: Access = Access::CHANGE;
    type Report = Guard;

    fn run(self, cx: &mut Context) -> Result<Guard> {
        let project = self.project.resolve(cx.env)?;
        let hook = Hook::find(&project, cx.env)?;
        let changed = hook.install(&project, &cx.env.program()?)?;
        Ok(Guard { hook: hook.path.to_string_lossy().into_owned(), installed: true, changed, project })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp claim guard remove")]
pub struct RemoveGuard {
    #[command(flatten)]
    project: InProject,
}

impl Operation for RemoveGuard {
    const ACCESS: Access = Access::CHANGE;
    type Report = Guard;

    /// The guard outlasts its project, so that need not exist.
    fn run(self, cx: &mut Context) -> Result<Guard> {
        let project = cx.env.named_project(self.project.project.as_deref())?;
        let hook = Hook::find(&project, cx.env)?;
        let changed = hook.remove(&project)?;
        Ok(Guard { hook: hook.path.to_string_lossy().into_owned(), installed: false, changed, project })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp claim guard check")]
pub struct CheckStaged {
    #[command(flatten)]
    project: InProject,
}

impl Operation for CheckStaged {
    const ACCESS: Access = Access::Read;
    type Report = Checked;

    fn run(self, cx: &mut Context) -> Result<Checked> {
        let project = cx.env.named_project(self.project.project.as_deref())?;
        let hint = format!(
            "the claim guard in the pre-commit hook needs it; if it is gone for good, run `oacp claim guard remove --project {}`",
            text::shell_word(&project.name)
        );
        guard::check(&project.existing().map_err(|error| error.hint(hint))?, cx.env, cx.now)?;
        Ok(Checked { free: true, conflicts: Vec::new() })
    }
}
