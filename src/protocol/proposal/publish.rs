//! What an approved event becomes in org memory, as far as its privacy allows.

use std::path::PathBuf;

use super::{
    event::{Event, Kind, Redaction, Write},
    stored::{Decision, Proposal},
};
use crate::{
    base::{
        error::{Result, fail},
        store::{self, Access, Staged},
        text,
        time::Time,
    },
    protocol::{
        mailbox::send,
        memory::org::{self, EventType},
        message::{self, Draft},
        workspace::{Home, Project},
    },
};

/// A link inside org memory may lead out of it, so the real location is what counts.
fn target(home: &Home, write: &Write) -> Result<PathBuf> {
    let (root, real) = (store::resolve(&home.org_memory()), store::resolve(&home.org_memory().join(write.path)));
    if real.starts_with(&root) { Ok(real) } else { Err(fail!("metadata.path: {} leads out of org-memory", write.path)) }
}

pub fn digest_of(home: &Home, write: &Write) -> Result<Option<String>> {
    Ok(store::read(&target(home, write)?)?.map(|file| file.sha256()))
}

pub fn diff(home: &Home, write: &Write) -> Result<String> {
    let old = store::read(&target(home, write)?)?
        .map(|file| String::from_utf8_lossy(&file.bytes).into_owned())
        .unwrap_or_default();
    Ok(similar::TextDiff::from_lines(old.as_str(), write.content)
        .unified_diff()
        .header(write.path, write.path)
        .to_string())
}

/// A file for org memory that has been checked, but is not there yet.
pub struct Publication {
    path: PathBuf,
    /// Absent if an earlier run has already written it.
    text: Option<String>,
}

impl Publication {
    pub fn land(self) -> Result<PathBuf> {
        self.text
            .map(|text| Staged::over(&self.path, text.as_bytes(), Access::Shared)?.replace())
            .transpose()
            .map(|_| self.path)
    }
}

/// `None` for an event that may not leave the machine.
pub fn prepare(home: &Home, proposal: &Proposal, event: &Event, decision: &Decision) -> Result<Option<Publication>> {
    if event.privacy.local_only {
        return Ok(None);
    }
    let whole = event.privacy.redaction != Redaction::SummaryOnly;
    if let Some(write) = event.write()?.filter(|_| whole) {
        let current = digest_of(home, &write).map_err(|error| error.refused())?;
        let is_written = current == Some(store::sha256(write.content.as_bytes())) && proposal.decision.is_some();
        if current != proposal.target_sha256 && !is_written {
            return Err(fail!("{} has changed since this write was proposed", write.path)
                .hint("run `oacp event deny ID --reason TEXT`, and have it made again from the new text")
                .refused());
        }
        return Ok(Some(Publication {
            path: target(home, &write)?,
            text: (!is_written).then(|| write.content.into()),
        }));
    }
    let words: Vec<_> =
        event.title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let title: String = words.join("-").to_lowercase().chars().take(40).collect();
    let bodies = event
        .artifacts
        .iter()
        .filter(|artifact| artifact.kind == "markdown_body")
        .filter_map(|artifact| artifact.content.clone());
    let rest = event.detail.clone().into_iter().chain(bodies).filter(|_| whole);
    let entry = org::Event {
        at: decision.decided_at_utc,
        agent: event.actor.name.clone(),
        project: proposal.project.to_string(),
        kind: if event.kind == Kind::Approval { EventType::Decision } else { EventType::Event },
        slug: format!("{}-{}", title.trim_end_matches('-'), proposal.id).trim_start_matches('-').into(),
        source_ref: Some(proposal.id.clone()),
        related: event.source_refs.iter().filter(|_| whole).map(|source| source.reference.clone()).collect(),
        supersedes: None,
        body: [format!("# {}", text::one_line(&event.title)), event.summary.clone()]
            .into_iter()
            .chain(rest)
            .collect::<Vec<_>>()
            .join("\n\n"),
    };
    let path = entry.path(home, 1);
    Ok(Some(Publication { text: Some(entry.render()?).filter(|_| !path.exists()), path }))
}

/// The person who decides is no agent and has no key, so the note is from the proposer to itself.
pub fn notify(project: &Project, proposal: &Proposal, event: &Event, decision: &Decision, now: Time) -> Result<()> {
    let agents = project.agents()?;
    let named = agents
        .iter()
        .find(|agent| *agent.name == event.actor.name)
        .or_else(|| agents.iter().find(|agent| agent.name.eq_ignore_ascii_case(&event.actor.name)));
    let Some(proposer) = named else { return Ok(()) };
    let because: String =
        decision.reason.iter().flat_map(|reason| "\nReason: ".chars().chain(reason.chars())).take(10_000).collect();
    let place =
        proposal.published.as_ref().map(|path| format!("\nIt is now in {}.", path.display())).unwrap_or_default();
    let body = format!("{} {} your proposal {}.{because}{place}", decision.actor, proposal.status, proposal.id);
    let draft = Draft::new(
        proposer.name.clone(),
        proposer.name.clone(),
        message::Kind::Notification,
        &format!("Proposal {}: {}", proposal.status, event.title),
        body,
    );
    send::send(
        project,
        draft,
        &send::Options { idempotency_key: Some(format!("proposal {}", proposal.id)), ..send::Options::default() },
        now,
    )
    .map(drop)
}
