//! Who lives where: publishing this machine's agents, and giving the others' a folder and pins here.

use std::collections::BTreeMap;

use super::{
    manifest::{Manifest, Member},
    settings::Remote,
};
use crate::{
    base::{error::Result, name::AgentName, store, text, time::Time, word::Word, yaml},
    protocol::{
        config,
        signing::keystore::{self, Stub},
        trust::change,
        workspace::{Agent, Project, RuntimeName, card::Identity, elsewhere::Elsewhere, scaffold},
    },
    runtime::Runtime,
};

/// The most agents that another machine may have in one project, and keys for each.
const MOST_AGENTS: usize = 200;
const MOST_KEYS: usize = 8;

/// An agent that has no key gets one, and signs from then on. So does one that `is_joining`.
fn have_it_sign(agent: &Agent, is_joining: bool, now: Time) -> Result<()> {
    let is_keyless = keystore::list(agent.home(), Some(&agent.name))?.is_empty();
    if is_keyless {
        keystore::generate(agent.home(), &agent.name, now)?;
    }
    if (is_keyless || is_joining) && config::agent::get(agent, "signing.sign_messages")? != true {
        config::agent::set(agent, "signing.sign_messages", "true", now)?;
    }
    Ok(())
}

/// A new agent of a project that has joined a remote signs from its first message, which may come before the next sync.
pub fn enrol(agent: &Agent, now: Time) -> Result<()> {
    let remote = store::load::<Remote>(&agent.home().remote_file())?;
    if remote.is_some_and(|it| it.projects.contains(&agent.project.name)) {
        have_it_sign(agent, true, now)
    } else {
        Ok(())
    }
}

pub fn members(project: &Project, is_joining: bool, now: Time) -> Result<BTreeMap<AgentName, Member>> {
    let member = |agent: Agent| {
        have_it_sign(&agent, is_joining, now)?;
        let keys = keystore::list(agent.home(), Some(&agent.name))?
            .iter()
            .filter_map(|key| Some(Stub::read(&key.stub_path()).ok()?.0))
            .collect();
        let identity = Identity::guess(&agent);
        Ok((agent.name, Member { runtime: identity.runtime(), description: identity.description, keys }))
    };
    project.local_agents()?.into_iter().map(member).collect()
}

/// Gives a trusted machine's agents their folders, and pins their keys. One that already lives here or elsewhere stays
/// there. Returns what a person should know.
pub fn adopt(project: &Project, manifest: &Manifest, now: Time) -> Result<Vec<String>> {
    let (machine, mut warnings) = (&manifest.machine, Vec::new());
    let (mut elsewhere, existing) = (Elsewhere::read(project)?, project.agents()?);
    for (name, member) in manifest.contents.projects.get(&project.name).into_iter().flatten().take(MOST_AGENTS) {
        let agent = project.agent(name.clone());
        let place = match elsewhere.agents.get(name) {
            Some(place) if place == machine => None,
            Some(place) => Some(format!("on {place}")),
            None if existing.iter().any(|other| other.name.eq_ignore_ascii_case(name)) => Some("here".into()),
            None => {
                elsewhere.agents.insert(name.clone(), machine.clone());
                elsewhere.save(project).map(|()| None)?
            }
        };
        if place.is_some() && member.runtime == Some(RuntimeName::HUMAN) {
            warnings.push(format!(
                "{machine} has a person {name} too, and takes no mail from another of that name; add one with `oacp agent add {} NAME --runtime human`, and send with --from",
                project.name
            ));
            continue;
        } else if let Some(place) = place {
            warnings.push(format!("{machine} has an agent {name} in {}, but that one lives {place}; `oacp remote trust {machine} --takes {name}` would move it", project.name));
            continue;
        }
        // One whose runtime is new to this release gets no card.
        let runtime = member.runtime.as_deref().and_then(Runtime::parse);
        scaffold::add_agent(&agent, runtime.map(Runtime::facts), now)?;
        if let Some(description) = member.description.as_ref().filter(|_| agent.card_file().exists()) {
            let card = String::from_utf8_lossy(&store::require(&agent.card_file())?.bytes).into_owned();
            store::replace(
                &agent.card_file(),
                yaml::set(&card, &["description"], text::head(&text::one_line(description), 500).into())?.as_bytes(),
            )?;
        }
        for receiver in project.local_agents()? {
            let pins = member
                .keys
                .iter()
                .filter(|stub| stub.agent == *name)
                .take(MOST_KEYS)
                .map(|stub| change::import(project, stub.clone(), Some(&receiver), now));
            warnings.extend(
                pins.filter_map(Result::err)
                    .map(|error| format!("a key of {name} is not pinned for {}: {error}", receiver.name)),
            );
        }
    }
    Ok(warnings)
}
