//! Lessons: proposing one, a person's word on it, and listing them.

use serde::Serialize;

use super::{
    Operation,
    answer::Question,
    flags::{InProject, Who},
    operation::Context,
};
use crate::{
    base::{env::Env, error::Result},
    guard::access::Access,
    protocol::{
        proposal::{
            Proposal, Status,
            lesson::{self, Lesson},
            queue,
        },
        workspace::Project,
    },
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp lesson add 'Dates are in UTC everywhere.'")]
pub struct Add {
    /// What every later task should know, in at most 500 characters
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    who: Who,
}

impl Operation for Add {
    const ACCESS: Access = Access::ROUTINE;
    type Report = Lesson;

    fn is_open_to_run(&self, _: &str) -> bool {
        true
    }

    fn run(self, cx: &mut Context) -> Result<Lesson> {
        let project = cx.env.project(self.who.project.as_deref())?;
        let proposer = cx.env.acting(self.who.agent.as_deref(), &project)?;
        lesson::propose(&project, &self.text, &proposer, cx.now)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp lesson list")]
pub struct List {
    #[command(flatten)]
    project: InProject,
}

#[derive(Serialize)]
pub struct Lessons {
    pub lessons: Vec<Lesson>,
}

impl Operation for List {
    const ACCESS: Access = Access::Read;
    type Report = Lessons;

    fn is_open_to_run(&self, _: &str) -> bool {
        true
    }

    fn run(self, cx: &mut Context) -> Result<Lessons> {
        Ok(Lessons { lessons: lesson::list(&self.project.resolve(cx.env)?, &mut cx.warnings)? })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp lesson withdraw lesson-3f9a")]
pub struct Withdraw {
    /// The lesson's id, or a part of it
    id: String,
    /// Who decides [default: the login name]
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    #[command(flatten)]
    project: InProject,
}

impl Operation for Withdraw {
    const ACCESS: Access = Access::ANSWER;
    type Report = Lesson;

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![self.project.resolve(env)?])
    }

    fn run(self, cx: &mut Context) -> Result<Lesson> {
        lesson::withdraw(&self.project.resolve(cx.env)?, &self.id, &cx.env.actor(self.actor.as_deref())?)
    }
}

/// `approve` or `decline`, where its id is a lesson's.
pub struct Decide {
    proposal: Proposal,
    actor: Option<String>,
    /// Given if it is declined.
    reason: Option<String>,
}

impl Decide {
    /// `None` if the question is about anything else.
    pub fn of(question: &Question, reason: Option<&str>, env: &Env) -> Option<Self> {
        if !lesson::is_id(&question.id) {
            return None;
        }
        let projects = env.named_or_all(question.project.as_deref()).ok()?;
        let proposal = queue::find(&projects, &question.id).ok()?;
        Some(Self { proposal, actor: question.actor.clone(), reason: reason.map(String::from) })
    }
}

impl Operation for Decide {
    const ACCESS: Access = Access::ANSWER;
    type Report = Lesson;

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![env.home()?.project(self.proposal.project.clone()).existing()?])
    }

    fn run(self, cx: &mut Context) -> Result<Lesson> {
        let status = if self.reason.is_some() { Status::Denied } else { Status::Approved };
        let actor = cx.env.actor(self.actor.as_deref())?;
        let (proposal, _) = self.proposal.decide(&cx.env.home()?, status, &actor, self.reason.as_deref(), cx.now)?;
        Ok(Lesson::of(&proposal))
    }
}
