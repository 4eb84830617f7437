//! A client that does not read holds up only its own handler, and nothing starves the rest.

use std::io::{self, Write};
use std::net::Shutdown;
use std::thread;

use mcp_sansio_service::api::model::Change;
use mcp_sansio_tests::wire::{Client, STATELESS, eventually};
use serde_json::{Value, json};

use crate::host::{Host, SESSION, assert_served, hi};
use crate::streams::{finish, read_frames};

on_every_adapter!(
    threads = [1];
    an_unread_million_frame_call_blocks_only_its_handler,
    an_unread_call_blocks_a_blocking_handler_too,
    a_little_reading_counts_as_headway,
    an_unread_pipeline_is_not_run_ahead,
    an_unread_listener_does_not_block_a_publisher,
    a_handler_that_is_always_ready_takes_turns,
    a_stream_that_is_always_ready_takes_turns,
    a_connection_that_is_always_ready_takes_turns,
);

/// More than any stream may hold outside the sockets.
const FEW_WINDOWS: usize = 1 << 20;

fn an_unread_million_frame_call_blocks_only_its_handler(host: Host) {
    blocks_and_goes_on(host, SESSION, "work", 1_000_000, 0);
}

fn an_unread_call_blocks_a_blocking_handler_too(host: Host) {
    blocks_and_goes_on(host, STATELESS, "work_blocking", 4000, 4000);
}

fn blocks_and_goes_on(host: Host, revision: &'static str, tool: &str, frames: u64, padding: usize) {
    let served = host.serve();
    let client = served.client(revision);
    let mut unread = client.open(&client.call(tool, json!({"frames": frames, "padding": padding})));
    assert!(served.probe.until_blocked() < frames);
    let stats = served.server.stats();
    assert!(
        stats.unsent_bytes + stats.stalled_bytes < FEW_WINDOWS,
        "{stats:?}"
    );

    assert_served(&client);
    finish(
        &mut client.open(&client.call(tool, json!({"frames": 3}))),
        1..=3,
    );
    finish(&mut unread, 1..=frames);
}

/// Otherwise a slow reader would run into `write_timeout`.
fn a_little_reading_counts_as_headway(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let mut socket = client.open(&client.call("work", endless()));
    let sent = served.probe.until_blocked();
    read_frames(&mut socket, 1..=125);
    eventually("the handler goes on", || served.probe.sent() > sent);
}

fn an_unread_pipeline_is_not_run_ahead(host: Host) {
    const CALLS: u64 = 100;
    let served = host.serve();
    let client = served.client(STATELESS);
    let call = client.call("work", json!({"frames": 1, "padding": 150_000}));
    let mut socket = client.connect();
    socket.write(call.bytes().repeat(CALLS as usize));
    assert!(served.probe.until_blocked() < CALLS);
    assert_served(&client);
    for _ in 0..CALLS {
        assert!(socket.head().is_stream());
        finish(&mut socket, 1..=1);
    }
}

fn an_unread_listener_does_not_block_a_publisher(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let (long, last) = (format!("test://{}", "x".repeat(20_000)), "test://z");
    let filter = json!({"notifications": {"resourceSubscriptions": [long, last]}});
    let mut socket = client.open(&client.request("subscriptions/listen", filter));
    for _ in 0..1000 {
        served.server.publish(Change::Resource(long.clone()));
        thread::yield_now();
    }
    served.server.publish(Change::Resource(last.into()));
    assert!(served.server.stats().unsent_bytes < FEW_WINDOWS);
    while socket.message().unwrap()["params"]["uri"] != last {}
}

fn a_handler_that_is_always_ready_takes_turns(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    // With no progress token there are no frames, and so no backpressure.
    let unheard = json!({"name": "work", "arguments": {"frames": u64::MAX}});
    for params in [unheard, json!({"name": "nap"})] {
        let mut socket = client.connect();
        socket.send(&client.request("tools/call", params));
        served.probe.until_alive(1);
        assert_others_get_a_turn(&client);
        drop(socket);
        served.probe.until_alive(0);
    }
}

fn a_stream_that_is_always_ready_takes_turns(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let mut socket = client.open(&client.call("work", endless()));
    read_frames(&mut socket, 1..=1);
    let stream = socket.stream();
    thread::scope(|scope| {
        scope.spawn(|| io::copy(&mut &*stream, &mut io::sink()));
        let _stop = Stop(stream);
        assert_others_get_a_turn(&client);
    });
}

fn a_connection_that_is_always_ready_takes_turns(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let (socket, calls) = (client.connect(), hi(&client).bytes().repeat(100));
    let stream = socket.stream();
    thread::scope(|scope| {
        scope.spawn(|| io::copy(&mut &*stream, &mut io::sink()));
        scope.spawn(|| while (&mut &*stream).write_all(&calls).is_ok() {});
        let _stop = Stop(stream);
        served.until("the flood is on", |stats| stats.total_calls > 500);
        assert_others_get_a_turn(&client);
    });
}

/// This needs the listener, a connection, a spawned handler and the timers.
fn assert_others_get_a_turn(client: &Client) {
    let sleep = client.call("sleep", json!({"ms": 1}));
    assert_eq!(client.fetch(&sleep).tool_text(), "done");
}

/// Arguments with which `work` fills a socket quickly and never ends.
pub(crate) fn endless() -> Value {
    json!({"frames": u64::MAX, "padding": 4000})
}

/// Ends the threads that use a stream, when a test fails too.
struct Stop<'a>(&'a std::net::TcpStream);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        // It fails if the server has reset the stream, which ends them as well.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}
