//! Opening and reading its files is most of a long listing. So the rows of a long inbox are remembered, each under its file's
//! stamp, and a file is read again only once that has changed. Losing them costs nothing but time.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
};

use compact_str::CompactString;
use log::debug;
use serde::{Deserialize, Serialize};

use super::{intake::Intake, row::Row, summary::Summary};
use crate::{
    base::{
        error::{Result, fail},
        store::{self, Access, Listed, Staged, Stamp},
        time::Time,
    },
    protocol::{message::Message, workspace::Agent},
};

/// A shorter inbox is read about as quickly as its rows would be.
pub const FEWEST_MESSAGES: usize = 32;
/// The rows are written again once this many are missing.
const MOST_MISSING: usize = 16;
const HEADING: &str = "{\"version\":1}\n";
const MOST_BYTES: u64 = 64 << 20;

/// Stands for one file as it is, and as this release reads it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Key(u64);

/// The key, then the id, sender, type, priority, subject, conversation, parent and time of the message.
#[derive(Serialize, Deserialize)]
struct Line(
    Key,
    Option<String>,
    CompactString,
    CompactString,
    CompactString,
    String,
    Option<String>,
    Option<String>,
    CompactString,
);

/// Where a row has come from.
#[derive(Clone, Copy)]
enum Source {
    Line(Key),
    File(Key),
    /// It is not to be remembered: it is damaged, has no time of its own, or may yet change and keep its stamp.
    UnfitFile,
}

impl Key {
    fn of(file: &Listed, stamp: Stamp) -> Self {
        let mut hasher = DefaultHasher::new();
        (env!("CARGO_PKG_VERSION"), &file.name, stamp).hash(&mut hasher);
        Self(hasher.finish())
    }

    fn at_start_of(line: &str) -> Option<Self> {
        let (digits, _) = line.strip_prefix('[')?.split_once(',')?;
        digits.parse().ok().map(Self)
    }
}

impl Line {
    fn of(key: Key, row: &Row) -> Self {
        let Summary { id, from, kind, priority, subject, conversation_id, parent_message_id, .. } =
            *row.summary.clone();
        Self(key, id, from, kind, priority, subject, conversation_id, parent_message_id, row.created_at_utc.clone())
    }

    fn into_row(self, path: PathBuf, now: Time) -> Option<Row> {
        let Self(_, id, from, kind, priority, subject, conversation_id, parent_message_id, created_at_utc) = self;
        let summary =
            Summary { id, from, kind, priority, subject, conversation_id, parent_message_id, auth: None, held: None };
        let created = Time::lenient(&created_at_utc)?;
        Some(Row::new(summary, created_at_utc, created, path, now))
    }
}

/// `None` unless this release can use them.
fn load(agent: &Agent) -> Option<String> {
    let file = store::read_up_to(&agent.listing_file(), MOST_BYTES).ok()??;
    String::from_utf8(file.bytes).ok().filter(|text| text.starts_with(HEADING))
}

fn save(agent: &Agent, rows: &[(Row, Source)]) -> Result<()> {
    let mut bytes = Vec::from(HEADING);
    for (row, source) in rows {
        if let Source::Line(key) | Source::File(key) = *source {
            serde_json::to_writer(&mut bytes, &Line::of(key, row)).map_err(|error| fail!("{error}"))?;
            bytes.push(b'\n');
        }
    }
    if bytes.len() as u64 > MOST_BYTES {
        return Err(fail!("they are too long"));
    }
    // In a shared folder, a message may be for fewer eyes than the folder is.
    Staged::new(&agent.listing_file(), &bytes, Access::Private)?.replace()
}

fn read_anew(intake: &Intake, file: &Listed, path: PathBuf, now: Time) -> Option<(Row, Source)> {
    let arrival = intake.receive(path)?;
    let is_dated = arrival.received.message().and_then(Message::created).is_some();
    let is_fit = is_dated && arrival.stamp.was_settled_at(now);
    let source = if is_fit { Source::File(Key::of(file, arrival.stamp)) } else { Source::UnfitFile };
    Some((Row::of(arrival, now), source))
}

/// The rows of these files of the agent's inbox. `intake` must verify nothing, and `now` is a time before any is read.
pub fn rows(agent: &Agent, intake: &Intake, files: &[Listed], now: Time) -> Vec<Row> {
    let text = load(agent).unwrap_or_default();
    let mut lines = HashMap::with_capacity(files.len());
    lines.extend(text.lines().filter_map(|line| Some((Key::at_start_of(line)?, line))));
    let recall = |key: Key, path: PathBuf| {
        let line: Line = serde_json::from_str(lines.get(&key)?).ok()?;
        Some((line.into_row(path, now)?, Source::Line(key)))
    };
    let inbox = agent.inbox();
    let rows = store::stamp_each(&inbox, files, |file, stamp| {
        let recalled = stamp.and_then(|stamp| recall(Key::of(file, stamp), file.path(&inbox)));
        recalled.or_else(|| read_anew(intake, file, file.path(&inbox), now))
    });

    let recalled = rows.iter().filter(|(_, source)| matches!(source, Source::Line(_))).count();
    let missing = rows.iter().filter(|(_, source)| matches!(source, Source::File(_))).count();
    // The subject of mail that has changed or gone must not stay behind.
    let has_outdated = recalled < lines.len();
    if (has_outdated || missing >= MOST_MISSING)
        && let Err(error) = save(agent, &rows)
    {
        debug!("the rows of {} are not remembered: {error}", inbox.display());
    }
    rows.into_iter().map(|(row, _)| row).collect()
}

/// So that the subjects of mail which has gone do not stay behind.
pub fn forget(agent: &Agent) {
    let path = agent.listing_file();
    if path.exists()
        && let Err(error) = store::remove(&path)
    {
        debug!("{error}");
    }
}
