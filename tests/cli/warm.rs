//! Worktrees that pass from one task to the next.

use crate::{
    fleet::{Fleet, KEY},
    keeping::wrap_git,
};

const BUILDS: &str = "test -d out || echo cold >> $ROOT/cold; mkdir -p out; touch out/objects";

fn with_two_tasks(settings: &[(&str, &str)]) -> Fleet {
    let f = Fleet::with(settings);
    f.commit("printf 'out/\\n*.log\\n__pycache__\\n' > .gitignore; echo same > same.txt");
    f.plan(&["{key: a, to: al, subject: A}", "{key: b, to: al, subject: B}"]);
    f
}

/// The first task does `first`, and the second `second`, whose output this returns.
fn in_turn(f: &Fleet, first: &str, second: &str) -> String {
    f.work(&format!("{KEY}if test $key = a; then {first}; else {{ {second}; }} > $ROOT/seen; fi"));
    f.ok("cat ../seen")
}

#[test]
fn the_next_task_gets_the_build_and_nothing_else_of_the_last() {
    let f = with_two_tasks(&[("prepare", BUILDS), ("teardown", "echo $OACP_TASK >> $ROOT/down")]);
    let seen = in_turn(
        &f,
        "echo $PWD $(stat -c %y same.txt) > $ROOT/first; echo mine > base.txt; git stash -q; echo mine > base.txt
        mkdir __pycache__; touch new notes.log out/more __pycache__/a.pyc; git config user.name Other",
        "echo $PWD $(stat -c %y same.txt) | cmp - $ROOT/first; cat base.txt; ls . out | xargs; git status --short
        git stash list; git config --local user.name; git log --all --oneline | wc -l",
    );
    assert_eq!(seen, "base\n.: base.txt out same.txt out: more objects\n2");
    assert_eq!(f.ok("wc -l < ../cold; wc -l < ../down"), "1\n2");
    let first = f.show("a");
    assert_eq!(first["worktree"], serde_json::Value::Null);
    assert_eq!(f.ok(&format!("git show {}:base.txt", first["branch"].as_str().unwrap())), "mine");
    let kept = first["kept"]["folder"].as_str().unwrap();
    assert_eq!(
        f.ok(&format!("cd {kept}; find . -type f | sort | xargs")),
        "./notes.log ./out/more ./stash-and-branches.bundle"
    );
    assert_eq!(f.show("b")["kept"], serde_json::Value::Null);
    f.run("oacp task diff a").says("+mine");
    assert_eq!(f.ok("oacp merge --all > /dev/null; git branch | wc -l; git worktree list | wc -l"), "1\n1");
}

#[test]
fn a_task_that_is_paused_or_failed_keeps_its_tree() {
    for ending in ["echo NEEDS A PERSON: Which", "false"] {
        let f = with_two_tasks(&[]);
        assert_eq!(in_turn(&f, &format!("touch new notes.log; {ending}"), "ls | xargs"), "base.txt same.txt");
        f.ok(&format!("cd {}; test -e new -a -e notes.log", f.show("a")["worktree"].as_str().unwrap()));
    }
}

#[test]
fn what_a_person_has_changed_in_a_finished_tree_stays_there() {
    let f = Fleet::with(&[]);
    let first = f.add("A --to al");
    f.work("touch new");
    let tree = f.show(&first)["worktree"].as_str().unwrap().to_owned();
    f.ok(&format!("echo by hand > {tree}/new"));
    f.add("B --to al");
    f.work("test ! -e new");
    assert_eq!(f.ok(&format!("cat {tree}/new")), "by hand");
}

/// One worker does two tasks, and a person does this in the first one's tree while the second is being taken. Returns whether
/// git was then asked for that tree's status, and the name of the second one's tree.
fn between_two_tasks(by_hand: &str) -> (bool, String) {
    let f = Fleet::unconfined(&[]);
    f.commit("mkdir -p deep/er; echo same > deep/er/same; echo out/ > .gitignore");
    f.plan(&["{key: a, to: al, subject: A}", "{key: b, to: al, subject: B}"]);
    let tree = "$OACP_HOME/worktrees/demo/slot-al-1";
    let first = format!(
        r#"case "$*" in
            *--unmerged\ --full-name*) test -e {tree}/a && (cd {tree}; {by_hand}; touch $ROOT/between) < /dev/null;;
            *worktree\ add*) rm -f $ROOT/between;;
            *\ status\ *) test -e $ROOT/between && touch $ROOT/asked;;
        esac"#
    );
    wrap_git(&f, &first);
    // The pause has the run's files be older than the commit, however coarse the clock of the file system is.
    let run = "mkdir -p out; touch out/built; if test -e $ROOT/first; then basename $PWD > $ROOT/second; else touch a $ROOT/first; sleep 1; fi";
    f.ok(&format!("PATH=$ROOT/bin:$PATH oacp work --agent al --until-idle --exec '{run}'"));
    (f.run("test -e $ROOT/asked").status == 0, f.ok("cat $ROOT/second"))
}

#[test]
fn git_is_not_asked_again_about_a_small_tree_that_nobody_has_touched() {
    assert_eq!(between_two_tasks("echo newer > out/built"), (false, "slot-al-1".into()));
}

#[test]
fn any_change_by_hand_keeps_a_tree_that_the_same_worker_has_just_seen_clean() {
    for by_hand in [
        "cp -p deep/er/same $ROOT/old; echo SAME > deep/er/same; touch -r $ROOT/old deep/er/same",
        "touch deep/er/new",
        "rm deep/er/same",
        "chmod +x deep/er/same",
        "git rm -q --cached deep/er/same",
        "git reset -q --soft HEAD~",
    ] {
        assert_eq!(between_two_tasks(by_hand), (true, "slot-al-2".into()), "{by_hand}");
    }
}

#[test]
fn no_agent_gets_what_another_has_built() {
    let f = with_two_tasks(&[("prepare", BUILDS)]);
    f.work("touch out/planted");
    let other = f.add("C --to bo");
    f.work("test ! -e out/planted");
    assert_eq!(f.state(&other), "done");
}

#[test]
fn a_prepare_that_needs_a_new_tree_gets_one() {
    let f = with_two_tasks(&[("prepare", "mkdir out"), ("check", "test -d out"), ("merge", "auto")]);
    f.work("touch $OACP_TASK");
    assert!(f.show("a")["merged"] == true && f.show("b")["merged"] == true);
}

#[test]
fn files_follow_the_attributes_of_the_next_tasks_own_commit() {
    let f = Fleet::with(&[("merge", "auto")]);
    f.add("A --to al");
    f.work("touch new");
    f.commit("echo '*.txt eol=crlf' > .gitattributes");
    let id = f.add("B --to al");
    f.work("test $(wc -c < base.txt) = 6 && test -z \"$(git status --short)\"");
    assert_eq!(f.state(&id), "done");
}

#[test]
fn a_submodule_comes_back_as_it_is_pinned_and_is_not_written_again() {
    let f = with_two_tasks(&[]);
    f.ok("git init -q ../lib; cd ../lib; echo one > one; echo two > two; git add .; git commit -qm Lib");
    f.commit("git -c protocol.file.allow=always submodule add -q ../lib lib");
    let seen = in_turn(
        &f,
        "stat -c %y lib/one > $ROOT/first; touch new",
        "stat -c %y lib/one | cmp - $ROOT/first; cat lib/*; git status --short",
    );
    assert_eq!(seen, "one\ntwo");
}

#[test]
fn a_damaged_idle_tree_only_costs_a_cold_start() {
    let f = Fleet::with(&[("merge", "auto")]);
    f.add("A --to al");
    f.work("touch new");
    f.ok("echo garbage > $OACP_HOME/worktrees/demo/.idle/slot-al-1/index");
    let id = f.add("B --to al");
    f.work("test -e new");
    assert_eq!(f.state(&id), "done");
}

#[test]
fn idle_trees_are_bounded_in_number_and_age_and_the_doctor_counts_them() {
    let f = Fleet::with(&[("merge", "auto")]);
    f.plan(&["{to: al, subject: A}", "{to: bo, subject: B}"]);
    f.work("touch $OACP_TASK");
    let idle = "ls $OACP_HOME/worktrees/demo/.idle | wc -l";
    f.run("oacp doctor").exits(0).says("2 idle worktrees for later work: 1 MB");
    f.ok("oacp config set project.warm.worktrees 1");
    f.work("true");
    assert_eq!(f.ok(idle), "1");
    f.ok("touch -d '8 days ago' $OACP_HOME/worktrees/demo/.idle/*");
    f.work("true");
    assert_eq!(f.ok(idle), "0");
    f.ok("oacp config set project.warm.worktrees 0");
    f.add("C --to al");
    f.work("touch $OACP_TASK");
    assert_eq!(f.ok(idle), "0");
}

#[test]
fn a_restored_record_takes_no_tree_that_has_passed_to_another_task() {
    let f = Fleet::with(&[]);
    let first = f.add("A --to al");
    f.work("touch a");
    f.ok("cp -r $A/../tasks/open ../before");
    let second = f.add("B --to al");
    f.work("touch b notes; echo NEEDS A PERSON: Which");
    f.ok(&format!("cp ../before/* $A/../tasks/open; oacp merge {first}; test -e a"));
    f.ok(&format!("test -e {}/b", f.show(&second)["worktree"].as_str().unwrap()));
}
