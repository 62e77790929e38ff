//! One task on the board.

use serde::{Deserialize, Serialize};

use crate::{
    base::{name::AgentName, text, time::Time},
    protocol::{
        message::{Kind, Priority},
        settings::Tier,
    },
};

/// Work that needs no model. It is never in a message, which others can write.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    /// A shell command, from a person's plan.
    Run(String),
    /// Taking back the changes of the merged task with this id.
    Revert(String),
}

/// Anyone may read one. One that is on the board changes only by an event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Planned {
    pub id: String,
    /// Its name in an inbox.
    pub file: String,
    pub from: String,
    pub subject: String,
    pub kind: Kind,
    pub priority: Priority,
    pub created_at_utc: Time,
    /// Absent for mail that was sent, and is here only because others wait for it.
    pub batch: Option<String>,
    /// Who may have it.
    pub agents: Vec<AgentName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    /// The files and folders that it will change, each from the project's folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<String>,
    /// Whose it is, or is to be. A pool's task has none until it is taken.
    pub holder: Option<AgentName>,
    pub is_delivered: bool,
    /// The agent from whose inbox it must first be taken back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recall_from: Option<AgentName>,
    /// The agents that had it before, whose records stay open until it ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<AgentName>,
}

impl Planned {
    pub fn addressee(&self) -> String {
        self.pool.clone().unwrap_or_else(|| text::list(&self.agents))
    }

    fn is_ready(&self) -> bool {
        !self.is_delivered && self.waiting_for.is_empty() && self.recall_from.is_none()
    }

    pub fn is_due(&self) -> bool {
        self.is_ready() && self.holder.is_some()
    }

    pub fn is_offered_to(&self, agent: &AgentName) -> bool {
        self.is_ready() && self.holder.is_none() && self.agents.contains(agent)
    }

    /// It is delivered, and the board has nothing more to remember of it, unless others wait for it.
    pub fn is_plain_mail(&self) -> bool {
        self.is_delivered
            && self.pool.is_none()
            && self.tier.is_none()
            && self.job.is_none()
            && self.files.is_empty()
            && self.after.is_empty()
            && self.earlier.is_empty()
    }
}
