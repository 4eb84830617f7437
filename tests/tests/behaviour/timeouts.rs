//! Every wait has an end, and none ends what is making headway.

use std::io::Write;
use std::thread;

use mcp_sansio_tests::wire::{STATELESS, Socket, eventually};
use serde_json::json;

use crate::backpressure::endless;
use crate::calls::{retry_of, yes};
use crate::host::{AMPLE, BRIEF, Host, NEVER, SESSION, assert_served, hi};
use crate::streams::{finish, read_frames};

on_every_adapter!(
    an_unused_connection_is_closed_quietly,
    a_head_must_arrive_in_time_however_it_trickles,
    a_body_must_keep_moving,
    an_idle_connection_is_closed_but_a_waiting_one_is_not,
    an_unanswered_question_times_out,
);
on_every_adapter!(threads = [2]; a_client_that_stops_reading_is_cut_off);

fn an_unused_connection_is_closed_quietly(host: Host) {
    let served =
        host.serve_with(|limits| (limits.head_timeout, limits.idle_timeout) = (BRIEF, NEVER));
    assert_eq!(Socket::connect(served.address).until_closed(), b"");
    served.until_empty();
}

fn a_head_must_arrive_in_time_however_it_trickles(host: Host) {
    let served =
        host.serve_with(|limits| (limits.head_timeout, limits.idle_timeout) = (AMPLE, NEVER));
    let mut socket = Socket::connect(served.address);
    let mut stream = socket
        .write("POST /mcp HTTP/1.1\r\nx: ")
        .stream()
        .try_clone()
        .unwrap();
    thread::spawn(move || {
        while stream.write_all(b"x").is_ok() {
            thread::sleep(BRIEF);
        }
    });
    // hyper closes without a word.
    if !host.is_hyper() {
        socket.response().assert_refusal(408, "head_timeout");
    }
    assert_eq!(socket.until_closed(), b"");
    let _ = socket.stream().shutdown(std::net::Shutdown::Both);
    served.until_empty();
}

fn a_body_must_keep_moving(host: Host) {
    let served = host.serve_with(|limits| limits.body_timeout = AMPLE);
    let client = served.client(STATELESS);
    let (call, mut stalled, mut slow) = (hi(&client), client.connect(), client.connect());
    stalled.write(call.head()).write("{");
    slow.write(call.head());
    for piece in call.content().chunks(call.content().len().div_ceil(11)) {
        thread::sleep(AMPLE / 10);
        slow.write(piece);
    }
    assert_eq!(slow.response().tool_text(), "hi");
    stalled.response().assert_refusal(408, "body_timeout");
    assert_eq!(stalled.until_closed(), b"");
}

fn an_idle_connection_is_closed_but_a_waiting_one_is_not(host: Host) {
    let served = host.serve_with(|limits| {
        (limits.idle_timeout, limits.head_timeout) = (BRIEF, AMPLE);
        (limits.body_timeout, limits.write_timeout) = (AMPLE, AMPLE);
    });
    let client = served.client(STATELESS);
    let mut waiting = client.open(&client.call("work", json!({"frames": 1, "hold": true})));
    let mut idle = client.connect();
    assert_eq!(idle.send(&hi(&client)).response().tool_text(), "hi");
    assert_eq!(idle.until_closed(), b"");
    served.probe.release();
    finish(&mut waiting, 1..=1);
}

fn a_client_that_stops_reading_is_cut_off(host: Host) {
    let served = host.serve_with(|limits| limits.write_timeout = AMPLE);
    let (stateless, session) = (served.client(STATELESS), served.client(SESSION));
    let _unread = stateless.open(&stateless.call("work", endless()));
    let mut large = stateless.connect();
    large
        .send(&stateless.call("big", json!({"bytes": 8 << 20})))
        .head();
    let mut cut = session.open(&session.call("work", endless()));
    let seen = read_frames(&mut cut, 1..=1).unwrap();
    served.until("all are cut off", |stats| {
        stats.exchanges + stats.stalled_bytes == 0
    });
    // The stateless call is cancelled, and the session's can be resumed.
    served.probe.until_alive(1);
    read_frames(&mut session.open(&session.resume(&seen)), 2..=10);
}

fn an_unanswered_question_times_out(host: Host) {
    let served = host.serve_with(|limits| limits.question_timeout = BRIEF);
    let client = served.client(SESSION);
    let messages = client.fetch(&client.call("confirm", json!({}))).messages();
    let [question, withdrawal, answer] = &messages[..] else {
        panic!("{messages:?}");
    };
    assert_eq!(withdrawal["method"], "notifications/cancelled");
    assert_eq!(withdrawal["params"]["requestId"], question["id"]);
    assert!(
        answer["error"]["message"]
            .as_str()
            .unwrap()
            .contains("question_timeout")
    );
    let late = json!({"jsonrpc": "2.0", "id": question["id"], "result": yes()});
    assert_eq!(client.fetch(&client.post(&late)).status, 202);
    assert_served(&client);

    let client = served.client(STATELESS);
    let asked = &client.fetch(&client.call("confirm", json!({}))).answer()["result"];
    let retry = client.request("tools/call", retry_of(asked));
    eventually("the state expires", || client.fetch(&retry).status != 200);
    client.fetch(&retry).assert_refusal(400, "question_timeout");
}
