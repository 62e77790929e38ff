//! A listing is one row for each file that waits in an inbox.

use std::path::PathBuf;

use compact_str::{CompactString, ToCompactString};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    filter::{Filter, processing_order},
    intake::{Arrival, Intake, Received},
    summary::Summary,
};
use crate::{
    base::{
        error::Result,
        name::{AgentName, ProjectName},
        store,
        time::Time,
        word::words,
    },
    protocol::{
        message::Message,
        settings::VerifyMode,
        workspace::{Agent, Project},
    },
};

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
    /// A message that gives no time is dated by its file.
    pub fn of(Arrival { path, stamp, received }: Arrival, now: Time) -> Self {
        let message = received.message();
        let created = message.and_then(Message::created).unwrap_or_else(|| stamp.modified());
        let created_text = message.and_then(Message::created_text);
        Self {
            summary: Box::new(Summary::of(&received)),
            created_at_utc: created_text.map_or_else(|| created.to_compact_string(), Into::into),
            age: created.age(now).into(),
            path: path.into_os_string().into_string().unwrap_or_else(|path| path.to_string_lossy().into_owned()),
            load_error: if let Received::Invalid(error) = received { Some(error) } else { None },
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
    let messages = intake.scan(&inbox_path, &store::list_yaml(&inbox_path)?, |_, arrival| Some(Row::of(arrival, now)));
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
pub fn report(
    project: &Project,
    only: Option<Agent>,
    filter: &Filter,
    order: Order,
    now: Time,
    warnings: &mut Vec<String>,
) -> Result<Report> {
    let mode = if only.is_some() { "agent" } else { "all" };
    let mut agents = match only {
        Some(agent) => vec![inbox(&agent, now)?],
        None => project.each_agent(warnings, |agent| inbox(agent, now))?,
    };
    for listing in &mut agents {
        listing.messages.retain(|row| filter.passes(&row.summary, row.created));
        listing.message_count = listing.messages.len();
        if order == Order::Processing {
            listing.messages.sort_by_cached_key(|row| processing_order(&row.summary));
        }
    }
    Ok(Report { project: project.name.clone(), mode, agents })
}
