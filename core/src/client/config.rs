use alloc::format;
use core::time::Duration;

use super::{Error, ErrorKind, Url};
use crate::http::Headers;
use crate::model::{ClientCapabilities, Implementation, LogLevel, Revision};

/// The settings of a client. `Duration::MAX` turns a time-out off.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The server's MCP endpoint.
    pub url: Url,
    /// The only revision to speak. By default, the newest that the server knows.
    pub revision: Option<Revision>,
    /// How the client introduces itself.
    pub info: Implementation,
    /// What the server may ask for. Whatever is declared arrives as
    /// [`Action::Ask`](super::Action::Ask).
    pub capabilities: ClientCapabilities,
    /// Sent with every request. Those that the transport writes itself are refused.
    pub headers: Headers,
    /// The least severe log messages to ask for. By default none are asked for.
    pub log_level: Option<LogLevel>,
    /// Whether a session keeps a GET stream open, for what the server says outside calls. On by
    /// default. Without it a session cannot listen for changes.
    pub get_stream: bool,
    /// Whether the host answers [`Action::Authorize`](super::Action::Authorize). Otherwise a 401
    /// fails the call at once.
    pub authorizes: bool,

    /// How long a call may go without a message from the server: 60 s. Time that the client's side
    /// takes to give it a turn, answer a question, get a token or read a backlog does not count.
    pub call_timeout: Duration,
    /// How long a call may take in all: 1 hour.
    pub max_call_duration: Duration,
    /// How long opening a connection may take: 10 s.
    pub connect_timeout: Duration,
    /// How long an unused connection is kept: 4 s, as Node and uvicorn close theirs after 5.
    pub idle_timeout: Duration,
    /// How many attempts in a row a broken stream gets: 10, which span about 50 s.
    pub max_reconnects: usize,

    /// Calls on the wire at once, each on a connection: 256. Further ones wait their turn.
    pub max_concurrent_calls: usize,
    /// Calls that are running or waiting: 65,536.
    pub max_calls: usize,
    /// Listeners for changes: 256.
    pub max_listeners: usize,
    /// Questions from the server that have no answer yet: 1,024.
    pub max_questions: usize,
    /// Input rounds of one call: 64.
    pub max_rounds: usize,
    /// Pages of one list: 10,000.
    pub max_pages: usize,
    /// Bytes in a response's head: 64 KiB.
    pub max_head_bytes: usize,
    /// Bytes in one message, or in all pages of one list: 64 MiB.
    pub max_message_bytes: usize,
}

impl Config {
    /// The defaults, for the server at `url`.
    pub fn new(url: Url) -> Self {
        Self {
            url,
            revision: None,
            info: Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")),
            capabilities: ClientCapabilities::default(),
            headers: Headers::new(),
            log_level: None,
            get_stream: true,
            authorizes: false,
            call_timeout: Duration::from_secs(60),
            max_call_duration: Duration::from_secs(3600),
            connect_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(4),
            max_reconnects: 10,
            max_concurrent_calls: 256,
            max_calls: 65_536,
            max_listeners: 256,
            max_questions: 1024,
            max_rounds: 64,
            max_pages: 10_000,
            max_head_bytes: 64 << 10,
            max_message_bytes: 64 << 20,
        }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        const RESERVED: [&str; 10] = [
            "accept",
            "connection",
            "content-length",
            "content-type",
            "last-event-id",
            "mcp-method",
            "mcp-name",
            "mcp-protocol-version",
            "mcp-session-id",
            "transfer-encoding",
        ];
        for (name, value) in self.headers.iter() {
            check_header(name, value)?;
            if RESERVED.iter().any(|own| own.eq_ignore_ascii_case(name)) {
                let fault = format!("the header {name} is written by the transport itself");
                return Err(ErrorKind::Invalid(fault).into());
            }
        }
        Ok(())
    }
}

/// Refuses a field that would not stay one field on the wire. The error never shows the value.
pub(super) fn check_header(name: &str, value: &[u8]) -> Result<(), Error> {
    let fault = if !crate::http::is_token(name) {
        format!("{name:?} is not a valid header name")
    } else if !is_header_value(value) {
        format!("the value of the header {name} has a control character")
    } else {
        return Ok(());
    };
    Err(ErrorKind::Invalid(fault).into())
}

pub(super) fn is_header_value(value: &[u8]) -> bool {
    let is_text = |byte: &u8| *byte == b'\t' || !byte.is_ascii_control();
    value.iter().all(is_text)
}
