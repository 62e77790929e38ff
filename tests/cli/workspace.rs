use crate::world::World;

#[test]
fn the_marker_names_the_home_and_project_even_from_a_linked_worktree() {
    let w = World::new();
    w.ok("git init -q && git commit -q --allow-empty -m one && git worktree add -q ../linked && ln -s $OACP_HOME/projects/demo/workspace.json .oacp");
    w.ok("oacp agent add ada --runtime gemini");
    let sent = w.json("mkdir ../linked/src && cd ../linked/src && env -u OACP_HOME GEMINI_CLI=1 oacp send --to codex --type question --subject s --body b --json");
    assert_eq!(sent["from"], "ada");
    assert_eq!(w.json("OACP_AGENT=codex oacp inbox --json")["agents"][0]["message_count"], 1);
}

#[test]
fn a_command_that_cannot_infer_says_what_to_pass() {
    let w = World::new();
    w.run("oacp inbox --agent codex").exits(2).says("OACP_PROJECT");
    w.run("OACP_PROJECT=demo oacp inbox").exits(2).says("OACP_AGENT");
}

#[test]
fn of_racing_inits_one_wins() {
    let w = World::empty();
    assert_eq!(w.ok("for n in 1 2 3 4; do (oacp init demo >/dev/null 2>&1; echo $?) & done | sort"), "0\n3\n3\n3");
}

#[test]
fn a_dry_run_lists_what_the_real_run_creates() {
    let w = World::empty();
    let init = "mkdir -p docs && oacp init demo --repo . --link docs:manual";
    let plan = w.json(&format!("{init} --dry-run --json && test ! -e $OACP_HOME"));
    let planned: Vec<_> =
        plan["actions"].as_array().unwrap().iter().map(|action| action["path"].as_str().unwrap()).collect();
    w.ok(init);
    assert!(planned.iter().all(|path| std::path::Path::new(path).exists()));
    assert!(w.ok("find $OACP_HOME ! -type d").lines().all(|file| planned.contains(&file)));
    w.run("oacp init other --repo . --link docs:../../out").exits(1).says("inside artifacts/");
}

#[test]
fn joining_a_project_keeps_a_hand_written_profile() {
    let w = World::empty();
    w.ok("mkdir -p $OACP_HOME/agents/codex && printf '# mine\\nname: codex\\nruntime: human\\n' > $OACP_HOME/agents/codex/profile.yaml && oacp init demo");
    assert_eq!(
        w.ok("cat $OACP_HOME/agents/codex/profile.yaml"),
        "# mine\nname: codex\nruntime: human\nmodel: codex\nprojects:\n- demo"
    );
}
