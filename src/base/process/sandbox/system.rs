//! What every sandbox may read of the system.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use walkdir::WalkDir;

use super::table::{Right, Table};
use crate::base::store;

/// The first argument of the hidden command with which a confined process starts.
pub const ENTRY_WORD: &str = "__enter";

const FOLDERS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /nix/store /nix/var/nix/profiles \
    /run/current-system /snap /etc/resolv.conf /etc/localtime /System /Library/Developer /Library/Frameworks /Library/Java \
    /Applications/Xcode.app /private/var/db/timezone /private/var/select";

/// What only its owner or its group may read under `/etc`. Root, even with no capability, is that owner.
fn private_settings() -> Vec<PathBuf> {
    let mut private = Vec::new();
    let mut walk = WalkDir::new("/etc").max_depth(4).into_iter();
    while let Some(entry) = walk.next() {
        let Some(entry) = entry.ok().filter(|entry| !entry.path_is_symlink()) else { continue };
        let Ok(file) = entry.path().symlink_metadata() else { continue };
        if file.mode() & 0o004 != 0 {
            continue;
        }
        if file.is_dir() {
            walk.skip_current_dir();
        }
        let is_within_reach = rustix::fs::access(entry.path(), rustix::fs::Access::READ_OK).is_ok();
        if is_within_reach && (file.is_dir() || file.len() > 0) {
            private.push(entry.into_path());
        }
    }
    private
}

static SYSTEM: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    for folder in FOLDERS.split_whitespace() {
        table.show(folder.as_ref());
    }
    for path in private_settings() {
        table.set(&path, Right::Hidden);
    }
    table
});

pub fn table() -> Table {
    SYSTEM.clone()
}

/// The real path of this program, as it was when it was first asked for. An upgrade may replace the file later.
pub fn own_program() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| store::resolve(&std::env::current_exe().unwrap_or_default()));
    &PROGRAM
}
