//! What each program does with its arguments. A program that is not known here has no effect
//! that we can see, as with `make` or a test runner.

mod files;
mod gh;
mod git;
mod indirect;
mod oacp;
mod search;

use super::effects::{Effect, Place};
use crate::shell::{
    args::{Args, among},
    hazard::{self, Hazard},
    packages,
    script::{Command, is_known},
};

/// Programs that only read or print, whatever they are given.
const READERS: &str = "cat cmp diff du echo egrep fgrep file grep hash head jq ls printf pwd rg stat tail test type wc which basename dirname realpath sha256sum";
/// More whose operands are never a command to run.
const INERT: &str = "[ : true false cd pushd popd man info help tldr whereis less more sort uniq cut tr read export declare local unset set";
const PUBLISHERS: &str = "npm pnpm yarn bun cargo uv poetry pdm hatch flit twine gem docker podman helm";

/// One simple command, perhaps with its wrappers taken off.
#[derive(Clone)]
pub struct Call<'a> {
    /// The program as it was spelt, then its arguments.
    words: Vec<&'a str>,
    variables: Vec<(&'a str, &'a str)>,
    command: &'a Command,
    place: &'a Place,
}

impl<'a> Call<'a> {
    pub fn of(command: &'a Command, place: &'a Place) -> Self {
        let variables = command.assignments.iter().map(|(name, value)| (&**name, &**value)).collect();
        Self { words: command.words.iter().map(|word| &*word.text).collect(), variables, command, place }
    }

    fn name(&self) -> &'a str {
        self.words.first().and_then(|program| program.rsplit('/').next()).unwrap_or_default()
    }

    fn args(&self) -> &[&'a str] {
        self.words.get(1..).unwrap_or_default()
    }

    fn running(&self, words: &[&'a str]) -> Self {
        Self { words: words.to_vec(), ..self.clone() }
    }

    fn variable(&self, name: &str) -> Option<&'a str> {
        self.variables.iter().rfind(|(set, _)| *set == name).map(|(_, value)| *value)
    }
}

fn opaque(why: impl Into<String>) -> Vec<Effect> {
    vec![Effect::Opaque(why.into())]
}

pub fn effects(call: &Call) -> Vec<Effect> {
    let (call, mut effects) = indirect::unwrap(call.clone());
    effects.extend(destructive_token(&call).map(Effect::Destructive));
    effects.extend(of_program(&call));
    effects
}

/// A token counts anywhere in a command, except where it is plainly data.
fn destructive_token(call: &Call) -> Option<&'static str> {
    if call.name() == "oacp" {
        return None;
    }
    let patterns = search::patterns(&call.words);
    let is_data = |word: &crate::shell::script::Word| {
        word.quoted && is_known(&word.text) && patterns.iter().any(|pattern| pattern.as_ptr() == word.text.as_ptr())
    };
    let words: Vec<_> = call.command.words.iter().filter(|word| !is_data(word)).map(|word| &*word.text).collect();
    let others = call.command.inputs.iter().chain(call.command.assignments.iter().map(|(_, value)| value));
    hazard::token_in(&words.join(" ")).or_else(|| others.into_iter().find_map(|text| hazard::token_in(text)))
}

fn of_program(call: &Call) -> Vec<Effect> {
    let name = call.name();
    if call.words.first().is_some_and(|program| !is_known(program)) {
        return opaque("the program's name depends on the shell");
    }
    let mut effects = of_known(call)
        .unwrap_or_else(|| if among(name, READERS) || among(name, INERT) { Vec::new() } else { perhaps(call) });
    effects.extend(destructive(call));
    effects
}

fn of_known(call: &Call) -> Option<Vec<Effect>> {
    match call.name() {
        "git" => Some(git::effects(call)),
        "gh" => Some(gh::effects(call)),
        "oacp" => Some(oacp::effects(call)),
        _ => indirect::effects(call).or_else(|| files::effects(call)).or_else(|| dependencies(call)),
    }
}

fn dependencies(call: &Call) -> Option<Vec<Effect>> {
    let (name, args) = (call.name(), Args::parse(call.args(), ""));
    let what = format!("{name} {}", args.first());
    if args.has("help dry-run") {
        None
    } else if among(name, PUBLISHERS) && among(args.first(), "publish unpublish upload push yank") {
        Some(vec![Effect::Undeclarable(what)])
    } else if packages::change(name, call.args()).is_some() || (name == "yarn" && call.args().is_empty()) {
        Some(vec![Effect::Dependencies(what)])
    } else {
        (packages::knows(name) && !is_known(args.first()))
            .then(|| opaque(format!("what {name} is to do depends on the shell")))
    }
}

/// An unknown program may be a wrapper, so the first of its words that we know is followed.
fn perhaps(call: &Call) -> Vec<Effect> {
    let is_notable = |word: &&str| among(word, "gh oacp sh bash") || hazard::knows(word);
    let Some(at) = call.args().iter().position(is_notable).filter(|at| at + 1 < call.args().len()) else {
        return Vec::new();
    };
    let inner = call.running(&call.args()[at..]);
    // Only one level is followed, so that a long line is not read once for each of its words.
    let effects = [of_known(&inner).unwrap_or_default(), destructive(&inner)].concat();
    let matters = |effect: &Effect| {
        !(effect.is_unclear() || matches!(effect, Effect::Script(..))) || inner.args().first() == Some(&"-c")
    };
    effects.into_iter().filter(matters).map(|effect| Effect::Perhaps(Box::new(effect))).collect()
}

fn destructive(call: &Call) -> Vec<Effect> {
    match hazard::of(call.name(), call.args()) {
        Some(Hazard::Destructive(what)) => vec![Effect::Destructive(what)],
        _ => Vec::new(),
    }
}
