//! Only the hook sees which runtime session runs a command. When it sees one about to compile an
//! envelope, it leaves a note, with which the compiler binds the envelope to that session.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{error::Result, store, time::Time, workspace::Agent};

const STEM: &str = "pending_session_claim";
/// In a note, for a `take`, whose message is not known beforehand.
pub const ANY_MESSAGE: &str = "*";
const FRESH_SECONDS: i64 = 120;

#[derive(Serialize, Deserialize)]
struct Note {
    session_id: String,
    message_name: String,
    claimed_at_utc: Time,
}

fn name_of(message: &Path) -> String {
    message.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn announce(agent: &Agent, session_id: &str, message: &Path, now: Time) -> Result<()> {
    let note = Note { session_id: session_id.into(), message_name: name_of(message), claimed_at_utc: now };
    store::replace(
        &agent.state_dir().join(format!("{STEM}.{}.json", &store::sha256(session_id.as_bytes())[..12])),
        &store::json(&note),
    )
}

/// Uses up the notes about this message, and any stale ones. If two sessions announced it,
/// neither is known to be the caller, and the envelope binds them all.
pub fn consume(agent: &Agent, message: &Path, now: Time) -> Result<Option<String>> {
    let folder = agent.state_dir();
    let mut sessions = Vec::new();
    for file in store::list(&folder)?.iter().filter(|file| file.name.starts_with(STEM) && file.name.ends_with(".json"))
    {
        let path = file.path(&folder);
        match store::read_json(&path)
            .ok()
            .flatten()
            .filter(|note: &Note| now.seconds_since(note.claimed_at_utc).abs() <= FRESH_SECONDS)
        {
            Some(note) if note.message_name != name_of(message) && note.message_name != ANY_MESSAGE => continue,
            note => sessions.extend(note.map(|note| note.session_id)),
        }
        store::remove(&path)?;
    }
    Ok(sessions.pop().filter(|_| sessions.is_empty()))
}
