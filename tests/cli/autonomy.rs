use serde_json::Value;

use crate::world::World;

const AUDIT: &str = "$A/codex/audit/autonomy_decisions";
const GATE: &str = "oacp autonomy gate $A/codex/inbox/m.yaml";

/// Codex reviews automatically, and has one task in its inbox as `m.yaml`.
fn with_task(init: &str, body: &str) -> World {
    let w = World::empty();
    w.ok(&format!("{init} && oacp config set autonomy.default_mode auto_review --project demo --agent codex"));
    w.ok(&format!("oacp send demo --from claude --to codex --type task_request --subject Task --body '{body}' --profile minutes=20,files=2"));
    w.ok("mv $A/codex/inbox/*.yaml $A/codex/inbox/m.yaml");
    w
}

fn task(body: &str) -> World {
    with_task("oacp init demo", body)
}

fn gate(w: &World) -> Value {
    w.json(GATE)
}

fn records(w: &World) -> String {
    w.ok(&format!("cat {AUDIT}/*.yaml"))
}

#[test]
fn of_concurrent_runs_one_accepts_and_records() {
    let w = task("Fix the typo.");
    assert_eq!(
        w.ok(&format!(
            "for n in $(seq 8); do {GATE} > out$n & done; wait; grep -l '\"decision\": \"auto_accepted' out? | wc -l"
        ))
        .trim(),
        "1"
    );
    assert_eq!(records(&w).matches("\nmessage_id: msg-").count(), 1);
    assert!(gate(&w)["audit_path"].as_str().unwrap().contains("/autonomy_decisions/"));
}

#[test]
fn a_record_that_may_be_the_message_s_own_never_lets_it_in_again() {
    let w = task("Fix the typo.");
    let path = gate(&w)["audit_path"].as_str().unwrap().to_owned();
    for damage in ["", "decision: [", "- list"] {
        w.write(path.clone().into(), damage);
        assert_eq!(gate(&w)["reason_codes"][0], "message_replayed");
    }
    w.write(path.clone().into(), b"\xff");
    w.run(GATE).exits(2).says("UTF-8");
    w.ok(&format!("mv {path} {AUDIT}/.hidden.yaml && echo '[' > {AUDIT}/20260101T000000Z_msg-other.yaml"));
    assert_eq!(gate(&w)["decision"], "auto_accepted");
}

#[test]
fn a_declined_task_cannot_be_done_and_a_finished_record_is_never_rewritten() {
    let w = task("Run rm -rf out.");
    gate(&w);
    let done = format!(
        "oacp autonomy-finalize {AUDIT}/*.yaml --final-state done --actual-files-touched 1 --started-at $(date -u +%FT%TZ)"
    );
    w.run(&done).exits(2).says("nobody has approved");
    w.run(&format!("oacp autonomy outcome {AUDIT}/*.yaml --decision declined --actor dana && {done}"))
        .exits(2)
        .says("was declined");
    w.ok(&format!("echo 'mine: kept' >> {AUDIT}/*.yaml && oacp autonomy-outcome {AUDIT}/*.yaml --decision approved --actor dana --replace && {done}"));
    let finished = records(&w);
    assert!(
        finished.contains("\n  final_state: done\n")
            && finished.contains("\n  actual_minutes: ")
            && finished.contains("mine: kept")
    );
    w.ok("sed -i.bak 's/rm -rf/list/' $A/codex/inbox/m.yaml");
    assert_eq!(gate(&w)["reason_codes"][0], "message_replayed");
    assert_eq!(records(&w), finished);
}

#[test]
fn a_changed_message_supersedes_its_paused_record() {
    let w = task("Run rm -rf out.");
    let first = gate(&w)["evaluation_id"].clone();
    assert_eq!(gate(&w)["evaluation_id"], first);
    w.ok("sed -i.bak 's/rm -rf/list/' $A/codex/inbox/m.yaml");
    assert_eq!(gate(&w)["supersedes_evaluation_id"], first);
    w.ok(&format!("oacp autonomy finalize {AUDIT} --validate --sweep"));
    w.run(&format!("cp $(grep -l 'state: pending' {AUDIT}/*.yaml) {AUDIT}/copy.yaml; oacp doctor --project demo"))
        .exits(1)
        .says("2 live evaluations");
}

#[test]
fn an_overrun_pauses_until_a_person_answers() {
    let w = task("Fix the typo.");
    gate(&w);
    let done = format!("oacp autonomy finalize {AUDIT}/*.yaml --final-state done --actual-files-touched");
    w.run(&format!("{done} 3 --started-at $(date -u +%FT%TZ)")).exits(4).says("Blocked");
    w.run(&format!("{done} 2")).exits(2).says("nobody has cleared");
    w.ok(&format!("oacp autonomy outcome {AUDIT}/*.yaml --decision approved --actor dana"));
    w.run(&format!("{done} 4")).exits(2).says("4 files against 3");
    w.ok(&format!("{done} 3"));
}

#[test]
fn gate_four_names_what_is_not_ready() {
    let w = with_task(
        "git init -q && echo a > f && git add f && git commit -qm a && oacp init demo --repo .",
        "Fix the typo.",
    );
    let fails = |because: &str| {
        let decision = gate(&w);
        assert_eq!(
            (&decision["reason_codes"][0], &decision["workspace_check"]["status"]),
            (&"workspace_check_required".into(), &"failed".into())
        );
        assert!(decision["detail"].as_str().unwrap().contains(because), "{decision}");
    };
    w.ok("echo b > f && git stash -q && echo c > f && git commit -qam c && ! git stash pop");
    fails("unresolved conflicts");
    w.ok("git add f && mkdir .git/rebase-merge");
    fails("a rebase is under way");
    w.ok("rmdir .git/rebase-merge");
    w.write(w.agents("codex/state/active_envelope.json"), r#"{"message_id": "msg-other"}"#);
    fails("still working on msg-other");
    w.ok("rm $A/codex/state/active_envelope.json");
    assert_eq!(gate(&w)["workspace_check"]["status"], "passed");
}

#[test]
fn gate_four_wants_the_tools_that_the_profile_implies() {
    let w = with_task("oacp init demo --repo .", "Fix it.");
    w.ok("oacp config set autonomy.auto_review_thresholds.external_side_effects allow --project demo --agent codex");
    w.ok("oacp send demo --from claude --to codex --type question --subject s --body b --profile minutes=1,files=1,comments_on_github");
    w.run("PATH=$(dirname $(command -v oacp)) oacp autonomy gate --explain $A/codex/inbox/2*.yaml").says("needs gh");
}

#[test]
fn explain_says_what_matched_where_and_what_would_change_it() {
    task("Do not deploy.\nThen git reset --hard.")
        .run(&format!("{GATE} --explain"))
        .exits(0)
        .says("Gate 1, the message: passed")
        .says("\"git reset --hard\" (git reset --hard; body line 2, column 6) is a hard stop")
        .says("is excused: it is negated")
        .says("Gate 4, the workspace: not run")
        .says("What would change it:");
}

#[test]
fn send_checks_a_profile_before_the_receiver_has_to() {
    let w = World::new();
    let send = "oacp send demo --from claude --to codex --type task_request --subject s --body";
    w.run(&format!("{send} $'task_profile:\\n  estimated_minutes: 20m'"))
        .exits(0)
        .says("estimated_minutes must be a whole number");
    w.run(&format!("{send} b --profile minuts=5,files=1")).exits(2).says("did you mean 'minutes'");
    w.run(&format!("{send} b --profile minutes=5")).exits(2).says("expected_files_touched");
    w.run(&format!("{send} b --profile minutes=5,files=1,commits_changes --dry-run"))
        .says("external_side_effects: true");
}
