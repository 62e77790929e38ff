//! The top-level help, completions and man pages. None of this is built unless it is asked for.

use std::path::PathBuf;

use clap::CommandFactory;

use super::{Cli, Context, Outcome};
use crate::{error::IoContext, store};

const GROUPS: [(&str, &str); 8] = [
    ("Start", "init agent add-agent setup config doctor guide"),
    ("Mail", "send inbox read reply archive thread search wait watch validate"),
    ("Tasks, for agents", "take done release claim"),
    ("Decisions, for people", "pending approve decline status chief"),
    ("Trust and autonomy", "key trust verify autonomy envelope"),
    ("Memory and upkeep", "memory org-memory write-event event retention backup"),
    ("For runtimes to call", "mcp announce session-init"),
    ("Help", "completions man-pages help"),
];

/// The whole command line, with its commands listed by job.
pub fn command() -> clap::Command {
    let mut built = Cli::command();
    built.build();
    let (heading, literal) = (built.get_styles().get_header(), built.get_styles().get_literal());
    let mut listing = String::new();
    for (title, names) in GROUPS {
        listing += &format!("{heading}{title}:{heading:#}\n");
        for command in names.split(' ').filter_map(|name| built.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            listing += &format!("  {literal}{:14}{literal:#}{about}\n", command.get_name());
        }
        listing.push('\n');
    }
    Cli::command().help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    ))
}

/// What to do next after an error that has no advice of its own.
pub fn general_hint() -> String {
    let matches = Cli::command().try_get_matches().ok();
    let first = matches.as_ref().and_then(clap::ArgMatches::subcommand);
    let names: String =
        std::iter::successors(first, |(_, inner)| inner.subcommand()).map(|(name, _)| format!(" {name}")).collect();
    format!(
        "correct that and run it again; `oacp{names} --help` has an example, and `oacp doctor` checks the workspace"
    )
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp completions bash > ~/.local/share/bash-completion/completions/oacp")]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "oacp", &mut script);
        cx.ui.raw(&String::from_utf8_lossy(&script));
        Ok(0)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp man-pages ~/.local/share/man/man1")]
pub struct ManPages {
    /// Where to write them
    folder: PathBuf,
}

impl ManPages {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let folder = cx.env.path(self.folder);
        store::create_dirs(&folder)?;
        clap_mangen::generate_to(Cli::command(), &folder).cannot("write in", &folder)?;
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built() -> clap::Command {
        let mut command = command();
        command.build();
        command
    }

    fn describe(command: &mut clap::Command, page: &mut String) {
        let name = command.get_bin_name().unwrap_or("oacp").to_owned();
        let help = command.clone().term_width(110).render_help().to_string();
        assert!(help.contains("Example"), "{name} has no example");
        let example = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(
            example.lines().filter(|line| line.starts_with("  ")).all(|line| help.contains(line)),
            "an example of {name} is wrapped"
        );
        let help: Vec<_> = help.lines().map(str::trim_end).collect();
        page.push_str(&format!("\n## {name}\n\n```text\n{}\n```\n", help.join("\n")));
        command
            .get_subcommands_mut()
            .filter(|command| command.get_name() != "help" && !command.is_hide_set())
            .for_each(|command| describe(command, page));
    }

    #[test]
    fn the_command_reference_is_current() {
        let mut page =
            String::from("# Commands\n\nThis page is the program's own help. `make docs` writes it again.\n");
        describe(&mut built(), &mut page);
        snapbox::Assert::new().action_env("SNAPSHOTS").eq(page, snapbox::file!["../../docs/commands.md": Text].raw());
    }

    #[test]
    fn every_command_is_in_one_group() {
        let command = built();
        let mut visible: Vec<_> =
            command.get_subcommands().filter(|each| !each.is_hide_set()).map(|each| each.get_name()).collect();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| names.split(' ')).collect();
        visible.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(visible, grouped);
    }
}
