use alloc::vec::Vec;
use core::fmt;

use crate::span::Span;

/// Header fields in the order of their arrival. Names match in any case.
///
/// `Debug` shows names only, because values hold tokens and session ids.
#[derive(Clone, Default)]
pub struct Headers {
    bytes: Vec<u8>,
    fields: Vec<(Span, Span)>,
}

impl Headers {
    /// No fields.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a field after any others of that name, without the white space around its value.
    pub fn append(&mut self, name: &str, value: &[u8]) {
        let field = (self.store(name.as_bytes()), self.store(value.trim_ascii()));
        self.fields.push(field);
    }

    /// The value of the first field called `name`.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.get_all(name).next()
    }

    /// The values of all fields called `name`.
    pub fn get_all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.raw()
            .filter(|(other, _)| other.eq_ignore_ascii_case(name.as_bytes()))
            .map(|(_, value)| value)
    }

    /// All names, as they were spelled, and values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.raw()
            .map(|(name, value)| (str::from_utf8(name).unwrap_or_default(), value))
    }

    /// Removes all fields, and keeps their room.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.fields.clear();
    }

    /// Takes over fields that borrow from `block`, with one copy of it.
    pub(crate) fn from_block(block: &[u8], fields: &[httparse::Header<'_>]) -> Self {
        let locate = |field: &httparse::Header<'_>| {
            (
                Span::locate(field.name.as_bytes(), block),
                Span::locate(field.value, block),
            )
        };
        Self {
            bytes: block.to_vec(),
            fields: fields.iter().map(locate).collect(),
        }
    }

    /// Like `iter`, without the cost of checking each name for UTF-8.
    #[inline]
    pub(crate) fn raw(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.fields
            .iter()
            .map(|(name, value)| (&self.bytes[name.range()], &self.bytes[value.range()]))
    }

    /// Like `raw`, for those who keep a value's place and read it later with `value`.
    #[inline]
    pub(crate) fn spans(&self) -> impl Iterator<Item = (&[u8], Span)> {
        self.fields
            .iter()
            .map(|(name, value)| (self.value(*name), *value))
    }

    #[inline]
    pub(crate) fn value(&self, span: Span) -> &[u8] {
        &self.bytes[span.range()]
    }

    /// The bytes that the spans lie in. They begin with the block, if there was one.
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub(crate) fn value_of(&self, field: usize) -> &[u8] {
        self.value(self.fields[field].1)
    }

    /// Gives a field a new value, which takes the place of all bytes after the first `kept`.
    pub(crate) fn set_value(&mut self, field: usize, kept: usize, value: &[u8]) {
        self.bytes.truncate(kept);
        self.bytes.reserve_exact(value.len());
        self.fields[field].1 = self.store(value);
    }

    /// The bytes held, for limits and budgets.
    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn store(&mut self, bytes: &[u8]) -> Span {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        Span::new(start, self.bytes.len())
    }
}

impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.iter().map(|(name, _)| name))
            .finish()
    }
}

/// Whether `name` can be the name of a field.
pub(crate) fn is_token(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !name.is_empty() && name.bytes().all(is_allowed)
}

/// The elements of a comma-separated value.
pub(crate) fn list(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value
        .split(|&byte| byte == b',')
        .map(<[u8]>::trim_ascii)
        .filter(|element| !element.is_empty())
}

/// A `Content-Type` value or a media range, without its parameters.
pub(crate) fn media_type(value: &[u8]) -> &[u8] {
    value
        .split(|&byte| byte == b';')
        .next()
        .unwrap_or(value)
        .trim_ascii()
}

/// A length. Unlike `str::parse`, takes no sign.
pub(crate) fn decimal(digits: &[u8]) -> Option<u64> {
    digits.first()?;
    digits.iter().try_fold(0u64, |number, &digit| {
        number
            .checked_mul(10)?
            .checked_add(char::from(digit).to_digit(10)?.into())
    })
}

/// Whether a field's name is `known`, which is in lower case. It is a few vector instructions, where
/// `eq_ignore_ascii_case` is a loop over bytes.
#[inline(always)]
pub(crate) fn is_name<const N: usize>(name: &[u8], known: &[u8; N]) -> bool {
    // Of the bytes that a name may have, only capitals change into letters or a hyphen.
    name.len() == N
        && name
            .iter()
            .zip(known)
            .fold(0, |any, (byte, known)| any | (byte | 0x20) ^ known)
            == 0
}
