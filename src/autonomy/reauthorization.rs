//! Answers to a breached checkpoint. The receiver's person outranks the sender, who can approve
//! no more than the receiver's policy would have accepted; a GitHub comment decides nothing.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    checkpoint::{Bounds, Checkpoint, FILES, MINUTES, flag_in},
    ledger,
    scope::{Flag, Flags, boolean},
};
use crate::{
    error::{Result, fail},
    time::Time,
    word::words,
};

words! {
    pub enum Ruling { Approved = "approved", Modified = "modified", Declined = "declined" }
}

impl Ruling {
    pub fn approves(self) -> bool {
        self != Self::Declined
    }
}

words! {
    pub enum Channel { Human = "receiver_human", Sender = "sender_reply", Comment = "gh_comment" }
}

words! {
    pub enum Disposition {
        Resumed = "resumed", Declined = "declined", Stale = "stale", Insufficient = "insufficient",
        AdvisoryOnly = "advisory_only", Unanswered = "unanswered", NotRequired = "not_required",
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answers {
    pub receiver_human: Option<Answer>,
    pub sender_reply: Option<Answer>,
    pub gh_comment: Option<Answer>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Answer {
    pub decision: Ruling,
    pub decided_at_utc: Option<Time>,
    pub actor: Option<String>,
    pub source_message_id: Option<String>,
    pub scope: Option<Map<String, Value>>,
}

/// What an answer adds to a task's scope, for the rest of the task.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_actual_minutes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_actual_files_touched: Option<u64>,
    #[serde(flatten)]
    pub flags: Flags,
}

impl Budget {
    fn parse(fields: &Map<String, Value>) -> Result<Self> {
        let mut budget = Self { flags: Flags::stating(Flag::GRANULAR, |_| false), ..Self::default() };
        for (key, value) in fields {
            let number = || value.as_u64().map(Some).ok_or_else(|| fail!("scope.{key} must be a whole number"));
            match (&**key, Flag::effect(key)) {
                ("max_actual_minutes", _) => budget.max_actual_minutes = number()?,
                ("max_actual_files_touched", _) => budget.max_actual_files_touched = number()?,
                (_, Some(flag)) => {
                    budget.flags.set(flag, boolean(value).ok_or_else(|| fail!("scope.{key} must be true or false"))?)
                }
                (_, None) => return Err(fail!("scope.{key} is not a budget or an effect that can be granted")),
            }
        }
        if budget.max_actual_minutes.or(budget.max_actual_files_touched).is_none()
            && budget.flags.raised().next().is_none()
        {
            return Err(fail!("the scope grants nothing").hint("give it a budget or an effect, or leave it out"));
        }
        Ok(budget)
    }

    /// Exactly what a checkpoint used.
    fn extent_of(checkpoint: &Checkpoint) -> Self {
        let flags = Flags::stating(checkpoint.breached_fields.iter().filter_map(|field| flag_in(field)), |_| true);
        Self {
            max_actual_minutes: checkpoint.actual_minutes.get(),
            max_actual_files_touched: checkpoint.actual_files_touched.get(),
            flags,
        }
    }

    /// As much of this as the receiver's policy would have accepted at admission.
    fn capped(mut self, bounds: &Bounds) -> Self {
        self.max_actual_minutes = self.max_actual_minutes.min(bounds.policy.and_then(|policy| policy.max_minutes));
        self.max_actual_files_touched =
            self.max_actual_files_touched.min(bounds.policy.and_then(|policy| policy.max_files));
        for flag in self.flags.raised().collect::<Vec<_>>() {
            let mut widened = bounds.scope.clone();
            [(Flag::Merges, false), (Flag::External, true), (flag, true)]
                .into_iter()
                .for_each(|(flag, value)| widened.flags.set(flag, value));
            let acceptable =
                bounds.policy.is_some_and(|policy| ledger::side_effects(&widened, policy, None).is_empty());
            self.flags.set(flag, acceptable && Flag::GRANULAR.contains(&flag));
        }
        self
    }

    fn covers(&self, checkpoint: &Checkpoint) -> bool {
        checkpoint.breached_fields.iter().all(|field| match &**field {
            MINUTES => checkpoint.actual_minutes.get() <= self.max_actual_minutes,
            FILES => checkpoint.actual_files_touched.get() <= self.max_actual_files_touched,
            other => flag_in(other).is_some_and(|flag| self.flags.has(flag)),
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Advice {
    channel: Channel,
    decision: Option<Ruling>,
    reason: String,
}

/// The governing answer and what came of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reauthorization {
    pub presented: bool,
    pub channel: Option<Channel>,
    pub decision: Option<Ruling>,
    pub decided_at_utc: Option<Time>,
    pub actor: Option<String>,
    pub source_message_id: Option<String>,
    pub requested_scope: Option<Budget>,
    /// The request within the channel's bounds. Only this may be relied on.
    pub scope: Option<Budget>,
    pub disposition: Option<Disposition>,
    pub cleared_paused_at_utc: Option<Time>,
    pub advisory: Vec<Advice>,
}

impl Answers {
    /// Highest rank first, each with its scope.
    fn ranked(&self) -> Result<Vec<(Channel, &Answer, Option<Budget>)>> {
        let given = [
            (Channel::Human, &self.receiver_human),
            (Channel::Sender, &self.sender_reply),
            (Channel::Comment, &self.gh_comment),
        ];
        let check = |channel, answer: &Answer| match (channel, &answer.scope) {
            (Channel::Comment, Some(_)) => Err(fail!("a comment cannot carry a scope")),
            (Channel::Comment, None) => Ok(None),
            _ if answer.decided_at_utc.is_none() => Err(fail!("decided_at_utc is required")),
            (_, None) if answer.decision == Ruling::Modified => Err(fail!("a modified decision needs a scope")),
            (_, Some(_)) if answer.decision == Ruling::Declined => {
                Err(fail!("a declined decision cannot carry a scope"))
            }
            (_, scope) => scope.as_ref().map(Budget::parse).transpose(),
        };
        let each = |(channel, answer)| {
            check(channel, answer)
                .map(|budget| (channel, answer, budget))
                .map_err(|error| fail!("reauthorization.{channel}: {error}"))
        };
        given.into_iter().filter_map(|(channel, answer)| Some((channel, answer.as_ref()?))).map(each).collect()
    }
}

impl Reauthorization {
    pub fn arbitrate(checkpoint: &Checkpoint, bounds: &Bounds, answers: Option<&Answers>) -> Result<Self> {
        let mut ranked = answers.map(Answers::ranked).transpose()?.unwrap_or_default();
        let presented = !ranked.is_empty();
        let Some(paused_at) = checkpoint.paused_at_utc.get().filter(|_| checkpoint.breached) else {
            return Ok(Self {
                presented,
                disposition: presented.then_some(Disposition::NotRequired),
                ..Self::default()
            });
        };
        let governing =
            ranked.first().is_some_and(|(channel, ..)| *channel != Channel::Comment).then(|| ranked.remove(0));
        let advice = |(channel, answer, _): (Channel, &Answer, _)| {
            let reason =
                if channel == Channel::Comment { "never_authoritative" } else { "overridden_by_receiver_human" };
            Advice { channel, decision: Some(answer.decision), reason: reason.into() }
        };
        let advisory = ranked.into_iter().map(advice).collect();
        let Some((channel, answer, requested_scope)) = governing else {
            let disposition = if presented { Disposition::AdvisoryOnly } else { Disposition::Unanswered };
            return Ok(Self { presented, advisory, disposition: Some(disposition), ..Self::default() });
        };

        let within_channel = |budget: Budget| if channel == Channel::Sender { budget.capped(bounds) } else { budget };
        let scope = requested_scope.clone().map(within_channel);
        let is_fresh = answer.decided_at_utc >= Some(paused_at);
        // Without a scope, an answer clears the pause that it came after, and nothing more.
        let covers = scope.as_ref().map_or_else(
            || is_fresh && within_channel(Budget::extent_of(checkpoint)).covers(checkpoint),
            |scope| scope.covers(checkpoint),
        );
        let disposition = match answer.decision {
            Ruling::Declined => Disposition::Declined,
            _ if covers => Disposition::Resumed,
            _ if is_fresh => Disposition::Insufficient,
            _ => Disposition::Stale,
        };
        Ok(Self {
            presented,
            channel: Some(channel),
            decision: Some(answer.decision),
            decided_at_utc: answer.decided_at_utc,
            actor: answer.actor.clone().filter(|_| channel == Channel::Human),
            source_message_id: answer.source_message_id.clone().filter(|_| channel == Channel::Sender),
            requested_scope,
            scope,
            disposition: Some(disposition),
            cleared_paused_at_utc: answer
                .decided_at_utc
                .max(Some(paused_at))
                .filter(|_| disposition == Disposition::Resumed),
            advisory,
        })
    }
}
