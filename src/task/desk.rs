//! A desk is one agent's leases and open records. Whoever changes them holds the agent's lock.

use std::collections::HashMap;

use super::lease::Lease;
use crate::autonomy::field::Field;
use crate::{
    autonomy::{
        audit::{
            file::Locked,
            history::{History, Query},
            record::{Record, Stored},
        },
        policy,
    },
    claim::claims,
    envelope::state::{self, Envelope},
    error::{Result, fail},
    mailbox::{
        find::{Folder, Mailboxes, MessageFile, Sieve},
        send::{self, Options, Sent},
    },
    message::Kind,
    signing::jws::PolicyKind,
    store::Lock,
    time::Time,
    trust::policy::{Loaded, PolicyFile},
    workspace::Agent,
};

pub struct Desk {
    pub agent: Agent,
    pub config: Loaded,
    pub leases: Vec<Lease>,
    /// The records that are not closed, by message id and then oldest first.
    records: HashMap<String, Vec<Stored>>,
    policy_sha256: Option<String>,
}

/// Also undoes any `take` that died part of the way.
pub fn lock(agent: &Agent) -> Result<Lock> {
    let lock = Lock::folder(&agent.leases_dir())?;
    Lease::starting(agent)?.iter().try_for_each(|lease| hand_back(agent, lease, Time::now())).map(|()| lock)
}

/// Mail that starts work, and mail of which that cannot be told or that is meant for another.
pub fn needs_gate(mail: &MessageFile) -> bool {
    mail.message.kind().is_none_or(Kind::starts_work) || !mail.is_addressed_to_owner()
}

/// What to do about a task that the gate has not judged.
pub fn unjudged_hint(mail: &MessageFile, now: Time) -> &'static str {
    if mail.message.is_expired(now) {
        "it has expired, so put it away with `oacp archive`"
    } else {
        "the agent's next `oacp take` runs the gate"
    }
}

/// The newest evaluation of a message, open or closed, that nothing has superseded.
pub fn latest_record(agent: &Agent, message_id: &str) -> Result<Option<Stored>> {
    let query = Query { receiver: &agent.name, message_id, ..Query::default() };
    let mut history = History::read(&agent.audit_dir(), &query)?;
    match history.unreadable.pop() {
        Some(unreadable) => Err(unreadable.error),
        None => Ok(history.current(message_id).next_back().cloned()),
    }
}

/// Waits for a person's answer, at admission or at a checkpoint.
pub fn is_paused(record: &Record) -> bool {
    record.result.awaits_answer() || !(record.was_auto_accepted() || record.result.human_outcome.recorded)
}

pub fn policy_digest(config: &Loaded) -> Option<String> {
    config.config().ok().filter(|_| config.exists()).as_ref().map(policy::digest)
}

/// A record speaks for the bytes that were judged and, while a person's word is all that admits
/// the task, only under the policy that was judged.
pub fn speaks_for(record: &Record, mail: &MessageFile, policy_sha256: &Option<String>) -> bool {
    record.message_sha256 == Some(mail.file.sha256())
        && (record.was_auto_accepted() || record.has_run() || record.policy_sha256 == *policy_sha256)
}

impl Desk {
    pub fn read(agent: &Agent) -> Result<Self> {
        let config = PolicyFile::of(agent, PolicyKind::Config).load();
        let query = Query { receiver: &agent.name, open: true, ..Query::default() };
        let mut records = HashMap::<_, Vec<_>>::new();
        for stored in History::read(&agent.audit_dir(), &query)?.records {
            if let Some(id) = stored.record.message_id.clone().filter(|_| !stored.record.result.is_closed()) {
                records.entry(id).or_insert_with(|| Vec::with_capacity(1)).push(stored);
            }
        }
        let (leases, policy_sha256) = (Lease::all(agent)?, policy_digest(&config));
        Ok(Self { agent: agent.clone(), config, leases, records, policy_sha256 })
    }

    /// The open record of the mail's id, though the bytes or the policy may have changed since.
    pub fn newest(&self, mail: &MessageFile) -> Option<&Stored> {
        self.records.get(&mail.id())?.last()
    }

    pub fn has_pauses(&self) -> bool {
        self.records.values().flatten().any(|stored| is_paused(&stored.record))
            || self.leases.iter().any(|lease| lease.set_aside.is_some())
    }

    pub fn record(&self, mail: &MessageFile) -> Option<&Stored> {
        self.newest(mail).filter(|stored| speaks_for(&stored.record, mail, &self.policy_sha256))
    }

    pub fn lease(&self, mail: &MessageFile, now: Time) -> Option<&Lease> {
        self.leases.iter().find(|lease| lease.covers(mail) && lease.is_live(now))
    }

    /// The task under way, whether `take` or the low-level commands began it.
    pub fn active_task(&self, inbox: &[MessageFile], now: Time) -> Result<Option<String>> {
        if let Some(lease) = self.leases.iter().find(|lease| lease.is_task && lease.is_live(now)) {
            return Ok(Some(lease.message_id.clone()));
        }
        let runs_of = |id: &str| self.records.get(id).into_iter().flatten().map(|stored| &stored.record.result);
        let is_over = |id: &str| {
            self.leases.iter().any(|lease| lease.message_id == id && lease.is_task)
                || runs_of(id).any(|run| run.threshold_checkpoint.terminal_time)
        };
        let enveloped = Envelope::read(&self.agent)?.map(|envelope| envelope.message_id);
        let started =
            inbox.iter().map(MessageFile::id).filter(|id| runs_of(id).any(|run| !run.work_started_at_utc.is_null()));
        Ok(enveloped.into_iter().chain(started).find(|id| !is_over(id)))
    }
}

pub fn is_taken(agent: &Agent, message_id: &str, now: Time) -> Result<bool> {
    let holds = |lease: &Lease| {
        lease.message_id == message_id && lease.is_live(now) && agent.inbox().join(&lease.file).exists()
    };
    Ok(Lease::all(agent)?.iter().any(holds))
}

/// Removes the envelope, the leases and the claims of one message, and of no other.
pub fn clear(agent: &Agent, message_id: &str) -> Result<()> {
    if Envelope::read(agent)?.is_some_and(|envelope| envelope.message_id == message_id) {
        state::clear(agent)?;
    }
    Lease::all(agent)?
        .iter()
        .filter(|lease| lease.message_id == message_id)
        .try_for_each(|lease| lease.remove(agent))?;
    claims::release_task(agent, message_id)
}

/// The whole id of the message that a claim is for. One that is not among the agent's mail is
/// kept as typed, with a warning.
pub fn id_for_claim(agent: &Agent, typed: String, now: Time) -> Result<(String, Option<String>)> {
    if typed.is_empty() || typed.len() > 4096 {
        return Err(fail!("the task's id is empty or too long").hint("`oacp inbox` shows the ids").usage());
    }
    Ok(match Mailboxes::of_agent(agent, now).find(&typed, Folder::RECEIVED) {
        Ok(mail) => (mail.id(), None),
        Err(error) => (typed, Some(format!("`oacp done` may not free this claim, because {error}"))),
    })
}

/// Undoes a `take`. The admission stands and the clock starts again with the next taker. If the
/// taker died after closing the record, only the archiving is left, and that is done.
pub fn hand_back(agent: &Agent, lease: &Lease, now: Time) -> Result<()> {
    if !lease.is_task {
        return lease.remove(agent).and_then(|()| claims::release_task(agent, &lease.message_id));
    }
    if let Some(stored) = latest_record(agent, &lease.message_id)? {
        let mut file = Locked::open(&stored.path)?;
        let run = &mut file.record.result;
        if run.is_closed() {
            let leased = Mailboxes::of_agent(agent, now).scan(
                &[Folder::Inbox],
                |path| path.ends_with(&lease.file),
                &Sieve::OPEN,
            )?;
            let mut finished = leased.iter().filter(|mail| mail.file.sha256() == lease.message_sha256);
            finished.try_for_each(|mail| mail.archive().map(drop))?;
        } else if !run.threshold_checkpoint.breached && run.earlier_pauses().is_empty() {
            run.work_started_at_utc = Field::default();
            file.save()?;
        }
    }
    clear(agent, &lease.message_id).and_then(|()| lease.remove(agent))
}

/// Returns the message's id, and whether it had been taken.
pub fn release(agent: &Agent, typed: &str, now: Time) -> Result<(String, bool)> {
    let _lock = lock(agent)?;
    let mail = Mailboxes::of_agent(agent, now).find(typed, Folder::RECEIVED)?;
    let lease = Lease::all(agent)?.into_iter().find(|lease| lease.message_id == mail.id() && lease.set_aside.is_none());
    match lease {
        Some(lease) => hand_back(agent, &lease, now).map(|()| (mail.id(), true)),
        None if mail.folder == Folder::Inbox => claims::release_task(agent, &mail.id()).map(|()| (mail.id(), false)),
        None => Err(fail!("{} is archived, so it cannot be handed back", mail.id())),
    }
}

/// Archives any message but a task that is taken, whose record would stay open.
pub fn archive(mail: &MessageFile) -> Result<std::path::PathBuf> {
    let _lock = lock(&mail.owner)?;
    let leases: Vec<_> = Lease::all(&mail.owner)?.into_iter().filter(|lease| lease.covers(mail)).collect();
    if leases.iter().any(|lease| lease.is_task) {
        return Err(fail!("{} is a task under way", mail.id())
            .hint("end it with `oacp done` or `oacp release`")
            .refused());
    }
    let path = mail.archive()?;
    leases.iter().try_for_each(|lease| lease.remove(&mail.owner)).map(|()| path)
}

/// Replies once for each `occasion`, however often it is called and whatever a retry says.
pub fn tell_sender(mail: &MessageFile, occasion: &str, opener: &str, body: String) -> Result<Sent> {
    let idempotency_key = Some(format!("task {} {occasion}", mail.file.sha256()));
    let options = Options { idempotency_key, first_wins: true, create: true, ..Options::default() };
    send::send(&mail.owner.project, mail.reply(opener, body, false)?, &options, Time::now())
}
