//! Flags and text that the commands on single messages share.

use super::{Context, one_of, ui::say};
use crate::{
    error::Result,
    mailbox::{
        filter::Filter,
        post::{Post, Shown},
    },
    message::Kind,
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
        Filter { from: self.from, kind: self.kind, ..Filter::default() }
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
        let time = |typed: Option<String>, of_day: &str| {
            let parse = |typed: String| format!("{typed}T{of_day}Z").parse().or_else(|_| Time::cutoff(&typed, now));
            typed.map(parse).transpose()
        };
        Ok(Filter { since: time(self.since, "00:00:00")?, until: time(self.until, "23:59:59")?, ..self.sort.filter() })
    }
}

/// A project's mail, as the inferred agent may see it, or as a person if there is none.
pub fn post(cx: &Context, project: &Project, agent: Option<&str>) -> Result<Post> {
    let viewer = cx.env.agent_name(agent, Some(project));
    Post::of_project(project, if agent.is_some() { Some(viewer?) } else { viewer.ok() }, cx.now)
}

/// The body is indented, so that it cannot pass for a line of ours.
pub fn print(cx: &mut Context, message: &Shown) {
    let Shown { summary, to, created_at_utc, .. } = message;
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
