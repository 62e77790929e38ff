//! Picks the next message, admits it, and starts the work on it.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    desk::{self, Desk},
    lease::Lease,
    pending,
};
use crate::autonomy::field::Field;
use crate::{
    autonomy::{
        admit::{self, Request},
        audit::record::Verdict,
        audit::{
            file::Locked,
            record::{Record, Stored},
        },
        profile::Profile,
        reason::Reason,
        scope::Scope,
    },
    envelope::{
        compile::{Enforcement, Existing, Task},
        state,
    },
    error::{Error, ErrorKind, Result, fail},
    mailbox::{
        filter::{Filter, processing_order},
        find::{Folder, FullMessage, Mailboxes, MessageFile, Sieve},
    },
    text::shell_word,
    time::{Span, Time},
    word::{Word, words},
    workspace::{Agent, Env},
    yaml,
};

/// Added to twice the declared minutes, for a lease's default length.
const SLACK_MINUTES: u64 = 60;
const NO_PROFILE: &str = "approved_without_task_profile";

words! {
    pub enum Decision { Accepted = "auto_accepted", Approved = "approved", NotRequired = "not_required", Paused = "paused" }
}

pub struct Wish<'a> {
    /// One message, in place of the next that passes the filter.
    pub typed: Option<&'a str>,
    pub filter: Filter,
    pub ttl: Option<Span>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Taken {
    #[serde(flatten)]
    pub message: FullMessage,
    pub decision: Decision,
    pub reason_codes: Vec<String>,
    /// Why it is paused, in plain words.
    pub reason: Option<String>,
    /// What the task is held to. Null if nothing bounds it.
    pub scope: Option<Scope>,
    pub has_envelope: bool,
    pub audit_path: Option<PathBuf>,
    pub taken_until_utc: Option<Time>,
    pub next: String,
}

impl Taken {
    fn new(mail: &MessageFile, decision: Decision) -> Self {
        let id = shell_word(&mail.id()).into_owned();
        Self {
            message: mail.in_full(),
            decision,
            reason_codes: Vec::new(),
            reason: None,
            scope: None,
            has_envelope: false,
            audit_path: None,
            taken_until_utc: None,
            next: match decision {
                Decision::Paused => format!("oacp approve {id}"),
                Decision::NotRequired => format!("oacp done {id}"),
                _ => format!("oacp done {id} --body TEXT --files-touched N"),
            },
        }
    }

    fn paused(mail: &MessageFile, Stored { path, record }: &Stored) -> Self {
        let (reason_codes, reason) = pending::cause(mail, record);
        Self { reason_codes, reason: Some(reason), audit_path: Some(path.clone()), ..Self::new(mail, Decision::Paused) }
    }
}

struct Taking<'a> {
    desk: Desk,
    wish: &'a Wish<'a>,
    env: &'a Env,
    now: Time,
    warnings: &'a mut Vec<String>,
}

fn nothing(message: String) -> Error {
    Error::new(message).hint("`oacp inbox` shows what waits, and `oacp wait` blocks until mail comes").nothing()
}

pub fn take(agent: &Agent, wish: &Wish, env: &Env, warnings: &mut Vec<String>) -> Result<Taken> {
    let _lock = desk::lock(agent)?;
    let now = Time::now();
    for lease in
        Lease::all(agent)?.iter().filter(|lease| !lease.is_live(now) || !agent.inbox().join(&lease.file).exists())
    {
        desk::hand_back(agent, lease, now)?;
    }
    let (desk, post) = (Desk::read(agent)?, Mailboxes::of_agent(agent, now));
    let mut messages = post.messages(&[Folder::Inbox], &Sieve::OPEN)?;
    let active = desk.active_task(&messages, now)?;
    let mut taking = Taking { desk, wish, env, now, warnings };
    if let Some(typed) = wish.typed {
        return taking.attempt(&post.find(typed, Folder::RECEIVED)?, active.as_deref());
    }
    messages.retain(|mail| wish.filter.passes(&mail.summary(), mail.created()));
    messages.sort_by_cached_key(|mail| processing_order(&mail.summary()));
    let mut failure = None;
    for mail in &messages {
        match taking.attempt(mail, active.as_deref()) {
            Ok(taken) => return Ok(taken),
            Err(error) if error.kind == ErrorKind::Nothing => {}
            // One message that cannot be judged does not block the rest.
            Err(error) => {
                taking.warnings.push(format!("{} was passed over: {error}", mail.id()));
                failure = Some(error);
            }
        }
    }
    Err(failure.unwrap_or_else(|| match active {
        Some(id) => busy(agent, &id),
        None if messages.is_empty() => nothing(format!("there is nothing for {} to take", agent.name)),
        None => nothing(format!("there is nothing for {} to take", agent.name))
            .hint("its mail is paused, taken or expired; `oacp pending` shows what waits for a person"),
    }))
}

fn busy(agent: &Agent, id: &str) -> Error {
    nothing(format!("{} is still working on {id}", agent.name)).hint("end that with `oacp done` or `oacp release`")
}

impl Taking<'_> {
    /// A pause is told once, unless the message is asked for by name.
    fn attempt(&mut self, mail: &MessageFile, active: Option<&str>) -> Result<Taken> {
        let not_now = |why: &str| Err(nothing(format!("{} {why}", mail.id())));
        let by_name = self.wish.typed.is_some();
        match self.desk.lease(mail, self.now) {
            _ if mail.folder != Folder::Inbox => return not_now("is archived"),
            _ if !mail.message.is_whole() => return not_now("lacks one of from, type, subject and body"),
            _ if mail.message.is_expired(self.now) => return not_now("has expired"),
            Some(Lease { set_aside: Some(why), .. }) if by_name => return Ok(set_aside(mail, why.clone())),
            Some(_) => return not_now("is already taken"),
            None if !desk::needs_gate(mail) => {
                let lease = self.lease(mail, false, None)?;
                return self.give(&lease, Ok(Taken::new(mail, Decision::NotRequired)));
            }
            None => {}
        }
        let known = self.desk.record(mail).cloned();
        if let Some(Stored { record, .. }) = &known {
            // A repository that was not ready may be by now, so that pause is judged again.
            let may_pass = record.reason_codes == [Reason::WorkspaceCheck.as_str()] && !record.is_admitted();
            match &known {
                Some(stored) if desk::is_paused(record) && !may_pass && by_name => {
                    return Ok(Taken::paused(mail, stored));
                }
                _ if desk::is_paused(record) && !may_pass => return not_now("waits for a person"),
                _ if !desk::is_paused(record) && !record.is_admitted() => return not_now("was declined"),
                _ => {}
            }
        }
        if let Some(id) = active {
            return Err(busy(&self.desk.agent, id));
        }
        // No task is active, so any envelope is of work that is over and waits at its checkpoint.
        state::clear(&self.desk.agent)?;
        if let Some(admitted) = known.as_ref().filter(|stored| stored.record.is_admitted()) {
            return self.start(mail, &admitted.path);
        }
        let Desk { agent, config, .. } = &self.desk;
        let request = Request {
            path: &mail.path,
            file: &mail.file,
            config,
            receiver: &agent.name,
            agent: Some(agent),
            audit_dir: Some(&agent.audit_dir()),
            actuals: None,
            checks_address: true,
        };
        let judged = admit::judge(&request, mail.message.clone(), self.env, self.now)?;
        if let (Verdict::Accepted, Some(path)) = (judged.decision.decision, &judged.filed.audit_path) {
            return self.start(mail, path);
        }
        let recorded = desk::latest_record(agent, &mail.id())?;
        let is_new = |record: &Record| record.message_sha256 == Some(mail.file.sha256()) && !record.result.is_closed();
        match recorded.filter(|stored| is_new(&stored.record) && desk::is_paused(&stored.record)) {
            Some(_) if known.is_some() && !by_name => not_now("waits for a person"),
            Some(stored) => Ok(Taken::paused(mail, &stored)),
            None => {
                let detail = judged.decision.detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
                let why = format!("{}{detail}", Reason::MessageReplayed.in_plain_words());
                let mut lease = Lease::on(mail, false, self.now);
                lease.set_aside = Some(why.clone());
                lease.start(agent).and_then(|()| lease.give(agent)).map(|()| set_aside(mail, why))
            }
        }
    }

    fn lease(&self, mail: &MessageFile, is_task: bool, scope: Option<&Scope>) -> Result<Lease> {
        let declared = scope.map_or(if is_task { 90 } else { 0 }, |scope| scope.estimated_minutes.min(100_000));
        let ttl = self.wish.ttl.map_or_else(|| format!("{}m", 2 * declared + SLACK_MINUTES).parse(), Ok)?;
        let lease = Lease::on(mail, is_task, self.now + ttl);
        lease.start(&self.desk.agent).map(|()| lease)
    }

    /// The lease comes first, so that whatever a crash leaves behind is undone by the next command.
    fn start(&mut self, mail: &MessageFile, record: &Path) -> Result<Taken> {
        let file = Locked::open(record)?;
        let scope = scope_of(mail, &file.record);
        let lease = self.lease(mail, true, scope.as_ref())?;
        let taken = self.begin(mail, file, scope);
        self.give(&lease, taken)
    }

    fn give(&self, lease: &Lease, taken: Result<Taken>) -> Result<Taken> {
        let taken = taken.and_then(|taken| lease.give(&self.desk.agent).map(|()| taken));
        if taken.is_err() {
            desk::hand_back(&self.desk.agent, lease, self.now)?;
        }
        taken.map(|taken| Taken { taken_until_utc: Some(lease.expires_at_utc), ..taken })
    }

    fn begin(&mut self, mail: &MessageFile, mut file: Locked, scope: Option<Scope>) -> Result<Taken> {
        let record = &mut file.record;
        if !record.is_admitted() || record.result.is_closed() {
            return Err(fail!("{} changed just now", file.path.display()).hint("run the command again"));
        }
        record.scope_envelope = Field::maybe(scope.clone());
        let run = &mut record.result;
        run.work_started_at_utc = run.work_started_at_utc.get().unwrap_or(self.now.whole_seconds()).into();
        if let Some(auth) = mail.auth.as_ref().filter(|_| run.later.message_auth.is_null()) {
            run.later.message_auth = yaml::value(auth);
        }
        if scope.is_none() {
            run.later.envelope_enforcement_reason = Some(NO_PROFILE.into());
        }
        let decision = if record.was_auto_accepted() { Decision::Accepted } else { Decision::Approved };
        let (reason_codes, path) = (record.reason_codes.clone(), file.path.clone());
        file.save()?;
        drop(file);
        let compile = |scope: Scope| {
            let Desk { agent, config, .. } = &self.desk;
            let (message_id, message_sha256) = (mail.id(), mail.file.sha256());
            let task = Task { agent, config, path: &mail.path, message_id, message_sha256, scope };
            task.compile(Some(&path), Existing::Refuse, self.env, self.warnings, self.now)
        };
        let has_envelope = matches!(scope.clone().map(compile).transpose()?, Some(Enforcement::Envelope(_)));
        Ok(Taken { reason_codes, scope, has_envelope, audit_path: Some(path), ..Taken::new(mail, decision) })
    }
}

fn set_aside(mail: &MessageFile, why: String) -> Taken {
    Taken {
        reason_codes: vec![Reason::MessageReplayed.to_string()],
        reason: Some(why),
        next: pending::dismissal(mail),
        ..Taken::new(mail, Decision::Paused)
    }
}

/// What bounds an admitted task. A person who approved one with no profile, and set none, is its only bound.
pub(super) fn scope_of(mail: &MessageFile, record: &Record) -> Option<Scope> {
    let declared = || Profile::find(mail.message.body()).ok()??.scope().ok();
    let was_set = !record.result.human_outcome.modification["task_profile"].is_null();
    let recorded = record.scope_envelope.as_ref().filter(|_| record.was_auto_accepted() || was_set);
    recorded.cloned().or_else(declared)
}
