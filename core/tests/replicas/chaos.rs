//! Seeded runs of requests and faults in any order. Nothing may panic, hang, leak, or repeat or skip
//! a call's messages.

use std::time::Duration;

use fastrand::Rng;
use mcp_sansio::model::{Change, LogLevel, LogMessage};
use mcp_sansio::server::{Call, Limits, Notification};
use serde_json::json;

use crate::calls::{answer_to, ask_for_roots, cancellation};
use crate::client::{Client, Reading};
use crate::cluster::{Cluster, config};

const SEEDS: u64 = 150;

struct World {
    rng: Rng,
    cluster: Cluster,
    clients: Vec<Client>,
    /// Each with its node, and the number of its next message.
    calls: Vec<(usize, Call, u64)>,
    responses: Vec<Followed>,
}

struct Followed {
    client: Client,
    reading: Reading,
    is_get: bool,
    /// The number of the next message.
    expected: u64,
}

#[test]
fn faults_in_any_order_leave_nothing_behind() {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..300).for_each(|_| world.step());
        world.finish();
    }
}

impl World {
    fn new(seed: u64) -> Self {
        let mut limits = Limits::default();
        limits.max_sessions = 3;
        limits.stream_window = 600;
        limits.session_timeout = Duration::from_mins(20);
        Self {
            rng: Rng::with_seed(seed),
            cluster: Cluster::with(&config().limits(limits)),
            clients: Vec::new(),
            calls: Vec::new(),
            responses: Vec::new(),
        }
    }

    fn step(&mut self) {
        let node = self.rng.usize(..3);
        match self.rng.u8(..10) {
            0 => self.disturb(node),
            1 => self
                .cluster
                .pass(Duration::from_millis(1 << self.rng.u8(6..15))),
            2..=4 => self.request(node),
            5..=7 => self.work(),
            _ => self.follow(node),
        }
        for (node, host) in self.cluster.nodes.iter_mut().enumerate() {
            // A call that has asked has said one thing, and the runs after it go on from there.
            let first = |call: &Call| call.saved_state().map_or(0, |_| u64::MAX);
            let calls = host.dispatched.drain(..);
            self.calls
                .extend(calls.map(|call| (node, call.clone(), first(&call))));
        }
    }

    fn disturb(&mut self, node: usize) {
        let cluster = &mut self.cluster;
        match self.rng.u8(..40) {
            0..=3 => cluster.link(node, false),
            4..=7 => cluster.nodes[node].is_deaf = true,
            8..=11 => cluster.nodes[node].awaits_outcomes = true,
            12..=13 => cluster.store.records.clear(),
            14 => cluster.shut_down(node),
            _ => self.heal(node),
        }
    }

    fn heal(&mut self, node: usize) {
        let host = &mut self.cluster.nodes[node];
        (host.is_deaf, host.awaits_outcomes) = (false, false);
        if !self.cluster.store.inboxes.contains_key(&host.name) {
            self.cluster.link(node, true);
        }
    }

    fn request(&mut self, node: usize) {
        let cluster = &mut self.cluster;
        let Some(client) = self
            .rng
            .choice(&self.clients)
            .filter(|_| self.rng.u8(..15) > 0)
        else {
            if cluster
                .nodes
                .iter()
                .all(|it| !it.is_deaf && !it.awaits_outcomes)
            {
                let revision = ["2025-03-26", "2025-11-25"][self.rng.usize(..2)];
                self.clients
                    .extend(Client::default().initialize(cluster, node, revision));
            }
            return;
        };
        let choice = self.rng.u8(..30);
        let reading = match choice {
            0..=5 => client.get(cluster, node, ""),
            6 => client.delete(cluster, node),
            7..=8 => client.post(cluster, node, &cancellation()),
            9..=12 => client.subscribe(cluster, node, "a:"),
            13..=15 => return cluster.publish(node, &Change::Resource("a:".into())),
            _ => client.call(cluster, node),
        };
        self.responses.push(Followed {
            client: client.clone(),
            reading,
            is_get: choice <= 5,
            expected: 0,
        });
    }

    fn work(&mut self) {
        let Some(index) = self.rng.choice(0..self.calls.len()) else {
            return;
        };
        let (cluster, (node, call, next)) = (&mut self.cluster, &mut self.calls[index]);
        match self.rng.u8(..10) {
            0 => ask_for_roots(cluster, *node, call),
            2.. if *next < u64::MAX => {
                let text = format!("{next:width$}", width = self.rng.usize(..900));
                let message = Notification::Log(LogMessage::new(LogLevel::Error, text));
                let sent = cluster.on(*node, call, |it, _| it.notify(call.id(), &message));
                return *next += u64::from(sent.is_ok());
            }
            _ => cluster.on(*node, call, |it, now| {
                it.finish(now, call.reply(&json!({})))
            }),
        }
        self.calls.swap_remove(index);
    }

    /// Reads a response, or cuts it and resumes it at `node`.
    fn follow(&mut self, node: usize) {
        let Some(index) = self.rng.choice(0..self.responses.len()) else {
            return;
        };
        let (cluster, mut it) = (&mut self.cluster, self.responses.swap_remove(index));
        for message in it.reading.take(cluster) {
            if message["method"] == "roots/list" {
                self.responses.push(Followed {
                    client: it.client.clone(),
                    reading: it.client.post(cluster, node, &answer_to(&message)),
                    is_get: false,
                    expected: 0,
                });
            } else if message["params"]["level"] == "error" {
                let text = message["params"]["data"].as_str().unwrap();
                assert_eq!(text.trim().parse(), Ok(it.expected));
                it.expected += 1;
            } else if message["params"]["level"] == "warning" {
                // It has been told of a gap.
                return drop(it.reading.hang_up(cluster));
            }
        }
        if it.reading.is_over || self.rng.bool() {
            let last_event = it.reading.hang_up(cluster);
            if last_event.is_empty() {
                return;
            }
            it.reading = it.client.get(cluster, node, &last_event);
        }
        self.responses.push(it);
    }

    fn finish(mut self) {
        (0..3).for_each(|node| self.heal(node));
        for _ in 0..3 {
            let cluster = &mut self.cluster;
            for node in 0..3 {
                let calls = cluster.nodes[node].dispatched.drain(..);
                self.calls.extend(calls.map(|call| (node, call, 0)));
            }
            for (node, call, _) in self.calls.drain(..) {
                cluster.on(node, &call, |it, now| {
                    it.finish(now, call.reply(&json!({})))
                });
            }
            for it in &mut self.responses {
                it.reading.take(cluster);
                if it.is_get {
                    it.reading.disconnect(cluster);
                }
            }
            cluster.pass(Limits::default().question_timeout / 2 + Duration::from_secs(30));
        }
        for mut it in self.responses {
            it.reading.take(&mut self.cluster);
            assert!(it.is_get || it.reading.is_over, "a response hangs");
        }
        self.cluster.pass(Duration::from_mins(30));
        for shard in self.cluster.nodes.iter().flat_map(|node| &node.shards) {
            let stats = shard.stats();
            assert!(shard.is_empty(), "{shard:?}");
            assert_eq!((stats.stalled_bytes, stats.buffered_bytes), (0, 0));
        }
    }
}
