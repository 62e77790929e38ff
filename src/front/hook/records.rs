//! What the hook reads and notes about the task of an envelope. In a sandbox it judges inside, where the files of a call are,
//! and asks the broker for these.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        store,
        store::{Guarded, Lock},
        time::Time,
        yaml,
    },
    fleet::{
        lifecycle::{WorkEvent, WorkRecord},
        task::{TasksOnDemand, tell},
    },
    front::broker::{Broker, Request},
    guard::{
        claim::claims::{Claim, OtherClaims},
        envelope::{
            compile,
            operation::TaskFacts,
            state::{self, Asked, Denial, Envelope, EnvelopeFile},
        },
    },
    protocol::{config::work::WorkSettings, lease::Leases, workspace::Agent},
};

/// A run's hook is not logged past this size, so that it cannot fill the disk through us.
const MOST_LEDGER_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub enum Query {
    /// Gives a [`Standing`]. Only the broker answers it.
    Standing,
    Envelope,
    /// Gives the calls that a person has allowed, or nothing unless its lease is live.
    AllowedCalls,
    /// Gives what an answer to its checkpoint has granted.
    Granted,
    HasEnded,
    IsActive,
    IsNews(String),
    MayFinish {
        is_registered: bool,
    },
    MarkEnforced,
    /// Gives the count that these files make.
    CountFiles {
        files: Vec<PathBuf>,
        budget: u64,
        is_allowed: bool,
    },
    /// Counts a sub-agent that its run wants to start. Gives the cap, if that forbids it.
    CountSubagent,
    /// Gives what its agent was told and has not been shown, which then counts as shown.
    TakeTold,
    NoteDenial(Denial),
    NoteAsked(Asked),
    /// Adds a line to the agent's ledger.
    Log {
        session_id: Option<String>,
        tool: String,
        decision: String,
        reason: String,
    },
}

/// All that a confined run's hook needs for most calls.
#[derive(Serialize, Deserialize)]
pub struct Standing {
    pub envelope: Option<Envelope>,
    /// Those of other agents, or why they cannot be read.
    pub claims: Result<Vec<Claim>, String>,
    pub tree: PathBuf,
}

#[derive(Clone)]
pub struct Records {
    pub agent: Agent,
    /// Empty if the envelope cannot be read.
    pub task: String,
    pub broker: Option<Broker>,
}

impl Records {
    fn envelope(&self) -> Result<Option<Envelope>> {
        let envelope = EnvelopeFile::of_task(&self.agent, &self.task).read()?;
        Ok(envelope.filter(|envelope| envelope.message_id == self.task))
    }

    fn allowed_calls(&self, now: Time) -> Result<Value> {
        let leases = Leases::read(&self.agent)?.readable;
        let own = leases.into_iter().find(|lease| lease.message_id == self.task && lease.is_live(now));
        Ok(json!(own.map(|lease| lease.allowed_calls)))
    }

    /// A model often asks for several at once.
    fn count_subagent(&self) -> Result<Option<u64>> {
        let project = &self.agent.project;
        let most = WorkSettings::of(&self.agent)?.max_subagents;
        let _lock = Lock::file(Guarded::Envelope, &self.agent.subagents_lock())?;
        let allowed = WorkRecord::read(project, &self.task)?.run.map_or(0, |run| run.subagents.allowed);
        WorkRecord::apply(project, &self.task, WorkEvent::SubagentAsked { most })?;
        Ok((allowed >= most).then_some(most))
    }

    fn answer(&self, query: Query) -> Result<Value> {
        let Self { agent, task, .. } = self;
        let now = Time::now();
        let tasks = TasksOnDemand { agent, now };
        Ok(match query {
            Query::Standing => return Err(fail!("this is no confined run")),
            Query::Envelope => json!(self.envelope()?),
            Query::AllowedCalls => self.allowed_calls(now)?,
            Query::Granted => json!(self.envelope()?.and_then(|envelope| envelope.granted(agent))),
            Query::HasEnded => tasks.has_ended(task)?.into(),
            Query::IsActive => tasks.is_active(task)?.into(),
            Query::IsNews(typed) => tasks.is_news(&typed)?.into(),
            Query::MayFinish { is_registered } => {
                let mut env = Env::default();
                env.is_registered = is_registered;
                tasks.may_finish(&env).into()
            }
            Query::MarkEnforced => json!(compile::mark_enforced(agent, task)?),
            Query::CountFiles { files, budget, is_allowed } => {
                state::count_files(agent, task, &files, budget, is_allowed)?.into()
            }
            Query::CountSubagent => json!(self.count_subagent()?),
            Query::TakeTold => json!(tell::take_unshown(&agent.project, task)?),
            Query::NoteDenial(denial) => state::note_denial(agent, task, denial)?.into(),
            Query::NoteAsked(asked) => {
                let note = |_, raw: &mut Value| {
                    raw["asked"] = yaml::value(&asked);
                    Ok(())
                };
                state::amend(agent, task, note)?.into()
            }
            Query::Log { session_id, tool, decision, reason } => {
                let message_id = Some(task).filter(|task| !task.is_empty());
                let line = json!({ "ts": now, "message_id": message_id, "session_id": session_id, "tool": tool, "decision": decision, "reason": reason });
                json!(store::append_line(&agent.hook_ledger(), &line.to_string())?)
            }
        })
    }

    pub fn ask<T: DeserializeOwned>(&self, query: Query) -> Result<T> {
        match &self.broker {
            Some(broker) => broker.ask(&Request::Hook(serde_json::to_value(query).map_err(|error| fail!("{error}"))?)),
            None => serde_json::from_value(self.answer(query)?).map_err(|error| fail!("{error}")),
        }
    }

    /// For something that only a person reads later, so that a failure to write it changes no verdict.
    pub fn note(&self, query: Query) {
        let _ = self.ask::<Value>(query);
    }

    /// The broker's side. It touches only the envelope of the run's own task.
    pub fn answer_for_run(agent: &Agent, task: &str, tree: &Path, query: Value) -> Result<Value> {
        let records = Self { agent: agent.clone(), task: task.into(), broker: None };
        let is_ledger_full = || agent.hook_ledger().metadata().is_ok_and(|file| file.len() > MOST_LEDGER_BYTES);
        match serde_json::from_value(query).map_err(|error| fail!("the request cannot be read: {error}"))? {
            Query::Standing => {
                let others = OtherClaims::of(&agent.project, Some(&agent.name), Some(task), Time::now());
                let claims = others.map(|others| others.0.into_iter().map(|claim| claim.in_tree(tree)).collect());
                Ok(json!(Standing {
                    envelope: records.envelope()?,
                    claims: claims.map_err(|error| error.message),
                    tree: tree.into()
                }))
            }
            Query::IsNews(typed) if crate::protocol::mailbox::is_path(&typed) => Ok(false.into()),
            Query::Log { .. } if is_ledger_full() => Ok(Value::Null),
            query => records.answer(query),
        }
    }
}

impl TaskFacts for Records {
    fn has_ended(&self, _: &str) -> Result<bool> {
        self.ask(Query::HasEnded)
    }

    fn is_active(&self, _: &str) -> Result<bool> {
        self.ask(Query::IsActive)
    }

    fn is_news(&self, typed: &str) -> Result<bool> {
        self.ask(Query::IsNews(typed.into()))
    }

    fn may_finish(&self, env: &Env) -> bool {
        self.ask(Query::MayFinish { is_registered: env.is_registered }).unwrap_or(false)
    }
}
