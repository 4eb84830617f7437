//! The memory that a text would take as a [`Value`], which can be a hundred times its length.

use alloc::string::String;

use serde_json::Value;

use super::{Scanner, SyntaxError};

const VALUE: usize = size_of::<Value>();
const MEMBER: usize = size_of::<String>() + VALUE;
/// A map's first node has room for 11 members, and a vector starts with room for 4 elements.
const OBJECT: usize = 11 * MEMBER;
const ARRAY: usize = 4 * VALUE;
/// No text weighs more for each of its bytes. `{"":{"":…}}` comes closest.
const MOST_PER_BYTE: usize = 3 * MEMBER;

/// Whether the objects and arrays of `text` would take more than `limit` bytes, by an estimate
/// that leaves out the contents of strings. A text counts as far as it is valid.
#[inline]
pub(crate) fn outweighs(text: &str, max_depth: u8, limit: usize) -> bool {
    let mut weight = 0;
    if text.len().saturating_mul(MOST_PER_BYTE) > limit {
        let _ = weigh(&mut Scanner::new(text, max_depth), &mut weight);
    }
    weight > limit as u64
}

/// Members and elements count twice, because containers grow by doubling.
fn weigh(scanner: &mut Scanner<'_>, weight: &mut u64) -> Result<(), SyntaxError> {
    let first = scanner.peek();
    let (mut start, each) = match first {
        Some(b'{') => (OBJECT, 2 * MEMBER),
        _ => (ARRAY, 2 * VALUE),
    };
    let mut item = |scanner: &mut Scanner<'_>| {
        *weight += (core::mem::take(&mut start) + each) as u64;
        weigh(scanner, weight)
    };
    match first {
        Some(b'{') => scanner.object(|scanner, _| item(scanner)),
        Some(b'[') => scanner.array(item),
        _ => scanner.value(),
    }
    .map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_is_near_what_decoding_takes() {
        for item in ["0", "[0]", r#"{"":0}"#, r#"{"":{"":{"":{}}}}"#] {
            let text = alloc::format!("[{}]", [item; 1000].join(","));
            let decode = || drop(serde_json::from_str::<Value>(&text).unwrap());
            let taken = allocation_counter::measure(decode).bytes_max as usize;
            assert!(outweighs(&text, 8, taken - 1), "{item}");
            assert!(!outweighs(&text, 8, 2 * taken), "{item}");
        }
    }
}
