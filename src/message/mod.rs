//! A message is one YAML file whose scalars are all text.
//!
//! Reading is forgiving, so that a listing can show what there is. [`Message::problems`] is the
//! strict check, and [`Draft`] writes new messages.

mod draft;
mod validate;

pub use draft::{Draft, Identifiers, conversation_floor, conversation_id};
pub use validate::{Times, id_convention, is_conversation_id};

use crate::{
    error::Problem,
    time::Time,
    word::words,
    yaml::{self, Node},
};

words! {
    pub enum Kind {
        TaskRequest = "task_request", Question = "question", Notification = "notification", FollowUp = "follow_up",
        Handoff = "handoff", HandoffComplete = "handoff_complete", ReviewRequest = "review_request",
        ReviewFeedback = "review_feedback", ReviewAddressed = "review_addressed", ReviewLgtm = "review_lgtm",
        BrainstormRequest = "brainstorm_request", BrainstormFollowup = "brainstorm_followup",
    }
}

words! {
    pub enum Priority { P0 = "P0", P1 = "P1", P2 = "P2", P3 = "P3" }
}

#[derive(Debug, Clone)]
pub struct Message {
    fields: Node,
}

/// Declares methods that each give a field's trimmed text, unless it is absent or blank.
macro_rules! fields {
    ($($method:ident: $key:literal),+ $(,)?) => {
        $(pub fn $method(&self) -> Option<&str> { self.field($key) })+
    };
}

impl Message {
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        match yaml::parse(bytes)? {
            fields @ Node::Map(_) => Ok(Self { fields }),
            other if other.text() == Some("") => Ok(Self { fields: Node::Map(Vec::new()) }),
            _ => Err(Problem::general("the file does not hold a mapping of fields")),
        }
    }

    fields! {
        id: "id",
        sender: "from",
        type_text: "type",
        priority_text: "priority",
        created_text: "created_at_utc",
        conversation_id: "conversation_id",
        parent_message_id: "parent_message_id",
    }

    fn field(&self, key: &str) -> Option<&str> {
        self.raw(key).map(str::trim).filter(|text| !text.is_empty())
    }

    fn raw(&self, key: &str) -> Option<&str> {
        self.fields.get(key)?.text()
    }

    pub fn has(&self, key: &str) -> bool {
        self.fields.entry(key).is_some()
    }

    pub fn problem(&self, key: &str, fault: impl std::fmt::Display) -> Problem {
        self.fields.problem(key, fault)
    }

    pub fn subject(&self) -> Option<&str> {
        self.field("subject").and(self.raw("subject"))
    }

    pub fn created(&self) -> Option<Time> {
        Time::lenient(self.created_text()?)
    }

    /// False for the start of a file that is still being copied.
    pub fn is_whole(&self) -> bool {
        ["from", "type", "subject", "body"].iter().all(|key| self.has(key))
            && self.fields.get("body").and_then(Node::text) != Some("")
    }
}
