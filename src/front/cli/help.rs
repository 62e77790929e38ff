//! The top-level help, which lists the commands by job. It is built only when it is asked for.

use clap::error::{ContextKind, ContextValue};

const GROUPS: [(&str, &str); 9] = [
    ("Run a fleet", "init task work report ui merge forge halt"),
    ("Decisions, for people", "pending approve decline lesson status chief"),
    ("Tasks, for agents", "take done release check review claim guide"),
    ("Mail", "send inbox read reply archive thread search wait watch validate remote"),
    ("Set-up", "setup agent add-agent config doctor"),
    ("Trust and autonomy", "key trust verify autonomy envelope"),
    ("Memory and upkeep", "memory org-memory write-event event retention backup"),
    ("For runtimes to call", "mcp announce session-start session-init"),
    ("Help", "completions man-pages help"),
];

/// The whole command line, with its commands listed by job.
pub fn grouped(command: clap::Command) -> clap::Command {
    let mut built = command.clone();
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
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    ))
}

/// For a command that was typed without its group, such as `plan` for `task plan`.
pub fn suggest_nested(error: &mut clap::Error, mut whole: clap::Command) {
    let Some(ContextValue::String(typed)) = error.get(ContextKind::InvalidSubcommand) else { return };
    if std::env::args_os().nth(1).is_none_or(|first| first != typed.as_str()) {
        return;
    }
    whole.build();
    let groups = whole.get_subcommands().filter(|group| group.get_name() != "help");
    let groups = groups.filter(|group| group.find_subcommand(typed).is_some());
    let lines: Vec<String> = groups.map(|group| format!("{} {typed}", group.get_name())).collect();
    if !lines.is_empty() {
        error.insert(ContextKind::SuggestedSubcommand, ContextValue::Strings(lines));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built() -> clap::Command {
        let mut command = grouped(<crate::front::cli::grammar::Cli as clap::CommandFactory>::command());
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
        snapbox::Assert::new()
            .action_env("SNAPSHOTS")
            .eq(page, snapbox::file!["../../../docs/commands.md": Text].raw());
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
