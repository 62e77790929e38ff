//! A task's commits on their way to another machine. They pass the publication gate, and touch no branch at either end.

use std::path::PathBuf;

use serde_json::json;

use crate::{
    base::{
        error::Result,
        git::{CommitId, Reference},
        name::MachineName,
        store::{self, Access, Staged},
    },
    fleet::{
        lifecycle::{ParcelHold, WorkEvent, WorkRecord},
        proposal::gate::{Audience, Gate},
        review::repository::Repository,
    },
    protocol::{config::project::ProjectSettings, settings::LOCAL_ONLY, workspace::Project},
};

pub const LARGEST_PACK: u64 = 32 << 20;
/// Of the commits that a machine no longer offers, so many are kept. Its next packs then hold only what is newer.
const MOST_KEPT: usize = 4;

/// The commits that have come from one machine, each under a reference of its own.
pub struct Received<'a> {
    repository: &'a Repository,
    folder: String,
    /// Newest first.
    pub commits: Vec<CommitId>,
}

impl<'a> Received<'a> {
    pub fn from(repository: &'a Repository, machine: &MachineName) -> Result<Self> {
        let folder = format!("refs/oacp/machines/{machine}/");
        Ok(Self { commits: repository.git.newest_in(&folder)?, repository, folder })
    }

    /// With no pack, it counts if it has come another way.
    pub fn add(&mut self, commit: &CommitId, pack: Option<Vec<u8>>) -> Result<()> {
        let git = &self.repository.git;
        pack.map(|pack| git.unpack(pack)).transpose()?;
        for commit in git.commits_among(std::slice::from_ref(commit))? {
            git.keep_if_whole(&Reference::under(&self.folder, &commit), &commit)?;
            self.commits.insert(0, commit);
        }
        Ok(())
    }

    pub fn forget_all_but(&mut self, offered: &[&CommitId]) -> Result<()> {
        let old: Vec<CommitId> =
            self.commits.iter().filter(|it| !offered.contains(it)).skip(MOST_KEPT).cloned().collect();
        for commit in &old {
            self.repository.git.forget_reference(&Reference::under(&self.folder, commit))?;
        }
        self.commits.retain(|commit| !old.contains(commit));
        Ok(())
    }
}

pub struct Packer<'a> {
    pub project: &'a Project,
    pub settings: &'a ProjectSettings,
    pub repository: &'a Repository,
    pub machine: &'a MachineName,
    /// The commits that both machines have.
    pub shared: &'a [CommitId],
}

impl Packer<'_> {
    fn judge_and_pack(&self, work: &WorkRecord, commit: &CommitId, key: &str) -> Result<Result<Vec<u8>, ParcelHold>> {
        let git = &self.repository.git;
        let hold = |why: &str, allowance| {
            let reason = format!("its commits up to {commit:.12} are not sent to {}: {why}", self.machine);
            Ok(Err(ParcelHold { key: key.into(), reason, allowance }))
        };
        let Some(pack) = git.pack(commit, self.shared, LARGEST_PACK)? else {
            return hold(&format!("what that machine lacks is over {} MiB", LARGEST_PACK >> 20), None);
        };
        let on_origin = git.commit_at(&self.repository.base.on_origin())?;
        let published: Vec<CommitId> = self.shared.iter().cloned().chain(on_origin).collect();
        let outgoing = git.commits_beyond(std::slice::from_ref(commit), &published)?;
        let findings = Gate::new(git, self.settings, Audience::Machine, &published)?.judge(&outgoing)?;
        let allowances = findings.words.iter().map(|words| store::sha256(format!("{commit} {words}").as_bytes()));
        // Fewer commits may be left to send than a person has allowed, and so each finding is allowed by itself.
        let allowances: Vec<String> = allowances.collect();
        if allowances.iter().all(|one| work.allowed_parcels.iter().any(|allowed| allowed.contains(one))) {
            return Ok(Ok(pack));
        }
        hold(&findings.in_words(), Some(allowances.join(" ")))
    }

    /// The file of the pack that brings a task's commit there. `None` if the task's record now says why there is none.
    pub fn pack(&self, work: &WorkRecord, commit: &CommitId) -> Result<Option<PathBuf>> {
        let judged =
            json!([self.project.name, commit, self.shared, self.settings.get(&LOCAL_ONLY), work.allowed_parcels]);
        let key = store::sha256(judged.to_string().as_bytes());
        if work.parcel_hold.as_ref().is_some_and(|hold| hold.key == key) {
            return Ok(None);
        }
        let path = self.project.home.remote_packs_dir().join(&key);
        let mut hold = None;
        if !path.exists() {
            match self.judge_and_pack(work, commit, &key)? {
                Ok(pack) => Staged::new(&path, &pack, Access::Shared)?.replace()?,
                Err(found) => hold = Some(found),
            }
        }
        let packed = hold.is_none().then_some(path);
        if hold != work.parcel_hold {
            WorkRecord::apply(self.project, &work.id, WorkEvent::ParcelHeld(hold))?;
        }
        Ok(packed)
    }
}
