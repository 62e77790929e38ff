//! Folders in which a run can write. It may have left a link anywhere below their root, so none is followed.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read, Write},
    os::fd::OwnedFd,
    path::Path,
};

use rustix::{
    fs::{AtFlags, CWD, Mode, OFlags, mkdirat, openat, renameat, unlinkat},
    io::Errno,
};

use super::system::{sync, unless_unsupported};
use crate::base::error::{IoContext, Result, fail};

const A_FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// A folder whose own path no run can change.
#[derive(Clone, Copy)]
pub struct Untrusted<'a>(pub &'a Path);

fn parts_of(name: &Path) -> io::Result<(Vec<&OsStr>, &OsStr)> {
    let mut parts: Vec<&OsStr> = name.iter().collect();
    let leads_out = name.is_absolute() || parts.iter().any(|part| *part == "..");
    match parts.pop() {
        Some(last) if !leads_out => Ok((parts, last)),
        _ => Err(io::ErrorKind::InvalidFilename.into()),
    }
}

impl Untrusted<'_> {
    fn folder_at(self, parts: &[&OsStr]) -> io::Result<OwnedFd> {
        let mut folder = openat(CWD, self.0, A_FOLDER, Mode::empty())?;
        for part in parts {
            folder = openat(&folder, *part, A_FOLDER, Mode::empty())?;
        }
        Ok(folder)
    }

    /// Removes a file or a link.
    pub fn remove(self, name: &Path) -> Result<()> {
        let unlink = || -> io::Result<()> {
            let (folders, last) = parts_of(name)?;
            Ok(unlinkat(self.folder_at(&folders)?, last, AtFlags::empty())?)
        };
        unlink().cannot("remove", &self.0.join(name))
    }

    fn try_open(self, name: &Path) -> io::Result<File> {
        let (folders, last) = parts_of(name)?;
        let folder = self.folder_at(&folders)?;
        // A pipe would otherwise wait for its writer.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(openat(&folder, last, flags, Mode::empty())?.into())
    }

    /// `None` unless a regular file is there.
    pub fn open(self, name: impl AsRef<Path>) -> Result<Option<File>> {
        let path = self.0.join(&name);
        let is_absent =
            |error: &io::Error| matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP));
        match self.try_open(name.as_ref()) {
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => Err(error).cannot("read", &path),
            Ok(file) => Ok(file.metadata().cannot("read", &path)?.is_file().then_some(file)),
        }
    }

    pub fn read(self, name: impl AsRef<Path>, most_bytes: u64) -> Result<Option<String>> {
        let path = self.0.join(&name);
        let Some(file) = self.open(name)? else { return Ok(None) };
        let mut bytes = Vec::new();
        file.take(most_bytes + 1).read_to_end(&mut bytes).cannot("read", &path)?;
        if bytes.len() as u64 > most_bytes {
            return Err(fail!("it is larger than {most_bytes} bytes").in_file(&path));
        }
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn made_folder(self, parts: &[&OsStr]) -> io::Result<OwnedFd> {
        let mut folder = openat(CWD, self.0, A_FOLDER, Mode::empty())?;
        for part in parts {
            match mkdirat(&folder, *part, Mode::RWXU) {
                Ok(()) | Err(Errno::EXIST) => folder = openat(&folder, *part, A_FOLDER, Mode::empty())?,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(folder)
    }

    fn try_fill(self, name: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let (folders, last) = parts_of(name)?;
        let folder = self.made_folder(&folders)?;
        let staged = format!(".oacp-tmp-{}-{:x}", std::process::id(), rand::random::<u64>());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(openat(&folder, &staged, flags, Mode::RUSR | Mode::WUSR)?);
        let written = fill(&mut file).and_then(|()| Ok(renameat(&folder, &staged, &folder, last)?));
        if written.is_err() {
            let _ = unlinkat(&folder, &staged, AtFlags::empty());
        }
        written
    }

    /// Replaces a file at once, and makes its folders. Nothing is synced.
    pub fn write(self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.try_fill(name.as_ref(), |file| file.write_all(bytes.as_ref())).cannot("write", &self.0.join(name))
    }

    /// The copy has the time of its source, by which git tells whether an index can be trusted.
    pub fn copy_in(self, source: &mut File, name: impl AsRef<Path>) -> Result<()> {
        self.try_fill(name.as_ref(), |file| copy_with_time(source, file)).cannot("write", &self.0.join(name))
    }

    /// Puts a file on disk, if it is there, with each folder on the way to it.
    pub fn sync(self, name: impl AsRef<Path>) -> Result<()> {
        let Some(file) = self.open(&name)? else { return Ok(()) };
        let sync_all = || -> io::Result<()> {
            sync(&file)?;
            let (folders, _) = parts_of(name.as_ref())?;
            for depth in 0..=folders.len() {
                unless_unsupported(sync(&self.folder_at(&folders[..depth])?.into()))?;
            }
            Ok(())
        };
        sync_all().cannot("sync", &self.0.join(&name))
    }

    pub fn make_folder(self, name: impl AsRef<Path>) -> Result<()> {
        let parts: Vec<&OsStr> = name.as_ref().iter().collect();
        self.made_folder(&parts).map(drop).cannot("create", &self.0.join(name))
    }
}

pub fn copy_with_time(source: &mut File, copy: &mut File) -> io::Result<()> {
    io::copy(source, copy)?;
    copy.set_modified(source.metadata()?.modified()?)
}

/// For a folder that goes with the command which it serves.
pub fn create_unsynced_dirs(folder: &Path) -> Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).cannot("create", folder)
}

pub fn create_unsynced_link(target: &Path, path: &Path) -> Result<()> {
    create_unsynced_dirs(path.parent().unwrap_or(path))?;
    std::os::unix::fs::symlink(target, path).cannot("create the link", path)
}

pub fn replace_unsynced_link(target: &Path, path: &Path) -> Result<()> {
    let staged = path.with_file_name(format!(".oacp-tmp-{}-{:x}", std::process::id(), rand::random::<u64>()));
    create_unsynced_link(target, &staged)?;
    fs::rename(&staged, path).cannot("replace", path)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_link_is_followed_to_read_or_to_write() {
        let (inside, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let secret = outside.path().join("secret");
        fs::write(&secret, "kept").unwrap();
        symlink(outside.path(), inside.path().join("folder")).unwrap();
        symlink(&secret, inside.path().join("file")).unwrap();
        let folder = Untrusted(inside.path());
        assert_eq!(folder.read("folder/secret", 100).unwrap(), None);
        assert_eq!(folder.read("file", 100).unwrap(), None);
        assert!(folder.write("folder/secret", "new").is_err());
        assert!(folder.write("../escaped", "new").is_err());
        folder.write("file", "new").unwrap();
        assert_eq!(folder.read("file", 100).unwrap().as_deref(), Some("new"));
        assert_eq!(fs::read_to_string(secret).unwrap(), "kept");
    }
}
