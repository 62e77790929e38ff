//! `task plan`: adding the tasks of a file, or bringing them up to date with it.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Context, Operation,
    plan::{Author, Joining, require_own_tier},
};
use crate::{
    base::{
        env::Env,
        error::{Error, Result, fail},
        name::{AgentName, MachineName},
        store,
        time::Time,
    },
    fleet::{
        lifecycle::{Pause, Planned, State},
        plan::{
            Written,
            board::Board,
            compose::{self, Sender},
            file::{self, PlanFile, Step},
        },
        task::{
            answer::{self, Approval},
            composing::Composer,
            locate::Found,
            update::{Changes, Request, Updated},
        },
    },
    guard::access::Access,
    protocol::{
        mailbox::MessageFile,
        workspace::{Project, actor::Actor, elsewhere::Elsewhere},
    },
};

#[derive(Default, clap::Args)]
#[command(
    after_help = "A plan is `tasks:` and a list, each with key, to and subject, and perhaps body, profile, priority, tier, run, files and after.\nA Markdown checklist serves too, as do the files of task-master, beads and Ralph.\nRunning a plan again updates the tasks that have not started.\n\nExample:\n  oacp task plan feature.yaml --dry-run"
)]
pub struct AddPlan {
    /// The plan; - is standard input
    pub file: PathBuf,
    /// The agent or the pool for tasks that name nobody
    #[arg(long, value_name = "NAME")]
    pub to: Option<String>,
    /// Show the order, what would change, and which tasks the gate would pause; change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Answer those pauses in advance; only for a person
    #[arg(long)]
    pub approve: bool,
    /// Cancel the tasks that are no longer in the file, unless they have started
    #[arg(long)]
    pub prune: bool,
    #[command(flatten)]
    pub author: Author,
    /// The plan itself, in place of the file.
    #[arg(skip)]
    pub text: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct PlanReport {
    /// By key. A dry run has none for a new task.
    pub ids: BTreeMap<String, String>,
    #[serde(flatten)]
    pub changes: Changes,
    /// Those whose pauses have been answered.
    pub approved: Vec<String>,
    /// Each after its prerequisites.
    pub tasks: Vec<PlanRow>,
}

#[derive(Serialize, JsonSchema)]
pub struct PlanRow {
    pub key: String,
    /// What the lists of changes call it: its key, or else its subject.
    #[serde(skip)]
    pub name: String,
    pub to: String,
    pub subject: String,
    pub after: Vec<String>,
    /// On a dry run, why the gate would pause it.
    pub pauses: Option<String>,
    /// The other machine whose gate will judge it, which a dry run cannot foresee.
    pub machine: Option<MachineName>,
}

/// The task as each agent that may get it would have it, unless that agent's gate has let it start.
fn copies_of(project: &Project, board: &Board, id: &str) -> Result<Vec<MessageFile>> {
    let now = Time::now();
    let found = match board.get(id).filter(|planned| !planned.is_delivered) {
        Some(planned) => Found::Planned(planned.clone()),
        None => match Found::if_any(project, id, now)? {
            Some(found) => found,
            None => return Ok(Vec::new()),
        },
    };
    match found {
        Found::Planned(planned) => {
            let agents = planned.agents.iter().map(|name| project.agent(name.clone()));
            agents.filter(|agent| agent.require_here().is_ok()).map(|agent| planned.mail(&agent, now)).collect()
        }
        Found::Received(task)
            if matches!(
                task.state,
                State::Unjudged | State::Changed | State::Paused(Pause::Gate | Pause::Outdated)
            ) =>
        {
            Ok(vec![task.mail])
        }
        Found::Received(_) | Found::Cancelled(_) => Ok(Vec::new()),
    }
}

/// Answers each pause that the gate would make of a text which is the file's own. Returns the names of those tasks.
fn approve_ahead(updated: &Updated, sender: &Sender, person: &str, cx: &mut Context) -> Result<Vec<String>> {
    let project = &sender.agent.project;
    let board = Board::read(project)?;
    let composer = Composer::new(sender, cx.now)?;
    let mut approved = Vec::new();
    for (name, step) in &updated.steps {
        let Some(id) = updated.ids.get(name) else { continue };
        let body = composer.body_of(step)?;
        for mail in copies_of(project, &board, id)? {
            let is_the_files =
                mail.message.body().trim_end() == body.trim_end() && mail.summary().subject == step.subject;
            if !is_the_files || compose::would_pause(&mail, cx.env, Time::now())?.is_none() {
                continue;
            }
            let approval = Approval { actor: person.into(), settings: None, note: None, digest: None };
            match answer::approve(&mail.owner, id, approval, cx.env, &mut cx.warnings) {
                Ok(_) => approved.push(name.clone()),
                Err(error) => cx.warn(format!("{name:?} is not approved for {}: {error}", mail.owner.name)),
            }
        }
    }
    approved.dedup();
    Ok(approved)
}

/// Why the gate of some agent of this machine would pause a task that is written, if it would.
fn foreseen_pause(
    sender: &Sender,
    (planned, texts): &(Planned, Written),
    elsewhere: &Elsewhere,
    env: &Env,
) -> Option<String> {
    let now = Time::now();
    let pause = |(name, text): (&AgentName, &String)| {
        let mail = planned.as_mail(&sender.agent.project.agent(name.clone()), text.clone(), now);
        let judged = mail.and_then(|mail| compose::would_pause(&mail, env, now));
        let why = judged.unwrap_or_else(|error| sender.agent.root.exists().then_some(error.message))?;
        Some(format!("at {name}, {why}"))
    };
    texts.iter().filter(|(name, _)| !elsewhere.agents.contains_key(*name)).find_map(pause)
}

impl AddPlan {
    fn read(&mut self, cx: &mut Context) -> Result<PlanFile> {
        let text = self.text.take().map_or_else(|| store::read_input_up_to(&self.file, file::MAX_BYTES), Ok)?;
        let mut plan = file::parse(&text, &mut cx.warnings).map_err(|error| error.in_file(&self.file))?;
        for step in plan.steps.iter_mut().filter(|step| step.to.is_empty()) {
            step.to = self.to.clone().unwrap_or_default();
        }
        Ok(plan)
    }

    /// The name of the person who runs it, if anything in it needs one.
    fn person(&self, project: &Project, steps: &[Step], env: &Env) -> Result<Option<String>> {
        let what = match steps.iter().find(|step| step.run.is_some()) {
            Some(step) => format!("task {:?} has run, which only a person's plan may have", step.key),
            None if self.approve => "only a person can answer a pause".into(),
            None => return Ok(None),
        };
        match env.acting(None, project)? {
            Actor::Person(name) => Ok(Some(name)),
            Actor::Agent(_) => Err(fail!("{what}").hint("leave that to a person").refused()),
        }
    }
}

impl Operation for AddPlan {
    const ACCESS: Access = Access::ANSWER;
    type Report = PlanReport;

    fn access(&self) -> Access {
        if self.approve && !self.dry_run { Self::ACCESS } else { Access::ROUTINE }
    }

    fn governed(&self, env: &Env) -> Result<Vec<Project>> {
        Ok(vec![self.author.project.resolve(env)?])
    }

    fn run(mut self, cx: &mut Context) -> Result<PlanReport> {
        let path = (self.text.is_none() && self.file.is_file() && !self.file.starts_with("/dev"))
            .then(|| store::resolve(&cx.env.path(&self.file)));
        let PlanFile { name, steps } = self.read(cx)?;
        let project = self.author.project.resolve(cx.env)?;
        let person = self.person(&project, &steps, cx.env)?;
        require_own_tier(&project, steps.iter().filter_map(|step| step.tier).max(), cx.env)?;
        let joining = match (self.dry_run, self.approve) {
            (true, _) => Joining::InNameOnly,
            (false, true) => Joining::UnderFence,
            (false, false) => Joining::TakingFence,
        };
        let sender = Sender::of(self.author.resolve(joining, cx.env, &mut cx.warnings)?)?;
        if !self.dry_run {
            cx.catch_up(&project);
        }
        let request = Request {
            sender: &sender,
            has_own_name: name.is_some(),
            name: name.or(path.map(|path| path.to_string_lossy().into_owned())),
            steps,
            prunes: self.prune,
            is_trial: self.dry_run,
        };
        let updated = request.carry_out(cx.env, &mut cx.warnings).map_err(|error: Error| error.in_file(&self.file))?;
        let mut approved = Vec::new();
        if !self.dry_run {
            cx.catch_up(&project);
            if let Some(person) = person.filter(|_| self.approve) {
                approved = approve_ahead(&updated, &sender, &person, cx)?;
            }
        }
        let elsewhere = Elsewhere::read(&project)?;
        let row = |(name, step): &(String, Step)| PlanRow {
            key: step.key.clone(),
            name: name.clone(),
            to: step.to.clone(),
            subject: step.subject.clone(),
            after: step.after.clone(),
            pauses: updated.written.get(name).and_then(|task| foreseen_pause(&sender, task, &elsewhere, cx.env)),
            machine: step.to.parse().ok().and_then(|name: AgentName| elsewhere.agents.get(&name).cloned()),
        };
        let tasks = updated.steps.iter().map(row).collect();
        let id_of = |(name, step): &(String, Step)| Some((step.key.clone(), updated.ids.get(name)?.clone()));
        Ok(PlanReport {
            ids: updated.steps.iter().filter_map(id_of).collect(),
            changes: updated.changes,
            approved,
            tasks,
        })
    }
}
