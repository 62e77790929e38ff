//! Who or what has accepted a task, under the names that the protocol gives to that transition.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::{name::AgentName, word::words},
    guard::autonomy::audit::record::Record,
};

words! {
    pub enum Acceptor { Human = "human", Policy = "autonomy_policy" }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Acceptance {
    transition: &'static str,
    pub accepted_by: Acceptor,
    human_confirmed: bool,
    autonomy_mode: Option<String>,
    /// From the project's folder. It and the digest are null if the agent had no policy.
    policy_ref: Option<String>,
    policy_hash: Option<String>,
    /// Why the gate accepted it, or why it asked the person.
    reason_codes: Vec<String>,
}

impl Acceptance {
    /// `None` while it is not admitted.
    pub fn of(agent: &AgentName, record: &Record) -> Option<Self> {
        let accepted_by = if record.was_auto_accepted() { Acceptor::Policy } else { Acceptor::Human };
        let digest = record.policy_sha256.as_ref();
        record.is_admitted().then(|| Self {
            transition: "received_to_accepted",
            accepted_by,
            human_confirmed: accepted_by == Acceptor::Human,
            autonomy_mode: record.mode.get().map(|mode| mode.to_string()),
            policy_ref: digest.map(|_| format!("agents/{agent}/config.yaml")),
            policy_hash: digest.map(|digest| format!("sha256:{digest}")),
            reason_codes: record.reason_codes.clone(),
        })
    }
}
