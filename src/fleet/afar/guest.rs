//! A task that has come from another machine: what comes with it, and what is said of it.

use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        git::{CommitId, Reference},
        name::{MachineName, file_stem},
        secrets, text,
        time::Time,
    },
    fleet::{
        lifecycle::{Answer, Brief, Figures, Progress, Stage, Status, Told, Verdict, WorkEvent, WorkRecord},
        plan::board::Board,
        review::repository::{self, Repository},
        task::{
            Task, Tasks,
            answer::{self, Approval},
            list::Row,
            locate::{self, Found},
        },
    },
    guard::claim::chief,
    protocol::workspace::Project,
};

/// Each keeps a commit that has gone to its sender's machine.
const RETURNED_REFERENCES: &str = "refs/oacp/returned/";
const LONGEST_REASON: usize = 7000;
const MOST_FILES: usize = 50;

/// Notes what goes with a task, before its message arrives. No machine speaks for a task that is not its own.
pub fn brief(
    project: &Project,
    id: &str,
    sha256: &str,
    machine: &MachineName,
    brief: &Brief,
    told: &[Told],
) -> Result<()> {
    let mut work = WorkRecord::read(project, id)?;
    if work.origin.is_none() {
        let is_its_own = match Found::if_any(project, id, Time::now())?.filter(|found| found.id() == id) {
            Some(Found::Received(task)) => {
                let sender = project.agent(task.mail.message.sender().unwrap_or_default().parse()?);
                task.mail.file.sha256() == sha256 && sender.machine()?.as_ref() == Some(machine)
            }
            Some(_) => false,
            None => work == WorkRecord::blank(id),
        };
        if !is_its_own {
            return Err(fail!("another task has the id {id}"));
        }
        work = WorkRecord::apply(project, id, WorkEvent::Briefed { machine: machine.clone(), brief: brief.clone() })?;
    }
    if work.origin.is_some_and(|origin| origin.machine == *machine && origin.told < told.len()) {
        let from_there = |Told { by, text }: &Told| Told { by: format!("{by}@{machine}"), text: text.clone() };
        WorkRecord::apply(project, id, WorkEvent::ToldThere(told.iter().map(from_there).collect()))?;
    }
    Ok(())
}

/// The caller knows that this machine's people may answer here.
pub fn act_on(task: &Task, answer: &Answer, machine: &MachineName, env: &Env) -> Result<()> {
    let agent = &task.mail.owner;
    chief::require_none(&agent.project, Time::now())?;
    if task.state.status() != Status::Paused || task.pause_token() != answer.pause {
        return Err(fail!("it is for a pause that is over"));
    }
    let actor = env.actor(Some(&format!("{}@{machine}", text::head(&text::one_line(&answer.by), 80))))?;
    match answer.verdict.clone() {
        Verdict::Approve { settings, note } => {
            let approval = Approval { actor, settings, note, digest: Some(task.digest()) };
            answer::approve(agent, &task.path(), approval, env, &mut Vec::new()).map(drop)
        }
        Verdict::Decline { reason } => {
            answer::decline(agent, &task.path(), &actor, &reason, env, &mut Vec::new()).map(drop)
        }
    }
}

fn figures_of(tasks: &Tasks, task: &Task, work: &WorkRecord) -> Figures {
    let row = Row::of(tasks, task, &Board::default());
    Figures {
        usage: work.usage,
        minutes: row.minutes,
        files: row.files.map(|files| files.into_iter().take(MOST_FILES).collect()),
        model: row.model,
        check_passed: row.check_passed,
        rounds: row.round,
        reviewer: work.reviewer().map(String::from),
    }
}

/// Whether it is done, and its commits wait for a person.
pub fn is_held_back(task: &Task) -> Result<bool> {
    Ok(WorkRecord::read(&task.mail.owner.project, &task.id)?.parcel_hold.is_some())
}

pub fn progress(tasks: &Tasks, task: &Task) -> Result<Progress> {
    let work = WorkRecord::read(&tasks.agent.project, &task.id)?;
    let status = task.state.status();
    // It is not over until its work has left, and only a person here lets that go.
    if let Some(hold) = &work.parcel_hold {
        return Ok(Progress::only(Status::Paused, Some(&hold.reason)));
    }
    let cause = task.cause();
    let reason = cause.as_ref().map(|cause| &cause.reason).or(work.obstacle.as_ref().map(|it| &it.reason));
    let mut progress =
        Progress::only(status, reason.map(|it| text::head(&secrets::mask(it), LONGEST_REASON)).as_deref());
    if let Some(cause) = cause.filter(|cause| status == Status::Paused && cause.next.starts_with("oacp approve ")) {
        progress.pause = Some(task.pause_token());
        progress.settings = cause.arguments.strip_prefix(" --set ").map(String::from);
    }
    if status.has_ended() {
        progress.figures = Some(figures_of(tasks, task, &work));
    } else if status == Status::Paused {
        progress.figures = Some(Figures { usage: work.usage, ..Figures::default() });
    }
    progress.branch = work.branch.clone().map(String::from);
    // What a person here has given up is not merged there either.
    if !work.is_given_up {
        progress.commit = work.commit.map(String::from);
    }
    Ok(progress)
}

/// The tasks that are done here and whose commits are for this machine, which may not have them yet.
pub fn results_for(
    project: &Project,
    open: &[WorkRecord],
    machine: &MachineName,
) -> Result<Vec<(WorkRecord, CommitId)>> {
    let mut results = Vec::new();
    for work in open.iter().filter(|work| work.returns() && work.stage() == Stage::Ready) {
        let is_its = work.origin.as_ref().is_some_and(|origin| origin.machine == *machine);
        if is_its && locate::status_of(project, work)? == Some(Status::Done) {
            results.extend(work.commit.clone().map(|commit| (work.clone(), commit)));
        }
    }
    Ok(results)
}

/// Its worktree and its branch may then go.
pub fn note_returned(project: &Project, repository: &Repository, id: &str, commit: &CommitId) -> Result<()> {
    repository.git.set_reference(&Reference::under(RETURNED_REFERENCES, &file_stem(id)), commit)?;
    repository.git.forget_reference(&repository::reference_of(id))?;
    WorkRecord::apply(project, id, WorkEvent::Returned)?;
    Ok(())
}
