//! Where the records of tasks' work are kept. A task that has had no work has none. One that still needs anything is in
//! a folder of its own, so listing those never reads history.

use std::path::PathBuf;

use log::debug;

use crate::{
    base::{
        error::{Error, Result},
        name::file_stem,
        process,
        store::{self, Guarded, Lock},
        time::Time,
    },
    fleet::lifecycle::{Standing, TaskError, Turn, WorkEvent, WorkRecord, decide},
    protocol::workspace::Project,
};

pub struct DamagedWork {
    /// Its task's id, as the file's name gives it.
    pub id: String,
    pub path: PathBuf,
    pub error: Error,
}

impl DamagedWork {
    pub fn cure(&self) -> String {
        format!(
            "restore the file; or remove it, and merge refs/oacp/tasks/{} with git, which has any work that was handed in",
            self.id
        )
    }
}

#[derive(Default)]
pub struct OpenWork {
    pub readable: Vec<WorkRecord>,
    pub damaged: Vec<DamagedWork>,
}

impl OpenWork {
    pub fn read(project: &Project) -> Result<Self> {
        let folder = project.open_work_dir();
        let mut work_records = Self::default();
        for file in store::list(&folder)? {
            let Some(id) = file.name.strip_suffix(".json") else { continue };
            let path = file.path(&folder);
            match store::load(&path) {
                Ok(work) => work_records.readable.extend(work),
                Err(error) => work_records.damaged.push(DamagedWork { id: id.into(), path, error }),
            }
        }
        Ok(work_records)
    }
}

fn open_path(project: &Project, id: &str) -> PathBuf {
    project.open_work_dir().join(format!("{}.json", file_stem(id)))
}

fn closed_path(project: &Project, id: &str) -> PathBuf {
    project.closed_work_dir().join(format!("{}.json", file_stem(id)))
}

/// What tells the processes of a task's runs from all others.
pub fn process_tag(project: &Project, id: &str) -> String {
    store::sha256(format!("{} {id}", store::resolve(&project.root).display()).as_bytes())[..32].into()
}

impl WorkRecord {
    /// Blank if the task has none.
    pub fn read(project: &Project, id: &str) -> Result<Self> {
        // It may be moving from one folder to the other.
        for path in [open_path, closed_path, open_path] {
            if let Some(record) = store::load(&path(project, id))? {
                return Ok(record);
            }
        }
        Ok(Self::blank(id))
    }

    /// Those that still need something. `pending` names any that cannot be read.
    pub fn open(project: &Project) -> Result<Vec<Self>> {
        Ok(OpenWork::read(project)?.readable)
    }

    /// The one way in which a stored record changes. Returns it as it then is.
    pub fn apply(project: &Project, id: &str, event: WorkEvent) -> Result<Self, TaskError> {
        let _lock = Lock::file(Guarded::WorkRecords, &project.work_records_lock())?;
        let before = Self::read(project, id)?;
        debug!("{event:?} on the work of {id}, which is {:?}", before.stage());
        let turn = Turn::of(&event);
        let writes = decide(Standing::of_work(&before), event.into()).map_err(|refusal| refusal.of(id))?;
        let mut has_changed = writes.work.is_some();
        let mut record = writes.work.unwrap_or(before);
        has_changed |= record.keep_time(turn, Time::now());

        // It is in the open folder whenever it needs to be, even if this is cut short.
        let open = open_path(project, id);
        let closed = closed_path(project, id);
        if record.is_open() && closed.exists() {
            store::move_new(&closed, &open)?;
        }
        let is_in_open = record.is_open() || open.exists();
        if has_changed {
            store::save(if is_in_open { &open } else { &closed }, &record)?;
        }
        if is_in_open && !record.is_open() {
            store::move_new(&open, &closed)?;
        }
        Ok(record)
    }

    /// The last of the tasks that were to make its work merge, if there has been one.
    pub fn last_fix(&self, project: &Project) -> Result<Option<Self>> {
        let Some(first) = &self.retried_as else { return Ok(None) };
        let mut fix = Self::read(project, first)?;
        if fix.fixes_merge_of.as_ref().is_none_or(|fixed| fixed.id != self.id) {
            return Ok(None);
        }
        while let Some(next) = &fix.retried_as
            && !fix.is_merged
        {
            fix = Self::read(project, next)?;
        }
        Ok(Some(fix))
    }

    /// Ends whatever is left of its runs.
    pub fn end_runs(&self, project: &Project) -> Result<()> {
        if self.run.is_none() {
            return Ok(());
        }
        process::kill_leftovers(&process_tag(project, &self.id), self.leader())
    }
}
