//! Carrying commits to another repository, as a pack of what that lacks.

use std::io::Read;

use super::{
    command::Git,
    ids::{CommitId, Reference},
};
use crate::base::error::{Result, fail};

/// A smaller pack is taken apart, since thousands of tasks would leave too many.
const SMALLEST_KEPT_PACK: u64 = 1 << 20;

/// The command that takes in a pack of this size, and checks each of its objects.
pub(super) fn taking_in(pack_bytes: u64) -> [&'static str; 3] {
    if pack_bytes < SMALLEST_KEPT_PACK {
        ["unpack-objects", "-q", "--strict"]
    } else {
        ["index-pack", "--stdin", "--strict"]
    }
}

impl Git {
    /// Some of a commit's line of first parents, ever further apart, with the commit and the first of all. Whoever shares any
    /// history with it is likely to have one of them that is not much older than the newest that both have.
    pub fn landmarks(&self, tip: &CommitId) -> Result<Vec<CommitId>> {
        let listed = self.run(["rev-list", "--first-parent", tip, "--"])?;
        let last = listed.lines().count().saturating_sub(1);
        let chosen = listed.lines().enumerate().filter(|(at, _)| *at == 0 || at.is_power_of_two() || *at == last);
        Ok(chosen.filter_map(|(_, id)| CommitId::parse(id)).collect())
    }

    /// Those of these that are commits here. An id that is not all hex digits is none.
    pub fn commits_among(&self, ids: &[CommitId]) -> Result<Vec<CommitId>> {
        let ids: Vec<&CommitId> = ids.iter().filter(|id| CommitId::parse(id).is_some()).collect();
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let listed =
            self.feed(["cat-file", "--batch-check"], ids.iter().map(|id| format!("{id}\n")).collect::<String>())?;
        let is_there = |(id, line): &(&CommitId, &str)| line.starts_with(&format!("{id} commit "));
        Ok(ids.into_iter().zip(listed.lines()).filter(is_there).map(|(id, _)| id.clone()).collect())
    }

    /// All that the commit needs beyond those that are `known`. `None` if that is larger than `most_bytes`.
    pub fn pack(&self, commit: &CommitId, known: &[CommitId], most_bytes: u64) -> Result<Option<Vec<u8>>> {
        let wanted: String = known.iter().map(|known| format!("^{known}\n")).chain([format!("{commit}\n")]).collect();
        let file = self.print_file(["pack-objects", "--quiet", "--revs", "--delta-base-offset", "--stdout"], wanted)?;
        let mut pack = Vec::new();
        file.take(most_bytes + 1).read_to_end(&mut pack).map_err(|error| fail!("cannot read git's pack: {error}"))?;
        Ok(Some(pack).filter(|pack| pack.len() as u64 <= most_bytes))
    }

    /// Git checks each object, and that none is missing that any of them names.
    pub fn unpack(&self, pack: Vec<u8>) -> Result<()> {
        self.feed(taking_in(pack.len() as u64), pack).map(drop)
    }

    /// Has a reference keep a commit that has come from elsewhere, unless any of its history is missing.
    pub fn keep_if_whole(&self, reference: &Reference, commit: &CommitId) -> Result<()> {
        self.act(["rev-list", "--quiet", "--objects", commit, "--not", "--all", "--"])?;
        self.without_hooks().set_reference(reference, commit)
    }

    /// The commits of the references in a folder, newest first.
    pub fn newest_in(&self, folder: &str) -> Result<Vec<CommitId>> {
        let listed = self.run(["for-each-ref", "--sort=-committerdate", "--format=%(objectname)", folder])?;
        Ok(listed.lines().filter_map(CommitId::parse).collect())
    }
}
