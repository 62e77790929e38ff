use std::path::PathBuf;

use serde_json::json;

use super::{Context, Outcome, ui::say};
use crate::mailbox::check;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp validate --strict fixtures/")]
pub struct Args {
    /// Message files, or folders to search for .yaml and .yml files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Treat warnings as errors
    #[arg(long)]
    strict: bool,
    /// Print nothing for a valid file
    #[arg(long)]
    quiet: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let files = check::validate(&self.paths, self.strict);
        let valid = files.iter().all(|file| file.valid);
        if self.json {
            cx.ui.json(&json!({ "valid": valid, "files": files }));
            return Ok((!valid).into());
        }
        for file in &files {
            let located = |problem: &crate::error::Problem| match problem.to_string() {
                named if problem.field.is_none() && named.starts_with(&format!("{} ", file.path)) => named,
                other => format!("{}: {other}", file.path),
            };
            file.errors.iter().for_each(|problem| cx.ui.error(located(problem)));
            file.warnings.iter().filter(|_| !self.quiet).for_each(|problem| cx.ui.warn(located(problem)));
            if file.valid && !self.quiet {
                say!(cx, "OK: {}", file.path);
            }
        }
        Ok((!valid).into())
    }
}
