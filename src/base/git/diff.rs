//! What differs between commits, the index and the working tree.

use super::{
    command::Git,
    commits::Entry,
    files::GITLINK,
    ids::{CommitId, Revision},
    names::path_of,
};
use crate::base::error::{Result, fail};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

pub struct FileChange {
    pub name: String,
    pub kind: ChangeKind,
    /// It is now a repository of its own.
    pub is_repository: bool,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

/// How much of a diff is wanted.
pub struct Patch<'a> {
    pub names: &'a [String],
    pub context_lines: u8,
    pub most_bytes: usize,
}

/// What a diff for a person compares.
pub enum DiffRange {
    /// The working tree, with a commit or else `HEAD`.
    Since(Option<CommitId>),
    /// What `tip` has that `start` has not.
    Between { start: CommitId, tip: CommitId },
}

#[derive(Clone, Copy)]
pub enum DiffForm {
    Patch,
    /// A line for each file.
    Summary,
    Both,
}

impl DiffRange {
    fn word(&self) -> String {
        match self {
            Self::Since(start) => start.as_deref().unwrap_or("HEAD").into(),
            Self::Between { start, tip } => format!("{start}..{tip}"),
        }
    }

    /// For a person to run.
    pub fn command(&self) -> String {
        format!("git diff {}", self.word())
    }
}

const STAGED: [&str; 7] =
    ["diff", "--cached", "--name-only", "--no-renames", "--no-relative", "--ignore-submodules=none", "-z"];

impl Git {
    /// A rename is one file that is deleted, and one that is added.
    pub fn changes_between(&self, from: &impl Revision, to: &impl Revision) -> Result<Vec<FileChange>> {
        let from = self.pin(from);
        let to = self.pin(to);
        // A checkout's `.gitmodules` could otherwise hide the move of a submodule.
        let list = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", &from, &to];
        let fields = self.about(&[&from, &to]).list(list)?;
        let change = |[line, name]: &[String; 2]| {
            let [old_mode, mode, old_object, object, letter] = line.split(' ').collect::<Vec<_>>()[..] else {
                return Err(fail!("git lists a change that is malformed: {line}"));
            };
            let kind = match letter {
                "A" => ChangeKind::Added,
                "D" => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Ok(FileChange {
                name: name.clone(),
                kind,
                is_repository: mode == GITLINK,
                before: Entry::of(old_mode.trim_start_matches(':'), old_object),
                after: Entry::of(mode, object),
            })
        };
        fields.as_chunks().0.iter().map(change).collect()
    }

    pub fn names_changed(&self, from: &impl Revision, to: &impl Revision) -> Result<Vec<String>> {
        Ok(self.changes_between(from, to)?.into_iter().map(|change| change.name).collect())
    }

    /// The files that the next commit would change. A rename counts under both names.
    pub fn staged_files(&self) -> Result<Vec<String>> {
        self.list(STAGED)
    }

    /// Those of them that it would not remove.
    pub fn staged_writes(&self) -> Result<Vec<String>> {
        self.list(STAGED.iter().chain(&["--diff-filter=d"]))
    }

    /// The staged files that differ from what a merge brings in. Fails if no merge is under way.
    pub fn staged_beyond_merge(&self) -> Result<Vec<String>> {
        self.list(STAGED.iter().chain(&["MERGE_HEAD", "--"]))
    }

    /// A line for each of the first files, with how much it has changed.
    pub fn diff_summary(&self, from: &CommitId, to: &CommitId) -> Result<String> {
        self.run(["diff-tree", "-r", "--find-renames", "--stat=100", "--stat-count=40", from, to])
    }

    /// The start of a diff of these files, or of all if none is named. No attribute can hide a file's lines from it.
    pub fn patch_between(&self, from: &impl Revision, to: &impl Revision, patch: &Patch) -> Result<String> {
        let context = format!("--unified={}", patch.context_lines);
        let flags =
            ["diff-tree", "-r", "--patch", "--text", "--find-renames", &context, &from.word(), &to.word(), "--"];
        let args = flags.into_iter().chain(patch.names.iter().map(String::as_str)).map(path_of);
        let (start, _) = self.with("GIT_LITERAL_PATHSPECS", "1").start_of(args, patch.most_bytes)?;
        Ok(String::from_utf8_lossy(&start).into_owned())
    }

    /// The start of a diff, and whether there is more.
    pub fn diff_text(&self, range: &DiffRange, form: DiffForm, most_bytes: usize) -> Result<(String, bool)> {
        // Git compares a file in memory, at several times its size. So it is told to give only the size of a large one.
        let git = self.with_settings(&["core.bigFileThreshold=2m"]);
        let diff = [
            "--no-optional-locks",
            "diff",
            "--no-ext-diff",
            "--no-textconv",
            "--no-color",
            "--src-prefix=a/",
            "--dst-prefix=b/",
        ];
        let parts: &[&str] = match form {
            DiffForm::Patch => &["--patch"],
            DiffForm::Summary => &["--stat=100"],
            DiffForm::Both => &["--patch", "--stat", "--stat-count=100"],
        };
        let words = ["--end-of-options", &range.word(), "--"];
        let start_of = |git: &Git| git.start_of(diff.iter().chain(parts).chain(&words), most_bytes);
        let (start, has_more) = match range {
            DiffRange::Since(_) => git.reading_files(start_of)?,
            DiffRange::Between { .. } => start_of(&git)?,
        };
        Ok((String::from_utf8_lossy(&start).into_owned(), has_more))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_move_of_a_submodule_is_a_change_though_the_checkout_ignores_that() {
        let folder = tempfile::tempdir().unwrap();
        let git = Git::at(folder.path());
        git.init().unwrap();
        let git = git.as_committer("test");
        let modules = "[submodule \"lib\"]\n\tpath = lib\n\turl = ./lib\n\tignore = all\n";
        std::fs::write(folder.path().join(".gitmodules"), modules).unwrap();
        let [from, to] = ["1", "2"].map(|digit| {
            git.act(["update-index", "--add", "--cacheinfo", GITLINK, &digit.repeat(40), "lib"]).unwrap();
            git.commit_quietly("Move").unwrap();
            git.head().unwrap().unwrap()
        });
        assert_eq!(git.names_changed(&from, &to).unwrap(), ["lib"]);
    }

    #[test]
    fn a_large_file_is_shown_by_its_size_and_a_long_diff_by_its_start() {
        let folder = tempfile::tempdir().unwrap();
        let git = Git::at(folder.path());
        git.init().unwrap();
        git.as_committer("test").commit_quietly("First").unwrap();
        std::fs::write(folder.path().join("large"), "large line\n".repeat(300_000)).unwrap();
        std::fs::write(folder.path().join("long"), "long line\n".repeat(100_000)).unwrap();
        git.stage(&["large".into(), "long".into()]).unwrap();
        let (diff, has_more) = git.diff_text(&DiffRange::Since(None), DiffForm::Both, 200_000).unwrap();
        assert!(diff.contains("3300000 bytes") && !diff.contains("large line"));
        assert!(diff.contains("+long line") && has_more);
        assert_eq!(diff.len(), 200_000);
    }
}
