//! A listing is one row for each file that waits in an inbox.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::{Filter, processing_order};
use super::intake::{Arrival, Intake, Received, message_files};
use crate::{
    error::Result,
    message::Message,
    name::{AgentName, ProjectName},
    time::Time,
    trust::verify::AuthStatus,
    word::words,
    workspace::{Agent, Project, config::VerifyMode},
};

/// Stands for a field that is missing, or that may not be shown.
pub const UNKNOWN: &str = "?";

/// What `inbox` and `watch` both tell of a message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub id: Option<String>,
    pub from: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub priority: String,
    pub subject: String,
    pub conversation_id: Option<String>,
    pub parent_message_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<AuthStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<Held>,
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
                held: Some(Held { reason: hold.reason.clone(), remedy: hold.remedy.clone() }),
                ..Self::withheld(auth)
            },
            Received::Invalid(_) => Self { subject: "(invalid YAML)".into(), ..Self::withheld(auth) },
        }
    }

    pub fn readable(message: &Message, auth: Option<AuthStatus>) -> Self {
        let shown = |field: Option<&str>| field.unwrap_or(UNKNOWN).to_owned();
        Self {
            id: message.id().map(Into::into),
            from: shown(message.sender()),
            kind: shown(message.type_text()),
            priority: shown(message.priority_text()),
            subject: message.subject().unwrap_or("(no subject)").into(),
            conversation_id: message.conversation_id().map(Into::into),
            parent_message_id: message.parent_message_id().map(Into::into),
            auth,
            held: None,
        }
    }

    pub fn withheld(auth: Option<AuthStatus>) -> Self {
        let [from, kind, priority] = [UNKNOWN; 3].map(String::from);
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

#[derive(Debug, Serialize, JsonSchema)]
pub struct Row {
    #[serde(flatten)]
    pub summary: Summary,
    pub created_at_utc: String,
    pub age: String,
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_error: Option<String>,
    #[serde(skip)]
    pub created: Time,
}

impl Row {
    /// A message that gives no time is dated by its file.
    pub fn of(arrival: &Arrival, now: Time) -> Self {
        let message = arrival.received.message();
        let created = message.and_then(Message::created).unwrap_or_else(|| arrival.stamp.modified());
        Self {
            summary: Summary::of(&arrival.received),
            created_at_utc: message.and_then(Message::created_text).map_or_else(|| created.to_string(), Into::into),
            age: created.age(now),
            path: arrival.path.to_string_lossy().into_owned(),
            load_error: if let Received::Invalid(error) = &arrival.received { Some(error.clone()) } else { None },
            created,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Listing {
    pub agent: AgentName,
    pub inbox_path: PathBuf,
    pub verify_mode: VerifyMode,
    pub message_count: usize,
    pub messages: Vec<Row>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_error: Option<String>,
}

pub fn inbox(agent: &Agent, now: Time) -> Result<Listing> {
    let (intake, inbox_path) = (Intake::open(agent, now), agent.inbox());
    let messages = intake.scan(&inbox_path, &message_files(&inbox_path)?, |_, arrival| Some(Row::of(&arrival, now)));
    Ok(Listing {
        agent: agent.name.clone(),
        inbox_path,
        verify_mode: intake.mode,
        message_count: messages.len(),
        messages,
        policy_error: intake.policy_error.map(|error| error.message),
    })
}

words! {
    #[derive(Default)]
    #[schemars(inline)]
    pub enum Order { #[default] Name = "name", Processing = "processing" }
}

#[derive(Serialize, JsonSchema)]
pub struct Report {
    pub project: ProjectName,
    mode: &'static str,
    pub agents: Vec<Listing>,
}

/// The inbox of one agent, or with none those of all.
pub fn report(project: &Project, only: Option<Agent>, filter: &Filter, order: Order, now: Time) -> Result<Report> {
    let mode = if only.is_some() { "agent" } else { "all" };
    let agents = only.map_or_else(|| project.agents(), |agent| Ok(vec![agent]))?;
    let mut agents = agents.iter().map(|agent| inbox(agent, now)).collect::<Result<Vec<_>>>()?;
    for listing in &mut agents {
        listing.messages.retain(|row| filter.passes(&row.summary, row.created));
        listing.message_count = listing.messages.len();
        if order == Order::Processing {
            listing.messages.sort_by_cached_key(|row| processing_order(&row.summary));
        }
    }
    Ok(Report { project: project.name.clone(), mode, agents })
}
