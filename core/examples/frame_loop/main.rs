//! A game that serves MCP from its own frame loop, with no adapter, runtime or second thread.
//!
//! `cargo run --example frame_loop -- 127.0.0.1:8000`

mod game;
mod mcp;

use std::error::Error;
use std::net::TcpListener;
use std::time::Duration;

use crate::game::Game;

const FRAME: Duration = Duration::from_millis(16);

fn main() -> Result<(), Box<dyn Error>> {
    let address = std::env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8000"))?;
    listener.set_nonblocking(true)?;
    println!("http://{}/mcp", listener.local_addr()?);

    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| error.to_string())?;
    let mut serve_mcp = mcp::start(listener, seed);

    let mut road = ['.'; 40];
    let mut game = Game::new(&mut road);
    let start = std::time::Instant::now();
    loop {
        serve_mcp(mcp_sansio::Instant::ZERO + start.elapsed(), &mut game);
        game.draw();
        std::thread::sleep(FRAME);
    }
}
