//! Reads the facts of one agent's tasks. The cost follows its inbox, and not its history.

use std::{collections::BTreeSet, path::PathBuf, sync::OnceLock};

use log::debug;

use crate::{
    base::{
        env::Env,
        error::{Error, Result, fail},
        name::MachineName,
        store::Stamp,
        time::{Span, Time},
    },
    fleet::lifecycle::{Ending, Facts, Pause, RecordFact, RemoteTask, State, Status, WorkRecord},
    guard::{
        autonomy::audit::{
            history::AuditFolder,
            record::{self, Record, Stored},
        },
        envelope::{
            operation::TaskFacts,
            state::{Envelope, EnvelopeFile},
        },
    },
    protocol::{
        config::policy,
        lease::{Lease, Leases},
        mailbox::{Folder, Mailboxes, MessageFile, Select, no_such_id},
        message::Kind,
        signing::jws::PolicyKind,
        trust::policy::{Loaded, PolicyFile},
        workspace::Agent,
    },
};

/// One agent's tasks, at one time. It is read anew after any write.
pub struct Tasks {
    pub agent: Agent,
    pub now: Time,
    pub mail: Mailboxes,
    pub leases: Leases,
    /// Those that can be read: that of its sessions, and one for each run.
    pub envelopes: Vec<Envelope>,
    /// The other machine on which the agent lives, if it does.
    pub machine: Option<MachineName>,
    config: OnceLock<(Loaded, Option<String>)>,
    records: OnceLock<Result<AuditFolder>>,
}

/// One received message, be it a task or news, and its state.
pub struct Task {
    pub id: String,
    pub mail: MessageFile,
    /// The current record of its id, though the bytes may have changed since.
    pub record: Result<Option<Stored>>,
    pub lease: Option<Lease>,
    pub state: State,
}

/// Mail that starts work, and mail of which that cannot be told or that is meant for another.
fn needs_gate(mail: &MessageFile) -> bool {
    mail.message.kind().is_none_or(Kind::starts_work) || !mail.is_addressed_to_owner()
}

impl Task {
    pub fn is_news(&self) -> bool {
        !needs_gate(&self.mail)
    }

    /// Whether it asks for work on the repository, and not for an answer or a review.
    pub fn is_work(&self) -> bool {
        matches!(self.mail.message.kind(), Some(Kind::TaskRequest | Kind::Handoff))
    }

    pub fn path(&self) -> String {
        self.mail.path.to_string_lossy().into_owned()
    }

    pub fn stored(&self) -> Option<&Stored> {
        self.record.as_ref().ok()?.as_ref()
    }

    pub fn record(&self) -> Option<&Record> {
        self.stored().map(|stored| &stored.record)
    }

    /// The agent can start no other task while it has this one.
    pub fn holds_agent(&self, now: Time) -> bool {
        match self.state {
            State::Running { .. } => true,
            State::Paused(Pause::Checkpoint { is_finished: false }) => {
                self.lease.as_ref().is_none_or(|lease| lease.is_live(now))
            }
            _ => false,
        }
    }
}

impl Tasks {
    pub fn read(agent: &Agent, now: Time) -> Result<Self> {
        let leases = Leases::read(agent)?;
        let taken = leases.readable.iter().filter(|lease| lease.set_aside.is_none());
        let mail =
            Mailboxes::of_agent(agent, now).having_taken(taken.map(|lease| lease.message_sha256.clone()).collect());
        let files = EnvelopeFile::all(agent).unwrap_or_default();
        let envelopes = files.iter().filter_map(|file| file.read().ok()?).collect();
        Ok(Self {
            agent: agent.clone(),
            now,
            mail,
            leases,
            envelopes,
            machine: agent.machine()?,
            config: OnceLock::new(),
            records: OnceLock::new(),
        })
    }

    /// The receiver's config, and the digest of its policy.
    pub fn config(&self) -> &(Loaded, Option<String>) {
        self.config.get_or_init(|| {
            let config = PolicyFile::of(&self.agent, PolicyKind::Config).load();
            let digest = config.config().ok().filter(|_| config.exists()).as_ref().map(policy::digest);
            (config, digest)
        })
    }

    pub fn records(&self) -> Result<&AuditFolder> {
        self.records.get_or_init(|| AuditFolder::of(&self.agent)).as_ref().map_err(Error::clone)
    }

    /// The task that an id, a part of one, or a path names. Of several copies, the one that is being worked on.
    pub fn find(&self, typed: &str) -> Result<Task> {
        let task = match self.taken(typed) {
            Some(task) => task,
            None => self.search(typed)?,
        };
        debug!("{} is {:?} for {}", task.id, task.state, self.agent.name);
        Ok(task)
    }

    fn search(&self, typed: &str) -> Result<Task> {
        let copies = self.mail.copies(typed, Folder::RECEIVED)?.into_iter().map(|mail| self.task(mail));
        let task = copies.min_by_key(|task| task.state == State::Paused(Pause::Replay));
        task.ok_or_else(|| no_such_id(typed))
    }

    /// The task with exactly this id, if its lease names its file. That spares a search of a long inbox.
    pub fn taken(&self, id: &str) -> Option<Task> {
        let lease = self.leases.readable.iter().find(|lease| lease.is_task && lease.message_id == id)?;
        let task = self.leased(lease).ok()?;
        (task.id == id && task.mail.folder == Folder::Inbox).then_some(task)
    }

    /// What `keep` makes of each readable message of a folder, by name.
    pub fn each<T: Send>(&self, folder: Folder, keep: impl Fn(Task) -> Option<T> + Sync) -> Result<Vec<T>> {
        self.mail.scan(&[folder], Select::All, |mail| keep(self.task(mail)))
    }

    pub fn task(&self, mail: MessageFile) -> Task {
        let (id, sha256, needs_gate) = (mail.id(), mail.file.sha256(), needs_gate(&mail));
        let record = if needs_gate { self.records().and_then(|records| records.current(&id)) } else { Ok(None) };
        let lease = self.lease_on(&mail, &id, &sha256, needs_gate);
        let is_archived = mail.folder != Folder::Inbox;
        let fact = match &record {
            Ok(Some(Stored { record, .. })) => RecordFact::Found {
                record,
                same_bytes: record.message_sha256.as_ref() == Some(&sha256),
                same_policy: record.result.is_closed() || record.policy_sha256 == self.config().1,
            },
            Ok(None) => RecordFact::None,
            Err(_) => RecordFact::Damaged,
        };
        let is_unrecorded = needs_gate && is_archived && !matches!(fact, RecordFact::Found { .. });
        let state = State::of(&Facts {
            needs_gate,
            is_archived,
            is_expired: mail.message.is_expired(self.now),
            is_held: mail.is_held,
            is_enveloped: self.envelope_of(&id).is_some(),
            is_copy: !is_archived
                && !lease.as_ref().is_some_and(|lease| lease.is_task)
                && self.is_copy(&mail, &id, fact),
            record: fact,
            lease: lease.as_ref(),
            remote: needs_gate.then(|| self.remote(&id, !is_archived)).flatten(),
            replied: is_unrecorded.then(|| self.replied(&id)).flatten(),
            now: self.now,
        });
        Task { id, mail, record, lease, state }
    }

    /// The files that the hook has counted for a task, under this envelope and earlier ones.
    pub fn counted_files(&self, task: &Task) -> Vec<PathBuf> {
        let envelope = self.envelope_of(&task.id).into_iter();
        let earlier = task.lease.iter().flat_map(|lease| &lease.files);
        let files: BTreeSet<_> =
            envelope.flat_map(|envelope| &envelope.counters.files_touched).chain(earlier).collect();
        files.into_iter().cloned().collect()
    }

    pub fn envelope_of(&self, id: &str) -> Option<&Envelope> {
        self.envelopes.iter().find(|envelope| envelope.message_id == id)
    }

    /// A taken file stays taken if it is edited, but one that was set aside is judged anew. A lease that cannot be
    /// read has run out.
    fn lease_on(&self, mail: &MessageFile, id: &str, sha256: &str, is_task: bool) -> Option<Lease> {
        let name = mail.name();
        let covers = |lease: &&Lease| {
            lease.file == name
                && lease.message_id == id
                && (lease.set_aside.is_none() || lease.message_sha256 == sha256)
        };
        let damaged = || {
            let until = Stamp::of(&self.agent.leases_dir()).map_or(self.now, Stamp::modified);
            let until = until.whole_seconds().min(self.now.whole_seconds() - Span::of_seconds(1));
            Lease::new(id.into(), sha256.into(), name.clone(), is_task, until)
        };
        let readable = self.leases.readable.iter().filter(covers).min_by_key(|lease| lease.is_starting).cloned();
        readable.or_else(|| self.leases.is_damaged(&self.agent, &name).then(damaged))
    }

    fn is_copy(&self, mail: &MessageFile, id: &str, fact: RecordFact) -> bool {
        let RecordFact::Found { record, .. } = fact else { return false };
        let (name, in_inbox) = (mail.name(), |name: &str| self.agent.inbox().join(name).exists());
        if let Some(lease) = self.leases.readable.iter().find(|lease| lease.is_task && lease.message_id == id) {
            return lease.file != name && in_inbox(&lease.file);
        }
        let judged = record.message_path.as_ref().and_then(|path| path.file_name()?.to_str()).unwrap_or(&name);
        match record.result.is_closed() {
            true => judged != name || self.agent.archive().join(&name).exists(),
            false => judged != name && in_inbox(judged),
        }
    }

    /// Its work record is made when it is first sent, and pruned once it is old.
    fn remote(&self, id: &str, is_unsent: bool) -> Option<Status> {
        self.machine.as_ref()?;
        let work = WorkRecord::read(&self.agent.project, id).ok();
        work.and_then(|work| work.remote.get(&self.agent.name).map(RemoteTask::status))
            .or(is_unsent.then_some(Status::Queued))
    }

    /// How the receiver's last reply to a message says that it ended.
    fn replied(&self, id: &str) -> Option<Ending> {
        let ending = |reply: MessageFile| {
            let opener = reply.message.subject().unwrap_or_default().split(':').next();
            match opener {
                _ if reply.message.parent_message_id() != Some(id) => None,
                Some("Blocked" | "WIP") => None,
                Some("Failed") => Some(Ending::Failed),
                Some("Rejected") => Some(Ending::Declined),
                Some("Cancelled") => Some(Ending::Cancelled),
                _ => Some(Ending::Done),
            }
        };
        self.mail.scan(&[Folder::Outbox], Select::Linked(&[id]), ending).ok()?.pop()
    }

    /// Whether its agent lives on another machine, which has not said that it has ended.
    pub fn is_open_elsewhere(&self, id: &str) -> bool {
        self.remote(id, false).is_some_and(|status| !status.has_ended())
    }

    /// How a task ended whose file has left the inbox, be it archived or removed. With no sign of how, it was cancelled.
    pub fn ending(&self, id: &str) -> Result<Ending> {
        if let Some(status) = self.remote(id, false) {
            return Ending::named(status).ok_or_else(|| fail!("{id} is {status} on another machine"));
        }
        let recorded = self.records()?.current(id)?.and_then(|Stored { record, .. }| {
            Ending::of(&record).or(record.result.is(record::State::Done).then_some(Ending::Done))
        });
        Ok(recorded.or_else(|| self.replied(id)).unwrap_or(Ending::Cancelled))
    }

    /// The task that a lease is on.
    pub fn leased(&self, lease: &Lease) -> Result<Task> {
        Ok(self.task(self.mail.at(&self.agent.inbox().join(&lease.file), Folder::RECEIVED)?))
    }

    /// The task with exactly this id. `None` if the agent has no such message.
    pub fn with_id(&self, id: &str) -> Option<Task> {
        self.find(id).ok().filter(|task| task.id == id)
    }

    /// The task with exactly this id, if it has a lease or has ended. Unlike a search, this reads no other open mail.
    pub fn taken_or_archived(&self, id: &str) -> Option<Task> {
        if let Some(lease) = self.leases.readable.iter().find(|lease| lease.is_task && lease.message_id == id) {
            return self.leased(lease).ok();
        }
        let with_id = |mail: MessageFile| (mail.id() == id).then(|| self.task(mail));
        let archived = self.mail.scan(&[Folder::Archive], Select::Linked(&[id]), with_id).ok()?;
        archived.into_iter().find(|task| task.record().is_some_and(|record| record.result.is_closed()))
    }

    /// Whether the work on a message is going on. One that the agent does not have is known only by its record.
    pub fn is_active(&self, id: &str) -> bool {
        match self.with_id(id) {
            Some(task) if task.state != State::LeftOpen => task.holds_agent(self.now),
            _ if self.leases.readable.iter().any(|lease| lease.message_id == id) => false,
            _ => self.records().and_then(|records| records.current(id)).is_ok_and(|stored| {
                stored.is_none_or(|Stored { record, .. }| {
                    !record.result.is_closed() && !record.result.threshold_checkpoint.terminal_time
                })
            }),
        }
    }

    /// Whether a task has ended with a closed record, whether or not the agent still has its message.
    pub fn has_ended(&self, id: &str) -> Result<bool> {
        let stored = self.records()?.current(id)?;
        Ok(stored.is_some_and(|stored| Ending::of(&stored.record).is_some_and(|ending| ending != Ending::Declined)))
    }

    /// The active task, given the one in the inbox that holds the agent, if there is one. The low-level commands can
    /// compile an envelope for a message that is somewhere else.
    pub fn active(&self, in_inbox: Option<String>, counts: impl Fn(&str) -> bool) -> Option<String> {
        let mut enveloped = self.envelopes.iter().map(|envelope| &envelope.message_id);
        in_inbox.or_else(|| enveloped.find(|id| counts(id) && self.is_active(id)).cloned())
    }
}

/// What the rule of access asks of an agent's tasks. They are read only if it does.
pub struct TasksOnDemand<'a> {
    pub agent: &'a Agent,
    pub now: Time,
}

impl TaskFacts for TasksOnDemand<'_> {
    fn has_ended(&self, id: &str) -> Result<bool> {
        Tasks::read(self.agent, self.now)?.has_ended(id)
    }

    fn is_active(&self, id: &str) -> Result<bool> {
        Ok(Tasks::read(self.agent, self.now)?.is_active(id))
    }

    fn is_news(&self, typed: &str) -> Result<bool> {
        Ok(Tasks::read(self.agent, self.now)?.find(typed)?.is_news())
    }

    fn may_finish(&self, env: &Env) -> bool {
        crate::guard::envelope::agent_may_finish(self.agent, env)
    }
}
