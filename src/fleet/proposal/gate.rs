//! The publication gate: each commit that a push would send is searched for secrets and for local-only files.

use std::collections::BTreeSet;

use memchr::memmem;

use super::{
    local_only::{LARGEST_FILE, LocalOnly},
    secret_forms,
};
use crate::{
    base::{
        error::{Result, fail},
        git::{Blob, Commit, CommitId, Entry, Git},
        markup, secrets, store, text,
    },
    guard::envelope::paths,
    protocol::config::project::ProjectSettings,
};

/// Git's mode for a submodule.
const SUBMODULE: &str = "160000";
/// How much of the files is read at once.
const BATCH_BYTES: u64 = 8 << 20;
/// A variable's value that is shorter may be an ordinary word.
const SHORTEST_VALUE: usize = 12;

/// What keeps a push back. No secret is in its words.
#[derive(Default)]
pub struct Findings {
    pub words: BTreeSet<String>,
    /// No approval lets that through.
    pub has_token: bool,
}

impl Findings {
    pub fn in_words(&self) -> String {
        const MOST_SHOWN: usize = 12;
        let first = text::list(self.words.iter().take(MOST_SHOWN));
        match self.words.len().saturating_sub(MOST_SHOWN) {
            0 => first,
            more => format!("{first}, and {more} more"),
        }
    }
}

/// Where the commits go.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience<'a> {
    Forge { token: &'a str },
    Machine,
}

pub struct Gate<'a> {
    git: &'a Git,
    audience: Audience<'a>,
    /// The tips that are there already, whose history is not sent. What they have under a file's name is no news.
    published: &'a [CommitId],
    values: Vec<String>,
    local: LocalOnly,
    findings: Findings,
}

impl<'a> Gate<'a> {
    pub fn new(
        git: &'a Git,
        settings: &ProjectSettings,
        audience: Audience<'a>,
        published: &'a [CommitId],
    ) -> Result<Self> {
        let mut values = secrets::values();
        values.retain(|value| value.len() >= SHORTEST_VALUE && audience != Audience::Forge { token: value });
        let local = LocalOnly::of(git, settings)?;
        Ok(Self { git, audience, published, values, local, findings: Findings::default() })
    }

    fn note(&mut self, words: &str) {
        self.findings.words.insert(secret_forms::masked(words));
    }

    /// Each secret in these bytes, with what it is in words.
    fn secrets_in(&self, bytes: &[u8]) -> Vec<(String, Vec<u8>)> {
        let mut found: Vec<(String, Vec<u8>)> =
            secret_forms::found_in(bytes).map(|(kind, secret)| (kind.into(), secret.into())).collect();
        for value in self.values.iter().filter(|value| memmem::find(bytes, value.as_bytes()).is_some()) {
            found.push(("the value of one of your secret variables".into(), value.as_bytes().into()));
        }
        for file in &self.local.files {
            found.extend(file.parts_in(bytes).map(|part| (format!("what is in your {}", file.name), part.into())));
        }
        found
    }

    /// The file's versions that are there already.
    fn published_versions(&self, name: &str) -> Result<Vec<Vec<u8>>> {
        let mut ids = Vec::new();
        for tip in self.published {
            ids.extend(self.git.entry_in(tip, name)?.map(|entry| entry.object));
        }
        let blobs = self.git.find_blobs(&ids)?;
        self.git.read_blobs(&blobs.iter().flatten().filter(|blob| blob.size <= LARGEST_FILE).collect::<Vec<_>>())
    }

    /// `name` is that of the file which has these bytes, if one has.
    fn search(&mut self, place: &str, name: Option<&str>, bytes: &[u8]) -> Result<()> {
        if let Audience::Forge { token } = self.audience
            && memmem::find(bytes, token.as_bytes()).is_some()
        {
            self.findings.has_token = true;
            self.note(&format!("{place} holds the forge's token"));
        }
        let mut found = self.secrets_in(bytes);
        if let Some(name) = name.filter(|_| !found.is_empty()) {
            let earlier = self.published_versions(name)?;
            found.retain(|(_, secret)| earlier.iter().all(|version| memmem::find(version, secret).is_none()));
        }
        for (kind, _) in found {
            self.note(&format!("{place} holds {kind}"));
        }
        Ok(())
    }

    fn search_file(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        if let Some(path) = self.git.lfs_file_of(bytes) {
            if self.audience == Audience::Machine {
                self.note(&format!("{name} is in LFS, whose files do not travel"));
            }
            match store::read_up_to(&path, LARGEST_FILE) {
                Ok(Some(file)) => self.search(name, Some(name), &file.bytes)?,
                _ => self.note(&format!("{name} is in LFS, and is too large to be searched or is not here")),
            }
        }
        self.search(name, Some(name), bytes)
    }

    fn judge_name(&mut self, name: &str) -> Result<()> {
        if self.local.is_named(name) {
            self.note(&format!("{name} is local-only"));
        } else if paths::is_secret_name(name.as_ref()) && self.published_versions(name)?.is_empty() {
            self.note(&format!("{name} is named as files of secrets are"));
        }
        self.search("a file's name", None, name.as_bytes())
    }

    fn judge_files(&mut self, versions: &[(String, Entry)]) -> Result<()> {
        let ids: Vec<String> = versions.iter().map(|(_, entry)| entry.object.clone()).collect();
        let mut searchable = Vec::new();
        for ((name, _), blob) in versions.iter().zip(self.git.find_blobs(&ids)?) {
            match blob.ok_or_else(|| fail!("the repository lacks a version of {name}"))? {
                blob if blob.size > LARGEST_FILE => self.note(&format!("{name} is too large to be searched")),
                blob => searchable.push((name, blob)),
            }
        }
        let mut rest = &searchable[..];
        while !rest.is_empty() {
            let mut size = 0;
            let is_past = |(_, blob): &(_, Blob)| {
                size += blob.size;
                size > BATCH_BYTES
            };
            let (batch, later) = rest.split_at(rest.iter().position(is_past).unwrap_or(rest.len()).max(1));
            let contents = self.git.read_blobs(&batch.iter().map(|(_, blob)| blob).collect::<Vec<_>>())?;
            for ((name, _), bytes) in batch.iter().zip(contents) {
                self.search_file(name, &bytes)?;
            }
            rest = later;
        }
        Ok(())
    }

    pub fn judge(mut self, outgoing: &[Commit]) -> Result<Findings> {
        for name in self.local.unknown.clone() {
            self.note(&format!("the local-only {name} is missing or too large, so no copy of it can be told"));
        }
        for commit in outgoing {
            let place = format!("the message of {:.12}", commit.id);
            let message = &commit.contents.message;
            self.search(&place, None, message.as_bytes())?;
            if self.audience != Audience::Machine && markup::defused(message) != *message {
                self.note(&format!("{place} would close an issue or ping somebody"));
            }
        }
        let mut versions = self.git.versions_written(outgoing)?;
        versions.sort();
        versions.dedup();
        for name in versions.iter().map(|(name, _)| name).collect::<BTreeSet<_>>() {
            self.judge_name(name)?;
        }
        versions.retain(|(_, entry)| entry.mode != SUBMODULE);
        self.judge_files(&versions)?;
        Ok(self.findings)
    }
}
