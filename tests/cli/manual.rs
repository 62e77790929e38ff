//! The documents' own commands, run as a reader would paste them.

use crate::world::World;

/// A page's shell blocks, less those that build the project.
fn commands(page: &str) -> String {
    let blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    blocks.filter(|block| !block.starts_with("make ") && !block.starts_with("cargo ")).collect()
}

#[test]
fn the_readme_and_the_quick_start_end_with_their_tasks_done() {
    for page in [include_str!("../../README.md"), include_str!("../../docs/quickstart.md")] {
        let world = World::empty();
        world.run(&format!("set -e; git init -q\n{}", commands(page))).exits(0).says("exit 3: it waits for a person");
        let replies = world.ok("oacp inbox billing --agent claude");
        assert!(replies.contains("Re: Typo") && replies.contains("Re: Rebuild"), "{replies}");
    }
}

#[test]
fn the_demo_runs() {
    World::empty().run(&format!("sh '{}/docs/demo.sh'", env!("CARGO_MANIFEST_DIR"))).exits(0).says("closed as done");
}

#[test]
fn completions_and_man_pages_reach_nested_commands() {
    let world = World::empty();
    world.run("oacp completions bash | tee script && bash -n script").exits(0).says("--expected-epoch");
    world.run("oacp man-pages man && cat man/oacp-claim-guard-install.1").exits(0).says("pre\\-commit");
}

#[test]
fn output_that_is_not_a_terminal_has_no_colour() {
    let world = World::new();
    world
        .run("oacp --help; oacp doctor --project demo; oacp inbox nowhere; oacp nothing")
        .says("hint:")
        .omits("\u{1b}");
}
