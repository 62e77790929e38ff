use std::{io::Write, path::PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Deserialize;
use serde_json::json;

use super::{Context, Outcome, Who};
use crate::{
    envelope,
    mailbox::{announce::Session, wait::FolderWatcher},
    store,
    time::{Span, Time},
};

/// The events that take `additionalContext`.
const CONTEXT_EVENTS: [&str; 3] = ["SessionStart", "UserPromptSubmit", "PostToolUse"];
/// The exit status with which an `asyncRewake` hook wakes its agent.
const WAKE: u8 = 2;

#[derive(clap::Args)]
#[command(
    after_help = "It exits 0 whatever is broken, so that the agent's turn goes on.\n\nExample:\n  oacp announce --agent claude < payload.json"
)]
pub struct Args {
    #[command(flatten)]
    who: Who,
    /// Block until mail comes, then print it on standard error and exit 2, for asyncRewake
    #[arg(long)]
    wait: bool,
    /// How long --wait lasts
    #[arg(long, value_name = "SPAN", default_value = "8h")]
    timeout: Span,
}

#[derive(Deserialize)]
struct Payload {
    session_id: Option<String>,
    /// Given only inside a subagent, which shares its parent's session.
    agent_id: Option<String>,
    cwd: Option<PathBuf>,
    hook_event_name: Option<String>,
    stop_hook_active: Option<bool>,
}

/// False once nobody reads standard error. A shell between us and the runtime may outlive it.
fn is_heard() -> bool {
    let stderr = std::io::stderr();
    let mut polled = [PollFd::new(&stderr, PollFlags::empty())];
    poll(&mut polled, Some(&Timespec::default())).is_err()
        || !polled[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        Ok(self.announce(cx).unwrap_or(0))
    }

    fn announce(self, cx: &mut Context) -> Outcome {
        let payload: Payload = serde_json::from_slice(&store::read_payload()?)?;
        if payload.agent_id.is_some() {
            return Ok(0);
        }
        cx.env.cwd = payload.cwd.map_or(cx.env.cwd.clone(), |cwd| cx.env.path(cwd));
        let project = cx.env.project(self.who.project.as_deref())?;
        let agent = envelope::receiver(&cx.env, &project, self.who.agent.as_deref())?.existing()?;
        let session = Session::of(&agent, payload.session_id.as_deref().unwrap_or_default());
        if self.wait {
            let Some(_only_waiter) = session.become_waiter()? else { return Ok(0) };
            let (watcher, parent) = (FolderWatcher::on([agent.inbox()]), rustix::process::getppid());
            // Once the runtime has gone, nobody would hear.
            while Time::now() < cx.now + self.timeout && rustix::process::getppid() == parent && is_heard() {
                if let Some(news) = session.news(Time::now())? {
                    writeln!(std::io::stderr(), "{}", news.digest)?;
                    return Ok(news.finish().map(|()| WAKE)?);
                }
                watcher.wait();
            }
            return Ok(0);
        }
        let event = payload.hook_event_name.unwrap_or_default();
        let stops = event == "Stop" && payload.stop_hook_active != Some(true);
        if !stops && !CONTEXT_EVENTS.contains(&&*event) {
            return Ok(0);
        }
        let Some(news) = session.news(cx.now)? else { return Ok(0) };
        if stops {
            // Saved first: mail that cannot be marked as told would block every Stop.
            let reason = news.digest.clone();
            news.finish()?;
            cx.ui.json_line(&json!({ "decision": "block", "reason": reason }));
        } else {
            cx.ui.json_line(
                &json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": news.digest } }),
            );
            cx.ui.flush()?;
            news.finish()?;
        }
        Ok(0)
    }
}
