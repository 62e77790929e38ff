//! The tasks that another machine has sent here: what it says of them, and what it is told.

use std::collections::BTreeMap;

use super::{
    arrivals::Arrivals,
    manifest::{Ask, Section},
};
use crate::{
    base::{
        env::Env,
        error::Result,
        name::{AgentName, MachineName},
        store, text,
        time::Time,
    },
    fleet::{
        afar::guest,
        lifecycle::{Answer, Progress, State, Status},
        task::{Task, Tasks, cancel},
    },
    protocol::workspace::{Agent, actor::Actor},
};

fn is_held(agent: &Agent, ask: &Ask) -> Result<bool> {
    let has_its_bytes = |file: &store::Listed| {
        store::read(&file.path(&agent.inbox())).is_ok_and(|file| file.is_some_and(|file| file.sha256() == ask.sha256))
    };
    Ok(store::list_yaml(&agent.inbox())?.iter().any(has_its_bytes))
}

impl Arrivals<'_> {
    /// Does something once at most, whatever a branch says later. Returns `None` if it has been done.
    fn once<T>(&self, machine: &MachineName, id: &str, act: impl FnOnce() -> T) -> Result<Option<T>> {
        let mark = self.mark(&store::sha256(format!("{machine} order {id}").as_bytes())[..40]);
        if mark.exists() {
            return Ok(None);
        }
        store::create_all(&[(mark, "")])?;
        Ok(Some(act()))
    }

    fn brief(&self, ask: &Ask, machine: &MachineName) -> Result<()> {
        let Some(brief) = &ask.brief else { return Ok(()) };
        let told = if self.remote.approvers.contains(machine) { &ask.told[..] } else { &[] };
        guest::brief(&self.agent(&ask.project, &ask.to)?.project, &ask.id, &ask.sha256, machine, brief, told)
    }

    /// What must be known before any of its mail is delivered: its halts, and what goes with its tasks.
    pub fn prepare_for(&mut self, section: &Section, machine: &MachineName) -> Result<()> {
        let may_halt = self.remote.approvers.contains(machine);
        for (name, share) in section.projects.iter().filter(|(name, _)| may_halt && self.remote.projects.contains(name))
        {
            let Some(order) = &share.halt else { continue };
            let obeyed =
                self.once(machine, &order.id, || order.obey(&self.home.project(name.clone()), machine, Time::now()))?;
            self.warnings.extend(obeyed.and_then(Result::err).map(|error| format!("{machine} is not obeyed: {error}")));
        }
        for ask in &section.asks {
            if let Err(error) = self.brief(ask, machine) {
                self.warnings.push(format!("what {machine} has sent with a task is not used: {error}"));
            }
        }
        Ok(())
    }

    /// Returns why it is refused, if it is. `earlier` is what was last said of its task.
    fn act_on(
        &self,
        task: &Task,
        answer: &Answer,
        machine: &MachineName,
        earlier: Option<&Progress>,
        env: &Env,
    ) -> Result<Option<String>> {
        let act = || {
            if !self.remote.approvers.contains(machine) {
                return Some(format!("{} takes no answers from {machine}", self.remote.machine));
            }
            guest::act_on(task, answer, machine, env).err().map(|error| error.message)
        };
        let as_before = || earlier.and_then(|progress| progress.answered.get(&answer.id)).cloned().flatten();
        Ok(self.once(machine, &answer.id, act)?.unwrap_or_else(as_before))
    }

    /// Where a task that came from this machine stands, once it is cancelled or answered as its sender asks.
    fn progress_of(
        &mut self,
        ask: &Ask,
        machine: &MachineName,
        earlier: Option<&Progress>,
        env: &Env,
    ) -> Result<Progress> {
        let agent = self.agent(&ask.project, &ask.to)?;
        let tasks = Tasks::read(&agent, Time::now())?;
        let Some(task) = tasks.with_id(&ask.id) else {
            if is_held(&agent, ask)? {
                return Ok(Progress::only(Status::Paused, Some("it is held as unverified")));
            }
            return Ok(Progress::only(State::Ended(tasks.ending(&ask.id)?).status(), None));
        };
        let sender: AgentName = task.mail.message.sender().unwrap_or_default().parse()?;
        if agent.project.agent(sender.clone()).machine()?.as_ref() != Some(machine)
            || task.mail.file.sha256() != ask.sha256
        {
            return Ok(Progress::only(Status::Paused, Some("another message has its id")));
        }
        let mut answered = earlier.map(|progress| progress.answered.clone()).unwrap_or_default();
        match (&ask.cancel, &ask.answer) {
            (Some(reason), _) if !task.state.status().has_ended() || guest::is_held_back(&task)? => {
                let reason = text::head(&text::lines(reason), 1000);
                cancel::cancel(&agent.project, &task.path(), &Actor::Agent(sender), &reason, env, self.warnings)?;
            }
            (None, Some(answer)) => {
                answered = BTreeMap::from([(answer.id.clone(), self.act_on(&task, answer, machine, earlier, env)?)]);
            }
            _ => {
                let mut progress = guest::progress(&tasks, &task)?;
                // Why an answer was refused matters for as long as the pause that it was for.
                if earlier.is_some_and(|earlier| earlier.pause == progress.pause) {
                    progress.answered = answered;
                }
                return Ok(progress);
            }
        }
        let tasks = Tasks::read(&agent, Time::now())?;
        let mut progress = guest::progress(&tasks, &tasks.find(&ask.id)?)?;
        progress.answered = answered;
        Ok(progress)
    }

    /// What a machine is told of the tasks that it asks about. `told` is what our branch says to it now.
    pub fn progress_for(
        &mut self,
        section: &Section,
        machine: &MachineName,
        told: Option<&Section>,
        env: &Env,
    ) -> BTreeMap<String, Progress> {
        let mut all = BTreeMap::new();
        for ask in &section.asks {
            let key = ask.key();
            let earlier = told.and_then(|told| told.progress.get(&key));
            let is_offered = || section.mail.iter().any(|entry| entry.key() == key);
            let progress = match earlier {
                // An end is for good, and a restored home may know of it only from its branch.
                Some(end) if end.status().has_ended() && end.commit.is_none() => Ok(end.clone()),
                _ if self.has_arrived(&key) => self.progress_of(ask, machine, earlier, env),
                _ if ask.cancel.is_some() && !is_offered() => Ok(Progress::only(Status::Cancelled, None)),
                _ => continue,
            };
            match progress {
                Ok(progress) => drop(all.insert(key, progress)),
                Err(error) => self.warnings.push(format!("{machine} is not told of a task: {error}")),
            }
        }
        all
    }
}
