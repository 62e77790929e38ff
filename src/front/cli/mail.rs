use super::{
    command::{Context, Json, Present},
    ui::{Outcome, say, table},
};
use crate::{
    base::{
        error::Problem,
        text::{self, count},
    },
    ops::{
        mail::{Inbox, Read, Search, Thread, Validate},
        wait::Wait,
    },
    protocol::{
        mailbox::{FullMessage, list::Listing, row::Row, search::Match},
        trust::verify::AuthStatus,
    },
};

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

fn print_or_json(cx: &mut Context, message: &FullMessage, flags: Json) -> Outcome {
    if flags.json {
        cx.ui.json(message)
    } else {
        print(cx, message)
    }
    Ok(0)
}

impl Present for Read {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        print_or_json(cx, &cx.run(self)?, flags)
    }
}

impl Present for Wait {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        print_or_json(cx, &cx.run(self)?, flags)
    }
}

impl Present for Inbox {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        let report = cx.run(self)?;
        if flags.json {
            cx.ui.json(&report);
            // The process is about to end, and freeing what other threads allocated is slow.
            std::mem::forget(report);
            return Ok(0);
        }
        for (index, listing) in report.agents.iter().enumerate() {
            cx.ui.raw(if index == 0 { "" } else { "\n" });
            print_inbox(cx, &report.project, listing);
        }
        Ok(0)
    }
}

fn print_inbox(cx: &mut Context, project: &str, listing: &Listing) {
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
        [number.to_string().as_str(), &summary.from, &summary.kind, &summary.priority, &summary.subject, age, id]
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

impl Present for Thread {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        let thread = cx.run(self)?;
        if flags.json {
            cx.ui.json(&thread);
            return Ok(0);
        }
        for step in &thread.messages {
            print(cx, &step.message);
            cx.ui.line("");
            say!(cx, "[{}]", text::list(step.status.iter().map(|(name, delivery)| format!("{name}: {delivery}"))));
            cx.ui.line("");
        }
        if let Some(review) = thread.review {
            let turn = review.turn.map_or("approved".into(), |name| format!("waiting for {name}"));
            say!(cx, "Review round {}: {turn}", review.round);
        }
        Ok(0)
    }
}

impl Present for Search {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        let line = |found: &Match| match found {
            Match::Memory { path, line, excerpt } => format!("{path}:{line}: {excerpt}"),
            Match::Message { summary, excerpt, path, .. } => {
                format!("{} from {}, {}: {excerpt}", summary.id.as_ref().unwrap_or(path), summary.from, summary.subject)
            }
        };
        cx.show(self, flags, |found| found.matches.iter().map(line).collect())
    }
}

#[derive(clap::Args)]
pub struct QuietIfValid {
    /// Print nothing for a valid file
    #[arg(long)]
    quiet: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Present for Validate {
    type Flags = QuietIfValid;

    fn present(self, flags: QuietIfValid, cx: &mut Context) -> Outcome {
        let report = cx.run(self)?;
        if flags.json {
            cx.ui.json(&report);
        }
        for file in report.files.iter().filter(|_| !flags.json) {
            let located = |problem: &Problem| match problem.to_string() {
                named if problem.field.is_none() && named.starts_with(&format!("{} ", file.path)) => named,
                other => format!("{}: {other}", file.path),
            };
            file.errors.iter().for_each(|problem| cx.ui.error(located(problem)));
            file.warnings.iter().filter(|_| !flags.quiet).for_each(|problem| cx.ui.warn(located(problem)));
            if file.valid && !flags.quiet {
                say!(cx, "OK: {}", file.path);
            }
        }
        Ok((!report.valid).into())
    }
}
