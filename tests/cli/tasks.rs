use crate::world::World;

pub const CODEX: &str = "OACP_PROJECT=demo OACP_AGENT=codex oacp";
pub const RECORD: &str = "$A/codex/audit/autonomy_decisions/*.yaml";

/// Codex accepts clean tasks by itself.
pub fn office() -> World {
    let world = World::new();
    world.ok("oacp config set autonomy.default_mode auto_review --project demo --agent codex");
    world
}

pub fn task(world: &World, body: &str) -> String {
    let send = "oacp send demo --from claude --to codex --type task_request --subject Task --profile minutes=9,files=2";
    world.json(&format!("{send} --body '{body}' --json"))["message_id"].as_str().unwrap().into()
}

pub fn subjects(world: &World, agent: &str) -> Vec<String> {
    world.inbox(agent).iter().map(|row| row["subject"].as_str().unwrap().into()).collect()
}

pub fn hook(world: &World, session: &str, command: &str) -> String {
    let payload =
        serde_json::json!({ "session_id": session, "tool_name": "Bash", "tool_input": { "command": command } });
    world.write(world.repo("payload.json"), payload.to_string());
    let ran = world.run(&format!("{CODEX} envelope hook < payload.json")).exits(0);
    if ran.out.is_empty() {
        "silent".into()
    } else {
        ran.json()["hookSpecificOutput"]["permissionDecision"].as_str().unwrap().into()
    }
}

#[test]
fn one_task_is_active_and_the_next_waits_unevaluated() {
    let world = office();
    let (first, second) = (task(&world, "Fix it."), task(&world, "Fix more."));
    assert_eq!(world.json(&format!("{CODEX} take --json"))["id"], first);
    world.run(&format!("{CODEX} take")).exits(4).says("still working");
    assert_eq!(world.ok(&format!("ls {RECORD} | wc -l")).trim(), "1");
    world.run(&format!("{CODEX} archive {first}")).exits(3);
    world.ok(&format!("for n in 1 2 3 4; do {CODEX} done {first} --body \"Try $n\" & done; wait"));
    assert_eq!(subjects(&world, "claude"), ["Re: Task"]);
    assert_eq!(world.json(&format!("{CODEX} take --json"))["id"], second);
    world.ok(&format!("{CODEX} done {first}"));
    assert_eq!(world.json("oacp envelope show --project demo --receiver codex")["message_id"], second);
}

#[test]
fn a_done_that_stopped_after_its_reply_is_finished_by_a_retry() {
    let world = office();
    let id = task(&world, "Fix it.");
    world.ok(&format!("{CODEX} take && cp -R $A/codex before && {CODEX} done {id} --body One"));
    world.ok("rm -r $A/codex/inbox && cp -R before/. $A/codex");
    world.ok(&format!("{CODEX} done {id} --body Two && oacp autonomy finalize {RECORD} --validate"));
    assert_eq!((world.inbox("claude").len(), world.inbox("codex").len()), (1, 0));
}

#[test]
fn a_breach_tells_the_sender_and_blocks_nothing_else() {
    let world = office();
    let (big, small) = (task(&world, "Fix it."), task(&world, "Fix more."));
    world.ok(&format!("{CODEX} take"));
    for _ in 0..2 {
        world.run(&format!("{CODEX} done {big} --files-touched 7")).exits(3).says("files_touched expected 2, now 7");
    }
    assert_eq!(subjects(&world, "claude"), ["Blocked: Task"]);
    assert_eq!(world.json("oacp pending --json")["items"][0]["kind"], "checkpoint");
    world.ok(&format!("{CODEX} take {small} && {CODEX} done {small} --failed"));
    world.ok(&format!("oacp approve {big} && {CODEX} done {big} --files-touched 7"));
    assert_eq!(subjects(&world, "claude"), ["Blocked: Task", "Failed: Task", "Re: Task"]);
    world.ok(&format!("for record in {RECORD}; do oacp autonomy finalize $record --validate || exit 1; done"));
}

#[test]
fn a_checkpoint_can_be_declined() {
    let world = office();
    let id = task(&world, "Fix it.");
    world.run(&format!("{CODEX} take && {CODEX} done {id} --files-touched 7")).exits(3);
    world.ok(&format!("oacp decline {id} --reason No && oacp autonomy finalize {RECORD} --validate"));
    assert_eq!(subjects(&world, "claude"), ["Blocked: Task", "Rejected: Task"]);
    assert!(!world.agents("codex/state/active_envelope.json").exists());
    world.run(&format!("oacp decline {id} --reason No")).exits(1).says("is archived");
}

#[test]
fn a_caller_that_asks_for_json_gets_a_failure_as_json() {
    let world = office();
    let commands = "read x|reply x --body y|archive x|thread x|release x|done x|approve x|take|wait --timeout 1s|status --project x|claim renew x|chief renew|event show x|backup verify x";
    for command in commands.split('|') {
        let printed = world.json(&format!("! OACP_AGENT=codex oacp {command} --json"));
        assert!(printed["error"].is_string(), "{command}: {printed}");
    }
}

#[test]
fn approval_keeps_to_the_profile_unless_it_is_widened() {
    let world = office();
    let id = task(&world, "Run rm -rf dist.");
    world.run(&format!("{CODEX} take")).exits(3);
    world.run("oacp pending").exits(0).says("--set destructive_ops=true");
    world.ok(&format!("oacp approve {id} && {CODEX} take"));
    assert_eq!(hook(&world, "s", "rm -rf dist"), "deny");
    world.ok(&format!("{CODEX} release {id} && oacp approve {id} --set destructive_ops=true,files=8 && {CODEX} take"));
    assert_eq!(hook(&world, "s", "rm -rf dist"), "silent");
    world.ok(&format!("{CODEX} done {id} --files-touched 8 && grep -q 'decision: modified' {RECORD}"));
}

#[test]
fn an_approval_does_not_outlive_the_policy() {
    let world = office();
    let id = task(&world, "Run rm -rf dist.");
    world.ok(&format!("! {CODEX} take && oacp approve {id}"));
    world.ok(&format!("{CODEX} config set autonomy.auto_review_thresholds.max_estimated_minutes 20"));
    world.run(&format!("{CODEX} done {id}")).exits(3);
    world.run(&format!("{CODEX} take")).exits(3);
}

#[test]
fn a_replay_or_a_stray_pauses_once_and_is_pending() {
    let world = office();
    let id = task(&world, "Fix it.");
    world.ok(&format!("{CODEX} take && {CODEX} done {id} && cp $A/claude/outbox/*.yaml $A/codex/inbox/again.yaml"));
    world.write(world.agents("codex/inbox/stray.yaml"), crate::world::note("a").replace("to: codex", "to: cursor"));
    world.run(&format!("{CODEX} take")).exits(3).says("oacp archive");
    world.run(&format!("{CODEX} take")).exits(3).says("not addressed");
    world.run(&format!("{CODEX} take")).exits(4);
    assert_eq!(world.json("oacp pending --json")["items"].as_array().unwrap().len(), 2);
}

#[test]
fn an_agent_cannot_approve_itself_or_end_its_envelope_unasked() {
    let world = office();
    let id = task(&world, "Fix it.");
    let decisions = ["oacp approve x", "env oacp decline x --reason y", "ls && oacp event approve x"];
    decisions.iter().for_each(|command| assert_eq!(hook(&world, "s", command), "ask", "{command}"));
    assert_eq!(hook(&world, "s", "oacp take"), "silent");
    world.ok(&format!("{CODEX} take"));
    assert_eq!(world.json("oacp envelope show --project demo --receiver codex")["session_id"], "s");
    decisions.iter().for_each(|command| assert_eq!(hook(&world, "s", command), "deny", "{command}"));
    assert_eq!(hook(&world, "other", "oacp approve x"), "ask");
    assert_eq!(hook(&world, "s", "oacp reply x --body approve"), "silent");
    let done = format!("oacp done {id} --body Fixed --files-touched 1");
    assert_eq!(hook(&world, "s", &done), "ask");
    world.ok(&format!("{CODEX} config set envelope.agent_may_finish true"));
    assert_eq!(hook(&world, "s", &done), "silent");
    assert_eq!(hook(&world, "s", "oacp release msg-of-another"), "ask");
}

#[test]
fn status_shows_who_works_on_what() {
    let world = office();
    task(&world, "Fix it.");
    task(&world, "Fix more.");
    world.ok(&format!("{CODEX} take"));
    let status = world.json("oacp status --project demo --json");
    let codex = &status["agents"][1];
    assert_eq!(
        (&codex["state"], &codex["current_task"], &codex["backlog"]),
        (&"working".into(), &"Task".into(), &1.into())
    );
    assert_eq!(status["messages"].as_array().unwrap().len(), 2);
}

#[test]
fn an_answer_clears_only_the_pause_that_it_was_given_for() {
    let world = office();
    let id = task(&world, "Run rm -rf dist.");
    world.ok(&format!("! {CODEX} take && oacp approve {id} && {CODEX} take"));
    world.run(&format!("{CODEX} done {id} --files-touched 4")).exits(3);
    world.run(&format!("oacp approve {id} && {CODEX} done {id} --files-touched 9")).exits(3).says("now 9");
    world.ok(&format!("oacp approve {id} && {CODEX} done {id} && oacp autonomy finalize {RECORD} --validate"));
    assert_eq!(subjects(&world, "claude"), ["Blocked: Task", "Blocked: Task", "Re: Task"]);
}

#[test]
fn a_task_whose_policy_changed_stays_pending_and_can_be_declined() {
    let world = office();
    let id = task(&world, "Run rm -rf dist.");
    world.ok(&format!("! {CODEX} take && {CODEX} config set autonomy.default_mode always_pause"));
    world.run("oacp pending").exits(0).says("the gate must run again");
    world.run(&format!("oacp approve {id}")).exits(3);
    world.ok(&format!("oacp decline {id} --reason No"));
}

#[test]
fn take_asks_for_set_up_only_where_a_hook_could_enforce() {
    let world = office();
    task(&world, "Fix the parser.");
    world.run(&format!("{CODEX} take")).exits(0).omits("nothing enforces");
    world.ok("oacp config set autonomy.default_mode auto_review --project demo --agent claude");
    world.ok(
        "oacp send demo --from codex --to claude --type task_request --subject T --body B --profile minutes=9,files=2",
    );
    world.run("oacp take --project demo --agent claude").exits(0).says("nothing enforces");
}
