use alloc::vec::Vec;

use serde::Serialize;

use super::serialize::Serializer;
use super::special::plain_len;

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
    let mut rest = text.as_bytes();
    loop {
        let (plain, tail) = rest.split_at(plain_len(rest));
        out.extend_from_slice(plain);
        let Some((&special, tail)) = tail.split_first() else {
            break;
        };
        write_escape(out, special);
        rest = tail;
    }
    out.push(b'"');
}

#[inline]
fn write_escape(out: &mut Vec<u8>, special: u8) {
    let letter = match special {
        b'"' | b'\\' => special,
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        _ => {
            let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble & 15)];
            return out.extend_from_slice(&[
                b'\\',
                b'u',
                b'0',
                b'0',
                digit(special >> 4),
                digit(special),
            ]);
        }
    };
    out.extend_from_slice(&[b'\\', letter]);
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
