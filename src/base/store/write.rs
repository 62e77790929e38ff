//! A staged file is complete and synced under a hidden name, so that publishing it is one rename.

use std::{
    collections::BTreeMap,
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::process::{Pid, test_kill_process};
use tempfile::NamedTempFile;

use super::{
    changes::logged,
    owner,
    read::{Stamp, folder_of},
    system::{rename_new, start_sync, sync, unless_unsupported},
};
use crate::base::error::{IoContext, Result};

/// Followed by the writer's process id and a random part. No reader takes such a file for YAML.
const STAGED_PREFIX: &str = ".oacp-tmp-";
const SCRATCH_PREFIX: &str = ".oacp-scratch-";
/// Ample for a writer to lock the file that it has just created.
const TIME_TO_LOCK: Duration = Duration::from_secs(60);

/// Well under the usual limit of open files.
const AT_ONCE: usize = 200;

/// Who may use a new file, before the umask.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Shared,
    /// Private, unless its folder is shared with a group. Mail and logs are.
    Team,
    Private,
    Executable,
    PrivateExecutable,
}

impl Access {
    fn mode_in(self, folder: &Path) -> u32 {
        match self {
            Self::Shared => 0o666,
            Self::Team if owner::is_shared(folder) => 0o666,
            Self::Team | Self::Private => 0o600,
            Self::Executable => 0o777,
            Self::PrivateExecutable => 0o700,
        }
    }
}

/// Dropping it before it is published removes it.
pub struct Staged {
    file: NamedTempFile,
    target: PathBuf,
}

impl Staged {
    pub fn new(target: &Path, bytes: &[u8], access: Access) -> Result<Self> {
        Self::filled(target, access, |file| file.write_all(bytes).cannot("write", target))
    }

    /// The same bytes for each target. All are on their way to the disk before any is waited for.
    pub fn copies(targets: impl Iterator<Item = PathBuf>, bytes: &[u8]) -> Result<Vec<Self>> {
        let begin = |target: PathBuf| {
            Self::unsynced(&target, Access::Team, |file| file.write_all(bytes).cannot("write", &target))
                .inspect(|copy| start_sync(copy.file.as_file()))
        };
        let copies = targets.map(begin).collect::<Result<Vec<_>>>()?;
        copies.iter().try_for_each(|copy| sync(copy.file.as_file()).cannot("write", &copy.target))?;
        Ok(copies)
    }

    /// For content that is too large to hold in memory.
    pub fn filled(target: &Path, access: Access, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<Self> {
        let staged = Self::unsynced(target, access, fill)?;
        sync(staged.file.as_file()).cannot("write", target).map(|()| staged)
    }

    fn unsynced(target: &Path, access: Access, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<Self> {
        #[cfg(test)]
        crate::testing::survive()?;
        let folder = folder_of(target);
        let stage = || {
            logged(&folder.join(STAGED_PREFIX), || {
                tempfile::Builder::new()
                    .prefix(&format!("{STAGED_PREFIX}{}-", std::process::id()))
                    .permissions(Permissions::from_mode(access.mode_in(folder)))
                    .tempfile_in(folder)
            })
        };
        let mut file = match stage() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => create_dirs(folder).map(|()| stage())?,
            staged => staged,
        }
        .cannot("write in", folder)?;
        // The lock only tells `is_abandoned` that the writer is alive.
        let _ = fs2::FileExt::try_lock_exclusive(file.as_file());
        owner::adopt(file.path(), target, matches!(access, Access::Shared | Access::Team));
        fill(file.as_file_mut())?;

        Ok(Self { file, target: target.to_owned() })
    }

    /// Stages the next content of a file, which keeps its mode. A link stays a link.
    pub fn over(target: &Path, bytes: &[u8], access: Access) -> Result<Self> {
        let target =
            if target.is_symlink() { fs::canonicalize(target).cannot("follow", target)? } else { target.to_owned() };
        let existing = fs::metadata(&target).ok();
        let staged = Self::new(&target, bytes, if existing.is_some() { Access::Private } else { access })?;
        if let Some(existing) = existing {
            unless_unsupported(staged.file.as_file().set_permissions(existing.permissions()))
                .cannot("write", &target)?;
        }
        Ok(staged)
    }

    /// Gives the file its name unless that is taken, and returns whether it did.
    pub fn publish(mut self) -> Result<bool> {
        if self.name()? { self.sync_name().map(|()| true) } else { Ok(false) }
    }

    /// The first half of `publish`. Naming several files before syncing any lets the disk commit them together.
    pub fn name(&mut self) -> Result<bool> {
        let is_named =
            logged(&self.target, || rename_new(self.file.path(), &self.target)).cannot("create", &self.target)?;
        self.file.disable_cleanup(is_named);
        Ok(is_named)
    }

    pub fn sync_name(&self) -> Result<()> {
        sync_folder_of(&self.target)
    }

    pub fn replace(self) -> Result<()> {
        let target = self.target.clone();
        self.replace_unsynced()?;
        sync_folder_of(&target)
    }

    /// A power cut may bring the old file back.
    pub(super) fn replace_unsynced(self) -> Result<()> {
        logged(&self.target, || self.file.persist(&self.target)).cannot("replace", &self.target)?;
        Ok(())
    }
}

/// Writes a new file, and returns false if the name is taken.
pub fn create(path: &Path, bytes: &[u8], access: Access) -> Result<bool> {
    Staged::new(path, bytes, access)?.publish()
}

/// Writes each file whose name is free, in the order given. Many are synced at once where the system can do that.
pub fn create_all(files: &[(PathBuf, &str)]) -> Result<()> {
    for some in files.chunks(AT_ONCE) {
        let is_batch = cfg!(target_os = "linux") && some.len() > 8;
        let stage = |(path, text): &(PathBuf, &str)| {
            Staged::unsynced(path, Access::Team, |file| file.write_all(text.as_bytes()).cannot("write", path))
        };
        let mut staged = some.iter().map(stage).collect::<Result<Vec<_>>>()?;
        let folders: BTreeMap<_, _> = some.iter().enumerate().map(|(at, (path, _))| (folder_of(path), at)).collect();
        for (at, Staged { file, target }) in staged.iter().enumerate() {
            match is_batch {
                true if folders[folder_of(target)] != at => Ok(()),
                true => super::system::sync_all_beside(file.as_file()),
                false => sync(file.as_file()),
            }
            .cannot("write", target)?;
        }
        staged.iter_mut().try_for_each(|file| file.name().map(drop))?;
        folders.values().try_for_each(|at| sync_folder_of(&some[*at].0))?;
    }
    Ok(())
}

/// Puts on disk all that any program has written on this folder's file system. Git, a run and a check sync nothing by
/// themselves, and nobody knows every file that they wrote.
pub fn sync_file_system(folder: &Path) -> Result<()> {
    let opened = File::open(folder).cannot("sync", folder)?;
    unless_unsupported(super::system::sync_all_beside(&opened)).cannot("sync", folder)
}

/// Syncs a folder, and the files directly in it.
pub fn sync_files_in(folder: &Path) -> Result<()> {
    for file in super::read::list(folder)?.iter().filter(|file| !file.is_dir) {
        let path = file.path(folder);
        File::open(&path).and_then(|file| sync(&file)).cannot("sync", &path)?;
    }
    sync_folder_of(&folder.join("file"))
}

pub fn remove_folder(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        // Go's module cache, for one, makes its folders read-only.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            for inner in walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_dir())
            {
                let _ = fs::set_permissions(inner.path(), Permissions::from_mode(0o700));
            }
            fs::remove_dir_all(folder).cannot("remove", folder)
        }
        removed => removed.cannot("remove", folder),
    }
}

/// Like [`remove_folder`], but if it is cut short, the folder is either whole or gone from its name.
pub fn remove_folder_at_once(folder: &Path) -> Result<()> {
    let mut hidden = std::ffi::OsString::from(SCRATCH_PREFIX);
    hidden.push(folder.file_name().unwrap_or_default());
    let hidden = folder.with_file_name(hidden);
    remove_folder(&hidden)?;
    match fs::rename(folder, &hidden) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        renamed => renamed.cannot("remove", folder).and_then(|()| remove_folder(&hidden)),
    }
}

/// Removes the file `name` under `root`, and each folder between the two that is then empty.
pub fn remove_with_empty_folders(root: &Path, name: &Path) -> Result<()> {
    fs::remove_file(root.join(name)).cannot("remove", &root.join(name))?;
    for folder in name.ancestors().skip(1) {
        if folder == Path::new("") || fs::remove_dir(root.join(folder)).is_err() {
            break;
        }
    }
    Ok(())
}

/// Moves one of many files into a folder that may not exist yet. The caller then syncs the file system.
pub fn move_unsynced(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(folder_of(to)).cannot("create", folder_of(to))?;
    rename_unsynced(from, to)
}

pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    Staged::over(path, bytes, Access::Shared)?.replace()
}

/// For a change that may be lost: a power cut leaves the file whole, but perhaps as it was.
pub fn replace_lazily(path: &Path, bytes: &[u8]) -> Result<()> {
    Staged::over(path, bytes, Access::Shared)?.replace_unsynced()
}

/// Writes to a path that the user chose, which may be a device or a pipe.
pub fn write_output(path: &Path, bytes: &[u8]) -> Result<()> {
    create_dirs(folder_of(path))?;
    fs::write(path, bytes).cannot("write", path)
}

/// Adds a line to a log in one write, so that lines of several processes do not mix.
pub fn append_line(path: &Path, line: &str) -> Result<()> {
    create_dirs(folder_of(path))?;
    let is_new = !path.exists();
    File::options()
        .append(true)
        .create(true)
        .mode(Access::Team.mode_in(folder_of(path)))
        .open(path)
        .inspect(|_| {
            if is_new {
                owner::adopt(path, folder_of(path), true)
            }
        })
        .and_then(|mut log| log.write_all(format!("{line}\n").as_bytes()))
        .cannot("write", path)
}

/// Renames a file or folder unless the new name is taken, and returns whether it did.
pub fn move_new(from: &Path, to: &Path) -> Result<bool> {
    #[cfg(test)]
    crate::testing::survive()?;
    create_dirs(folder_of(to))?;
    match logged(to, || rename_new(from, to)).cannot("move", from)? {
        true => sync_folder_of(to).and_then(|()| sync_folder_of(from)).map(|()| true),
        false => Ok(false),
    }
}

/// Renames a file over any other. A power cut may undo it.
pub fn rename_unsynced(from: &Path, to: &Path) -> Result<()> {
    #[cfg(test)]
    crate::testing::survive()?;
    fs::rename(from, to).cannot("move", from)
}

pub fn create_link(target: &Path, path: &Path) -> Result<()> {
    create_dirs(folder_of(path))?;
    std::os::unix::fs::symlink(target, path).cannot("create the link", path)?;
    sync_folder_of(path)
}

/// True for the name of a staged file or a scratch folder.
pub fn is_temporary(name: &str) -> bool {
    name.starts_with(STAGED_PREFIX) || name.starts_with(SCRATCH_PREFIX)
}

/// A folder beside `path` that is removed when it is dropped.
pub fn scratch_beside(path: &Path) -> Result<tempfile::TempDir> {
    create_dirs(folder_of(path))?;
    tempfile::Builder::new().prefix(SCRATCH_PREFIX).tempdir_in(folder_of(path)).cannot("write in", folder_of(path))
}

/// Removes a file without syncing its folder, unless it has changed since `stamp` was taken.
/// `None` if it is gone.
pub fn remove_unchanged(path: &Path, stamp: Stamp) -> Result<Option<bool>> {
    match path.symlink_metadata() {
        Ok(now) if stamp == (&now).into() => fs::remove_file(path).cannot("remove", path).map(|()| Some(true)),
        other => Ok(other.ok().map(|_| false)),
    }
}

/// Removes a file, and returns false if it was already gone.
pub fn remove(path: &Path) -> Result<bool> {
    #[cfg(test)]
    crate::testing::survive()?;
    match logged(path, || fs::remove_file(path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => removed.cannot("remove", path).and_then(|()| sync_folder_of(path)).map(|()| true),
    }
}

/// Removes the links in a folder, and the folder unless it holds anything else.
pub fn remove_links_in(folder: &Path) -> Result<()> {
    for entry in folder.read_dir().cannot("list", folder)? {
        let path = entry.cannot("list", folder)?.path();
        if path.is_symlink() {
            fs::remove_file(&path).cannot("remove", &path)?;
        }
    }
    match fs::remove_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
        removed => removed.cannot("remove", folder),
    }
}

/// The bytes of a JSON file.
pub fn json(value: &impl serde::Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(value).expect("keys are text and paths are UTF-8");
    bytes.push(b'\n');
    bytes
}

pub fn create_dirs(folder: &Path) -> Result<()> {
    create_dirs_with(folder, 0o777)
}

pub fn create_private_dirs(folder: &Path) -> Result<()> {
    create_dirs_with(folder, 0o700)
}

/// Makes a folder that no other user can enter, unless it is in one that a group shares.
pub fn create_team_dir(folder: &Path) -> Result<()> {
    let parent = folder_of(folder);
    create_dirs(parent)?;
    if owner::is_shared(parent) { create_dirs(folder) } else { create_private_dirs(folder) }
}

/// Each new folder is synced into its parent, or a synced file inside it could still be lost.
fn create_dirs_with(folder: &Path, mode: u32) -> Result<()> {
    if !folder.is_dir() {
        create_dirs_with(folder_of(folder), mode)?;
        fs::DirBuilder::new().recursive(true).mode(mode).create(folder).cannot("create", folder)?;
        owner::adopt(folder, folder_of(folder), mode == 0o777);
        sync_folder_of(folder)?;
    }
    Ok(())
}

fn sync_folder_of(path: &Path) -> Result<()> {
    let folder = folder_of(path);
    File::open(folder).and_then(|folder| unless_unsupported(sync(&folder))).cannot("sync", folder)
}

/// True for a staged file whose writer is gone. Process ids are reused, so one that is in use
/// vouches only for a file that is too new to be locked yet.
pub fn is_abandoned(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let writer = name.strip_prefix(STAGED_PREFIX).and_then(|rest| Pid::from_raw(rest.split('-').next()?.parse().ok()?));
    let age = || path.metadata().ok()?.modified().ok()?.elapsed().ok();
    writer.is_some_and(|pid| test_kill_process(pid) == Err(rustix::io::Errno::SRCH) || age() > Some(TIME_TO_LOCK))
        && path.is_file()
        && File::open(path).is_ok_and(|file| fs2::FileExt::try_lock_exclusive(&file).is_ok())
}

/// A folder of the system's that goes when it is dropped.
pub fn scratch_folder() -> Result<tempfile::TempDir> {
    tempfile::tempdir().cannot("write in", &std::env::temp_dir())
}

/// A file that has no name.
pub fn scratch_file() -> std::io::Result<File> {
    tempfile::tempfile()
}

/// Copies one of many files, with its mode, into a folder that may not exist yet. The caller then syncs the file system.
pub fn copy_new_unsynced(source: &mut File, to: &Path) -> Result<()> {
    fs::create_dir_all(folder_of(to)).cannot("create", folder_of(to))?;
    let mode = source.metadata().cannot("copy to", to)?.permissions().mode() & 0o777;
    let mut copy = File::options().write(true).create_new(true).mode(mode).open(to).cannot("write", to)?;
    super::untrusted::copy_with_time(source, &mut copy).cannot("write", to)
}

/// For a copy that is thrown away. It has the time of its source.
pub fn copy_unsynced(from: &Path, to: &Path) -> Result<()> {
    let mut source = File::open(from).cannot("read", from)?;
    let mut copy = File::create(to).cannot("write", to)?;
    super::untrusted::copy_with_time(&mut source, &mut copy).cannot("copy", from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn publishing_never_replaces_and_leaves_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        assert!(create(&path, b"first", Access::Shared).unwrap());
        assert!(!create(&path, b"second", Access::Shared).unwrap());
        assert_eq!(fs::read(&path).unwrap(), b"first");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn replacing_keeps_the_mode_and_the_link() {
        let folder = tempfile::tempdir().unwrap();
        let (real, link) = (folder.path().join("real"), folder.path().join("link"));
        create(&real, b"old", Access::Private).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        replace(&link, b"new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&real).unwrap(), b"new");
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_live_writer_s_file_is_not_abandoned() {
        let folder = tempfile::tempdir().unwrap();
        let staged = Staged::new(&folder.path().join("a"), b"x", Access::Shared).unwrap();
        assert!(!is_abandoned(staged.file.path()));
        let dead = folder.path().join(format!("{STAGED_PREFIX}{}-x", i32::MAX));
        fs::write(&dead, "x").unwrap();
        assert!(is_abandoned(&dead));
    }

    #[test]
    fn an_old_file_is_abandoned_once_unlocked_though_its_process_id_is_in_use() {
        let folder = tempfile::tempdir().unwrap();
        let (file, path) = Staged::new(&folder.path().join("a"), b"x", Access::Shared).unwrap().file.into_parts();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        assert!(!is_abandoned(&path));
        fs2::FileExt::unlock(&file).unwrap();
        assert!(is_abandoned(&path));
    }
}
