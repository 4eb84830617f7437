//! A raw HTTP and SSE client over blocking sockets, for tests that must control every byte.
//!
//! It shares no HTTP code with the server, and it panics where a test should fail: on malformed
//! output, or after [`PATIENCE`] without any. A [`Client`] spells a revision's [`Request`]s, which
//! a test may change before a [`Socket`] sends them.
//!
//! ```no_run
//! use mcp_sansio_tests::wire::Client;
//! use serde_json::json;
//!
//! let client = Client::start("127.0.0.1:8080".parse().unwrap(), "2025-11-25");
//! let request = client.call("echo", json!({"text": "hi"})).header("accept", "*/*");
//! assert_eq!(client.fetch(&request).tool_text(), "hi");
//! ```

mod client;
mod request;
mod response;
mod socket;

use std::thread;
use std::time::{Duration, Instant};

pub use client::{Client, REVISIONS, SESSION_REVISIONS, STATELESS};
pub use request::Request;
pub use response::{Event, Response, tool_text};
pub use socket::Socket;

/// How long anything may take. It only keeps a failing test from hanging.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until `condition` holds, and fails after [`PATIENCE`].
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}
