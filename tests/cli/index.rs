//! An index changes nothing but speed.

use crate::{
    tasks::{CODEX, office, task},
    world::World,
};

const INDEXES: &str = "$(find $A -name '.oacp-index*')";

/// Sixty tasks have ended, which is enough for an index. Returns the first one's id.
fn aged() -> (World, String) {
    let world = office();
    let first = task(&world, "Fix it.");
    world.ok(&format!("cp $A/codex/inbox/*.yaml first.yaml && {CODEX} take && {CODEX} done {first}"));
    let unique = &first[first.len() - 12..];
    world.ok(&format!(
        "for file in $A/codex/inbox/archive/*.yaml $A/codex/audit/*/*.yaml; do for n in $(seq 100 158); do
            sed \"s/{unique}/000000000$n/g; s/conv-/conv-$n/\" $file > ${{file/{unique}/000000000$n}}; done; done"
    ));
    world.ok(&format!("{CODEX} task show {first} && test -n \"{INDEXES}\""));
    (world, first)
}

#[test]
fn a_lost_or_damaged_index_gives_the_same_answers() {
    let (world, first) = aged();
    let answers =
        || world.ok(&format!("{CODEX} thread {first} && {CODEX} task show 000000000133 && {CODEX} task list --all"));
    let before = answers();
    for harm in [
        "rm $file",
        ": > $file",
        "echo garbage > $file",
        "printf garbage | dd of=$file bs=1 seek=40 conv=notrunc",
        "rm $file; mkdir $file",
    ] {
        world.ok(&format!("for file in {INDEXES}; do {harm}; done"));
        assert_eq!(answers(), before, "{harm}");
    }
}

#[test]
fn files_that_another_program_adds_replaces_or_removes_are_noticed() {
    let (world, _) = aged();
    let file = world.ok("ls $A/codex/inbox/archive/*000000000133.yaml");
    world.ok(&format!("sed s/000000000133/added/ {file} > $A/codex/inbox/archive/new.yaml && {CODEX} read added"));
    world.ok(&format!("sed s/000000000133/replaced/ {file} > next && mv next {file} && {CODEX} read replaced"));
    world.run(&format!("rm {file} && {CODEX} read replaced")).exits(1);
}

#[test]
fn a_replay_is_caught_with_or_without_the_index() {
    for prepare in ["true".into(), format!("rm {INDEXES}")] {
        let (world, _) = aged();
        world.ok(&format!("{prepare} && cp first.yaml $A/codex/inbox/again.yaml"));
        world.run(&format!("{CODEX} take --json")).exits(3).says("message_replayed");
    }
}

#[test]
fn a_large_folder_is_listed_once_after_another_program_has_written_in_it() {
    let (world, first) = aged();
    let file = world.ok("ls $A/codex/inbox/archive/*000000000133.yaml");
    world.ok(&format!(
        "for n in $(seq 1000 1500); do sed s/000000000133/00000000$n/g {file} > $A/codex/inbox/archive/$n.yaml; done"
    ));
    world.ok(&format!("{CODEX} read {first}"));
    let lookup = format!("OACP_LOG=debug {CODEX} read {first} 2>&1");
    let log = world.ok(&format!("touch $A/codex/inbox/archive/notes.txt && {lookup} && {lookup} && {lookup}"));
    assert_eq!(log.matches("found by a listing").count(), 1, "{log}");
}
