//! Generates `docs/commands.md` from the commands' own help.

use clap::CommandFactory;

fn describe(command: &mut clap::Command, page: &mut String) {
    let name = command.get_bin_name().unwrap_or("oacp").to_owned();
    let help = command.clone().term_width(100).render_help().to_string();
    let help: Vec<_> = help.lines().map(str::trim_end).collect();
    page.push_str(&format!("\n## {name}\n\n```text\n{}\n```\n", help.join("\n")));
    command
        .get_subcommands_mut()
        .filter(|command| command.get_name() != "help" && !command.is_hide_set())
        .for_each(|command| describe(command, page));
}

#[test]
fn the_command_reference_is_current() {
    let mut command = super::Cli::command();
    command.build();
    let mut page = String::from("# Commands\n\nThis page is the program's own help. `make docs` writes it again.\n");
    describe(&mut command, &mut page);
    snapbox::Assert::new().action_env("SNAPSHOTS").eq(page, snapbox::file!["../../docs/commands.md": Text].raw());
}
