//! Writes the pieces of a message. Callers vouch that no name or value holds CR or LF.

use alloc::vec::Vec;

pub(crate) const CONTINUE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";
pub(crate) const LAST_CHUNK: &[u8] = b"0\r\n\r\n";
/// How every response begins.
pub(crate) const VERSION: &[u8] = b"HTTP/1.1 ";

/// Appends a status line from after its [`VERSION`].
#[inline]
pub(crate) fn status(out: &mut Vec<u8>, status: u16) {
    let reason = match status {
        200 => return out.extend_from_slice(b"200 OK\r\n"),
        202 => "Accepted",
        204 => "No Content",
        400 => "Bad Request",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "Not Found",
        405 => "Method Not Allowed",
        406 => "Not Acceptable",
        408 => "Request Timeout",
        413 => "Content Too Large",
        415 => "Unsupported Media Type",
        431 => "Request Header Fields Too Large",
        500 => "Internal Server Error",
        501 => "Not Implemented",
        503 => "Service Unavailable",
        _ => "",
    };
    for part in [itoa::Buffer::new().format(status), " ", reason, "\r\n"] {
        out.extend_from_slice(part.as_bytes());
    }
}

#[inline]
pub(crate) fn field(out: &mut Vec<u8>, name: &str, value: &[u8]) {
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b": ");
    out.extend_from_slice(value);
    out.extend_from_slice(b"\r\n");
}

#[inline]
pub(crate) fn content_length(out: &mut Vec<u8>, length: usize) {
    field(
        out,
        "content-length",
        itoa::Buffer::new().format(length).as_bytes(),
    );
}

#[inline]
pub(crate) fn end_head(out: &mut Vec<u8>) {
    out.extend_from_slice(b"\r\n");
}

/// Appends `content` as one chunk, unless it is empty, which would end the body.
pub(crate) fn chunk(out: &mut Vec<u8>, content: &[u8]) {
    let Some(top_bit) = content.len().checked_ilog2() else {
        return;
    };
    out.reserve(content.len() + 32);
    out.extend(
        (0..=top_bit / 4)
            .rev()
            .map(|place| b"0123456789abcdef"[content.len() >> (place * 4) & 15]),
    );
    out.extend_from_slice(b"\r\n");
    out.extend_from_slice(content);
    out.extend_from_slice(b"\r\n");
}
