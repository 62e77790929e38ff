use super::{Context, Outcome};
use crate::{
    error::{Error, ErrorKind},
    signing::{jws::MAX_SIGNATURES, keystore},
};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Make a signing key, and the public stub that receivers import
    Gen(Generate),
    /// List the keys on this machine
    List(List),
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp key gen --agent claude")]
pub struct Generate {
    /// Whose key it is [default: $OACP_AGENT, $AGENT_NAME, or the agent whose card names this runtime]
    #[arg(long)]
    agent: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp key list --agent claude")]
pub struct List {
    /// Only this agent's keys
    #[arg(long)]
    agent: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Outcome {
        match self {
            Self::Gen(args) => args.run(cx),
            Self::List(args) => args.run(cx),
        }
    }
}

impl Generate {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let home = cx.env.home()?;
        let agent = cx.env.agent_name(self.agent.as_deref(), cx.env.find_project(None)?.as_ref());
        let agent = agent.map_err(|error| Error { kind: ErrorKind::Failed, ..error })?;
        cx.ui.report(self.json, &keystore::generate(&home, &agent, cx.now)?, |key| {
            vec![
                format!("OK: generated Ed25519 key for {agent}"),
                format!("  kid:      {}", key.kid),
                format!("  agent:    {}", key.agent_urn),
                format!("  instance: {}", key.instance_urn),
                format!("  key:      {}", key.key_path.display()),
                format!("  catalog:  {}", key.public_stub_path.display()),
            ]
        });
        if keystore::list(&home, Some(&agent))?.len() > MAX_SIGNATURES {
            cx.ui.warn(format!("{agent} now has more than {MAX_SIGNATURES} keys, and cannot sign until you remove a retired one or set signing.kid"));
        }
        Ok(0)
    }
}

impl List {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let keys = keystore::list(&cx.env.home()?, self.agent.map(|name| name.parse()).transpose()?.as_ref())?;
        cx.ui.report(self.json, &keys, |keys| {
            let line = |key: &keystore::KeyRow| {
                format!(
                    "{}  {}  {}  {}",
                    key.agent,
                    key.kid,
                    key.created_at_utc.as_deref().unwrap_or("-"),
                    key.key_path.display()
                )
            };
            if keys.is_empty() {
                vec!["No keys found. Make one with `oacp key gen`.".into()]
            } else {
                keys.iter().map(line).collect()
            }
        });
        Ok(0)
    }
}
