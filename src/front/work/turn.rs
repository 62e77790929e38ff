//! One turn of one agent: clear up after a worker that died, and take a task to see through.

use super::{
    assignment::Assignment,
    worker::{EventKind, PollResult, Worker},
};
use crate::{
    base::{
        error::Result,
        git::{self, RunTree},
        store::{Guarded, Lock, Stamp},
        time::Time,
    },
    fleet::{
        lifecycle::{State, WorkEvent, WorkRecord},
        plan::{board::Board, red_base::RedBase},
        review::conclude,
        run::runner::Runner,
        task::{
            Task, Tasks, declared_files,
            limits::{self, Backoff, Unpriced},
            release,
            take::{Choice, TakeError},
            taken::{Decision, Taken},
        },
    },
    ops::Caller,
    protocol::{
        config::work::WorkSettings,
        lease::{Leases, RunId},
        mailbox::filter::Filter,
        workspace::{Agent, Project},
    },
};

fn clear_run(project: &Project, work: &WorkRecord) -> Result<()> {
    work.end_runs(project)?;
    if let Some(tree) = &work.worktree
        && let Some(tree) = RunTree::at(tree)?
        // Its commits stay in the runs' git folder, and the task's next run tells why.
        && let Err(error) = tree.catch_up()
    {
        log::warn!("{error}");
    }
    WorkRecord::apply(project, &work.id, WorkEvent::RunCleared)?;
    Ok(())
}

/// Ends the runs that a dead worker has left of the agent's tasks, even of those that have ended since.
fn clear_left_runs(agent: &Agent) -> Result<()> {
    for work in WorkRecord::open(&agent.project)? {
        if work.agent.as_ref() == Some(&agent.name) && work.leader().is_some() && !agent.is_working_on(&work.id) {
            clear_run(&agent.project, &work)?;
        }
    }
    Ok(())
}

/// A task that this worker has in hand, until this is dropped.
pub struct InHand {
    task: Task,
    /// `None` for work that is finished, and only has to be ended.
    start: Option<(Runner, Taken)>,
    _lock: Lock,
}

/// What a look for work has found.
pub enum Found {
    Task(Box<InHand>),
    Nothing(PollResult),
}

impl InHand {
    /// The caller has the agent's worker lock.
    fn found(task: Task, start: Option<(Runner, Taken)>) -> Result<Found> {
        let _lock = Lock::file(Guarded::Presence, &task.mail.owner.working_lock(&RunId::of_task(&task.id)))?;
        Ok(Found::Task(Box::new(Self { task, start, _lock })))
    }

    pub fn see_through(self, worker: &Worker) -> Result<()> {
        let assignment = Assignment::new(worker, self.task);
        git::in_sole_use(|| match &self.start {
            Some((runner, taken)) => assignment.carry_out(runner, taken),
            None => assignment.close_approved(),
        })
    }
}

/// Hands back each task that a worker has taken for the agent, and that none has in hand. Returns one that is finished.
fn recover(worker: &Worker, agent: &Agent) -> Result<Option<Task>> {
    let project = &agent.project;
    // Which are in hand is asked first, since such a one may end while the leases are read.
    let mut leases = Leases::read(agent)?.readable;
    leases.retain(|lease| lease.is_workers && !agent.is_working_on(&lease.message_id));
    let tasks = Tasks::read(agent, Time::now())?;
    let mut finished = None;
    for lease in &leases {
        let Ok(task) = tasks.leased(lease) else { continue };
        match task.state {
            _ if !task.lease.as_ref().is_some_and(|lease| lease.is_workers) => {}
            State::Running { .. } | State::Stalled => {
                clear_run(project, &WorkRecord::read(project, &task.id)?)?;
                let signs_of_life = [project.run_log(&task.id), agent.leases_dir()];
                let last_heard = signs_of_life.iter().filter_map(|path| Stamp::of(path)).map(Stamp::modified).max();
                release::suspend(agent, &task.path(), None, last_heard.unwrap_or(tasks.now), &worker.env)?;
            }
            State::Finished if worker.may_continue() => finished = Some(task),
            _ => {}
        }
    }
    Ok(finished)
}

fn take(worker: &Worker, agent: &Agent, only: Option<&str>) -> Result<Option<Taken>> {
    let since = RedBase::of(&agent.project).and_then(|note| note.closed_since());
    let choice = Choice { typed: only, filter: Filter { since, ..Filter::default() }, ttl: None, is_workers: true };
    let mut warnings = Vec::new();
    let taken = conclude::catch_up_and_take(agent, &choice, &worker.env, &mut warnings);
    for warning in &warnings {
        worker.warn(warning);
    }
    match taken {
        Ok(taken) => Ok(Some(taken)),
        Err(TakeError::Halted(_) | TakeError::NothingWaits(_) | TakeError::Refused(_)) => Ok(None),
        Err(TakeError::Failed(error)) => Err(error),
    }
}

/// Whether the agent's runtime and the project's budgets allow another run.
fn may_run(worker: &Worker, agent: &Agent, runner: &Runner) -> Result<bool> {
    let is_unpriced = !runner.driver().tells_cost() && Unpriced::holds_for(agent)?;
    Unpriced::note(agent, is_unpriced)?;
    if is_unpriced {
        worker.tell(Some(&agent.name), None, EventKind::Warning, format!("{}; set its work.price", Unpriced::REASON));
        return Ok(false);
    }
    let is_backing_off = Backoff::of(agent).is_some_and(|backoff| backoff.lasts_at(Time::now()));
    Ok(!is_backing_off && worker.may_continue() && limits::spent_budget(&agent.project, Time::now())?.is_none())
}

/// `is_first` unless this worker had the agent's last turn too. It has `own` of the agent's tasks in hand. With `only`, it
/// takes no other task than that.
pub fn take_turn(worker: &Worker, agent: &Agent, is_first: bool, own: usize, only: Option<&str>) -> Result<Found> {
    let Ok(runner) = worker.runner(agent) else { return Ok(Found::Nothing(PollResult::Idle)) };
    let Some(_lock) = Lock::if_free(Guarded::Presence, &agent.worker_lock())? else {
        return Ok(Found::Nothing(PollResult::Elsewhere));
    };
    let in_hand = agent.count_tasks_in_hand()?;
    if is_first {
        clear_left_runs(agent)?;
    }
    if let Some(task) = recover(worker, agent)? {
        return InHand::found(task, None);
    }
    // Another worker may die, and no file would tell of that.
    let nothing = Found::Nothing(if in_hand > own { PollResult::Elsewhere } else { PollResult::Idle });
    if in_hand >= WorkSettings::of(agent)?.parallel || !may_run(worker, agent, &runner)? {
        return Ok(nothing);
    }
    if only.is_some_and(|id| agent.is_working_on(id)) {
        return Ok(Found::Nothing(PollResult::Elsewhere));
    }
    let Some(taken) = take(worker, agent, only)? else { return Ok(nothing) };
    if taken.decision == Decision::Paused {
        return Ok(Found::Nothing(PollResult::Worked));
    }
    let task = Tasks::read(agent, Time::now())?.find(&taken.message.path)?;
    if !declared_files::claim(agent, &Board::read(&agent.project)?, &task.id, &worker.env)? {
        release::suspend(agent, &task.path(), None, Time::now(), &worker.env)?;
        return Ok(Found::Nothing(PollResult::Worked));
    }
    InHand::found(task, Some((runner, taken)))
}
