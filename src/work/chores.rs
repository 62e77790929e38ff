//! What the worker does besides runs: merging, and telling a person what waits.

use std::{collections::BTreeSet, sync::Mutex, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::worker::{EventKind, Look, Worker};
use crate::{
    error::Result,
    ops::{
        Caller,
        answer::Pending,
        flags::Who,
        plan::{Retry, Steered},
    },
    plan::sheet::{ObstacleKind, Sheet},
    process,
    process::SignalGuard,
    review,
    review::{merge, tidy},
    setup::project::{Merging, ProjectSettings},
    store,
    store::{Lock, Versioned},
    task::{
        locate::{self, Found},
        pending,
        pending::Item,
    },
    text,
    time::Time,
    workspace::Project,
};

/// How long `project.notify` may take.
const NOTIFY_LIMIT: Duration = Duration::from_secs(30);

/// The waiting items that this worker has printed.
pub type Told = Mutex<BTreeSet<String>>;

#[derive(Default, Serialize, Deserialize)]
struct Notified {
    version: Versioned,
    items: BTreeSet<String>,
}

/// Work that cannot be merged goes back to its author once, before it goes to a person.
fn goes_back(project: &Project, sheet: &Sheet, settings: &ProjectSettings) -> bool {
    let is_authors = sheet
        .obstacle
        .as_ref()
        .is_some_and(|obstacle| matches!(obstacle.kind, ObstacleKind::Conflict | ObstacleKind::Check));
    is_authors
        && settings.merge == Merging::Auto
        && sheet.mends.is_none()
        && sheet.run.is_some()
        && !locate::is_from_elsewhere(project, &sheet.id)
}

pub fn merge(worker: &Worker) -> Result<Look> {
    let (project, mut warnings, mut look) = (&worker.project, Vec::new(), Look::Idle);
    review::settle::settle(project, &worker.env, &mut warnings);
    for merged in merge::automatic(project, &mut warnings).iter().filter(|merged| merged.merged) {
        worker.tell(None, Some(&merged.id), EventKind::Merged, format!("into {}", merged.branch));
        look = Look::Worked;
    }
    warnings.iter().for_each(|warning| worker.warn(warning));
    let settings = ProjectSettings::of(project)?;
    for sheet in Sheet::open(project)?.iter().filter(|sheet| goes_back(project, sheet, &settings)) {
        let who =
            Who { project: None, agent: Some(Found::in_project(project, &sheet.id, Time::now())?.sender().into()) };
        let again = worker.run(Retry { task: Steered { id: sheet.id.clone(), who, is_persons: false }, to: None })?;
        let why = sheet.obstacle.as_ref().map_or("", |obstacle| &obstacle.reason);
        worker.tell(
            sheet.agent.as_ref(),
            Some(&sheet.id),
            EventKind::SentBack,
            format!("as {}, since {why}", again.id),
        );
        look = Look::Worked;
    }
    tidy::tidy(project).map(|()| look)
}

/// The same for as long as the item waits, however its words change.
fn key(Item { kind, agent, id, path, reason_codes, .. }: &Item) -> String {
    store::sha256(json!([kind, agent, id, path, reason_codes]).to_string().as_bytes())[..32].into()
}

pub fn notify(worker: &Worker, told: &Told) -> Result<Look> {
    let (project, settings) = (&worker.project, ProjectSettings::of(&worker.project)?);
    let _lock = Lock::beside(&project.notified_file())?;
    let mut items = worker.run(Pending { project: Some(project.name.to_string()) })?.items;
    let is_sent_back = |id: &String| {
        Sheet::read(project, id).is_ok_and(|sheet| goes_back(project, &sheet, &settings) || sheet.retried_as.is_some())
    };
    items.retain(|item| item.kind != pending::Kind::Merge || !item.id.as_ref().is_some_and(is_sent_back));
    let keys: BTreeSet<_> = items.iter().map(key).collect();
    let printed = told.lock().map(|mut told| std::mem::replace(&mut *told, keys.clone())).unwrap_or_default();
    for item in items.iter().filter(|item| !printed.contains(&key(item))) {
        worker.tell(
            item.agent.as_ref(),
            item.id.as_deref(),
            EventKind::Waits,
            format!("{}; next: {}", text::head(&item.reason, 250), item.next),
        );
    }
    let Some(command) = &settings.notify else { return Ok(Look::Idle) };
    let mut notified: Notified = store::load(&project.notified_file()).ok().flatten().unwrap_or_default();
    if !notified.items.is_subset(&keys) {
        notified.items.retain(|item| keys.contains(item));
        store::save(&project.notified_file(), &notified)?;
    }
    for item in items.iter().take_while(|_| !SignalGuard::was_signalled()) {
        if notified.items.insert(key(item)) {
            let mut shell = process::shell(command);
            shell.current_dir(&project.root).env("OACP_HOME", &project.home.root).env("OACP_PROJECT", &*project.name);
            match process::run(&mut shell, format!("{}\n", json!(item)), NOTIFY_LIMIT) {
                Ok(output) if output.status.success() => {}
                Ok(output) => worker.warn(&format!(
                    "project.notify failed, with {}: {}",
                    output.status,
                    String::from_utf8_lossy(&output.stderr)
                )),
                Err(error) => worker.warn(&format!("project.notify failed: {error}")),
            }
            store::save(&project.notified_file(), &notified)?;
        }
    }
    Ok(Look::Idle)
}
