//! The endpoints, each behind a lock, and the tasks that wait on them.
//!
//! Only an endpoint's own bookkeeping runs under its lock. Wakes, handlers and hooks run after it.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Waker;

use mcp_sansio::Instant;
#[cfg(feature = "replicas")]
use mcp_sansio::server::replica::{Command, Outcome};
use mcp_sansio::server::{
    Action, CallId, Config, Endpoint, ExchangeId, Gate, Request, SessionId, Transmit,
};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[cfg(feature = "replicas")]
use super::link::Outbox;
use crate::clock;
use crate::listen::all_cores;

pub(super) struct Shards {
    gate: Gate,
    shards: Box<[Padded]>,
    /// The tasks that keep the endpoints' time.
    watchers: Mutex<Vec<Waker>>,
}

/// Keeps neighbouring locks off each other's cache lines.
#[repr(align(128))]
struct Padded(Mutex<State>);

pub(super) struct State {
    pub(super) endpoint: Endpoint,
    /// What handlers keep for each session.
    pub(super) session_values: FxHashMap<SessionId, Vec<Arc<dyn Any + Send + Sync>>>,
    #[cfg(feature = "replicas")]
    pub(super) outbox: Option<Arc<Outbox>>,
    exchange_wakers: FxHashMap<ExchangeId, Waker>,
    call_wakers: FxHashMap<CallId, SmallVec<[Waker; 1]>>,
    /// When a watcher will next look at the endpoint by itself.
    watched_until: Instant,
}

/// What is left to do once the lock is released.
enum Effect {
    Wake(SmallVec<[Waker; 1]>),
    Act(Action),
    /// The action that ends a session, and the session's values to drop.
    End(Action, Vec<Arc<dyn Any + Send + Sync>>),
}

impl Shards {
    pub(super) fn new(config: Config) -> Self {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).expect("session ids need the system's random source");
        let endpoints = Endpoint::shards(config, seed, all_cores());
        let gate = endpoints[0].gate().clone();
        let shard = |endpoint| {
            Padded(Mutex::new(State {
                endpoint,
                session_values: FxHashMap::default(),
                #[cfg(feature = "replicas")]
                outbox: None,
                exchange_wakers: FxHashMap::default(),
                call_wakers: FxHashMap::default(),
                watched_until: clock::never(),
            }))
        };
        Self {
            gate,
            shards: endpoints.into_iter().map(shard).collect(),
            watchers: Mutex::default(),
        }
    }

    #[inline]
    pub(super) fn gate(&self) -> &Gate {
        &self.gate
    }

    pub(super) fn len(&self) -> usize {
        self.shards.len()
    }

    /// The shard that a request goes to.
    #[inline]
    pub(super) fn choose(&self, now: Instant, request: &Request) -> usize {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        static SESSIONS: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static HOME: usize = THREADS.fetch_add(1, Relaxed);
        }
        match request.session() {
            Some(session) => session.shard(self.len()),
            None if !request.starts_session() => HOME.with(|home| {
                if *home < self.len() {
                    *home
                } else {
                    home % self.len()
                }
            }),
            None if self.gate.has_room_for_a_session() => {
                SESSIONS.fetch_add(1, Relaxed) % self.len()
            }
            None => (self.shards.iter().enumerate())
                .filter_map(|(index, shard)| {
                    Some((shard.0.lock().endpoint.evictable_since(now)?, index))
                })
                .min()
                .map_or(0, |(_, index)| index),
        }
    }

    /// Runs `operation` under a shard's lock. Then it wakes whom that concerned, and passes the
    /// endpoint's other actions to `act`.
    #[inline]
    pub(super) fn with<R>(
        &self,
        shard: usize,
        operation: impl FnOnce(&mut State) -> R,
        mut act: impl FnMut(Action),
    ) -> R {
        let mut state = self.shards[shard].0.lock();
        let result = operation(&mut state);
        // There is seldom more than one.
        let first = state.next_effect();
        let mut others = Vec::new();
        if first.is_some() {
            while let Some(effect) = state.next_effect() {
                others.push(effect);
            }
        }
        let is_due_sooner = state.advance_watch();
        drop(state);

        if is_due_sooner {
            self.wake_watchers();
        }
        if let Some(first) = first {
            first.apply(&mut act);
            others.into_iter().for_each(|effect| effect.apply(&mut act));
        }
        result
    }

    /// Looks at each endpoint in turn.
    pub(super) fn inspect<R>(&self, look: impl Fn(&Endpoint) -> R) -> impl Iterator<Item = R> {
        self.shards
            .iter()
            .map(move |shard| look(&shard.0.lock().endpoint))
    }

    /// Has `waker` woken once when an endpoint is due sooner than it said, or the server shuts down.
    pub(super) fn watch(&self, waker: &Waker) {
        let mut watchers = self.watchers.lock();
        if !watchers.iter().any(|known| known.will_wake(waker)) {
            watchers.push(waker.clone());
        }
    }

    pub(super) fn wake_watchers(&self) {
        let watchers = std::mem::take(&mut *self.watchers.lock());
        watchers.into_iter().for_each(Waker::wake);
    }
}

impl Effect {
    #[inline]
    fn apply(self, act: &mut dyn FnMut(Action)) {
        match self {
            Self::Wake(wakers) => wakers.into_iter().for_each(Waker::wake),
            Self::Act(action) => act(action),
            Self::End(action, values) => {
                drop(values);
                act(action);
            }
        }
    }
}

impl State {
    /// The next part of a response. After `None`, `waker` is woken when there is one.
    #[inline]
    pub(super) fn poll_transmit(
        &mut self,
        now: Instant,
        exchange: ExchangeId,
        waker: &Waker,
    ) -> Option<Transmit> {
        let transmit = self.endpoint.poll_transmit(now, exchange);
        match transmit {
            None => self
                .exchange_wakers
                .entry(exchange)
                .or_insert_with(|| waker.clone())
                .clone_from(waker),
            Some(_) if self.exchange_wakers.is_empty() => {}
            Some(_) => drop(self.exchange_wakers.remove(&exchange)),
        }
        transmit
    }

    pub(super) fn handle_disconnect(&mut self, now: Instant, exchange: ExchangeId) {
        self.exchange_wakers.remove(&exchange);
        self.endpoint.handle_disconnect(now, exchange);
    }

    /// Whether a call is running. If so, `waker` is woken once when it is unblocked or ends.
    pub(super) fn watch_call(&mut self, call: CallId, waker: &Waker) -> bool {
        if !self.endpoint.is_running(call) {
            return false;
        }
        let wakers = self.call_wakers.entry(call).or_default();
        if !wakers.iter().any(|known| known.will_wake(waker)) {
            wakers.push(waker.clone());
        }
        true
    }

    /// The wakers of a call that its handler has just finished.
    #[inline]
    pub(super) fn take_call_wakers(&mut self, call: CallId) -> Option<SmallVec<[Waker; 1]>> {
        match self.call_wakers.is_empty() {
            true => None,
            false => self.call_wakers.remove(&call),
        }
    }

    /// Does what is due, and says when a watcher must look again.
    pub(super) fn keep_time(&mut self, now: Instant) -> Instant {
        self.endpoint.handle_timeout(now);
        self.watched_until = self.endpoint.poll_timeout().unwrap_or(clock::never());
        self.watched_until
    }

    #[inline]
    fn advance_watch(&mut self) -> bool {
        let sooner = self
            .endpoint
            .poll_timeout()
            .filter(|due| *due < self.watched_until);
        sooner.map(|due| self.watched_until = due).is_some()
    }

    #[inline(always)]
    fn next_effect(&mut self) -> Option<Effect> {
        loop {
            match self.endpoint.poll_action()? {
                action @ Action::Dispatch(_) => return Some(Effect::Act(action)),
                action => {
                    if let effect @ Some(_) = self.translate(action) {
                        return effect;
                    }
                }
            }
        }
    }

    fn translate(&mut self, action: Action) -> Option<Effect> {
        Some(match action {
            Action::PollTransmit(exchange) => {
                Effect::Wake([self.exchange_wakers.remove(&exchange)?].into())
            }
            Action::Cancel(call) | Action::Unblock(call) => {
                Effect::Wake(self.call_wakers.remove(&call)?)
            }
            Action::ExpireSession(session, _) => Effect::End(
                action,
                self.session_values.remove(&session).unwrap_or_default(),
            ),
            #[cfg(feature = "replicas")]
            Action::Store(command) => {
                self.post(*command);
                return None;
            }
            _ => Effect::Act(action),
        })
    }

    /// This runs under the lock, because commands must keep their order.
    #[cfg(feature = "replicas")]
    fn post(&mut self, command: Command) {
        let ticket = command.ticket;
        if !self.outbox.as_ref().is_some_and(|outbox| outbox(command)) {
            self.endpoint
                .handle_outcome(clock::now(), ticket, Outcome::Failed);
        }
    }
}
