//! One pass over an audit folder. Every file is read, but only one whose bytes mention what is
//! looked for is parsed, so ten thousand records take a fraction of a second.

use std::path::{Path, PathBuf};

use memchr::memmem::Finder;

use super::{
    file,
    record::{State, Stored},
};
use crate::{
    error::{Error, Result},
    name::is_token,
    store::{self, Listed, Snapshot},
    yaml::{self, YamlError},
};

#[derive(Debug, Default)]
pub struct Query<'a> {
    pub receiver: &'a str,
    /// Empty for no message.
    pub message_id: &'a str,
    /// Also records that mention one of these, such as a conversation's id.
    pub mentioning: Vec<&'a str>,
    /// Also records of tasks that are under way.
    pub under_way: bool,
    /// Also records that are not closed.
    pub open: bool,
}

#[derive(Debug, Default)]
pub struct History {
    /// The receiver's records that the query matched, and perhaps others, in name order.
    pub records: Vec<Stored>,
    /// Files that cannot be read and may be about the message.
    pub unreadable: Vec<Unreadable>,
}

#[derive(Debug)]
pub struct Unreadable {
    pub error: Error,
    /// It may say two things, or is not text at all.
    pub is_ambiguous: bool,
}

/// A message id as it stands in file names.
pub fn safe_id(message_id: &str) -> String {
    let safe: String =
        message_id.chars().map(|c| if c.is_ascii_alphanumeric() || ".-".contains(c) { c } else { '_' }).collect();
    let safe = safe.trim_matches(['.', '_']);
    if safe.is_empty() { "missing-message-id".into() } else { safe[..safe.len().min(200)].into() }
}

/// The part of a record's usual name, `YYYYMMDDTHHMMSSZ_<id>.yaml`, after the time.
fn named_id(name: &str) -> Option<&str> {
    name.split_once("Z_").filter(|(stamp, _)| stamp.len() == 15).map(|(_, id)| id)
}

pub fn record_files(folder: &Path) -> Result<Vec<Listed>> {
    store::list(folder).map(|files| files.into_iter().filter(Listed::is_yaml).collect())
}

impl History {
    pub fn read(folder: &Path, query: &Query) -> Result<Self> {
        let needles: Vec<_> = std::iter::once(&query.message_id)
            .chain(&query.mentioning)
            .filter(|text| !text.is_empty())
            .map(Finder::new)
            .collect();
        // YAML may escape or fold other text, so then the bytes prove nothing.
        let parse_all = needles
            .iter()
            .any(|needle| !std::str::from_utf8(needle.needle()).is_ok_and(|text| is_token(text, usize::MAX)));
        let [not_started, done, superseded] =
            ["\n  work_started_at_utc: null", "\n  final_state: done", "\n  final_state: superseded"].map(Finder::new);
        let safe_id = safe_id(query.message_id);

        let examine = |file: &Listed, path: PathBuf, read: Result<Snapshot>| {
            let named = !query.message_id.is_empty() && named_id(&file.name).is_none_or(|id| id.starts_with(&safe_id));
            let unreadable = |error: Error, is_ambiguous| Some(Err(Unreadable { error, is_ambiguous }));
            let bytes = match read {
                Ok(file) => file.bytes,
                Err(error) => return unreadable(error, false).filter(|_| named),
            };
            let holds = |finder: &Finder| finder.find(&bytes).is_some();
            let mentioned = needles.iter().any(holds);
            let may_be_running =
                (query.open || (query.under_way && !holds(&not_started))) && !holds(&done) && !holds(&superseded);
            if !(parse_all || named || mentioned || may_be_running) {
                return None;
            }
            let parsed = yaml::parse(&bytes);
            let is_ambiguous = matches!(parsed, Err(YamlError::DuplicateKey { .. } | YamlError::Encoding(_)));
            match parsed.map_err(Error::from).and_then(|node| file::parse(&node.to_value())) {
                Ok(record)
                    if record.message_id.is_some() && record.receiver.is_some() && !record.decision.is_null() =>
                {
                    Some(Ok(Stored { path, record }))
                }
                _ if !(named || mentioned) => None,
                Ok(_) => unreadable(Error::new("the record is incomplete").in_file(&path), false),
                Err(error) => unreadable(error.in_file(&path), is_ambiguous),
            }
        };

        let mut history = Self::default();
        for item in store::read_each(folder, &record_files(folder)?, examine) {
            match item {
                Ok(stored) => history
                    .records
                    .extend((stored.record.receiver.as_deref() == Some(query.receiver)).then_some(stored)),
                Err(unreadable) => history.unreadable.push(unreadable),
            }
        }
        history.records.sort_by_key(|stored| stored.record.created_at_utc.get());
        Ok(history)
    }

    /// The evaluations of one message, oldest first.
    pub fn of<'a>(&'a self, message_id: &'a str) -> impl DoubleEndedIterator<Item = &'a Stored> {
        self.records.iter().filter(move |stored| stored.record.message_id.as_deref() == Some(message_id))
    }

    /// Those that no later evaluation has replaced.
    pub fn current<'a>(&'a self, message_id: &'a str) -> impl DoubleEndedIterator<Item = &'a Stored> {
        self.of(message_id).filter(|stored| !stored.record.result.is(State::Superseded))
    }

    pub fn under_way(&self) -> Vec<Stored> {
        let runs = |stored: &&Stored| {
            let run = &stored.record.result;
            run.work_started_at_utc.get().is_some() && !run.is_closed() && !run.threshold_checkpoint.terminal_time
        };
        self.records.iter().filter(runs).cloned().collect()
    }
}
