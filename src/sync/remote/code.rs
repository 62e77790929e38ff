//! The commits that one project exchanges with one other machine.

use std::{collections::BTreeSet, path::PathBuf};

use super::{
    cache::Cache,
    manifest::{Files, Parcel, Share},
    sealing::Reader,
};
use crate::{
    base::{
        error::{Result, fail},
        git::CommitId,
        name::MachineName,
        store,
    },
    fleet::{
        afar::parcel::{LARGEST_PACK, Packer, Received},
        lifecycle::{WorkEvent, WorkRecord},
        review::repository::Repository,
    },
    protocol::{config::project::ProjectSettings, workspace::Project},
};

/// A project that has a repository with a commit.
pub struct Checkout {
    pub settings: ProjectSettings,
    pub repository: Repository,
    pub landmarks: Vec<CommitId>,
}

impl Checkout {
    /// `known` are the landmarks that were last found, which hold until the base branch moves.
    pub fn of(project: &Project, known: Option<&Vec<CommitId>>) -> Result<Option<Self>> {
        if !Repository::is_there(project)? {
            return Ok(None);
        }
        let settings = ProjectSettings::of(project)?;
        let repository = Repository::of(project, &settings)?;
        if repository.git.commit_at(&repository.base)?.is_none() {
            return Ok(None);
        }
        let tip = repository.tips()?.newest;
        let landmarks = match known.filter(|known| known.first() == Some(&tip)) {
            Some(known) => known.clone(),
            None => repository.git.landmarks(&tip)?,
        };
        Ok(Some(Self { settings, repository, landmarks }))
    }

    /// Takes in the commits that a machine offers. Returns all that we can tell it that we have.
    pub fn receive(
        &self,
        machine: &MachineName,
        theirs: Option<(&Share, &CommitId)>,
        cache: &Cache,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<CommitId>> {
        let mut received = Received::from(&self.repository, machine)?;
        if let Some((share, tip)) = theirs {
            let new: Vec<&Parcel> = share.parcels.iter().filter(|it| !received.commits.contains(&it.commit)).collect();
            for parcel in &new {
                if let Err(error) = pack_of(parcel, tip, cache).and_then(|pack| received.add(&parcel.commit, pack)) {
                    warnings.push(format!("a commit from {machine} is not taken in: {error}"));
                }
            }
            if new.iter().any(|parcel| received.commits.contains(&parcel.commit)) {
                self.repository.sync()?;
            }
            received.forget_all_but(&share.parcels.iter().map(|parcel| &parcel.commit).collect::<Vec<_>>())?;
        }
        let has: BTreeSet<CommitId> = received.commits.into_iter().chain(self.landmarks.clone()).collect();
        Ok(has.into_iter().collect())
    }
}

fn pack_of(parcel: &Parcel, tip: &CommitId, cache: &Cache) -> Result<Option<Vec<u8>>> {
    let Some(sha256) = &parcel.pack else { return Ok(None) };
    let files = cache.files(tip)?;
    let blob = files.get(Some(&cache.keys()?.own), sha256, LARGEST_PACK);
    let pack = cache.read(blob.as_slice())?.pop().filter(|pack| store::sha256(pack) == *sha256);
    pack.map(Some).ok_or_else(|| fail!("its pack is missing, too large, or not the one that was signed for"))
}

/// The commits that are offered to one machine in one sync.
pub struct Shipment<'a> {
    project: &'a Project,
    checkout: &'a Checkout,
    machine: &'a MachineName,
    reader: &'a Reader,
    theirs: &'a Share,
    /// The commits that both have. They are looked for only when needed.
    shared: Option<Vec<CommitId>>,
    pub parcels: Vec<Parcel>,
    /// The files of their packs.
    pub packs: Vec<PathBuf>,
}

impl<'a> Shipment<'a> {
    pub fn new(
        project: &'a Project,
        checkout: &'a Checkout,
        machine: &'a MachineName,
        reader: &'a Reader,
        theirs: &'a Share,
    ) -> Self {
        Self { project, checkout, machine, reader, theirs, shared: None, parcels: Vec::new(), packs: Vec::new() }
    }

    fn shared(&mut self) -> Result<Vec<CommitId>> {
        if self.shared.is_none() {
            let offered = self.theirs.parcels.iter().map(|parcel| &parcel.commit);
            let theirs: BTreeSet<&CommitId> = self.theirs.has.iter().chain(offered).collect();
            let theirs: Vec<CommitId> = theirs.into_iter().cloned().collect();
            self.shared = Some(self.checkout.repository.git.commits_among(&theirs)?);
        }
        Ok(self.shared.clone().unwrap_or_default())
    }

    /// `None` unless the other machine's repository has history in common with it.
    pub fn repository_if_related(&mut self) -> Result<Option<&'a Repository>> {
        Ok((!self.shared()?.is_empty()).then_some(&self.checkout.repository))
    }

    pub fn has_arrived(&self, commit: &CommitId) -> bool {
        self.theirs.has.contains(commit)
    }

    /// Returns false if the commit is held back.
    pub fn offer(&mut self, work: &WorkRecord, commit: &CommitId, files: &mut Files) -> Result<bool> {
        let mut parcel = Parcel { commit: commit.clone(), pack: None };
        let has_arrived = self.has_arrived(commit);
        let is_packed = self.parcels.iter().any(|other| other.commit == *commit && other.pack.is_some());
        if has_arrived || is_packed {
            if work.parcel_hold.is_some() {
                WorkRecord::apply(self.project, &work.id, WorkEvent::ParcelHeld(None))?;
            }
        } else {
            let Checkout { settings, repository, .. } = self.checkout;
            let shared = &self.shared()?;
            let packer = Packer { project: self.project, settings, repository, machine: self.machine, shared };
            if let Some(path) = packer.pack(work, commit)? {
                parcel.pack = Some(files.add(self.reader, store::require_up_to(&path, LARGEST_PACK)?.bytes));
                self.packs.push(path);
            }
        }
        let is_on_its_way = has_arrived || is_packed || parcel.pack.is_some();
        if !is_packed && !self.parcels.contains(&parcel) {
            self.parcels.push(parcel);
        }
        Ok(is_on_its_way)
    }
}
