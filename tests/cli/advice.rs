//! `report --advice`, and that its commands do what they say.

use crate::fleet::Fleet;

/// The commands of the lines on one topic.
fn commands(fleet: &Fleet, topic: &str) -> Vec<String> {
    let review = fleet.json("oacp report --advice --json");
    let lines = review["advice"].as_array().unwrap().iter().filter(|advice| advice["topic"] == topic);
    lines.flat_map(|advice| advice["commands"].as_array().unwrap()).map(|it| it.as_str().unwrap().into()).collect()
}

fn tasks(count: usize, fields: &str) -> Vec<String> {
    (0..count).map(|at| format!("{{key: t{at}, subject: Write {at}, {fields}}}")).collect()
}

#[test]
fn four_tasks_say_nothing_and_more_show_a_queue_and_who_passes() {
    let fleet = Fleet::with(&[]);
    fleet.plan(&tasks(4, "to: al"));
    fleet.work("sleep 1; echo x > $OACP_TASK");
    fleet.run("oacp report --advice").exits(0).omits("oacp ");

    fleet.plan(&tasks(10, "to: al"));
    fleet.work("sleep 1; echo x > $OACP_TASK");
    fleet.run("oacp report --advice").says("10 of 10 tasks of al on the tier standard passed").says("not known");
    fleet.ok(&commands(&fleet, "queue")[0]);
    assert_eq!(fleet.ok("oacp config get work.parallel --agent al"), "2");
}

#[test]
fn an_agent_that_seldom_passes_is_pointed_to_its_stronger_tier() {
    let fleet = Fleet::with(&[("check", "test ! -e broken")]);
    fleet.ok("oacp config set work.tiers.strong model=big --agent al");
    fleet.plan(&tasks(5, "to: al"));
    fleet.work(r#"echo x > $OACP_TASK; if test "$OACP_MODEL" = big; then rm broken; else touch broken; fi"#);
    fleet.run("oacp report --advice").says("0 of 5 tasks of al").says("--to al --tier strong");
}

#[test]
fn a_scope_that_is_always_overrun_gets_commands_after_which_it_is_not() {
    let fleet = Fleet::with(&[]);
    let seven_files = "for each in 1 2 3 4 5 6 7; do echo x > $OACP_TASK.$each; done";
    fleet.plan(&tasks(5, "to: al"));
    fleet.work(seven_files);
    fleet.run("oacp report --advice").says("5 of 5 tasks that declared files=5 went past that, up to 7");
    fleet.ok(&commands(&fleet, "scope").join(" && "));
    let id = fleet.add("Another --to al");
    fleet.work(seven_files);
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn a_pause_is_named_only_while_every_answer_was_an_approval() {
    let fleet = Fleet::with(&[]);
    let answer = |command: &str| {
        let id = fleet.add("Wide --to al --profile minutes=10,files=9");
        fleet.ok(&format!("oacp take {id} --agent al; oacp {command} {id}"));
    };
    (0..5).for_each(|_| answer("approve"));
    assert!(commands(&fleet, "pause")[0].contains("max_expected_files_touched 9"));
    answer("decline --reason Wide");
    assert!(commands(&fleet, "pause").is_empty());
}
