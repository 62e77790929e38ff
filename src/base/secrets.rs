//! The values of secret variables, which are masked in whatever a run has written for others to read.

use std::{
    borrow::Cow,
    path::Path,
    sync::{
        LazyLock, PoisonError, RwLock,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::base::text::among;

/// No other process gets this variable.
pub const FORGE_TOKEN: &str = "OACP_FORGE_TOKEN";
/// Those in which the forges' own tools look for a token. Git's helpers may need them.
pub const GITHUB_TOKENS: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
pub const ENTERPRISE_TOKENS: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
pub const GITEA_TOKEN: &str = "GITEA_TOKEN";

pub const MASK: &str = "***";
/// A shorter value would be found in ordinary text.
const SHORTEST: usize = 8;
/// The words of a name, and then the endings of one, that tell of a secret.
const WORDS: &str = "auth pass pat pin dsn cookie private signature jwt bearer";
const ENDINGS: [&str; 9] =
    ["key", "token", "secret", "secrets", "password", "passwd", "passphrase", "credential", "credentials"];

/// The longest come first, since one may hold another.
static VALUES: LazyLock<RwLock<Vec<String>>> = LazyLock::new(|| {
    let mut values = Vec::new();
    for (name, value) in std::env::vars_os() {
        add_to(&mut values, secret_in(&name.to_string_lossy(), &value.to_string_lossy()).unwrap_or_default());
    }
    RwLock::new(values)
});

/// Whether a variable or a setting, by its name, holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| among(word, WORDS) || ENDINGS.iter().any(|ending| word.ends_with(ending)))
}

/// The `user:password` of an address.
pub fn login_in(address: &str) -> Option<&str> {
    let (_, rest) = address.split_once("://")?;
    let authority = rest.split(['/', ' ', '"', '\'']).next()?;
    authority.rsplit_once('@').map(|(login, _)| login)
}

fn secret_in<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    if is_secret_name(name) {
        let names_a_file = value.starts_with('/') && Path::new(value).exists();
        return if names_a_file { None } else { Some(value) };
    }
    login_in(value)?.split_once(':').map(|(_, password)| password)
}

/// Output is masked line by line, so each line of a key counts by itself.
fn add_to(values: &mut Vec<String>, secret: &str) {
    for line in secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST && !line.starts_with("-----")) {
        let in_json = serde_json::Value::from(line).to_string();
        values.extend([line, &in_json[1..in_json.len() - 1]].map(String::from));
    }
    values.sort_by(|one, other| other.len().cmp(&one.len()).then(one.cmp(other)));
    values.dedup();
}

/// For a secret that is in no variable of ours, such as the token of a login.
pub fn add(secret: &str) {
    add_to(&mut VALUES.write().unwrap_or_else(PoisonError::into_inner), secret);
}

pub fn values() -> Vec<String> {
    VALUES.read().unwrap_or_else(PoisonError::into_inner).clone()
}

static IS_FOR_RUNS: AtomicBool = AtomicBool::new(false);

/// From now on, whatever this process mails may be a run's words.
pub fn speak_for_runs() {
    IS_FOR_RUNS.store(true, Ordering::Relaxed);
}

/// What a person sends is left as it is.
pub fn mask_in_mail(text: &str) -> Cow<'_, str> {
    if IS_FOR_RUNS.load(Ordering::Relaxed) { mask(text) } else { text.into() }
}

fn mask_with<'a>(values: &[String], text: &'a str) -> Cow<'a, str> {
    let mut text = Cow::from(text);
    for value in values {
        if text.contains(value) {
            text = text.replace(value, MASK).into();
        }
    }
    text
}

pub fn mask(text: &str) -> Cow<'_, str> {
    mask_with(&VALUES.read().unwrap_or_else(PoisonError::into_inner), text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_the_words_of_its_name() {
        for name in ["STRIPE_SECRET_KEY", "GH_TOKEN", "PGPASSWORD", "BILLING_PIN", "_authToken", "npm_config__auth"] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["GIT_AUTHOR_NAME", "PATH", "PWD", "MAX_THINKING_TOKENS", "KEYBOARD", "SPINNER"] {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn a_value_is_masked_whole_by_its_lines_in_json_and_in_an_address() {
        let mut values = Vec::new();
        for (name, value) in [
            ("API_KEY", "made\"up-value"),
            ("SIGNING_KEY", "-----BEGIN KEY-----\nfirstLine01\nsecondLine02\n-----END KEY-----"),
            ("DATABASE_URL", "postgres://app:hunter2hunter2@db/app"),
            ("USE_AUTH", "true"),
            ("SSH_AUTH_SOCK", "/dev/null"),
        ] {
            add_to(&mut values, secret_in(name, value).unwrap_or_default());
        }
        let text = r#"made"up-value "made\"up-value" secondLine02 hunter2hunter2 true /dev/null"#;
        assert_eq!(mask_with(&values, text), r#"*** "***" *** *** true /dev/null"#);
    }
}
