//! The MPS2 board with the AN386 image: its clock, memory and network card.

mod ethernet;
mod memory;

use core::time::Duration;

use cortex_m::peripheral::syst::SystClkSource;
use mcp_sansio::Instant;
use semihosting::fs::File;
use semihosting::io::Read;

pub use ethernet::Ethernet;
pub use memory::Memory;

const CYCLES_PER_MILLISECOND: u32 = 25_000;
/// The FPGA's counter, which goes up each time that `PRESCALE + 1` cycles have passed.
const COUNTER: Register = Register(0x4002_8018);
const PRESCALE: Register = Register(0x4002_801C);

pub struct Board {
    pub clock: Clock,
    pub ethernet: Ethernet,
}

/// The time since boot.
pub struct Clock {
    count: u32,
    now: Instant,
}

/// The address of one of the board's registers.
#[derive(Clone, Copy)]
struct Register(usize);

impl Board {
    /// Sets up the hardware and the heap. Panics the second time.
    pub fn take() -> Self {
        let mut tick = cortex_m::Peripherals::take()
            .expect("there is one board")
            .SYST;
        memory::start_heap();
        tick.set_clock_source(SystClkSource::Core);
        tick.set_reload(CYCLES_PER_MILLISECOND - 1);
        tick.enable_interrupt();
        tick.enable_counter();
        PRESCALE.write(CYCLES_PER_MILLISECOND - 1);
        Self {
            clock: Clock {
                count: COUNTER.read(),
                now: Instant::ZERO,
            },
            ethernet: Ethernet::start(),
        }
    }
}

impl Clock {
    pub fn now(&mut self) -> Instant {
        let before = core::mem::replace(&mut self.count, COUNTER.read());
        self.now = self.now + Duration::from_millis(self.count.wrapping_sub(before).into());
        self.now
    }
}

/// Secret random bytes.
///
/// This board has no random number generator, so they come from the `/dev/urandom` of the machine
/// that runs the emulator, through semihosting. A real device must use its chip's generator.
pub fn entropy<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    File::open(c"/dev/urandom")
        .and_then(|mut source| source.read_exact(&mut bytes))
        .expect("the host has a random source");
    bytes
}

/// Stops the processor for up to a millisecond.
pub fn sleep() {
    cortex_m::asm::wfi();
}

/// The tick only ends a [`sleep`].
#[cortex_m_rt::exception]
fn SysTick() {}

/// Ends the emulator with an error. A panic comes here too, as it is compiled to a trap.
#[cortex_m_rt::exception]
unsafe fn HardFault(frame: &cortex_m_rt::ExceptionFrame) -> ! {
    semihosting::eprintln!("a panic or a fault at {:#x}", frame.pc());
    semihosting::process::abort()
}

impl Register {
    fn read(self) -> u32 {
        // SAFETY: this module makes registers only from the board's map, and none is Rust's memory.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    fn write(self, value: u32) {
        // SAFETY: as for `read`, and none of these devices writes to memory.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}
