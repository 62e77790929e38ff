//! What both forges say, as far as we need it.

use serde::{Deserialize, Deserializer};

use crate::{base::time::Time, fleet::lifecycle::Link};

/// Gitea gives its server's own zone.
pub fn any_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    let text = String::deserialize(deserializer)?;
    Time::lenient(&text).ok_or_else(|| serde::de::Error::custom(format!("{text:?} is no time")))
}

/// Null, for what is empty.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// One that has been deleted has an empty name.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Account {
    pub login: String,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct RepositoryId {
    pub id: u64,
}

/// One end of a pull request.
#[derive(Debug, Clone, Deserialize)]
pub struct End {
    #[serde(rename = "ref")]
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub label: String,
    pub repo: Option<RepositoryId>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    state: String,
    pub title: String,
    #[serde(deserialize_with = "any_time")]
    pub created_at: Time,
    merged_at: Option<String>,
    pub merge_commit_sha: Option<String>,
    #[serde(default)]
    pub draft: bool,
    /// Only GitHub has it.
    pub node_id: Option<String>,
    pub head: End,
    pub base: End,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_merged(&self) -> bool {
        self.merged_at.is_some()
    }

    pub fn link(&self) -> Link {
        Link { number: self.number, url: self.html_url.clone() }
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub html_url: String,
    state: String,
    pub title: String,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    #[serde(default, deserialize_with = "or_default")]
    pub user: Account,
    #[serde(default, deserialize_with = "or_default")]
    labels: Vec<Label>,
    #[serde(deserialize_with = "any_time")]
    pub updated_at: Time,
    pull_request: Option<serde::de::IgnoredAny>,
}

impl Label {
    pub fn is(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.to_lowercase()
    }
}

impl Issue {
    /// Both forges list pull requests as issues, and Gitea lists all if it does not know the label.
    pub fn is_open_with(&self, label: &str) -> bool {
        self.state == "open" && self.pull_request.is_none() && self.labels.iter().any(|it| it.is(label))
    }

    pub fn link(&self) -> Link {
        Link { number: self.number, url: self.html_url.clone() }
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub user: Account,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
}

impl Comment {
    /// The words after `/oacp NAME`, if it starts with that. A quotation of a command is none.
    pub fn command(&self, name: &str) -> Option<&str> {
        let (first, rest) = self.body.trim().split_once(char::is_whitespace)?;
        let (second, words) = rest.trim_start().split_once(char::is_whitespace).unwrap_or((rest.trim_start(), ""));
        (first.eq_ignore_ascii_case("/oacp") && second.eq_ignore_ascii_case(name)).then_some(words.trim())
    }

    /// What a task's record knows it by.
    pub fn key(&self) -> String {
        format!("comment {}", self.id)
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Review {
    pub id: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub user: Account,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    pub state: String,
    /// Only Gitea has it. GitHub changes the state.
    #[serde(default)]
    pub dismissed: bool,
}

/// A review's comment on one line.
#[derive(Debug, Clone, Deserialize)]
pub struct LineComment {
    #[serde(default, deserialize_with = "or_default")]
    pub user: Account,
    pub body: String,
    pub path: String,
    /// The part of the diff that ends with its line.
    #[serde(default, deserialize_with = "or_default")]
    pub diff_hunk: String,
}

/// A status or a check run that has failed.
pub struct Failure {
    pub key: String,
    pub name: String,
    pub words: String,
    /// The forge's own job whose log tells more.
    pub job: Option<u64>,
}

/// The last time that an issue was given a label.
pub struct Labelling {
    pub id: u64,
    pub by: Account,
    pub at: Time,
    pub is_renamed_since: bool,
}

/// Whether an issue's text has changed since it was labelled.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edited {
    No,
    Yes,
    /// In the same second, and so perhaps just before.
    AtOnce,
    /// Something of the issue has changed, and the forge does not say what.
    Perhaps,
}

impl Edited {
    pub fn at(last_edit: Option<Time>, labelling: &Labelling) -> Self {
        match last_edit {
            Some(time) if time > labelling.at => Self::Yes,
            Some(time) if time == labelling.at => Self::AtOnce,
            _ => Self::No,
        }
    }
}
