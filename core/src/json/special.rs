//! Finds the bytes that cannot stand for themselves in a JSON string.

const WORD: usize = 8;
const BLOCK: usize = 64;

/// How many leading bytes are neither a quote, a backslash nor a control character.
#[inline]
pub(super) fn plain_len(bytes: &[u8]) -> usize {
    // Keys, names and the runs between escapes are short, so words come first. Only a run that
    // outlasts one block is worth the vector loop.
    let head = &bytes[..bytes.len().min(BLOCK)];
    match by_words(head) {
        BLOCK => BLOCK + by_blocks(&bytes[BLOCK..]),
        len => len,
    }
}

fn by_blocks(bytes: &[u8]) -> usize {
    let (blocks, _) = bytes.as_chunks::<BLOCK>();
    // No early exit inside a block: that lets the compiler use vector instructions.
    let is_plain = |block: &&[u8; BLOCK]| {
        block
            .iter()
            .fold(0, |any, &byte| any | u8::from(is_special(byte)))
            == 0
    };
    let plain = blocks.iter().take_while(is_plain).count() * BLOCK;
    plain + by_words(&bytes[plain..])
}

#[inline]
fn by_words(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    // Sets the top bit of each byte below `limit`. A borrow can mark later bytes too, but never
    // one before the first true match.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);

    let (words, tail) = bytes.as_chunks::<WORD>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // Flipping bit 1 maps the quote to 0x20 and the control characters onto themselves.
        let found = below(word ^ (ONES * 2), 0x21) | below(word ^ (ONES * u64::from(b'\\')), 1);
        if found != 0 {
            return index * WORD + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * WORD + tail.iter().take_while(|&&byte| !is_special(byte)).count()
}

#[inline]
fn is_special(byte: u8) -> bool {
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
