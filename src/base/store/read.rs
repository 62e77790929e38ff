//! A snapshot is one bounded read of a regular file. What is verified, parsed and hashed is
//! always the same snapshot, so a file cannot be swapped between those steps.

use std::{
    ffi::OsString,
    fs::{self, File, Metadata},
    io::{self, BufRead, BufReader, Read},
    os::{fd::BorrowedFd, unix::fs::MetadataExt},
    path::{Component, Path, PathBuf},
    time::Duration,
};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, openat, statat};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use crate::base::{
    error::{IoContext, Result, fail},
    text,
    time::Time,
};

pub const MAX_FILE_BYTES: u64 = 1 << 20;
/// An audit record grows after it is made, so more of one is read than of any other YAML file.
pub const MAX_RECORD_BYTES: u64 = 8 << 20;
/// File times move in steps of at most this.
const TICK: Duration = Duration::from_millis(20);
/// The same, on a file system that keeps only whole seconds.
const COARSE_TICK: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Snapshot {
    pub bytes: Vec<u8>,
    pub metadata: Metadata,
}

impl Snapshot {
    pub fn sha256(&self) -> String {
        sha256(&self.bytes)
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Tells whether a file has changed, without opening it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::from)
    }

    /// The same for a name in a folder that is open.
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    pub(super) fn at(folder: BorrowedFd, name: &Path) -> Option<Self> {
        let file = statat(folder, name, AtFlags::empty()).ok()?;
        Some(Self {
            inode: file.st_ino as u64,
            size: file.st_size as u64,
            changed: (file.st_ctime as i64, file.st_ctime_nsec as i64),
            modified: (file.st_mtime as i64, file.st_mtime_nsec as i64),
        })
    }

    pub(super) fn to_bytes(self) -> Vec<u8> {
        let (changed, modified) = (self.changed, self.modified);
        let numbers = [self.inode as i64, self.size as i64, changed.0, changed.1, modified.0, modified.1];
        numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
    }

    fn tick(self) -> Duration {
        if self.has_whole_seconds() { COARSE_TICK } else { TICK }
    }

    /// Whether the next change is sure to give another stamp.
    pub fn is_settled(self) -> bool {
        let age = Time::from(std::time::SystemTime::now()).utc() - self.modified().utc();
        age.abs().to_std().is_ok_and(|age| age > self.tick())
    }

    /// Whether it had settled by this time, and has not changed since.
    pub fn was_settled_at(self, time: Time) -> bool {
        let age = time.utc() - self.modified().utc();
        age.to_std().is_ok_and(|age| age > self.tick())
    }

    /// No program can set this time, and a rename or a new mode moves it too.
    pub fn has_changed_before(self, other: Self) -> bool {
        self.changed < other.changed
    }

    /// Waits until it has settled, unless that would take seconds.
    pub(super) fn let_settle(self) {
        if !self.has_whole_seconds() && !self.is_settled() {
            std::thread::sleep(TICK);
        }
    }

    fn has_whole_seconds(self) -> bool {
        self.modified.1 == 0
    }

    pub fn modified(self) -> Time {
        let (seconds, nanos) = self.modified;
        (std::time::UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanos as u32)).into()
    }
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.len(),
            changed: (file.ctime(), file.ctime_nsec()),
            modified: (file.mtime(), file.mtime_nsec()),
        }
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Reads a file of at most 1 MiB. `None` means that there is no such file.
pub fn read(path: &Path) -> Result<Option<Snapshot>> {
    read_up_to(path, MAX_FILE_BYTES)
}

/// Like [`read`], for a file that must exist.
pub fn require(path: &Path) -> Result<Snapshot> {
    require_up_to(path, MAX_FILE_BYTES)
}

pub fn require_up_to(path: &Path, limit: u64) -> Result<Snapshot> {
    read_up_to(path, limit)?.ok_or_else(|| fail!("{} does not exist", path.display()).hint("check the path"))
}

pub fn read_up_to(path: &Path, limit: u64) -> Result<Option<Snapshot>> {
    read_at((CWD, path), path, limit)
}

/// Opens a regular file. `None` means that there is no such file.
fn open_at((folder, name): (BorrowedFd, &Path), path: &Path) -> Result<Option<(File, Metadata)>> {
    // Without O_NONBLOCK, opening a FIFO waits for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = match openat(folder, name, flags, Mode::empty()).map(File::from).map_err(io::Error::from) {
        Err(error) if is_absent(&error) => return Ok(None),
        opened => opened.cannot("read", path)?,
    };
    let metadata = file.metadata().cannot("read", path)?;
    if !metadata.is_file() {
        return Err(fail!("{} is not a regular file", path.display()));
    }
    Ok(Some((file, metadata)))
}

/// The first line of a file of any size, cut at `limit` bytes.
pub fn read_first_line(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let Some((file, _)) = open_at((CWD, path), path)? else { return Ok(None) };
    let mut line = Vec::new();
    BufReader::new(file.take(limit)).read_until(b'\n', &mut line).cannot("read", path)?;
    Ok(Some(line))
}

/// Whether a line of a file of any size starts with these bytes. A file that does not exist has no lines.
pub fn has_line_starting(path: &Path, start: &[u8]) -> Result<bool> {
    let Some((file, _)) = open_at((CWD, path), path)? else { return Ok(false) };
    let mut reader = BufReader::new(file);
    let mut line = Vec::new();
    loop {
        line.clear();
        let count = reader.by_ref().take(start.len() as u64).read_until(b'\n', &mut line).cannot("read", path)?;
        if count == 0 || line == start {
            return Ok(count > 0);
        }
        if !line.ends_with(b"\n") {
            reader.skip_until(b'\n').cannot("read", path)?;
        }
    }
}

pub(super) fn read_at(place: (BorrowedFd, &Path), path: &Path, limit: u64) -> Result<Option<Snapshot>> {
    let Some((file, metadata)) = open_at(place, path)? else { return Ok(None) };
    Ok(Some(Snapshot { bytes: bounded(file.take(metadata.len()), metadata.len(), limit, path)?, metadata }))
}

fn bounded(source: impl Read, expected: u64, limit: u64, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if expected <= limit {
        bytes.reserve(expected as usize + 1);
        source.take(limit + 1).read_to_end(&mut bytes).cannot("read", path)?;
    }
    if expected.max(bytes.len() as u64) > limit {
        return Err(fail!("{} is larger than the limit of {} MiB", path.display(), limit >> 20));
    }
    Ok(bytes)
}

/// Text that the user hands over by name: a file, a pipe such as `<(…)`, or `-` for stdin.
pub fn read_input(path: &Path) -> Result<String> {
    read_input_up_to(path, MAX_FILE_BYTES)
}

pub fn read_input_up_to(path: &Path, limit: u64) -> Result<String> {
    let (source, name): (Box<dyn Read>, _) = if path == Path::new("-") {
        (Box::new(io::stdin()), Path::new("standard input"))
    } else {
        (Box::new(File::open(path).cannot("read", path)?), path)
    };
    let bytes = bounded(source, 0, limit, name)?;
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    if has_errors {
        let line = 1 + text.chars().take_while(|c| *c != char::REPLACEMENT_CHARACTER).filter(|c| *c == '\n').count();
        return Err(fail!("line {line} is not UTF-8 text; save the file as UTF-8").in_file(name));
    }
    Ok(text.into_owned())
}

/// What a runtime hands a hook on standard input, which may hold a whole file.
pub fn read_payload() -> Result<Vec<u8>> {
    bounded(io::stdin(), 0, 64 * MAX_FILE_BYTES, Path::new("standard input"))
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parse =
        |bytes: &[u8]| serde_json::from_str(text::decode(bytes)?).map_err(|error| fail!("invalid JSON: {error}"));
    read(path)?.map(|file| parse(&file.bytes).map_err(|error| error.in_file(path))).transpose()
}

/// Where an absolute path really leads, though its last parts may not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    resolve_from(PathBuf::new(), path)
}

/// The same for a path from `real`, which has no link in it and is not looked at again.
pub fn resolve_from(mut real: PathBuf, path: &Path) -> PathBuf {
    fn walk(path: &Path, real: &mut PathBuf, links_left: &mut u32) {
        for part in path.components() {
            if part == Component::ParentDir {
                real.pop();
            } else if part != Component::CurDir {
                real.push(part);
                if let Some(target) = fs::read_link(&real).ok().filter(|_| *links_left > 0) {
                    *links_left -= 1;
                    real.pop();
                    walk(&target, real, links_left);
                }
            }
        }
    }
    walk(path, &mut real, &mut 40);
    real
}

/// One entry of a folder.
#[derive(Debug, Clone)]
pub struct Listed {
    pub name: String,
    /// The exact name, where it is not UTF-8.
    exact: Option<OsString>,
    pub is_dir: bool,
}

impl Listed {
    pub fn path(&self, folder: &Path) -> PathBuf {
        let mut path = PathBuf::with_capacity(folder.as_os_str().len() + 1 + self.name.len());
        path.extend([folder, self.exact_name()]);
        path
    }

    /// The entry of a file that is known to be in the folder.
    pub fn of(path: &Path) -> Self {
        Self::named(path.file_name().unwrap_or_default().into(), false)
    }

    fn named(name: OsString, is_dir: bool) -> Self {
        match name.into_string() {
            Ok(name) => Self { name, exact: None, is_dir },
            Err(exact) => Self { name: exact.to_string_lossy().into_owned(), exact: Some(exact), is_dir },
        }
    }

    pub(super) fn exact_name(&self) -> &Path {
        self.exact.as_ref().map_or(self.name.as_ref(), Path::new)
    }

    pub fn is_yaml(&self) -> bool {
        !self.is_dir && is_yaml_name(&self.name)
    }
}

pub fn is_yaml_name(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml"))
}

/// A folder's entries by name, without dotfiles. A missing folder is empty.
pub fn list(folder: &Path) -> Result<Vec<Listed>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if is_absent(&error) => return Ok(Vec::new()),
        opened => opened.cannot("list", folder)?,
    };
    let mut listed = Vec::new();
    for entry in entries {
        let entry = entry.cannot("list", folder)?;
        let name = entry.file_name();
        if !name.as_encoded_bytes().starts_with(b".") {
            let is_dir =
                entry.file_type().is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()));
            listed.push(Listed::named(name, is_dir));
        }
    }
    listed.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(listed)
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The YAML files in a folder, by name.
pub fn list_yaml(folder: &Path) -> Result<Vec<Listed>> {
    list(folder).map(|entries| entries.into_iter().filter(Listed::is_yaml).collect())
}
