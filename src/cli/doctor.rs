use std::{fmt::Write, path::PathBuf};

use anstyle::{AnsiColor, Style};

use super::{Context, Outcome};
use crate::{
    doctor::{self, Options, Report, Severity},
    store,
    text::{count, one_line},
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp doctor --project billing --fix")]
pub struct Args {
    /// Also check this project [default: $OACP_PROJECT, or the .oacp marker's]
    #[arg(long)]
    project: Option<String>,
    /// Create what is missing, refresh stale status files, and clear leftovers
    #[arg(long)]
    fix: bool,
    /// Also check memory sync, which contacts its remote
    #[arg(long)]
    memory: bool,
    /// Check that this custom audit folder has the usual name
    #[arg(long, value_name = "DIR")]
    audit_dir: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also save the report in this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let home = cx.env.home()?;
        let options = Options {
            project: cx.env.find_project(self.project.as_deref())?,
            fix: self.fix,
            memory: self.memory,
            audit_dir: self.audit_dir.as_deref(),
        };
        let report = doctor::examine(&cx.env, &home, &options, cx.now);
        let render = |colour| {
            if self.json { String::from_utf8_lossy(&store::json(&report)).into_owned() } else { text(&report, colour) }
        };
        cx.ui.raw(&render(cx.ui.has_colour()));
        if let Some(path) = &self.output {
            store::write_output(&cx.env.path(path), render(false).as_bytes())?;
        }
        Ok(report.has_errors.into())
    }
}

fn text(report: &Report, colour: bool) -> String {
    let mut out = String::new();
    for category in &report.categories {
        let _ = writeln!(out, "{}", category.name);
        for finding in &category.results {
            let (label, hue) = match finding.severity {
                _ if finding.fixed => ("fix", AnsiColor::Cyan),
                Severity::Ok => ("ok", AnsiColor::Green),
                Severity::Skip => ("skip", AnsiColor::BrightBlack),
                Severity::Warn => ("warn", AnsiColor::Yellow),
                Severity::Error => ("error", AnsiColor::Red),
            };
            let style = if colour { hue.on_default() } else { Style::new() };
            let _ = writeln!(out, "{style}[{label}]{style:#} {}", one_line(&finding.message));
            out.extend(finding.fix_hint.iter().map(|hint| format!("    -> {}\n", one_line(hint))));
        }
        out.push('\n');
    }
    match (report.count(Severity::Error), report.count(Severity::Warn)) {
        (0, 0) => out + "No issues found.\n",
        (errors, warnings) => out + &format!("Found {} and {}.\n", count(errors, "error"), count(warnings, "warning")),
    }
}
