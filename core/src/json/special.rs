//! Finds the bytes that cannot stand for themselves in a JSON string.

const LANE: usize = 16;
const BLOCK: usize = 64;
const NEAR: usize = 8;

/// How many leading bytes are neither a quote, a backslash nor a control character.
///
/// The loops below have no early exit within a lane or block, which lets the compiler use vector
/// instructions for them.
#[inline(always)]
pub(super) fn plain_len(bytes: &[u8]) -> usize {
    // Keys, names and the runs between escapes mostly end within one lane.
    match bytes.first_chunk().map(first_special) {
        Some(at) if at < LANE => at,
        Some(_) => LANE + longer(&bytes[LANE..]),
        None => by_bytes(bytes),
    }
}

/// The same, for where the next special byte is probably a few bytes away.
#[inline(always)]
pub(super) fn near_plain_len(bytes: &[u8]) -> usize {
    match by_bytes(&bytes[..bytes.len().min(NEAR)]) {
        NEAR => NEAR + plain_len(&bytes[NEAR..]),
        len => len,
    }
}

fn longer(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some(lane) = rest.first_chunk() {
        let (passed, at) = (bytes.len() - rest.len(), first_special(lane));
        if at < LANE {
            return passed + at;
        }
        rest = &rest[LANE..];
        if passed == BLOCK {
            let plain = rest
                .as_chunks()
                .0
                .iter()
                .take_while(|block| is_plain(block));
            rest = &rest[plain.count() * BLOCK..];
        }
    }
    let passed = bytes.len() - rest.len();
    match bytes.last_chunk() {
        // It overlaps only bytes that are known to be plain.
        Some(lane) => bytes.len() - LANE + first_special(lane),
        None => passed + by_bytes(rest),
    }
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
fn is_plain(block: &[u8; BLOCK]) -> bool {
    block
        .iter()
        .fold(0, |any, &byte| any | u8::from(is_special(byte)))
        == 0
}

#[inline(always)]
fn by_bytes(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| !is_special(byte)).count()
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
                    super::plain_len(&text),
                    if special { at } else { 203 },
                    "{byte} at {at}"
                );
            }
        }
    }
}
