//! Sessions: their owners, their expiry, and the limits on them and their calls.

use mcp_sansio::server::{Endpoint, Principal, SessionEnd};
use serde_json::json;

use crate::rig::{PRIMED, Rig, TICK, config, request, tool_call};

#[test]
fn a_session_expires_when_it_has_been_idle_for_its_whole_timeout() {
    let mut rig = Rig::new(|_| {});
    let (session, timeout) = (rig.initialize(PRIMED), rig.limits().session_timeout);
    rig.wait(timeout / 2);
    rig.tell(session, request(1, "ping", json!({})));
    rig.wait(timeout - TICK);
    assert_eq!(rig.seen().ended, []);
    rig.wait(TICK);
    assert_eq!(rig.seen().ended, [SessionEnd::TimedOut]);
    assert!(rig.endpoint.is_empty());
    let heard = rig.tell(session, tool_call(1));
    heard.assert_refused(404, "initialize");
}

#[test]
fn an_open_stream_or_a_running_call_is_activity() {
    let mut rig = Rig::new(|_| {});
    let [watching, calling] = [(); 2].map(|()| rig.initialize(PRIMED));
    let stream = rig.get(watching, "");
    let (exchange, call) = rig.call(calling, 1);
    rig.cut(exchange);
    rig.wait(rig.limits().session_timeout * 5 / 2);
    rig.cut(stream);
    rig.finish(&call, 0);
    rig.wait(rig.limits().session_timeout - TICK);
    assert_eq!(rig.seen().ended, []);
    rig.assert_drains();
}

#[test]
fn at_the_cap_the_longest_idle_session_goes_but_only_if_idle_enough() {
    let mut rig = Rig::new(|limits| limits.max_sessions = 2);
    let [older, newer] = [(); 2].map(|()| rig.initialize(PRIMED));
    rig.wait(rig.limits().evict_after - TICK);
    let heard = rig.try_initialize(PRIMED);
    heard.assert_refused(503, "max_sessions");
    let ping = request(1, "ping", json!({}));
    rig.tell(older, ping.clone());
    rig.wait(TICK);
    rig.initialize(PRIMED);
    assert_eq!(rig.seen().ended, [SessionEnd::Evicted]);
    let statuses = [older, newer].map(|session| rig.tell(session, ping.clone()).status);
    assert_eq!(statuses, [Some(200), Some(404)]);
}

#[test]
fn delete_fails_the_calls_after_what_they_have_said() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let stream = rig.get(session, "");
    let (exchange, call) = rig.call(session, 1);
    rig.progress(&call, 1).unwrap();
    rig.delete(session);
    assert_eq!(rig.hear(exchange).words(), ["1", "error"]);
    assert!(rig.hear(stream).has_ended && rig.endpoint.is_empty());
    assert_eq!(rig.seen().cancelled, 1);
    assert_eq!(rig.seen().ended, [SessionEnd::Deleted]);
}

#[test]
fn a_session_is_unknown_to_all_but_its_owner() {
    let mut rig = Rig::new(|_| {});
    rig.principal = Some(Principal::new("owner"));
    let session = rig.initialize(PRIMED);
    for (subject, status) in [(None, 404), (Some("other"), 404), (Some("owner"), 200)] {
        rig.principal = subject.map(Principal::new);
        assert_eq!(rig.resume(session, "").status, Some(status));
    }
}

#[test]
fn a_session_at_its_limit_of_calls_leaves_room_for_others() {
    let mut rig = Rig::new(|limits| (limits.max_session_calls, limits.max_calls) = (1, 2));
    let [greedy, second, third] = [(); 3].map(|()| rig.initialize(PRIMED));
    let (_, call) = rig.call(greedy, 1);
    let heard = rig.tell(greedy, tool_call(2));
    heard.assert_refused(503, "max_session_calls");
    rig.call(second, 1);
    let heard = rig.tell(third, tool_call(1));
    heard.assert_refused(503, "(max_calls)");
    rig.finish(&call, 0);
    rig.call(third, 1);
}

#[test]
fn shards_share_their_budgets_and_name_their_sessions() {
    let shards = Endpoint::shards(config(|limits| limits.max_sessions = 2), [1; 32], 3);
    for (index, mut rig) in shards.into_iter().map(Rig::around).enumerate() {
        match index {
            2 => (rig.try_initialize(PRIMED)).assert_refused(503, "max_sessions"),
            _ => assert_eq!(rig.initialize(PRIMED).shard(3), index),
        }
    }
}
