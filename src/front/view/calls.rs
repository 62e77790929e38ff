//! The view's calls of the operations: for its lists, for a page, and for a person's order.

use std::sync::Mutex;

use super::model::{Choice, Model, Order, Page, Tab, Verb};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        git::DiffForm,
        text,
    },
    fleet::{
        report::{Entry, sections},
        review::diff,
        task::{
            list::Details,
            pending::{self, Item},
            thread::Step,
        },
    },
    guard::autonomy::explain::scope_in_words,
    ops::{
        self, Caller, Operation,
        answer::{Approve, Decline, Question},
        flags::{Body, InProject, Who},
        plan::{Add, Author, Cancel, Retry, Steered},
        steer::{Edit, Revert, Tell},
    },
    protocol::{message::Priority, workspace::Project},
};

pub struct Calls {
    pub project: Project,
    pub since: String,
    pub env: Env,
    pub warning: Mutex<String>,
}

impl Caller for Calls {
    fn warn(&self, warning: &str) {
        self.warning.lock().iter_mut().for_each(|last| **last = warning.into());
    }
}

fn of_item(item: Item) -> Choice {
    let fields = [
        ("Why", Some(&item.reason)),
        ("Scope", item.scope.as_ref()),
        ("Note", item.note.as_ref()),
        ("Next", Some(&item.next)),
    ];
    Choice {
        state: None,
        about: fields
            .into_iter()
            .filter_map(|(label, text)| Some(format!("{label}: {}", text?.trim().replace('\n', " / "))))
            .collect(),
        settings: item.next.rsplit_once(" --set ").map_or("", |(_, settings)| settings).into(),
        title: format!("{}: {}", item.kind, item.subject.unwrap_or(item.reason)),
        id: item.id.filter(|_| item.kind != pending::Kind::Proposal),
        agent: item.agent,
    }
}

fn of_entry(Entry { row, .. }: Entry) -> Choice {
    Choice { state: Some(row.state), id: Some(row.id), agent: row.agent, title: row.subject, ..Choice::default() }
}

impl Calls {
    fn run<O: Operation>(&self, request: O) -> Result<O::Report> {
        ops::run(request, &self.env, self)
    }

    fn project(&self) -> InProject {
        InProject { project: Some(self.project.name.to_string()) }
    }

    fn who(&self) -> Who {
        Who { project: self.project().project, agent: None }
    }

    pub fn load(&self, model: &mut Model) -> Result<()> {
        let report =
            self.run(ops::report::Report { since: self.since.clone(), all: false, project: self.project() })?;
        let fleet = self.run(ops::task::Status { project: self.project() })?;
        (model.agents, model.is_halted) = (fleet.agents, fleet.halted.is_some());
        model.replace(report.waiting.into_iter().map(of_item).chain(report.tasks.into_iter().map(of_entry)).collect());
        Ok(())
    }

    pub fn page(&self, choice: &Choice, tab: Tab) -> Result<Page> {
        let Some(id) = choice.id.clone() else { return Ok(Page { lines: choice.about.clone(), digest: None }) };
        let quoted = |text: &str| text.lines().map(|line| format!("  {line}")).collect::<Vec<_>>();
        let all = |text: String, none: &str| {
            if text.is_empty() { vec![none.into()] } else { text.lines().map(Into::into).collect() }
        };
        let lines = match tab {
            Tab::Text => {
                // Of a broadcast, this agent's copy.
                let who = Who { agent: choice.agent.as_ref().map(ToString::to_string), ..self.who() };
                let Details { row, scope, body, findings, digest, .. } = self.run(ops::task::Show { id, who })?;
                let mut lines = vec![row.subject.clone(), format!("{}, from {}: {}", row.state, row.from, row.id)];
                match &row.reason {
                    Some(reason) => lines.push(format!("Why: {}", reason.replace('\n', " / "))),
                    None => lines.extend(choice.about.first().cloned()),
                }
                lines.extend(scope.map(|scope| format!("Scope: {}", scope_in_words(&scope))));
                lines.extend(choice.about.iter().filter(|line| line.starts_with("Note")).cloned());
                lines.extend(row.minutes.map(|_| format!("Work: {}", sections::figures(&row))));
                lines.extend(findings.iter().map(|finding| format!("Finding: {finding}")));
                lines.push(String::new());
                lines.extend(quoted(body.as_deref().unwrap_or("(It is held as unverified.)")));
                return Ok(Page { lines, digest });
            }
            Tab::Thread => {
                let step = |step: &Step| {
                    let (message, summary) = (&step.message, &step.message.summary);
                    [
                        vec![format!("{} to {}: {}", summary.from, text::list(&message.to), summary.subject)],
                        quoted(&message.body),
                        vec![String::new()],
                    ]
                    .concat()
                };
                self.run(ops::mail::Thread { id, who: self.who() })?.messages.iter().flat_map(step).collect()
            }
            Tab::Diff => all(diff::of(&self.project, &id, DiffForm::Both, 200_000)?, "No work of it is known."),
            Tab::Log => all(
                text::tail(&self.run(ops::work::Log { id, who: self.who() })?.text, 200_000).into(),
                "The worker has not run it.",
            ),
        };
        Ok(Page { lines, digest: None })
    }

    /// Returns what to tell the person.
    pub fn obey(&self, Order { verb, about, digest, typed }: Order) -> Result<String> {
        let (id, agent) = (about.id.unwrap_or_default(), about.agent.map(|name| name.to_string()));
        let question = Question { id: id.clone(), project: self.project().project, agent, ..Question::default() };
        let task = Steered { id: id.clone(), who: self.who(), is_persons: false };
        let outcome = match verb {
            Verb::Approve | Verb::Widen => {
                let digest = Some(digest.ok_or_else(|| fail!("it was not shown, so it is not approved"))?);
                self.run(Approve { question, set: Some(typed).filter(|_| verb == Verb::Widen), note: None, digest })
                    .map(|_| "Approved")
            }
            Verb::Decline => self.run(Decline { question, reason: typed }).map(|_| "Declined"),
            Verb::Cancel => self.run(Cancel { task, reason: "It is no longer wanted.".into() }).map(|_| "Cancelled"),
            Verb::Retry => self.run(Retry { task, to: None }).map(|_| "It is tried again"),
            Verb::Edit => self.run(Edit { task, subject: Some(typed), ..Edit::default() }).map(|_| "Changed"),
            Verb::Tell => self.run(Tell { task, text: typed }).map(|_| "Its agent is told"),
            Verb::Revert => self.run(Revert { task }).map(|_| "A new task takes it back"),
            Verb::Merge => match self
                .run(ops::review::Merge { id: Some(id), all: false, project: self.project() })?
                .merges
                .pop()
                .and_then(|merge| merge.reason)
            {
                Some(reason) => Err(fail!("not merged: {reason}")),
                None => Ok("Merged"),
            },
            Verb::Halt | Verb::Lift => {
                let halt = self.run(ops::work::Halt {
                    lift: verb == Verb::Lift,
                    reason: None,
                    all: false,
                    project: self.project(),
                });
                halt.map(|halt| if halt.halted { "Halted" } else { "Work can start again" })
            }
            Verb::Add => {
                let author = Author { from: None, project: self.project() };
                self.run(Add {
                    tier: None,
                    subject: typed,
                    to: about.title,
                    body: Body::default(),
                    after: Vec::new(),
                    profile: None,
                    priority: Priority::P2,
                    author,
                })
                .map(|_| "Added")
            }
            Verb::Address | Verb::Filter => Ok(""),
        };
        let warning = self.warning.lock().map(|mut last| std::mem::take(&mut *last)).unwrap_or_default();
        outcome.map(|done| format!("{done}. {warning}"))
    }
}
