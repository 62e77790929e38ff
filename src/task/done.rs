//! Ends the work on a message. Each step can be repeated, so a retry finishes what a crash left.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{desk, pending, take};
use crate::{
    autonomy::{
        audit::{
            file::Locked,
            finalize::{Ending, Update},
            record::{Field, Record, State},
            serving::Serving,
        },
        checkpoint::Actuals,
    },
    envelope::state::Envelope,
    error::{Result, fail},
    mailbox::{
        post::{Letter, Post, Tray},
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
    pub(super) fn new(letter: &Letter, state: State) -> Self {
        let (id, warnings) = (letter.id(), Vec::new());
        Self { id, state, reason: None, reply_message_id: None, audit_path: None, archive_path: None, warnings }
    }

    pub(super) fn replied(&mut self, sent: Sent) {
        (self.reply_message_id, self.warnings) = (Some(sent.message_id), sent.warnings);
    }
}

pub fn done(agent: &Agent, typed: &str, report: Report, env: &Env) -> Result<Finished> {
    let _lock = desk::lock(agent)?;
    let now = Time::now();
    let letter = Post::of_agent(agent, now).find(typed, Tray::RECEIVED)?;
    let mut finished = Finished::new(&letter, if report.failed { State::Error } else { State::Done });
    if desk::needs_gate(&letter) {
        let mut file = admitted(&letter)?;
        finished.audit_path = Some(file.path.clone());
        if !file.record.result.is_closed() {
            close(&letter, &mut file, &report, &mut finished, env, now)?;
        }
        let run = &file.record.result;
        if !run.is_closed() {
            return block(&letter, &file.record, finished);
        }
        finished.state = run.final_state.get().unwrap_or(finished.state);
        finished.reply_message_id = run.later.reply_message_id.clone().flatten();
    } else if let Some(body) = report.body {
        finished.replied(desk::tell_sender(&letter, "done", "Re", body)?);
    }
    finished.archive_path = Some(letter.archive()?);
    desk::clear(agent, &finished.id).map(|()| finished)
}

fn admitted(letter: &Letter) -> Result<Locked> {
    let id = letter.id();
    let refuse = |why: &str, hint: &str| Err(fail!("{id} {why}, so it cannot be done").hint(hint).refused());
    let Some(stored) = desk::latest_record(&letter.owner, &id)? else {
        return refuse("was never admitted", desk::unjudged_hint(letter, Time::now()));
    };
    let file = Locked::open(&stored.path)?;
    let policy = desk::policy_digest(&PolicyFile::of(&letter.owner, PolicyKind::Config).load());
    if !desk::speaks_for(&file.record, letter, &policy) {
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
    letter: &Letter,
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
    let envelope = Envelope::read(&letter.owner)?.filter(|envelope| envelope.message_id == finished.id);
    let counted = envelope.map(|envelope| envelope.counters.files_touched.len() as u64);
    let files = report.files_touched.max(counted).max(record.result.actual_files_touched.get());
    let actuals = Actuals {
        actual_files_touched: files.or(Some(0)),
        work_started_at_utc: record.result.work_started_at_utc.get().or(Some(now.whole_seconds())),
        ..Actuals::default()
    };
    record.scope_envelope = Field::maybe(take::scope_of(letter, record));
    let ending = Ending { serving: Serving::resolve(&letter.owner.name, None, None, env), ..Ending::default() };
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
        finished.replied(desk::tell_sender(letter, "done", opener, report.body.clone().unwrap_or(plain.into()))?);
        file.record.result.later.reply_message_id = Some(finished.reply_message_id.clone());
    }
    file.save()
}

/// The message stays in the inbox, and the agent is free to take another.
fn block(letter: &Letter, record: &Record, mut finished: Finished) -> Result<Finished> {
    let excess = pending::excess(record);
    let body = format!("Blocked: autonomy threshold exceeded — {excess}\n\nThe task waits for a person's answer.");
    let occasion = format!("blocked {excess}");
    finished.replied(desk::tell_sender(letter, &occasion, "Blocked", body)?);
    let leases = super::lease::Lease::all(&letter.owner)?;
    leases.iter().filter(|lease| lease.covers(letter)).try_for_each(|lease| lease.remove(&letter.owner))?;
    Ok(Finished { state: State::Paused, reason: Some(excess), ..finished })
}
