//! Carries out the writes that the table gives. Whoever does so holds the agent's lock.

use std::path::PathBuf;

use log::debug;

use self::state::EnvelopeFile;
use super::{
    changes,
    load::{Task, Tasks},
};
use crate::{
    base::{
        env::Env,
        error::{Error, Result, fail},
        store::{self, Guarded, Lock},
        time::Time,
        yaml,
    },
    fleet::lifecycle::{InboxEvent, Standing, TaskError, UNDO, Write, decide},
    guard::{
        autonomy::{
            admit::{self, Request},
            audit::{file::Locked, history::AuditFolder, record::Record},
        },
        claim::claims,
        envelope::{
            compile::{self, Enforcement, Existing},
            state::{self, Envelope},
        },
    },
    protocol::{
        lease::{Lease, Leases, RunId},
        mailbox::{
            MessageFile, intake,
            send::{self, Options},
        },
        message::Draft,
        scope::Scope,
        workspace::Agent,
    },
    runtime,
};

/// Takes the agent's lock, undoes any `take` that died part of the way, and reads its tasks.
pub fn lock(agent: &Agent) -> Result<(Lock, Tasks)> {
    agent.require_here()?;
    let lock = Lock::folder(Guarded::Leases, &agent.leases_dir())?;
    let tasks = Tasks::read(agent, Time::now())?;
    if !tasks.leases.readable.iter().any(|lease| lease.is_starting) {
        return Ok((lock, tasks));
    }
    undo_starts(agent)?;
    Ok((lock, Tasks::read(agent, Time::now())?))
}

pub fn undo_starts(agent: &Agent) -> Result<()> {
    for lease in Leases::read(agent)?.readable.iter().filter(|lease| lease.is_starting) {
        debug!("a take of {} was cut short, and is undone", lease.message_id);
        if lease.is_task {
            clear_envelope(agent, &lease.message_id)?;
            reset_clock(agent, lease)?;
        }
        lease.abandon(agent)?;
    }
    Ok(())
}

/// Drops a lease whose message has left the inbox, or can no longer be read.
pub fn drop_lease(agent: &Agent, lease: &Lease) -> Result<()> {
    let writes = if lease.set_aside.is_some() { &[Write::RemoveLease] } else { UNDO };
    writes.iter().try_for_each(|write| match write {
        Write::ResetClock => reset_clock(agent, lease),
        Write::ClearEnvelope => clear_envelope(agent, &lease.message_id),
        Write::FreeClaims => claims::release_task(agent, &lease.message_id),
        _ => Lease::remove(agent, &lease.file),
    })
}

fn reset_clock(agent: &Agent, lease: &Lease) -> Result<()> {
    let stored = AuditFolder::of(agent)?.current(&lease.message_id).ok().flatten();
    let Some(stored) = stored.filter(|_| lease.is_task && !lease.is_resumed) else { return Ok(()) };
    let mut file = Locked::open(&stored.path)?;
    if file.record.can_restart() {
        file.record.result.work_started_at_utc = Default::default();
    }
    file.save()
}

fn clear_envelope(agent: &Agent, message_id: &str) -> Result<()> {
    // A damaged one is this task's, unless another is running.
    let is_another_running = || {
        let is_it = |lease: &Lease| lease.is_task && lease.message_id != message_id && lease.is_live(Time::now());
        Leases::read(agent).map(|leases| leases.readable.iter().any(is_it))
    };
    let file = EnvelopeFile::of_task(agent, message_id);
    let is_its = match file.read() {
        Ok(envelope) => envelope.is_some_and(|envelope| envelope.message_id == message_id),
        Err(_) => file.run().is_some() || !is_another_running()?,
    };
    if is_its { file.clear().map(drop) } else { Ok(()) }
}

/// What the sender is told. There is one reply for each occasion, whatever a retry says.
pub struct Reply {
    pub occasion: String,
    pub opener: &'static str,
    pub body: String,
}

/// One event on one task: what the command has prepared, and then what the writes gave.
pub struct Change<'a> {
    tasks: &'a Tasks,
    task: &'a Task,
    env: &'a Env,
    /// The record under its lock, as the event has changed it.
    pub record: Option<Locked>,
    pub lease: Option<Lease>,
    pub scope: Option<Scope>,
    pub reply: Option<Reply>,
    /// What the agent is told.
    pub notice: Option<Draft>,
    pub reply_message_id: Option<String>,
    /// Where the message went.
    pub moved_to: Option<PathBuf>,
    pub has_envelope: bool,
    /// What the gate had to add to its reason codes.
    pub detail: Option<String>,
    pub warnings: Vec<String>,
}

fn changed_just_now(file: &Locked) -> Error {
    fail!("{} changed just now", file.path.display()).hint("run the command again")
}

impl Task {
    /// The writes for an event, or why it is refused.
    pub fn writes(&self, event: InboxEvent) -> Result<&'static [Write], TaskError> {
        let writes = decide(Standing::in_inbox(self.state), event.into()).map(|writes| writes.inbox);
        debug!("{event:?} on {}, which is {:?}: {writes:?}", self.id, self.state);
        writes.map_err(|refusal| self.refusal(event, refusal))
    }

    /// A new lease on this message.
    pub fn new_lease(&self, is_task: bool, expires_at_utc: Time) -> Lease {
        Lease::new(self.id.clone(), self.mail.file.sha256(), self.mail.name(), is_task, expires_at_utc)
    }

    /// Its record, under the record's lock. It must still be the one from which the state was derived.
    pub fn lock_record(&self) -> Result<Locked> {
        let stored = self.stored().ok_or_else(|| fail!("{} has no record", self.id).refused())?;
        let file = Locked::open(&stored.path)?;
        if file.record.result.is_closed() || file.record.is_admitted() != stored.record.is_admitted() {
            return Err(changed_just_now(&file));
        }
        Ok(file)
    }

    /// Likewise, for a caller that has let go of the lock since it read `seen`.
    pub fn lock_record_as(&self, seen: &Record) -> Result<Locked> {
        let file = self.lock_record()?;
        if yaml::value(&file.record) != yaml::value(seen) {
            return Err(changed_just_now(&file));
        }
        Ok(file)
    }
}

impl<'a> Change<'a> {
    pub fn new(tasks: &'a Tasks, task: &'a Task, env: &'a Env) -> Self {
        Self {
            tasks,
            task,
            env,
            record: None,
            lease: task.lease.clone(),
            scope: None,
            reply: None,
            notice: None,
            reply_message_id: None,
            moved_to: None,
            has_envelope: false,
            detail: None,
            warnings: Vec::new(),
        }
    }

    pub fn apply(&mut self, writes: &[Write]) -> Result<()> {
        writes.iter().try_for_each(|write| self.write(*write))
    }

    fn write(&mut self, write: Write) -> Result<()> {
        let (agent, now, Task { id, mail, .. }) = (&self.tasks.agent, self.tasks.now, self.task);
        match write {
            Write::RunGate => self.run_gate(mail),
            Write::RetireEnvelope => self.retire_envelope(),
            Write::StartLease => self.lease.iter().try_for_each(|lease| lease.start(agent)),
            Write::GiveLease => self.lease.iter().try_for_each(|lease| lease.give(agent)),
            Write::SaveLease => self.lease.iter().try_for_each(|lease| lease.save(agent)),
            Write::ReturnLease => {
                let mut lease = self.lease.take().unwrap_or_else(|| self.task.new_lease(true, now));
                (lease.is_returned, lease.expires_at_utc) = (true, lease.expires_at_utc.min(now));
                lease.files = self.tasks.counted_files(self.task);
                lease.save(agent)
            }
            Write::RemoveLease => Lease::remove(agent, &mail.name()),
            Write::SaveRecord => self.record.take().map_or(Ok(()), |mut file| {
                if file.record.result.is_closed() && self.reply_message_id.is_some() {
                    file.record.result.later.reply_message_id = Some(self.reply_message_id.clone());
                }
                file.save()
            }),
            Write::ResetClock => {
                reset_clock(agent, &self.lease.clone().unwrap_or_else(|| self.task.new_lease(true, now)))
            }
            Write::CompileEnvelope => self.compile(mail),
            Write::FollowScope => {
                let Some(scope) = &self.scope else { return Ok(()) };
                let was_unbounded = !state::rescope(agent, id, scope)? && self.task.holds_agent(now);
                if was_unbounded { self.compile(mail) } else { Ok(()) }
            }
            Write::ClearEnvelope => clear_envelope(agent, id),
            Write::FreeClaims => claims::release_task(agent, id),
            Write::Reply => self.reply.take().map_or(Ok(()), |reply| self.send(mail, reply)),
            Write::Notify => {
                let options = Options {
                    idempotency_key: Some(format!("task {id} notice {}", agent.name)),
                    first_wins: true,
                    knows_thread: true,
                    ..Options::default()
                };
                // Its sender may have no key here, and the task must still end.
                let sent = self.notice.take().map(|draft| send::send(&agent.project, draft, &options, now));
                self.warnings
                    .extend(sent.and_then(Result::err).map(|error| format!("{} was not told: {error}", agent.name)));
                Ok(())
            }
            Write::Remove => {
                changes::keep_baseline(self.tasks, self.task).and_then(|()| store::remove(&mail.path).map(drop))
            }
            Write::Archive => mail.archive().map(|path| self.moved_to = Some(path)),
            Write::Discard => intake::discard(agent, &mail.path).map(|path| self.moved_to = Some(path)),
        }
    }

    fn run_gate(&mut self, mail: &MessageFile) -> Result<()> {
        let agent = &self.tasks.agent;
        let request = Request {
            path: &mail.path,
            file: &mail.file,
            config: &self.tasks.config().0,
            receiver: &agent.name,
            agent: Some(agent),
            audit_dir: Some(&agent.audit_dir()),
            actuals: None,
            // The table runs the gate only for an agent that is free.
            busy_with: &|_| Ok(None),
            is_for_take: true,
        };
        self.detail = admit::judge(&request, mail.message.clone(), self.env, self.tasks.now)?.decision.detail;
        Ok(())
    }

    /// Any envelope but those of the worker's other runs is of a task that has stalled or waits at its checkpoint.
    fn retire_envelope(&mut self) -> Result<()> {
        let agent = &self.tasks.agent;
        let is_workers = self.lease.as_ref().is_some_and(|lease| lease.is_workers);
        for file in EnvelopeFile::all(agent)? {
            if is_workers && file.run().is_some_and(|id| agent.is_working_on(id)) {
                continue;
            }
            if let Ok(Some(Envelope { message_id, counters, .. })) = file.read()
                && !counters.files_touched.is_empty()
                && let Some(lease) =
                    self.tasks.leases.readable.iter().find(|it| it.is_task && it.message_id == message_id)
            {
                let mut lease = lease.clone();
                lease.files = counters.files_touched;
                lease.save(agent)?;
            }
            file.clear()?;
        }
        Ok(())
    }

    fn compile(&mut self, mail: &MessageFile) -> Result<()> {
        let (Some(scope), agent) = (self.scope.clone(), &self.tasks.agent) else { return Ok(()) };
        let task = compile::Task {
            agent,
            config: &self.tasks.config().0,
            path: &mail.path,
            message_id: self.task.id.clone(),
            message_sha256: mail.file.sha256(),
            scope,
            run: self.lease.as_ref().filter(|lease| lease.is_workers).map(|lease| RunId::of_task(&lease.message_id)),
            may_meet_another_hook: false,
        };
        let record = self.task.stored().map(|stored| &*stored.path);
        let enforcer = runtime::enforcement::detect(agent, self.env);
        let enforcement =
            task.compile(record, Existing::Refuse, enforcer, self.env, &mut self.warnings, self.tasks.now)?;
        self.has_envelope = matches!(enforcement, Enforcement::Envelope(_));
        match self.lease.as_ref().filter(|lease| !lease.files.is_empty()) {
            Some(lease) => state::count_files(agent, &self.task.id, &lease.files, u64::MAX, true).map(drop),
            None => Ok(()),
        }
    }

    /// A message that names no sender gets no reply, and still ends.
    fn send(&mut self, mail: &MessageFile, Reply { occasion, opener, body }: Reply) -> Result<()> {
        let draft = match mail.reply(opener, body, false) {
            Ok(draft) => draft,
            Err(error) => {
                self.warnings.push(error.message);
                return Ok(());
            }
        };
        let idempotency_key = Some(format!("task {} {occasion}", store::sha256(&mail.file.bytes)));
        let options =
            Options { idempotency_key, first_wins: true, create: true, knows_thread: true, ..Options::default() };
        let sent = send::send(&mail.owner.project, draft, &options, Time::now())?;
        self.reply_message_id = Some(sent.message_id);
        self.warnings.extend(sent.warnings);
        Ok(())
    }
}
