//! A lock is an exclusive `flock`, which oacp-cli's `fcntl.flock` respects. It ends when it is
//! dropped or its process dies.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::{
    changes::logged,
    owner,
    read::folder_of,
    write::{Access, create, create_dirs},
};
use crate::error::{IoContext, Result};

#[must_use]
pub struct Lock(File);

impl Drop for Lock {
    /// Closing is not enough: a child that another thread is starting has a copy of the file until it runs its program.
    fn drop(&mut self) {
        let _ = fs2::FileExt::unlock(&self.0);
    }
}

impl Lock {
    /// Locks `<path>.lock`. The file itself will not do, since replacing it changes its inode;
    /// for the same reason a lock file is never removed.
    pub fn beside(path: &Path) -> Result<Self> {
        Self::file(&path.with_added_extension("lock"))
    }

    pub fn file(path: &Path) -> Result<Self> {
        Self::hold(Ok(Self::open(path)?), path)
    }

    /// `None` if another process holds it.
    pub fn if_free(path: &Path) -> Result<Option<Self>> {
        let file = Self::open(path)?;
        Ok(fs2::FileExt::try_lock_exclusive(&file).is_ok().then(|| Self(file)))
    }

    fn open(path: &Path) -> Result<File> {
        let open = |create| File::options().read(true).write(true).create(create).truncate(false).open(path);
        let file = match open(false) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => create_dirs(folder_of(path))
                .map(|()| logged(path, || open(true)).inspect(|_| owner::adopt(path, folder_of(path), true)))?,
            // Another user made it. Only NFS needs a file to be open for writing to lock it.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => File::open(path).or(Err(error)),
            opened => opened,
        };
        file.cannot("lock", path)
    }

    pub fn folder(path: &Path) -> Result<Self> {
        create_dirs(path)?;
        Self::hold(File::open(path), path)
    }

    /// A folder's lock, beside other readers. `None` where it cannot be had.
    pub(super) fn shared(folder: &Path) -> Option<Self> {
        File::open(folder).ok().filter(|folder| fs2::FileExt::lock_shared(folder).is_ok()).map(Self)
    }

    pub(super) fn exclusive_if_free(folder: &Path) -> Option<Self> {
        File::open(folder).ok().filter(|folder| fs2::FileExt::try_lock_exclusive(folder).is_ok()).map(Self)
    }

    fn hold(file: io::Result<File>, path: &Path) -> Result<Self> {
        file.and_then(|file| fs2::FileExt::lock_exclusive(&file).map(|()| Self(file))).cannot("lock", path)
    }
}

/// Hands out rising numbers. It is rewritten in place and not synced, so each caller gives a
/// floor that keeps the numbers rising if the file is lost.
pub struct Counter(pub PathBuf);

#[derive(serde::Deserialize)]
struct Stored {
    last: u64,
}

impl Counter {
    pub fn next(&self, floor: u64) -> Result<u64> {
        self.take(floor, 1)
    }

    /// The first of this many.
    pub fn take(&self, floor: u64, count: u64) -> Result<u64> {
        let line = |last: u64| format!("{:63}\n", format!(r#"{{"version": 1, "last": {last}}}"#));
        if !self.0.exists() {
            create(&self.0, line(0).as_bytes(), Access::Shared)?;
        }
        let Lock(file) = &Lock::file(&self.0)?;
        let mut bytes = [b' '; 64];
        file.read_at(&mut bytes, 0).cannot("read", &self.0)?;
        let next =
            serde_json::from_slice(&bytes).map_or(floor, |stored: Stored| floor.max(stored.last.saturating_add(1)));
        let line = line(next.saturating_add(count.max(1) - 1));
        file.write_all_at(line.as_bytes(), 0).or_else(|_| super::write::replace(&self.0, line.as_bytes()))?;
        Ok(next)
    }
}

#[cfg(test)]
mod tests {
    use super::Lock;

    #[test]
    fn a_dropped_lock_is_free_though_a_child_still_has_its_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let lock = Lock::file(&path).unwrap();
        let _inherited = lock.0.try_clone().unwrap();
        assert!(Lock::if_free(&path).unwrap().is_none());
        drop(lock);
        assert!(Lock::if_free(&path).unwrap().is_some());
    }
}
