//! Streams that are cut and resumed: every frame comes once and in order, or the gap is reported.

use std::io::Read;

use mcp_sansio_service::api::model::Change;
use mcp_sansio_tests::wire::{SESSION_REVISIONS, eventually, tool_text};
use serde_json::json;

use crate::calls::yes;
use crate::host::{AMPLE, BRIEF, Host, SESSION, assert_served};
use crate::probe::Hook;
use crate::sessions::id;
use crate::streams::{expect_done, finish, read_frames};

on_every_adapter!(
    a_stream_can_be_cut_after_any_frame,
    a_finished_stream_gives_the_rest_of_itself,
    a_silent_call_can_be_resumed_from_its_priming_event,
    a_resume_takes_over_from_a_connection_that_seems_alive,
    an_unanswered_question_comes_again,
    a_change_during_a_cut_is_not_lost,
    another_sessions_event_id_is_unknown,
    frames_past_the_replay_budgets_are_reported_as_a_gap,
    a_stream_that_nobody_resumes_expires,
);
on_every_adapter!(threads = [2]; full_buffers_and_cuts_during_the_replay_lose_nothing);

fn a_stream_can_be_cut_after_any_frame(host: Host) {
    const FRAMES: u64 = 6;
    let served = host.serve();
    for revision in SESSION_REVISIONS {
        let client = served.client(revision);
        for cut in 1..=FRAMES {
            let call = client.call("stream", json!({"count": FRAMES, "delay_ms": cut % 2}));
            let mut socket = client.open(&call);
            let seen = read_frames(&mut socket, 1..=cut).unwrap();
            // Part of the next event, which a client discards.
            socket.read_exact(&mut [0; 9]).unwrap();
            drop(socket);
            finish(&mut client.open(&client.resume(&seen)), cut + 1..=FRAMES);
        }
    }
    assert_eq!(served.server.stats().total_missed, 0);
}

fn full_buffers_and_cuts_during_the_replay_lose_nothing(host: Host) {
    const FRAMES: u64 = 3000;
    let served = host.serve();
    let client = served.client(SESSION);
    let mut socket = client.open(&client.call("work", json!({"frames": FRAMES, "padding": 4000})));
    let mut next = 1;
    for last in [1, 2, 7, 40, 1500] {
        let sent = served.probe.until_blocked();
        assert!(last > 1 || sent < FRAMES, "the buffers never filled");
        let seen = read_frames(&mut socket, next..=last).unwrap();
        drop(socket);
        (socket, next) = (client.open(&client.resume(&seen)), last + 1);
    }
    finish(&mut socket, next..=FRAMES);
    assert_eq!(served.server.stats().total_missed, 0);
}

fn a_finished_stream_gives_the_rest_of_itself(host: Host) {
    let served = host.serve();
    let client = served.client(SESSION);
    let events_of = |request| {
        let mut socket = client.open(&request);
        let events = std::iter::from_fn(|| socket.event());
        events
            .filter(|event| event.id.is_some())
            .collect::<Vec<_>>()
    };
    let streams = [3, 5].map(|frames| events_of(client.call("work", json!({"frames": frames}))));
    assert_eq!(streams.each_ref().map(Vec::len), [5, 7]);
    for events in streams {
        // Back to front and again, because a resume must not use anything up.
        for cut in (0..events.len()).rev().chain([1]) {
            let rest = events_of(client.resume(events[cut].id.as_ref().unwrap()));
            assert_eq!(rest, events[cut + 1..]);
        }
    }
}

fn a_silent_call_can_be_resumed_from_its_priming_event(host: Host) {
    let served = host.serve_with(|limits| limits.resumable_after = BRIEF);
    let client = served.client(SESSION);
    let priming = client
        .open(&client.call("work", json!({"hold": true})))
        .event();
    served.until("the cut is seen", |stats| stats.exchanges == 0);
    served.probe.release();
    served.probe.until_alive(0);
    expect_done(&mut client.open(&client.resume(&priming.unwrap().id.unwrap())));
}

fn a_resume_takes_over_from_a_connection_that_seems_alive(host: Host) {
    let served = host.serve();
    let client = served.client(SESSION);
    let mut old = client.open(&client.call("work", json!({"frames": 2, "hold": true})));
    let seen = read_frames(&mut old, 1..=1).unwrap();
    read_frames(&mut old, 2..=2);
    let mut new = client.open(&client.resume(&seen));
    assert_eq!(old.message(), None);
    served.probe.release();
    finish(&mut new, 2..=2);
}

fn an_unanswered_question_comes_again(host: Host) {
    let served = host.serve();
    let client = served.client(SESSION);
    let mut socket = client.open(&client.call("confirm", json!({})));
    let priming = socket.event().unwrap().id.unwrap();
    let question = socket.message().unwrap();
    drop(socket);
    let mut socket = client.open(&client.resume(&priming));
    assert_eq!(socket.message().unwrap(), question);
    let answer = json!({"jsonrpc": "2.0", "id": question["id"], "result": yes()});
    assert_eq!(client.fetch(&client.post(&answer)).status, 202);
    assert_eq!(tool_text(&socket.message().unwrap()), "confirmed");
}

fn a_change_during_a_cut_is_not_lost(host: Host) {
    let served = host.serve();
    let client = served.client(SESSION);
    let priming = client.open(&client.get()).event().unwrap().id.unwrap();
    served.server.publish(Change::Tools);
    let mut socket = client.open(&client.resume(&priming));
    assert_eq!(
        socket.message().unwrap()["method"],
        "notifications/tools/list_changed"
    );
    client.fetch(&client.delete());
    assert_eq!(socket.message(), None);
}

fn another_sessions_event_id_is_unknown(host: Host) {
    let served = host.serve();
    let owner = served.client(SESSION);
    let mut socket = owner.open(&owner.call("work", json!({"frames": 2, "hold": true})));
    let seen = read_frames(&mut socket, 1..=1).unwrap();
    // Enough sessions for one to share the owner's shard.
    for _ in 0..=mcp_sansio_service::driver::all_cores() * 2 {
        let other = served.client(SESSION);
        other
            .fetch(&other.resume(&seen))
            .assert_refusal(400, "Last-Event-ID");
    }
    for unknown in ["nonsense", &format!("{seen}99")] {
        owner
            .fetch(&owner.resume(unknown))
            .assert_refusal(400, "Last-Event-ID");
    }
    served.probe.release();
    finish(&mut socket, 2..=2);
}

fn frames_past_the_replay_budgets_are_reported_as_a_gap(host: Host) {
    const FRAMES: u64 = 300;
    const BUDGET: usize = 100_000;
    for served in [
        host.serve_with(|limits| limits.max_session_replay_bytes = BUDGET),
        host.serve_with(|limits| limits.max_replay_bytes = BUDGET),
    ] {
        let client = served.client(SESSION);
        let call = client.call("work", json!({"frames": FRAMES, "padding": 1000}));
        let mut socket = client.open(&call);
        let seen = read_frames(&mut socket, 1..=1).unwrap();
        finish(&mut socket, 2..=FRAMES);
        let stats = served.server.stats();
        assert!(
            (1..BUDGET + 1000).contains(&stats.replay_bytes),
            "{stats:?}"
        );

        let mut socket = client.open(&client.resume(&seen));
        let warning = &socket.message().unwrap()["params"];
        let missed = served.server.stats().total_missed;
        assert_eq!(warning["level"], "warning");
        assert!(
            warning["data"]
                .as_str()
                .unwrap()
                .starts_with(&format!("{missed} "))
        );
        served.probe.until_hook(&Hook::Gap(id(&client), missed));
        finish(&mut socket, missed + 2..=FRAMES);
    }
}

fn a_stream_that_nobody_resumes_expires(host: Host) {
    let served = host.serve_with(|limits| limits.replay_timeout = AMPLE / 5);
    let client = served.client(SESSION);
    let endless = client.call("work", json!({"frames": u32::MAX}));
    let seen = read_frames(&mut client.open(&endless), 1..=1).unwrap();
    served.probe.until_alive(0);
    eventually("the gap is reported", || {
        matches!(served.probe.hooks()[..], [_, Hook::Gap(_, 1..)])
    });
    served.until("nothing is kept", |stats| {
        stats.streams + stats.replay_bytes + stats.unsent_bytes == 0
    });
    client
        .fetch(&client.resume(&seen))
        .assert_refusal(400, "replay_timeout");
    assert_served(&client);
}
