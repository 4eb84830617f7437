use alloc::string::String;
use alloc::vec::Vec;

use crate::jsonrpc::{self, Error};
use crate::{json, sse};

type Fields = &'static [(&'static str, &'static str)];

/// Bytes that keep a stream alive and mean nothing.
pub(super) const EMPTY_COMMENT: &[u8] = b":\n\n";

static JSON: Fields = &[("content-type", "application/json")];
const EVENT_STREAM: Fields = &[
    ("content-type", "text/event-stream; charset=utf-8"),
    // Proxies must neither compress nor buffer a stream, or its frames arrive late.
    ("cache-control", "no-cache, no-transform"),
    ("x-accel-buffering", "no"),
];

/// An HTTP response, without the fields that frame its body.
#[derive(Clone)]
pub struct Response {
    status: u16,
    fixed: Fields,
    extra: Vec<(&'static str, String)>,
    body: Vec<u8>,
}

impl Response {
    /// The status code.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The header fields. Names are in lower case, and values are visible ASCII.
    pub fn headers(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let extra = self
            .extra
            .iter()
            .map(|(name, value)| (*name, value.as_str()));
        self.fixed.iter().copied().chain(extra)
    }

    /// The body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The body, without a copy.
    pub fn into_body(self) -> Vec<u8> {
        self.body
    }

    /// Whether it is a 200 with no field but the content type of JSON.
    #[inline]
    pub(super) fn is_plain_json(&self) -> bool {
        self.status == 200 && core::ptr::eq(self.fixed, JSON) && self.extra.is_empty()
    }

    pub(super) fn empty(status: u16) -> Self {
        Self {
            status,
            fixed: &[],
            extra: Vec::new(),
            body: Vec::new(),
        }
    }

    pub(super) fn json(status: u16, body: Vec<u8>) -> Self {
        Self {
            fixed: JSON,
            body,
            ..Self::empty(status)
        }
    }

    pub(super) fn error(status: u16, id: Option<&str>, error: &Error) -> Self {
        let mut body = Vec::new();
        jsonrpc::write::error(&mut body, id, error);
        Self::json(status, body)
    }

    pub(super) fn event_stream() -> Self {
        Self {
            fixed: EVENT_STREAM,
            ..Self::empty(200)
        }
    }

    /// A whole event stream, with one event for each JSON message.
    pub(super) fn events<'a>(messages: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut body = EMPTY_COMMENT.to_vec();
        for message in messages {
            sse::encode_with(&mut body, None, |out| json::write_one_line(out, message));
        }
        Self {
            body,
            ..Self::event_stream()
        }
    }

    /// `value` must be visible ASCII.
    pub(super) fn with_header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.extra.push((name, value.into()));
        self
    }

    /// Lets a page of `origin`, which has been allowed, read this response.
    #[inline]
    pub(super) fn readable_by(self, origin: Option<&str>) -> Self {
        let Some(origin) = origin else { return self };
        self.with_header("access-control-allow-origin", origin)
            .with_header(
                "access-control-expose-headers",
                "Mcp-Session-Id, WWW-Authenticate, Retry-After",
            )
            .with_header("vary", "Origin")
    }
}

/// Leaves out the fields, which may hold a session id, and all but the body of a refusal.
impl core::fmt::Debug for Response {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let mut response = f.debug_struct("Response");
        response.field("status", &self.status);
        if self.status >= 400 {
            response.field("body", &String::from_utf8_lossy(&self.body));
        }
        response.finish_non_exhaustive()
    }
}

/// Why a request is not served.
#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub(super) status: u16,
    pub(super) error: Error,
}

impl Refusal {
    pub(super) fn new(status: u16, message: impl Into<String>) -> Self {
        Self {
            status,
            error: Error::invalid_request(message),
        }
    }

    /// The request is fine, and may succeed later.
    pub(super) fn busy(message: impl Into<String>) -> Self {
        Self {
            status: 503,
            error: Error::internal(message),
        }
    }

    pub(super) fn unknown_session() -> Self {
        Self::new(
            404,
            "the session is unknown or has ended; send initialize to start a new one",
        )
    }

    /// Not 404, which would tell the client that its whole session is gone.
    pub(super) fn unknown_event() -> Self {
        Self::new(
            400,
            "Last-Event-ID is unknown, or its stream has expired (replay_timeout, max_replay_bytes)",
        )
    }

    pub(super) fn shutting_down() -> Self {
        Self::busy("the server is shutting down")
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { status: 400, error }
    }
}
