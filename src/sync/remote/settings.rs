//! What a home keeps of its remote: what a person has decided, and what the last sync found.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    manifest::Unhandled,
    sealing::{Keys, Reader},
};
use crate::{
    base::{
        error::{Result, fail},
        git::CommitId,
        name::{AgentName, Kid, MachineName, ProjectName},
        store::{self, Guarded, Lock, Versioned},
        text,
        time::Time,
    },
    protocol::{
        signing::{Jwk, PrivateKey, keystore},
        workspace::{Home, Project},
    },
};

#[derive(Serialize, Deserialize)]
pub struct Remote {
    pub version: Versioned,
    pub url: String,
    pub machine: MachineName,
    pub key: Jwk,
    /// Only these projects' agents and mail leave the machine.
    pub projects: BTreeSet<ProjectName>,
    /// The fingerprint of each machine that is believed.
    pub trusted: BTreeMap<MachineName, Kid>,
    /// Those of them whose people may answer this machine's pauses, and halt it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub approvers: BTreeSet<MachineName>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SyncState {
    version: Versioned,
    /// Of our last manifest. It is saved before that is pushed, so a later one on our branch means a restored home.
    pub serial: i64,
    pub unhandled: Unhandled,
    /// Stands for the inboxes as they were when the pages of that list were last brought up to date.
    pub inboxes: Option<String>,
    /// Stands for the agents and keys that were last pinned.
    pub roster: String,
    pub seen: BTreeMap<MachineName, LastSeen>,
    pub synced_at_utc: Option<Time>,
    pub error: Option<String>,
    pub warnings: Vec<String>,
    /// The mail that a restored home could not get back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub losses: Vec<Loss>,
    /// Since when no sync has failed.
    #[serde(default)]
    pub reachable_since_utc: Option<Time>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pulses: BTreeMap<MachineName, Pulse>,
    /// For each project, some commits of its base branch. The first is its tip.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub landmarks: BTreeMap<ProjectName, Vec<CommitId>>,
}

/// A machine's last sign that a worker is alive there, and when we first saw it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Pulse {
    pub value: i64,
    pub seen_at_utc: Time,
}

/// It is repeated for some days, since the sync that finds it may run where nobody looks.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub found_at_utc: Time,
    pub warning: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LastSeen {
    /// The commit of its branch, and what the manifest there says.
    pub commit: CommitId,
    pub fingerprint: Kid,
    pub written_at_utc: Time,
    #[serde(default)]
    pub reader: Option<Reader>,
}

/// The name under which the keystore holds a machine's key.
pub fn key_name(machine: &MachineName) -> Result<AgentName> {
    format!("machine.{machine}").parse()
}

impl Remote {
    pub fn of(home: &Home) -> Result<Self> {
        store::load(&home.remote_file())?.ok_or_else(|| {
            fail!("this home has joined no remote").hint("run `oacp remote join URL --machine NAME`").nothing()
        })
    }

    pub fn lock(home: &Home) -> Result<Lock> {
        Lock::beside(Guarded::Remote, &home.remote_file())
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        store::save(&home.remote_file(), self)
    }

    pub fn private_key(&self, home: &Home) -> Result<PrivateKey> {
        let lost = |_| {
            fail!("this home lacks the key of the machine {}", self.machine)
                .hint(format!("restore its keys; or run `oacp remote join {} --machine {} --replace`, and have each machine trust it anew", text::shell_word(&self.url), self.machine))
        };
        keystore::signing_keys(home, &key_name(&self.machine)?, Some(&self.key.kid()))
            .map_err(lost)
            .map(|mut keys| keys.remove(0))
    }

    pub fn keys(&self, home: &Home) -> Result<Keys> {
        Keys::of(&self.private_key(home)?)
    }

    /// The key to which a machine's mail is encrypted, if it is the one that is trusted and can read that.
    pub fn reader_of<'a>(&self, machine: &MachineName, state: &'a SyncState) -> Option<&'a Reader> {
        state.seen.get(machine).filter(|seen| self.trusted.get(machine) == Some(&seen.fingerprint))?.reader.as_ref()
    }

    pub fn projects(&self, home: &Home) -> Vec<Project> {
        self.projects.iter().map(|name| home.project(name.clone())).filter(|project| project.root.is_dir()).collect()
    }

    /// It is a folder or is on this host, so it has no rate limit.
    pub fn is_near(&self) -> bool {
        self.url.starts_with('/')
            || ["file://", "git://127.0.0.1:", "git://localhost:"].iter().any(|start| self.url.starts_with(start))
    }
}

impl SyncState {
    /// One that is damaged is as good as an old one.
    pub fn of(home: &Home) -> Self {
        store::load(&home.remote_state_file()).ok().flatten().unwrap_or_default()
    }

    pub fn note_loss(&mut self, warning: String) {
        self.losses.push(Loss { found_at_utc: Time::now(), warning });
    }

    /// Forgets the others.
    pub fn recent_losses(&mut self, now: Time) -> impl Iterator<Item = String> {
        const REPEATED_SECONDS: i64 = 3 * 24 * 3600;
        self.losses.retain(|loss| now.seconds_since(loss.found_at_utc).abs() < REPEATED_SECONDS);
        self.losses.iter().map(|loss| loss.warning.clone())
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        store::save(&home.remote_state_file(), self)
    }
}
