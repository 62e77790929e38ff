//! Checking work, reviewing it, and merging it.

use serde::Serialize;

use self::check::EarlierPass;
use super::{
    flags::{Body, InProject},
    operation::{Context, Operation, TaskNames},
    plan::{Steered, steers},
};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        git::Worktree,
        name::is_short_for,
    },
    fleet::{
        lifecycle::{Evidence, Pause, State, WorkRecord},
        review::{
            check::{self, CheckRunner},
            dispatch::{MergeNews, Merged},
            finish, queue,
            verdict::{self, Finding, Ruled},
        },
        task::{
            changes::Uncommitted,
            done::{Finished, Report},
            locate::Found,
        },
    },
    guard::{
        access::{Access, Act},
        envelope::state::Envelope,
    },
    protocol::{
        config::project::ProjectSettings,
        settings::{CHECK, REVIEWER},
        workspace::{
            Project,
            actor::{Actor, TASK_VARIABLE},
        },
    },
};

#[derive(Default, clap::Args)]
#[command(after_help = "Exits 3 if the check fails, and 4 if the project has none.\n\nExample:\n  oacp check")]
pub struct Check {
    #[command(flatten)]
    pub project: InProject,
    /// Gets its output as it comes.
    #[arg(skip)]
    pub echo: Option<fn(&str)>,
}

impl Operation for Check {
    const ACCESS: Access = Access::ROUTINE;
    type Report = Evidence;

    fn run(self, cx: &mut Context) -> Result<Evidence> {
        let project = self.project.resolve(cx.env)?;
        let settings = ProjectSettings::of(&project)?;
        let command = settings.get(&CHECK).ok_or_else(|| {
            fail!("the project has no check")
                .hint("a person can run `oacp config suggest`, or `oacp config set project.check COMMAND`")
                .nothing()
        })?;
        let (tree, echo) = (Worktree::root_around(&cx.env.cwd), self.echo.unwrap_or(|_| ()));
        let runner = CheckRunner {
            echo: &echo,
            may_continue: &|| !cx.caller.is_gone(),
            ..CheckRunner::new(&project, tree.unwrap_or(&cx.env.cwd), &settings)
        };
        match tree {
            Some(tree) => {
                let files = check::tree_id(tree, &Uncommitted::of(tree)?)?;
                runner.prove(&command, &files, EarlierPass::IsIgnored)
            }
            None => runner.check(&command, None),
        }
    }
}

fn ends(id: String) -> Access {
    Access::Act(Act::Finish(id))
}

#[derive(clap::Args)]
#[command(
    after_help = "For a running task this is `done` with a review. For one that has no verdict, it asks again.\n\nExample:\n  oacp review request 3f9a --to gemini"
)]
pub struct Request {
    #[command(flatten)]
    pub task: Steered,
    /// An agent, or a pool [default: project.reviewer]
    #[arg(long, value_name = "NAME")]
    pub to: Option<String>,
    #[command(flatten)]
    pub body: Body,
}

impl Operation for Request {
    steers!(ends);
    type Report = Finished;

    fn run(self, cx: &mut Context) -> Result<Finished> {
        let (project, actor) = self.task.resolve(cx.env)?;
        let Found::Received(task) = Found::in_project(&project, &self.task.id, cx.now)? else {
            return Err(fail!("{} has not been started", self.task.id).refused());
        };
        let (author, usual) = (&task.mail.owner, ProjectSettings::of(&project)?.get(&REVIEWER));
        let refusal = match &actor {
            Actor::Agent(name) if *name != author.name => Some("is another agent's task"),
            Actor::Agent(_) if usual.is_some() && self.to.as_ref().is_some_and(|to| Some(to) != usual.as_ref()) => {
                Some("has the project's reviewer, and only a person names another")
            }
            _ => task.state.status().has_ended().then_some("has ended"),
        };
        refusal.map_or(Ok(()), |why| {
            Err(fail!("{} {why}", task.id).hint("`oacp task show` tells where it stands").refused())
        })?;
        let finished = match self.to.as_ref().or(usual.as_ref()) {
            reviewer if matches!(task.state, State::InReview | State::Paused(Pause::Asked)) => {
                finish::ask_again(&task, reviewer.map(String::as_str), cx.env, &mut cx.warnings)?
            }
            None => {
                return Err(fail!("the project has no reviewer").hint("pass --to, or set project.reviewer").usage());
            }
            Some(reviewer) => finish::finish(
                author,
                &task.path(),
                Report { body: self.body.given()?, ..Report::default() },
                Some(reviewer),
                cx.env,
                &mut cx.warnings,
            )?,
        };
        cx.catch_up(&project);
        Ok(finished)
    }
}

fn rule(request: &Steered, findings: &[Finding], cx: &mut Context) -> Result<Ruled> {
    let (project, actor) = request.resolve(cx.env)?;
    cx.catch_up(&project);
    let ruled = verdict::give(&project, &request.id, &actor, findings, cx.env, &mut cx.warnings)?;
    cx.catch_up_and_merge(&project);
    Ok(ruled)
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp review approve 3f9a")]
pub struct Approve {
    #[command(flatten)]
    pub task: Steered,
}

impl Operation for Approve {
    steers!(ends);
    type Report = Ruled;

    fn is_open_to_run(&self, task: &str) -> bool {
        is_short_for(&self.task.id, task)
    }

    fn run(self, cx: &mut Context) -> Result<Ruled> {
        rule(&self.task, &[], cx)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp review changes 3f9a --finding 'P1 src/parse.rs:12 It drops the last line'")]
pub struct Changes {
    #[command(flatten)]
    pub task: Steered,
    /// A severity from P0 to P3, a place, and what is wrong; repeatable
    #[arg(long, required = true, value_name = "TEXT")]
    pub finding: Vec<Finding>,
}

impl Operation for Changes {
    steers!(ends);
    type Report = Ruled;

    fn is_open_to_run(&self, task: &str) -> bool {
        is_short_for(&self.task.id, task)
    }

    fn run(self, cx: &mut Context) -> Result<Ruled> {
        if self.finding.is_empty() {
            Err(fail!("changes need at least one finding").usage())
        } else {
            rule(&self.task, &self.finding, cx)
        }
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Exits 3, and changes nothing, on a conflict or if the merged result fails the check. Nothing is pushed.\n\nExample:\n  oacp merge --all"
)]
pub struct Merge {
    /// The task: its id, a part of that, or its path
    #[arg(required_unless_present = "all", conflicts_with = "all")]
    pub id: Option<String>,
    /// Every task that is done, in the order of the plan
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub project: InProject,
}

#[derive(Serialize)]
pub struct Merges {
    pub merges: Vec<Merged>,
}

impl Operation for Merge {
    const ACCESS: Access = Access::ANSWER;
    type Report = Merges;

    fn task_names(&mut self) -> Option<TaskNames<'_>> {
        TaskNames::of(&self.project.project, &mut self.id)
    }

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![self.project.resolve(env)?])
    }

    fn run(self, cx: &mut Context) -> Result<Merges> {
        let (project, viewer) = self.project.viewer(cx.env)?;
        if cx.env.var(TASK_VARIABLE).is_some()
            || viewer.is_some_and(|name| !matches!(Envelope::read(&project.agent(name)), Ok(None)))
        {
            return Err(fail!("an agent under an envelope does not merge")
                .hint("leave it to a person, or to project.merge: auto")
                .refused());
        }
        cx.catch_up(&project);
        let tell = &mut |news: MergeNews| cx.warnings.extend(news.into_warning());
        let Some(typed) = self.id else { return Ok(Merges { merges: queue::merge_all(&project, tell)? }) };
        let id = if WorkRecord::read(&project, &typed)?.commit.is_some() {
            typed
        } else {
            Found::in_project(&project, &typed, cx.now)?.id().into()
        };
        Ok(Merges { merges: vec![queue::merge_one(&project, &id, tell)?] })
    }
}
