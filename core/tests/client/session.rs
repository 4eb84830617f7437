use std::time::Duration;

use mcp_sansio::client::{Notification, Request};
use mcp_sansio::model::Progress;
use serde_json::json;

use crate::rig::*;

#[test]
fn any_success_accepts_a_notification() {
    for (status, body) in [(200, ""), (200, "OK"), (202, "Accepted"), (204, "")] {
        let mut rig = Rig::session(config());
        let call = rig.start(Request::roots_changed());
        let sent = rig.expect("notifications/roots/list_changed");
        assert!(sent.body.get("id").is_none());
        rig.respond(&sent, status, JSON, body);
        rig.outcome(call).unwrap();
        assert!(rig.is_open(&sent));
    }
}

#[test]
fn calls_that_get_404_share_one_initialize_and_retry_once() {
    let mut rig = Rig::session(config());
    let [first, second, late] = [(); 3].map(|()| rig.call());
    rig.respond(&first.1, 404, "", "");
    rig.respond(&second.1, 404, "", "");
    rig.initialize("s2");
    let get = rig.expect("GET");
    rig.respond(&get, 405, "", "");
    rig.respond(&late.1, 404, "", "");
    let retries = [(); 3].map(|()| rig.expect("tools/call"));
    rig.expect_silence();
    assert!(
        retries
            .iter()
            .all(|sent| sent.header("mcp-session-id") == Some("s2"))
    );

    rig.reply(&retries[0], json!(1));
    rig.reply(&retries[1], json!(2));
    rig.respond(&retries[2], 404, "", "");
    assert_eq!(rig.outcome(first.0), Ok(json!(1)));
    assert_eq!(rig.outcome(second.0), Ok(json!(2)));
    rig.expect_error(late.0, "404", false);
}

#[test]
fn a_404_that_a_handler_may_have_made_is_never_retried() {
    let mut rig = Rig::session(config());
    let (call, sent) = rig.call();
    let error = sent.error(-32002, json!(null));
    rig.respond(&sent, 404, JSON, &error);
    rig.expect_error(call, "-32002", true);
    rig.initialize("s2");
    let get = rig.expect("GET");
    rig.respond(&get, 405, "", "");
    rig.expect_silence();

    let (_, sent) = rig.call();
    let error = sent.error(-32001, json!(null));
    rig.respond(&sent, 404, JSON, &error.replace("no", "Session not found"));
    rig.initialize("s3");
    let get = rig.expect("GET");
    rig.respond(&get, 405, "", "");
    rig.expect("tools/call");
}

#[test]
fn a_400_about_the_session_fails_one_call_and_not_all_later_ones() {
    let mut rig = Rig::session(config());
    let (call, sent) = rig.call();
    rig.respond(&sent, 400, "", "Bad Request: No valid session ID provided");
    rig.expect_error(call, "No valid session", false);
    rig.initialize("s2");
}

#[test]
fn a_server_that_says_404_to_every_get_costs_one_more_session() {
    for latency in [Duration::ZERO, secs(1)] {
        let (mut rig, get) = Rig::opening(config());
        rig.wait(latency);
        rig.respond(&get, 404, "", "");
        rig.initialize("s2");
        let get = rig.expect("GET");
        rig.wait(latency);
        rig.respond(&get, 404, "", "");
        rig.wait(secs(600));
        assert_eq!(rig.call().1.header("mcp-session-id"), Some("s2"));
    }
}

#[test]
fn a_get_that_is_refused_is_not_repeated() {
    let mut rig = Rig::session(config());
    rig.wait(secs(600));
    rig.expect_silence();
    rig.call();
}

#[test]
fn a_get_that_ends_at_once_backs_off() {
    let (mut rig, mut get) = Rig::opening(config());
    let mut pauses = Vec::new();
    for _ in 0..12 {
        rig.stream(&get, "");
        rig.hang_up(&get);
        let (call, sent) = rig.call();
        rig.reply(&sent, json!({}));
        rig.outcome(call).unwrap();
        pauses.push(rig.wait_for_request());
        get = rig.expect("GET");
    }
    assert!(pauses.is_sorted() && pauses[0] > Duration::ZERO && pauses[11] == secs(30));
}

#[test]
fn a_get_whose_head_is_held_back_does_not_hold_up_calls() {
    let (mut rig, get) = Rig::opening(config());
    rig.start(Request::ping());
    assert!(rig.wait_for_request() < secs(1));
    let ping = rig.expect("ping");
    rig.reply(&ping, json!({}));
    rig.wait(secs(7200));
    assert!(rig.is_open(&get));
}

#[test]
fn a_stream_is_resumed_from_its_last_whole_event_after_retry() {
    let mut rig = Rig::session(config());
    let (call, sent) = rig.call();
    rig.stream(
        &sent,
        "id: a\nretry: 700\ndata:\n\nid: b\ndata: {\"jsonrpc\"",
    );
    rig.hang_up(&sent);
    for _ in 0..20 {
        assert_eq!(rig.wait_for_request(), Duration::from_millis(700));
        let get = rig.expect("GET");
        assert_eq!(get.header("last-event-id"), Some("a"));
        assert_eq!(get.header("mcp-session-id"), Some("s1"));
        rig.stream(&get, "");
        rig.hang_up(&get);
    }
    rig.wait_for_request();
    let get = rig.expect("GET");
    rig.respond(&get, 503, "", "");
    rig.wait_for_request();
    let get = rig.expect("GET");
    rig.stream(&get, "");
    rig.event(&get, sent.result(json!("done")));
    assert_eq!(rig.outcome(call), Ok(json!("done")));
}

#[test]
fn a_stream_that_cannot_be_resumed_fails_at_once() {
    let mut rig = Rig::session(config());
    let (call, sent) = rig.call();
    rig.stream(&sent, ": nothing\n\n");
    rig.hang_up(&sent);
    rig.expect_error(call, "ended before its result", true);
    rig.expect("notifications/cancelled");

    let mut rig = Rig::stateless(config());
    let (call, sent) = rig.call();
    rig.stream(&sent, "id: a\ndata:\n\n");
    rig.hang_up(&sent);
    rig.expect_error(call, "ended before its result", true);
    rig.expect_silence();
}

#[test]
fn a_failed_resumption_never_repeats_the_call() {
    let cut = || {
        let mut rig = Rig::session(config());
        let (call, sent) = rig.call();
        rig.stream(&sent, "id: a\ndata:\n\n");
        rig.hang_up(&sent);
        (rig, call)
    };
    for (status, words, next) in [
        (404, "ended the session", "initialize"),
        (400, "could not be resumed", "notifications/cancelled"),
    ] {
        let (mut rig, call) = cut();
        rig.wait_for_request();
        let get = rig.expect("GET");
        rig.respond(&get, status, "", "");
        rig.expect_error(call, words, true);
        rig.expect(next);
        rig.expect_silence();
    }
    let (mut rig, call) = cut();
    rig.refuses_connections = true;
    rig.wait(secs(55));
    rig.expect_error(call, "refused", true);
}

#[test]
fn an_event_id_is_never_shown_to_the_next_session() {
    let mut rig = Rig::session(config());
    let ((call, sent), (_, other)) = (rig.call(), rig.call());
    rig.stream(&sent, "id: a\ndata:\n\n");
    rig.hang_up(&sent);
    rig.wait_for_request();
    let resumption = rig.expect("GET");
    rig.respond(&other, 404, "", "");
    rig.initialize("s2");
    let get = rig.expect("GET");
    rig.respond(&get, 405, "", "");
    rig.expect("tools/call");

    rig.respond(&resumption, 503, "", "");
    rig.wait(secs(1));
    rig.expect_silence();
    rig.expect_error(call, "ended the session", true);
}

#[test]
fn progress_on_the_get_stream_finds_its_call() {
    let (mut rig, get) = Rig::opening(config());
    rig.stream(&get, "");
    let (call, sent) = rig.call();
    let token = &sent.body["params"]["_meta"]["progressToken"];
    rig.event(
        &get,
        notification("progress", json!({ "progressToken": token, "progress": 1 })),
    );
    assert_eq!(
        rig.heard(Some(call)),
        [Notification::Progress(Progress::new(1.0))]
    );
    rig.endpoint.set_paused(rig.now, call, true);
    assert!(rig.pool.is_paused(&rig.endpoint, get.connection));
}

#[test]
fn a_batch_is_read_whole() {
    let mut rig = Rig::session(config());
    let (call, sent) = rig.call();
    let log = notification("message", json!({ "level": "info", "data": "hi" }));
    rig.respond(
        &sent,
        200,
        JSON,
        &json!([sent.result(json!(1)), log]).to_string(),
    );
    assert_eq!(rig.heard(Some(call)).len(), 1);
    assert_eq!(rig.outcome(call), Ok(json!(1)));
}
