//! A field of a record, which another tool or a hand edit may have filled with anything.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A value of the expected type, or whatever stands in its place (null if nothing does).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Field<T> {
    Is(T),
    Other(Value),
}

impl<T> Default for Field<T> {
    fn default() -> Self {
        Self::Other(Value::Null)
    }
}

impl<T> From<T> for Field<T> {
    fn from(value: T) -> Self {
        Self::Is(value)
    }
}

impl<T> Field<T> {
    pub fn maybe(value: Option<T>) -> Self {
        value.map_or_else(Self::default, Self::Is)
    }

    pub fn as_ref(&self) -> Option<&T> {
        if let Self::Is(value) = self { Some(value) } else { None }
    }

    pub fn get(&self) -> Option<T>
    where
        T: Copy,
    {
        self.as_ref().copied()
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Other(Value::Null))
    }

    /// What it holds, if that is neither null nor of the expected type.
    pub fn odd(&self) -> Option<&Value> {
        if let Self::Other(value) = self { Some(value).filter(|value| !value.is_null()) } else { None }
    }
}
