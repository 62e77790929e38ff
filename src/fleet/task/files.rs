//! The files that a task has changed, as its record keeps them. A run may leave a whole virtual environment, so the
//! list is bounded, and the rest is counted.

use std::{collections::BTreeSet, path::Path};

use super::{changes, load::Task};
use crate::{
    guard::{
        autonomy::{audit::record::Record, field::Field},
        envelope::paths,
    },
    protocol::scope::Flag,
};

/// How much of a record the names may take.
const MOST_BYTES: usize = 128 << 10;
/// What a name costs besides itself: its indent, its quotes and its line end.
const BYTES_AROUND_NAME: usize = 8;

pub struct ChangedFiles {
    names: Vec<String>,
    unlisted: u64,
}

impl From<Vec<String>> for ChangedFiles {
    fn from(names: Vec<String>) -> Self {
        Self { names, unlisted: 0 }
    }
}

impl ChangedFiles {
    pub fn of(record: &Record) -> Option<Self> {
        let later = &record.result.later;
        Some(Self { names: later.files.as_ref()?.clone(), unlisted: later.files_unlisted.unwrap_or(0) })
    }

    pub fn with(mut self, others: Self) -> Self {
        self.names.extend(others.names);
        self.names.sort();
        self.names.dedup();
        Self { unlisted: self.unlisted.max(others.unlisted), ..self }
    }

    pub fn count(&self) -> u64 {
        self.names.len() as u64 + self.unlisted
    }

    /// The flags that these files need, but for those that a person has seen at an earlier checkpoint.
    pub fn risks_beyond(&self, seen: Option<&Self>, task: &Task) -> BTreeSet<Flag> {
        let seen_names: BTreeSet<&String> = seen.iter().flat_map(|seen| &seen.names).collect();
        let new_names = self.names.iter().filter(|name| !seen_names.contains(name));
        let mut risks: BTreeSet<Flag> = new_names.filter_map(|name| changes::risk_of(task, name)).collect();
        // Where not even the risky files could all be listed, their kinds and their count are what was seen.
        if let Some(seen) = seen
            && seen.unlisted > 0
            && self.count() <= seen.count()
            && seen.names.iter().all(|name| may_be_risky(name))
        {
            risks.clear();
        }
        risks
    }

    /// Puts as many as fit in a record. Those that may need a flag go first, since a person must see them.
    pub fn note(files: Option<Self>, record: &mut Record) {
        let later = &mut record.result.later;
        let Some(mut files) = files else {
            later.files = Field::maybe(None);
            later.files_unlisted = None;
            return;
        };
        let count = files.count();
        files.names.sort_by_key(|name| !may_be_risky(name));
        let mut bytes = 0;
        files.names.retain(|name| {
            bytes += name.len() + BYTES_AROUND_NAME;
            bytes <= MOST_BYTES
        });
        files.names.sort();
        let unlisted = count - files.names.len() as u64;
        later.files_unlisted = if unlisted > 0 { Some(unlisted) } else { None };
        later.files = Field::maybe(Some(files.names));
    }
}

fn may_be_risky(name: &str) -> bool {
    paths::is_secret_name(Path::new(name)) || paths::is_manifest(Path::new(name))
}
