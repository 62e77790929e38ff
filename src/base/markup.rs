//! Text for a forge, which acts on what it reads in a title, a comment or the message of a commit.

use std::sync::LazyLock;

use regex::Regex;

/// A word that closes or reopens an issue, and the reference after it.
static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"(?:\b|_)(?:clos(?:e[sd]?|ing)|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)";
    let reference = r"\S*?(?:[#!]\d|gh-\d|/(?:issues|pulls?)/\d)";
    Regex::new(&format!(r"(?i)({word})([\s:*_`~>()\[\]]+{reference}|[#!]\d)")).expect("the pattern is valid")
});
static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(^|[^A-Za-z0-9])@([A-Za-z0-9_])").expect("the pattern is valid"));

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
    fn a_fence_is_longer_than_any_in_its_text() {
        assert_eq!(fenced("a\n````\nb"), "`````text\na\n````\nb\n`````");
    }
}
