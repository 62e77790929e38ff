//! The files of a working tree and of its index, and committing them. Each name is from the tree's root.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    command::Git,
    ids::{Branch, CommitId, Head, Revision, TreeId},
    inside::Inside,
    names::{fields_of, listing_of, path_of},
    run_tree::RunTree,
    script::Script,
    worktree::Worktree,
};
use crate::base::{
    error::{Result, fail},
    process::sandbox::Right,
    store,
};

/// Git's mode for a folder that is a repository of its own.
pub(super) const GITLINK: &str = "160000";
pub(super) const WHOLE_STATUS: [&str; 2] = ["--untracked-files=all", "--ignored=matching"];
const STAGE: [&str; 6] = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileState {
    Changed,
    Untracked,
    Ignored,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IgnoredFiles {
    LeftOut,
    /// Each file or folder that a pattern matches is listed, but not what is in such a folder.
    Listed,
}

pub struct UncommittedFile {
    /// That of a folder ends in a slash.
    pub name: String,
    pub state: FileState,
}

pub struct IndexEntry {
    pub name: String,
    pub is_submodule: bool,
    /// Git was not told to overlook its changes.
    pub is_watched: bool,
    /// Its conflict has not been marked as resolved.
    pub is_unmerged: bool,
}

/// A commit of these files as they are now, and of all that is staged.
pub struct NewCommit<'a> {
    pub names: &'a [String],
    /// It is kept exactly.
    pub message: &'a str,
    /// It joins the last commit.
    pub amends: bool,
}

impl NewCommit<'_> {
    /// The script's input must list its files.
    pub(super) fn add_to(&self, script: &mut Script) {
        let mut commit = vec!["commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--cleanup=verbatim"];
        if self.amends {
            commit.push("--amend");
        }
        commit.extend(["--message", self.message]);
        script.add(&STAGE);
        script.add(&commit);
    }
}

pub(super) fn status_with<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [&["--no-optional-locks", "status", "--porcelain=v2", "-z", "--no-renames"], flags].concat()
}

impl Git {
    pub fn init(&self) -> Result<()> {
        self.act(["init", "--quiet"])
    }

    pub fn root_of_tree(&self) -> Result<PathBuf> {
        if let Some(tree) = RunTree::at(self.folder())? {
            return Ok(tree.root);
        }
        self.run(["rev-parse", "--show-toplevel"]).map(PathBuf::from)
    }

    /// Git calls a file changed if it would now store it in another way, as after a new rule for line ends. These are the
    /// ones among `modified` that have the very bytes of their object.
    fn seeming_changes(&self, modified: &[(String, &str)]) -> Result<HashSet<String>> {
        let path = |name: &String| self.folder().join(path_of(name));
        let has_rules = |name: &String| path(name).ancestors().skip(1).any(|it| it.join(".gitattributes").exists());
        let is_plain = |name: &String| path(name).symlink_metadata().is_ok_and(|file| file.is_file());
        let doubtful: Vec<_> = modified.iter().filter(|(name, _)| has_rules(name) && is_plain(name)).collect();
        if doubtful.is_empty() {
            return Ok(HashSet::new());
        }
        let ids = self.blob_ids(&doubtful.iter().map(|(name, _)| path(name)).collect::<Vec<_>>())?;
        let same = doubtful.into_iter().zip(ids).filter(|((_, object), id)| object == id);
        Ok(same.map(|((name, _), _)| name.clone()).collect())
    }

    fn status_lines(&self, flags: &[&str]) -> Result<Vec<String>> {
        let ask = || self.reading_files(|git| git.list(status_with(flags)));
        match RunTree::at(self.folder())? {
            Some(tree) if flags == WHOLE_STATUS && !self.is_inside() => tree.status_or(ask),
            _ => ask(),
        }
    }

    fn status(&self, flags: &[&str]) -> Result<Vec<UncommittedFile>> {
        let lines = self.status_lines(flags)?;
        let mut files = Vec::new();
        let mut modified = Vec::new();
        for line in &lines {
            let (columns, state) = match line.chars().next() {
                Some('1') => (9, FileState::Changed),
                Some('u') => (11, FileState::Changed),
                Some('?') => (2, FileState::Untracked),
                Some('!') => (2, FileState::Ignored),
                _ => continue,
            };
            let fields: Vec<&str> = line.splitn(columns, ' ').collect();
            if let ["1", ".M", _, _, staged_mode, mode, _, object, name] = fields[..]
                && staged_mode == mode
            {
                modified.push((name.to_owned(), object));
            }
            files.extend(fields.last().map(|name| UncommittedFile { name: (*name).into(), state }));
        }
        let seeming = self.seeming_changes(&modified)?;
        files.retain(|file| !seeming.contains(&file.name));
        Ok(files)
    }

    /// The files that differ from `HEAD`.
    pub fn uncommitted_files(&self, ignored: IgnoredFiles) -> Result<Vec<UncommittedFile>> {
        match ignored {
            IgnoredFiles::LeftOut => self.status(&["--untracked-files=all"]),
            IgnoredFiles::Listed => self.status(&WHOLE_STATUS),
        }
    }

    /// Those of them that git tracks, without any submodule.
    pub fn changed_tracked_files(&self) -> Result<Vec<String>> {
        let has_submodules = self.folder().join(".gitmodules").exists();
        let flags = if has_submodules { ["--untracked-files=no", "--ignore-submodules=all"] } else { WHOLE_STATUS };
        let files = self.status(&flags)?.into_iter().filter(|file| file.state == FileState::Changed);
        Ok(files.map(|file| file.name).collect())
    }

    pub fn tracked_files(&self) -> Result<Vec<String>> {
        self.list(["ls-files", "-z"])
    }

    pub fn files_in(&self, commit: &impl Revision) -> Result<Vec<String>> {
        self.list(["ls-tree", "-r", "-z", "--name-only", &commit.word()])
    }

    /// Whether it tracks any file that this path or pattern takes in.
    pub fn tracks(&self, pattern: &Path) -> Result<bool> {
        Ok(!self.run(["ls-files".as_ref(), "--".as_ref(), pattern])?.is_empty())
    }

    pub fn index_entries(&self) -> Result<Vec<IndexEntry>> {
        let entry = |line: &String| {
            let (state, name) = line.split_once('\t')?;
            let is_submodule = state.split(' ').nth(1) == Some(GITLINK);
            Some(IndexEntry {
                name: name.into(),
                is_submodule,
                is_watched: state.starts_with('H'),
                is_unmerged: !state.ends_with(" 0"),
            })
        };
        Ok(self.list(["ls-files", "-v", "--stage", "-z"])?.iter().filter_map(entry).collect())
    }

    /// The files of the whole tree whose conflict has not been marked as resolved.
    pub fn unmerged_files(&self) -> Result<Vec<String>> {
        let listed = self.list(["ls-files", "--unmerged", "--full-name", "-z", "--", ":/"])?;
        let mut names: Vec<String> = listed.iter().filter_map(|line| Some(line.split_once('\t')?.1.into())).collect();
        names.dedup();
        Ok(names)
    }

    /// Whether a pattern matches any of these paths, and git does not track that.
    pub fn ignores_any(&self, paths: &[&Path]) -> Result<bool> {
        let (is_ignored, _) =
            self.reading_files(|git| git.ask([Path::new("check-ignore"), Path::new("--")].iter().chain(paths)))?;
        Ok(is_ignored)
    }

    /// Those of these names that a pattern of the tree's would have git ignore, tracked or not. A folder's ends in a slash.
    pub fn matched_as_ignored(&self, names: &[String]) -> Result<Vec<String>> {
        let ask =
            |git: &Git| git.output(["check-ignore", "--no-index", "-z", "--stdin"], listing_of(names), usize::MAX);
        let output = self.reading_files(ask)?;
        if !matches!(output.code(), Some(0 | 1)) {
            return Err(self.failure(&output));
        }
        Ok(fields_of(&output.stdout))
    }

    /// Whether the tree's attributes give this one a value for the file.
    pub fn has_attribute(&self, name: &str, attribute: &str) -> Result<bool> {
        let listed =
            self.reading_files(|git| git.feed(["check-attr", "-z", "--stdin", attribute], listing_of([name])))?;
        Ok(listed.split('\0').nth(2) != Some("unspecified"))
    }

    /// The id that each of these files would have as a blob, with no filter applied.
    pub fn blob_ids(&self, files: &[PathBuf]) -> Result<Vec<String>> {
        let quoted = |path: &PathBuf| {
            let octal: String = path.as_os_str().as_encoded_bytes().iter().map(|it| format!("\\{it:03o}")).collect();
            format!("\"{octal}\"\n")
        };
        let paths: String = files.iter().map(quoted).collect();
        Ok(self.feed(["hash-object", "--no-filters", "--stdin-paths"], paths)?.lines().map(String::from).collect())
    }

    /// Has the index take each of these files as it is now, whether it is new, changed, ignored or gone.
    pub fn stage(&self, names: &[String]) -> Result<()> {
        self.feed(STAGE, listing_of(names)).map(drop)
    }

    /// Takes files out of the index, and with them any mark by which git overlooks their changes.
    pub fn forget(&self, names: &[String]) -> Result<()> {
        self.feed(["update-index", "--force-remove", "-z", "--stdin"], listing_of(names)).map(drop)
    }

    pub fn unstage(&self, names: &[String]) -> Result<()> {
        self.feed(["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"], listing_of(names)).map(drop)
    }

    /// Writes an index that has this tree, for a hook to look at.
    pub fn write_index(&self, tree: &TreeId, index: &Path) -> Result<()> {
        let git = self.with_settings(&["core.splitIndex=false"]).with("GIT_INDEX_FILE", index.to_string_lossy());
        git.act(["read-tree", tree])?;
        git.act(["update-index", "-q", "--ignore-missing", "--refresh"])
    }

    /// Commits what is staged, as the user's settings and hooks have it.
    pub fn commit(&self, message: &str) -> Result<()> {
        self.act(["commit", "--quiet", "--message", message])
    }

    #[cfg(test)]
    pub fn commit_quietly(&self, message: &str) -> Result<()> {
        self.stage_and_commit(&NewCommit { names: &[], message, amends: false })
    }

    pub(super) fn without_housekeeping(&self) -> Self {
        self.without_hooks().with_settings(&["gc.auto=0", "maintenance.auto=false"])
    }

    /// Makes it with no hook, signature or housekeeping.
    pub fn stage_and_commit(&self, commit: &NewCommit) -> Result<()> {
        let mut script = Script::default();
        commit.add_to(&mut script);
        self.without_housekeeping().run_script(&script, listing_of(commit.names)).map(drop)
    }

    /// A commit that no branch has.
    pub fn commit_tree(&self, tree: &TreeId, parents: &[&CommitId], message: &str) -> Result<CommitId> {
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        self.feed(["commit-tree", tree].into_iter().chain(parents), format!("{message}\n")).map(CommitId)
    }

    /// The tree of `HEAD` with these files as they are now. The working tree's own index is left alone.
    pub fn tree_with(&self, names: &[String]) -> Result<TreeId> {
        self.tree_from_index(names, None)
    }

    /// The same, where `names` are all of the files that differ from `HEAD`. It is quicker in a large repository, since a
    /// copy of the index knows the ids of the folders that have not changed.
    pub fn tree_with_all(&self, names: &[String]) -> Result<TreeId> {
        self.tree_from_index(names, Worktree::at(self.folder()).map(|tree| tree.git_dir.join("index")))
    }

    fn tree_from_inside(&self, inside: &Inside, names: &[String], keeps_index: bool) -> Result<TreeId> {
        if !keeps_index {
            if let Some(refusal) = inside.tree.refusal_of_filtered(names, &inside.tree.owners_head()?)? {
                return Err(fail!("{refusal}").refused());
            }
            inside.git.act(["read-tree", "HEAD"])?;
        }
        inside.git.stage(names)?;
        let tree = inside.git.run(["write-tree"])?;
        let head = self.head()?.ok_or_else(|| fail!("{} has no commit checked out", self.folder().display()))?;
        let tree = CommitId::parse(&tree).ok_or_else(|| fail!("git has written no tree in the sandbox"))?;
        inside.bring_out(&tree, &head, self)?;
        Ok(TreeId(tree.0))
    }

    fn tree_from_index(&self, names: &[String], own_index: Option<PathBuf>) -> Result<TreeId> {
        if names.is_empty()
            && let Ok(tree) = self.tree_of(&Head)
        {
            return Ok(tree);
        }
        if let Some(inside) = self.on_a_runs_files(Right::Read)? {
            return self.tree_from_inside(&inside, names, own_index.is_some());
        }
        let scratch = store::scratch_folder()?;
        let index = scratch.path().join("index");
        // An index that is thrown away needs no checksum, and need not reach the disk.
        let git = self.with_settings(&["index.skipHash=true", "core.fsync=committed"]);
        let git = git.with("GIT_INDEX_FILE", index.to_string_lossy());
        let is_copied = own_index.is_some_and(|own| store::copy_unsynced(&own, &index).is_ok());
        if !is_copied && git.head()?.is_some() {
            git.act(["read-tree", "HEAD"])?;
        }
        git.stage(names)?;
        git.run(["write-tree"]).map(TreeId)
    }
}

impl Worktree {
    /// The caller knows that no git runs in this tree or on its branch, so these are of one that was killed.
    pub fn remove_stale_locks(&self, branch: Option<&Branch>) -> Result<()> {
        store::remove(&self.git_dir.join("index.lock"))?;
        store::remove(&self.git_dir.join("HEAD.lock"))?;
        if let Some(branch) = branch {
            store::remove(&self.common_dir.join(format!("{}.lock", branch.reference())))?;
        }
        Ok(())
    }
}
