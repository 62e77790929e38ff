use super::{
    command::{Call, Context, Json, Present, commands},
    mail,
    ui::{self, Outcome, say, table},
};
use crate::{
    autonomy::explain::scope_in_words,
    error::fail,
    ops::{
        flags::Who,
        task::{Archive, Done, List, Release, Show, Take},
    },
    task::{
        list::{Details, Row},
        take::{Decision, Taken},
    },
    text,
};

commands! {
    pub enum Commands {
        /// List the open tasks and their states, oldest first
        List(Call<List>),
        /// Show one task: its state, scope, minutes and files
        Show(Call<Show>),
    }
}

fn print_taken(cx: &mut Context, taken: &Taken) {
    mail::print(cx, &taken.message);
    cx.ui.line("");
    say!(cx, "Decision: {}", taken.decision);
    taken.scope.iter().for_each(|scope| say!(cx, "Scope: {}", scope_in_words(scope)));
    if let Some(minutes) = taken.minutes_spent {
        say!(cx, "Resumed: work on it began earlier, and took {}", text::count(minutes as usize, "minute"));
    }
    match &taken.reason {
        Some(reason) => {
            say!(cx, "Do not start it: {reason}");
            say!(cx, "Next, for a person: {}", taken.next);
        }
        None => say!(cx, "Next: {}", taken.next),
    }
}

impl Present for Take {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        let taken = cx.run(self)?;
        if flags.json {
            cx.ui.json(&taken)
        } else {
            print_taken(cx, &taken)
        }
        if let Err(unwritten) = cx.ui.flush() {
            // A task that nobody was shown would hold its agent until its lease ran out.
            if taken.decision != Decision::Paused {
                cx.run(Release { id: taken.message.path, who: Who::of(&taken.agent) })?;
            }
            return Err(fail!("{unwritten:#}").hint("the message was handed back, so run this again").into());
        }
        Ok(ui::refused_if(taken.decision == Decision::Paused))
    }
}

impl Present for Done {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        let finished = cx.run(self)?;
        let reply = finished.reply_message_id.as_ref().map(|id| format!("; the reply is {id}")).unwrap_or_default();
        cx.ui.report(flags.json, &finished, |finished| match &finished.reason {
            Some(reason) => vec![format!("Blocked: {reason}{reply}. Run this again once a person has approved it.")],
            None => vec![format!("OK: {} is closed as {} and archived{reply}", finished.id, finished.state)],
        });
        Ok(ui::refused_if(finished.reason.is_some()))
    }
}

impl Present for Release {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, |report| {
            vec![format!("OK: {} {}", report.id, if report.released { "can be taken again" } else { "was not taken" })]
        })
    }
}

impl Present for Archive {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, |report| report.archived.iter().map(|each| format!("OK: archived {}", each.id)).collect())
    }
}

impl Present for List {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        let none = if self.all { "No tasks." } else { "No open tasks." };
        let cells = |Row { id, state, agent, from, subject, minutes, .. }: &Row| {
            let minutes = minutes.map(|minutes| minutes.to_string()).unwrap_or_default();
            [id.clone(), state.to_string(), agent.to_string(), from.clone(), minutes, subject.clone()]
        };
        cx.show(self, flags, |listing| match &listing.tasks[..] {
            [] => vec![none.into()],
            rows => table(["Id", "State", "Agent", "From", "Minutes", "Subject"], rows.iter().map(cells)),
        })
    }
}

impl Present for Show {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, details)
    }
}

fn details(Details { row, scope, taken_until_utc, body, .. }: &Details) -> Vec<String> {
    let fields = [
        ("State", Some(row.state.to_string())),
        ("From", Some(row.from.clone())),
        ("Agent", Some(row.agent.to_string())),
        ("Why", row.reason.clone()),
        ("Scope", scope.as_ref().map(scope_in_words)),
        ("Minutes", row.minutes.map(|minutes| minutes.to_string())),
        ("Files", row.files.as_ref().map(text::list)),
        ("Taken until", taken_until_utc.map(|time| time.to_string())),
        ("Next", row.next.clone()),
    ];
    let mut lines = vec![format!("{}: {}", row.id, row.subject)];
    lines.extend(fields.into_iter().filter_map(|(label, value)| Some(format!("{label}: {}", value?))));
    lines.extend(body.iter().flat_map(|body| std::iter::once(String::new()).chain(ui::indented(body))));
    lines
}
