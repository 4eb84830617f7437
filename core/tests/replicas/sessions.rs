use std::time::Duration;

use mcp_sansio::model::{LogLevel, LogMessage};
use mcp_sansio::server::{Limits, Notification, SessionEnd};
use serde_json::json;

use crate::client::{Client, request};
use crate::cluster::{A, B, C, Cluster, config};

/// A session of which every replica has a copy.
pub(crate) fn shared_session(cluster: &mut Cluster) -> Client {
    let client = Client::start(cluster, A);
    assert_eq!(
        [client.ping(cluster, B), client.ping(cluster, C)],
        [Some(200); 2]
    );
    client
}

fn session_fields(cluster: &Cluster) -> Vec<&str> {
    let mut records = cluster.store.records.iter();
    let (_, record) = records
        .find(|(name, _)| name.starts_with("session:"))
        .unwrap();
    record.fields.keys().map(String::as_str).collect()
}

#[test]
fn any_replica_serves_a_session_and_asks_the_store_once() {
    let cluster = &mut Cluster::new();
    let client = Client::start(cluster, C);
    let before = cluster.store.commands;
    for _ in 0..10 {
        client.call(cluster, B);
        assert_eq!(cluster.dispatched(B).client_info().unwrap().name, "tester");
    }
    assert_eq!(cluster.store.commands, before + 1);
}

#[test]
fn the_store_never_learns_a_session_id() {
    let cluster = &mut Cluster::new();
    let client = shared_session(cluster);
    client.subscribe(cluster, B, "a:");
    client.get(cluster, C, "");
    let stored = format!(
        "{:?}{}",
        cluster.store.records,
        cluster.store.transcript.concat()
    );
    let id = client.session.unwrap();
    assert!(stored.contains("uri:a:"));
    assert!(
        !stored.contains(&id[2..])
            && !stored.contains(&u128::from_str_radix(&id, 16).unwrap().to_string())
    );
}

#[test]
fn delete_is_answered_once_every_copy_is_gone() {
    let cluster = &mut Cluster::new();
    let client = shared_session(cluster);
    client.call(cluster, A);
    cluster.nodes[A].is_deaf = true;
    let mut delete = client.delete(cluster, B);
    assert_eq!(delete.status, None);
    cluster.nodes[A].is_deaf = false;
    delete.take(cluster);
    assert_eq!(delete.status, Some(200));
    assert_eq!(cluster.nodes[A].cancelled.len(), 1);
    for node in [A, B, C] {
        assert_eq!(client.ping(cluster, node), Some(404));
        assert_eq!(cluster.nodes[node].ends, [SessionEnd::Deleted]);
    }
}

#[test]
fn a_silent_holder_only_delays_an_edit() {
    let cluster = &mut Cluster::new();
    let client = shared_session(cluster);
    cluster.nodes[A].is_deaf = true;
    let mut subscribe = client.subscribe(cluster, B, "a:");
    cluster.pass(Duration::from_millis(1500));
    assert_eq!(subscribe.take(cluster)[0]["result"], json!({}));
}

#[test]
fn the_log_level_reaches_a_call_elsewhere() {
    let cluster = &mut Cluster::new();
    let client = shared_session(cluster);
    let mut reading = client.call(cluster, A);
    let call = cluster.dispatched(A);
    client.post(
        cluster,
        B,
        &request(3, "logging/setLevel", json!({ "level": "error" })),
    );
    for level in [LogLevel::Warning, LogLevel::Error] {
        let message = Notification::Log(LogMessage::new(level, "text"));
        cluster
            .on(A, &call, |it, _| it.notify(call.id(), &message))
            .unwrap();
    }
    let heard = reading.take(cluster);
    assert_eq!(
        (heard.len(), &heard[0]["params"]["level"]),
        (1, &json!("error"))
    );
}

#[test]
fn edits_from_two_replicas_and_from_a_batch_all_count() {
    let cluster = &mut Cluster::new();
    let client = Client::default()
        .initialize(cluster, A, "2025-03-26")
        .unwrap();
    client.ping(cluster, B);
    cluster
        .nodes
        .iter_mut()
        .for_each(|node| node.is_deaf = true);
    client.subscribe(cluster, A, "a:");
    let batch = json!([
        request(1, "resources/subscribe", json!({ "uri": "b:" })),
        request(2, "logging/setLevel", json!({ "level": "loud" })),
        request(3, "resources/subscribe", json!({ "uri": "c:" })),
    ]);
    let mut batch = client.post(cluster, B, &batch);
    cluster
        .nodes
        .iter_mut()
        .for_each(|node| node.is_deaf = false);
    let answers = batch.take(cluster).remove(0);
    let failed = answers
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it.get("error").is_some());
    assert_eq!(Vec::from_iter(failed), [false, true, false]);
    assert!(session_fields(cluster).ends_with(&["uri:a:", "uri:b:", "uri:c:"]));
}

#[test]
fn a_session_lives_while_it_is_used_anywhere_and_then_expires_everywhere() {
    let cluster = &mut Cluster::new();
    let client = shared_session(cluster);
    for _ in 0..4 {
        cluster.pass(Duration::from_hours(23));
        assert_eq!(client.ping(cluster, B), Some(200));
    }
    let stream = client.get(cluster, C, "");
    cluster.pass(Duration::from_hours(50));
    stream.hang_up(cluster);
    cluster.pass(Duration::from_hours(24));
    assert!(cluster.nodes.iter().all(|node| node.ends.is_empty()));

    cluster.pass(Duration::from_mins(25));
    for node in [A, B, C] {
        assert_eq!(cluster.nodes[node].ends, [SessionEnd::TimedOut]);
        assert!(cluster.nodes[node].shards.iter().all(|it| it.is_empty()));
        assert_eq!(client.ping(cluster, node), Some(404));
    }
}

#[test]
fn eviction_and_shutdown_drop_only_a_copy() {
    let mut limits = Limits::default();
    limits.max_sessions = 1;
    let cluster = &mut Cluster::with(&config().limits(limits));
    let clients = [Client::start(cluster, B), Client::start(cluster, C)];
    for client in clients.iter().cycle().take(4) {
        assert_eq!(client.ping(cluster, A), Some(200));
    }
    assert_eq!(cluster.nodes[A].ends, [SessionEnd::Evicted; 3]);

    cluster.shut_down(B);
    assert_eq!(clients[0].ping(cluster, B), Some(503));
    cluster.pass(Duration::from_secs(1));
    assert!(cluster.nodes[B].shards.iter().all(|it| it.is_empty()));
    assert_eq!(clients[0].ping(cluster, A), Some(200));
}

#[test]
fn a_result_that_goes_with_an_evicted_copy_is_reported() {
    let mut limits = Limits::default();
    limits.max_sessions = 1;
    let cluster = &mut Cluster::with(&config().limits(limits));
    let clients = [Client::start(cluster, B), Client::start(cluster, C)];
    let mut reading = clients[0].call(cluster, A);
    let call = cluster.dispatched(A);
    cluster.pass(Duration::from_secs(2));
    reading.take(cluster);
    reading.hang_up(cluster);
    cluster.on(A, &call, |it, now| it.finish(now, call.reply(&json!({}))));
    clients[1].ping(cluster, A);
    assert_eq!(cluster.nodes[A].missed, 1);
}

#[test]
fn without_the_store_what_needs_it_gets_503() {
    let cluster = &mut Cluster::new();
    let client = Client::start(cluster, A);
    cluster.link_all(false);
    assert_eq!(client.ping(cluster, A), Some(200));
    assert_eq!(client.ping(cluster, B), Some(503));
    assert_eq!(client.subscribe(cluster, A, "a:").status, Some(503));
    assert_eq!(client.delete(cluster, A).status, Some(503));
    assert_eq!(
        Client::default().initialize(cluster, A, "2025-11-25").err(),
        Some(503)
    );
    cluster.link_all(true);
    assert_eq!(client.ping(cluster, B), Some(200));
    assert!(!session_fields(cluster).contains(&"uri:a:"));
}

#[test]
fn a_store_that_stops_answering_means_503() {
    let cluster = &mut Cluster::new();
    let client = Client::start(cluster, A);
    cluster.store.inboxes.clear();
    let mut reading = client.call(cluster, B);
    cluster.pass(Duration::from_secs(4));
    reading.take(cluster);
    assert_eq!(reading.status, Some(503));
}

#[test]
fn a_store_that_comes_back_empty_is_filled_from_the_copies() {
    let cluster = &mut Cluster::new();
    let client = Client::start(cluster, A);
    client.subscribe(cluster, A, "a:");
    cluster.link_all(false);
    cluster.store.records.clear();
    cluster.link(B, true);
    assert_eq!(client.ping(cluster, B), Some(503));
    cluster.link(A, true);
    assert_eq!(client.ping(cluster, B), Some(200));
    assert!(session_fields(cluster).contains(&"uri:a:"));

    // So is one that loses its records without a word.
    cluster.store.records.clear();
    assert_eq!(client.subscribe(cluster, B, "b:").status, Some(200));
    assert!(session_fields(cluster).ends_with(&["uri:a:", "uri:b:"]));
}

#[test]
fn a_replica_that_missed_a_delete_does_not_undo_it() {
    for absence in [Duration::from_secs(1), Duration::from_hours(1)] {
        let cluster = &mut Cluster::new();
        let client = shared_session(cluster);
        cluster.link(A, false);
        client.delete(cluster, B);
        cluster.pass(absence);
        cluster.link(A, true);
        cluster.pass(Duration::from_secs(7));
        assert_eq!(
            [client.ping(cluster, A), client.ping(cluster, C)],
            [Some(404); 2]
        );
    }
}
