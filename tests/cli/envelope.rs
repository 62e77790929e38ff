use crate::world::World;

/// `call SESSION TOOL KEY VALUE` prints the hook's answer.
const CALL: &str = r#"call() { printf '{"session_id":"%s","cwd":"%s","tool_name":"%s","tool_input":{"%s":"%s"}}' "$1" "$PWD" "$2" "$3" "$4" | oacp envelope hook; };"#;

/// Claude is set up in the repository, and has a task of three files in its inbox.
fn tasked() -> World {
    let world = World::new();
    world.ok("git init -q && oacp setup claude --project demo");
    world.ok("oacp send demo --from codex --to claude --type task_request --subject Fix --body Text --profile minutes=9,files=3");
    world
}

#[test]
fn the_hook_objects_only_while_an_envelope_is_active() {
    let world = tasked();
    let push = format!("{CALL} call s Bash command 'timeout 60 git push'");
    assert_eq!(world.ok(&push), "");
    world.ok("oacp envelope compile $A/claude/inbox/*.yaml");
    assert_eq!(world.json(&push)["hookSpecificOutput"]["permissionDecision"], "deny");
    assert_eq!(world.ok(&format!("{CALL} call s Bash command 'git status 2>&1'")), "");
    world.ok("oacp envelope clear --project demo");
    assert_eq!(world.ok(&push), "");
}

#[test]
fn parallel_calls_cannot_overspend_the_file_budget() {
    let world = tasked();
    world.ok("oacp envelope compile $A/claude/inbox/*.yaml");
    world
        .ok(&format!("{CALL} for n in $(seq 12); do call s Write file_path $PWD/f$n.rs > $ROOT/answer$n & done; wait"));
    assert_eq!(world.ok("grep -l 'files_touched expected 3' $ROOT/answer* | wc -l").trim(), "9");
    let envelope = world.json("oacp envelope show --project demo");
    assert_eq!(envelope["counters"]["files_touched"].as_array().unwrap().len(), 3);
}

#[test]
fn an_envelope_that_cannot_be_read_asks() {
    let world = tasked();
    world.write(world.agents("claude/state/active_envelope.json"), "{");
    let answer = world.json(&format!("{CALL} call s Bash command ls"));
    assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "ask");
}
