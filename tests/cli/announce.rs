use crate::world::{SEND, World};

/// `hook SESSION EVENT [MORE JSON] [FLAGS]` runs `announce` for codex.
const HOOK: &str = r#"hook() { echo "{\"session_id\":\"$1\",\"hook_event_name\":\"$2\"$3}" | oacp announce --project demo --agent codex "${@:4}"; };"#;

#[test]
fn each_session_hears_of_each_message_once_and_never_its_body() {
    let world = World::new();
    world.ok(&format!("{SEND} --subject Hello --body Private"));
    assert_eq!(world.ok(&format!("{HOOK} hook one PostToolUse ',\"agent_id\":\"sub\"'")), "");
    let heard = world.ok(&format!("{HOOK} for n in 1 2 3 4 5 6; do hook one PostToolUse & done; wait"));
    assert_eq!(
        (heard.matches("Hello").count(), heard.contains("untrusted"), heard.contains("Private")),
        (1, true, false)
    );
    assert_eq!(world.ok(&format!("{HOOK} hook two Stop ',\"stop_hook_active\":true'; hook two PreCompact")), "");
    assert_eq!(world.json(&format!("{HOOK} hook two Stop"))["decision"], "block");
    assert_eq!(world.ok(&format!("{HOOK} hook two Stop; hook one SessionStart")), "");
}

#[test]
fn held_mail_is_only_counted_and_a_broken_workspace_is_silent() {
    let world = World::new();
    world.ok(&format!("{SEND} --subject Secret --body B && oacp trust bootstrap --project demo --mode enforce"));
    world.run(&format!("{HOOK} hook s SessionStart")).exits(0).says("1 message held").omits("Secret");
    assert_eq!(
        world.ok(&format!("{HOOK} hook s SessionStart; rm -r $OACP_HOME; hook s Stop; echo '{{' | oacp announce")),
        ""
    );
}

#[test]
fn one_waiter_for_a_session_wakes_when_mail_comes() {
    let world = World::new();
    let wait = "(hook s Stop '' --wait --timeout 60s; echo $? >> exits) &";
    let script = format!(
        "{HOOK} {wait} {wait} until [ -s exits ]; do sleep 0.05; done; {SEND} --subject Hello --body B --quiet; wait; cat exits"
    );
    assert_eq!(world.run(&script).exits(0).says("Hello").out, "0\n2\n");
}

#[test]
fn set_up_merges_its_extras_and_removes_only_them() {
    let world = World::new();
    let toml = "# mine\nmodel = \"x\" # kept\n\n[mcp_servers.other]\ncommand = \"other\"\n";
    world.write(world.repo(".codex/config.toml"), toml);
    world.write(world.repo(".mcp.json"), r#"{"mcpServers": {"other": {"command": "other"}}}"#);
    let each = |flags: &str| {
        world.ok(&format!(
            "git init -q; for r in claude codex cursor gemini; do oacp setup $r --project demo {flags} || exit 1; done"
        ))
    };
    each("--mcp --announce");
    assert!(!each("--mcp --announce").contains("_file"));
    assert_eq!(world.json("cat .gemini/settings.json")["mcpServers"]["oacp"]["args"][0], "mcp");
    world.run("cat .codex/config.toml").says(toml).says("[mcp_servers.oacp]");
    world.run("cat .claude/settings*.json").says("asyncRewake").says("envelope hook").says("memory-pull");
    each("--mcp --announce --remove");
    assert_eq!(world.ok("cat .codex/config.toml"), toml.trim_end());
    world
        .run("cat .mcp.json .claude/settings*.json .codex/hooks.json")
        .says("other")
        .says("envelope hook")
        .omits("announce")
        .omits("\"mcp\"");
}

#[test]
fn a_waiter_ends_when_nobody_listens() {
    World::new().ok(&format!("{HOOK} hook s Stop '' --wait 2>&1 | true"));
}

#[test]
fn set_up_keeps_a_launcher_comments_and_line_ends() {
    let world = World::new();
    let comments = "model = \"x\"\r\n\r\n# mine\r\n";
    world.write(
        world.repo(".codex/config.toml"),
        format!("{comments}[mcp_servers.oacp]\r\ncommand = \"uvx\"\r\nargs = [\"oacp\", \"mcp\"]\r\n"),
    );
    world.write(
        world.repo(".cursor/mcp.json"),
        r#"{"mcpServers": {"oacp": {"command": "python", "args": ["old.py"]}}}"#,
    );
    world.write(world.repo(".cursor/rules/oacp.todo.mdc"), "TODO");
    world
        .run("git init -q; oacp setup codex --project demo --mcp && cat .codex/config.toml")
        .says("\"uvx\"\r\nargs = [\"oacp\", \"mcp\", \"--runtime\"");
    world.run("oacp setup cursor --mcp").exits(0).says("does not teach `oacp take`");
    assert_eq!(world.json("cat .cursor/mcp.json")["mcpServers"]["oacp"]["command"], "oacp");
    world.ok("oacp setup codex --remove && oacp setup cursor --remove");
    assert_eq!(world.run("cat .codex/config.toml .cursor/mcp.json").out, format!("{comments}{{}}"));
}

#[test]
fn the_guide_is_short_and_is_the_installed_skill() {
    let world = World::new();
    let guide = world.ok("oacp guide");
    assert!(guide.contains("oacp take") && guide.len() < 3000);
    world.run("git init -q && oacp setup claude --project demo && cat .claude/skills/oacp/SKILL.md").says(&guide);
}
