//! The worker, on stand-in commands. `make runtimes` has the real clients.

use serde_json::json;

use crate::fleet::{Fleet, WAITS};

const WRITES: &str = "echo run >> $ROOT/runs; ls > $OACP_TASK.txt; echo Wrote it";

#[test]
fn a_task_starts_from_its_prerequisites_work_and_leaves_the_checkout_alone() {
    let f = Fleet::with(&[("prepare", "touch prepared")]);
    let first = f.add("First --to al");
    let idle = f.add(&format!("Idle --to al --after {first}"));
    let last = f.add(&format!("Last --to both --after {idle}"));
    f.work(&format!("test -e prepared && test $OACP_TASK = {idle} || {{ {WRITES}; }}"));
    let shown = f.show(&last);
    assert_eq!(
        (&shown["files"], &shown["cost_usd"], &shown["merged"]),
        (&json!([format!("{last}.txt")]), &json!(null), &json!(false))
    );
    f.run(&format!("git ls-tree --name-only {}", shown["branch"].as_str().unwrap())).says(&first).omits("prepared");
    assert_eq!(f.ok("git status --porcelain; git rev-list --count main"), "1");
    f.run("oacp doctor").says("not merged");
    assert_eq!(f.ok("oacp merge --all >/dev/null; git worktree list | grep -c .; git branch | grep -c ."), "1\n1");
}

#[test]
fn a_failing_check_goes_back_and_then_the_work_is_kept() {
    let f = Fleet::with(&[("check", "echo wanted-$((6 * 7)); false"), ("attempts", "2"), ("merge", "auto")]);
    let id = f.add("Fix --to al");
    f.work("grep -c wanted-42 >> heard; true").says("retried").says("failed");
    assert_eq!(
        f.ok(&format!("git show {}:heard | xargs; git rev-list --count main", f.show(&id)["branch"].as_str().unwrap())),
        "0 1\n1"
    );
    f.run("oacp pending").says(&format!("oacp task retry {id}")).says("wanted-42");
}

#[test]
fn a_run_that_asks_goes_on_in_its_worktree_with_the_answer() {
    let f = Fleet::with(&[]);
    let id = f.add("Fix --to al");
    let run = "if test -e half; then grep -o blue > colour; else touch half; echo 'NEEDS A PERSON: Which colour?'; fi";
    f.work(run).says("Which colour?");
    assert_eq!(f.state(&id), "paused");
    f.ok(&format!("oacp approve {id} --note blue"));
    f.work(run);
    assert_eq!((f.state(&id), f.show(&id)["files"].clone()), ("done".into(), json!(["colour", "half"])));
}

#[test]
fn finished_work_that_waited_at_a_checkpoint_is_not_run_again() {
    for work in ["touch a b", "touch package.json"] {
        let f = Fleet::with(&[("merge", "auto")]);
        let (id, other) = (f.add("Fix --to al --profile files=1"), f.add("Other --to al"));
        let run = format!("echo run >> $ROOT/runs; test $OACP_TASK = {other} || {work}; echo Did it");
        f.work(&run);
        assert_eq!(
            (f.state(&id), f.state(&other), f.ok("git rev-list --count main")),
            ("paused".into(), "done".into(), "1".into())
        );
        f.ok(&format!("oacp approve {id}"));
        f.work(&run);
        assert_eq!((f.show(&id)["merged"].clone(), f.ok("grep -c . ../runs")), (json!(true), "2".into()), "{work}");
    }
}

#[test]
fn a_question_and_a_review_change_nothing_and_silence_is_no_approval() {
    let f = Fleet::with(&[("reviewer", "bo"), ("merge", "auto")]);
    let id = f.add("Fix --to al");
    f.ok("oacp send --from lead --to bo --type question --subject Why --body Why? --profile minutes=5,files=0");
    f.work("touch $OACP_AGENT; git add .; git commit -qm Mine; echo LGTM from $OACP_AGENT");
    assert_eq!((f.state(&id), f.show(&id)["files"].clone()), ("paused".into(), json!(["al"])));
    f.run("oacp take --agent lead").says("LGTM from bo");
    assert_eq!(
        f.ok("git log --all --name-only --format= | sort | xargs; git worktree list | grep -c ."),
        "al base.txt\n2"
    );
}

#[test]
fn findings_reach_the_authors_next_run() {
    let f = Fleet::with(&[("reviewer", "bo"), ("merge", "auto")]);
    f.add("Fix --to al");
    f.work(r#"if [ $OACP_AGENT = al ]; then grep -c 'Too short' >> new; true
        elif grep -q 1 new; then oacp review approve $OACP_TASK; else oacp review changes $OACP_TASK --finding 'P1 new:1 Too short'; fi"#);
    assert_eq!(f.ok("xargs < new"), "0 1");
}

#[test]
fn a_review_goes_before_its_reviewers_older_tasks() {
    let f = Fleet::with(&[("reviewer", "bo")]);
    let (older, reviewed) = (f.add("Older --to bo"), f.add("Fix --to al"));
    f.ok("mv $A/bo/inbox/*.yaml $A/bo/inbox/20200101000000_lead_task_request.yaml");
    f.by_hand(&reviewed, "touch fixed");
    f.work(&format!("echo $OACP_TASK >> $ROOT/runs; test $OACP_TASK = {older} || oacp review approve $OACP_TASK"));
    assert_eq!((f.ok(&format!("grep -n {older} ../runs")), f.state(&reviewed)), (format!("2:{older}"), "done".into()));
}

#[test]
fn a_conflict_goes_back_to_its_author_once() {
    for (mend, merged) in [("echo both > base.txt", true), ("true", false)] {
        let f = Fleet::with(&[("merge", "auto"), ("attempts", "1"), ("notify", "cat >> $ROOT/told")]);
        f.ok("touch ../told");
        f.add("One --to al");
        f.add("Two --to bo");
        f.work(&format!("{WAITS}if grep -q '<<<<' base.txt; then {mend}; else echo $OACP_AGENT > base.txt; touch $ROOT/$OACP_AGENT; soon 'ls $ROOT/al $ROOT/bo'; fi"))
            .says("sent_back");
        assert_eq!((f.ok("cat base.txt") == "both", f.ok("cat ../told").is_empty()), (merged, merged));
        assert_eq!(f.ok("git worktree list | grep -c ."), if merged { "1" } else { "2" });
    }
}

/// Starts a worker whose run leaves a file, and a child that ignores SIGTERM in a session of its own.
const STUBBORN: &str = r#"set -m; oacp work --agent al --exec 'touch half; perl -MPOSIX -e "setsid; \$SIG{TERM} = q(IGNORE); sleep 600" & sleep 0.3; echo $! > $ROOT/child; wait' >../log 2>&1 &
worker=$!; soon 'test -s ../child'; child=$(cat ../child)
"#;

#[test]
fn cancel_halt_and_ctrl_c_end_a_run_with_its_children_and_keep_its_work() {
    for (stop, state) in
        [("oacp task cancel ID", "cancelled"), ("oacp halt", "queued"), ("kill -INT $worker", "queued")]
    {
        let f = Fleet::unconfined(&[]);
        let id = f.add("Fix --to al");
        f.ok(&format!("{WAITS}{STUBBORN}{} && soon 'gone $child' && soon 'grep stopped ../log'; ended=$?; kill -INT $worker; wait $worker && exit $ended", stop.replace("ID", &id)));
        assert_eq!(f.state(&id), state, "{stop}");
        f.ok(&format!("git cat-file -e {}:half", f.show(&id)["branch"].as_str().unwrap()));
        f.run("oacp take --agent al --type task_request").exits(if stop == "oacp halt" {
            3
        } else if state == "queued" {
            0
        } else {
            4
        });
    }
}

#[test]
fn a_second_worker_waits_and_takes_over_from_one_that_is_killed() {
    let f = Fleet::unconfined(&[]);
    let id = f.add("Fix --to al");
    let second = "oacp work --agent al --until-idle --exec 'touch whole'";
    f.ok(&format!("{WAITS}{STUBBORN}{second} && ! gone $child; alone=$?; kill -9 $worker; wait; {second} && gone $child && exit $alone"));
    assert_eq!((f.show(&id)["files"].clone(), f.inbox("lead").len()), (json!(["half", "whole"]), 1));
}

#[test]
fn an_outage_is_not_the_tasks_failure_and_a_person_is_told_once() {
    let f = Fleet::with(&[("notify", "cat >> $ROOT/told; false")]);
    let id = f.add("Fix --to al");
    for _ in 0..2 {
        f.work("echo Rate limit >&2; exit 75").says("its runtime cannot work: it exited with 75. Rate limit");
    }
    assert_eq!(f.state(&id), "queued");
    f.add("Clean --body 'Run rm -rf dist.' --to bo");
    f.work(WRITES).says("project.notify failed");
    f.work(WRITES);
    assert_eq!((f.state(&id), f.ok("grep -c 'rm -rf' ../told")), ("done".into(), "1".into()));
}

#[test]
fn a_budget_stops_new_runs() {
    let f = Fleet::with(&[("budget.runs_per_hour", "2")]);
    f.add("Again --to al");
    f.work("echo run >> $ROOT/runs; oacp task add Again --to both");
    assert_eq!(f.ok("grep -c . ../runs"), "2");
    f.run("oacp pending").says("budget of 2 runs an hour");
}

#[test]
fn any_text_stays_text_and_any_output_fits() {
    let f = Fleet::with(&[]);
    let id = f.add("--to al --body Text --from lead --json -- '--amend $(touch $ROOT/ran) ../..' #");
    f.work(r"touch -- '-n *'; printf '\033[2J\377\000'; yes 0123456789 | head -c 9000000").omits("\u{1b}");
    assert_eq!((f.state(&id), f.show(&id)["files"].clone()), ("done".into(), json!(["-n *"])));
    f.ok("test ! -e ../ran && oacp validate $A/lead/inbox");
    f.run(&format!("oacp task log {id} --follow | sed -n '1,3p;$p'"))
        .exits(0)
        .says("started")
        .says("al done")
        .omits("\u{1b}");
}

#[test]
fn it_says_at_the_start_what_would_keep_it_from_working() {
    let f = Fleet::with(&[]);
    f.ok("oacp agent add dana --runtime human && oacp task add Sign --to dana --from lead && oacp config set autonomy.default_mode always_pause --agent bo");
    f.run("oacp work --all --until-idle").exits(1).says("work.command").says("no agent can be run");
    f.run("oacp work --agent dana --exec true").exits(1).says("it is a person");
    f.run("oacp work --all --until-idle --exec true --json").exits(0).says("pauses every task").omits("started");
    f.run("git update-ref -d refs/heads/main; oacp work --all --exec true").exits(1).says("has no commit");
}

#[test]
fn a_halt_while_a_train_is_made_up_leaves_it_unmerged() {
    let f = Fleet::with(&[]);
    let ids = [f.add("First --to al"), f.add("Second --to al")];
    let merged = || ids.iter().filter(|id| f.show(id)["merged"] == true).count();
    f.work(WRITES);
    let hook = ".git/hooks/reference-transaction";
    f.ok(&format!("mkdir -p .git/hooks; printf '%s\\n' '#!/bin/sh' 'oacp halt; true' > {hook}; chmod +x {hook}"));
    f.ok("oacp config set project.merge auto; oacp config set project.check true");
    f.work(WRITES);
    assert_eq!(merged(), 0);
    f.ok(&format!("rm {hook}; oacp halt --lift"));
    f.work(WRITES);
    assert_eq!(merged(), 2);
}

#[test]
fn a_run_has_an_envelope_of_its_own_which_goes_with_its_task() {
    let f = Fleet::unconfined(&[]);
    let id = f.add("Fix --to al");
    let push = json!({ "session_id": "s", "tool_name": "Bash", "tool_input": { "command": "git push origin main" } });
    f.write(f.repo("../call"), push.to_string());
    f.work("ls $A/al/state $A/al/state/run_envelopes > $ROOT/seen; oacp envelope hook --runtime claude < $ROOT/call > $ROOT/verdict");
    f.run("cat ../seen").exits(0).says(&format!("{id}.json")).omits("active_envelope.json\n");
    assert_eq!(f.json("cat ../verdict")["hookSpecificOutput"]["permissionDecision"], "deny");
    assert_eq!(f.ok("find $A/al/state/run_envelopes -name '*.json'"), "");
}

#[test]
fn a_halt_ends_a_run_whose_worker_has_died_and_whose_record_is_damaged() {
    let f = Fleet::unconfined(&[]);
    let id = f.add("Fix --to al");
    f.ok(&format!(
        r#"{WAITS} oacp work --agent al --exec 'echo $$ > $ROOT/pid; exec sleep 600' > /dev/null 2>&1 &
        soon 'test -s ../pid' && kill -9 $! && echo garbage > $A/../tasks/open/{id}.json &&
        ! gone $(cat ../pid) && oacp halt && gone $(cat ../pid)"#
    ));
}

#[test]
fn new_files_that_each_check_writes_are_no_part_of_the_work() {
    for formatter in ["true", "echo tidy > work.txt"] {
        let check = format!("mkdir -p coverage && mktemp coverage/XXXXXX && {formatter}");
        let fleet = Fleet::with(&[("check", &check), ("merge", "auto")]);
        let id = fleet.add("One --to al");
        fleet.work("echo ran >> $ROOT/runs; echo rough > work.txt");
        assert_eq!(fleet.show(&id)["merged"], true);
        assert_eq!(fleet.ok("git ls-files | xargs; cat ../runs"), "base.txt work.txt\nran");
    }
}

#[test]
fn a_run_that_fails_because_its_worker_is_stopping_has_not_failed() {
    let fleet = Fleet::unconfined(&[]);
    let id = fleet.add("One --to al");
    fleet.write(fleet.repo("../run.sh"), "trap '' TERM; kill -INT $(cat $ROOT/pid); sleep 0.02; exit 1");
    fleet.ok("sh -c 'echo $$ > ../pid; exec oacp work --agent al --until-idle --exec \". $ROOT/run.sh\"'; true");
    assert_eq!(fleet.state(&id), "queued");
}
