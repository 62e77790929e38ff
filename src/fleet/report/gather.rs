//! Collects a report. Its cost follows the open tasks and the span that it covers, and not the project's history.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use super::{
    guard::Guard,
    time::{self, PlanTime},
};
use crate::{
    base::{
        error::Result,
        name::{AgentName, ProjectName},
        process::sandbox::Level,
        text::{self, shell_word},
        time::Time,
        word::Word,
    },
    fleet::{
        lifecycle::{Status, WorkRecord},
        plan::board::{self, Board},
        review::queue,
        task::{
            Tasks, delivery, limits,
            list::{self, Row},
            pending::{self, Item},
        },
    },
    protocol::{
        mailbox::{Folder, Mailboxes, Select},
        message::Kind,
        workspace::{Agent, Project},
    },
    runtime::driver::Usage,
};

#[derive(Serialize)]
pub struct Summary {
    pub project: ProjectName,
    pub since_utc: Time,
    /// All of `pending`.
    pub waiting: Vec<Item>,
    /// The open tasks and those that have ended since, oldest first.
    pub tasks: Vec<Entry>,
    pub agents: Vec<Totals>,
    pub time: Vec<PlanTime>,
    pub guard: Guard,
}

#[derive(Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub row: Row,
    /// The end of a failed task's reply.
    pub last_lines: Option<String>,
}

/// A figure is null if nothing measured it.
#[derive(Serialize)]
pub struct Totals {
    pub agent: AgentName,
    pub done: usize,
    pub failed: usize,
    pub minutes: Option<u64>,
    #[serde(flatten)]
    pub usage: Usage,
}

/// The agent's tasks that have ended since.
pub(super) fn ended(
    agent: &Agent,
    seen: &Mailboxes,
    board: &Board,
    guard: &mut Guard,
    since: Time,
    now: Time,
) -> Result<Vec<Row>> {
    let tasks = Tasks::read(agent, now)?;
    let records = tasks.records()?.since(since, now)?;
    records.iter().for_each(|stored| guard.count_record(&stored.record, since));
    guard.count_calls(agent, since)?;
    let judged: HashSet<_> =
        records.iter().filter_map(|stored| stored.record.message_path.as_ref()?.file_name()?.to_str()).collect();
    // One that was cancelled before the gate saw it has no record, and only its name tells its age.
    let first = since.format("%Y%m%d%H%M");
    let is_new = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_digit()) && *name >= *first && !name.contains("_notification_")
    };
    // One that was done on another machine has no record here, but a line of what it has used.
    let lines = if tasks.machine.is_some() { limits::runs_since(&agent.project, since)? } else { Vec::new() };
    let heard_of: HashMap<&str, Time> =
        lines.iter().filter(|line| line.agent == agent.name).map(|line| (&*line.task, line.at_utc)).collect();
    let row = |mail| {
        let task = tasks.task(mail);
        let recorded = task.record().and_then(|record| record.times().max());
        let last = recorded.or(heard_of.get(&*task.id).copied()).unwrap_or(task.mail.created());
        let is_listed = !task.is_news()
            && task.state.status().has_ended()
            && last >= since
            && seen.check_viewer(&task.mail).is_ok();
        is_listed.then(|| Row::of(&tasks, &task, board))
    };
    let is_wanted = |name: &str| judged.contains(name) || is_new(name);
    let mut rows = tasks.mail.scan(Folder::RECEIVED, Select::Named(&is_wanted), row)?;
    let older: Vec<&str> = heard_of.keys().copied().filter(|id| rows.iter().all(|row| row.id != *id)).collect();
    if !older.is_empty() {
        let found = tasks.mail.scan(&[Folder::Archive], Select::Linked(&older), row)?;
        rows.extend(found.into_iter().filter(|row| older.contains(&&*row.id)));
    }
    Ok(rows)
}

fn to_merge(project: &Project) -> Result<Vec<Item>> {
    let item = |work: WorkRecord| {
        let next = format!("oacp merge {} --project {}", shell_word(&work.id), shell_word(&project.name));
        let item = Item::new(
            pending::Kind::Merge,
            project,
            vec!["not_merged".into()],
            "it is done, and not merged".into(),
            next,
        );
        Item { id: Some(work.id), agent: work.agent, subject: work.subject, ..item }
    };
    Ok(queue::ready(project)?.filter(|work| work.obstacle.is_none()).map(item).collect())
}

/// All that waits on a person, with the work that is done and not merged.
pub fn waiting(project: &Project, warnings: &mut Vec<String>, now: Time) -> Result<Vec<Item>> {
    let mut items = pending::list(std::slice::from_ref(project), warnings, now)?;
    // What keeps that from being read is among the items.
    items.extend(to_merge(project).unwrap_or_default());
    Ok(items)
}

pub fn gather(
    project: &Project,
    viewer: Option<AgentName>,
    since: Time,
    now: Time,
    warnings: &mut Vec<String>,
) -> Result<Summary> {
    let (since, board, mut guard) = (since.whole_seconds(), Board::read(project).unwrap_or_default(), Guard::default());
    let (seen, mut rows) = (
        Mailboxes::of_project(project, viewer.clone(), now)?,
        list::list(project, viewer, None, false, now, warnings)?,
    );
    rows.extend(
        project
            .each_agent(warnings, |agent| ended(agent, &seen, &board, &mut guard, since, now))?
            .into_iter()
            .flatten(),
    );
    rows.extend(board::cancelled(project, "", since)?.iter().map(|planned| Row::of_planned(project, planned, true)));
    list::sort(&mut rows);
    list::add_keys(project, &mut rows);

    let mut used = BTreeMap::<_, Usage>::new();
    for line in limits::runs_since(project, since)? {
        let total = used.entry(line.agent).or_default();
        *total = total.plus(line.usage.unwrap_or_default());
    }
    let totals = |agent: Agent| {
        let own: Vec<_> = rows.iter().filter(|row| row.agent.as_ref() == Some(&agent.name)).collect();
        let (count, usage) =
            (|state| own.iter().filter(|row| row.state == state).count(), used.get(&agent.name).copied());
        let minutes = own.iter().filter_map(|row| row.minutes).reduce(u64::saturating_add);
        (usage.is_some() || !own.is_empty()).then(|| Totals {
            agent: agent.name,
            done: count(Status::Done),
            failed: count(Status::Failed),
            minutes,
            usage: usage.unwrap_or_default(),
        })
    };
    let agents = project.agents()?.into_iter().filter_map(totals).collect();

    // A review that has ended shows as a round of its task.
    rows.retain(|row| row.kind != Kind::ReviewRequest.as_str() || row.state != Status::Done);
    let entry = |row: Row| {
        let reply = row
            .agent
            .as_ref()
            .filter(|_| row.state == Status::Failed)
            .and_then(|agent| delivery::reply_to(project, &row.id, agent, now));
        let last_lines = reply.map(|reply| {
            let lines: Vec<_> = text::tail(&reply, 1000).lines().filter(|line| !line.trim().is_empty()).collect();
            lines[lines.len().saturating_sub(3)..].join("\n")
        });
        Entry { row, last_lines }
    };
    let waiting = waiting(project, warnings, now)?;
    warnings.extend(weaker_sandboxes(&rows));
    Ok(Summary {
        project: project.name.clone(),
        since_utc: since,
        waiting,
        time: time::by_plan(project, &rows),
        tasks: rows.into_iter().map(entry).collect(),
        agents,
        guard,
    })
}

/// A warning for each sandbox under which some of these tasks ran, and which holds less than bubblewrap.
fn weaker_sandboxes(rows: &[Row]) -> Vec<String> {
    let mut counts = std::collections::BTreeMap::<String, usize>::new();
    for row in rows {
        let words = match (row.sandbox, &row.sandbox_gaps) {
            (Some(Level::Off), _) => "with the sandbox off, and so with all of your rights".into(),
            (Some(level), Some(gaps)) => format!("confined by {level}, under which {gaps}"),
            _ => continue,
        };
        *counts.entry(words).or_default() += 1;
    }
    counts.into_iter().map(|(words, count)| format!("{} ran {words}", text::count(count, "task"))).collect()
}
