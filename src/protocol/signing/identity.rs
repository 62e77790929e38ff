//! Whose a key is: an agent of one trust domain, on one machine.

use ed25519_dalek::SigningKey;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::base::{
    error::{Error, Result, fail},
    name::{AgentName, Kid},
};

/// A UUID in its lower-case, hyphenated spelling.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Uuid(pub(super) String);

impl TryFrom<String> for Uuid {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let canonical = uuid::Uuid::try_parse(&text).is_ok_and(|id| id.to_string() == text);
        if canonical { Ok(Self(text)) } else { Err(fail!("{text:?} is not a lower-case UUID")) }
    }
}

impl std::ops::Deref for Uuid {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Who signs: an agent, in a trust domain, on one machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    pub agent: AgentName,
    pub domain: Uuid,
    pub instance: Uuid,
}

impl Identity {
    pub fn from_urns(agent: &str, instance: &str) -> Option<Self> {
        let (domain, agent) = agent.strip_prefix("urn:oacp:agent:")?.split_once(':')?;
        let instance = instance.strip_prefix("urn:uuid:")?.to_owned().try_into().ok()?;
        Some(Self { agent: agent.parse().ok()?, domain: domain.to_owned().try_into().ok()?, instance })
    }

    pub fn agent_urn(&self) -> String {
        format!("urn:oacp:agent:{}:{}", self.domain.0, self.agent)
    }

    pub fn instance_urn(&self) -> String {
        format!("urn:uuid:{}", self.instance.0)
    }
}

/// The secret is wiped when this is dropped.
pub struct PrivateKey {
    pub kid: Kid,
    pub identity: Identity,
    pub(super) secret: SigningKey,
}

impl PrivateKey {
    /// A secret for another use, which tells nothing of this one.
    pub fn derive(&self, purpose: &str) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(Sha256::new().chain_update(purpose).chain_update(self.secret.as_bytes()).finalize().into())
    }
}
