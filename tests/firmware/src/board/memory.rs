//! The heap, and how much of it and of the stack has ever been used.

use core::alloc::{GlobalAlloc, Layout};
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cortex_m_rt::STACK_PAINT_VALUE;
use embedded_alloc::LlffHeap;

const HEAP_SIZE: usize = 72 * 1024;
/// Covers reading, decoding and answering the costliest request, and gaps between allocations.
const RESERVE: usize = 28 * 1024;

static mut ARENA: [MaybeUninit<u8>; HEAP_SIZE] = [MaybeUninit::uninit(); HEAP_SIZE];

#[global_allocator]
static HEAP: Heap = Heap {
    first_fit: LlffHeap::empty(),
    highest: AtomicUsize::new(0),
};

unsafe extern "C" {
    static _stack_start: u32;
    static _stack_end: u32;
}

/// Sizes in bytes.
#[derive(serde::Serialize)]
pub struct Memory {
    heap_size: usize,
    heap_used: usize,
    /// How far into the heap any allocation has reached, so gaps between allocations count.
    heap_high_water: usize,
    stack_size: usize,
    stack_high_water: usize,
}

/// A failed allocation panics, which ends the emulator with an error.
struct Heap {
    first_fit: LlffHeap,
    highest: AtomicUsize,
}

impl Memory {
    /// Whether there is room for what one more request may take.
    pub fn has_reserve() -> bool {
        HEAP.first_fit.free() >= RESERVE
    }

    pub fn measure() -> Self {
        let (bottom, top) = (&raw const _stack_end, &raw const _stack_start);
        let stack_size = top.addr() - bottom.addr();
        let untouched = (bottom.addr()..top.addr())
            .step_by(4)
            // SAFETY: these words are RAM that was painted at reset, and the scan ends below all
            // live frames, at the first word that has been written since.
            .take_while(
                |address| unsafe { (*address as *const u32).read_volatile() } == STACK_PAINT_VALUE,
            )
            .count();
        Self {
            heap_size: HEAP_SIZE,
            heap_used: HEAP.first_fit.used(),
            heap_high_water: HEAP.highest.load(Relaxed) - (&raw const ARENA).addr(),
            stack_size,
            stack_high_water: stack_size - 4 * untouched,
        }
    }
}

pub(super) fn start_heap() {
    // SAFETY: nothing else uses the arena, and `Board::take` gets here only once.
    unsafe { HEAP.first_fit.init(&raw mut ARENA as usize, HEAP_SIZE) }
}

// SAFETY: both methods pass on to an allocator, and keep its contract.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = unsafe { self.first_fit.alloc(layout) };
        self.highest
            .fetch_max(block.addr() + layout.size(), Relaxed);
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { self.first_fit.dealloc(block, layout) }
    }
}
