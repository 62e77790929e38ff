//! Work goes on in a workspace that a release wrote. The scripts in `tests/releases` say what is in one.

use crate::world::World;

const RELEASES: [&str; 1] = ["0.6.0"];

/// Unpacks what a release wrote, and moves it here as `mv` would.
fn unpacked(archive: &str) -> World {
    let world = World::empty();
    world.ok(&format!(
        r#"cd $ROOT && tar --no-same-owner -xf '{}/tests/releases/{archive}' &&
        grep -rlI /var/tmp/oacp-release . | xargs perl -pi -e "s|/var/tmp/oacp-release|$ROOT|g" &&
        if test -d home; then ln -sfn $OACP_HOME/projects/demo/workspace.json repo/.oacp; fi"#,
        env!("CARGO_MANIFEST_DIR")
    ));
    world
}

/// The Chief's credential is named after the project's path.
fn workspace_of(release: &str) -> World {
    let world = unpacked(&format!("{release}/workspace.tar"));
    world.ok(
        r#"place=$(perl -MDigest::SHA=sha256_hex -e 'print substr sha256_hex(shift), 0, 16' $OACP_HOME/projects/demo)
        cd ~/.local/state/oacp/chief && mv *.morning.json $place.morning.json"#,
    );
    world
}

fn id_of(world: &World, subject: &str) -> String {
    world.ok(&format!("sed -n 's/^id: //p' $(grep -l '^subject: {subject}$' $A/lead/outbox/*.yaml)"))
}

#[test]
fn open_tasks_are_carried_to_their_end() {
    for world in RELEASES.map(workspace_of) {
        let [running, paused, checkpoint] = ["Running", "Paused", "Checkpoint"].map(|subject| id_of(&world, subject));
        world.run("oacp doctor").exits(0).omits("[error]");
        world.run("oacp pending").exits(0).says(&paused).says(&checkpoint).says("Freeze").omits(&running);
        world.run("oacp take --agent claude").exits(4).says(&running);
        world.run("oacp claim check src/lexer/mod.rs --agent codex").exits(3);
        world.ok(&format!("oacp done {running} --agent claude --body Split. --files-touched 2"));
        world.ok("oacp claim check src/lexer/mod.rs --agent codex");

        world.run(&format!("oacp approve {paused}")).exits(3).says("morning is the Chief");
        world.ok(&format!("export OACP_CHIEF_SESSION=morning; oacp approve {paused} && oacp approve {checkpoint}"));
        world.ok(&format!("oacp done {checkpoint} --agent codex --body Fixed."));
        assert_eq!(world.json("oacp take --agent codex --json")["id"], paused);
        world.ok(&format!("oacp done {paused} --agent codex --failed"));
        world.ok("for each in $A/*/audit/*/; do oacp autonomy finalize --validate --sweep $each || exit; done");

        let replies = world.inbox("lead");
        assert!(replies.iter().all(|reply| reply["auth"] == "verified"), "{replies:?}");
        let news = world.ok("oacp watch --agent lead");
        let subjects = ["Keyed", "Re: Running", "Re: Checkpoint", "Failed: Paused"];
        assert!(news.lines().count() == 4 && subjects.iter().all(|subject| news.contains(subject)), "{news}");
    }
}

#[test]
fn what_was_done_once_is_not_done_again() {
    for world in RELEASES.map(workspace_of) {
        let before = world.inbox("lead").len();
        world.ok(
            "oacp send --from claude --to lead --type notification --subject Keyed --body Once. --idempotency-key once",
        );
        world.ok(&format!("oacp done {} --agent codex --body Again.", id_of(&world, "Ended")));
        assert_eq!(world.inbox("lead").len(), before);
        world.ok("cp $A/codex/inbox/archive/*.yaml $A/codex/inbox/again.yaml");
        assert_eq!(world.run("oacp take --agent codex --json").exits(3).json()["reason_codes"][0], "message_replayed");
    }
}

#[test]
fn the_installed_hook_the_proposal_and_the_backup_still_serve() {
    for world in RELEASES.map(workspace_of) {
        let settings = world.json("cat .claude/settings.json");
        let hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
        let call = r#"{"session_id": "s", "tool_name": "Bash", "tool_input": {"command": "git push origin main"}}"#;
        let answer = world.json(&format!("echo '{call}' | {hook}"));
        assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny");

        world.ok("OACP_CHIEF_SESSION=morning oacp event approve evt- && grep -rq 'At noon' $OACP_HOME/org-memory");
        world.ok("oacp backup verify ../backup.tar && oacp backup restore ../backup.tar --oacp-dir ../restored");
        world.ok("diff -r $A/claude/inbox ../restored/projects/demo/agents/claude/inbox");
    }
}

#[test]
fn a_plan_that_a_release_left_in_the_middle_is_carried_to_its_end() {
    let world = unpacked("4e8724f/plan.tar").with("OACP_PROJECT", "demo");
    let listing = world.json("oacp task list --all --json");
    let task = |subject: &str| listing["tasks"].as_array().unwrap().iter().find(|it| it["subject"] == subject).unwrap();
    let id = |subject: &str| task(subject)["id"].as_str().unwrap();
    for (subject, state) in [
        ("merged", "done"),
        ("approved", "done"),
        ("reviewed", "in_review"),
        ("asking", "paused"),
        ("failed", "failed"),
        ("queued", "queued"),
        ("waiting", "waiting"),
    ] {
        assert_eq!(task(subject)["state"], state, "{subject}");
    }
    world.run("oacp doctor").exits(0).omits("[error]");
    world.run("oacp pending").exits(0).says("Which colour?").says(id("failed"));

    world.ok(&format!("oacp approve {} --note blue && oacp task retry {}", id("asking"), id("failed")));
    world.ok("oacp config set project.merge auto && oacp config set project.allow.write $ROOT");
    world.ok("oacp config set project.allow.env ROOT");
    world.write(
        world.repo("../run.sh"),
        r#"test $OACP_AGENT = rev && exec oacp review approve $OACP_TASK
        subject=$(oacp task show $OACP_TASK --json | sed -n 's/^  "subject": "\(.*\)",$/\1/p')
        test $subject = waiting && cat reviewed.txt asking.txt killed.txt > $ROOT/seen
        echo ended >> $subject.txt"#,
    );
    world.ok("oacp work --agent al,bo,rev --until-idle --exec '. $ROOT/run.sh'");

    let merged = world.ok("git status --porcelain; for file in *.txt; do echo $file $(cat $file); done");
    let expected = [
        "approved.txt begun",
        "asking.txt begun ended",
        "base.txt base",
        "failed.txt ended",
        "killed.txt begun ended",
        "merged.txt begun",
        "queued.txt ended",
        "reviewed.txt begun",
        "waiting.txt ended",
    ];
    assert_eq!(merged.lines().collect::<Vec<_>>(), expected);
    assert_eq!(world.ok("xargs < ../seen"), "begun begun ended begun ended");
    world.run("oacp pending").exits(0).says("Nothing waits");
    assert_eq!(world.ok("find $A -name '*envelope.json' -o -path '*/run_envelopes/*.json'"), "");
}

#[test]
fn a_plan_that_a_release_added_is_recognised_and_can_then_be_edited() {
    let world = unpacked("4e8724f/plan.tar").with("OACP_PROJECT", "demo");
    let plan = "tasks:
  - {key: reviewed, subject: reviewed, to: al}
  - {key: asking, subject: asking, to: al}
  - {key: failed, subject: failed, to: al}
  - {key: killed, subject: killed, to: bo}
  - {key: queued, subject: queued, to: bo}
  - {key: waiting, subject: waiting, to: both, after: [reviewed, asking, killed]}
";
    let changes = |text: &str| {
        world.write(world.repo("../again.yaml"), text);
        let report = world.json("oacp task plan ../again.yaml --from lead --json");
        ["added", "changed", "unchanged"].map(|list| report[list].as_array().unwrap().len())
    };
    assert_eq!(changes(plan), [0, 0, 6]);
    assert_eq!(changes(&plan.replace("subject: waiting", "subject: mended")), [0, 1, 5]);
    assert_eq!(world.json("oacp task show waiting --json")["subject"], "mended");
}

#[test]
fn plain_mail_of_a_release_arrives_once_and_none_is_sent_to_it_in_the_clear() {
    let world = unpacked("4e8724f/remote.tar").with("OACP_PROJECT", "demo");
    let on = |machine: &str, script: &str| world.run(&format!("export OACP_HOME=$ROOT/{machine}; {script}")).exits(0);
    let subjects = |machine: &str, agent: &str| {
        let inbox = format!("$OACP_HOME/projects/demo/agents/{agent}/inbox");
        on(machine, &format!("cat {inbox}/*.yaml | sed -n 's/^subject: //p' | sort | xargs")).out
    };
    on("two", "oacp remote sync && oacp send --from bo --to al --type notification --subject Answer --body Private.");
    on("two", "oacp remote sync && oacp remote status").says("upgrade");
    assert_eq!(subjects("two", "bo"), "Early Late\n");

    for machine in ["one", "two", "one", "two"] {
        on(machine, "oacp remote sync");
    }
    assert_eq!([subjects("one", "al"), subjects("two", "bo")], ["Answer\n", "Early Late\n"]);
    world.run("git -C ../mail.git cat-file --batch --batch-all-objects | grep -ac Private").exits(1);
}
