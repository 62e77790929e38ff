//! Acts on the verdicts that have come, whichever tool wrote them, and delivers what is due.

use super::{
    landing::seal::{self, OwnCommits},
    repository::Repository,
    verdict,
};
use crate::{
    base::{
        env::Env,
        error::{Error, Result},
        name::AgentName,
        time::Time,
    },
    fleet::{
        lifecycle::{ProposalEvent, Refusal, RemoteTask, Round, TaskError, WorkEvent, WorkRecord},
        plan::board::Board,
        task::{
            delivery,
            done::{self, Proof, Report},
            release,
            take::{self, Choice, TakeError},
            taken::Taken,
        },
    },
    protocol::{
        config::project::ProjectSettings,
        lease::{Awaited, Lease, Leases},
        settings::{MAX_ROUNDS, MERGE, Merging},
        workspace::{Agent, Project},
    },
};

/// Whether a round's request may still be answered. `board` may be out of date.
fn is_with_a_reviewer(project: &Project, round: &Round, board: &Board) -> Result<bool> {
    let has_it = |name: &AgentName| project.agent(name.clone()).inbox().join(&round.request.file_name).exists();
    let is_planned = |board: &Board| board.get(&round.request.id).is_some_and(|planned| !planned.is_delivered);
    // It may be on its way from the board to an inbox, or back.
    Ok(is_planned(board)
        || round.reviewers.iter().any(has_it)
        || is_planned(&Board::read(project)?)
        || round.reviewers.iter().any(has_it)
        || WorkRecord::read(project, &round.request.id)?.remote.values().any(RemoteTask::is_awaited))
}

/// Notes the first verdict in the author's inbox, and puts them all away. Returns the record as it then is.
fn take_in_verdicts(author: &Agent, id: &str, round: &Round) -> Result<WorkRecord, TaskError> {
    let verdicts = verdict::in_inbox(author, round, Time::now())?;
    let work = match verdicts.first() {
        Some((ruling, _)) => {
            let request = round.request.id.clone();
            let event = WorkEvent::Reviewed { request, ruling: ruling.clone(), is_persons: false };
            WorkRecord::apply(&author.project, id, event)?
        }
        None => WorkRecord::read(&author.project, id)?,
    };
    for (_, mail) in &verdicts {
        mail.archive()?;
    }
    Ok(work)
}

/// An agent that works by hand has its commits in a branch of its own, so those stay as they are.
fn name_reviewer(project: &Project, work: &WorkRecord) -> Result<()> {
    if work.run.is_none() || !work.is_unmerged() {
        return Ok(());
    }
    let Some(commit) = work.approved_commit() else { return Ok(()) };
    let repository = Repository::of(project, &ProjectSettings::of(project)?)?;
    // If that fails, the merge names the reviewer.
    if let Err(error) =
        OwnCommits::of(project, &repository, &work.id, commit.clone()).and_then(OwnCommits::name_reviewer)
    {
        log::info!("the commits of {} do not name their reviewer yet: {error}", work.id);
    }
    seal::follow_record(&repository.git, &WorkRecord::read(project, &work.id)?)
}

/// Moves a task on whose review has ended. Returns whether it did.
fn conclude(
    author: &Agent,
    lease: &Lease,
    board: &Board,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<bool, TaskError> {
    let project = &author.project;
    let id = &lease.message_id;
    let Some(round) = WorkRecord::read(project, id)?.rounds.pop() else { return Ok(false) };
    // The request is looked for before the verdict, which is sent before the request is closed.
    let is_asked = is_with_a_reviewer(project, &round, board)?;
    let work = take_in_verdicts(author, id, &round)?;
    let Some(latest) = work.rounds.last().filter(|latest| latest.request == round.request) else { return Ok(false) };
    let path = author.inbox().join(&lease.file).to_string_lossy().into_owned();
    if latest.is_approved() && work.unshown().is_empty() {
        name_reviewer(project, &work)?;
        let proof = Proof { is_accepted: true, ..Proof::default() };
        done::done(author, &path, Report::default(), proof, env, warnings)?;
        return Ok(true);
    }
    let waits_for = match &latest.ruling {
        // Its author has more to hear.
        Some(ruling) if ruling.approves => None,
        Some(_) if round.number >= ProjectSettings::of(project)?.get(&MAX_ROUNDS) => Some(Awaited::AnotherRound),
        Some(_) => None,
        None if is_asked => return Ok(false),
        None if round.reviewers.is_empty() => Some(Awaited::Reviewer),
        None => Some(Awaited::Verdict),
    };
    if waits_for == lease.waits_for {
        return Ok(false);
    }
    release::send_back(author, &path, waits_for, env)?;
    Ok(true)
}

/// Ends a task that waits for the forge, if the project no longer has pull requests. It is then merged as any other.
fn leave_forge(author: &Agent, lease: &Lease, env: &Env, warnings: &mut Vec<String>) -> Result<bool, TaskError> {
    let project = &author.project;
    if ProjectSettings::of(project)?.get(&MERGE) == Merging::Pr {
        return Ok(false);
    }
    if WorkRecord::read(project, &lease.message_id)?.proposal.is_some_and(|proposal| !proposal.has_ended()) {
        WorkRecord::apply(project, &lease.message_id, ProposalEvent::Closed.into())?;
    }
    let path = author.inbox().join(&lease.file).to_string_lossy().into_owned();
    let proof = Proof { is_accepted: true, is_final: true, ..Proof::default() };
    done::done(author, &path, Report::default(), proof, env, warnings).map(|_| true)
}

fn is_in_review(lease: &Lease) -> bool {
    matches!(lease.waits_for, Some(Awaited::Review | Awaited::Verdict | Awaited::Reviewer | Awaited::AnotherRound))
}

/// Returns whether any task has moved on.
fn apply_verdicts(project: &Project, board: &Board, env: &Env, warnings: &mut Vec<String>) -> Result<bool> {
    let mut has_moved = false;
    for author in project.agents()? {
        let leases = match Leases::read(&author) {
            Ok(leases) => leases.readable,
            Err(error) => {
                warnings.push(format!("no review of the work of {} is concluded: {error}", author.name));
                continue;
            }
        };
        for lease in &leases {
            let concluded = match lease.waits_for {
                Some(Awaited::Proposal | Awaited::Merge) => leave_forge(&author, lease, env, warnings),
                _ if is_in_review(lease) => conclude(&author, lease, board, env, warnings),
                _ => continue,
            };
            match concluded {
                Ok(moved) => has_moved |= moved,
                // Another command has just done it.
                Err(TaskError::Refused(Refusal::NotInReview | Refusal::EarlierRound | Refusal::Ended, _)) => {}
                Err(error) => {
                    warnings.push(format!(
                        "the review of {} is not concluded: {}",
                        lease.message_id,
                        Error::from(error)
                    ));
                }
            }
        }
    }
    Ok(has_moved)
}

fn deliver(project: &Project, env: &Env, warnings: &mut Vec<String>) -> Board {
    match delivery::deliver_ready_tasks(project, env, warnings) {
        Ok(board) => board,
        Err(error) => {
            warnings.push(error.message);
            Board::default()
        }
    }
}

/// Does what earlier commands have left to do, and returns the board. What cannot be done is a warning, and is tried again
/// by the next command.
pub fn catch_up(project: &Project, env: &Env, warnings: &mut Vec<String>) -> Board {
    if !project.tasks_dir().exists() {
        return Board::default();
    }
    let board = deliver(project, env, warnings);
    match apply_verdicts(project, &board, env, warnings) {
        Ok(true) => return deliver(project, env, warnings),
        Ok(false) => {}
        Err(error) => warnings.push(format!("no review is concluded: {error}")),
    }
    board
}

/// Takes a message, once all that is due to the agent has come.
pub fn catch_up_and_take(
    agent: &Agent,
    choice: &Choice,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Taken, TakeError> {
    let mut board = catch_up(&agent.project, env, warnings);
    match delivery::free_stalled(agent, &board, env) {
        Ok(true) => board = Board::read(&agent.project)?,
        Ok(false) => {}
        Err(error) => warnings.push(error.message),
    }
    take::take(agent, choice, &board, env, warnings)
}
