//! Finds the bytes that cannot stand for themselves in a JSON string.

const LANE: usize = 16;
const BLOCK: usize = 64;

/// What follows the leading bytes that are neither a quote, a backslash nor a control character.
///
/// The loops below have no early exit within a lane or block, which lets the compiler use vector
/// instructions for them.
#[inline(always)]
pub(super) fn after_plain(bytes: &[u8]) -> &[u8] {
    // Keys, names and the runs between escapes mostly end within one lane.
    match bytes.first_chunk().map(first_special) {
        Some(at @ ..LANE) => &bytes[at..],
        _ => after_long_run(bytes),
    }
}

#[inline(always)]
pub(super) fn is_plain<const N: usize>(block: &[u8; N]) -> bool {
    block
        .iter()
        .fold(0, |any, &byte| any | u8::from(is_special(byte)))
        == 0
}

#[inline(never)]
fn after_long_run(bytes: &[u8]) -> &[u8] {
    let Some(last_lane) = bytes.last_chunk() else {
        return &bytes[bytes.iter().take_while(|byte| !is_special(**byte)).count()..];
    };
    let mut rest = &bytes[LANE..];
    while let Some((lane, after)) = rest.split_first_chunk() {
        if let at @ ..LANE = first_special(lane) {
            return &rest[at..];
        }
        rest = after;
        if bytes.len() - rest.len() == BLOCK + LANE {
            while let Some((block, after)) = rest.split_first_chunk::<BLOCK>()
                && is_plain(block)
            {
                rest = after;
            }
        }
    }
    // It overlaps only bytes that are known to be plain.
    &bytes[bytes.len() - LANE + first_special(last_lane)..]
}

/// `LANE` if there is none.
#[inline(always)]
fn first_special(lane: &[u8; LANE]) -> usize {
    let mut marks = [0; LANE];
    for (mark, &byte) in marks.iter_mut().zip(lane) {
        *mark = if is_special(byte) { 0xff } else { 0 };
    }
    u128::from_le_bytes(marks).trailing_zeros() as usize / 8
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
                    203 - super::after_plain(&text).len(),
                    if special { at } else { 203 },
                    "{byte} at {at}"
                );
            }
        }
    }
}
