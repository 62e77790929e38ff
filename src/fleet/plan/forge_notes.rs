//! What the last pass over the forge has left for a person, and for the next pass.

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::{Error, Result},
        secrets,
        store::{self, Versioned},
        text,
        time::Time,
        word::words,
    },
    protocol::workspace::Project,
};

words! {
    pub enum NoticeCode { Failed = "forge_failed", RightsUnknown = "rights_unknown", IssueNotTaken = "issue_not_taken" }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub code: NoticeCode,
    pub task: Option<String>,
    pub reason: String,
    /// What to do before the command.
    pub cure: Option<String>,
    /// Without `oacp` and the project's flag.
    pub command: String,
}

impl Notice {
    pub fn new(code: NoticeCode, reason: &str, cure: Option<&str>) -> Self {
        let reason = text::head(&secrets::mask(reason), 1000);
        Self { code, task: None, reason, cure: cure.map(String::from), command: "forge sync".into() }
    }

    pub fn in_words(&self) -> String {
        let task = self.task.as_ref().map(|id| format!("{id}: ")).unwrap_or_default();
        let cure = self.cure.as_ref().map(|cure| format!("; {cure}")).unwrap_or_default();
        format!("{task}{}{cure}", self.reason)
    }

    pub fn of_failure(what: &str, error: &Error) -> Self {
        Self::new(NoticeCode::Failed, &format!("{what}: {error}"), error.hint.as_deref())
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct ForgeNotes {
    version: Versioned,
    /// The forge has asked for no request before this.
    pub not_before_utc: Option<Time>,
    pub notices: Vec<Notice>,
}

impl ForgeNotes {
    pub fn of(project: &Project) -> Result<Self> {
        Ok(store::load(&project.forge_notes_file())?.unwrap_or_default())
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        store::save_if_changed(&project.forge_notes_file(), self)
    }
}
