use std::fs;

use crate::world::World;

/// `by AGENT …` runs oacp as that agent, and `call TOOL KEY VALUE` prints the hook's decision for claude.
const TOOLS: &str = r#"export OACP_PROJECT=demo; by() { OACP_AGENT=$1 oacp "${@:2}"; }
call() { printf '{"cwd":"%s","tool_name":"%s","tool_input":{"%s":"%s"}}' "$PWD" "$1" "$2" "$3" | oacp envelope hook | sed 's/.*"permissionDecision":"\([a-z]*\)".*/\1/'; };"#;

/// A repository of two files, in which codex has claimed `src/a.rs`.
fn claimed() -> World {
    let world = World::empty();
    world.ok(
        "git init -qb main && mkdir src && echo a > src/a.rs && echo b > src/b.rs && git add . && git commit -qm one",
    );
    world.ok("oacp init demo --repo $PWD && oacp claim add src/a.rs --intent Refactor --project demo --agent codex");
    world
}

fn run(world: &World, script: &str) -> crate::world::Ran {
    world.run(&format!("{TOOLS} {script}"))
}

fn holders(world: &World) -> Vec<String> {
    let listing = world.json("oacp claim list --project demo --json");
    listing["claims"].as_array().unwrap().iter().map(|claim| claim["agent"].as_str().unwrap().into()).collect()
}

#[test]
fn every_spelling_of_a_claimed_file_conflicts() {
    let world = claimed();
    world.ok("ln -s src link && git worktree add -q ../linked && git worktree add -q trees/inner");
    for scope in [
        "src",
        "./src/../src/a.rs",
        "link/a.rs",
        "repo:tree:.",
        "external:file:$PWD/src/a.rs",
        "external:tree:$ROOT",
        "../linked/src/a.rs",
        "trees/inner/src/",
    ] {
        run(&world, &format!("by claude claim add src/b.rs {scope} --intent Fix"))
            .exits(3)
            .says("by codex until 2")
            .says("Refactor");
    }
    run(&world, "cd ../linked/src && by claude claim check a.rs").exits(3).says("codex");
    assert_eq!(holders(&world), ["codex"], "a refused claim holds none of its scopes");
    run(&world, "by claude claim add src/a.rs.bak src/b.rs contract:src --intent Fix").exits(0);
    run(&world, "by codex claim check src/a.rs").exits(0);
}

#[test]
fn a_scope_that_is_not_one_is_named() {
    let world = claimed();
    for scope in
        ["''", "repo:dir:src", "repo:file:../x", "repo:file:/etc", "external:file:x", "contract:", "'src/*.rs'"]
    {
        run(&world, &format!("by claude claim add {scope} --intent Fix")).exits(2).says("is not a scope");
    }
}

#[test]
fn only_its_holder_renews_or_releases_a_claim_unless_that_is_forced_and_recorded() {
    let world = claimed();
    run(&world, "by claude claim renew claim-").exits(3);
    run(&world, "by claude claim release claim-").exits(3).says("--force");
    run(&world, "by claude claim release claim- --force").exits(2);
    let longer = run(&world, "by codex claim renew claim- --ttl 3d --json").exits(0).json();
    assert_eq!(run(&world, "by codex claim renew claim- --json").json(), longer);
    run(&world, "by claude claim release claim- --force --reason 'It crashed'").exits(0);
    let record = world.json("cat $A/../logs/forced_releases/*");
    assert_eq!(
        (&record["released_by"], &record["reason"], &record["claim"]),
        (&"claude".into(), &"It crashed".into(), &longer)
    );
    assert!(holders(&world).is_empty());
}

#[test]
fn an_expired_claim_blocks_nobody_and_cannot_be_renewed() {
    let world = claimed();
    let id = run(&world, "by codex claim renew claim- --ttl 1s --json").json()["id"].clone();
    run(&world, "sleep 2.1; call Edit file_path src/a.rs").exits(0).omits("deny");
    run(&world, "by claude claim add src --intent Fix").exits(0);
    run(&world, &format!("by codex claim renew {id}")).exits(3).says("expired");
}

#[test]
fn overlapping_claims_are_never_held_together() {
    let world = claimed();
    // While it holds a claim, each process owns a folder that only one can make.
    let script = r#"for n in 1 2 3 4 5 6; do oacp agent add demo a$n; done > /dev/null
        work() { for round in $(seq 15); do
            id=$(by $1 claim add $2 --intent Race 2> /dev/null | cut -d' ' -f2) || continue
            mkdir $ROOT/held && echo won && sleep 0.01 && rmdir $ROOT/held || echo together
            by $1 claim release $id > /dev/null || echo lost
        done; }
        work a1 docs/ & work a2 docs/x/ & work a3 docs/x/y.md & work a4 repo:tree:docs & work a5 repo:file:docs/x/y.md & work a6 ./docs/x & wait"#;
    run(&world, script).exits(0).says("won").omits("together").omits("lost");
    assert_eq!(holders(&world), ["codex"]);
}

#[test]
fn done_and_release_free_the_task_s_claims_and_no_others() {
    let world = claimed();
    run(&world, "by codex config set autonomy.default_mode auto_review").exits(0);
    run(&world, "by claude send --to codex --type task_request --subject T --body B --profile minutes=5,files=1")
        .exits(0);
    for ending in ["release", "done"] {
        run(&world, "by codex take && by codex claim add src/b.rs --intent Fix --task msg-").exits(0);
        assert_eq!(world.json("oacp status --project demo --json")["claims"].as_array().unwrap().len(), 2);
        run(&world, &format!("by codex {ending} msg-")).exits(0);
        run(&world, "oacp status").says("src/a.rs").omits("src/b.rs");
    }
}

#[test]
fn the_hook_guards_claims_with_and_without_an_envelope() {
    let world = claimed();
    world.ok("git branch src");
    let check = || {
        for (command, decision) in [
            ("echo x >> src/a.rs", "deny"),
            ("cd src && sed -i s/a/b/ a.rs", "deny"),
            ("mv src old", "deny"),
            ("rm src/*.rs", "deny"),
            ("git checkout -- src/a.rs", "deny"),
            ("git restore .", "deny"),
            ("perl -pi -e s/a/b/ src/a.rs", "ask"),
            ("touch src/$NAME", "ask"),
            ("git stash push src/a.rs", "deny"),
            ("git stash -- src/a.rs", "deny"),
            ("rm -r src; fi", "ask"),
            ("git rm \\\"*.rs\\\"", "ask"),
            ("find src -name \\\"*.rs\\\" -delete", "ask"),
            ("find . -exec sed -i s/a/b/ {} +", "ask"),
            ("grep -rl a src | xargs sed -i s/a/b/", "ask"),
            ("perl -pi -e s/a/b/ src/*.rs", "ask"),
            ("rsync -a ../other/ src/", "ask"),
            ("cp lib/*.rs src/", "ask"),
            ("gzip src/a.rs", "ask"),
            ("git checkout src", ""),
            ("cat src/a.rs > /dev/null", ""),
            ("git checkout main", ""),
            ("cp src/a.rs src/b.rs", ""),
        ] {
            assert_eq!(run(&world, &format!("call Bash command '{command}'")).out.trim(), decision, "{command}");
        }
        assert_eq!(run(&world, "call Write file_path $PWD/src/a.rs").out.trim(), "deny");
    };
    check();
    assert_eq!(run(&world, "call Bash command 'git restore *.rs'").out.trim(), "ask");
    for command in [
        "rm *.log src/*.bak",
        "python3 -c 1",
        "touch docs/$NAME",
        "find . -name \\\"*.pyc\\\" -delete",
        "ls | xargs rustfmt --check",
        "cp lib/*.md src/",
        "gzip *.rs",
        "find src -exec cp {} /var/tmp/ +",
        "find -L /var/tmp/x -delete",
    ] {
        assert_eq!(run(&world, &format!("call Bash command '{command}'")).out, "", "{command}");
    }
    assert_eq!(run(&world, "export OACP_AGENT=codex; call Edit file_path src/a.rs").out, "");
    run(&world, "by codex send --to claude --type task_request --subject T --body B --profile minutes=5,files=1")
        .exits(0);
    world.ok("oacp envelope compile $A/claude/inbox/*.yaml");
    check();
    assert_eq!(run(&world, "call Bash command 'oacp claim add src/b.rs --intent Fix'").out, "");
}

#[test]
fn the_hook_knows_its_agent_by_the_tree_in_which_the_session_began() {
    let world = claimed();
    run(&world, "oacp setup claude && git worktree add -q trees/second && cd trees/second && oacp setup claude --agent reviewer").exits(0);
    run(&world, "by claude claim add one --intent Fix && by reviewer claim add two --intent Fix && by codex claim add trees --intent Fix").exits(0);
    let both = "echo $(call Edit file_path $TREE/one) / $(call Edit file_path $TREE/two)";
    for (place, answers) in [
        ("TREE=$PWD", "/ deny"),
        ("cd trees/second; TREE=$PWD", "deny /"),
        ("TREE=$PWD; export CLAUDE_PROJECT_DIR=$PWD; unset OACP_PROJECT; cd /", "/ deny"),
    ] {
        assert_eq!(run(&world, &format!("{place}; {both}")).out.trim(), answers, "{place}");
    }
    run(&world, "cd trees/second && oacp setup claude --announce").says("as 'reviewer'");
    run(&world, "oacp doctor").says("of claude are enforced").says("of reviewer are enforced");
    run(&world, "cd trees/second && CLAUDECODE=1 oacp claim add three --intent Fix").exits(0).says("for reviewer");
}

#[test]
fn a_repository_that_has_moved_still_has_one_name_for_each_file() {
    let world = claimed();
    let moved = "cp -R . ../moved; OLD=$PWD; cd ../moved; mv $OLD $OLD.gone;";
    let script =
        "oacp setup claude; by codex claim add repo:file:src/b.rs --intent Fix; by claude claim check src/b.rs";
    run(&world, &format!("{moved} {script}")).exits(3).says("change repo_path");
}

#[test]
fn a_kept_hook_has_its_name_and_its_neighbours() {
    let world = claimed();
    world.write(world.repo("dispatch"), "#!/bin/sh\ncat \"$(dirname \"$0\")/$(basename \"$0\").txt\"; exit 1\n");
    world.ok("chmod +x dispatch; cd .git/hooks; ln -s ../../dispatch pre-commit; echo lint failed > pre-commit.txt");
    for step in ["install", "remove"] {
        run(&world, &format!("oacp claim guard {step}; git commit -qm two --allow-empty")).exits(1).says("lint failed");
    }
    world.ok("test -L .git/hooks/pre-commit && test ! -e .git/hooks.before-oacp");
}

#[test]
fn a_guard_whose_project_is_gone_says_how_to_remove_it() {
    let world = claimed();
    run(&world, "oacp claim guard install; rm -r $OACP_HOME; git commit -qm two --allow-empty")
        .exits(1)
        .says("claim guard remove");
    run(&world, "oacp claim guard remove && git commit -qm two --allow-empty").exits(0);
}

#[test]
fn the_guard_sees_edits_renames_and_deletions_in_any_worktree() {
    let world = claimed();
    run(&world, "oacp claim guard install && git worktree add -q ../linked").exits(0);
    for change in ["echo x > src/a.rs", "git mv src/a.rs moved.rs", "rm src/a.rs", "cd ../linked; rm src/a.rs"] {
        world
            .run(&format!("git reset -q --hard; {change}; OACP_AGENT=claude git commit -qam two"))
            .exits(1)
            .says("claimed by codex");
    }
    world.run("echo x > src/a.rs; git commit -qam two").exits(1).says("set OACP_AGENT");
    world.ok(
        "echo x > src/b.rs; OACP_AGENT=claude git commit -qm two src/b.rs && OACP_AGENT=codex git commit -qam three",
    );
    world.ok("cd ../linked; export OACP_AGENT=claude; git reset -q --hard; git merge -q --no-ff --no-commit main && git commit -qm merged");
}

#[test]
fn claims_that_cannot_be_read_block_with_an_explanation() {
    let world = claimed();
    run(&world, "oacp claim guard install; echo '{' > $A/../state/claims.json").exits(0);
    world.run("echo x > src/b.rs; git commit -qam two").exits(1).says("the claims cannot be read").says("claims.json");
    run(&world, "call Edit file_path src/b.rs").says("ask");
    assert_eq!(run(&world, "call Bash command ls").out, "");
    run(&world, "oacp doctor").exits(1).says("the claims cannot be read");
    run(&world, "oacp status").exits(0).says("the claims cannot be read");
}

#[test]
fn the_guard_keeps_an_existing_hook_and_gives_it_back() {
    for hook in ["#!/usr/bin/env bash\necho ran $(basename $0); exit $FAIL", "echo ran pre-commit; exit $FAIL"] {
        let world = claimed();
        world.write(world.repo(".git/hooks/pre-commit"), hook);
        run(&world, "chmod +x .git/hooks/pre-commit; oacp claim guard install && oacp claim guard install").exits(0);
        world.run("echo x > src/b.rs; FAIL=1 git commit -qam two").exits(1).says("ran pre-commit\n");
        world.ok("FAIL=0 git commit -qam two");
        world.run("echo x > src/a.rs; FAIL=0 git commit -qam three").exits(1).says("claimed by codex");
        run(&world, "oacp claim guard remove && FAIL=0 git commit -qam three").exits(0).says("ran");
        assert_eq!(fs::read_to_string(world.repo(".git/hooks/pre-commit")).unwrap(), hook);
    }
}

#[test]
fn the_guard_never_writes_into_hooks_that_other_repositories_share() {
    let world = claimed();
    world.ok("mkdir ~/hooks && git config --global core.hooksPath ~/hooks");
    run(&world, "oacp claim guard install").exits(3).says("core.hooksPath");
    assert_eq!(world.ok("ls ~/hooks"), "");
    run(&world, "git config core.hooksPath $PWD/.git/hooks && oacp claim guard install && oacp claim guard remove")
        .exits(0);
    assert!(!world.repo(".git/hooks/pre-commit").exists());
}

#[test]
fn the_guard_outlasts_a_hook_manager_and_still_runs_its_hooks() {
    let world = claimed();
    let generate = "mkdir -p .husky/_ && echo '*' > .husky/_/.gitignore && git config core.hooksPath .husky/_ &&
        printf '#!/bin/sh\necho linted >&2\n' > .husky/_/pre-commit && chmod +x .husky/_/pre-commit";
    run(&world, &format!("{generate} && oacp claim guard install && {generate}")).exits(0);
    run(&world, "git commit -q --allow-empty -m Empty && git status --short").exits(0).says("linted").omits("husky");
    let commit = "echo x > held && git add held && OACP_AGENT=cursor git commit -qm Held";
    run(
        &world,
        &format!("by codex claim add held --intent Mine && git worktree add -q ../two && cd ../two && {commit}"),
    )
    .exits(1)
    .says("claimed by codex");
    assert!(run(&world, "oacp claim guard remove && git config core.hooksPath").out.ends_with(".husky/_\n"));
}
