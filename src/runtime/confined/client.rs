//! What a runtime must say, to be run in a sandbox.

use std::path::PathBuf;

use serde_json::Value;

use crate::{
    base::{env::Env, error::Result, time::Time},
    guard::sandbox::Provisions,
};

pub trait Client: Sync {
    fn provisions(&self, env: &Env) -> Result<Provisions>;

    /// The owner's login as it is now. `None` if the client goes by a key.
    fn login(&self, _env: &Env) -> Result<Option<Login>> {
        Ok(None)
    }

    /// What the owner must do to log in, if the client has neither a login nor a key that a confined run could be given.
    fn missing_login(&self, _env: &Env) -> Result<Option<&'static str>> {
        Ok(None)
    }

    /// Shell commands with which the client itself renews the owner's login. They are tried until one has done so.
    fn renewals(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A subscription's login. Its refresh token may work only once, so a copy that used it would log the owner out.
pub struct Login {
    /// The folder of the owner's file.
    pub folder: PathBuf,
    /// That of its copy, from the sandbox's HOME.
    pub name: &'static str,
    /// With no refresh token.
    pub copy: Value,
    pub access_token: String,
    pub ends_at: Option<Time>,
}

/// An object with only these of its keys, which are given with spaces.
pub fn only(json: &Value, keys: &str) -> Value {
    keys.split_whitespace().filter_map(|key| Some((key, json.get(key)?.clone()))).collect()
}

/// Passes on the variables whose names start in one of these ways, and allows the address in each that is one.
pub fn pass_on<'a>(variables: impl Iterator<Item = (&'a str, &'a str)>, starts: &str, provisions: &mut Provisions) {
    for (name, value) in variables {
        if starts.split_whitespace().any(|start| name.starts_with(start)) {
            provisions.set(name, value);
            if name.ends_with("_URL") || name.ends_with("_ENDPOINT") {
                provisions.allow_named(value);
            }
        }
    }
}
