//! The remembered rows of a long inbox change nothing but speed.

use serde_json::Value;

use crate::{
    tasks::{CODEX, office},
    world::World,
};

const INBOX: &str = "$A/codex/inbox";
const ROWS: &str = "$A/codex/state/listing.jsonl";

/// Forty messages wait, and some odd ones. All were written long ago.
fn with_a_long_inbox() -> World {
    let world = office();
    world.ok(&format!(
        r#"cd {INBOX}; for n in $(seq 10 49); do
            printf 'id: msg-%s\nfrom: claude\nto: codex\ntype: question\npriority: P%s\ncreated_at_utc: 2020-01-01T10:%s:00+02:00\n' $n $((n % 4)) $n > $n.yaml
            printf 'conversation_id: conv-%s\nparent_message_id: msg-0\nsubject: "Größe,\\n\\"%s\\""\nbody: Text\n' $n $n >> $n.yaml
        done
        echo 'subject: Undated' > undated.yaml; echo '[' > broken.yaml; echo 'created_at_utc: 2020-01-01' > bare.yaml
        ln -s 10.yaml link.yaml; ln -s nowhere dangling.yaml; mkfifo pipe.yaml; touch -c -t 202001010000 *.yaml"#
    ));
    world
}

/// Of an age, only the unit is kept, since the number moves with the clock.
fn listed_with(world: &World, flags: &str) -> Value {
    let mut rows = world.json(&format!("{CODEX} inbox --json {flags}"))["agents"][0]["messages"].clone();
    for row in rows.as_array_mut().unwrap() {
        row["age"] = row["age"].as_str().unwrap().trim_start_matches(char::is_numeric).into();
    }
    rows
}

fn listed(world: &World) -> Value {
    listed_with(world, "")
}

fn listed_anew(world: &World) -> Value {
    world.ok(&format!("rm -rf {ROWS}"));
    listed(world)
}

/// Whether a listing takes a subject from the remembered rows.
fn believes_the_rows(world: &World) -> bool {
    world.ok(&format!("sed s/Größe/Remembered/ {ROWS} > rows; cat rows > {ROWS}"));
    listed(world).to_string().contains("Remembered")
}

#[test]
fn a_remembered_row_is_the_same_as_one_that_is_read() {
    let world = with_a_long_inbox();
    let first = listed(&world);
    assert_eq!(first.as_array().unwrap().len(), 45);
    assert_eq!(listed(&world), first);
    let flags = "--since 2020-01-01T08:40:00Z --order processing";
    let chosen = listed_with(&world, flags);
    world.ok(&format!("rm {ROWS}"));
    assert_eq!(listed_with(&world, flags), chosen);
    assert_eq!(world.ok(&format!("ls -l {ROWS} | cut -c1-10")), "-rw-------");
    assert!(believes_the_rows(&world));
}

#[test]
fn every_change_of_a_file_is_seen_at_once() {
    let world = with_a_long_inbox();
    for change in [
        "cp -p 10.yaml $ROOT/old; sed s/claude/gemini/ $ROOT/old > 10.yaml; touch -r $ROOT/old 10.yaml",
        "mv 11.yaml $ROOT/old; mv 12.yaml 11.yaml; mv $ROOT/old 12.yaml",
        "rm 13.yaml",
        "cp -p 14.yaml 50.yaml",
        ": > 15.yaml",
        "ln -sf 16.yaml link.yaml",
    ] {
        let before = listed_anew(&world);
        world.ok(&format!("cd {INBOX}; {change}"));
        let after = listed(&world);
        assert_ne!(after, before, "{change}");
        assert_eq!(after, listed_anew(&world), "{change}");
    }
}

#[test]
fn rows_that_are_damaged_or_of_another_version_give_the_same_listing() {
    let world = with_a_long_inbox();
    for harm in [
        ": > $rows",
        "head -c 999 $rows > cut; cat cut > $rows",
        "printf '\\377' >> $rows",
        "sed 's/:1}/:2}/; s/Größe/Other/' $rows > other; cat other > $rows",
        "rm $rows; mkdir $rows",
        "rm $rows; mkfifo $rows",
    ] {
        let before = listed_anew(&world);
        world.ok(&format!("rows={ROWS}; {harm}"));
        assert_eq!(listed(&world), before, "{harm}");
    }
}

#[test]
fn no_row_is_believed_or_kept_where_signatures_are_verified() {
    for mode in ["warn", "enforce"] {
        let world = with_a_long_inbox();
        listed(&world);
        world.ok(&format!("printf 'signing:\\n  verify_mode: {mode}\\n' > $A/codex/config.yaml"));
        assert!(!believes_the_rows(&world), "{mode}");
        world.ok(&format!("test ! -e {ROWS}"));
    }
}

#[test]
fn the_subjects_of_mail_that_has_gone_are_dropped_by_the_next_listing() {
    let world = with_a_long_inbox();
    listed(&world);
    world.ok(&format!("rm {INBOX}/49.yaml"));
    listed(&world);
    assert_eq!(world.ok(&format!("grep -c Größe {ROWS}")), "40");
    world.ok(&format!("rm {INBOX}/[23]?.yaml"));
    listed(&world);
    world.ok(&format!("test ! -e {ROWS}"));
}
