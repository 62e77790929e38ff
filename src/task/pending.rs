//! All that waits on a person, each with its reason in plain words.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{
    desk::{self, Desk},
    take,
};
use crate::{
    autonomy::{
        audit::record::Record,
        checkpoint::{FILES, MINUTES},
        explain::scope_in_words,
        lexicon::{self, Class, Declaration, Hit},
        reason::Reason,
        scope::Flag,
    },
    error::Result,
    mailbox::{
        find::{Folder, Mailboxes, MessageFile, Sieve},
        list,
    },
    name::{AgentName, ProjectName},
    proposal::{Status, queue},
    text::{self, shell_word},
    time::Time,
    word::{Word, words},
    workspace::{Agent, Project, config::VerifyMode},
};

words! {
    pub enum Kind { Task = "task", Checkpoint = "checkpoint", Held = "held", Proposal = "proposal" }
}

#[derive(Debug, Serialize)]
pub struct Item {
    pub kind: Kind,
    pub project: ProjectName,
    pub agent: Option<AgentName>,
    /// Null for held mail, as are `from` and `subject`.
    pub id: Option<String>,
    pub from: Option<String>,
    pub subject: Option<String>,
    pub path: Option<String>,
    pub reason_codes: Vec<String>,
    pub reason: String,
    /// What approving it would allow.
    pub scope: Option<String>,
    /// Set if it cannot be approved as it is, or if its text needs more than its profile declares.
    pub note: Option<String>,
    pub next: String,
}

impl Item {
    fn new(kind: Kind, project: &Project, (reason_codes, reason): (Vec<String>, String), next: String) -> Self {
        let (project, [id, from, subject, path, scope, note]) = (project.name.clone(), Default::default());
        Self { kind, project, agent: None, id, from, subject, path, reason_codes, reason, scope, note, next }
    }

    fn of_letter(kind: Kind, mail: &MessageFile, cause: (Vec<String>, String), next: String) -> Self {
        Self {
            agent: Some(mail.owner.name.clone()),
            id: Some(mail.id()),
            from: mail.message.sender().map(Into::into),
            subject: mail.message.subject().map(Into::into),
            path: Some(mail.path.to_string_lossy().into_owned()),
            ..Self::new(kind, &mail.owner.project, cause, next)
        }
    }
}

/// The command that clears a replay out of the inbox.
pub(super) fn dismissal(mail: &MessageFile) -> String {
    let path = shell_word(&mail.path.to_string_lossy()).into_owned();
    match mail.owner.archive().join(mail.name()).exists() {
        true => format!("mv -n {path} {}/", shell_word(&mail.owner.dead_letter().to_string_lossy())),
        false => format!("oacp archive {path} {}", mail.owner.flags()),
    }
}

/// How the work outgrew its scope.
pub(super) fn excess(record: &Record) -> String {
    let (checkpoint, scope) = (&record.result.threshold_checkpoint, record.scope_envelope.as_ref());
    let in_words = |field: &String| {
        let (name, expected, actual) = match (&**field, scope) {
            (FILES, Some(scope)) => ("files_touched", scope.expected_files_touched, &checkpoint.actual_files_touched),
            (MINUTES, Some(scope)) => ("minutes", scope.estimated_minutes, &checkpoint.actual_minutes),
            _ => return field.clone(),
        };
        format!("{name} expected {expected}, now {}", actual.get().unwrap_or_default())
    };
    text::list(checkpoint.breached_fields.iter().map(in_words))
}

/// The codes of a record's pause, and the same in plain words.
pub(super) fn cause(mail: &MessageFile, record: &Record) -> (Vec<String>, String) {
    if record.result.awaits_answer() {
        let reason = record.result.threshold_checkpoint.cause();
        return (vec![reason.to_string()], format!("{}: {}", reason.in_plain_words(), excess(record)));
    }
    let stray = (!mail.is_addressed_to_owner()).then_some("it is not addressed to this agent");
    let codes =
        record.reason_codes.iter().map(|code| Reason::parse(code).map_or(&**code, |reason| reason.in_plain_words()));
    (
        record.reason_codes.clone(),
        stray.into_iter().chain(codes).chain(record.detail.as_ref().map(String::as_str)).collect::<Vec<_>>().join("; "),
    )
}

fn needs(hit: &Hit) -> Option<Flag> {
    let flag = match (hit.category, hit.pattern) {
        (Class::Destructive, _) => Flag::Destructive,
        (_, "install dependency") => Flag::Dependencies,
        (_, "merge") => Flag::Merges,
        (Class::Sensitive, _) | (_, "rotate credentials") => Flag::AuthOrSecrets,
        _ => return None,
    };
    hit.demotion_basis.stops().then_some(flag)
}

/// Says so if the hook would deny what the task's text asks for.
pub(super) fn shortfall(mail: &MessageFile, record: &Record) -> Option<String> {
    let (message, scope) = (&mail.message, take::scope_of(mail, record)?);
    let hits =
        lexicon::scan(message.subject().unwrap_or_default(), message.body(), Declaration::Unusable).in_source_order();
    let needed: BTreeSet<_> = hits.iter().filter_map(needs).filter(|flag| !scope.has(*flag)).collect();
    let settings: Vec<_> = needed.iter().map(|flag| format!("{flag}=true")).collect();
    let advice = format!("to allow that, approve it with --set {}", settings.join(","));
    (!needed.is_empty()).then(|| format!("its text needs more than its profile declares; {advice}"))
}

fn of_agent(agent: &Agent, items: &mut Vec<Item>, now: Time) -> Result<()> {
    let (desk, post) = (Desk::read(agent)?, Mailboxes::of_agent(agent, now));
    for mail in &if desk.has_pauses() { post.messages(&[Folder::Inbox], &Sieve::OPEN)? } else { Vec::new() } {
        if let Some(why) = desk.lease(mail, now).and_then(|lease| lease.set_aside.clone()) {
            let next = dismissal(mail);
            items.push(Item::of_letter(Kind::Task, mail, (vec![Reason::MessageReplayed.to_string()], why), next));
        } else if let Some(record) =
            desk.newest(mail).map(|stored| &stored.record).filter(|record| desk::is_paused(record))
        {
            let kind = if record.result.awaits_answer() { Kind::Checkpoint } else { Kind::Task };
            let (id, flags) = (shell_word(&mail.id()).into_owned(), agent.flags());
            let (obstacle, next) = match kind {
                Kind::Task if mail.message.is_expired(now) => {
                    (Some("it has expired"), format!("oacp decline {id} {flags} --reason Expired"))
                }
                _ if desk.record(mail).is_none() => (
                    Some("the message or the policy has changed, so the gate must run again"),
                    format!("oacp take {id} {flags}"),
                ),
                _ => (None, format!("oacp approve {id} {flags}")),
            };
            items.push(Item {
                scope: take::scope_of(mail, record).as_ref().map(scope_in_words),
                note: obstacle.map(Into::into).or_else(|| shortfall(mail, record).filter(|_| kind == Kind::Task)),
                ..Item::of_letter(kind, mail, cause(mail, record), next)
            });
        }
    }
    if post.has_mode(VerifyMode::Enforce) {
        for row in list::inbox(agent, now)?.messages {
            items.extend(row.summary.held.map(|held| Item {
                agent: Some(agent.name.clone()),
                path: Some(row.path),
                ..Item::new(Kind::Held, &agent.project, (vec!["intake_rejected".into()], held.reason), held.remedy)
            }));
        }
    }
    Ok(())
}

/// What cannot be read is a warning, and hides nothing else.
pub fn list(projects: &[Project], warnings: &mut Vec<String>, now: Time) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for project in projects {
        for agent in project.agents()? {
            warnings.extend(of_agent(&agent, &mut items, now).err().map(|error| error.message));
        }
        for proposal in queue::list(std::slice::from_ref(project), warnings)? {
            if proposal.status == Status::Pending {
                let cause = (vec!["proposal_pending".into()], "an agent proposes this for shared memory".into());
                let item = Item::new(Kind::Proposal, project, cause, format!("oacp event show {}", proposal.id));
                let subject = proposal.event().ok().map(|event| event.title);
                items.push(Item { id: Some(proposal.id), subject, ..item });
            }
        }
    }
    Ok(items)
}
