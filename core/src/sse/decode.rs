use alloc::borrow::ToOwned;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::split_line;

/// Reads events from a stream that arrives in pieces, in time linear in its length.
///
/// An event with one `data` line that lies whole in the input is lent out of the input. Any other
/// is gathered in buffers that the decoder keeps for the next. Invalid UTF-8 becomes U+FFFD. An
/// event that the stream's end cuts short is never delivered.
#[derive(Debug, Clone)]
pub struct Decoder {
    max_event_bytes: usize,
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    /// No line has ended yet, so a byte order mark is dropped.
    first_line: bool,
    /// The last input ended in CR, so an LF that opens the next belongs to it.
    after_cr: bool,
    fields: Fields,
    last_event_id: String,
    /// Room for the delivered event's type and data when they are not valid UTF-8.
    repaired: [String; 2],
}

/// An event, borrowed from the [`Decoder`] and its input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event<'a> {
    /// The type: `message` unless the stream named another.
    pub event: &'a str,
    /// The `data` lines, joined by LF. It may be empty.
    pub data: &'a str,
    /// The last id that the stream set, in this event or an earlier one. Empty if there is none.
    pub id: &'a str,
}

/// An event is over the [`Decoder`]'s limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("an SSE event is over the limit of {limit} bytes (`max_event_bytes`)")]
#[non_exhaustive]
pub struct EventTooLarge {
    /// The limit, in bytes.
    pub limit: usize,
}

impl Decoder {
    /// The limit that [`Decoder::new`] puts on an event: 32 MiB.
    pub const DEFAULT_MAX_EVENT_BYTES: usize = 32 << 20;

    /// A decoder at the start of a stream.
    pub fn new() -> Self {
        Self::with_max_event_bytes(Self::DEFAULT_MAX_EVENT_BYTES)
    }

    /// A decoder that refuses an event of more than `max_event_bytes` bytes.
    ///
    /// The size is that of the event's `data`, `id` and `event` lines without their line ends.
    /// Any other line counts only while it is being read, so keep-alive comments never add up.
    pub fn with_max_event_bytes(max_event_bytes: usize) -> Self {
        Self {
            max_event_bytes,
            line: Vec::new(),
            first_line: true,
            after_cr: false,
            fields: Fields::default(),
            last_event_id: String::new(),
            repaired: Default::default(),
        }
    }

    /// Returns the next event, and advances `input` past it.
    ///
    /// `None` means that all of `input` was taken and more is needed.
    ///
    /// # Errors
    ///
    /// As soon as an event passes the limit. Every later call fails too, until [`reset`].
    ///
    /// [`reset`]: Self::reset
    #[inline]
    pub fn decode<'a, 'input: 'a>(
        &'a mut self,
        input: &mut &'input [u8],
    ) -> Result<Option<Event<'a>>, EventTooLarge> {
        let between_events = self.fields.size == 0 && self.line.is_empty();
        if between_events && let Some((id, data)) = take_plain_event(input, self.max_event_bytes) {
            (self.first_line, self.after_cr) = (false, false);
            if let Some(id) = id {
                id.clone_into(&mut self.last_event_id);
            }
            let (event, id) = (MESSAGE, &self.last_event_id);
            return Ok(Some(Event { event, data, id }));
        }
        self.decode_lines(input)
    }

    /// The id to send as `Last-Event-ID` on reconnecting. Empty if there is none.
    ///
    /// It moves only when an event is complete, including one with no data.
    pub fn last_event_id(&self) -> &str {
        &self.last_event_id
    }

    /// How long the stream last asked its reader to wait before reconnecting.
    pub fn retry(&self) -> Option<Duration> {
        self.fields.retry
    }

    /// Readies the decoder for a new connection to the same stream.
    ///
    /// An unfinished event is dropped. The last event id and the retry time stay.
    pub fn reset(&mut self) {
        let old = mem::replace(self, Self::with_max_event_bytes(self.max_event_bytes));
        self.last_event_id = old.last_event_id;
        self.fields.retry = old.fields.retry;
    }

    fn decode_lines<'a, 'input: 'a>(
        &'a mut self,
        input: &mut &'input [u8],
    ) -> Result<Option<Event<'a>>, EventTooLarge> {
        if self.after_cr && !input.is_empty() {
            self.after_cr = false;
            *input = input.strip_prefix(b"\n").unwrap_or(input);
        }
        // The event's data, for as long as it is one line of this input.
        let mut lent = None;
        while let Some((line, rest)) = split_line(input) {
            self.admit(line.len())?;
            self.after_cr = rest.is_empty() && input.ends_with(b"\r");
            *input = rest;
            let has_bom = mem::take(&mut self.first_line) && self.starts_with_bom(line);
            let blank = if self.line.is_empty() && !has_bom {
                match self.fields.read(line) {
                    None => {}
                    data if lent.is_none() && self.fields.data_lines == 0 => lent = data,
                    data => {
                        self.fields.keep_data(lent.take());
                        self.fields.keep_data(data);
                    }
                }
                line.is_empty()
            } else {
                self.finish_line(line, has_bom)
            };
            if blank {
                let (has_type, has_data) = self.end_event();
                if has_data || lent.is_some() {
                    return Ok(Some(self.event(has_type, lent)));
                }
            }
        }
        self.admit(input.len())?;
        self.fields.keep_data(lent);
        self.line.extend_from_slice(mem::take(input));
        Ok(None)
    }

    /// Checks that the current line may grow by `more` bytes.
    #[inline]
    fn admit(&mut self, more: usize) -> Result<(), EventTooLarge> {
        let limit = self.max_event_bytes;
        if self.fields.size.saturating_add(self.line.len() + more) > limit {
            self.fields.size = usize::MAX;
            return Err(EventTooLarge { limit });
        }
        Ok(())
    }

    fn starts_with_bom(&self, tail: &[u8]) -> bool {
        self.line.iter().chain(tail).take(BOM.len()).eq(BOM)
    }

    /// Reads the line that `tail` completes, and returns whether it was blank.
    fn finish_line(&mut self, tail: &[u8], has_bom: bool) -> bool {
        self.line.extend_from_slice(tail);
        let line = &self.line[if has_bom { BOM.len() } else { 0 }..];
        let data = self.fields.read(line);
        self.fields.keep_data(data);
        let blank = line.is_empty();
        self.line.clear();
        blank
    }

    /// Commits the id, and returns whether the event had a type and buffered data.
    #[inline]
    fn end_event(&mut self) -> (bool, bool) {
        let fields = &mut self.fields;
        if mem::take(&mut fields.has_id) {
            mem::swap(&mut self.last_event_id, &mut fields.id);
        }
        fields.size = 0;
        (
            mem::take(&mut fields.has_event),
            mem::take(&mut fields.data_lines) > 0,
        )
    }

    #[inline]
    fn event<'a>(&'a mut self, has_type: bool, lent: Option<&'a [u8]>) -> Event<'a> {
        let [event, data] = &mut self.repaired;
        Event {
            event: match has_type {
                true => text(&self.fields.event, event),
                false => MESSAGE,
            },
            data: text(lent.unwrap_or(&self.fields.data), data),
            id: &self.last_event_id,
        }
    }
}

impl Default for Decoder {
    fn default() -> Self {
        Self::new()
    }
}

const BOM: &[u8] = "\u{feff}".as_bytes();
const MESSAGE: &str = "message";

/// A shortcut for the spelling that nearly every event has: `event: message` or no type, an id or
/// none, one `data` line, LF for line ends, valid UTF-8. Takes the event, and returns its id and
/// data. Anything else is left in `input`.
#[inline]
fn take_plain_event<'a>(input: &mut &'a [u8], limit: usize) -> Option<(Option<&'a str>, &'a str)> {
    let fields = input.strip_prefix(b"event: message\n").unwrap_or(input);
    let id_len = match fields.strip_prefix(b"id: ") {
        Some(id) => Some(
            id.iter()
                .position(|&b| b <= b'\r')
                .filter(|&end| id[end] == b'\n')?,
        ),
        None => None,
    };
    let data_line = &fields[id_len.map_or(0, |len| "id: \n".len() + len)..];
    let data = data_line.strip_prefix(b"data: ")?;
    let (data, ending) = data.split_at(memchr::memchr2(b'\n', b'\r', data)?);
    let rest = ending.strip_prefix(b"\n\n")?;
    if input.len() - rest.len() > limit {
        return None;
    }
    let text = simdutf8::basic::from_utf8(&fields[..fields.len() - ending.len()]).ok()?;
    *input = rest;
    let id = id_len.map(|len| &text["id: ".len()..][..len]);
    Some((id, &text[text.len() - data.len()..]))
}

/// What the lines read so far have set. A buffer outlives its event, which is lent from it, so
/// the flag or count beside it says whether it belongs to the current one.
#[derive(Debug, Clone, Default)]
struct Fields {
    size: usize,
    data: Vec<u8>,
    data_lines: usize,
    event: Vec<u8>,
    has_event: bool,
    id: String,
    has_id: bool,
    retry: Option<Duration>,
}

impl Fields {
    /// Applies one line. The value of a `data` line is returned instead, to be lent or kept.
    #[inline]
    fn read<'a>(&mut self, line: &'a [u8]) -> Option<&'a [u8]> {
        if let Some(data) = value(line, b"data") {
            self.size += line.len();
            return Some(data);
        }
        if let Some(id) = value(line, b"id") {
            self.size += line.len();
            if !id.contains(&0) {
                self.has_id = true;
                copy_lossy(id, &mut self.id);
            }
        } else if let Some(event) = value(line, b"event") {
            self.size += line.len();
            self.has_event = !matches!(event, b"" | b"message");
            if self.has_event {
                event.clone_into(&mut self.event);
            }
        } else if let Some(retry) = value(line, b"retry") {
            self.retry = milliseconds(retry).or(self.retry);
        }
        None
    }

    fn keep_data(&mut self, line: Option<&[u8]>) {
        let Some(line) = line else { return };
        match self.data_lines {
            0 => self.data.clear(),
            _ => self.data.push(b'\n'),
        }
        self.data.extend_from_slice(line);
        self.data_lines += 1;
    }
}

/// The value of `line`, if its field is `name`.
#[inline]
fn value<'a, const N: usize>(line: &'a [u8], name: &[u8; N]) -> Option<&'a [u8]> {
    match line.strip_prefix(name)? {
        [b':', b' ', value @ ..] | [b':', value @ ..] | value @ [] => Some(value),
        _ => None,
    }
}

fn milliseconds(digits: &[u8]) -> Option<Duration> {
    let millis = digits.iter().try_fold(0u64, |millis, &digit| {
        let digit = char::from(digit).to_digit(10)?;
        Some(millis.saturating_mul(10).saturating_add(digit.into()))
    })?;
    (!digits.is_empty()).then(|| Duration::from_millis(millis))
}

#[inline]
fn text<'a>(bytes: &'a [u8], repaired: &'a mut String) -> &'a str {
    simdutf8::basic::from_utf8(bytes).unwrap_or_else(|_| {
        copy_lossy(bytes, repaired);
        repaired
    })
}

/// `String::from_utf8_lossy`, into a buffer that is used again.
#[inline]
fn copy_lossy(bytes: &[u8], out: &mut String) {
    out.clear();
    for chunk in bytes.utf8_chunks() {
        out.push_str(chunk.valid());
        if !chunk.invalid().is_empty() {
            out.push(char::REPLACEMENT_CHARACTER);
        }
    }
}
