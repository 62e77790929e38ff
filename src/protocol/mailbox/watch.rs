//! A poll compares an inbox with a cursor. The caller delivers the events and only then saves
//! the cursor, so that an event may be repeated after a crash but is never lost.

use serde::Serialize;

use super::{
    cursor::{Cursor, Origin, Seen},
    intake::{Arrival, Intake, Received},
    summary::{Summary, UNKNOWN},
};
use crate::{
    base::{
        error::Result,
        name::Label,
        store::{self, Listed, Stamp},
        time::Time,
    },
    protocol::{settings::VerifyMode, trust::verify::AuthStatus, workspace::Agent},
};

/// How long a file that lacks its last fields is taken to be still on its way.
const COPY_SECONDS: i64 = 5;

#[derive(Debug, Clone)]
pub struct Options {
    pub state_id: Option<Label>,
    /// On the first run, files older than this are not reported.
    pub since: Time,
    pub show_archived: bool,
}

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Change {
    NewMessage(Seen),
    MessageArchived(Seen),
    Error {
        #[serde(skip_serializing_if = "Option::is_none")]
        file: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        path: Option<String>,
        error: String,
    },
}

#[must_use = "the cursor is saved only by `finish`"]
pub struct Poll {
    pub changes: Vec<Change>,
    pub warning: Option<String>,
    cursor: Cursor,
}

/// What one file turned out to be.
enum Found {
    Message(Summary),
    Broken { path: String, error: String },
    Arriving,
}

pub fn poll(agent: &Agent, options: &Options, now: Time) -> Result<Poll> {
    let cursor = Cursor::open(agent, options.state_id.as_ref())?;
    let warning = (cursor.origin == Origin::Broken)
        .then(|| format!("the cursor {} was broken, so all waiting mail is reported again", cursor.path.display()));
    let mut poll = Poll { changes: Vec::new(), warning, cursor };
    let (intake, inbox) = (Intake::open(agent, now), agent.inbox());
    let files = store::list_yaml(&inbox)?;

    // Under a new policy every entry is made again: held mail may be readable now, or the reverse.
    let same_policy = poll.cursor.notes.policy_digest == intake.policy_digest();
    let needs_reading = |file: &&Listed| match poll.cursor.notes.unsettled.get(&file.name) {
        _ if !same_policy => true,
        Some(stamp) => Stamp::of(&file.path(&inbox)) != Some(*stamp),
        None => !poll.cursor.has(&file.name),
    };
    let unread: Vec<_> = files.iter().filter(needs_reading).cloned().collect();
    for (file, stamp, found) in
        intake.scan(&inbox, &unread, |file, arrival| Some((file.name.clone(), arrival.stamp, classify(arrival, now))))
    {
        let is_news = poll.cursor.origin != Origin::FirstRun || stamp.modified() >= options.since;
        poll.note(file, stamp, found, is_news);
    }
    poll.forget_all_but(&files, intake.mode, options.show_archived);
    poll.cursor.notes.policy_digest = intake.policy_digest();
    Ok(poll)
}

fn classify(Arrival { path, stamp, received }: Arrival, now: Time) -> Found {
    let broken = |error: &str| Found::Broken { path: path.to_string_lossy().into_owned(), error: error.into() };
    match &received {
        Received::Invalid(error) => broken(error),
        Received::Readable(mail) if !mail.message.is_whole() => match now.seconds_since(stamp.modified()).abs() {
            ..COPY_SECONDS => Found::Arriving,
            _ => broken("the message lacks one of from, type, subject and body"),
        },
        _ => Found::Message(Summary::of(&received)),
    }
}

impl Poll {
    fn note(&mut self, file: String, stamp: Stamp, found: Found, is_news: bool) {
        let reported_as = self.cursor.notes.unsettled.remove(&file);
        match found {
            Found::Arriving => self.cursor.remove(&file),
            Found::Broken { path, error } => {
                self.cursor.remove(&file);
                self.cursor.notes.unsettled.insert(file.clone(), stamp);
                if reported_as != Some(stamp) {
                    self.changes.push(Change::Error { file: Some(file), path: Some(path), error });
                }
            }
            Found::Message(summary) => {
                if summary.held.is_some() {
                    self.cursor.notes.unsettled.insert(file.clone(), stamp);
                }
                let before = self.cursor.get(&file).map(|seen| seen.summary);
                let became_readable = |before: &Summary| before.from == UNKNOWN && summary.from != UNKNOWN;
                let announce = is_news && before.as_ref().is_none_or(became_readable);
                let seen = Seen { file, summary };
                if before.as_ref() != Some(&seen.summary) {
                    self.cursor.insert(&seen);
                }
                if announce {
                    self.changes.push(Change::NewMessage(seen));
                }
            }
        }
    }

    fn forget_all_but(&mut self, files: &[Listed], mode: VerifyMode, report: bool) {
        let is_gone = |name: &str| files.binary_search_by(|file| file.name.as_str().cmp(name)).is_err();
        self.cursor.notes.unsettled.retain(|name, _| !is_gone(name));
        let gone: Vec<_> = self.cursor.files().filter(|name| is_gone(name)).map(str::to_owned).collect();
        for file in gone {
            if let Some(mut seen) = self.cursor.get(&file).filter(|_| report) {
                if mode == VerifyMode::Enforce && seen.summary.auth != Some(AuthStatus::Verified) {
                    seen.summary = Summary::withheld(seen.summary.auth);
                }
                self.changes.push(Change::MessageArchived(seen));
            }
            self.cursor.remove(&file);
        }
    }

    /// Records that the events have been delivered.
    pub fn finish(self) -> Result<()> {
        self.cursor.save()
    }
}
