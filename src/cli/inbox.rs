use super::{
    Context, Outcome, one_of,
    ui::{say, table},
};
use crate::{
    mailbox::list::{self, Listing, Order, Row},
    text::count,
    trust::verify::AuthStatus,
    word::Word,
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp inbox billing --agent codex")]
pub struct Args {
    #[command(flatten)]
    project: super::LeadingProject,
    /// The agent [default: $OACP_AGENT, $AGENT_NAME, or the one whose card names this runtime]
    #[arg(long, conflicts_with = "all")]
    agent: Option<String>,
    /// List every agent's inbox
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filters: super::mail::Filters,
    /// processing is the order of `take`: by priority, then work before news, then by name
    #[arg(long, default_value = "name", value_parser = one_of(Order::ALL))]
    order: Order,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let project = cx.env.project(self.project.named())?;
        let only = (!self.all).then(|| cx.env.agent(Some(&project.name), self.agent.as_deref())).transpose()?;
        let report = list::report(&project, only, &self.filters.filter(cx.now)?, self.order, cx.now)?;
        if self.json {
            cx.ui.json(&report);
            // The process is about to end, and freeing what other threads allocated is slow.
            std::mem::forget(report);
            return Ok(0);
        }
        for (index, listing) in report.agents.iter().enumerate() {
            cx.ui.raw(if index == 0 { "" } else { "\n" });
            print(cx, &report.project, listing);
        }
        Ok(0)
    }
}

fn print(cx: &mut Context, project: &str, listing: &Listing) {
    if let Some(fault) = &listing.policy_error {
        cx.ui.warn(fault);
    }
    say!(cx, "INBOX: {} ({project}) — {}", listing.agent, count(listing.message_count, "message"));
    cx.ui.raw("\n");
    if listing.messages.is_empty() {
        return say!(cx, "No pending messages.");
    }
    let numbered = || listing.messages.iter().zip(1..);
    let cells = numbered().map(|(Row { summary, age, .. }, number)| {
        // A conventional id is told from the others by its last part.
        let id = summary.id.as_deref().unwrap_or_default();
        let id = id.strip_prefix("msg-").and_then(|rest| rest.rsplit_once('-')).map_or(id, |(_, last)| last);
        [&number.to_string(), &summary.from, &summary.kind, &summary.priority, &summary.subject, age, id]
            .map(String::from)
    });
    table(["#", "From", "Type", "Priority", "Subject", "Age", "Id"], cells).iter().for_each(|line| cx.ui.line(line));
    for (row, number) in numbered() {
        match (&row.summary.held, &row.load_error, row.summary.auth) {
            (Some(held), ..) => say!(cx, "#{number} is held because {}; {}", held.reason, held.remedy),
            (_, Some(error), _) => say!(cx, "#{number} cannot be read: {error}"),
            (.., Some(status)) if status != AuthStatus::Verified => {
                say!(cx, "#{number} is not verified: {}", status.label())
            }
            _ => {}
        }
    }
}
