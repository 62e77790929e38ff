//! A manifest is all that a machine tells the others, as JSON with a signature's trailer. Another machine's is untrusted
//! input until its key is the one that a person has believed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::sealing::Reader;
use crate::{
    base::{
        error::{Error, Result, fail},
        git::CommitId,
        name::{AgentName, MachineName, ProjectName, is_token},
        store, text,
        time::Time,
    },
    fleet::{
        afar::halt::HaltOrder,
        lifecycle::{Answer, Brief, Progress, Told},
    },
    protocol::{
        signing::{
            Jwk, PrivateKey,
            jws::{self, Purpose},
            keystore::Stub,
            trailer::{self, Trailer},
        },
        workspace::RuntimeName,
    },
};

pub const MAX_BYTES: u64 = 64 << 20;

/// In version 1 all of it is plain.
pub const VERSION: u32 = 2;

/// On a branch it has only what is needed to trust the machine. The rest is in its parts, each encrypted for one reader.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    pub machine: MachineName,
    pub key: Jwk,
    /// `None` for a machine whose release cannot encrypt.
    #[serde(default)]
    pub reader: Option<Reader>,
    /// The microsecond at which it was written, and always more than the last.
    pub serial: i64,
    /// By each reader's tag, the digest of its part.
    #[serde(default)]
    pub parts: BTreeMap<String, String>,
    #[serde(flatten)]
    pub contents: Contents,
}

/// All that a machine says, or what one reader is shown of that.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub projects: BTreeMap<ProjectName, BTreeMap<AgentName, Member>>,
    /// What it has for each other machine.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub to: BTreeMap<MachineName, Section>,
    /// The machines to which it writes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub readers: BTreeMap<MachineName, Reader>,
    #[serde(default, skip_serializing_if = "Unhandled::is_blank")]
    pub unhandled: Unhandled,
}

/// An agent that lives on the machine.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub runtime: Option<RuntimeName>,
    pub description: Option<String>,
    pub keys: Vec<Stub>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Section {
    pub mail: Vec<MailEntry>,
    /// The keys of the other's mail that has arrived.
    pub receipts: BTreeSet<String>,
    /// The tasks that it sent and waits to hear of, and by key what it says of the other's.
    pub asks: Vec<Ask>,
    pub progress: BTreeMap<String, Progress>,
    #[serde(default)]
    pub projects: BTreeMap<ProjectName, Share>,
    /// The other's people may answer its pauses.
    #[serde(default)]
    pub takes_answers: bool,
    /// It changes as often as the other asks, while a worker is alive.
    #[serde(default)]
    pub pulse: i64,
}

/// What a machine tells another about one project.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Share {
    /// Some commits of its base branch, and those that have come from the other. It has none if it has no repository.
    pub has: Vec<CommitId>,
    pub parcels: Vec<Parcel>,
    /// The other's agents that are in its pools.
    pub wanted: BTreeSet<AgentName>,
    /// Given while the other has any of its pools' tasks.
    pub pulse_seconds: Option<i64>,
    /// The free slots of those of its own agents that the other wants, and that can work now.
    pub free: BTreeMap<AgentName, usize>,
    pub halt: Option<HaltOrder>,
}

/// A commit that the other is to have.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Parcel {
    pub commit: CommitId,
    /// The digest of the pack that brings it. `None` if the other has it, or if it is held back.
    pub pack: Option<String>,
}

/// One message for one agent. Its bytes are a file on the branch.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct MailEntry {
    pub project: ProjectName,
    pub to: AgentName,
    pub file: String,
    pub sha256: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub project: ProjectName,
    pub to: AgentName,
    pub sha256: String,
    pub id: String,
    /// Why it is to be cancelled, if it is.
    pub cancel: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brief: Option<Brief>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub told: Vec<Told>,
}

/// The mail that has arrived and still stands in an inbox. A machine reads this back from its own branch if its
/// home was restored from an old copy.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Unhandled {
    /// The latest.
    pub mail: Vec<Arrived>,
    /// The digests of the pages that list the rest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pages: Vec<String>,
    /// Mail that arrived at this serial or before may be unhandled though it is not listed.
    pub forgotten: i64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Arrived {
    #[serde(flatten)]
    pub entry: MailEntry,
    /// Git's name for its bytes.
    pub blob: String,
    pub serial: i64,
}

/// The files that are to lie beside a manifest, by their names, before they are encrypted.
#[derive(Default)]
pub struct Files(pub BTreeMap<String, (Reader, Vec<u8>)>);

impl Files {
    /// Returns their digest.
    pub fn add(&mut self, reader: &Reader, bytes: Vec<u8>) -> String {
        let sha256 = store::sha256(&bytes);
        self.0.insert(reader.name_for(&sha256), (reader.clone(), bytes));
        sha256
    }
}

/// What a message is known by, once and for all.
pub fn key(project: &str, to: &str, sha256: &str) -> String {
    store::sha256(format!("{project}/{to}/{sha256}").as_bytes())[..40].into()
}

impl MailEntry {
    pub fn key(&self) -> String {
        key(&self.project, &self.to, &self.sha256)
    }

    /// Its name in an inbox. One that could be a path, or hide, gives way to its key.
    pub fn name(&self) -> String {
        let is_plain =
            is_token(&self.file, 200) && !self.file.starts_with(['.', '-']) && store::is_yaml_name(&self.file);
        if is_plain { self.file.clone() } else { format!("{}.yaml", self.key()) }
    }
}

impl Ask {
    pub fn key(&self) -> String {
        key(&self.project, &self.to, &self.sha256)
    }
}

impl Unhandled {
    fn is_blank(&self) -> bool {
        *self == Self::default()
    }
}

impl Contents {
    /// What anybody may see: the names and the public keys of its agents.
    fn public(&self) -> Self {
        let mut projects = self.projects.clone();
        projects.values_mut().flat_map(BTreeMap::values_mut).for_each(|member| member.description = None);
        Self { projects, ..Self::default() }
    }

    fn shown_to(&self, machine: &MachineName) -> Self {
        let section = self.to.get(machine).map(|section| (machine.clone(), section.clone()));
        Self { projects: self.projects.clone(), to: section.into_iter().collect(), ..Self::default() }
    }
}

impl Manifest {
    /// Its text on a branch. Its parts are added to `files`.
    pub fn sign(&self, key: PrivateKey, own: &Reader, files: &mut Files) -> String {
        let of_others = self.contents.readers.iter().map(|(machine, reader)| (reader, self.contents.shown_to(machine)));
        let mut parts = BTreeMap::new();
        for (reader, contents) in of_others.chain([(own, self.contents.clone())]) {
            parts.insert(reader.tag(), files.add(reader, json!(contents).to_string().into_bytes()));
        }
        let cover = Self { parts, contents: self.contents.public(), ..self.clone() };
        jws::sign(&format!("{:#}\n", json!(cover)), &[key], Purpose::Manifest)
    }

    /// Fails unless it is this machine's, and signed by the key that it holds. Whose that key is, is for the caller.
    pub fn open(bytes: &[u8], machine: &MachineName) -> Result<Self> {
        let Trailer::Present { payload, value } = trailer::find(bytes) else { return Err(fail!("it is not signed")) };
        let manifest: Self = serde_json::from_slice(payload)
            .map_err(|error| fail!("it cannot be read: {}", text::head(&error.to_string(), 200)))?;
        if !(1..=VERSION).contains(&manifest.version) {
            return Err(fail!("it is of version {}, so this machine needs a newer oacp", manifest.version));
        }
        if manifest.reader.as_ref().is_some_and(|reader| !reader.is_valid()) {
            return Err(fail!("its key for encryption is invalid"));
        }
        let signatures = jws::open(value, Purpose::Manifest).map_err(Error::new)?;
        match manifest.key.key().is_some_and(|key| signatures.iter().any(|signature| signature.is_good(payload, &key)))
        {
            true if manifest.machine == *machine => Ok(manifest),
            true => Err(fail!("it is that of {}", manifest.machine)),
            false => Err(fail!("its signature is wrong")),
        }
    }

    pub fn written(&self) -> Time {
        chrono::DateTime::from_timestamp_micros(self.serial.clamp(0, 200_000_000_000_000_000))
            .map_or(Time::EPOCH, Time::from)
            .whole_seconds()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written_by_a_later_release(key: &Jwk) -> serde_json::Value {
        let progress = json!({ "state": "hibernating" });
        json!({
            "version": 1, "machine": "two", "key": key, "serial": 1,
            "projects": { "demo": { "al": { "runtime": "later-cli", "description": null, "keys": [] } } },
            "to": { "one": { "mail": [], "receipts": [], "asks": [], "progress": { "k": progress } } },
            "unhandled": { "mail": [], "forgotten": 0 },
        })
    }

    fn signed() -> String {
        let (key, public) = crate::protocol::signing::tests::example_key("two");
        jws::sign(&format!("{:#}\n", written_by_a_later_release(&public)), &[key], Purpose::Manifest)
    }

    #[test]
    fn a_runtime_and_a_state_that_are_unknown_here_are_read_and_kept() {
        let manifest = json!(Manifest::open(signed().as_bytes(), &"two".parse().unwrap()).unwrap());
        assert_eq!(manifest["projects"]["demo"]["al"]["runtime"], "later-cli");
        assert_eq!(manifest["to"]["one"]["progress"]["k"]["state"], "hibernating");
    }

    #[test]
    fn one_that_is_edited_unsigned_or_another_machines_is_refused() {
        let why = |text: &str, machine: &str| {
            Manifest::open(text.as_bytes(), &machine.parse().unwrap()).err().unwrap().to_string()
        };
        assert_eq!(why(&signed().replace("later-cli", "claude"), "two"), "its signature is wrong");
        assert_eq!(why(&signed(), "three"), "it is that of two");
        assert_eq!(why("{}\n", "two"), "it is not signed");
    }

    #[test]
    fn a_name_that_could_be_a_path_or_hide_gives_way_to_the_key() {
        let entry = |file: &str| MailEntry {
            project: "demo".parse().unwrap(),
            to: "al".parse().unwrap(),
            file: file.into(),
            sha256: "0".into(),
        };
        assert_eq!(entry("note.yaml").name(), "note.yaml");
        for file in ["../note.yaml", ".note.yaml", "-note.yaml", "note.txt", ""] {
            assert_eq!(entry(file).name(), format!("{}.yaml", entry(file).key()));
        }
    }
}
