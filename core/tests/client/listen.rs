use mcp_sansio::client::{Action, CallId, Notification};
use mcp_sansio::model::Change;
use serde_json::json;

use crate::rig::*;

fn resource(uri: &str) -> Change {
    Change::Resource(uri.into())
}

#[track_caller]
fn expect_changes(rig: &mut Rig, listener: CallId, changes: &[Change]) {
    let expected: Vec<_> = changes.iter().cloned().map(Notification::Change).collect();
    assert_eq!(rig.heard(Some(listener)), expected);
}

/// A session with an open GET stream, and a listener for the tools and one resource.
fn listening() -> (Rig, Sent, CallId) {
    let (mut rig, get) = Rig::opening(config());
    rig.stream(&get, "");
    rig.actions();
    let call = rig
        .endpoint
        .listen(rig.now, [Change::Tools, Change::Prompts, resource("a:/b")]);
    let subscribe = rig.expect("resources/subscribe");
    assert_eq!(rig.actions(), []);
    rig.reply(&subscribe, json!({}));
    let accepted = vec![Change::Tools, resource("a:/b")];
    assert_eq!(rig.actions(), [Action::Listening { call, accepted }]);
    (rig, get, call)
}

#[test]
fn a_stateless_listener_reconnects_and_owns_up_to_the_gap() {
    let mut rig = Rig::stateless(config());
    let call = rig
        .endpoint
        .listen(rig.now, [Change::Tools, resource("a:/b")]);
    let sent = rig.expect("subscriptions/listen");
    let filter = json!({ "toolsListChanged": true, "resourceSubscriptions": ["a:/b"] });
    assert_eq!(sent.body["params"]["notifications"], filter);
    let agreed = json!({ "notifications": { "toolsListChanged": true } });
    let ack = notification("subscriptions/acknowledged", agreed);
    rig.stream(&sent, "");
    rig.event(&sent, ack.clone());
    let accepted = vec![Change::Tools];
    assert_eq!(rig.actions(), [Action::Listening { call, accepted }]);
    rig.wait(secs(100_000));
    rig.event(&sent, notification("tools/list_changed", json!({})));
    expect_changes(&mut rig, call, &[Change::Tools]);

    rig.hang_up(&sent);
    rig.wait_for_request();
    let sent = rig.expect("subscriptions/listen");
    rig.stream(&sent, "");
    rig.event(&sent, ack);
    expect_changes(&mut rig, call, &[Change::Tools]);
    rig.event(&sent, sent.result(json!({ "resultType": "complete" })));
    rig.outcome(call).unwrap();
}

#[test]
fn listeners_share_a_sessions_subscriptions() {
    let (mut rig, get, first) = listening();
    let second = rig.endpoint.listen(rig.now, [resource("a:/b")]);
    rig.expect_silence();
    for uri in ["a:/b", "a:/b/part", "a:/bc"] {
        rig.event(
            &get,
            notification("resources/updated", json!({ "uri": uri })),
        );
    }
    rig.event(&get, notification("tools/list_changed", json!({})));
    expect_changes(
        &mut rig,
        first,
        &[resource("a:/b"), resource("a:/b/part"), Change::Tools],
    );
    expect_changes(&mut rig, second, &[resource("a:/b"), resource("a:/b/part")]);
    assert_eq!(rig.heard(None), [Notification::Change(resource("a:/bc"))]);

    rig.endpoint.cancel(rig.now, first);
    rig.expect_silence();
    rig.endpoint.cancel(rig.now, second);
    assert_eq!(
        rig.expect("resources/unsubscribe").body["params"]["uri"],
        "a:/b"
    );
}

#[test]
fn a_new_session_gets_the_subscriptions_of_the_old() {
    let (mut rig, mut get, call) = listening();
    for session in ["s2", "s3"] {
        rig.hang_up(&get);
        rig.wait_for_request();
        let refused = rig.expect("GET");
        rig.respond(&refused, 404, "", "");
        let hello = rig.expect("initialize");
        rig.respond(&hello, 503, "", "");
        rig.wait_for_request();
        let probe = rig.expect("server/discover");
        rig.respond(&probe, 400, "", "");
        rig.initialize(session);
        get = rig.expect("GET");
        rig.stream(&get, "");
        let subscribe = rig.expect("resources/subscribe");
        assert_eq!(subscribe.header("mcp-session-id"), Some(session));
        rig.reply(&subscribe, json!({}));
        expect_changes(&mut rig, call, &[Change::Tools, resource("a:/b")]);
    }
}

#[test]
fn only_a_get_stream_that_cannot_be_resumed_leaves_a_gap() {
    let (mut rig, get, call) = listening();
    rig.feed(&get, "id: 7\ndata:\n\n");
    rig.hang_up(&get);
    rig.wait_for_request();
    let get = rig.expect("GET");
    assert_eq!(get.header("last-event-id"), Some("7"));
    rig.stream(&get, "");
    expect_changes(&mut rig, call, &[]);

    rig.hang_up(&get);
    rig.wait_for_request();
    let get = rig.expect("GET");
    rig.respond(&get, 400, "", "expired");
    rig.wait_for_request();
    let get = rig.expect("GET");
    assert_eq!(get.header("last-event-id"), None);
    rig.stream(&get, "");
    expect_changes(&mut rig, call, &[Change::Tools, resource("a:/b")]);
}

#[test]
fn a_listener_that_can_hear_nothing_fails() {
    let mut rig = Rig::session(config());
    let call = rig.endpoint.listen(rig.now, [Change::Tools]);
    let get = rig.expect("GET");
    rig.respond(&get, 405, "", "");
    rig.expect_error(call, "no stream", false);

    let (mut rig, get, call) = listening();
    let unoffered = rig.endpoint.listen(rig.now, [Change::Prompts]);
    rig.expect_error(unoffered, "none of the changes", false);
    let unknown = rig.endpoint.listen(rig.now, [resource("c:/")]);
    let subscribe = rig.expect("resources/subscribe");
    rig.respond(&subscribe, 200, JSON, &subscribe.error(-32002, json!(1)));
    rig.expect_error(unknown, "-32002", false);
    rig.expect_silence();

    rig.wait(secs(10));
    rig.refuses_connections = true;
    rig.hang_up(&get);
    rig.wait(secs(60));
    rig.expect_error(call, "refused", false);
}
