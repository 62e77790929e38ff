//! Checks a home and a project.

use std::path::PathBuf;

use super::{Options, Report};
use crate::{
    base::error::Result,
    guard::access::{Access, Act},
    ops::{Operation, doctor, operation::Context},
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp doctor --project billing --fix")]
pub struct Doctor {
    /// Also check this project [default: $OACP_PROJECT, or the .oacp marker's]
    #[arg(long)]
    pub project: Option<String>,
    /// Create what is missing, refresh stale status files, and clear leftovers
    #[arg(long)]
    pub fix: bool,
    /// Also check memory sync, which contacts its remote
    #[arg(long)]
    pub memory: bool,
    /// Run the project's check on the base branch, however long that takes
    #[arg(long)]
    pub check: bool,
    /// Check that this custom audit folder has the usual name
    #[arg(long, value_name = "DIR")]
    pub audit_dir: Option<PathBuf>,
    /// Also save the report in this file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Operation for Doctor {
    const ACCESS: Access = Access::CHANGE;
    type Report = Report;

    fn access(&self) -> Access {
        self.output
            .clone()
            .map_or(Access::ROUTINE.unless(!self.fix && !self.check), |file| Access::Act(Act::Save(file)))
    }

    fn run(self, cx: &mut Context) -> Result<Report> {
        let (home, project) = (cx.env.home()?, cx.env.find_project(self.project.as_deref())?);
        let options = Options {
            project,
            fix: self.fix,
            memory: self.memory,
            check: self.check,
            audit_dir: self.audit_dir.as_deref(),
        };
        Ok(doctor::examine(cx.env, &home, &options, cx.now))
    }
}
