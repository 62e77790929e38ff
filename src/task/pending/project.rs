//! What waits on a person in a project's plans, merges and limits.

use super::item::{Item, Kind};
use crate::{
    error::Result,
    message,
    plan::{
        self,
        board::Board,
        sheet::{ObstacleKind, Sheet},
    },
    setup::project::ProjectSettings,
    task::{
        limits,
        locate::{self, Found},
        settle,
    },
    text::{self, shell_word},
    time::Time,
    word::Word,
    workspace::Project,
};

/// Prerequisites that will never be done, work that failed or cannot be merged, and what stops the worker.
pub fn of_project(project: &Project, items: &mut Vec<Item>, now: Time) -> Result<()> {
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
            ObstacleKind::Partial => {
                (Kind::Merge, "merge", "that merges what is committed; `oacp task cancel` gives it up")
            }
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
