//! A node is a parsed value whose scalars are still text. Most keys and scalars are short, and those need no allocation.

use compact_str::CompactString;
use serde_json::{Map, Number, Value};

use crate::base::error::Problem;

#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    /// `plain` means written without quotes, so that YAML 1.1 may read a type into it.
    Scalar {
        text: CompactString,
        plain: bool,
    },
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub key: CompactString,
    /// Counted from 1. Unknown for a key that is written with escapes.
    pub line: Option<usize>,
    pub value: Node,
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// The entries of a mapping, and none for anything else.
    pub fn entries(&self) -> &[Entry] {
        match self {
            Self::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The line of the deepest key that exists along a dotted path.
    pub fn line_of(&self, path: &str) -> Option<usize> {
        let (key, rest) = path.split_once('.').unwrap_or((path, ""));
        let entry = self.entry(key.split('[').next().unwrap_or(key))?;
        entry.value.line_of(rest).or(entry.line)
    }

    /// A fault of the field at a dotted path.
    pub fn problem(&self, path: &str, fault: impl std::fmt::Display) -> Problem {
        Problem { field: Some(path.into()), line: self.line_of(path), message: format!("'{path}' {fault}") }
    }

    /// Resolves types and merge keys as PyYAML does. Dates stay text.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Scalar { text, plain: true } => resolve(text),
            Self::Scalar { text, .. } => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_value).collect(),
            Self::Map(entries) => {
                let mut map = Map::new();
                let merged = match self.get("<<") {
                    Some(Self::List(sources)) => sources.as_slice(),
                    Some(source @ Self::Map(_)) => std::slice::from_ref(source),
                    _ => &[],
                };
                for source in merged.iter().rev() {
                    if let Value::Object(source) = source.to_value() {
                        map.extend(source);
                    }
                }
                let own = entries.iter().filter(|entry| entry.key != "<<" || merged.is_empty());
                map.extend(own.map(|entry| (entry.key.to_string(), entry.value.to_value())));
                map.into()
            }
        }
    }
}

fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        _ => (integer(text).map(Number::from).or_else(|| float(text))).map_or_else(|| text.into(), Value::Number),
    }
}

fn integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit()) || unsigned.contains(['-', '+']) {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let magnitude = match digits.as_bytes() {
        [b'0', b'x', ..] => i64::from_str_radix(&digits[2..], 16).ok()?,
        [b'0', b'b', ..] => i64::from_str_radix(&digits[2..], 2).ok()?,
        [b'0', ..] => i64::from_str_radix(&digits, 8).ok()?,
        _ => {
            // Base 60, as in `1:30`.
            let mut parts = digits.split(':');
            let first = parts.next()?.parse::<i64>().ok()?;
            parts.try_fold(first, |total, part| {
                total.checked_mul(60)?.checked_add(part.parse().ok().filter(|&n| part.len() <= 2 && n < 60)?)
            })?
        }
    };
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// YAML 1.1 wants a dot in a float, and a sign in its exponent.
fn float(text: &str) -> Option<Number> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "+"));
    let leads =
        mantissa.starts_with('.') || mantissa.trim_start_matches(['-', '+']).starts_with(|c: char| c.is_ascii_digit());
    if !leads || !mantissa.contains('.') || !exponent.starts_with(['-', '+']) {
        return None;
    }
    Number::from_f64(text.replace('_', "").parse().ok()?)
}
