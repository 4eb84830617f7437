//! Tokens and replicas together: what one user makes is theirs on every replica, and nobody else's.

use std::time::Duration;

use mcp_sansio::model::Change;

use crate::calls::{ask, cancellation, say, texts};
use crate::client::Client;
use crate::cluster::{A, B, C, Cluster, config};
use crate::keys::{open_for, seal_for};

/// Ann with a session from C, and Bob, who has a valid token and her session's id.
fn ann_and_bob() -> (Cluster, Client, Client) {
    let mut cluster = Cluster::with(&config().require_scopes("use"));
    let ann = Client {
        user: Some("ann"),
        ..Client::default()
    };
    let ann = ann.initialize(&mut cluster, C, "2025-11-25").unwrap();
    let bob = Client {
        user: Some("bob"),
        ..ann.clone()
    };
    (cluster, ann, bob)
}

#[test]
fn only_the_owner_uses_and_deletes_a_session() {
    let (cluster, ann, bob) = &mut ann_and_bob();
    for node in [A, B, C] {
        // The first of these brings the session to the replica.
        let statuses = [
            bob.delete(cluster, node).status,
            bob.call(cluster, node).status,
            bob.subscribe(cluster, node, "a:").status,
            bob.get(cluster, node, "").status,
        ];
        assert_eq!(statuses, [Some(404); 4]);
        assert!(cluster.nodes[node].dispatched.is_empty());
        ann.call(cluster, node);
        assert_eq!(cluster.dispatched(node).principal().unwrap().subject, "ann");
    }
    assert_eq!(ann.delete(cluster, A).status, Some(200));
    assert_eq!(ann.ping(cluster, B), Some(404));
}

#[test]
fn a_session_that_is_written_back_keeps_its_owner() {
    let (cluster, ann, bob) = &mut ann_and_bob();
    cluster.link_all(false);
    cluster.store.records.clear();
    assert_eq!(bob.ping(cluster, C), Some(404));
    cluster.link_all(true);
    assert_eq!(bob.ping(cluster, A), Some(404));
    assert_eq!(ann.ping(cluster, A), Some(200));
}

#[test]
fn only_the_owner_answers_and_cancels() {
    let (cluster, ann, bob) = &mut ann_and_bob();
    let bobs_own = bob.clone().initialize(cluster, A, "2025-11-25").unwrap();
    let answer = ask(cluster, ann);
    for node in [A, B] {
        assert_eq!(bob.post(cluster, node, &answer).status, Some(404));
        bobs_own.post(cluster, node, &answer);
    }
    assert!(cluster.nodes[A].dispatched.is_empty());
    assert_eq!(ann.post(cluster, B, &answer).status, Some(202));
    let call = cluster.dispatched(A);
    assert_eq!(call.principal().unwrap().subject, "ann");

    assert_eq!(bob.post(cluster, B, &cancellation()).status, Some(404));
    bobs_own.post(cluster, B, &cancellation());
    assert_eq!(cluster.nodes[A].cancelled, []);
    ann.post(cluster, B, &cancellation());
    assert_eq!(cluster.nodes[A].cancelled, [call.id()]);
}

#[test]
fn only_the_owner_resumes() {
    let (cluster, ann, bob) = &mut ann_and_bob();
    let bobs_own = bob.clone().initialize(cluster, A, "2025-11-25").unwrap();
    let mut first = ann.call(cluster, A);
    let call = cluster.dispatched(A);
    say(cluster, &call, "1").unwrap();
    first.take(cluster);
    let last_event = first.hang_up(cluster);
    say(cluster, &call, "2").unwrap();
    for node in [A, B] {
        assert_eq!(bob.get(cluster, node, &last_event).status, Some(404));
        assert_eq!(bobs_own.get(cluster, node, &last_event).status, Some(400));
    }
    assert_eq!(
        texts(&ann.get(cluster, B, &last_event).take(cluster)),
        ["2"]
    );
}

#[test]
fn a_relayed_stream_ends_with_its_token_and_goes_on_with_the_next() {
    let (cluster, ann, _) = &mut ann_and_bob();
    ann.subscribe(cluster, A, "a:");
    let last_event = ann.get(cluster, A, "").hang_up(cluster);
    ann.expires_at = Some(cluster.now + Duration::from_secs(60));
    let mut relayed = ann.get(cluster, B, &last_event);
    cluster.pass(Duration::from_secs(59));
    assert!(relayed.take(cluster).is_empty() && !relayed.is_over);
    cluster.pass(Duration::from_secs(2));
    cluster.publish(C, &Change::Resource("a:".into()));
    assert!(relayed.take(cluster).is_empty() && relayed.is_over);

    ann.expires_at = None;
    assert_eq!(ann.get(cluster, C, &last_event).changes(cluster), ["a:"]);
}

#[test]
fn sealed_state_opens_only_for_its_user() {
    let (cluster, ann, bob) = &mut ann_and_bob();
    (ann.session, bob.session) = (None, None);
    let state = seal_for(ann, cluster, A);
    for node in [A, B, C] {
        assert_eq!(open_for(bob, cluster, node, &state), Err(400));
        assert_eq!(open_for(ann, cluster, node, &state), Ok(()));
    }
}
