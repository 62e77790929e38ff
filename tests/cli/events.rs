use serde_json::{Value, json};

use crate::world::World;

const PROPOSE: &str = "oacp event propose event.json --project demo";
const PUBLISHED: &str = "cat $OACP_HOME/org-memory/events/*.md";

fn world() -> World {
    let w = World::new();
    w.ok("oacp org-memory init");
    w
}

/// Writes `event.json`: a moment from codex, with `fields` laid over it.
fn draft(w: &World, fields: Value) {
    let mut event = json!({
        "kind": "moment", "title": "Retries doubled the load", "summary": "Back off with jitter.",
        "actor": { "type": "agent", "name": "codex" },
    });
    event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    w.write(w.repo("event.json"), event.to_string());
}

#[track_caller]
fn propose(w: &World, fields: Value) -> String {
    draft(w, fields);
    w.ok(PROPOSE)
}

fn approve(id: &str) -> String {
    format!("oacp event approve {id} --actor dana")
}

fn wiki(path: &str, content: &str) -> Value {
    json!({ "kind": "wiki_write", "artifacts": [{ "kind": "proposed_write", "content": content, "metadata": { "path": path } }] })
}

fn published_count(w: &World) -> String {
    w.ok("ls $OACP_HOME/org-memory/events | wc -l")
}

#[test]
fn approval_publishes_once_and_tells_the_proposer_once() {
    let w = world();
    let id = propose(&w, json!({ "detail": "Seen on Tuesday.", "ticket": 7 }));
    assert_eq!(w.json("oacp event list --json")["events"][0]["status"], "pending");
    assert_eq!(published_count(&w), "0");

    w.ok(&format!("seq 4 | xargs -P4 -I@ {0} && {0}", approve(&id)));
    assert_eq!(published_count(&w), "1");
    w.run(PUBLISHED).says("type: \"event\"").says("Back off with jitter.").says("Seen on Tuesday.");
    let shown = w.json(&format!("oacp event show {id} --json"));
    assert_eq!([&shown["status"], &shown["decision"]["actor"]], ["approved", "dana"]);
    assert_eq!(shown["event"]["ticket"], 7);
    let inbox = w.inbox("codex");
    assert_eq!((inbox.len(), &inbox[0]["type"]), (1, &json!("notification")));
    w.run(&format!("oacp event deny {id} --actor dana --reason late")).exits(3).says("already been approved");
}

#[test]
fn an_approval_event_becomes_a_decision_even_with_no_org_memory() {
    let w = World::new();
    let id = propose(&w, json!({ "kind": "approval", "actor": { "type": "human", "name": "Dana Ito" } }));
    w.run(&format!("{} && {PUBLISHED}", approve(&id))).exits(0).says("type: \"decision\"");
    assert!(w.inbox("codex").is_empty());
}

#[test]
fn a_denial_gives_its_reason_and_is_final() {
    let w = world();
    let id = propose(&w, json!({}));
    w.ok(&format!("oacp event deny {id} --actor dana --reason 'Not settled yet'"));
    w.run("cat $A/codex/inbox/*.yaml").says("Not settled yet");
    w.run(&approve(&id)).exits(3).says("already been denied");
    assert_eq!(w.json("oacp event list --status denied --json")["events"][0]["id"], *id);
    assert_eq!(published_count(&w), "0");
}

#[test]
fn one_key_is_one_proposal_even_in_a_race() {
    let w = world();
    draft(&w, json!({ "idempotencyKey": "run-1" }));
    assert_eq!(w.ok(&format!("seq 8 | xargs -P8 -I@ {PROPOSE} | sort -u | wc -l")), "1");
    draft(&w, json!({ "idempotencyKey": "run-1", "summary": "Something else." }));
    w.run(PROPOSE).exits(3).says("idempotencyKey");
    assert_eq!(w.json("oacp event list --json")["events"].as_array().unwrap().len(), 1);
}

#[test]
fn an_invalid_event_names_its_field_and_is_not_stored() {
    let w = world();
    for (fields, path) in [
        (json!({ "kind": "rumour" }), "kind"),
        (json!({ "title": " " }), "title"),
        (json!({ "actor": { "type": "agent" } }), "actor"),
        (json!({ "inference": "guess" }), "inference"),
        (json!({ "sourceRefs": [{ "kind": "ftp", "ref": "x" }] }), "sourceRefs[0].kind"),
        (json!({ "privacy": { "consent": "maybe" } }), "privacy.consent"),
        (json!({ "privacy": { "local_only": true } }), "did you mean privacy.localOnly"),
        (json!({ "localOnly": true }), "did you mean privacy.localOnly"),
        (wiki("../projects/demo/workspace.json", "x"), "artifacts[0].metadata.path"),
        (wiki("/wiki/page.md", "x"), "artifacts[0].metadata.path"),
    ] {
        draft(&w, fields);
        w.run("oacp event validate - < event.json").exits(1).says(path);
        w.run(PROPOSE).exits(1).says(path);
    }
    assert_eq!(w.json("oacp event list --json")["events"], json!([]));
    assert_eq!(w.json("oacp event schema")["required"], json!(["kind", "title", "summary", "actor"]));
}

#[test]
fn nothing_private_reaches_the_remote() {
    let w = world();
    w.ok("git init --quiet --bare $ROOT/remote.git && oacp memory init --remote $ROOT/remote.git");
    propose(&w, json!({ "summary": "SECRET pending" }));
    let denied = propose(&w, json!({ "summary": "SECRET denied" }));
    w.ok(&format!("oacp event deny {denied} --actor dana --reason no"));
    let private = |mut fields: Value, privacy: Value| {
        fields["privacy"] = privacy;
        w.ok(&approve(&propose(&w, fields)));
    };
    private(json!({ "summary": "SECRET local" }), json!({ "localOnly": true }));
    private(wiki("wiki/local.md", "SECRET page"), json!({ "localOnly": true }));
    private(wiki("wiki/short.md", "SECRET page"), json!({ "redaction": "summary_only" }));
    private(
        json!({
            "detail": "SECRET detail", "sourceRefs": [{ "kind": "drive", "ref": "SECRET-ref" }],
            "artifacts": [{ "kind": "markdown_body", "content": "SECRET body" }],
        }),
        json!({ "redaction": "summary_only" }),
    );
    assert_eq!(published_count(&w), "2");
    w.run("oacp memory sync && git --git-dir $ROOT/remote.git log --all --patch")
        .exits(0)
        .says("Back off with jitter.")
        .omits("SECRET");
}

#[test]
fn pending_consent_is_granted_by_approval_alone() {
    let w = world();
    for (verb, granted) in [("approve", true), ("deny --reason no", false)] {
        let id = propose(&w, json!({ "title": verb, "privacy": { "consent": "pending" } }));
        assert_eq!(
            w.json(&format!("oacp event {verb} {id} --actor dana --json"))["decision"]["consent_granted"],
            granted
        );
    }
}

#[test]
fn a_wiki_write_shows_its_diff_and_yields_to_a_newer_text() {
    let w = world();
    w.ok("echo Old > $OACP_HOME/org-memory/rules.md");
    let [first, second] = ["First\n", "Second\n"].map(|text| propose(&w, wiki("rules.md", text)));
    w.run(&format!("oacp event show {first}")).exits(0).says("-Old\n+First");
    w.ok(&approve(&first));
    w.run(&approve(&second)).exits(3).says("rules.md has changed");
    assert_eq!(w.json(&format!("oacp event show {second} --json"))["status"], "pending");

    w.ok(&format!("echo Later >> $OACP_HOME/org-memory/rules.md && {}", approve(&first)));
    assert_eq!(w.ok("cat $OACP_HOME/org-memory/rules.md"), "First\nLater");
}

#[test]
fn a_wiki_write_does_not_follow_a_link_out_of_org_memory() {
    let w = world();
    let id = propose(&w, wiki("wiki/page.md", "Text\n"));
    w.ok("mkdir outside && ln -s $PWD/outside $OACP_HOME/org-memory/wiki");
    w.run(&approve(&id)).exits(3).says("leads out of org-memory");
    assert_eq!(w.ok("ls -A outside"), "");
}

#[test]
fn sources_choose_the_project() {
    let w = world();
    w.ok("git init --quiet api && git -C api remote add origin git@example.com:acme/api.git && oacp init api --repo $PWD/api");
    for (kind, reference) in [("git", "https://example.com/acme/api#main"), ("local_file", "api/src/main.rs")] {
        draft(&w, json!({ "sourceRefs": [{ "kind": kind, "ref": reference }] }));
        assert_eq!(w.json("oacp event propose event.json --json")["project"], "api");
    }
    draft(&w, json!({ "sourceRefs": [{ "kind": "git", "ref": "https://example.com/acme/api-docs" }] }));
    w.run("oacp event propose event.json").exits(2).says("--project");
}

#[test]
fn written_events_that_share_a_second_and_a_slug_are_all_kept() {
    let w = world();
    w.ok("seq 12 | xargs -P12 -I@ oacp write-event --agent codex --project demo --type rule --slug same \
          --source-ref 'no: #1' --body 'Body @'");
    assert_eq!(w.ok(&format!("{PUBLISHED} | grep ^Body | sort -u | wc -l")), "12");
    w.run(PUBLISHED).says("source_ref: \"no: #1\"").says("\ncreated_at_utc: 2").says("\ndate: 2");
}
