use super::{
    command::{Context, Json, Present},
    ui::{Outcome, table},
};
use crate::{
    fleet::task::status::{self, Fleet, Member, Recent},
    ops::task::Status,
};

const PLANNED_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Follow {
    /// Keep running, and print again on each change
    #[arg(long)]
    follow: bool,
    /// Print JSON; with --follow, one line for each change
    #[arg(long)]
    json: bool,
}

impl Present for Status {
    type Flags = Follow;

    fn present(self, flags: Follow, cx: &mut Context) -> Outcome {
        if !flags.follow {
            return cx.show(self, Json { json: flags.json }, lines);
        }
        let (watcher, mut shown) = (status::watcher(&self.project.resolve(&cx.env)?)?, None);
        loop {
            let fleet = cx.run(self.clone())?;
            if shown.as_ref() != Some(&fleet) {
                if flags.json {
                    cx.ui.json_line(&fleet);
                } else {
                    cx.ui.raw(if cx.ui.has_colour() { "\x1b[H\x1b[2J" } else { "\n" });
                    cx.ui.report(false, &fleet, lines);
                }
                cx.ui.flush()?;
            }
            shown = Some(fleet);
            watcher.wait();
        }
    }
}

fn lines(fleet: &Fleet) -> Vec<String> {
    let member = |member: &Member| {
        let runtime = member.runtime.as_ref().map(|runtime| runtime.to_string()).unwrap_or_default();
        let task = member.current_task.clone().or(member.current_task_id.clone()).unwrap_or_default();
        [
            member.agent.to_string(),
            runtime,
            member.state.to_string(),
            task,
            member.backlog.to_string(),
            member.paused.to_string(),
        ]
    };
    let recent = |Recent { summary, to, created_at_utc }: &Recent| {
        [
            created_at_utc.to_string(),
            summary.from.to_string(),
            to.clone(),
            summary.kind.to_string(),
            summary.subject.clone(),
        ]
    };
    let mut lines = vec![format!("Project {}", fleet.project), String::new()];
    lines.extend(table(["Agent", "Runtime", "State", "Task", "Backlog", "Paused"], fleet.agents.iter().map(member)));
    if !fleet.planned.is_empty() {
        let cells = |task: &status::Upcoming| {
            [task.id.clone(), task.to.clone(), task.subject.clone(), super::task::short_ids(&task.waiting_for)]
        };
        lines.push(String::new());
        lines.extend(table(
            ["Planned", "For", "Subject", "Waits for"],
            fleet.planned.iter().take(PLANNED_SHOWN).map(cells),
        ));
        lines.extend(
            (fleet.planned.len() > PLANNED_SHOWN)
                .then(|| format!("`oacp task list` shows all {}.", fleet.planned.len())),
        );
    }
    if !fleet.claims.is_empty() {
        lines.push(String::new());
        lines.extend(super::claim::lines(&fleet.claims));
    }
    let lease = fleet.chief.iter().map(|lease| format!("Lease: {}", super::chief::headline(lease)));
    let warnings = fleet.halted.iter().chain(&fleet.warnings).map(|warning| format!("WARNING: {warning}"));
    lines.extend(lease.chain(warnings).flat_map(|line| [String::new(), line]));
    if !fleet.messages.is_empty() {
        lines.push(String::new());
        lines.extend(table(["Time", "From", "To", "Type", "Subject"], fleet.messages.iter().map(recent)));
    }
    lines
}
