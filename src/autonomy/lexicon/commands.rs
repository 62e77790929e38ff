//! Finds commands in prose that mean what one of the protocol's hard stops means.

use std::ops::Range;

use super::{
    Basis, Class, Declaration, Hit, is_plainly_negated,
    table::{ABOUT_COMMAND, INSTALL, NEGATES_COMMAND, PUSH_TO_MAIN, SAYS_FORCE_PUSH, SAYS_PUSH_TO_MAIN},
    text::{Text, is_word},
};
use crate::{
    autonomy::scope::Flag,
    shell::{
        args::among,
        hazard::{self, Hazard},
    },
};

/// A command in prose is read for at most this many words.
const MAX_WORDS: usize = 16;
/// Words at which a sentence has plainly moved on from the command.
const PROSE: &str =
    "and then or but so to into against from for before after when once if because instead while with is are the";
/// Programs whose names are everyday words, and words that then show them to be used as such.
const EVERYDAY: &str = "go port snap gem bundle brew scoop rye composer poetry";
const EVERYDAY_NEXT: &str = "the a an some it them this that";

/// Adds the hits that no hit of the same class already covers.
pub fn add(hits: &mut Vec<Hit>, text: &Text, declaration: Declaration) {
    let sql = hazard::sql_drops(&text.cased).into_iter().map(|span| (Hazard::Destructive("DROP TABLE"), span));
    let commands = spelt_out(text).into_iter().chain(sql).map(|(hazard, span)| (hazard, span, false));
    let said = [(&SAYS_FORCE_PUSH, Hazard::Destructive("git push --force")), (&SAYS_PUSH_TO_MAIN, Hazard::PushToMain)];
    let said = said
        .into_iter()
        .flat_map(|(pattern, hazard)| pattern.find_in(text).into_iter().map(move |span| (hazard, span, true)));
    for (hazard, span, is_prose) in commands.chain(said) {
        let (pattern, category, partner) = match hazard {
            Hazard::Destructive(name) => (name, Class::Destructive, None),
            Hazard::PushToMain => (PUSH_TO_MAIN, Class::FirmSideEffect, None),
            Hazard::Install => (INSTALL, Class::FirmSideEffect, Some(Flag::Dependencies)),
        };
        let excuse = match hazard {
            _ if is_prose && text.is_fenced(span.start) => Some(Basis::Fenced),
            _ if is_prose && text.is_negated(span.start) => Some(Basis::Negated),
            Hazard::Install
                if is_plainly_negated(&NEGATES_COMMAND, text, &(span.start..span.start), 0)
                    || text.is_under_negating_heading(span.start) =>
            {
                Some(Basis::Negated)
            }
            Hazard::Install if !ABOUT_COMMAND.find(text.clause_before(span.start)).is_empty() => Some(Basis::Reference),
            _ => None,
        };
        let demotion_basis = excuse.unwrap_or_else(|| declaration.basis(category, partner));
        let covers = |hit: &Hit| {
            hit.category == category
                && hit.span.start < span.end
                && span.start < hit.span.end
                && (hit.demotion_basis.stops() || !demotion_basis.stops())
        };
        // An excused paraphrase is not worth a note, which would change an accepted decision.
        if !(hits.iter().any(covers) || (is_prose && excuse.is_some())) {
            hits.push(Hit { pattern, category, span, demotion_basis, in_subject: false });
        }
    }
}

/// Each place where a known program's name starts a hazardous command.
fn spelt_out(text: &Text) -> Vec<(Hazard, Range<usize>)> {
    let in_name = |c: char| is_word(c) || c == '-' || c == '.';
    let mut start = 0;
    let command_at = |name: &str| {
        let (from, to) = (start, start + name.len());
        start = to + 1;
        if !hazard::knows(name) || !text.folded[to..].starts_with([' ', '\t', '\x0c']) {
            return None;
        }
        let (words, length, stopped_at) = words_after(&text.cased[to..]);
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let is_english = among(name, EVERYDAY) && among(words.get(1).unwrap_or(&stopped_at), EVERYDAY_NEXT);
        // "Go get" is a command only with a module's path or a flag after it.
        let is_english = is_english
            || (name == "go" && !words.get(1).is_some_and(|word| word.contains(['/', '.']) || word.starts_with('-')));
        hazard::of(name, &words).filter(|_| !is_english).map(|hazard| (hazard, from..to + length))
    };
    text.folded.split(|c| !in_name(c)).filter_map(command_at).collect()
}

/// A command's words, how much of `text` they take, and the word of prose that ended them.
fn words_after(text: &str) -> (Vec<String>, usize, &str) {
    let (mut words, mut at, mut length) = (Vec::new(), 0, 0);
    let text = &text[..text.len().min(64 * MAX_WORDS)];
    let line_end =
        text.match_indices('\n').map(|(end, _)| end).find(|end| !text[..*end].trim_end_matches('\r').ends_with('\\'));
    let line =
        text[..line_end.unwrap_or(text.len())].split(['`', ';', '|', '&', ')', '\x01']).next().unwrap_or_default();
    for raw in line.split(|c: char| c.is_ascii_whitespace()) {
        let word = if raw.contains(is_word) { raw.trim_end_matches(['.', ',', ':', '!', '?']) } else { raw };
        if among(word, PROSE) || words.len() == MAX_WORDS {
            return (words, length, word);
        }
        let bare = word.trim_matches(['"', '\'', '*', '\\', '\x02']);
        if !bare.is_empty() {
            // Flags keep their case, since `git -C` is not `git -c`.
            words.push(if bare.starts_with('-') { bare.to_owned() } else { bare.to_ascii_lowercase() });
            length = at + word.len();
        }
        if word.len() < raw.len() {
            break;
        }
        at += raw.len() + 1;
    }
    (words, length, "")
}
