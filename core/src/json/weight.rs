//! The memory that a text would take as a [`Value`], which can be a hundred times its length.
//!
//! The estimate leaves out the contents of strings. Members and elements count twice, because
//! containers grow by doubling.

use alloc::string::String;

use serde_json::Value;

const VALUE: u64 = size_of::<Value>() as u64;
const ENTRY: u64 = size_of::<String>() as u64 + VALUE;

/// A map that is not empty. Its first node has room for 11 entries.
pub(super) const OBJECT: u64 = 11 * ENTRY;
pub(super) const MEMBER: u64 = 2 * ENTRY;
/// A vector that is not empty. It starts with room for 4 elements.
pub(super) const ARRAY: u64 = 4 * VALUE;
pub(super) const ELEMENT: u64 = 2 * VALUE;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Scanner;

    #[test]
    fn the_estimate_is_near_what_decoding_takes() {
        for item in ["0", "[0]", r#"{"":0}"#, r#"{"":{"":{"":{}}}}"#] {
            let text = alloc::format!("[{}]", [item; 1000].join(","));
            let decode = || drop(serde_json::from_str::<Value>(&text).unwrap());
            let taken = allocation_counter::measure(decode).bytes_max;
            let mut scanner = Scanner::new(&text, 8);
            scanner.value().unwrap();
            assert!((taken..=2 * taken).contains(&scanner.weight()), "{item}");
        }
    }
}
