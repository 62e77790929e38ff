//! Turns a task's declared scope and its receiver's config into the active envelope. Whatever is
//! in doubt fails, so that no task runs unbounded by accident.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{
    enforcer::{Enforcer, EnforcerState},
    session,
    state::{self, Compiled, Constraints, Envelope, EnvelopeFile},
};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        name::is_token,
        store, text,
        time::Time,
        yaml,
    },
    guard::autonomy::audit::file::Locked,
    protocol::{
        config::policy::Policy,
        lease::RunId,
        mailbox::intake::{Intake, Received},
        profile::Profile,
        scope::{Flag, Scope},
        signing::jws::PolicyKind,
        trust::{
            policy::{Loaded, PolicyFile},
            scripts,
        },
        workspace::{Agent, SPEC_VERSION},
    },
};

const PUBLIC_APPROVED: &str = "public_visibility_admission_approved";

/// What to do with an envelope that is active for another task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Refuse,
    /// Replace it, and keep its counters and its session.
    Extend,
    Replace,
}

/// A task whose message has passed intake.
pub struct Task<'a> {
    pub agent: &'a Agent,
    pub config: &'a Loaded,
    pub path: &'a Path,
    pub message_id: String,
    pub message_sha256: String,
    pub scope: Scope,
    /// Given if the envelope is for a run of the worker's.
    pub run: Option<RunId>,
    /// The hook that reads the envelope may be oacp-cli's, which denies all public work under one.
    pub may_meet_another_hook: bool,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Enforcement {
    Envelope(Box<Compiled>),
    /// Under oacp-cli's hook, an envelope would deny all that a person has just approved. Only `envelope compile` gives this.
    ByAPerson {
        audit_record: PathBuf,
        envelope_enforcement: &'static str,
        envelope_enforcement_reason: &'static str,
        message_id: String,
    },
}

impl<'a> Task<'a> {
    pub fn read(agent: &'a Agent, config: &'a Loaded, path: &'a Path, now: Time) -> Result<Self> {
        config.config()?;
        let file = store::require(path)?;
        let message = match Intake::under(config, PolicyFile::of(agent, PolicyKind::Pins), now).judge(&file.bytes) {
            Received::Readable(mail) => mail.message,
            Received::Held(hold) => return Err(fail!("the message is held, because {}", hold.reason).hint(hold.remedy)),
            Received::Invalid(error) => return Err(fail!("{error}").in_file(path)),
        };
        let profile = Profile::find(message.body())?.ok_or_else(|| {
            fail!("the message has no task_profile").hint("ask the sender to use `oacp send --profile`")
        })?;
        let id = message.id().unwrap_or_default();
        if !is_token(id, 128) || !id.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return Err(fail!("the message's id must be up to 128 letters, digits, dots, hyphens and underscores"));
        }
        let scope = profile.scope()?;
        Ok(Self {
            agent,
            config,
            path,
            message_id: id.into(),
            message_sha256: file.sha256(),
            scope,
            run: None,
            may_meet_another_hook: true,
        })
    }

    /// With `audit`, that record is stamped with the enforcement that the task really has.
    pub fn compile(
        &self,
        audit: Option<&Path>,
        existing: Existing,
        enforcer: Enforcer,
        env: &Env,
        warnings: &mut Vec<String>,
        now: Time,
    ) -> Result<Enforcement> {
        let mut envelope = self.envelope()?;
        let mut record = audit.map(|path| self.open_record(path, warnings)).transpose()?.flatten();
        let _lock = state::lock(self.agent)?;
        if let Some(began_under) = record.as_ref().and_then(|file| file.record.result.later.began_under.as_ref()) {
            let constraints = &mut envelope.constraints;
            constraints.local_work &= began_under.local_work;
            constraints.private_repo_allowlist.retain(|name| began_under.private_repo_allowlist.contains(name));
        }
        envelope.constraints.is_public_approved = self.scope.has(Flag::Public)
            && record.as_ref().is_some_and(|file| !file.record.was_auto_accepted() && file.record.is_admitted());
        let by_a_person = envelope.constraints.is_public_approved && self.may_meet_another_hook;
        let active = match (existing, &self.run) {
            (Existing::Replace, _) if !by_a_person => None,
            // The agent's other runs have envelopes of their own.
            (_, Some(_)) => EnvelopeFile::of_task(self.agent, &self.message_id).read()?,
            (_, None) => Envelope::read(self.agent)?,
        };
        if let Some(active) = active
            .as_ref()
            .filter(|active| by_a_person || (existing == Existing::Refuse && active.message_id != self.message_id))
        {
            let hint = if by_a_person {
                "clear it when that task ends"
            } else {
                "clear it when that task ends, or pass --extend or --force"
            };
            return Err(fail!("{} already has an envelope, for {}", self.agent.name, active.message_id).hint(hint));
        }
        let taker = session::taker(self.agent, self.path, env, now)?;
        (envelope.session_id, envelope.sessions) = (taker.id, taker.session.into_iter().collect());
        if let Some(file) = record.as_mut().filter(|_| by_a_person) {
            stamp(file, Some(PUBLIC_APPROVED))?;
            let (audit_record, message_id) = (file.path.clone(), self.message_id.clone());
            return Ok(Enforcement::ByAPerson {
                audit_record,
                envelope_enforcement: "none",
                envelope_enforcement_reason: PUBLIC_APPROVED,
                message_id,
            });
        }
        if let Some(active) = active {
            (envelope.counters, envelope.session_id) = (active.counters, active.session_id.or(envelope.session_id));
            envelope.sessions.extend(active.sessions);
            if let Some(budget) = envelope.granted(self.agent) {
                envelope.constraints.widen(&budget);
            }
        }
        let adapter = enforcer.with_seen(taker.has_hook, env);
        let enforcement_reason = adapter.why_unenforced();
        if adapter.wants_set_up() && !env.is_worker {
            warnings.push(format!(
                "nothing enforces this envelope ({}): {}; {}",
                enforcement_reason.unwrap_or_default(),
                adapter.detail,
                adapter.cure
            ));
        }
        envelope.enforcement = Some(enforcement(enforcement_reason).into());
        let (project, receiver) = (self.agent.project.name.to_string(), self.agent.name.to_string());
        let compiler = concat!("oacp ", env!("CARGO_PKG_VERSION"));
        let compiled = Compiled {
            envelope,
            spec_version: SPEC_VERSION,
            compiler,
            compiled_at_utc: now,
            project,
            receiver,
            enforcement_reason,
            adapter,
        };
        let file = match &self.run {
            Some(run) => EnvelopeFile::of_run(self.agent, run),
            None => EnvelopeFile::of_task(self.agent, &self.message_id),
        };
        store::replace(&file.path, &store::json(&compiled))?;
        record.as_mut().map(|file| stamp(file, enforcement_reason)).transpose()?;
        Ok(Enforcement::Envelope(Box::new(compiled)))
    }

    fn envelope(&self) -> Result<Envelope> {
        let config = self.config.config()?;
        let policy = Policy::of(&config)
            .map_err(|problems| fail!("{}", text::list(problems)).in_file(&self.config.file.path))?;
        let Scope { estimated_minutes, expected_files_touched, risk_tier, target_repo, flags, .. } = self.scope.clone();
        let trusted_scripts = scripts::pinned(&config).map_err(|problem| self.config.fault(&problem))?;
        Ok(Envelope {
            envelope_version: state::VERSION,
            message_id: self.message_id.clone(),
            message_sha256: self.message_sha256.clone(),
            constraints: Constraints {
                estimated_minutes,
                expected_files_touched,
                risk_tier,
                target_repo,
                flags,
                private_repo_allowlist: policy.private_repos,
                trusted_scripts,
                local_work: policy.allows_local_work,
                is_public_approved: false,
            },
            counters: state::Counters::default(),
            enforcement: None,
            session_id: None,
            sessions: Vec::new(),
            denials: Vec::new(),
            asked: None,
        })
    }

    /// A record counts only in the receiver's own audit folder, and only for these exact bytes.
    fn open_record(&self, path: &Path, warnings: &mut Vec<String>) -> Result<Option<Locked>> {
        let real =
            path.canonicalize().ok().filter(|real| real.parent() == Some(&store::resolve(&self.agent.audit_dir())));
        let file = Locked::open(
            &real.ok_or_else(|| fail!("{} is not a record in {}", path.display(), self.agent.audit_dir().display()))?,
        )?;
        let record = &file.record;
        if record.schema_version.is_some()
            && record.is_for(&self.agent.name, &self.message_id)
            && record.message_sha256.as_ref() == Some(&self.message_sha256)
        {
            return Ok(Some(file));
        }
        warnings.push(format!("{} is not about this message as it is now, so it was not stamped", path.display()));
        Ok(None)
    }
}

fn enforcement(why_not: Option<&str>) -> &'static str {
    if why_not.is_some() { "none" } else { "hooks" }
}

fn stamp(file: &mut Locked, why_not: Option<&str>) -> Result<()> {
    file.record.result.envelope_enforcement = Some(enforcement(why_not).into());
    file.record.result.later.envelope_enforcement_reason = why_not.map(Into::into);
    file.save()
}

/// A hook of the task's own session has now run, so the envelope is enforced after all.
pub fn mark_enforced(agent: &Agent, message_id: &str) -> Result<()> {
    let envelope = EnvelopeFile::of_task(agent, message_id).read()?;
    let Some(envelope) = envelope.filter(|envelope| envelope.message_id == message_id) else { return Ok(()) };
    // The record comes first, so that a hook which is killed between the two is followed by one that does both.
    if let Some(stored) = envelope.record(agent)? {
        let mut file = Locked::open(&stored.path)?;
        if !file.record.result.is_closed() {
            stamp(&mut file, None)?;
        }
    }
    let mark = |_, raw: &mut serde_json::Value| {
        raw["enforcement"] = enforcement(None).into();
        raw["adapter"]["state"] = yaml::value(&EnforcerState::Resolved);
        raw.as_object_mut().and_then(|fields| fields.shift_remove("enforcement_reason"));
        Ok(())
    };
    state::amend(agent, message_id, mark).map(drop)
}
