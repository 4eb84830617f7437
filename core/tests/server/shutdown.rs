//! Graceful shutdown.

use mcp_sansio::server::SessionEnd;

use crate::changes::listen;
use crate::rig::{PRIMED, Rig, TICK, tool_call};

#[test]
fn streams_and_questions_end_at_once_and_running_calls_may_finish() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let (get, listening) = (rig.get(session, ""), listen(&mut rig));
    let [(asking, asker), (running, runner)] = [1, 2].map(|id| rig.call(session, id));
    rig.ask(&asker, &["a"]);
    rig.endpoint.shut_down(rig.now);

    assert!(rig.hear(get).has_ended);
    assert_eq!(rig.hear(listening).words(), ["result"]);
    assert_eq!(rig.hear(asking).words(), ["list", "cancelled", "error"]);
    let heard = rig.tell(session, tool_call(3));
    heard.assert_refused(503, "shutting down");
    rig.finish(&runner, 0);
    rig.wait(TICK);
    assert_eq!(rig.hear(running).words(), ["result"]);
    assert!(rig.endpoint.is_empty() && rig.seen().ended == [SessionEnd::Shutdown]);
}

#[test]
fn a_call_that_overruns_the_deadline_fails() {
    let mut rig = Rig::new(|_| {});
    let exchange = rig.post_stateless(tool_call(1));
    rig.endpoint.shut_down(rig.now);
    rig.wait(rig.limits().shutdown_timeout - TICK);
    assert_eq!(rig.seen().cancelled, 0);
    rig.wait(TICK);
    rig.hear(exchange).assert_refused(200, "shutdown_timeout");
    assert!(rig.seen().cancelled == 1 && rig.endpoint.is_empty());
}

#[test]
fn a_connection_is_released_only_while_its_client_could_come_back() {
    for is_shutting_down in [false, true] {
        let mut rig = Rig::new(|_| {});
        let session = rig.initialize(PRIMED);
        let (exchange, call) = rig.call(session, 1);
        if is_shutting_down {
            rig.endpoint.shut_down(rig.now);
        }
        rig.endpoint.release_connection(call.id());
        let start = rig.hear(exchange);
        assert_eq!(start.has_ended, !is_shutting_down);
        rig.finish(&call, 0);
        let rest = match start.has_ended {
            true => rig.resume(session, &start.ids[0]),
            false => rig.hear(exchange),
        };
        assert_eq!(rest.words(), ["result"]);
    }
}

#[test]
fn what_a_cut_stream_still_owed_is_reported() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let [_, (_, finished), (_, running)] = [1, 2, 3].map(|id| {
        let (exchange, call) = rig.call(session, id);
        rig.progress(&call, 1).unwrap();
        if id == 1 {
            rig.finish(&call, 0);
        }
        rig.hear(exchange);
        rig.cut(exchange);
        (exchange, call)
    });
    rig.progress(&finished, 2).unwrap();
    rig.finish(&finished, 0);
    rig.progress(&running, 2).unwrap();
    rig.endpoint.shut_down(rig.now);
    assert_eq!(rig.seen().missed, 3);
    rig.finish(&running, 0);
    assert_eq!(rig.seen().missed, 4);
}

#[test]
fn so_is_what_a_stream_owes_when_it_is_cut_during_the_shutdown() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let (exchange, call) = rig.call(session, 1);
    rig.endpoint.shut_down(rig.now);
    rig.progress(&call, 1).unwrap();
    rig.finish(&call, 0);
    rig.cut(exchange);
    assert_eq!(rig.seen().missed, 2);
}
