//! The documents' own commands, run as a reader would paste them.

use crate::world::World;

/// A page's shell blocks, less those that build the project.
fn commands(page: &str) -> String {
    let blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    blocks.filter(|block| !block.starts_with("make ") && !block.starts_with("cargo ")).collect()
}

/// With a repository of one commit.
fn world() -> World {
    let world = World::empty();
    world.ok("git init -qb main && printf 'test:\n\ttrue\n' > Makefile && git add . && git commit -qm First");
    world
}

#[test]
fn the_readme_s_plan_is_done_on_a_stand_in() {
    let (world, page) = (world(), include_str!("../../README.md"));
    world.write(
        world.repo("feature.yaml"),
        page.split(
            "```yaml
",
        )
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap(),
    );
    let script = commands(page).replace("--until-idle", "--until-idle --exec 'date > $OACP_TASK'");
    world
        .run(&format!(
            "set -e
{script}"
        ))
        .exits(0)
        .says("make test");
    let tasks = world.json("oacp task list --all --json");
    assert_eq!(tasks["tasks"].as_array().unwrap().iter().map(|task| &task["merged"]).collect::<Vec<_>>(), [true; 3]);
}

#[test]
fn the_quick_start_ends_with_its_tasks_done() {
    let (world, page) = (world(), include_str!("../../docs/quickstart.md"));
    world
        .run(&format!(
            "set -e
{}",
            commands(page)
        ))
        .exits(0)
        .says("exit 3: it waits for a person");
    let replies = world.ok("oacp inbox billing --agent claude");
    assert!(replies.contains("Re: Typo") && replies.contains("Re: Rebuild"), "{replies}");
}

#[test]
fn the_review_page_takes_a_task_to_its_merge() {
    let (world, page) = (world(), include_str!("../../docs/review.md"));
    world
        .run(&format!(
            "set -e
{}",
            commands(page)
        ))
        .exits(0)
        .says("exit 3: the check fails")
        .says("Greet by name");
    assert_eq!(
        world.ok("git status --porcelain; git branch --show-current; sh greet.sh Ada"),
        "main
Hello, Ada"
    );
}

#[test]
fn the_demo_merges_its_plan() {
    let demo = World::empty().run(&format!("sh '{}/docs/demo.sh'", env!("CARGO_MANIFEST_DIR")));
    demo.exits(0).says("stand-in").says("in_review").says("oacp approve").says(
        "cache.txt
dates.md
format.sh
parse.sh",
    );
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
