use std::{collections::BTreeMap, path::PathBuf};

use serde_json::json;

use super::{Context, Outcome, Who, key, one_of};
use crate::{
    claim::chief::{self, Fence},
    error::{Error, Result},
    mailbox::list,
    signing::jws::PolicyKind,
    store,
    text::{self, count},
    trust::{
        bootstrap::bootstrap,
        change,
        policy::PolicyFile,
        roster::{Catalog, Pins},
        scripts::{self, Script},
        verify::AuthStatus,
    },
    workspace::{Agent, Project, config::VerifyMode},
};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Turn signing on for a whole project: keys, pins, settings and signed policies
    Bootstrap(Bootstrap),
    /// Make a signing key (the same as `key gen`)
    Keygen(key::Generate),
    /// List the keys on this machine (the same as `key list`)
    Keys(key::List),
    /// Record a public key in the catalog, and pin it at a receiver
    Import(Import),
    /// List the catalog and the receivers' pins
    List(List),
    /// Stop believing a key, for good
    Revoke(Revoke),
    /// Sign a receiver's config and pins as they are now, and require that from here on
    SignPolicy(SignPolicy),
    /// Let a script that you have read run under an envelope, while it stays as it is
    PinScript(PinScript),
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp trust bootstrap --project billing --mode enforce")]
pub struct Bootstrap {
    /// The project [default: $OACP_PROJECT, or the .oacp marker's]
    #[arg(long)]
    project: Option<String>,
    /// warn marks unverified mail; enforce holds it
    #[arg(long, value_parser = one_of(&[VerifyMode::Warn, VerifyMode::Enforce]))]
    mode: VerifyMode,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp trust import KID.pub.json --project billing --agent codex")]
pub struct Import {
    /// The .pub.json file from `oacp key gen`
    #[arg(allow_hyphen_values = true)]
    stub: PathBuf,
    #[command(flatten)]
    receiver: Who,
    /// Record the key and pin it nowhere
    #[arg(long)]
    catalog_only: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp trust list --project billing")]
pub struct List {
    /// The project [default: $OACP_PROJECT, or the .oacp marker's]
    #[arg(long)]
    project: Option<String>,
    /// Only this receiver's pins
    #[arg(long)]
    agent: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp trust revoke KID --project billing --all-receivers")]
pub struct Revoke {
    /// The key's id
    #[arg(allow_hyphen_values = true)]
    kid: String,
    #[command(flatten)]
    receiver: Who,
    /// Revoke it at every receiver that pins it, or at none if one fails
    #[arg(long, conflicts_with = "agent")]
    all_receivers: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp trust sign-policy --project billing --agent codex")]
pub struct SignPolicy {
    #[command(flatten)]
    receiver: Who,
    /// Sign with this key only
    #[arg(long, allow_hyphen_values = true)]
    kid: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp trust pin-script ~/tools/finish.sh --project billing --agent claude")]
pub struct PinScript {
    /// The script, by an absolute path or one that starts with ~/
    script: String,
    #[command(flatten)]
    receiver: Who,
    /// Pin it in every project where the agent has a config
    #[arg(long, conflicts_with = "project")]
    all_projects: bool,
    /// A variable that a caller may set for it; repeatable
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// Sign the config with this key only
    #[arg(long, allow_hyphen_values = true)]
    kid: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Outcome {
        match self {
            Self::Bootstrap(args) => args.run(cx),
            Self::Keygen(args) => args.run(cx),
            Self::Keys(args) => args.run(cx),
            Self::Import(args) => args.run(cx),
            Self::List(args) => args.run(cx),
            Self::Revoke(args) => args.run(cx),
            Self::SignPolicy(args) => args.run(cx),
            Self::PinScript(args) => args.run(cx),
        }
    }
}

/// For these commands, an unknown project is wrong usage.
fn project(cx: &Context, named: &Option<String>) -> Result<Project> {
    cx.env.project(named.as_deref()).map_err(Error::usage)
}

fn governed(cx: &Context, named: &Option<String>) -> Result<(Project, Fence)> {
    let project = project(cx, named)?;
    chief::fence(&project, &cx.env).map(|fence| (project, fence))
}

impl Bootstrap {
    fn run(self, cx: &mut Context) -> Outcome {
        let (project, _fence) = governed(cx, &self.project)?;
        let mut report = bootstrap(&project, self.mode, cx.now)?;
        for agent in project.agents()? {
            let unverified = list::inbox(&agent, cx.now)?
                .messages
                .iter()
                .filter(|row| row.summary.auth.is_some_and(|auth| auth != AuthStatus::Verified))
                .count();
            let fate = match self.mode {
                VerifyMode::Enforce => {
                    "it stays in the inbox, but is held until it is sent again; to read it first, run this again with --mode warn"
                }
                _ => "it stays readable, and is marked as unverified",
            };
            if unverified > 0 {
                report.warnings.push(format!(
                    "{} has unsigned or unverified mail waiting ({}): {fate}",
                    agent.name,
                    count(unverified, "message")
                ));
            }
        }
        report.warnings.iter().for_each(|warning| cx.ui.warn(warning));
        cx.ui.report(self.json, &report, |report| {
            vec![
                format!("OK: {} sign their mail, and verify it in {} mode", text::list(&report.agents), report.mode),
                format!(
                    "  made {}, added {}, and signed every policy file",
                    count(report.keys_created.len(), "key"),
                    count(report.pins_added, "pin")
                ),
            ]
        });
        Ok(0)
    }
}

impl Import {
    fn run(self, cx: &mut Context) -> Outcome {
        let (project, _fence) = governed(cx, &self.receiver.project)?;
        let receiver = (!self.catalog_only).then(|| self.receiver.resolve(&cx.env)).transpose()?;
        cx.ui.report(
            self.json,
            &change::import(&project, &cx.env.path(&self.stub), receiver.as_ref(), cx.now)?,
            |done| {
                let pins_path = done.pins_path.as_ref().map(|path| format!("  {}", path.display())).unwrap_or_default();
                vec![
                    format!("OK: imported {} ({})", done.kid, done.agent),
                    format!("  catalog: {}  {}", done.catalog, done.catalog_path.display()),
                    format!("  pins:    {}{pins_path}", done.pins),
                ]
            },
        );
        Ok(0)
    }
}

impl List {
    fn run(self, cx: &mut Context) -> Outcome {
        let project = project(cx, &self.project)?;
        let receivers =
            self.agent.map_or_else(|| project.agents(), |name| Ok(vec![project.agent(name.parse()?).existing()?]))?;
        let catalog = Catalog::read(&project)?.entries;
        let mut pins = BTreeMap::new();
        for receiver in &receivers {
            let loaded = PolicyFile::of(receiver, PolicyKind::Pins).load();
            let signers = Pins::from_policy(&loaded)?.signers;
            pins.extend(loaded.exists().then_some((&receiver.name, signers)));
        }
        cx.ui.report(self.json, &json!({ "catalog": catalog, "pins": pins }), |_| {
            let mut lines = vec![format!("Catalog ({}):", count(catalog.len(), "key"))];
            lines.extend(catalog.iter().map(|entry| format!("  {}  {}", entry.signer.agent, entry.signer.kid)));
            for (receiver, pins) in &pins {
                lines.push(format!("Pins — {receiver} ({}):", pins.len()));
                lines.extend(
                    pins.iter().map(|pin| format!("  {}  {}  {}", pin.signer.agent, pin.signer.kid, pin.status)),
                );
            }
            lines
        });
        Ok(0)
    }
}

impl Revoke {
    fn run(self, cx: &mut Context) -> Outcome {
        let (project, _fence) = governed(cx, &self.receiver.project)?;
        let receivers: Vec<Agent> =
            if self.all_receivers { project.agents()? } else { vec![self.receiver.resolve(&cx.env)?] };
        cx.ui.report(self.json, &change::revoke(&project, self.kid.parse()?, &receivers, cx.now)?, |done| {
            let each = done.receivers.iter().map(|(receiver, effect)| format!("  {receiver}: {effect}"));
            std::iter::once(format!("OK: revoked {}", done.kid)).chain(each).collect()
        });
        Ok(0)
    }
}

impl PinScript {
    fn run(self, cx: &mut Context) -> Outcome {
        let receivers: Vec<_> = if self.all_projects {
            let name = cx.env.agent_name(self.receiver.agent.as_deref(), None)?;
            cx.env
                .home()?
                .projects()?
                .iter()
                .map(|project| project.agent(name.clone()))
                .filter(|agent| agent.config_file().exists())
                .collect()
        } else {
            project(cx, &self.receiver.project)?;
            vec![self.receiver.resolve(&cx.env)?]
        };
        // Two names for one folder would wait for each other's lock.
        let mut seen = std::collections::HashSet::new();
        let projects =
            receivers.iter().map(|agent| &agent.project).filter(|project| seen.insert(store::resolve(&project.root)));
        let _fences = projects.map(|project| chief::fence(project, &cx.env)).collect::<Result<Vec<_>>>()?;
        let (script, kid) =
            (Script::review(&self.script, self.env, &cx.env)?, self.kid.map(|kid| kid.parse()).transpose()?);
        cx.ui.report(self.json, &scripts::pin(&receivers, &script, kid.as_ref(), &cx.env, cx.now)?, |pins| {
            pins.iter()
                .map(|pin| {
                    format!(
                        "OK: {} {} in {} ({})",
                        pin.outcome,
                        pin.script,
                        pin.path.display(),
                        if pin.signed { "signed" } else { "unsigned" }
                    )
                })
                .collect()
        });
        Ok(0)
    }
}

impl SignPolicy {
    fn run(self, cx: &mut Context) -> Outcome {
        let _governed = governed(cx, &self.receiver.project)?;
        let kid = self.kid.map(|kid| kid.parse()).transpose()?;
        cx.ui.report(
            self.json,
            &change::sign_policy(&self.receiver.resolve(&cx.env)?, kid.as_ref(), cx.now)?,
            |files| {
                files
                    .iter()
                    .flat_map(|file| {
                        [
                            format!("OK: signed {}", file.path.display()),
                            format!("  kid: {}", text::list(&file.signer_kids)),
                        ]
                    })
                    .collect()
            },
        );
        Ok(0)
    }
}
