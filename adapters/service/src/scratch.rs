//! One read buffer for each thread, so that a connection needs none of its own.

use std::cell::Cell;
use std::sync::Once;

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

/// Makes the allocator keep a few MiB between calls.
///
/// glibc returns free memory to the kernel once it exceeds twice the largest block yet freed. A
/// large call holds several buffers of one size, so each would fault all its pages in anew, which
/// takes longer than the rest of the call. Freeing one larger block, untouched, raises that mark.
pub(crate) fn keep_heap_warm() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| drop(std::hint::black_box(Vec::<u8>::with_capacity(4 << 20))));
}
