//! Tasks as `task list` and `task show` tell them.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    acceptance::Acceptance,
    changes, clock,
    load::{Task, Tasks},
    locate::{self, Found},
    scope,
};
use crate::{
    base::{
        error::{Result, fail},
        name::{AgentName, MachineName},
        process::sandbox::Level,
        store,
        time::Time,
    },
    fleet::{
        lifecycle::{ContextReceipt, Job, Link, Phase, Planned, RemoteTask, State, Status, WorkRecord},
        plan::{
            board::{self, Board},
            kept::Kept,
            keys,
        },
    },
    guard::autonomy::audit::record::{BeganUnder, Record},
    protocol::{
        mailbox::{Folder, Mailboxes, summary::Summary},
        profile::Profile,
        scope::Scope,
        settings::Tier,
        workspace::{Project, scaffold::Manifest, trees},
    },
    runtime::driver::Guard,
};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Row {
    pub id: String,
    /// Its key in its plan.
    pub key: Option<String>,
    pub subject: String,
    pub from: String,
    /// Null until an agent of its pool takes it.
    pub agent: Option<AgentName>,
    pub pool: Option<String>,
    /// Null unless its agent lives on another machine.
    pub machine: Option<MachineName>,
    #[serde(rename = "type")]
    pub kind: String,
    /// Its prerequisites, and those of them that are not done.
    pub after: Vec<String>,
    pub waiting_for: Vec<String>,
    pub state: Status,
    /// Null until it is admitted.
    pub acceptance: Option<Acceptance>,
    pub created_at_utc: Time,
    pub estimated_minutes: Option<u64>,
    /// The minutes of work so far. Null if it has not started.
    pub minutes: Option<u64>,
    /// The files that it is known to have changed. Null if none were seen.
    pub files: Option<Vec<String>>,
    /// How many more it has changed, whose names its record had no room for.
    pub files_unlisted: Option<u64>,
    /// Why it waits for a person.
    pub reason: Option<String>,
    /// The command that moves it on, where that is not the agent's next `take`.
    pub next: Option<String>,
    pub branch: Option<String>,
    /// Its exact command, and the status with which that has exited.
    pub run: Option<String>,
    pub exit_status: Option<i32>,
    /// That of its first attempt.
    pub tier: Tier,
    /// Of its last run: the one that its runtime says it used, or else the one that was asked for.
    pub model: Option<String>,
    pub model_asked: Option<String>,
    /// What held the calls of the worker's runs against its envelope.
    pub guard: Option<Guard>,
    /// The sub-agents past their cap that its runs were refused, and those that started all the same.
    pub subagents_refused: u64,
    pub subagents_past_cap: u64,
    /// What was handed in, for review and merging. Once that has landed as another commit, it is that one.
    pub commit: Option<String>,
    pub worktree: Option<PathBuf>,
    /// Null until it has a commit.
    pub merged: Option<bool>,
    pub pull_request: Option<Link>,
    /// The issue that it was made of.
    pub issue: Option<Link>,
    /// What agents on other machines made of it after it had come back from them. That is never merged.
    pub late_commits: Vec<String>,
    /// Its latest round of review.
    pub round: Option<u64>,
    /// How often its check failed, and then passed on the same files.
    pub flakes: u64,
    /// Null if no check has run.
    pub check_passed: Option<bool>,
    /// What its runtime reported, with that of its reviews.
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
    pub retried_as: Option<String>,
    /// What confined its last run.
    pub sandbox: Option<Level>,
    /// What that did not hold.
    pub sandbox_gaps: Option<String>,
    /// What its runs made and no commit holds, once its worktree is gone.
    pub kept: Option<Kept>,
    /// Where its time has gone. Null unless the worker has run it.
    pub seconds: Option<BTreeMap<Phase, f64>>,
    /// When it was written, within its second.
    #[serde(skip)]
    micros: u32,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Details {
    #[serde(flatten)]
    pub row: Row,
    pub scope: Option<Scope>,
    /// Null until its work has begun.
    pub began_under: Option<BeganUnder>,
    /// What `project.context` gave its runs.
    pub context: Option<ContextReceipt>,
    pub taken_until_utc: Option<Time>,
    /// Null until it is delivered.
    pub path: Option<String>,
    /// What its latest review asked to have changed.
    pub findings: Vec<String>,
    pub reviewer: Option<String>,
    pub audit_path: Option<PathBuf>,
    /// Of its bytes and of why it waits. `approve --digest` refuses once either has changed.
    pub digest: Option<String>,
    /// Null while its receiver holds it as unverified.
    pub body: Option<String>,
}

/// The files that a task has changed, sorted, and from the repository's root if they are in it.
pub fn files(tasks: &Tasks, task: &Task) -> Option<Vec<String>> {
    let is_open = !task.state.status().has_ended() && task.state != State::InReview && !task.state.is_at_forge();
    if let Some(by_git) = is_open.then(|| changes::since_take(tasks, task).ok().flatten()).flatten() {
        return Some(by_git.files);
    } else if !is_open && let Some(files) = task.record().and_then(|record| record.result.later.files.as_ref()) {
        return Some(files.clone());
    }
    let counted = tasks.counted_files(task);
    let mut files = task.record().and_then(|record| record.result.later.files.as_ref()).cloned().unwrap_or_default();
    if !counted.is_empty() {
        let repo = Manifest::repo_of(&tasks.agent.project).ok().flatten();
        let repo = repo.map(|repo| store::resolve(&trees::working_tree(&tasks.agent, repo)));
        let name = |path: &PathBuf| {
            repo.as_ref().and_then(|repo| path.strip_prefix(repo).ok()).unwrap_or(path).display().to_string()
        };
        files.extend(counted.iter().map(name));
        files.sort();
        files.dedup();
    }
    Some(files).filter(|files| !files.is_empty())
}

/// How many changed files are not among these, if they are the record's own list.
fn unlisted(files: &[String], record: &Record) -> Option<u64> {
    let later = &record.result.later;
    if later.files.as_ref()?.len() == files.len() { later.files_unlisted } else { None }
}

fn late_commit(late: &RemoteTask) -> Option<String> {
    late.progress.as_ref().filter(|progress| progress.status() == Status::Done)?.commit.clone()
}

impl Row {
    /// What the board and the task's work record say.
    fn new(
        project: &Project,
        id: &str,
        planned: Option<&Planned>,
        summary: Summary,
        created: Time,
        state: Status,
    ) -> Self {
        let (work, damage) = match WorkRecord::read(project, id) {
            Ok(work) => (work, None),
            Err(error) => (WorkRecord::blank(id), Some(format!("the record of its work is damaged: {error}"))),
        };
        let is_going_on = !state.has_ended() || work.is_unmerged();
        let micros = id
            .rsplit('-')
            .next()
            .filter(|unique| unique.len() == 12)
            .and_then(|unique| u32::from_str_radix(unique.get(..5)?, 16).ok());
        Self {
            id: id.into(),
            subject: summary.subject,
            from: summary.from.into(),
            kind: summary.kind.into(),
            state,
            created_at_utc: created.whole_seconds(),
            agent: planned.and_then(|planned| planned.holder.clone()),
            waiting_for: planned.map(|planned| planned.waiting_for.clone()).unwrap_or_default(),
            merged: work.commit.as_ref().map(|_| work.is_merged),
            pull_request: work.pull_request().cloned(),
            issue: work.issue.clone(),
            late_commits: work.late.values().filter_map(late_commit).collect(),
            round: work.rounds.last().map(|round| round.number),
            flakes: work.flakes,
            seconds: work.timeline.as_ref().map(|timeline| timeline.seconds(created, is_going_on.then(Time::now))),
            key: None,
            run: match planned.and_then(|planned| planned.job.as_ref()).or(work.job.as_ref()) {
                Some(Job::Run(command)) => Some(command.clone()),
                _ => None,
            },
            exit_status: work.run.as_ref().and_then(|run| run.exit_status),
            tier: work.tier_or(planned.and_then(|planned| planned.tier)),
            model: work.run.as_ref().and_then(|run| run.model_used.clone().or(run.model_asked.clone())),
            model_asked: work.run.as_ref().and_then(|run| run.model_asked.clone()),
            guard: work.run.as_ref().and_then(|run| run.guard),
            subagents_refused: work.run.as_ref().map_or(0, |run| run.subagents.refused),
            subagents_past_cap: work.run.as_ref().map_or(0, |run| run.subagents.past_cap),
            check_passed: work.evidence.as_ref().map(|evidence| evidence.passed),
            pool: planned.map_or(work.pool, |planned| planned.pool.clone()),
            after: planned.map_or(work.after, |planned| planned.after.clone()),
            branch: work.branch.map(String::from),
            commit: work.landed_as.filter(|_| work.is_merged).or(work.commit).map(String::from),
            worktree: work.worktree,
            cost_usd: work.usage.cost_usd,
            tokens: work.usage.tokens,
            retried_as: work.retried_as,
            sandbox: work.run.as_ref().and_then(|run| run.sandbox),
            sandbox_gaps: work.run.as_ref().and_then(|run| run.sandbox_gaps.clone()),
            kept: if work.run.is_some() { Kept::of(project, id).ok().flatten() } else { None },
            machine: None,
            acceptance: None,
            estimated_minutes: None,
            minutes: None,
            files: None,
            files_unlisted: None,
            reason: damage,
            next: None,
            micros: micros.unwrap_or(created.utc().timestamp_subsec_micros()),
        }
    }

    pub fn of_planned(project: &Project, planned: &Planned, is_cancelled: bool) -> Self {
        let state = match () {
            () if is_cancelled => Status::Cancelled,
            () if planned.waiting_for.is_empty() => Status::Queued,
            () => Status::Waiting,
        };
        Self::new(project, &planned.id, Some(planned), planned.summary(), planned.created_at_utc, state)
    }

    pub fn of(tasks: &Tasks, task: &Task, board: &Board) -> Self {
        let summary = if task.mail.is_held { Summary::withheld(None) } else { task.mail.summary() };
        let flags = tasks.agent.flags();
        let (reason, next) =
            task.cause().map(|cause| (cause.reason, format!("{} {flags}{}", cause.next, cause.arguments))).unzip();
        let is_agents = matches!(task.state, State::Running { .. } | State::Finished)
            && !task.lease.as_ref().is_some_and(|lease| lease.is_workers);
        let created = Some(task.mail.written())
            .filter(|written| written.whole_seconds() == task.mail.created())
            .unwrap_or(task.mail.created());
        let mut row =
            Self::new(&tasks.agent.project, &task.id, board.get(&task.id), summary, created, task.state.status());
        let work = tasks.machine.as_ref().and_then(|_| WorkRecord::read(&tasks.agent.project, &task.id).ok());
        let progress = work.and_then(|mut work| work.remote.remove(&tasks.agent.name)?.progress);
        let figures = progress.as_ref().and_then(|progress| progress.figures.clone()).unwrap_or_default();
        if let Some(progress) = progress {
            row.reason = progress.reason;
            row.branch = progress.branch;
            row.commit = row.commit.or(progress.commit);
            row.model = figures.model;
            row.check_passed = figures.check_passed;
            row.round = figures.rounds;
            // The record has it once the task has ended.
            row.cost_usd = row.cost_usd.or(figures.usage.cost_usd);
            row.tokens = row.tokens.or(figures.usage.tokens);
        }
        let files = files(tasks, task).or(figures.files);
        Self {
            machine: tasks.machine.clone(),
            agent: Some(tasks.agent.name.clone()),
            acceptance: task.record().and_then(|record| Acceptance::of(&tasks.agent.name, record)),
            estimated_minutes: task.record().and_then(|record| {
                record
                    .scope_envelope
                    .as_ref()
                    .map(|scope| scope.estimated_minutes)
                    .or(record.task_profile["estimated_minutes"].as_u64())
            }),
            minutes: clock::minutes(tasks, task).or(figures.minutes),
            files_unlisted: task.record().and_then(|record| unlisted(files.as_deref()?, record)),
            files,
            reason: reason.or(row.reason),
            next: next.or_else(|| is_agents.then(|| format!("oacp done {} {flags}", task.word()))),
            ..row
        }
    }
}

/// A record of a plan that cannot be read only costs its keys, and `pending` tells of it.
pub fn add_keys(project: &Project, rows: &mut [Row]) {
    if rows.is_empty() {
        return;
    }
    let keys = keys::by_id(project).unwrap_or_default();
    for row in rows {
        row.key = keys.get(&row.id).cloned();
    }
}

/// Oldest first, which within a plan is its order.
pub fn sort(rows: &mut [Row]) {
    rows.sort_by(|one, other| {
        (one.created_at_utc, one.micros, &one.id).cmp(&(other.created_at_utc, other.micros, &other.id))
    });
}

/// With `only`, one agent's.
pub fn list(
    project: &Project,
    viewer: Option<AgentName>,
    only: Option<&AgentName>,
    with_ended: bool,
    now: Time,
    warnings: &mut Vec<String>,
) -> Result<Vec<Row>> {
    let (seen, mut rows) = (Mailboxes::of_project(project, viewer, now)?, Vec::new());
    let board = Board::read(project).map_err(|error| warnings.push(error.message)).unwrap_or_default();
    project.each_agent(warnings, |agent| {
        if only.is_some_and(|name| *name != agent.name) {
            return Ok(());
        }
        let tasks = Tasks::read(agent, now)?;
        // What another machine has received is archived here, though it is open there.
        let sent = if tasks.machine.is_some() && !with_ended { WorkRecord::open(project)? } else { Vec::new() };
        let sent =
            sent.iter().filter(|work| work.remote.contains_key(&agent.name)).filter_map(|work| tasks.with_id(&work.id));
        rows.extend(
            sent.filter(|task| task.mail.folder == Folder::Archive && !task.state.status().has_ended())
                .map(|task| Row::of(&tasks, &task, &board)),
        );
        for folder in if with_ended { Folder::RECEIVED } else { &[Folder::Inbox] } {
            rows.extend(tasks.each(*folder, |task| {
                let is_listed =
                    !task.is_news() && task.mail.message.is_whole() && (with_ended || !task.state.status().has_ended());
                (is_listed && (task.mail.is_held || seen.check_viewer(&task.mail).is_ok()))
                    .then(|| Row::of(&tasks, &task, &board))
            })?);
        }
        Ok(())
    })?;
    let cancelled = if with_ended { board::cancelled(project, "", Time::EPOCH)? } else { Vec::new() };
    let received: HashSet<_> = rows.iter().map(|row| row.id.clone()).collect();
    let planned = board
        .tasks()
        .filter(|planned| !planned.is_delivered)
        .map(|planned| (planned, false))
        .chain(cancelled.iter().map(|planned| (planned, true)));
    let is_listed = |(planned, _): &(&Planned, bool)| {
        !received.contains(&planned.id) && only.is_none_or(|name| planned.agents.contains(name))
    };
    rows.extend(
        planned.filter(is_listed).map(|(planned, is_cancelled)| Row::of_planned(project, planned, is_cancelled)),
    );
    sort(&mut rows);
    add_keys(project, &mut rows);
    Ok(rows)
}

/// The viewer's own task, or else any agent's.
pub fn show(project: &Project, viewer: Option<AgentName>, typed: &str, now: Time) -> Result<Details> {
    let mut details = details_of(project, viewer, typed, now)?;
    add_keys(project, std::slice::from_mut(&mut details.row));
    Ok(details)
}

fn details_of(project: &Project, viewer: Option<AgentName>, typed: &str, now: Time) -> Result<Details> {
    let board = Board::read(project)?;
    let owner = match Mailboxes::find_for(project, viewer, typed, Folder::RECEIVED, now) {
        Ok(mail) => locate::require_no_other(project, typed, &mail.id()).map(|()| mail.owner)?,
        Err(_) if let Some((planned, is_cancelled)) = board.undelivered(project, typed)? => {
            Found::in_project(project, typed, now)?;
            let mail = planned.agents.first().and_then(|name| planned.mail(&project.agent(name.clone()), now).ok());
            let (body, digest) = mail.map(|mail| (mail.message.body().to_owned(), mail.file.sha256())).unzip();
            let scope = body.as_ref().and_then(|body| Profile::find(body).ok()??.scope().ok());
            let row = Row::of_planned(project, &planned, is_cancelled);
            return Ok(Details {
                row,
                scope,
                began_under: None,
                context: None,
                taken_until_utc: None,
                path: None,
                findings: Vec::new(),
                reviewer: None,
                audit_path: None,
                digest,
                body,
            });
        }
        Err(missing) => {
            let has_it_held = |agent: &_| {
                Tasks::read(agent, now).and_then(|tasks| tasks.find(typed)).is_ok_and(|task| task.mail.is_held)
            };
            project.agents()?.into_iter().find(has_it_held).ok_or(missing)?
        }
    };
    let tasks = Tasks::read(&owner, now)?;
    let task = tasks.find(typed)?;
    if task.is_news() {
        return Err(fail!("{} is news, not a task", task.id).hint("`oacp read` prints it"));
    }
    let work = WorkRecord::read(project, &task.id)?;
    let pause_elsewhere = work.remote.get(&owner.name).and_then(|remote| remote.progress.as_ref()?.pause.clone());
    Ok(Details {
        row: Row::of(&tasks, &task, &board),
        scope: task.record().and_then(|record| scope::of(&task.mail.message, record)),
        began_under: task.record().and_then(|record| record.result.later.began_under.as_ref().cloned()),
        context: work.run.as_ref().and_then(|run| run.context.clone()),
        taken_until_utc: task.lease.as_ref().filter(|_| task.holds_agent(now)).map(|lease| lease.expires_at_utc),
        path: Some(task.path()),
        findings: work.findings().to_vec(),
        reviewer: work
            .rounds
            .last()
            .map(|round| round.ruling.as_ref().map_or(&round.asked, |ruling| &ruling.by).clone()),
        audit_path: task.stored().map(|stored| stored.path.clone()),
        digest: pause_elsewhere.or(Some(task.digest())),
        body: (!task.mail.is_held).then(|| task.mail.message.body().into()),
    })
}
