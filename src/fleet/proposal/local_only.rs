//! The files of the owner's checkout that are not to leave this machine, under any name.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::{
    base::{
        error::{Result, fail},
        git::{self, Git},
        secrets, store,
    },
    guard::envelope::paths,
    protocol::{config::project::ProjectSettings, settings::LOCAL_ONLY},
};

/// A file is read into memory to be searched, or searched for.
pub const LARGEST_FILE: u64 = 32 << 20;
/// Less than this would be found in ordinary text.
const SHORTEST_PART: usize = 16;

pub struct LocalFile {
    pub name: String,
    bytes: Vec<u8>,
    /// The values of its lines that set a secret.
    values: Vec<Vec<u8>>,
}

impl LocalFile {
    fn new(name: String, bytes: Vec<u8>) -> Self {
        let value = |line: &str| {
            let (name, value) = line.split_once(['=', ':'])?;
            let value = value.trim().trim_matches(['"', '\'', ',']);
            (secrets::is_secret_name(name) && value.len() >= SHORTEST_PART).then(|| value.as_bytes().to_vec())
        };
        let values = String::from_utf8_lossy(&bytes).lines().filter_map(value).collect();
        Self { name, bytes: bytes.trim_ascii().to_vec(), values }
    }

    /// Those of its parts that these bytes hold.
    pub fn parts_in<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let is_there = move |part: &&[u8]| match part.len() {
            0 => false,
            SHORTEST_PART.. => memchr::memmem::find(bytes, part).is_some(),
            _ => bytes.trim_ascii() == *part,
        };
        [&self.bytes].into_iter().chain(&self.values).map(Vec::as_slice).filter(is_there)
    }
}

pub struct LocalOnly {
    globs: GlobSet,
    pub files: Vec<LocalFile>,
    /// Those that a setting names outright and the checkout lacks, and those that are too large. No copy of one can be told.
    pub unknown: Vec<String>,
}

/// As in `.gitignore`, one with no slash counts in any folder, and a folder counts with all that is in it.
fn glob_set(globs: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        let glob = glob.trim_end_matches('/');
        let glob = if glob.contains('/') {
            glob.trim_start_matches("./").trim_start_matches('/').into()
        } else {
            format!("**/{glob}")
        };
        for glob in [format!("{glob}/**"), glob] {
            set.add(GlobBuilder::new(&glob).case_insensitive(true).literal_separator(true).build()?);
        }
    }
    set.build()
}

impl LocalOnly {
    pub fn of(git: &Git, settings: &ProjectSettings) -> Result<Self> {
        let named = settings.get(&LOCAL_ONLY);
        let invalid = |error| fail!("{} is invalid: {error}", LOCAL_ONLY.key);
        let mut local = Self { globs: glob_set(&named).map_err(invalid)?, files: Vec::new(), unknown: Vec::new() };
        let mut names = git.loose_files()?;
        names.retain(|name| paths::is_secret_name(name.as_ref()));
        if !named.is_empty() {
            names.extend(git.all_files()?.into_iter().filter(|name| local.is_named(name)));
        }
        for glob in named.iter().filter(|glob| !glob.contains(['*', '?', '[', '{'])) {
            let alone = glob_set(std::slice::from_ref(glob)).map_err(invalid)?;
            if !names.iter().any(|name| alone.is_match(name)) {
                local.unknown.push(glob.clone());
            }
        }
        for name in names {
            let path = git.folder().join(git::path_of(&name));
            match path.metadata() {
                Ok(file) if file.is_file() && file.len() > LARGEST_FILE => local.unknown.push(name),
                Ok(file) if file.is_file() => {
                    local.files.push(LocalFile::new(name, store::require_up_to(&path, LARGEST_FILE)?.bytes));
                }
                _ => {}
            }
        }
        Ok(local)
    }

    /// For text that leaves the machine.
    pub fn masked(&self, text: &str) -> String {
        let parts = self.files.iter().flat_map(|file| file.parts_in(text.as_bytes()));
        parts.fold(text.into(), |text: String, part| text.replace(&*String::from_utf8_lossy(part), secrets::MASK))
    }

    /// Whether a setting names this path.
    pub fn is_named(&self, name: &str) -> bool {
        self.globs.is_match(Path::new(name))
    }
}
