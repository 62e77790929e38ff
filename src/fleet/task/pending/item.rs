//! One thing that waits on a person.

use serde::Serialize;

use crate::{
    base::{
        name::{AgentName, ProjectName},
        word::words,
    },
    protocol::workspace::Project,
};

words! {
    pub enum Kind { Task = "task", Checkpoint = "checkpoint", Stalled = "stalled", Denied = "denied", Held = "held", Broken = "broken", Prerequisite = "prerequisite", Failed = "failed", Merge = "merge", Halt = "halt", Budget = "budget", Runtime = "runtime", Remote = "remote", Todo = "todo", Pool = "pool", Proposal = "proposal", Kept = "kept", Sandbox = "sandbox", Base = "base", Plan = "plan", Forge = "forge" }
}

#[derive(Debug, Serialize)]
pub struct Item {
    pub kind: Kind,
    pub project: ProjectName,
    pub agent: Option<AgentName>,
    /// Null for held mail, as are `from` and `subject`.
    pub id: Option<String>,
    pub from: Option<String>,
    pub subject: Option<String>,
    pub path: Option<String>,
    pub reason_codes: Vec<String>,
    pub reason: String,
    /// What approving it would allow.
    pub scope: Option<String>,
    /// What else to know before running `next`.
    pub note: Option<String>,
    pub next: String,
}

impl Item {
    pub fn new(kind: Kind, project: &Project, reason_codes: Vec<String>, reason: String, next: String) -> Self {
        let (project, [id, from, subject, path, scope, note]) = (project.name.clone(), Default::default());
        Self { kind, project, agent: None, id, from, subject, path, reason_codes, reason, scope, note, next }
    }
}
