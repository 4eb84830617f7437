//! `std` has a panic handler too, so this fails to compile as soon as anything links it.

#![no_std]

extern crate mcp_sansio;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unreachable!("this crate is only ever checked")
}
