//! Whether a plan that the worker has worked on has finished, or can go no further.

use std::{collections::HashSet, sync::PoisonError};

use super::worker::Worker;
use crate::{
    base::{
        error::Result,
        text::{self, shell_word},
        time::Time,
    },
    fleet::{
        lifecycle::{Status, WorkRecord},
        plan::plan_record::PlanRecord,
        task::{
            list::{self, Row},
            pending::{Item, Kind},
        },
    },
    protocol::{
        config::project::ProjectSettings,
        settings::{MERGE, Merging},
    },
};

/// All that tells whether a plan goes on.
struct Progress<'a> {
    open: Vec<Row>,
    /// The ids of the tasks that something waits on a person for.
    stopped: HashSet<&'a str>,
    /// Those whose work the worker is yet to merge.
    unmerged: HashSet<String>,
}

impl Progress<'_> {
    fn item_for(&self, worker: &Worker, plan: &PlanRecord) -> Option<Item> {
        let ids: HashSet<&str> = plan.tasks.values().map(|entry| &*entry.id).collect();
        let open: Vec<&Row> = self.open.iter().filter(|row| ids.contains(&*row.id)).collect();
        let goes_on = |row: &&Row| matches!(row.state, Status::Queued | Status::Running | Status::InReview);
        let is_to_be_merged = |id: &&str| self.unmerged.contains(*id) && !self.stopped.contains(id);
        if open.iter().any(goes_on) || ids.iter().any(is_to_be_merged) {
            return None;
        }
        let stopped = ids.intersection(&self.stopped).count();
        let proposed = open.iter().filter(|row| row.state == Status::Proposed).count();
        let (code, reason, command) = match (stopped, open.len()) {
            (0, _) if proposed == open.len() && proposed > 0 => {
                ("plan_proposed", "all that is left of the plan is in pull requests".into(), "report")
            }
            (0, 0) => ("plan_finished", "the plan has finished".into(), "report"),
            // They wait for something outside the plan, or are about to be delivered.
            (0, _) => return None,
            _ => (
                "plan_stopped",
                format!("the plan can go no further until you see to {}", text::count(stopped, "task")),
                "pending",
            ),
        };
        let next = format!("oacp {command} --project {}", shell_word(&worker.project.name));
        let item = Item::new(Kind::Plan, &worker.project, vec![code.into()], reason, next);
        Some(Item { subject: Some(plan.name.clone()), path: Some(plan.name.clone()), ..item })
    }
}

/// `waiting` is what waits on a person.
pub fn items(worker: &Worker, settings: &ProjectSettings, waiting: &[Item]) -> Result<Vec<Item>> {
    let project = &worker.project;
    let taken = worker.taken.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let mut plans = PlanRecord::all(project)?;
    plans.retain(|plan| plan.tasks.values().any(|entry| taken.contains(&entry.id)));
    if plans.is_empty() {
        return Ok(Vec::new());
    }
    // Work that is handed in is recorded before its task ends, so the records are read second.
    let open = list::list(project, None, None, false, Time::now(), &mut Vec::new())?;
    let is_automatic = settings.get(&MERGE) == Merging::Auto;
    let stopped: HashSet<&str> = waiting.iter().filter_map(|item| item.id.as_deref()).collect();
    let is_stopped = |work: &WorkRecord| work.retried_as.as_deref().is_some_and(|fix| stopped.contains(fix));
    let records = WorkRecord::open(project)?;
    let (stopped_fixes, going_on): (Vec<_>, Vec<_>) = records.iter().partition(|work| is_stopped(work));
    // A failure is on record before `waiting` can have it.
    let has_more_to_come = |work: &&&WorkRecord| (is_automatic && work.is_unmerged()) || work.obstacle.is_some();
    let unmerged = going_on.iter().filter(has_more_to_come).map(|work| work.id.clone()).collect();
    let stopped = stopped
        .iter()
        .copied()
        .chain(stopped_fixes.iter().filter(|work| work.is_unmerged()).map(|work| &*work.id))
        .collect();
    let progress = Progress { open, stopped, unmerged };
    Ok(plans.iter().filter_map(|plan| progress.item_for(worker, plan)).collect())
}
