//! Writing a task's commits anew, so that none holds what must not stay in a history.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::message::Trailers;
use crate::{
    base::{
        error::Result,
        git::{Commit, CommitId, Contents, Entry, Git, TreeId},
        markup,
    },
    guard::envelope::paths::is_secret_name,
};

/// What to put in place of a file. With no entry, the file is removed.
type Replacement = Option<Entry>;

#[derive(Clone, Copy)]
pub enum Signing<'a> {
    Off,
    /// A signature is believed only in this commit and those before it, since a run can write any header.
    On {
        trusted: Option<&'a CommitId>,
    },
}

pub struct Rewrite<'a> {
    /// It has a name to commit under.
    pub git: &'a Git,
    pub signing: Signing<'a>,
    /// For the task's own commits.
    pub trailers: Option<&'a Trailers>,
    /// These commits, and those before them, are not the task's own.
    pub others: &'a [CommitId],
    /// The files that none of its own commits may change, each as it is to stay.
    pub left_out: BTreeMap<String, Replacement>,
    /// The messages that the repository's hooks have edited.
    pub messages: HashMap<CommitId, String>,
    /// A forge will read the messages of its own commits.
    pub is_for_forge: bool,
}

/// The versions of one file that only the middle of a history has.
struct Unfit {
    versions: BTreeSet<Entry>,
    last: Replacement,
}

/// Those of `commits` that any of `tips` has.
fn reached_from<'a>(tips: impl IntoIterator<Item = &'a CommitId>, commits: &'a [Commit]) -> HashSet<&'a CommitId> {
    let mut reached: HashSet<&CommitId> = tips.into_iter().collect();
    for commit in commits.iter().rev() {
        if reached.contains(&commit.id) {
            reached.extend(&commit.contents.parents);
        }
    }
    reached
}

impl<'a> Rewrite<'a> {
    pub fn new(git: &'a Git, signing: Signing<'a>) -> Self {
        Self {
            git,
            signing,
            trailers: None,
            others: &[],
            left_out: BTreeMap::new(),
            messages: HashMap::new(),
            is_for_forge: false,
        }
    }

    /// Each secret file that a later commit has changed or removed, and each file whose conflict a later one has resolved.
    fn unfit_files(&self, commits: &[Commit]) -> Result<BTreeMap<String, Unfit>> {
        let mut unfit = BTreeMap::new();
        let Some((tip, earlier)) = commits.split_last().filter(|(_, earlier)| !earlier.is_empty()) else {
            return Ok(unfit);
        };
        let written = self.git.versions_written(earlier)?;
        let mut marked = BTreeSet::new();
        for (name, _) in self.git.versions_touching_markers(earlier)? {
            let last = self.git.entry_in(&tip.id, &name)?;
            if !last.map_or(Ok(false), |last| self.git.has_conflict_markers(&last))? {
                marked.insert(name);
            }
        }
        for (name, entry) in written {
            let is_doubtful =
                is_secret_name(name.as_ref()) || (marked.contains(&name) && self.git.has_conflict_markers(&entry)?);
            if !is_doubtful {
                continue;
            }
            let last = self.git.entry_in(&tip.id, &name)?;
            if last.as_ref() != Some(&entry) {
                unfit.entry(name).or_insert(Unfit { versions: BTreeSet::new(), last }).versions.insert(entry);
            }
        }
        Ok(unfit)
    }

    fn fit_tree(&self, tree: &TreeId, unfit: &BTreeMap<String, Unfit>, is_own: bool) -> Result<TreeId> {
        if unfit.is_empty() && (self.left_out.is_empty() || !is_own) {
            return Ok(tree.clone());
        }
        let entries = self.git.entries_of(tree)?;
        let mut replaced = BTreeMap::new();
        for (name, Unfit { versions, last }) in unfit {
            if entries.get(name).is_some_and(|entry| versions.contains(entry)) {
                replaced.insert(name, last.as_ref());
            }
        }
        if is_own {
            replaced.extend(self.left_out.iter().map(|(name, kept)| (name, kept.as_ref())));
        }
        replaced.retain(|name, entry| entries.get(*name) != *entry);
        if replaced.is_empty() {
            return Ok(tree.clone());
        }
        self.git.tree_replacing(tree, &Vec::from_iter(replaced))
    }

    /// Its parent, if all that the commit changed has been taken out of it.
    fn parent_if_emptied(&self, commit: &Commit, new: &Contents) -> Result<Option<CommitId>> {
        let ([old_parent], [parent]) = (&commit.contents.parents[..], &new.parents[..]) else { return Ok(None) };
        if new.tree == commit.contents.tree && parent == old_parent {
            return Ok(None);
        }
        let is_emptied = self.git.tree_of(parent)? == new.tree && self.git.tree_of(old_parent)? != commit.contents.tree;
        Ok(is_emptied.then(|| parent.clone()))
    }

    /// `commits` are each after their parents. Returns what has become of the last, or `None` if there is none.
    pub fn apply(&self, commits: &[Commit]) -> Result<Option<CommitId>> {
        let unfit = self.unfit_files(commits)?;
        let others = reached_from(self.others, commits);
        let (is_signed, trusted) = match self.signing {
            Signing::Off => (false, HashSet::new()),
            Signing::On { trusted } => (true, reached_from(trusted.into_iter().chain(self.others), commits)),
        };
        let mut rewritten: HashMap<&CommitId, CommitId> = HashMap::new();
        for commit in commits {
            let is_own = !others.contains(&commit.id);
            let mut new = commit.contents.clone();
            new.tree = self.fit_tree(&new.tree, &unfit, is_own)?;
            new.parents = new.parents.iter().map(|parent| rewritten.get(parent).unwrap_or(parent).clone()).collect();
            new.parents.dedup();
            if let Some(edited) = self.messages.get(&commit.id) {
                new.message.clone_from(edited);
            }
            if self.is_for_forge && is_own {
                new.message = markup::defused(&new.message);
            }
            if let Some(trailers) = self.trailers.filter(|_| is_own) {
                new.message = trailers.added_to(&new.message);
            }
            let lacks_signature = is_signed && !(commit.has_signature && trusted.contains(&commit.id));
            let id = match self.parent_if_emptied(commit, &new)? {
                Some(parent) => parent,
                None if new == commit.contents && !lacks_signature => commit.id.clone(),
                None => self.git.write_commit(&new, is_signed)?,
            };
            rewritten.insert(&commit.id, id);
        }
        Ok(commits.last().and_then(|tip| rewritten.remove(&tip.id)))
    }
}
