//! What each release printed, and its exit codes. A script that was written against one goes on working.
//!
//! A transcript is `$ command` lines, each followed by its standard output and, unless that is 0, `? STATUS`. Text
//! must match line for line, where `[..]` stands for any part of a line and `...` for any lines. JSON may gain keys.
//! To record one, write its commands and run this test with `RECORD_WITH=<folder of the released binary>`.

use std::{fs, path::Path};

use regex::Regex;
use serde_json::Value;

use crate::world::World;

/// What differs from run to run.
const VOLATILE: &[(&str, &str)] = &[
    (r"/var/tmp/\.tmp\w+", "[ROOT]"),
    (r"msg-\d{14}-([a-z]+)-[0-9a-f]{12}", "msg-[ID of $1]"),
    (r"conv-\d{8}-([a-z]+)-\d+", "conv-[ID of $1]"),
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ|\d{8}T\d{6}Z|\d{8}-\d{6}", "[TIME]"),
    (r"\d{14}_(\w+)_[0-9a-f]{12}", "[FILE of $1]"),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[UUID]"),
    (r"\b([0-9a-f]{64}|[0-9a-f]{16}|[0-9a-f]{12})\b", "[HEX]"),
    (r#"([ "/=])[\w-]{43}(["\s.])"#, "$1[KID]$2"),
    (r"kid=\S+…", "kid=[KID]…"),
    (r#"("(decision_latency_seconds|actual_minutes|bytes|size)": )\d+"#, "${1}0"),
];

const PRELUDE: &str = r#"export OACP_PROJECT=demo USER=owner; as() { OACP_AGENT=$1 oacp "${@:2}"; }
last() { sed -n 's/^id: //p' "$(ls "$A"/${1:-lead}/outbox/*.yaml | tail -n 1)"; }"#;

fn keeps(released: &Value, now: &Value) -> bool {
    match (released, now) {
        (Value::Object(old), Value::Object(new)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(old, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| keeps(old, new))
        }
        (Value::String(old), Value::String(new)) if let Some((start, end)) = old.split_once("[..]") => {
            new.starts_with(start) && new.ends_with(end)
        }
        _ => released == now,
    }
}

fn replay(path: &Path) {
    let recorder = std::env::var("RECORD_WITH").ok();
    let binary = recorder.as_ref().map(|folder| format!("PATH={folder}:$PATH")).unwrap_or_default();
    let masks: Vec<_> = VOLATILE.iter().map(|(pattern, mask)| (Regex::new(pattern).unwrap(), *mask)).collect();
    let (world, transcript) = (World::empty(), format!("\n{}", fs::read_to_string(path).unwrap()));
    let mut recorded = String::new();
    for step in transcript.split("\n$ ").skip(1) {
        let (command, released) = step.split_once('\n').unwrap_or((step, ""));
        let ran = world.run(&format!("{binary}\n{PRELUDE}\n{command}"));
        let out = masks.iter().fold(ran.out.clone(), |out, (pattern, mask)| pattern.replace_all(&out, *mask).into());
        let status = if ran.status == 0 { String::new() } else { format!("? {}\n", ran.status) };
        recorded += &format!("$ {command}\n{out}{status}\n");
        if recorder.is_some() {
            continue;
        }
        let released = format!("{}\n", released.trim_end());
        let (released, its_status) = match released.trim_end().rsplit_once("? ") {
            Some((before, number)) if number.len() == 1 => (before, number.parse().unwrap()),
            _ => (&*released, 0),
        };
        assert_eq!(ran.status, its_status, "{}: {command}\n{}{}", path.display(), ran.out, ran.err);
        match (serde_json::from_str(released), serde_json::from_str(&out)) {
            (Ok(old), Ok(new)) => assert!(keeps(&old, &new), "{command}\nwas {old:#}\nis {new:#}"),
            _ => {
                println!("{}: {command}", path.display());
                snapbox::assert_data_eq!(out.trim_end(), released.trim_end());
            }
        }
    }
    if recorder.is_some() {
        fs::write(path, recorded).unwrap();
    }
}

#[test]
fn every_released_transcript_still_holds() {
    let releases = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/releases"));
    let paths = releases.into_iter().map(|entry| entry.unwrap().into_path());
    let transcripts: Vec<_> = paths.filter(|path| path.extension().is_some_and(|ending| ending == "txt")).collect();
    assert!(!transcripts.is_empty());
    transcripts.iter().for_each(|path| replay(path));
}
