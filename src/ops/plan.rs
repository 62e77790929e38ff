//! Adding tasks and plans, and steering them.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    flags::{Body, InProject, Who, one_of},
    operation::{Context, Operation, TaskNames},
};
use crate::{
    base::{
        env::Env,
        error::{Error, Result, fail},
        time::Time,
        word::Word,
    },
    fleet::{
        lifecycle::WorkRecord,
        plan::{
            compose::{self, Addressee, Sender},
            file::Step,
        },
        task::{
            Tasks,
            cancel::{self, Cancelled},
            composing::Composer,
            descent,
            reassign::{self, Assigned},
            tier,
        },
    },
    guard::{access::Access, claim::chief},
    protocol::{
        config::project::ProjectSettings,
        mailbox::{
            is_path,
            send::{self, Options},
        },
        message::{Draft, Kind, Priority},
        settings::Tier,
        workspace::{
            Agent, Project, RuntimeName,
            actor::{Actor, TASK_VARIABLE},
            card,
        },
    },
    sync::person,
};

#[derive(Default, clap::Args)]
pub struct Author {
    /// The sender [default: $OACP_AGENT, the agent whose card names this runtime, or the project's one person]
    #[arg(long, alias = "agent", value_name = "NAME")]
    pub from: Option<String>,
    #[command(flatten)]
    pub project: InProject,
}

/// How a project's first person is added to it.
#[derive(Clone, Copy, PartialEq)]
pub enum Joining {
    /// Not at all, as on a dry run.
    InNameOnly,
    /// The operation governs, so it already holds the Chief's fence.
    UnderFence,
    TakingFence,
}

impl Author {
    /// Whoever first adds a task from their own shell becomes the project's person.
    pub fn resolve(&self, joining: Joining, env: &Env, warnings: &mut Vec<String>) -> Result<Agent> {
        let project = self.project.resolve(env)?;
        let now = Time::now();
        let is_first = || {
            self.from.is_none()
                && env.named_agent().is_none()
                && !env.is_an_agents()
                && card::agents_on(&project, &RuntimeName::HUMAN).is_ok_and(|people| people.is_empty())
        };
        match env.sender(self.from.as_deref(), &project) {
            Err(_) if is_first() => {
                let person = person::first(&project, env);
                if joining != Joining::InNameOnly {
                    let _fence = (joining == Joining::TakingFence).then(|| chief::fence(&project, env)).transpose()?;
                    person::add(&person, now)?;
                    warnings.push(format!(
                        "the project had no person, so you are now '{0}'; `oacp inbox --agent {0}` has your replies",
                        person.name
                    ));
                }
                Ok(person)
            }
            name => project.agent(name?).existing(),
        }
    }
}

/// A run cannot get itself a stronger model by way of a new task.
pub(super) fn require_own_tier(project: &Project, wanted: Option<Tier>, env: &Env) -> Result<()> {
    let (Some(Tier::Strong), Some(own)) = (wanted, env.var(TASK_VARIABLE)) else { return Ok(()) };
    if tier::of(project, &WorkRecord::read(project, own)?)? == Tier::Strong {
        return Ok(());
    }
    Err(fail!("a run adds a task of the tier strong only if its own is one").hint("leave the tier out").refused())
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp task add 'Document dates' --to builders --after 3f9a")]
pub struct Add {
    /// One line of up to 200 characters; also the body, if there is none
    pub subject: String,
    /// An agent, or a pool
    #[arg(long, value_name = "NAME")]
    pub to: String,
    #[command(flatten)]
    pub body: Body,
    /// Deliver it only once this task is done; repeatable
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub after: Vec<String>,
    /// Its scope, such as minutes=20,files=3,commits_changes [default: project.default_profile]
    #[arg(long, value_name = "SETTINGS")]
    pub profile: Option<String>,
    /// P0 is the most urgent
    #[arg(long, default_value = "P2", value_parser = one_of(Priority::ALL))]
    pub priority: Priority,
    /// How strong a model the worker runs it on [default: standard]
    #[arg(long, value_parser = one_of(Tier::ALL))]
    pub tier: Option<Tier>,
    #[command(flatten)]
    pub author: Author,
}

impl Operation for Add {
    const ACCESS: Access = Access::ROUTINE;
    type Report = Assigned;

    fn task_names(&mut self) -> Option<TaskNames<'_>> {
        TaskNames::of(&self.author.project.project, &mut self.after)
    }

    fn is_open_to_run(&self, _: &str) -> bool {
        self.body.names_no_file() && !self.after.iter().any(|id| is_path(id))
    }

    fn run(self, cx: &mut Context) -> Result<Assigned> {
        let (project, Self { subject, to, after, profile, priority, .. }) =
            (self.author.project.resolve(cx.env)?, &self);
        let (settings, body) = (ProjectSettings::of(&project)?, self.body.given()?.unwrap_or(subject.clone()));
        let addressee = Addressee::named(to, &project, &settings)?;
        let whole = compose::with_profile(&body, profile.as_deref(), *priority, &settings).map_err(Error::usage)?;
        let sender = self.author.resolve(Joining::TakingFence, cx.env, &mut cx.warnings)?;
        require_own_tier(&project, self.tier, cx.env)?;
        let note_descent = |id: &str, kind| descent::note(&project, id, kind, cx.env);
        if let Some(agent) = addressee.holder().filter(|_| after.is_empty() && self.tier.is_none()) {
            let draft = Draft {
                subject: subject.clone(),
                priority: *priority,
                ..Draft::new(sender.name, agent, Kind::TaskRequest, "", whole)
            };
            let sent = send::send_after(&project, draft, &Options::default(), Time::now(), note_descent)?;
            cx.warnings.extend(sent.warnings);
            return Ok(Assigned { id: sent.message_id, to: to.clone(), waiting_for: Vec::new() });
        }
        let step = Step {
            to: to.clone(),
            subject: subject.clone(),
            body: Some(whole),
            priority: *priority,
            after: after.clone(),
            tier: self.tier,
            ..Step::titled(String::new(), "", String::new())
        };
        let sender = Sender::of(sender)?;
        let mut composer = Composer::new(&sender, Time::now())?;
        let id = composer.write(&step, sender.conversations(1, cx.now)?.next(), None)?;
        let mut assigned = Assigned::from(&composer.tasks[0].0);
        note_descent(&id, Kind::TaskRequest)?;
        composer.add_as(&id)?;
        assigned.waiting_for =
            cx.catch_up(&project).get(&assigned.id).map(|planned| planned.waiting_for.clone()).unwrap_or_default();
        Ok(assigned)
    }
}

#[derive(Default, clap::Args)]
pub struct Steered {
    /// The task: its id, a part of that, or its path
    pub id: String,
    #[command(flatten)]
    pub who: Who,
    #[arg(skip)]
    pub is_persons: bool,
}

impl Steered {
    pub fn resolve(&self, env: &Env) -> Result<(Project, Actor)> {
        let project = env.project(self.who.project.as_deref())?;
        env.acting(self.who.agent.as_deref(), &project).map(|actor| (project, actor))
    }
}

/// A person who steers another's task governs. `$otherwise` is what an agent does.
macro_rules! steers {
    ($otherwise:expr) => {
        const ACCESS: Access = Access::POLICY;

        fn access(&self) -> Access {
            let otherwise: fn(String) -> Access = $otherwise;
            if self.task.is_persons { Self::ACCESS } else { otherwise(self.task.id.clone()) }
        }

        fn task_names(&mut self) -> Option<TaskNames<'_>> {
            TaskNames::of(&self.task.who.project, [&mut self.task.id])
        }

        fn load(&mut self, env: &Env) -> Result<()> {
            self.task.is_persons = matches!(self.task.resolve(env)?.1, Actor::Person(_));
            Ok(())
        }

        fn governed(&self, env: &Env) -> Result<Vec<Project>> {
            Ok(vec![self.task.resolve(env)?.0])
        }
    };
}
pub(super) use steers;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp task cancel 3f9a --reason 'Not needed'")]
pub struct Cancel {
    #[command(flatten)]
    pub task: Steered,
    /// What its agent is told
    #[arg(long, value_name = "TEXT", default_value = "It is no longer wanted.", allow_hyphen_values = true)]
    pub reason: String,
}

impl Operation for Cancel {
    steers!(|_| Access::CHANGE);
    type Report = Cancelled;

    fn run(self, cx: &mut Context) -> Result<Cancelled> {
        let (project, actor) = self.task.resolve(cx.env)?;
        let cancelled = cancel::cancel(&project, &self.task.id, &actor, &self.reason, cx.env, &mut cx.warnings)?;
        cx.catch_up(&project);
        Ok(cancelled)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp task move 3f9a --to gemini")]
pub struct Move {
    #[command(flatten)]
    pub task: Steered,
    /// An agent, or a pool
    #[arg(long, value_name = "NAME")]
    pub to: String,
}

impl Operation for Move {
    steers!(|_| Access::CHANGE);
    type Report = Assigned;

    fn run(self, cx: &mut Context) -> Result<Assigned> {
        let (project, actor) = self.task.resolve(cx.env)?;
        cx.catch_up(&project);
        let assigned = reassign::move_to(&project, &self.task.id, &self.to, &actor, cx.now)?;
        let board = cx.catch_up(&project);
        match board.get(&assigned.id).filter(|it| it.holder.as_ref().is_some_and(|holder| !it.agents.contains(holder)))
        {
            Some(_) => Err(fail!("{} was taken just now, and stays where it is", assigned.id)
                .hint("wait for it, or end it with `oacp task cancel ID`")
                .refused()),
            None => Ok(assigned),
        }
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp task retry 3f9a")]
pub struct Retry {
    #[command(flatten)]
    pub task: Steered,
    /// An agent, or a pool [default: the same]
    #[arg(long, value_name = "NAME")]
    pub to: Option<String>,
}

impl Operation for Retry {
    steers!(|_| Access::CHANGE);
    type Report = Assigned;

    fn run(self, cx: &mut Context) -> Result<Assigned> {
        let (project, actor) = self.task.resolve(cx.env)?;
        cx.catch_up(&project);
        let mut assigned = reassign::retry(&project, &self.task.id, self.to.as_deref(), &actor, cx.now)?;
        assigned.waiting_for =
            cx.catch_up(&project).get(&assigned.id).map(|planned| planned.waiting_for.clone()).unwrap_or_default();
        Ok(assigned)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp task ask \"$OACP_TASK\" --tier strong --why 'The race is subtle'")]
pub struct Ask {
    /// The run's own task
    pub id: String,
    /// The tier that it wants
    #[arg(long, value_parser = one_of(Tier::ALL))]
    pub tier: Tier,
    /// What a person is told
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub why: String,
    #[command(flatten)]
    pub who: Who,
}

#[derive(Serialize, JsonSchema)]
pub struct TierAsked {
    pub id: String,
    pub tier: Tier,
}

impl Operation for Ask {
    const ACCESS: Access = Access::ROUTINE;
    type Report = TierAsked;

    fn task_names(&mut self) -> Option<TaskNames<'_>> {
        TaskNames::of(&self.who.project, [&mut self.id])
    }

    fn is_open_to_run(&self, _: &str) -> bool {
        !is_path(&self.id)
    }

    fn run(self, cx: &mut Context) -> Result<TierAsked> {
        let task = Tasks::read(&self.who.resolve(cx.env)?, cx.now)?.find(&self.id)?;
        tier::ask(&task, self.tier, &self.why)?;
        Ok(TierAsked { id: task.id, tier: self.tier })
    }
}
