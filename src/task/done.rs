//! Ends the work on a message. Each step can be repeated, so a retry finishes what a crash left.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{desk, pending, take};
use crate::autonomy::field::Field;
use crate::{
    autonomy::{
        audit::{
            file::Locked,
            finalize::{Ending, Update},
            model::ModelInfo,
            record::{Record, State},
        },
        checkpoint::Actuals,
    },
    envelope::state::Envelope,
    error::{Result, fail},
    mailbox::{
        find::{Folder, Mailboxes, MessageFile},
        send::Sent,
    },
    signing::jws::PolicyKind,
    time::Time,
    trust::policy::PolicyFile,
    workspace::{Agent, Env},
};

pub struct Report {
    pub body: Option<String>,
    pub files_touched: Option<u64>,
    pub failed: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finished {
    pub id: String,
    /// `done`, `error`, or `paused` at the checkpoint.
    pub state: State,
    pub reason: Option<String>,
    pub reply_message_id: Option<String>,
    pub audit_path: Option<PathBuf>,
    pub archive_path: Option<PathBuf>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Finished {
    pub(super) fn new(mail: &MessageFile, state: State) -> Self {
        let (id, warnings) = (mail.id(), Vec::new());
        Self { id, state, reason: None, reply_message_id: None, audit_path: None, archive_path: None, warnings }
    }

    pub(super) fn replied(&mut self, sent: Sent) {
        (self.reply_message_id, self.warnings) = (Some(sent.message_id), sent.warnings);
    }
}

pub fn done(agent: &Agent, typed: &str, report: Report, env: &Env) -> Result<Finished> {
    let _lock = desk::lock(agent)?;
    let now = Time::now();
    let mail = Mailboxes::of_agent(agent, now).find(typed, Folder::RECEIVED)?;
    let mut finished = Finished::new(&mail, if report.failed { State::Error } else { State::Done });
    if desk::needs_gate(&mail) {
        let mut file = admitted(&mail)?;
        finished.audit_path = Some(file.path.clone());
        if !file.record.result.is_closed() {
            close(&mail, &mut file, &report, &mut finished, env, now)?;
        }
        let run = &file.record.result;
        if !run.is_closed() {
            return block(&mail, &file.record, finished);
        }
        finished.state = run.final_state.get().unwrap_or(finished.state);
        finished.reply_message_id = run.later.reply_message_id.clone().flatten();
    } else if let Some(body) = report.body {
        finished.replied(desk::tell_sender(&mail, "done", "Re", body)?);
    }
    finished.archive_path = Some(mail.archive()?);
    desk::clear(agent, &finished.id).map(|()| finished)
}

fn admitted(mail: &MessageFile) -> Result<Locked> {
    let id = mail.id();
    let refuse = |why: &str, hint: &str| Err(fail!("{id} {why}, so it cannot be done").hint(hint).refused());
    let Some(stored) = desk::latest_record(&mail.owner, &id)? else {
        return refuse("was never admitted", desk::unjudged_hint(mail, Time::now()));
    };
    let file = Locked::open(&stored.path)?;
    let policy = desk::policy_digest(&PolicyFile::of(&mail.owner, PolicyKind::Config).load());
    if !desk::speaks_for(&file.record, mail, &policy) {
        refuse(
            "or its receiver's policy has changed since it was judged",
            "`oacp release` it, and `oacp take` runs the gate again",
        )
    } else if !file.record.is_admitted() {
        refuse("was never admitted", "a person must `oacp approve` it, and then it can be taken")
    } else {
        Ok(file)
    }
}

/// Closes the record, or pauses it. The reply goes first: a retry does not send a second, and a
/// closed record then always has its reply.
fn close(
    mail: &MessageFile,
    file: &mut Locked,
    report: &Report,
    finished: &mut Finished,
    env: &Env,
    now: Time,
) -> Result<()> {
    let record = &mut file.record;
    if record.result.awaits_answer() {
        return Ok(());
    }
    let envelope = Envelope::read(&mail.owner)?.filter(|envelope| envelope.message_id == finished.id);
    let counted = envelope.map(|envelope| envelope.counters.files_touched.len() as u64);
    let files = report.files_touched.max(counted).max(record.result.actual_files_touched.get());
    let actuals = Actuals {
        actual_files_touched: files.or(Some(0)),
        work_started_at_utc: record.result.work_started_at_utc.get().or(Some(now.whole_seconds())),
        ..Actuals::default()
    };
    record.scope_envelope = Field::maybe(take::scope_of(mail, record));
    let ending = Ending { model: ModelInfo::resolve(&mail.owner.name, None, None, env), ..Ending::default() };
    let checkpoint = &record.result.threshold_checkpoint;
    let has_grown = checkpoint.breached && files > checkpoint.actual_files_touched.get();
    let update = Update { record, actuals, policy: None, now };
    let paused = match () {
        () if report.failed => update.error(&ending).map(|()| false),
        () if has_grown => update.done_again(&ending),
        () => update.done(&ending),
    }?;
    if !paused {
        let (opener, plain) = if report.failed { ("Failed", "This could not be done.") } else { ("Re", "Done.") };
        finished.replied(desk::tell_sender(mail, "done", opener, report.body.clone().unwrap_or(plain.into()))?);
        file.record.result.later.reply_message_id = Some(finished.reply_message_id.clone());
    }
    file.save()
}

/// The message stays in the inbox, and the agent is free to take another.
fn block(mail: &MessageFile, record: &Record, mut finished: Finished) -> Result<Finished> {
    let excess = pending::excess(record);
    let body = format!("Blocked: autonomy threshold exceeded — {excess}\n\nThe task waits for a person's answer.");
    let occasion = format!("blocked {excess}");
    finished.replied(desk::tell_sender(mail, &occasion, "Blocked", body)?);
    let leases = super::lease::Lease::all(&mail.owner)?;
    leases.iter().filter(|lease| lease.covers(mail)).try_for_each(|lease| lease.remove(&mail.owner))?;
    Ok(Finished { state: State::Paused, reason: Some(excess), ..finished })
}
