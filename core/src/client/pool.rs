use alloc::collections::{BTreeSet, VecDeque};
use alloc::format;
use alloc::vec::Vec;
use core::time::Duration;
use core::{fmt, mem};

use slotmap::{SecondaryMap, SlotMap, new_key_type};

use super::transmit::KEPT_CAPACITY;
use super::{Config, Connection, Endpoint, ExchangeId, Failure, ResponseEvent};
use crate::Instant;

new_key_type! {
    /// Names one connection of a [`Pool`].
    pub struct ConnectionId;
}

/// What a [`Pool`] needs of the host's sockets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Io {
    /// Open a connection to the configured URL's host, with TLS if it is `https`. Then do as for
    /// [`Io::Write`].
    Connect(ConnectionId),
    /// Write what [`Pool::take_output`] gives.
    Write(ConnectionId),
    /// Close the connection, or stop opening it. Every connection ends with this.
    Close(ConnectionId),
}

/// Carries an [`Endpoint`]'s requests over keep-alive HTTP/1.1 connections, one at a time on each.
///
/// The host reads every connection all the time, so that the close of an idle one is noticed,
/// except while [`is_paused`](Self::is_paused). The pool's methods stand in for the endpoint's
/// `poll_transmit`, `poll_abort`, `handle_response` and `handle_failure`.
pub struct Pool {
    slots: SlotMap<ConnectionId, Slot>,
    carriers: SecondaryMap<ExchangeId, ConnectionId>,
    /// With the time to retire each. The last was used last, and is used next.
    idle: VecDeque<(Instant, ConnectionId)>,
    /// With the time to give up on each.
    opening: BTreeSet<(Instant, ConnectionId)>,
    io: VecDeque<Io>,
    max_connections: usize,
    max_head_bytes: usize,
    connect_timeout: Duration,
    idle_timeout: Duration,
}

struct Slot {
    connection: Connection,
    exchange: Option<ExchangeId>,
    /// A request that the host has not taken yet, and so cannot have sent.
    output: Vec<u8>,
    /// Until the host first takes its output.
    connect_by: Option<Instant>,
}

impl Pool {
    /// A pool with no connections. It opens as many as the endpoint's limits call for.
    pub fn new(config: &Config) -> Self {
        Self {
            slots: SlotMap::default(),
            carriers: SecondaryMap::new(),
            idle: VecDeque::new(),
            opening: BTreeSet::new(),
            io: VecDeque::new(),
            max_connections: usize::MAX,
            max_head_bytes: config.limits.max_head_bytes,
            connect_timeout: config.limits.connect_timeout,
            idle_timeout: config.limits.idle_timeout,
        }
    }

    /// Limits the connections, for a host with few sockets or a load generator. Streams take one
    /// each, and in a session a call that asks a question needs a second for the answer.
    #[must_use]
    pub fn with_max_connections(mut self, max_connections: usize) -> Self {
        self.max_connections = max_connections;
        self
    }

    /// The next thing to do with a socket. Drain it after any input to the pool or the endpoint.
    pub fn poll_io(&mut self, now: Instant, endpoint: &mut Endpoint) -> Option<Io> {
        while let Some(exchange) = endpoint.poll_abort() {
            if let Some(&id) = self.carriers.get(exchange) {
                self.close(id);
            }
        }
        self.retire(now, endpoint.is_closed());
        if self.io.is_empty() && (!self.idle.is_empty() || self.slots.len() < self.max_connections)
        {
            let (exchange, request) = endpoint.poll_transmit(now)?;
            let id = match self.idle.pop_back() {
                Some((_, id)) => {
                    self.io.push_back(Io::Write(id));
                    id
                }
                None => self.open(now, Connection::new(self.max_head_bytes), Vec::new()),
            };
            let slot = &mut self.slots[id];
            slot.connection.send_checked(request, &mut slot.output);
            self.assign(id, exchange);
        }
        self.io.pop_front()
    }

    /// Appends to `out` what is to be written to a connection that is open. From here on, the
    /// request counts as one that may have run.
    pub fn take_output(&mut self, id: ConnectionId, out: &mut Vec<u8>) {
        let Some(slot) = self.slots.get_mut(id) else {
            return;
        };
        if let Some(at) = slot.connect_by.take() {
            self.opening.remove(&(at, id));
        }
        if !out.is_empty() {
            out.append(&mut slot.output);
        } else if !slot.output.is_empty() {
            mem::swap(out, &mut slot.output);
        } else if out.capacity() > KEPT_CAPACITY {
            *out = Vec::new();
        }
    }

    /// Takes bytes that were read from a connection.
    pub fn handle_input(
        &mut self,
        now: Instant,
        endpoint: &mut Endpoint,
        id: ConnectionId,
        mut input: &[u8],
    ) {
        let Some(slot) = self.slots.get_mut(id) else {
            return;
        };
        // Some servers send a 408 as they close an idle connection. It answers no request.
        let Some(exchange) = slot.exchange.filter(|_| slot.output.is_empty()) else {
            return self.handle_close(now, endpoint, id, Some("the server spoke out of turn"));
        };
        loop {
            match slot.connection.receive(&mut input) {
                Ok(None) => return,
                Ok(Some(ResponseEvent::End)) => break,
                Ok(Some(event)) => endpoint.handle_response(now, exchange, event),
                Err(fault) => {
                    self.close(id);
                    return endpoint.handle_failure(now, exchange, Failure::Malformed(fault));
                }
            }
        }
        endpoint.handle_response(now, exchange, ResponseEvent::End);
        if !slot.connection.is_ready() || !input.is_empty() {
            self.close(id);
            return;
        }
        // The server's clock started earlier than ours, and the next request needs time to arrive.
        let limit = slot.connection.idle_limit().unwrap_or(Duration::MAX);
        let limit = limit.saturating_sub(Duration::from_secs(1)).max(limit / 2);
        slot.exchange = None;
        self.carriers.remove(exchange);
        let retire_at = now + limit.min(self.idle_timeout);
        let place = self.idle.partition_point(|&(at, _)| at <= retire_at);
        self.idle.insert(place, (retire_at, id));
    }

    /// A connection has ended: by the server's orderly close, or with `error`, which includes a
    /// failure to open it.
    pub fn handle_close(
        &mut self,
        now: Instant,
        endpoint: &mut Endpoint,
        id: ConnectionId,
        error: Option<&str>,
    ) {
        let Some(slot) = self.close(id) else {
            return;
        };
        let Some(exchange) = slot.exchange else {
            return;
        };
        let cause = error.unwrap_or("the server closed the connection").into();
        if slot.connect_by.is_some() {
            endpoint.handle_failure(now, exchange, Failure::Unsent(cause));
        } else if !slot.output.is_empty() {
            // It was closed while idle, and the request has not left.
            let id = self.open(now, slot.connection, slot.output);
            self.assign(id, exchange);
        } else if error.is_none() && slot.connection.ends_at_close() {
            endpoint.handle_response(now, exchange, ResponseEvent::End);
        } else {
            endpoint.handle_failure(now, exchange, Failure::Broken(cause));
        }
    }

    /// Whether the host should leave a connection unread, because its call is
    /// [paused](Endpoint::set_paused).
    pub fn is_paused(&self, endpoint: &Endpoint, id: ConnectionId) -> bool {
        let exchange = self.slots.get(id).and_then(|slot| slot.exchange);
        exchange.is_some_and(|exchange| endpoint.is_paused(exchange))
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due, for the pool or the endpoint.
    pub fn poll_timeout(&self, endpoint: &Endpoint) -> Option<Instant> {
        let own = [self.idle.front(), self.opening.first()];
        let own = own.into_iter().flatten().map(|&(at, _)| at);
        own.chain(endpoint.poll_timeout()).min()
    }

    /// Does all that is due by `now`, for the pool and the endpoint.
    pub fn handle_timeout(&mut self, now: Instant, endpoint: &mut Endpoint) {
        while let Some(&(_, id)) = self.opening.first().filter(|(at, _)| *at <= now) {
            let cause = format!("no answer in {:?} (connect_timeout)", self.connect_timeout);
            self.handle_close(now, endpoint, id, Some(&cause));
        }
        self.retire(now, false);
        endpoint.handle_timeout(now);
    }

    fn open(&mut self, now: Instant, connection: Connection, output: Vec<u8>) -> ConnectionId {
        let connect_by = now + self.connect_timeout;
        let id = self.slots.insert(Slot {
            connection,
            exchange: None,
            output,
            connect_by: Some(connect_by),
        });
        self.opening.insert((connect_by, id));
        self.io.push_back(Io::Connect(id));
        id
    }

    fn assign(&mut self, id: ConnectionId, exchange: ExchangeId) {
        self.slots[id].exchange = Some(exchange);
        self.carriers.insert(exchange, id);
    }

    fn retire(&mut self, now: Instant, all: bool) {
        while let Some(&(_, id)) = self.idle.front().filter(|(at, _)| all || *at <= now) {
            self.close(id);
        }
    }

    fn close(&mut self, id: ConnectionId) -> Option<Slot> {
        let slot = self.slots.remove(id)?;
        if let Some(at) = slot.connect_by {
            self.opening.remove(&(at, id));
        }
        if let Some(exchange) = slot.exchange {
            self.carriers.remove(exchange);
        } else if let Some(place) = self.idle.iter().position(|&(_, idle)| idle == id) {
            self.idle.remove(place);
        }
        self.io.push_back(Io::Close(id));
        Some(slot)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("connections", &self.slots.len())
            .field("idle", &self.idle.len())
            .finish_non_exhaustive()
    }
}
