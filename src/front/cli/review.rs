use std::io::Write;

use super::{
    command::{Call, Context, Json, Present, commands},
    task::print_finished,
    ui::{self, Outcome},
};
use crate::{
    base::text,
    fleet::review::{dispatch::Merged, verdict::Ruled},
    ops::review::{Approve, Changes, Check, Merge, Request},
};

commands! {
    pub enum Commands {
        /// Hand a task's work to a reviewer
        Request(Call<Request>),
        /// Approve the commit that was handed in
        Approve(Call<Approve>),
        /// Send the work back to its author, with findings
        Changes(Call<Changes>),
    }
}

fn ruled(Ruled { commit, approves, .. }: &Ruled) -> Vec<String> {
    vec![format!("OK: {} {commit:.12}", if *approves { "approved" } else { "asked for changes to" })]
}

impl Present for Check {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        let to_output: fn(&str) = |lines| drop(std::io::stdout().write_all(text::lines(lines).as_bytes()));
        let to_errors: fn(&str) = |lines| drop(std::io::stderr().write_all(text::lines(lines).as_bytes()));
        let evidence = cx.run(Self { echo: Some(if flags.json { to_errors } else { to_output }), ..self })?;
        cx.ui.report(flags.json, &evidence, |it| {
            let last = it.output.lines().last().unwrap_or_default();
            vec![if it.passed {
                format!("OK: `{}` passes", it.command)
            } else {
                format!("FAILED: `{}`: {last}", it.command)
            }]
        });
        Ok(ui::refused_if(!evidence.passed))
    }
}

impl Present for Request {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        print_finished(cx, &cx.run(self)?, flags)
    }
}

impl Present for Approve {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, ruled)
    }
}

impl Present for Changes {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, ruled)
    }
}

impl Present for Merge {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        let report = cx.run(self)?;
        let line = |Merged { id, branch, reason, .. }: &Merged| match reason {
            None => format!("OK: {id} is merged into {branch}"),
            Some(reason) => format!("Not merged: {id}: {}; `oacp pending` has the way on", reason.replace('\n', " / ")),
        };
        cx.ui.report(flags.json, &report, |report| {
            if report.merges.is_empty() {
                vec!["Nothing waits to be merged. `oacp report` tells where each task stands.".into()]
            } else {
                report.merges.iter().map(line).collect()
            }
        });
        Ok(ui::refused_if(report.merges.iter().any(|merge| !merge.merged)))
    }
}
