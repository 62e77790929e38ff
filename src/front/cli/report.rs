use std::io::IsTerminal;

use super::{
    command::{Command, Context, Json, Present},
    ui::Outcome,
};
use crate::{
    base::{error::fail, text::count},
    fleet::report::{Summary, advice::Review, sections},
    front::view,
    guard::access::Access,
    ops::{
        flags::InProject,
        report::{Advise, Report},
    },
};

#[derive(clap::Args)]
pub struct Format {
    /// Print Markdown, for a pull request or a chat
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Say only what the record speaks for changing, each with its command
    #[arg(long, conflicts_with_all = ["markdown", "all"])]
    advice: bool,
    #[command(flatten)]
    json: Json,
}

#[derive(serde::Serialize)]
struct Reports {
    projects: Vec<Summary>,
}

fn advice_in_lines(review: &Review) -> Vec<String> {
    let mut lines = Vec::new();
    for advice in &review.advice {
        lines.push(format!("{}:", advice.finding));
        lines.extend(advice.commands.iter().map(|command| format!("  {command}")));
    }
    if lines.is_empty() {
        lines.push(format!(
            "There is no advice from {}. A line needs five that are alike.",
            count(review.tasks, "task")
        ));
    }
    lines
}

impl Present for Report {
    type Flags = Format;

    fn present(self, flags: Format, cx: &mut Context) -> Outcome {
        if flags.advice {
            return cx.show(Advise(self), flags.json, advice_in_lines);
        }
        let lines_of = if flags.markdown { sections::markdown } else { sections::text };
        if !self.all {
            return cx.show(self, flags.json, lines_of);
        }
        let mut projects = Vec::new();
        let mut status = 0;
        for project in cx.env.home()?.projects()? {
            let of_one = Self {
                since: self.since.clone(),
                all: false,
                project: InProject { project: Some(project.name.to_string()) },
            };
            match cx.run(of_one) {
                Ok(summary) => projects.push(summary),
                Err(error) => {
                    cx.ui.warn(format!("there is no report of {}: {error}", project.name));
                    status = 1;
                }
            }
        }
        cx.ui.report(flags.json.json, &Reports { projects }, |all| {
            all.projects.iter().map(lines_of).collect::<Vec<_>>().join(&String::new())
        });
        Ok(status)
    }
}

#[derive(clap::Args)]
#[command(after_help = "? lists its keys. Without a terminal it exits 2.\n\nExample:\n  oacp ui")]
pub struct View {
    /// How far back ended tasks are listed: a span such as 2h, a date or a time
    #[arg(long, value_name = "WHEN", default_value = "1d")]
    since: String,
    #[command(flatten)]
    project: InProject,
}

impl Command for View {
    /// Its keys approve and merge.
    fn declared(_: &[&str]) -> Access {
        Access::ANSWER
    }

    fn run(self, cx: &mut Context) -> Outcome {
        if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
            return Err(fail!("`oacp ui` needs a terminal").hint("`oacp report` prints the same once").usage().into());
        }
        view::show(self.project.resolve(&cx.env)?, self.since, cx.env.clone())?;
        Ok(0)
    }
}
