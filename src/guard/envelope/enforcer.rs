//! What makes a runtime call our hook, which the protocol calls an adapter. Enforcement is claimed only where one is
//! found.

use serde::Serialize;

use crate::{
    base::{env::Env, word::words},
    protocol::workspace::RuntimeName,
};

words! {
    pub enum EnforcerState { Resolved = "resolved", Unsupported = "unsupported", Missing = "expected_missing", Failed = "failed" }
}

#[derive(Debug, Clone, Serialize)]
pub struct Enforcer {
    pub runtime: Option<RuntimeName>,
    pub state: EnforcerState,
    pub console: Option<&'static str>,
    pub detail: String,
    /// What would have the envelope enforced, if it is not.
    #[serde(skip)]
    pub cure: String,
    /// Nothing shows that the agent needs no hook. One with no card may show that by its status file or its name.
    #[serde(skip)]
    pub is_expected: bool,
}

impl Enforcer {
    /// What the taker's own session has shown outweighs what the files say.
    pub fn with_seen(self, has_hook: Option<bool>, env: &Env) -> Self {
        match has_hook {
            Some(true) => Self {
                runtime: env.session.runtime.map(RuntimeName::of).or(self.runtime),
                state: EnforcerState::Resolved,
                detail: "the session's hook saw the take".into(),
                ..self
            },
            Some(false) if self.state == EnforcerState::Resolved => {
                Self { state: EnforcerState::Missing, detail: "no hook of this session has run yet".into(), ..self }
            }
            _ => self,
        }
    }

    /// Whether set-up could have the envelope enforced.
    pub fn wants_set_up(&self) -> bool {
        match self.state {
            EnforcerState::Missing => true,
            EnforcerState::Failed => self.is_expected,
            EnforcerState::Resolved | EnforcerState::Unsupported => false,
        }
    }

    /// `None` where the envelope is enforced.
    pub fn why_unenforced(&self) -> Option<&'static str> {
        match self.state {
            EnforcerState::Resolved => None,
            EnforcerState::Unsupported => Some("adapter_unsupported"),
            EnforcerState::Missing => Some("adapter_expected_missing"),
            EnforcerState::Failed => Some("adapter_detection_failed"),
        }
    }
}
