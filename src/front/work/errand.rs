//! Having one agent answer one question at once, while its asker waits.

use std::{sync::mpsc, thread, time::Duration};

use super::{
    turn::{self, Found},
    worker::{EventKind, Options, PollResult, Wake, Worker},
};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        process::SignalGuard,
        time::Time,
    },
    fleet::{
        lifecycle::{Pause, State, Status},
        task::{
            Tasks,
            answer::{self, Approval},
            cancel, delivery,
        },
    },
    guard::access::Grammar,
    protocol::workspace::{Agent, actor::Actor},
};

const PAUSE: Duration = Duration::from_millis(200);

/// The asker is a person, whose own question needs no other approval. A worker that is running may get to it first.
fn see_through(worker: &Worker, agent: &Agent, id: &str, asker: &Actor) -> Result<Status> {
    let mut is_stuck = false;
    loop {
        let task = Tasks::read(agent, Time::now())?.find(id)?;
        match task.state {
            state if state.status().has_ended() => return Ok(state.status()),
            _ if !worker.may_continue() => return Err(fail!("it was stopped")),
            State::Paused(Pause::Gate | Pause::Workspace) => {
                let approval = Approval { actor: asker.name().into(), settings: None, note: None, digest: None };
                answer::approve(agent, id, approval, &worker.env, &mut Vec::new())?;
            }
            _ if let Some(cause) = task.cause() => return Err(fail!("{}", cause.reason)),
            _ if is_stuck => {
                return Err(fail!("{} cannot run now", agent.name).hint("`oacp pending` and `oacp status` tell why"));
            }
            _ => {}
        }
        match turn::take_turn(worker, agent, false, 0, Some(id))? {
            Found::Task(task) => task.see_through(worker)?,
            Found::Nothing(PollResult::Worked) => {}
            Found::Nothing(PollResult::Elsewhere) => thread::sleep(PAUSE),
            Found::Nothing(PollResult::Idle) => is_stuck = true,
        }
    }
}

pub struct Errand<'a> {
    pub agent: &'a Agent,
    pub asker: &'a Actor,
    pub env: &'a Env,
    pub grammar: Grammar,
}

impl Errand<'_> {
    /// `ask` sends the question, and returns its id. Returns the answer. A question that gets none is cancelled.
    pub fn answer(&self, ask: impl FnOnce() -> Result<String>, warnings: &mut Vec<String>) -> Result<String> {
        let project = &self.agent.project;
        let _signals = SignalGuard::up();
        let (wake, woken) = mpsc::channel();
        let worker = Worker::gather(Options::for_agent(self.agent), self.env, self.grammar, wake);
        let outcome = worker.and_then(|worker| {
            let id = ask()?;
            let status = see_through(&worker, self.agent, &id, self.asker);
            if status.is_err() {
                cancel::cancel(project, &id, self.asker, "Nobody waits for it any longer.", self.env, warnings)?;
            }
            let reply = delivery::reply_to(project, &id, &self.agent.name, Time::now()).unwrap_or_default();
            match status? {
                Status::Done => Ok(reply),
                status => {
                    Err(fail!("its run has ended as {status}: {reply}").hint(format!("`oacp task log {id}` shows it")))
                }
            }
        });
        for wake in woken.try_iter() {
            if let Wake::Told(event) = wake
                && matches!(event.event, EventKind::Warning | EventKind::Stopped)
            {
                warnings.push(event.detail);
            }
        }
        outcome
    }
}
