//! Stopping the worker's runs, and reading what they did.

use serde::Serialize;

use super::{
    Operation,
    flags::{InProject, Who},
    operation::{Context, TaskNames},
};
use crate::{
    base::{env::Env, error::Result, store},
    fleet::{
        afar::halt::HaltOrder,
        lifecycle::Status,
        plan::run_log::RunLog,
        task::{
            limits,
            list::{self, Row},
        },
    },
    guard::access::Access,
    protocol::workspace::Project,
    sync::remote::{membership, sync},
};

#[derive(Default, clap::Args)]
#[command(after_help = "Example:\n  oacp halt --reason 'The base branch is broken'")]
pub struct Halt {
    /// Let work start again
    #[arg(long)]
    pub lift: bool,
    /// What whoever tries to take a task is told
    #[arg(long, value_name = "TEXT", conflicts_with = "lift", allow_hyphen_values = true)]
    pub reason: Option<String>,
    /// On each other machine that allows it too
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub project: InProject,
}

#[derive(Serialize)]
pub struct Halted {
    pub halted: bool,
}

impl Operation for Halt {
    const ACCESS: Access = Access::ANSWER;
    type Report = Halted;

    /// No Chief stands between anyone and the brake.
    fn access(&self) -> Access {
        if self.lift { Self::ACCESS } else { Access::CHANGE }
    }

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![self.project.resolve(env)?])
    }

    fn run(self, cx: &mut Context) -> Result<Halted> {
        let project = self.project.resolve(cx.env)?;
        let by = cx.env.actor(cx.env.named_agent())?;
        match self.lift {
            true => store::remove(&project.halt_file()).map(drop)?,
            false => limits::halt(&project, by.clone(), self.reason.clone(), cx.now)?,
        }
        if self.all && project.home.remote_file().exists() {
            HaltOrder::give(&project, self.lift, by, self.reason)?;
            tell_other_machines(&project, cx)?;
        } else if self.lift && HaltOrder::of(&project)?.is_some_and(|order| !order.is_lifted) {
            cx.warn("the other machines stay halted until `oacp halt --lift --all`");
        }
        Ok(Halted { halted: !self.lift })
    }
}

fn tell_other_machines(project: &Project, cx: &mut Context) -> Result<()> {
    if let Err(error) = sync::sync(&project.home, cx.env, &mut cx.warnings) {
        cx.warn(format!("the other machines hear of it only once a sync works: {error}"));
    }
    for peer in membership::overview(&project.home)?.machines.iter().filter(|it| it.trusted && !it.takes_answers) {
        cx.warn(format!("{} does not allow that; `oacp remote trust --approves` there would", peer.name));
    }
    Ok(())
}

#[derive(Clone, clap::Args)]
#[command(after_help = "Example:\n  oacp task log 3f9a --follow")]
pub struct Log {
    /// The task: its id, a part of that, or its path
    pub id: String,
    #[command(flatten)]
    pub who: Who,
}

#[derive(Serialize)]
pub struct Logged {
    pub id: String,
    pub state: Status,
    /// Empty if the worker has not run it.
    pub text: String,
}

impl Operation for Log {
    const ACCESS: Access = Access::Read;
    type Report = Logged;

    fn task_names(&mut self) -> Option<TaskNames<'_>> {
        TaskNames::of(&self.who.project, [&mut self.id])
    }

    fn run(self, cx: &mut Context) -> Result<Logged> {
        let (project, viewer) = self.who.viewer(cx.env)?;
        let Row { id, state, .. } = list::show(&project, viewer, &self.id, cx.now)?.row;
        Ok(Logged { text: RunLog::read(&project, &id)?.text, id, state })
    }
}
