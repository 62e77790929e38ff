//! The files of an agent's envelopes. That of its sessions is the one which oacp-cli reads and writes too. Each of the
//! worker's runs has its own.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::enforcer::Enforcer;
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        process::Process,
        store::{self, Guarded, Lock},
        yaml,
    },
    guard::autonomy::{
        audit::{history::AuditFolder, record::Stored},
        reauthorization::{Budget, Disposition},
    },
    protocol::{
        lease::RunId,
        message::Priority,
        scope::{Flag, Flags, Scope},
        trust::scripts::Script,
        workspace::{Agent, actor::TASK_VARIABLE},
    },
};

pub const VERSION: u64 = 1;

/// What the hook needs of an envelope. The rest of the file is for people.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Envelope {
    pub envelope_version: u64,
    pub message_id: String,
    pub message_sha256: String,
    pub constraints: Constraints,
    #[serde(default)]
    pub counters: Counters,
    pub enforcement: Option<String>,
    pub session_id: Option<String>,
    /// The real sessions that have worked on the task.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sessions: Vec<Session>,
    /// The latest calls that the hook denied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denials: Vec<Denial>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked: Option<Asked>,
}

/// The latest call of one of the worker's runs that only a person could have allowed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Asked {
    pub question: String,
    /// Null for a call that is too long to be shown whole.
    pub digest: Option<String>,
    /// The run has made no call since.
    pub is_last: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Denial {
    pub call: String,
    pub reason: String,
    /// What `approve --set` would have to give. None can allow a call that has none.
    pub settings: Vec<String>,
}

/// One session of a runtime, and the program that it runs in, where that is known.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub process: Option<Process>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Constraints {
    pub estimated_minutes: u64,
    pub expected_files_touched: u64,
    pub risk_tier: Priority,
    pub target_repo: String,
    #[serde(flatten)]
    pub flags: Flags,
    #[serde(default)]
    pub private_repo_allowlist: Vec<String>,
    #[serde(default)]
    pub trusted_scripts: Vec<Script>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub local_work: bool,
    /// A person has approved its `public_visibility`, so its repository need not be a private one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_public_approved: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Counters {
    pub files_touched: Vec<PathBuf>,
}

/// An envelope as the compiler writes it.
#[derive(Debug, Serialize)]
pub struct Compiled {
    #[serde(flatten)]
    pub envelope: Envelope,
    pub spec_version: &'static str,
    pub compiler: &'static str,
    pub compiled_at_utc: crate::base::time::Time,
    pub project: String,
    pub receiver: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enforcement_reason: Option<&'static str>,
    pub adapter: Enforcer,
}

impl Constraints {
    /// Takes in what an answer to a checkpoint has granted. Nothing is ever narrowed.
    pub fn widen(&mut self, budget: &Budget) {
        self.estimated_minutes = self.estimated_minutes.max(budget.max_actual_minutes.unwrap_or(0));
        self.expected_files_touched = self.expected_files_touched.max(budget.max_actual_files_touched.unwrap_or(0));
        for flag in budget.flags.raised().filter(|flag| Flag::GRANULAR.contains(flag)) {
            [(flag, true), (Flag::External, true), (Flag::ReplyOnly, false)]
                .into_iter()
                .for_each(|(flag, value)| self.flags.set(flag, value));
        }
    }
}

impl Envelope {
    /// The agent's envelope, whoever works under it.
    pub fn read(agent: &Agent) -> Result<Option<Self>> {
        EnvelopeFile::current(agent)?.read()
    }

    /// Whether a hook is known to hold calls against it.
    pub fn is_enforced(&self) -> bool {
        self.enforcement.as_deref() != Some("none")
    }

    /// The newest record of this task that nothing has superseded.
    pub fn record(&self, agent: &Agent) -> Result<Option<Stored>> {
        AuditFolder::of(agent)?.current(&self.message_id)
    }

    /// The scope of the answer that cleared the task's checkpoint, if it gave one.
    pub fn granted(&self, agent: &Agent) -> Option<Budget> {
        let record = self.record(agent).ok()??.record;
        let answer = record.result.threshold_checkpoint.reauthorization;
        answer.scope.filter(|_| {
            answer.disposition == Some(Disposition::Resumed)
                && record.message_sha256.as_ref() == Some(&self.message_sha256)
        })
    }
}

/// Where an envelope is, or would be.
pub struct EnvelopeFile<'a> {
    agent: &'a Agent,
    pub path: PathBuf,
}

impl<'a> EnvelopeFile<'a> {
    pub fn of_sessions(agent: &'a Agent) -> Self {
        Self { agent, path: agent.envelope_file() }
    }

    pub fn of_run(agent: &'a Agent, run: &RunId) -> Self {
        Self { agent, path: agent.run_envelopes_dir().join(format!("{run}.json")) }
    }

    /// That of the task's run if it has one, and otherwise that of the sessions, which may be another task's.
    pub fn of_task(agent: &'a Agent, id: &str) -> Self {
        let of_run = Self::of_run(agent, &RunId::of_task(id));
        if of_run.is_there() { of_run } else { Self::of_sessions(agent) }
    }

    /// That of the sessions, unless only a run has one. So no session of the agent is free while the worker runs it.
    pub fn current(agent: &'a Agent) -> Result<Self> {
        let of_sessions = Self::of_sessions(agent);
        if of_sessions.is_there() {
            return Ok(of_sessions);
        }
        let folder = agent.run_envelopes_dir();
        let of_a_run = store::list(&folder)?.into_iter().find(|file| file.name.ends_with(".json"));
        Ok(of_a_run.map_or(of_sessions, |file| Self { agent, path: file.path(&folder) }))
    }

    /// All that the agent has. That of the sessions is the first.
    pub fn all(agent: &'a Agent) -> Result<Vec<Self>> {
        let folder = agent.run_envelopes_dir();
        let of_runs = store::list(&folder)?.into_iter().filter(|file| file.name.ends_with(".json"));
        let of_sessions = Some(Self::of_sessions(agent)).filter(Self::is_there);
        Ok(of_sessions.into_iter().chain(of_runs.map(|file| Self { agent, path: file.path(&folder) })).collect())
    }

    /// The task whose run it is of. `None` for that of the sessions.
    pub fn run(&self) -> Option<&str> {
        if self.path == self.agent.envelope_file() { None } else { self.path.file_stem()?.to_str() }
    }

    /// The one that binds whoever runs this command.
    pub fn binding(agent: &'a Agent, env: &Env) -> Result<Self> {
        let of_run = env.var(TASK_VARIABLE).map(|id| Self::of_run(agent, &RunId::of_task(id)));
        match of_run.filter(Self::is_there) {
            Some(file) => Ok(file),
            None => Self::current(agent),
        }
    }

    /// Whether the agent has an envelope, or that cannot be ruled out.
    pub fn may_exist(agent: &Agent) -> bool {
        EnvelopeFile::current(agent).map_or(true, |file| file.is_there())
    }

    fn is_there(&self) -> bool {
        self.path.symlink_metadata().is_ok()
    }

    /// With what oacp-cli may have added.
    pub fn read_raw(&self) -> Result<Option<Value>> {
        store::read_json(&self.path)
    }

    pub fn read(&self) -> Result<Option<Envelope>> {
        self.read_raw()?.map(|raw| self.parse(&raw)).transpose()
    }

    fn parse(&self, raw: &Value) -> Result<Envelope> {
        let envelope: Envelope = yaml::typed(raw).map_err(|error| error.in_file(&self.path))?;
        if envelope.envelope_version != VERSION {
            return Err(fail!("its version is not one that this oacp reads").in_file(&self.path));
        }
        Ok(envelope)
    }

    /// Returns whether there was an envelope.
    pub fn clear(&self) -> Result<bool> {
        if !self.agent.state_dir().is_dir() {
            return Ok(false);
        }
        let _lock = lock(self.agent)?;
        store::remove(&self.path)
    }
}

/// One lock guards all of an agent's envelopes.
pub fn lock(agent: &Agent) -> Result<Lock> {
    Lock::beside(Guarded::Envelope, &agent.envelope_file())
}

/// Adds files to the count of a task's envelope, unless that would take it over `budget`. Returns the count that they
/// make. Parallel tool calls take turns here, so together they cannot overspend.
pub fn count_files(agent: &Agent, message_id: &str, files: &[PathBuf], budget: u64, commit: bool) -> Result<u64> {
    let _lock = lock(agent)?;
    let file = EnvelopeFile::of_task(agent, message_id);
    let Some(mut raw) = file.read_raw()? else { return Ok(0) };
    let mut counted = file.parse(&raw)?.counters.files_touched;
    let before = counted.len();
    for file in files {
        if !counted.contains(file) {
            counted.push(file.clone());
        }
    }
    if commit && counted.len() > before && counted.len() as u64 <= budget {
        raw["counters"]["files_touched"] = counted.iter().map(|path| path.to_string_lossy()).collect();
        store::replace(&file.path, &store::json(&raw))?;
    }
    Ok(counted.len() as u64)
}

/// Changes the file of a task's envelope, and keeps the rest of it. Returns whether that task has an envelope.
pub fn amend(agent: &Agent, message_id: &str, change: impl FnOnce(Envelope, &mut Value) -> Result<()>) -> Result<bool> {
    let _lock = lock(agent)?;
    let file = EnvelopeFile::of_task(agent, message_id);
    let Some(mut raw) = file.read_raw()? else { return Ok(false) };
    let envelope = file.parse(&raw)?;
    if envelope.message_id != message_id {
        return Ok(false);
    }
    change(envelope, &mut raw)?;
    store::replace(&file.path, &store::json(&raw))?;
    Ok(true)
}

pub fn rescope(agent: &Agent, message_id: &str, scope: &Scope) -> Result<bool> {
    let Scope { estimated_minutes, expected_files_touched, risk_tier, target_repo, flags, .. } = scope.clone();
    amend(agent, message_id, |Envelope { constraints, .. }, raw| {
        raw["constraints"] = yaml::value(&Constraints {
            estimated_minutes,
            expected_files_touched,
            risk_tier,
            target_repo,
            flags,
            ..constraints
        });
        raw.as_object_mut().and_then(|fields| fields.shift_remove("denials"));
        Ok(())
    })
}

/// The call waits for this, and only a person reads it later. So it is written only if it is news, and lazily.
pub fn note_denial(agent: &Agent, message_id: &str, denial: Denial) -> Result<bool> {
    let _lock = lock(agent)?;
    let file = EnvelopeFile::of_task(agent, message_id);
    let Some(mut raw) = file.read_raw()? else { return Ok(false) };
    let Envelope { message_id: bound, mut denials, .. } = file.parse(&raw)?;
    if bound != message_id || denials.last() == Some(&denial) {
        return Ok(bound == message_id);
    }
    denials.retain(|old| old.reason != denial.reason);
    denials.push(denial);
    raw["denials"] = yaml::value(&&denials[denials.len().saturating_sub(5)..]);
    store::replace_lazily(&file.path, &store::json(&raw))?;
    Ok(true)
}
