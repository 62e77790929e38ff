use serde::Serialize;

use super::{
    Context, Outcome,
    ui::{say, table},
};
use crate::{
    error::Result,
    mailbox::{
        filter::processing_order,
        list::{self, Listing, Row},
    },
    name::ProjectName,
    text::count,
    trust::verify::AuthStatus,
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp inbox billing --agent codex")]
pub struct Args {
    /// The project [default: $OACP_PROJECT, or the .oacp marker's]
    project: Option<String>,
    /// The agent [default: $OACP_AGENT, $AGENT_NAME, or the one whose card names this runtime]
    #[arg(long, conflicts_with = "all")]
    agent: Option<String>,
    /// List every agent's inbox
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filters: super::mail::Filters,
    /// processing is the order of `take`: by priority, then work before news, then by name
    #[arg(long, default_value = "name", value_parser = ["name", "processing"])]
    order: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    project: ProjectName,
    mode: &'static str,
    agents: Vec<Listing>,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let project = cx.env.project(self.project.as_deref())?;
        let agents =
            if self.all { project.agents()? } else { vec![cx.env.agent(Some(&project.name), self.agent.as_deref())?] };
        let filter = self.filters.filter(cx.now)?;
        let mut agents = agents.iter().map(|agent| list::inbox(agent, cx.now)).collect::<Result<Vec<_>>>()?;
        for listing in &mut agents {
            listing.messages.retain(|row| filter.passes(&row.summary, row.created));
            listing.message_count = listing.messages.len();
            if self.order == "processing" {
                listing.messages.sort_by_cached_key(|row| processing_order(&row.summary));
            }
        }
        let report = Report { project: project.name, mode: if self.all { "all" } else { "agent" }, agents };
        if self.json {
            cx.ui.json(&report);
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
        [&number.to_string(), &summary.from, &summary.kind, &summary.priority, &summary.subject, age].map(String::clone)
    });
    table(["#", "From", "Type", "Priority", "Subject", "Age"], cells).iter().for_each(|line| cx.ui.line(line));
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
