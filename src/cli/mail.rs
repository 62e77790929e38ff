//! Flags and text that the commands on single messages share.

use super::{Context, one_of, ui::say};
use crate::{
    error::Result,
    mailbox::{
        filter::Filter,
        find::{FullMessage, Mailboxes},
    },
    message::Kind,
    name::AgentName,
    text,
    time::Time,
    word::Word,
    workspace::Project,
};

#[derive(clap::Args)]
pub struct Sort {
    /// Only mail from this agent
    #[arg(long, value_name = "AGENT")]
    from: Option<String>,
    /// Only mail of this type
    #[arg(long = "type", value_name = "TYPE", value_parser = one_of(Kind::ALL), hide_possible_values = true)]
    kind: Option<Kind>,
}

impl Sort {
    pub fn filter(self) -> Filter {
        Filter::of(self.from, self.kind)
    }
}

#[derive(clap::Args)]
pub struct Filters {
    #[command(flatten)]
    sort: Sort,
    /// Nothing older than this: a span such as 2h, a date or a time
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Nothing newer than this; a date counts whole
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
}

impl Filters {
    pub fn filter(self, now: Time) -> Result<Filter> {
        self.sort.filter().between(self.since, self.until, now)
    }
}

/// The agent whose view of the project's mail applies. A person has none.
pub fn viewer(cx: &Context, project: &Project, agent: Option<&str>) -> Result<Option<AgentName>> {
    let viewer = cx.env.agent_name(agent, Some(project));
    if agent.is_some() { viewer.map(Some) } else { Ok(viewer.ok()) }
}

pub fn post(cx: &Context, project: &Project, agent: Option<&str>) -> Result<Mailboxes> {
    Mailboxes::of_project(project, viewer(cx, project, agent)?, cx.now)
}

/// The body is indented, so that it cannot pass for a line of ours.
pub fn print(cx: &mut Context, message: &FullMessage) {
    let FullMessage { summary, to, created_at_utc, .. } = message;
    say!(cx, "{}: {}", summary.id.as_deref().unwrap_or("(no id)"), summary.subject);
    say!(cx, "{} {} from {} to {} at {created_at_utc}", summary.priority, summary.kind, summary.from, text::list(to));
    let extras = [
        ("PR", &message.related_pr),
        ("Packet", &message.related_packet),
        ("Expires", &message.expires_at),
        ("Context", &message.context_keys),
    ];
    for (label, value) in extras {
        value.iter().for_each(|value| say!(cx, "{label}: {value}"));
    }
    cx.ui.line("");
    let indent = |line: &str| if line.is_empty() { "\n".into() } else { format!("    {line}\n") };
    cx.ui.raw(&text::lines(&message.body).lines().map(indent).collect::<String>());
}
