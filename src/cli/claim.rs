use serde_json::json;

use super::{Context, InProject, Outcome, Who, mail, ui::table};
use crate::{
    claim::{
        claims::{self, Claim, OtherClaims, Request},
        guard::{self, Hook},
        scope::Scopes,
    },
    error::{ErrorKind, Result},
    task, text,
    time::Span,
};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Claim all of these scopes, or none; exits 3 if another agent holds one
    #[command(
        after_help = "Example:\n  oacp claim add src/parser/ contract:api --intent 'Split the lexer' --task 3f9a"
    )]
    Add {
        /// A path, or repo:file:PATH, repo:tree:PATH, external:file:/PATH, external:tree:/PATH, contract:NAME or git:merge:BRANCH
        #[arg(required = true, value_name = "SCOPE")]
        scopes: Vec<String>,
        /// What you will do there, for whoever finds it claimed
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        intent: String,
        /// The message whose `done` or `release` frees the claim
        #[arg(long, value_name = "ID")]
        task: Option<String>,
        /// How long it lasts
        #[arg(long, value_name = "SPAN", default_value = claims::DEFAULT_TTL)]
        ttl: Span,
        #[command(flatten)]
        common: Common,
    },
    /// List the live claims
    #[command(after_help = "Example:\n  oacp claim list --agent codex")]
    List {
        /// The project [default: $OACP_PROJECT, or the .oacp marker's]
        #[arg(long)]
        project: Option<String>,
        /// Only this agent's claims
        #[arg(long)]
        agent: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Exit 3 if another agent holds one of these scopes
    #[command(after_help = "Example:\n  oacp claim check src/main.rs")]
    Check {
        /// A scope, as `claim add` takes it
        #[arg(required = true, value_name = "SCOPE")]
        scopes: Vec<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Make a live claim of yours last longer
    #[command(after_help = "Example:\n  oacp claim renew 7c1e --ttl 4h")]
    Renew {
        /// The claim's id, or a part of it
        id: String,
        /// How long it lasts from now [default: 2h, unless it has longer left]
        #[arg(long, value_name = "SPAN")]
        ttl: Option<Span>,
        #[command(flatten)]
        common: Common,
    },
    /// Give up a claim
    #[command(after_help = "Example:\n  oacp claim release 7c1e")]
    Release {
        /// The claim's id, or a part of it
        id: String,
        /// Release it though it is another agent's; this is recorded
        #[arg(long, requires = "reason")]
        force: bool,
        /// Why it is forced
        #[arg(long, value_name = "TEXT", requires = "force", allow_hyphen_values = true)]
        reason: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Stop commits of files that another agent has claimed
    #[command(subcommand, after_help = "Example:\n  oacp claim guard install")]
    Guard(Guard),
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Guard {
    /// Add the check to this repository's pre-commit hook, and keep what that does
    #[command(after_help = "Example:\n  oacp claim guard install")]
    Install(InProject),
    /// Take the check out of the hook
    #[command(after_help = "Example:\n  oacp claim guard remove")]
    Remove(InProject),
    /// Exit 3 if what is staged changes another agent's claim; the hook runs this
    #[command(after_help = "Example:\n  oacp claim guard check")]
    Check(InProject),
}

#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    who: Who,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Common {
    fn tell(&self, cx: &mut Context, claim: Claim, words: impl FnOnce(&Claim) -> String) -> Outcome {
        cx.ui.report(self.json, &claim, |claim| vec![format!("OK: {} {}", claim.id, words(claim))]);
        Ok(0)
    }
}

fn holds(claim: &Claim) -> String {
    format!("holds {} for {} until {}", text::list(&claim.scopes), claim.agent, claim.expires_at_utc)
}

pub fn lines(claims: &[Claim]) -> Vec<String> {
    let row = |Claim { id, agent, scopes, intent, expires_at_utc, .. }: &Claim| {
        [id.to_string(), agent.to_string(), text::list(scopes), intent.clone(), expires_at_utc.to_string()]
    };
    table(["Claim", "Agent", "Scopes", "Intent", "Expires"], claims.iter().map(row))
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Outcome {
        cx.ui.fail_as_json(match &self {
            Self::Add { common, .. }
            | Self::Check { common, .. }
            | Self::Renew { common, .. }
            | Self::Release { common, .. } => common.json,
            Self::List { json, .. } => *json,
            Self::Guard(Guard::Install(args) | Guard::Remove(args) | Guard::Check(args)) => args.json,
        });
        match self {
            Self::Add { scopes, intent, task, ttl, common } => {
                let agent = common.who.resolve(&cx.env)?;
                let task = task.map(|typed| task::id_for_claim(&agent, typed, cx.now)).transpose()?;
                task.iter().filter_map(|(_, doubt)| doubt.as_ref()).for_each(|doubt| cx.ui.warn(doubt));
                let wanted = Scopes::parse(&scopes, &agent.project, &cx.env)?;
                let claim = claims::add(&agent, Request { wanted, intent, task: task.map(|(id, _)| id), ttl })?;
                common.tell(cx, claim, holds)
            }
            Self::List { project, agent, json } => {
                let mut claims = claims::list(&cx.env.project(project.as_deref())?, cx.now)?;
                claims.retain(|claim| agent.as_ref().is_none_or(|name| **name == *claim.agent));
                let listing = Listing { claims };
                cx.ui.report(
                    json,
                    &listing,
                    |Listing { claims }| if claims.is_empty() { vec!["No claims.".into()] } else { lines(claims) },
                );
                Ok(0)
            }
            Self::Check { scopes, common: Common { who, json } } => {
                let project = cx.env.project(who.project.as_deref())?;
                let me = mail::viewer(cx, &project, who.agent.as_deref())?;
                let conflicts = OtherClaims::of(&project, me.as_ref(), cx.now)?
                    .conflicts(&Scopes::parse(&scopes, &project, &cx.env)?);
                let free = conflicts.is_empty();
                cx.ui.report(json, &json!({ "free": free, "conflicts": conflicts }), |_| {
                    let clear = free.then(|| "OK: no other agent has claimed that".into());
                    conflicts.iter().map(ToString::to_string).chain(clear).collect()
                });
                Ok(if free { 0 } else { ErrorKind::Refused as u8 })
            }
            Self::Renew { id, ttl, common } => {
                common.tell(cx, claims::renew(&common.who.resolve(&cx.env)?, &id, ttl)?, holds)
            }
            Self::Release { id, reason, common, .. } => {
                let released = match reason {
                    Some(reason) => force_release(cx, &common.who, &id, &reason)?,
                    None => claims::release(&common.who.resolve(&cx.env)?, &id)?,
                };
                common.tell(cx, released, |claim| format!("of {} is released", claim.agent))
            }
            Self::Guard(guard) => guard.run(cx),
        }
    }
}

#[derive(serde::Serialize)]
struct Listing {
    claims: Vec<Claim>,
}

/// A person may do this too, and is recorded by their login name.
fn force_release(cx: &Context, who: &Who, id: &str, reason: &str) -> Result<Claim> {
    let project = cx.env.project(who.project.as_deref())?;
    let agent = mail::viewer(cx, &project, who.agent.as_deref())?;
    claims::force_release(&project, id, &cx.env.actor(agent.as_deref())?, reason, &cx.env)
}

impl Guard {
    fn run(self, cx: &mut Context) -> Outcome {
        let (Self::Install(args) | Self::Remove(args) | Self::Check(args)) = &self;
        // The guard outlasts its project, and then stops every commit.
        let project = match (&self, cx.env.find_project(args.project.as_deref())?) {
            (Self::Remove(_), Some(project)) => project,
            (Self::Check(_), Some(project)) => {
                let hint = format!(
                    "the claim guard in the pre-commit hook needs it; if it is gone for good, run `oacp claim guard remove --project {}`",
                    text::shell_word(&project.name)
                );
                project.existing().map_err(|error| error.hint(hint))?
            }
            _ => args.resolve(&cx.env)?,
        };
        let report = |hook: &Hook, installed: bool, changed: bool| json!({ "hook": hook.path.to_string_lossy(), "installed": installed, "changed": changed });
        match &self {
            Self::Install(_) => {
                let hook = Hook::find(&project, &cx.env)?;
                let changed = hook.install(&project, &std::env::current_exe()?)?;
                if hook.is_in_tree {
                    cx.ui.warn("the hook is among the working files, and now names paths of this machine; do not commit that line");
                }
                cx.ui.report(args.json, &report(&hook, true, changed), |_| {
                    vec![format!("OK: {} checks the claims of {}", hook.path.display(), project.name)]
                });
            }
            Self::Remove(_) => {
                let hook = Hook::find(&project, &cx.env)?;
                let changed = hook.remove(&project)?;
                let said = if changed { "no longer checks" } else { "did not check" };
                cx.ui.report(args.json, &report(&hook, false, changed), |_| {
                    vec![format!("OK: {} {said} the claims of {}", hook.path.display(), project.name)]
                });
            }
            Self::Check(_) => {
                guard::check(&project, &cx.env, cx.now)?;
                cx.ui.report(args.json, &json!({ "free": true }), |_| Vec::new());
            }
        }
        Ok(0)
    }
}
