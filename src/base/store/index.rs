//! An index tells which of a folder's YAML files may have a key, so that a lookup does not read them all. It only
//! narrows the search: the caller reads each file that it names. So losing it costs nothing but time.
//!
//! A folder of a few files has none. In a larger one the keys are kept in a redb store, and the files that have
//! changed since it was written are found from the change log, or else by listing the folder.
//!
//! A store is never changed in place: a writer changes a copy, and renames that. So readers take no lock, and neither
//! waits for the other.

use std::{
    collections::{BTreeSet, HashMap},
    error::Error,
    ffi::{OsStr, OsString},
    fs::{self, File},
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use log::debug;
use redb::{
    MultimapTableDefinition, ReadOnlyDatabase, ReadOnlyMultimapTable, ReadOnlyTable, ReadableDatabase,
    ReadableMultimapTable, ReadableTable, ReadableTableMetadata, TableDefinition,
};
use serde::{Deserialize, Serialize};

use super::{
    changes::{ChangeLog, LOG_NAME},
    lock::{Guarded, Lock},
    parallel,
    prefilter::Prefilter,
    read::{MAX_RECORD_BYTES, Stamp, is_yaml_name, list_yaml, read, read_up_to},
    write::{Access, Staged},
};
use crate::base::error::{IoContext, Result, fail};

const STORE_NAME: &str = ".oacp-index";
/// Raise it when the keys or the summary of any kind of file change.
const VERSION: u32 = 2;
/// Reading this many files costs about as much as opening the store.
const INDEX_FROM: usize = 48;
/// A listing counts for later lookups only if the folder's stamp had settled before it. In a busy folder that may never
/// be so by chance, and from this many files on it is cheaper to wait once than to list again and again.
const SETTLE_FROM: u64 = 500;
/// The store is brought up to date once the log has this many lines.
const LONGEST_LOG: usize = 96;
const CACHE_BYTES: usize = 4 << 20;
const LONGEST_KEY: usize = 512;
/// The key of the files that every lookup gets, because theirs could not be told.
const UNKNOWN: &str = "\0";

/// For each file: its stamp, its keys and its summary.
type FileRow<'a> = (&'a [u8], Vec<&'a str>, Option<&'a [u8]>);
const FILES: TableDefinition<&[u8], FileRow> = TableDefinition::new("files");
const KEYS: MultimapTableDefinition<&str, &[u8]> = MultimapTableDefinition::new("keys");

type Fallible<T> = std::result::Result<T, Box<dyn Error>>;

/// What an index keeps of one file.
pub struct Entry {
    /// Values of the file's fields. The empty key marks it as still open.
    pub keys: Vec<String>,
    /// What a listing needs of it, to spare that the parse.
    pub summary: Option<Vec<u8>>,
}

/// `None` for a file that is damaged or not yet whole.
pub type Describe = fn(&[u8]) -> Option<Entry>;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    /// Any other write to the store, such as damage, changes this.
    store: Stamp,
    /// The folder that the store describes. `None` if a later write could have left the same stamp.
    folder: Option<Stamp>,
    /// A stranger's write in the same instant as one of ours keeps the chain whole. So the log is believed for this
    /// many more changes, and then the folder is listed.
    credit: usize,
}

struct Store {
    files: ReadOnlyTable<&'static [u8], FileRow<'static>>,
    keys: ReadOnlyMultimapTable<&'static str, &'static [u8]>,
    _database: ReadOnlyDatabase,
}

/// The files that the store does not describe as they are now.
enum Recent {
    /// Each is searched for the key.
    Few(Vec<(OsString, OnceLock<Option<Vec<u8>>>)>),
    /// By key, where the store cannot be written.
    Many(HashMap<String, Vec<OsString>>),
}

/// A folder as it was when the index was opened.
pub struct Index {
    folder: PathBuf,
    store: Option<Store>,
    recent: Recent,
}

pub fn is_index_file(name: &str) -> bool {
    [STORE_NAME, LOG_NAME].contains(&name)
}

impl Index {
    pub fn open(folder: &Path, describe: Describe) -> Result<Self> {
        let index =
            |store, names| Self { folder: folder.to_owned(), store, recent: Recent::of(folder, names, describe) };
        if !folder.join(LOG_NAME).exists() {
            let names = names_in(folder)?;
            if names.len() < INDEX_FROM {
                return Ok(index(None, names));
            }
        }
        if let Some(log) = ChangeLog::read(folder)
            && let Some(changes) = believed(&log).filter(|changes| changes.len() < LONGEST_LOG)
            && let Some(store) = Store::open(folder, &log)
        {
            return Ok(index(Some(store), yaml_names(changes)));
        }
        Self::open_after(folder, describe, believed)
    }

    /// Like [`Index::open`], but it lists the folder whatever the log says.
    pub fn open_listed(folder: &Path, describe: Describe) -> Result<Self> {
        if folder.join(LOG_NAME).exists() {
            Self::open_after(folder, describe, |_| None)
        } else {
            Self::open(folder, describe)
        }
    }

    fn open_after(folder: &Path, describe: Describe, changes: Believe) -> Result<Self> {
        let is_updated = update_unless_busy(folder, describe, changes)
            .inspect_err(|error| debug!("the index of {} was not written: {error}", folder.display()))
            .unwrap_or(false);
        let log = ChangeLog::read(folder);
        let store = log.as_ref().and_then(|log| Store::open(folder, log));
        let names = match (&store, log.as_ref().and_then(changes)) {
            (None, _) => names_in(folder)?,
            (Some(_), Some(logged)) => yaml_names(logged),
            (Some(_), None) if is_updated => Vec::new(),
            (Some(store), None) => store.outdated(folder).or_else(|_| names_in(folder))?,
        };
        Ok(Self { folder: folder.to_owned(), store, recent: Recent::of(folder, names, describe) })
    }

    /// The files that may have one of these keys, by name. Some may be gone.
    pub fn with_keys(&self, keys: &[&str]) -> Result<Vec<PathBuf>> {
        self.with_keys_or_named(keys, |_| false)
    }

    /// Also those with such a name that may be damaged.
    pub fn with_keys_or_named(&self, keys: &[&str], named: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
        let wanted = || keys.iter().copied().chain([UNKNOWN]);
        let stored = |store: &Store, names: &mut BTreeSet<OsString>| {
            for key in wanted() {
                for name in store.keys.get(key)? {
                    names.insert(OsStr::from_bytes(name?.value()).into());
                }
            }
            Ok(())
        };
        self.lookup(keys, named, stored, |by_key| {
            wanted().filter_map(|key| by_key.get(key)).flatten().cloned().collect()
        })
    }

    /// Likewise for a part of a key. This looks at every key.
    pub fn with_part_of_key(&self, part: &str) -> Result<Vec<PathBuf>> {
        let fits = |key: &str| key == UNKNOWN || key.contains(part);
        let stored = |store: &Store, names: &mut BTreeSet<OsString>| {
            for row in store.keys.iter()? {
                let (key, files) = row?;
                for name in files.take_while(|_| fits(key.value())) {
                    names.insert(OsStr::from_bytes(name?.value()).into());
                }
            }
            Ok(())
        };
        self.lookup(
            &[part],
            |_| false,
            stored,
            |by_key| by_key.iter().filter(|(key, _)| fits(key)).flat_map(|(_, names)| names.clone()).collect(),
        )
    }

    /// The `count` files whose names come last.
    pub fn last(&self, count: usize) -> Result<Vec<PathBuf>> {
        let stored = |store: &Store, names: &mut BTreeSet<OsString>| {
            for row in store.files.iter()?.rev().take(count + LONGEST_LOG) {
                names.insert(OsStr::from_bytes(row?.0.value()).into());
            }
            Ok(())
        };
        let paths = self.lookup(&[""], |_| false, stored, |by_key| by_key.values().flatten().cloned().collect())?;
        Ok(paths.into_iter().rev().filter(|path| path.exists()).take(count).collect())
    }

    /// The summary of a file, if it has one and is unchanged.
    pub fn summary(&self, path: &Path) -> Option<Vec<u8>> {
        let row = self.store.as_ref()?.files.get(path.file_name()?.as_bytes()).ok()??;
        let (stamp, _, summary) = row.value();
        summary.filter(|_| Stamp::of(path).is_some_and(|now| now.to_bytes() == stamp)).map(<[u8]>::to_vec)
    }

    fn lookup(
        &self,
        texts: &[&str],
        named: impl Fn(&str) -> bool,
        stored: impl Fn(&Store, &mut BTreeSet<OsString>) -> Fallible<()>,
        keyed: impl Fn(&HashMap<String, Vec<OsString>>) -> BTreeSet<OsString>,
    ) -> Result<Vec<PathBuf>> {
        let mut names = match &self.recent {
            Recent::Many(by_key) => keyed(by_key),
            Recent::Few(files) => {
                let prefilter = Prefilter::any_of(texts.iter().copied());
                let may_have = |(name, bytes): &&(OsString, OnceLock<Option<Vec<u8>>>)| {
                    let bytes = || bytes.get_or_init(|| Some(read(&self.folder.join(name)).ok()??.bytes));
                    prefilter.passes_all()
                        || named(&name.to_string_lossy())
                        || bytes().as_ref().is_none_or(|bytes| prefilter.passes(bytes))
                };
                files.iter().filter(may_have).map(|(name, _)| name.clone()).collect()
            }
        };
        if self.store.as_ref().is_some_and(|store| stored(store, &mut names).is_err()) {
            discard(&self.folder);
            names.extend(names_in(&self.folder)?);
        }
        Ok(names.into_iter().map(|name| self.folder.join(name)).collect())
    }
}

/// Has the next lookup build a folder's index anew.
pub fn discard(folder: &Path) {
    [LOG_NAME, STORE_NAME].iter().for_each(|name| drop(fs::remove_file(folder.join(name))));
}

type Believe = fn(&ChangeLog<Header>) -> Option<Vec<&str>>;

fn believed(log: &ChangeLog<Header>) -> Option<Vec<&str>> {
    let header = log.header.as_ref()?;
    log.changes_since(header.folder?).filter(|changes| changes.len() <= header.credit)
}

fn names_in(folder: &Path) -> Result<Vec<OsString>> {
    Ok(list_yaml(folder)?.into_iter().map(|file| file.exact_name().into()).collect())
}

fn yaml_names(changes: Vec<&str>) -> Vec<OsString> {
    let names: BTreeSet<_> = changes.into_iter().filter(|name| !name.starts_with('.') && is_yaml_name(name)).collect();
    names.into_iter().map(Into::into).collect()
}

/// `None` for a file that is gone.
fn described(path: &Path, describe: Describe) -> Option<(Stamp, Entry)> {
    let (stamp, entry) = match read_up_to(path, MAX_RECORD_BYTES) {
        Ok(file) => file.map(|file| (Stamp::from(&file.metadata), describe(&file.bytes)))?,
        Err(_) => (Stamp::of(path).or_else(|| Some((&path.symlink_metadata().ok()?).into()))?, None),
    };
    let fits = |entry: &Entry| entry.keys.iter().all(|key| key.len() <= LONGEST_KEY);
    Some((stamp, entry.filter(fits).unwrap_or(Entry { keys: vec![UNKNOWN.into()], summary: None })))
}

impl Recent {
    fn of(folder: &Path, names: Vec<OsString>, describe: Describe) -> Self {
        if names.len() < LONGEST_LOG {
            return Self::Few(names.into_iter().map(|name| (name, OnceLock::new())).collect());
        }
        let keys_of = |name: &OsString| Some((described(&folder.join(name), describe)?.1.keys, name.clone()));
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (keys, name) in parallel::filter_map(&names, keys_of) {
            keys.into_iter().for_each(|key| by_key.entry(key).or_default().push(name.clone()));
        }
        Self::Many(by_key)
    }
}

impl Store {
    /// Only the very file that we last wrote is opened.
    fn open(folder: &Path, log: &ChangeLog<Header>) -> Option<Self> {
        let path = folder.join(STORE_NAME);
        log.header.as_ref().filter(|header| header.version == VERSION && Stamp::of(&path) == Some(header.store))?;
        let _database = redb::Builder::new().set_cache_size(CACHE_BYTES).open_read_only(path).ok()?;
        let reading = _database.begin_read().ok()?;
        Some(Self { files: reading.open_table(FILES).ok()?, keys: reading.open_multimap_table(KEYS).ok()?, _database })
    }

    /// The files that were added, changed or removed.
    fn outdated(&self, folder: &Path) -> Fallible<Vec<OsString>> {
        let mut present: BTreeSet<_> = names_in(folder)?.into_iter().collect();
        let mut outdated = Vec::new();
        for row in self.files.iter()? {
            let (name, row) = row?;
            let name = OsStr::from_bytes(name.value());
            let is_same = || Stamp::of(&folder.join(name)).is_some_and(|now| now.to_bytes() == row.value().0);
            outdated.extend((!present.remove(name) || !is_same()).then(|| name.to_owned()));
        }
        Ok(outdated.into_iter().chain(present).collect())
    }
}

/// Returns false if another command is doing so.
fn update_unless_busy(folder: &Path, describe: Describe, changes: Believe) -> Fallible<bool> {
    let Some(_lock) = Lock::try_for(Guarded::Index, File::open(folder)?, folder)? else { return Ok(false) };
    update(folder, describe, changes)?;
    Ok(true)
}

/// Brings the store up to date. The caller holds the folder's lock.
fn update(folder: &Path, describe: Describe, changes: Believe) -> Fallible<()> {
    let path = folder.join(STORE_NAME);
    ChangeLog::<Header>::create(folder)?;
    let log = ChangeLog::read(folder).ok_or("it has no log")?;
    let store = Store::open(folder, &log);
    let is_new = store.is_none();
    let count = store.as_ref().map_or(Ok(0), |store| store.files.len())?;
    if count >= SETTLE_FROM && changes(&log).is_none() {
        log.folder_stamp.let_settle();
    }
    let is_settled = !is_new && log.folder_stamp.is_settled();
    let (names, credit) = match (store, changes(&log).zip(log.header.as_ref())) {
        (Some(_), Some((changes, header))) => (yaml_names(changes.clone()), Some(header.credit - changes.len())),
        (Some(store), None) => (store.outdated(folder)?, None),
        (None, _) => {
            super::owner::adopt(&folder.join(LOG_NAME), folder, true);
            (names_in(folder)?, None)
        }
    };
    let how = if credit.is_some() { "its log" } else { "a listing" };
    debug!("the index of {} takes in {} files, found by {how}", folder.display(), names.len());
    if is_new || !names.is_empty() {
        let fill = |copy: &mut File| {
            if !is_new {
                File::open(&path).and_then(|mut old| io::copy(&mut old, copy)).cannot("copy", &path)?;
            }
            write(copy, folder, &names, describe).map_err(|error| fail!("{error}"))
        };
        Staged::filled(&path, Access::Shared, fill)?.replace_unsynced()?;
    }
    Ok(log.restart(&Header {
        version: VERSION,
        store: Stamp::of(&path).ok_or("the store is gone")?,
        folder: Some(log.folder_stamp).filter(|_| is_settled || credit.is_some()),
        // In proportion to the folder, so that listing costs the same for each change at any size.
        credit: credit.unwrap_or((count as usize / 4).max(4 * LONGEST_LOG)),
    })?)
}

fn write(file: &File, folder: &Path, names: &[OsString], describe: Describe) -> Fallible<()> {
    let backend = redb::backends::FileBackend::new(file.try_clone()?);
    let database = redb::Builder::new().set_cache_size(CACHE_BYTES).create_with_backend(backend)?;
    let writing = database.begin_write()?;
    {
        let (mut files, mut by_key) = (writing.open_table(FILES)?, writing.open_multimap_table(KEYS)?);
        for names in names.chunks(1024) {
            let entries = parallel::filter_map(names, |name| Some(described(&folder.join(name), describe)));
            for (name, entry) in names.iter().map(|name| name.as_bytes()).zip(entries) {
                if let Some(old) = files.remove(name)? {
                    old.value().1.into_iter().try_for_each(|key| by_key.remove(key, name).map(drop))?;
                }
                if let Some((stamp, Entry { keys, summary })) = entry {
                    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
                    keys.iter().try_for_each(|key| by_key.insert(key, name).map(drop))?;
                    files.insert(name, (&stamp.to_bytes()[..], keys, summary.as_deref()))?;
                }
            }
        }
    }
    writing.commit()?;
    Ok(database.close()?)
}
