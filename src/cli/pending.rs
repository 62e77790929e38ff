use serde_json::json;

use super::{Context, Outcome, ui::say};
use crate::task::pending;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp pending")]
pub struct Args {
    /// Only this project [default: all]
    #[arg(long)]
    project: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        cx.ui.fail_as_json(self.json);
        let mut warnings = Vec::new();
        let items = pending::list(&cx.env.named_or_all(self.project.as_deref())?, &mut warnings, cx.now)?;
        warnings.iter().for_each(|warning| cx.ui.warn(warning));
        if self.json {
            cx.ui.json(&json!({ "items": items }));
            return Ok(0);
        }
        if items.is_empty() {
            say!(cx, "Nothing waits for a person.");
        }
        for item in items {
            let agent = item.agent.map(|name| format!(" for {name}")).unwrap_or_default();
            say!(cx, "{}{agent} in {}: {}", item.kind, item.project, item.id.or(item.path).unwrap_or_default());
            let lines = [
                ("from", item.from),
                ("subject", item.subject),
                ("why", Some(item.reason)),
                ("scope", item.scope),
                ("note", item.note),
                ("next", Some(item.next)),
            ];
            for (label, text) in lines {
                text.iter().for_each(|text| say!(cx, "  {label}: {text}"));
            }
        }
        Ok(0)
    }
}
