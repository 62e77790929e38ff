//! What waits on a person in a project's plans, merges and limits.

use std::collections::BTreeMap;

use super::{
    base::of_base,
    damage,
    item::{Item, Kind},
};
use crate::{
    base::{
        error::Result,
        text::{self, shell_word},
        time::Time,
        word::Word,
    },
    fleet::{
        lifecycle::{Obstacle, ObstacleKind, ParcelHold, Status, WorkRecord},
        plan::{
            board::Board,
            forge_notes::{ForgeNotes, Notice},
            kept::Kept,
            plan_record::PlanRecord,
            prune,
            work_record::OpenWork,
        },
        sandbox::refusals,
        task::{delivery, limits, locate},
    },
    protocol::{
        config::project::ProjectSettings,
        message,
        workspace::{Project, elsewhere::Elsewhere},
    },
};

/// The prerequisites that will never be done, each with its state and the tasks that wait for it.
type Blocked = BTreeMap<String, (Status, Vec<String>)>;

/// `command` is the next step, without `oacp` and the project's flag.
fn item(project: &Project, kind: Kind, code: &str, reason: String, command: &str) -> Item {
    let next = format!("oacp {command} --project {}", shell_word(&project.name));
    Item::new(kind, project, vec![code.into()], reason, next)
}

fn about(work: &WorkRecord, note: String, item: Item) -> Item {
    Item {
        id: Some(work.id.clone()),
        agent: work.agent.clone(),
        subject: work.subject.clone(),
        note: Some(note),
        ..item
    }
}

/// Prerequisites that will never be done, work that failed or cannot be merged, and what stops the worker.
pub fn of_project(project: &Project, items: &mut Vec<Item>, now: Time) {
    let mut faults = Vec::new();
    if let Err(halt) = limits::require_no_halt(project) {
        items.push(item(project, Kind::Halt, "halted", halt.message, "halt --lift"));
    }
    let board = Board::read(project).unwrap_or_else(|error| {
        faults.push(error);
        Board::default()
    });
    faults.extend(prune::faults(project, &board));
    faults.extend(PlanRecord::all(project).err());
    match ProjectSettings::of(project) {
        Ok(settings) => {
            faults.extend(add_spent_budget(project, items, now).err());
            faults.extend(add_refusals(project, &settings, items, now).err());
            faults.extend(add_forge_notices(project, &settings, items).err());
            add_deserted_tasks(project, &board, &settings, items);
            faults.extend(of_base(project, &settings).map(|found| items.extend(found)).err());
        }
        Err(error) => faults.push(error),
    }
    match damage::of_merging(project) {
        Ok(lagging) => items.extend(lagging),
        Err(error) => faults.push(error),
    }
    let mut blocked = delivery::blocked(project, &board, now, &mut faults);
    let work_records = OpenWork::read(project).unwrap_or_else(|error| {
        faults.push(error);
        OpenWork::default()
    });
    for work in &work_records.readable {
        faults.extend(add_of_work(project, work, &mut blocked, items).err());
    }
    items.extend(work_records.damaged.into_iter().map(|damaged| damage::of_work(project, damaged)));
    faults.extend(add_blocked(project, &board, blocked, items).err());
    faults.extend(add_kept_files(project, items).err());
    items.extend(faults.into_iter().map(|error| damage::of_file(project, error, None)));
}

fn add_spent_budget(project: &Project, items: &mut Vec<Item>, now: Time) -> Result<()> {
    if project.runs_dir().exists()
        && let Some((key, reason)) = limits::spent_budget(project, now)?
    {
        items.push(item(project, Kind::Budget, "budget_spent", reason, &format!("config set project.budget.{key} N")));
    }
    Ok(())
}

fn add_refusals(project: &Project, settings: &ProjectSettings, items: &mut Vec<Item>, now: Time) -> Result<()> {
    for refused in refusals::standing(project, settings, now)? {
        let code = format!("{}_refused", refused.need);
        items.push(Item {
            id: refused.task.clone(),
            path: Some(refused.what.clone()),
            note: Some(
                "an agent's work may have chosen that name, so allow it only if it is needed; this notice goes after a day".into(),
            ),
            ..item(project, Kind::Sandbox, &code, refused.in_words(), &refused.cure(settings))
        });
    }
    Ok(())
}

fn add_forge_notices(project: &Project, settings: &ProjectSettings, items: &mut Vec<Item>) -> Result<()> {
    if !settings.uses_forge() {
        return Ok(());
    }
    for Notice { code, task, reason, cure, command } in ForgeNotes::of(project)?.notices {
        items.push(Item { id: task, note: cure, ..item(project, Kind::Forge, code.as_str(), reason, &command) });
    }
    Ok(())
}

/// A pool's tasks, all of whose agents have left that pool.
fn add_deserted_tasks(project: &Project, board: &Board, settings: &ProjectSettings, items: &mut Vec<Item>) {
    for planned in board.tasks().filter(|planned| planned.holder.is_none()) {
        let Some(pool) = &planned.pool else { continue };
        let Some(agents) = settings.pool(pool) else { continue };
        if planned.agents.iter().any(|agent| agents.contains(agent)) {
            continue;
        }
        let command = match planned.kind {
            message::Kind::ReviewRequest => format!("task cancel {}", shell_word(&planned.id)),
            _ => format!("task move {} --to {}", shell_word(&planned.id), shell_word(pool)),
        };
        let reason = format!("it was addressed to {}, who left the pool {pool}", text::list(&planned.agents));
        items.push(Item {
            id: Some(planned.id.clone()),
            subject: Some(planned.subject.clone()),
            ..item(project, Kind::Pool, "pool_changed", reason, &command)
        });
    }
}

fn add_of_work(project: &Project, work: &WorkRecord, blocked: &mut Blocked, items: &mut Vec<Item>) -> Result<()> {
    // The base branch has one item for all that it holds.
    if let Some(obstacle) = work.obstacle.as_ref().filter(|obstacle| obstacle.kind != ObstacleKind::RedBase) {
        items.push(of_obstacle(project, work, obstacle, blocked));
    }
    items.extend(waiting_elsewhere(project, work)?);
    items.extend(work.parcel_hold.iter().map(|hold| of_parcel(project, work, hold)));
    let Some((mend, status)) = fruitless_fix(project, work)? else { return Ok(()) };
    let id = shell_word(&work.id);
    let reason = format!("it is not merged, and the task that was to make it merge is {status}");
    let (command, note) = match status {
        Status::Done => (format!("task cancel {id}"), "that gives it up; to keep it, merge its branch with git".into()),
        _ => (format!("task retry {}", shell_word(&mend)), format!("`oacp task cancel {id}` gives it up")),
    };
    items.push(about(work, note, item(project, Kind::Merge, "not_mended", reason, &command)));
    Ok(())
}

fn of_obstacle(project: &Project, work: &WorkRecord, obstacle: &Obstacle, blocked: &mut Blocked) -> Item {
    let (kind, command, note) = match obstacle.kind {
        ObstacleKind::Failed => {
            (Kind::Failed, "task retry", "`oacp task log ID` shows its run, and `oacp task cancel ID` gives it up")
        }
        ObstacleKind::Conflict | ObstacleKind::Check if locate::is_from_elsewhere(project, &work.id) => (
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
        ObstacleKind::Protected | ObstacleKind::Unreviewed => {
            (Kind::Merge, "merge", "read it with `oacp task diff` first; `oacp task cancel` gives it up")
        }
        ObstacleKind::Checkout => (Kind::Merge, "merge", "commit or stash those changes first"),
        ObstacleKind::Partial => {
            (Kind::Merge, "merge", "that merges what is committed; `oacp task cancel` gives it up")
        }
        ObstacleKind::Error | ObstacleKind::RedBase => {
            (Kind::Merge, "merge", "see to that first, or give it up with `oacp task cancel`")
        }
    };
    let mut reason = obstacle.reason.clone();
    if let Some((_, waiting)) = blocked.remove(&work.id) {
        let end_of_line = reason.find(":\n").or(reason.find('\n')).unwrap_or(reason.len());
        reason.insert_str(end_of_line, &format!("; {}", held_up(&waiting)));
    }
    let command = format!("{command} {}", shell_word(&work.id));
    about(work, note.into(), item(project, kind, obstacle.kind.as_str(), reason, &command))
}

fn add_blocked(project: &Project, board: &Board, blocked: Blocked, items: &mut Vec<Item>) -> Result<()> {
    for (id, (status, waiting)) in blocked {
        let reason = format!("it ended as {status}, and {}", held_up(&waiting));
        let command = format!("task retry {}", shell_word(&id));
        let planned = board.undelivered(project, &id)?.map(|(planned, _)| planned).or(board.get(&id).cloned());
        items.push(Item {
            id: Some(id),
            agent: planned.as_ref().and_then(|planned| planned.holder.clone()),
            subject: planned.map(|planned| planned.subject),
            note: Some("or end those with `oacp task cancel`".into()),
            ..item(project, Kind::Prerequisite, "prerequisite_not_done", reason, &command)
        });
    }
    Ok(())
}

/// The kept files that have passed a bound.
fn add_kept_files(project: &Project, items: &mut Vec<Item>) -> Result<()> {
    for kept in Kept::present(project)?.into_iter().filter(|kept| kept.removal_at_utc.is_some()) {
        let reason = format!("what was kept of it is too old or too large: {}", kept.in_words());
        let command = format!("task show {}", shell_word(&kept.id));
        items.push(Item {
            id: Some(kept.id),
            path: Some(kept.folder.to_string_lossy().into_owned()),
            note: Some("copy what you want, and remove the folder; or raise project.keep.days or .megabytes".into()),
            ..item(project, Kind::Kept, "kept_files_expire", reason, &command)
        });
    }
    Ok(())
}

/// A task that was sent to another machine, where it waits on a person.
fn waiting_elsewhere(project: &Project, work: &WorkRecord) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    if work.remote.is_empty() {
        return Ok(items);
    }
    let elsewhere = Elsewhere::read(project)?;
    for (name, remote) in work.remote.iter().filter(|(_, remote)| remote.answer.is_none()) {
        let status = remote.status();
        let (Status::Paused | Status::Stalled, Some(machine), Some(progress)) =
            (status, elsewhere.agents.get(name), &remote.progress)
        else {
            continue;
        };
        let mut reason = format!("it is {status} on {machine}");
        reason.extend(progress.reason.iter().map(|why| format!(": {why}")));
        reason.extend(progress.answered.values().flatten().map(|why| format!("; your answer was refused: {why}")));
        let task = format!("{} {}", shell_word(&work.id), project.agent(name.clone()).flags());
        let (next, note) = if progress.pause.is_some() && elsewhere.answerable.contains(machine) {
            let settings =
                progress.settings.as_ref().map(|it| format!(" --set {}", shell_word(it))).unwrap_or_default();
            (format!("oacp approve {task}{settings}"), "your answer goes there with the next sync".into())
        } else {
            let note = format!("answer it on {machine}, where `oacp pending` has the command, or cancel it here");
            (format!("oacp task show {task}"), note)
        };
        let item = Item::new(Kind::Remote, project, vec![format!("{status}_elsewhere")], reason, next);
        items.push(Item { agent: Some(name.clone()), ..about(work, note, item) });
    }
    Ok(items)
}

fn of_parcel(project: &Project, work: &WorkRecord, hold: &ParcelHold) -> Item {
    let (command, note) = match hold.allowance {
        Some(_) => ("approve", "that sends those very commits; `oacp task cancel` gives the task up"),
        None => ("task show", "bring those commits to that machine with git; it then goes on by itself"),
    };
    let command = format!("{command} {}", shell_word(&work.id));
    about(work, note.into(), item(project, Kind::Remote, "commits_held", hold.reason.clone(), &command))
}

/// The task that was to make this work merge, if that has ended and nothing more will come of it.
fn fruitless_fix(project: &Project, work: &WorkRecord) -> Result<Option<(String, Status)>> {
    let mend = if work.is_unmerged() { work.last_fix(project)? } else { None };
    let Some(mend) = mend.filter(|mend| mend.obstacle.is_none() && !mend.is_merged) else { return Ok(None) };
    let status = match locate::status_of(project, &mend)? {
        Some(status) => status,
        None if Board::read(project)?.get(&mend.id).is_some() => return Ok(None),
        None => Status::Cancelled,
    };
    let will_merge = status == Status::Done && mend.is_unmerged();
    Ok((status.has_ended() && !will_merge).then_some((mend.id, status)))
}

fn held_up(waiting: &[String]) -> String {
    format!("it holds up {}: {}", text::count(waiting.len(), "task"), text::list(waiting.iter().take(8)))
}
