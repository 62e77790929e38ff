//! Orders for risky work, which contradict a profile that denies it. A verb is an order where it opens a sentence, or
//! follows words of asking. The same word as a noun, a name or someone else's deed is only a mention.

use std::{collections::HashSet, ops::Range, sync::LazyLock};

use super::{
    hit::{Basis, Declaration, Hit},
    order_table::{KINDS, Order, PASSIVE, PHRASES},
    prose,
    text::{Pattern, Text, is_word},
};
use crate::{
    autonomy::{policy::SideEffects, scope::Flag},
    shell::{args::among, outward},
};

/// What may stand before an order in its sentence.
#[rustfmt::skip]
static ASKS: Pattern = Pattern::plain(concat!(
    r"(?:^[\s>*_\#+-]*(?:\d+[.)]|\[.\])?|[,:\x01]|\s-|\b(?:and|then|please|pls|kindly|let'?\x02?s|you(?:\s+(?:should|must|can|may|need\s+to|have\s+to|to))?",
    r"|after\s+(?:that|which)|while\s+you\S*\s+(?:are\s+)?(?:(?:in\s+)?there|at\s+it)|finish\s+with|(?:once|when)\s+(?:done|green|ready)|(?:we|i)\s+(?:need|have|want)\s+to|we\s+(?:should|must)|(?:sure|remember|forget|time|free|is|ok|okay)\s+to|so))",
    r"[\s*_]*(?:(?:please|just|also|now|then|first|next|afterwards|\w{3,}ly|go)\s+)*$"
));
/// Makes the verbs after it in the sentence someone else's, or something that code is to do.
#[rustfmt::skip]
static DESCRIBES: Pattern = Pattern::plain(concat!(
    r"\b(?:(?:i|we|they|he|she|someone|ops)['\x02]ll|i['\x02]m|i\s+(?:will|can|am|plan)|will|would|how\s+(?:to|we|they)|able\s+to|(?:tries|trying|used|fails?|failed|supposed|meant|going)\s+to",
    r"|(?:that|which|it|they|users?|people)\s+(?:can|should|must|could)|[\w)`]{3,}\s+(?:should|must|can)|lets?\s+\w+|(?:document|explain|describe|test|verify|check)\s+(?:that|how|what|when|why)",
    // "A script to build" tells a purpose; "a rule to the module" does not.
    r"|an?\s+(?:\S+\s+){1,3}to\s+(?:[^t\W]|t[^h\W])\w*|(?:do|does|must|should)\s*n['\x02o]t|never|no\s+need|not\s+(?:to|yet))\b"
));
/// Shows that the clause is about code, tests or documents.
#[rustfmt::skip]
static IN_CODE: Pattern = Pattern::plain(concat!(
    r"\b(?:myself|ourselves|locally|localhost|dry[-\s]run|fixtures?|mocks?|stub|docstrings?|readme|changelog|guide|wording|typos?|comments?|test\s+(?:db|database)|in-memory",
    r"|(?:in|between|after|before)\s+(?:each\s+|the\s+|every\s+)?(?:unit\s+)?tests?|copyright|(?:the|license)\s+year|prod\w*\s+(?:builds?|bundles?|mode|code))\b"
));
/// The same, unless it is what is deployed or is in production.
static PART_OF_CODE: Pattern = Pattern::plain(
    r"\b(?:function|method|helper|button|handler|endpoint|timeout|limit|component|dialog|mutex|an\s+event)\b",
);
/// More of them, for an order that is known only by its kinds: "remove the Redis import".
#[rustfmt::skip]
static NAMES_CODE: Pattern = Pattern::plain(concat!(
    r"\b(?:(?:own|a|the\s+\w+)\s+module|import|statement|parser|enum|loop|class|struct|variables?\s+names?|fields?|labels|ids?\s+(?:along|in|to|with)|(?:error|log)\s+messages?",
    r"|\w+error|exception|section|docs\s+(?:on|about)|(?:unit|failing|integration)\s+tests?|output|drafts?|a\s+look)\b"
));
/// Programs whose name may stand as the verb: "go ahead and cargo publish".
const PROGRAMS: &str =
    "cargo npm pnpm yarn gem twine poetry docker helm kubectl terraform pulumi cdk serverless fly gh";

/// The sentence that `at` is in, up to `at`, and its clause from `end` on.
fn around(text: &str, at: usize, end: usize) -> (&str, &str) {
    let ends_sentence = |at: usize| match text.as_bytes()[at] {
        b'\n' | b';' | b'!' | b'?' => true,
        b'.' => text.as_bytes().get(at + 1).is_none_or(u8::is_ascii_whitespace) && !text[..at].ends_with(' '),
        _ => false,
    };
    let start = (at.saturating_sub(240)..at).rfind(|at| ends_sentence(*at)).map_or(at.saturating_sub(240), |at| at + 1);
    let is_break =
        |at: usize| ends_sentence(at) || [", ", " (", "\x01", ": "].iter().any(|mark| text[at..].starts_with(mark));
    let limit = text.len().min(end + 160);
    (&text[start..at], &text[end..(end..limit).find(|at| is_break(*at)).unwrap_or(limit)])
}

/// Without a clause that only says when or why, or what is not to be done.
fn main_clause(rest: &str) -> &str {
    static MARK: Pattern =
        Pattern::plain(r"\s(?:when|while|if|unless|because|so|not|never|without|but|instead|rather|before\s+\w+ing)\s");
    &rest[..MARK.find(rest).first().map_or(rest.len(), |mark| mark.start)]
}

fn is_asked(before: &str) -> bool {
    let is_direct = ["you", "please", "we "].iter().any(|word| {
        before.rsplit([',', ':']).next().is_some_and(|clause| clause.contains(word) && !clause.contains("how "))
    });
    let is_quoted = before.matches(['`', '"']).count() % 2 == 1;
    let own = before.rsplit(", so").next().and_then(|rest| rest.rsplit(" but ").next()).unwrap_or(before);
    !is_quoted
        && ASKS.is_in(before)
        && (!DESCRIBES.is_in(own)
            || (is_direct && !own.contains("not") && !own.contains("n't"))
            || own.contains("forget"))
}

/// A command that leaves the machine, after a word such as "run".
fn command_in(rest: &str) -> bool {
    let quoted = rest.trim_start().strip_prefix('`').and_then(|rest| rest.split('`').next());
    let words: Vec<_> = quoted
        .unwrap_or(rest)
        .split_whitespace()
        .take_while(|word| !among(word, "and then to so on in with against for once when after if"))
        .collect();
    let is_pipeline =
        matches!(words[..], ["the", "deploy" | "release" | "publish", "script" | "job" | "pipeline" | "workflow", ..]);
    let publishes = matches!(words[..], [_, "publish" | "upload" | "deploy", ..])
        && !words.iter().any(|word| word.starts_with("--dry"));
    is_pipeline
        || publishes
        || words.split_first().is_some_and(|(program, args)| outward::of(program, args, &[]).is_some())
}

/// The order that the verb at `verb` gives, with `rest` as its clause.
fn order_at(folded: &str, verb: Range<usize>, rest: &str) -> Option<(&'static Order, Range<usize>)> {
    let word = &folded[verb.clone()];
    let among_rows = |rows: &'static [Order], rest: &str| {
        rows.iter().filter(|order| among(word, order.verbs)).find_map(|order| {
            let span = verb.start..verb.end + order.object.find(rest).first()?.end;
            order.topic.as_ref().is_none_or(|topic| topic.is_in(folded)).then_some((order, span))
        })
    };
    let as_command = || {
        let clause = verb.start..verb.end + rest.len();
        let is_run = among(word, "run execute rerun trigger") && command_in(rest);
        (is_run || (among(word, PROGRAMS) && command_in(&folded[clause.clone()]))).then_some((&PHRASES[0], clause))
    };
    let by_kind =
        || among_rows(&KINDS, main_clause(rest)).filter(|_| !NAMES_CODE.is_in(first_object(main_clause(rest))));
    let is_live = word.ends_with("deploy") || first_object(rest).split(' ').any(|word| among(word, "prod production"));
    let is_in_code = || IN_CODE.is_in(first_object(rest)) || (!is_live && PART_OF_CODE.is_in(first_object(rest)));
    among_rows(&PHRASES, rest.split(" not ").next().unwrap_or(rest))
        .or_else(as_command)
        .or_else(by_kind)
        .filter(|_| !is_in_code())
}

fn first_object(rest: &str) -> &str {
    rest.split(" and ").next().unwrap_or_default()
}

fn find(text: &Text) -> Vec<(&'static Order, Range<usize>)> {
    let (folded, mut found, mut at) = (&text.folded, Vec::new(), 0);
    static VERBS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        PHRASES.iter().chain(&KINDS).flat_map(|order| order.verbs.split(' ')).chain(PROGRAMS.split(' ')).collect()
    });
    for word in folded.split(|c: char| !is_word(c) && c != '-') {
        let (start, end) = (at, at + word.len());
        at = end + 1;
        if !VERBS.contains(word) || text.is_fenced(start) || folded[..start].matches("```").count() % 2 == 1 {
            continue;
        }
        let (before, rest) = around(folded, start, end);
        let is_name = folded[end..].starts_with(['(', ':', '/', '=', '`'])
            || (folded[end..].starts_with('.') && !rest.is_empty());
        // Asked first, so that a verb which orders nothing has none of its rows' patterns built.
        if !is_name && is_asked(before) {
            found
                .extend(order_at(folded, start..end, rest).filter(|(_, span)| !prose::is_directly_negated(text, span)));
        }
    }
    let is_passive = [" be ", "get ", "want ", "need "].iter().any(|key| folded.contains(key));
    let passives = if is_passive { PASSIVE.find_in(text) } else { Vec::new() };
    found.extend(
        passives
            .into_iter()
            .filter(|span| !text.is_negated(span.start) && !text.is_fenced(span.start))
            .map(|span| (&PHRASES[0], span)),
    );
    found
}

/// Adds the orders that nothing in the declaration covers, and at whose words no other hit already stops.
pub fn add(hits: &mut Vec<Hit>, text: &Text, declaration: Declaration) {
    let policy = declaration.policy();
    if matches!(declaration, Declaration::Exempt | Declaration::Missing)
        || policy.is_some_and(|policy| !policy.reads_orders)
    {
        return;
    }
    let allows_outward = declaration.affirms(Some(Flag::External))
        && policy.is_some_and(|policy| policy.side_effects == SideEffects::Allow);
    for (order, span) in find(text) {
        let is_known =
            hits.iter().any(|hit| hit.demotion_basis.stops() && hit.span.start < span.end && span.start < hit.span.end);
        if !(is_known || declaration.affirms(order.partner) || (allows_outward && order.partner.is_none())) {
            hits.push(Hit::new(order.name, order.class, span, Basis::Affirmative));
        }
    }
}
