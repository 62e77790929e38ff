//! Claims. No tool releases another agent's.

use super::{Call, Caller, Warned};
use crate::{
    claim::{
        claims::{self, Claim, Conflict, OtherClaims, Request},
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

reports! {
    pub struct Claims { claims: Vec<Claim> }
    pub struct Checked { free: bool, conflicts: Vec<Conflict> }
}

impl Call for ClaimAdd {
    type Report = Warned<Claim>;

    fn call(self, Caller { agent, env }: &Caller, now: Time) -> Result<Self::Report> {
        let (task, doubt) = self.task.map(|typed| task::id_for_claim(agent, typed, now)).transpose()?.unzip();
        let wanted = Scopes::parse_in_repo(&self.scopes, &agent.project, env)?;
        let ttl = self.ttl.as_deref().unwrap_or(claims::DEFAULT_TTL).parse()?;
        let report = claims::add(agent, Request { wanted, intent: self.intent, task, ttl })?;
        Ok(Warned { report, warnings: doubt.into_iter().flatten().collect() })
    }
}

impl Call for ClaimList {
    type Report = Claims;

    fn call(self, Caller { agent, .. }: &Caller, now: Time) -> Result<Self::Report> {
        Ok(Claims { claims: claims::list(&agent.project, now)? })
    }
}

impl Call for ClaimCheck {
    type Report = Checked;

    fn call(self, Caller { agent, env }: &Caller, now: Time) -> Result<Self::Report> {
        let wanted = Scopes::parse_in_repo(&self.scopes, &agent.project, env)?;
        let conflicts = OtherClaims::of(&agent.project, Some(&agent.name), now)?.conflicts(&wanted);
        Ok(Checked { free: conflicts.is_empty(), conflicts })
    }
}

impl Call for ClaimRenew {
    type Report = Claim;

    fn call(self, seat: &Caller, _: Time) -> Result<Self::Report> {
        claims::renew(&seat.agent, &self.id, self.ttl.map(|span| span.parse()).transpose()?)
    }
}

impl Call for ClaimRelease {
    type Report = Claim;

    fn call(self, seat: &Caller, _: Time) -> Result<Self::Report> {
        claims::release(&seat.agent, &self.id)
    }
}
