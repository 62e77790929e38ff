use std::path::PathBuf;

use serde_json::Value;

use super::{Context, Outcome, ui::say};
use crate::{
    envelope::{
        self,
        compile::{Enforcement, Existing, Task},
        hook, state,
    },
    error::{Error, Result, fail},
    signing::jws::PolicyKind,
    store,
    trust::policy::PolicyFile,
    workspace::Agent,
};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Make a task's declared scope the receiver's active envelope
    Compile(Compile),
    /// Print the active envelope; exits 1 if there is none
    #[command(after_help = "Example:\n  oacp envelope show --project billing")]
    Show(Whose),
    /// Remove the active envelope
    #[command(after_help = "Example:\n  oacp envelope clear --project billing")]
    Clear(Whose),
    /// Judge the tool call whose PreToolUse payload is on standard input
    #[command(after_help = "Example:\n  oacp envelope hook < payload.json")]
    Hook,
}

#[derive(clap::Args)]
pub struct Whose {
    /// The project; compile takes it from the message's path, and the others need it
    #[arg(long)]
    project: Option<String>,
    /// The receiver [default: $OACP_ENVELOPE_RECEIVER, the inferred agent, or claude]
    #[arg(long, value_name = "AGENT")]
    receiver: Option<String>,
}

#[derive(clap::Args)]
#[command(
    after_help = "Exits 3, with envelope_compile_error, if the task cannot be bounded.\n\nExample:\n  oacp envelope compile ~/oacp/projects/billing/agents/claude/inbox/task.yaml"
)]
pub struct Compile {
    /// The admitted message
    message: PathBuf,
    #[command(flatten)]
    whose: Whose,
    /// The receiver's config [default: its own]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The task's audit record, to stamp with the enforcement that it gets
    #[arg(long, value_name = "RECORD")]
    audit: Option<PathBuf>,
    /// Replace the active envelope, keeping its counters
    #[arg(long)]
    extend: bool,
    /// Replace the active envelope, resetting its counters
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Whose {
    fn agent(&self, cx: &Context) -> Result<Agent> {
        let name = self.project.as_deref().ok_or_else(|| fail!("no project was named").hint("pass --project"));
        name.and_then(|name| envelope::receiver(&cx.env, &cx.env.project(Some(name))?, self.receiver.as_deref()))
            .map_err(Error::refused)
    }
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Outcome {
        match self {
            Self::Compile(args) => args
                .run(cx)
                .map_err(|error| Error { message: format!("envelope_compile_error: {error}"), ..error.refused() })?,
            Self::Show(whose) => {
                let agent = whose.agent(cx)?;
                let envelope: Option<Value> = store::read_json(&agent.envelope_file()).map_err(Error::refused)?;
                cx.ui.json(&envelope.ok_or_else(|| fail!("{} has no active envelope", agent.name))?);
            }
            Self::Clear(whose) => {
                let agent = whose.agent(cx)?;
                say!(
                    cx,
                    "OK: {} for {}",
                    if state::clear(&agent)? { "cleared the envelope" } else { "no envelope was active" },
                    agent.name
                );
            }
            Self::Hook => hook::answer(store::read_payload(), cx.env.clone(), cx.now)
                .iter()
                .for_each(|answer| cx.ui.json_line(answer)),
        }
        Ok(0)
    }
}

impl Compile {
    fn run(self, cx: &mut Context) -> Result<()> {
        let owner = Agent::owning(&self.message);
        let project = match (&self.whose.project, &owner) {
            (None, Some(owner)) => owner.project.clone(),
            (named, _) => cx.env.project(named.as_deref())?,
        };
        let named = self.whose.receiver.as_deref().or(owner.as_ref().map(|owner| &*owner.name));
        let agent = envelope::receiver(&cx.env, &project, named)?.existing()?;
        let config = match &self.config {
            Some(path) => store::require(path).map(|_| PolicyFile::at(path, PolicyKind::Config))?,
            None => PolicyFile::of(&agent, PolicyKind::Config),
        };
        let existing = [(self.extend, Existing::Extend), (self.force, Existing::Replace)]
            .into_iter()
            .find_map(|(given, existing)| given.then_some(existing));
        let mut warnings = Vec::new();
        let enforcement = Task::read(&agent, &config.load(), &self.message, cx.now)?.compile(
            self.audit.as_deref(),
            existing.unwrap_or(Existing::Refuse),
            &cx.env,
            &mut warnings,
            cx.now,
        )?;
        warnings.iter().for_each(|warning| cx.ui.warn(warning));
        cx.ui.report(self.json, &enforcement, |enforcement| match enforcement {
            Enforcement::Envelope(compiled) => vec![format!(
                "OK: compiled the envelope of {} into {}",
                compiled.envelope.message_id,
                agent.envelope_file().display()
            )],
            Enforcement::ByAPerson { message_id, .. } => {
                vec![format!("OK: {message_id} is public work that a person approved, so it runs with no envelope")]
            }
        });
        Ok(())
    }
}
