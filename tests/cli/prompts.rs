//! What a project adds to every prompt: its context, and its lessons.

use serde_json::json;

use crate::fleet::Fleet;

const KEEP_PROMPT: &str = "cat > $ROOT/prompt; echo x > $OACP_TASK";

#[test]
fn context_is_quoted_and_bounded_and_what_it_writes_is_not_the_tasks() {
    let fleet = Fleet::with(&[("context", "echo MAP-$((6 * 7)); touch tags; seq 20000")]);
    let id = fleet.add("One --to al");
    fleet.work(KEEP_PROMPT);
    fleet.run("cat ../prompt").says("    > MAP-42\n    > 1\n").omits("> 19999");
    let shown = fleet.show(&id);
    assert_eq!(shown["files"], json!([id]));
    assert_eq!(shown["context"]["tree"], fleet.ok("git rev-parse 'main^{tree}'"));
    assert_eq!([&shown["context"]["bytes"], &shown["context"]["is_cut"]], [&json!(16_384), &json!(true)]);
    assert_eq!(shown["check_passed"], json!(null));
}

#[test]
fn a_context_that_fails_or_is_missing_stops_nothing() {
    for command in ["echo HALF-$((1 + 1)); exit 3", "no-such-mapper"] {
        let fleet = Fleet::with(&[("context", command)]);
        let id = fleet.add("One --to al");
        fleet.work(KEEP_PROMPT);
        fleet.run("cat ../prompt").omits("HALF-2").omits("no-such-mapper");
        fleet.run(&format!("oacp task show {id}")).says("State: done").says("none, since project.context exited with");
    }
}

#[test]
fn a_runs_lesson_counts_from_its_adoption_to_its_withdrawal() {
    let fleet = Fleet::with(&[]);
    let prompt = || {
        fleet.add("One --to bo");
        fleet.work(KEEP_PROMPT);
        fleet.run("cat ../prompt")
    };
    fleet.add("Learn --to al");
    fleet.work("oacp lesson add 'Dates are\n  in UTC.' && oacp lesson add 'Dates are in UTC.'");
    let lessons = fleet.json("oacp lesson list --json")["lessons"].clone();
    assert_eq!((lessons.as_array().unwrap().len(), &lessons[0]["proposed_by"]), (1, &json!("al")));
    let id = lessons[0]["id"].as_str().unwrap();
    prompt().says("lesson add TEXT").omits("in UTC");
    fleet.run("oacp pending").says("Dates are in UTC.").says(&format!("oacp approve {id}"));

    fleet.ok(&format!("oacp approve {id} && test ! -e $OACP_HOME/org-memory/events"));
    prompt().says("    > Dates are in UTC.");
    fleet.add("Manual --to rev");
    fleet.run("oacp take --agent rev").says("Dates are in UTC.");

    fleet.ok(&format!("oacp lesson withdraw {id} && oacp approve {id}"));
    prompt().omits("in UTC");
    assert_eq!(fleet.json("oacp lesson add 'Dates are in UTC.' --agent al --json")["state"], "withdrawn");
    assert_eq!(fleet.json("USER=pat oacp lesson add 'Dates are in UTC.' --json")["state"], "proposed");
}

#[test]
fn lessons_are_bounded_and_no_run_adopts_one() {
    let fleet = Fleet::with(&[]);
    let add = "add() { oacp lesson add $(printf %0500d $1) --agent al --json | grep -o 'lesson-[0-9a-f]*'; }";
    fleet.run("oacp lesson add $(printf %0501d 1) --agent al").exits(2).says("500 characters");
    fleet.ok(&format!("{add}; for each in $(seq 8); do oacp approve $(add $each) || exit; done"));
    let last = fleet.ok(&format!("{add}; add 9"));
    fleet.run(&format!("oacp approve {last}")).exits(3).says("oacp lesson withdraw");
    fleet.run(&format!("oacp event approve {last}")).exits(3);

    fleet.add("One --to al");
    fleet.work(&format!("oacp decline {last} --reason No; echo $? > $ROOT/status"));
    if crate::world::has_bubblewrap() {
        assert_eq!(fleet.ok("cat ../status"), "3");
    }
    fleet.run(&format!("oacp decline {last} --reason Long")).exits(0).says("declined");
}
