//! Server-sent events, as the [WHATWG standard] defines them. Nothing here knows of MCP.
//!
//! [`Frame`] appends an event to a buffer of yours, and [`Decoder`] reads events from input that
//! may be cut anywhere. Neither allocates once the buffers have grown to fit the traffic.
//!
//! ```
//! use mcp_sansio::sse::{Decoder, Frame};
//!
//! let mut wire = Vec::new();
//! Frame::new().id("7").data("two\nlines").encode(&mut wire)?;
//! assert_eq!(wire, b"id: 7\ndata: two\ndata: lines\n\n");
//!
//! let mut decoder = Decoder::new();
//! for mut chunk in wire.chunks(5) {
//!     while let Some(event) = decoder.decode(&mut chunk)? {
//!         assert_eq!((event.id, event.data), ("7", "two\nlines"));
//!     }
//! }
//! assert_eq!(decoder.last_event_id(), "7");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [WHATWG standard]: https://html.spec.whatwg.org/multipage/server-sent-events.html

mod decode;
mod encode;

pub use decode::{Decoder, Event, EventTooLarge};
pub(crate) use encode::encode_with;
pub use encode::{Frame, InvalidField, encode_comment};

/// Splits off the first line, if it is complete. CR, LF and CRLF each end a line.
#[inline]
fn split_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = match bytes {
        [b'\n', ..] => 0,
        _ => memchr::memchr2(b'\n', b'\r', bytes)?,
    };
    match bytes.split_at(end) {
        (line, [b'\r', b'\n', rest @ ..] | [_, rest @ ..]) => Some((line, rest)),
        (_, []) => None,
    }
}
