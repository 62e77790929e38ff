//! A task's state in plain words: why it waits, what to run next, and why an event was refused.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::{load::Task, scope};
use crate::{
    base::{
        error::fail,
        store,
        text::{self, shell_word},
        word::Word,
    },
    fleet::lifecycle::{InboxEvent, Pause, Refusal, State, TaskError},
    guard::{
        autonomy::{
            audit::record::Record,
            checkpoint::{FILES, MINUTES, flag_in},
            reason::Reason,
        },
        envelope::paths,
    },
    protocol::{
        lease::{Awaited, ForgeHold},
        profile::Profile,
        scope::{Flag, Scope},
    },
};

/// The code of a task that waits for the base branch to be mended.
pub const BASE_FAILS: &str = "base_check_failed";

/// Why a task waits for a person.
pub struct Cause {
    pub codes: Vec<String>,
    pub reason: String,
    /// What approving it would allow.
    pub scope: Option<Scope>,
    /// What stands in the way of a plain approval.
    pub note: Option<String>,
    /// The command that moves it on, without the flags that name its agent.
    pub next: String,
    pub arguments: String,
}

/// How the work outgrew its scope.
pub fn excess(record: &Record) -> String {
    let (checkpoint, scope) = (&record.result.threshold_checkpoint, record.scope_envelope.as_ref());
    let in_words = |field: &String| {
        let (name, expected, actual) = match (&**field, scope) {
            (FILES, Some(scope)) => ("files_touched", scope.expected_files_touched, &checkpoint.actual_files_touched),
            (MINUTES, Some(scope)) => ("minutes", scope.estimated_minutes, &checkpoint.actual_minutes),
            _ => return flag_in(field).map_or(field.clone(), |flag| format!("{flag} is not declared")),
        };
        format!("{name} expected {expected}, now {}", actual.get().unwrap_or_default())
    };
    let some = |files: &[&String]| text::list(files.iter().take(12)) + if files.len() > 12 { ", …" } else { "" };
    let files: Vec<_> = record.result.later.files.as_ref().into_iter().flatten().collect();
    let mut words = text::list(checkpoint.breached_fields.iter().map(in_words));
    if !record.result.later.files.is_null() && checkpoint.breached_fields != [MINUTES] {
        words += &format!(" ({})", some(&files));
    }
    // An approval covers these too, so no overrun and no long list may hide them.
    let kinds =
        [(Flag::AuthOrSecrets, paths::is_secret_name as fn(&Path) -> bool), (Flag::Dependencies, paths::is_manifest)];
    for (flag, is_it) in kinds.into_iter().filter(|(flag, _)| scope.is_some_and(|scope| !scope.has(*flag))) {
        let risky: Vec<_> = files.iter().copied().filter(|name| is_it(name.as_ref())).collect();
        let is_shown = files.len() <= 12 && checkpoint.breached_fields.iter().any(|field| flag_in(field) == Some(flag));
        if !risky.is_empty() && !is_shown {
            words += &format!("; it changed {}, without {flag}", some(&risky));
        }
    }
    words
}

pub fn shortfall_note(settings: &str) -> String {
    format!("its text needs more than its profile declares; to allow that, approve it with --set {settings}")
}

fn note_of(hold: ForgeHold) -> &'static str {
    match hold {
        ForgeHold::Publication => {
            "that pushes these very commits; to have them mended instead, first use `oacp task tell`, or rewrite them in its worktree"
        }
        ForgeHold::Rounds => {
            "that allows one more round; or see to it on the forge, by merging or closing its pull request"
        }
        ForgeHold::Rejected => "that takes those changes out of it, and checks it again; `oacp task cancel` ends it",
        ForgeHold::Astray => "that opens a new pull request; `oacp task cancel` ends it",
    }
}

impl Task {
    /// The task as one word of a command. Its path stands in where its id could be another's, or a flag.
    pub fn word(&self) -> String {
        let needs_path = self.id.starts_with('-') || matches!(self.state, State::Paused(Pause::Replay | Pause::Held));
        shell_word(&if needs_path { self.mail.path.to_string_lossy() } else { self.id.as_str().into() }).into_owned()
    }

    /// Stands for all that a person would be approving.
    pub fn digest(&self) -> String {
        let (bytes, awaited) = (self.mail.file.sha256(), self.lease.as_ref().map(|lease| &lease.waits_for));
        self.cause().map_or(bytes.clone(), |cause| {
            store::sha256(json!([bytes, cause.reason, cause.scope, awaited]).to_string().as_bytes())
        })
    }

    /// Stands for this one pause. The same question, asked again after another run, has another.
    pub fn pause_token(&self) -> String {
        let since = self.lease.as_ref().map(|lease| (lease.expires_at_utc, lease.allowed_calls.len()));
        store::sha256(json!([self.digest(), since]).to_string().as_bytes())
    }

    fn gate_cause(&self) -> (Vec<String>, String) {
        let Some(record) = self.record() else {
            return (vec![Reason::MessageExpired.to_string()], "it has expired".into());
        };
        let stray = (!self.mail.is_addressed_to_owner()).then_some("it is not addressed to this agent");
        let codes = record.reason_codes.iter().filter(|_| !record.was_auto_accepted());
        let words = codes.map(|code| Reason::parse(code).map_or(&**code, |reason| reason.in_plain_words()));
        let words: Vec<_> = stray.into_iter().chain(words).chain(record.detail.as_ref().map(String::as_str)).collect();
        let is_judged = !matches!(self.state, State::Paused(Pause::Outdated));
        let quoted =
            Some(scope::stopping_words(&self.mail.message, record)).filter(|quotes| is_judged && !quotes.is_empty());
        let quoted = quoted.map(|quotes| format!("; it says {}", text::list(quotes))).unwrap_or_default();
        match words.is_empty() {
            true => (vec![Reason::MessageExpired.to_string()], "it has expired".into()),
            false => (record.reason_codes.clone(), words.join("; ") + &quoted),
        }
    }

    /// `None` unless it waits for a person.
    pub fn cause(&self) -> Option<Cause> {
        // At the gate the record is of these very bytes, which spares parsing the profile again.
        let judged = self.record().filter(|_| self.state == State::Paused(Pause::Gate));
        let declared = judged.and_then(|record| Profile::deserialize(&record.task_profile).ok()?.scope().ok());
        let scope = declared.or_else(|| scope::of(&self.mail.message, self.record()?));
        let cause = |(codes, reason), command: &str, arguments: &str| Cause {
            codes,
            reason,
            scope: scope.clone(),
            note: None,
            next: format!("oacp {command} {}", self.word()),
            arguments: arguments.into(),
        };
        let coded = |code: &str, reason: String| (vec![code.into()], reason);
        let noted = |note: &str, cause| Cause { note: Some(note.into()), ..cause };
        let pause = match self.state {
            State::Paused(pause) => pause,
            State::Stalled => {
                let since =
                    self.lease.as_ref().map(|lease| format!(" at {}", lease.expires_at_utc)).unwrap_or_default();
                let stalled = cause(coded("lease_expired", format!("its lease ran out{since}")), "release", "");
                return Some(noted(
                    "the agent's next `oacp take` goes on with it, and its minutes still count",
                    stalled,
                ));
            }
            _ => return None,
        };
        Some(match pause {
            Pause::Gate | Pause::Workspace => {
                match scope.as_ref().and_then(|it| scope::shortfall(self.record()?, it)) {
                    Some(settings) => noted(
                        &shortfall_note(&settings),
                        cause(self.gate_cause(), "approve", &format!(" --set {settings}")),
                    ),
                    None => cause(self.gate_cause(), "approve", ""),
                }
            }
            Pause::Outdated => noted(
                "the message or the policy has changed, so the gate must run again",
                cause(self.gate_cause(), "take", ""),
            ),
            Pause::Expired { .. } => noted("it has expired", cause(self.gate_cause(), "decline", " --reason Expired")),
            Pause::Checkpoint { .. } => {
                let record = self.record()?;
                let reason = record.result.threshold_checkpoint.cause();
                cause(coded(reason.as_str(), format!("{}: {}", reason.in_plain_words(), excess(record))), "approve", "")
            }
            Pause::Asked => match self.lease.as_ref()?.waits_for.as_ref()? {
                Awaited::Answer { question, settings, .. } => {
                    let arguments =
                        if settings.is_empty() { String::new() } else { format!(" --set {}", settings.join(",")) };
                    noted(
                        "it then goes on where it was; --note gives it your answer",
                        cause(coded("run_needs_answer", question.clone()), "approve", &arguments),
                    )
                }
                Awaited::Protected { changes, .. } => noted(
                    "that allows these very changes; or undo them in its worktree first, or end it with `oacp task cancel`",
                    cause(coded("protected_change", changes.clone()), "approve", ""),
                ),
                Awaited::Policy { question, .. } => noted(
                    "that lets it end with the work that it has; `oacp task cancel` ends it unmerged",
                    cause(coded("policy_changed", question.clone()), "approve", ""),
                ),
                Awaited::GreenBase => noted(
                    "it goes on by itself once that is mended; approving has its agent mend it",
                    cause(
                        coded(BASE_FAILS, "its check fails, and so does that of the base branch".into()),
                        "approve",
                        "",
                    ),
                ),
                Awaited::AnotherRound => noted(
                    "that allows another round; `oacp review approve` accepts the work as it is, and `oacp task cancel` ends it",
                    cause(
                        coded("max_rounds_exceeded", "its last round of review still asks for changes".into()),
                        "approve",
                        "",
                    ),
                ),
                Awaited::Reviewer => noted(
                    "that accepts the work; `oacp review request --to` asks another agent, and a pool as project.reviewer avoids this",
                    cause(
                        coded("review_without_reviewer", "its only reviewer is its author".into()),
                        "review approve",
                        "",
                    ),
                ),
                Awaited::Forge { hold, question, .. } => {
                    noted(note_of(*hold), cause(coded(hold.as_str(), question.clone()), "approve", ""))
                }
                Awaited::Proposal | Awaited::Merge => return None,
                Awaited::Verdict | Awaited::Review => noted(
                    "that asks again; `oacp review approve` or `oacp review changes` gives your own verdict",
                    cause(
                        coded("review_without_verdict", "its review ended with no verdict".into()),
                        "review request",
                        "",
                    ),
                ),
            },
            Pause::Replay | Pause::Edited => {
                let why = self.lease.as_ref().and_then(|lease| lease.set_aside.clone());
                let why = why.unwrap_or_else(|| Reason::MessageReplayed.in_plain_words().into());
                let why = coded(Reason::MessageReplayed.as_str(), why);
                let can_archive = pause == Pause::Replay && !self.mail.owner.archive().join(self.mail.name()).exists();
                let cause =
                    if can_archive { cause(why, "archive", "") } else { cause(why, "decline", " --reason Replay") };
                Cause { scope: None, ..cause }
            }
            Pause::Damaged => noted(
                "restore the record if you can; else decline the task, so that its sender can send it again",
                cause(
                    coded("record_damaged", format!("its record cannot be read: {}", self.record.as_ref().err()?)),
                    "decline",
                    " --reason Damaged",
                ),
            ),
            Pause::Held => {
                cause(coded("intake_rejected", "it is held as unverified".into()), "decline", " --reason Held")
            }
        })
    }

    /// The error for an event that the table refused.
    pub fn refusal(&self, event: InboxEvent, refusal: Refusal) -> TaskError {
        let id = &self.id;
        let word = self.word();
        let cause = self.cause();
        let next = cause.as_ref().map(|cause| format!("a person can run `{}{}`", cause.next, cause.arguments));
        let (usual_why, usual_hint) = refusal.in_words();
        let why = match (refusal, &cause) {
            (Refusal::Finished, _) => format!("{usual_why}; do not do it again, but close it with `oacp done {word}`"),
            (Refusal::Unjudged, _) if self.state != State::Unjudged => "was never admitted".into(),
            (Refusal::NotAdmitted, Some(cause)) => format!("{usual_why}: {}", cause.reason),
            (Refusal::Ended, _) => format!("was {}", self.state.status()),
            _ => usual_why.into(),
        };
        let hint = match refusal {
            Refusal::Paused | Refusal::NotAdmitted => next.unwrap_or(usual_hint.into()),
            Refusal::Unjudged if self.state != State::Unjudged => {
                "it has expired, so put it away with `oacp archive`".into()
            }
            Refusal::HasOpenRecord => {
                format!("a person can end it with `oacp decline {word} --reason TEXT`, and its agent with `oacp done`")
            }
            _ => usual_hint.into(),
        };
        let error = fail!("{id} {why}").hint(hint);
        let error = match (event, refusal) {
            (InboxEvent::Take { .. }, _) => error.nothing(),
            (_, Refusal::Archived) => error,
            _ => error.refused(),
        };
        TaskError::Refused(refusal, error)
    }
}
