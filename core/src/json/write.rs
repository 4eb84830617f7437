use alloc::vec::Vec;
use core::mem;

use serde::Serialize;

use super::serialize::Serializer;
use super::special::{BLOCK, next_special, special_bits};

/// A byte takes at most six, so this holds two blocks of any text.
const STAGED: usize = 16 * BLOCK;

/// How each byte is written in a string. The last place holds the length.
static SPELLINGS: [[u8; 8]; 256] = {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let mut spellings = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        spellings[byte] = match byte as u8 {
            b'"' => *b"\\\"     \x02",
            b'\\' => *b"\\\\     \x02",
            b'\n' => *b"\\n     \x02",
            b'\r' => *b"\\r     \x02",
            b'\t' => *b"\\t     \x02",
            ..0x20 => [
                b'\\',
                b'u',
                b'0',
                b'0',
                HEX[byte >> 4],
                HEX[byte & 15],
                0,
                6,
            ],
            plain => [plain, 0, 0, 0, 0, 0, 0, 1],
        };
        byte += 1;
    }
    spellings
};

/// Appends `value`. After an error `out` may end in a part of it.
pub(crate) fn write(
    out: &mut Vec<u8>,
    value: &(impl Serialize + ?Sized),
) -> serde_json::Result<()> {
    value.serialize(Serializer::new(out))
}

/// Appends `text` as a JSON string, copying whole runs where serde_json looks at each byte.
#[inline]
pub(crate) fn write_str(out: &mut Vec<u8>, text: &str) {
    // The slack lets the envelope close without moving a large text.
    out.reserve(text.len() + 2 + text.len().min(4096) / 8);
    out.push(b'"');
    let (plain, rest) = text.as_bytes().split_at(next_special(text.as_bytes(), 0));
    out.extend_from_slice(plain);
    if !rest.is_empty() {
        write_escaped(out, rest);
    }
    out.push(b'"');
}

/// Runs are copied a whole block at a time, and what that writes too much is overwritten. That
/// needs room which is initialised, and is several times quicker than appending each.
fn write_escaped(out: &mut Vec<u8>, mut bytes: &[u8]) {
    // So that a large text with an ordinary share of escapes is not moved.
    out.reserve(bytes.len() + bytes.len() / 8);
    let (mut staged, mut len) = ([0; STAGED], 0);
    while let Some(window) = bytes.first_chunk::<{ 2 * BLOCK }>() {
        let (mut bits, mut from) = (window.first_chunk().map_or(0, special_bits), 0);
        while bits != 0 {
            let at = bits.trailing_zeros() as usize;
            staged[len..len + BLOCK].copy_from_slice(&window[from..from + BLOCK]);
            len = spell(&mut staged, len + at - from, window[at]);
            (bits, from) = (bits & (bits - 1), at + 1);
        }
        staged[len..len + BLOCK].copy_from_slice(&window[from..from + BLOCK]);
        (len, bytes) = (len + BLOCK - from, &bytes[BLOCK..]);
        if len > STAGED - 7 * BLOCK {
            out.extend_from_slice(&staged[..mem::take(&mut len)]);
        }
    }
    out.extend_from_slice(&staged[..len]);
    let len = bytes
        .iter()
        .fold(0, |len, byte| spell(&mut staged, len, *byte));
    out.extend_from_slice(&staged[..len]);
}

/// Writes `byte` at `at`, and gives the position after it.
#[inline(always)]
fn spell(staged: &mut [u8; STAGED], at: usize, byte: u8) -> usize {
    let spelling = &SPELLINGS[usize::from(byte)];
    staged[at..at + 8].copy_from_slice(spelling);
    at + usize::from(spelling[7])
}

/// Appends `number`, without a fraction if it is whole. JSON has no NaN or infinity, so these
/// become zero and the largest finite numbers.
#[inline]
pub(crate) fn write_number(out: &mut Vec<u8>, number: f64) {
    let whole = number as i64;
    if whole as f64 == number || number.is_nan() {
        out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
    } else {
        write(out, &number.clamp(f64::MIN, f64::MAX)).expect("a finite number is JSON");
    }
}

/// Appends valid JSON so that no reader finds a line break in it.
///
/// CR and LF can only be white space between tokens. U+0085, U+2028 and U+2029 can only be inside
/// strings; some SSE clients split lines at them, so they become escapes.
pub(crate) fn write_one_line(out: &mut Vec<u8>, json: &[u8]) {
    let start = out.len();
    let mut copied = 0;
    for at in memchr::memchr2_iter(0xc2, 0xe2, json) {
        let (len, escape) = match json[at..] {
            [0xc2, 0x85, ..] => (2, br"\u0085"),
            [0xe2, 0x80, 0xa8, ..] => (3, br"\u2028"),
            [0xe2, 0x80, 0xa9, ..] => (3, br"\u2029"),
            _ => continue,
        };
        out.extend_from_slice(&json[copied..at]);
        out.extend_from_slice(escape);
        copied = at + len;
    }
    out.extend_from_slice(&json[copied..]);

    let mut rest = &mut out[start..];
    while let Some(at) = memchr::memchr2(b'\r', b'\n', rest) {
        rest[at] = b' ';
        rest = &mut rest[at..];
    }
}

#[cfg(test)]
mod tests {
    use alloc::string::String;

    use super::*;

    #[test]
    fn any_text_survives_as_one_line() {
        let alphabet = [
            'a', '"', '\\', '\n', '\r', '\0', '\x1f', 'é', '\u{85}', '\u{2028}', '\u{2029}', '€',
            '🦀',
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let text: String = (0..rng.usize(..200))
                .map(|_| alphabet[rng.usize(..alphabet.len())])
                .collect();
            let mut json = b"\r\n".to_vec();
            write_str(&mut json, &text);
            let mut line = Vec::new();
            write_one_line(&mut line, &json);
            let line = String::from_utf8(line).unwrap();
            assert!(!line.contains(['\r', '\n', '\u{85}', '\u{2028}', '\u{2029}']));
            assert_eq!(serde_json::from_str::<String>(&line).unwrap(), text);
        }
    }

    #[test]
    fn strings_of_any_length_and_density_are_written_as_serde_json_does() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let (density, special) = (
                rng.u8(..).saturating_mul(2),
                ['\0', '"', '\n'][rng.usize(..3)],
            );
            let text: String = (0..rng.usize(..1500))
                .map(|_| {
                    if rng.u8(..255) < density {
                        special
                    } else {
                        rng.alphabetic()
                    }
                })
                .collect();
            let mut json = Vec::new();
            write_str(&mut json, &text);
            assert_eq!(json, serde_json::to_vec(&text).unwrap());
        }
    }

    #[test]
    fn numbers_are_always_json() {
        for (number, expected) in [
            (3.0, 3.0),
            (-0.5, -0.5),
            (1e30, 1e30),
            (f64::NAN, 0.0),
            (f64::INFINITY, f64::MAX),
        ] {
            let mut out = Vec::new();
            write_number(&mut out, number);
            assert_eq!(
                core::str::from_utf8(&out).unwrap().parse::<f64>().unwrap(),
                expected
            );
        }
    }
}
