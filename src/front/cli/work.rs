use super::{
    command::{Command, Context, Json, Present},
    ui::Outcome,
};
use crate::{
    base::{store::FolderWatcher, text::count},
    fleet::{lifecycle::Status, plan::run_log::RunLog},
    front::work::{self, EventKind, Options},
    guard::access::Access,
    ops::work::{Halt, Log, Logged},
};

#[derive(clap::Args)]
#[command(
    after_help = "It runs until Ctrl-C, which ends its runs and keeps their work.\n\nExample:\n  oacp work --all"
)]
pub struct Work {
    #[command(flatten)]
    options: Options,
    /// Print one line of JSON for each event
    #[arg(long)]
    json: bool,
}

impl Command for Work {
    /// It starts commands that no envelope of the caller's would bound.
    fn declared(_: &[&str]) -> Access {
        Access::POLICY
    }

    fn run(self, cx: &mut Context) -> Outcome {
        let is_until_idle = self.options.until_idle;
        let mut failures = 0;
        work::work(self.options, &cx.env, cx.grammar, |event| {
            failures += usize::from(event.event == EventKind::Failed);
            if self.json {
                cx.ui.json_line(&event);
            } else {
                let task = event.task.as_deref().and_then(|id| id.rsplit('-').next()).unwrap_or("-");
                let (time, agent) = (event.time.format("%FT%TZ"), event.agent.as_deref().unwrap_or("-"));
                cx.ui.line(&format!(
                    "{time} {agent} {task} {}: {}",
                    event.event,
                    event.detail.trim().replace('\n', " / ")
                ));
            }
            // The fleet works on though nobody reads this.
            let _ = cx.ui.flush();
        })?;
        if is_until_idle && failures > 0 {
            cx.ui.warn(format!("{} failed; `oacp pending` says what to do", count(failures, "task")));
        }
        Ok(0)
    }
}

impl Present for Halt {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        cx.show(self, flags, |report| {
            vec![
                if report.halted {
                    "OK: every run has ended, and nothing is taken until `oacp halt --lift`"
                } else {
                    "OK: work can start again"
                }
                .into(),
            ]
        })
    }
}

#[derive(clap::Args)]
pub struct LogFlags {
    /// Go on printing until the task ends or waits for a person
    #[arg(long, conflicts_with = "json")]
    follow: bool,
    #[command(flatten)]
    json: Json,
}

impl Present for Log {
    type Flags = LogFlags;

    fn present(self, flags: LogFlags, cx: &mut Context) -> Outcome {
        if !flags.follow {
            return cx.show(self, flags.json, |log| match log.text.is_empty() {
                true => vec!["The worker has not run it.".into()],
                false => log.text.lines().map(|line| line.replace('\t', "    ")).collect(),
            });
        }
        let project = self.who.viewer(&cx.env)?.0;
        let (watcher, mut shown) = (FolderWatcher::on([project.run_logs_dir(), project.open_work_dir()]), 0);
        loop {
            let Logged { text, state, .. } = cx.run(self.clone())?;
            let log = RunLog { text };
            cx.ui.raw(log.since(shown));
            cx.ui.flush()?;
            if state.has_ended() || state == Status::Paused {
                return Ok(0);
            }
            shown = log.written();
            watcher.wait();
        }
    }
}
