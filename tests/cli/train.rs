//! Merging all that is ready with one check.

use crate::fleet::{Fleet, KEY, WAITS};

/// Eight tasks are done, `k1` to `k8`, and `check` is set afterwards. Each has done `work`, and written a file of its name.
fn with_eight_done(work: &str, check: &str) -> Fleet {
    let f = Fleet::with(&[]);
    f.commit("echo out/ > .gitignore");
    f.plan(&(1..=8).map(|number| format!("{{key: k{number}, to: al, subject: K{number}}}")).collect::<Vec<_>>());
    f.work(&format!("{KEY}{work}; echo $key > $key"));
    f.ok(&format!("oacp config set project.check 'echo $(git rev-parse HEAD) >> $ROOT/checks; {check}'"));
    f
}

fn landed(f: &Fleet) -> String {
    f.ok("ls k? | xargs")
}

#[test]
fn one_check_lands_all_in_either_style() {
    for style in ["merge", "squash"] {
        let f = with_eight_done("true", "true");
        f.ok(&format!("oacp config set project.merge_style {style}; oacp merge --all"));
        assert_eq!(f.ok("cat ../checks"), f.ok("git rev-parse main"));
        assert_eq!(f.ok("git log --first-parent --format=%B | grep -c ^Task:; git branch | wc -l"), "8\n1");
    }
}

#[test]
fn the_culprits_are_found_and_the_base_only_moves_to_what_has_passed() {
    let f = with_eight_done("true", "test ! -e k3 && ! test -e k5 -a -e k8 && git rev-parse HEAD >> $ROOT/passed");
    let before = f.ok("git reflog main | wc -l").parse::<usize>().unwrap();
    f.run("oacp merge --all").exits(3);
    assert_eq!(landed(&f), "k1 k2 k4 k5 k6 k7");
    f.ok(&format!(
        "git reflog --format=%H main | head -n -{before} | while read tip; do grep -q $tip ../passed || exit 1; done"
    ));
    assert_eq!(f.ok("oacp pending --json | grep -c merged_check_failed"), "2");
}

#[test]
fn work_that_conflicts_only_with_a_culprit_lands() {
    let f = with_eight_done("case $key in k2|k6|k7) echo $key > base.txt;; esac", "test ! -e k2");
    f.run("oacp merge --all").exits(3).says("conflicts with main in base.txt");
    assert_eq!(landed(&f), "k1 k3 k4 k5 k6 k8");
}

#[test]
fn a_file_in_the_way_of_one_task_holds_up_no_other() {
    let f = with_eight_done("true", "true");
    f.run("echo mine > k4; oacp merge --all").exits(3).says("uncommitted work in the way");
    assert_eq!(f.ok("git ls-files 'k?' | xargs; cat k4; wc -l < ../checks"), "k1 k2 k3 k5 k6 k7 k8\nmine\n1");
}

#[test]
fn work_that_is_given_up_during_the_check_is_left_behind() {
    let f = with_eight_done("true", "touch $ROOT/checking; until test -e $ROOT/go; do sleep 0.05; done");
    f.ok("oacp config set project.merge auto");
    let worker = "oacp work --agent al --until-idle --exec true";
    f.ok(&format!("{WAITS}{worker} & soon 'test -e ../checking'; oacp task cancel k2; touch ../go; wait"));
    assert_eq!(landed(&f), "k1 k3 k4 k5 k6 k7 k8");
}

#[test]
fn what_an_earlier_check_has_built_is_no_tasks_fault() {
    let f = with_eight_done("true", "test ! -e out/stale; status=$?; mkdir -p out; touch out/stale; exit $status");
    f.ok("oacp merge k1 && oacp merge k2");
    assert_eq!(landed(&f), "k1 k2");
}

#[test]
fn what_a_run_has_left_in_its_tree_never_reaches_the_trains() {
    let f = with_eight_done("mkdir -p out; touch out/pass", "test -e out/pass -o ! -e k1");
    f.run("oacp merge k1").exits(3);
}

#[test]
fn the_trains_tree_is_warmed_while_the_first_task_runs() {
    let check = "case $PWD in *merging) test -d out && echo warm || echo cold;; esac >> $ROOT/checks; mkdir -p out; touch $ROOT/built";
    let f = Fleet::with(&[("merge", "auto"), ("check", check)]);
    f.commit("echo out/ > .gitignore");
    f.add("A --to al");
    f.work(&format!("{WAITS}soon 'test -e $ROOT/built'; touch new"));
    assert_eq!(f.ok("xargs < ../checks; ls new"), "cold warm\nnew");
}

#[test]
fn a_merge_whose_sandbox_ends_without_a_word_is_started_again() {
    if !crate::world::has_bubblewrap() {
        return;
    }
    let f = Fleet::with(&[("check", "true")]);
    f.add("A --to al");
    f.work("touch new");
    f.ok(r#"mkdir ../bin; printf '#!/bin/sh\ncase "$*" in *--door*) /bin/mkdir %s 2> /dev/null && exit 137;; esac; exec %s "$@"\n' $ROOT/once $(command -v bwrap) > ../bin/bwrap; chmod +x ../bin/bwrap"#);
    f.ok("PATH=$ROOT/bin:$PATH oacp merge --all && test -d ../once -a -e new");
}

#[test]
fn the_commit_that_joins_prerequisites_names_no_task() {
    let f = Fleet::with(&[]);
    f.plan(&[
        "{key: a, to: al, subject: A}",
        "{key: b, to: al, subject: B}",
        "{key: c, to: al, subject: C, after: [a, b]}",
    ]);
    f.work("touch $OACP_TASK");
    f.ok("oacp merge --all");
    assert_eq!(f.ok("git log --merges --format=%B | grep ^Task: | sort | uniq -d"), "");
}

#[test]
fn a_long_queue_lands_though_every_long_train_is_killed() {
    let fleet = Fleet::unconfined(&[]);
    fleet.plan(&(0..20).map(|at| format!("{{to: both, subject: Step {at}}}")).collect::<Vec<_>>());
    fleet.work("touch $OACP_TASK.new");
    let new_files = "$(git diff --name-only $(git -C $OACP_REPO rev-parse main) | wc -l)";
    fleet.write(fleet.repo("../check.sh"), format!("test {new_files} -le 5 || kill -9 $(cat $ROOT/pid)"));
    fleet.ok("oacp config set project.check '. $ROOT/check.sh'");
    fleet.ok("for _ in 1 2 3; do sh -c 'echo $$ > ../pid; exec oacp merge --all'; done; true");
    assert_eq!(fleet.ok("ls *.new | wc -l").trim(), "5");
}
