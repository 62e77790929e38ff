//! Checks, reviews and merges.

use serde_json::json;

use crate::fleet::{Fleet, WAITS};

#[test]
fn done_needs_a_pass_for_the_tree_as_it_is() {
    let f = Fleet::with(&[("check", "echo ran >> $ROOT/ran; grep good new || { echo it is bad; false; }")]);
    let id = f.add("Fix --to al");
    f.ok("oacp take --agent al && echo good > new && oacp check && echo bad > new");
    f.run(&format!("oacp done {id} --agent al")).exits(3).says("it is bad");
    assert_eq!(f.state(&id), "running");
    assert_eq!(f.ok(&format!("echo good > new && oacp done {id} --agent al >/dev/null && grep -c . ../ran")), "2");
}

#[test]
fn a_missing_check_is_not_failing_work_and_idle_or_failed_work_needs_none() {
    let f = Fleet::with(&[("check", "no-such-program"), ("reviewer", "rev")]);
    let (idle, failed) = (f.add("Look --to al"), f.add("Fix --to al"));
    f.ok(&format!(
        "oacp take {idle} --agent al && oacp done {idle} --agent al && oacp take {failed} --agent al && touch new"
    ));
    f.run(&format!("oacp done {failed} --agent al")).exits(1).says("missing or cannot be run");
    f.ok(&format!("oacp done {failed} --failed --agent al"));
    assert_eq!((f.state(&idle), f.state(&failed), f.inbox("rev").len()), ("done".into(), "failed".into(), 0));
}

#[test]
fn a_check_holds_no_lock_and_its_children_end_with_it() {
    let f = Fleet::with(&[("check", "sleep 600 & echo $! > $ROOT/child; until test -e $ROOT/go; do sleep 0.05; done")]);
    let id = f.add("Fix --to al");
    f.ok(&format!("{WAITS}oacp take --agent al && touch new; oacp done {id} --agent al & soon 'test -s ../child' &&
        oacp task add More --from al --to bo && oacp take --agent bo && oacp status && touch ../go && wait $! && gone $(cat ../child)"));
}

#[test]
fn only_the_reviewer_approves_and_dependants_wait_for_that() {
    let f = Fleet::with(&[("reviewer", "rev"), ("check", "true")]);
    let id = f.add("Fix --to al");
    let next = f.add(&format!("Next --to bo --after {id}"));
    f.by_hand(&id, "echo 1 > new");
    for who in ["al", "bo"] {
        f.run(&format!("oacp review approve {id} --agent {who}")).exits(3);
    }
    let lgtm = |from: &str, head: &str| {
        f.ok(&format!("oacp send --from {from} --to al --type review_lgtm --subject OK --body $'quality_gate_result: pass\\nmerge_ready: true\\nvalidated_head: {head}'"))
    };
    lgtm("bo", f.show(&id)["commit"].as_str().unwrap());
    lgtm("rev", &f.ok("git rev-parse main"));
    assert_eq!((f.state(&id), f.state(&next)), ("in_review".into(), "waiting".into()));
    f.run(&format!("oacp merge {id}")).exits(3);
    f.run("oacp take --agent rev").exits(0).says("git diff").says("new | 1 +").says("passed: true");
    f.ok(&format!("oacp review approve {id} --agent rev"));
    assert_eq!((f.state(&id), f.state(&next)), ("done".into(), "queued".into()));
}

#[test]
fn changes_go_back_to_the_author_until_the_round_limit() {
    let f = Fleet::with(&[("reviewer", "rev")]);
    let id = f.add("Fix --to al");
    let round = |text: &str| {
        f.run(&format!("oacp take {id} --agent al && echo {text} > new && oacp done {id} --agent al && oacp review changes {id} --agent rev --finding 'P1 new:1 Not {text}'")).exits(0)
    };
    round("one");
    round("two").says("> P1 new:1 Not one");
    f.run("oacp pending").says("last round of review");
    f.run(&format!("oacp take {id} --agent al")).exits(3);
    f.ok(&format!("oacp approve {id}"));
    round("three");
    f.ok(&format!("oacp review approve {id}"));
    assert_eq!(
        (f.state(&id), f.show(&id)["round"].clone(), f.ok("ls $A/al/audit/*/*.yaml | grep -c .")),
        ("done".into(), json!(3), "1".into())
    );
}

#[test]
fn a_merge_takes_the_approved_commit_and_spares_a_persons_work() {
    let f = Fleet::with(&[("reviewer", "rev")]);
    let id = f.add("Fix --to al");
    f.by_hand(&id, "echo 1 > new");
    f.ok(&format!("oacp review approve {id} --agent rev && git switch -q {id} && touch late && git add late && git commit -qm Late && git switch -q main"));
    f.run(&format!("echo mine > new; oacp merge {id}")).exits(3).says("uncommitted work");
    assert_eq!(f.ok("cat new; git rev-list --count main"), "mine\n1");
    assert_eq!(
        f.ok(&format!("rm new; echo mine > base.txt; oacp merge {id} >/dev/null; ls | xargs; cat base.txt")),
        "base.txt new\nmine"
    );
}

#[test]
fn a_conflict_or_a_failing_merged_check_changes_nothing() {
    let f = Fleet::with(&[("check", "test ! -e left || test ! -e right")]);
    let ids = ["echo 1 > base.txt && touch left", "echo 2 > base.txt", "touch right", "touch fine"].map(|work| {
        let id = f.add("Fix --to al");
        f.by_hand(&id, work);
        id
    });
    f.run("oacp merge --all").exits(3);
    assert_eq!(ids.each_ref().map(|id| f.show(id)["merged"] == true), [true, false, false, true]);
    assert_eq!(f.ok("git status --porcelain; ls | xargs; git worktree list | grep -c ."), "base.txt fine left\n1");
    f.run("oacp pending")
        .says("conflicts with main in base.txt")
        .says("fails on the merged result")
        .says(&format!("oacp task retry {}", ids[1]));
}

#[test]
fn parallel_merges_queue_and_an_agent_under_an_envelope_cannot_merge() {
    let f = Fleet::with(&[("check", "true")]);
    let ids = ["a", "b", "c"].map(|name| {
        let id = f.add("Fix --to al");
        f.by_hand(&id, &format!("touch {name}"));
        id
    });
    f.add("Other --to bo");
    f.run("oacp take --agent bo && OACP_AGENT=bo oacp merge --all").exits(3);
    assert_eq!(
        f.ok(&format!(
            "for id in {}; do oacp merge $id >/dev/null & done; wait; git ls-files | xargs; git status --porcelain",
            ids.join(" ")
        )),
        "a b base.txt c"
    );
}

#[test]
fn work_whose_only_reviewer_is_its_author_waits_for_a_person() {
    let f = Fleet::with(&[("reviewer", "al")]);
    let (accepted, asked) = (f.add("One --to al"), f.add("Two --to al"));
    f.work("touch $OACP_TASK").says("its only reviewer is its author");
    f.run(&format!("oacp review approve {accepted} --agent al")).exits(3);
    f.run(&format!("oacp review request {asked} --to al")).exits(3).says("own work");
    f.ok(f.json("oacp pending --json")["items"][0]["next"].as_str().unwrap());
    f.ok(&format!("oacp review request {asked} --to rev"));
    f.run("oacp take --agent rev").exits(0).says("Next: oacp review approve");
    assert_eq!((f.state(&accepted), f.state(&asked)), ("done".into(), "in_review".into()));
}

#[test]
fn an_agent_does_not_review_work_that_it_began() {
    let f = Fleet::with(&[("reviewer", "al")]);
    let id = f.add("One --to al");
    f.work("touch begun; echo NEEDS A PERSON");
    f.ok(&format!("oacp task move {id} --to bo"));
    f.work("touch ended").says("its only reviewer is its author");
    f.run(&format!("oacp review approve {id} --agent al")).exits(3);
}

#[test]
fn work_that_was_given_up_is_not_merged_with_another_tasks() {
    let f = Fleet::with(&[]);
    let first = f.add("One --to al");
    let second = f.add(&format!("Two --to bo --after {first}"));
    f.work("touch $OACP_AGENT");
    f.run(&format!("oacp task cancel {first}")).exits(0).says("given up");
    for what in ["--all", &second] {
        f.run(&format!("oacp merge {what}")).exits(3).says(&format!("holds the work of {first}"));
    }
    assert_eq!(f.ok("git ls-files"), "base.txt");
    assert_eq!(f.ok(&format!("(oacp merge {first} && oacp merge --all) >&2; git ls-files")), "al\nbase.txt\nbo");
}

#[test]
fn merging_all_puts_a_retry_before_what_is_after_it() {
    let f = Fleet::with(&[]);
    let first = f.add("One --to al");
    let second = f.add(&format!("Two --to bo --after {first}"));
    f.work("exit 1");
    let again = f.json(&format!("oacp task retry {first} --to bo --json"));
    assert_eq!(f.json(&format!("oacp task retry {first} --json")), again);
    f.work("touch $OACP_TASK");
    let merges = &f.json("oacp merge --all --json")["merges"];
    assert_eq!([&merges[0]["id"], &merges[1]["id"]], [&again["id"], &json!(second)]);
}

#[test]
fn an_overrun_does_not_hide_a_secret_or_a_dependency() {
    let f = Fleet::with(&[]);
    f.add("Big --to al --profile files=1");
    f.work("touch $(seq 30); mkdir z; touch z/.env z/package.json");
    f.run("oacp pending").says("z/.env, without touches_auth").says("z/package.json, without touches_dep");
}
