//! Nothing stops work in silence: not damage, a lock, a signal, a terminal or a limit.

use serde_json::{Value, json};

use crate::{
    fleet::{Fleet, WAITS},
    world::World,
};

fn pending_with(f: &Fleet, code: &str) -> Value {
    let pending = f.json("oacp pending --json");
    let has_code = |item: &&Value| item["reason_codes"] == json!([code]);
    let found = pending["items"].as_array().unwrap().iter().find(has_code);
    found.unwrap_or_else(|| panic!("no {code} in {pending:#}")).clone()
}

#[test]
fn a_backlog_is_worked_through_while_its_index_is_lost_and_others_look_on() {
    let f = Fleet::with(&[("budget.runs_per_hour", "1000")]);
    f.ok("(echo tasks:; seq -f '  - {to: al, subject: Note %g}' 110) | oacp task plan - --from lead");
    let script = "timeout 900 oacp work --agent al --until-idle --exec true > ../events & worker=$!
        while kill -0 $worker 2> /dev/null; do rm -f $A/al/audit/*/.oacp-index; oacp pending > /dev/null || exit; sleep 0.5; done
        wait $worker && grep -c ' done: ' ../events";
    assert_eq!(f.ok(script), "110");
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_that_waits_for_a_lock_names_the_holder_and_then_goes_on() {
    let f = Fleet::with(&[]);
    let id = f.add("Fix --to al");
    f.ok("mkdir -p $A/al/state/taken");
    let script = r#"flock $A/al/state/taken sh -c 'touch ../held; until [ -e ../free ]; do sleep 0.05; done' & holder=$!
        soon 'test -e ../held'; oacp take --agent al 2> ../said & taker=$!
        soon "grep -q 'locked by process $holder (flock' ../said" ; status=$?; touch ../free; wait $taker && exit $status"#;
    f.run(&format!("{WAITS}{script}")).exits(0).says(&id);
}

#[test]
fn a_check_that_asks_for_the_lock_of_its_own_merge_is_refused_and_the_merge_goes_on() {
    let f = Fleet::unconfined(&[]);
    let id = f.add("Fix --to al");
    f.work("touch new");
    f.ok("oacp config set project.check 'oacp merge --all 2> $ROOT/said; true'");
    f.ok(&format!("timeout 300 oacp merge {id} && test -e new"));
    f.run("cat ../said").exits(0).says("which waits for this command");
}

#[test]
fn every_git_that_writes_for_a_task_syncs_what_it_writes() {
    let f = Fleet::with(&[("merge", "auto")]);
    f.ok("git config core.fsync none");
    f.write(f.repo(".git/hooks/reference-transaction"), "#!/bin/sh\ngit config core.fsync >> $ROOT/seen\n");
    f.ok("chmod +x .git/hooks/reference-transaction");
    f.add("Fix --to al");
    f.work("touch own; git add own; git commit -qm Own; touch left");
    assert_eq!(f.ok("ls own left > /dev/null && sort -u ../seen"), "all");
}

#[test]
fn a_damaged_batch_is_told_once_and_the_worker_comes_to_rest() {
    let f = Fleet::with(&[]);
    f.ok("echo 'tasks: [{key: a, to: both, subject: A}, {to: bo, subject: B, after: [a]}]' | oacp task plan - --from lead");
    f.ok("truncate -s 0 $A/../tasks/batches/*");
    let other = f.add("Other --to al");
    f.run("timeout 300 oacp work --agent al,bo --until-idle --exec true").exits(0).says("batches/");
    assert_eq!(f.state(&other), "done");
    f.run("oacp pending").exits(0).says("batches/");
}

#[test]
fn finished_work_whose_record_is_damaged_is_named() {
    let f = Fleet::with(&[]);
    let id = f.add("Fix --to al");
    f.work("touch precious");
    f.ok(&format!("echo '{{' > $A/../tasks/open/{id}.json"));
    let item = pending_with(&f, "file_damaged");
    assert_eq!(item["id"], id);
    f.run("oacp merge --all").says(&format!("{id}.json"));
    f.ok(&format!("git cat-file -e refs/oacp/tasks/{id}:precious"));
}

#[test]
fn a_checkout_that_failed_to_follow_is_told_and_catches_up_once_it_can() {
    let f = Fleet::with(&[("merge", "auto")]);
    f.ok(r#"echo '*.bin filter=lfs' > .gitattributes && git add . && git commit -qm Filter && git config filter.lfs.clean cat &&
        git config filter.lfs.required true && git config filter.lfs.smudge 'test $(pwd -P) != $ROOT/repo && cat'"#);
    f.add("Picture --to al");
    f.work("echo more >> base.txt; echo picture > a.bin");
    pending_with(&f, "checkout_not_followed");
    f.ok("git config filter.lfs.smudge cat");
    f.add("Note --to al");
    f.work("touch note");
    assert_eq!(f.ok("cat a.bin note; git status --porcelain"), "picture");
    assert_eq!(f.json("oacp pending --json")["items"], json!([]));
}

#[test]
fn a_run_that_leaves_more_names_than_a_record_holds_can_still_be_approved() {
    let f = Fleet::with(&[("merge", "auto")]);
    let id = f.add("Script --to al");
    f.work("mkdir -p many; cd many; seq -f \"$(printf %0240d 0)%g\" 5000 | xargs touch");
    f.ok(&format!("oacp approve {id}"));
    f.work("true");
    let shown = f.show(&id);
    let listed = shown["files"].as_array().unwrap().len() as u64;
    assert_eq!(listed + shown["files_unlisted"].as_u64().unwrap(), 5000);
    assert_eq!(f.ok("ls many | wc -l | xargs"), "5000");
}

#[test]
#[cfg(target_os = "linux")]
fn a_worker_under_nohup_outlives_a_hangup_and_one_without_says_why_it_ends() {
    let f = Fleet::with(&[]);
    let start = |prefix: &str| {
        format!(
            "{WAITS}{prefix} oacp work --agent al --exec true > ../events 2>&1 & worker=$!
            soon 'grep -q ready ../events' && kill -HUP $worker"
        )
    };
    let then =
        "oacp task add Fix --to al --from lead; soon 'grep -q \" done: \" ../events'; found=$?; kill $worker; wait";
    f.ok(&format!("{}; {then}; exit $found", start("nohup")));
    // The tests themselves may run under `nohup`.
    let without = start("env --default-signal=HUP");
    f.run(&format!("rm ../events; {without}; wait; cat ../events")).exits(0).says("the worker ends on SIGHUP");
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_that_prompts_at_the_workers_terminal_fails_at_once() {
    let f = Fleet::with(&[("prepare", "read answer < /dev/tty")]);
    let id = f.add("Fix --to al");
    f.ok("timeout 300 script -qec 'oacp work --agent al --until-idle --exec true' /dev/null");
    assert_eq!(f.state(&id), "paused");
    f.run(&format!("oacp task log {id}")).exits(0).says("/dev/tty");
}

#[test]
fn a_log_past_its_limit_keeps_its_start_and_its_end() {
    let f = Fleet::with(&[]);
    let id = f.add("Fix --to al");
    f.work("echo the start >&2; yes $(printf %01000d 0) | head -n 10000 >&2; echo the failure >&2; exit 1");
    let log = f.ok(&format!("oacp task log {id}"));
    assert!(log.len() <= 8 << 20);
    for part in ["the start", "Bytes left out here", "the failure"] {
        assert!(log.contains(part), "{part}");
    }
}

#[test]
fn a_run_that_is_dated_in_the_future_spends_no_budget() {
    let f = Fleet::with(&[("budget.runs_per_hour", "1")]);
    let line = json!({"version": 1, "at_utc": "2199-01-01T00:00:00Z", "agent": "al", "task": "x", "usage": null});
    f.write(f.agents("../state/runs/21990101.jsonl"), format!("{line}\n"));
    let first = f.add("First --to al --priority P1");
    let second = f.add("Second --to al");
    f.work("true");
    assert_eq!([f.state(&first), f.state(&second)], ["done", "queued"]);
}

#[test]
fn conflict_markers_are_found_in_a_large_file() {
    let f = Fleet::with(&[]);
    f.ok("seq 400000 > large.lock && git add . && git commit -qm Large");
    let first = f.add("First --to al");
    let second = f.add("Second --to al");
    f.work("echo $OACP_TASK >> large.lock");
    let both = f.add(&format!("Both --to al --after {first} --after {second}"));
    f.work("true");
    assert_ne!(f.state(&both), "done");
    f.run(&format!("oacp task log {both}")).exits(0).says("still conflict markers in large.lock");
}

#[test]
fn a_sender_in_the_wrong_case_is_refused_and_becomes_no_agent() {
    let world = World::new();
    world
        .run("oacp send demo --from Claude --to codex --type notification --subject A --body B")
        .exits(1)
        .says("did you mean 'claude'");
    assert_eq!(world.ok("ls $A | xargs"), "claude codex cursor");
}

#[test]
#[cfg(target_os = "linux")]
fn one_users_key_stops_no_other_in_a_home_that_a_group_shares() {
    let world = World::new().with("OACP_PROJECT", "demo");
    if world.run("test $(id -u) = 0 && command -v setpriv").status != 0 {
        return;
    }
    let script = r#"set -e; cp $(command -v oacp) $ROOT; chmod 755 $ROOT; chgrp -R 5000 $OACP_HOME; chmod -R g+rwX $OACP_HOME; umask 002
        as() { setpriv --reuid $1 --regid 5000 --clear-groups $ROOT/oacp "${@:2}"; }
        as 5001 key gen --agent cursor
        as 5002 send --from codex --to claude --type notification --subject A --body B
        as 5002 send --from cursor --to claude --type notification --subject A --body B --sign || echo refused"#;
    world.run(script).exits(0).says("refused");
    assert_eq!(world.inbox("claude").len(), 1);
}
