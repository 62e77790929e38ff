//! An agent lives on one machine. One that lives elsewhere has a folder here too, in whose inbox its mail waits to be sent.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Agent, Project};
use crate::base::{
    error::{Result, fail},
    name::{AgentName, MachineName},
    store::{self, Versioned},
};

#[derive(Default, Serialize, Deserialize)]
pub struct Elsewhere {
    version: Versioned,
    pub agents: BTreeMap<AgentName, MachineName>,
    /// The machines that let the people here answer their pauses.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub answerable: BTreeSet<MachineName>,
}

impl Elsewhere {
    pub fn read(project: &Project) -> Result<Self> {
        Ok(store::load(&project.elsewhere_file())?.unwrap_or_default())
    }

    /// The caller holds the remote's lock.
    pub fn save(&self, project: &Project) -> Result<()> {
        store::save(&project.elsewhere_file(), self)
    }
}

impl Project {
    pub fn local_agents(&self) -> Result<Vec<Agent>> {
        // In this order, since an agent is listed there before it has a folder.
        let (mut agents, elsewhere) = (self.agents()?, Elsewhere::read(self)?);
        agents.retain(|agent| !elsewhere.agents.contains_key(&agent.name));
        Ok(agents)
    }
}

impl Agent {
    /// `None` if it lives on this one.
    pub fn machine(&self) -> Result<Option<MachineName>> {
        Ok(Elsewhere::read(&self.project)?.agents.remove(&self.name))
    }

    /// It lives here, or on a machine that lets the people here answer for it.
    pub fn require_answerable(&self) -> Result<()> {
        let Elsewhere { agents, answerable, .. } = Elsewhere::read(&self.project)?;
        match agents.get(&self.name).filter(|machine| !answerable.contains(machine)) {
            Some(machine) => {
                Err(fail!("{} lives on the machine {machine}, which takes no answers from here", self.name)
                    .hint("run this there; or there, run `oacp remote trust NAME --approves` with this machine's name")
                    .refused())
            }
            None => Ok(()),
        }
    }

    pub fn require_here(&self) -> Result<()> {
        self.machine()?.map_or(Ok(()), |machine| {
            Err(fail!("{} lives on the machine {machine}", self.name).hint("run this there").refused())
        })
    }
}
