//! Passes over white space, numbers, `true`, `false` and `null`. Each function takes a position
//! in a text and gives a later one.

use super::SyntaxError;

#[inline(never)]
pub(super) fn after_space(text: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\t' | b'\r' | b'\n') = text.get(at) {
        at += 1;
    }
    at
}

#[inline(never)]
pub(super) fn after_literal(text: &[u8], at: usize) -> Result<usize, SyntaxError> {
    match text.get(at..).unwrap_or_default() {
        [b'0'..=b'9', ..] => after_unsigned(text, at),
        [b'-', ..] => after_unsigned(text, at + 1),
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => Ok(at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Ok(at + 5),
        _ => Err(SyntaxError::expected("a value", at)),
    }
}

#[inline]
fn after_unsigned(text: &[u8], at: usize) -> Result<usize, SyntaxError> {
    let mut at = match text.get(at) {
        Some(b'0') => at + 1,
        _ => after_digits(text, at)?,
    };
    if let Some(b'.') = text.get(at) {
        at = after_digits(text, at + 1)?;
    }
    if let Some(b'e' | b'E') = text.get(at) {
        let is_signed = matches!(text.get(at + 1), Some(b'+' | b'-'));
        at = after_digits(text, at + 1 + usize::from(is_signed))?;
    }
    Ok(at)
}

#[inline]
fn after_digits(text: &[u8], start: usize) -> Result<usize, SyntaxError> {
    let mut at = start;
    while text.get(at).is_some_and(u8::is_ascii_digit) {
        at += 1;
    }
    match at > start {
        true => Ok(at),
        false => Err(SyntaxError::expected("a digit", at)),
    }
}
