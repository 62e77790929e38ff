//! Text for a forge, which acts on what it reads in a title, a comment or the message of a commit.

use std::{collections::HashSet, ops::RangeInclusive, sync::LazyLock};

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

/// A word that closes or reopens an issue, and the reference after it.
static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"(?:\b|_)(?:clos(?:e[sd]?|ing)|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)";
    let reference = r"\S*?(?:[#!]\d|gh-\d|/(?:issues|pulls?)/\d)";
    Regex::new(&format!(r"(?i)({word})([\s:*_`~>()\[\]]+{reference}|[#!]\d)")).expect("the pattern is valid")
});
static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(^|[^A-Za-z0-9])@([A-Za-z0-9_])").expect("the pattern is valid"));

static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)<!--.*?(?:-->|\z)").expect("the pattern is valid"));
const TAGS: RangeInclusive<char> = '\u{E0000}'..='\u{E007F}';

/// The same words, which then ping nobody and close no issue. A squash can make a commit's message of any text, so code
/// is no exception.
pub fn defused(text: &str) -> String {
    let text = ORDER.replace_all(text, "${1} issue${2}");
    let mut text = text.into_owned();
    // One mention may end where the next begins.
    while MENTION.is_match(&text) {
        text = MENTION.replace_all(&text, "${1}@ ${2}").into_owned();
    }
    text
}

/// A block of code that the text cannot end.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", defused(text.trim()))
}

/// Markdown without what a forge does not show: comments, the definitions of links that nothing uses, and Unicode's tags.
pub fn visible(markdown: &str) -> String {
    let mut text = markdown.to_owned();
    // Each turn finds only the first definition of a name.
    loop {
        let shown = without_hidden(&text);
        if shown.len() == text.len() {
            return shown;
        }
        text = shown;
    }
}

fn without_hidden(markdown: &str) -> String {
    let mut parser = Parser::new(markdown).into_offset_iter();
    let mut hidden = Vec::new();
    let mut used = HashSet::new();
    for (event, range) in parser.by_ref() {
        match event {
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let comments = COMMENT.find_iter(&markdown[range.clone()]);
                hidden.extend(comments.map(|comment| range.start + comment.start()..range.start + comment.end()));
            }
            Event::Start(Tag::Link { id, .. } | Tag::Image { id, .. }) => drop(used.insert(id.to_lowercase())),
            _ => {}
        }
    }
    let unused = parser.reference_definitions().iter().filter(|(id, _)| !used.contains(&id.to_lowercase()));
    hidden.extend(unused.map(|(_, definition)| definition.span.clone()));
    let is_shown = |(at, c): &(usize, char)| !TAGS.contains(c) && !hidden.iter().any(|range| range.contains(at));
    markdown.char_indices().filter(is_shown).map(|(_, c)| c).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_form_of_an_order_or_a_mention_is_left() {
        for (text, harmless) in [
            ("Closes #1, fixes: o/r#2", "Closes issue #1, fixes issue: o/r#2"),
            ("**RESOLVED** GH-3", "**RESOLVED issue** GH-3"),
            ("fix\nhttps://example.com/o/r/issues/4", "fix issue\nhttps://example.com/o/r/issues/4"),
            ("(@al,@bo) _@_@team/x", "(@ al,@ bo) _@ _@ team/x"),
        ] {
            assert_eq!(defused(text), harmless);
            assert_eq!(defused(harmless), harmless);
        }
    }

    #[test]
    fn an_address_and_a_plain_reference_stay() {
        let text = "fix: the prefix #2 of dana@example.com, as in #3";
        assert_eq!(defused(text), text);
    }

    #[test]
    fn only_what_is_shown_is_kept() {
        let text = "See `<!--` and [this].<!-- a -->\n\n<!--\nb\n-->\n\n[//]: # (c)\n[//]: # (d)\n[this]: /url\n";
        assert_eq!(
            visible(text).split_whitespace().collect::<Vec<_>>().join(" "),
            "See `<!--` and [this]. [this]: /url"
        );
    }

    #[test]
    fn a_fence_is_longer_than_any_in_its_text() {
        assert_eq!(fenced("a\n````\nb"), "`````text\na\n````\nb\n`````");
    }
}
