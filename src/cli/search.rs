use serde_json::json;

use super::{Context, Outcome, mail, ui::say};
use crate::mailbox::search::{self, Match};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp search 'rate limit' --from codex --since 7d")]
pub struct Args {
    /// The text, in any letter case
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    text: String,
    /// The project [default: $OACP_PROJECT, or the .oacp marker's]
    #[arg(long)]
    project: Option<String>,
    /// Only mail that this agent sent or received
    #[arg(long)]
    agent: Option<String>,
    #[command(flatten)]
    filters: mail::Filters,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        cx.ui.fail_as_json(self.json);
        let (project, filter) = (cx.env.project(self.project.as_deref())?, self.filters.filter(cx.now)?);
        let matches =
            search::search(&project, &mail::post(cx, &project, None)?, &self.text, &filter, self.agent.as_deref())?;
        if self.json {
            cx.ui.json(&json!({ "matches": matches }));
            return Ok(0);
        }
        for found in &matches {
            match found {
                Match::Memory { path, line, excerpt } => say!(cx, "{path}:{line}: {excerpt}"),
                Match::Message { summary, excerpt, path, .. } => {
                    say!(
                        cx,
                        "{} from {}, {}: {excerpt}",
                        summary.id.as_ref().unwrap_or(path),
                        summary.from,
                        summary.subject
                    )
                }
            }
        }
        Ok(0)
    }
}
