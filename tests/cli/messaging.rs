use std::collections::HashSet;

use crate::world::{SEND, World, note};

#[test]
fn one_agent_sends_and_another_sees_it() {
    let w = World::new();
    let sent = w.json(&format!("{SEND} --subject '- port: 1.10' --body 'Is it?' --json"));
    let row = &w.inbox("codex")[0];
    assert_eq!((&row["id"], &row["conversation_id"]), (&sent["message_id"], &sent["conversation_id"]));
    assert_eq!(row["subject"], "- port: 1.10");
    w.ok("cmp $A/codex/inbox/*.yaml $A/claude/outbox/*.yaml && oacp validate --strict $A/codex/inbox");
}

#[test]
fn a_sender_s_messages_list_in_the_order_sent() {
    let w = World::new();
    w.ok(&format!("for n in $(seq 10 39); do {SEND} --subject $n --body b; done"));
    let subjects: Vec<_> =
        w.inbox("codex").iter().map(|row| row["subject"].as_str().unwrap().parse::<u32>().unwrap()).collect();
    assert_eq!(subjects, (10..40).collect::<Vec<_>>());
}

#[test]
fn parallel_sends_share_no_identifier() {
    let w = World::new();
    w.ok(&format!("seq 64 | xargs -P8 -I% {SEND} --subject s% --body b"));
    for key in ["id", "conversation_id", "path"] {
        assert_eq!(w.inbox("codex").iter().map(|row| row[key].to_string()).collect::<HashSet<_>>().len(), 64);
    }
}

#[test]
fn a_mistyped_name_is_refused_before_anything_is_written() {
    let w = World::new();
    let before = w.ok("find $OACP_HOME | sort");
    w.run("oacp send demo --from new --to cursor,Codx --type question --subject s --body b")
        .exits(1)
        .says("did you mean 'codex'")
        .says("/home");
    w.run("oacp send dem --from new --to codex --type question --subject s --body b")
        .exits(1)
        .says("did you mean 'demo'");
    w.run("oacp send demo --from new --to other --create --type question --subject '' --body b")
        .exits(1)
        .says("'subject' must not be empty");
    assert_eq!(w.ok("find $OACP_HOME | sort"), before);
    w.ok("oacp send demo --from new --to other --create --type question --subject s --body b");
    assert_eq!(w.inbox("other").len(), 1);
}

#[test]
fn a_broadcast_that_cannot_be_staged_reaches_nobody() {
    let w = World::new();
    w.ok("rm -r $A/cursor/inbox && touch $A/cursor/inbox");
    w.run("oacp send demo --from claude --to codex,cursor --type question --subject s --body b")
        .exits(1)
        .says("nobody got the message");
    assert_eq!(w.ok("ls -A $A/codex/inbox"), ".gitkeep\narchive");
}

#[test]
fn a_retry_finishes_an_interrupted_broadcast() {
    let w = World::new();
    let send =
        "oacp send demo --from claude --to codex,cursor --type question --subject s --idempotency-key k --json --body";
    let id = w.json(&format!("{send} b"))["message_id"].clone();

    // Wind back to just after the first copy, which its recipient has since archived.
    let record_path = std::path::PathBuf::from(w.ok("ls $A/claude/state/sends/*.json"));
    let mut record = w.json("cat $A/claude/state/sends/*.json");
    let text = w.ok("cat $A/claude/outbox/*.yaml") + "\n";
    (record["complete"], record["delivered"], record["text"]) = (false.into(), serde_json::json!([]), text.into());
    w.write(record_path, record.to_string());
    w.ok("rm $A/cursor/inbox/*.yaml $A/claude/outbox/*.yaml && mv $A/codex/inbox/*.yaml $A/codex/inbox/archive");

    assert_eq!(w.json(&format!("{send} b"))["message_id"], id);
    assert_eq!((w.inbox("codex").len(), w.inbox("cursor").len()), (0, 1));
    w.ok("cmp $A/cursor/inbox/*.yaml $A/claude/outbox/*.yaml && rm $A/cursor/inbox/*.yaml");
    assert_eq!(w.json(&format!("{send} b"))["message_id"], id);
    assert!(w.inbox("cursor").is_empty());
    w.run(&format!("{send} other")).exits(3);
}

#[test]
fn racing_retries_deliver_once() {
    let w = World::new();
    let ids =
        w.ok(&format!("seq 8 | xargs -P8 -I% {SEND} --subject s --body b --idempotency-key k | grep OK | sort -u"));
    assert_eq!((ids.lines().count(), w.inbox("codex").len()), (1, 1));
}

#[test]
fn a_reply_joins_the_conversation_of_an_archived_parent() {
    let w = World::new();
    w.write(w.agents("codex/inbox/archive/renamed.yml"), note("aa") + "conversation_id: conv-20260301-claude-4\n");
    let reply = w.json("oacp send demo --from codex --to claude --type notification --subject r --body b --json --in-reply-to msg-20260301080000-claude-aa");
    assert_eq!(reply["conversation_id"], "conv-20260301-claude-4");
}

#[test]
fn files_as_people_save_them_list_like_clean_ones() {
    let w = World::new();
    w.write(w.agents("codex/inbox/a.yaml"), note("aa"));
    w.write(w.agents("codex/inbox/b.YML"), format!("\u{feff}---\n{}", note("aa")).replace('\n', "\r\n"));
    w.write(
        w.agents("codex/inbox/c.yaml"),
        note("aa").replace("\"2026-03-01T08:00:00Z\"", "2026-03-01T09:00:00+01:00"),
    );
    let rows = w.inbox("codex");
    assert_eq!(rows.len(), 3);
    assert!(rows.iter().all(|row| ["id", "subject", "age"].iter().all(|key| row[key] == rows[0][key])));
}

#[test]
fn a_bad_file_is_a_row_that_names_its_cause() {
    let w = World::new();
    w.write(w.agents("codex/inbox/a.yaml"), note("aa") + "priority: P0\n");
    w.write(w.agents("codex/inbox/b.yaml"), b"subject: caf\xe9\n");
    w.write(w.agents("codex/inbox/c.yaml"), "#".repeat(1 << 21));
    w.ok("mkfifo $A/codex/inbox/d.yaml && ln -s gone $A/codex/inbox/e.yaml");
    let rows = w.inbox("codex");
    assert_eq!(rows.len(), 4);
    for (row, cause) in
        rows.iter().zip(["duplicate key \"priority\" on line 9", "not UTF-8", "1 MiB", "not a regular file"])
    {
        assert!(row["load_error"].as_str().unwrap().contains(cause), "{row}");
    }
}

#[test]
fn untrusted_text_cannot_steer_the_terminal() {
    let w = World::new();
    w.ok(&format!("{SEND} --subject $'a\\e[2J\\nb|c' --body b"));
    w.run("oacp inbox demo --agent codex").omits("\x1b").says("a?[2J?b\\|c");
}

#[test]
fn validate_reports_every_error_with_its_field_and_line() {
    let w = World::empty();
    w.write(w.repo("mail/good.yaml"), note("aa"));
    w.write(w.repo("mail/deep/bad.yml"), note("bb").replace("P2", "high").replace("subject", "subjcet"));
    let report = w.run("oacp validate mail --json").exits(1).json();
    let errors: Vec<_> = report["files"][0]["errors"]
        .as_array()
        .unwrap()
        .iter()
        .map(|error| (error["field"].as_str().unwrap(), error["line"].as_u64()))
        .collect();
    assert_eq!(errors, [("priority", Some(5)), ("subjcet", Some(7)), ("subject", None)]);
    assert_eq!(report["files"][1]["valid"], true);
    w.run("mkdir none && oacp validate none").exits(1).says("no .yaml");

    w.write(w.repo("odd.yaml"), note("cc").replace("msg-", "note-"));
    w.run("oacp validate odd.yaml").exits(0).says("WARNING");
    w.run("oacp validate --strict odd.yaml").exits(1).says("line 1");
}
