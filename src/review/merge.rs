//! Merging one commit into the base branch. It is built and checked away from anyone's tree, and the branch then moves
//! only if it has not moved meanwhile.

use std::{collections::HashSet, path::PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    check::Site,
    checkout::Move,
    repository::{KEPT, Repository},
    tidy,
};
use crate::{
    error::{Error, ErrorKind, Result, fail},
    plan::sheet::{Obstacle, ObstacleKind, Sheet},
    process::{self, SignalGuard},
    setup::project::{Merging, ProjectSettings},
    store::{self, Lock, Versioned},
    task::{State, Status, Tasks, limits, locate::Found},
    text,
    time::Time,
    workspace::Project,
};

/// How often the base may move under one merge.
const TRIES: usize = 5;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Merged {
    pub id: String,
    pub merged: bool,
    pub branch: String,
    /// Why it is not merged. Nothing was changed then.
    pub reason: Option<String>,
}

struct Merger<'a> {
    project: &'a Project,
    settings: ProjectSettings,
    repository: Repository,
    mark: String,
    _queue: Lock,
}

impl<'a> Merger<'a> {
    fn wait_for_turn(project: &'a Project) -> Result<Self> {
        let (_queue, settings) = (Lock::file(&project.tasks_dir().join("merge.lock"))?, ProjectSettings::of(project)?);
        let (mut repository, mark) = (Repository::of(project, &settings)?, Sheet::default().mark(project));
        repository.git = repository.git.with(process::MARK, &mark);
        let merger = Self { project, settings, repository, mark, _queue };
        if merger.scratch().exists() {
            process::end(&merger.mark, None, false);
            merger.repository.remove_tree(&merger.scratch())?;
        }
        Move::follow(project, &merger.repository).and_then(|()| tidy::tidy(project)).map(|()| merger)
    }

    fn scratch(&self) -> PathBuf {
        store::resolve(&self.project.worktrees_dir()).join("merging")
    }

    /// Why the merged result is not good, if it is not.
    fn fault_in(&self, commit: &str) -> Result<Option<String>> {
        let (Some(command), folder) = (&self.settings.check, self.scratch()) else { return Ok(None) };
        let site = Site {
            mark: self.mark.clone(),
            goes_on: &|| limits::require_no_halt(self.project).is_ok(),
            ..Site::new(&folder, &self.settings)
        };
        let run = || {
            self.repository.add_tree(&folder, None, commit)?;
            if let Some((false, output)) =
                self.settings.prepare.as_ref().map(|prepare| site.run("project.prepare", prepare)).transpose()?
            {
                return Ok(Some(format!(
                    "project.prepare fails on the merged result: {}",
                    text::tail(&output, 1500).trim()
                )));
            }
            let evidence = site.check(
                self.project,
                command,
                Some(self.repository.git.run(["rev-parse", &format!("{commit}^{{tree}}")])?),
            )?;
            Ok((!evidence.passed).then(|| {
                format!(
                    "the check `{command}` fails on the merged result: {}",
                    text::tail(&evidence.output, 1500).trim()
                )
            }))
        };
        let halt = |error: Error| match limits::require_no_halt(self.project) {
            Err(halt) if error.kind == ErrorKind::Nothing => Error { kind: error.kind, ..halt },
            _ => error,
        };
        let fault = run().map_err(halt);
        self.repository.remove_tree(&folder).and(fault)
    }

    /// Another task whose work is in this commit, though a person has given that up.
    fn given_up_in(&self, sheet: &Sheet, commit: &str) -> Result<Option<String>> {
        let format = "--format=%(refname:lstrip=3)";
        let others = self.repository.git.run([
            "for-each-ref",
            format,
            "--merged",
            commit,
            "--no-merged",
            &self.repository.base_ref(),
            KEPT,
        ])?;
        // A run starts from its prerequisites' work, which a rebase leaves in it under other commits.
        let before = |sheet: &Sheet| sheet.run.iter().flat_map(|_| sheet.after.clone()).collect::<Vec<_>>();
        let mut left: Vec<_> = others.lines().map(String::from).chain(before(sheet)).collect();
        let mut seen = HashSet::from([sheet.id.clone()]);
        while let Some(id) = left.pop() {
            match Sheet::read(self.project, &id)? {
                other if !seen.insert(id) || other.is_merged => {}
                other if other.is_given_up && other.commit.is_some() => return Ok(Some(other.id)),
                other => left.extend(before(&other)),
            }
        }
        Ok(None)
    }

    /// Fails if the task itself was given up since `sheet` was read.
    fn given_up(&self, sheet: &Sheet, commit: &str) -> Result<Option<Obstacle>> {
        if !sheet.is_given_up && Sheet::read(self.project, &sheet.id)?.is_given_up {
            return Err(fail!("{} was given up just now", sheet.id).refused());
        }
        let reason =
            self.given_up_in(sheet, commit)?.map(|id| format!("it holds the work of {id}, which was given up"));
        Ok(reason.map(|reason| Obstacle { kind: ObstacleKind::GivenUp, reason }))
    }

    fn attempt(&self, sheet: &Sheet, commit: &str) -> Result<Option<Obstacle>> {
        let Self { project, repository, .. } = self;
        let message =
            format!("Merge: {}\n\nTask: {}", text::one_line(sheet.subject.as_deref().unwrap_or_default()), sheet.id);
        for _ in 0..TRIES {
            if let Some(obstacle) = self.given_up(sheet, commit)? {
                return Ok(Some(obstacle));
            }
            let from = repository.base_commit()?;
            let (to, conflicts) = repository.join(&from, commit, &message)?;
            if !conflicts.is_empty() {
                return Ok(Some(Obstacle {
                    kind: ObstacleKind::Conflict,
                    reason: format!(
                        "it conflicts with {} in {}",
                        repository.base,
                        text::list(conflicts.iter().take(20))
                    ),
                }));
            } else if to == from {
                return Ok(None);
            }
            let mut step = Move { version: Versioned, from, to, checkouts: repository.checkouts()? };
            if self.settings.check.is_some() {
                let fault =
                    || Ok(self.fault_in(&step.to)?.map(|reason| Obstacle { kind: ObstacleKind::Check, reason }));
                if let Some(obstacle) =
                    step.first_obstacle()?.map_or_else(fault, |obstacle| Result::<_>::Ok(Some(obstacle)))?
                {
                    return Ok(Some(obstacle));
                }
                step.checkouts = repository.checkouts()?;
                if let Some(obstacle) = self.given_up(sheet, commit)? {
                    return Ok(Some(obstacle));
                }
            }
            if repository.base_commit()? != step.from {
                continue;
            } else if let Some(obstacle) = step.first_obstacle()? {
                return Ok(Some(obstacle));
            }
            store::save(&project.merging_file(), &step)?;
            let moved = repository.git.run([
                "update-ref",
                "-m",
                &format!("oacp merge {}", sheet.id),
                &repository.base_ref(),
                &step.to,
                &step.from,
            ]);
            Move::follow(project, repository)?;
            if moved.is_ok() || repository.base_commit()? == step.from {
                return moved.map(|_| None);
            }
        }
        Err(fail!("{} kept moving during the merge", repository.base).hint("merge again"))
    }

    fn not_merged(&self, id: &str, reason: String) -> Merged {
        Merged { id: id.into(), merged: false, branch: self.repository.base.clone(), reason: Some(reason) }
    }

    /// One task's error waits for a person, and the others go on, unless a checkout has been left behind the branch.
    fn merge_in_queue(&self, sheet: &Sheet) -> Result<Merged> {
        let error = match self.merge(sheet) {
            Err(error) if error.kind != ErrorKind::Nothing && !SignalGuard::was_signalled() => error,
            merged => return merged,
        };
        let obstacle = Obstacle { kind: ObstacleKind::Error, reason: format!("it could not be merged: {error}") };
        Sheet::change(self.project, &sheet.id, |sheet| sheet.obstacle = sheet.is_unmerged().then_some(obstacle))?;
        if self.project.merging_file().exists() { Err(error) } else { Ok(self.not_merged(&sheet.id, error.message)) }
    }

    fn merge(&self, sheet: &Sheet) -> Result<Merged> {
        let (id, status) = (&*sheet.id, status_of(self.project, sheet));
        let refusal = |why: &str| fail!("{id} {why}").hint("`oacp task show` tells where it stands").refused();
        let is_approved = |commit: &&String| {
            sheet
                .rounds
                .last()
                .is_none_or(|round| round.commit == **commit && round.ruling.as_ref().is_some_and(|it| it.approves))
        };
        if !sheet.remote.is_empty() {
            return Err(fail!("{id} is another machine's work")
                .hint("merge it there; or push its branch, and merge that with git")
                .refused());
        } else if status != Some(Status::Done) {
            return Err(refusal(&format!(
                "is {}, and only a task that is done is merged",
                status.unwrap_or(Status::Waiting)
            )));
        }
        let commit = sheet
            .commit
            .as_ref()
            .filter(is_approved)
            .ok_or_else(|| refusal("has no commit to merge: it changed nothing, or its work was not committed"))?;
        let obstacle = if sheet.is_merged { None } else { self.attempt(sheet, commit)? };
        match &obstacle {
            Some(_) => Sheet::change(self.project, id, |sheet| sheet.obstacle.clone_from(&obstacle)).map(drop)?,
            None => {
                tidy::tidy(self.project)?;
                Sheet::change(self.project, id, |sheet| (sheet.is_merged, sheet.obstacle) = (true, None))?;
            }
        }

        Ok(Merged {
            id: id.into(),
            merged: obstacle.is_none(),
            branch: self.repository.base.clone(),
            reason: obstacle.map(|obstacle| obstacle.reason),
        })
    }
}

/// Its author's mail is tried first, since looking through everyone's reads each inbox.
fn status_of(project: &Project, Sheet { id, agent, .. }: &Sheet) -> Option<Status> {
    let authors = agent.clone().and_then(|name| Tasks::read(&project.agent(name), Time::now()).ok());
    if authors.as_ref().and_then(|tasks| tasks.with_id(id)).is_some_and(|task| task.state.status() == Status::Done) {
        return Some(Status::Done);
    }
    match Found::in_project(project, id, Time::now()) {
        Ok(Found::Received(task)) => Some(task.state.status()),
        Ok(_) => None,
        // Its message may have been pruned.
        Err(_) => Some(State::Ended(authors?.ending(id).ok()?).status()),
    }
}

/// The work that is done and not merged, in the order in which it was planned. Each task is looked up only when its
/// turn comes, so that a backlog does not put off the first merge.
pub fn ready(project: &Project) -> Result<impl Iterator<Item = Sheet>> {
    let mut sheets = Sheet::open(project)?;
    sheets.retain(|sheet| sheet.is_unmerged() && sheet.retried_as.is_none());
    sheets.sort_by_cached_key(|sheet| {
        [sheet.id.split('-').nth(1), sheet.id.rsplit('-').next()].map(|part| part.map(String::from))
    });
    // A retry is younger than the tasks that are after it.
    let mut ordered = Vec::new();
    let mut left: HashSet<_> = sheets.iter().map(|sheet| sheet.id.clone()).collect();
    while !sheets.is_empty() {
        let is_next = |sheet: &Sheet| !unmerged_before(project, sheet).any(|id| left.contains(&id));
        let next = sheets.remove(sheets.iter().position(is_next).unwrap_or(0));
        left.remove(&next.id);
        ordered.push(next);
    }
    let as_it_is_now = |sheet: Sheet| Sheet::read(project, &sheet.id).ok().filter(|now| !now.is_given_up);
    Ok(ordered.into_iter().filter_map(as_it_is_now).filter(|sheet| status_of(project, sheet) == Some(Status::Done)))
}

/// The prerequisites of a task that are still to be merged, or the tasks that are to make them merge.
fn unmerged_before(project: &Project, sheet: &Sheet) -> impl Iterator<Item = String> {
    let before = sheet.after.iter().filter_map(|id| Sheet::read(project, id).ok()).filter(Sheet::is_unmerged);
    before.map(|it| it.retried_as.unwrap_or(it.id))
}

pub fn merge(project: &Project, id: &str) -> Result<Merged> {
    Merger::wait_for_turn(project)?.merge(&Sheet::read(project, id)?)
}

/// Each that is ready and `is_wanted`. Work that builds on some that could not be merged is left.
pub fn merge_all(project: &Project, is_wanted: impl Fn(&Sheet) -> bool) -> Result<Vec<Merged>> {
    let (merger, mut merges) = (Merger::wait_for_turn(project)?, Vec::new());
    for sheet in ready(project)?.filter(is_wanted) {
        merges.push(match unmerged_before(project, &sheet).next() {
            None => merger.merge_in_queue(&sheet)?,
            Some(other) => merger.not_merged(&sheet.id, format!("it is after {other}, which is not merged")),
        });
    }
    Ok(merges)
}

/// What the owner's standing permission covers. A halt or Ctrl-C leaves the rest of a backlog for later.
pub fn automatic(project: &Project, warnings: &mut Vec<String>) -> Vec<Merged> {
    let goes_on = || !SignalGuard::was_signalled() && limits::require_no_halt(project).is_ok();
    let is_wanted = |sheet: &Sheet| {
        goes_on() && sheet.obstacle.as_ref().is_none_or(|obstacle| obstacle.kind == ObstacleKind::Checkout)
    };
    let merges = || {
        let is_allowed =
            project.open_sheets_dir().exists() && ProjectSettings::of(project)?.merge == Merging::Auto && goes_on();
        if is_allowed && (ready(project)?.any(|sheet| is_wanted(&sheet)) || project.merging_file().exists()) {
            merge_all(project, is_wanted)
        } else {
            Ok(Vec::new())
        }
    };
    merges().map_err(|error: Error| warnings.push(format!("merging has stopped: {error}"))).unwrap_or_default()
}
