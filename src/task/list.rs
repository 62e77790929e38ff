//! Tasks as `task list` and `task show` tell them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{autonomy::scope::Scope, error::{Result, fail}, mailbox::{Folder, Mailboxes, summary::Summary}, name::AgentName, store, time::Time, workspace::{Project, scaffold::Manifest, trees}};
use super::{changes, clock, load::{Task, Tasks}, scope, state::{State, Status}};




#[derive(Debug, Serialize, JsonSchema)]
pub struct Row {
    pub id: String,
    pub subject: String,
    pub from: String,
    pub agent: AgentName,
    pub state: Status,
    pub created_at_utc: Time,
    /// The minutes of work so far. Null if it has not started.
    pub minutes: Option<u64>,
    /// The files that it is known to have changed. Null if none were seen.
    pub files: Option<Vec<String>>,
    /// Why it waits for a person.
    pub reason: Option<String>,
    /// The command that moves it on, where that is not the agent's next `take`.
    pub next: Option<String>,
    #[serde(skip)]
    written: Time,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Details {
    #[serde(flatten)]
    pub row: Row,
    pub scope: Option<Scope>,
    pub taken_until_utc: Option<Time>,
    pub path: String,
    pub audit_path: Option<PathBuf>,
    /// Null while its receiver holds it as unverified.
    pub body: Option<String>,
}

/// The files that a task has changed, sorted, and from the repository's root if they are in it.
pub fn files(tasks: &Tasks, task: &Task) -> Option<Vec<String>> {
    let is_open = !task.state.status().has_ended();
    if let Some(by_git) = is_open.then(|| changes::since_take(tasks, task).ok().flatten()).flatten() {
        return Some(by_git);
    } else if !is_open && let Some(files) = task.record().and_then(|record| record.result.later.files.as_ref()) {
        return Some(files.clone());
    }
    let counted = tasks.counted_files(task);
    let mut files = task.record().and_then(|record| record.result.later.files.as_ref()).cloned().unwrap_or_default();
    if !counted.is_empty() {
        let repo = Manifest::repo_of(&tasks.agent.project).ok().flatten();
        let repo = repo.map(|repo| store::resolve(&trees::working_tree(&tasks.agent, repo)));
        let name = |path: &PathBuf| {
            repo.as_ref().and_then(|repo| path.strip_prefix(repo).ok()).unwrap_or(path).display().to_string()
        };
        files.extend(counted.iter().map(name));
        files.sort();
        files.dedup();
    }
    Some(files).filter(|files| !files.is_empty())
}

impl Row {
    fn of(tasks: &Tasks, task: &Task) -> Self {
        let Summary { subject, from, .. } =
            if task.mail.is_held { Summary::withheld(None) } else { task.mail.summary() };
        let flags = tasks.agent.flags();
        let (reason, next) =
            task.cause().map(|cause| (cause.reason, format!("{} {flags}{}", cause.next, cause.arguments))).unzip();
        let is_agents = matches!(task.state, State::Running { .. } | State::Finished);
        Self {
            id: task.id.clone(),
            subject,
            from,
            agent: tasks.agent.name.clone(),
            state: task.state.status(),
            created_at_utc: task.mail.created(),
            minutes: clock::minutes(tasks, task),
            files: files(tasks, task),
            reason,
            next: next.or_else(|| is_agents.then(|| format!("oacp done {} {flags}", task.word()))),
            written: task.mail.written(),
        }
    }
}

/// Oldest first. With `only`, one agent's.
pub fn list(
    project: &Project,
    viewer: Option<AgentName>,
    only: Option<&AgentName>,
    with_ended: bool,
    now: Time,
    warnings: &mut Vec<String>,
) -> Result<Vec<Row>> {
    let (seen, mut rows) = (Mailboxes::of_project(project, viewer, now)?, Vec::new());
    project.each_agent(warnings, |agent| {
if only.is_some_and(|name| *name != agent.name) { return Ok(()); }
        let tasks = Tasks::read(agent, now)?;
        for folder in if with_ended { Folder::RECEIVED } else { &[Folder::Inbox] } {
            rows.extend(tasks.each(*folder, |task| {
                let is_listed =
                    !task.is_news() && task.mail.message.is_whole() && (with_ended || !task.state.status().has_ended());
                (is_listed && (task.mail.is_held || seen.check_viewer(&task.mail).is_ok()))
                    .then(|| Row::of(&tasks, &task))
            })?);
        }
        Ok(())
    })?;
    rows.sort_by(|one, other| {
        (one.created_at_utc, one.written, &one.id).cmp(&(other.created_at_utc, other.written, &other.id))
    });
    Ok(rows)
}

/// The viewer's own task, or else any agent's.
pub fn show(project: &Project, viewer: Option<AgentName>, typed: &str, now: Time) -> Result<Details> {
    let owner = match Mailboxes::find_for(project, viewer, typed, Folder::RECEIVED, now) {
        Ok(mail) => mail.owner,
        Err(missing) => {
            let has_it_held = |agent: &_| {
                Tasks::read(agent, now).and_then(|tasks| tasks.find(typed)).is_ok_and(|task| task.mail.is_held)
            };
            project.agents()?.into_iter().find(has_it_held).ok_or(missing)?
        }
    };
    let tasks = Tasks::read(&owner, now)?;
    let task = tasks.find(typed)?;
    if task.is_news() {
        return Err(fail!("{} is news, not a task", task.id).hint("`oacp read` prints it"));
    }
    Ok(Details {
        row: Row::of(&tasks, &task),
        scope: task.record().and_then(|record| scope::of(&task.mail.message, record)),
        taken_until_utc: task.lease.as_ref().filter(|_| task.holds_agent(now)).map(|lease| lease.expires_at_utc),
        path: task.mail.path.to_string_lossy().into_owned(),
        audit_path: task.stored().map(|stored| stored.path.clone()),
        body: (!task.mail.is_held).then(|| task.mail.message.body().into()),
    })
}
