//! A cancelled call's handler is dropped, and its response ends.

use mcp_sansio_tests::wire::{Client, SESSION_REVISIONS, STATELESS};
use serde_json::json;

use crate::backpressure::endless;
use crate::host::{BRIEF, Host, NEVER, SESSION, assert_served, hi};
use crate::streams::{finish, read_frames};

on_every_adapter!(
    a_hang_up_cancels_a_stateless_call,
    a_hang_up_leaves_a_sessions_call_running,
    a_notification_cancels_a_sessions_call,
    a_notification_cancels_nothing_in_another_session,
    delete_cancels_a_sessions_calls,
);
on_every_adapter!(threads = [2]; a_blocked_handler_can_be_cancelled);

const TOOLS: [&str; 2] = ["work", "work_blocking"];

fn a_hang_up_cancels_a_stateless_call(host: Host) {
    // So that no keep-alive finds the hang-up for the server.
    let served = host.serve_with(|limits| limits.keep_alive = NEVER);
    let client = served.client(STATELESS);
    for tool in TOOLS {
        for (frames, is_read) in [(0, false), (1, false), (1, true)] {
            let mut socket = client.connect();
            socket.send(&client.call(tool, json!({"frames": frames, "hold": true})));
            served.probe.until_alive(1);
            if is_read {
                socket.head();
                read_frames(&mut socket, 1..=1);
            }
            drop(socket);
            served.probe.until_alive(0);
        }
    }
    drop(client.open(&client.listen()));
    served.until_empty();
}

fn a_hang_up_leaves_a_sessions_call_running(host: Host) {
    let served = host.serve();
    let client = served.client(SESSION);
    let call = client.call("work", json!({"frames": 1, "hold": true}));
    drop(client.open(&call));
    served.until("the cut is seen", |stats| stats.exchanges == 0);
    assert_eq!(served.server.stats().calls, 1);
    cancel(&client);
    served.probe.until_alive(0);
}

fn a_notification_cancels_a_sessions_call(host: Host) {
    let served = host.serve_with(|limits| limits.keep_alive = BRIEF);
    for revision in SESSION_REVISIONS {
        let client = served.client(revision);
        let mut socket = client.connect();
        for (tool, frames) in TOOLS.into_iter().flat_map(|tool| [(tool, 0), (tool, 1)]) {
            socket.send(&client.call(tool, json!({"frames": frames, "hold": true})));
            served.probe.until_alive(1);
            cancel(&client);
            let messages = socket.response().messages();
            assert!(messages.iter().all(|message| message.get("id").is_none()));
            served.probe.until_alive(0);
        }
        assert_eq!(socket.send(&hi(&client)).response().tool_text(), "hi");
    }
}

fn a_notification_cancels_nothing_in_another_session(host: Host) {
    let served = host.serve();
    let client = served.client(SESSION);
    let mut socket = client.open(&client.call("work", json!({"frames": 1, "hold": true})));
    for revision in [SESSION, SESSION, SESSION, STATELESS] {
        cancel(&served.client(revision));
    }
    served.probe.release();
    finish(&mut socket, 1..=1);
}

fn delete_cancels_a_sessions_calls(host: Host) {
    let served = host.serve();
    let client = served.client(SESSION);
    let sockets = [0, 1].map(|frames| {
        let mut socket = client.connect();
        socket.send(&client.call("work", json!({"frames": frames, "hold": true})));
        socket
    });
    served.probe.until_alive(2);
    assert_eq!(client.fetch(&client.delete()).status, 200);
    served.probe.until_alive(0);
    for mut socket in sockets {
        assert_eq!(
            socket.response().answer()["error"]["message"],
            "the session has ended"
        );
    }
    served.until_empty();
}

fn a_blocked_handler_can_be_cancelled(host: Host) {
    let served = host.serve();
    let (stateless, session) = (served.client(STATELESS), served.client(SESSION));
    let hung_up = TOOLS.map(|tool| stateless.open(&stateless.call(tool, endless())));
    let _unread = TOOLS.map(|tool| session.open(&session.call(tool, endless())));
    served.probe.until_blocked();
    drop(hung_up);
    served.probe.until_alive(2);
    cancel(&session);
    served.probe.until_alive(0);
    assert_served(&session);
}

fn cancel(client: &Client) {
    let cancel = client.notify("notifications/cancelled", json!({"requestId": 1}));
    assert_eq!(client.fetch(&cancel).status, 202);
}
