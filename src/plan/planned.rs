//! One task on the board.

use serde::{Deserialize, Serialize};

use super::batch::Batch;
use crate::{
    error::{IoContext, Result, fail},
    mailbox::{
        Folder, MessageFile,
        intake::{Intake, Received},
        summary::Summary,
    },
    message::{Kind, Priority},
    name::AgentName,
    store::Snapshot,
    text,
    time::Time,
    workspace::{Agent, Project},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Planned {
    pub id: String,
    /// Its name in an inbox.
    pub file: String,
    pub from: String,
    pub subject: String,
    pub kind: Kind,
    pub priority: Priority,
    pub created_at_utc: Time,
    /// Absent for mail that was sent, and is here only because others wait for it.
    pub batch: Option<String>,
    /// Who may have it.
    pub agents: Vec<AgentName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<String>,
    /// Whose it is, or is to be. A pool's task has none until it is taken.
    pub holder: Option<AgentName>,
    pub is_delivered: bool,
    /// The agent from whose inbox it must first be taken back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recall_from: Option<AgentName>,
    /// The agents that had it before, whose records stay open until it ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<AgentName>,
}

impl Planned {
    pub fn of_mail(mail: &MessageFile) -> Self {
        let (message, agent) = (&mail.message, &mail.owner.name);
        Self {
            id: mail.id(),
            file: mail.name(),
            from: message.sender().unwrap_or_default().into(),
            subject: mail.summary().subject,
            kind: message.kind().unwrap_or(Kind::TaskRequest),
            priority: message.priority(),
            created_at_utc: mail.created(),
            batch: None,
            agents: vec![agent.clone()],
            pool: None,
            after: Vec::new(),
            waiting_for: Vec::new(),
            holder: Some(agent.clone()),
            is_delivered: true,
            recall_from: None,
            earlier: Vec::new(),
        }
    }

    pub fn addressee(&self) -> String {
        self.pool.clone().unwrap_or_else(|| text::list(&self.agents))
    }

    pub fn summary(&self) -> Summary {
        let (id, from, subject) = (Some(self.id.clone()), self.from.clone(), self.subject.clone());
        Summary {
            id,
            from,
            subject,
            kind: self.kind.to_string(),
            priority: self.priority.to_string(),
            ..Summary::withheld(None)
        }
    }

    fn is_ready(&self) -> bool {
        !self.is_delivered && self.waiting_for.is_empty() && self.recall_from.is_none()
    }

    pub fn is_due(&self) -> bool {
        self.is_ready() && self.holder.is_some()
    }

    pub fn is_offered_to(&self, agent: &AgentName) -> bool {
        self.is_ready() && self.holder.is_none() && self.agents.contains(agent)
    }

    /// Makes it another's, or its pool's. If it was delivered, it must first be taken back.
    pub fn hand_on(&mut self, holder: Option<AgentName>) {
        let had_it = std::mem::replace(&mut self.holder, holder).filter(|_| std::mem::take(&mut self.is_delivered));
        self.earlier.extend(had_it.clone().filter(|name| !self.earlier.contains(name)));
        self.recall_from = had_it.or(self.recall_from.take());
    }

    /// Its agent, if it has come and gone from that one's inbox.
    pub fn has_left(&self, project: &Project) -> Option<Agent> {
        let agent = project.agent(self.holder.clone().filter(|_| self.is_delivered)?);
        agent.inbox().join(&self.file).try_exists().is_ok_and(|exists| !exists).then_some(agent)
    }

    pub fn batch(&self, project: &Project) -> Result<Batch> {
        let name = self.batch.as_deref().unwrap_or_default();
        Batch::read(project, name)?.ok_or_else(|| {
            fail!("the text of {} is gone, with {}", self.id, super::batch::path(project, name).display())
                .hint("cancel it, and add it again")
        })
    }

    /// The message as this agent would have it.
    pub fn mail(&self, agent: &Agent, now: Time) -> Result<MessageFile> {
        self.as_mail(agent, self.batch(&agent.project)?.text(&self.id, &agent.name)?, now)
    }

    pub fn as_mail(&self, agent: &Agent, text: String, now: Time) -> Result<MessageFile> {
        let file = Snapshot { bytes: text.into(), metadata: agent.root.metadata().cannot("read", &agent.root)? };
        match Intake::open(agent, now).judge(&file.bytes) {
            Received::Readable(mail) => {
                let path = agent.inbox().join(&self.file);
                Ok(MessageFile {
                    owner: agent.clone(),
                    folder: Folder::Inbox,
                    path,
                    file,
                    message: mail.message,
                    auth: mail.auth,
                    is_held: false,
                })
            }
            Received::Held(hold) => {
                Err(fail!("{} would hold it, because {}", agent.name, hold.reason).hint(hold.remedy))
            }
            Received::Invalid(fault) => Err(fail!("{} cannot be read: {fault}", self.id)),
        }
    }
}
