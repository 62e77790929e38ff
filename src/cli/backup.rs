use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Context, Outcome};
use crate::{
    error::Result,
    memory::backup::{self, Progress, Report},
    text::count,
};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Write the home, or one project, to a tar file; keys, locks and caches are left out
    #[command(after_help = "Example:\n  oacp backup create billing.tar --project billing")]
    Create {
        #[command(flatten)]
        common: Common,
        /// Only this project [default: the whole home]
        #[arg(long)]
        project: Option<String>,
    },
    /// Check every file of a backup against its manifest
    #[command(after_help = "Example:\n  oacp backup verify billing.tar")]
    Verify(Common),
    /// Verify a backup and unpack it into the home; exits 3 rather than overwrite anything
    #[command(after_help = "Example:\n  oacp backup restore billing.tar --oacp-dir ~/restored")]
    Restore(Common),
}

#[derive(clap::Args)]
pub struct Common {
    /// The backup
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The bar draws only on a terminal.
fn with_progress<T>(work: impl FnOnce(Progress) -> Result<T>) -> Result<T> {
    let style = ProgressStyle::with_template("{spinner} {msg}: {human_pos} files").expect("a valid template");
    let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
    work(&|step| {
        if bar.message() != step {
            bar.set_position(0);
            bar.set_message(step);
        }
        bar.inc(1);
    })
}

fn contents(report: &Report) -> String {
    let what = report.project.as_ref().map_or("a home".into(), |project| format!("the project {project}"));
    format!("{what}: {}, {} bytes", count(report.files, "file"), report.bytes)
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let (Self::Create { common, .. } | Self::Verify(common) | Self::Restore(common)) = &self;
        let (file, json) = (&cx.env.path(&common.file), common.json);
        cx.ui.fail_as_json(json);
        let report = match &self {
            Self::Create { project, .. } => with_progress(|progress| {
                let project = project.as_deref().map(|name| cx.env.project(Some(name))).transpose()?;
                backup::create(
                    &cx.env.home()?,
                    project.as_ref(),
                    file,
                    cx.env.credentials_dir().ok().as_deref(),
                    progress,
                )
            }),
            Self::Verify(_) => with_progress(|progress| backup::verify(file, progress)),
            Self::Restore(_) => {
                let home = cx.env.home()?;
                let restored = with_progress(|progress| backup::restore(file, &home, progress))?;
                restored.backup.warnings.iter().for_each(|warning| cx.ui.warn(warning));
                let (place, new) = (home.root.display(), restored.written);
                cx.ui.report(json, &restored, |all| {
                    vec![format!("OK: {place} now holds {}; {new} were written", contents(&all.backup))]
                });
                return Ok(0);
            }
        }?;
        report.warnings.iter().for_each(|warning| cx.ui.warn(warning));
        cx.ui.report(json, &report, |report| vec![format!("OK: {} holds {}", file.display(), contents(report))]);
        Ok(0)
    }
}
