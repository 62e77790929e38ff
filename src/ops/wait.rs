//! Waits for a message. The time does not count against the agent's task.

use std::time::Duration;

use super::{
    Operation,
    flags::{Sort, Who},
    operation::Context,
};
use crate::{
    base::{
        error::Result,
        store,
        time::{Span, Time},
    },
    fleet::{lifecycle::Planned, plan::board::Board, task::clock},
    guard::access::Access,
    protocol::{
        mailbox::{self, Folder, FullMessage, Mailboxes, filter::Filter, is_path, wait},
        workspace::Agent,
    },
    sync::remote::BackgroundSync,
};

/// How often it looks whether its caller has gone.
const TICK: Duration = Duration::from_millis(200);
/// How much of a wait may count as work if it is killed.
const DEDUCT_SECONDS: i64 = 10;

#[derive(clap::Args)]
#[command(after_help = "Exits 4 if nothing came in time.\n\nExample:\n  oacp wait --reply-to 3f9a --timeout 10m")]
pub struct Wait {
    /// Only a reply to this message: its id, a part of that, or its path
    #[arg(long, value_name = "ID")]
    pub reply_to: Option<String>,
    #[command(flatten)]
    pub sort: Sort,
    /// How long to wait, such as 30s or 10m
    #[arg(long, value_name = "SPAN", default_value = "10m")]
    pub timeout: Span,
    #[command(flatten)]
    pub who: Who,
}

/// The id of the message whose reply is awaited. The agent may have no copy of that message.
fn whole_id(agent: &Agent, typed: String, now: Time) -> Result<String> {
    match Mailboxes::of_agent(agent, now).copies(&typed, Folder::EVERY)?.first() {
        Some(mail) => Ok(mail.id()),
        None if typed.starts_with("msg-") && typed.split('-').count() > 3 => Ok(typed),
        None => Err(mailbox::no_such_id(&typed)),
    }
}

impl Operation for Wait {
    const ACCESS: Access = Access::Read;
    type Report = FullMessage;

    fn is_open_to_run(&self, _: &str) -> bool {
        !self.reply_to.as_deref().is_some_and(is_path)
    }

    fn run(self, cx: &mut Context) -> Result<FullMessage> {
        let agent = self.who.resolve(cx.env)?;
        let reply_to = self.reply_to.map(|typed| whole_id(&agent, typed, cx.now)).transpose()?;
        let filter = Filter { reply_to, ..self.sort.filter() };
        if let Some(sender) = &filter.from
            && let Err(unknown) = sender.parse().and_then(|name| agent.project.agent(name).existing())
        {
            cx.caller.warn(&unknown.message);
        }
        cx.catch_up(&agent.project);
        let _syncing = BackgroundSync::start(agent.home(), cx.env);
        let (mut deducted, mut seen, mut offered) = (cx.now, None, None);
        let mail = wait::wait(&agent, &filter, self.timeout, TICK, || {
            if Time::now().seconds_since(deducted) >= DEDUCT_SECONDS {
                // A failure is told at the end.
                let _ = clock::deduct_wait(&agent, cx.now);
                deducted = Time::now();
            }
            // A pool's task comes to no inbox until it is taken.
            let stamp = store::Stamp::of(&agent.project.board_file());
            if std::mem::replace(&mut seen, stamp) != stamp
                && let Ok(board) = Board::read(&agent.project)
            {
                let fits = |planned: &Planned| filter.passes(&planned.summary(), planned.created_at_utc);
                offered = board.offer(&agent, fits).and_then(|planned| planned.mail(&agent, Time::now()).ok());
            }
            offered.is_none() && !cx.caller.is_gone()
        });
        let mail = mail.or_else(|none| offered.ok_or(none));
        if let Err(error) = clock::deduct_wait(&agent, cx.now) {
            cx.warn(format!("this wait counts against the task's minutes: {error}"));
        }
        cx.warnings.extend(mail.is_err().then(|| cx.env.other_home()).flatten());
        Ok(mail?.in_full())
    }
}
