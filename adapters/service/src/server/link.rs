//! A server's end of its link to the store that its replicas share.

use std::sync::{Arc, Weak};

use mcp_sansio::Instant;
use mcp_sansio::server::replica::{Command, Message, Outcome, Ticket};
use mcp_sansio::server::{Action, Endpoint};

use super::{Server, Shared, Worker, run};
use crate::clock;

pub(super) type Outbox = dyn Fn(Command) -> bool + Send + Sync;

/// Joins a [`Server`] to a store, for the author of a store's adapter. The contract is that of
/// [`mcp_sansio::server::replica`]. Any thread may use it, and it does not keep the server alive.
#[derive(Clone, Debug)]
pub struct Link {
    server: Weak<Shared>,
    node: String,
}

impl Link {
    /// Makes `server` a replica, unless it is one already or has sessions.
    ///
    /// `outbox` queues a command, or says that it cannot. It runs under a lock, so it must neither
    /// block nor use the link. It is dropped with the server.
    pub fn new(
        server: &Server,
        outbox: impl Fn(Command) -> bool + Send + Sync + 'static,
    ) -> Option<Self> {
        if server.stats().sessions > 0 || server.on_shard(0, |state| state.outbox.is_some()) {
            return None;
        }
        let (outbox, mut node) = (Arc::new(outbox), String::new());
        server.on_each_shard(|state| {
            state.outbox = Some(outbox.clone());
            node = state.endpoint.join_replicas();
        });
        let server = Arc::downgrade(&server.0);
        Some(Self { server, node })
    }

    /// The name by which other replicas address this one.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// See [`Endpoint::handle_link`].
    pub fn handle_link(&self, is_up: bool) {
        self.on_shards(|_| None, |endpoint, now| endpoint.handle_link(now, is_up));
    }

    /// See [`Endpoint::handle_outcome`].
    pub fn handle_outcome(&self, ticket: Ticket, outcome: Outcome) {
        let mut outcome = Some(outcome);
        self.on_shards(
            |_| Some(ticket.shard()),
            |endpoint, now| {
                endpoint.handle_outcome(now, ticket, outcome.take().unwrap_or(Outcome::Failed))
            },
        );
    }

    /// See [`Endpoint::handle_message`].
    pub fn handle_message(&self, message: &Message) {
        self.on_shards(
            |count| message.shard(count),
            |endpoint, now| endpoint.handle_message(now, message),
        );
    }

    /// See [`Endpoint::rotate_sealing_key`].
    pub fn rotate_sealing_key(&self) {
        self.on_shards(|_| Some(0), Endpoint::rotate_sealing_key);
    }

    /// Runs `operation` on the shard that `choose` picks among so many, or else on each.
    fn on_shards(
        &self,
        choose: impl FnOnce(usize) -> Option<usize>,
        mut operation: impl FnMut(&mut Endpoint, Instant),
    ) {
        let Some(server) = self.server.upgrade().map(Server) else {
            return;
        };
        let shards = &server.0.shards;
        let act = |action| match action {
            // A handler may need its runtime, which this thread is no part of.
            Action::Dispatch(call) => {
                server.0.strays.lock().push(call);
                shards.wake_watchers();
            }
            other => server.report(&other),
        };
        for shard in choose(shards.len()).map_or(0..shards.len(), |shard| shard..shard + 1) {
            shards.with(
                shard,
                |state| operation(&mut state.endpoint, clock::now()),
                act,
            );
        }
    }
}

impl Worker {
    pub(super) fn adopt_strays(&self) {
        let strays = std::mem::take(&mut *self.server().0.strays.lock());
        for call in strays {
            let worker = self.clone();
            self.spawn(Box::pin(async move {
                let id = call.id();
                if worker
                    .server()
                    .on_shard(id.shard(), |state| state.endpoint.is_running(id))
                {
                    run::dispatch(&worker, clock::now(), call);
                }
            }));
        }
    }
}
