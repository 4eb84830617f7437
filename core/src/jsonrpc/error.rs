use alloc::format;
use alloc::string::String;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::SyntaxError;

/// The `error` member of a response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message} (code {code})")]
pub struct Error {
    /// One of the constants of this type, or an application's own code outside -32768..=-32000.
    pub code: i64,
    /// What went wrong, for a person to read.
    #[serde(default)]
    pub message: String,
    /// Details for a program to read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl Error {
    /// The text is not JSON.
    pub const PARSE_ERROR: i64 = -32700;
    /// The message, or the HTTP request around it, cannot be accepted.
    pub const INVALID_REQUEST: i64 = -32600;
    /// The method is unknown.
    pub const METHOD_NOT_FOUND: i64 = -32601;
    /// The params do not fit the method.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The receiver failed.
    pub const INTERNAL_ERROR: i64 = -32603;
    /// There is no such resource. Since 2026-07-28 this is [`Self::INVALID_PARAMS`].
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    /// A mirrored header is missing or disagrees with the body.
    pub const HEADER_MISMATCH: i64 = -32020;
    /// The call needs a capability that the client did not declare.
    pub const MISSING_CAPABILITY: i64 = -32021;
    /// The server does not speak the requested revision.
    pub const UNSUPPORTED_VERSION: i64 = -32022;

    /// An error without data.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
        }
    }

    /// An [`INVALID_REQUEST`](Self::INVALID_REQUEST) error.
    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_REQUEST, message)
    }

    /// A [`METHOD_NOT_FOUND`](Self::METHOD_NOT_FOUND) error that names `method`.
    pub fn method_not_found(method: &str) -> Self {
        Self::new(
            Self::METHOD_NOT_FOUND,
            format!("method not found: {method:.200}"),
        )
    }

    /// An [`INVALID_PARAMS`](Self::INVALID_PARAMS) error.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    /// An [`INTERNAL_ERROR`](Self::INTERNAL_ERROR).
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Self::INTERNAL_ERROR, message)
    }

    /// Attaches details.
    #[must_use]
    pub fn with_data(mut self, data: impl Into<Value>) -> Self {
        self.data = Some(data.into());
        self
    }
}

impl From<SyntaxError> for Error {
    fn from(error: SyntaxError) -> Self {
        Self::new(Self::PARSE_ERROR, format!("invalid JSON: {error}"))
    }
}
