//! A proposal is an event that waits for a person, and then their decision on it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::{name::ProjectName, time::Time, word::words};

words! {
    pub enum Status { Pending = "pending", Approved = "approved", Denied = "denied" }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Proposal {
    pub(super) version: u32,
    pub id: String,
    pub project: ProjectName,
    pub status: Status,
    pub proposed_at_utc: Time,
    /// The digest of a wiki write's target when it was proposed. Null if there was no such file.
    pub target_sha256: Option<String>,
    pub decision: Option<Decision>,
    /// Who took back a lesson that had been adopted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withdrawn_by: Option<String>,
    /// Where approval put it. Null for an event that stays local.
    pub published: Option<PathBuf>,
    /// As it was proposed, unknown fields included.
    pub event: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub actor: String,
    pub decided_at_utc: Time,
    pub reason: Option<String>,
    /// The event's consent was pending, and this approval grants it.
    pub consent_granted: bool,
    /// Publishing and notifying are done, so a repeat has nothing to finish.
    pub(super) carried_out: bool,
}
