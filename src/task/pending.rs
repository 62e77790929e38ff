//! All that waits on a person, each with its reason in plain words.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;

use super::{
    limits,
    load::{Task, Tasks},
    locate::{self, Found},
    settle,
    state::{Pause, State},
};
use crate::{
    autonomy::{explain::scope_in_words, reason::Reason},
    error::Result,
    mailbox::{
        Folder, check,
        intake::{Intake, Received},
    },
    message,
    name::{AgentName, ProjectName},
    plan::{
        self,
        board::Board,
        sheet::{ObstacleKind, Sheet},
    },
    proposal::{Status, queue},
    runtime::Runtime,
    setup::project::ProjectSettings,
    store,
    text::{self, shell_word},
    time::Time,
    word::{Word, words},
    workspace::{Agent, Project, card::Identity, config::VerifyMode},
};

words! {
    pub enum Kind { Task = "task", Checkpoint = "checkpoint", Stalled = "stalled", Denied = "denied", Held = "held", Broken = "broken", Prerequisite = "prerequisite", Failed = "failed", Merge = "merge", Halt = "halt", Budget = "budget", Runtime = "runtime", Remote = "remote", Todo = "todo", Pool = "pool", Proposal = "proposal" }
}

#[derive(Debug, Serialize)]
pub struct Item {
    pub kind: Kind,
    pub project: ProjectName,
    pub agent: Option<AgentName>,
    /// Null for held mail, as are `from` and `subject`.
    pub id: Option<String>,
    pub from: Option<String>,
    pub subject: Option<String>,
    pub path: Option<String>,
    pub reason_codes: Vec<String>,
    pub reason: String,
    /// What approving it would allow.
    pub scope: Option<String>,
    /// What else to know before running `next`.
    pub note: Option<String>,
    pub next: String,
}

impl Item {
    pub fn new(kind: Kind, project: &Project, reason_codes: Vec<String>, reason: String, next: String) -> Self {
        let (project, [id, from, subject, path, scope, note]) = (project.name.clone(), Default::default());
        Self { kind, project, agent: None, id, from, subject, path, reason_codes, reason, scope, note, next }
    }

    /// The calls that the hook denied to the running task.
    fn of_denials(tasks: &Tasks, flags: &str) -> Option<Self> {
        let envelope = tasks.envelope.as_ref().ok()?.as_ref().filter(|envelope| !envelope.denials.is_empty())?;
        let task = tasks.with_id(&envelope.message_id).filter(|task| matches!(task.state, State::Running { .. }))?;
        // A run does not wait: it does without, or pauses its task.
        if task.lease.as_ref().is_some_and(|lease| lease.is_workers) {
            return None;
        }
        let calls = envelope.denials.iter().map(|denial| format!("{:?} was denied: {}", denial.call, denial.reason));
        let mut settings: Vec<_> = envelope.denials.iter().flat_map(|denial| denial.settings.clone()).collect();
        settings.sort_by_key(|setting| (setting.len(), setting.clone()));
        settings.dedup();
        let (next, note) = match settings.is_empty() {
            true => (
                format!("oacp task show {} {flags}", task.word()),
                Some("no scope allows that, so do it yourself if it should be done".into()),
            ),
            false => (format!("oacp approve {} {flags} --set {}", task.word(), settings.join(",")), None),
        };
        let item = Self::new(
            Kind::Denied,
            &tasks.agent.project,
            vec!["call_denied".into()],
            calls.collect::<Vec<_>>().join("; "),
            next,
        );
        Some(Self { note, ..item }.about(&task))
    }

    fn about(self, Task { id, mail, .. }: &Task) -> Self {
        let shown = |field: Option<&str>| field.filter(|_| !mail.is_held).map(Into::into);
        Self {
            agent: Some(mail.owner.name.clone()),
            from: shown(mail.message.sender()),
            subject: shown(mail.message.subject()),
            path: Some(mail.path.to_string_lossy().into_owned()),
            id: Some(id.clone()),
            ..self
        }
    }

    /// Work that no worker will take, since it is for a person.
    fn of_persons(task: &Task, flags: &str) -> Option<Self> {
        let (owner, kind) = (&task.mail.owner, task.mail.message.kind()?);
        if !matches!(task.state, State::Unjudged | State::Changed | State::Admitted) || task.mail.is_held {
            return None;
        }
        let (code, what, next, note) = match kind {
            message::Kind::ReviewRequest => (
                "review_for_a_person",
                "review",
                "review approve",
                Some("`oacp review diff` shows the work, and `oacp review changes` sends it back".into()),
            ),
            _ if task.state == State::Admitted => ("task_for_a_person", "task", "take", None),
            _ => (
                "task_for_a_person",
                "task",
                "approve",
                Some("then `oacp take` it, and end it with `oacp done`".into()),
            ),
        };
        let (reason, next) =
            (format!("this {what} is for {}, a person", owner.name), format!("oacp {next} {} {flags}", task.word()));
        Some(Self { note, ..Self::new(Kind::Todo, &owner.project, vec![code.into()], reason, next) }.about(task))
    }

    fn of_task(task: Task, flags: &str) -> Option<Self> {
        let (cause, mail) = (task.cause().filter(|_| !task.mail.is_held)?, &task.mail);
        let kind = match task.state {
            State::Paused(Pause::Checkpoint { .. }) => Kind::Checkpoint,
            State::Stalled => Kind::Stalled,
            _ => Kind::Task,
        };
        // With --agent, a `review` command would be that agent's and not a person's.
        let own = format!("--project {}", shell_word(&mail.owner.project.name));
        let flags = if cause.next.starts_with("oacp review") { &own } else { flags };
        let next = [&cause.next, " ", flags, &cause.arguments].concat();
        let item = Self::new(kind, &mail.owner.project, cause.codes, cause.reason, next);
        Some(Self { scope: cause.scope.as_ref().map(scope_in_words), note: cause.note, ..item }.about(&task))
    }
}

fn of_agent(agent: &Agent, items: &mut Vec<Item>, now: Time) -> Result<()> {
    let (tasks, flags) = (Tasks::read(agent, now)?, agent.flags());
    let (whole, is_person) = (AtomicUsize::new(0), Identity::guess(agent).runtime() == Some(Runtime::Human));
    let waiting = tasks.each(Folder::Inbox, |task| {
        whole.fetch_add(task.mail.message.is_whole().into(), Ordering::Relaxed);
        is_person.then(|| Item::of_persons(&task, &flags)).flatten().or_else(|| Item::of_task(task, &flags))
    })?;
    if items.is_empty() {
        *items = waiting
    } else {
        items.extend(waiting)
    }
    items.extend(Item::of_denials(&tasks, &flags));
    items.extend(limits::Backoff::of(agent).map(|backoff| {
        let next = format!("oacp task log {} --project {}", shell_word(&backoff.task), shell_word(&agent.project.name));
        let note = Some(format!(
            "mend that if you can; the worker tries again at {}, or when it is started again",
            backoff.until_utc
        ));
        Item {
            agent: Some(agent.name.clone()),
            note,
            ..Item::new(Kind::Runtime, &agent.project, vec!["runtime_unavailable".into()], backoff.reason, next)
        }
    }));
    if whole.into_inner() < store::list_yaml(&agent.inbox())?.len() {
        for (path, why) in check::untakeable(agent, now)? {
            let path = path.to_string_lossy().into_owned();
            let item = Item::new(
                Kind::Broken,
                &agent.project,
                vec![Reason::MessageInvalid.to_string()],
                why,
                format!("oacp validate {}", shell_word(&path)),
            );
            items.push(Item {
                agent: Some(agent.name.clone()),
                path: Some(path),
                note: Some("mend the file, or remove it".into()),
                ..item
            });
        }
    }
    if tasks.mail.has_mode(VerifyMode::Enforce) {
        let inbox = agent.inbox();
        items.extend(Intake::open(agent, now).scan(&inbox, &store::list_yaml(&inbox)?, |_, arrival| {
            let Received::Held(hold) = arrival.received else { return None };
            let path = arrival.path.to_string_lossy().into_owned();
            Some(Item {
                agent: Some(agent.name.clone()),
                note: Some(format!(
                    "to clear it away unread, run `oacp decline {} --reason Unverified`",
                    shell_word(&path)
                )),
                path: Some(path),
                ..Item::new(Kind::Held, &agent.project, vec!["intake_rejected".into()], hold.reason, hold.remedy)
            })
        }));
    }
    Ok(())
}

/// Prerequisites that will never be done, work that failed or cannot be merged, and what stops the worker.
fn of_project(project: &Project, items: &mut Vec<Item>, now: Time) -> Result<()> {
    let flags = format!("--project {}", shell_word(&project.name));
    let item = |kind, code: &str, reason, command: &str| {
        Item::new(kind, project, vec![code.into()], reason, format!("oacp {command} {flags}"))
    };
    items.extend(
        limits::require_no_halt(project).err().map(|halt| item(Kind::Halt, "halted", halt.message, "halt --lift")),
    );
    if project.runs_dir().exists() {
        items.extend(limits::spent_budget(project, now)?.map(|(key, reason)| {
            item(Kind::Budget, "budget_spent", reason, &format!("config set project.budget.{key} N"))
        }));
    }
    let board = Board::read(project)?;
    let settings = std::cell::LazyCell::new(|| ProjectSettings::of(project).ok());
    for planned in board.tasks().filter(|planned| planned.holder.is_none()) {
        let Some((pool, agents)) = planned.pool.as_ref().and_then(|it| Some((it, settings.as_ref()?.pool(it)?))) else {
            continue;
        };
        if !planned.agents.iter().any(|agent| agents.contains(agent)) {
            let command = match planned.kind {
                message::Kind::ReviewRequest => format!("task cancel {}", shell_word(&planned.id)),
                _ => format!("task move {} --to {}", shell_word(&planned.id), shell_word(pool)),
            };
            let reason = format!("it was addressed to {}, who left the pool {pool}", text::list(&planned.agents));
            let (id, subject) = (Some(planned.id.clone()), Some(planned.subject.clone()));
            items.push(Item { id, subject, ..item(Kind::Pool, "pool_changed", reason, &command) });
        }
    }
    let mut blocked = settle::blocked(project, &board, now);
    for sheet in Sheet::open(project)? {
        let id = shell_word(&sheet.id);
        items.extend(waiting_elsewhere(project, &sheet)?);
        if let Some((mend, status)) = fruitless_mend(project, &sheet, now)? {
            let reason = format!("it is not merged, and the task that was to make it merge is {status}");
            let (command, note) = match status {
                plan::Status::Done => {
                    (format!("task cancel {id}"), "that gives it up; to keep it, merge its branch with git".into())
                }
                _ => (format!("task retry {}", shell_word(&mend)), format!("`oacp task cancel {id}` gives it up")),
            };
            let (id, agent, subject) = (Some(sheet.id.clone()), sheet.agent.clone(), sheet.subject.clone());
            items.push(Item {
                id,
                agent,
                subject,
                note: Some(note),
                ..item(Kind::Merge, "not_mended", reason, &command)
            });
        }
        let Some(obstacle) = &sheet.obstacle else { continue };
        let (kind, command, note) = match obstacle.kind {
            ObstacleKind::Failed => {
                (Kind::Failed, "task retry", "`oacp task log` shows its run, and `oacp task cancel` gives it up")
            }
            ObstacleKind::Conflict | ObstacleKind::Check if locate::is_from_elsewhere(project, &sheet.id) => (
                Kind::Merge,
                "task show",
                "its sender is on another machine, so merge its branch with git, or give it up with `oacp task cancel`",
            ),
            ObstacleKind::GivenUp => {
                (Kind::Merge, "task cancel", "that gives this up too; to keep both, `oacp merge` that one first")
            }
            ObstacleKind::Conflict | ObstacleKind::Check => {
                (Kind::Merge, "task retry", "a retry sends it back to its author, and `oacp task cancel` gives it up")
            }
            ObstacleKind::Checkout => (Kind::Merge, "merge", "commit or stash those changes first"),
            ObstacleKind::Error => (Kind::Merge, "merge", "see to that first, or give it up with `oacp task cancel`"),
        };
        let waiting =
            blocked.remove(&sheet.id).map(|(_, waiting)| format!("; {}", held_up(&waiting))).unwrap_or_default();
        let item =
            item(kind, obstacle.kind.as_str(), format!("{}{waiting}", obstacle.reason), &format!("{command} {id}"));
        items.push(Item {
            id: Some(sheet.id.clone()),
            agent: sheet.agent,
            subject: sheet.subject,
            note: Some(note.into()),
            ..item
        });
    }
    for (id, (status, waiting)) in blocked {
        let item = item(
            Kind::Prerequisite,
            "prerequisite_not_done",
            format!("it ended as {status}, and {}", held_up(&waiting)),
            &format!("task retry {}", shell_word(&id)),
        );
        let planned = board.undelivered(project, &id)?.map(|(planned, _)| planned).or(board.get(&id).cloned());
        let (agent, subject) = planned.map(|planned| (planned.holder, planned.subject)).unzip();
        items.push(Item {
            id: Some(id),
            agent: agent.flatten(),
            subject,
            note: Some("or end those with `oacp task cancel`".into()),
            ..item
        });
    }
    Ok(())
}

/// A task that was sent to another machine, where it waits on a person.
fn waiting_elsewhere(project: &Project, sheet: &Sheet) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for (name, remote) in &sheet.remote {
        let (agent, status) = (project.agent(name.clone()), remote.status());
        if matches!(status, plan::Status::Paused | plan::Status::Stalled)
            && let Some(machine) = agent.machine()?
        {
            let why = remote.progress.as_ref().and_then(|it| it.reason.as_ref());
            let reason =
                format!("it is {status} on {machine}{}", why.map(|why| format!(": {why}")).unwrap_or_default());
            let next = format!("oacp task show {} {}", shell_word(&sheet.id), agent.flags());
            items.push(Item {
                id: Some(sheet.id.clone()),
                agent: Some(agent.name),
                subject: sheet.subject.clone(),
                note: Some(format!("answer it on {machine}, where `oacp pending` has the command, or cancel it here")),
                ..Item::new(Kind::Remote, project, vec![format!("{status}_elsewhere")], reason, next)
            });
        }
    }
    Ok(items)
}

/// The task that was to make this work merge, if that has ended and nothing more will come of it.
fn fruitless_mend(project: &Project, sheet: &Sheet, now: Time) -> Result<Option<(String, plan::Status)>> {
    let mend = if sheet.is_unmerged() { sheet.last_mend(project)? } else { None };
    let Some(mend) = mend.filter(|mend| mend.obstacle.is_none() && !mend.is_merged) else { return Ok(None) };
    let status = match Found::in_project(project, &mend.id, now) {
        Ok(Found::Received(task)) => task.state.status(),
        Ok(Found::Planned(_)) => return Ok(None),
        Ok(Found::Cancelled(_)) | Err(_) => plan::Status::Cancelled,
    };
    let will_merge = status == plan::Status::Done && mend.is_unmerged();
    Ok((status.has_ended() && !will_merge).then_some((mend.id, status)))
}

fn held_up(waiting: &[String]) -> String {
    format!("it holds up {}: {}", text::count(waiting.len(), "task"), text::list(waiting.iter().take(8)))
}

/// What cannot be read is a warning, and hides nothing else.
pub fn list(projects: &[Project], warnings: &mut Vec<String>, now: Time) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for project in projects {
        for agent in project.agents()? {
            warnings.extend(of_agent(&agent, &mut items, now).err().map(|error| error.message));
        }
        warnings.extend(of_project(project, &mut items, now).err().map(|error| error.message));
        for row in queue::list(std::slice::from_ref(project), Some(Status::Pending), warnings)? {
            let (codes, reason) = (vec!["proposal_pending".into()], "an agent proposes this for shared memory".into());
            let item = Item::new(Kind::Proposal, project, codes, reason, format!("oacp event show {}", row.id));
            items.push(Item { id: Some(row.id), subject: Some(row.title), ..item });
        }
    }
    Ok(items)
}
