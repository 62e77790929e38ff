//! Where the time of each plan has gone.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::{
    base::word::Word,
    fleet::{lifecycle::Phase, plan::plan_record::PlanRecord, task::list::Row},
    protocol::{message::Kind, workspace::Project},
};

#[derive(Serialize)]
pub struct PlanTime {
    /// Null for the tasks that are of no plan.
    pub plan: Option<String>,
    /// How many of the report's tasks the worker has run.
    pub tasks: usize,
    /// Summed over those, which may have run side by side.
    pub seconds: BTreeMap<Phase, f64>,
}

/// The plan of the newest task is the first. A review's time is that of its task.
pub fn by_plan(project: &Project, rows: &[Row]) -> Vec<PlanTime> {
    let timed: Vec<&Row> =
        rows.iter().filter(|row| row.seconds.is_some() && row.kind != Kind::ReviewRequest.as_str()).collect();
    // What keeps the plans from being read is in `doctor`.
    let plans = if timed.is_empty() { Vec::new() } else { PlanRecord::all(project).unwrap_or_default() };
    let names: HashMap<&String, &String> =
        plans.iter().flat_map(|plan| plan.tasks.values().map(|entry| (&entry.id, &plan.name))).collect();
    let mut times: Vec<PlanTime> = Vec::new();
    for row in timed.into_iter().rev() {
        let plan = names.get(&row.id).map(|name| name.to_string());
        let at = times.iter().position(|time| time.plan == plan).unwrap_or(times.len());
        if at == times.len() {
            times.push(PlanTime { plan, tasks: 0, seconds: BTreeMap::new() });
        }
        times[at].tasks += 1;
        for (phase, seconds) in row.seconds.iter().flatten() {
            let sum = times[at].seconds.entry(*phase).or_default();
            *sum = ((*sum + seconds) * 1000.0).round() / 1000.0;
        }
    }
    times
}

fn in_words(seconds: f64) -> String {
    match seconds {
        ..10.0 => format!("{seconds:.1} s"),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

impl PlanTime {
    pub fn phases_in_words(&self) -> String {
        let each = self
            .seconds
            .iter()
            .map(|(phase, seconds)| format!("{} {}", phase.as_str().replace('_', " "), in_words(*seconds)));
        each.collect::<Vec<_>>().join(", ")
    }
}
