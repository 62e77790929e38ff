//! The names of git's commits, trees and references. Each is stored as its text.

use std::{fmt, ops::Deref};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! git_names {
    ($($(#[$meta:meta])* $name:ident),+) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(pub(super) String);

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.0
            }
        }
    )+};
}

git_names! {
    CommitId,
    TreeId,
    /// Without `refs/heads/`.
    Branch,
    /// With `refs/`.
    Reference
}

impl CommitId {
    /// `None` unless the text is all hex digits, so that it cannot pass for a flag or a range.
    pub fn parse(text: &str) -> Option<Self> {
        let is_hex = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hex.then(|| Self(text.into()))
    }
}

impl Branch {
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    pub fn reference(&self) -> Reference {
        Reference(format!("refs/heads/{self}"))
    }

    /// Where `origin` had it when that was last fetched.
    pub fn on_origin(&self) -> Reference {
        Reference(format!("refs/remotes/origin/{self}"))
    }
}

impl Reference {
    /// `folder` is such as `refs/oacp/tasks/`.
    pub fn under(folder: &str, name: &str) -> Self {
        Self(format!("{folder}{name}"))
    }
}

/// What a working tree has checked out.
#[derive(Debug, Clone, Copy)]
pub struct Head;

/// What names a commit or a tree in git's arguments.
pub trait Revision {
    fn word(&self) -> String;
}

impl<R: Revision + ?Sized> Revision for &R {
    fn word(&self) -> String {
        R::word(self)
    }
}

impl Revision for Head {
    fn word(&self) -> String {
        "HEAD".into()
    }
}

impl Revision for CommitId {
    fn word(&self) -> String {
        self.0.clone()
    }
}

impl Revision for TreeId {
    fn word(&self) -> String {
        self.0.clone()
    }
}

impl Revision for Reference {
    fn word(&self) -> String {
        self.0.clone()
    }
}

impl Revision for Branch {
    fn word(&self) -> String {
        self.reference().0
    }
}
