use super::{
    command::{Call, Context, Json, Present, commands},
    mail,
    ui::{self, Outcome, say, table},
};
use crate::{
    base::{error::fail, text},
    fleet::{
        plan::kept::Kept,
        report,
        task::{
            done::{Finished, TaskOutcome},
            list::{Details, Row},
            taken::{Decision, Taken},
        },
    },
    guard::autonomy::explain::scope_in_words,
    ops::{
        self,
        flags::Who,
        task::{Archive, Done, List, Release, Show, Take},
    },
    protocol::settings::Tier,
    runtime::driver::Guard,
};

commands! {
    pub enum Commands {
        /// List the open tasks and their states, oldest first
        List(Call<List>),
        /// Show one task: its state, scope, minutes and files
        Show(Call<Show>),
        /// Send a task to an agent or a pool, at once or after others
        Add(Call<ops::plan::Add>),
        /// Add all the tasks of a file, or bring them up to date with it
        Plan(Call<ops::plan_file::AddPlan>),
        /// Have an agent read the repository, and print a plan for a goal
        Draft(super::draft::Draft),
        /// Change a task that has not started
        Edit(Call<ops::steer::Edit>),
        /// Give words to a task's agent, also while it runs
        Tell(Call<ops::steer::Tell>),
        /// Print a task's own changes, before or after its merge
        Diff(Call<ops::steer::Diff>),
        /// Take a merged task's changes back, through the check and the usual merge
        Revert(Call<ops::steer::Revert>),
        /// End a task that is no longer wanted, and keep its work
        Cancel(Call<ops::plan::Cancel>),
        /// Hand a task that is not running to another agent or a pool
        Move(Call<ops::plan::Move>),
        /// Make a new task of one that failed or was cancelled, or send back work that cannot be merged
        Retry(Call<ops::plan::Retry>),
        /// In a run: ask a person for a stronger model, for this task alone
        Ask(Call<ops::plan::Ask>),
        /// Print what the worker's runs of a task said and did
        Log(Call<ops::work::Log>),
    }
}

fn print_taken(cx: &mut Context, taken: &Taken) {
    mail::print(cx, &taken.message);
    cx.ui.line("");
    taken.briefing.lines().iter().for_each(|line| cx.ui.line(line));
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

pub fn print_finished(cx: &mut Context, finished: &Finished, flags: Json) -> Outcome {
    let (id, reply) =
        (&finished.id, finished.reply_message_id.as_ref().map(|id| format!("; the reply is {id}")).unwrap_or_default());
    cx.ui.report(flags.json, finished, |finished| match (finished.state, &finished.reason) {
        (TaskOutcome::Running, Some(reason)) => {
            let output = finished.check_output.iter().flat_map(|output| ui::indented(output));
            output
                .chain([format!("Not done: {reason}. Mend that, and run this again; the task is still yours.")])
                .collect()
        }
        (TaskOutcome::Running, None) => vec![format!("OK: the worker ends {id} when this run is over, so stop now")],
        (TaskOutcome::InReview, _) => vec![format!("OK: {id} is in review, and you are free to take another")],
        (_, Some(reason)) => vec![format!("Blocked: {reason}{reply}. Run this again once a person has approved it.")],
        (state, None) => vec![format!("OK: {id} is closed as {state} and archived{reply}")],
    });
    Ok(ui::refused_if(finished.reason.is_some()))
}

/// The last part of each, which commands take.
pub fn short_ids(ids: &[String]) -> String {
    text::list(ids.iter().map(|id| id.rsplit('-').next().unwrap_or(id)))
}

impl Present for Done {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        print_finished(cx, &cx.run(self)?, flags)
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

#[derive(clap::Args)]
pub struct ListFlags {
    /// Print the plan as a Mermaid graph
    #[arg(long, conflicts_with = "json")]
    graph: bool,
    #[command(flatten)]
    json: Json,
}

impl Present for List {
    type Flags = ListFlags;

    fn present(self, ListFlags { graph, json: flags }: ListFlags, cx: &mut Context) -> Outcome {
        if graph {
            return cx.show(self, flags, |listing| report::graph::mermaid(&listing.tasks));
        }
        let none = if self.all { "No tasks." } else { "No open tasks." };
        let cells = |Row { id, key, state, agent, pool, from, subject, minutes, waiting_for, .. }: &Row| {
            let agent = agent.as_deref().or(pool.as_deref()).unwrap_or_default();
            let minutes = minutes.map(|minutes| minutes.to_string()).unwrap_or_default();
            [
                id.clone(),
                state.to_string(),
                agent.to_string(),
                from.clone(),
                minutes,
                subject.clone(),
                short_ids(waiting_for),
                key.clone().unwrap_or_default(),
            ]
        };
        cx.show(self, flags, |listing| match &listing.tasks[..] {
            [] => vec![none.into()],
            rows => table(
                ["Id", "State", "Agent", "From", "Minutes", "Subject", "Waits for", "Key"],
                rows.iter().map(cells),
            ),
        })
    }
}

impl Present for Show {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, details)
    }
}

fn details(Details { row, scope, taken_until_utc, body, reviewer, findings, context, .. }: &Details) -> Vec<String> {
    let fields = [
        ("State", Some(row.state.to_string())),
        ("Key", row.key.clone()),
        ("Command", row.run.clone()),
        ("Exit status", row.exit_status.map(|status| status.to_string())),
        ("From", Some(row.from.clone())),
        ("Agent", row.agent.as_ref().map(ToString::to_string)),
        ("Pool", row.pool.clone()),
        ("Machine", row.machine.as_ref().map(ToString::to_string)),
        ("Waits for", Some(text::list(&row.waiting_for)).filter(|ids| !ids.is_empty())),
        ("Why", row.reason.clone()),
        ("Accepted by", row.acceptance.as_ref().map(|acceptance| acceptance.accepted_by.to_string())),
        ("Scope", scope.as_ref().map(scope_in_words)),
        ("Minutes", row.minutes.map(|minutes| minutes.to_string())),
        ("Files", row.files.as_ref().map(text::list)),
        ("More files", row.files_unlisted.map(|count| count.to_string())),
        ("Late commits", Some(text::list(&row.late_commits)).filter(|ids| !ids.is_empty())),
        ("Issue", row.issue.as_ref().map(|issue| issue.url.clone())),
        ("Pull request", row.pull_request.as_ref().map(|pull| pull.url.clone())),
        ("Branch", row.branch.clone()),
        (
            "Commit",
            row.commit
                .as_ref()
                .map(|commit| format!("{commit}, {}merged", if row.merged == Some(true) { "" } else { "not " })),
        ),
        ("Worktree", row.worktree.as_ref().map(|tree| tree.display().to_string())),
        ("Context", context.as_ref().map(|receipt| receipt.in_words())),
        ("Tier", Some(row.tier).filter(|tier| *tier != Tier::Standard).map(|tier| tier.to_string())),
        ("Model", row.model.clone()),
        ("Model asked for", row.model_asked.clone().filter(|_| row.model_asked != row.model)),
        ("Calls", (row.guard == Some(Guard::Nothing)).then(|| "held only by the sandbox and by `done`".into())),
        ("Sandbox", row.sandbox.map(|level| level.to_string())),
        ("Not held", row.sandbox_gaps.clone()),
        ("Kept", row.kept.as_ref().map(Kept::in_words)),
        ("Check", row.check_passed.map(|passed| if passed { "passed" } else { "failed" }.into())),
        ("Review", row.round.zip(reviewer.as_ref()).map(|(round, reviewer)| format!("round {round}, by {reviewer}"))),
        ("Findings", Some(findings.join("; ")).filter(|all| !all.is_empty())),
        ("Cost", row.cost_usd.map(|dollars| format!("${dollars:.2}"))),
        ("Tokens", row.tokens.map(|tokens| tokens.to_string())),
        ("Retried as", row.retried_as.clone()),
        ("Taken until", taken_until_utc.map(|time| time.to_string())),
        ("Next", row.next.clone()),
    ];
    let mut lines = vec![format!("{}: {}", row.id, row.subject)];
    lines.extend(fields.into_iter().filter_map(|(label, value)| Some(format!("{label}: {}", value?))));
    lines.extend(body.iter().flat_map(|body| std::iter::once(String::new()).chain(ui::indented(body))));
    lines
}
