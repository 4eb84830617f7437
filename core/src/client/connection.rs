use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use super::config::check_header;
use super::{Error, ErrorKind, Url};
use crate::http::{self, Headers, Method, ResponseHead};
use crate::http1::{self, BodyLength, BodyReader, HeadReader, write};

const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
/// A body over this size may still be on its way out when a refusal of it comes in.
const LARGE_BODY: usize = 16 << 10;

/// An HTTP request, of any version. Its `Debug` shows no header values and no body.
#[derive(Clone)]
#[non_exhaustive]
pub struct HttpRequest {
    /// `GET`, `POST` or `DELETE`.
    pub method: Method,
    /// Where it goes.
    pub url: Url,
    /// Its fields, without those that frame the body.
    pub headers: Headers,
    /// Its content.
    pub body: Vec<u8>,
}

impl HttpRequest {
    /// A request with no fields and no content.
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: Headers::new(),
            body: Vec::new(),
        }
    }
}

impl fmt::Debug for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?} {:?}", self.method, self.url, self.headers)
    }
}

/// A part of an HTTP response.
#[derive(Clone, Debug)]
pub enum ResponseEvent<'a> {
    /// The status and the fields.
    Head(ResponseHead),
    /// A piece of the content.
    Data(&'a [u8]),
    /// The response is complete.
    End,
}

/// The client's side of one HTTP/1.1 connection: a request, then its response, and so on.
///
/// It knows nothing of MCP, so it serves for any plain request too.
#[derive(Debug)]
pub struct Connection {
    state: State,
    heads: HeadReader,
    /// The start of a head whose end has not arrived.
    partial: Vec<u8>,
    sent_large_body: bool,
    keep_alive: bool,
    idle_limit: Option<Duration>,
}

#[derive(Debug)]
enum State {
    Idle,
    Head,
    Body(BodyReader, BodyLength),
}

impl Connection {
    /// A new connection that takes response heads of up to `max_head_bytes`.
    pub fn new(max_head_bytes: usize) -> Self {
        Self {
            state: State::Idle,
            heads: HeadReader::new(max_head_bytes),
            partial: Vec::new(),
            sent_large_body: false,
            keep_alive: true,
            idle_limit: None,
        }
    }

    /// Appends `request` to `out`, with a `Host` and a `User-Agent` unless it has its own.
    ///
    /// Fails, and writes nothing, unless the connection [is ready](Self::is_ready) and the
    /// request's method and fields can be sent.
    pub fn send(&mut self, request: &HttpRequest, out: &mut Vec<u8>) -> Result<(), Error> {
        let invalid = |fault: &str| Err(ErrorKind::Invalid(fault.into()).into());
        if !self.is_ready() {
            return invalid("the connection is busy or spent");
        }
        if !matches!(request.method, Method::Get | Method::Post | Method::Delete) {
            return invalid("the method must be GET, POST or DELETE");
        }
        for (name, value) in request.headers.iter() {
            check_header(name, value)?;
        }
        self.send_checked(request, out);
        Ok(())
    }

    /// Takes the next part of the response from the front of `input`. `None` means that all of
    /// `input` was taken. After an error the connection must be closed.
    pub fn receive<'a>(
        &mut self,
        input: &mut &'a [u8],
    ) -> Result<Option<ResponseEvent<'a>>, http1::Error> {
        loop {
            match &mut self.state {
                State::Idle if input.is_empty() => return Ok(None),
                State::Idle => return Err(http1::Error::Malformed("a response to no request")),
                State::Head => match self.read_head(input)? {
                    Some(head) if head.status < 200 => {}
                    head => return Ok(head.map(ResponseEvent::Head)),
                },
                State::Body(body, _) => {
                    let data = body.read(input)?;
                    if data.is_some() || !body.is_done() {
                        return Ok(data.map(ResponseEvent::Data));
                    }
                    self.state = State::Idle;
                    return Ok(Some(ResponseEvent::End));
                }
            }
        }
    }

    /// Whether the server, by closing the connection now, completes the response.
    pub fn ends_at_close(&self) -> bool {
        matches!(self.state, State::Body(_, BodyLength::UntilClose))
    }

    /// Whether it can take a request.
    pub fn is_ready(&self) -> bool {
        matches!(self.state, State::Idle) && self.keep_alive
    }

    /// How long the server has said that it keeps the connection while it is idle.
    pub fn idle_limit(&self) -> Option<Duration> {
        self.idle_limit
    }

    /// For a request that an endpoint wrote, whose fields were checked when it got them.
    pub(super) fn send_checked(&mut self, request: &HttpRequest, out: &mut Vec<u8>) {
        let (url, headers, body) = (&request.url, &request.headers, &request.body);
        out.reserve(512 + body.len());
        out.extend_from_slice(match request.method {
            Method::Post => b"POST ",
            Method::Delete => b"DELETE ",
            _ => b"GET ",
        });
        out.extend_from_slice(url.path().as_bytes());
        if let Some(query) = url.query() {
            out.push(b'?');
            out.extend_from_slice(query.as_bytes());
        }
        out.extend_from_slice(b" HTTP/1.1\r\n");
        for (name, value) in [("host", url.authority()), ("user-agent", USER_AGENT)] {
            if headers.get(name).is_none() {
                write::field(out, name, value.as_bytes());
            }
        }
        for (name, value) in headers.iter() {
            write::field(out, name, value);
        }
        if request.method == Method::Post || !body.is_empty() {
            write::content_length(out, body.len());
        }
        write::end_head(out);
        out.extend_from_slice(body);
        self.sent_large_body = body.len() > LARGE_BODY;
        self.state = State::Head;
    }

    fn read_head(&mut self, input: &mut &[u8]) -> Result<Option<ResponseHead>, http1::Error> {
        let read = if self.partial.is_empty() {
            let read = self.heads.read_response(input)?;
            if read.is_none() {
                self.partial.extend_from_slice(core::mem::take(input));
            }
            read
        } else {
            self.partial.extend_from_slice(input);
            let mut rest = &self.partial[..];
            let read = self.heads.read_response(&mut rest)?;
            let unused = if read.is_some() { rest.len() } else { 0 };
            *input = &input[input.len().saturating_sub(unused)..];
            read
        };
        let Some((head, framing)) = read else {
            return Ok(None);
        };
        self.partial = Vec::new();
        if head.status >= 200 {
            self.keep_alive = framing.keep_alive && !(self.sent_large_body && head.status >= 300);
            self.idle_limit = head.headers.get("keep-alive").and_then(timeout_parameter);
            self.state = State::Body(BodyReader::new(framing.length), framing.length);
        }
        Ok(Some(head))
    }
}

fn timeout_parameter(value: &[u8]) -> Option<Duration> {
    let seconds = http::list(value).find_map(|element| element.strip_prefix(b"timeout="))?;
    Some(Duration::from_secs(
        str::from_utf8(seconds).ok()?.parse().ok()?,
    ))
}
