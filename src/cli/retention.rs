use super::{Context, Outcome};
use crate::{claim::chief, memory::retention, text};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp retention billing --dry-run")]
pub struct Args {
    #[command(flatten)]
    project: super::LeadingProject,
    /// List what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        cx.ui.fail_as_json(self.json);
        let project = cx.env.project(self.project.named())?;
        let _fence = (!self.dry_run).then(|| chief::fence(&project, &cx.env)).transpose()?;
        let report = retention::prune(&project, self.dry_run, cx.now)?;
        cx.ui.report(self.json, &report, |report| {
            let each = report.actions.iter().map(|action| {
                format!(
                    "{}: {} ({})",
                    action.status,
                    action.path,
                    action.error.clone().unwrap_or_else(|| text::list(&action.reasons))
                )
            });
            each.chain([format!(
                "{} scanned, {} protected, {} over a limit, {} removed",
                report.scanned_count, report.protected_count, report.planned_count, report.pruned_count
            )])
            .collect()
        });
        Ok((report.error_count > 0).into())
    }
}
