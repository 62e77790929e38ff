//! A halt for all of a project's machines.

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::Result,
        name::MachineName,
        store::{self, Versioned},
        text,
        time::Time,
    },
    fleet::task::limits,
    guard::claim::chief,
    protocol::workspace::Project,
};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct HaltOrder {
    version: Versioned,
    /// It is random, so that each machine obeys once, and a person there can lift it.
    pub id: String,
    pub is_lifted: bool,
    by: String,
    reason: Option<String>,
}

impl HaltOrder {
    /// The last that was given here.
    pub fn of(project: &Project) -> Result<Option<Self>> {
        store::load(&project.halt_order_file())
    }

    pub fn give(project: &Project, is_lifted: bool, by: String, reason: Option<String>) -> Result<()> {
        let id = hex::encode(rand::random::<[u8; 16]>());
        store::save(&project.halt_order_file(), &Self { version: Versioned, id, is_lifted, by, reason })
    }

    /// A machine lifts only a halt of its own, and none where a Chief governs.
    pub fn obey(&self, project: &Project, from: &MachineName, now: Time) -> Result<()> {
        let ending = format!("@{from}");
        match limits::halted_by(project)? {
            None if !self.is_lifted => {
                let by = format!("{}{ending}", text::head(&text::one_line(&self.by), 80));
                limits::halt(project, by, self.reason.as_ref().map(|it| text::head(&text::one_line(it), 500)), now)
            }
            Some(by) if self.is_lifted && by.ends_with(&ending) => {
                chief::require_none(project, now)?;
                store::remove(&project.halt_file()).map(drop)
            }
            _ => Ok(()),
        }
    }
}
