//! Secrets that can be told by their form.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::base::secrets;

const FORMS: [(&str, &str); 11] = [
    ("a private key", r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?s:.){0,200}?[A-Za-z0-9+/]{40}(?s:[^-])*"),
    ("a private key", r"AGE-SECRET-KEY-1[A-Z0-9]{58}|PuTTY-User-Key-File-\d(?s:.)*?Private-MAC: \w+"),
    ("a token of GitHub", r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{50,})"),
    ("a token of GitLab", r"\bglpat-[\w-]{20,}"),
    ("a key of AWS", r"\b(?:AKIA|ASIA)[A-Z2-7]{16}\b"),
    ("a key of Google", r"\bAIza[\w-]{35}"),
    ("a key of a model's provider", r"\bsk-(?:ant|proj|svcacct|admin|or)-[\w-]{32,}|\bsk-[A-Za-z0-9]{40,}"),
    ("a token of Hugging Face", r"\bhf_[A-Za-z]{34}\b"),
    ("a token of Slack", r"\bxox[abeprs]-[A-Za-z0-9-]{20,}"),
    ("a key of Stripe", r"\b[rs]k_live_[A-Za-z0-9]{20,}"),
    ("a token of a package registry", r"\bnpm_[A-Za-z0-9]{36}\b|\bpypi-AgE[\w-]{50,}"),
];

static PATTERNS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    FORMS.map(|(kind, form)| (kind, Regex::new(&format!("(?-u){form}")).expect("the pattern is valid"))).into()
});

/// Each with its kind, in words. The samples in vendors' manuals end in EXAMPLE.
pub fn found_in(bytes: &[u8]) -> impl Iterator<Item = (&'static str, &[u8])> {
    let found = PATTERNS.iter().flat_map(|(kind, pattern)| pattern.find_iter(bytes).map(|it| (*kind, it.as_bytes())));
    found.filter(|(_, secret)| !secret.ends_with(b"EXAMPLE"))
}

/// For text that goes to the forge. The values of our own secrets are masked too.
pub fn masked(text: &str) -> String {
    let mut bytes = secrets::mask(text).as_bytes().to_vec();
    for (_, pattern) in PATTERNS.iter() {
        bytes = pattern.replace_all(&bytes, secrets::MASK.as_bytes()).into_owned();
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_found_by_its_body_and_not_by_its_heading() {
        let heading = ["-----BEGIN", "OPENSSH PRIVATE KEY-----"].join(" ");
        assert_eq!(found_in(format!("if text.starts_with({heading:?})").as_bytes()).count(), 0);
        for gap in ["\n", "\r\n", "\\n"] {
            let key = format!("{heading}{gap}{0}{gap}{0}{gap}-----END", "b3Bl".repeat(16));
            assert_eq!(found_in(key.as_bytes()).map(|(kind, _)| kind).collect::<Vec<_>>(), ["a private key"]);
            assert_eq!(masked(&key), "***-----END");
        }
    }

    #[test]
    fn a_token_is_masked_and_a_manuals_sample_is_no_secret() {
        assert_eq!(masked(&format!("Use ghp_{}.", "a".repeat(36))), "Use ***.");
        assert_eq!(found_in(format!("AKIA{}EXAMPLE", "A".repeat(9)).as_bytes()).count(), 0);
    }
}
