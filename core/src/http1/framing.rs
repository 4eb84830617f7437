use super::Error;
use crate::http::{self, Headers};

/// What a head says about its body and its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Framing {
    /// How the body ends.
    pub length: BodyLength,
    /// Whether another message may follow this one.
    pub keep_alive: bool,
    /// Whether the sender waits for `100 Continue` before it sends the body.
    pub expects_continue: bool,
    /// Whether the sender speaks HTTP/1.0, which has no chunked coding.
    pub is_http10: bool,
}

/// How a body ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyLength {
    /// After this many bytes.
    Exact(u64),
    /// With the last chunk.
    Chunked,
    /// With the connection. Only a response can.
    UntilClose,
}

impl Framing {
    /// `unstated` is the length of a body that the fields say nothing about.
    pub(super) fn of(
        headers: &Headers,
        is_http10: bool,
        unstated: BodyLength,
    ) -> Result<Self, Error> {
        let mut stated = None;
        let mut chunked = false;
        let (mut close, mut keep_alive, mut expects_continue) = (false, !is_http10, false);
        for (name, value) in headers.raw() {
            let has =
                |token: &[u8]| http::list(value).any(|element| element.eq_ignore_ascii_case(token));
            if http::is_name(name, b"content-length") {
                for element in value.split(|&byte| byte == b',') {
                    let length = http::decimal(element.trim_ascii())
                        .ok_or(Error::Malformed("Content-Length is not a number"))?;
                    if stated
                        .replace(length)
                        .is_some_and(|earlier| earlier != length)
                    {
                        return Err(Error::Malformed("two different values of Content-Length"));
                    }
                }
            } else if http::is_name(name, b"transfer-encoding") {
                // Others take `chunked,` for an unknown coding, and so find another end of the body.
                let last = value.rsplit(|&byte| byte == b',').next();
                if chunked
                    || is_http10
                    || !last.is_some_and(|last| last.trim_ascii().eq_ignore_ascii_case(b"chunked"))
                {
                    return Err(Error::Malformed(
                        "Transfer-Encoding needs HTTP/1.1, and chunked as its last coding",
                    ));
                }
                if http::list(value).count() > 1 {
                    return Err(Error::UnsupportedCoding);
                }
                chunked = true;
            } else if http::is_name(name, b"connection") {
                close |= has(b"close");
                keep_alive |= has(b"keep-alive");
            } else if http::is_name(name, b"expect") {
                expects_continue |= !is_http10 && has(b"100-continue");
            }
        }
        let length = match (stated, chunked) {
            (Some(_), true) => {
                return Err(Error::Malformed(
                    "both Content-Length and Transfer-Encoding",
                ));
            }
            (Some(length), false) => BodyLength::Exact(length),
            (None, true) => BodyLength::Chunked,
            (None, false) => unstated,
        };
        let keep_alive = keep_alive && !close && length != BodyLength::UntilClose;
        Ok(Self {
            length,
            keep_alive,
            expects_continue,
            is_http10,
        })
    }
}
