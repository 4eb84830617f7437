//! Finds the bytes that cannot stand for themselves in a JSON string.

use core::num::NonZero;

const LANE: usize = 16;
const BLOCK: usize = 64;

/// Where the first quote, backslash or control character from `at` on is, or the length of `text`.
///
/// The loops below have no early exit within a lane or block, which lets the compiler use vector
/// instructions for them.
#[inline(always)]
pub(super) fn next_special(text: &[u8], at: usize) -> usize {
    // Keys, names and the runs between escapes mostly end within one lane.
    match text
        .get(at..at + LANE)
        .and_then(<[u8]>::as_array)
        .and_then(first_special)
    {
        Some(offset) => at + offset,
        None => at + long_run(&text[at..]),
    }
}

#[inline(always)]
pub(super) fn is_plain<const N: usize>(block: &[u8; N]) -> bool {
    block
        .iter()
        .fold(0, |any, &byte| any | u8::from(is_special(byte)))
        == 0
}

/// The length of a plain run that fills its first lane, if it has one.
#[inline(never)]
fn long_run(bytes: &[u8]) -> usize {
    let Some(last_lane) = bytes.last_chunk() else {
        return bytes.iter().take_while(|byte| !is_special(**byte)).count();
    };
    let mut rest = &bytes[LANE..];
    while let Some((lane, after)) = rest.split_first_chunk() {
        let passed = bytes.len() - rest.len();
        if let Some(offset) = first_special(lane) {
            return passed + offset;
        }
        rest = after;
        if passed == BLOCK {
            while let Some((block, after)) = rest.split_first_chunk::<BLOCK>()
                && is_plain(block)
            {
                rest = after;
            }
        }
    }
    // It overlaps only bytes that are known to be plain.
    bytes.len() - LANE + first_special(last_lane).unwrap_or(LANE)
}

#[inline(always)]
fn first_special(lane: &[u8; LANE]) -> Option<usize> {
    let mut marks = [0; LANE];
    for (mark, &byte) in marks.iter_mut().zip(lane) {
        *mark = if is_special(byte) { 0xff } else { 0 };
    }
    let marks = NonZero::new(u128::from_le_bytes(marks))?;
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
            }
        }
    }
}
