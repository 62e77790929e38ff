//! What `project.context` has given a task's runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{git::TreeId, time::Time};

/// It says what was seen and shown. It is never evidence of the work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ContextReceipt {
    pub command: String,
    /// Git's hash of the files that it saw. Null if they could not be read.
    pub tree: Option<TreeId>,
    pub ran_at_utc: Time,
    /// Of the text that the prompt has.
    pub sha256: String,
    pub bytes: usize,
    /// It printed more than that.
    pub is_cut: bool,
    /// Why the prompt has none of it.
    pub failure: Option<String>,
}

impl ContextReceipt {
    pub fn in_words(&self) -> String {
        match &self.failure {
            Some(why) => format!("none, since {why}"),
            None if self.is_cut => format!("the first {} bytes of what `{}` printed", self.bytes, self.command),
            None => format!("{} bytes from `{}`", self.bytes, self.command),
        }
    }
}
