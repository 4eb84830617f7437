//! Streams: when they open, backpressure, resumption, retention and gaps.

use std::time::Duration;

use mcp_sansio::model::Revision;
use mcp_sansio::server::{Call, Endpoint, SendError, SessionId};

use crate::rig::{PRIMED, Rig, TICK, cancellation, config, tool_call};

/// A call that has sent `steps` frames one by one and was then cut, and its event ids from the
/// priming one on.
fn cut_after(rig: &mut Rig, session: SessionId, steps: u32) -> (Call, Vec<String>) {
    let (exchange, call) = rig.call(session, 1);
    let mut ids = Vec::new();
    for step in 1..=steps {
        rig.progress(&call, step).unwrap();
        ids.extend(rig.hear(exchange).ids);
    }
    rig.cut(exchange);
    (call, ids)
}

#[test]
fn a_silent_answer_becomes_a_stream_when_its_revision_needs_one() {
    for (revision, seconds, ids) in [(PRIMED, 1, 1), (Revision::V2025_06_18, 15, 0)] {
        let mut rig = Rig::new(|_| {});
        let session = rig.initialize(revision);
        let (exchange, _) = rig.call(session, 1);
        rig.hear(exchange);
        rig.wait(Duration::from_secs(seconds) - TICK);
        assert_eq!(rig.seen().woken, []);
        rig.wait(TICK);
        assert_eq!(rig.seen().woken, [exchange]);
        let heard = rig.hear(exchange);
        assert_eq!((heard.status, heard.ids.len()), (Some(200), ids));
        rig.wait(rig.limits().keep_alive);
        assert_eq!(rig.hear(exchange).text, ":\n\n");
    }
}

#[test]
fn a_resume_from_any_event_gets_the_rest_once() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let (exchange, call) = rig.call(session, 1);
    (1..=4).for_each(|step| rig.progress(&call, step).unwrap());
    rig.finish(&call, 0);
    let whole = rig.hear(exchange);
    for seen in [2, 0, 5, 3, 1, 4] {
        let rest = rig.resume(session, &whole.ids[seen]);
        assert_eq!(rest.words(), ["1", "2", "3", "4", "result"][seen..]);
        assert!(rest.has_ended);
    }
    rig.assert_drains();
}

#[test]
fn a_resume_costs_what_it_sends_again_and_not_what_is_retained() {
    let [short, long] = [10, 10_000].map(|steps| {
        let mut rig = Rig::new(|_| {});
        let session = rig.initialize(PRIMED);
        let (_, ids) = cut_after(&mut rig, session, steps);
        let resume = || assert_eq!(rig.resume(session, &ids[ids.len() - 3]).messages.len(), 2);
        allocation_counter::measure(resume).count_total
    });
    assert!(long < short + 10, "{long} allocations against {short}");
}

#[test]
fn questions_are_counted_once_however_often_their_stream_is_resumed() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let (exchange, call) = rig.call(session, 1);
    rig.ask(&call, &["a", "b"]);
    rig.tell(session, cancellation(1));
    let whole = rig.hear(exchange);
    let retained = rig.endpoint.stats().replay_bytes;
    for seen in [1, 0, 2] {
        let rest = rig.resume(session, &whole.ids[seen]);
        assert_eq!(rest.words(), whole.words()[seen..]);
        assert_eq!(rig.endpoint.stats().replay_bytes, retained);
    }
    rig.assert_drains();
}

#[test]
fn a_resume_takes_over_from_a_connection_that_seems_alive() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let (old, call) = rig.call(session, 1);
    rig.progress(&call, 1).unwrap();
    let priming = rig.hear(old).ids.remove(0);
    let new = rig.get(session, &priming);
    assert_eq!(rig.seen().woken, [old]);
    rig.finish(&call, 0);
    let ending = rig.hear(old);
    assert!(ending.has_ended && ending.messages.is_empty());
    assert_eq!(rig.hear(new).words(), ["1", "result"]);
}

#[test]
fn a_blocked_call_holds_up_no_other_and_is_woken_by_its_reader() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let (slow, call) = rig.call(session, 1);
    let sent = rig.flood(&call);
    assert!(rig.endpoint.stats().unsent_bytes < rig.limits().stream_window + 1024);
    let (quick, other) = rig.call(session, 1);
    rig.progress(&other, 1).unwrap();
    rig.finish(&other, 0);
    assert_eq!(rig.hear(quick).words(), ["1", "result"]);
    assert_eq!(rig.seen().unblocked, 0);
    assert_eq!(rig.hear(slow).messages.len(), sent as usize);
    assert_eq!(rig.seen().unblocked, 1);
}

#[test]
fn a_gap_is_told_to_both_sides_and_the_result_still_comes() {
    let mut rig = Rig::new(|limits| limits.max_session_replay_bytes = 1000);
    let session = rig.initialize(PRIMED);
    let (call, ids) = cut_after(&mut rig, session, 10);
    rig.finish(&call, 0);
    let heard = rig.resume(session, &ids[3]);
    assert_eq!(heard.words(), ["message", "9", "10", "result"]);
    assert!(heard.text.contains("5 messages"));
    assert_eq!(rig.seen().missed, 5);
}

#[test]
fn a_flood_in_one_session_evicts_nothing_of_another() {
    let mut rig = Rig::new(|limits| {
        (limits.max_session_replay_bytes, limits.max_replay_bytes) = (2000, 5000);
    });
    let [quiet, loud] = [(); 2].map(|()| rig.initialize(PRIMED));
    let (_, ids) = cut_after(&mut rig, quiet, 2);
    cut_after(&mut rig, loud, 100);
    assert_eq!(rig.resume(quiet, &ids[0]).words(), ["1", "2"]);
}

#[test]
fn a_finished_stream_expires_with_400() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let (call, ids) = cut_after(&mut rig, session, 1);
    rig.finish(&call, 0);
    rig.wait(rig.limits().replay_timeout - TICK);
    assert_eq!(rig.endpoint.stats().streams, 1);
    rig.wait(TICK);
    assert_eq!(rig.seen().missed, 1);
    let heard = rig.resume(session, &ids[1]);
    heard.assert_refused(400, "replay_timeout");
}

#[test]
fn a_cut_call_goes_on_until_it_is_blocked_and_nobody_comes_back() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let (call, _) = cut_after(&mut rig, session, 1);
    rig.wait(rig.limits().replay_timeout * 3);
    let unsent = rig.flood(&call);
    assert_eq!(rig.seen().cancelled, 0);
    rig.wait(rig.limits().replay_timeout);
    assert_eq!(rig.progress(&call, 0), Err(SendError::Gone));
    let seen = rig.seen();
    assert_eq!((seen.cancelled, seen.missed), (1, u64::from(unsent) + 1));
    rig.assert_drains();
}

#[test]
fn cut_streams_make_room_for_new_calls_and_open_ones_do_not() {
    let mut rig = Rig::new(|limits| limits.max_unsent_bytes = 10_000);
    let session = rig.initialize(PRIMED);
    let (exchange, call) = rig.call(session, 1);
    rig.progress(&call, 1).unwrap();
    rig.finish(&call, 10_000);
    let heard = rig.tell(session, tool_call(2));
    heard.assert_refused(503, "max_unsent_bytes");
    rig.cut(exchange);
    rig.call(session, 2);
    assert_eq!(rig.seen().missed, 2);
}

#[test]
fn a_cancelled_stream_ends_and_tells_a_resuming_client_to_stop() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let (exchange, call) = rig.call(session, 7);
    rig.progress(&call, 1).unwrap();
    assert_eq!(rig.tell(session, cancellation(7)).status, Some(202));
    let heard = rig.hear(exchange);
    assert!(heard.has_ended && heard.words() == ["1"] && rig.seen().cancelled == 1);
    assert_eq!(rig.resume(session, &heard.ids[1]).status, Some(204));
}

#[test]
fn a_hang_up_cancels_a_stateless_call() {
    let mut rig = Rig::new(|_| {});
    let exchange = rig.post_stateless(tool_call(1));
    let call = rig.next_call();
    rig.flood(&call);
    rig.cut(exchange);
    assert!(rig.seen().cancelled == 1 && rig.endpoint.is_empty());
}

#[test]
fn an_event_id_of_another_session_or_shard_resumes_nothing() {
    let shards = Endpoint::shards(config(|_| {}), [1; 32], 2);
    let mut foreign = Vec::new();
    for mut rig in shards.into_iter().map(Rig::around) {
        let [owner, other] = [(); 2].map(|()| rig.initialize(PRIMED));
        let (_, ids) = cut_after(&mut rig, owner, 1);
        let heard = rig.resume(other, &ids[0]);
        heard.assert_refused(400, "Last-Event-ID");
        for id in std::mem::replace(&mut foreign, ids) {
            rig.resume(owner, &id).assert_refused(400, "Last-Event-ID");
        }
    }
}
