use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// A set of scopes, which is written with spaces between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Scopes(BTreeSet<String>);

impl Scopes {
    pub(super) fn parse(text: &str) -> Self {
        Self(text.split_whitespace().map(String::from).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        self.0.is_superset(&other.0)
    }

    pub(super) fn and(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }

    /// The value of a `scope` parameter, which is left out rather than left empty.
    pub(super) fn parameter(&self) -> Option<oauth2::Scope> {
        (!self.is_empty()).then(|| oauth2::Scope::new(self.to_string()))
    }
}

impl fmt::Display for Scopes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(String::as_str)).join(" "))
    }
}
