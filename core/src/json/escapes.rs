//! Finds the end of a string that has escapes.
//!
//! Escapes come in crowds and at places that no processor can predict. So the bytes after one go
//! through an automaton that takes one shift for each, whatever it is.

use super::SyntaxError;
use super::special::is_plain;

/// How many bytes are passed over at a time, by the automaton unless all are plain.
const STRETCH: usize = 32;

// A state is the place, in a row of `NEXT`, of the six bits that hold the state after it.
const PLAIN: u32 = 0;
const AFTER_BACKSLASH: u32 = 6;
/// The first of four states, one for each digit of `\uXXXX`.
const HEX: u32 = 12;
/// At the closing quote or a fault. Nothing leads out of it.
const STOPPED: u32 = 36;

static NEXT: [u64; 256] = {
    let mut rows = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        let mut state = PLAIN;
        while state <= STOPPED {
            rows[byte] |= (after(state, byte as u8) as u64) << state;
            state += 6;
        }
        byte += 1;
    }
    rows
};

/// Where the quote is that closes the string in which `at` lies, outside any escape.
pub(super) fn closing_quote(text: &[u8], mut at: usize) -> Result<usize, SyntaxError> {
    let mut state = PLAIN;
    while let Some(stretch) = text[at..].first_chunk::<STRETCH>() {
        if state != PLAIN || !is_plain(stretch) {
            match stretch.iter().fold(state, step) % 64 {
                STOPPED => break,
                end => state = end,
            }
        }
        at += STRETCH;
    }
    while let Some(next) = text.get(at).map(|byte| step(state, byte) % 64)
        && next != STOPPED
    {
        (state, at) = (next, at + 1);
    }
    let (what, at) = match (state, text.get(at)) {
        (PLAIN, Some(b'"')) => return Ok(at),
        (PLAIN, Some(_)) => ("an escape in place of the control character", at),
        (PLAIN, None) => ("a closing quote", at),
        _ => ("a valid escape", at - state as usize / 6),
    };
    Err(SyntaxError::expected(what, at))
}

/// Only the low six bits of a state count, and the shift ignores the others by itself.
#[inline(always)]
fn step(state: u32, byte: &u8) -> u32 {
    NEXT[usize::from(*byte)].wrapping_shr(state) as u32
}

const fn after(state: u32, byte: u8) -> u32 {
    match (state, byte) {
        (PLAIN, b'\\') => AFTER_BACKSLASH,
        (PLAIN, b'"' | ..0x20) | (STOPPED, _) => STOPPED,
        (PLAIN, _) => PLAIN,
        (AFTER_BACKSLASH, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => PLAIN,
        (AFTER_BACKSLASH, b'u') => HEX,
        (HEX.., _) if byte.is_ascii_hexdigit() => (state + 6) % STOPPED,
        _ => STOPPED,
    }
}

#[cfg(test)]
mod tests {
    use alloc::string::String;

    use super::*;

    #[test]
    fn agrees_with_serde_json_on_long_strings() {
        const PIECES: &[&str] = &[
            "a",
            "é",
            "0",
            "u",
            "a run that is longer than a stretch",
            r"\\",
            r#"\""#,
            r"\n",
            r"\/",
            r"\u00e9",
        ];
        const RARE: &[&str] = &["\\", "\"", "\n", r"\u12", r"\x"];
        let mut rng = fastrand::Rng::with_seed(3);
        let mut valid = 0;
        for _ in 0..20_000 {
            let mut text = String::from('"');
            for _ in 0..rng.usize(..30) {
                let pieces = if rng.u8(..30) == 0 { RARE } else { PIECES };
                text += pieces[rng.usize(..pieces.len())];
            }
            text += "\" and what follows it";
            let mut values =
                serde_json::Deserializer::from_str(&text).into_iter::<serde::de::IgnoredAny>();
            let expected = values
                .next()
                .unwrap()
                .ok()
                .map(|_| values.byte_offset() - 1);
            assert_eq!(closing_quote(text.as_bytes(), 1).ok(), expected, "{text:?}");
            valid += usize::from(expected.is_some());
        }
        assert!((10_000..19_000).contains(&valid));
    }

    #[test]
    fn a_bad_escape_is_reported_at_its_backslash() {
        for text in [r#""ab\x""#, r#""ab\u12g4""#, r#""ab\u123"#] {
            let expected = SyntaxError::expected("a valid escape", 3);
            assert_eq!(closing_quote(text.as_bytes(), 1), Err(expected));
        }
    }
}
