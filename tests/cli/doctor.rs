use crate::world::{World, note};

const DOCTOR: &str = "oacp doctor --project demo";

#[test]
fn fix_restores_what_is_missing_and_is_then_content() {
    let w = World::new();
    w.ok("cd $A/.. && rm -r agents/codex/outbox packets memory/known_debt.md workspace.json && echo mine > memory/decision_log.md");
    w.ok("touch $A/codex/inbox/.oacp-tmp-2147483647-dead $A/codex/inbox/.oacp-tmp-1-live");
    w.run(DOCTOR)
        .exits(1)
        .says("[warn] codex/outbox is missing")
        .says("known_debt.md")
        .says("1 temporary file")
        .says("--fix")
        .omits("No issues");
    w.run(&format!("{DOCTOR} --fix")).exits(0).says("[fix] Created codex/outbox");
    w.run(DOCTOR).exits(0).says("No issues found.");
    assert_eq!(w.ok("cat $A/../memory/decision_log.md; ls -A $A/codex/inbox | grep tmp"), "mine\n.oacp-tmp-1-live");
}

#[test]
fn old_mail_is_a_warning_that_fix_leaves_alone() {
    let w = World::new();
    w.write(w.agents("codex/inbox/a.yaml"), note("aa"));
    w.run(&format!("{DOCTOR} --fix")).exits(0).says("oldest unread").says("1 warning").omits("No issues");
    assert_eq!(w.inbox("codex").len(), 1);
}

#[test]
fn every_problem_comes_with_its_remedy() {
    let w = World::new();
    w.ok("cd $A && echo '[' | tee ../workspace.json codex/config.yaml claude/status.yaml cursor/agent_card.yaml cursor/inbox/x.yaml ../packets/review/p.yaml");
    let report = w.run(&format!("{DOCTOR} --json")).exits(1).json();
    let findings =
        report["categories"].as_array().unwrap().iter().flat_map(|category| category["results"].as_array().unwrap());
    let problems: Vec<_> = findings.filter(|finding| finding["severity"] != "ok").collect();
    assert_eq!(problems.iter().filter(|finding| finding["severity"] == "error").count(), 5);
    assert!(problems.iter().all(|finding| finding["fix_hint"].as_str().is_some_and(|hint| !hint.is_empty())));
}

#[test]
fn a_missing_home_is_named() {
    World::empty().run("oacp doctor").says("[warn] the home").omits("No issues");
}
