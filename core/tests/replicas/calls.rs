use std::time::Duration;

use mcp_sansio::model::{LogLevel, LogMessage};
use mcp_sansio::server::{Call, Limits, Notification, SendError};
use serde_json::{Value, json};

use crate::client::{Client, Reading};
use crate::cluster::{A, B, C, Cluster};

/// Has a call on A ask for the client's roots, and gives the client's answer.
pub(crate) fn ask(cluster: &mut Cluster, client: &Client) -> Value {
    let mut reading = client.call(cluster, A);
    let call = cluster.dispatched(A);
    ask_for_roots(cluster, A, &call);
    answer_to(&reading.take(cluster)[0])
}

pub(crate) fn ask_for_roots(cluster: &mut Cluster, node: usize, call: &Call) {
    let questions = serde_json::from_value(json!({ "roots": { "method": "roots/list" } })).unwrap();
    cluster.on(node, call, |it, now| {
        it.finish(now, call.reply_input_required(questions, Vec::new()))
    });
}

pub(crate) fn answer_to(question: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "roots": [] } })
}

pub(crate) fn cancellation() -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 7 } })
}

/// A call on A whose client has come back for it at B.
fn resumed_call(cluster: &mut Cluster) -> (Client, Call, Reading) {
    let client = Client::start(cluster, C);
    let mut first = client.call(cluster, A);
    let call = cluster.dispatched(A);
    cluster.pass(Duration::from_secs(2));
    first.take(cluster);
    let last_event = first.hang_up(cluster);
    let second = client.get(cluster, B, &last_event);
    assert_eq!(second.status, Some(200));
    (client, call, second)
}

pub(crate) fn say(cluster: &mut Cluster, call: &Call, text: &str) -> Result<(), SendError> {
    let message = Notification::Log(LogMessage::new(LogLevel::Error, text));
    cluster.on(A, call, |it, _| it.notify(call.id(), &message))
}

pub(crate) fn texts(messages: &[Value]) -> Vec<&str> {
    messages
        .iter()
        .map(|it| it["params"]["data"].as_str().unwrap().trim())
        .collect()
}

fn assert_ends_in_error(cluster: &mut Cluster, mut reading: Reading) {
    let last = reading.take(cluster).pop().expect("an answer");
    assert_eq!(
        (&last["id"], &last["error"]["code"]),
        (&json!(7), &json!(-32603))
    );
    assert!(reading.is_over && reading.status == Some(200));
}

#[test]
fn an_answer_reaches_the_replica_that_asked() {
    let cluster = &mut Cluster::new();
    let client = Client::start(cluster, C);
    let answer = ask(cluster, &client);
    Client::start(cluster, B).post(cluster, B, &answer);
    assert!(
        cluster.nodes[A].dispatched.is_empty(),
        "another session cannot answer"
    );

    assert_eq!(client.post(cluster, B, &answer).status, Some(202));
    let call = cluster.dispatched(A);
    assert_eq!(
        call.input_responses().next().unwrap().1,
        Ok(r#"{"roots":[]}"#)
    );
}

#[test]
fn an_answer_reaches_a_replica_that_is_shutting_down() {
    let cluster = &mut Cluster::new();
    let client = Client::start(cluster, C);
    let answer = ask(cluster, &client);
    cluster.shut_down(A);
    client.post(cluster, B, &answer);
    assert_eq!(cluster.dispatched(A).input_responses().count(), 1);
}

#[test]
fn large_answers_cross_the_store_one_at_a_time() {
    let cluster = &mut Cluster::new();
    let client = Client::start(cluster, C);
    let [first, second, small] = [5 << 20, 5 << 20, 0].map(|len| {
        let mut answer = ask(cluster, &client);
        answer["result"]["padding"] = "x".repeat(len).into();
        answer
    });
    client.ping(cluster, B);
    cluster.nodes[A].is_deaf = true;
    assert_eq!(client.post(cluster, B, &first).status, None);
    assert_eq!(client.post(cluster, B, &second).status, Some(503));
    assert_eq!(client.post(cluster, B, &small).status, None);

    cluster.nodes[A].is_deaf = false;
    cluster.settle();
    assert_eq!(client.post(cluster, B, &second).status, Some(202));
    assert_eq!(cluster.nodes[A].dispatched.len(), 3);
}

#[test]
fn an_answer_for_a_dead_replica_is_refused() {
    let cluster = &mut Cluster::new();
    let client = Client::start(cluster, A);
    let answer = ask(cluster, &client);
    cluster.kill(A);
    let mut reading = client.post(cluster, B, &answer);
    cluster.pass(Duration::from_secs(1));
    assert!(
        reading.take(cluster)[0]["error"]["message"]
            .as_str()
            .unwrap()
            .contains("has stopped")
    );
    assert_eq!(reading.status, Some(400));
}

#[test]
fn a_cancellation_reaches_the_replica_that_runs_the_call() {
    let cluster = &mut Cluster::new();
    let client = Client::start(cluster, C);
    let mut reading = client.call(cluster, A);
    let call = cluster.dispatched(A);
    assert_eq!(client.post(cluster, B, &cancellation()).status, Some(202));
    assert_eq!(cluster.nodes[A].cancelled, [call.id()]);
    assert!(reading.take(cluster).is_empty() && reading.is_over);
}

#[test]
fn a_huge_cancellation_does_not_reach_the_store() {
    let cluster = &mut Cluster::new();
    let client = Client::start(cluster, A);
    let (mut huge, before) = (cancellation(), cluster.store.commands);
    huge["params"]["requestId"] = "x".repeat(1 << 16).into();
    assert_eq!(client.post(cluster, A, &huge).status, Some(413));
    assert_eq!(cluster.store.commands, before);
}

#[test]
fn a_relay_keeps_order_and_holds_back_its_handler() {
    let cluster = &mut Cluster::new();
    let (_, call, mut reading) = resumed_call(cluster);
    let (mut sent, mut heard) = (0, Vec::new());
    for _ in 0..5 {
        let before = sent;
        while say(cluster, &call, &format!("{sent:1000}")).is_ok() {
            sent += 1;
            assert!((sent - before) * 1000 < 3 * Limits::default().stream_window);
        }
        // A slow reader is no dead replica.
        cluster.pass(Duration::from_secs(30));
        heard.extend(reading.take(cluster));
    }
    assert_eq!(
        texts(&heard),
        Vec::from_iter((0..sent).map(|it| it.to_string()))
    );

    let result = json!({ "large": "x".repeat(1 << 20) });
    cluster.on(A, &call, |it, now| it.finish(now, call.reply(&result)));
    assert!(reading.take(cluster)[0]["result"] == result && reading.is_over);
    let stats = cluster.nodes[B].shards.iter().map(|it| it.stats());
    assert!(
        stats
            .into_iter()
            .all(|it| it.stalled_bytes == 0 && it.exchanges == 0)
    );
}

#[test]
fn a_relay_mends_lost_pieces_and_broken_links() {
    let cluster = &mut Cluster::new();
    let (_, call, mut reading) = resumed_call(cluster);
    say(cluster, &call, "1").unwrap();
    cluster.nodes[B].is_deaf = true;
    say(cluster, &call, "2").unwrap();
    cluster
        .store
        .inboxes
        .values_mut()
        .for_each(|inbox| inbox.clear());
    cluster.nodes[B].is_deaf = false;
    say(cluster, &call, "3").unwrap();
    for (node, text) in [(A, "4"), (B, "5")] {
        cluster.link(node, false);
        say(cluster, &call, text).unwrap();
        cluster.link(node, true);
        cluster.pass(Duration::from_secs(2));
    }
    assert_eq!(texts(&reading.take(cluster)), ["1", "2", "3", "4", "5"]);
}

#[test]
fn a_later_resume_takes_the_stream_from_a_relay() {
    let cluster = &mut Cluster::new();
    let (client, call, mut second) = resumed_call(cluster);
    say(cluster, &call, "1").unwrap();
    second.take(cluster);
    let mut third = client.get(cluster, C, &second.last_event);
    cluster.pass(Duration::from_secs(3));
    say(cluster, &call, "2").unwrap();
    assert!(second.take(cluster).is_empty() && second.is_over);
    assert_eq!(texts(&third.take(cluster)), ["2"]);

    let last_event = third.hang_up(cluster);
    assert_eq!(cluster.nodes[A].shards[0].stats().exchanges, 0);
    assert_eq!(
        Client::start(cluster, A)
            .get(cluster, B, &last_event)
            .status,
        Some(400)
    );
}

#[test]
fn a_call_on_a_dead_replica_ends_in_an_error_with_its_id() {
    let cluster = &mut Cluster::new();
    let (client, call, mut during) = resumed_call(cluster);
    say(cluster, &call, "1").unwrap();
    during.take(cluster);
    cluster.kill(A);
    let after = client.get(cluster, C, &during.last_event);
    cluster.pass(Duration::from_secs(2));
    assert_ends_in_error(cluster, during);
    assert_ends_in_error(cluster, after);
    assert_eq!(client.ping(cluster, B), Some(200));
}

#[test]
fn so_does_one_on_a_silent_replica() {
    let cluster = &mut Cluster::new();
    let (_, _, reading) = resumed_call(cluster);
    cluster.nodes[A].is_deaf = true;
    cluster.pass(Duration::from_secs(11));
    assert_ends_in_error(cluster, reading);
}

#[test]
fn an_answer_waits_only_for_the_replica_that_asked() {
    let cluster = &mut Cluster::new();
    let client = Client::start(cluster, C);
    let answer = ask(cluster, &client);
    cluster.store.onlookers = 1;
    assert_eq!(client.post(cluster, B, &answer).status, Some(202));
}

#[test]
fn a_relay_ends_with_its_shutdown_timeout_and_is_resumed_elsewhere() {
    let cluster = &mut Cluster::new();
    let (client, call, mut reading) = resumed_call(cluster);
    cluster.shut_down(B);
    cluster.pass(Limits::default().shutdown_timeout - Duration::from_secs(1));
    say(cluster, &call, "1").unwrap();
    cluster.pass(Duration::from_millis(1500));
    assert_eq!(texts(&reading.take(cluster)), ["1"]);
    cluster.pass(Duration::from_millis(500));
    assert!(reading.is_over && cluster.nodes[B].shards.iter().all(|it| it.is_empty()));

    say(cluster, &call, "2").unwrap();
    let mut rest = client.get(cluster, C, &reading.last_event);
    assert_eq!(texts(&rest.take(cluster)), ["2"]);
}

#[test]
fn a_question_that_is_cut_off_by_a_shutdown_is_reported() {
    let cluster = &mut Cluster::new();
    let client = Client::start(cluster, C);
    let mut reading = client.call(cluster, A);
    let call = cluster.dispatched(A);
    ask_for_roots(cluster, A, &call);
    reading.take(cluster);
    reading.hang_up(cluster);
    cluster.shut_down(A);
    cluster.settle();
    assert_eq!(cluster.nodes[A].missed, 1);
}
