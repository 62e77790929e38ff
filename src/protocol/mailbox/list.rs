//! A listing is one row for each file that waits in an inbox.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    filter::{Filter, processing_order},
    intake::Intake,
    remembered,
    row::Row,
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
        settings::VerifyMode,
        workspace::{Agent, Project},
    },
};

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
    let files = store::list_yaml(&inbox_path)?;
    // A signature is verified anew each time.
    let messages = if intake.mode == VerifyMode::Off && files.len() >= remembered::FEWEST_MESSAGES {
        remembered::rows(agent, &intake, &files, now)
    } else {
        remembered::forget(agent);
        intake.scan(&inbox_path, &files, |_, arrival| Some(Row::of(arrival, now)))
    };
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
