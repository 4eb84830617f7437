//! MCP as a guest in an application's own mio `Poll`.
//!
//! The application takes a sensor's readings on a UDP socket, and a tool tells of the latest.
//! Both run on one thread. `cargo run --example own_poll -- 127.0.0.1:8000`

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use mcp_sansio_mio::{EventLoop, Server};
use mio::net::UdpSocket;
use mio::{Events, Interest, Poll, Token, Waker};

const WAKER: Token = Token(0);
const SENSOR: Token = Token(1);
const MCP_TOKENS: std::ops::Range<usize> = 1_000..100_000;

fn main() -> io::Result<()> {
    let address = std::env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8000"))?;
    let address = listener.local_addr()?;
    let mut poll = Poll::new()?;

    let mut sensor = UdpSocket::bind(SocketAddr::new(address.ip(), 0))?;
    poll.registry()
        .register(&mut sensor, SENSOR, Interest::READABLE)?;
    let latest = Arc::new(Mutex::new(String::from("nothing yet")));

    let reading = latest.clone();
    let server = Server::new("station", "1.0.0").tool(
        ("latest", "Gives the latest reading"),
        async move |_, ()| reading.lock().unwrap().clone(),
    );
    let waker = Arc::new(Waker::new(poll.registry(), WAKER)?);
    let mut mcp = EventLoop::new(poll.registry(), MCP_TOKENS, waker)?;
    mcp.serve(&server, listener)?;
    println!("http://{address}/mcp\nudp://{}", sensor.local_addr()?);

    let (mut events, mut datagram) = (Events::with_capacity(256), [0; 1500]);
    while !mcp.is_finished() {
        // An application with timers of its own waits for the shorter of the two time-outs.
        match poll.poll(&mut events, mcp.turn()) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            outcome => outcome?,
        }
        for event in &events {
            if !mcp.handle_event(event) && event.token() == SENSOR {
                while let Ok((len, _)) = sensor.recv_from(&mut datagram) {
                    *latest.lock().unwrap() = String::from_utf8_lossy(&datagram[..len]).into();
                }
            }
        }
    }
    Ok(())
}
