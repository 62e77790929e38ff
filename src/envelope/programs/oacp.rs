//! The effects of our own commands.

use super::Call;
use crate::{
    envelope::effects::{Act, Effect, Oacp},
    shell::{
        args::{Args, among},
        script::is_known,
    },
};

/// They only read, keep the agent's own claims, or send mail, which is how a blocked task asks for help.
const HARMLESS: [(&str, &str); 11] = [
    ("send inbox watch validate doctor help read reply thread search wait pending status guide completions", ""),
    ("claim", "add list check renew release"),
    ("chief", "status"),
    ("backup", "verify"),
    ("event", "list show schema"),
    ("agent", "list show"),
    ("key", "list"),
    ("trust", "list keys"),
    ("config", "get"),
    ("envelope", "show"),
    ("verify", ""),
];

const VALUED: &str = "oacp-dir project receiver agent config audit pins attach-audit o output subject body reason artifact actor model effort \
    reply-message-id deliverable-landed actuals final-state \
    body-file files-touched from type ttl set intent task";
const SWITCHES: &str = "json extend force failed";

pub fn effects(call: &Call) -> Vec<Effect> {
    let args = Args::parse(call.args(), VALUED);
    let words: Vec<_> = args
        .operands
        .iter()
        .flat_map(|word| word.strip_prefix("autonomy-").map_or(vec![*word], |verb| vec!["autonomy", verb]))
        .collect();
    let word = |index: usize| words.get(index).copied().unwrap_or_default();
    let path = |word: &str| call.place.path(word).unwrap_or_else(|| word.into());
    let other = || Act::Other(format!("oacp {} {}", word(0), word(1)).trim_end().into());
    let act = match (word(0), word(1)) {
        _ if words.is_empty() || args.has("h help V version") => return Vec::new(),
        ("doctor", _) => {
            return args.values("o output").into_iter().map(|file| call.place.on(Effect::Write, file)).collect();
        }
        ("envelope", "compile") => Act::Compile(path(word(2))),
        ("envelope", "clear") => Act::Clear,
        ("take", _) => Act::Take,
        ("done" | "release", id) => Act::Finish(id.into()),
        ("approve" | "decline", _) => Act::Decide(format!("oacp {}", word(0))),
        ("autonomy", "outcome") => Act::Outcome,
        ("event", "approve" | "deny") => Act::Decide(format!("oacp event {}", word(1))),
        (group, action) if !is_known(group) || (group == "event" && !is_known(action)) => {
            Act::Decide("this oacp command".into())
        }
        ("verify", message) if args.has_prefix_of("attach-audit quarantine") => match args.value("attach-audit") {
            Some(record) if !args.has("pins") => Act::Attach { message: path(message), record: path(record) },
            _ => other(),
        },
        ("claim", "release") if args.has_prefix_of("force") => Act::Other("a forced release".into()),
        ("autonomy", "finalize") if args.has("validate dry-run") => return Vec::new(),
        (group, action)
            if HARMLESS
                .iter()
                .any(|(groups, actions)| among(group, groups) && (actions.is_empty() || among(action, actions))) =>
        {
            return Vec::new();
        }
        _ => other(),
    };
    let spelt_out = args.flags.iter().all(|(flag, _)| among(flag, VALUED) || among(flag, SWITCHES))
        && call.words.iter().all(|word| is_known(word));
    vec![Effect::Oacp(Oacp {
        act,
        project: args.value("project").map(Into::into),
        receiver: args.value("receiver agent").or(call.variable("OACP_AGENT")).map(Into::into),
        home: args.value("oacp-dir").or(call.variable("OACP_HOME")).map(path),
        is_plain: call.place.stands_alone && call.variables.is_empty() && spelt_out,
    })]
}
