//! A row is what a listing tells of one file.

use std::path::PathBuf;

use compact_str::{CompactString, ToCompactString};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    intake::{Arrival, Received},
    summary::Summary,
};
use crate::{base::time::Time, protocol::message::Message};

// Much of a long listing's time goes into touching new memory, so a row is kept small.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Row {
    #[serde(flatten)]
    pub summary: Box<Summary>,
    #[schemars(with = "String")]
    pub created_at_utc: CompactString,
    #[schemars(with = "String")]
    pub age: CompactString,
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_error: Option<String>,
    #[serde(skip)]
    pub created: Time,
}

impl Row {
    pub(super) fn new(
        summary: Summary,
        created_at_utc: CompactString,
        created: Time,
        path: PathBuf,
        now: Time,
    ) -> Self {
        Self {
            summary: Box::new(summary),
            created_at_utc,
            age: created.age(now).into(),
            path: path.into_os_string().into_string().unwrap_or_else(|path| path.to_string_lossy().into_owned()),
            load_error: None,
            created,
        }
    }

    /// A message that gives no time is dated by its file.
    pub(super) fn of(Arrival { path, stamp, received }: Arrival, now: Time) -> Self {
        let message = received.message();
        let created = message.and_then(Message::created).unwrap_or_else(|| stamp.modified());
        let created_text = message.and_then(Message::created_text);
        let created_at_utc = created_text.map_or_else(|| created.to_compact_string(), Into::into);
        let mut row = Self::new(Summary::of(&received), created_at_utc, created, path, now);
        if let Received::Invalid(error) = received {
            row.load_error = Some(error);
        }
        row
    }
}
