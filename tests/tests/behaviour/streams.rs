//! Event streams as proxies and clients need them, and streams of changes.

use std::ops::RangeInclusive;

use mcp_sansio_service::api::model::Change;
use mcp_sansio_tests::wire::{REVISIONS, SESSION_REVISIONS, STATELESS, Socket, tool_text};
use serde_json::json;

use crate::host::{BRIEF, ERAS, Host, NEVER, SESSION};

on_every_adapter!(
    a_stream_with_nothing_to_say_starts_at_once,
    a_silent_call_becomes_a_stream_with_comments,
    only_clients_that_know_it_get_a_priming_event,
    the_last_event_comes_with_the_last_chunk,
    unicode_line_breaks_arrive_whole,
    changes_reach_listeners_of_every_revision,
    a_listen_for_nothing_that_is_offered_is_finished,
);

fn a_stream_with_nothing_to_say_starts_at_once(host: Host) {
    let served = host.serve_with(|limits| limits.keep_alive = NEVER);
    for revision in REVISIONS {
        let client = served.client(revision);
        let mut socket = client.connect();
        let head = socket.send(&client.listen()).head();
        assert_eq!(
            head.header("content-type"),
            Some("text/event-stream; charset=utf-8")
        );
        assert_eq!(head.header("cache-control"), Some("no-cache, no-transform"));
        assert_eq!(head.header("x-accel-buffering"), Some("no"));
        assert!(socket.event().is_some());
    }
}

fn a_silent_call_becomes_a_stream_with_comments(host: Host) {
    let served = host.serve_with(|limits| limits.keep_alive = BRIEF);
    let sockets = REVISIONS.map(|revision| {
        let client = served.client(revision);
        let mut socket = client.connect();
        socket.send(&client.call("work", json!({"hold": true})));
        socket
    });
    let sockets = sockets.map(|mut socket| {
        assert!(socket.head().is_stream());
        (0..3).for_each(|_| assert_eq!(socket.event().unwrap().message(), None));
        socket
    });
    served.probe.release();
    sockets
        .into_iter()
        .for_each(|mut socket| expect_done(&mut socket));
}

fn only_clients_that_know_it_get_a_priming_event(host: Host) {
    let served = host.serve();
    for revision in REVISIONS {
        let client = served.client(revision);
        let mut socket = client.open(&client.call("work", json!({"frames": 1})));
        let first = socket.event().unwrap();
        assert_eq!(first.message().is_none(), revision == SESSION, "{revision}");
        assert_eq!(first.id.is_some(), SESSION_REVISIONS.contains(&revision));
    }
}

/// A write of its own could wait for the client's delayed acknowledgement.
fn the_last_event_comes_with_the_last_chunk(host: Host) {
    let served = host.serve();
    for revision in ERAS {
        let client = served.client(revision);
        let mut socket = client.connect();
        for tool in ["work", "work_blocking", "work"] {
            socket.send(&client.call(tool, json!({"frames": 2}))).head();
            read_frames(&mut socket, 1..=2);
            assert_eq!(tool_text(&socket.message().unwrap()), "done");
            socket.stream().set_nonblocking(true).unwrap();
            assert_eq!(socket.event(), None);
            socket.stream().set_nonblocking(false).unwrap();
        }
    }
}

fn unicode_line_breaks_arrive_whole(host: Host) {
    let served = host.serve();
    let breaks = ['\u{2028}', '\u{2029}', '\u{85}', '\r'];
    let text = "a\u{2028}b\u{2029}c\u{85}d\r\n\ndata: e";
    for revision in ERAS {
        let client = served.client(revision);
        let call = client.call("echo", json!({"text": text}));
        assert_eq!(client.fetch(&call).tool_text(), text);
        let stream = client.fetch(&call.header("accept", "text/event-stream"));
        assert!(
            stream.is_stream() && !stream.body.contains(breaks),
            "{stream:?}"
        );
        assert_eq!(stream.tool_text(), text);
    }
}

fn changes_reach_listeners_of_every_revision(host: Host) {
    let served = host.serve();
    let sockets = REVISIONS.map(|revision| {
        let client = served.client(revision);
        let mut socket = client.open(&client.listen());
        if revision == STATELESS {
            let first = socket.message().unwrap();
            assert_eq!(first["method"], "notifications/subscriptions/acknowledged");
        }
        socket
    });
    served.server.publish(Change::Tools);
    for mut socket in sockets {
        assert_eq!(
            socket.message().unwrap()["method"],
            "notifications/tools/list_changed"
        );
    }
}

fn a_listen_for_nothing_that_is_offered_is_finished(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let listen = client.request(
        "subscriptions/listen",
        json!({"notifications": {"other": true}}),
    );
    let messages = client.fetch(&listen).messages();
    assert_eq!(messages.len(), 2);
    assert_eq!(
        messages[0]["method"],
        "notifications/subscriptions/acknowledged"
    );
    assert_eq!(messages[1]["result"]["resultType"], "complete");
}

/// Reads exactly these progress frames, and gives the id of the last.
#[track_caller]
pub(crate) fn read_frames(socket: &mut Socket, steps: RangeInclusive<u64>) -> Option<String> {
    let mut last_id = None;
    for step in steps {
        let (id, data) = loop {
            let event = socket.event().expect("the stream has more frames");
            if let Some(data) = event.data.filter(|data| !data.is_empty()) {
                break (event.id, data);
            }
        };
        // Parsing a million frames as JSON would take most of the suite's time.
        let number = data.split_once(r#""progress":"#).map(|(_, rest)| rest);
        let number = number.and_then(|rest| rest.split([',', '}']).next()?.parse().ok());
        assert_eq!(number, Some(step), "{data:.200}");
        last_id = id;
    }
    last_id
}

/// Reads the answer `done` and the stream's end.
#[track_caller]
pub(crate) fn expect_done(socket: &mut Socket) {
    assert_eq!(tool_text(&socket.message().expect("an answer")), "done");
    assert_eq!(socket.message(), None);
}

/// Reads these progress frames, the answer and the stream's end.
#[track_caller]
pub(crate) fn finish(socket: &mut Socket, steps: RangeInclusive<u64>) {
    read_frames(socket, steps);
    expect_done(socket);
}
