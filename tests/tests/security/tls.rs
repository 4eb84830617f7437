//! HTTPS on the adapters that own their sockets.

use std::io::Write;
use std::time::Duration;

use mcp_sansio_service::api::Config;
use mcp_sansio_service::api::auth::StaticTokens;
use mcp_sansio_tests::credentials::{Certificates, TlsStream};
use mcp_sansio_tests::fixture::config;
use mcp_sansio_tests::runtime::Runtime;
use mcp_sansio_tests::wire::{Client, Socket, eventually, tool_text};
use serde_json::json;

use crate::served::{SESSION, Served, limited, server};

on_adapters!([tokio Tokio, smol Smol, mio Mio]:
    both_eras_are_served,
    large_messages_and_long_streams_arrive_whole,
    a_token_is_checked_within_tls,
    a_hang_up_cancels_the_call,
    a_stalled_handshake_times_out,
    handshakes_count_as_connections,
    shutdown_closes_handshakes_and_idle_connections,
    plain_http_gets_no_answer,
    a_renewed_certificate_serves_new_connections,
);

/// The start of a record that never ends.
const PARTIAL_HELLO: &[u8] = &[0x16, 3, 1, 1, 0, 1];
const NEVER: Duration = Duration::from_hours(1);

struct Https {
    served: Served,
    certificates: Certificates,
}

impl Https {
    fn new(runtime: Runtime, config: Config) -> Self {
        let certificates = Certificates::generate();
        let served = Served::new(runtime, server(config).tls(certificates.acceptor()));
        Self {
            served,
            certificates,
        }
    }

    fn connect(&self) -> Socket<TlsStream> {
        Socket::new(self.certificates.wrap(self.served.tcp()))
    }

    #[track_caller]
    fn assert_echoes(&self, socket: &mut Socket<TlsStream>, text: &str) {
        let call = self.served.client.call("echo", json!({"text": text}));
        assert!(socket.send(&call).response().tool_text() == text);
    }

    /// One connection that has sent nothing, and one that stopped within its hello.
    fn stall(&self) -> [Socket; 2] {
        [&[], PARTIAL_HELLO].map(|bytes| {
            let mut socket = self.served.client.connect();
            socket.write(bytes);
            socket
        })
    }
}

fn both_eras_are_served(runtime: Runtime) {
    let https = Https::new(runtime, config());
    let mut socket = https.connect();
    https.assert_echoes(&mut socket, "stateless");
    let mut client = Client::new(https.served.address, SESSION);
    let started = socket.send(&client.initialize()).response();
    client.session = started.header("mcp-session-id").map(Into::into);
    let call = client.call("echo", json!({"text": "in session"}));
    socket.send(&call.header("connection", "close"));
    assert_eq!(socket.response().tool_text(), "in session");
    // Without close_notify, rustls would report an unexpected end here.
    assert_eq!(socket.until_closed(), b"");
}

fn large_messages_and_long_streams_arrive_whole(runtime: Runtime) {
    let https = Https::new(runtime, config());
    let mut socket = https.connect();
    https.assert_echoes(&mut socket, &"x".repeat(8 << 20));
    let call = https.served.client.call("stream", json!({"count": 5000}));
    assert!(socket.send(&call).head().is_stream());
    for step in 1..=5000 {
        let progress = &socket.message().unwrap()["params"]["progress"];
        assert_eq!(progress.as_f64(), Some(step.into()));
    }
    assert_eq!(tool_text(&socket.message().unwrap()), "done");
}

fn a_token_is_checked_within_tls(runtime: Runtime) {
    let https = Https::new(runtime, config());
    let _ = (https.served.server.clone()).verifier(StaticTokens::new([("alice", "secret")]));
    let mut socket = https.connect();
    assert_eq!(
        socket.send(&https.served.whoami("wrong")).response().status,
        401
    );
    assert_eq!(
        socket
            .send(&https.served.whoami("secret"))
            .response()
            .tool_text(),
        "alice"
    );
}

fn a_hang_up_cancels_the_call(runtime: Runtime) {
    let https = Https::new(runtime, config());
    let mut socket = https.connect();
    socket.send(&https.served.client.call("sleep", json!({"ms": 3_600_000})));
    let calls = || https.served.server.stats().calls;
    eventually("the call starts", || calls() == 1);
    drop(socket);
    eventually("the call ends", || calls() == 0);
    https.served.until_connections(0);
}

fn a_stalled_handshake_times_out(runtime: Runtime) {
    let config = limited(|limits| {
        (limits.head_timeout, limits.idle_timeout) = (Duration::from_millis(50), NEVER);
        limits.write_timeout = NEVER;
    });
    let https = Https::new(runtime, config);
    for mut socket in https.stall() {
        assert_eq!(socket.until_closed(), b"");
    }
    https.served.until_connections(0);
}

fn handshakes_count_as_connections(runtime: Runtime) {
    let config = limited(|limits| (limits.max_connections, limits.head_timeout) = (2, NEVER));
    let https = Https::new(runtime, config);
    let stalled = https.stall();
    https.served.until_connections(2);
    assert!(
        https
            .certificates
            .wrap(https.served.tcp())
            .write_all(b"GET")
            .is_err()
    );
    drop(stalled);
    https.served.until_connections(0);
    https.assert_echoes(&mut https.connect(), "room again");
}

fn shutdown_closes_handshakes_and_idle_connections(runtime: Runtime) {
    let config = limited(|limits| {
        (limits.head_timeout, limits.idle_timeout) = (NEVER, NEVER);
        (limits.write_timeout, limits.shutdown_timeout) = (NEVER, NEVER);
    });
    let https = Https::new(runtime, config);
    let (stalled, mut idle) = (https.stall(), https.connect());
    https.assert_echoes(&mut idle, "hi");
    https.served.until_connections(3);
    https.served.server.shut_down();
    assert_eq!(idle.until_closed(), b"");
    for mut socket in stalled {
        assert_eq!(socket.until_closed(), b"");
    }
}

fn plain_http_gets_no_answer(runtime: Runtime) {
    let https = Https::new(runtime, config());
    let client = &https.served.client;
    let answer = client
        .connect()
        .send(&client.call("echo", json!({"text": "hi"})))
        .until_closed();
    assert!(!answer.starts_with(b"HTTP"));
    assert_eq!(https.served.server.stats().total_calls, 0);
    https.assert_echoes(&mut https.connect(), "unharmed");
}

fn a_renewed_certificate_serves_new_connections(runtime: Runtime) {
    let mut https = Https::new(runtime, config());
    let mut open = https.connect();
    https.assert_echoes(&mut open, "before");
    let old = std::mem::replace(&mut https.certificates, Certificates::generate());
    https.served.server.set_tls(https.certificates.acceptor());
    https.assert_echoes(&mut https.connect(), "new");
    https.assert_echoes(&mut open, "after");
    assert!(old.wrap(https.served.tcp()).write_all(b"GET").is_err());
}
