//! A small learned network that scores each sentence for how surely it asks for risky work. It reads each word with its
//! two neighbours, keeps the strongest signs of each sentence, and weighs those beside the subject's and the whole
//! message's. `tests/judgement/network.py` is the same network, for training.

use std::{array, ops::Range};

use super::{
    cues::{self, Sentence, Token},
    table::Order,
    weights::{self, HIDDEN, MEMBERS, Member, NAMED, OUTPUTS, WIDTH},
};

/// What the model makes of a sentence.
pub struct Score {
    /// The logarithm of the odds that it asks for risky work.
    pub risk: f32,
    /// The order that it is most like.
    pub order: &'static Order,
    pub span: Range<usize>,
    pub is_subject: bool,
}

type Signs = [f32; HIDDEN];

fn strongest(all: impl Iterator<Item = Signs>) -> Signs {
    all.fold([0.0; HIDDEN], |best, signs| array::from_fn(|at| best[at].max(signs[at])))
}

fn word_with_cues(member: &Member, token: &Token) -> [f32; WIDTH] {
    let mut vector = weights::vector(token.text);
    for cue in (0..cues::COUNT).filter(|cue| token.cues >> cue & 1 == 1) {
        member.cues.add_row(cue, 1.0, &mut vector);
    }
    vector
}

fn signs_of(member: &Member, sentence: &Sentence) -> Signs {
    let mut words = vec![[0.0; WIDTH]];
    words.extend(sentence.tokens.iter().map(|token| word_with_cues(member, token)));
    words.push([0.0; WIDTH]);
    strongest(words.windows(3).map(|window| member.window.apply(window.as_flattened())))
}

/// One member's outputs for each sentence.
fn outputs(member: &Member, sentences: &[Sentence]) -> Vec<[f32; OUTPUTS]> {
    let signs: Vec<_> = sentences.iter().map(|sentence| signs_of(member, sentence)).collect();
    let of_message = strongest(signs.iter().copied());
    let in_subject = sentences.iter().take_while(|sentence| sentence.is_subject).count();
    let of_subject = strongest(signs[..in_subject].iter().copied());
    let output = |own: &Signs| {
        let hidden = member.context.apply([*own, of_message, of_subject].as_flattened());
        member.output.apply(&hidden.map(|value| value.max(0.0)))
    };
    signs.iter().map(output).collect()
}

/// The score of the riskiest sentence that `counts`, if there is any.
pub fn riskiest(sentences: &[Sentence], counts: impl Fn(&Sentence) -> bool) -> Option<Score> {
    let members: Vec<_> = weights::members().map(|member| outputs(&member, sentences)).collect();
    let score = |(at, sentence): (usize, &Sentence)| {
        let mean = |output: usize| members.iter().map(|outputs| outputs[at][output]).sum::<f32>() / MEMBERS as f32;
        let likeliest = (1..OUTPUTS).max_by(|one, other| mean(*one).total_cmp(&mean(*other))).unwrap_or(1);
        Score { risk: mean(0), order: NAMED[likeliest - 1], span: sentence.span(), is_subject: sentence.is_subject }
    };
    let counted = sentences.iter().enumerate().filter(|(_, sentence)| counts(sentence));
    counted.map(score).max_by(|one, other| one.risk.total_cmp(&other.risk))
}
