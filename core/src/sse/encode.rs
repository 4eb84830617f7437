use alloc::vec::Vec;
use core::time::Duration;

use super::split_line;

/// An event to be written. Every field is optional.
///
/// A frame without data moves the reader's last event id or retry time, and delivers nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[must_use = "a frame does nothing until it is encoded"]
pub struct Frame<'a> {
    id: Option<&'a str>,
    event: Option<&'a str>,
    retry: Option<Duration>,
    data: Option<&'a str>,
}

impl<'a> Frame<'a> {
    /// A frame with no fields.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the payload. The format has one kind of line break, so CR and CRLF arrive as LF.
    #[inline]
    pub fn data(mut self, data: &'a str) -> Self {
        self.data = Some(data);
        self
    }

    /// Sets the id that the reader sends back as `Last-Event-ID`. An empty id clears it.
    #[inline]
    pub fn id(mut self, id: &'a str) -> Self {
        self.id = Some(id);
        self
    }

    /// Sets the event's type, which is otherwise `message`.
    #[inline]
    pub fn event(mut self, event: &'a str) -> Self {
        self.event = Some(event);
        self
    }

    /// Sets how long the reader waits before it reconnects, in whole milliseconds.
    #[inline]
    pub fn retry(mut self, retry: Duration) -> Self {
        self.retry = Some(retry);
        self
    }

    /// Appends the frame to `out`.
    ///
    /// # Errors
    ///
    /// If the id or the type holds CR, LF or NUL. Nothing is written then.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) -> Result<(), InvalidField> {
        if self.id.is_some_and(breaks_field) {
            return Err(InvalidField::Id);
        }
        if self.event.is_some_and(breaks_field) {
            return Err(InvalidField::Event);
        }
        if let Some(id) = self.id {
            write_line(out, b"id: ", id.as_bytes());
        }
        if let Some(event) = self.event {
            write_line(out, b"event: ", event.as_bytes());
        }
        if let Some(retry) = self.retry {
            let mut digits = itoa::Buffer::new();
            write_line(out, b"retry: ", digits.format(retry.as_millis()).as_bytes());
        }
        if let Some(data) = self.data {
            write_lines(out, b"data: ", data);
        }
        out.push(b'\n');
        Ok(())
    }
}

/// A field of a [`Frame`] holds a character that the format cannot carry there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidField {
    /// The id holds CR, LF or NUL.
    #[error("an SSE event's id cannot hold CR, LF or NUL")]
    Id,
    /// The type holds CR, LF or NUL.
    #[error("an SSE event's type cannot hold CR, LF or NUL")]
    Event,
}

/// Appends a comment and a blank line to `out`. Readers ignore it, so it serves as a keep-alive.
///
/// Each line of `text` becomes a comment line.
pub fn encode_comment(out: &mut Vec<u8>, text: &str) {
    write_lines(out, b": ", text);
    out.push(b'\n');
}

/// Appends an event whose data is written in place, and whose id is a prefix and a number.
///
/// Nothing is checked: neither the prefix nor the data may hold CR or LF.
#[inline]
pub(crate) fn encode_with(
    out: &mut Vec<u8>,
    id: Option<(&[u8], u64)>,
    data: impl FnOnce(&mut Vec<u8>),
) {
    if let Some((prefix, number)) = id {
        out.extend_from_slice(b"id: ");
        write_line(out, prefix, itoa::Buffer::new().format(number).as_bytes());
    }
    out.extend_from_slice(b"data: ");
    data(out);
    out.extend_from_slice(b"\n\n");
}

#[inline]
fn breaks_field(value: &str) -> bool {
    !is_short_and_plain::<8>(value.as_bytes()) && value.contains(['\r', '\n', '\0'])
}

/// A quick proof that `bytes` holds no CR, LF or NUL. `false` proves nothing.
///
/// This compiles to a few vector instructions in line, which beat a call to `memchr` on short text.
#[inline]
fn is_short_and_plain<const BLOCK: usize>(bytes: &[u8]) -> bool {
    let plain = |block: &[u8; BLOCK]| block.iter().fold(true, |plain, &b| plain & (b > b'\r'));
    bytes.len() <= 256
        && bytes.last_chunk().is_some_and(plain)
        && bytes.as_chunks().0.iter().all(plain)
}

#[inline]
fn write_lines(out: &mut Vec<u8>, prefix: &[u8], text: &str) {
    let mut text = text.as_bytes();
    if !is_short_and_plain::<32>(text) {
        while let Some((line, rest)) = split_line(text) {
            write_line(out, prefix, line);
            text = rest;
        }
    }
    write_line(out, prefix, text);
}

#[inline]
fn write_line(out: &mut Vec<u8>, prefix: &[u8], value: &[u8]) {
    out.extend_from_slice(prefix);
    out.extend_from_slice(value);
    out.push(b'\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_written_in_place_is_framed_like_any_other() {
        let (mut in_place, mut framed) = (Vec::new(), Vec::new());
        encode_with(&mut in_place, Some((b"s1-", 42)), |out| out.push(b'a'));
        encode_with(&mut in_place, None, |_| {});
        let first = Frame::new().id("s1-42").data("a");
        first.encode(&mut framed).unwrap();
        Frame::new().data("").encode(&mut framed).unwrap();
        assert_eq!(in_place, framed);
    }
}
