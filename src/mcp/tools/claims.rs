//! Claims. No tool releases another agent's.

use serde::Serialize;
use serde_json::json;

use super::{Call, Seat, with_warnings};
use crate::{
    claim::{
        ledger::{self, Others, Request},
        scope::Scopes,
    },
    error::Result,
    task,
    time::Time,
};

arguments! {
    /// Claim files before you change them. It fails, and claims nothing, if another agent holds one.
    pub struct ClaimAdd {
        /// Paths (a folder means its tree), or URIs such as repo:file:PATH and contract:NAME
        scopes: Vec<String>,
        /// What you will do there
        intent: String,
        /// The message whose `done` or `release` frees the claim
        task: Option<String>,
        /// How long it lasts; 2h by default
        ttl: Option<String>,
    }

    /// List the live claims of all agents.
    pub struct ClaimList {}

    /// Tell whether another agent holds one of these scopes.
    pub struct ClaimCheck { scopes: Vec<String> }

    /// Make a live claim of yours last longer.
    pub struct ClaimRenew { id: String, ttl: Option<String> }

    /// Give up a claim of yours.
    pub struct ClaimRelease { id: String }
}

impl Call for ClaimAdd {
    fn call(self, Seat { agent, env }: &Seat, now: Time) -> Result<impl Serialize> {
        let (task, doubt) = self.task.map(|typed| task::id_for_claim(agent, typed, now)).transpose()?.unzip();
        let wanted = Scopes::parse(&self.scopes, &agent.project, env)?;
        let ttl = self.ttl.as_deref().unwrap_or(ledger::DEFAULT_TTL).parse()?;
        let claim = ledger::add(agent, Request { wanted, intent: self.intent, task, ttl })?;
        Ok(with_warnings(&claim, doubt.into_iter().flatten().collect()))
    }
}

impl Call for ClaimList {
    fn call(self, Seat { agent, .. }: &Seat, now: Time) -> Result<impl Serialize> {
        Ok(json!({ "claims": ledger::list(&agent.project, now)? }))
    }
}

impl Call for ClaimCheck {
    fn call(self, Seat { agent, env }: &Seat, now: Time) -> Result<impl Serialize> {
        let wanted = Scopes::parse(&self.scopes, &agent.project, env)?;
        let conflicts = Others::of(&agent.project, Some(&agent.name), now)?.conflicts(&wanted);
        Ok(json!({ "free": conflicts.is_empty(), "conflicts": conflicts }))
    }
}

impl Call for ClaimRenew {
    fn call(self, seat: &Seat, _: Time) -> Result<impl Serialize> {
        ledger::renew(&seat.agent, &self.id, self.ttl.map(|span| span.parse()).transpose()?)
    }
}

impl Call for ClaimRelease {
    fn call(self, seat: &Seat, _: Time) -> Result<impl Serialize> {
        ledger::release(&seat.agent, &self.id)
    }
}
