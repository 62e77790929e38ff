//! Whatever a run or a person does with git, no work is lost, none is merged that should not be, and a jam is told.

use serde_json::json;

use crate::fleet::{Fleet, WAITS};

#[test]
fn a_task_whose_work_record_is_gone_goes_on_with_the_work_in_its_tree_and_on_its_branch() {
    for (also, files) in [("true", json!(["half", "loose", "whole"])), ("rm -r $tree", json!(["half", "whole"]))] {
        let f = Fleet::with(&[]);
        let id = f.add("Fix --to al");
        f.work("touch half; exit 75");
        f.ok(&format!("tree={}; touch $tree/loose; rm $A/../tasks/open/{id}.json; {also}", f.show(&id)["worktree"]));
        f.work("touch whole");
        assert_eq!((f.state(&id), f.show(&id)["files"].clone()), ("done".into(), files));
    }
}

/// With `$ROOT/bin` first on the PATH, each call of git runs `first` before it.
pub fn wrap_git(f: &Fleet, first: &str) {
    f.write(f.repo("../bin/git"), format!("#!/bin/sh\nPATH=${{PATH#*:}}; {first}; exec git \"$@\"\n"));
    f.ok("chmod +x ../bin/git");
}

#[test]
fn a_lock_that_a_killed_git_has_left_in_a_worktree_does_not_stop_the_commit() {
    let f = Fleet::unconfined(&[("merge", "auto")]);
    f.add("Fix --to al");
    f.work("touch fixed $OACP_REPO/.git/worktrees/slot-al-1/index.lock");
    f.ok("test -e fixed");
}

#[test]
fn a_prepared_file_that_a_person_has_staged_is_in_no_commit() {
    let f = Fleet::unconfined(&[("merge", "auto"), ("prepare", "echo private > local.cfg")]);
    f.add("Fix --to al");
    wrap_git(&f, r#"case "$*" in *"oacp: from a run"*) echo "$*" >> $ROOT/moves; esac"#);
    let run = "touch fixed; git --git-dir=$OACP_REPO/.git/worktrees/slot-al-1 add local.cfg";
    f.ok(&format!("PATH=$ROOT/bin:$PATH oacp work --agent al --until-idle --exec '{run}'"));
    assert_eq!(f.ok("git ls-files | xargs; grep -c . $ROOT/moves"), "base.txt fixed\n1");
}

#[test]
fn a_commit_that_a_person_makes_during_the_workers_keeps_its_index() {
    let f = Fleet::with(&[]);
    f.add("Fix --to al");
    let tree = "$OACP_HOME/worktrees/demo/slot-al-1";
    let by_hand = format!("(cd {tree}; touch mine; git add mine; git commit -qm Mine) < /dev/null");
    wrap_git(&f, &format!(r#"case "$*" in *unpack-objects*) {by_hand}; esac"#));
    f.run("PATH=$ROOT/bin:$PATH oacp work --agent al --until-idle --exec 'touch fixed'").says("cannot go on");
    assert_eq!(f.ok(&format!("cd {tree}; git log -1 --format=%s; git status --porcelain")), "Mine\n?? fixed");
}

#[test]
fn a_halt_ends_a_git_that_is_asked_about_a_new_commit_and_the_task_goes_on_later() {
    let f = Fleet::with(&[("merge", "auto")]);
    let id = f.add("Fix --to al");
    wrap_git(&f, r#"case "$*" in *diff-tree*-G*) touch $ROOT/asked; sleep 600; esac"#);
    f.ok(&format!(
        "{WAITS} PATH=$ROOT/bin:$PATH oacp work --agent al --until-idle --exec 'touch fixed' > /dev/null &
        soon 'test -e $ROOT/asked' && oacp halt && wait"
    ));
    assert_ne!(f.state(&id), "done");
    f.ok("oacp halt --lift");
    f.work("true");
    f.ok("test -e fixed");
}

#[test]
fn a_worktree_that_git_fails_to_list_is_removed_later() {
    let f = Fleet::with(&[("reviewer", "bo"), ("merge", "auto")]);
    let id = f.add("Fix --to al");
    wrap_git(&f, r#"case "$*" in *"ls-files -v --stage"*) exit 128; esac"#);
    let run = format!("if test $OACP_TASK = {id}; then touch fixed; else oacp review approve $OACP_TASK; fi");
    f.run(&format!("PATH=$ROOT/bin:$PATH oacp work --agent al,bo --until-idle --exec '{run}'"));
    assert_ne!(f.ok("git worktree list | grep -c ."), "1");
    f.work(&run);
    assert_eq!(f.ok("ls fixed; git worktree list | grep -c .; git branch | grep -c ."), "fixed\n1\n1");
}

#[test]
fn a_branch_that_git_fails_to_move_to_the_reviewed_commit_is_moved_later() {
    for name in ["refs/heads", "refs/oacp"] {
        let f = Fleet::with(&[("reviewer", "bo")]);
        let id = f.add("Fix --to al");
        wrap_git(&f, &format!(r#"case "$*" in *"name the reviewer {name}"*) exit 128; esac"#));
        let run = format!("if test $OACP_TASK = {id}; then touch fixed; else oacp review approve $OACP_TASK; fi");
        f.run(&format!("PATH=$ROOT/bin:$PATH oacp work --agent al,bo --until-idle --exec '{run}'"))
            .says("is not concluded");
        f.work(&run);
        let named = "git for-each-ref --format='%(trailers:key=Reviewed-by)' refs/heads/oacp refs/oacp | grep -c bo";
        assert_eq!(f.ok(named), "2");
        f.ok("oacp merge --all");
        assert_eq!(f.ok("ls fixed; git worktree list | grep -c .; git for-each-ref | grep -c ."), "fixed\n1\n1");
    }
}

#[test]
fn tidying_keeps_a_cancelled_tasks_work_whenever_that_is_committed_and_whichever_git_call_fails() {
    let f = Fleet::with(&[]);
    let id = f.add("Fix --to al");
    f.work("echo 'NEEDS A PERSON: Why?'");
    let (tree, branch) = (f.show(&id)["worktree"].clone(), f.show(&id)["branch"].clone());
    f.ok(&format!("touch {tree}/half; oacp task cancel {id}"));
    wrap_git(&f, r#"echo "$*" >> $ROOT/calls; [ $(grep -c . $ROOT/calls) = $NTH ] && eval "$FAULT""#);
    let tidy = |nth: usize, fault: &str| {
        f.ok(&format!(
            "rm -f ../calls; NTH={nth} FAULT='{fault}' PATH=$ROOT/bin:$PATH oacp merge --all >&2; grep -c . ../calls"
        ))
    };
    let commit = format!("(unset GIT_DIR GIT_WORK_TREE; git -C {tree} add half && git -C {tree} commit -qm Half)");
    for nth in 1..=tidy(0, "").parse().unwrap() {
        tidy(nth, &commit);
        f.ok(&format!("git cat-file -e {branch}:half && git -C {tree} reset -q main"));
    }
    f.ok(&commit);
    for nth in 1..=tidy(0, "").parse().unwrap() {
        tidy(nth, "exit 128");
        f.ok(&format!("git cat-file -e {branch}:half && test -e {tree}/half"));
    }
}

#[test]
fn a_merge_replaces_nothing_that_git_ignores_in_the_checkout() {
    for (mine, theirs) in [("data/db", "ln -s elsewhere data"), ("out", "mkdir out; touch out/new; git add -f out")] {
        let f = Fleet::with(&[("merge", "auto")]);
        f.ok("printf 'data/\\n/out\\n' > .gitignore && git add . && git commit -qm Ignore");
        f.write(f.repo(mine), "mine");
        f.add("Fix --to al");
        f.work(theirs).says(&format!("{mine} would be overwritten"));
        assert_eq!(f.ok(&format!("cat {mine}")), "mine");
    }
}

#[test]
fn a_merge_may_turn_a_tracked_file_into_a_folder_and_back() {
    let f = Fleet::with(&[("merge", "auto")]);
    f.add("There --to al");
    f.work("rm base.txt; mkdir base.txt; touch base.txt/new");
    f.ok("test -e base.txt/new");
    f.add("Back --to al");
    f.work("rm -r base.txt; echo back > base.txt");
    assert_eq!(f.ok("cat base.txt; git status --porcelain"), "back");
}

#[test]
fn nothing_is_merged_while_a_person_rebases_the_base() {
    let f = Fleet::with(&[]);
    f.add("Fix --to al");
    f.work("touch new");
    f.ok("git switch -qc up && echo up > base.txt && git commit -qam Up && git switch -q main &&
        echo mine > base.txt && git commit -qam Mine && ! git rebase up");
    f.run("oacp merge --all").exits(3).says("a rebase is under way");
    f.ok("git rebase --abort && oacp merge --all && test -e new");
}

#[test]
fn what_no_commit_can_carry_goes_back_to_the_run_and_is_kept() {
    let nested = "mkdir lib; (cd lib; git init -q; touch kept; git add .; git commit -qm Lib)";
    let diverged = "touch kept; echo al > base.txt; git add .; git commit -qm Al; (cd $ROOT/repo; echo me > base.txt; git commit -qam Me)";
    for (work, fault) in [
        (nested.into(), "repository of its own"),
        (format!("{nested}; git add .; git commit -qm Link"), "repository of its own"),
        (format!("{diverged}; git rebase $(git -C $ROOT/repo rev-parse main)"), "A rebase is under way"),
        (format!("{diverged}; git merge $(git -C $ROOT/repo rev-parse main)"), "conflict markers in base.txt"),
    ] {
        let f = Fleet::unconfined(&[("merge", "auto"), ("attempts", "1")]);
        let id = f.add("Fix --to al");
        f.work(&format!("{work}; true")).says(fault);
        f.ok(&format!(
            "oacp task cancel {id} && oacp merge --all && find {} -name kept | grep .",
            f.show(&id)["worktree"]
        ));
        assert_eq!((f.state(&id), f.ok("ls")), ("failed".into(), "base.txt".into()), "{work}");
    }
}

#[test]
fn a_submodule_moves_only_to_a_commit_that_its_remote_has() {
    let git = "git -c protocol.file.allow=always";
    for (work, merged) in [("git checkout -q HEAD~", true), ("git commit -qm Three --allow-empty", false)] {
        let f = Fleet::with(&[
            ("merge", "auto"),
            ("attempts", "1"),
            ("prepare", &format!("{git} submodule update --init")),
        ]);
        f.ok(&format!(
            "git init -q ../lib && for n in 1 2; do git -C ../lib commit -qm $n --allow-empty; done &&
            {git} submodule add -q $ROOT/lib lib && git commit -qm Lib"
        ));
        let id = f.add("Fix --to al");
        f.work(&format!("cd lib; {work}"));
        assert_eq!((f.show(&id)["merged"] == true, f.show(&id)["worktree"].is_null()), (merged, merged), "{work}");
    }
}

#[test]
fn a_commit_that_a_run_walked_away_from_keeps_its_tree() {
    let f = Fleet::with(&[]);
    let id = f.add("Fix --to al");
    f.work("git checkout -q --detach; touch new; git add .; git commit -qm New; git checkout -q -");
    assert!(f.show(&id)["worktree"].is_string());
    f.ok("git --git-dir $OACP_HOME/worktrees/demo/.runs/slot-al-1/git cat-file -e HEAD@{1}:new");
}

#[test]
fn a_failed_prepare_is_cured_in_the_tree_or_on_the_base() {
    for (place, files) in [("$tree", json!(["cure", "loose", "new"])), (".", json!(["new"]))] {
        let f = Fleet::with(&[("prepare", "touch made; test -e cure")]);
        let id = f.add("Fix --to al");
        f.work("touch new").says("project.prepare fails");
        let tree = f.show(&id)["worktree"].clone();
        f.ok(&format!("tree={tree}; cd {place} && touch cure && git add cure && git commit -qm Cure && touch loose && oacp approve {id}"));
        f.work("touch new");
        assert_eq!((f.state(&id), f.show(&id)["files"].clone()), ("done".into(), files));
    }
}

#[test]
fn work_that_its_author_takes_back_is_not_built_on() {
    let f = Fleet::with(&[("reviewer", "bo"), ("merge", "auto")]);
    let first = f.add("First --to al");
    f.add(&format!("Next --to al --after {first}"));
    f.work(&format!(
        "case $OACP_AGENT,$OACP_TASK,$(ls bad) in
        bo,*,bad) oacp review changes $OACP_TASK --finding 'P0 Remove it';; bo,*) oacp review approve $OACP_TASK;;
        al,{first},bad) git reset -q --hard HEAD~;; al,{first},) touch bad;; *) touch next;; esac"
    ));
    assert_eq!((f.show(&first)["commit"].clone(), f.ok("echo *")), (json!(null), "base.txt next".into()));
}

#[test]
fn work_that_is_given_up_is_not_merged_from_under_a_check_or_through_a_rebase() {
    let f = Fleet::unconfined(&[
        ("merge", "auto"),
        ("check", "case $PWD in */merging) env -u OACP_TASK oacp task cancel $(cat id);; esac"),
    ]);
    let first = f.add("First --to al");
    f.work("echo $OACP_TASK > id");
    let next = f.add(&format!("Next --to al --after {first}"));
    f.ok("oacp config set project.check true && git commit -qm Moved --allow-empty");
    f.work("git rebase -q main; touch next").says("which was given up");
    assert_eq!((f.state(&next), f.ok("ls")), ("done".into(), "base.txt".into()));
}

#[test]
fn one_merge_that_fails_waits_for_a_person_and_the_rest_go_on() {
    let f = Fleet::with(&[("check", "case $PWD in */merging) test ! -e 1 || $ROOT/tool;; esac")]);
    let ids = [f.add("First --to al"), f.add("Second --to bo")];
    f.work("test $OACP_AGENT = al && touch 1 || touch 2");
    f.ok("oacp config set project.merge auto");
    f.work("true").says("is missing or cannot be run").says(&format!("oacp merge {}", ids[0]));
    assert_eq!(ids.map(|id| f.show(&id)["merged"] == true), [false, true]);
}

/// Al's task, which conflicts with the base, and one after it.
fn in_conflict() -> (Fleet, [String; 2]) {
    let f = Fleet::with(&[]);
    let first = f.add("First --to al");
    let ids = [f.add(&format!("Next --to al --after {first}")), first];
    f.work(&format!("test $OACP_TASK = {} && touch next || {{ echo al > base.txt; touch first; }}", ids[0]));
    f.ok("echo me > base.txt && git commit -qam Me && oacp config set project.merge auto");
    (f, ids)
}

#[test]
fn work_merges_however_its_author_settles_a_conflict() {
    for mend in [
        "echo both > base.txt; git commit -qa --amend --no-edit",
        "echo me > base.txt; git commit -qa --amend --no-edit",
        "echo both > base.txt; git reset -q main",
    ] {
        let (f, ids) = in_conflict();
        f.work(mend);
        assert_eq!(
            (ids.map(|id| f.show(&id)["merged"] == true), f.ok("echo *")),
            ([true; 2], "base.txt first next".into()),
            "{mend}"
        );
    }
}

#[test]
fn a_mend_that_fails_or_is_cancelled_waits_for_a_person_and_its_retry_has_the_work() {
    let (f, ids) = in_conflict();
    f.work("false");
    let waiting = || f.json("oacp pending --json")["items"][0].clone();
    f.ok(&format!("oacp task cancel {}", waiting()["id"]));
    assert_eq!((&waiting()["id"], &waiting()["reason_codes"]), (&json!(ids[1]), &json!(["not_mended"])));
    f.ok(waiting()["next"].as_str().unwrap());
    f.work("echo both > base.txt");
    assert_eq!((waiting(), f.ok("echo *")), (json!(null), "base.txt first next".into()));
}

#[test]
fn what_a_person_changes_at_a_checkpoint_is_checked_and_merged() {
    let f = Fleet::with(&[("check", "test -e a"), ("merge", "auto")]);
    let id = f.add("Fix --to al --profile minutes=9,files=2");
    f.work("touch a b junk");
    let tree = f.show(&id)["worktree"].clone();
    f.ok(&format!("rm {tree}/a {tree}/junk && oacp approve {id}"));
    f.work("false");
    f.run("oacp pending").says("the check `test -e a` fails");
    f.ok(&format!("touch {tree}/a && oacp approve {id}"));
    f.work("false");
    assert_eq!(f.ok(&format!("test ! -e {tree} && echo *")), "a b base.txt");
}

#[test]
fn an_ignored_file_can_cure_a_failed_preparation() {
    let f = Fleet::with(&[("prepare", "touch made; cat settings")]);
    f.ok("echo settings > .gitignore && git add . && git commit -qm Ignore");
    let id = f.add("Fix --to al");
    f.work("false");
    f.ok(&format!("touch {}/settings newer && git add . && git commit -qm Newer", f.show(&id)["worktree"]));
    f.ok(&format!("oacp approve {id}"));
    f.work("test -e newer && touch a");
    assert_eq!((f.state(&id), f.show(&id)["files"].clone()), ("done".into(), json!(["a"])));
}

#[test]
fn a_home_that_is_restored_elsewhere_goes_on_with_a_begun_task() {
    for (also, files) in [("true", "base.txt half loose whole"), ("rm -r $OACP_HOME", "base.txt half whole")] {
        let f = Fleet::with(&[("merge", "auto")]);
        let id = f.add("Fix --to al");
        f.work("touch half; exit 75");
        f.ok(&format!("touch {}/loose && oacp backup create ../home.tar", f.show(&id)["worktree"]));
        f.ok(&format!("oacp backup restore ../home.tar --oacp-dir ../restored && {also}"));
        f.ok("OACP_HOME=$ROOT/restored oacp work --agent al --until-idle --exec 'touch whole'");
        assert_eq!(f.ok("echo *"), files);
    }
}

#[test]
fn the_worker_warns_where_nothing_names_the_base_branch() {
    let f = Fleet::with(&[]);
    f.ok("git branch -m dev");
    f.work("true").says("project.base_branch dev");
    f.ok("git branch -m trunk && git switch -qc experiment");
    f.work("true").omits("base_branch");
}

#[test]
fn a_merge_whose_check_a_halt_stops_names_the_halt() {
    let f = Fleet::with(&[("check", "test ! -e $ROOT/slow || sleep 60")]);
    let id = f.add("Fix --to al");
    f.work("touch a");
    f.run(&format!("touch b ../slow && git add . && git commit -qm More && oacp halt && oacp merge {id}"))
        .says("halt --lift");
    assert_eq!(f.show(&id)["merged"], false);
}
