//! The Chief is the one session that may govern a project while its lease is live. A change of
//! Chief and a governing write take the same lock, so a deposed Chief cannot land a late write.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::credential::Credential;
use crate::{
    base::{
        env::Env,
        error::{Error, Result, fail},
        name::Label,
        store::{self, Guarded, Lock},
        time::{Span, Time},
        word::words,
    },
    protocol::workspace::{Agent, Project},
};

pub const DEFAULT_TTL: &str = "1h";
pub const SESSION_VARIABLE: &str = "OACP_CHIEF_SESSION";
const VERSION: u32 = 1;
const TOLERATED_SECONDS: i64 = 5;
const KEPT_TRANSITIONS: usize = 64;

words! {
    pub enum Action { Acquire = "acquire", Release = "release", Takeover = "takeover", ForcedTakeover = "forced_takeover" }
}

words! {
    pub enum State { None = "none", Live = "live", Expired = "expired", Released = "released" }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Transition {
    pub action: Action,
    pub epoch: u64,
    pub session_id: Label,
    pub at_utc: Time,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Lease {
    version: u32,
    epoch: u64,
    session_id: Label,
    /// Null once it is released.
    token_sha256: Option<String>,
    /// The time of its last change, which no later change may precede.
    changed_at_utc: Time,
    expires_at_utc: Time,
    transitions: Vec<Transition>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Status {
    pub state: State,
    /// 0 before the first acquire.
    pub epoch: u64,
    pub session_id: Option<Label>,
    pub expires_at_utc: Option<Time>,
    /// The latest, oldest first.
    pub transitions: Vec<Transition>,
}

impl Lease {
    fn read(project: &Project) -> Result<Option<Self>> {
        let path = project.chief_file();
        let known = |lease: Option<Self>| match lease {
            Some(Self { version, .. }) if version != VERSION => {
                Err(fail!("version {version} is not one that this oacp reads").in_file(&path))
            }
            other => Ok(other),
        };
        store::read_json(&path).and_then(known).map_err(|error| {
            fail!("the Chief lease cannot be read: {error}").hint("restore that file, or remove it to end the lease")
        })
    }

    /// The time to act at. A clock that has moved back a little is held at the last change.
    fn clock(&self, now: Time) -> Result<Time> {
        match self.changed_at_utc.seconds_since(now.whole_seconds()) {
            ..=TOLERATED_SECONDS => Ok(now.whole_seconds().max(self.changed_at_utc)),
            behind => {
                Err(fail!("the clock is {behind} seconds behind the lease's last change, at {}", self.changed_at_utc)
                    .hint("correct the clock, or wait until then")
                    .refused())
            }
        }
    }

    fn state(&self, now: Time) -> State {
        match self.token_sha256 {
            None => State::Released,
            Some(_) if now.whole_seconds() <= self.expires_at_utc => State::Live,
            Some(_) => State::Expired,
        }
    }

    fn held(&self) -> String {
        format!("session {} is the Chief until {} (epoch {})", self.session_id, self.expires_at_utc, self.epoch)
    }

    fn takeover_hint(&self) -> String {
        format!("`oacp chief takeover --session-id ID --expected-epoch {} --force-live --reason TEXT`", self.epoch)
    }

    /// Succeeds if `session` holds this lease's token.
    fn prove(&self, project: &Project, session: Option<&str>, env: &Env) -> Result<()> {
        let digest = match session {
            None => Err(fail!("{SESSION_VARIABLE} is not set")),
            Some(other) if *other != *self.session_id => Err(fail!("this is session {other}")),
            Some(_) => Credential::of(project, &self.session_id, env).and_then(|credential| {
                if credential.0.exists() { credential.digest() } else { Err(fail!("its credential is not here")) }
            }),
        };
        let refuse = |why: Error| {
            let advice = || {
                format!(
                    "run it in that session, with {SESSION_VARIABLE} set; or depose it with {}",
                    self.takeover_hint()
                )
            };
            fail!("{}, and {why}", self.held()).hint(why.hint.unwrap_or_else(advice)).refused()
        };
        if Some(digest.map_err(refuse)?) != self.token_sha256 {
            return Err(refuse(fail!("this credential is of an earlier epoch")));
        }
        Ok(())
    }

    fn note(&mut self, action: Action, reason: Option<String>) {
        let (epoch, session_id, at_utc) = (self.epoch, self.session_id.clone(), self.changed_at_utc);
        self.transitions.push(Transition { action, epoch, session_id, at_utc, reason });
        self.transitions.drain(..self.transitions.len().saturating_sub(KEPT_TRANSITIONS));
    }

    fn save(self, project: &Project) -> Result<Status> {
        store::replace(&project.chief_file(), &store::json(&self))?;
        Ok(self.status(self.changed_at_utc))
    }

    fn status(&self, now: Time) -> Status {
        let Self { epoch, session_id, expires_at_utc, transitions, .. } = self.clone();
        Status {
            state: self.state(now),
            epoch,
            session_id: Some(session_id),
            expires_at_utc: Some(expires_at_utc),
            transitions,
        }
    }

    /// Its credential is worth nothing now, so failing to remove it is no failure.
    fn forget_credential(&self, project: &Project, env: &Env) {
        let _ = Credential::of(project, &self.session_id, env).and_then(|credential| store::remove(&credential.0));
    }
}

pub fn status(project: &Project, now: Time) -> Result<Status> {
    let none = Status { state: State::None, epoch: 0, session_id: None, expires_at_utc: None, transitions: Vec::new() };
    Ok(Lease::read(project)?.map_or(none, |lease| lease.status(now)))
}

/// For a word from another machine, which can hold no lease here.
pub fn require_none(project: &Project, now: Time) -> Result<()> {
    if status(project, now)?.state == State::Live {
        return Err(fail!("a Chief governs {} on this machine", project.name).refused());
    }
    Ok(())
}

/// The right to govern a project. Hold it until the last write, and take it before any other lock.
#[must_use]
pub struct Fence {
    _lock: Lock,
}

/// The lock is the project's folder, so a project with no Chief gains no file.
fn locked(project: &Project) -> Result<(Fence, Option<Lease>)> {
    Ok((
        Fence { _lock: Lock::folder(Guarded::Governance, &project.root)? },
        Lease::read(project).map_err(Error::refused)?,
    ))
}

pub fn fence(project: &Project, env: &Env) -> Result<Fence> {
    let (fence, lease) = locked(project)?;
    if let Some(lease) = lease.filter(|lease| lease.token_sha256.is_some())
        && lease.state(lease.clock(Time::now())?) == State::Live
    {
        lease.prove(project, env.var(SESSION_VARIABLE), env)?;
    }
    Ok(fence)
}

/// The project that holds a file, if any does.
pub fn projects_around(file: &Path, env: &Env) -> Vec<Project> {
    let real = store::resolve(&env.path(file));
    Agent::owning(&real).or_else(|| Agent::owning(file)).map(|agent| agent.project).into_iter().collect()
}

pub struct Takeover {
    pub expected_epoch: u64,
    pub reason: String,
    pub force_live: bool,
}

/// Starts a new epoch. The credential is stored first, so a lease never names a token that nobody has.
pub fn acquire(
    project: &Project,
    session_id: Label,
    ttl: Span,
    takeover: Option<Takeover>,
    env: &Env,
) -> Result<Status> {
    takeover.as_ref().map(|takeover| super::require_text("the reason", &takeover.reason)).transpose()?;
    let (_fence, old) = locked(project)?;
    let now = old.as_ref().map_or(Ok(Time::now().whole_seconds()), |old| old.clock(Time::now()))?;
    let (epoch, live) =
        (old.as_ref().map_or(0, |old| old.epoch), old.as_ref().filter(|old| old.state(now) == State::Live));
    let action = match (&takeover, live) {
        (Some(Takeover { expected_epoch, .. }), _) if *expected_epoch != epoch => {
            return Err(fail!("the epoch is {epoch}, not {expected_epoch}")
                .hint("`oacp chief status` shows what has changed")
                .refused());
        }
        (Some(Takeover { force_live: true, .. }), Some(_)) => Action::ForcedTakeover,
        (_, Some(live)) => {
            let hint =
                format!("that session can `oacp chief renew` or `release`; or depose it with {}", live.takeover_hint());
            return Err(Error::new(live.held()).hint(hint).refused());
        }
        (Some(_), None) => Action::Takeover,
        (None, None) => Action::Acquire,
    };
    let mut lease = Lease {
        version: VERSION,
        epoch: epoch.saturating_add(1),
        expires_at_utc: super::expiry(now, ttl)?,
        token_sha256: Some(Credential::of(project, &session_id, env)?.mint()?),
        changed_at_utc: now,
        transitions: old.as_ref().map(|old| old.transitions.clone()).unwrap_or_default(),
        session_id,
    };
    lease.note(action, takeover.map(|takeover| takeover.reason));
    let deposed = old.filter(|old| old.session_id != lease.session_id);
    lease.save(project).inspect(|_| deposed.iter().for_each(|old| old.forget_credential(project, env)))
}

/// The lease, under its lock and with its clock brought forward, if `session` holds it.
fn own(project: &Project, session: Option<&str>, env: &Env) -> Result<(Fence, Lease)> {
    let (fence, lease) = locked(project)?;
    let vacant = |why: String| Error::new(why).hint("start one with `oacp chief acquire --session-id ID`").refused();
    let mut lease =
        lease.filter(|lease| lease.token_sha256.is_some()).ok_or_else(|| vacant("no lease is held".into()))?;
    lease.changed_at_utc = lease.clock(Time::now())?;
    if lease.state(lease.changed_at_utc) == State::Expired {
        return Err(vacant(format!("the lease expired at {}", lease.expires_at_utc)));
    }
    lease.prove(project, session.or(env.var(SESSION_VARIABLE)), env).map(|()| (fence, lease))
}

pub fn renew(project: &Project, session: Option<&str>, ttl: Span, env: &Env) -> Result<Status> {
    let (_fence, lease) = own(project, session, env)?;
    Lease { expires_at_utc: super::expiry(lease.changed_at_utc, ttl)?, ..lease }.save(project)
}

pub fn release(project: &Project, session: Option<&str>, env: &Env) -> Result<Status> {
    let (_fence, mut lease) = own(project, session, env)?;
    (lease.token_sha256, lease.expires_at_utc) = (None, lease.changed_at_utc);
    lease.note(Action::Release, None);
    lease.clone().save(project).inspect(|_| lease.forget_credential(project, env))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> Time {
        format!("2026-05-04T{time}Z").parse().unwrap()
    }

    fn lease() -> Lease {
        Lease {
            version: VERSION,
            epoch: 1,
            session_id: "one".parse().unwrap(),
            token_sha256: Some(String::new()),
            changed_at_utc: at("10:00:10"),
            expires_at_utc: at("11:00:10"),
            transitions: Vec::new(),
        }
    }

    #[test]
    fn a_clock_may_move_back_five_seconds_and_no_more() {
        assert_eq!(lease().clock(at("10:00:12")).unwrap(), at("10:00:12"));
        assert_eq!(lease().clock(at("10:00:05")).unwrap(), at("10:00:10"));
        assert!(lease().clock(at("10:00:04")).is_err());
    }

    #[test]
    fn only_the_latest_transitions_are_kept() {
        let mut lease = lease();
        for epoch in 1..=100 {
            lease.epoch = epoch;
            lease.note(Action::Acquire, None);
        }
        assert!(lease.transitions.iter().map(|transition| transition.epoch).eq(37..=100));
    }
}
