//! An MCP server on Arm's MPS2 board with a Cortex-M4, as qemu emulates it.
//!
//! [`tools`] is the application, [`network`] joins the core's connections to smoltcp's sockets,
//! and [`board`] is all that touches the hardware.

#![no_std]
#![no_main]

extern crate alloc;

#[allow(unsafe_code)]
mod board;
mod network;
mod tools;

use mcp_sansio::server::{Config, Endpoint, Limits};

use crate::board::Board;
use crate::network::Network;
use crate::tools::Tools;

#[cortex_m_rt::entry]
fn main() -> ! {
    let Board {
        mut clock,
        ethernet,
    } = Board::take();
    let mut endpoint = start_endpoint();
    let mut tools = Tools::new(&mut endpoint);
    let mut network = Network::new(ethernet, u64::from_le_bytes(board::entropy()));

    loop {
        let now = clock.now();
        endpoint.handle_timeout(now);
        let has_moved = network.turn(now, &mut endpoint);
        let has_worked = tools.turn(now, &mut endpoint);
        if !has_moved && !has_worked {
            board::sleep();
        }
    }
}

// Inlined, its temporaries would stay on the stack for ever.
#[inline(never)]
fn start_endpoint() -> Endpoint {
    let config = Config::new("firmware", "0.1.0").limits(Limits::small_device());
    Endpoint::new(config, board::entropy())
}
