//! A call's questions to its client.

use std::collections::BTreeSet;

use mcp_sansio::server::{Endpoint, SessionId};
use serde_json::{Value, json};

use crate::rig::{PRIMED, Rig, TICK, cancellation, config, tool_call};

fn answer(rig: &mut Rig, session: SessionId, question: &Value) {
    let answer = json!({ "jsonrpc": "2.0", "id": question["id"], "result": {} });
    assert_eq!(rig.tell(session, answer).status, Some(202));
}

#[test]
fn a_call_runs_again_once_its_own_session_has_answered_all() {
    let mut rig = Rig::new(|_| {});
    let [session, stranger] = [(); 2].map(|()| rig.initialize(PRIMED));
    let (exchange, first_run) = rig.call(session, 1);
    rig.ask(&first_run, &["a", "b"]);
    let questions = rig.hear(exchange).messages;
    for (session, index) in [(session, 0), (session, 0), (stranger, 1)] {
        answer(&mut rig, session, &questions[index]);
    }
    assert!(rig.seen().calls.is_empty());
    answer(&mut rig, session, &questions[1]);
    let second_run = rig.next_call();
    assert_eq!(second_run.saved_state(), Some(&b"state"[..]));
    assert_eq!(second_run.input_responses().count(), 2);

    rig.finish(&first_run, 0);
    assert!(rig.hear(exchange).messages.is_empty());
    rig.finish(&second_run, 0);
    assert_eq!(rig.hear(exchange).words(), ["result"]);
    rig.assert_drains();
}

#[test]
fn shards_never_give_two_questions_the_same_id() {
    let mut ids = BTreeSet::new();
    for shard in Endpoint::shards(config(|_| {}), [1; 32], 2) {
        let mut rig = Rig::around(shard);
        let session = rig.initialize(PRIMED);
        let (exchange, call) = rig.call(session, 1);
        rig.ask(&call, &["a", "b"]);
        let questions = rig.hear(exchange).messages;
        ids.extend(questions.iter().map(|question| question["id"].to_string()));
    }
    assert_eq!(ids.len(), 4);
}

#[test]
fn a_question_outlasts_the_frames_and_then_times_out() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let (exchange, call) = rig.call(session, 1);
    rig.ask(&call, &["a"]);
    let priming = rig.hear(exchange).ids.remove(0);
    rig.cut(exchange);
    rig.wait(rig.limits().question_timeout - TICK);
    let exchange = rig.get(session, &priming);
    assert_eq!(rig.hear(exchange).words(), ["list"]);
    rig.wait(TICK);
    let heard = rig.hear(exchange);
    assert_eq!(heard.words(), ["cancelled", "error"]);
    assert!(heard.text.contains("question_timeout"));
    rig.assert_drains();
}

#[test]
fn a_cancellation_withdraws_the_questions() {
    let mut rig = Rig::new(|_| {});
    let session = rig.initialize(PRIMED);
    let (exchange, call) = rig.call(session, 1);
    rig.ask(&call, &["a"]);
    rig.tell(session, cancellation(1));
    let heard = rig.hear(exchange);
    assert!(heard.has_ended && heard.words() == ["list", "cancelled"]);
    assert_eq!(
        heard.messages[1]["params"]["requestId"],
        heard.messages[0]["id"]
    );
    answer(&mut rig, session, &heard.messages[0]);
    assert!(rig.seen().calls.is_empty());
    rig.assert_drains();
}

#[test]
fn a_client_that_reads_no_stream_cannot_be_asked() {
    let mut rig = Rig::new(|_| {});
    rig.accept = "application/json";
    let session = rig.initialize(PRIMED);
    let (exchange, call) = rig.call(session, 1);
    rig.ask(&call, &["a"]);
    rig.hear(exchange).assert_refused(200, "Accept");
}

#[test]
fn sealed_state_keeps_nothing_in_memory_and_expires() {
    let mut rig = Rig::new(|_| {});
    let exchange = rig.post_stateless(tool_call(1));
    let call = rig.next_call();
    rig.ask(&call, &["a"]);
    let mut retry = tool_call(2);
    retry["params"]["requestState"] =
        rig.hear(exchange).messages[0]["result"]["requestState"].take();
    assert!(rig.endpoint.is_empty());

    rig.wait(rig.limits().question_timeout - TICK);
    rig.post_stateless(retry.clone());
    assert_eq!(rig.next_call().saved_state(), Some(&b"state"[..]));
    rig.wait(TICK);
    let exchange = rig.post_stateless(retry);
    rig.hear(exchange).assert_refused(400, "question_timeout");
}
