//! Joining a remote, believing other machines, and where all that stands.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{
    cache::Cache,
    departures, roster,
    settings::{self, Remote, SyncState},
    sync::{Exchange, NOT_UPGRADED},
};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        name::{AgentName, Kid, MachineName, ProjectName},
        store::{self, Versioned},
        text,
        time::Time,
    },
    protocol::{
        signing::keystore::{self, Stub},
        workspace::{Agent, Home, Project, elsewhere::Elsewhere},
    },
};

#[derive(Serialize)]
pub struct Overview {
    pub machine: MachineName,
    pub fingerprint: Kid,
    pub url: String,
    pub projects: BTreeSet<ProjectName>,
    /// Messages for which no receipt has come.
    pub unsent: usize,
    /// Of the last sync that worked, and why the latest did not.
    pub synced_at_utc: Option<Time>,
    pub error: Option<String>,
    /// What the latest could not deliver, and why.
    pub warnings: Vec<String>,
    pub machines: Vec<Peer>,
}

#[derive(Serialize)]
pub struct Peer {
    pub name: MachineName,
    pub trusted: bool,
    /// What its branch claims. Compare it with what that machine itself prints.
    pub fingerprint: Option<Kid>,
    /// When it last pushed, by its own clock.
    pub last_contact_utc: Option<Time>,
    pub agents: BTreeSet<AgentName>,
    pub unsent: usize,
    /// Why nothing is sent to it, where that is not for lack of trust.
    pub waits: Option<String>,
    /// Its people may answer this machine's pauses.
    pub approves: bool,
    /// This machine's people may answer its pauses, as it last said.
    pub takes_answers: bool,
}

pub fn overview(home: &Home) -> Result<Overview> {
    let (remote, state) = (Remote::of(home)?, SyncState::of(home));
    let projects = remote.projects(home);
    let (unsent, places) =
        (departures::unsent(&projects)?, projects.iter().map(Elsewhere::read).collect::<Result<Vec<_>>>()?);
    let peer = |name: &MachineName| {
        let (seen, believed) = (state.seen.get(name), remote.trusted.get(name));
        Peer {
            name: name.clone(),
            trusted: believed.is_some_and(|believed| seen.is_none_or(|seen| seen.fingerprint == *believed)),
            fingerprint: seen.map(|seen| &seen.fingerprint).or(believed).cloned(),
            last_contact_utc: seen.map(|seen| seen.written_at_utc),
            agents: places
                .iter()
                .flat_map(|it| &it.agents)
                .filter(|(_, place)| *place == name)
                .map(|(agent, _)| agent.clone())
                .collect(),
            unsent: unsent.get(name).copied().unwrap_or_default(),
            waits: seen.is_some_and(|seen| seen.reader.is_none()).then(|| format!("it {NOT_UPGRADED}")),
            approves: remote.approvers.contains(name),
            takes_answers: places.iter().any(|place| place.answerable.contains(name)),
        }
    };
    let machines =
        state.seen.keys().chain(remote.trusted.keys()).collect::<BTreeSet<_>>().into_iter().map(peer).collect();
    let Remote { machine, key, url, projects, .. } = remote;
    Ok(Overview {
        machine,
        fingerprint: key.kid(),
        url,
        projects,
        unsent: unsent.values().sum(),
        synced_at_utc: state.synced_at_utc,
        error: state.error,
        warnings: state.warnings,
        machines,
    })
}

/// Joining again adds projects, or moves to another URL. Nothing is changed if the remote cannot be reached.
pub fn join(
    projects: &[Project],
    url: String,
    machine: MachineName,
    replaces: bool,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let (home, now) = (&env.home()?, Time::now());
    let login =
        url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.split('/').next()?.rsplit_once('@')?.0)));
    if login.is_some_and(|(_, login)| login.contains(':')) {
        return Err(fail!("the URL holds a password").hint("leave that to one of git's credential helpers").usage());
    }
    let (_lock, earlier) = (Remote::lock(home)?, store::load::<Remote>(&home.remote_file())?);
    if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.machine != machine) {
        return Err(fail!("this home has joined as {}", earlier.machine).hint("use that name").refused());
    }
    let name = settings::key_name(&machine)?;
    let mut cache = Cache::open(home, &url, None)?;
    if cache.is_of_other_format() {
        drop(cache);
        store::remove_folder_at_once(&home.remote_cache())?;
        cache = Cache::open(home, &url, None)?;
    }
    let mut tips =
        cache.fetch().map_err(|error| error.hint("nothing was joined; see that `git ls-remote` reaches it"))?;
    tips.retain(|other, _| *other == machine);
    let holder = cache.manifests(&tips)?.remove(&machine).and_then(Result::ok).map(|manifest| manifest.key.kid());
    if !replaces && holder.is_some_and(|holder| keystore::signing_keys(home, &name, Some(&holder)).is_err()) {
        return Err(fail!("another machine has the name {machine} on this remote")
            .hint("choose another name, or pass --replace if that was this one")
            .refused());
    }
    drop(cache);
    if keystore::list(home, Some(&name))?.is_empty() {
        keystore::generate(home, &name, now)?;
    }
    let key = Stub::read(&keystore::list(home, Some(&name))?[0].stub_path())?.0.jwk;
    projects.iter().try_for_each(|project| roster::members(project, true, now).map(drop))?;
    let (mut joined, trusted, approvers) =
        earlier.map(|it| (it.projects, it.trusted, it.approvers)).unwrap_or_default();
    joined.extend(projects.iter().map(|project| project.name.clone()));
    let remote = &Remote { version: Versioned, url, machine, key, projects: joined, trusted, approvers };
    remote.save(home)?;
    Exchange { home, remote, env, is_paced: false, replaces }.run(warnings).map(drop)
}

/// To another machine, or with `None` to this one.
fn relocate(agent: &Agent, machine: Option<&MachineName>) -> Result<()> {
    let mut elsewhere = Elsewhere::read(&agent.project)?;
    if let Some(old) = elsewhere.agents.remove(&agent.name).filter(|old| Some(old) != machine) {
        departures::leave_behind(agent, &old)?;
    }
    elsewhere.agents.extend(machine.map(|machine| (agent.name.clone(), machine.clone())));
    elsewhere.save(&agent.project)
}

fn bring_home(projects: &[Project], names: &[AgentName]) -> Result<()> {
    for name in names {
        let agents: Vec<_> =
            projects.iter().filter_map(|project| project.agent(name.clone()).existing().ok()).collect();
        if agents.is_empty() {
            return Err(fail!("there is no agent {name}").hint("`oacp agent add` adds one"));
        }
        agents.iter().try_for_each(|agent| relocate(agent, None).and_then(|()| roster::enrol(agent, Time::now())))?;
    }
    Ok(())
}

/// `takes` are agents that live on that machine from now on, wherever they did before.
pub fn trust(
    machine: MachineName,
    fingerprint: Option<&str>,
    takes: &[AgentName],
    approves: bool,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let home = &env.home()?;
    let (_lock, mut remote) = (Remote::of(home).and_then(|_| Remote::lock(home))?, Remote::of(home)?);
    if machine == remote.machine && !takes.is_empty() {
        return bring_home(&remote.projects(home), takes);
    }
    let cache = Cache::open(home, &remote.url, None)?;
    let mut tips = cache.fetch()?;
    let known = text::did_you_mean(&machine, tips.keys().map(|name| &**name));
    tips.retain(|name, _| *name == machine && *name != remote.machine);
    let manifest = cache.manifests(&tips)?.remove(&machine).ok_or_else(|| {
        fail!("the remote has no other machine '{machine}'{known}").hint("run `oacp remote join` there first")
    })??;
    if fingerprint.map(str::trim).or(remote.trusted.get(&machine).map(|kid| &**kid)) != Some(&manifest.key.kid()) {
        return Err(fail!("that is not the fingerprint of {machine}, so nothing was changed")
            .hint("pass --fingerprint as `oacp remote status` prints it on that machine")
            .refused());
    }
    let projects = remote.projects(home);
    let has = |project: &Project, name| {
        manifest.contents.projects.get(&project.name).is_some_and(|members| members.contains_key(name))
    };
    if let Some(name) = takes.iter().find(|name| !projects.iter().any(|project| has(project, name))) {
        return Err(fail!("{machine} has no agent {name}")
            .hint("run `oacp agent add PROJECT NAME` there, and then `oacp remote sync`"));
    }
    for project in &projects {
        for name in takes.iter().filter(|name| has(project, name)) {
            relocate(&project.agent(name.clone()), Some(&machine))?;
        }
    }
    // Whoever trusts a machine anew says anew what it may do.
    if approves {
        remote.approvers.insert(machine.clone());
    } else if takes.is_empty() || remote.trusted.get(&machine) != Some(&manifest.key.kid()) {
        remote.approvers.remove(&machine);
    }
    remote.trusted.insert(machine, manifest.key.kid());
    remote.save(home)?;
    for project in &projects {
        warnings.extend(roster::adopt(project, &manifest, Time::now())?);
    }
    drop(cache);
    // Only then does that machine learn which commits we have, and what it may do here.
    let mut noted = Vec::new();
    let synced = Exchange { home, remote: &remote, env, is_paced: false, replaces: false }.run(&mut noted);
    noted.retain(|warning| !warnings.contains(warning));
    warnings.extend(noted.into_iter().chain(synced.err().map(|error| error.message)));
    Ok(())
}

/// Its agents keep their folders, and their mail waits.
pub fn distrust(home: &Home, machine: &MachineName) -> Result<()> {
    let (_lock, mut remote) = (Remote::of(home).and_then(|_| Remote::lock(home))?, Remote::of(home)?);
    remote
        .trusted
        .remove(machine)
        .ok_or_else(|| fail!("{machine} is not trusted").hint("`oacp remote status` lists the machines").nothing())?;
    remote.approvers.remove(machine);
    remote.save(home)
}
