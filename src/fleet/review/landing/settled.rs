//! Which of the commits in a task's work are not to land with it: those that the base branch had when it began, though a
//! person may have taken them off since, and those of tasks that have landed as other commits.

use std::collections::HashSet;

use crate::{
    base::{
        error::Result,
        git::{CommitId, Git},
    },
    fleet::lifecycle::{Foundation, HeldWork, WorkRecord},
    protocol::workspace::Project,
};

/// A record of 4e8724f names only its prerequisites.
fn foundation_of(project: &Project, work: &WorkRecord) -> Result<Foundation> {
    if let Some(foundation) = &work.foundation {
        return Ok(foundation.clone());
    }
    let mut foundation = Foundation::default();
    for id in work.after.iter().chain(work.fixes_merge_of.iter().map(|fixed| &fixed.id)) {
        foundation
            .tasks
            .extend(WorkRecord::read(project, id)?.commit.map(|commit| HeldWork { id: id.clone(), commit }));
    }
    Ok(foundation)
}

/// One task's work, which is not merged.
#[derive(Clone)]
pub struct Piece {
    pub work: WorkRecord,
    pub commit: CommitId,
    pub foundation: Foundation,
}

/// A task's work, with all the unmerged work that it holds.
pub struct Stack {
    /// Each is after those that it holds, and so the task's own is the last.
    pub pieces: Vec<Piece>,
    /// The commits of the tasks that they build on, and that are merged.
    pub landed: HashSet<CommitId>,
}

impl Stack {
    fn add(
        &mut self,
        ahead: &HashSet<String>,
        project: &Project,
        git: &Git,
        work: WorkRecord,
        commit: CommitId,
    ) -> Result<()> {
        let foundation = foundation_of(project, &work)?;
        for held in &foundation.tasks {
            let other = WorkRecord::read(project, &held.id)?;
            let is_seen = self.pieces.iter().any(|piece| piece.commit == held.commit);
            if other.is_merged || ahead.contains(&other.id) {
                self.landed.insert(held.commit.clone());
            } else if !is_seen && held.commit != commit && git.is_ancestor(&held.commit, &commit).unwrap_or(false) {
                self.add(ahead, project, git, other, held.commit.clone())?;
            }
        }
        self.pieces.push(Piece { work, commit, foundation });
        Ok(())
    }

    pub fn of(project: &Project, git: &Git, work: &WorkRecord, commit: &CommitId) -> Result<Self> {
        Self::behind(&HashSet::new(), project, git, work, commit)
    }

    /// The same, where the tasks that are `ahead` of it in a train count as merged.
    pub fn behind(
        ahead: &HashSet<String>,
        project: &Project,
        git: &Git,
        work: &WorkRecord,
        commit: &CommitId,
    ) -> Result<Self> {
        let mut stack = Self { pieces: Vec::new(), landed: HashSet::new() };
        stack.add(ahead, project, git, work.clone(), commit.clone())?;
        Ok(stack)
    }

    /// The pieces that this one holds and that have not landed, with itself.
    pub fn unlanded_in<'a>(&'a self, piece: &'a Piece) -> Vec<&'a Piece> {
        let mut wanted = HashSet::from([&piece.commit]);
        let mut found = Vec::new();
        for other in self.pieces.iter().rev() {
            if wanted.contains(&other.commit) && (other.commit == piece.commit || !self.landed.contains(&other.commit))
            {
                wanted.extend(other.foundation.tasks.iter().map(|held| &held.commit));
                found.push(other);
            }
        }
        found
    }

    /// What this piece holds and is not to bring in.
    pub fn settled_in(&self, piece: &Piece) -> Vec<CommitId> {
        let mut settled = Vec::new();
        for Foundation { base, tasks, start } in self.unlanded_in(piece).into_iter().map(|it| &it.foundation) {
            let landed: Vec<&CommitId> =
                tasks.iter().map(|held| &held.commit).filter(|it| self.landed.contains(it)).collect();
            if landed.len() == tasks.len() {
                settled.extend(start.clone());
            }
            settled.extend(base.iter().chain(landed).cloned());
        }
        settled.sort();
        settled.dedup();
        settled
    }
}

/// The settled commits that a line of history lacks.
pub struct Lacking {
    pub commits: Vec<CommitId>,
    /// They bring no change of their own: each only joins others, or is on the base branch's upstream.
    pub are_harmless: bool,
}

impl Lacking {
    pub fn of(git: &Git, settled: &[CommitId], onto: &CommitId, known: &[CommitId]) -> Result<Self> {
        let settled: Vec<CommitId> = settled.iter().filter(|commit| *commit != onto).cloned().collect();
        let mut beyond = git.commits_beyond(&settled, std::slice::from_ref(onto))?;
        let commits: Vec<CommitId> = settled.into_iter().filter(|id| beyond.iter().any(|it| it.id == *id)).collect();
        if known.len() > 1 {
            beyond = git.commits_beyond(&commits, &[known, std::slice::from_ref(onto)].concat())?;
        }
        Ok(Self { commits, are_harmless: beyond.iter().all(|commit| commit.is_merge()) })
    }
}
