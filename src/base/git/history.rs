//! Questions about commits.

use std::path::{Path, PathBuf};

use super::{
    command::Git,
    ids::{Branch, CommitId, Head, Revision, TreeId},
    inside::Inside,
    names::path_of,
    run_tree::RunTree,
    worktree::Worktree,
};
use crate::base::{
    error::{Result, fail},
    process::sandbox::Right,
    store,
    time::Time,
};

/// The commits of a repository that none of its remotes or tags has.
const UNPUSHED: [&str; 4] = ["--all", "--not", "--remotes", "--tags"];
const MOST_LOG_BYTES: u64 = 64 << 20;

/// A file that some commit adds or changes.
pub struct WrittenFile {
    pub blob: String,
    pub name: String,
}

pub struct LoggedCommit {
    pub id: CommitId,
    pub files: Vec<String>,
}

fn not_before(time: Time) -> String {
    format!("--max-age={}", time.seconds_since(Time::EPOCH))
}

fn excluded(known: &[CommitId]) -> impl Iterator<Item = String> {
    known.iter().map(|commit| format!("^{commit}"))
}

impl Git {
    pub fn is_ancestor(&self, commit: &CommitId, of: &impl Revision) -> Result<bool> {
        let of = self.pin(of);
        let (is_ancestor, _) = self.about(&[&of]).ask(["merge-base", "--is-ancestor", commit, &of])?;
        Ok(is_ancestor)
    }

    /// The newest commit that both have.
    pub fn merge_base(&self, one: &impl Revision, other: &CommitId) -> Result<Option<CommitId>> {
        let one = self.pin(one);
        Ok(self.about(&[&one]).find(["merge-base", &one, other])?.map(CommitId))
    }

    pub fn tree_of(&self, commit: &impl Revision) -> Result<TreeId> {
        let commit = self.pin(commit);
        self.about(&[&commit]).run(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).map(TreeId)
    }

    /// Whether a commit has exactly this tree and this one parent.
    pub fn is_commit_of(&self, commit: &CommitId, tree: &TreeId, parent: &CommitId) -> Result<bool> {
        let shown = self.run(["show", "--no-patch", "--no-show-signature", "--format=%T %P", commit])?;
        Ok(shown == format!("{tree} {parent}"))
    }

    /// The text of a file in a commit, without its last line end.
    pub fn file_at(&self, commit: &impl Revision, name: &str) -> Result<String> {
        let mut object = std::ffi::OsString::from(format!("{}:", commit.word()));
        object.push(path_of(name));
        self.run(["cat-file".as_ref(), "blob".as_ref(), &*object])
    }

    pub fn time_of_head(&self) -> Result<Option<Time>> {
        Ok(Time::lenient(&self.run(["log", "-1", "--no-show-signature", "--format=%cI"])?))
    }

    /// How many commits `tip` has that `known` lacks.
    pub fn count_commits(&self, tip: &CommitId, known: &[CommitId]) -> Result<u64> {
        let count = ["rev-list", "--count", tip].map(String::from).into_iter().chain(excluded(known));
        Ok(self.run(count)?.parse().unwrap_or_default())
    }

    /// Whether any of `tips` has a commit that all of `known` lack.
    pub fn has_commits_beyond(&self, tips: &[CommitId], known: &[CommitId]) -> Result<bool> {
        if tips.iter().all(|tip| known.contains(tip)) {
            return Ok(false);
        }
        let range = tips.iter().map(CommitId::to_string).chain(excluded(known));
        let lines: String = range.map(|line| line + "\n").collect();
        Ok(!self.feed(["rev-list", "--max-count=1", "--stdin"], lines)?.is_empty())
    }

    /// Where a branch was at a time, by git's log of it. `None` if that does not go back so far.
    pub fn branch_at(&self, branch: &Branch, time: Time) -> Result<Option<CommitId>> {
        let log =
            ["log", "--walk-reflogs", "--max-count=1000", "--date=unix", "--format=%H %gd", &branch.reference(), "--"];
        let entry = |line: &str| {
            let (commit, selector) = line.split_once(' ')?;
            let seconds = selector.strip_suffix('}')?.rsplit_once('{')?.1.parse().ok()?;
            let moved = Time::of_unix_seconds(seconds)?;
            if moved <= time { CommitId::parse(commit) } else { None }
        };
        Ok(self.run(log)?.lines().find_map(entry))
    }

    /// The commits of `tip` that `known` lack and that change any of these files, or any at all if none is named. They are
    /// those of its line of first parents, oldest first.
    pub fn changes_along(&self, tip: &CommitId, known: &[CommitId], names: &[String]) -> Result<Vec<LoggedCommit>> {
        let log = ["log", "--ignore-missing", "--first-parent", "--reverse", "--no-renames", "--name-only", "-z"];
        let mut args: Vec<String> = log.map(String::from).into();
        args.extend(["--diff-merges=first-parent".into(), "--format=%x00%H".into(), tip.word()]);
        args.extend(excluded(known).chain(["--".into()]).chain(names.iter().cloned()));
        let fields = self.with("GIT_LITERAL_PATHSPECS", "1").list(args.iter().map(|arg| path_of(arg)))?;
        let commit = |fields: &[String]| {
            let (id, names) = fields.split_first()?;
            let mut files = names.to_vec();
            if let Some(first) = files.first_mut() {
                *first = first.strip_prefix('\n').unwrap_or(first).into();
            }
            Some(LoggedCommit { id: CommitId::parse(id)?, files })
        };
        Ok(fields.split(String::is_empty).filter_map(commit).collect())
    }

    /// The messages that hold this text, among the commits that `tip` has and `known` lacks.
    pub fn messages_holding(&self, text: &str, tip: &CommitId, known: &CommitId) -> Result<String> {
        self.run(["log", "--fixed-strings", &format!("--grep={text}"), "--format=%B", tip, &format!("^{known}"), "--"])
    }

    /// A branch, a remote's branch or the stash that has this commit, other than `own`.
    pub fn other_holder_of(&self, commit: &CommitId, own: Option<&Branch>) -> Result<Option<String>> {
        let list = ["for-each-ref", "--format=%(refname:short)", "--contains", commit];
        let listed = self.run(list.iter().chain(&["refs/heads", "refs/remotes", "refs/stash"]))?;
        Ok(listed.lines().find(|name| own.is_none_or(|own| !name.ends_with(&**own))).map(String::from))
    }

    /// Every commit that this working tree has had checked out.
    pub fn visited_commits(&self) -> Result<Vec<CommitId>> {
        Ok(self.run(["rev-list", "--walk-reflogs", "HEAD", "--"])?.lines().filter_map(CommitId::parse).collect())
    }

    /// The files of the commits since a time that `tip` has and `known` lack. A merge counts for what it resolved.
    pub fn files_committed(&self, tip: &impl Revision, known: &[CommitId], since: Time) -> Result<Vec<String>> {
        self.files_in_log([not_before(since), tip.word()].into_iter().chain(excluded(known)))
    }

    /// The same for `HEAD`, where all that [`Git::tips_elsewhere`] gives for a branch is known too.
    pub fn files_committed_off(&self, branch: &Branch, known: &[CommitId], since: Time) -> Result<Vec<String>> {
        let mut range = vec![not_before(since), Head.word()];
        range.extend(excluded(known));
        range.push("--not".into());
        if self.current_branch()?.as_ref() != Some(branch) {
            range.push(branch.word());
        }
        // A star also takes in slashes here, and `origin/topic/main` is not `main`.
        range.extend([format!("--exclude=*/*/{branch}"), format!("--remotes=*/{branch}")]);
        self.files_in_log(range)
    }

    fn files_in_log(&self, range: impl IntoIterator<Item = String>) -> Result<Vec<String>> {
        let log = ["log", "--ignore-missing", "--cc", "--no-renames", "--name-only", "--format=", "-z"];
        let mut files = self.list(log.map(String::from).into_iter().chain(range).chain(["--".into()]))?;
        files.retain(|name| !name.is_empty());
        Ok(files)
    }

    /// The newest commit since a time on a branch whose name does not start with `except`. Commits that `HEAD`, `base`
    /// or a reference in `known_folder` has are left out.
    pub fn newest_on_other_branch(
        &self,
        since: Time,
        except: &str,
        base: Option<&Branch>,
        known_folder: &str,
    ) -> Result<Option<CommitId>> {
        let mut args = ["rev-list", "--ignore-missing", "--max-count=1"].map(String::from).to_vec();
        args.extend([not_before(since), format!("--exclude={except}*"), "--branches".into()]);
        args.extend(["--not".into(), "HEAD".into(), format!("--glob={known_folder}*")]);
        args.extend(base.map(Branch::word));
        Ok(CommitId::parse(&self.run(args)?))
    }

    /// Whether `HEAD` has a commit that no remote is known to have.
    pub fn is_ahead_of_remotes(&self) -> Result<bool> {
        Ok(!self.run(["rev-list", "--max-count=1", "HEAD", "--not", "--remotes"])?.is_empty())
    }

    /// What the commits write that `HEAD` has and `origin` lacks, though a later one may remove it again.
    pub fn files_in_unpushed_commits(&self) -> Result<Vec<WrittenFile>> {
        let log = ["log", "--format=", "--raw", "-z", "--no-abbrev", "--no-renames", "--no-show-signature", "--root"];
        let range = ["-m", "--diff-filter=d", "HEAD", "--not", "--remotes=origin", "--"];
        let fields = self.list(log.iter().chain(&range))?;
        let file = |[change, name]: &[String; 2]| WrittenFile {
            blob: change.split(' ').nth(3).unwrap_or_default().into(),
            name: name.clone(),
        };
        Ok(fields.as_chunks().0.iter().map(file).collect())
    }

    /// Writes the commits that only this repository has to a bundle, if there are any.
    pub fn bundle_unpushed(&self, bundle: &Path) -> Result<()> {
        let tree =
            RunTree::around(self.folder())?.ok_or_else(|| fail!("{} is in no run's tree", self.folder().display()))?;
        Inside::of_nested(self, tree, Right::Read)?.bundle(&UNPUSHED, bundle)
    }
}

impl Worktree {
    /// Git's log of `HEAD`. It only grows, and its times are whole seconds; so its length marks a moment best.
    pub fn head_log(&self) -> PathBuf {
        self.git_dir.join("logs/HEAD")
    }

    /// Each move of `HEAD` after so many bytes of that log, with its commit if it made one.
    pub fn moves_of_head(&self, after_bytes: u64) -> Result<Vec<Option<CommitId>>> {
        let log = store::read_up_to(&self.head_log(), MOST_LOG_BYTES)?.map(|file| file.bytes).unwrap_or_default();
        let later = String::from_utf8_lossy(log.get(after_bytes as usize..).unwrap_or_default());
        let commit_made = |line: &str| {
            let (ids, why) = line.split_once('\t')?;
            let commits =
                ["commit:", "commit (amend):", "cherry-pick:", "revert:"].iter().any(|it| why.starts_with(it));
            if commits { CommitId::parse(ids.split(' ').nth(1)?) } else { None }
        };
        Ok(later.lines().map(commit_made).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::{super::files::NewCommit, *};

    #[test]
    fn only_the_branch_itself_on_a_remote_makes_a_commit_known() {
        let folder = tempfile::tempdir().unwrap();
        let git = Git::at(folder.path());
        git.act(["init", "--quiet", "--initial-branch=main"]).unwrap();
        let git = git.as_committer("test");
        let commit = |name: &str, reference: &str| {
            std::fs::write(folder.path().join(name), name).unwrap();
            git.stage_and_commit(&NewCommit { names: &[name.into()], message: name, amends: false }).unwrap();
            git.act(["update-ref", reference, "HEAD"]).unwrap();
        };
        let own_files = || git.files_committed_off(&Branch::new("main"), &[], Time::EPOCH).unwrap();
        commit("local", "refs/heads/main");
        assert_eq!(own_files(), ["local"]);
        git.act(["checkout", "--quiet", "-b", "work"]).unwrap();
        assert!(own_files().is_empty());
        commit("fetched", "refs/remotes/upstream/main");
        commit("own", "refs/remotes/origin/topic/main");
        assert_eq!(own_files(), ["own"]);
    }
}
