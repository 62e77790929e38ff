//! A person's decision on a proposal, and carrying it out.

use super::{
    event::Consent,
    lesson, publish,
    queue::{file_of, read},
    stored::{Decision, Proposal, Status},
};
use crate::{
    base::{
        error::{Result, fail},
        store::{self, Guarded, Lock},
        time::Time,
    },
    protocol::workspace::Home,
};

impl Proposal {
    /// The decision is stored before it is carried out, so a repeat finishes what a crash left.
    /// Returns the proposal, and why its proposer could not be told, if so.
    pub fn decide(
        &self,
        home: &Home,
        status: Status,
        actor: &str,
        reason: Option<&str>,
        now: Time,
    ) -> Result<(Self, Option<String>)> {
        let project = home.project(self.project.clone());
        let path = file_of(&project, &self.id);
        // One lock for the home, since proposals of two projects may write one wiki page.
        let _lock = Lock::folder(Guarded::Proposals, &home.root)?;
        let mut proposal = read(&path)?.ok_or_else(|| fail!("{} has gone", self.id))?;
        let event = proposal.event()?;
        if ![Status::Pending, status].contains(&proposal.status) {
            return Err(fail!("{} has already been {}", self.id, proposal.status)
                .hint("propose it again under a new idempotencyKey")
                .refused());
        }
        let consent_granted = status == Status::Approved && event.privacy.consent == Consent::Pending;
        let fresh = || Decision {
            actor: actor.into(),
            decided_at_utc: now.whole_seconds(),
            reason: reason.map(Into::into),
            consent_granted,
            carried_out: false,
        };
        let decision = proposal.decision.clone().unwrap_or_else(fresh);
        if decision.carried_out {
            return Ok((proposal, None));
        }
        if lesson::is_id(&proposal.id) {
            return lesson::decide(&project, proposal, status, decision).map(|proposal| (proposal, None));
        }
        let publication =
            if status == Status::Approved { publish::prepare(home, &proposal, &event, &decision)? } else { None };
        (proposal.status, proposal.decision) = (status, Some(decision.clone()));
        store::replace(&path, &store::json(&proposal))?;
        proposal.published = publication.map(publish::Publication::land).transpose()?;
        let untold = publish::notify(&project, &proposal, &event, &decision, now)
            .err()
            .map(|error| format!("the proposer was not told: {error}"));
        proposal.decision = Some(Decision { carried_out: untold.is_none(), ..decision });
        store::replace(&path, &store::json(&proposal)).map(|()| (proposal, untold))
    }
}
