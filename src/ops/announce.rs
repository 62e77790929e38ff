//! Tells a runtime's session of the mail that has come.
use super::{Operation, flags::Who, operation::Context};
use crate::{
    access::Access,
    envelope,
    error::Result,
    mailbox::announce::{News, Session},
    runtime::{Moment, SessionEvent},
    store::FolderWatcher,
    time::{Span, Time},
};

#[derive(clap::Args)]
#[command(
    after_help = "It exits 0 whatever is broken, so that the agent's turn goes on.\n\nExample:\n  oacp announce --agent claude < payload.json"
)]
pub struct Announce {
    #[command(flatten)]
    pub who: Who,
    /// Block until mail comes, then print it on standard error and exit 2, for asyncRewake
    #[arg(long)]
    pub wait: bool,
    /// How long --wait lasts
    #[arg(long, value_name = "SPAN", default_value = "8h")]
    pub timeout: Span,
    #[arg(skip)]
    pub event: SessionEvent,
}

impl Operation for Announce {
    const ACCESS: Access = Access::CHANGE;
    type Report = Option<News>;

    fn run(self, cx: &mut Context) -> Result<Self::Report> {
        if self.event.is_subagent || (self.event.moment == Moment::Other && !self.wait) {
            return Ok(None);
        }
        let env = cx.env.in_folder(self.event.cwd.as_deref());
        let project = env.project(self.who.project.as_deref())?;
        let agent = envelope::receiver(&env, &project, self.who.agent.as_deref())?.existing()?;
        let session = Session::of(&agent, self.event.session_id.as_deref().unwrap_or_default());
        if !self.wait {
            return session.news(cx.now);
        }
        let Some(_only_waiter) = session.become_waiter()? else { return Ok(None) };
        let watcher = FolderWatcher::on([agent.inbox()]);
        while Time::now() < cx.now + self.timeout && !cx.caller.is_gone() {
            if let Some(news) = session.news(Time::now())? {
                return Ok(Some(news));
            }
            watcher.wait();
        }
        Ok(None)
    }
}
