//! What a run has made in its worktree that no commit holds: files that git ignores, and whatever is in a submodule.
//!
//! The files on disk are walked, since git's own listings leave out what its settings hide. Git is only asked which of
//! them it can give back. What `project.prepare` and the check make is noted as they run, and is not the run's.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::{
    base::{
        error::{IoContext, Result},
        git::{self, Git, Worktree},
        store::{self, Stamp, Versioned},
    },
    fleet::task::build_files,
};

/// In a worktree's git folder, and so it goes with the worktree.
const BY_COMMANDS_FILE: &str = "oacp-made.json";

/// A folder with one of these files is a cache, a Python environment or CMake's build tree, whatever its name.
const CACHE_SIGNS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];
const CACHE_ENDINGS: [&str; 6] = [".pyc", ".o", ".class", ".tsbuildinfo", ".eslintcache", ".egg-info"];

/// The files that the project's commands have made, each as a digest of its path and its stamp.
#[derive(Default, Serialize, Deserialize)]
struct MadeByCommands {
    version: Versioned,
    files: BTreeSet<String>,
}

impl MadeByCommands {
    fn path(tree: &Path) -> Option<PathBuf> {
        Some(Worktree::at(tree)?.git_dir.join(BY_COMMANDS_FILE))
    }

    /// If the note is lost or damaged, more is kept and not less.
    fn of(tree: &Path) -> Self {
        Self::path(tree).and_then(|path| store::load(&path).ok()?).unwrap_or_default()
    }
}

/// All that is on disk in a worktree. Each path is from its root.
#[derive(Default)]
struct Contents {
    /// With a digest that changes whenever the file does.
    files: BTreeMap<PathBuf, String>,
    caches: Vec<PathBuf>,
}

fn is_cache(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    if CACHE_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
        return true;
    }
    let has_sign = || CACHE_SIGNS.iter().any(|sign| entry.path().join(sign).exists());
    let kind = entry.file_type();
    (!kind.is_file() && build_files::is_cache_folder(&name)) || (kind.is_dir() && has_sign())
}

fn digest_of(tree: &Path, path: &Path) -> Result<String> {
    let metadata = tree.join(path).symlink_metadata().cannot("read", &tree.join(path))?;
    Ok(store::sha256(format!("{path:?} {:?}", Stamp::from(&metadata)).as_bytes())[..16].into())
}

/// Those of these files that are as one of the project's commands has made them.
pub fn made_by_commands(tree: &Path, names: &[String]) -> Vec<String> {
    let made = MadeByCommands::of(tree);
    let is_made = |name: &&String| digest_of(tree, &git::path_of(name)).is_ok_and(|it| made.files.contains(&it));
    names.iter().filter(is_made).cloned().collect()
}

impl Contents {
    fn of(tree: &Path) -> Result<Self> {
        Self::walk(tree, |path| digest_of(tree, path))
    }

    fn walk(tree: &Path, digest_of: impl Fn(&Path) -> Result<String>) -> Result<Self> {
        let mut contents = Self::default();
        let mut walk = WalkDir::new(tree).min_depth(1).into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.map_err(io::Error::from).cannot("list all of", tree)?;
            let path = entry.path().strip_prefix(tree).unwrap_or(entry.path()).to_owned();
            let kind = entry.file_type();
            if is_cache(&entry) {
                if kind.is_dir() {
                    contents.caches.push(path);
                    walk.skip_current_dir();
                }
            } else if kind.is_file() || kind.is_symlink() {
                let digest = digest_of(&path)?;
                contents.files.insert(path, digest);
            }
        }
        Ok(contents)
    }
}

/// The folders that are plainly build caches, each from the tree's root.
pub fn caches_in(tree: &Path) -> Result<Vec<PathBuf>> {
    Ok(Contents::walk(tree, |_| Ok(String::new()))?.caches)
}

/// Runs one of the project's commands in a worktree, and notes the files that it makes. In one that `is_new`, no run
/// has been yet; in any other, a file that was there before stays the run's.
pub fn noting_what_is_made<T>(tree: &Path, is_new: bool, command: impl FnOnce() -> T) -> T {
    let mut made = MadeByCommands::of(tree);
    let before = if is_new { Ok(Contents::default()) } else { Contents::of(tree) };
    let outcome = command();
    // Without the note more is kept, so a failure here is no reason to stop.
    if let (Ok(before), Ok(after), Some(note)) = (before, Contents::of(tree), MadeByCommands::path(tree)) {
        let was_the_runs = |path: &Path| before.files.get(path).is_some_and(|digest| !made.files.contains(digest));
        let files = after.files.into_iter().filter(|(path, _)| !was_the_runs(path)).map(|(_, digest)| digest).collect();
        if made.files != files {
            made.files = files;
            let _ = store::save(&note, &made);
        }
    }
    outcome
}

/// What git can give back of a working tree and its submodules. Each path is from the outermost tree's root.
#[derive(Default)]
struct Committed {
    files: HashSet<PathBuf>,
    /// The submodules that are checked out.
    submodules: Vec<PathBuf>,
    /// Those that are not, and whose folders git therefore never looks into.
    empty_submodules: Vec<PathBuf>,
    has_overlooked: bool,
}

impl Committed {
    fn add(&mut self, root: &Path, inside: &Path) -> Result<()> {
        let git = Git::patient(&root.join(inside));
        let changed: HashSet<String> = git.changed_tracked_files()?.into_iter().collect();
        for entry in git.index_entries()? {
            let path = inside.join(git::path_of(&entry.name));
            self.has_overlooked |= !entry.is_watched;
            if !entry.is_submodule {
                if entry.is_watched && !changed.contains(&entry.name) {
                    self.files.insert(path);
                }
            } else if !root.join(&path).is_symlink() && Worktree::at(&root.join(&path)).is_some() {
                self.add(root, &path)?;
                self.submodules.push(path);
            } else {
                self.empty_submodules.push(path);
            }
        }
        self.files.insert(inside.join(".git"));
        Ok(())
    }
}

/// Each path is from the worktree's root.
#[derive(Default)]
pub struct Unsaved {
    pub files: Vec<PathBuf>,
    /// The folders that are plainly build caches, whose files are not among the others.
    pub caches: Vec<PathBuf>,
    /// The submodules that are checked out, whose repositories may hold commits of their own.
    pub submodules: Vec<PathBuf>,
    /// The submodules that are not checked out, and have some of the files in their folders.
    pub filled_submodules: Vec<PathBuf>,
    /// Git was told to overlook some of its files, or they are in conflict.
    pub has_overlooked: bool,
    /// The outermost folders that hold nothing of git's, and that a build fills: by their name, or since one of the
    /// project's commands has made a file there.
    build_folders: HashSet<PathBuf>,
}

/// The outermost folder around a file in which git has no file. `known` are those in which it has some.
fn untracked_folder_of<'a>(file: &'a Path, known: &HashSet<&Path>) -> Option<&'a Path> {
    file.ancestors().skip(1).take_while(|folder| !known.contains(folder)).last()
}

fn build_folders(contents: &Contents, committed: &Committed, made: &MadeByCommands) -> HashSet<PathBuf> {
    let known: HashSet<&Path> = committed.files.iter().flat_map(|file| file.ancestors().skip(1)).collect();
    let is_named =
        |folder: &Path| build_files::is_build_folder(&folder.file_name().unwrap_or_default().to_string_lossy());
    let mut folders = HashSet::new();
    for (file, digest) in &contents.files {
        if let Some(folder) = untracked_folder_of(file, &known)
            && (made.files.contains(digest) || is_named(folder))
        {
            folders.insert(folder);
        }
    }
    folders.into_iter().map(PathBuf::from).collect()
}

impl Unsaved {
    pub fn of(tree: &Path) -> Result<Self> {
        if !tree.try_exists().cannot("read", tree)? {
            return Ok(Self::default());
        }
        let mut committed = Committed::default();
        if Worktree::at(tree).is_some() {
            committed.add(tree, Path::new(""))?;
        }
        let made = MadeByCommands::of(tree);
        let contents = Contents::of(tree)?;
        let build_folders = build_folders(&contents, &committed, &made);
        let is_unsaved =
            |(path, digest): &(PathBuf, String)| !committed.files.contains(path) && !made.files.contains(digest);
        let files: Vec<PathBuf> = contents.files.into_iter().filter(is_unsaved).map(|(path, _)| path).collect();
        let mut filled_submodules = committed.empty_submodules;
        filled_submodules.retain(|folder| files.iter().any(|file| file.starts_with(folder)));
        Ok(Self {
            files,
            caches: contents.caches,
            submodules: committed.submodules,
            filled_submodules,
            has_overlooked: committed.has_overlooked,
            build_folders,
        })
    }

    /// A build may not notice that a part of its output is gone, so a warm worktree keeps all of it.
    pub fn is_build_output(&self, file: &Path) -> bool {
        file.ancestors().any(|folder| self.build_folders.contains(folder))
    }
}
