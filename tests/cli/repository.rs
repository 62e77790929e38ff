//! The worker in a repository as people keep it: signed, with submodules and filters, in a subfolder, and with an upstream.

use serde_json::json;

use crate::{fleet::Fleet, world::World};

const REVIEWS: &str = "test $OACP_AGENT = al || exec oacp review approve $OACP_TASK";

/// With the bare repository `../origin.git` as its upstream, and a second clone in `../other`.
fn with_upstream(settings: &[(&str, &str)]) -> Fleet {
    let f = Fleet::with(settings);
    f.ok("git clone -q --bare . ../origin.git && git remote add origin ../origin.git && git fetch -q && git branch -qu origin/main &&
        git clone -q ../origin.git ../other");
    f
}

fn push_from_other(f: &Fleet, name: &str) {
    f.ok(&format!("cd ../other && echo theirs > {name} && git add . && git commit -qm Theirs && git push -q"));
}

#[test]
fn all_that_lands_is_signed_and_no_run_sees_the_key() {
    for style in ["merge", "squash"] {
        let f = Fleet::with(&[("reviewer", "bo"), ("merge_style", style)]);
        // It stands in for gpg, and refuses to sign for a run.
        f.write(f.repo("../sign"), "#!/bin/sh\ntest -z \"$OACP_SLOT\" || exit 1\ncat > /dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\nprintf -- '-----BEGIN PGP SIGNATURE-----\\nours\\n-----END PGP SIGNATURE-----\\n'\n");
        f.ok("chmod +x ../sign && git config gpg.program $ROOT/sign && git config commit.gpgsign true");
        f.add("One --to al");
        f.add("Two --to al");
        f.work(&format!("{REVIEWS}; touch $OACP_TASK; git add .; git commit -qm Mine; touch $OACP_TASK.more"));
        f.ok("oacp merge --all");
        let count = f.ok("git rev-list --count --min-parents=1 main");
        assert_eq!(count, if style == "merge" { "5" } else { "2" });
        assert_eq!(f.ok("git rev-list --header main | grep -ac '^ ours'"), count);
    }
}

#[test]
fn nothing_is_merged_that_cannot_be_signed() {
    let f = Fleet::with(&[("merge", "auto")]);
    f.ok("git config gpg.program false && git config commit.gpgsign true");
    let id = f.add("Fix --to al");
    f.work("touch a");
    assert_eq!((f.state(&id), f.ok("git rev-list --count main")), ("done".into(), "1".into()));
    f.run("oacp pending").says("no commit can be signed");
}

#[test]
fn a_worktree_has_the_checkouts_submodules_whatever_git_is_set_to() {
    let f = Fleet::with(&[("merge", "auto"), ("check", "grep -q shared lib/inner/deep.txt")]);
    f.ok("git config --global protocol.file.allow always &&
        git init -q ../inner && (cd ../inner && echo shared > deep.txt && git add . && git commit -qm Deep) &&
        git init -q ../lib && (cd ../lib && git submodule -q add ../inner inner && git commit -qm Inner)");
    f.commit("git submodule -q add ../lib lib && git submodule -q update --init --recursive");
    f.ok("git config --global submodule.recurse true && git config --global color.ui always &&
        git config --global log.showSignature true && git config --global diff.noprefix true &&
        git config --global status.showUntrackedFiles no && git branch oacp");
    let id = f.add("Fix --to al");
    f.work("cp lib/inner/deep.txt copy").says("merged");
    assert_eq!((f.ok("git show main:copy"), f.show(&id)["files"].clone()), ("shared".into(), json!(["copy"])));
    assert_eq!(f.ok("git worktree list | grep -c ."), "1");
}

#[test]
fn a_file_that_a_filter_encrypts_is_never_committed_as_plain_text() {
    let f = Fleet::with(&[("merge", "auto"), ("attempts", "1")]);
    f.ok("git config filter.crypt.clean 'tr a-z n-za-m' && git config filter.crypt.smudge 'tr a-z n-za-m' && git config filter.crypt.required true");
    f.commit("echo '*.hidden filter=crypt' > .gitattributes && echo plain > a.hidden");
    let (good, bad) = (f.add("Good --to al"), f.add("Bad --to bo"));
    f.work("test $OACP_AGENT = al && touch other || echo plain > b.hidden");
    assert_eq!((f.show(&good)["merged"].clone(), f.state(&bad)), (json!(true), "failed".into()));
    f.run("git log --all -p --no-textconv").says("+cynva").omits("+plain");
}

#[test]
fn line_ends_that_git_would_now_store_otherwise_are_no_work() {
    let f = Fleet::with(&[("merge", "auto")]);
    f.commit("printf 'a\\r\\n' > old.txt");
    f.ok("echo '*.txt text' > .gitattributes && git add .gitattributes && git commit -qm Rule && git stash -q");
    let id = f.add("Fix --to al --profile files=1");
    f.work("touch old.txt new; git add -A; git commit -qm Mine");
    assert_eq!((f.state(&id), f.show(&id)["files"].clone()), ("done".into(), json!(["new"])));
}

#[test]
fn a_project_in_a_subfolder_is_prepared_worked_and_checked_there() {
    let f = Fleet::with(&[]);
    f.commit("mkdir -p apps/web && echo 'test -e prepared' > apps/web/test.sh && echo prepared > .gitignore");
    let id =
        f.ok("export OACP_PROJECT=web && oacp init web --agents lead,al --repo apps/web --unattended > /dev/null &&
        for setting in 'check=sh test.sh' 'prepare=touch prepared' merge=auto; do
            oacp config set project.${setting%=*} \"${setting#*=}\" > /dev/null
        done && oacp task add Fix --to al --from lead --json | grep -o 'msg-[^\"]*'");
    f.run("oacp work --project web --agent al --until-idle --exec '(cd .. && oacp check) && touch here'")
        .says("merged");
    assert_eq!(f.json(&format!("oacp task show {id} --project web --json"))["files"], json!(["apps/web/here"]));
}

#[test]
fn work_starts_from_the_upstream_and_is_merged_onto_it() {
    let f = with_upstream(&[("merge", "auto")]);
    push_from_other(&f, "new");
    f.add("Fix --to al");
    f.work("cp new copy").says("merged");
    assert_eq!(f.ok("cat copy; git status --short --branch"), "theirs\n## main...origin/main [ahead 1]");
}

#[test]
fn an_upstream_that_is_out_of_reach_or_has_diverged_stops_nothing() {
    let f = with_upstream(&[("merge", "auto")]);
    push_from_other(&f, "new");
    f.ok("mv ../origin.git ../away");
    f.add("One --to al");
    f.work("touch $OACP_TASK").says("cannot be fetched").says("merged");
    f.ok("mv ../away ../origin.git");
    f.add("Two --to al");
    f.work("touch $OACP_TASK").says("merged");
    f.run("oacp pending").says("main and origin/main have diverged");
    f.run("git merge -q --no-edit origin/main && oacp pending").says("Nothing waits");
}

#[test]
fn a_squash_on_the_upstream_counts_as_a_merge() {
    let f = with_upstream(&[]);
    let id = f.add("Fix --to al");
    f.work("echo fixed > a");
    let branch = f.show(&id)["branch"].as_str().unwrap().to_owned();
    f.ok(&format!("cd ../other && git pull -q --squash ../repo {branch} && git commit -qm 'Fix (#1)' && git push -q"));
    f.work("false");
    assert_eq!((f.show(&id)["merged"].clone(), f.ok("git worktree list | grep -c .")), (json!(true), "1".into()));
}

#[test]
fn each_worktree_keeps_a_slot_of_its_own_from_prepare_to_teardown() {
    let note =
        |what| format!("echo {what} $OACP_SLOT $OACP_PORT $OACP_REPO >> $ROOT/$OACP_TASK.$(basename $PWD | cut -c1-3)");
    let f = Fleet::with(&[("prepare", &note("prepare")), ("check", &note("check")), ("teardown", &note("teardown"))]);
    let ids = [f.add("One --to al"), f.add("Two --to bo")];
    f.work(&format!("{}; touch $OACP_TASK", note("run")));
    f.ok("oacp merge --all");
    let mut slots = Vec::new();
    for (id, tree, steps) in [
        (&ids[0], "slo", "prepare run check teardown"),
        (&ids[1], "slo", "prepare run check teardown"),
        (&ids[1], "mer", "prepare check teardown"),
    ] {
        assert_eq!(f.ok(&format!("cut -d' ' -f1 ../{id}.{tree} | xargs")), steps);
        let given = f.ok(&format!("cut -d' ' -f2- ../{id}.{tree} | uniq"));
        let slot: u16 = given.split(' ').next().unwrap().parse().unwrap();
        assert_eq!(given, format!("{slot} {} {}", 21000 + 10 * slot, f.ok("pwd")));
        slots.push(slot);
    }
    assert!(slots[0] != slots[1] && !slots[..2].contains(&slots[2]), "{slots:?}");
}

#[test]
fn the_manual_s_way_to_bring_in_an_ignored_file_works() {
    let f = Fleet::in_world(World::empty(), &[("merge", "auto")]);
    f.commit("echo .env > .gitignore && echo COLOUR=blue > .env");
    let page = include_str!("../../docs/repository.md");
    f.ok(page
        .split("```sh\n")
        .filter_map(|rest| rest.split("```").next())
        .filter(|block| block.contains(".env"))
        .last()
        .unwrap());
    f.add("Fix --to al");
    f.ok("oacp work --agent al --until-idle --exec 'cut -d= -f2 .env > colour; git add -f .'");
    assert_eq!(f.ok("git show main:colour; git ls-tree --name-only main | xargs"), "blue\n.gitignore base.txt colour");
}
