//! GET streams and `subscriptions/listen`.

use std::time::Duration;

use mcp_sansio::model::{Change, LogLevel, LogMessage, Revision};
use mcp_sansio::server::{ExchangeId, Notification, Principal, SendError};
use serde_json::json;

use crate::rig::{PRIMED, Rig, TICK, request};

pub(crate) fn listen(rig: &mut Rig) -> ExchangeId {
    let filter = json!({ "toolsListChanged": true, "resourceSubscriptions": ["r://a"] });
    let params = json!({ "notifications": filter });
    let exchange = rig.post_stateless(request(1, "subscriptions/listen", params));
    assert_eq!(rig.hear(exchange).words(), ["acknowledged"]);
    exchange
}

fn note() -> Notification {
    LogMessage::new(LogLevel::Error, "note").into()
}

#[test]
fn changes_merge_while_a_listener_is_slow_and_only_those_asked_for_come() {
    let mut rig = Rig::new(|_| {});
    let exchange = listen(&mut rig);
    let resources = ["r://a", "r://b"].map(|uri| Change::Resource(uri.into()));
    let changes = [Change::Tools, Change::Prompts]
        .into_iter()
        .chain(resources);
    for change in changes.cycle().take(1000) {
        rig.endpoint.publish(&change);
    }
    assert_eq!(rig.endpoint.stats().unsent_bytes, 0);
    assert_eq!(rig.seen().woken, [exchange]);
    assert_eq!(rig.hear(exchange).words(), ["list_changed", "updated"]);
    rig.cut(exchange);
    assert!(rig.endpoint.is_empty());
}

#[test]
fn a_change_waits_for_a_stream_and_goes_on_only_one() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    rig.endpoint.publish(&Change::Tools);
    let streams = [(); 2].map(|()| rig.get(session, ""));
    assert_eq!(streams.map(|it| rig.hear(it).messages.len()), [0, 1]);
}

#[test]
fn a_client_without_priming_hears_again_what_a_cut_stream_may_have_lost() {
    for (revision, repeats) in [(PRIMED, 0), (Revision::V2025_06_18, 1)] {
        for is_noticed_in_time in [true, false] {
            let mut rig = Rig::new(|_| {});
            let session = rig.initialize(revision);
            let old = rig.get(session, "");
            rig.endpoint.publish(&Change::Tools);
            assert_eq!(rig.hear(old).words(), ["list_changed"]);
            if is_noticed_in_time {
                rig.cut(old);
            }
            let new = rig.get(session, "");
            let mut words = rig.hear(new).words();
            rig.cut(old);
            assert_eq!(rig.seen().woken.contains(&new), !is_noticed_in_time);
            words.extend(rig.hear(new).words());
            assert_eq!(words, ["list_changed"].repeat(repeats));
        }
    }
}

#[test]
fn a_change_that_went_to_a_dead_connection_reaches_a_client_that_resumes() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let [dead, current] = [(); 2].map(|()| rig.get(session, ""));
    let priming = rig.hear(current).ids.remove(0);
    rig.cut(current);
    rig.endpoint.publish(&Change::Tools);
    assert_eq!(rig.hear(dead).words(), ["list_changed"]);
    assert_eq!(rig.resume(session, &priming).words(), ["list_changed"]);
}

#[test]
fn a_resumed_stream_repeats_nothing_and_mends_a_gap() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let stream = rig.get(session, "");
    rig.endpoint.publish(&Change::Tools);
    let ids = rig.hear(stream).ids;
    rig.cut(stream);
    assert!(rig.resume(session, &ids[1]).messages.is_empty());
    rig.wait(rig.limits().replay_timeout);
    let heard = rig.resume(session, &ids[0]);
    assert_eq!(heard.words(), ["message", "list_changed"]);
}

#[test]
fn what_waits_on_a_cut_get_stream_is_given_up_in_time() {
    for is_cut_first in [true, false] {
        let mut rig = Rig::new(|_| {});
        let session = rig.initialize(PRIMED);
        let stream = rig.get(session, "");
        if is_cut_first {
            rig.cut(stream);
        }
        rig.endpoint.notify_session(session, &note()).unwrap();
        rig.cut(stream);
        rig.wait(rig.limits().replay_timeout - TICK);
        assert_eq!(rig.seen().missed, 0);
        rig.wait(TICK);
        assert_eq!(
            (rig.seen().missed, rig.endpoint.stats().unsent_bytes),
            (1, 0)
        );
        let sent = rig.endpoint.notify_session(session, &note());
        assert_eq!(sent, Err(SendError::Gone));
    }
}

#[test]
fn a_client_that_keeps_opening_streams_holds_only_a_few() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let streams = [(); 20].map(|()| rig.get(session, ""));
    assert_eq!(rig.endpoint.stats().streams, 8);
    assert!(streams[..12].iter().all(|&old| rig.hear(old).has_ended));
}

#[test]
fn subscriptions_are_bounded_and_given_back() {
    let mut rig = Rig::new(|limits| limits.max_client_bytes = 200);
    let session = rig.initialize(PRIMED);
    let mut send = |method, uri| rig.tell(session, request(1, method, json!({ "uri": uri })));
    assert_eq!(send("resources/subscribe", "r://a").words(), ["result"]);
    assert_eq!(send("resources/subscribe", "r://a").words(), ["result"]);
    send("resources/subscribe", "r://b").assert_refused(200, "max_client_bytes");
    send("resources/unsubscribe", "r://a");
    assert_eq!(send("resources/subscribe", "r://b").words(), ["result"]);
    rig.assert_drains();
}

#[test]
fn streams_of_changes_end_with_their_credential() {
    let mut rig = Rig::new(|_| {});
    let (mut principal, lifetime) = (Principal::new("user"), Duration::from_secs(5));
    principal.expires_at = Some(rig.now + lifetime);
    rig.principal = Some(principal);
    let session = rig.initialize(PRIMED);
    let (get, listening) = (rig.get(session, ""), listen(&mut rig));
    let priming = rig.hear(get).ids.remove(0);
    rig.wait(lifetime);
    assert_eq!(rig.seen().woken.len(), 2);
    assert_eq!(rig.hear(listening).words(), ["result"]);
    rig.endpoint.publish(&Change::Tools);
    let ending = rig.hear(get);
    assert!(ending.has_ended && ending.messages.is_empty());

    rig.principal = Some(Principal::new("user"));
    assert_eq!(rig.resume(session, &priming).words(), ["list_changed"]);
}
