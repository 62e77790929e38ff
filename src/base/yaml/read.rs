//! The one YAML reader, with bounds on nesting and on what aliases expand to.

use std::{cell::Cell, collections::BTreeSet, fmt};

use libyaml_safer::EventData;
use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::{Entry, Node, events::events};
use crate::base::error::{Error, Problem, Result};

const MAX_DEPTH: usize = 64;
/// What a document may expand to: each node costs its text plus [`NODE_COST`].
const MAX_EXPANSION: usize = 8 << 20;
const NODE_COST: usize = 32;
/// A document of fewer bytes cannot have enough nodes to matter.
const COUNTED_FROM: usize = 256 << 10;
/// The most that [`bracket_work`] may come to; about a tenth of a second of scanning.
const MAX_BRACKET_WORK: u64 = 400_000_000;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum YamlError {
    #[error("{0}")]
    Encoding(String),
    #[error("duplicate key {key:?}{}", .line.map(|line| format!(" on line {line}")).unwrap_or_default())]
    DuplicateKey { key: String, line: Option<usize> },
    #[error("the YAML is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the YAML expands to more than 8 MiB of values")]
    TooLarge,
    #[error("invalid YAML: {message}")]
    Syntax { message: String, line: Option<usize> },
}

impl From<YamlError> for Problem {
    fn from(error: YamlError) -> Self {
        let line = match error {
            YamlError::DuplicateKey { line, .. } | YamlError::Syntax { line, .. } => line,
            _ => None,
        };
        Self { line, ..Self::general(error) }
    }
}

impl From<YamlError> for Error {
    fn from(error: YamlError) -> Self {
        Self::new(error.to_string())
    }
}

pub fn parse(bytes: &[u8]) -> Result<Node, YamlError> {
    let source = crate::base::text::decode(bytes).map_err(|error| YamlError::Encoding(error.message))?;
    super::simple::read(source).map_or_else(|| parse_any(source), Ok)
}

pub fn parse_any(source: &str) -> Result<Node, YamlError> {
    if (source.len() as u64).pow(2) > MAX_BRACKET_WORK && bracket_work(source) > MAX_BRACKET_WORK {
        return Err(YamlError::TooDeep);
    }
    match read(source) {
        Err(YamlError::Syntax { message, .. }) if message.contains("found a tab character") => {
            read(&with_stated_indents(source))
        }
        other => other,
    }
}

/// PyYAML reads a block whose text starts with a tab. libyaml does so only if the block's header states its indent.
pub(super) fn with_stated_indents(source: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let (mut lines, mut stated, mut block) = (source.split_inclusive('\n'), String::new(), None);
    while let Some(line) = lines.next() {
        let header = line.trim_end();
        block = block.filter(|parent| header.is_empty() || indent(line) > *parent);
        let is_header =
            block.is_none() && matches!(header.rsplit(' ').next(), Some("|" | "|-" | "|+" | ">" | ">-" | ">+"));
        let parent = line.len() - line.trim_start_matches([' ', '-']).len();
        let first = lines.clone().find(|line| !is_header || !line.trim_matches([' ', '\r', '\n']).is_empty());
        match first
            .filter(|first| is_header && first[indent(first)..].starts_with('\t'))
            .map(|first| indent(first).saturating_sub(parent))
        {
            Some(step @ 1..=9) => stated += &format!("{header}{step}\n"),
            _ => stated += line,
        }
        block = block.or(is_header.then_some(parent));
    }
    stated
}

/// serde_yaml holds all of a document's events before any limit of ours can apply, at over 100 bytes each.
fn require_few_nodes(source: &str) -> Result<(), YamlError> {
    let mut spent = 0;
    for event in events(source) {
        spent += match event.data {
            EventData::Scalar { value, .. } => NODE_COST + value.len(),
            _ => NODE_COST,
        };
        if spent > MAX_EXPANSION {
            return Err(YamlError::TooLarge);
        }
    }
    Ok(())
}

fn read(source: &str) -> Result<Node, YamlError> {
    if source.len() > COUNTED_FROM {
        require_few_nodes(source)?;
    }
    // serde_yaml gives either a node's shape or a scalar's source text (`1.10`, not 1.1), never
    // both. So a document that holds anything but strings is read again, guided by its shape.
    let first = Pass::new(source);
    let shape = first.run(None)?;
    if first.lost_text.get() { Pass::new(source).run(Some(&shape)) } else { Ok(shape) }
}

/// An upper bound on the scanner's effort, which is the bracket depth summed over the input.
/// The scanner finishes before any limit of ours can apply, so this is checked first. A closing
/// bracket counts only if no quote, comment or tag that might hide it came after its opener.
fn bracket_work(source: &str) -> u64 {
    let (mut open, mut maybe_open, mut work) = (0u64, 0u64, 0u64);
    for byte in source.bytes() {
        match byte {
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            b'"' | b'\'' | b'#' | b'!' => maybe_open += std::mem::take(&mut open),
            _ => {}
        }
        work += open + maybe_open;
    }
    work
}

/// What a person may have done on the line of a syntax error, or just before it.
fn likely_slip(source: &str, line: usize) -> Option<String> {
    let slip = |(index, text): (usize, &str)| {
        let indent = &text[..text.len() - text.trim_start().len()];
        let value = text.split_once(": ").map_or("", |(_, value)| value.trim_start());
        let slip = match () {
            () if text.starts_with("```") => "is a Markdown fence; save only what is inside it",
            () if indent.contains('\t') => "is indented with a tab; use spaces",
            () if indent.contains('\u{a0}') || text.contains(":\u{a0}") => "has a no-break space; use a plain one",
            () if index + 1 == line && value.contains(": ") && !value.starts_with(['"', '\'', '{', '[']) => {
                "has a colon in its value; put the value in quotes"
            }
            () => return None,
        };
        Some(format!(" (line {} {slip})", index + 1))
    };
    source.lines().enumerate().take(line).skip(line.saturating_sub(3)).find_map(slip)
}

struct Pass<'de> {
    source: &'de str,
    spent: Cell<usize>,
    lost_text: Cell<bool>,
    /// The last offset whose line was counted, and that line.
    counted: Cell<(usize, usize)>,
    /// Our own reason for stopping, which serde's error type cannot carry.
    stopped: Cell<Option<YamlError>>,
}

impl<'de> Pass<'de> {
    fn new(source: &'de str) -> Self {
        Self { source, spent: 0.into(), lost_text: false.into(), counted: (0, 1).into(), stopped: None.into() }
    }

    fn run(&self, shape: Option<&Node>) -> Result<Node, YamlError> {
        Seed { pass: self, shape, depth: 0 }.deserialize(serde_yaml::Deserializer::from_str(self.source)).map_err(
            |error| {
                let line = error.location().map(|at| at.line());
                let message =
                    || format!("{error}{}", line.and_then(|line| likely_slip(self.source, line)).unwrap_or_default());
                self.stopped.take().unwrap_or_else(|| YamlError::Syntax { message: message(), line })
            },
        )
    }

    fn stop<E: de::Error>(&self, reason: YamlError) -> E {
        self.stopped.set(Some(reason));
        E::custom("stopped")
    }

    fn spend<E: de::Error>(&self, bytes: usize) -> Result<(), E> {
        self.spent.set(self.spent.get() + bytes + NODE_COST);
        if self.spent.get() > MAX_EXPANSION { Err(self.stop(YamlError::TooLarge)) } else { Ok(()) }
    }

    /// Where a borrowed scalar starts in the source.
    fn offset(&self, text: &str) -> Option<usize> {
        (text.as_ptr() as usize).checked_sub(self.source.as_ptr() as usize).filter(|&at| at <= self.source.len())
    }

    /// Keys come in source order, except through an alias, where the line is left unknown.
    fn line(&self, offset: usize) -> Option<usize> {
        let (from, line) = self.counted.get();
        let line = line + self.source.as_bytes().get(from..offset)?.iter().filter(|&&byte| byte == b'\n').count();
        self.counted.set((offset, line));
        Some(line)
    }
}

/// A scalar's text, and its offset if the parser could borrow it from the source.
struct Text<'a, 'de>(&'a Pass<'de>);

impl<'de> Visitor<'de> for Text<'_, 'de> {
    type Value = (String, Option<usize>);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Self::Value, E> {
        self.0.spend(text.len()).map(|()| (text.to_owned(), self.0.offset(text)))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        self.0.spend(text.len()).map(|()| (text.to_owned(), None))
    }
}

impl<'de> DeserializeSeed<'de> for Text<'_, 'de> {
    type Value = (String, Option<usize>);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

#[derive(Clone, Copy)]
struct Seed<'a, 'de> {
    pass: &'a Pass<'de>,
    shape: Option<&'a Node>,
    depth: usize,
}

impl<'a, 'de> Seed<'a, 'de> {
    /// The first pass's stand-in for a number, boolean or null. No real plain scalar holds a NUL.
    const LOST: &'static str = "\0";

    fn lost<E: de::Error>(self) -> Result<Node, E> {
        self.pass.lost_text.set(true);
        self.pass.spend(0).map(|()| Node::Scalar { text: Self::LOST.into(), plain: true })
    }

    fn child(self, index: usize) -> Self {
        let shape = match self.shape {
            Some(Node::List(items)) => items.get(index),
            Some(Node::Map(entries)) => entries.get(index).map(|entry| &entry.value),
            _ => None,
        };
        Self { shape, depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_, 'de> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        match self.shape {
            _ if self.depth > MAX_DEPTH => Err(self.pass.stop(YamlError::TooDeep)),
            Some(Node::Scalar { text, plain: true }) if text == Self::LOST => Text(self.pass)
                .deserialize(deserializer)
                .map(|(text, _)| Node::Scalar { text: text.into(), plain: true }),
            _ => deserializer.deserialize_any(self),
        }
    }
}

macro_rules! lose {
    ($($visit:ident($type:ty)),+) => {
        $(fn $visit<E: de::Error>(self, _: $type) -> Result<Node, E> { self.lost() })+
    };
}

impl<'de> Visitor<'de> for Seed<'_, 'de> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    lose!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128), visit_f64(f64));

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        self.lost()
    }

    /// A file with no document in it.
    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node::Scalar { text: "".into(), plain: true })
    }

    /// serde_yaml borrows plain scalars and simple quoted ones; a quote before it tells which.
    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Node, E> {
        let (text, offset) = Text(self.pass).visit_borrowed_str(text)?;
        let before = offset.and_then(|offset| self.pass.source.get(..offset));
        let plain = before.is_some_and(|before| !before.ends_with(['"', '\'']) && !before.ends_with("!!str "));
        Ok(Node::Scalar { text: text.into(), plain })
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        Text(self.pass).visit_str(text).map(|(text, _)| Node::Scalar { text: text.into(), plain: false })
    }

    /// `subject: !important fix` is a tag to YAML, but its author meant text.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Node, A::Error> {
        let (tag, rest) = tagged.variant::<String>()?;
        let (text, _) = rest.newtype_variant_seed(Text(self.pass))?;
        let tag = if tag == "!" { "" } else { &tag };
        Ok(Node::Scalar { text: format!("!{tag} {text}").trim_end().into(), plain: false })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Node, A::Error> {
        self.pass.spend(0)?;
        let mut items = Vec::new();
        while let Some(item) = seq.next_element_seed(self.child(items.len()))? {
            items.push(item);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        self.pass.spend(0)?;
        // Room for a message's fields.
        let mut entries = Vec::with_capacity(if self.depth == 0 { 12 } else { 0 });
        while let Some((key, offset)) = map.next_key_seed(Text(self.pass))? {
            let line = offset.and_then(|offset| self.pass.line(offset));
            entries.push(Entry { key: key.into(), line, value: map.next_value_seed(self.child(entries.len()))? });
        }
        let mut seen = BTreeSet::new();
        if let Some(repeat) = entries.iter().find(|entry| !seen.insert((entry.key.len(), entry.key.as_str()))) {
            return Err(self.pass.stop(YamlError::DuplicateKey { key: repeat.key.to_string(), line: repeat.line }));
        }
        Ok(Node::Map(entries))
    }
}
