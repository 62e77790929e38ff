//! What waits for a person, and their answers.

use serde::Serialize;

use super::{
    Operation,
    operation::{Context, TaskNames},
};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        text,
        time::Time,
    },
    fleet::{
        afar::answers,
        lifecycle::Verdict,
        plan::board::Board,
        report,
        task::{
            answer::{self, Answered},
            locate, pending,
        },
    },
    guard::access::Access,
    protocol::workspace::{Agent, Project},
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp pending")]
pub struct Pending {
    /// Only this project [default: all]
    #[arg(long)]
    pub project: Option<String>,
}

#[derive(Serialize)]
pub struct Waiting {
    pub items: Vec<pending::Item>,
}

impl Operation for Pending {
    const ACCESS: Access = Access::Read;
    type Report = Waiting;

    fn run(self, cx: &mut Context) -> Result<Self::Report> {
        let projects = cx.env.named_or_all(self.project.as_deref())?;
        projects.iter().for_each(|project| drop(cx.catch_up(project)));
        let mut items = Vec::new();
        for project in &projects {
            items.extend(report::waiting(project, &mut cx.warnings, cx.now)?);
        }
        Ok(Waiting { items })
    }
}

#[derive(Default, clap::Args)]
pub struct Question {
    /// The paused task: its id, a part of that, or its path
    pub id: String,
    /// Who decides [default: the login name]
    #[arg(long, value_name = "NAME")]
    pub actor: Option<String>,
    /// Look only in this project [default: all]
    #[arg(long)]
    pub project: Option<String>,
    /// Look only at this receiver; needed if several have paused the message
    #[arg(long)]
    pub agent: Option<String>,
    #[arg(skip)]
    pub receiver: Option<Agent>,
}

impl Question {
    fn task_names(&mut self) -> Option<TaskNames<'_>> {
        Some(TaskNames { project: self.project.as_deref(), typed: vec![&mut self.id], looks_everywhere: true })
    }

    /// Finds whose task it is, and from then on names it by its file.
    fn locate(&mut self, env: &Env) -> Result<()> {
        self.actor = Some(env.actor(self.actor.as_deref())?);
        let mut agents = Vec::new();
        for project in env.named_or_all(self.project.as_deref())? {
            agents.extend(project.agents()?);
        }
        agents.retain(|agent| self.agent.as_ref().is_none_or(|name| **name == *agent.name));
        let (receiver, path) =
            locate::received(&agents, &self.id, Time::now()).or_else(|missing| self.ahead(&agents)?.ok_or(missing))?;
        (self.receiver, self.id) = (Some(receiver), path);
        Ok(())
    }

    /// The agent that is to get a task that is not delivered yet, and its id.
    fn ahead(&self, agents: &[Agent]) -> Result<Option<(Agent, String)>> {
        let mut found = Vec::new();
        for agent in agents {
            let board = Board::read(&agent.project)?;
            let planned =
                board.find(&self.id)?.filter(|planned| !planned.is_delivered && planned.agents.contains(&agent.name));
            found.extend(planned.map(|planned| (agent.clone(), planned.id.clone())));
        }
        if found.len() > 1 {
            let choices = text::list(found.iter().map(|(agent, _)| agent.flags()));
            return Err(fail!("{} is for a pool, and each agent's gate is answered by itself", self.id)
                .hint(format!("name one: {choices}"))
                .usage());
        }
        Ok(found.pop())
    }

    fn receiver(&self) -> Result<&Agent> {
        self.receiver.as_ref().ok_or_else(|| crate::protocol::mailbox::no_such_id(&self.id))
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp approve 3f9a --set destructive_ops=true,files=8")]
pub struct Approve {
    #[command(flatten)]
    pub question: Question,
    /// Change the task's profile, even while it runs, with settings as `send --profile` takes them
    #[arg(long, value_name = "SETTINGS")]
    pub set: Option<String>,
    /// What a run that asked, or an author who gets another round, is told
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub note: Option<String>,
    /// Refuse unless the task is still as `task show --json` gave it with this digest
    #[arg(long)]
    pub digest: Option<String>,
}

impl Operation for Approve {
    const ACCESS: Access = Access::ANSWER;
    type Report = Answered;

    fn task_names(&mut self) -> Option<TaskNames<'_>> {
        self.question.task_names()
    }

    fn load(&mut self, env: &Env) -> Result<()> {
        self.question.locate(env)
    }

    fn governed(&self, _: &Env) -> Result<Vec<Project>> {
        Ok(vec![self.question.receiver()?.project.clone()])
    }

    fn run(self, cx: &mut Context) -> Result<Self::Report> {
        let Self { question, set, note, digest } = self;
        let actor = cx.env.actor(question.actor.as_deref())?;
        let verdict = Verdict::Approve { settings: set.clone(), note: note.clone() };
        if let Some(answered) = answers::answer(question.receiver()?, &question.id, &actor, verdict, digest.as_deref())?
        {
            return Ok(answered);
        }
        answer::approve(
            question.receiver()?,
            &question.id,
            answer::Approval { actor, settings: set, note, digest },
            cx.env,
            &mut cx.warnings,
        )
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp decline 3f9a --reason 'Too broad'")]
pub struct Decline {
    #[command(flatten)]
    pub question: Question,
    /// What the sender is told
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: String,
}

impl Operation for Decline {
    const ACCESS: Access = Access::ANSWER;
    type Report = Answered;

    fn task_names(&mut self) -> Option<TaskNames<'_>> {
        self.question.task_names()
    }

    fn load(&mut self, env: &Env) -> Result<()> {
        self.question.locate(env)
    }

    fn governed(&self, _: &Env) -> Result<Vec<Project>> {
        Ok(vec![self.question.receiver()?.project.clone()])
    }

    fn run(self, cx: &mut Context) -> Result<Self::Report> {
        let Self { question, reason } = self;
        let actor = cx.env.actor(question.actor.as_deref())?;
        let verdict = Verdict::Decline { reason: reason.clone() };
        if let Some(answered) = answers::answer(question.receiver()?, &question.id, &actor, verdict, None)? {
            return Ok(answered);
        }
        let answered = answer::decline(question.receiver()?, &question.id, &actor, &reason, cx.env, &mut cx.warnings)?;
        cx.catch_up(&question.receiver()?.project);
        Ok(answered)
    }
}
