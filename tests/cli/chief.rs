use crate::world::World;

const SET: &str = "oacp config set autonomy.default_mode auto_review --project demo --agent codex";

fn led() -> World {
    let world = World::new();
    world.ok("oacp chief acquire --session-id one --project demo");
    world
}

#[test]
fn every_act_of_governance_needs_the_lease_and_mail_does_not() {
    let world = led();
    let prelude = "export OACP_PROJECT=demo OACP_AGENT=codex;";
    world.ok(&format!(
        r#"{prelude} for n in 1 2 3; do oacp send --from claude --to codex --type task_request --subject T --body B --json | sed -n 's/.*"message_id": "\(.*\)",/\1/p' > id$n; oacp take; done
        for n in 1 2; do echo '{{"kind":"moment","title":"T'$n'","summary":"S","actor":{{"type":"agent","name":"codex"}}}}' | oacp event propose - > event$n; done
        oacp key gen && oacp claim add src --intent X --agent claude && echo : > ~/x.sh && oacp retention --dry-run"#
    ));
    let state = "find $OACP_HOME -type f -size +0 | sort | xargs cat | cksum";
    for act in [
        "approve $(cat id1)",
        "decline $(cat id2) --reason No",
        "autonomy outcome $A/codex/audit/*/*$(cat id3).yaml --decision approved",
        "event approve $(cat event1)",
        "event deny $(cat event2) --reason No",
        "trust import $(find $OACP_HOME/keys -name '*.pub.json')",
        "trust sign-policy",
        "trust revoke $(basename -- $(find $OACP_HOME/keys -name '*.pub.json') .pub.json)",
        "trust pin-script ~/x.sh",
        "trust bootstrap --mode warn",
        "config set autonomy.default_mode auto_review",
        "retention",
        "claim release claim- --force --reason Stuck",
    ] {
        let before = world.ok(state);
        for session in ["", "two"] {
            world
                .run(&format!("{prelude} OACP_CHIEF_SESSION={session} oacp {act}"))
                .exits(3)
                .says("session one is the Chief");
        }
        assert_eq!(world.ok(state), before, "{act}");
        world.ok(&format!("{prelude} OACP_CHIEF_SESSION=one oacp {act}"));
    }
}

#[test]
fn the_workspace_holds_no_token_and_the_credential_is_private() {
    let world = led();
    let token = world.json("cat ~/.local/state/oacp/chief/*")["token"].clone();
    world.run(&format!("grep -r {token} $OACP_HOME")).exits(1);
    world.run("ls -l ~/.local/state/oacp/chief/").says("-rw-------");
    world.run(&format!("XDG_STATE_HOME=$ROOT/elsewhere OACP_CHIEF_SESSION=one {SET}")).exits(3).says("not here");
    world
        .run(&format!("chmod 644 ~/.local/state/oacp/chief/*; OACP_CHIEF_SESSION=one {SET}"))
        .exits(3)
        .says("chmod 600");
}

#[test]
fn the_epoch_rises_on_each_acquire_and_takeover_and_on_nothing_else() {
    let world = led();
    let chief = |args: &str| world.run(&format!("oacp chief {args} --project demo --json"));
    chief("acquire --session-id two").exits(3);
    chief("renew").exits(3);
    assert_eq!(chief("renew --session-id one --ttl 1s").exits(0).json()["epoch"], 1);
    world.ok(&format!("sleep 2.1; {SET}"));
    chief("renew --session-id one").exits(3).says("expired");
    chief("takeover --session-id two --expected-epoch 0 --reason Gone").exits(3);
    assert_eq!(chief("takeover --session-id two --expected-epoch 1 --reason Gone").exits(0).json()["epoch"], 2);
    chief("takeover --session-id one --expected-epoch 2 --reason Back").exits(3).says("--force-live");
    assert_eq!(chief("release --session-id two").exits(0).json()["state"], "released");
    world.ok(SET);
    let status = chief("acquire --session-id one").exits(0).json();
    let actions: Vec<_> = status["transitions"].as_array().unwrap().iter().map(|each| &each["action"]).collect();
    assert_eq!(actions, ["acquire", "takeover", "release", "acquire"]);
    assert_eq!(status["epoch"], 3);
}

#[test]
fn a_credential_of_an_earlier_epoch_is_worth_nothing_under_the_same_session_id() {
    let world = led();
    world.ok("cp -pR ~/.local/state $ROOT/old && oacp chief takeover --project demo --session-id one --expected-epoch 1 --force-live --reason Again");
    world.run(&format!("XDG_STATE_HOME=$ROOT/old OACP_CHIEF_SESSION=one {SET}")).exits(3).says("earlier epoch");
}

#[test]
fn a_lease_that_cannot_be_read_or_lies_in_the_future_refuses_governance() {
    let world = led();
    let path = world.agents("../state/chief.json");
    let mut lease = world.json("cat $A/../state/chief.json");
    lease["changed_at_utc"] = "2999-01-01T00:00:00Z".into();
    for (content, cause) in [(lease.to_string(), "the clock is"), ("{".into(), "cannot be read")] {
        world.write(path.clone(), content);
        world.run(&format!("OACP_CHIEF_SESSION=one {SET}")).exits(3).says(cause);
        world.run("oacp chief acquire --session-id two --project demo").exits(3).says(cause);
    }
}

#[test]
fn no_write_lands_from_an_old_epoch() {
    let world = World::new();
    // Three processes of each Chief write without pause. Once a takeover has returned, the setting must never change.
    let script = r#"export OACP_PROJECT=demo OACP_AGENT=codex; key=autonomy.auto_review_thresholds.max_estimated_minutes
        oacp chief acquire --session-id s1 > /dev/null
        for epoch in $(seq 8); do
            rm -f wrote
            for writer in 1 2 3; do
                (n=0; while n=$((n + 1)); OACP_CHIEF_SESSION=s$epoch oacp config set $key $epoch$writer$n &> /dev/null; do touch wrote; done) &
            done
            for try in $(seq 3000); do [ -e wrote ] && break; sleep 0.01; done
            oacp chief takeover --session-id s$((epoch + 1)) --expected-epoch $epoch --force-live --reason Next > /dev/null
            at_takeover=$(< $A/codex/config.yaml)
            wait
            [ -e wrote ] && [ "$at_takeover" = "$(< $A/codex/config.yaml)" ] && echo fenced
        done"#;
    assert_eq!(world.ok(script), ["fenced"; 8].join("\n"));
}
