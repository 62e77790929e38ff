//! The commit from which a task's worktree starts.

use std::collections::{HashSet, VecDeque};

use crate::{
    base::{
        error::{Result, fail},
        git::{Branch, CommitId, Git, Joined},
        yaml,
    },
    fleet::{
        lifecycle::{Brief, Foundation, HeldWork, Prerequisite, WorkRecord},
        plan::base::BaseTips,
        proposal::stack::{self, Top},
        review::{
            landing::{by_hand, lay::Layer},
            repository::Repository,
        },
        task::{Task, taken::Taken},
    },
    protocol::{config::project::ProjectSettings, message::Kind, settings::Merging, workspace::Project},
};

pub struct Start {
    pub joined: Joined,
    /// `None` where it does not start from the base branch.
    pub foundation: Option<Foundation>,
}

/// The unmerged tasks that one builds on. One that changed nothing stands for its own prerequisites.
fn work_of(project: &Project, git: &Git, tips: &BaseTips, mut ids: VecDeque<String>) -> Result<Vec<WorkRecord>> {
    let mut seen = HashSet::new();
    let mut unmerged = Vec::new();
    while let Some(id) = ids.pop_front() {
        let work = by_hand::notice(project, git, tips, WorkRecord::read(project, &id)?)?;
        if !seen.insert(id) || work.is_merged {
            continue;
        }
        if let Some(retry) = &work.retried_as
            && WorkRecord::read(project, retry)?.commit.is_some()
        {
            ids.push_front(retry.clone());
        } else if work.commit.is_some() {
            unmerged.push(work);
        } else {
            ids.extend(work.after);
        }
    }
    Ok(unmerged)
}

/// The commit that a review is of.
pub fn commit_to_review(task: &Task, git: &Git) -> Result<Option<CommitId>> {
    if task.mail.message.kind() != Some(Kind::ReviewRequest) {
        return Ok(None);
    }
    let Ok(fields) = yaml::parse(task.mail.message.body().as_bytes()) else { return Ok(None) };
    let field = |key| fields.get(key)?.text();
    if let Some(head) = field("declared_head") {
        let commit = match CommitId::parse(head) {
            Some(commit) => git.commit_at(&commit)?,
            None => None,
        };
        return commit
            .map(Some)
            .ok_or_else(|| fail!("the commit to review, {head}, is not in the repository; fetch it"));
    }
    match field("branch") {
        Some(name) => git.commit_at(&Branch::new(name)),
        None => Ok(None),
    }
}

pub struct StartingPoint<'a> {
    pub task: &'a Task,
    pub taken: &'a Taken,
    pub work: &'a WorkRecord,
    pub repository: &'a Repository,
    pub settings: &'a ProjectSettings,
}

/// Exactly on the pull request below it, so that its own shows nothing else.
fn stacked_on(git: &Git, top: Top, tips: &BaseTips) -> Result<Start> {
    let foundation = Foundation {
        base: Vec::from_iter(git.merge_base(&tips.newest, &top.head)?),
        tasks: vec![HeldWork { id: top.id, commit: top.head.clone() }],
        start: Some(top.head.clone()),
    };
    Ok(Start { joined: Joined { commit: top.head, conflicts: Vec::new() }, foundation: Some(foundation) })
}

/// The newest base, with the unmerged work that a task builds on.
pub fn with_prerequisites(
    project: &Project,
    repository: &Repository,
    settings: &ProjectSettings,
    work: &WorkRecord,
    prerequisites: &[Prerequisite],
) -> Result<Start> {
    let tips = &repository.tips()?;
    let mut builds_on =
        work_of(project, &repository.git, tips, prerequisites.iter().map(|it| it.id.clone()).collect())?;
    if let Some(fixed) = &work.fixes_merge_of {
        builds_on.push(WorkRecord::read(project, &fixed.id)?);
    }
    if repository.merging == Merging::Pr
        && let Some(top) = stack::top_of(project, &repository.git, &builds_on)?
    {
        return stacked_on(&repository.git, top, tips);
    }
    let mut start = Joined { commit: tips.newest.clone(), conflicts: Vec::new() };
    let mut foundation = Foundation { base: vec![tips.newest.clone()], ..Foundation::default() };
    for other in builds_on {
        let Some(commit) = other.commit.clone() else { continue };
        let joined = Layer::new(project, repository, tips, settings)?.bring_in(&start.commit, &other, &commit)?;
        start.commit = joined.commit;
        start.conflicts.extend(joined.conflicts);
        foundation.tasks.push(HeldWork { id: other.id, commit });
    }
    foundation.start = start.conflicts.is_empty().then(|| start.commit.clone());
    Ok(Start { joined: start, foundation: Some(foundation) })
}

impl StartingPoint<'_> {
    fn on_newest_base(&self) -> Result<Start> {
        let prerequisites = &self.taken.briefing.prerequisites;
        with_prerequisites(&self.task.mail.owner.project, self.repository, self.settings, self.work, prerequisites)
    }

    /// What its sender's machine has chosen.
    fn as_briefed(&self) -> Result<Option<Start>> {
        let Some(Brief { start: Some(start), conflicts, .. }) = self.work.brief() else { return Ok(None) };
        let commit = self.repository.git.commits_among(std::slice::from_ref(start))?.pop().ok_or_else(|| {
            fail!("the commit that it starts from, {start:.12}, has not come; `oacp remote status` tells why")
        })?;
        let foundation = Foundation { base: vec![commit.clone()], ..Foundation::default() };
        Ok(Some(Start { joined: Joined { commit, conflicts: conflicts.clone() }, foundation: Some(foundation) }))
    }

    /// Given if the forge has sent the task back.
    pub fn start_of_round(&self) -> Option<Joined> {
        Some(Joined { commit: self.work.round_start()?.clone(), conflicts: self.work.feedback()?.conflicts.clone() })
    }

    /// That of its review or its earlier work, or else the newest base with the work that it builds on.
    pub fn find(&self) -> Result<Start> {
        if let Some(joined) = self.start_of_round() {
            return Ok(Start { joined, foundation: None });
        }
        if let Some(commit) = commit_to_review(self.task, &self.repository.git)?.or(self.work.commit.clone()) {
            return Ok(Start { joined: Joined { commit, conflicts: Vec::new() }, foundation: None });
        }
        self.as_briefed()?.map_or_else(|| self.on_newest_base(), Ok)
    }

    /// A start on the newest base, and the task's work so far on top of that.
    pub fn moving(&self, tip: &CommitId) -> Result<(Start, Joined)> {
        let tips = self.repository.tips()?;
        let layer = Layer::new(&self.task.mail.owner.project, self.repository, &tips, self.settings)?;
        let start = self.on_newest_base()?;
        let mut moved = layer.move_work(self.work, tip, &start.joined.commit)?;
        moved.conflicts.extend(start.joined.conflicts.iter().cloned());
        Ok((start, moved))
    }
}
