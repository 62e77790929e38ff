//! A task whose plan names its files claims them while it runs, and so never runs beside another that has any of them.

use std::{cell::LazyCell, path::Path};

use crate::{
    base::{
        env::Env,
        error::{ErrorKind, Result},
        time::{Span, Time},
    },
    fleet::{
        lifecycle::{Planned, RemoteTask, Stage, WorkRecord},
        plan::board::Board,
    },
    guard::claim::{
        claims::{self, OtherClaims, Request},
        scope::Scopes,
    },
    protocol::{
        config::project::ProjectSettings,
        settings::{MERGE, Merging},
        workspace::{Agent, Project},
    },
};

/// The claim ends sooner, with the task's lease.
const LONGEST_CLAIM_SECONDS: i64 = 30 * 24 * 3600;

fn scopes_of(planned: &Planned, project: &Project, env: &Env) -> Result<Scopes> {
    let typed: Vec<String> = planned.files.iter().map(|name| format!("repo:file:{name}")).collect();
    Scopes::parse(&typed, project, env)
}

fn overlap(ones: &[String], others: &[String]) -> bool {
    let holds = |folder: &str, name: &str| folder == "." || Path::new(name).starts_with(folder);
    ones.iter().any(|one| others.iter().any(|other| holds(one, other) || holds(other, one)))
}

/// The tasks whose work is about to be merged with no person's help, each with its files. One that began now would lack that.
fn landing_soon(project: &Project, board: &Board) -> Result<Vec<(String, Vec<String>)>> {
    if ProjectSettings::of(project)?.get(&MERGE) != Merging::Auto {
        return Ok(Vec::new());
    }
    let is_on_its_way = |work: &WorkRecord| match work.stage() {
        Stage::Ready => work.obstacle.is_none() && work.retried_as.is_none(),
        Stage::InReview => work.open_round().is_some_and(|round| !round.reviewers.is_empty()),
        _ => false,
    };
    let with_files = |work: WorkRecord| {
        let files = board.get(&work.id).map_or(work.declared_files, |planned| planned.files.clone());
        (work.id, files)
    };
    Ok(WorkRecord::open(project)?.into_iter().filter(is_on_its_way).map(with_files).collect())
}

/// Whether a task that is in an inbox, be it on another machine, names any of the same files. `counts` says which do count.
fn is_beside_another(board: &Board, planned: &Planned, counts: impl Fn(&Planned) -> bool) -> bool {
    let overlaps =
        |other: &&Planned| other.is_delivered && other.id != planned.id && overlap(&other.files, &planned.files);
    board.tasks().filter(overlaps).any(counts)
}

/// Whether a task must wait for its files before it goes to another machine, where no claim of ours holds.
pub fn keeps_from_leaving(project: &Project, board: &Board, planned: &Planned) -> Result<bool> {
    if planned.files.is_empty() {
        return Ok(false);
    }
    let is_in_the_way =
        |(id, files): &(String, Vec<String>)| !planned.after.contains(id) && overlap(files, &planned.files);
    Ok(is_beside_another(board, planned, |other| other.has_left(project).is_none() || is_away(project, other))
        || landing_soon(project, board)?.iter().any(is_in_the_way))
}

fn is_away(project: &Project, planned: &Planned) -> bool {
    WorkRecord::read(project, &planned.id).is_ok_and(|work| work.remote.values().any(RemoteTask::is_awaited))
}

/// Tells whether a task must wait for its files. Nothing is read until one is met that names any.
pub fn gate<'a>(agent: &'a Agent, board: &'a Board, env: &'a Env) -> impl Fn(&str) -> Result<bool> + 'a {
    let project = &agent.project;
    let claims = LazyCell::new(|| claims::list(project, Time::now()));
    let landing = LazyCell::new(|| landing_soon(project, board));
    move |id| {
        let Some(planned) = board.get(id).filter(|planned| !planned.files.is_empty()) else { return Ok(false) };
        let others = OtherClaims::among((*claims).clone()?, Some(&agent.name), Some(id), Time::now());
        if !others.conflicts(&scopes_of(planned, project, env)?).is_empty() {
            return Ok(true);
        }
        // Waiting would not change what one that has a worktree starts from.
        if WorkRecord::read(project, id)?.run.is_some() {
            return Ok(false);
        }
        if is_beside_another(board, planned, |other| is_away(project, other)) {
            return Ok(true);
        }
        let is_in_the_way =
            |(other, files): &(String, Vec<String>)| !planned.after.contains(other) && overlap(files, &planned.files);
        Ok(landing.as_ref().map_err(Clone::clone)?.iter().any(is_in_the_way))
    }
}

/// For a task that has just been taken. Returns false if another has claimed any of its files meanwhile.
pub fn claim(agent: &Agent, board: &Board, id: &str, env: &Env) -> Result<bool> {
    let Some(planned) = board.get(id).filter(|planned| !planned.files.is_empty()) else { return Ok(true) };
    let request = Request {
        wanted: scopes_of(planned, &agent.project, env)?,
        intent: planned.subject.clone(),
        task: Some(id.into()),
        run: Some(id.into()),
        ttl: Span::of_seconds(LONGEST_CLAIM_SECONDS),
    };
    match claims::add(agent, request) {
        Err(error) if error.kind == ErrorKind::Claimed => Ok(false),
        claimed => claimed.map(|_| true),
    }
}
