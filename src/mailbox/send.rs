//! Sending: check the names, settle the thread, render, validate, sign, then deliver.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    deliver::{self, Journal, Outgoing},
    intake::{Intake, Received, message_files},
};
use crate::{
    error::{Error, Result, fail},
    message::{self, Draft, Kind, Message, Priority, Times},
    name::{AgentName, Kid},
    signing::{
        PrivateKey,
        jws::{self, PolicyKind, Purpose},
        keystore,
    },
    store::{self, Counter},
    time::Time,
    trust::policy::PolicyFile,
    workspace::{Agent, Project, config::VerifyMode, scaffold, status},
};

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Sign even if the sender's config does not ask for it.
    pub sign: bool,
    /// Add a recipient that the project does not have.
    pub create: bool,
    pub dry_run: bool,
    pub idempotency_key: Option<String>,
    /// If the key was used for other content, finish that send in place of refusing.
    pub first_wins: bool,
    /// Warn if the parent cannot be found, and start a conversation in that case.
    pub expects_parent: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Recipients {
    One(AgentName),
    Many(Vec<AgentName>),
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Sent {
    pub message_id: String,
    pub from: AgentName,
    pub to: Recipients,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub priority: Priority,
    pub subject: String,
    pub created_at_utc: Time,
    pub conversation_id: Option<String>,
    pub dry_run: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub signed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kids: Vec<Kid>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inbox_path: Option<PathBuf>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inbox_paths: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outbox_path: Option<PathBuf>,
    /// The message itself, on a dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yaml: Option<String>,
}

pub fn send(project: &Project, mut draft: Draft, options: &Options, now: Time) -> Result<Sent> {
    let mut seen = std::collections::HashSet::new();
    draft.to.retain(|name| seen.insert(name.clone()));
    let sender = project.agent(draft.from.clone());
    let recipients =
        draft.to.iter().map(|name| recipient(project, name, &draft.from, options)).collect::<Result<Vec<_>>>()?;
    let identifiers = draft.identify(now, rand::random());
    validate(&draft.render(&identifiers))?;

    let keys = keys_of(&sender, options.sign)?;
    let mut journal = options
        .idempotency_key
        .as_deref()
        .filter(|_| !options.dry_run)
        .map(|key| Journal::open(&sender, key, &draft, options.first_wins))
        .transpose()?;
    let mut warnings = Vec::new();
    if draft.body.contains("oacp-guardrails\r") {
        warnings.push("the guardrails fence has CRLF line ends, so the gate will scan what is in it; use LF".into());
    }
    let outgoing = match journal.as_ref().and_then(Journal::earlier) {
        Some(outgoing) => outgoing,
        None => {
            draft.conversation_id = conversation(&sender, &draft, options, &mut warnings, now)?;
            let text = draft.render(&identifiers);
            let text = if keys.is_empty() { text } else { jws::sign(&text, &keys, Purpose::Message) };
            let kids = keys.iter().map(|key| key.kid.clone()).collect();
            Outgoing { identifiers, conversation_id: draft.conversation_id.clone(), kids, text }
        }
    };
    if outgoing.text.len() as u64 > store::MAX_FILE_BYTES {
        return Err(fail!("the message would be larger than the limit of 1 MiB")
            .hint("put the long text in a file, and send its path"));
    }
    warnings.extend(recipients.iter().flat_map(|recipient| cautions(recipient, &outgoing, now)));
    if !options.dry_run {
        recipients
            .iter()
            .filter(|agent| !agent.root.exists())
            .try_for_each(|agent| scaffold::add_agent(agent, None, now).map(drop))?;
        deliver::deliver(&outgoing, &sender, &recipients, journal.as_mut())?;
    }
    Ok(report(draft, outgoing, &sender, &recipients, warnings, options.dry_run))
}

fn recipient(project: &Project, name: &AgentName, sender: &AgentName, options: &Options) -> Result<Agent> {
    let agent = project.agent(name.clone());
    if options.create || name == sender {
        return Ok(agent);
    }
    agent.existing().map_err(|error| Error { hint: error.hint.map(|hint| hint + ", or pass --create"), ..error })
}

fn validate(text: &str) -> Result<()> {
    let problems =
        Message::parse(text.as_bytes()).map_or_else(|problem| vec![problem], |message| message.problems(Times::Strict));
    if problems.is_empty() {
        return Ok(());
    }
    Err(fail!(
        "nothing was sent: {}",
        problems.into_iter().map(|problem| problem.message).collect::<Vec<_>>().join("; ")
    ))
}

/// The keys to sign with; none for an unsigned message. A config in doubt stops the send.
fn keys_of(sender: &Agent, sign: bool) -> Result<Vec<PrivateKey>> {
    let loaded = PolicyFile::of(sender, PolicyKind::Config).load();
    let sending = loaded.config()?.signing().sending.map_err(|problem| loaded.fault(&problem))?;
    if sign || sending.sign_messages {
        keystore::signing_keys(sender.home(), &sender.name, sending.kid.as_ref())
    } else {
        Ok(Vec::new())
    }
}

/// The conversation that was named, else the parent's, else a new one.
fn conversation(
    sender: &Agent,
    draft: &Draft,
    options: &Options,
    warnings: &mut Vec<String>,
    now: Time,
) -> Result<Option<String>> {
    if draft.conversation_id.is_some() {
        return Ok(draft.conversation_id.clone());
    }
    if let Some(id) = &draft.parent_message_id {
        let parent = find_parent(sender, id, now)?;
        if let Some(conversation) =
            parent.as_ref().and_then(Message::conversation_id).filter(|id| message::is_conversation_id(id))
        {
            return Ok(Some(conversation.into()));
        }
        if !options.expects_parent {
            return Ok(None);
        }
        if parent.is_none() {
            let id = id.replace(['{', '}'], "");
            warnings.push(format!(
                "the parent {id} is not among the readable mail of {}, so this starts a new conversation",
                sender.name
            ));
        }
    }
    let floor = message::conversation_floor(now);
    let count = if options.dry_run { floor } else { Counter(sender.conversation_counter()).next(floor)? };
    Ok(Some(message::conversation_id(&sender.name, count)))
}

/// Looks in the inbox before the archive, the direction in which a message moves.
fn find_parent(agent: &Agent, id: &str, now: Time) -> Result<Option<Message>> {
    let intake = Intake::open(agent, now);
    let read = |path: &Path, is_own: bool| {
        let bytes = store::read(path).ok()??.bytes;
        let message = if is_own { Message::parse(&bytes).ok() } else { intake.judge(&bytes).message().cloned() };
        message.filter(|message| message.id() == Some(id))
    };
    // A file's name nearly always starts with the time in its id, so those files go first.
    let stamp = id.split('-').nth(1).unwrap_or(id);
    for likely in [true, false] {
        for (folder, is_own) in [(agent.inbox(), false), (agent.archive(), false), (agent.outbox(), true)] {
            let files = message_files(&folder)?;
            let mut candidates = files.iter().rev().filter(|file| file.name.starts_with(stamp) == likely);
            if let Some(parent) = candidates.find_map(|file| read(&file.path(&folder), is_own)) {
                return Ok(Some(parent));
            }
        }
    }
    Ok(None)
}

/// Why the recipient may not see the message soon. Scripts find the JSON by its braces, so
/// these have none.
fn cautions(recipient: &Agent, outgoing: &Outgoing, now: Time) -> Vec<String> {
    let name = &recipient.name;
    let mut cautions = Vec::new();
    if status::is_offline(recipient) {
        cautions.push(format!("{name} says that it is offline; the message will wait in its inbox"));
    }
    let intake = Intake::open(recipient, now);
    if intake.mode == VerifyMode::Enforce
        && !outgoing.text.is_empty()
        && let Received::Held(hold) = intake.judge(outgoing.text.as_bytes())
    {
        cautions.push(
            format!("{name} will hold this message, because {}; {}", hold.reason, hold.remedy).replace(['{', '}'], ""),
        );
    }
    cautions
}

fn report(
    draft: Draft,
    outgoing: Outgoing,
    sender: &Agent,
    recipients: &[Agent],
    warnings: Vec<String>,
    dry_run: bool,
) -> Sent {
    let Outgoing { identifiers, conversation_id, kids, text } = outgoing;
    let copy_in = |folder: PathBuf| (!dry_run).then(|| folder.join(&identifiers.file_name));
    let mut inbox_paths: Vec<_> = recipients.iter().filter_map(|recipient| copy_in(recipient.inbox())).collect();
    let (to, inbox_path) = match draft.to.as_slice() {
        [one] => (Recipients::One(one.clone()), inbox_paths.pop()),
        _ => (Recipients::Many(draft.to), None),
    };
    Sent {
        outbox_path: copy_in(sender.outbox()),
        message_id: identifiers.id,
        from: draft.from,
        to,
        kind: draft.kind,
        priority: draft.priority,
        subject: draft.subject,
        created_at_utc: identifiers.created,
        conversation_id,
        dry_run,
        signed: !kids.is_empty(),
        kids,
        warnings,
        inbox_path,
        inbox_paths,
        yaml: dry_run.then_some(text),
    }
}
