//! A bare copy of the remote's branches. Only plumbing touches mail, so no setting of git's can change a byte of it.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    time::Duration,
};

use super::{
    manifest::{self, Files, Manifest},
    sealing::{Keys, Reader, sealed_size},
};
use crate::{
    base::{
        error::{Result, fail},
        git::{Blob, Branch, CommitId, Content, FileSet, Git, Reference},
        name::MachineName,
        process, store,
    },
    protocol::workspace::Home,
};

/// How many messages are read and written at a time.
pub const AT_ONCE: usize = 256;
const MANIFEST: &str = "manifest";
/// The folders of the encrypted files, and of the plain ones that 4e8724f has pushed.
const SEALED: &str = "sealed/";
const PLAIN: &str = "mail/";
const PATIENCE: Duration = Duration::from_secs(300);
/// Each machine's branch on the remote starts with this, and its copy here is in that folder.
const BRANCHES: &str = "oacp/";
const MACHINES: &str = "refs/machines/";

/// The files beside a manifest.
pub struct Listing(HashMap<String, Blob>);

impl Listing {
    /// The one with this digest, unless it is larger than `most_bytes`.
    pub fn get(&self, reader: Option<&Reader>, sha256: &str, most_bytes: u64) -> Option<&Blob> {
        let sealed = reader.and_then(|reader| self.0.get(&format!("{SEALED}{}", reader.name_for(sha256))));
        let sealed = sealed.filter(|blob| blob.size <= sealed_size(most_bytes));
        sealed.or_else(|| self.0.get(&format!("{PLAIN}{sha256}")).filter(|blob| blob.size <= most_bytes))
    }
}

/// Its holder has the remote's lock.
pub struct Cache {
    git: Git,
    url: String,
    /// `None` until this machine has a key.
    keys: Option<Keys>,
    /// It is there while git may be running, so the next sync knows to clear up after one that was killed.
    in_use: PathBuf,
}

impl Drop for Cache {
    fn drop(&mut self) {
        let _ = store::remove(&self.in_use);
    }
}

impl Cache {
    pub fn open(home: &Home, url: &str, keys: Option<Keys>) -> Result<Self> {
        let folder = home.remote_cache();
        let tag = store::sha256(folder.as_os_str().as_encoded_bytes())[..32].to_owned();
        let git = Git::bare(&folder).tagged(&tag).within(PATIENCE);
        let in_use = folder.join("in-use");
        let was_cut_short = in_use.exists();
        if was_cut_short {
            process::kill_leftovers(&tag, None)?;
            let files = walkdir::WalkDir::new(&folder).into_iter().flatten().map(walkdir::DirEntry::into_path);
            files
                .filter(|path| path.extension().is_some_and(|end| end == "lock"))
                .try_for_each(|lock| store::remove(&lock).map(drop))?;
        }
        store::append_line(&in_use, "")?;
        let cache = Self { git, url: url.into(), keys, in_use };
        if !folder.join("HEAD").exists() {
            // If the remote is out of reach, the fetch says so.
            cache.git.init_bare(Some(cache.git.object_format_of(url).as_deref().unwrap_or("sha1")))?;
        } else if was_cut_short || !folder.join("objects").exists() {
            cache.git.init_bare(None)?;
        }
        Ok(cache)
    }

    /// Whether the remote names its objects by another hash, as a new one may.
    pub fn is_of_other_format(&self) -> bool {
        let formats = self.git.object_format_of(&self.url).and_then(|theirs| Ok((theirs, self.git.object_format()?)));
        formats.is_ok_and(|(theirs, ours)| theirs != ours)
    }

    pub fn keys(&self) -> Result<&Keys> {
        self.keys.as_ref().ok_or_else(|| fail!("this machine has no key yet"))
    }

    /// Fails if anything in it is damaged. It reads all of it.
    pub fn require_sound(&self) -> Result<()> {
        self.git.require_sound()
    }

    /// One round trip if nothing is new. Returns each machine's commit.
    pub fn fetch(&self) -> Result<BTreeMap<MachineName, CommitId>> {
        self.git
            .mirror_branches(&self.url, BRANCHES, MACHINES)
            .map_err(|error| fail!("the remote cannot be reached: {error}").hint("mail waits here until it can be"))?;
        let tips = self.git.references_in(MACHINES)?.into_iter();
        Ok(tips.filter_map(|(name, commit)| Some((name.parse().ok()?, commit))).collect())
    }

    /// The blob that has each of these ids, if there is one.
    pub fn find(&self, ids: &[String]) -> Result<Vec<Option<Blob>>> {
        self.git.find_blobs(ids)
    }

    /// The caller has bounded their sizes.
    pub fn read(&self, blobs: &[&Blob]) -> Result<Vec<Vec<u8>>> {
        let keys = self.keys()?;
        Ok(self.git.read_blobs(blobs)?.into_iter().map(|bytes| keys.open(bytes)).collect())
    }

    /// Gives each manifest the contents of its part for this machine, if it has one. Returns the machines whose
    /// parts are not what was signed for.
    pub fn open_parts(&self, manifests: &mut [(&CommitId, &mut Manifest)]) -> Result<Vec<MachineName>> {
        let own = &self.keys()?.own;
        let mut wanted: Vec<_> = manifests.iter_mut().filter(|(_, it)| it.parts.contains_key(&own.tag())).collect();
        let path = |(commit, manifest): &(&CommitId, &mut Manifest)| {
            format!("{commit}:{SEALED}{}", own.name_for(&manifest.parts[&own.tag()]))
        };
        let mut blobs = self.find(&wanted.iter().map(|each| path(each)).collect::<Vec<_>>())?;
        blobs.iter_mut().for_each(|blob| drop(blob.take_if(|blob| blob.size > sealed_size(manifest::MAX_BYTES))));
        let mut texts = self.read(&blobs.iter().flatten().collect::<Vec<_>>())?.into_iter();
        let mut unreadable = Vec::new();
        for ((commit, manifest), blob) in wanted.iter_mut().zip(blobs) {
            let text = blob.and_then(|_| texts.next()).filter(|text| store::sha256(text) == manifest.parts[&own.tag()]);
            match text.and_then(|text| serde_json::from_slice(&text).ok()) {
                Some(contents) => manifest.contents = contents,
                None => {
                    // To a lookup, a file that is damaged here is the same as one that its branch lacks.
                    self.files(commit)?;
                    unreadable.push(manifest.machine.clone());
                }
            }
        }
        Ok(unreadable)
    }

    /// As anybody may read them.
    pub fn manifests(&self, tips: &BTreeMap<MachineName, CommitId>) -> Result<BTreeMap<MachineName, Result<Manifest>>> {
        let blobs = self.git.find_in_each(&tips.values().collect::<Vec<_>>(), MANIFEST)?;
        // To a lookup, a manifest that is damaged here is the same as one that its branch lacks.
        for (commit, _) in tips.values().zip(&blobs).filter(|(_, blob)| blob.is_none()) {
            self.git.blobs_in(commit, MANIFEST)?;
        }
        let blobs: Vec<_> =
            blobs.into_iter().map(|blob| blob.filter(|blob| blob.size <= manifest::MAX_BYTES)).collect();
        let mut texts = self.git.read_blobs(&blobs.iter().flatten().collect::<Vec<_>>())?.into_iter();
        let open = |(machine, blob): (&MachineName, &Option<Blob>)| {
            let bytes = blob
                .as_ref()
                .and_then(|_| texts.next())
                .ok_or_else(|| fail!("it is missing, or over the limit of 64 MiB"));
            let manifest = bytes.and_then(|bytes| Manifest::open(&bytes, machine));
            (machine.clone(), manifest.map_err(|error| fail!("the manifest of {machine} is not used: {error}")))
        };
        Ok(tips.keys().zip(&blobs).map(open).collect())
    }

    pub fn files(&self, commit: &CommitId) -> Result<Listing> {
        let mut blobs = self.git.blobs_in(commit, SEALED)?;
        if blobs.is_empty() {
            blobs = self.git.blobs_in(commit, PLAIN)?;
        }
        Ok(Listing(blobs))
    }

    /// Whether the remote has the machine's branch as this cache last wrote it.
    pub fn has_written(&self, tip: &CommitId) -> Result<bool> {
        Ok(self.git.commit_at(&Reference::under("refs/", "outgoing"))?.as_ref() == Some(tip))
    }

    /// Adds a commit to the machine's branch, which fails if that has moved. It never needs force.
    pub fn push(
        &self,
        machine: &MachineName,
        parent: Option<&CommitId>,
        manifest: String,
        sealed: &Files,
    ) -> Result<()> {
        let outgoing = Reference::under("refs/", "outgoing");
        // A file is encrypted once. What the remote has is not believed for that, since its host can change it.
        let earlier = self.git.commit_at(&outgoing)?.map(|commit| self.git.blobs_in(&commit, SEALED)).transpose()?;
        let mut files = vec![(MANIFEST.into(), Content::Bytes(manifest.into_bytes()))];
        for (name, (reader, bytes)) in &sealed.0 {
            let path = format!("{SEALED}{name}");
            let content = match earlier.as_ref().and_then(|earlier| earlier.get(&path)) {
                Some(blob) => Content::Blob(blob),
                None => Content::Bytes(self.keys()?.seal(bytes, reader)?),
            };
            files.push((path, content));
        }
        // Without the nonce, two homes that pushed the same commit would both think that they had won.
        let message = format!("Sync {}\n", hex::encode(rand::random::<[u8; 16]>()));
        self.git.commit_file_set(&outgoing, &FileSet { parent, committer: machine, message, files })?;
        self.git
            .push_reference(&self.url, &outgoing, &Branch::new(format!("{BRANCHES}{machine}")))
            .map_err(|error| fail!("the remote did not take the push: {error}"))?;
        self.git.set_reference(&Reference::under(MACHINES, machine), &outgoing)?;
        self.git.pack_if_due()
    }
}
