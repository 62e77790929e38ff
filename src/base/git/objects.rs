//! A bare repository as a store of files. Only plumbing touches them, so no setting of git's can change a byte.

use std::{collections::HashMap, fmt::Write, path::Path};

use super::{
    command::Git,
    ids::{Branch, CommitId, Reference},
};
use crate::base::{
    error::{Result, fail},
    store,
};

/// These keep a user's settings out of it.
const SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    "push.gpgSign=false",
    "push.followTags=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
];

#[derive(Clone)]
pub struct Blob {
    pub name: String,
    pub size: u64,
}

/// A commit that holds exactly these files.
pub struct FileSet<'a> {
    pub parent: Option<&'a CommitId>,
    pub committer: &'a str,
    pub message: String,
    /// Each with its path.
    pub files: Vec<(String, Content<'a>)>,
}

pub enum Content<'a> {
    Bytes(Vec<u8>),
    /// One that the repository has.
    Blob(&'a Blob),
}

impl Git {
    pub fn bare(folder: &Path) -> Self {
        Self::at(folder).with("GIT_DIR", ".").with_settings(&SETTINGS)
    }

    /// With no format, one that is there keeps its own, and a new one has git's usual.
    pub fn init_bare(&self, object_format: Option<&str>) -> Result<()> {
        let format = object_format.map(|format| format!("--object-format={format}"));
        self.act(["init", "--quiet", "--bare", "--template="].into_iter().chain(format.as_deref()))
    }

    /// The hash that names its objects.
    pub fn object_format(&self) -> Result<String> {
        self.run(["rev-parse", "--show-object-format"])
    }

    /// That of another repository. A scratch folder may be made beside this one.
    pub fn object_format_of(&self, url: &str) -> Result<String> {
        const SHA256_DIGITS: usize = 64;
        let outside = Self::at(Path::new("/")).with_settings(&SETTINGS);
        if let Some((id, _)) = outside.run(["ls-remote", "--", url])?.split_once('\t') {
            return Ok(if id.len() == SHA256_DIGITS { "sha256" } else { "sha1" }.into());
        }
        // Only a clone is told that of an empty repository.
        let scratch = store::scratch_beside(self.folder())?;
        outside.act(["clone", "--quiet", "--bare", "--template=", "--", url, &scratch.path().to_string_lossy()])?;
        Self::bare(scratch.path()).object_format()
    }

    /// Fails if anything in it is damaged. It reads all of it.
    pub fn require_sound(&self) -> Result<()> {
        self.act(["fsck", "--no-dangling", "--no-progress"])
    }

    pub fn pack_if_due(&self) -> Result<()> {
        self.act(["gc", "--auto", "--quiet"])
    }

    /// The blobs at or under a path of a commit, by their paths. Unlike a lookup, this fails on one that is damaged.
    pub fn blobs_in(&self, commit: &CommitId, path: &str) -> Result<HashMap<String, Blob>> {
        let mut blobs = HashMap::new();
        for line in self.run(["ls-tree", "--long", commit, path])?.lines() {
            if let [_, "blob", name, size, path] = line.split_whitespace().collect::<Vec<_>>()[..] {
                let size = size.parse().map_err(|_| fail!("git cannot give {path} of {commit}"))?;
                blobs.insert(path.into(), Blob { name: name.into(), size });
            }
        }
        Ok(blobs)
    }

    /// The blob that has each of these ids, if there is one.
    pub fn find_blobs(&self, ids: &[String]) -> Result<Vec<Option<Blob>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let blob = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [name, "blob", size] => Some(Blob { name: name.into(), size: size.parse().ok()? }),
            _ => None,
        };
        Ok(self.feed(["cat-file", "--batch-check"], ids.join("\n") + "\n")?.lines().map(blob).collect())
    }

    /// The blob that each of these commits has at one path, if it has one.
    pub fn find_in_each(&self, commits: &[&CommitId], path: &str) -> Result<Vec<Option<Blob>>> {
        self.find_blobs(&commits.iter().map(|commit| format!("{commit}:{path}")).collect::<Vec<_>>())
    }

    /// The caller has bounded their sizes.
    pub fn read_blobs(&self, blobs: &[&Blob]) -> Result<Vec<Vec<u8>>> {
        if blobs.is_empty() {
            return Ok(Vec::new());
        }
        let names: String = blobs.iter().map(|blob| format!("{}\n", blob.name)).collect();
        let output = self.bytes(["cat-file", "--batch=%(objectname)", "--buffer"], names)?;
        let mut rest = &output[..];
        let mut contents = Vec::new();
        for blob in blobs {
            let start = blob.name.len() + 1;
            let end = start + blob.size as usize;
            contents.push(rest.get(start..end).ok_or_else(|| fail!("git gave less than it holds"))?.to_vec());
            rest = rest.get(end + 1..).unwrap_or_default();
        }
        Ok(contents)
    }

    /// Sets a reference to a new commit.
    pub fn commit_file_set(&self, reference: &Reference, set: &FileSet) -> Result<()> {
        let FileSet { committer, message, .. } = set;
        let mut stream = format!("reset {reference}\ncommit {reference}\ncommitter {committer} <> now\n");
        let _ = write!(stream, "data {}\n{message}", message.len());
        if let Some(parent) = set.parent {
            let _ = write!(stream, "from {parent}\ndeleteall\n");
        }
        let mut stream = stream.into_bytes();
        for (path, content) in &set.files {
            match content {
                Content::Blob(blob) => stream.extend(format!("M 644 {} {path}", blob.name).bytes()),
                Content::Bytes(bytes) => {
                    stream.extend(format!("M 644 inline {path}\ndata {}\n", bytes.len()).bytes());
                    stream.extend(bytes);
                }
            }
            stream.push(b'\n');
        }
        stream.extend(b"done\n");
        self.feed(["fast-import", "--quiet", "--force", "--done", "--date-format=now"], stream).map(drop)
    }

    /// Mirrors the branches of a remote whose names start with `prefix` in a folder of references.
    pub fn mirror_branches(&self, url: &str, prefix: &str, folder: &str) -> Result<()> {
        let fetch = ["fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--no-auto-maintenance"];
        self.act(fetch.into_iter().chain(["--", url, &format!("+refs/heads/{prefix}*:{folder}*")]))
    }

    /// It never forces. A remote that is a folder is told to put what it gets on disk.
    pub fn push_reference(&self, url: &str, reference: &Reference, branch: &Branch) -> Result<()> {
        let refspec = format!("{reference}:{}", branch.reference());
        let mut args = vec!["push", "--quiet"];
        if url.starts_with('/') {
            args.push("--receive-pack=git -c core.fsync=committed receive-pack");
        }
        args.extend(["--", url, &refspec]);
        self.act(args)
    }
}
