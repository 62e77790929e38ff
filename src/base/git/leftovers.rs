//! Committing the files of a run that has staged nothing. That needs nothing from the runs' git folder, so it is done with the
//! owner's settings and index. One sandbox, in which the tree is read-only, makes the commit, packs it, and lists what is left.

use super::{
    command::Git,
    files::{self, NewCommit},
    ids::CommitId,
    inside::{self, Inside},
    names::{fields_of, listing_of},
    run_tree::RunTree,
    script::Script,
};
use crate::base::{
    error::{Result, fail},
    process::sandbox::Right,
    store::{Stamp, Untrusted, parallel},
};

const PACK_FILE: &str = "new.pack";
const MOST_HEAD_BYTES: u64 = 1 << 10;

impl RunTree {
    /// The index comes first. An interruption then leaves the files staged, and the next try commits them.
    fn advance_owner(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        self.remove_owners_stale_locks()?;
        self.reset_owners_index(to)?;
        let moved = self.move_owners_head(from, to);
        if moved.is_err() {
            // A person may have committed here meanwhile, and their next commit must not undo that one.
            self.reset_owners_index(&self.owners_head()?)?;
        }
        moved
    }

    /// Returns false, and does nothing, if the commit needs the runs' git folder. `meanwhile` may be called on another
    /// thread, as soon as the owner's repository has the commit.
    pub fn commit_as_the_owner(
        &self,
        git: &Git,
        commit: &NewCommit,
        meanwhile: impl FnOnce(&CommitId) -> Result<()> + Send,
    ) -> Result<bool> {
        let Some(_turn) = self.take_turn()? else { return Ok(false) };
        // A commit that a filter keeps from coming out stays in the runs' git folder, for the next run to mend.
        if !self.record.filters.is_empty() {
            return Ok(false);
        }
        // What a person has staged here is not for this commit.
        if !self.is_level()? || !self.has_clean_owners_index() {
            return Ok(false);
        }
        let before = self.owners_head()?;
        let inside = Inside::as_the_owner(&git.without_housekeeping(), self.clone(), Right::Read)?;
        let git_dir = inside.scratch();
        let began = Stamp::of(git_dir);
        let mut script = Script::default();
        commit.add_to(&mut script);
        script.add_apart(&inside::PACK, &inside::wanted_in_pack("HEAD", &before), &git_dir.join(PACK_FILE));
        script.add(&files::status_with(&files::WHOLE_STATUS));
        let status = inside.git.run_script(&script, listing_of(commit.names))?;

        let head = Untrusted(git_dir).read("HEAD", MOST_HEAD_BYTES)?.unwrap_or_default();
        let head = CommitId::parse(head.trim_end()).ok_or_else(|| fail!("git has made no commit in the sandbox"))?;
        let pack = Untrusted(git_dir).open(PACK_FILE)?.ok_or_else(|| fail!("git has made no pack in the sandbox"))?;
        self.outside().take_in(pack, &head, &before)?;
        self.import_large_files(git_dir)?;
        let advance = || {
            self.advance_owner(&before, &head)?;
            self.export_head(&head)
        };
        parallel::beside(|| meanwhile(&head), advance)?;
        self.note_clean_index();
        let status = fields_of(&status);
        if let Some(began) = began {
            self.note_untouched(&head, &status, began);
        }
        self.note_status(head, status);
        Ok(true)
    }
}
