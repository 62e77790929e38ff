//! Closing a record because something else has taken its place.

use std::path::Path;

use super::record::{Completion, Receipt, Record, State, Stored};
use crate::{
    base::{
        error::{Result, fail},
        store,
        time::Time,
    },
    protocol::{
        mailbox::intake::{Intake, Received},
        message::{Kind, Times},
        trust::verify::AuthStatus,
        workspace::Agent,
    },
};

/// Changes the record's state, and nothing that it said.
pub fn close(record: &mut Record, successor: Option<&str>, now: Time) {
    let run = &mut record.result;
    if let Some(unknown) = run.final_state.odd() {
        run.later.legacy_final_state = unknown.clone();
    }
    run.final_state = State::Superseded.into();
    if run.completed_at_utc.is_null() {
        run.completed_at_utc = now.into();
    }
    record.superseded_by_evaluation_id = successor.map(Into::into);
}

/// A record's place in the chain of evaluations of its message.
pub struct Link {
    pub receiver: Option<String>,
    pub message_id: Option<String>,
    pub is_superseded: bool,
    pub successor: Option<String>,
    id: Option<String>,
    replaces: Vec<String>,
}

impl Link {
    pub fn of(record: &Record) -> Self {
        let earlier = record.superseded_evaluation_ids.iter().flatten();
        Self {
            receiver: record.receiver.clone(),
            message_id: record.message_id.clone(),
            is_superseded: record.result.is(State::Superseded),
            successor: record.superseded_by_evaluation_id.clone(),
            id: record.evaluation_id.clone(),
            replaces: earlier.chain(&record.supersedes_evaluation_id).cloned().collect(),
        }
    }
}

/// Whether exactly one of `others` has the id `successor`, and that one says it replaces `link`.
pub fn is_succeeded_by<'a>(link: &Link, successor: &str, others: impl Iterator<Item = &'a Link>) -> bool {
    let holders: Vec<_> = others.filter(|other| other.id.as_deref() == Some(successor)).collect();
    let replaces = |other: &Link| {
        (&other.receiver, &other.message_id) == (&link.receiver, &link.message_id)
            && link.id.as_ref().is_some_and(|id| id != successor && other.replaces.contains(id))
    };
    matches!(holders[..], [only] if replaces(only))
}

pub fn by_evaluation(record: &mut Record, successor: &str, others: &[Stored], replace: bool, now: Time) -> Result<()> {
    let run = &record.result;
    if run.is_closed()
        && !replace
        && !run.is(State::Cancelled)
        && run.final_state.odd().is_none()
        && run.completion_kind.odd().is_none()
    {
        return Err(fail!("the record is already closed").hint("pass --replace to supersede it all the same"));
    }
    let others: Vec<_> = others.iter().map(|stored| Link::of(&stored.record)).collect();
    if !is_succeeded_by(&Link::of(record), successor, others.iter()) {
        return Err(fail!("{successor} is not the one evaluation in this folder that says it supersedes this one")
            .hint("run `oacp autonomy gate` on the message again, which links the two"));
    }
    close(record, Some(successor), now);
    Ok(())
}

pub fn can_be_replaced_by_sender(record: &Record) -> bool {
    let run = &record.result;
    record.schema_version == Some(2)
        && record.message_type.as_deref() == Some("review_request")
        && !record.was_auto_accepted()
        && run.completion_kind.get() == Some(Completion::AdmissionPaused)
        && !(run.human_outcome.recorded || run.threshold_checkpoint.evaluated || record.has_run())
}

/// Closes a review request that was never admitted, on the evidence of its signed replacement.
pub fn by_message(record: &mut Record, record_path: &Path, replacement: &Path, now: Time) -> Result<()> {
    if record.result.is_closed() || !can_be_replaced_by_sender(record) {
        return Err(fail!(
            "only a paused review_request that nobody has answered or worked on can be replaced by its sender"
        ));
    }
    let path = replacement.canonicalize().unwrap_or_else(|_| replacement.to_owned());
    let is_own_mail = |agent: &Agent| {
        record.receiver.as_deref() == Some(&agent.name)
            && [agent.inbox(), agent.archive()].iter().any(|folder| Some(&**folder) == path.parent())
    };
    let agent = Agent::owning(record_path)
        .filter(is_own_mail)
        .ok_or_else(|| fail!("the replacement must be in the inbox or archive of the record's receiver"))?;
    let (intake, file) = (Intake::open(&agent, now), store::require(&path)?);
    let message = match intake.judge(&file.bytes) {
        Received::Readable(mail)
            if intake.policy_error.is_none()
                && mail.auth.as_ref().is_some_and(|auth| auth.status == AuthStatus::Verified) =>
        {
            mail.message
        }
        _ => {
            return Err(fail!("the replacement is not signed and verified")
                .hint("the receiver's verify_mode must be warn or enforce, with the sender's key pinned"));
        }
    };
    let receipt = || {
        let fits = message.kind() == Some(Kind::ReviewRequest)
            && message.problems(Times::Lenient).is_empty()
            && message.recipients().contains(&&*agent.name);
        Some(Receipt {
            message_id: message.id().filter(|id| fits && record.message_id.as_deref() != Some(id))?.into(),
            message_sha256: file.sha256(),
            sender: record.sender.clone().filter(|sender| message.sender() == Some(sender))?,
            receiver: agent.name.to_string(),
            conversation_id: record.conversation_id.clone().filter(|id| message.conversation_id() == Some(id))?,
            source_path: path.to_string_lossy().into_owned(),
            supersedes_message_id: record.message_id.clone()?,
            disposition_at_utc: now,
        })
    };
    record.result.later.superseded_by_message = receipt()
        .ok_or_else(|| {
            fail!("the replacement must be another review_request of the same sender, receiver and conversation")
        })?
        .into();
    close(record, None, now);
    Ok(())
}
