//! The revisions of the protocol, and what sets their transports apart.

use core::fmt;

use serde::{Deserialize, Serialize};

/// A revision of MCP. Later revisions compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Revision {
    /// The first revision with Streamable HTTP.
    #[serde(rename = "2025-03-26")]
    V2025_03_26,
    /// Adds elicitation and structured results, and drops batches.
    #[serde(rename = "2025-06-18")]
    V2025_06_18,
    /// The last revision with sessions.
    #[serde(rename = "2025-11-25")]
    V2025_11_25,
    /// The first stateless revision.
    #[serde(rename = "2026-07-28")]
    V2026_07_28,
}

impl Revision {
    /// Every supported revision, newest first.
    pub const ALL: &[Self] = &[
        Self::V2026_07_28,
        Self::V2025_11_25,
        Self::V2025_06_18,
        Self::V2025_03_26,
    ];
    /// The newest revision.
    pub const LATEST: Self = Self::V2026_07_28;
    /// The newest revision that `initialize` can negotiate.
    pub const LATEST_WITH_SESSIONS: Self = Self::V2025_11_25;

    /// The date that names the revision on the wire.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    /// The revision of that name, if it is supported.
    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|revision| revision.as_str() == name)
    }

    /// Whether each request stands alone, with no `initialize` and no session.
    pub fn is_stateless(self) -> bool {
        self > Self::LATEST_WITH_SESSIONS
    }

    /// Whether a POST may carry a JSON-RPC batch.
    pub fn has_batches(self) -> bool {
        self == Self::V2025_03_26
    }

    /// Whether a stream starts with an empty event that makes it resumable.
    pub fn has_priming(self) -> bool {
        self == Self::V2025_11_25
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
