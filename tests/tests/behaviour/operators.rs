//! Counters, hooks, the health path and tracing.

use std::io;
use std::sync::{Mutex, Once};

use mcp_sansio_tests::fixture;
use mcp_sansio_tests::wire::{Request, STATELESS, eventually};
use serde_json::json;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use crate::host::{ERAS, Host, SESSION, assert_served, hi};
use crate::probe::Hook;
use crate::sessions::id;
use crate::streams::finish;

on_every_adapter!(
    counters_follow_the_load_and_return_to_zero,
    a_hook_that_panics_harms_nothing,
    the_health_path_answers_any_host_and_can_move,
    traces_hold_no_token_session_id_or_body,
);

fn counters_follow_the_load_and_return_to_zero(host: Host) {
    let served = host.serve();
    let client = served.client(SESSION);
    assert_served(&client);
    client.fetch(&hi(&client).without("content-type"));
    let changes = client.open(&client.get());
    let mut call = client.open(&client.call("work", json!({"frames": 1, "hold": true})));
    // hyper's connections are its own to count.
    let connections = if host.is_hyper() { 0 } else { 2 };
    served.until("the counters settle", |stats| {
        stats.connections == connections && stats.replay_bytes > 0
    });
    let stats = served.server.stats();
    assert_eq!(
        (stats.sessions, stats.calls, stats.exchanges, stats.streams),
        (1, 1, 2, 2)
    );
    assert_eq!(
        (stats.total_calls, stats.total_refusals, stats.total_missed),
        (2, 1, 0)
    );
    assert!(stats.buffered_bytes > 0);

    served.probe.release();
    finish(&mut call, 1..=1);
    drop((changes, call));
    client.fetch(&client.delete());
    served.until_empty();
}

fn a_hook_that_panics_harms_nothing(host: Host) {
    let served = host.serve();
    let _same = served
        .server
        .clone()
        .on_session_start(|_| panic!("a hook was told to panic"));
    for _ in 0..2 {
        let client = served.client(SESSION);
        assert_served(&client);
        served.probe.until_hook(&Hook::Start(id(&client)));
    }
}

fn the_health_path_answers_any_host_and_can_move(host: Host) {
    let moved = fixture::config().health_path(Some("/up"));
    let removed = fixture::config().health_path(None);
    for (config, statuses) in [
        (fixture::config(), [200, 404]),
        (moved, [404, 200]),
        (removed, [404, 404]),
    ] {
        let served = host.serve_config(config);
        let client = served.client(STATELESS);
        for (path, status) in ["/health", "/up"].into_iter().zip(statuses) {
            let name = if status == 200 {
                "pod.internal"
            } else {
                "localhost"
            };
            assert_eq!(
                client
                    .fetch(&Request::new("GET", path).header("host", name))
                    .status,
                status
            );
        }
    }
}

fn traces_hold_no_token_session_id_or_body(host: Host) {
    const SECRET: &str = "hunter2";
    Traces::start();
    let served = host.serve();
    let mut secrets = vec![SECRET.to_owned()];
    for revision in ERAS {
        let client = served.client(revision);
        secrets.extend(client.session.clone());
        let echo = || client.call("echo", json!({"text": SECRET}));
        for request in [
            echo(),
            echo().line(&format!("POST /{SECRET}?key={SECRET} HTTP/1.1")),
            echo().header("mcp-session-id", SECRET),
            echo().header("mcp-name", SECRET),
            echo().body(format!(r#"{{"{SECRET}": {SECRET}"#)),
            echo().body(format!(r#"{{"jsonrpc":"{SECRET}","id":["{SECRET}"]}}"#)),
            client.call("sleep", json!({"ms": SECRET})),
            client.call("panic", json!({"text": SECRET})),
            client.request(
                "tools/call",
                json!({"name": "confirm", "requestState": SECRET, "arguments": 1}),
            ),
            client.request(
                "resources/read",
                json!({"uri": format!("test://template/{SECRET}/data")}),
            ),
            client.request("logging/setLevel", json!({"level": SECRET})),
            client.request("subscriptions/listen", json!({"notifications": SECRET})),
            client.resume(SECRET),
            client.delete(),
        ] {
            client.fetch(&request.header("authorization", format!("Bearer {SECRET}")));
        }
    }
    for expected in [
        "a session started",
        "a session ended",
        "refused a request",
        "tools/call",
    ] {
        eventually(expected, || Traces::text().contains(expected));
    }
    for line in Traces::text().lines() {
        assert!(
            secrets.iter().all(|secret| !line.contains(secret)),
            "{line}"
        );
    }
}

/// What the libraries have traced at every level, in all tests since the first that asked.
struct Traces;

static TRACES: Mutex<Vec<u8>> = Mutex::new(Vec::new());

impl Traces {
    fn start() {
        static START: Once = Once::new();
        START.call_once(|| {
            let layer = tracing_subscriber::fmt::layer()
                .with_writer(|| Traces)
                .with_span_events(FmtSpan::NEW);
            let ours = Targets::new().with_target("mcp_sansio", LevelFilter::TRACE);
            tracing_subscriber::registry().with(layer).with(ours).init();
        });
    }

    fn text() -> String {
        String::from_utf8_lossy(&TRACES.lock().unwrap()).into()
    }
}

impl io::Write for Traces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        TRACES.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
