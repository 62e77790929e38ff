//! The keystore is the home's `keys/` folder: `<domain>/<agent>/<instance>/<kid>.json` is a
//! private key, and `<kid>.pub.json` beside it is the stub that receivers import.

use std::{
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use ed25519_dalek::SigningKey;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{Identity, Jwk, PrivateKey, Uuid, jws::MAX_SIGNATURES};
use crate::{
    base::{
        error::{Result, fail},
        name::{AgentName, Kid},
        store::{self, Access},
        text,
        time::Time,
    },
    protocol::workspace::Home,
};

const STUB_SUFFIX: &str = ".pub.json";

/// The secret is borrowed, so that its only copies are in buffers that get wiped.
#[derive(Serialize, Deserialize)]
struct KeyFile<'a> {
    kty: &'a str,
    crv: &'a str,
    x: &'a str,
    d: &'a str,
    kid: Kid,
    agent: AgentName,
    trust_domain: Uuid,
    instance_id: Uuid,
    created_at_utc: Option<String>,
}

/// A public key with the identity that it signs as.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stub {
    pub kid: Kid,
    pub jwk: Jwk,
    pub agent: AgentName,
    pub agent_urn: String,
    pub instance_urn: String,
    pub created_at_utc: Option<String>,
}

impl Stub {
    pub fn read(path: &Path) -> Result<(Self, Identity)> {
        let stub: Self = store::read_json(path)?.ok_or_else(|| fail!("{} does not exist", path.display()))?;
        stub.identity().map(|identity| (stub, identity)).map_err(|error| error.in_file(path))
    }

    /// Fails if its parts do not agree.
    pub fn identity(&self) -> Result<Identity> {
        self.jwk.require_kid(&self.kid)?;
        let identity =
            Identity::from_urns(&self.agent_urn, &self.instance_urn).filter(|identity| identity.agent == self.agent);
        identity.ok_or_else(|| fail!("agent_urn and instance_urn must be URNs of the agent '{}'", self.agent))
    }
}

#[derive(Debug, Serialize)]
pub struct Generated {
    pub agent: AgentName,
    pub kid: Kid,
    pub agent_urn: String,
    pub instance_urn: String,
    pub key_path: PathBuf,
    pub public_stub_path: PathBuf,
    pub created_at_utc: Time,
}

#[derive(Debug, Serialize)]
pub struct KeyRow {
    pub agent: AgentName,
    pub kid: Kid,
    pub created_at_utc: Option<String>,
    pub key_path: PathBuf,
}

impl KeyRow {
    pub fn stub_path(&self) -> PathBuf {
        self.key_path.with_file_name(format!("{}{STUB_SUFFIX}", self.kid))
    }
}

fn read_id(path: &Path) -> Result<Option<Uuid>> {
    let parse = |bytes: &[u8]| Uuid::try_from(text::decode(bytes)?.trim().to_owned());
    store::read(path)?.map(|file| parse(&file.bytes).map_err(|error| error.in_file(path))).transpose()
}

/// When two processes race to make the id, both read the winner's.
fn ensure_id(path: &Path) -> Result<Uuid> {
    if !path.exists() {
        let id = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
        store::create(path, format!("{id}\n").as_bytes(), Access::Shared)?;
    }
    read_id(path)?.ok_or_else(|| fail!("{} vanished", path.display()))
}

/// In a home that a group shares, the others must still read the public keys and the list of signed policies. Each
/// private key is private by its own mode.
fn create_key_folder(home: &Home, folder: &Path) -> Result<()> {
    store::create_private_dirs(folder)?;
    for level in folder.ancestors().take_while(|level| *level != home.root) {
        store::share_like(level, &home.root);
    }
    Ok(())
}

pub fn generate(home: &Home, agent: &AgentName, now: Time) -> Result<Generated> {
    store::create_dirs(&home.root)?;
    store::require_own(&home.root, "a key")?;
    create_key_folder(home, &home.keys_dir())?;
    let identity = Identity {
        agent: agent.clone(),
        domain: ensure_id(&home.trust_domain_file())?,
        instance: ensure_id(&home.instance_id_file())?,
    };
    let folder = home.keys_dir().join(&*identity.domain).join(&**agent).join(&*identity.instance);
    create_key_folder(home, &folder)?;

    let mut seed = Zeroizing::new([0; 32]);
    rand::TryRng::try_fill_bytes(&mut rand::rngs::SysRng, &mut *seed)
        .map_err(|error| fail!("the system gave no random bytes: {error}"))?;
    let jwk = Jwk(SigningKey::from_bytes(&seed).verifying_key().to_bytes());
    let (kid, created_at_utc) = (jwk.kid(), Some(now.to_string()));
    let (agent_urn, instance_urn) = (identity.agent_urn(), identity.instance_urn());
    let (x, d) = (super::encode(jwk.0), Zeroizing::new(super::encode(seed.as_slice())));
    let Identity { domain: trust_domain, instance: instance_id, .. } = identity;
    let file = KeyFile {
        kty: "OKP",
        crv: "Ed25519",
        x: &x,
        d: &d,
        kid: kid.clone(),
        agent: agent.clone(),
        trust_domain,
        instance_id,
        created_at_utc: created_at_utc.clone(),
    };
    // Roomy enough never to grow, which would leave a copy behind.
    let mut secret = Zeroizing::new(Vec::with_capacity(2048));
    serde_json::to_writer_pretty(&mut *secret, &file).expect("keys are text");
    secret.push(b'\n');

    // The stub goes first: a private key without one would sign what nobody can verify.
    let (key_path, public_stub_path) = (folder.join(format!("{kid}.json")), folder.join(format!("{kid}{STUB_SUFFIX}")));
    let stub = Stub { kid, jwk, agent: agent.clone(), agent_urn, instance_urn, created_at_utc };
    store::create(&public_stub_path, &store::json(&stub), Access::Shared)?;
    store::create(&key_path, &secret, Access::Private)?;
    let Stub { agent, kid, agent_urn, instance_urn, .. } = stub;
    Ok(Generated { agent, kid, agent_urn, instance_urn, key_path, public_stub_path, created_at_utc: now })
}

/// Every file in the key folders of one agent or of all, with the agent whose folder holds it.
fn files(home: &Home, only: Option<&AgentName>) -> Result<Vec<(AgentName, PathBuf)>> {
    let children = |folder: &Path| {
        store::list(folder).map(|entries| entries.iter().map(|entry| entry.path(folder)).collect::<Vec<_>>())
    };
    let mut found = Vec::new();
    for domain in children(&home.keys_dir())? {
        for folder in children(&domain)? {
            let agent = folder.file_name().and_then(|name| name.to_str()?.parse::<AgentName>().ok());
            let Some(agent) = agent.filter(|agent| only.is_none_or(|only| only == agent)) else { continue };
            for instance in children(&folder)? {
                found.extend(children(&instance)?.into_iter().map(|path| (agent.clone(), path)));
            }
        }
    }
    Ok(found)
}

fn kid_in_name(path: &Path, suffix: &str) -> Option<Kid> {
    path.file_name()?.to_str()?.strip_suffix(suffix)?.parse().ok()
}

/// The private keys on this machine. No secret is read.
pub fn list(home: &Home, only: Option<&AgentName>) -> Result<Vec<KeyRow>> {
    let row = |(agent, key_path): (AgentName, PathBuf)| {
        let row = KeyRow { agent, kid: kid_in_name(&key_path, ".json")?, created_at_utc: None, key_path };
        Some(KeyRow {
            created_at_utc: Stub::read(&row.stub_path()).ok().and_then(|(stub, _)| stub.created_at_utc),
            ..row
        })
    };
    Ok(files(home, only)?.into_iter().filter_map(row).collect())
}

/// The public key of `agent` on this machine that has the id `kid`.
pub fn public_key(home: &Home, agent: &AgentName, kid: &Kid) -> Result<Option<Jwk>> {
    let paths =
        files(home, Some(agent))?.into_iter().filter(|(_, path)| kid_in_name(path, STUB_SUFFIX).as_ref() == Some(kid));
    let mut stubs = paths.filter_map(|(_, path)| Stub::read(&path).ok());
    Ok(stubs.find(|(stub, _)| stub.agent == *agent && stub.kid == *kid).map(|(stub, _)| stub.jwk))
}

/// The keys that `agent` signs with: the one named, or all of them, newest first as in oacp-cli.
pub fn signing_keys(home: &Home, agent: &AgentName, kid: Option<&Kid>) -> Result<Vec<PrivateKey>> {
    let mut keys = list(home, Some(agent))?;
    keys.retain(|key| kid.is_none_or(|kid| key.kid == *kid));
    keys.sort_by(|a, b| b.created_at_utc.cmp(&a.created_at_utc));
    match (keys.len(), kid) {
        (0, Some(kid)) => Err(fail!("'{agent}' has no key {kid} on this machine")
            .hint(format!("`oacp key list --agent {agent}` shows its keys"))),
        (0, None) => Err(fail!("'{agent}' has no signing key in {}", home.keys_dir().display())
            .hint(format!("make one with `oacp key gen --agent {agent}`"))),
        (count, _) if count > MAX_SIGNATURES => {
            Err(fail!("'{agent}' has {count} keys, and a file takes at most {MAX_SIGNATURES} signatures")
                .hint("remove the retired key files, or choose one key with `oacp config set signing.kid KID`"))
        }
        _ => keys.iter().map(|key| load(&key.key_path, agent)).collect(),
    }
}

fn load(path: &Path, agent: &AgentName) -> Result<PrivateKey> {
    let file = store::require(path)?;
    let bytes = Zeroizing::new(file.bytes);
    if file.metadata.permissions().mode() & 0o077 != 0 {
        return Err(fail!("other users can access the private key {}", path.display()).hint(format!(
            "run `chmod 600 {}`, and replace the key if someone may have read it",
            text::shell_word(&path.to_string_lossy())
        )));
    }
    let key = serde_json::from_slice(&bytes).ok().and_then(|file: KeyFile| {
        let seed = Zeroizing::new(super::decode(file.d)?);
        let secret = SigningKey::from_bytes(seed.as_slice().try_into().ok()?);
        let jwk = Jwk(secret.verifying_key().to_bytes());
        let sound = (file.kty, file.crv) == ("OKP", "Ed25519")
            && super::encode(jwk.0) == file.x
            && jwk.kid() == file.kid
            && file.agent == *agent;
        sound.then(|| PrivateKey {
            kid: file.kid,
            identity: Identity { agent: file.agent, domain: file.trust_domain, instance: file.instance_id },
            secret,
        })
    });
    key.ok_or_else(|| {
        fail!("{} is not a sound key of '{agent}'", path.display())
            .hint("remove it, and make another with `oacp key gen`")
    })
}
