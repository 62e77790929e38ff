//! All that waits on a person, each with its reason in plain words.

use serde::Serialize;

use super::{
    load::{Task, Tasks},
    state::{Pause, State},
};
use crate::{
    autonomy::explain::scope_in_words,
    error::Result,
    mailbox::{
        Folder,
        intake::{Intake, Received},
    },
    name::{AgentName, ProjectName},
    proposal::{Status, queue},
    store,
    text::shell_word,
    time::Time,
    word::words,
    workspace::{Agent, Project, config::VerifyMode},
};

words! {
    pub enum Kind { Task = "task", Checkpoint = "checkpoint", Stalled = "stalled", Held = "held", Proposal = "proposal" }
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
    /// What else to know before running `next`.
    pub note: Option<String>,
    pub next: String,
}

impl Item {
    fn new(kind: Kind, project: &Project, reason_codes: Vec<String>, reason: String, next: String) -> Self {
        let (project, [id, from, subject, path, scope, note]) = (project.name.clone(), Default::default());
        Self { kind, project, agent: None, id, from, subject, path, reason_codes, reason, scope, note, next }
    }

    fn of_task(task: Task, flags: &str) -> Option<Self> {
        let (cause, mail) = (task.cause().filter(|_| !task.mail.is_held)?, &task.mail);
        let kind = match task.state {
            State::Paused(Pause::Checkpoint { .. }) => Kind::Checkpoint,
            State::Stalled => Kind::Stalled,
            _ => Kind::Task,
        };
        let next = [&cause.next, " ", flags, &cause.arguments].concat();
        Some(Self {
            agent: Some(mail.owner.name.clone()),
            from: mail.message.sender().map(Into::into),
            subject: mail.message.subject().map(Into::into),
            path: Some(mail.path.to_string_lossy().into_owned()),
            scope: cause.scope.as_ref().map(scope_in_words),
            note: cause.note,
            id: Some(task.id),
            ..Self::new(kind, &mail.owner.project, cause.codes, cause.reason, next)
        })
    }
}

fn of_agent(agent: &Agent, items: &mut Vec<Item>, now: Time) -> Result<()> {
    let (tasks, flags) = (Tasks::read(agent, now)?, agent.flags());
    let waiting = tasks.each(Folder::Inbox, |task| Item::of_task(task, &flags))?;
    if items.is_empty() {
        *items = waiting
    } else {
        items.extend(waiting)
    }
    if tasks.mail.has_mode(VerifyMode::Enforce) {
        let inbox = agent.inbox();
        items.extend(Intake::open(agent, now).scan(&inbox, &store::list_yaml(&inbox)?, |_, arrival| {
            let Received::Held(hold) = arrival.received else { return None };
            let path = arrival.path.to_string_lossy().into_owned();
            Some(Item {
                agent: Some(agent.name.clone()),
                note: Some(format!(
                    "to clear it away unread, run `oacp decline {} --reason Unverified`",
                    shell_word(&path)
                )),
                path: Some(path),
                ..Item::new(Kind::Held, &agent.project, vec!["intake_rejected".into()], hold.reason, hold.remedy)
            })
        }));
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
        for row in queue::list(std::slice::from_ref(project), Some(Status::Pending), warnings)? {
            let (codes, reason) = (vec!["proposal_pending".into()], "an agent proposes this for shared memory".into());
            let item = Item::new(Kind::Proposal, project, codes, reason, format!("oacp event show {}", row.id));
            items.push(Item { id: Some(row.id), subject: Some(row.title), ..item });
        }
    }
    Ok(items)
}
