//! Graceful shutdown. Where `shutdown_timeout` is an hour, nothing may wait for it.

use std::net::TcpStream;

use mcp_sansio_service::api::SessionEnd;
use mcp_sansio_tests::wire::{STATELESS, eventually};
use serde_json::json;

use crate::backpressure::endless;
use crate::host::{BRIEF, ERAS, Host, NEVER, SESSION, Served, hi};
use crate::probe::Hook;
use crate::sessions::id;
use crate::streams::finish;

on_every_adapter!(
    running_calls_finish_while_all_else_closes_at_once,
    a_half_sent_request_does_not_hold_it_up,
    a_call_that_waits_for_an_answer_fails_at_once,
    calls_that_outlast_the_deadline_fail,
    it_may_come_before_the_server_runs,
);
on_every_adapter!(
    threads = [2];
    a_client_that_does_not_read_cannot_outlast_the_deadline,
    an_answer_on_its_way_arrives_whole,
);

fn serve_patiently(host: Host) -> Served {
    host.serve_with(|limits| {
        (limits.shutdown_timeout, limits.idle_timeout) = (NEVER, NEVER);
        (limits.head_timeout, limits.body_timeout) = (NEVER, NEVER);
    })
}

fn running_calls_finish_while_all_else_closes_at_once(host: Host) {
    let mut served = serve_patiently(host);
    let [session, stateless] = ERAS.map(|revision| served.client(revision));
    let mut unused = session.connect();
    let mut idle = session.connect();
    idle.send(&hi(&session)).response();
    let mut changes = session.open(&session.listen());
    let mut listen = stateless.open(&stateless.listen());
    listen.message().unwrap();
    let mut streaming = session.open(&session.call("work", json!({"frames": 1, "hold": true})));
    let mut silent = stateless.connect();
    silent.send(&stateless.call("work_blocking", json!({"hold": true})));
    served.probe.until_alive(2);

    served.server.shut_down();
    assert_eq!(changes.message(), None);
    assert_eq!(
        listen.message().unwrap()["result"]["resultType"],
        "complete"
    );
    assert_eq!(listen.message(), None);
    for socket in [&mut unused, &mut idle, &mut changes, &mut listen] {
        assert_eq!(socket.until_closed(), b"");
    }
    eventually("the listener closes", || {
        TcpStream::connect(served.address).is_err()
    });

    served.probe.release();
    finish(&mut streaming, 1..=1);
    assert_eq!(silent.response().tool_text(), "done");
    served.until_stopped();
    served
        .probe
        .until_hook(&Hook::End(id(&session), SessionEnd::Shutdown));
}

fn a_half_sent_request_does_not_hold_it_up(host: Host) {
    let mut served = serve_patiently(host);
    let client = served.client(STATELESS);
    let (bytes, mut in_head, mut in_body) =
        (hi(&client).bytes(), client.connect(), client.connect());
    in_head.write(&bytes[..30]);
    in_body.write(&bytes[..bytes.len() - 1]);
    served.until("the body is held", |stats| stats.buffered_bytes > 0);
    served.server.shut_down();
    for mut socket in [in_head, in_body] {
        let said = socket.until_closed();
        assert!(said.is_empty() || said.starts_with(b"HTTP/1.1 503"));
    }
    served.until_stopped();
}

fn a_call_that_waits_for_an_answer_fails_at_once(host: Host) {
    let mut served = serve_patiently(host);
    let client = served.client(SESSION);
    let mut socket = client.open(&client.call("confirm", json!({})));
    socket.message().unwrap();
    served.server.shut_down();
    let answer = std::iter::from_fn(|| socket.message()).last().unwrap();
    assert!(
        answer["error"]["message"]
            .as_str()
            .unwrap()
            .contains("shut down")
    );
    served.until_stopped();
}

fn calls_that_outlast_the_deadline_fail(host: Host) {
    let mut served = host.serve_with(|limits| limits.shutdown_timeout = BRIEF);
    let sockets = [(SESSION, 1), (STATELESS, 0)].map(|(revision, frames)| {
        let client = served.client(revision);
        let mut socket = client.connect();
        socket.send(&client.call("work", json!({"frames": frames, "hold": true})));
        socket
    });
    served.probe.until_alive(2);
    served.server.shut_down();
    served.until_stopped();
    for mut socket in sockets {
        let error = &socket.response().answer()["error"];
        assert!(
            error["message"]
                .as_str()
                .unwrap()
                .contains("shutdown_timeout")
        );
    }
}

fn a_client_that_does_not_read_cannot_outlast_the_deadline(host: Host) {
    let mut served =
        host.serve_with(|limits| (limits.shutdown_timeout, limits.write_timeout) = (BRIEF, NEVER));
    let client = served.client(SESSION);
    let _unread = client.open(&client.call("work", endless()));
    served.probe.until_blocked();
    served.server.shut_down();
    served.until_stopped();
    served.until_empty();
}

fn an_answer_on_its_way_arrives_whole(host: Host) {
    const BYTES: usize = 8 << 20;
    let served = serve_patiently(host);
    let client = served.client(STATELESS);
    let mut socket = client.connect();
    socket
        .send(&client.call("big", json!({"bytes": BYTES})))
        .head();
    served.server.shut_down();
    let body = std::io::read_to_string(&mut socket).unwrap();
    assert!(body.len() > BYTES && body.ends_with('}'));
}

fn it_may_come_before_the_server_runs(host: Host) {
    let mut served = serve_patiently(host);
    served.server.shut_down();
    served.server.shut_down();
    served.until_stopped();
}
