//! A claim is one agent's hold on some scopes, until a time. All of a project's claims are in one
//! file, so that the hook needs one read and a change is all or nothing.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scope::{Location, Scope, Scopes};
use crate::{
    base::{
        error::{Error, ErrorKind, Result, fail},
        git::Worktree,
        name::{AgentName, Label, is_short_for},
        store::{self, Guarded, Lock},
        text,
        time::{Span, Time},
    },
    protocol::{
        lease::Leases,
        workspace::{Agent, Project},
    },
};

pub const DEFAULT_TTL: &str = "2h";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 16 * store::MAX_FILE_BYTES;
/// An expired claim is kept this long, so that its holder can be told what became of it.
const REMEMBERED_SECONDS: i64 = 3600;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub id: Label,
    pub agent: AgentName,
    pub intent: String,
    pub scopes: Vec<Scope>,
    /// Where its `repo:` paths start.
    repo: Option<std::path::PathBuf>,
    pub task: Option<String>,
    pub created_at_utc: Time,
    pub expires_at_utc: Time,
}

impl Claim {
    fn is_live(&self, now: Time) -> bool {
        now.whole_seconds() <= self.expires_at_utc
    }

    /// `run` is the task of the caller's run. An agent's runs hold each other off, as agents do.
    pub fn is_held_by(&self, agent: &AgentName, run: Option<&str>) -> bool {
        self.agent == *agent && run.zip(self.task.as_deref()).is_none_or(|(run, task)| run == task)
    }

    /// The same claim on the files of one worktree, for a hook that cannot see which repository that is of.
    pub fn in_tree(self, tree: &std::path::Path) -> Self {
        let own = Worktree::at(tree).map(|tree| tree.common_dir);
        let start_in_tree = |repo: &std::path::Path| {
            let root = Worktree::root_around(repo)?;
            let is_same = Worktree::at(root).map(|other| store::resolve(&other.common_dir)) == own;
            is_same.then_some(tree.join(repo.strip_prefix(root).ok()?))
        };
        Self { repo: self.repo.as_deref().and_then(start_in_tree).or(self.repo), ..self }
    }

    pub fn locations(&self) -> impl Iterator<Item = (&Scope, Location)> {
        self.scopes.iter().map(|scope| (scope, scope.location(self.repo.as_deref())))
    }
}

/// Something that was wanted, and another agent's claim on it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Conflict {
    pub wanted: String,
    pub held: Scope,
    pub claim: Claim,
}

impl std::fmt::Display for Conflict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { wanted, held, claim: Claim { id, agent, intent, expires_at_utc, .. } } = self;
        write!(f, "{wanted} is claimed by {agent} until {expires_at_utc} ({id}, on {held}), for: {intent}")
    }
}

/// The live claims of all but the caller.
pub struct OtherClaims(pub Vec<Claim>);

impl OtherClaims {
    /// A person, who is no agent, has no claims of their own.
    pub fn of(project: &Project, me: Option<&AgentName>, run: Option<&str>, now: Time) -> Result<Self> {
        Ok(Self::among(ClaimsFile::read(project)?.without_stalled(project, now).claims, me, run, now))
    }

    pub fn among(mut claims: Vec<Claim>, me: Option<&AgentName>, run: Option<&str>, now: Time) -> Self {
        claims.retain(|claim| claim.is_live(now) && !me.is_some_and(|me| claim.is_held_by(me, run)));
        Self(claims)
    }

    /// The first claim with a scope that `reaches` is true of.
    pub fn find(&self, wanted: impl ToString, reaches: impl Fn(&Location) -> bool) -> Option<Conflict> {
        self.0.iter().find_map(|claim| {
            let (held, _) = claim.locations().find(|(_, location)| reaches(location))?;
            Some(Conflict { wanted: wanted.to_string(), held: held.clone(), claim: claim.clone() })
        })
    }

    pub fn on(&self, wanted: impl ToString, locations: &[Location]) -> Option<Conflict> {
        self.find(wanted, |held| locations.iter().any(|location| location.overlaps(held)))
    }

    pub fn conflicts(&self, wanted: &Scopes) -> Vec<Conflict> {
        wanted.locations().filter_map(|(scope, location)| self.on(scope, &[location])).collect()
    }
}

#[derive(Serialize, Deserialize)]
struct ClaimsFile {
    version: u32,
    claims: Vec<Claim>,
}

impl ClaimsFile {
    fn read(project: &Project) -> Result<Self> {
        let path = project.claims_file();
        let parse = |file: store::Snapshot| match serde_json::from_str(text::decode(&file.bytes)?) {
            Ok(known @ Self { version: VERSION, .. }) => Ok(known),
            Ok(Self { version, .. }) => Err(fail!("version {version} is not one that this oacp reads")),
            Err(error) => Err(fail!("invalid JSON: {error}")),
        };
        let file = store::read_up_to(&path, MAX_BYTES);
        let stored = file.and_then(|file| file.map(parse).transpose().map_err(|error| error.in_file(&path)));
        Ok(stored
            .map_err(|error| {
                fail!("the claims cannot be read: {error}")
                    .hint("mend that file, or remove it and have the agents claim again")
            })?
            .unwrap_or(Self { version: VERSION, claims: Vec::new() }))
    }

    /// A claim for a task ends with the lease under which it was made.
    fn without_stalled(mut self, project: &Project, now: Time) -> Self {
        let mut leases = HashMap::new();
        self.claims.retain(|claim| {
            let Some(task) = &claim.task else { return true };
            let read = || Leases::read(&project.agent(claim.agent.clone())).unwrap_or_default().readable;
            !leases.entry(claim.agent.clone()).or_insert_with(read).iter().any(|lease| {
                lease.message_id == *task
                    && lease.set_aside.is_none()
                    && !lease.is_returned
                    && (claim.created_at_utc..now).contains(&lease.expires_at_utc)
            })
        });
        self
    }

    /// The clock is read under the lock, or a waiter could renew a claim that has passed to another.
    fn change<T>(project: &Project, edit: impl FnOnce(&mut Vec<Claim>, Time) -> Result<T>) -> Result<T> {
        let path = project.claims_file();
        let _lock = Lock::beside(Guarded::Claims, &path)?;
        let now = Time::now();
        let mut stored = Self::read(project)?.without_stalled(project, now);
        stored.claims.retain(|claim| now.seconds_since(claim.expires_at_utc) < REMEMBERED_SECONDS);
        let outcome = edit(&mut stored.claims, now)?;
        let bytes = store::json(&stored);
        if bytes.len() as u64 > MAX_BYTES {
            return Err(fail!("the claims would be larger than the limit of 16 MiB")
                .hint("claim a folder in place of its files"));
        }
        if stored.claims.is_empty() { store::remove(&path).map(drop) } else { store::replace(&path, &bytes) }?;
        Ok(outcome)
    }
}

/// The live claims, oldest first.
pub fn list(project: &Project, now: Time) -> Result<Vec<Claim>> {
    OtherClaims::of(project, None, None, now).map(|all| all.0)
}

pub struct Request {
    pub wanted: Scopes,
    pub intent: String,
    /// The id of the message whose `done` or `release` frees the claim.
    pub task: Option<String>,
    /// The task of the run that asks.
    pub run: Option<String>,
    pub ttl: Span,
}

/// The error for a set of conflicts, if there are any.
pub fn refusal(conflicts: &[Conflict]) -> Result<()> {
    let Some(first) = conflicts.first() else { return Ok(()) };
    let each: Vec<_> = conflicts.iter().take(5).map(ToString::to_string).collect();
    let more = conflicts.len().checked_sub(5).filter(|more| *more > 0).map(|more| format!("; and {more} more"));
    Err(fail!("{}{}", each.join("; "), more.unwrap_or_default())
        .hint(format!(
            "work on something else, or ask {} to run `oacp claim release {}`",
            first.claim.agent, first.claim.id
        ))
        .of_kind(ErrorKind::Claimed))
}

/// Asking again for the same thing renews that claim, so a retry leaves one.
pub fn add(agent: &Agent, Request { wanted, intent, task, run, ttl }: Request) -> Result<Claim> {
    super::require_text("the intent", &intent)?;
    ClaimsFile::change(&agent.project, |claims, now| {
        let expires_at_utc = super::expiry(now, ttl)?;
        refusal(&OtherClaims::among(claims.clone(), Some(&agent.name), run.as_deref(), now).conflicts(&wanted))?;
        let Scopes { scopes, repo } = wanted;
        let is_same = |claim: &&mut Claim| {
            (&claim.agent, &claim.scopes, &claim.repo, &claim.intent, &claim.task)
                == (&agent.name, &scopes, &repo, &intent, &task)
        };
        if let Some(earlier) = claims.iter_mut().filter(|claim| claim.is_live(now)).find(is_same) {
            earlier.expires_at_utc = expires_at_utc;
            return Ok(earlier.clone());
        }
        let id = format!("claim-{}", hex::encode(rand::random::<[u8; 6]>())).parse()?;
        let created_at_utc = now.whole_seconds();
        let claim = Claim { id, agent: agent.name.clone(), intent, scopes, repo, task, created_at_utc, expires_at_utc };
        claims.push(claim.clone());
        Ok(claim)
    })
}

fn position(claims: &[Claim], typed: &str) -> Result<usize> {
    let matches: Vec<_> = (0..claims.len()).filter(|at| is_short_for(typed, &claims[*at].id)).collect();
    match matches[..] {
        [only] => Ok(only),
        _ => Err(fail!("{typed:?} is the id of {} claims, or short for it", matches.len())
            .hint("`oacp claim list` shows the live ones")),
    }
}

fn not_yours(claim: &Claim) -> Error {
    fail!("{} belongs to {}", claim.id, claim.agent).refused()
}

/// With no `ttl`, it lasts the default time from now, or longer if it did already.
pub fn renew(agent: &Agent, typed: &str, ttl: Option<Span>) -> Result<Claim> {
    ClaimsFile::change(&agent.project, |claims, now| {
        let at = position(claims, typed)?;
        let claim = &mut claims[at];
        if claim.agent != agent.name {
            return Err(not_yours(claim).hint("only its holder can renew it"));
        } else if !claim.is_live(now) {
            return Err(fail!("{} expired at {}", claim.id, claim.expires_at_utc)
                .hint("others may have worked there since; claim it again with `oacp claim add`")
                .refused());
        }
        claim.expires_at_utc = match ttl {
            Some(ttl) => super::expiry(now, ttl)?,
            None => super::expiry(now, DEFAULT_TTL.parse()?)?.max(claim.expires_at_utc),
        };
        Ok(claim.clone())
    })
}

pub fn release(agent: &Agent, run: Option<&str>, typed: &str) -> Result<Claim> {
    ClaimsFile::change(&agent.project, |claims, _| {
        let claim = claims.remove(position(claims, typed)?);
        if !claim.is_held_by(&agent.name, run) {
            return Err(not_yours(&claim).hint("ask its holder, or release it with --force --reason TEXT"));
        }
        Ok(claim)
    })
}

#[derive(Serialize)]
struct Forced<'a> {
    version: u32,
    released_by: &'a str,
    released_at_utc: Time,
    reason: &'a str,
    claim: &'a Claim,
}

/// The record comes first, so no claim goes unrecorded.
pub fn force_release(project: &Project, typed: &str, released_by: &str, reason: &str) -> Result<Claim> {
    super::require_text("the reason", reason)?;
    ClaimsFile::change(project, |claims, released_at_utc| {
        let claim = claims.remove(position(claims, typed)?);
        let record = Forced { version: VERSION, released_by, released_at_utc, reason, claim: &claim };
        store::replace(&project.forced_releases_dir().join(format!("{}.json", claim.id)), &store::json(&record))?;
        Ok(claim)
    })
}

/// Frees what an agent claimed for one message. Claims that cannot be read hold up no task; the doctor names them.
pub fn release_task(agent: &Agent, message_id: &str) -> Result<()> {
    let is_for_it = |claim: &Claim| claim.agent == agent.name && claim.task.as_deref() == Some(message_id);
    if !ClaimsFile::read(&agent.project).is_ok_and(|stored| stored.claims.iter().any(is_for_it)) {
        return Ok(());
    }
    ClaimsFile::change(&agent.project, |claims, _| {
        claims.retain(|claim| !is_for_it(claim));
        Ok(())
    })
}
