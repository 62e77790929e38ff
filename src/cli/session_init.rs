use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;

use super::{Context, Outcome, one_of};
use crate::{
    error::{Result, fail},
    setup::{
        runtime::agent_for,
        session::{Report, Start},
    },
    store,
    word::Word,
    workspace::{Runtime, status::Availability},
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp session-init --project billing --pull-memory")]
pub struct Args {
    /// The project [default: $OACP_PROJECT, or the .oacp marker's]
    #[arg(long)]
    project: Option<String>,
    /// The same as --oacp-dir
    #[arg(long, value_name = "DIR")]
    hub_dir: Option<String>,
    /// The model to report [default: the hook's, $CODEX_MODEL, or the last reported]
    #[arg(long)]
    model: Option<String>,
    /// The availability to report
    #[arg(long, default_value = "available", value_parser = one_of(Availability::ALL))]
    status: Availability,
    /// The task to report
    #[arg(long, default_value = "", hide_default_value = true, value_name = "TEXT")]
    current_task: String,
    /// Run `oacp memory pull` first
    #[arg(long)]
    pull_memory: bool,
    /// Read Codex's SessionStart payload, and answer in its format
    #[arg(long, conflicts_with = "json")]
    hook: bool,
    /// Write and pull nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, Deserialize)]
struct Payload {
    cwd: Option<PathBuf>,
    model: Option<String>,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        if !self.hook {
            let report = self.start(cx, Payload::default())?;
            cx.ui.report(self.json, &report, |report| report.context().lines().map(Into::into).collect());
            return Ok(0);
        }
        let payload = store::read_payload().and_then(|bytes| {
            serde_json::from_slice(&bytes).map_err(|error| fail!("the hook's payload is not understood: {error}"))
        });
        let (context, note) = match payload.and_then(|payload| self.start(cx, payload)) {
            Ok(report) => (report.context(), Some(report.warnings.join("; ")).filter(|note| !note.is_empty())),
            Err(error) => {
                ("OACP's start-up check did not run. Run `oacp session-init` yourself.".into(), Some(error.message))
            }
        };
        let mut answer = json!({ "continue": true, "hookSpecificOutput": { "hookEventName": "SessionStart", "additionalContext": context } });
        if let Some(note) = note {
            answer["systemMessage"] = format!("oacp: {}", crate::text::one_line(&note)).into();
        }
        cx.ui.json_line(&answer);
        Ok(0)
    }

    fn start(&self, cx: &Context, payload: Payload) -> Result<Report> {
        let mut env = cx.env.clone();
        env.home_flag = self.hub_dir.clone().or(env.home_flag);
        env.cwd = payload.cwd.map_or_else(|| env.cwd.clone(), |cwd| env.path(cwd));
        let agent = env
            .find_project(self.project.as_deref())?
            .map(|project| agent_for(&project, Runtime::Codex, None, &env))
            .transpose()?;
        let model = self.model.as_deref().or(payload.model.as_deref()).or(env.var("CODEX_MODEL"));
        Ok(Start {
            agent,
            model,
            availability: self.status,
            current_task: &self.current_task,
            pull_memory: self.pull_memory,
            dry_run: self.dry_run,
        }
        .run(&env.home()?, cx.now))
    }
}
