//! Who accepted a task, and what a change of the policy does to one that has begun.

use serde_json::json;

use crate::fleet::Fleet;

#[test]
fn acceptance_has_its_seven_fields() {
    let fleet = Fleet::with(&[]);
    let (plain, risky) = (fleet.add("One --to al"), fleet.add("Two --to bo --body 'Run rm -rf dist.'"));
    fleet.ok("oacp take --agent al; oacp take --agent bo; true");
    assert_eq!(fleet.show(&risky)["acceptance"], json!(null));
    fleet.ok(&format!("oacp approve {risky}"));
    assert_eq!(fleet.show(&risky)["acceptance"]["accepted_by"], "human");
    assert_eq!(fleet.show(&risky)["acceptance"]["human_confirmed"], true);

    let shown = fleet.show(&plain);
    let expected = json!({
        "transition": "received_to_accepted",
        "accepted_by": "autonomy_policy",
        "human_confirmed": false,
        "autonomy_mode": "auto_review",
        "policy_ref": "agents/al/config.yaml",
        "policy_hash": format!("sha256:{}", shown["began_under"]["policy_sha256"].as_str().unwrap()),
        "reason_codes": shown["acceptance"]["reason_codes"],
    });
    assert_eq!(shown["acceptance"], expected);
    assert!(expected["reason_codes"].as_array().unwrap().contains(&json!("risk_threshold_passed")));
    assert_eq!(shown["began_under"]["settings_sha256"].as_str().unwrap().len(), 64);
}

#[test]
fn a_tighter_policy_pauses_done_and_the_reply_is_kept() {
    let fleet = Fleet::with(&[]);
    let id = fleet.add("One --to al");
    fleet.ok("oacp take --agent al && echo x > one.txt");
    fleet.ok("oacp config set autonomy.auto_review_thresholds.max_expected_files_touched 1 --agent al");
    fleet.run(&format!("oacp done {id} --agent al --body Written.")).exits(3).says("more files than");
    fleet.run("oacp pending --json").says("policy_changed");
    fleet.ok(&format!("oacp approve {id} && oacp config set work.model other --agent al && oacp done {id} --agent al"));
    assert_eq!(fleet.state(&id), "done");
    fleet.ok("grep -rq Written. $A/lead/inbox");
}

#[test]
fn a_change_that_pauses_nothing_new_asks_nobody() {
    let fleet = Fleet::with(&[]);
    fleet.ok("oacp config set autonomy.default_mode always_pause --agent bo");
    let ids = [fleet.add("One --to al --body 'Run rm -rf dist.'"), fleet.add("Two --to bo --body 'Run rm -rf dist.'")];
    for (id, agent) in ids.iter().zip(["al", "bo"]) {
        fleet.ok(&format!("oacp take --agent {agent}; oacp approve {id} && oacp take --agent {agent}"));
        fleet.ok(&format!("oacp config set work.model other --agent {agent}"));
        fleet.ok(&format!("oacp config set autonomy.default_mode auto_review --agent {agent}"));
        fleet.ok(&format!("oacp done {id} --agent {agent}"));
    }
}

#[test]
fn the_worker_holds_such_work_and_needs_no_new_run_once_it_is_approved() {
    let fleet = Fleet::unconfined(&[("merge", "auto")]);
    let id = fleet.add("One --to al");
    fleet.work("echo ran >> $ROOT/runs; echo x > one.txt; sed -i.old 's/default_mode: auto_review/default_mode: always_pause/' $A/al/config.yaml");
    assert_eq!(fleet.state(&id), "paused");
    fleet.ok(&format!("test ! -e one.txt && oacp approve {id}"));
    fleet.work("echo ran >> $ROOT/runs");
    assert_eq!(fleet.ok("cat one.txt ../runs"), "x\nran");
}

#[test]
fn a_looser_policy_does_not_widen_a_task_that_is_taken_again() {
    let fleet = Fleet::with(&[]);
    fleet.ok("oacp config set envelope.local_work ask --agent al");
    fleet.add("One --to al");
    fleet.ok("oacp take --agent al --ttl 1s && sleep 2 && oacp config set envelope.local_work allow --agent al");
    fleet.ok("oacp config set autonomy.private_repo_allowlist '[acme/api]' --agent al && oacp take --agent al");
    let constraints = &fleet.json("cat $A/al/state/active_envelope.json")["constraints"];
    assert_ne!(constraints["local_work"], true);
    assert_eq!(constraints["private_repo_allowlist"], json!([]));
}
