//! One read buffer for each thread, so that a connection needs none of its own.

use std::cell::Cell;

/// Large enough for a 64 KiB body and its head in one read.
const LEN: usize = 128 * 1024;

thread_local! {
    static SCRATCH: Cell<Option<Box<[u8]>>> = const { Cell::new(None) };
}

/// Lends the thread's buffer. A nested call gets another.
#[inline]
pub(crate) fn with<R>(read: impl FnOnce(&mut [u8]) -> R) -> R {
    let mut buffer = SCRATCH.take().unwrap_or_else(|| vec![0; LEN].into());
    let result = read(&mut buffer);
    SCRATCH.set(Some(buffer));
    result
}
