//! Several runs of one agent, and the order in which tasks start.

use crate::fleet::{Fleet, KEY, WAITS};

fn with_parallel(count: usize, settings: &[(&str, &str)]) -> Fleet {
    let f = Fleet::with(settings);
    f.ok(&format!("oacp config set work.parallel {count} --agent al"));
    f
}

fn tasks(keys: &str, more: &str) -> Vec<String> {
    keys.split(' ').map(|key| format!("{{key: {key}, to: al, subject: Write {key}{more}}}")).collect()
}

#[test]
fn each_of_an_agents_runs_has_its_own_tree_slot_and_envelope() {
    let f = with_parallel(3, &[("merge", "auto")]);
    f.plan(&tasks("a b c d", ""));
    f.work(&format!(
        "{WAITS}{KEY}echo $key $OACP_SLOT $PWD >> $ROOT/began; soon 'test $(wc -l < $ROOT/began) -ge 3'
        oacp envelope show | grep -c $OACP_TASK >> $ROOT/bound; echo $key > $key.txt"
    ));
    for column in 1..=3 {
        assert_eq!(f.ok(&format!("head -3 ../began | cut -d' ' -f{column} | sort -u | wc -l")), "3");
    }
    assert_eq!(f.ok("cut -d' ' -f3 ../began | sort -u | wc -l; cat ?.txt | xargs"), "3\na b c d");
    assert_eq!(f.show("b")["files"], serde_json::json!(["b.txt"]));
}

/// Fails the task if another run is under way meanwhile.
const ALONE: &str = "mkdir $ROOT/busy || exit 1; sleep 0.3; rmdir $ROOT/busy";

#[test]
fn jobs_bounds_the_runs_of_all_agents_together() {
    let f = with_parallel(3, &[]);
    f.plan(&[tasks("a b", ""), vec!["{key: c, to: bo, subject: C}".into()]].concat());
    f.ok(&format!("oacp work --agent al,bo --jobs 1 --until-idle --exec '{ALONE}'"));
    assert_eq!(["a", "b", "c"].map(|key| f.state(key)), ["done"; 3]);
}

#[test]
fn tasks_whose_files_overlap_take_turns_and_each_starts_from_the_last() {
    let f = with_parallel(3, &[("merge", "auto")]);
    f.plan(&[
        "{key: a, to: al, subject: A, files: [docs/notes.txt]}",
        "{key: b, to: al, subject: B, files: ./docs/}",
        "{key: c, to: bo, subject: C, files: 'other.txt, docs/notes.txt'}",
    ]);
    f.work(&format!("{KEY}{ALONE}; mkdir -p docs; echo $key >> docs/notes.txt")).omits("sent_back");
    assert_eq!(f.ok("sort docs/notes.txt | xargs; oacp claim list --json | grep -c intent || true"), "a b c\n0");
}

#[test]
fn a_task_waits_while_another_agent_has_claimed_its_files() {
    let f = Fleet::with(&[]);
    f.plan(&["{key: a, to: al, subject: A, files: [base.txt]}", "{key: b, to: al, subject: B}"]);
    f.ok("oacp claim add base.txt --intent Mine --agent lead");
    f.work("true");
    assert_eq!([f.state("a"), f.state("b")], ["queued", "done"]);
    f.run("echo 'tasks: [{to: al, subject: A, files: [../x]}]' | oacp task plan - --from lead")
        .exits(1)
        .says("no path inside");
}

#[test]
fn one_runs_claim_holds_off_another_of_the_same_agent() {
    let f = with_parallel(2, &[]);
    f.plan(&tasks("a b", ""));
    f.work(&format!(
        "{WAITS}{KEY}if test $key = a; then oacp claim add base.txt --intent Mine && touch $ROOT/claimed; soon 'test -e $ROOT/asked'
        else soon 'test -e $ROOT/claimed'; oacp claim add base.txt --intent Mine; echo $? > $ROOT/status; touch $ROOT/asked
        oacp claim add base.txt --intent Mine --wait; fi"
    ));
    assert_ne!(f.ok("cat ../status"), "0");
    assert_eq!([f.state("a"), f.state("b")], ["done"; 2]);
}

#[test]
fn the_longest_chain_starts_first_and_a_review_goes_before_new_work() {
    let f = Fleet::with(&[("pools.one", "al")]);
    f.plan(&[
        "{key: lone, to: al, subject: Lone}",
        "{key: short, to: al, subject: Short}",
        "{key: long, to: one, subject: Long}",
        "{key: s2, to: rev, subject: S2, after: short}",
        "{key: l2, to: rev, subject: L2, after: long}",
        "{key: l3, to: rev, subject: L3, after: l2}",
    ]);
    f.work(&format!("{KEY}echo $key >> $ROOT/order"));
    assert_eq!(f.ok("xargs < ../order"), "long short lone");

    let f = Fleet::with(&[("reviewer", "both")]);
    f.plan(&["{key: a, to: al, subject: A}", "{key: b, to: bo, subject: B, priority: P1}"]);
    let run = format!(
        "{KEY}echo ${{key:-review}} >> $ROOT/order; if test -z \"$key\"; then oacp review approve $OACP_TASK; else touch $key; fi"
    );
    f.write(f.repo("../run.sh"), run);
    f.ok("for agent in al bo; do oacp work --agent $agent --until-idle --exec '. $ROOT/run.sh'; done");
    assert_eq!(f.ok("xargs < ../order"), "a review b");
}

#[test]
fn a_killed_workers_runs_all_go_on_in_their_own_trees() {
    let f = with_parallel(2, &[("merge", "auto")]);
    f.plan(&tasks("a b", ""));
    f.write(f.repo("../first.sh"), format!("{KEY}echo $key > $key.txt; touch $ROOT/$key; sleep 600"));
    f.ok(&format!(
        "{WAITS}oacp work --agent al --exec '. $ROOT/first.sh' > /dev/null & soon 'test -e ../a -a -e ../b'; kill -9 $!"
    ));
    f.work(&format!("{KEY}ls ?.txt >> $key.txt"));
    assert_eq!(f.ok("cat a.txt b.txt | xargs"), "a a.txt b b.txt");
}

#[test]
fn a_check_that_a_brief_halt_or_a_signal_stops_costs_no_pause() {
    let f = Fleet::with(&[]);
    f.ok(r#"mkdir ../bin; printf '#!/bin/sh\ncase "$*" in *unpack-objects*) mkdir $ROOT/once 2> /dev/null && kill $$;; esac; exec %s "$@"\n' $(command -v git) > ../bin/git; chmod +x ../bin/git"#);
    let id = f.add("Fix --to al");
    f.ok("PATH=$ROOT/bin:$PATH oacp work --agent al --until-idle --exec 'touch new' && test -d ../once");
    assert_eq!(f.state(&id), "done");
}

#[test]
fn the_report_says_where_a_plans_time_went() {
    let f = Fleet::with(&[("merge", "auto"), ("prepare", "sleep 0.2"), ("check", "sleep 0.3")]);
    f.plan(&tasks("a", ""));
    f.work("sleep 0.4; touch new");
    let time = &f.json("oacp report --json")["time"][0];
    assert!(time["plan"].as_str().unwrap().ends_with("plan.yaml") && time["tasks"] == 1);
    for (phase, least) in [("preparing", 0.2), ("running", 0.4), ("checking", 0.3), ("merging", 0.3)] {
        assert!(time["seconds"][phase].as_f64().unwrap() >= least, "{time}");
    }
    assert_eq!(time["seconds"]["in_review"], 0.0);
    assert_eq!(f.show("a")["seconds"], time["seconds"]);
    f.run("oacp report").says("plan.yaml, 1 task: waiting");
}
