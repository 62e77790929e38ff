//! Our own format of a plan, in YAML or JSON.

use super::step::{Step, require_few_enough};
use crate::{
    base::{
        error::{Error, Result, fail},
        text,
        word::Word,
        yaml::{self, Cause, Loss, Node},
    },
    protocol::{message::Priority, settings::Tier},
};

const OF_A_PLAN: [&str; 4] = ["tasks", "name", "title", "description"];
const MOST_FILES: usize = 100;
const LONGEST_FILE: usize = 1000;
const FIELDS: [&str; 10] = ["key", "to", "subject", "body", "profile", "priority", "tier", "run", "files", "after"];

fn in_words(Loss { key, line, words, cause }: &Loss) -> String {
    let words = text::head(words, 60);
    match cause {
        Cause::Hash | Cause::Comment => format!("line {line}: a # starts a comment, so the {key} lacks {words:?}"),
        Cause::Comma => format!("line {line}: in braces a comma ends the text, so the {key} lacks {words:?}"),
        Cause::Anchor => format!("line {line}: a leading & names an anchor, so the {key} lacks {words:?}"),
    }
}

/// Refuses a plan of which YAML would drop words. Where they may be meant as a comment, it only warns.
fn require_all_words(text: &str, warnings: &mut Vec<String>) -> Result<()> {
    const CURE: &str = "put quotes around the text, or write it under `|`";
    let losses = yaml::losses(text, &["subject", "Subject", "SUBJECT", "body", "Body", "BODY", "run"]);
    if let Some(loss) = losses.iter().find(|loss| loss.cause != Cause::Comment) {
        return Err(Error::new(in_words(loss)).hint(CURE));
    }
    warnings.extend(losses.iter().take(20).map(|loss| format!("{}; if that is text, {CURE}", in_words(loss))));
    Ok(())
}

/// In any letter case. One that is empty counts as absent.
fn field<'a>(node: &'a Node, name: &str) -> Option<&'a Node> {
    let value = &node.entries().iter().find(|entry| entry.key.eq_ignore_ascii_case(name))?.value;
    (!value.to_value().is_null() && value.text().is_none_or(|text| !text.trim().is_empty())).then_some(value)
}

fn require_known(node: &Node, fields: &[&'static str], whole: &str) -> Result<()> {
    let mut seen = Vec::new();
    for entry in node.entries() {
        let name = entry.key.to_lowercase();
        if !fields.contains(&&*name) {
            return Err(fail!(
                "{:?} is not a field of {whole}{}",
                entry.key,
                text::did_you_mean(&name, fields.iter().copied())
            )
            .hint(format!("{whole} has {}; in braces, put quotes around text with a comma", text::list(fields))));
        }
        if seen.contains(&name) {
            return Err(fail!("it has {name} twice"));
        }
        seen.push(name);
    }
    Ok(())
}

fn text_of(name: &str, value: &Node) -> Result<String> {
    value.text().map(String::from).ok_or_else(|| fail!("{name} must be text"))
}

fn optional(node: &Node, name: &str) -> Result<Option<String>> {
    field(node, name).map(|value| text_of(name, value)).transpose()
}

fn profile_of(node: &Node) -> Result<Option<String>> {
    let Some(Node::Map(settings)) = field(node, "profile") else { return optional(node, "profile") };
    let settings = settings.iter().map(|it| Ok(format!("{}={}", it.key, text_of("profile", &it.value)?)));
    Ok(Some(settings.collect::<Result<Vec<_>>>()?.join(",")))
}

/// A list, or one text in its place.
fn texts_of(node: &Node, name: &str) -> Result<Vec<String>> {
    match field(node, name) {
        Some(Node::List(items)) => items.iter().map(|item| text_of(name, item)).collect(),
        _ => Ok(Vec::from_iter(optional(node, name)?)),
    }
}

fn file_named(typed: &str) -> Result<String> {
    let parts: Vec<&str> = typed.split('/').filter(|part| !["", "."].contains(part)).collect();
    let is_pattern = typed.contains('*') || typed.contains(char::is_control);
    if typed.is_empty() || typed.starts_with('/') || parts.contains(&"..") || is_pattern || typed.len() > LONGEST_FILE {
        return Err(fail!("files has {:?}, which is no path inside the project", text::head(typed, 100))
            .hint("name each file or folder from the project's folder, with no pattern"));
    }
    Ok(if parts.is_empty() { ".".into() } else { parts.join("/") })
}

fn files_of(node: &Node) -> Result<Vec<String>> {
    let mut typed = texts_of(node, "files")?;
    if !matches!(field(node, "files"), Some(Node::List(_))) {
        typed = typed.iter().flat_map(|names| names.split(',')).map(String::from).collect();
    }
    if typed.len() > MOST_FILES {
        return Err(fail!("files has more than {MOST_FILES} paths").hint("name their folders"));
    }
    typed.iter().map(|name| file_named(name.trim())).collect()
}

/// `key` serves if it has none of its own.
fn step(node: &Node, key: String) -> Result<Step> {
    if !matches!(node, Node::Map(_)) {
        return Err(fail!("it must be a mapping, such as {{key: a, to: codex, subject: Fix it}}"));
    }
    require_known(node, &FIELDS, "a task")?;
    let trimmed = |name: &str| Result::<_>::Ok(optional(node, name)?.map(|text| text.trim().to_owned()));
    let after = texts_of(node, "after")?;
    Ok(Step {
        key: trimmed("key")?.unwrap_or(key),
        to: trimmed("to")?.unwrap_or_default(),
        subject: trimmed("subject")?.ok_or_else(|| fail!("it has no subject"))?,
        body: optional(node, "body")?.map(|body| body.trim_end().into()),
        profile: profile_of(node)?,
        priority: trimmed("priority")?.map_or(Ok(Priority::P2), |word| Priority::require(&word.to_uppercase()))?,
        after: after.iter().flat_map(|keys| keys.split(',')).map(|key| key.trim().to_owned()).collect(),
        tier: trimmed("tier")?.map(|word| Tier::require(&word.to_lowercase())).transpose()?,
        run: trimmed("run")?,
        files: files_of(node)?,
        is_done: false,
    })
}

/// Returns the plan's name, and its tasks as they are written. They may be listed, or stand under their keys.
pub fn read(root: &Node, text: &str, warnings: &mut Vec<String>) -> Result<(Option<String>, Vec<Step>)> {
    require_known(root, &OF_A_PLAN, "a plan")?;
    let nodes: Vec<(&Node, String)> = match (field(root, "tasks"), root) {
        (Some(Node::List(nodes)), _) | (None, Node::List(nodes)) => {
            nodes.iter().zip(1..).map(|(node, number)| (node, format!("#{number}"))).collect()
        }
        (Some(Node::Map(entries)), _) => entries.iter().map(|entry| (&entry.value, entry.key.to_string())).collect(),
        _ => Vec::new(),
    };
    require_few_enough(nodes.len())?;
    require_all_words(text, warnings)?;
    let read = |(node, key): (&Node, String)| {
        let name = match field(node, "key").and_then(Node::text) {
            Some(own) => format!("{own:?}"),
            None => key.strip_prefix('#').map_or(format!("{key:?}"), String::from),
        };
        let line = node
            .entries()
            .first()
            .and_then(|entry| entry.line)
            .map(|line| format!(" on line {line}"))
            .unwrap_or_default();
        step(node, key).map_err(|error| Error { message: format!("task {name}{line}: {error}"), ..error })
    };
    Ok((optional(root, "name")?.map(|name| name.trim().into()), nodes.into_iter().map(read).collect::<Result<_>>()?))
}
