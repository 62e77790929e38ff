//! Reading commits whole, and writing them anew. No working tree is touched, and no hook runs.

use std::collections::BTreeMap;

use super::{
    command::Git,
    ids::{CommitId, Revision, TreeId},
    names::{listing_of, name_of, path_of},
};
use crate::base::{
    error::{Result, fail},
    store,
};

/// Git's mode for a file that a tree lacks.
const ABSENT: &str = "000000";
const MARKER: &str = "^<<<<<<< ";

#[derive(Debug, Clone, PartialEq)]
pub struct Author {
    name: String,
    address: String,
    /// Seconds since 1970, and a zone.
    date: String,
}

/// All that makes a commit, but for its committer and its signature.
#[derive(Debug, Clone, PartialEq)]
pub struct Contents {
    pub tree: TreeId,
    pub parents: Vec<CommitId>,
    /// `None` for the committer.
    pub author: Option<Author>,
    /// Without its last line end.
    pub message: String,
}

#[derive(Debug, Clone)]
pub struct Commit {
    pub id: CommitId,
    pub contents: Contents,
    /// Whether that signature is good is not looked at.
    pub has_signature: bool,
}

/// What a tree has under one name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub mode: String,
    pub object: String,
}

impl Entry {
    pub(super) fn of(mode: &str, object: &str) -> Option<Self> {
        (mode != ABSENT).then(|| Self { mode: mode.into(), object: object.into() })
    }
}

impl Commit {
    pub fn is_merge(&self) -> bool {
        self.contents.parents.len() > 1
    }

    /// From a record of `rev-list --header`: the id, the commit's headers, and its message with an indent.
    fn parse(record: &str) -> Option<Self> {
        let (id, rest) = record.split_once('\n')?;
        let (headers, message) = rest.split_once("\n\n").unwrap_or((rest, ""));
        let values = |name: &'static str| headers.split('\n').filter_map(move |line| line.strip_prefix(name));
        let (name, rest) = values("author ").next()?.split_once('<')?;
        let (address, date) = rest.split_once('>')?;
        let lines: Vec<&str> = message.split('\n').map(|line| line.strip_prefix("    ").unwrap_or(line)).collect();
        let contents = Contents {
            tree: TreeId(values("tree ").next()?.into()),
            parents: values("parent ").filter_map(CommitId::parse).collect(),
            author: Some(Author { name: name.trim().into(), address: address.into(), date: date.trim().into() }),
            message: lines.join("\n").trim_end().into(),
        };
        Some(Self { id: CommitId::parse(id)?, contents, has_signature: values("gpgsig").next().is_some() })
    }
}

/// The new version of each file in the output of `diff-tree --raw -z`, which has a colon and a column for each parent.
fn versions_in(listed: &str) -> Vec<(String, Entry)> {
    let mut versions = Vec::new();
    let mut fields = listed.split('\0');
    while let Some(field) = fields.next() {
        let parents = field.len() - field.trim_start_matches(':').len();
        if parents == 0 {
            continue;
        }
        let columns: Vec<&str> = field[parents..].split(' ').collect();
        let name = fields.next().unwrap_or_default();
        if let (Some(mode), Some(object)) = (columns.get(parents), columns.get(2 * parents + 1)) {
            versions.extend(Entry::of(mode, object).map(|entry| (name.to_owned(), entry)));
        }
    }
    versions
}

impl Git {
    /// The commits that any of `tips` has and all of `known` lack, each after its parents. One that is gone is passed over.
    pub fn commits_beyond(&self, tips: &[CommitId], known: &[CommitId]) -> Result<Vec<Commit>> {
        if tips.is_empty() {
            return Ok(Vec::new());
        }
        let range = tips.iter().map(|tip| format!("{tip}\n")).chain(known.iter().map(|it| format!("^{it}\n")));
        let list = ["rev-list", "--ignore-missing", "--topo-order", "--reverse", "--header", "--stdin"];
        let listed = self.on_objects().bytes(list, range.collect::<String>())?;
        let commit = |record: &str| Commit::parse(record).ok_or_else(|| fail!("git lists a commit that is malformed"));
        String::from_utf8_lossy(&listed).split_terminator('\0').map(commit).collect()
    }

    /// Whether the user has every commit signed.
    pub fn signs_commits(&self) -> Result<bool> {
        Ok(self.on_settings().find(["config", "--type=bool", "commit.gpgsign"])?.as_deref() == Some("true"))
    }

    pub fn write_commit(&self, contents: &Contents, is_signed: bool) -> Result<CommitId> {
        let mut git = self.clone();
        if let Some(author) = contents.author.as_ref().filter(|author| !author.name.is_empty()) {
            git = git.with("GIT_AUTHOR_NAME", &author.name).with("GIT_AUTHOR_EMAIL", &author.address);
            git = git.with("GIT_AUTHOR_DATE", format!("@{}", author.date));
        }
        let mut args = vec!["commit-tree", if is_signed { "--gpg-sign" } else { "--no-gpg-sign" }, &contents.tree];
        args.extend(contents.parents.iter().flat_map(|parent| ["-p", parent]));
        match git.feed(args, format!("{}\n", contents.message)) {
            Ok(id) => Ok(CommitId(id)),
            Err(error) if is_signed => Err(fail!("commit.gpgsign is on, and no commit can be signed: {error}")
                .hint("unlock your signing key, since nobody is asked for its passphrase")),
            Err(error) => Err(error),
        }
    }

    fn versions_with(&self, commits: &[Commit], flags: &[&str]) -> Result<Vec<(String, Entry)>> {
        let ids: String = commits.iter().map(|commit| format!("{}\n", commit.id)).collect();
        let list = ["diff-tree", "--stdin", "--root", "-r", "-c", "--raw", "-z", "--no-renames", "--no-textconv"];
        Ok(versions_in(&self.feed(list.iter().chain(flags), ids)?))
    }

    /// Each version of a file that one of these commits brings in. A merge counts for what no parent has.
    pub fn versions_written(&self, commits: &[Commit]) -> Result<Vec<(String, Entry)>> {
        self.versions_with(commits, &[])
    }

    /// Those of them in which a line that opens a conflict has come or gone.
    pub fn versions_touching_markers(&self, commits: &[Commit]) -> Result<Vec<(String, Entry)>> {
        // Git compares a file in memory. One that is larger counts as binary, and is passed over.
        self.on_settings().with_settings(&["core.bigFileThreshold=16m"]).versions_with(commits, &["-G", MARKER])
    }

    /// Whether a file has a line that opens a conflict, and one that closes it.
    pub fn has_conflict_markers(&self, entry: &Entry) -> Result<bool> {
        if !entry.mode.starts_with("100") {
            return Ok(false);
        }
        let grep = ["grep", "--quiet", "--basic-regexp", "--all-match", "-e", MARKER, "-e", "^>>>>>>> ", &entry.object];
        let (has_both, _) = self.ask(grep)?;
        Ok(has_both)
    }

    /// Every file of a tree, by its name.
    pub fn entries_of(&self, tree: &impl Revision) -> Result<BTreeMap<String, Entry>> {
        let entry = |line: &String| {
            let (fields, name) = line.split_once('\t')?;
            let [mode, _, object] = fields.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some((name.to_owned(), Entry::of(mode, object)?))
        };
        Ok(self.list(["ls-tree", "-r", "-z", "--full-tree", &tree.word()])?.iter().filter_map(entry).collect())
    }

    /// `None` if the tree has nothing of that name. A folder is an entry too.
    pub fn entry_in(&self, tree: &impl Revision, name: &str) -> Result<Option<Entry>> {
        let git = self.with("GIT_LITERAL_PATHSPECS", "1");
        let list = ["ls-tree", "-z", "--full-tree", &tree.word(), "--"].map(path_of);
        let listed = name_of(&git.bytes(list.into_iter().chain([path_of(name)]), Vec::new())?);
        Ok(match listed.split([' ', '\t']).collect::<Vec<_>>()[..] {
            [mode, _, object, ..] => Entry::of(mode, object),
            _ => None,
        })
    }

    /// A tree with some of its files replaced, or removed where no entry is given.
    pub fn tree_replacing(&self, tree: &TreeId, files: &[(&String, Option<&Entry>)]) -> Result<TreeId> {
        let scratch = store::scratch_folder()?;
        let git = self.with_settings(&["core.fsync=committed", "core.splitIndex=false", "core.sparseCheckout=false"]);
        let git = git.with("GIT_INDEX_FILE", scratch.path().join("index").to_string_lossy());
        git.act(["read-tree", tree])?;
        let line = |(name, entry): &(&String, Option<&Entry>)| match entry {
            Some(Entry { mode, object }) => format!("{mode} {object}\t{name}"),
            None => format!("0 {}\t{name}", "0".repeat(tree.len())),
        };
        git.feed(["update-index", "--replace", "-z", "--index-info"], listing_of(files.iter().map(line)))?;
        git.run(["write-tree"]).map(TreeId)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_that_is_read_and_written_again_keeps_its_author_and_its_message() {
        let folder = tempfile::tempdir().unwrap();
        let git = Git::at(folder.path());
        git.init().unwrap();
        let git = git.as_committer("test").with("GIT_AUTHOR_DATE", "@5 +0530");
        let message = "First\n\n    An indented line\n\nparent of none\ngpgsig is only a word";
        git.commit_quietly(message).unwrap();
        let [first] = &git.commits_beyond(&[git.head().unwrap().unwrap()], &[]).unwrap()[..] else { panic!() };
        assert_eq!(first.contents.message, message);
        assert!(first.contents.parents.is_empty() && !first.has_signature);

        let copy = git.with("GIT_AUTHOR_DATE", "@9 +0000").write_commit(&first.contents, false).unwrap();
        assert_eq!(git.commits_beyond(&[copy], &[]).unwrap()[0].contents, first.contents);
    }

    #[test]
    fn the_new_version_of_a_file_is_read_from_a_commit_and_from_a_merge() {
        let listed = "c1\0:000000 100644 00 aa A\0:new\0:100644 000000 bb 00 D\0gone\0c2\0::100644 100644 100755 cc dd ee MM\0both\0";
        let expected = [(":new", "100644", "aa"), ("both", "100755", "ee")];
        assert_eq!(versions_in(listed), expected.map(|(name, mode, id)| (name.into(), Entry::of(mode, id).unwrap())));
    }
}
