use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::client::Client;
use crate::cluster::{A, B, C, Cluster, config};

fn seal(cluster: &mut Cluster, node: usize) -> Value {
    seal_for(&Client::default(), cluster, node)
}

fn open(cluster: &mut Cluster, node: usize, state: &Value) -> Result<(), u16> {
    open_for(&Client::default(), cluster, node, state)
}

pub(crate) fn seal_for(client: &Client, cluster: &mut Cluster, node: usize) -> Value {
    let mut reading = client.stateless(cluster, node, "tools/call", json!({ "name": "work" }));
    let call = cluster.dispatched(node);
    let reply = call.reply_input_required(BTreeMap::new(), b"state".into());
    cluster.on(node, &call, |it, now| it.finish(now, reply));
    reading.take(cluster)[0]["result"]["requestState"].clone()
}

/// `Err` is the status.
pub(crate) fn open_for(
    client: &Client,
    cluster: &mut Cluster,
    node: usize,
    state: &Value,
) -> Result<(), u16> {
    let params = json!({ "name": "work", "requestState": state });
    if let Some(status) = client.stateless(cluster, node, "tools/call", params).status {
        return Err(status);
    }
    assert_eq!(cluster.dispatched(node).saved_state(), Some(&b"state"[..]));
    Ok(())
}

fn stored_keys(cluster: &Cluster) -> Vec<String> {
    let fields = cluster.store.records["keys"].fields.keys();
    fields
        .filter(|it| it.starts_with("key:"))
        .cloned()
        .collect()
}

#[test]
fn state_opens_on_every_replica_with_or_without_the_store() {
    let cluster = &mut Cluster::new();
    for (is_up, refusal) in [(true, 400), (false, 503)] {
        cluster.link_all(is_up);
        let (state, before) = (seal(cluster, C), cluster.store.commands);
        assert_eq!(
            [A, B, C].map(|node| open(cluster, node, &state)),
            [Ok(()); 3]
        );
        assert_eq!(cluster.store.commands, before);
        assert_eq!(open(cluster, A, &json!("forged")), Err(refusal));
    }
}

#[test]
fn a_rotation_breaks_no_call_and_retires_the_old_key() {
    let cluster = &mut Cluster::new();
    let (old, first) = (seal(cluster, A), stored_keys(cluster));
    cluster.nodes[C].is_deaf = true;
    cluster.nodes[B].shards[0].rotate_sealing_key(cluster.now);
    cluster.pass(Duration::from_secs(6));
    let new = seal(cluster, A);
    assert_eq!(
        [open(cluster, C, &old), open(cluster, C, &new)],
        [Ok(()); 2]
    );
    assert_eq!(stored_keys(cluster).len(), 2);

    let second = stored_keys(cluster).pop();
    cluster.pass(Duration::from_hours(25));
    let state = seal(cluster, B);
    assert_eq!(open(cluster, A, &state), Ok(()));
    let keys = stored_keys(cluster);
    assert!(keys.len() == 2 && !keys.contains(&first[0]) && keys.first() == second.as_ref());
}

#[test]
fn keys_survive_a_store_that_comes_back_empty() {
    let cluster = &mut Cluster::new();
    let before = stored_keys(cluster);
    cluster.link_all(false);
    cluster.store.records.clear();
    cluster.link_all(true);
    assert_eq!(stored_keys(cluster), before);
}

#[test]
fn configured_keys_stay_out_of_the_store() {
    let cluster = &mut Cluster::with(&config().sealing_keys([[5; 32]]));
    let state = seal(cluster, A);
    assert_eq!(open(cluster, B, &state), Ok(()));
    assert_eq!(cluster.store.commands, 0);
}

#[test]
fn a_new_replica_waits_for_the_keys_before_it_seals() {
    let cluster = &mut Cluster::unlinked(&config());
    cluster.link(A, true);
    cluster.tell_of_link(B, true);
    cluster.nodes[B].awaits_outcomes = true;
    Client::default().stateless(cluster, B, "tools/call", json!({ "name": "work" }));
    assert!(cluster.nodes[B].dispatched.is_empty());
    cluster.nodes[B].awaits_outcomes = false;
    cluster.settle();
    assert_eq!(cluster.nodes[B].dispatched.len(), 1);
}

#[test]
fn a_key_from_an_outage_gets_503_until_it_is_shared() {
    let cluster = &mut Cluster::unlinked(&config());
    cluster.link_all(false);
    let state = seal(cluster, B);
    cluster.link(A, true);
    assert_eq!(open(cluster, A, &state), Err(503));
    cluster.link(B, true);
    assert_eq!(open(cluster, A, &state), Ok(()));
}

#[test]
fn a_key_from_an_outage_opens_on_each_shard_of_its_replica() {
    let cluster = &mut Cluster::unlinked(&config());
    cluster.link_all(false);
    let first = seal(cluster, C);
    cluster.nodes[C].home = 1;
    assert_eq!(open(cluster, C, &first), Ok(()));
    seal(cluster, C);
    assert_eq!(open(cluster, C, &first), Ok(()));
}
