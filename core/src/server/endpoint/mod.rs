//! The protocol's state. Three things are kept apart, each under a generational key:
//!
//! - an **exchange** is one HTTP response ([`exchanges`]);
//! - a **stream** is what is owed to one POST or GET, and may outlive its exchange ([`streams`]);
//! - a **call** is one run of a handler, and may outlive its stream ([`calls`]).
//!
//! Each file adds the methods for one concern to [`Endpoint`]. [`log`], [`retention`],
//! [`listeners`] and [`greeting`] are plain data structures below it.

#[cfg(not(feature = "replicas"))]
mod alone;
mod calls;
mod changes;
mod exchanges;
mod greeting;
mod listeners;
mod log;
mod questions;
#[cfg(feature = "replicas")]
mod replica;
mod requests;
mod resume;
mod retention;
mod sessions;
mod shutdown;
mod streams;
mod timers;
mod tool_scopes;

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use chacha20::ChaCha20Rng;
use chacha20::rand_core::{Rng, SeedableRng};
use slotmap::SlotMap;

use self::calls::Running;
use self::exchanges::Exchange;
use self::greeting::Greeting;
use self::listeners::Listeners;
use self::log::Ledger;

use self::sessions::Session;
use self::streams::Stream;
use self::timers::Timer;
use super::ids::{CallKey, ExchangeKey, NodeId, StreamKey};
use super::{Action, Config, Gate, SessionId, Stats};
use crate::Instant;
use crate::model::ServerCapabilities;

/// One MCP endpoint, serving all revisions at once.
///
/// Things go in through the `handle_*` methods, [`notify`](Self::notify), [`finish`](Self::finish)
/// and [`publish`](Self::publish). They come out through [`poll_action`](Self::poll_action),
/// [`poll_transmit`](Self::poll_transmit) and [`poll_timeout`](Self::poll_timeout). Any order of
/// calls is safe, and an id of something that has ended is ignored.
///
/// It answers `initialize`, `server/discover`, `ping`, `logging/setLevel`, cancellations and
/// subscriptions itself, and dispatches everything else.
pub struct Endpoint {
    gate: Gate,
    shard: u8,
    node: NodeId,
    rng: ChaCha20Rng,
    greeting: Greeting,
    tool_scopes: BTreeMap<String, Vec<String>>,
    actions: VecDeque<Action>,

    exchanges: SlotMap<ExchangeKey, Exchange>,
    streams: SlotMap<StreamKey, Stream>,
    calls: SlotMap<CallKey, Running>,
    sessions: BTreeMap<SessionId, Box<Session>>,
    listeners: Listeners,
    ledger: Ledger,
    /// The call that waits for each unanswered request to a client.
    questions: BTreeMap<u64, CallKey>,
    /// Its lowest byte is the shard, so that no two questions of a server have the same id.
    next_question: u64,

    timers: BTreeSet<(Instant, Timer)>,
    /// Sessions, by a time at which each was active. It may have been active since.
    idle_sessions: BTreeSet<(Instant, SessionId)>,
    /// Streams that have lost their exchange while they still owe something, by when.
    cut_streams: BTreeSet<(Instant, StreamKey)>,
    shutdown_deadline: Option<Instant>,
    #[cfg(feature = "replicas")]
    replica: Option<Box<replica::Replica>>,
    /// Whether the sealing key came from the seed, for want of any in the settings.
    has_own_key: bool,

    total_calls: u64,
    total_missed: u64,
}

impl Endpoint {
    /// An endpoint with no clients yet.
    ///
    /// `seed` must be secret, and new at each start: session ids, nonces and the default sealing
    /// key all come from it.
    pub fn new(config: Config, seed: [u8; 32]) -> Self {
        Self::shards(config, seed, 1).swap_remove(0)
    }

    /// From 1 to 256 endpoints that together act as one, for a host with a lock around each.
    ///
    /// They share one [`Gate`] and its budgets. A request goes to the shard of its
    /// [session](super::Request::session), and a change must be published on each.
    pub fn shards(mut config: Config, seed: [u8; 32], count: usize) -> Vec<Self> {
        let count = count.clamp(1, 256);
        let mut rng = ChaCha20Rng::from_seed(seed);
        let has_own_key = config.sealing_keys.is_empty();
        if has_own_key {
            config.sealing_keys.push(random(&mut rng));
        }
        let node = NodeId(rng.next_u64() >> 24);
        let gate = Gate::new(config);
        let shard = |index| Self {
            gate: gate.clone(),
            shard: index as u8,
            node,
            rng: ChaCha20Rng::from_seed(random(&mut rng)),
            greeting: Greeting::new(gate.config(), &ServerCapabilities::default()),
            tool_scopes: BTreeMap::new(),
            actions: VecDeque::new(),
            exchanges: SlotMap::with_key(),
            streams: SlotMap::with_key(),
            calls: SlotMap::with_key(),
            sessions: BTreeMap::new(),
            listeners: Listeners::default(),
            ledger: Ledger::new(gate.limits(), count),
            questions: BTreeMap::new(),
            next_question: index as u64,
            timers: BTreeSet::new(),
            idle_sessions: BTreeSet::new(),
            cut_streams: BTreeSet::new(),
            shutdown_deadline: None,
            #[cfg(feature = "replicas")]
            replica: None,
            has_own_key,
            total_calls: 0,
            total_missed: 0,
        };
        (0..count).map(shard).collect()
    }

    /// The gate through which requests for this endpoint must come.
    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// Says what the handlers offer, on top of what the [`Config`] declares.
    pub fn set_capabilities(&mut self, capabilities: &ServerCapabilities) {
        self.greeting = Greeting::new(self.gate.config(), capabilities);
    }

    /// The next thing for the host to do. Any other call may add some.
    #[inline]
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// The counters. Those of several shards combine with [`Stats::with_shard`].
    pub fn stats(&self) -> Stats {
        let budgets = self.gate.budgets();
        Stats {
            connections: budgets.connections.used(),
            buffered_bytes: budgets.buffered.used(),
            stalled_bytes: budgets.stalled.used(),
            total_refusals: self.gate.refusals(),
            sessions: self.sessions.len(),
            calls: self.calls.len(),
            exchanges: self.exchanges.len(),
            streams: self.streams.len(),
            unsent_bytes: self.ledger.unsent,
            replay_bytes: self.ledger.retention.bytes() + self.ledger.pinned,
            total_calls: self.total_calls,
            total_missed: self.total_missed,
        }
    }

    /// Whether every table of this endpoint is empty.
    pub fn is_empty(&self) -> bool {
        self.exchanges.is_empty()
            && self.streams.is_empty()
            && self.calls.is_empty()
            && self.sessions.is_empty()
            && self.listeners.is_empty()
            && self.ledger.is_empty()
            && self.questions.is_empty()
            && self.timers.is_empty()
            && self.idle_sessions.is_empty()
            && self.cut_streams.is_empty()
    }

    fn own_key(&self) -> [u8; 32] {
        self.gate.config().sealing_keys[0]
    }

    fn report_gap(&mut self, session: SessionId, missed: u64) {
        self.total_missed += missed;
        self.actions.push_back(Action::ReportGap(session, missed));
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("shard", &self.shard)
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}

fn random<const N: usize>(rng: &mut ChaCha20Rng) -> [u8; N] {
    let mut bytes = [0; N];
    rng.fill_bytes(&mut bytes);
    bytes
}
