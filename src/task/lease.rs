//! A lease says that a message has been taken, and until when. It is written as `.starting` and
//! renamed as a take's last step, so one that still has that name never reached its taker.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    error::{Result, fail},
    mailbox::find::MessageFile,
    store,
    time::Time,
    workspace::Agent,
};

const VERSION: u32 = 1;
const GIVEN: &str = ".json";
const STARTING: &str = ".starting";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Lease {
    version: u32,
    pub message_id: String,
    pub message_sha256: String,
    /// Its name in the inbox.
    pub file: String,
    pub is_task: bool,
    pub expires_at_utc: Time,
    /// Why the gate paused it without a record. Such a lease lasts as long as the file.
    pub set_aside: Option<String>,
}

impl Lease {
    pub fn on(mail: &MessageFile, is_task: bool, expires_at_utc: Time) -> Self {
        let (message_id, message_sha256, file) = (mail.id(), mail.file.sha256(), mail.name());
        Self { version: VERSION, message_id, message_sha256, file, is_task, expires_at_utc, set_aside: None }
    }

    pub fn all(agent: &Agent) -> Result<Vec<Self>> {
        Self::read(agent, GIVEN)
    }

    /// Under the agent's lock, these are the takes that died.
    pub fn starting(agent: &Agent) -> Result<Vec<Self>> {
        Self::read(agent, STARTING)
    }

    fn read(agent: &Agent, ending: &str) -> Result<Vec<Self>> {
        let folder = agent.leases_dir();
        let read = |file: store::Listed| {
            let path = file.path(&folder);
            let known = |lease: Option<Self>| match lease {
                Some(lease) if lease.version != VERSION => Err(fail!("its version is unknown").in_file(&path)),
                other => Ok(other),
            };
            let lease = store::read_json(&path).and_then(known);
            lease.map_err(|error| error.hint("remove that file, and its message can be taken again")).transpose()
        };
        store::list(&folder)?.into_iter().filter(|file| file.name.ends_with(ending)).filter_map(read).collect()
    }

    pub fn is_live(&self, now: Time) -> bool {
        self.set_aside.is_some() || now <= self.expires_at_utc
    }

    /// A taken file stays taken if it is edited, but one that was set aside is judged anew.
    pub fn covers(&self, mail: &MessageFile) -> bool {
        self.file == mail.name() && (self.set_aside.is_none() || self.message_sha256 == mail.file.sha256())
    }

    fn path(&self, agent: &Agent, ending: &str) -> PathBuf {
        agent.leases_dir().join(format!("{}{ending}", &store::sha256(self.file.as_bytes())[..32]))
    }

    pub fn start(&self, agent: &Agent) -> Result<()> {
        store::replace(&self.path(agent, STARTING), &store::json(self))
    }

    /// Not synced: after a power cut its taker is gone too, and the message may as well come back.
    pub fn give(&self, agent: &Agent) -> Result<()> {
        store::rename_unsynced(&self.path(agent, STARTING), &self.path(agent, GIVEN))
    }

    pub fn remove(&self, agent: &Agent) -> Result<()> {
        [GIVEN, STARTING].iter().try_for_each(|ending| store::remove(&self.path(agent, ending)).map(drop))
    }
}
