//! Proposals wait in their project's `proposals/` folder, which is never synced.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{
    event::Event,
    publish,
    stored::{Decision, Proposal, Status},
};
use crate::{
    base::{
        error::{Result, fail},
        name::{ProjectName, is_short_for},
        store::{self, Access},
        time::Time,
    },
    protocol::workspace::{Home, Project},
};

const VERSION: u32 = 1;
/// An event of the largest size, once indented.
const MAX_STORED_BYTES: u64 = 64 * store::MAX_FILE_BYTES;

pub(super) fn file_of(project: &Project, id: &str) -> PathBuf {
    project.proposals_dir().join(format!("{id}.json"))
}

pub(super) fn read(path: &std::path::Path) -> Result<Option<Proposal>> {
    let parse =
        |bytes: &[u8]| serde_json::from_slice(bytes).ok().filter(|proposal: &Proposal| proposal.version == VERSION);
    let unreadable =
        || fail!("this is not a proposal that this oacp reads").in_file(path).hint("mend the file, or remove it");
    store::read_up_to(path, MAX_STORED_BYTES)?.map(|file| parse(&file.bytes).ok_or_else(unreadable)).transpose()
}

pub fn propose(project: &Project, raw: Value, now: Time) -> Result<Proposal> {
    add(project, "evt-", raw, now)
}

/// The id comes from the idempotency key, or else the content, so a race has one file to win.
pub(super) fn add(project: &Project, prefix: &str, raw: Value, now: Time) -> Result<Proposal> {
    let event = Event::parse(&raw)?;
    let mut sorted = raw.clone();
    sorted.sort_all_objects();
    let identity =
        event.idempotency_key.as_ref().map_or_else(|| format!("content {sorted}"), |key| format!("key {key}"));
    let id = format!("{prefix}{}", &store::sha256(format!("{}\0{identity}", project.name).as_bytes())[..16]);
    let target_sha256 = event.write()?.map(|write| publish::digest_of(&project.home, &write)).transpose()?.flatten();
    let new = Proposal {
        version: VERSION,
        id,
        project: project.name.clone(),
        status: Status::Pending,
        proposed_at_utc: now,
        target_sha256,
        decision: None,
        withdrawn_by: None,
        published: None,
        event: raw,
    };
    let path = file_of(project, &new.id);
    if store::create(&path, &store::json(&new), Access::Shared)? {
        return Ok(new);
    }
    let other_content = || {
        fail!("that idempotencyKey was used for {}, which says something else", new.id)
            .hint("use a new key for a new event")
            .refused()
    };
    read(&path)?.filter(|old| old.event == new.event).ok_or_else(other_content)
}

/// Those whose ids start in this way. A file that cannot be read goes to `unreadable`, and hides no other.
pub(super) fn each(
    project: &Project,
    prefix: &str,
    unreadable: &mut Vec<String>,
    mut visit: impl FnMut(Proposal),
) -> Result<()> {
    let folder = project.proposals_dir();
    for file in
        store::list(&folder)?.iter().filter(|file| file.name.starts_with(prefix) && file.name.ends_with(".json"))
    {
        match read(&file.path(&folder)) {
            Ok(proposal) => proposal.into_iter().for_each(&mut visit),
            Err(error) => unreadable.push(error.message),
        }
    }
    Ok(())
}

/// Oldest first.
pub fn list(projects: &[Project], status: Option<Status>, unreadable: &mut Vec<String>) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for project in projects {
        each(project, "", unreadable, |proposal| {
            if status.is_none_or(|status| proposal.status == status) {
                rows.push(proposal.row());
            }
        })?;
    }
    rows.sort_by_key(|row| row.proposed_at_utc);
    Ok(rows)
}

/// The proposal with this id, or with the only id that holds this part of one.
pub fn find(projects: &[Project], part: &str) -> Result<Proposal> {
    let mut paths = Vec::new();
    for folder in projects.iter().map(Project::proposals_dir) {
        let matches = |file: &store::Listed| file.name.strip_suffix(".json").is_some_and(|id| is_short_for(part, id));
        paths.extend(store::list(&folder)?.iter().filter(|file| matches(file)).map(|file| file.path(&folder)));
    }
    let found = if let [only] = &paths[..] { read(only)? } else { None };
    found.ok_or_else(|| {
        fail!("{} proposals have an id like {part:?}", paths.len()).hint("`oacp event list` shows the ids")
    })
}

/// What a listing shows of a proposal.
#[derive(Serialize, JsonSchema)]
pub struct Row {
    pub id: String,
    pub status: Status,
    pub project: ProjectName,
    pub kind: String,
    pub title: String,
    actor: Value,
    proposed_at_utc: Time,
    pub decision: Option<Decision>,
    pub published: Option<PathBuf>,
}

impl Proposal {
    pub fn row(&self) -> Row {
        let Proposal { id, status, project, proposed_at_utc, decision, published, event, .. } = self.clone();
        let [kind, title] = ["kind", "title"].map(|key| event[key].as_str().unwrap_or_default().to_owned());
        let actor = event["actor"].clone();
        Row { id, status, project, kind, title, actor, proposed_at_utc, decision, published }
    }

    pub fn event(&self) -> Result<Event> {
        Event::parse(&self.event)
    }

    /// What approval would change in a wiki write's target, as a unified diff.
    pub fn diff(&self, home: &Home) -> Result<Option<String>> {
        self.event()?.write()?.map(|write| publish::diff(home, &write)).transpose()
    }
}
