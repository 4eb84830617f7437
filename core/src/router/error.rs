//! What can go wrong in a handler, and in registering one.

use alloc::{
    boxed::Box,
    format,
    string::{String, ToString},
};
use core::fmt;

use crate::jsonrpc;

/// The result of a handler.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why a handler gave no result.
///
/// `?` converts strings and any thread-safe error into a [failure](Self::failure), except for a
/// [`jsonrpc::Error`], which is sent as it is. To make that possible this type does not implement
/// the `Error` trait itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(pub(super) ErrorKind);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum ErrorKind {
    Failure(String),
    Protocol(Box<jsonrpc::Error>),
    NotFound,
    Suspended,
}

impl Error {
    /// The work failed. A tool's failure is a result with `isError`, which the model reads; any
    /// other is an internal error. The client sees `message` either way.
    pub fn failure(message: impl fmt::Display) -> Self {
        Self(ErrorKind::Failure(message.to_string()))
    }

    /// The resource that was asked for does not exist.
    pub fn not_found() -> Self {
        Self(ErrorKind::NotFound)
    }

    /// Whether this only says that a question has not been answered yet. Pass it on with `?`.
    pub fn is_suspension(&self) -> bool {
        self.0 == ErrorKind::Suspended
    }
}

impl<E: Into<Box<dyn core::error::Error + Send + Sync>>> From<E> for Error {
    fn from(error: E) -> Self {
        Self(match error.into().downcast::<jsonrpc::Error>() {
            Ok(error) => ErrorKind::Protocol(error),
            Err(error) => ErrorKind::Failure(with_causes(&*error)),
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            ErrorKind::Failure(message) => f.write_str(message),
            ErrorKind::Protocol(error) => error.fmt(f),
            ErrorKind::NotFound => f.write_str("not found"),
            ErrorKind::Suspended => f.write_str("a question has not been answered yet"),
        }
    }
}

/// Why something could not be added to a router. The router is unchanged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot register {kind} `{name}`: {problem}")]
pub struct RegisterError {
    kind: &'static str,
    name: String,
    problem: String,
}

impl RegisterError {
    pub(super) fn new(kind: &'static str, name: &str, problem: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.into(),
            problem: problem.into(),
        }
    }
}

fn with_causes(error: &dyn core::error::Error) -> String {
    let causes = core::iter::successors(error.source(), |cause| cause.source());
    causes
        .map(ToString::to_string)
        .fold(error.to_string(), |message, cause| {
            // Many errors already print their cause.
            if message.contains(&cause) {
                message
            } else {
                format!("{message}: {cause}")
            }
        })
}
