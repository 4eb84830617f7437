//! Every size and budget: its status, its name in the refusal, and service again afterwards.

use mcp_sansio_service::api::Limits;
use mcp_sansio_tests::wire::{Client, REVISIONS, Response, STATELESS, eventually};
use serde_json::json;

use crate::framing::chunked;
use crate::host::{ERAS, Host, SESSION, assert_served, hi};
use crate::streams::finish;

on_every_adapter!(
    max_head_bytes,
    max_body_bytes,
    max_json_depth_and_max_batch,
    max_decoded_bytes,
    max_state_bytes,
    max_client_bytes_and_their_total,
    max_calls_and_max_session_calls,
    max_buffered_bytes,
    the_small_device_preset_serves_every_revision,
);
on_every_adapter!(
    threads = [2];
    a_413_can_be_read_by_a_client_that_is_still_sending,
    max_unsent_bytes,
);
// Under hyper each thread's shard counts for itself.
on_every_adapter!(threads = [1]; max_connections);

fn max_head_bytes(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let with_cookie = |bytes| client.fetch(&hi(&client).header("cookie", "c".repeat(bytes)));
    assert_eq!(with_cookie(63 * 1024).tool_text(), "hi");
    with_cookie(65 * 1024).assert_refusal(431, "max_head_bytes");

    let crowded = (0..300).fold(hi(&client), |request, number| request.append("x", number));
    // hyper has a limit of its own, and gives no reason.
    let cause = if host.is_hyper() { "" } else { "256 fields" };
    client.fetch(&crowded).assert_refusal(431, cause);
}

fn max_body_bytes(host: Host) {
    let served = host.serve_with(|limits| limits.max_body_bytes = 1000);
    let client = served.client(STATELESS);
    let padded = |length| {
        let mut body = hi(&client).content().to_vec();
        body.resize(length, b' ');
        hi(&client).body(body)
    };
    let send = |bytes| client.connect().write(bytes).response();
    assert_eq!(send(padded(1000).bytes()).tool_text(), "hi");
    assert_eq!(send(chunked(&padded(1000), "", "")).tool_text(), "hi");
    // The refusal does not wait for the body.
    send(padded(1001).head()).assert_refusal(413, "max_body_bytes");
    send(chunked(&padded(1001), "", "")).assert_refusal(413, "max_body_bytes");
}

fn a_413_can_be_read_by_a_client_that_is_still_sending(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    // It is more than the sockets hold, and this client reads only once it has sent it all.
    let huge = hi(&client).body(vec![b' '; Limits::default().max_body_bytes + 1]);
    client.fetch(&huge).assert_refusal(413, "max_body_bytes");
    served.until_empty();
}

fn max_json_depth_and_max_batch(host: Host) {
    let served = host.serve();
    let client = served.client("2025-03-26");
    let nested = |depth: usize| {
        let inside = "[".repeat(depth - 2) + &"]".repeat(depth - 2);
        let body =
            format!(r#"{{"jsonrpc":"2.0","id":1,"method":"ping","params":{{"a":{inside}}}}}"#);
        client.fetch(&hi(&client).body(body))
    };
    assert_eq!(nested(128).answer()["result"], json!({}));
    nested(129).assert_refusal(400, "max_json_depth");
    nested(100_000).assert_refusal(400, "max_json_depth");

    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    let batch = |length| client.fetch(&client.post(&vec![ping.clone(); length].into()));
    assert_eq!(batch(1024).messages().len(), 1024);
    batch(1025).assert_refusal(413, "max_batch");
}

fn max_decoded_bytes(host: Host) {
    let served = host.serve_with(|limits| limits.max_decoded_bytes = 100_000);
    let client = served.client(SESSION);
    let ping = |objects| {
        let params = json!({"a": vec![json!({"b": 0}); objects]});
        client.fetch(&client.request("ping", params))
    };
    assert_eq!(ping(10).answer()["result"], json!({}));
    ping(2000).assert_refusal(413, "max_decoded_bytes");
}

fn max_state_bytes(host: Host) {
    let served = host.serve_with(|limits| limits.max_state_bytes = 1000);
    for revision in ERAS {
        let client = served.client(revision);
        let answer = client
            .fetch(&client.call("remember", json!({"bytes": 1000})))
            .answer();
        assert!(
            answer["error"]["message"]
                .as_str()
                .unwrap()
                .contains("max_state_bytes")
        );
    }
    let client = served.client(STATELESS);
    let answer = client
        .fetch(&client.call("remember", json!({"bytes": 500})))
        .answer();
    assert_eq!(answer["result"]["resultType"], "input_required");
}

fn max_client_bytes_and_their_total(host: Host) {
    let served = host.serve_with(|limits| {
        (limits.max_client_bytes, limits.max_total_client_bytes) = (10_000, 20_000);
    });
    let newcomer = Client::new(served.address, SESSION);
    let initialize = |bytes| {
        let params =
            json!({"protocolVersion": SESSION, "capabilities": {}, "x": "x".repeat(bytes)});
        newcomer.fetch(&newcomer.request("initialize", params))
    };
    initialize(10_000).assert_refusal(413, "max_client_bytes");
    assert_eq!(initialize(9000).status, 200);
    assert_busy(&initialize(9000), "max_total_client_bytes");

    let uri = format!("test://{}", "x".repeat(10_000));
    let client = served.client(SESSION);
    let subscribe = client.request("resources/subscribe", json!({"uri": uri}));
    client
        .fetch(&subscribe)
        .assert_refusal(200, "max_client_bytes");
    let client = served.client(STATELESS);
    let filter = json!({"notifications": {"resourceSubscriptions": [uri]}});
    let listen = client.request("subscriptions/listen", filter);
    client
        .fetch(&listen)
        .assert_refusal(413, "max_client_bytes");
}

fn max_connections(host: Host) {
    let served = host.serve_with(|limits| limits.max_connections = 3);
    let client = served.client(STATELESS);
    // With streams on them, because under hyper only exchanges are counted.
    let mut open: Vec<_> = (0..3).map(|_| client.open(&client.listen())).collect();
    for _ in 0..5 {
        assert_busy(&client.fetch(&hi(&client)), "max_connections");
    }
    open.pop();
    served.until("there is room", |stats| {
        stats.connections.max(stats.exchanges) == 2
    });
    assert_served(&client);
}

fn max_calls_and_max_session_calls(host: Host) {
    let served = host.serve_with(|limits| (limits.max_calls, limits.max_session_calls) = (3, 2));
    let (session, stateless) = (served.client(SESSION), served.client(STATELESS));
    let hold =
        |client: &Client| client.open(&client.call("work", json!({"frames": 1, "hold": true})));
    let mut held = vec![hold(&session), hold(&session)];
    assert_busy(&session.fetch(&hi(&session)), "max_session_calls");
    held.push(hold(&stateless));
    assert_busy(&stateless.fetch(&hi(&stateless)), "max_calls");
    assert_eq!(
        session.fetch(&session.request("ping", json!({}))).status,
        200
    );

    served.probe.release();
    held.iter_mut().for_each(|socket| finish(socket, 1..=1));
    assert_served(&session);
}

fn max_buffered_bytes(host: Host) {
    let served = host.serve_with(|limits| limits.max_buffered_bytes = 60_000);
    let client = served.client(STATELESS);
    let text = "x".repeat(30_000);
    let large = client.call("echo", json!({"text": text}));
    let bytes = large.bytes();
    let (most, last) = bytes.split_at(bytes.len() - 1);
    let mut first = client.connect();
    first.write(most);
    served.until("the body is held", |stats| stats.buffered_bytes > 30_000);
    assert_busy(&client.fetch(&large), "max_buffered_bytes");
    assert_served(&client);

    assert_eq!(first.write(last).response().tool_text(), text);
    served.until("the body is let go", |stats| stats.buffered_bytes == 0);
    assert_eq!(client.fetch(&large).tool_text(), text);
}

fn max_unsent_bytes(host: Host) {
    const BYTES: usize = 8 << 20;
    let served = host.serve_with(|limits| limits.max_unsent_bytes = 1 << 20);
    let client = served.client(STATELESS);
    let mut unread = client.connect();
    unread.send(&client.call("big", json!({"bytes": BYTES})));
    eventually("calls are refused", || {
        client.fetch(&hi(&client)).status != 200
    });
    assert_busy(&client.fetch(&hi(&client)), "max_unsent_bytes");
    assert!(unread.response().body.len() > BYTES);
    eventually("calls are served", || {
        client.fetch(&hi(&client)).status == 200
    });
}

fn the_small_device_preset_serves_every_revision(host: Host) {
    let served = host.serve_with(|limits| *limits = Limits::small_device());
    for revision in REVISIONS {
        let client = served.client(revision);
        let mut socket = client.open(&client.call("work", json!({"frames": 500})));
        finish(&mut socket, 1..=500);
        assert_eq!(socket.send(&hi(&client)).response().tool_text(), "hi");
        drop(socket);
        served.until("the connections close", |stats| stats.connections == 0);
    }
}

#[track_caller]
fn assert_busy(response: &Response, limit: &str) {
    response.assert_refusal(503, limit);
    assert!(response.header("retry-after").is_some());
}
