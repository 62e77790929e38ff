//! A task on the board, as a message.

use compact_str::ToCompactString;

use super::batch::Batch;
use crate::{
    base::{
        error::{IoContext, Result, fail},
        store::Snapshot,
        time::Time,
    },
    fleet::lifecycle::Planned,
    protocol::{
        mailbox::{
            Folder, MessageFile,
            intake::{Intake, Received},
            summary::Summary,
        },
        message::Kind,
        workspace::{Agent, Project},
    },
};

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
            tier: None,
            job: None,
            files: Vec::new(),
            after: Vec::new(),
            waiting_for: Vec::new(),
            holder: Some(agent.clone()),
            is_delivered: true,
            recall_from: None,
            earlier: Vec::new(),
        }
    }

    pub fn summary(&self) -> Summary {
        let (id, from, subject) = (Some(self.id.clone()), self.from.clone(), self.subject.clone());
        Summary {
            id,
            from: from.into(),
            subject,
            kind: self.kind.to_compact_string(),
            priority: self.priority.to_compact_string(),
            ..Summary::withheld(None)
        }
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
                .hint("run `oacp task cancel ID`, and add it again")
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
