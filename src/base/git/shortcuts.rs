//! Sparing a start of git: a reference that is a plain file is read as one, and a question says what its answer depends on.

use std::{io::ErrorKind::NotFound, path::PathBuf};

use super::{
    command::Git,
    ids::{CommitId, Revision},
    memory::Grounds,
    run_tree::RunTree,
    worktree::Worktree,
};
use crate::base::store::{self, Stamp};

fn first_line(path: PathBuf) -> Option<String> {
    let bytes = store::read(&path).ok()??.bytes;
    Some(String::from_utf8(bytes).ok()?.trim_end().into())
}

/// Whether it is the whole name of a branch, here or as a remote was last seen to have it.
fn is_branch(word: &str) -> bool {
    (word.starts_with("refs/heads/") || word.starts_with("refs/remotes/")) && !word.contains("..")
}

fn line_of_head(tree: &Worktree) -> Option<String> {
    if tree.has_references_in_files() { first_line(tree.git_dir.join("HEAD")) } else { None }
}

fn branch_in_file(tree: &Worktree, name: &str) -> Option<CommitId> {
    CommitId::parse(&first_line(tree.common_dir.join(name))?)
}

fn state_of_settings(tree: &Worktree) -> String {
    format!("{:?}", Stamp::of(&tree.common_dir.join("config")))
}

impl Git {
    /// `None` unless this folder is the root of a working tree whose git folder no run can write.
    fn own_worktree(&self) -> Option<Worktree> {
        if self.is_redirected() {
            return None;
        }
        match RunTree::around(self.folder()).ok()? {
            None => Worktree::by_entry_in(self.folder()),
            Some(tree) if tree.root == self.folder() => Worktree::of_runs(tree),
            Some(_) => None,
        }
    }

    /// What `HEAD` holds, unless the repository keeps its references in a table.
    pub(super) fn head_as_file(&self) -> Option<String> {
        line_of_head(&self.own_worktree()?)
    }

    /// The commit of `HEAD` or of a branch, where a file of its own names it. `None` says nothing.
    pub(super) fn commit_in_file(&self, word: &str) -> Option<CommitId> {
        if is_branch(word) {
            return branch_in_file(&self.own_worktree()?, word);
        }
        if word != "HEAD" {
            return None;
        }
        let tree = self.own_worktree()?;
        let head = line_of_head(&tree)?;
        match head.strip_prefix("ref: ") {
            Some(name) if is_branch(name) => branch_in_file(&tree, name),
            _ => CommitId::parse(&head),
        }
    }

    /// True only where it is sure that there is no such branch.
    pub(super) fn surely_lacks(&self, word: &str) -> bool {
        let Some(tree) = self.own_worktree().filter(Worktree::has_references_in_files) else { return false };
        // Git packs a reference before it removes its file, so they are looked at in the other order.
        let has_no_file = match tree.common_dir.join(word).symlink_metadata() {
            Ok(entry) => entry.is_dir(),
            Err(error) => error.kind() == NotFound,
        };
        if !is_branch(word) || !has_no_file {
            return false;
        }
        let Ok(packed) = store::read(&tree.common_dir.join("packed-refs")) else { return false };
        packed.is_none_or(|packed| !packed.bytes.split(|byte| *byte == b'\n').any(|it| it.ends_with(word.as_bytes())))
    }

    /// The id of its commit where that is quickly had, or else its own word.
    pub(super) fn pin(&self, revision: &impl Revision) -> String {
        let word = revision.word();
        self.commit_in_file(&word).map_or(word, String::from)
    }

    /// For a question about these revisions. Its answer is remembered if each is an id.
    pub(super) fn about(&self, words: &[&str]) -> Self {
        if words.iter().all(|word| CommitId::parse(word).is_some()) { self.on_objects() } else { self.clone() }
    }

    /// For a question about objects that are named by their ids. Every working tree of the repository gets the same answer.
    pub(super) fn on_objects(&self) -> Self {
        let Some(tree) = self.own_worktree() else { return self.clone() };
        self.remembering(Grounds { state: state_of_settings(&tree), place: tree.common_dir })
    }

    /// For a question whose answer only the settings can change.
    pub(super) fn on_settings(&self) -> Self {
        let Some(tree) = self.own_worktree() else { return self.clone() };
        self.remembering(Grounds { place: self.folder().into(), state: state_of_settings(&tree) })
    }

    /// For a question whose answer these references can change too.
    pub(super) fn on_references(&self, names: &[&str]) -> Self {
        self.on_files(names, |line| line)
    }

    /// For a question about which of these references there are, and not about their commits.
    pub(super) fn on_presence_of(&self, names: &[&str]) -> Self {
        self.on_files(names, |line| if CommitId::parse(&line).is_some() { String::new() } else { line })
    }

    fn on_files(&self, names: &[&str], what_counts: fn(String) -> String) -> Self {
        let Some(tree) = self.own_worktree().filter(Worktree::has_references_in_files) else { return self.clone() };
        let stamps = ["config", "packed-refs"].map(|name| Stamp::of(&tree.common_dir.join(name)));
        let files: Vec<_> = names.iter().map(|name| first_line(tree.common_dir.join(name)).map(what_counts)).collect();
        self.remembering(Grounds { place: self.folder().into(), state: format!("{stamps:?} {files:?}") })
    }
}

#[cfg(test)]
mod tests {
    use super::{super::Branch, *};

    #[test]
    fn a_remembered_answer_never_hides_a_move_a_packing_or_a_new_setting() {
        let folder = tempfile::tempdir().unwrap();
        let git = Git::at(folder.path());
        git.act(["init", "--quiet", "--initial-branch=main"]).unwrap();
        let git = git.as_committer("test");
        let main = Branch::new("main");
        assert!(git.tip_and_upstream(&main).unwrap().is_none());
        for is_packed in [false, true, true, false] {
            git.commit_quietly("Next").unwrap();
            if is_packed {
                git.act(["pack-refs", "--all"]).unwrap();
            }
            let tip = CommitId::parse(&git.run(["rev-parse", "HEAD"]).unwrap());
            assert_eq!(git.head().unwrap(), tip);
            assert_eq!(git.commit_at(&main).unwrap(), tip);
            assert_eq!(git.tip_and_upstream(&main).unwrap().map(|(commit, _)| commit), tip);
        }
        let other = Branch::new("master");
        for is_packed in [false, true] {
            git.act(["branch", "master"]).unwrap();
            if is_packed {
                git.act(["pack-refs", "--all"]).unwrap();
            }
            assert_eq!(git.commit_at(&other).unwrap(), git.head().unwrap());
            git.act(["branch", "--delete", "master"]).unwrap();
            assert_eq!(git.commit_at(&other).unwrap(), None);
        }
        assert_eq!(git.default_branch().unwrap(), Some(main));
        git.rename_current_branch(&other).unwrap();
        assert_eq!(git.default_branch().unwrap(), Some(other));
        for is_signed in [true, false] {
            git.act(["config", "commit.gpgsign", &is_signed.to_string()]).unwrap();
            assert_eq!(git.signs_commits().unwrap(), is_signed);
        }
    }
}
