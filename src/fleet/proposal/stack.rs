//! Pull requests that are stacked on one another, and the tasks that may start on top of them.

use std::collections::BTreeSet;

use crate::{
    base::{
        error::{Result, fail},
        git::{CommitId, Git},
    },
    fleet::{
        lifecycle::{BoardEvent, Fate, Planned, Proposal, Status, WorkRecord},
        plan::board::Board,
        task::locate,
    },
    protocol::workspace::Project,
};

/// No plan has a longer chain, so one that seems to is a circle in damaged records.
const DEEPEST: usize = 10_000;

/// A task that another's pull request is stacked on, or was.
pub struct Lower {
    pub work: WorkRecord,
    pub proposal: Proposal,
}

impl Lower {
    fn read(project: &Project, id: &str) -> Result<Self> {
        let work = WorkRecord::read(project, id)?;
        let proposal = work.proposal.clone().ok_or_else(|| fail!("the record of {id} has lost its pull request"))?;
        Ok(Self { work, proposal })
    }

    /// Its work is not to land.
    pub fn is_rejected(&self) -> bool {
        !self.work.is_merged && (self.proposal.fate == Fate::Closed || self.work.is_given_up)
    }

    fn is_open(&self) -> bool {
        self.proposal.fate == Fate::Open && !self.work.is_merged && !self.is_rejected()
    }

    /// The task below it. `None` for the base branch.
    fn next(&self) -> Option<&String> {
        match &self.proposal.fate {
            _ if self.work.is_merged => None,
            Fate::MergedBelow { into, .. } => Some(into),
            _ => self.proposal.stacked_on.as_ref(),
        }
    }

    /// The commit with which another branch has come to have its work.
    pub fn merged_as(&self) -> Option<&CommitId> {
        match &self.proposal.fate {
            _ if self.work.is_merged => self.work.landed_as.as_ref().or(self.work.commit.as_ref()),
            Fate::MergedBelow { commit, .. } => Some(commit),
            _ => None,
        }
    }
}

/// That task, and each below it.
pub fn from(project: &Project, id: Option<&String>) -> Result<Vec<Lower>> {
    let mut stack: Vec<Lower> = Vec::new();
    let mut next = id.cloned();
    while let Some(id) = next {
        if stack.len() == DEEPEST {
            return Err(fail!("the pull request of {id} is stacked on itself"));
        }
        let lower = Lower::read(project, &id)?;
        next = lower.next().cloned();
        stack.push(lower);
    }
    Ok(stack)
}

/// What a pull request belongs on by now.
pub struct Target {
    /// `None` for the base branch.
    pub lower: Option<Lower>,
    /// Those that it was stacked on, and that have been merged or closed since.
    pub left: Vec<Lower>,
}

impl Target {
    pub fn of(project: &Project, stacked_on: Option<&String>) -> Result<Self> {
        let mut left = from(project, stacked_on)?;
        let open = left.iter().position(Lower::is_open).unwrap_or(left.len());
        let lower = left.drain(open..).next();
        Ok(Self { lower, left })
    }

    pub fn lower_id(&self) -> Option<String> {
        self.lower.as_ref().map(|lower| lower.work.id.clone())
    }
}

/// The task on which the first pull request of this work is stacked: the highest of those whose work it holds.
pub fn first_lower(project: &Project, work: &WorkRecord) -> Result<Option<String>> {
    let mut heights = Vec::new();
    for held in work.foundation.iter().flat_map(|foundation| &foundation.tasks) {
        if WorkRecord::read(project, &held.id)?.proposal.is_some_and(|proposal| proposal.head.is_some()) {
            heights.push((from(project, Some(&held.id))?.len(), held.id.clone()));
        }
    }
    Ok(heights.into_iter().max().map(|(_, id)| id))
}

/// An open pull request that holds the work of several tasks.
pub struct Top {
    pub id: String,
    pub head: CommitId,
    is_on_base: bool,
}

/// The one among the pull requests of these tasks that holds all of their work, if there is one.
pub fn top_of(project: &Project, git: &Git, unmerged: &[WorkRecord]) -> Result<Option<Top>> {
    if unmerged.iter().any(|work| work.proposal.is_none()) {
        return Ok(None);
    }
    for candidate in unmerged {
        let Some(top) = Target::of(project, Some(&candidate.id))?.lower else { continue };
        let Some(head) = top.proposal.head.clone() else { continue };
        let stack = from(project, Some(&top.work.id))?;
        let mut holds_all = true;
        for other in unmerged.iter().filter(|other| stack.iter().all(|lower| lower.work.id != other.id)) {
            let merged_as = Lower::read(project, &other.id)?.merged_as().cloned();
            holds_all &= merged_as.map_or(Ok(false), |commit| git.is_ancestor(&commit, &head))?;
        }
        if holds_all {
            return Ok(Some(Top { id: top.work.id, head, is_on_base: stack.len() == 1 }));
        }
    }
    Ok(None)
}

enum Readiness {
    Ready,
    /// Once this task's pull request has the newest base branch.
    AfterUpdateOf(String),
    Waiting,
}

fn readiness(project: &Project, git: &Git, planned: &Planned) -> Result<Readiness> {
    let read = |id: &String| WorkRecord::read(project, id);
    let prerequisites = planned.after.iter().map(read).collect::<Result<Vec<_>>>()?;
    let (open, ended): (Vec<_>, Vec<_>) =
        prerequisites.into_iter().partition(|work| planned.waiting_for.contains(&work.id));
    for work in &open {
        if work.is_merged || locate::status_of(project, work)? != Some(Status::Proposed) {
            return Ok(Readiness::Waiting);
        }
    }
    let Some(top) = top_of(project, git, &open)? else { return Ok(Readiness::Waiting) };
    for work in ended.iter().filter(|work| work.is_merged) {
        let Some(commit) = work.landed_as.as_ref().or(work.commit.as_ref()) else { continue };
        if !git.is_ancestor(commit, &top.head)? {
            return Ok(if top.is_on_base { Readiness::AfterUpdateOf(top.id) } else { Readiness::Waiting });
        }
    }
    Ok(Readiness::Ready)
}

#[derive(Default)]
pub struct Released {
    pub has_any: bool,
    /// The tasks whose pull requests lack merged work that a dependant needs.
    pub behind: BTreeSet<String>,
}

/// Lets each task start that waits only for one stack of open pull requests. The caller then delivers them.
pub fn release_dependants(project: &Project, git: &Git) -> Result<Released> {
    let open = WorkRecord::open(project)?;
    let proposed: BTreeSet<&String> =
        open.iter().filter(|work| work.pull_request().is_some()).map(|work| &work.id).collect();
    let mut released = Released::default();
    let board = Board::read(project)?;
    for planned in board.tasks().filter(|planned| !planned.waiting_for.is_empty()) {
        // Another machine would not know what its pull request is stacked on.
        let stays_here = || planned.agents.iter().all(|name| project.agent(name.clone()).require_here().is_ok());
        if !planned.waiting_for.iter().all(|id| proposed.contains(id)) || !stays_here() {
            continue;
        }
        match readiness(project, git, planned)? {
            Readiness::Ready => {
                let mut board = Board::edit(project)?;
                for id in &planned.waiting_for {
                    board.apply(&planned.id, BoardEvent::PrerequisiteDone(id.clone()))?;
                }
                board.save()?;
                released.has_any = true;
            }
            Readiness::AfterUpdateOf(id) => drop(released.behind.insert(id)),
            Readiness::Waiting => {}
        }
    }
    Ok(released)
}
