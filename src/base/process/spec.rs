//! All that is said of a process before it starts. Nothing has a default that it would inherit by oversight.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::sandbox::Sandbox;
use crate::base::secrets;

/// What holds a process back.
#[derive(Debug, Clone, PartialEq)]
pub enum Confinement {
    /// It runs nothing that an agent wrote: it is git, this program, or a command that only tells a person something.
    Trusted,
    /// It runs an agent, or code that an agent may have written, with all of its owner's rights. The owner has turned the
    /// sandbox off, or works by hand in a tree of their own.
    Unconfined,
    Sandbox(Arc<Sandbox>),
}

/// What a process reads on its standard input.
#[derive(Debug, Clone)]
pub enum Input {
    Bytes(Vec<u8>),
    File(Arc<File>),
}

impl<T: Into<Vec<u8>>> From<T> for Input {
    fn from(bytes: T) -> Self {
        Self::Bytes(bytes.into())
    }
}

/// Every variable that a process gets.
#[derive(Debug, Clone)]
pub struct ChildEnv(BTreeMap<OsString, OsString>);

impl ChildEnv {
    pub fn empty() -> Self {
        Self(BTreeMap::new())
    }

    /// A copy of our own variables, but for the forge's token.
    pub fn of_this_process() -> Self {
        Self(std::env::vars_os().filter(|(name, _)| name != secrets::FORGE_TOKEN).collect())
    }

    pub fn remove_forge_tokens(&mut self) {
        for name in secrets::GITHUB_TOKENS.into_iter().chain(secrets::ENTERPRISE_TOKENS).chain([secrets::GITEA_TOKEN]) {
            self.remove(name);
        }
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// Those whose name and value are text.
    pub fn as_text(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()))
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.0.insert(name.into(), value.as_ref().into());
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(OsStr::new(name));
    }

    pub fn variables(&self) -> &BTreeMap<OsString, OsString> {
        &self.0
    }
}

#[derive(Debug, Clone)]
pub struct ProcessSpec {
    /// A path, or a name on the `PATH` of `env`.
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub folder: PathBuf,
    pub env: ChildEnv,
    pub input: Input,
    /// Its standard output goes here, in place of a pipe.
    pub output_file: Option<Arc<File>>,
    pub confinement: Confinement,
}

impl ProcessSpec {
    /// With no arguments and no input.
    pub fn new(program: impl Into<PathBuf>, folder: &Path, env: ChildEnv, confinement: Confinement) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            folder: folder.into(),
            env,
            input: Input::Bytes(Vec::new()),
            output_file: None,
            confinement,
        }
    }

    pub fn shell(script: &str, folder: &Path, env: ChildEnv, confinement: Confinement) -> Self {
        let mut spec = Self::new("/bin/sh", folder, env, confinement);
        spec.args(["-c", "--", script]);
        spec
    }

    pub fn arg(&mut self, arg: impl AsRef<OsStr>) -> &mut Self {
        self.args.push(arg.as_ref().into());
        self
    }

    pub fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }
}
