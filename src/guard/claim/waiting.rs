//! Waiting for claims to end. Each waiter keeps a locked note of the claims in its way, from which a deadlock is told.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::claims::{self, Claim, OtherClaims, Request};
use crate::{
    base::{
        error::{ErrorKind, Result, fail},
        name::{AgentName, Label},
        store::{self, FolderWatcher, Guarded, Lock, Versioned},
        time::{Span, Time},
    },
    protocol::workspace::{Agent, Project},
};

#[derive(PartialEq, Serialize, Deserialize)]
struct Note {
    version: Versioned,
    agent: AgentName,
    /// The task of the run that waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    run: Option<String>,
    claims: Vec<Label>,
}

/// The notes of those that still wait.
fn living(project: &Project) -> Result<Vec<Note>> {
    let (folder, mut notes) = (project.claim_waits_dir(), Vec::new());
    for path in store::list(&folder)?.iter().filter(|file| file.name.ends_with(".json")).map(|file| file.path(&folder))
    {
        match Lock::if_free(Guarded::Presence, &path.with_extension("lock"))? {
            Some(_) => [path.with_extension("lock"), path].iter().try_for_each(|path| store::remove(path).map(drop))?,
            None => notes.extend(store::load(&path)?),
        }
    }
    Ok(notes)
}

/// The waiters through whom the last of `chain` waits for its first, if it does.
fn circle<'a>(chain: Vec<&'a Note>, notes: &'a [Note], live: &[Claim]) -> Option<Vec<&'a Note>> {
    let awaited = live.iter().filter(|claim| chain.last().is_some_and(|last| last.claims.contains(&claim.id)));
    let holders =
        awaited.flat_map(|claim| notes.iter().filter(|note| claim.is_held_by(&note.agent, note.run.as_deref())));
    for holder in holders {
        let longer = [&chain[..], &[holder]].concat();
        if holder.agent == chain[0].agent && holder.run == chain[0].run {
            return Some(longer);
        }
        if !chain.contains(&holder)
            && let Some(found) = circle(longer, notes, live)
        {
            return Some(found);
        }
    }
    None
}

/// `may_continue` is called each time that it wakes.
pub fn add_when_free(
    agent: &Agent,
    request: impl Fn() -> Result<Request>,
    timeout: Option<Span>,
    may_continue: impl Fn() -> bool,
) -> Result<Claim> {
    let (project, began, mut noted) = (&agent.project, Instant::now(), Vec::new());
    let path = project.claim_waits_dir().join(format!("{}.json", hex::encode(rand::random::<[u8; 8]>())));
    let (alive, watcher) =
        (Lock::file(Guarded::Presence, &path.with_extension("lock"))?, FolderWatcher::on([project.state_dir()]));
    let mut wait = || loop {
        let Request { wanted, run, .. } = request()?;
        let conflicts = OtherClaims::of(project, Some(&agent.name), run.as_deref(), Time::now())?.conflicts(&wanted);
        let left = timeout.map_or(Duration::MAX, |span| {
            Duration::from_secs(span.seconds().unsigned_abs()).saturating_sub(began.elapsed())
        });
        if conflicts.is_empty() || left.is_zero() {
            match claims::add(agent, request()?) {
                Err(taken) if taken.kind == ErrorKind::Claimed && !left.is_zero() => continue,
                outcome => return outcome,
            }
        }
        let in_the_way: Vec<_> = conflicts.iter().map(|conflict| conflict.claim.id.clone()).collect();
        if in_the_way != noted {
            let _one_at_a_time = Lock::folder(Guarded::ClaimWaits, &project.claim_waits_dir())?;
            let own = Note { version: Versioned, agent: agent.name.clone(), run, claims: in_the_way.clone() };
            store::save(&path, &own)?;
            if let Some(circle) = circle(vec![&own], &living(project)?, &claims::list(project, Time::now())?) {
                store::remove(&path)?;
                let names: Vec<_> = circle.iter().map(|note| &*note.agent).collect();
                return Err(fail!("waiting would be a deadlock: {}; {}", names.join(" waits for "), conflicts[0])
                    .hint(
                        "give up a claim of yours with `oacp claim release`, and then claim all that you need at once",
                    )
                    .refused());
            }
            noted = in_the_way;
        }
        watcher.wait_at_most(left);
        if !may_continue() {
            claims::refusal(&conflicts)?;
        }
    };
    let outcome = wait();
    drop(alive);
    let _ = [path.with_extension("lock"), path].iter().try_for_each(|path| store::remove(path).map(drop));
    outcome
}
