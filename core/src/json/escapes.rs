//! Finds the end of a string that has escapes.

use super::SyntaxError;
use super::special::{BLOCK, next_special, special_bits};

/// The letters that make an escape after a backslash, apart from `u`.
static IS_ESCAPE: [bool; 256] = {
    let (mut table, mut letters) = ([false; 256], b"\"\\/bfnrt".as_slice());
    while let [letter, rest @ ..] = letters {
        table[*letter as usize] = true;
        letters = rest;
    }
    table
};

/// Where the quote is that closes the string in which `at` lies, outside any escape.
pub(super) fn closing_quote(text: &[u8], mut at: usize) -> Result<usize, SyntaxError> {
    let what = loop {
        at = next_special(text, after_blocks(text, at));
        match &text[at..] {
            [b'"', ..] => return Ok(at),
            rest if starts_with_escape(rest) => at += 2,
            [b'\\', ..] => break "a valid escape",
            [] => break "a closing quote",
            _ => break "an escape in place of the control character",
        }
    };
    Err(SyntaxError::expected(what, at))
}

/// Passes over plain bytes and escapes, a block at a time, for as long as each has an escape.
///
/// Finding all of a block's escapes at once is quicker than searching on from each.
#[inline]
fn after_blocks(text: &[u8], mut at: usize) -> usize {
    while let Some(window) = text[at..].first_chunk::<{ BLOCK + 5 }>()
        && let Some(mut bits @ 1..) = window.first_chunk().map(special_bits)
    {
        while bits != 0 {
            let offset = bits.trailing_zeros() as usize;
            if offset == BLOCK - 1 || !starts_with_escape(&window[offset..]) {
                return at + offset;
            }
            bits &= !(0b11 << offset);
        }
        at += BLOCK;
    }
    at
}

/// Only the first two bytes of an escape can be special.
#[inline(always)]
fn starts_with_escape(bytes: &[u8]) -> bool {
    match bytes {
        [b'\\', letter, ..] if IS_ESCAPE[usize::from(*letter)] => true,
        [b'\\', b'u', a, b, c, d, ..] => [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()),
        _ => false,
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
            "a run that is longer than half a block",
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
            for _ in 0..rng.usize(..60) {
                let pieces = if rng.u8(..60) == 0 { RARE } else { PIECES };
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
