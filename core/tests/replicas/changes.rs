use std::time::Duration;

use mcp_sansio::model::{Change, LogLevel, LogMessage};
use mcp_sansio::server::Notification;
use serde_json::json;

use crate::client::{Client, Reading};
use crate::cluster::{A, B, C, Cluster};
use crate::sessions::shared_session;

const TOOLS: &str = "notifications/tools/list_changed";
const NOTHING: [&str; 0] = [];

fn touch(cluster: &mut Cluster, node: usize, uri: &str) {
    cluster.publish(node, &Change::Resource(uri.into()));
}

/// A session that is subscribed to `a:` and `b:`.
fn subscriber(cluster: &mut Cluster) -> Client {
    let client = shared_session(cluster);
    client.subscribe(cluster, B, "a:");
    client.subscribe(cluster, C, "b:");
    client
}

fn listen(cluster: &mut Cluster, node: usize) -> Reading {
    let filter = json!({ "notifications": { "resourceSubscriptions": ["a:", "b:"] } });
    let mut reading = Client::default().stateless(cluster, node, "subscriptions/listen", filter);
    assert_eq!(reading.take(cluster).len(), 1);
    reading
}

#[test]
fn a_change_reaches_both_eras_once_from_any_replica() {
    let cluster = &mut Cluster::new();
    let mut readings = [subscriber(cluster).get(cluster, B, ""), listen(cluster, C)];
    for node in [A, B, C] {
        touch(cluster, node, "a:");
        touch(cluster, node, "other:");
        for reading in &mut readings {
            assert_eq!(reading.changes(cluster), ["a:"]);
        }
    }
}

#[test]
fn changes_wait_for_a_stream_wherever_it_opens() {
    let cluster = &mut Cluster::new();
    let client = subscriber(cluster);
    for (node, uri) in [(B, "a:"), (C, "b:"), (A, "a:"), (B, "b:")] {
        touch(cluster, C, uri);
        let mut stream = client.get(cluster, node, "");
        assert_eq!(stream.changes(cluster), [uri]);
        stream.hang_up(cluster);
    }
    cluster.publish(A, &Change::Tools);
    assert_eq!(client.get(cluster, C, "").changes(cluster), [TOOLS]);
}

#[test]
fn a_change_during_a_move_is_not_lost() {
    let cluster = &mut Cluster::new();
    let client = subscriber(cluster);
    cluster.nodes[A].is_deaf = true;
    touch(cluster, C, "a:");
    let mut stream = client.get(cluster, B, "");
    touch(cluster, C, "b:");
    cluster.nodes[A].is_deaf = false;
    assert_eq!(stream.changes(cluster), ["a:", "b:"]);
}

#[test]
fn of_two_streams_the_newer_carries_changes_until_it_closes() {
    let cluster = &mut Cluster::new();
    let client = subscriber(cluster);
    let (mut older, mut newer) = (client.get(cluster, B, ""), client.get(cluster, C, ""));
    cluster.pass(Duration::from_secs(10));
    touch(cluster, A, "a:");
    assert_eq!(older.changes(cluster), NOTHING);
    assert_eq!(newer.changes(cluster), ["a:"]);

    newer.hang_up(cluster);
    touch(cluster, A, "b:");
    cluster.pass(Duration::from_secs(3));
    assert_eq!(older.changes(cluster), ["b:"]);
}

#[test]
fn a_get_stream_is_resumed_elsewhere_and_outlives_its_replica() {
    let cluster = &mut Cluster::new();
    let client = subscriber(cluster);
    let mut first = client.get(cluster, A, "");
    let primed = first.last_event.clone();
    touch(cluster, C, "a:");
    assert_eq!(first.changes(cluster), ["a:"]);
    let mut second = client.get(cluster, B, &primed);
    touch(cluster, C, "b:");
    assert_eq!(second.changes(cluster), ["a:", "b:"]);

    cluster.kill(A);
    cluster.pass(Duration::from_secs(2));
    assert!(second.take(cluster).is_empty() && second.is_over);
    let mut third = client.get(cluster, C, &second.last_event);
    cluster.pass(Duration::from_secs(1));
    assert_eq!(third.changes(cluster), [TOOLS, "a:", "b:"]);
    touch(cluster, B, "a:");
    assert_eq!(third.changes(cluster), ["a:"]);
}

#[test]
fn listeners_catch_up_after_a_broken_subscription() {
    let cluster = &mut Cluster::new();
    let (mut session, mut stateless) =
        (subscriber(cluster).get(cluster, B, ""), listen(cluster, B));
    cluster.link(B, false);
    touch(cluster, A, "a:");
    cluster.link(B, true);
    assert_eq!(session.changes(cluster), [TOOLS, "a:", "b:"]);
    assert_eq!(stateless.changes(cluster), ["a:", "b:"]);
}

#[test]
fn changes_of_a_replica_that_is_cut_off_go_out_when_it_is_back() {
    let cluster = &mut Cluster::new();
    let mut stream = listen(cluster, B);
    cluster.link(A, false);
    touch(cluster, A, "a:");
    cluster.link(A, true);
    assert_eq!(stream.changes(cluster), ["a:"]);

    cluster.link(A, false);
    (0..2000).for_each(|index| touch(cluster, A, &format!("{index:1000}")));
    cluster.link(A, true);
    assert_eq!(stream.changes(cluster), ["a:", "b:"]);
}

#[test]
fn a_notification_for_a_session_finds_its_stream() {
    let cluster = &mut Cluster::new();
    let client = shared_session(cluster);
    let mut stream = client.get(cluster, C, "");
    client.call(cluster, B);
    let call = cluster.dispatched(B);
    let message = Notification::Log(LogMessage::new(LogLevel::Error, "text"));
    cluster
        .on(B, &call, |it, _| {
            it.notify_session(call.session().unwrap(), &message)
        })
        .unwrap();
    assert_eq!(stream.take(cluster)[0]["params"]["data"], "text");
}

#[test]
fn a_claim_that_gave_up_on_its_marks_catches_up() {
    let cluster = &mut Cluster::new();
    let client = subscriber(cluster);
    touch(cluster, C, "a:");
    cluster.nodes[B].is_deaf = true;
    let mut stream = client.get(cluster, B, "");
    cluster.pass(Duration::from_millis(1500));
    cluster.nodes[B].is_deaf = false;
    assert_eq!(stream.changes(cluster), [TOOLS, "a:", "b:"]);
}

#[test]
fn a_relayed_get_stream_does_not_hold_up_a_shutdown() {
    let cluster = &mut Cluster::new();
    let client = subscriber(cluster);
    let primed = client.get(cluster, A, "").hang_up(cluster);
    let mut stream = client.get(cluster, B, &primed);
    cluster.shut_down(B);
    cluster.pass(Duration::from_millis(500));
    assert!(stream.take(cluster).is_empty() && stream.is_over);
    cluster.pass(Duration::from_millis(500));
    assert!(cluster.nodes[B].shards.iter().all(|it| it.is_empty()));

    touch(cluster, A, "a:");
    assert_eq!(client.get(cluster, C, "").changes(cluster), ["a:"]);
}
