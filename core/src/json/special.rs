//! Finds the bytes that cannot stand for themselves in a JSON string.

use core::num::NonZero;

const WORD: usize = 8;
pub(super) const BLOCK: usize = 64;

/// Where the first quote, backslash or control character from `at` on is, or the length of `text`.
#[inline(always)]
pub(super) fn next_special(text: &[u8], at: usize) -> usize {
    // Keys, names and the runs between escapes mostly end within two words.
    for at in [at, at + WORD] {
        let Some(word) = text.get(at..at + WORD).and_then(<[u8]>::as_array) else {
            break;
        };
        if let Some(offset) = first_special(word) {
            return at + offset;
        }
    }
    at + run_len(&text[at..])
}

/// One bit for each special byte of `block`, with its first byte in the lowest.
#[inline(always)]
pub(super) fn special_bits(block: &[u8; BLOCK]) -> u64 {
    let marks = block.map(|byte| u8::from(is_special(byte)));
    // The product gathers the lowest bit of each byte in the top one.
    let gather = |word| u64::from_le_bytes(word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    let words = marks.as_chunks().0.iter().rev();
    words.fold(0, |bits, word| bits << 8 | gather(*word))
}

/// The loop has no early exit, which lets the compiler use vector instructions for it.
#[inline(always)]
fn is_plain(block: &[u8; BLOCK]) -> bool {
    block
        .iter()
        .fold(0, |any, &byte| any | u8::from(is_special(byte)))
        == 0
}

#[inline(never)]
fn run_len(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some((block, after)) = rest.split_first_chunk::<BLOCK>()
        && is_plain(block)
    {
        rest = after;
    }
    while let Some((word, after)) = rest.split_first_chunk() {
        if let Some(offset) = first_special(word) {
            return bytes.len() - rest.len() + offset;
        }
        rest = after;
    }
    bytes.len() - rest.len() + rest.iter().take_while(|byte| !is_special(**byte)).count()
}

/// [`is_special`] for eight bytes at once. A borrow can mark a wrong byte, but only after a right one.
#[inline(always)]
fn first_special(word: &[u8; WORD]) -> Option<usize> {
    let each = |byte| u64::from_le_bytes([byte; WORD]);
    let word = u64::from_le_bytes(*word);
    let is_low = (word ^ each(2)).wrapping_sub(each(0x21));
    let is_backslash = (word ^ each(b'\\')).wrapping_sub(each(1));
    let marks = NonZero::new((is_low | is_backslash) & !word & each(0x80))?;
    Some(marks.trailing_zeros() as usize / 8)
}

#[inline(always)]
fn is_special(byte: u8) -> bool {
    // Flipping bit 1 maps the quote to 0x20 and the control characters onto themselves.
    (byte ^ 2 < 0x21) | (byte == b'\\')
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_byte_is_judged_rightly_at_every_position() {
        for byte in 0..=u8::MAX {
            let special = byte < 0x20 || byte == b'"' || byte == b'\\';
            for at in 0..203 {
                let mut text = [b'a'; 203];
                text[at] = byte;
                assert_eq!(
                    super::next_special(&text, 0),
                    if special { at } else { 203 },
                    "{byte} at {at}"
                );
                let bit = 1u64.checked_shl(at as u32).filter(|_| special);
                assert_eq!(
                    super::special_bits(text.first_chunk().unwrap()),
                    bit.unwrap_or(0)
                );
            }
        }
    }
}
