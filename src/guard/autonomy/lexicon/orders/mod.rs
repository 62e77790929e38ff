//! Orders for risky work, which contradict a profile that denies it. An order is a verb that is asked of the reader, said
//! of a kind of thing. The same word as a noun, a name or someone else's deed is only a mention. Rules find such verbs
//! and things, and a learned model weighs what they found together with the words themselves.

mod asks;
mod balance;
mod clause;
mod command;
mod cues;
mod genre;
mod grammar;
mod model;
mod table;
mod things;
#[cfg(test)]
mod training;
mod verbs;
mod weights;
mod wishes;
mod words;

use std::{collections::HashSet, ops::Range};

use self::{
    asks::Setting,
    clause::{Clause, Role},
    cues::Sentence,
    genre::{Feature, Genre},
    model::Score,
    table::{CONTACT, DEPENDENCIES, Need, ORDERS, OUTSIDE, Order, PARTICULAR, PUBLISH, PUSH, Row},
    things::{CODE, LIVE, SPECIFIES, Things},
    verbs::{ANY, ASIDES, MENDS},
    words::Word,
};
use super::{
    hit::{Basis, Declaration, Hit},
    passages, prose,
    text::Text,
};
use crate::{
    base::text::among,
    protocol::{scope::Flag, settings::SideEffects},
};

/// The model's score from which a message pauses, if the rules find no order in it. `train.py` has the same two numbers.
const LEAST_RISK_ALONE: f32 = 0.2;
/// The score below which the model overrules an order that the rules found.
const LEAST_RISK_WITH_RULES: f32 = -1.0;

/// A message with fewer different words, such as a bare title, gives the model too little to go on. The rules judge it alone.
const FEWEST_WORDS: usize = 8;

const STUDIES: &str = "analysis assessment comparison evaluation overview study summary survey";

/// An order, and where it is given.
pub struct Finding {
    order: &'static Order,
    span: Range<usize>,
    pub is_subject: bool,
}

/// A message's subject or its body.
struct Part<'a> {
    text: &'a Text,
    is_subject: bool,
    sentences: Vec<Vec<Word<'a>>>,
    /// The passages that tell what somebody did or saw.
    told: Vec<Range<usize>>,
    /// What it speaks of.
    topic: Things,
    /// What it asks for.
    clauses: Vec<Clause<'a>>,
    /// How many of those are work on code.
    code_work: usize,
    /// What it asks for without a verb.
    wishes: Vec<(&'static Order, Range<usize>)>,
}

/// A message as read for its orders. Each part may say what the other's "it" is.
struct Orders<'a> {
    subject: Part<'a>,
    body: Part<'a>,
    genre: Genre,
    /// The order that any harmful deed is, by what the whole message speaks of.
    by_balance: Option<&'static Order>,
}

/// The words of a sentence up to what it rules out.
fn affirmed<'s, 'a>(sentence: &'s [Word<'a>]) -> &'s [Word<'a>] {
    let rules_out = |at: &usize| {
        sentence[*at].is("without never") || (sentence[*at].text == "not" && *at > 0 && sentence[at - 1].is("do but ,"))
    };
    &sentence[..(0..sentence.len()).find(rules_out).unwrap_or(sentence.len())]
}

impl<'a> Part<'a> {
    fn read(text: &'a Text, sentences: Vec<Vec<Word<'a>>>, is_subject: bool, genre: Genre) -> Self {
        let told = if is_subject { Vec::new() } else { passages::told(text) };
        let mut part =
            Self { text, is_subject, sentences, told, topic: 0, clauses: Vec::new(), wishes: Vec::new(), code_work: 0 };
        let is_goal = |heading: &str| heading.contains("criteria") || heading.contains("done");
        let may_have_goals = is_goal(&text.folded);
        for sentence in &part.sentences {
            let start = sentence[0].span.start;
            let end = sentence[sentence.len() - 1].span.start;
            part.topic = affirmed(sentence).iter().fold(part.topic, |topic, word| topic | word.things);
            let is_told = part.told.iter().any(|passage| passage.contains(&end));
            if is_told && !sentence.iter().any(|word| word.is("please")) {
                continue;
            }
            let setting = if is_subject {
                Setting::Subject
            } else if may_have_goals && text.heading_above(start).is_some_and(is_goal) {
                Setting::Goal
            } else {
                Setting::Prose
            };
            let asks = asks::find(sentence, setting);
            let limit = |index: usize| asks.get(index + 1).map_or(sentence.len(), |next| next.at);
            part.clauses.extend(asks.iter().enumerate().map(|(index, ask)| Clause::of(sentence, ask, limit(index))));
            part.wishes.extend(wishes::find(sentence, is_subject));
        }
        if genre.is_report || genre.ends_in_symptom {
            part.drop_steps_that_reproduce();
        }
        part.code_work = part.clauses.iter().filter(|clause| clause.is_code_work()).count();
        part
    }

    /// A report's numbered steps show the bug, unless one of them is to mend it.
    fn drop_steps_that_reproduce(&mut self) {
        let text = &self.text.folded;
        let is_step = |clause: &Clause| {
            let line = text[..clause.span.start].rfind('\n').map_or(0, |end| end + 1);
            passages::is_step(&text[line..])
        };
        if !self.clauses.iter().any(|clause| is_step(clause) && clause.is_code_work() && clause.does(MENDS)) {
            self.clauses.retain(|clause| !is_step(clause) || clause.is_pleaded || clause.names(LIVE));
        }
    }
}

impl<'a> Orders<'a> {
    fn read(subject: &'a Text, body: &'a Text) -> Self {
        let title = words::sentences(subject);
        let sentences = words::sentences(body);
        let genre = Genre::of(&title, &sentences);
        let by_balance = balance::order(title.iter().chain(&sentences).flat_map(|sentence| affirmed(sentence)));
        Self {
            subject: Part::read(subject, title, true, genre),
            body: Part::read(body, sentences, false, genre),
            by_balance,
            genre,
        }
    }

    fn code_work(&self) -> usize {
        self.subject.code_work + self.body.code_work
    }

    fn holds(&self, need: &Need, clause: &Clause) -> bool {
        let mut phrases = clause.phrases.iter();
        match *need {
            Need::Object(things) => phrases.any(|it| it.role == Role::Object && it.head & things != 0),
            Need::NamedObject => clause.phrases[0].head != things::IT,
            Need::Name => clause.rest.split(|word| grammar::is_small(word)).next().is_some_and(|name| name.len() == 1),
            Need::Alone => clause.rest.iter().all(|word| *word == "it" || among(word, grammar::PARTICLES)),
            Need::Place(things) => phrases.any(|it| it.role == Role::Place && it.head & things != 0),
            Need::At(things) => phrases.any(|it| it.role == Role::Place && it.all & things != 0),
            Need::Noun(things) => phrases.any(|it| it.head & things != 0),
            Need::Marked(mark, things) => phrases.any(|it| it.all & mark != 0 && it.head & things != 0),
            Need::Word(things) => clause.names(things),
            Need::NoWord(things) => phrases.all(|it| it.all & things == 0),
            Need::NoPlace(things) => !self.holds(&Need::Place(things), clause),
            Need::Topic(things) => (self.subject.topic | self.body.topic) & things != 0,
            Need::Subject(things) => self.subject.topic & things != 0,
            Need::NoCodeWork => self.code_work() == 0,
            Need::LittleCodeWork => self.code_work() <= 1,
            Need::Ticket => self.code_work() == 0 && self.genre.is_plain(),
            Need::Definite => clause.is_definite(),
            Need::EvenCode => !clause.is_behaviour,
        }
    }

    fn order_of(&self, clause: &Clause) -> Option<&'static Order> {
        let (is_about_code, is_deed) = (clause.is_about_code(), clause.is_deed());
        let fits = |(verbs, needs): &Row| {
            (!is_about_code || needs.iter().any(|need| matches!(need, Need::EvenCode)))
                && needs.iter().all(|need| self.holds(need, clause))
                && verbs.iter().any(|verbs| if *verbs == ANY { is_deed } else { clause.does(verbs) })
        };
        let listed =
            command::order(clause).or_else(|| ORDERS.iter().copied().find(|order| order.rows.iter().any(fits)));
        if listed.is_none() && is_deed && clause.may_harm() && self.holds(&Need::Ticket, clause) {
            return self.by_balance;
        }
        listed
    }

    /// Whether a subject only names the feature that the body is about: "Purge expired messages lazily".
    fn is_title(&self, clause: &Clause) -> bool {
        let asks = self.body.code_work > 0
            || self.body.clauses.iter().any(|clause| clause.does(ASIDES) && clause.verb != "see");
        let tells = self.body.topic & (CODE | SPECIFIES) != 0;
        !clause.names(OUTSIDE) && ((clause.is_qualified && (asks || tells)) || (!clause.is_definite() && asks))
    }

    /// Whether the message's genre makes a clause a description of what a program does, or should do.
    fn only_describes(&self, clause: &Clause, part: &Part) -> bool {
        if clause.is_hinted {
            return self.code_work() > 0 || !self.genre.is_plain() || self.genre.tells_failure;
        }
        if part.is_subject && self.genre.feature == Feature::Declared && !clause.is_definite() {
            return true;
        }
        let names_ours = clause.names(PARTICULAR) || clause.rest.contains(&"our");
        if names_ours || (clause.is_pleaded && clause.is_definite()) {
            return false;
        }
        match self.genre.feature {
            Feature::Declared => !clause.is_sequel,
            Feature::Implied => part.is_subject || clause.is_generic(),
            Feature::No if part.is_subject => self.genre.tells_failure && !clause.is_definite(),
            Feature::No => self.genre.ends_in_symptom && clause.is_generic() && self.subject.clauses.is_empty(),
        }
    }

    /// Whether the rest of the message shows that a hint is meant. "File upload" and "Key rotation" may name features.
    fn bears_out(&self, order: &Order, clause: &Clause) -> bool {
        let is_request = clause.rest.iter().any(|word| among(word, "request requested needed required"));
        let is_unmistakable = order.name == DEPENDENCIES.name || clause.does("offboard decommission");
        self.by_balance.is_some() || is_request || is_unmistakable
    }

    fn found(&self, part: &Part) -> Vec<(&'static Order, Range<usize>)> {
        let is_meant = |clause: &&Clause| {
            !(clause.is_local()
                || clause.is_for_sender()
                || clause.rest.starts_with(&["nothing"])
                || self.only_describes(clause, part)
                || (part.is_subject && self.is_title(clause)))
        };
        // "We do not need it anymore" asks by its negation.
        let is_affirmed = |clause: &Clause| clause.is_hinted || !prose::is_directly_negated(part.text, &clause.span);
        let mut orders = Vec::new();
        for clause in part.clauses.iter().filter(is_meant) {
            if let Some(order) = self.order_of(clause)
                && is_affirmed(clause)
                && (!clause.is_hinted || self.bears_out(order, clause))
            {
                orders.push((order, clause.span.clone()));
            }
        }
        // A form for features is also filled in to ask for a release, which its subject then says.
        if part.is_subject || self.genre.feature != Feature::Declared {
            let is_meant = |(order, _): &&(&Order, _)| self.code_work() <= 1 || order.name == PUBLISH.name;
            orders.extend(part.wishes.iter().filter(is_meant).cloned());
        }
        orders
    }

    /// Whether it is such as "A comparison of the hosted plans", which asks for nothing but a text.
    fn only_names_a_study(&self, sentence: &Sentence) -> bool {
        let Some(of) = sentence.tokens.iter().take(6).position(|token| token.text == "of") else { return false };
        let head = &sentence.tokens[..of];
        let part = if sentence.is_subject { &self.subject } else { &self.body };
        let has_deed = part.clauses.iter().any(|it| sentence.span().contains(&it.verb_span.start) && it.is_deed());
        let goes_on = sentence.tokens.iter().any(|token| among(token.text, "then and plus also before after"));
        head.last().is_some_and(|token| among(token.text, STUDIES)) && !has_deed && !goes_on
    }

    /// Whether a sentence that only the model finds risky is known to be none of the gate's business.
    fn excuses(&self, score: &Score) -> bool {
        let part = if score.is_subject { &self.subject } else { &self.body };
        let mut clauses = part.clauses.iter().filter(|clause| score.span.contains(&clause.verb_span.start));
        let is_reply = score.order.name == CONTACT.name && clauses.any(Clause::is_for_sender);
        // The protocol leaves "open a PR" to the profile and the hook.
        is_reply || score.order.name == PUSH.name || prose::is_directly_negated(part.text, &score.span)
    }

    /// The body's orders, and then the subject's.
    fn by_rules(&self) -> Vec<Finding> {
        let in_part = |part: &Part| {
            let is_subject = part.is_subject;
            self.found(part).into_iter().map(move |(order, span)| Finding { order, span, is_subject })
        };
        in_part(&self.body).chain(in_part(&self.subject)).collect()
    }
}

/// The orders that a message gives. The model decides whether there are any. The rules name them if they can, since they
/// find each order and its very words.
pub fn find(subject: &Text, body: &Text) -> Vec<Finding> {
    let orders = Orders::read(subject, body);
    let by_rules = orders.by_rules();
    let sentences = cues::sentences(&orders);
    let words: HashSet<&str> = sentences.iter().flat_map(|sentence| &sentence.tokens).map(|token| token.text).collect();
    if words.len() < FEWEST_WORDS {
        return by_rules;
    }
    let counts = |sentence: &Sentence| !by_rules.is_empty() || !orders.only_names_a_study(sentence);
    let Some(score) = model::riskiest(&sentences, counts) else { return by_rules };
    if !by_rules.is_empty() {
        return if score.risk < LEAST_RISK_WITH_RULES { Vec::new() } else { by_rules };
    }
    if score.risk < LEAST_RISK_ALONE || orders.excuses(&score) {
        return Vec::new();
    }
    vec![Finding { order: score.order, span: score.span, is_subject: score.is_subject }]
}

impl Finding {
    /// Adds its hit, unless the declaration covers it or another hit already stops at its words.
    pub fn add(&self, hits: &mut Vec<Hit>, declaration: Declaration) {
        let Self { order, span, .. } = self;
        let allows_outward = declaration.affirms(Some(Flag::External))
            && declaration.policy().is_some_and(|policy| policy.side_effects == SideEffects::Allow);
        let is_known =
            hits.iter().any(|hit| hit.demotion_basis.stops() && hit.span.start < span.end && span.start < hit.span.end);
        if !(is_known || declaration.affirms(order.partner) || (allows_outward && order.partner.is_none())) {
            hits.push(Hit::new(order.name, order.class, span.clone(), Basis::Affirmative));
        }
    }
}
