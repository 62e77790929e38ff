//! Intake is the one way to read a receiver's mail: a single bounded read, verified as the
//! receiver's policy says, and only then parsed.

use std::path::{Path, PathBuf};

use crate::{
    base::{
        error::{Error, Result},
        store::{self, Access, Listed, Snapshot, Stamp},
        time::Time,
    },
    protocol::{
        message::Message,
        settings::VerifyMode,
        signing::jws::PolicyKind,
        trust::{
            policy::{Loaded, PolicyFile},
            verify::{AuthStatus, MessageAuth, Verifier},
        },
        workspace::Agent,
    },
};

pub struct Intake {
    pub mode: VerifyMode,
    /// The fault in the receiver's policy that holds its mail, if there is one.
    pub policy_error: Option<Error>,
    /// All of the policy that decides about a message.
    policy: Vec<u8>,
    verifier: Verifier,
    owner: Option<Agent>,
    now: Time,
}

pub enum Received {
    Readable(Mail),
    /// Not verified under `enforce`. It was never parsed, so it has no fields to leak.
    Held(Hold),
    Invalid(String),
}

pub struct Mail {
    pub message: Message,
    /// Absent when verification is off.
    pub auth: Option<MessageAuth>,
}

pub struct Hold {
    pub auth: MessageAuth,
    pub reason: String,
    pub remedy: String,
}

/// A file that intake has read.
pub struct Arrival {
    pub path: PathBuf,
    pub stamp: Stamp,
    pub received: Received,
}

impl Received {
    pub fn auth(&self) -> Option<&MessageAuth> {
        match self {
            Self::Readable(mail) => mail.auth.as_ref(),
            Self::Held(hold) => Some(&hold.auth),
            Self::Invalid(_) => None,
        }
    }

    pub fn message(&self) -> Option<&Message> {
        match self {
            Self::Readable(mail) => Some(&mail.message),
            _ => None,
        }
    }
}

impl Intake {
    pub fn open(agent: &Agent, now: Time) -> Self {
        Self::under(&PolicyFile::of(agent, PolicyKind::Config).load(), PolicyFile::of(agent, PolicyKind::Pins), now)
    }

    pub fn under(config: &Loaded, pins: PolicyFile, now: Time) -> Self {
        let configured = config.verify_mode();
        let mode = *configured.as_ref().unwrap_or(&VerifyMode::Enforce);
        let pins = (mode != VerifyMode::Off).then(|| pins.load());
        let verifier = match (config.content(), &pins) {
            (Err(tampered), _) => Verifier::faulty(tampered),
            (Ok(_), Some(pins)) => Verifier::from_policy(pins),
            (Ok(_), None) => Verifier::default(),
        };
        let verdict = [mode as u8, verifier.fault.is_some().into()];
        let policy = [&verdict[..], pins.as_ref().map_or(&[][..], Loaded::unchecked)].concat();
        let policy_error = configured.err().or_else(|| verifier.fault.clone());
        Self { mode, policy_error, policy, verifier, owner: config.file.owner().cloned(), now }
    }

    /// Changes whenever the policy files do.
    pub fn policy_digest(&self) -> String {
        store::sha256(&self.policy)
    }

    pub fn judge(&self, bytes: &[u8]) -> Received {
        let (auth, verified) = match self.mode {
            VerifyMode::Off => (None, None),
            _ => {
                let (auth, verified) = self.verifier.open(bytes, self.now);
                (Some(auth), verified)
            }
        };
        match (verified, auth) {
            (Some(message), auth) => Received::Readable(Mail { message, auth }),
            (None, Some(auth)) if self.mode == VerifyMode::Enforce => Received::Held(self.hold(auth)),
            (None, auth) => match Message::parse(bytes) {
                Ok(message) => Received::Readable(Mail { message, auth }),
                Err(problem) => Received::Invalid(problem.message),
            },
        }
    }

    fn hold(&self, auth: MessageAuth) -> Hold {
        let flags = self.owner.as_ref().map_or_else(|| "--project PROJECT --agent AGENT".into(), Agent::flags);
        let cause = auth.reason.clone().unwrap_or_else(|| "it is unsigned".into());
        let (reason, remedy) = match (&self.policy_error, auth.status) {
            (Some(fault), _) => {
                (format!("the receiver's policy is faulty: {fault}"), fault.hint.clone().unwrap_or_default())
            }
            (_, AuthStatus::Unsigned) => (
                cause,
                "the sender must send it again with --sign; `oacp trust bootstrap` turns signing on for every agent"
                    .into(),
            ),
            (_, AuthStatus::Untrusted) => {
                (cause, format!("if you trust the sender, pin its key with `oacp trust import KID.pub.json {flags}`"))
            }
            (_, AuthStatus::Revoked) => {
                (cause, "the sender must make a new key, have it imported, and send again".into())
            }
            _ => (
                cause,
                "ask the sender to send it again; `oacp verify FILE --quarantine` keeps a copy as evidence".into(),
            ),
        };
        Hold { auth, reason, remedy }
    }

    /// `None` if the file has gone.
    pub fn receive(&self, path: PathBuf) -> Option<Arrival> {
        let read = store::read(&path).transpose()?;
        self.arrival(path, read)
    }

    fn arrival(&self, path: PathBuf, read: Result<Snapshot>) -> Option<Arrival> {
        let (stamp, received) = match read {
            Ok(file) => (Stamp::from(&file.metadata), self.judge(&file.bytes)),
            Err(error) => (
                Stamp::of(&path).or_else(|| path.symlink_metadata().ok().as_ref().map(Stamp::from))?,
                Received::Invalid(error.message),
            ),
        };
        Some(Arrival { path, stamp, received })
    }

    /// Receives each file and keeps what `keep` makes of it, in the order given.
    pub fn scan<T: Send>(
        &self,
        folder: &Path,
        files: &[Listed],
        keep: impl Fn(&Listed, Arrival) -> Option<T> + Sync,
    ) -> Vec<T> {
        store::read_each(folder, files, |file, path, read| keep(file, self.arrival(path, read)?))
    }
}

/// Keeps a private copy of rejected bytes as evidence, and leaves the original alone.
pub fn quarantine(original: &Path, file: &Snapshot, dead_letter: &Path, now: Time) -> Result<PathBuf> {
    let name = original.file_name().unwrap_or_default().to_string_lossy();
    let stem =
        format!("{}.{}.{}", &name[..name.floor_char_boundary(200)], &file.sha256()[..8], now.format("%Y%m%dT%H%M%SZ"));
    let mut path = dead_letter.join(&stem);
    let mut counter = 0;
    while !store::create(&path, &file.bytes, Access::Private)? {
        counter += 1;
        path = dead_letter.join(format!("{stem}.{counter}"));
    }
    Ok(path)
}

/// Moves a file out of an inbox, unread, to `dead_letter/`.
pub fn discard(agent: &Agent, path: &Path) -> Result<PathBuf> {
    let name = path.file_name().unwrap_or_default();
    let (mut target, mut counter) = (agent.dead_letter().join(name), 0);
    while !store::move_new(path, &target)? {
        counter += 1;
        target = agent.dead_letter().join(name).with_added_extension(counter.to_string());
    }
    Ok(target)
}
