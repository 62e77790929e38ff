//! The task loop, and proposing what was learnt.

use serde_json::{Map, Value};

use super::{Call, Caller, Warned};
use crate::{
    error::Result,
    mailbox::filter::Filter,
    message::Kind,
    proposal::{event::Event, queue},
    task::{self, done, fleet, take},
    time::Time,
};

arguments! {
    /// Take the next message, or the one named. Do not start one whose decision is `paused`.
    pub struct Take {
        id: Option<String>,
        from: Option<String>,
        r#type: Option<Kind>,
        /// When it comes back if it is not done, such as 2h
        ttl: Option<String>,
    }

    /// Hand back a message that you took.
    pub struct Release { id: String }

    /// Reply to a message that you took, close its task and archive it. The state `paused` means
    /// that the work went past its scope, and waits for a person.
    pub struct Done {
        id: String,
        body: Option<String>,
        files_touched: Option<u64>,
        #[serde(default)]
        failed: bool,
    }

    /// Show each agent's state and backlog, and the latest mail.
    pub struct Status {}

    /// Propose something for shared memory. A person decides.
    pub struct Propose {
        #[schemars(with = "Event")]
        event: Map<String, Value>,
    }
}

reports! {
    pub struct Released { id: String, released: bool }
}

impl Call for Take {
    type Report = Warned<take::Taken>;

    fn call(self, seat: &Caller, now: Time) -> Result<Self::Report> {
        // Taking hands back a task whose time has run out, and that clears its envelope.
        seat.may_end(|task| task::is_taken(&seat.agent, task, now).map(|is_taken| !is_taken))?;
        let ttl = self.ttl.map(|span| span.parse()).transpose()?;
        let wish = take::Wish { typed: self.id.as_deref(), filter: Filter::of(self.from, self.r#type), ttl };
        let mut warnings = Vec::new();
        let report = take::take(&seat.agent, &wish, &seat.env, &mut warnings)?;
        Ok(Warned { report, warnings })
    }
}

impl Call for Release {
    type Report = Released;

    fn call(self, seat: &Caller, now: Time) -> Result<Self::Report> {
        seat.may_finish(&self.id, now)?;
        task::release(&seat.agent, &self.id, now).map(|(id, released)| Released { id, released })
    }
}

impl Call for Done {
    type Report = done::Finished;

    fn call(self, seat: &Caller, now: Time) -> Result<Self::Report> {
        seat.may_finish(&self.id, now)?;
        let report = done::Report { body: self.body, files_touched: self.files_touched, failed: self.failed };
        done::done(&seat.agent, &self.id, report, &seat.env)
    }
}

impl Call for Status {
    type Report = fleet::Fleet;

    fn call(self, Caller { agent, .. }: &Caller, now: Time) -> Result<Self::Report> {
        fleet::fleet(&agent.project, Some(agent.name.clone()), now)
    }
}

impl Call for Propose {
    type Report = queue::Row;

    fn call(self, Caller { agent, .. }: &Caller, now: Time) -> Result<Self::Report> {
        Ok(queue::propose(&agent.project, self.event.into(), now)?.row())
    }
}
