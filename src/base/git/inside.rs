//! Git on the files of a run's tree, and bringing out the objects that it makes there.

use std::{collections::BTreeSet, fs::File, path::Path};

use tempfile::TempDir;

use super::{ahead::Ahead, command::Git, ids::CommitId, names::listing_of, packs, run_tree::RunTree, sole_use};
use crate::base::{
    error::{IoContext, Result, fail},
    process::sandbox::Right,
    store::{self, Access, Staged, Untrusted},
    text,
};

pub(super) const PACK: [&str; 5] = ["pack-objects", "--quiet", "--revs", "--local", "--stdout"];

/// Git in the sandbox.
pub(super) struct Inside {
    pub git: Git,
    pub tree: RunTree,
    /// It may write here, and this goes when it is dropped.
    scratch: TempDir,
}

/// The input of [`PACK`].
pub(super) fn wanted_in_pack(object: &str, known: &CommitId) -> String {
    format!("{object}\n^{known}\n^{known}^{{tree}}\n")
}

/// A value as a file of git's settings holds it.
pub(super) fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

/// Copies a file that was written inside to its place outside.
pub(super) fn keep(mut source: File, target: &Path) -> Result<()> {
    let copy = |file: &mut File| store::copy_with_time(&mut source, file).cannot("write", target);
    Staged::filled(target, Access::Shared, copy)?.replace()
}

impl RunTree {
    /// It sees only the history, in the owner's repository.
    pub(super) fn outside(&self) -> Git {
        Git::patient(&self.root).without_hooks()
    }

    pub(super) fn owners_head(&self) -> Result<CommitId> {
        self.outside().head()?.ok_or_else(|| fail!("{} has no commit checked out", self.root.display()))
    }

    /// Fills a folder with a repository that borrows the objects of one of the owner's, and has no remote, hook or branch.
    pub(super) fn write_repository(&self, git_dir: &Path, common_dir: &Path, head: &str) -> Result<()> {
        let folder = Untrusted(git_dir);
        let included = quoted(&self.settings_file().to_string_lossy());
        let format = &self.record.object_format;
        let config = format!(
            "[core]\n\trepositoryformatversion = 1\n\tbare = false\n\tlogAllRefUpdates = true\n\tsplitIndex = false\n\
             [extensions]\n\tobjectFormat = {format}\n[include]\n\tpath = {included}\n"
        );
        folder.write("config", config)?;
        folder.make_folder("refs")?;
        let objects = common_dir.join("objects");
        folder.write(
            "objects/info/alternates",
            [store::resolve(&objects).as_os_str().as_encoded_bytes(), b"\n"].concat(),
        )?;
        if let Ok(mut shallow) = File::open(common_dir.join("shallow")) {
            folder.copy_in(&mut shallow, "shallow")?;
        }
        folder.write("HEAD", format!("{head}\n"))
    }

    /// The same for the tree's own repository, with the owner's index of the tree.
    pub(super) fn fill_git_dir(&self, git_dir: &Path, head: &str) -> Result<()> {
        self.write_repository(git_dir, &self.record.common_dir, head)?;
        self.parts_of_index()?.iter().try_for_each(|part| self.copy_part_of_index(git_dir, part))
    }

    /// Those of these files that a commit's attributes put under a filter of the owner's.
    fn filtered_in(&self, commit: &str, names: &[String]) -> Result<Vec<String>> {
        let scratch = store::scratch_folder()?;
        let git = self.outside().with("GIT_INDEX_FILE", scratch.path().join("index").to_string_lossy());
        git.act(["read-tree", commit])?;
        let listed = git.feed(["check-attr", "--cached", "--stdin", "-z", "filter"], listing_of(names))?;
        let fields: Vec<&str> = listed.split('\0').collect();
        let is_filtered = |[_, _, filter]: &&[&str; 3]| self.record.filters.iter().any(|name| name == filter);
        Ok(fields.as_chunks().0.iter().filter(is_filtered).map(|[name, ..]| (*name).into()).collect())
    }

    /// A filter such as git-crypt's does not run inside, so a file that is committed under one would be plain text. It goes by
    /// the attributes of the base branch, which no run can change, and by those of the work, which may name more files.
    pub(super) fn refusal_of_filtered(&self, names: &[String], work: &CommitId) -> Result<Option<String>> {
        if self.record.filters.is_empty() {
            return Ok(None);
        }
        let mut filtered = BTreeSet::from_iter(self.filtered_in(&self.record.base.reference(), names)?);
        filtered.extend(self.filtered_in(work, names)?);
        if filtered.is_empty() {
            return Ok(None);
        }
        Ok(Some(format!(
            "No commit of a run may change {}: the owner's git passes that through a filter, which does not run here. Undo that \
             change, in the commits too, and leave it to a person.",
            text::list(filtered.iter().take(8))
        )))
    }

    /// The files of the owner's index of the tree. A person's git may have split it. Git inside reads all parts, and writes it whole.
    pub(super) fn parts_of_index(&self) -> Result<Vec<String>> {
        let names = store::list(&self.record.git_dir)?.into_iter().map(|file| file.name);
        Ok(names.filter(|name| name.starts_with("sharedindex.")).chain(["index".into()]).collect())
    }

    pub(super) fn copy_part_of_index(&self, git_dir: &Path, part: &str) -> Result<()> {
        match Untrusted(&self.record.git_dir).open(part)? {
            Some(mut file) => Untrusted(git_dir).copy_in(&mut file, part),
            None => Ok(()),
        }
    }
}

impl Inside {
    /// For a repository that lies in the tree, whose folder is that of `git`.
    pub fn of_nested(git: &Git, tree: RunTree, right: Right) -> Result<Self> {
        let ahead = if right == Right::Read { tree.take_ahead() } else { None };
        let (git, scratch) = match ahead {
            Some(Ahead { confinement, standby, scratch, .. }) => (git.inside(confinement, Some(standby)), scratch),
            None => {
                let scratch = store::scratch_beside(&tree.own_git_dir())?;
                (git.inside(tree.confinement_of_git(right, Some(scratch.path())), None), scratch)
            }
        };
        Ok(Self { git: git.with("TMPDIR", scratch.path().to_string_lossy()), tree, scratch })
    }

    fn with_git_dir(mut self, git_dir: &Path) -> Self {
        let root = &self.tree.root;
        self.git = self
            .git
            .in_folder(root)
            .with("GIT_DIR", git_dir.to_string_lossy())
            .with("GIT_WORK_TREE", root.to_string_lossy());
        self
    }

    /// With the git folder of the tree's runs, and so under their settings.
    pub fn as_a_run(git: &Git, tree: RunTree, right: Right) -> Result<Self> {
        let git_dir = tree.own_git_dir();
        Ok(Self::of_nested(git, tree, right)?.with_git_dir(&git_dir))
    }

    /// With a new git folder that has the owner's `HEAD` and index of the tree. So no run can change what it reports.
    pub fn as_the_owner(git: &Git, tree: RunTree, right: Right) -> Result<Self> {
        let head = tree.owners_head()?;
        let inside = Self::of_nested(&git.with_settings(&["core.fsync=none"]), tree, right)?;
        let git_dir = inside.scratch.path().to_owned();
        inside.tree.fill_git_dir(&git_dir, &head)?;
        Ok(inside.with_git_dir(&git_dir))
    }

    /// For [`Inside::as_the_owner`], this is its git folder.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Makes the index of [`Inside::as_the_owner`] the owner's.
    pub fn keep_index(&self) -> Result<()> {
        let index = Untrusted(self.scratch.path()).open("index")?;
        keep(
            index.ok_or_else(|| fail!("git has written no index in the sandbox"))?,
            &self.tree.record.git_dir.join("index"),
        )
    }

    /// Writes a bundle of these commits, unless there are none.
    pub fn bundle(&self, commits: &[&str], target: &Path) -> Result<()> {
        if self.git.run(["rev-list", "--max-count=1"].iter().chain(commits))?.is_empty() {
            return Ok(());
        }
        keep(self.git.print_file(["bundle", "create", "--quiet", "-"].iter().chain(commits), "")?, target)
    }

    /// Gives the owner's repository an object and all that it needs, but for what `known` has.
    pub fn bring_out(&self, object: &str, known: &CommitId, outside: &Git) -> Result<()> {
        let pack = self.git.print_file(PACK, wanted_in_pack(object, known))?;
        outside.take_in(pack, object, known)
    }
}

impl Git {
    /// The owner's git checks each object, since whatever wrote the pack may be a run's. A bundle would not do: git has been
    /// seen to fetch a bad tree from one.
    pub(super) fn take_in(&self, pack: File, object: &str, known: &CommitId) -> Result<()> {
        let metadata = pack.metadata().map_err(|error| fail!("cannot read git's pack: {error}"))?;
        self.feed_file(packs::taking_in(metadata.len()), pack)?;
        self.act(["rev-list", "--quiet", "--objects", object, "--not", known, "--"])
    }

    /// `None` unless this is the root of a run's tree.
    pub(super) fn on_a_runs_files(&self, right: Right) -> Result<Option<Inside>> {
        if self.is_inside() {
            return Ok(None);
        }
        RunTree::at(self.folder())?.map(|tree| Inside::as_the_owner(self, tree, right)).transpose()
    }

    /// For a command that reads the working tree's files.
    pub(super) fn reading_files<T>(&self, command: impl FnOnce(&Git) -> Result<T>) -> Result<T> {
        match self.on_a_runs_files(Right::Read)? {
            Some(inside) => command(&inside.git),
            None => command(self),
        }
    }

    /// For a command that changes them, or the index.
    pub(super) fn changing_files(&self, command: impl FnOnce(&Git) -> Result<()>) -> Result<()> {
        let Some(inside) = self.on_a_runs_files(Right::Write)? else { return command(self) };
        sole_use::forget_status();
        command(&inside.git)?;
        inside.keep_index()
    }
}
