use alloc::boxed::Box;
use alloc::string::String;
use core::time::Duration;

use super::Challenge;
use crate::jsonrpc;

/// Why a call has no result, and whether the server may have run it all the same.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{kind}")]
pub struct Error {
    kind: Box<ErrorKind>,
    may_have_run: bool,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    /// `false` means that the server did not act on the call, so it is safe to make it again.
    pub fn may_have_run(&self) -> bool {
        self.may_have_run
    }

    /// An error with both of its parts given.
    pub fn new(kind: ErrorKind, may_have_run: bool) -> Self {
        Self {
            kind: Box::new(kind),
            may_have_run,
        }
    }
}

/// An error of something that did not reach the server.
impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self::new(kind, false)
    }
}

/// The kinds of [`Error`]. A tool that reports its own failure is not among them: that is a result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The caller's URL, header or arguments cannot be sent.
    #[error("{0}")]
    Invalid(String),
    /// No connection could be made.
    #[error("cannot connect to the server: {0}")]
    Connect(String),
    /// The connection broke before the result came, and could not be resumed.
    #[error("the connection to the server was lost: {0}")]
    Disconnected(String),
    /// The call ran out of time, and was cancelled.
    #[error("no result in time ({setting} is {after:?})")]
    #[non_exhaustive]
    Timeout {
        /// The setting that allows more.
        setting: &'static str,
        /// Its value.
        after: Duration,
    },
    /// The server answered with a JSON-RPC error.
    #[error("the server answered with an error: {0}")]
    Rpc(jsonrpc::Error),
    /// The server, or a proxy, answered with an HTTP error.
    #[error("HTTP status {status}: {message:?}")]
    #[non_exhaustive]
    Status {
        /// The status code.
        status: u16,
        /// The start of the body, or where a redirect pointed.
        message: String,
        /// A `Retry-After` that was given in seconds.
        retry_after: Option<Duration>,
    },
    /// The server wants a token, or a better one.
    #[error("not authorized (HTTP status {}): {reason:?}", challenge.status)]
    #[non_exhaustive]
    Unauthorized {
        /// What the server asked for.
        challenge: Challenge,
        /// The server's words, or why no token could be had.
        reason: String,
    },
    /// The server broke the protocol.
    #[error("the server broke the protocol: {0}")]
    Protocol(String),
    /// The two sides have no revision or capability in common.
    #[error("{0}")]
    Unsupported(String),
    /// A limit was passed.
    #[error("over the limit of {limit} ({setting})")]
    Limit {
        /// The field of [`Limits`](super::Limits) that raises it.
        setting: &'static str,
        /// Its value.
        limit: usize,
    },
    /// The session ended while the call was under way. Later calls start a new one.
    #[error("the server ended the session")]
    SessionLost,
    /// The server's question got an error for an answer.
    #[error("a question from the server went unanswered: {0}")]
    Unanswered(jsonrpc::Error),
    /// The client was closed.
    #[error("the client is closed")]
    Closed,
}
