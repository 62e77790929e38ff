//! From the process's arguments to its exit status.

use std::{path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Subcommand, error::ErrorKind};

use super::{
    command::{Command, Context},
    envelope::Hook,
    grammar::{Cli, Commands, Frequent, grammar, levels},
    help, inside, logger,
    ui::{Failure, Ui},
};
use crate::{
    base::{
        env::Env,
        process::{self, sandbox::ENTRY_WORD},
        secrets,
    },
    front::broker::BROKERED_VARIABLE,
    ops,
    protocol::workspace::actor::TASK_VARIABLE,
    runtime::{self, HOOK_PROGRAM},
};

fn own_env() -> Env {
    let mut env = Env::capture(None);
    if let Some(folder) = env.var(BROKERED_VARIABLE) {
        env.cwd = folder.into();
        env.is_brokered = true;
    }
    if env.var(TASK_VARIABLE).is_some() {
        secrets::speak_for_runs();
    }
    runtime::with_session(env)
}

fn enter_sandbox(ui: &Ui) -> ExitCode {
    process::enter(std::env::args_os().skip(1)).map(ExitCode::from).unwrap_or_else(|error| {
        ui.error(error);
        // As a shell says of a command that it cannot run.
        126.into()
    })
}

/// Runs the command that the process's arguments name, and returns its exit status.
pub fn run() -> ExitCode {
    let cx = &mut Context { env: own_env(), ui: Ui::new(), grammar };
    if !cx.env.is_brokered && std::env::args_os().nth(1).is_some_and(|word| word == ENTRY_WORD) {
        return enter_sandbox(&cx.ui);
    }
    logger::start(&cx.env);
    // The hook runs before every tool call, so under its own name it skips even parsing flags.
    if std::env::args_os().next().is_some_and(|name| Path::new(&name).ends_with(HOOK_PROGRAM)) {
        let outcome = Hook::default().run(cx);
        return cx.ui.finish(outcome, String::new);
    }
    let is_frequent =
        std::env::args_os().nth(1).is_some_and(|word| word.to_str().is_some_and(Frequent::has_subcommand));
    if is_frequent { run_among::<Frequent>(cx) } else { run_among::<Commands>(cx) }
}

fn run_among<C: Subcommand + Command>(cx: &mut Context) -> ExitCode {
    let mut matches = Cli::<C>::command().try_get_matches().unwrap_or_else(|error| refuse(error, &mut cx.ui));
    let names: String = levels(&matches).map(|(name, _)| format!(" {name}")).collect();
    cx.ui.fail_as_json(levels(&matches).any(|(_, flags)| matches!(flags.try_get_one("json"), Ok(Some(true)))));
    let outcome = inside::run(&names, &matches, cx).unwrap_or_else(|| {
        let cli = Cli::<C>::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| refuse(error, &mut cx.ui));
        cx.env.home_flag = cli.oacp_dir;
        if cx.env.is_brokered && !cli.command.is_open_to_run(cx.env.var(TASK_VARIABLE).unwrap_or_default()) {
            return Err(ops::closed_to_runs().into());
        }
        cli.command.run(cx)
    });
    cx.ui.finish(outcome, || {
        format!(
            "correct that and run it again; `oacp{names} --help` has an example, and `oacp doctor` checks the workspace"
        )
    })
}

/// Help and usage errors come from a second parse, so that only they pay for the grouped help.
fn refuse(error: clap::Error, ui: &mut Ui) -> ! {
    if error.kind() == ErrorKind::DisplayVersion {
        error.exit()
    }
    let mut error = help::grouped(<Cli>::command()).try_get_matches().err().unwrap_or(error);
    help::suggest_nested(&mut error, <Cli>::command());
    if error.use_stderr() && std::env::args_os().any(|word| word == "--json") {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        ui.json(&Failure { error: cause.split_whitespace().collect::<Vec<_>>().join(" "), hint: None });
        let _ = ui.flush();
    }
    error.exit()
}
