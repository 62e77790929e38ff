//! Runs operations as the server's agent.

use std::sync::Mutex;

use crate::{
    access::{Access, Act},
    env::Env,
    envelope::{self, state::Envelope},
    error::{Result, fail},
    ops::{self, Operation},
    task::Tasks,
    time::Time,
    workspace::Agent,
};

/// One tool call. Its environment names the server's home, project and agent, so no request can name another.
pub struct Caller<'a> {
    pub agent: &'a Agent,
    pub env: &'a Env,
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
    pub warnings: Mutex<Vec<String>>,
}

impl ops::Caller for Caller<'_> {
    fn warn(&self, warning: &str) {
        self.warnings.lock().iter_mut().for_each(|warnings| warnings.push(warning.into()));
    }

    fn is_gone(&self) -> bool {
        (self.is_cancelled)()
    }
}

impl Caller<'_> {
    pub fn run<O: Operation>(&self, request: O) -> Result<O::Report> {
        self.guard(&request.access())?;
        ops::run(request, self.env, self)
    }

    /// The hook may never see these tools, so they guard an enforced envelope themselves.
    fn guard(&self, access: &Access) -> Result<()> {
        let act = match access {
            Access::Govern(_) => return Err(fail!("that is for a person to do").refused()),
            Access::Act(act @ (Act::Take | Act::Finish(_))) => act,
            _ => return Ok(()),
        };
        let enforced = Envelope::read(self.agent).ok().flatten().filter(|it| it.enforcement.as_deref() != Some("none"));
        let Some(Envelope { message_id, .. }) = enforced.filter(|_| !envelope::agent_may_finish(self.agent, self.env))
        else {
            return Ok(());
        };
        let tasks = Tasks::read(self.agent, Time::now())?;
        let ends_it = match act {
            Act::Finish(typed) => tasks.find(typed)?.id == message_id,
            // Taking clears the envelope of a task whose time has run out.
            _ => !tasks.is_active(&message_id),
        };
        let hint = format!(
            "run the oacp command in the shell, where the hook asks, or have a person set {}",
            envelope::MAY_FINISH
        );
        if ends_it { Err(fail!("this would end the enforced envelope of {message_id}").hint(hint)) } else { Ok(()) }
    }
}
