//! `fixture-server` as a process: signals, and a lack of descriptors or memory.
#![cfg(target_os = "linux")]

mod running;

use std::thread;
use std::time::Duration;

use mcp_sansio_tests::wire::{Client, STATELESS, eventually, tool_text};
use serde_json::json;

use crate::running::Running;

macro_rules! on_every_adapter {
    ($($adapter:ident),*) => {$(
        mod $adapter {
            #[test]
            fn sigterm_lets_running_calls_finish() {
                super::sigterm_lets_running_calls_finish(stringify!($adapter));
            }

            #[test]
            fn a_lack_of_descriptors_passes() {
                super::a_lack_of_descriptors_passes(stringify!($adapter));
            }

            #[test]
            fn more_bodies_than_memory_are_refused() {
                super::more_bodies_than_memory_are_refused(stringify!($adapter));
            }
        }
    )*};
}

on_every_adapter!(tokio, smol, mio, tower);

fn sigterm_lets_running_calls_finish(adapter: &str) {
    let mut running = Running::start(adapter, &[]);
    let client = Client::start(running.address, "2025-11-25");
    let mut changes = client.open(&client.get());
    let mut call = client.open(&client.call("stream", json!({"count": 2, "delay_ms": 400})));
    running.terminate();
    assert_eq!(changes.message(), None);
    let messages: Vec<_> = std::iter::from_fn(|| call.message()).collect();
    assert_eq!((messages.len(), tool_text(&messages[2])), (3, "done"));
    running.expect_success();
}

fn a_lack_of_descriptors_passes(adapter: &str) {
    const LIMIT: usize = 40;
    const WATCHED: Duration = Duration::from_millis(500);
    let mut running = Running::start(adapter, &[("-n", LIMIT)]);
    let client = Client::start(running.address, STATELESS);
    let hi = client.call("echo", json!({"text": "hi"}));
    let mut early = client.connect();
    assert_eq!(early.send(&hi).response().tool_text(), "hi");

    let mut crowd: Vec<_> = (0..LIMIT).map(|_| client.connect()).collect();
    for socket in &mut crowd {
        socket.send(&client.listen());
    }
    let mut late = client.connect();
    late.send(&hi);
    eventually("all descriptors are in use", || {
        (0..LIMIT).all(|number| running.has_descriptor(number))
    });
    // A spin would take all of this time, or on a busy machine a fair share of it.
    let before = running.cpu_time();
    thread::sleep(WATCHED);
    assert!(running.cpu_time() - before < WATCHED / 10, "it spins");
    assert_eq!(early.send(&hi).response().tool_text(), "hi");

    // No new connection comes that could remind the server of those that wait.
    drop(crowd);
    assert_eq!(late.response().tool_text(), "hi");
    running.terminate();
    running.expect_success();
}

/// Clients send 900 MiB of unfinished bodies to a server with default limits, which has 600 MiB of
/// memory and a minute of CPU time.
fn more_bodies_than_memory_are_refused(adapter: &str) {
    const CLIENTS: usize = 60;
    let mut running = Running::start(adapter, &[("-d", 600 * 1024), ("-t", 60)]);
    let client = Client::start(running.address, STATELESS);
    let hi = client.call("echo", json!({"text": "hi"}));
    let upload = hi.clone().body(vec![b' '; 15 << 20]).bytes();
    let mut sockets = Vec::new();
    for _ in 0..CLIENTS {
        let mut socket = client.connect();
        socket.write(&upload[..upload.len() - 1]);
        sockets.push(socket);
    }
    assert_eq!(client.fetch(&hi).tool_text(), "hi");

    let mut refused = sockets.pop().unwrap();
    refused.response().assert_refusal(503, "max_buffered_bytes");
    drop((sockets, refused));
    let text = "x".repeat(1 << 20);
    let large = client.call("echo", json!({"text": text}));
    eventually("large calls are served again", || {
        client.fetch(&large).status == 200
    });
    running.terminate();
    running.expect_success();
}
