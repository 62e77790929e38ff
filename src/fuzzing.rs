//! What must hold of each parser for any bytes. `make fuzz` searches for bytes where it does not,
//! and `make test` runs the inputs in `tests/fuzz`: seeds, and all that a search has found.

use std::{panic, path::Path, sync::Once};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::{
    base::{env::Env, yaml},
    front::cli::grammar,
    guard::{
        autonomy::lexicon::{self, Declaration},
        envelope::{self, effects},
        shell::script::{Known, Script},
    },
    protocol::{
        mailbox::check,
        message::{Message, Times},
        profile::{self, Profile},
        proposal::event::Event,
        signing::{
            jws::{self, Purpose},
            trailer::{self, Trailer},
        },
    },
    runtime::{
        self, Runtime, Tool,
        driver::{JsonLines, RunProgress},
    },
    sync::remote::manifest::Manifest,
};

/// Both readers agree. What is read can be written and read again, and setting a key changes only that key.
pub fn yaml(bytes: &[u8]) {
    if let Ok(text) = crate::base::text::decode(bytes) {
        assert_eq!(yaml::parse(bytes), yaml::parse_any(text));
    }
    let Ok(value) = yaml::parse(bytes).map(|node| node.to_value()) else { return };
    let read = |text: &str| yaml::parse(text.as_bytes()).map(|node| node.to_value());
    let document = json!({ "key": value });
    match read(&yaml::to_string(&document)) {
        Err(yaml::YamlError::TooDeep | yaml::YamlError::TooLarge) => {}
        again => assert_eq!(again, Ok(document)),
    }
    if let Ok(edited) = crate::base::text::decode(bytes).and_then(|text| yaml::set(text, &["signing", "kid"], 7.into()))
    {
        let mut expected = value;
        expected["signing"]["kid"] = 7.into();
        assert_eq!(read(&edited), Ok(expected));
    }
    if let Ok(message) = Message::parse(bytes) {
        check::problems(&message, bytes, Times::Lenient);
    }
}

/// A signature covers every byte before its line. The bytes are also tried as a trailer's JSON and
/// as a protected header, which a search could not reach through base64.
pub fn trailer(bytes: &[u8]) {
    if let Trailer::Present { payload, value } = trailer::find(bytes) {
        assert_eq!([payload, b"auth: \"", value, b"\"\n"].concat(), bytes);
        assert!(payload.is_empty() || payload.ends_with(b"\n"));
        let _ = jws::open(value, Purpose::Message);
    }
    let encoded = URL_SAFE_NO_PAD.encode(bytes);
    let container = json!({ "signatures": [{ "protected": encoded, "signature": "A".repeat(86) }] });
    for value in [URL_SAFE_NO_PAD.encode(container.to_string()), encoded] {
        if let Ok(signatures) = jws::open(value.as_bytes(), Purpose::Message) {
            assert!((1..=jws::MAX_SIGNATURES).contains(&signatures.len()));
        }
    }
}

/// A profile that is read can be sent on unchanged, and each risky word's span is inside the body.
pub fn profile(bytes: &[u8]) {
    let body = String::from_utf8_lossy(bytes);
    profile::fault_in(&body);
    if let Ok(Some(found)) = Profile::find(&body)
        && let Ok(scope) = found.scope()
        && let Ok(Some(again)) = found.append_to("Text").and_then(|body| Profile::find(&body))
    {
        assert_eq!(again.scope().ok(), Some(scope));
    }
    let scans =
        [Declaration::Missing, Declaration::Unusable].map(|declaration| lexicon::scan("", &body, declaration, true));
    for hit in scans.iter().flat_map(lexicon::Scan::in_source_order) {
        assert!(hit.span.start <= hit.span.end && hit.span.end <= body.chars().count(), "{hit:?}");
    }
}

/// Nothing that a script holds can hide a push that comes before it.
pub fn shell(bytes: &[u8]) {
    // A fuzzer stops at any panic, but `Script::parse` catches those of brush-parser.
    static SPARE_THE_PARSER: Once = Once::new();
    SPARE_THE_PARSER.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !info.location().is_some_and(|at| at.file().contains("brush-parser")) {
                report(info)
            }
        }));
    });
    let (source, home) = (format!("git push\n{}", String::from_utf8_lossy(bytes)), Some("/home/user"));
    if let Ok(script) = Script::parse(&source, Known { home, tmpdir: None }) {
        let effects = envelope::script::effects(
            &script,
            envelope::script::start(Path::new("/home/user/repo"), home, grammar, None),
        );
        assert!(effects.iter().any(|effect| matches!(effect, effects::Effect::Push(_)) || effect.is_unclear()));
    }
}

/// An event that is accepted writes only inside org memory, and keeps its privacy.
pub fn event(bytes: &[u8]) {
    let Ok(raw) = serde_json::from_slice::<Value>(bytes) else { return };
    let Ok(event) = Event::parse(&raw) else { return };
    assert_eq!(event.privacy.local_only, raw["privacy"]["localOnly"] == true);
    if let Some(write) = event.write().expect("parsing checked it") {
        assert!(!write.path.starts_with('/') && write.path.split('/').all(|part| part != ".."));
    }
}

/// A plan that is accepted has each key once, and each task after its prerequisites.
pub fn plan(bytes: &[u8]) {
    let Ok(plan) = crate::fleet::plan::file::parse(&String::from_utf8_lossy(bytes), &mut Vec::new()) else { return };
    let mut keys = std::collections::HashSet::new();
    for step in &plan.steps {
        assert!(step.after.iter().all(|key| keys.contains(key) || key.starts_with("msg-")));
        assert!(keys.insert(&step.key));
    }
}

/// Nothing that a patch holds can hide a file that it changes before that.
pub fn patch(bytes: &[u8]) {
    let command = format!("*** Begin Patch\n*** Delete File: first\n{}", String::from_utf8_lossy(bytes));
    let payload = json!({ "tool_name": "apply_patch", "tool_input": { "command": command } });
    let call = Runtime::SESSION_INIT.tool_hook().expect("Codex has a hook").decode(payload, &Env::default());
    match call.and_then(|call| call.tool) {
        Ok(Tool::Edit(edits)) => assert_eq!(edits[0].path, Path::new("first")),
        other => assert!(other.is_err()),
    }
}

/// Whatever a runtime prints, the session that is resumed cannot pass for a flag.
pub fn output(bytes: &[u8]) {
    output_of(runtime::Claude, bytes);
    output_of(runtime::Codex, bytes);
    output_of(runtime::Gemini, bytes);
}

fn output_of(runtime: impl JsonLines, bytes: &[u8]) {
    let mut progress = RunProgress::default();
    for event in bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()) {
        runtime.hear(&event, &mut progress);
    }
    runtime.provider_fault(&progress, 1);
    assert!(!progress.session.is_some_and(|id| id.starts_with('-') || id.contains(' ')));
    progress.usage.plus(progress.usage).since(progress.usage);
}

/// A manifest with no good signature is refused, and one that has it names no path.
pub fn manifest(bytes: &[u8]) {
    let Ok(manifest) = serde_json::from_slice::<Manifest>(bytes) else { return };
    assert!(Manifest::open(bytes, &manifest.machine).is_err());
    manifest.written();
    for entry in manifest.contents.to.values().flat_map(|section| &section.mail) {
        assert!(
            [&*entry.project, &entry.to, &entry.name()]
                .iter()
                .all(|part| !part.contains('/') && !part.starts_with('.'))
        );
    }
}

#[test]
fn every_kept_input_passes() {
    let targets = [
        ("yaml", yaml as fn(&[u8])),
        ("trailer", trailer),
        ("profile", profile),
        ("shell", shell),
        ("event", event),
        ("plan", plan),
        ("patch", patch),
        ("output", output),
        ("manifest", manifest),
    ];
    for (name, target) in targets {
        for input in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz").join(name).read_dir().unwrap() {
            let path = input.unwrap().path();
            println!("{}", path.display());
            target(&std::fs::read(path).unwrap());
        }
    }
}
