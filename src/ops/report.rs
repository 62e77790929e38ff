//! What has happened in a project.

use super::{Operation, flags::InProject, operation::Context};
use crate::{
    base::{error::Result, time::Time},
    fleet::{
        lifecycle::WorkRecord,
        report::{self, Summary, advice},
        review::clean_up,
    },
    guard::access::Access,
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp report --since 3d --markdown")]
pub struct Report {
    /// How far back it goes: a span such as 2h, a date or a time; 30d for --advice
    #[arg(long, value_name = "WHEN", default_value = "1d", default_value_if("advice", "true", "30d"))]
    pub since: String,
    /// Every project of the home
    #[arg(long, conflicts_with = "project")]
    pub all: bool,
    #[command(flatten)]
    pub project: InProject,
}

impl Operation for Report {
    const ACCESS: Access = Access::Read;
    type Report = Summary;

    fn run(self, cx: &mut Context) -> Result<Summary> {
        let (since, (project, viewer)) = (Time::cutoff(&self.since, cx.now)?, self.project.viewer(cx.env)?);
        cx.catch_up(&project);
        // A person may have merged with git.
        if WorkRecord::open(&project)?.iter().any(WorkRecord::is_unmerged) {
            match clean_up::clean_up_unless_busy(&project) {
                Ok(cleaned_up) => cx.warnings.extend(cleaned_up.warnings),
                Err(error) => cx.warn(error),
            }
        }
        report::gather(&project, viewer, since, cx.now, &mut cx.warnings)
    }
}

/// `report --advice`.
pub struct Advise(pub Report);

impl Operation for Advise {
    const ACCESS: Access = Access::Read;
    type Report = advice::Review;

    fn run(self, cx: &mut Context) -> Result<advice::Review> {
        let since = Time::cutoff(&self.0.since, cx.now)?;
        let (project, viewer) = self.0.project.viewer(cx.env)?;
        advice::review(&project, viewer, since, cx.now, &mut cx.warnings)
    }
}
