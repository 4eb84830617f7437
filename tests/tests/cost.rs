//! What a whole call costs in allocations and socket operations, from its first byte to its last.
//!
//! It runs on the connection driver that tokio, smol and mio share. The counts are exact, so a
//! change that lowers one should lower it here.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use futures_io::{AsyncRead, AsyncWrite};
use mcp_sansio_service::driver::{Task, Worker};
use mcp_sansio_tests::fixture;
use mcp_sansio_tests::wire::{Client, Request, STATELESS};
use serde_json::json;

#[test]
fn a_stateless_call() {
    let mut rig = Rig::new(STATELESS);
    assert_eq!(rig.cost(&rig.echo(64).bytes(), 1), Cost::new(7, 1, 1));
    assert_eq!(rig.cost(&rig.echo(65_536).bytes(), 1), Cost::new(8, 1, 1));
}

#[test]
fn a_call_in_a_session() {
    let mut rig = Rig::new("2025-11-25");
    assert_eq!(rig.cost(&rig.echo(64).bytes(), 1), Cost::new(7, 1, 1));
}

#[test]
fn a_call_whose_length_or_head_is_not_the_last_ones() {
    let mut rig = Rig::new(STATELESS);
    let lengths = [rig.echo(8), rig.echo(64)].map(|request| request.bytes());
    assert_eq!(rig.cost(&lengths.concat(), 2), Cost::new(14, 1, 1));
    let heads = [1, 2].map(|id| rig.echo(64).header("x-request-id", id).bytes());
    assert_eq!(rig.cost(&heads.concat(), 2), Cost::new(20, 1, 1));
}

#[test]
fn pipelined_calls_are_answered_in_one_write() {
    let mut rig = Rig::new(STATELESS);
    let requests = rig.echo(64).bytes().repeat(16);
    assert_eq!(rig.cost(&requests, 16), Cost::new(101, 1, 1));
}

#[test]
fn a_thousand_frames_share_their_allocations_and_writes() {
    let mut rig = Rig::new(STATELESS);
    let call = rig.client.call("stream", json!({ "count": 1000 }));
    assert_eq!(rig.cost(&call.bytes(), 1), Cost::new(38, 1, 2));
}

#[derive(Debug, Default, PartialEq)]
struct Cost {
    allocations: u64,
    reads: u64,
    writes: u64,
}

impl Cost {
    fn new(allocations: u64, reads: u64, writes: u64) -> Self {
        Self {
            allocations,
            reads,
            writes,
        }
    }
}

/// One connection to the fixture, on a socket in memory.
struct Rig {
    client: Client,
    socket: Socket,
    serving: Task,
    waker: Waker,
}

impl Rig {
    fn new(revision: &'static str) -> Self {
        let server = fixture::server(fixture::config());
        let worker = Worker::new(&server, |_| panic!("a handler was spawned"));
        let socket = Socket::default();
        let mut rig = Self {
            client: Client::new(SocketAddr::from((Ipv4Addr::LOCALHOST, 80)), revision),
            serving: Box::pin(worker.serve_connection(socket.clone(), None)),
            socket,
            waker: Arc::new(Unheeded).into(),
        };
        if revision != STATELESS {
            let (_, answer) = rig.exchange(&rig.client.initialize().bytes());
            let session = answer
                .lines()
                .find_map(|line| line.strip_prefix("mcp-session-id: "));
            rig.client.session = session.map(String::from);
        }
        rig
    }

    fn echo(&self, len: usize) -> Request {
        self.client.call("echo", json!({ "text": "x".repeat(len) }))
    }

    /// The cost of `requests` once the tables have grown.
    fn cost(&mut self, requests: &[u8], calls: usize) -> Cost {
        self.exchange(requests);
        self.exchange(requests);
        let (cost, answers) = self.exchange(requests);
        assert_eq!(answers.matches(r#""type":"text""#).count(), calls);
        assert!(!answers.contains("isError"), "{answers}");
        cost
    }

    fn exchange(&mut self, requests: &[u8]) -> (Cost, String) {
        *self.socket.0.lock().unwrap() = Wire {
            input: requests.into(),
            output: Vec::with_capacity(1 << 20),
            cost: Cost::default(),
        };
        let counted = allocation_counter::measure(|| {
            let cx = &mut Context::from_waker(&self.waker);
            assert!(self.serving.as_mut().poll(cx).is_pending());
        });
        let mut wire = std::mem::take(&mut *self.socket.0.lock().unwrap());
        wire.cost.allocations = counted.count_total;
        (wire.cost, String::from_utf8(wire.output).unwrap())
    }
}

struct Unheeded;

impl Wake for Unheeded {
    fn wake(self: Arc<Self>) {}
}

#[derive(Clone, Default)]
struct Socket(Arc<Mutex<Wire>>);

#[derive(Default)]
struct Wire {
    input: Vec<u8>,
    output: Vec<u8>,
    cost: Cost,
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut wire = self.0.lock().unwrap();
        let len = io::Read::read(&mut &wire.input[..], buffer)?;
        if len == 0 {
            return Poll::Pending;
        }
        wire.input.drain(..len);
        wire.cost.reads += 1;
        Poll::Ready(Ok(len))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut wire = self.0.lock().unwrap();
        wire.output.extend_from_slice(bytes);
        wire.cost.writes += 1;
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
