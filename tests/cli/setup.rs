use serde_json::json;

use crate::world::World;

const SETUP: &str = "oacp setup claude --project demo";
const SETTINGS: &str = "cat .claude/settings.json";
/// Every name in the world, with each file's content.
const EVERYTHING: &str = "find $ROOT | sort && find $ROOT -type f -exec cksum {} + | sort";

fn world() -> World {
    let w = World::new();
    w.ok("git init --quiet");
    w
}

#[test]
fn the_users_settings_and_instructions_are_kept() {
    let w = world();
    let mine = json!({ "matcher": "Bash", "hooks": [{ "type": "command", "command": "./lint.sh" }] });
    let permissions = json!({ "allow": ["Bash(make:*)"] });
    w.write(
        w.repo(".claude/settings.json"),
        json!({ "permissions": permissions, "hooks": { "PreToolUse": [mine] } }).to_string(),
    );
    w.write(w.repo("CLAUDE.md"), "# House rules\n\nUse tabs.");
    w.write(w.repo(".claude/agents/demo.md"), "My own role\n");
    w.ok(SETUP);

    let settings = w.json(SETTINGS);
    assert_eq!([&settings["permissions"], &settings["hooks"]["PreToolUse"][0]], [&permissions, &mine]);
    let hook = settings["hooks"]["PreToolUse"][1]["hooks"][0]["command"].as_str().unwrap();
    assert!(["oacp envelope hook", "oacp-envelope-hook"].contains(&hook), "{hook}");
    assert!(w.ok("cat CLAUDE.md").starts_with("# House rules\n\nUse tabs.\n\n<!-- oacp:begin -->"));
    assert_eq!(w.ok("cat .claude/agents/demo.md"), "My own role");
    w.run("test -L .oacp && git status --short").exits(0).omits(".oacp");
}

#[test]
fn a_dry_run_and_a_second_run_change_nothing() {
    for (runtime, file) in [
        ("claude", ".claude/settings.json"),
        ("codex", ".codex/hooks.json"),
        ("cursor", ".cursor/rules/oacp.todo.mdc"),
        ("gemini", ".agent/rules/oacp.md"),
    ] {
        let (w, setup) = (world(), format!("oacp setup {runtime} --project demo"));
        let before = w.ok(EVERYTHING);
        w.run(&format!("{setup} --dry-run")).exits(0).says(file);
        assert_eq!(w.ok(EVERYTHING), before, "{runtime}");

        w.ok(&format!("{setup} && test -s {file}"));
        let after = w.ok(EVERYTHING);
        w.run(&setup).exits(0).omits(file);
        assert_eq!(w.ok(EVERYTHING), after, "{runtime}");
    }
}

#[test]
fn two_runtimes_can_share_one_file_of_instructions() {
    let w = world();
    let both = format!("oacp setup codex --project demo && {SETUP}");
    w.ok(&format!("echo Mine > AGENTS.md && ln -s AGENTS.md CLAUDE.md && {both}"));
    w.run("test -L CLAUDE.md && cat AGENTS.md").exits(0).says("Mine").says("oacp send");
    w.run(&both).exits(0).omits(".md");
}

#[test]
fn settings_that_cannot_be_read_are_left_alone() {
    let w = world();
    for broken in ["{ \"hooks\": ", "{ \"hooks\": { \"PreToolUse\": 1 } }"] {
        w.write(w.repo(".claude/settings.json"), broken);
        w.run(SETUP).exits(1).says("settings.json").says("left as it is").omits("OK:");
        assert_eq!(w.ok(SETTINGS), broken.trim_end());
    }
}

#[test]
fn the_hook_is_registered_under_its_own_name_when_that_is_on_path() {
    let w = world();
    w.ok(&format!(
        "mkdir $ROOT/bin && ln -s $(command -v oacp) $ROOT/bin/oacp-envelope-hook && PATH=$ROOT/bin:$PATH {SETUP}"
    ));
    assert_eq!(w.json(SETTINGS)["hooks"]["PreToolUse"][0]["hooks"][0]["command"], "oacp-envelope-hook");
}

#[test]
fn an_agent_of_any_name_is_guarded_after_set_up() {
    let w = world();
    w.ok(&format!("{SETUP} --agent alice"));
    w.ok("oacp send demo --from codex --to alice --type task_request --subject Tidy --body Tidy --profile minutes=5,files=1");
    assert_eq!(w.json("oacp envelope compile $A/alice/inbox/*.yaml --json")["enforcement"], "hooks");
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": "git push origin main" } });
    let answer = w.json(&format!("unset OACP_HOME; echo '{call}' | CLAUDECODE=1 oacp envelope hook"));
    assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny");
}

#[test]
fn doctor_names_the_broken_link() {
    let w = world();
    let doctor = "oacp doctor --project demo";
    for (damage, finding) in [
        ("rm .oacp", "no .oacp marker"),
        ("echo {} > .claude/settings.json", "the hook is not registered"),
        ("rm $A/claude/agent_card.yaml", "agent_card.yaml"),
    ] {
        w.run(&format!("{SETUP} && {doctor}")).exits(0).says("envelopes of claude are enforced");
        w.run(&format!("{damage} && {doctor}")).says("are not enforced").says(finding).says("oacp setup claude");
    }
}

#[test]
fn the_start_up_hooks_pull_memory() {
    let w = world();
    w.ok(&format!("{SETUP} && oacp setup codex --project demo"));
    w.ok("git init --quiet --bare $ROOT/remote.git && oacp memory init --remote $ROOT/remote.git");
    w.ok("OACP_HOME=$ROOT/two oacp memory clone $ROOT/remote.git");
    for file in [".claude/settings.json", ".codex/hooks.json"] {
        w.ok(&format!(
            "export OACP_HOME=$ROOT/two; echo {file} > $OACP_HOME/projects/demo/memory/open_threads.md; oacp memory sync"
        ));
        let settings = w.json(&format!("cat {file}"));
        let hook = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
        w.ok(&format!("unset OACP_HOME; echo {{}} | {hook}"));
        assert_eq!(w.ok("cat $A/../memory/open_threads.md"), file);
    }
}

#[test]
fn a_bad_payload_does_not_stop_a_codex_session() {
    let answer = world().json("echo nonsense | oacp session-init --hook --project demo");
    assert_eq!(answer["continue"], true);
    assert!(answer["systemMessage"].as_str().unwrap().contains("payload"));
}
