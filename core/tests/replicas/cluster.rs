//! Three replicas, with one, two and three shards, and the host that joins them to a store.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use mcp_sansio::Instant;
use mcp_sansio::model::Change;
use mcp_sansio::server::replica::{Message, Outcome, Ticket};
use mcp_sansio::server::{Action, Call, CallId, Config, Endpoint, ExchangeId, SessionEnd};
use serde_json::json;

use crate::store::Store;

pub(crate) const A: usize = 0;
pub(crate) const B: usize = 1;
pub(crate) const C: usize = 2;

pub(crate) struct Cluster {
    pub(crate) now: Instant,
    pub(crate) nodes: Vec<Node>,
    pub(crate) store: Store,
}

#[derive(Default)]
pub(crate) struct Node {
    pub(crate) name: String,
    pub(crate) shards: Vec<Endpoint>,
    pub(crate) dispatched: VecDeque<Call>,
    pub(crate) cancelled: Vec<CallId>,
    pub(crate) ends: Vec<SessionEnd>,
    pub(crate) missed: u64,
    /// The shard that takes requests without a session, counted from the last.
    pub(crate) home: usize,
    /// Exchanges that had nothing to send, and have not been said to have since.
    pub(crate) parked: BTreeSet<ExchangeId>,
    /// Outcomes come one step late, so that messages can overtake them.
    outcomes: VecDeque<(Ticket, Outcome)>,
    /// Its outcomes wait.
    pub(crate) awaits_outcomes: bool,
    /// Its messages wait in the store.
    pub(crate) is_deaf: bool,
}

pub(crate) fn config() -> Config {
    let capabilities =
        json!({ "tools": { "listChanged": true }, "resources": { "subscribe": true } });
    Config::new("server", "1").capabilities(serde_json::from_value(capabilities).unwrap())
}

impl Cluster {
    pub(crate) fn new() -> Self {
        Self::with(&config())
    }

    pub(crate) fn with(config: &Config) -> Self {
        let mut cluster = Self::unlinked(config);
        cluster.link_all(true);
        cluster
    }

    pub(crate) fn unlinked(config: &Config) -> Self {
        let node = |count: usize| {
            let mut shards = Endpoint::shards(config.clone(), [count as u8; 32], count);
            let names: Vec<_> = shards.iter_mut().map(Endpoint::join_replicas).collect();
            Node {
                name: names[0].clone(),
                shards,
                ..Node::default()
            }
        };
        Self {
            now: Instant::ZERO + Duration::from_hours(1),
            nodes: (1..=3).map(node).collect(),
            store: Store::default(),
        }
    }

    pub(crate) fn link(&mut self, node: usize, is_up: bool) {
        self.tell_of_link(node, is_up);
        self.settle();
    }

    pub(crate) fn tell_of_link(&mut self, node: usize, is_up: bool) {
        let Node { name, shards, .. } = &mut self.nodes[node];
        match is_up {
            true => self.store.inboxes.insert(name.clone(), VecDeque::new()),
            false => self.store.inboxes.remove(name),
        };
        for shard in shards {
            shard.handle_link(self.now, is_up);
        }
    }

    pub(crate) fn link_all(&mut self, is_up: bool) {
        (0..self.nodes.len()).for_each(|node| self.link(node, is_up));
    }

    pub(crate) fn kill(&mut self, node: usize) {
        self.nodes[node].shards.clear();
        self.link(node, false);
    }

    pub(crate) fn shut_down(&mut self, node: usize) {
        for shard in &mut self.nodes[node].shards {
            shard.shut_down(self.now);
        }
    }

    pub(crate) fn publish(&mut self, node: usize, change: &Change) {
        self.nodes[node]
            .shards
            .iter_mut()
            .for_each(|shard| shard.publish(change));
        self.settle();
    }

    /// The call that a node has dispatched, and its endpoint.
    pub(crate) fn dispatched(&mut self, node: usize) -> Call {
        self.nodes[node].dispatched.pop_front().expect("a call")
    }

    /// Does something on the shard of a call.
    pub(crate) fn on<R>(
        &mut self,
        node: usize,
        call: &Call,
        act: impl FnOnce(&mut Endpoint, Instant) -> R,
    ) -> R {
        let result = act(&mut self.nodes[node].shards[call.id().shard()], self.now);
        self.settle();
        result
    }

    pub(crate) fn pass(&mut self, span: Duration) {
        let end = self.now + span;
        while self.now < end {
            let shards = self.nodes.iter().flat_map(|node| &node.shards);
            self.now = shards
                .filter_map(Endpoint::poll_timeout)
                .fold(end, Instant::min)
                .max(self.now);
            self.settle();
        }
    }

    /// Runs until nothing more happens without time passing.
    pub(crate) fn settle(&mut self) {
        let (now, store) = (self.now, &mut self.store);
        while self
            .nodes
            .iter_mut()
            .map(|node| node.step(now, store))
            .sum::<usize>()
            > 0
        {}
    }
}

impl Node {
    /// Says how many things it did.
    fn step(&mut self, now: Instant, store: &mut Store) -> usize {
        let mut steps = if self.awaits_outcomes {
            0
        } else {
            self.outcomes.len()
        };
        for (ticket, outcome) in self.outcomes.drain(..steps) {
            self.shards[ticket.shard()].handle_outcome(now, ticket, outcome);
        }
        for shard in &mut self.shards {
            shard.handle_timeout(now);
            while let Some(action) = shard.poll_action() {
                steps += 1;
                match action {
                    Action::Store(command) if store.inboxes.contains_key(&self.name) => {
                        let outcome = store.execute(now, &self.name, command.operation);
                        self.outcomes.push_back((command.ticket, outcome));
                    }
                    Action::Dispatch(call) => self.dispatched.push_back(call),
                    Action::PollTransmit(exchange) => drop(self.parked.remove(&exchange)),
                    Action::Cancel(call) => self.cancelled.push(call),
                    Action::ExpireSession(_, end) => self.ends.push(end),
                    Action::ReportGap(_, missed) => self.missed += missed,
                    _ => {}
                }
            }
        }
        let inbox = store.inboxes.get_mut(&self.name).filter(|_| !self.is_deaf);
        if let Some(bytes) = inbox.and_then(VecDeque::pop_front) {
            steps += 1;
            let message = Message::decode(bytes).expect("a message");
            let chosen = message.shard(self.shards.len());
            for (index, shard) in self.shards.iter_mut().enumerate() {
                if chosen.is_none_or(|chosen| chosen == index) {
                    shard.handle_message(now, &message);
                }
            }
        }
        steps
    }
}
