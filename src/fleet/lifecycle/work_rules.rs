//! What each event does to the record of a task's work.

use super::{
    event::{HandedIn, WorkEvent},
    proposal_rules,
    refusal::Refusal,
    remote::{Origin, Progress, RemoteTask},
    state::State,
    status::Status,
    work::{LastReply, Obstacle, ObstacleKind, ReviewRuling, RunReply, RunState, Stage, Unready, WorkRecord},
};
use crate::{
    base::{
        git::CommitId,
        name::{AgentName, MachineName},
        process::sandbox::{Level, Mechanism},
        text,
    },
    runtime::driver::Guard,
};

/// The record as the event leaves it.
pub(super) fn decide(mut work: WorkRecord, event: WorkEvent) -> Result<WorkRecord, Refusal> {
    match event {
        WorkEvent::AddedToFix(fixed) => work.fixes_merge_of = Some(fixed),
        WorkEvent::Assigned { agent, subject, tree, branch, found } => {
            let run = work.run.get_or_insert_default();
            if work.agent.as_ref() != Some(&agent) {
                run.last_reply = None;
                run.has_changed_hands = work.worktree.is_some();
            }
            run.baseline = run.baseline.take().or(found);
            run.has_only_branch = false;
            work.agent = Some(agent);
            work.subject = Some(subject);
            work.worktree = Some(tree);
            work.branch = branch;
        }
        WorkEvent::TreeBegun { baseline, foundation } => {
            let run = run_of(&mut work)?;
            run.baseline = baseline;
            run.unready = Some(Unready::HalfMade);
            work.foundation = foundation.or(work.foundation);
        }
        WorkEvent::TreeMade { baseline, conflicts, is_prepared } => {
            // What `project.prepare` has committed is no part of the task.
            if let Some(foundation) = &mut work.foundation
                && foundation.start.is_some()
                && work.proposal.is_none()
            {
                foundation.start.clone_from(&baseline.head);
            }
            if let Some(feedback) = work.proposal.as_mut().and_then(|proposal| proposal.feedback.as_mut()) {
                feedback.is_checked_out = true;
            }
            let run = run_of(&mut work)?;
            run.is_on_red_base = false;
            run.baseline = Some(baseline);
            run.conflicts = conflicts;
            run.unready = if is_prepared { None } else { Some(Unready::Unprepared) };
        }
        WorkEvent::RunStarted { leader, sandbox, session, model } => {
            let run = run_of(&mut work)?;
            run.leader = Some(leader);
            run.sandbox = Some(sandbox.as_ref().map_or(Level::Off, Mechanism::level));
            run.sandbox_gaps = sandbox.as_ref().and_then(Mechanism::gaps);
            run.session = session.or(run.session.take());
            run.model_asked = model;
            run.model_used = None;
        }
        WorkEvent::RunEnded { session, model, guard } => {
            let run = run_of(&mut work)?;
            run.leader = None;
            run.session = session;
            run.model_used = model;
            // A run that was not held leaves its work to the next.
            run.guard = run.guard.filter(|earlier| *earlier == Guard::Nothing).or(guard).or(run.guard);
            run.subagents.allowed = 0;
        }
        WorkEvent::ContextGiven { receipt, text } => {
            let run = run_of(&mut work)?;
            run.context = Some(receipt);
            run.context_text = text;
        }
        WorkEvent::Exited(status) => run_of(&mut work)?.exit_status = Some(status),
        WorkEvent::Told(words) => work.told.push(words),
        WorkEvent::Shown(count) => work.shown = work.shown.max(count),
        WorkEvent::ShownToNewRun(count) => {
            work.shown = work.shown.max(count);
            // It may have been about to fail.
            work.obstacle = work.obstacle.filter(|obstacle| obstacle.kind != ObstacleKind::Failed);
            set_reply(&mut work, None)?;
        }
        WorkEvent::SubagentAsked { most } => {
            let subagents = &mut run_of(&mut work)?.subagents;
            if subagents.allowed < most {
                subagents.allowed += 1;
            } else {
                subagents.refused += 1;
            }
        }
        WorkEvent::SubagentPastCap => run_of(&mut work)?.subagents.past_cap += 1,
        WorkEvent::TierAsked(request) => run_of(&mut work)?.tier_request = request,
        WorkEvent::TierGranted(tier) => run_of(&mut work)?.granted_tier = Some(tier),
        WorkEvent::Descended(depth) => work.depth = depth,
        WorkEvent::RunCleared => {
            if let Some(run) = &mut work.run {
                run.leader = None;
                run.subagents.allowed = 0;
            }
        }
        WorkEvent::Spent(usage) => work.usage = work.usage.plus(usage),
        WorkEvent::Replied(reply) => set_reply(&mut work, Some(reply))?,
        WorkEvent::Committed(agent) => {
            work.authors.insert(agent);
        }
        WorkEvent::Checked(evidence) => work.evidence = Some(evidence),
        WorkEvent::Flaked => work.flakes += 1,
        WorkEvent::HeldByBase => run_of(&mut work)?.is_on_red_base = true,
        WorkEvent::Signed(commit) => run_of(&mut work)?.signed = Some(commit),
        WorkEvent::PassedHooks(commit) => run_of(&mut work)?.passed_hooks = Some(commit),
        WorkEvent::AttemptFailed { reason, most_attempts } => fail_attempt(&mut work, reason, most_attempts)?,
        WorkEvent::Failed(reason) => work.obstacle = Some(Obstacle { kind: ObstacleKind::Failed, reason }),
        WorkEvent::AttemptsOver => {
            if let Some(run) = &mut work.run {
                run.attempts = 0;
                run.failure = None;
                run.is_on_red_base = false;
            }
        }
        WorkEvent::PutAside(unfinished) => work.unfinished = unfinished,
        WorkEvent::HandedIn(handed_in) => hand_in(&mut work, handed_in),
        WorkEvent::TakenBack => match work.stage() {
            // Nothing is to build on a commit that its review has not accepted.
            Stage::InReview | Stage::ChangesAsked => {
                work.commit = work.proposal.as_ref().and_then(|proposal| proposal.commit.clone());
            }
            Stage::Open | Stage::Ready | Stage::GivenUp | Stage::Returned | Stage::Merged => {}
        },
        WorkEvent::ReviewAsked(round) => {
            work.rounds.retain(|earlier| earlier.ruling.is_some());
            work.rounds.push(round);
        }
        WorkEvent::Reviewed { request, ruling, is_persons } => review(&mut work, &request, ruling, is_persons)?,
        WorkEvent::Sealed { from, to } => seal(&mut work, &from, to)?,
        WorkEvent::Proposal(event) => proposal_rules::decide(&mut work, event)?,
        WorkEvent::FromIssue(issue) => work.issue = Some(issue),
        WorkEvent::BaseChanged => work.obstacle = work.obstacle.filter(|it| it.kind != ObstacleKind::RedBase),
        WorkEvent::Blocked(obstacle) => match work.stage() {
            Stage::InReview | Stage::ChangesAsked | Stage::Ready => work.obstacle = Some(obstacle),
            // A person has asked for it by name, and is told of an error at once.
            Stage::GivenUp if obstacle.kind != ObstacleKind::Error => work.obstacle = Some(obstacle),
            Stage::Open | Stage::GivenUp | Stage::Returned | Stage::Merged => work.obstacle = None,
        },
        WorkEvent::Merged(commit) => merge(&mut work, &commit),
        WorkEvent::MergedAs { commit, landed_as } => {
            merge(&mut work, &commit);
            work.landed_as = work.is_merged.then_some(landed_as);
        }
        WorkEvent::FixMerged if work.stage() == Stage::Open => return Err(Refusal::NothingToMerge),
        WorkEvent::FixMerged => work.is_merged = true,
        WorkEvent::GivenUp => {
            work.parcel_hold = None;
            work.is_given_up = true;
            work.obstacle = None;
        }
        WorkEvent::Retried(new) => {
            work.retried_as = Some(new);
            work.obstacle = None;
        }
        WorkEvent::LetGo => {}
        WorkEvent::TreeLeft => {
            let run = run_of(&mut work)?;
            run.has_only_branch = true;
            run.context_text.clear();
            // A runtime keeps its sessions with the worktree.
            run.session = None;
            work.worktree = None;
        }
        WorkEvent::TreeRemoved => {
            if let Some(run) = &mut work.run {
                run.has_only_branch = false;
                run.context_text.clear();
            }
            work.worktree = None;
        }
        WorkEvent::LeftBoard { planned, reply } => {
            work.subject = Some(planned.subject);
            work.agent = planned.holder;
            work.reply = reply.or(work.reply);
            if planned.batch.is_some() {
                work.after = planned.after;
                work.pool = planned.pool;
                work.tier = planned.tier;
                work.job = planned.job;
                work.declared_files = planned.files;
            }
        }
        WorkEvent::SentAway { agent, subject, task, foundation } => {
            work.subject = subject;
            work.agent = Some(agent.clone());
            // It goes on where it was, if nobody else has had it since it came back.
            let earlier = work.late.remove(&agent).map(|late| RemoteTask { since_utc: task.since_utc, ..late });
            if earlier.is_none() {
                work.foundation = foundation.or(work.foundation);
            }
            let remote = work.remote.entry(agent).or_insert(earlier.unwrap_or((*task).clone()));
            remote.brief = remote.brief.take().or(task.brief);
        }
        WorkEvent::CameHome { agent, commit, first_files, obstacle } => {
            if work.commit.is_none() {
                work.authors.insert(agent);
                work.commit = Some(commit);
                work.first_files = first_files;
                work.obstacle = obstacle;
            }
        }
        WorkEvent::CalledBack { agent, at } => {
            if let Some(remote) = work.remote.remove(&agent) {
                work.late.insert(agent, RemoteTask { since_utc: Some(at), answer: None, ..remote });
                work.agent = None;
                work.parcel_hold = None;
            }
        }
        WorkEvent::Replaced(agent) => {
            work.late.get_mut(&agent).ok_or(Refusal::Absent)?.cancel = Some("It went to another agent.".into());
        }
        WorkEvent::AnsweredAway { agent, answer } => remote_of(&mut work, &agent)?.answer = Some(answer),
        WorkEvent::Briefed { machine, brief } => {
            work.tier = brief.tier;
            work.origin.get_or_insert(Origin { machine, brief, told: 0, is_returned: false });
        }
        WorkEvent::ToldThere(all) => {
            let origin = work.origin.as_mut().ok_or(Refusal::Absent)?;
            work.told.extend(all.iter().skip(origin.told).cloned());
            origin.told = origin.told.max(all.len());
        }
        WorkEvent::Returned => {
            work.origin.as_mut().ok_or(Refusal::Absent)?.is_returned = true;
            work.parcel_hold = None;
        }
        WorkEvent::ParcelHeld(hold) => work.parcel_hold = hold,
        WorkEvent::ParcelAllowed => {
            work.allowed_parcels.extend(work.parcel_hold.take().and_then(|hold| hold.allowance))
        }
        WorkEvent::HeardOf { agent, machine, progress } => hear(&mut work, &agent, &machine, progress)?,
        WorkEvent::CancelledAway { agent, sha256, reason } => {
            work.remote.entry(agent).or_insert(RemoteTask::new(sha256)).cancel = Some(reason);
        }
        WorkEvent::NeverTaken(agent) => {
            remote_of(&mut work, &agent)?.progress = Some(Progress::only(Status::Cancelled, None));
        }
        WorkEvent::AgentMoved { agent, from, was_received } => leave_behind(&mut work, &agent, &from, was_received)?,
    }
    Ok(work)
}

/// The commit that a merge is to bring in. `None` if that has been done. `state` is absent for a task in no inbox.
pub(super) fn to_merge(work: &WorkRecord, state: Option<State>) -> Result<Option<CommitId>, Refusal> {
    if !work.remote.is_empty() && work.commit.is_none() {
        return Err(Refusal::Remote);
    }
    if state.map(State::status) != Some(Status::Done) {
        return Err(Refusal::NotDone);
    }
    let commit = work.approved_commit().ok_or(Refusal::NothingToMerge)?;
    match work.stage() {
        // Only a merge by name asks for work that was given up, or has gone to its sender.
        Stage::Ready | Stage::GivenUp | Stage::Returned => Ok(Some(commit.clone())),
        Stage::Merged => Ok(None),
        Stage::Open | Stage::InReview | Stage::ChangesAsked => Err(Refusal::NothingToMerge),
    }
}

fn run_of(work: &mut WorkRecord) -> Result<&mut RunState, Refusal> {
    work.run.as_mut().ok_or(Refusal::NoRun)
}

fn remote_of<'a>(work: &'a mut WorkRecord, agent: &AgentName) -> Result<&'a mut RemoteTask, Refusal> {
    work.remote.get_mut(agent).ok_or(Refusal::Absent)
}

fn hear(work: &mut WorkRecord, agent: &AgentName, machine: &MachineName, progress: Progress) -> Result<(), Refusal> {
    let is_late = !work.remote.contains_key(agent);
    let remote = work.remote.get_mut(agent).or(work.late.get_mut(agent)).ok_or(Refusal::Absent)?;
    if progress.status().has_ended() && remote.is_awaited() {
        work.usage = work.usage.plus(progress.usage());
    }
    if progress.status() == Status::Failed && !work.is_given_up && !is_late {
        let why = progress.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        let reason = format!("it failed on {machine}, which has its log{why}");
        work.obstacle = Some(Obstacle { kind: ObstacleKind::Failed, reason });
    }
    remote.answer.take_if(|answer| progress.answered.contains_key(&answer.id) || progress.status().has_ended());
    remote.progress = Some(progress);
    Ok(())
}

fn set_reply(work: &mut WorkRecord, reply: Option<RunReply>) -> Result<(), Refusal> {
    let verdicts = work.verdicts();
    run_of(work)?.last_reply = reply.map(|reply| LastReply { reply, verdicts });
    Ok(())
}

fn fail_attempt(work: &mut WorkRecord, reason: String, most_attempts: u64) -> Result<(), Refusal> {
    let reply = RunReply { text: text::lines(&reason), failed: true };
    let run = run_of(work)?;
    run.attempts += 1;
    run.failure = Some(reason);
    let is_last = run.attempts >= most_attempts;
    set_reply(work, is_last.then_some(reply))
}

fn hand_in(work: &mut WorkRecord, handed_in: HandedIn) {
    work.authors.insert(handed_in.agent.clone());
    work.agent = Some(handed_in.agent);
    work.subject = Some(handed_in.subject);
    work.worktree = Some(handed_in.tree);
    work.branch = handed_in.branch;
    work.commit = Some(handed_in.commit);
    work.is_merged = handed_in.is_merged;
    work.foundation = Some(handed_in.foundation);
    work.first_files = handed_in.first_files;
    work.obstacle = handed_in.obstacle.or(work.obstacle.take());
}

fn review(work: &mut WorkRecord, request: &str, ruling: ReviewRuling, is_persons: bool) -> Result<(), Refusal> {
    let round = work.rounds.last_mut().ok_or(Refusal::NotInReview)?;
    if round.request.id != request {
        return Err(Refusal::EarlierRound);
    }
    if is_persons || round.ruling.is_none() {
        round.ruling = Some(ruling);
    }
    Ok(())
}

fn seal(work: &mut WorkRecord, from: &CommitId, to: CommitId) -> Result<(), Refusal> {
    if work.stage() != Stage::Ready || work.commit.as_ref() != Some(from) {
        return Err(Refusal::NothingToMerge);
    }
    work.rounds.last_mut().ok_or(Refusal::NotInReview)?.sealed_as = Some(to.clone());
    work.commit = Some(to);
    Ok(())
}

fn merge(work: &mut WorkRecord, commit: &CommitId) {
    work.is_merged = work.commit.as_ref() == Some(commit);
    // That the task itself has failed is still for a person to see.
    work.obstacle = work.obstacle.take().filter(|obstacle| obstacle.kind == ObstacleKind::Failed);
}

/// Its old machine will not be heard of it again. A task that had not arrived there follows its agent.
fn leave_behind(
    work: &mut WorkRecord,
    agent: &AgentName,
    from: &MachineName,
    was_received: bool,
) -> Result<(), Refusal> {
    let remote = remote_of(work, agent)?;
    if remote.cancel.is_some() {
        remote.progress = Some(Progress::only(Status::Cancelled, None));
    } else if was_received {
        let reason = format!("{agent} has moved, and this stayed on {from}");
        remote.progress = Some(Progress::only(Status::Failed, Some(&reason)));
        work.obstacle = Some(Obstacle { kind: ObstacleKind::Failed, reason });
    } else {
        work.remote.remove(agent);
    }
    Ok(())
}
