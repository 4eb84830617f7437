//! The batches of 2025-03-26.

use mcp_sansio::model::Revision;
use mcp_sansio::server::{Call, ExchangeId, SessionId};
use serde_json::json;

use crate::rig::{PRIMED, Rig, cancellation, request, tool_call};

fn two_calls(rig: &mut Rig) -> (SessionId, ExchangeId, [Call; 2]) {
    let session = rig.initialize(Revision::V2025_03_26);
    let exchange = rig.post(session, json!([tool_call(1), tool_call(2)]));
    (session, exchange, [(); 2].map(|()| rig.next_call()))
}

#[test]
fn a_quiet_batch_gets_one_array_without_the_cancelled() {
    let mut rig = Rig::new(|limits| limits.max_session_calls = 2);
    let session = rig.initialize(Revision::V2025_03_26);
    let ping = request(4, "ping", json!({}));
    let batch = json!([
        tool_call(1),
        tool_call(2),
        tool_call(3),
        ping,
        cancellation(1)
    ]);
    let exchange = rig.post(session, batch);
    let [_, second] = [(); 2].map(|()| rig.next_call());
    assert_eq!(rig.hear(exchange).status, None);
    rig.finish(&second, 0);
    let answers = rig.hear(exchange).messages.remove(0);
    let answers = answers.as_array().unwrap().iter();
    let outcomes: Vec<_> = answers
        .map(|it| json!([it["id"], it["result"].is_object()]))
        .collect();
    assert_eq!(json!(outcomes), json!([[3, false], [4, true], [2, true]]));
    rig.assert_drains();
}

#[test]
fn a_batch_without_requests_gets_202_and_only_in_its_revision() {
    for (revision, status) in [(Revision::V2025_03_26, 202), (PRIMED, 400)] {
        let mut rig = Rig::new(|_| {});
        let session = rig.initialize(revision);
        let heard = rig.tell(session, json!([cancellation(1)]));
        assert_eq!(heard.status, Some(status));
        rig.assert_drains();
    }
}

#[test]
fn early_answers_lead_the_stream_and_outlast_its_frames() {
    let mut rig = Rig::new(|_| {});
    let (session, exchange, [first, second]) = two_calls(&mut rig);
    rig.progress(&second, 1).unwrap();
    rig.finish(&first, 0);
    rig.progress(&second, 2).unwrap();
    let heard = rig.hear(exchange);
    assert_eq!(heard.words(), ["1", "result", "2"]);
    rig.cut(exchange);
    rig.wait(rig.limits().replay_timeout);
    rig.finish(&second, 0);
    let rest = rig.resume(session, &heard.ids[0]);
    assert_eq!(rest.words(), ["message", "result", "result"]);
}

#[test]
fn answers_that_wait_for_the_rest_of_their_batch_count_against_the_budget() {
    for is_streamed in [false, true] {
        let mut rig = Rig::new(|limits| limits.max_unsent_bytes = 10_000);
        let (session, exchange, [first, second]) = two_calls(&mut rig);
        if is_streamed {
            rig.progress(&first, 1).unwrap();
        }
        rig.finish(&first, 10_000);
        rig.hear(exchange);
        let heard = rig.tell(session, tool_call(3));
        heard.assert_refused(503, "max_unsent_bytes");

        rig.cut(exchange);
        let (exchange, third) = rig.call(session, 3);
        [second, third].iter().for_each(|call| rig.finish(call, 0));
        assert_eq!(rig.hear(exchange).words(), ["result"]);
        rig.assert_drains();
    }
}
