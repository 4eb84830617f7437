use alloc::format;

use super::{Error, ErrorKind, Limits, Url};
use crate::http::Headers;
use crate::model::{ClientCapabilities, Implementation, LogLevel, Revision};

/// The settings of a client.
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
    /// The bounds on its buffers, tables and waits.
    pub limits: Limits,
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
            limits: Limits::default(),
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
        if self.limits.max_concurrent_calls == 0 {
            let fault = "max_concurrent_calls is 0, so no call would get a turn";
            return Err(ErrorKind::Invalid(fault.into()).into());
        }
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
