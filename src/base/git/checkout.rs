//! A checkout follows its branch from one commit to another, unless that would touch anything that is not committed.

use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsString,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::{
    command::{Git, complaint_in},
    diff::ChangeKind,
    ids::CommitId,
    names::{listing_of, path_of},
    worktree::sync_tree,
};
use crate::base::{
    error::{IoContext, Result},
    store, text,
};

/// A full disk or a power cut ends a file at a multiple of this.
const BLOCK_BYTES: u64 = 512;
/// A larger file that seems cut short is left for a person to judge.
const MOST_COMPARED_BYTES: u64 = 64 << 20;

/// The files that a new one would replace: one of its name, one in its folder's place, or all in a folder of its name.
fn displaced_by(checkout: &Path, name: &Path) -> Vec<PathBuf> {
    let is_no_folder = |path: &&Path| checkout.join(path).symlink_metadata().is_ok_and(|file| !file.is_dir());
    let folders = name.ancestors().skip(1).filter(|path| *path != Path::new(""));
    let place = checkout.join(folders.filter(is_no_folder).last().unwrap_or(name));
    let entries = WalkDir::new(place).follow_root_links(false).into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files.filter_map(|file| Some(file.path().strip_prefix(checkout).ok()?.into())).collect()
}

impl Git {
    /// If this fails, the step after it says why.
    fn refresh_index(&self) {
        let _ = self.act(["update-index", "-q", "--refresh"]);
    }

    /// Git's complaint, if it cannot bring the files from one commit to another.
    fn try_update(&self, from: &CommitId, to: &CommitId) -> Result<Option<String>> {
        let trial = ["read-tree", "--dry-run", "-m", "-u", from, to];
        let trial = self.with("LC_ALL", "C").output(trial, Vec::new(), usize::MAX)?;
        Ok((trial.code() != Some(0)).then(|| complaint_in(&trial)))
    }

    /// The files that git ignores, and would overwrite without a word.
    fn ignored_in_the_way(&self, from: &CommitId, to: &CommitId) -> Result<BTreeSet<PathBuf>> {
        let changes = self.changes_between(from, to)?;
        let of_kind = |kind| changes.iter().filter(move |change| change.kind == kind).map(|it| path_of(&it.name));
        let deleted: HashSet<PathBuf> = of_kind(ChangeKind::Deleted).collect();
        let displaced = of_kind(ChangeKind::Added).flat_map(|name| displaced_by(self.folder(), &name));
        Ok(displaced.filter(|file| !deleted.contains(file)).collect())
    }

    /// What uncommitted work keeps this checkout from following, in words.
    pub fn obstacle_to_following(&self, from: &CommitId, to: &CommitId) -> Result<Option<String>> {
        let in_the_way = self.ignored_in_the_way(from, to)?;
        let mut complaint = self.try_update(from, to)?;
        if complaint.is_some() {
            // A file whose time has changed counts as changed until the index is refreshed, which looks at every file.
            self.refresh_index();
            complaint = self.try_update(from, to)?;
        }
        if let Some(complaint) = complaint {
            return Ok(complaint.rsplit("error: ").next().map(String::from));
        }
        if in_the_way.is_empty() {
            return Ok(None);
        }
        let first_files = in_the_way.iter().take(12).map(|file| file.display());
        Ok(Some(format!("{} would be overwritten", text::list(first_files))))
    }

    /// Whether a file is as a commit has it, or as a write of that which was cut short would leave it.
    fn is_written_from(&self, commit: &CommitId, name: &Path) -> Result<bool> {
        let path = self.folder().join(name);
        let Ok(file) = path.symlink_metadata() else { return Ok(false) };
        let mut object = OsString::from(format!("{commit}:"));
        object.push(name);
        if file.is_symlink() {
            let target = path.read_link().cannot("read", &path)?;
            let (blob, _) = self.start_of(["cat-file".as_ref(), "blob".as_ref(), &*object], 1 << 16)?;
            return Ok(blob == target.as_os_str().as_encoded_bytes());
        }
        if !file.is_file() {
            return Ok(false);
        }
        if self.run(["hash-object".as_ref(), "--".as_ref(), name])? == self.run(["rev-parse".as_ref(), &*object])? {
            return Ok(true);
        }
        if !file.len().is_multiple_of(BLOCK_BYTES) || file.len() > MOST_COMPARED_BYTES {
            return Ok(false);
        }
        let (start, _) = self.start_of(["cat-file".as_ref(), "--filters".as_ref(), &*object], file.len() as usize)?;
        Ok(start == store::require_up_to(&path, MOST_COMPARED_BYTES)?.bytes)
    }

    /// Removes the files that an earlier try wrote, which git would now take for a person's changes.
    fn clear_earlier_try(&self, written: &[String], commit: &CommitId) -> Result<()> {
        let tracked: HashSet<String> = self.tracked_files()?.into_iter().collect();
        let modified: HashSet<String> = self.list(["diff-files", "--name-only", "-z"])?.into_iter().collect();
        for name in written {
            let is_as_in_index = tracked.contains(name) && !modified.contains(name);
            if !is_as_in_index && self.is_written_from(commit, &path_of(name))? {
                store::remove_with_empty_folders(self.folder(), &path_of(name))?;
            }
        }
        Ok(())
    }

    /// Writes those of these files that the index has and the checkout lacks.
    fn restore_missing(&self, written: &[String]) -> Result<()> {
        let missing: HashSet<String> = self.list(["ls-files", "--deleted", "-z"])?.into_iter().collect();
        let names = written.iter().filter(|name| missing.contains(*name));
        self.feed(["checkout-index", "--index", "-z", "--stdin"], listing_of(names)).map(drop)
    }

    /// Brings the files along, if the checkout's branch is now at `to`. `was_tried` if an earlier command may have got
    /// part of the way.
    pub fn follow(&self, from: &CommitId, to: &CommitId, was_tried: bool) -> Result<()> {
        if self.head()?.as_ref() != Some(to) {
            return Ok(());
        }
        let update = ["read-tree", "-m", "-u", from, to];
        if was_tried {
            self.refresh_index();
            let changes = self.changes_between(from, to)?.into_iter();
            let written: Vec<String> = changes.filter(|it| it.kind != ChangeKind::Deleted).map(|it| it.name).collect();
            self.clear_earlier_try(&written, to)?;
            self.act(update)?;
            self.restore_missing(&written)?;
        } else if let Err(first_error) = self.act(update) {
            // A file's time may have changed since the trial.
            self.refresh_index();
            if self.act(update).is_err() {
                // The second try may only have met what the first had written, so the first error names the cause.
                return Err(first_error);
            }
        }
        sync_tree(self.folder())
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::{super::files::NewCommit, *};

    #[test]
    fn a_file_that_was_only_touched_is_no_obstacle_and_follows() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        let git = Git::at(folder.path());
        git.init().unwrap();
        let git = git.as_committer("test");
        let [from, to] = ["old", "new"].map(|text| {
            std::fs::write(&path, text).unwrap();
            git.stage_and_commit(&NewCommit { names: &["a".into()], message: text, amends: false }).unwrap();
            git.head().unwrap().unwrap()
        });
        git.act(["read-tree", "--reset", "-u", &from]).unwrap();
        let touch = |seconds| {
            let time = UNIX_EPOCH + std::time::Duration::from_secs(seconds);
            std::fs::File::open(&path).unwrap().set_modified(time).unwrap();
        };

        std::fs::write(&path, "mine").unwrap();
        assert!(git.obstacle_to_following(&from, &to).unwrap().is_some());
        assert!(git.follow(&from, &to, false).is_err());
        assert_eq!(std::fs::read(&path).unwrap(), b"mine");

        std::fs::write(&path, "old").unwrap();
        touch(1000);
        assert_eq!(git.obstacle_to_following(&from, &to).unwrap(), None);
        touch(2000);
        git.follow(&from, &to, false).unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"new");
    }
}
