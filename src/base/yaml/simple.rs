//! Reads the few forms in which both tools write mail, configs and records, far faster than the full reader does:
//! block mappings and lists of one-line scalars and literal blocks. It gives the same node or none, and never an error.

use super::{
    node::{Entry, Node},
    write::needs_escape,
};

/// These keep a document well within the full reader's limits.
const MAX_BYTES: usize = 64 << 10;
const MAX_INDENT: usize = 24;
const MAX_KEYS: usize = 100;
const MAX_KEY_BYTES: usize = 100;

#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    indent: usize,
    text: &'a str,
    whole: &'a str,
}

struct Reader<'a> {
    line: Option<Line<'a>>,
    rest: &'a str,
}

pub fn read(source: &str) -> Option<Node> {
    let is_printable = || source.bytes().fold(true, |all, byte| all & matches!(byte, b'\n' | b' '..=b'~'));
    let is_ordinary = || is_printable() || !source.contains(|c| c != '\n' && needs_escape(c));
    if source.len() > MAX_BYTES || !source.ends_with('\n') || !is_ordinary() {
        return None;
    }
    let mut reader = Reader { line: None, rest: source };
    reader.advance();
    // A line that no block took is something else, such as the rest of a folded scalar.
    reader.map(0).filter(|_| reader.content().is_none())
}

fn entry_of(text: &str) -> Option<(&str, &str)> {
    let (key, rest) = text.split_at(text.bytes().position(|byte| !byte.is_ascii_alphanumeric() && byte != b'_')?);
    let rest = rest.strip_prefix(':').filter(|rest| rest.is_empty() || rest.starts_with(' '))?;
    (1..MAX_KEY_BYTES).contains(&key.len()).then(|| (key, rest.trim_start_matches(' ')))
}

/// Whether the rest of a line is nothing, or a comment.
fn is_blank(rest: &str) -> bool {
    rest.is_empty() || (rest.starts_with(' ') && rest.trim_start_matches(' ').starts_with('#'))
}

fn scalar(text: &str) -> Option<Node> {
    let (text, plain) = match text.chars().next()? {
        quote @ ('"' | '\'') => {
            let (inner, rest) = text[1..].split_once(quote)?;
            (Some(inner).filter(|inner| is_blank(rest) && !inner.contains('\\'))?, false)
        }
        first if first.is_alphanumeric() || matches!(first, '/' | '_') => {
            let comment = memchr::memchr_iter(b'#', text.as_bytes()).find(|at| text[..*at].ends_with(' '));
            let text = text[..comment.unwrap_or(text.len())].trim_end_matches(' ');
            let is_key = |at: usize| matches!(text.as_bytes().get(at + 1), None | Some(b' '));
            (Some(text).filter(|text| !memchr::memchr_iter(b':', text.as_bytes()).any(is_key))?, true)
        }
        _ if text.strip_prefix("[]").is_some_and(is_blank) => return Some(Node::List(Vec::new())),
        _ => return text.strip_prefix("{}").is_some_and(is_blank).then(|| Node::Map(Vec::new())),
    };
    Some(Node::Scalar { text: text.into(), plain })
}

impl<'a> Reader<'a> {
    fn advance(&mut self) {
        let number = self.line.map_or(1, |line| line.number + 1);
        self.line = memchr::memchr(b'\n', self.rest.as_bytes()).map(|end| {
            let whole = &self.rest[..end];
            let indent = whole.bytes().take_while(|byte| *byte == b' ').count();
            self.rest = &self.rest[end + 1..];
            Line { number, indent, text: &whole[indent..], whole }
        });
    }

    /// Moves past blank lines and comments.
    fn content(&mut self) -> Option<Line<'a>> {
        while self.line.is_some_and(|line| line.text.is_empty() || line.text.starts_with('#')) {
            self.advance();
        }
        self.line
    }

    fn map(&mut self, indent: usize) -> Option<Node> {
        let mut entries = Vec::<Entry>::with_capacity(if indent == 0 { 12 } else { 0 });
        while let Some(line) = self.content().filter(|line| line.indent == indent) {
            let (key, rest) = entry_of(line.text)?;
            if indent > MAX_INDENT || entries.len() == MAX_KEYS || entries.iter().any(|entry| entry.key == key) {
                return None;
            }
            self.advance();
            let value = match rest {
                "" => self.nested(indent)?,
                "|" | "|-" => self.literal(indent, rest == "|")?,
                _ => scalar(rest)?,
            };
            entries.push(Entry { key: key.into(), line: Some(line.number), value });
        }
        (!entries.is_empty()).then_some(Node::Map(entries))
    }

    /// The value of a key that has nothing after it on its line.
    fn nested(&mut self, parent: usize) -> Option<Node> {
        match self.content() {
            Some(line) if line.indent >= parent && line.text.starts_with("- ") => self.list(line.indent),
            Some(line) if line.indent > parent => self.map(line.indent),
            _ => Some(Node::Scalar { text: "".into(), plain: true }),
        }
    }

    fn list(&mut self, indent: usize) -> Option<Node> {
        let mut items = Vec::new();
        while let Some(line) = self.content().filter(|line| line.indent == indent && line.text.starts_with("- ")) {
            let text = &line.text[2..];
            items.push(if entry_of(text).is_some() {
                self.line = Some(Line { indent: indent + 2, text, ..line });
                self.map(indent + 2)?
            } else {
                self.advance();
                scalar(text)?
            });
        }
        Some(Node::List(items))
    }

    fn literal(&mut self, parent: usize, keeps_line_end: bool) -> Option<Node> {
        let indent = self.line.filter(|first| first.indent > parent && !first.text.is_empty())?.indent;
        let mut text = String::new();
        while let Some(line) = self.line.filter(|line| line.indent >= indent || line.text.is_empty()) {
            text.extend([line.whole.get(indent..).unwrap_or_default(), "\n"]);
            self.advance();
        }
        text.truncate(text.trim_end_matches('\n').len() + usize::from(keeps_line_end));
        Some(Node::Scalar { text: text.into(), plain: false })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::yaml::parse_any;

    #[test]
    fn it_reads_what_the_tools_write() {
        let text = "# A note\nid: msg-1\nat: \"2026-05-04T10:00:00Z\"\nnone:\nlist:\n- a  # why\n- key: 'b'\n  more: []  # none\n\
                    inner:\n  on: yes\nbody: |\n  Grüße: one\n\n    # two\nauth: x\n";
        assert_eq!(read(text), Some(parse_any(text).unwrap()));
    }

    fn line() -> impl Strategy<Value = String> {
        let indent = prop::sample::select(&["", "", "", "", " ", "  ", "  ", "    ", "- ", "  - "]);
        let key = prop_oneof![8 => "[a-z]{1,2}: ", 2 => Just(String::new()), 1 => "[a0_<?-]{0,2}:"];
        let value = prop_oneof![
            6 => prop::sample::select(&["", "", "|", "|-", "x", "1.10", "null", "[]", "{}", "\"\"", "'a'", "# c", "[] # c", "'a' #'", "{}#"]).prop_map(String::from),
            2 => "[a1é/][a :#'\",\\[\\]{}!&*|>%@`\\\\\u{a0}-]{0,4}",
            1 => "[\"'][a :#'\"\\\\]{0,3}[\"']",
            1 => "[a :#.!&*|+>\t\r\u{85}\u{2028}-]{0,3}",
        ];
        (indent, key, value).prop_map(|(indent, key, value)| format!("{indent}{key}{value}\n"))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, failure_persistence: None, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn whatever_it_reads_the_full_reader_reads_alike(lines in prop::collection::vec(line(), 1..7)) {
            // Each start of the lines, so that a late one that it refuses does not hide the others.
            for text in (1..=lines.len()).map(|count| lines[..count].concat()) {
                if let Some(node) = read(&text) {
                    prop_assert_eq!(Ok(node), parse_any(&text), "{:?}", text);
                }
            }
        }
    }
}
