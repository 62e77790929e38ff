//! The record of one push. It is saved before the push, so that none is without one.

use serde::Serialize;

use crate::{
    base::{
        error::Result,
        git::{Branch, CommitId},
        name::file_stem,
        store::{self, Versioned},
        time::Time,
    },
    protocol::workspace::Project,
};

#[derive(Serialize)]
pub struct Receipt<'a> {
    pub version: Versioned,
    pub task: &'a str,
    /// With no login in it.
    pub destination: &'a str,
    pub branch: &'a Branch,
    /// Where the forge had that branch.
    pub from: Option<&'a CommitId>,
    pub to: &'a CommitId,
    pub commits: Vec<&'a CommitId>,
    /// `project.forge.local_only` as it was then.
    pub local_only: Vec<String>,
    /// What the gate found, and a person has let through.
    pub approved_findings: Vec<String>,
    pub judged_at_utc: Time,
    /// Null if the push has failed, or was cut short.
    pub pushed_at_utc: Option<Time>,
}

impl Receipt<'_> {
    pub fn save(&self, project: &Project) -> Result<()> {
        let name = format!("{}-{:.12}.json", file_stem(self.task), self.to);
        store::save(&project.push_receipts_dir().join(name), self)
    }
}
