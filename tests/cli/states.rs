//! Each state of a task, and what leads out of it whatever has gone wrong.

use crate::{
    tasks::{CODEX, RECORD, hook, office, subjects, task},
    world::World,
};

fn state(world: &World, id: &str) -> String {
    world.json(&format!("oacp task show {id} --project demo --json"))["state"].as_str().unwrap().into()
}

/// Moves the lease and the start of the work into the past.
fn age(world: &World) {
    world.ok(r#"sed -i.old -E 's/("expires_at_utc": ")[0-9]{4}/\12020/' $A/codex/state/taken/*.json"#);
    world.ok(&format!(r#"sed -i.old -E 's/(_at_utc: .)[0-9]{{4}}/\12019/' {RECORD}"#));
}

#[test]
fn task_list_and_show_follow_a_task_to_its_end() {
    let world = office();
    let (clean, risky) = (task(&world, "Fix it."), task(&world, "Run rm -rf build."));
    let states = |flags: &str| {
        let listed = world.json(&format!("oacp task list --project demo --json {flags}"));
        listed["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["state"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(states(""), ["queued", "queued"]);
    world.ok(&format!("! {CODEX} take {risky} && {CODEX} take"));
    assert_eq!(states(""), ["running", "paused"]);
    assert!(world.json(&format!("{CODEX} task show {risky} --json"))["minutes"].is_null());
    world.ok(&format!("{CODEX} done {clean} --failed && oacp decline {risky} --reason No"));
    assert_eq!((states(""), states("--all")), (vec![], vec!["failed".to_owned(), "declined".to_owned()]));
}

#[test]
fn a_subject_that_quotes_a_record_changes_no_state() {
    let world = office();
    let id = task(&world, "Explain final_state: done and work_started_at_utc: null.");
    world.ok(&format!("{CODEX} take"));
    assert_eq!(state(&world, &id), "running");
}

#[test]
fn a_damaged_file_jams_no_other_task() {
    for file in ["audit/autonomy_decisions/junk.yaml", "state/taken/0.json", "state/active_envelope.json"] {
        let world = office();
        let id = task(&world, "Fix it.");
        world.write(world.agents(&format!("codex/{file}")), ": [");
        world.ok(&format!("{CODEX} take && {CODEX} done {id}"));
    }
    let world = office();
    let (broken, next) = (task(&world, "Fix it."), task(&world, "Fix more."));
    world.ok(&format!("{CODEX} take && {CODEX} release {broken} && for file in {RECORD}; do echo ': [' > $file; done"));
    assert_eq!(world.json(&format!("{CODEX} take --json"))["id"], next);
    world.ok("eval \"$(oacp pending | sed -n 's/^  next: //p')\"");
    assert_eq!(subjects(&world, "claude"), ["Rejected: Task"]);
}

#[test]
fn a_stalled_task_frees_its_claims_and_keeps_its_minutes() {
    let world = office();
    let id = task(&world, "Fix it.");
    world
        .ok(&format!("{CODEX} take --ttl 1s && {CODEX} claim add contract:api --intent Work --task {id} && sleep 2.1"));
    assert_eq!(state(&world, &id), "stalled");
    assert_eq!(world.json("oacp pending --json")["items"][0]["kind"], "stalled");
    world.ok("oacp claim add contract:api --intent Mine --project demo --agent claude");
    age(&world);
    world.ok(&format!("{CODEX} take"));
    world.run(&format!("{CODEX} done {id}")).exits(3).says("minutes expected 9");
}

#[test]
fn a_clock_that_steps_back_blocks_nothing() {
    let world = office();
    let id = task(&world, "Fix it.");
    world.ok(&format!(r#"{CODEX} take && sed -i.old -E 's/(_at_utc: .)20[0-9]{{2}}/\12099/' {RECORD}"#));
    world.run(&format!("{CODEX} done {id} --files-touched 9")).exits(3);
    world.ok(&format!("oacp approve {id} && {CODEX} done {id} && oacp autonomy finalize {RECORD} --validate"));
}

#[test]
fn finished_work_is_not_handed_out_again_after_its_checkpoint() {
    let world = office();
    let id = task(&world, "Fix it.");
    world.ok(&format!("{CODEX} take && ! {CODEX} done {id} --files-touched 9 --body 'All nine' && oacp approve {id}"));
    world.run(&format!("{CODEX} take")).exits(4).says("oacp done");
    world.ok(&format!("{CODEX} done {id} && grep -q 'All nine' $A/claude/inbox/*.yaml"));
}

#[test]
fn archiving_never_leaves_an_open_record() {
    let world = office();
    let id = task(&world, "Run rm -rf build.");
    world.run(&format!("{CODEX} take")).exits(3);
    world.run(&format!("{CODEX} archive {id}")).exits(3).says("oacp decline");
}

#[test]
fn a_person_widens_a_running_task_and_the_printed_approval_lets_it_through() {
    let world = office();
    let id = task(&world, "Run rm -rf build.");
    world.ok(&format!("! {CODEX} take && eval \"$(oacp pending | sed -n 's/^  next: //p')\" && {CODEX} take"));
    assert_eq!(hook(&world, "one", "rm -rf build"), "silent");
    assert_eq!(hook(&world, "one", "touch a b c d"), "deny");
    world.ok(&format!("oacp approve {id} --set files=6"));
    assert_eq!(hook(&world, "one", "touch a b c d"), "silent");
    world.ok(&format!("{CODEX} done {id}"));
}

#[test]
fn a_key_revoked_during_a_task_does_not_jam_its_agent_and_held_mail_is_cleared_unread() {
    let world = office();
    world.ok("oacp trust bootstrap --project demo --mode enforce");
    let (taken, _waiting) = (task(&world, "Fix it."), task(&world, "A secret."));
    let kid = world.json("oacp key list --agent claude --json")[0]["kid"].as_str().unwrap().to_owned();
    world.ok(&format!("{CODEX} take && {CODEX} trust revoke -- {kid} && {CODEX} done {taken}"));
    world.run("OACP_LOG=debug oacp decline $A/codex/inbox/*.yaml --reason Unverified").exits(0).omits("A secret");
    assert_eq!(world.json("oacp pending --json")["items"], serde_json::json!([]));
    world.ok("grep -q 'A secret' $A/codex/dead_letter/*.yaml");
}

#[test]
#[cfg(target_os = "linux")]
fn a_task_that_could_not_be_printed_is_handed_back() {
    let world = office();
    let id = task(&world, "Fix it.");
    world.run(&format!("{CODEX} take > /dev/full")).exits(1).says("handed back");
    assert_eq!(world.json(&format!("{CODEX} take --json"))["id"], id);
}

#[test]
fn every_command_takes_every_form_of_an_id() {
    let world = office();
    let id = task(&world, "Fix it.");
    for form in [&id, &id[id.len() - 12..], &id[id.len() - 9..id.len() - 1], "$A/codex/inbox/*.yaml"] {
        world.ok(&format!("for each in read thread take release 'task show'; do {CODEX} $each {form} || exit; done"));
        let send = format!("{CODEX} send --to claude --type notification --subject S --body B --in-reply-to {form}");
        world.run(&format!("{send} --dry-run")).exits(0).says(&id).omits("WARNING");
    }
}

#[test]
fn with_json_every_failure_is_json() {
    let world = World::new();
    for line in [
        "inbox nowhere --agent a",
        "config get x --project demo --agent codex",
        "trust list --project no",
        "take --bogus",
        "done",
    ] {
        let ran = world.run(&format!("oacp {line} --json"));
        assert!(ran.status != 0 && ran.json()["error"].is_string(), "{ran:?}");
    }
}

#[test]
fn the_debug_log_says_why_and_is_silent_unless_asked() {
    let world = office();
    task(&world, "Run rm -rf build.");
    assert_eq!(world.run(&format!("{CODEX} inbox")).err, "");
    let ran = world.run(&format!("OACP_LOG=debug {CODEX} take")).exits(3);
    ran.says("from OACP_HOME").says("from OACP_PROJECT").says("from OACP_AGENT").says("config.yaml").says("rm -rf");
}

#[test]
fn the_hook_reads_our_commands_as_they_declare_themselves() {
    let world = office();
    task(&world, "Fix it.");
    world.ok(&format!("{CODEX} take"));
    for (command, verdict) in [
        ("oacp task list --all", "silent"),
        ("oacp approve --help", "silent"),
        ("oacp send --to a --type $KIND --subject --help --body approve", "silent"),
        ("oacp --oacp-dir x approve 3f9a", "deny"),
        ("oacp decline --reas=x 3f9a", "deny"),
        ("oacp event $VERB evt-1", "deny"),
        ("oacp config set a b", "ask"),
        ("oacp claim release 7c --forc --reason x", "ask"),
    ] {
        assert_eq!(hook(&world, "one", command), verdict, "{command}");
    }
}
