//! Encryption with age. A machine's key for it is derived from its signing key, which also signs for its public half.

use age::{
    Encryptor,
    pq::{Identity, Recipient},
};
use bech32::{Bech32, Hrp};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    base::{
        error::{Result, fail},
        store,
    },
    protocol::signing::PrivateKey,
};

const PURPOSE: &str = "oacp remote age identity 1\n";
const SECRET_PREFIX: Hrp = Hrp::parse_unchecked("AGE-SECRET-KEY-PQ-");
const HEADER: &[u8] = b"age-encryption.org/";

/// The public key to which a machine's mail is encrypted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reader(String);

impl Reader {
    /// What a file for this reader is called on a branch, by the digest of what it holds.
    pub fn name_for(&self, sha256: &str) -> String {
        store::sha256(format!("{} {sha256}", self.0).as_bytes())
    }

    /// What a manifest knows this reader by.
    pub fn tag(&self) -> String {
        self.name_for("")
    }

    fn recipient(&self) -> Result<Recipient> {
        self.0.parse().map_err(|error| fail!("a machine's key for encryption is invalid: {error}"))
    }

    pub fn is_valid(&self) -> bool {
        self.recipient().is_ok()
    }
}

/// How large a file of so many bytes may be once it is encrypted.
pub fn sealed_size(bytes: u64) -> u64 {
    bytes + bytes / 1000 + 8192
}

pub struct Keys {
    identity: Identity,
    pub own: Reader,
}

impl Keys {
    pub fn of(key: &PrivateKey) -> Result<Self> {
        let text = bech32::encode_upper::<Bech32>(SECRET_PREFIX, &*key.derive(PURPOSE));
        let text = Zeroizing::new(text.map_err(|error| fail!("the machine's key cannot be encoded: {error}"))?);
        let identity: Identity = text.parse().map_err(|error| fail!("the machine's key cannot be used: {error}"))?;
        Ok(Self { own: Reader(identity.to_public().to_string()), identity })
    }

    /// This machine can read it too, since a home that is restored reads its own branch.
    pub fn seal(&self, bytes: &[u8], reader: &Reader) -> Result<Vec<u8>> {
        let mut recipients = vec![reader.recipient()?];
        if *reader != self.own {
            recipients.push(self.identity.to_public());
        }
        let encrypt = || -> Result<Vec<u8>, age::EncryptError> {
            let mut writer = Encryptor::with_recipients(recipients.iter().map(|it| it as _))?.wrap_output(Vec::new())?;
            std::io::Write::write_all(&mut writer, bytes)?;
            Ok(writer.finish()?)
        };
        encrypt().map_err(|error| fail!("cannot encrypt: {error}"))
    }

    /// What 4e8724f has pushed is plain. What cannot be decrypted is empty, and so has no digest that was signed for.
    pub fn open(&self, bytes: Vec<u8>) -> Vec<u8> {
        if bytes.starts_with(HEADER) { age::decrypt(&self.identity, &bytes).unwrap_or_default() } else { bytes }
    }
}
