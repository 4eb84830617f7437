//! The little JSON that serde_json cannot do for us.
//!
//! A transport needs to know where the parts of a message lie without building them: [`Scanner`]
//! validates a text once, with a depth limit, and reports positions. Decoding into types stays
//! with serde_json, and encoding from them gives its output, with faster strings.

mod escapes;
mod literal;
mod scan;
mod serialize;
mod special;
mod weight;
mod write;

use alloc::borrow::Cow;

pub(crate) use scan::{Nested, Scanner, SyntaxError};

pub(crate) use write::{write, write_number, write_one_line, write_str};

/// The members of a valid JSON object, as keys and raw values. Anything else has none.
pub(crate) fn members(object: &str) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
    let mut scanner = Scanner::new(object, u8::MAX);
    let mut more = scanner.open(b'{', b'}').unwrap_or(false);
    core::iter::from_fn(move || {
        if !core::mem::take(&mut more) {
            return None;
        }
        let key = scanner.key().ok()?;
        let value = scanner.value().ok()?;
        more = scanner.comma(b'}').ok()?;
        Some((key, &object[value.range()]))
    })
}

/// The raw value of the first member called `key`, unless it is absent or null.
pub(crate) fn member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    members(object)
        .find(|(name, _)| name == key)
        .map(|(_, value)| value)
        .filter(|value| *value != "null")
}

/// Whether a valid raw JSON value is the string `text`, which needs no escapes.
#[inline]
pub(crate) fn is_string(raw: &str, text: &str) -> bool {
    let inner = raw
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    inner == Some(text) || string(raw).is_some_and(|meant| meant == text)
}

/// The value of a valid raw JSON value, if it is a number in range. `str::parse` would bring a
/// second parser of floats, and its tables, into a firmware.
pub(crate) fn float(raw: &str) -> Option<f64> {
    let is_number = matches!(raw.as_bytes(), [b'-' | b'0'..=b'9', ..]);
    is_number.then(|| serde_json::from_str(raw).ok())?
}

/// The text that a valid raw JSON value stands for, if it is a string.
#[inline]
pub(crate) fn string(raw: &str) -> Option<Cow<'_, str>> {
    let inner = raw.strip_prefix('"')?.strip_suffix('"')?;
    if !inner.bytes().any(|byte| byte == b'\\') {
        return Some(Cow::Borrowed(inner));
    }
    serde_json::from_str(raw).ok().map(Cow::Owned)
}
