//! A summary is the few fields by which a message is listed.

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::intake::Received;
use crate::protocol::{message::Message, trust::verify::AuthStatus};

/// Stands for a field that is missing, or that may not be shown.
pub const UNKNOWN: &str = "?";

/// What `inbox` and `watch` both tell of a message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub id: Option<String>,
    #[schemars(with = "String")]
    pub from: CompactString,
    #[serde(rename = "type")]
    #[schemars(with = "String")]
    pub kind: CompactString,
    #[schemars(with = "String")]
    pub priority: CompactString,
    pub subject: String,
    pub conversation_id: Option<String>,
    pub parent_message_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<AuthStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<Box<Held>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Held {
    pub reason: String,
    pub remedy: String,
}

impl Summary {
    pub fn of(received: &Received) -> Self {
        let auth = received.auth().map(|auth| auth.status);
        match received {
            Received::Readable(mail) => Self::readable(&mail.message, auth),
            Received::Held(hold) => Self {
                held: Some(Box::new(Held { reason: hold.reason.clone(), remedy: hold.remedy.clone() })),
                ..Self::withheld(auth)
            },
            Received::Invalid(_) => Self { subject: "(invalid YAML)".into(), ..Self::withheld(auth) },
        }
    }

    pub fn readable(message: &Message, auth: Option<AuthStatus>) -> Self {
        let shown = |field: Option<&str>| field.unwrap_or(UNKNOWN).into();
        Self {
            id: message.id().map(Into::into),
            from: shown(message.sender()),
            kind: shown(message.type_text()),
            priority: shown(message.priority_text()),
            subject: message.subject().map_or("(no subject)", str::trim).into(),
            conversation_id: message.conversation_id().map(Into::into),
            parent_message_id: message.parent_message_id().map(Into::into),
            auth,
            held: None,
        }
    }

    pub fn withheld(auth: Option<AuthStatus>) -> Self {
        let [from, kind, priority] = [UNKNOWN; 3].map(CompactString::from);
        let subject = "(held: unverified under enforce)".into();
        Self {
            id: None,
            from,
            kind,
            priority,
            subject,
            conversation_id: None,
            parent_message_id: None,
            auth,
            held: None,
        }
    }
}
