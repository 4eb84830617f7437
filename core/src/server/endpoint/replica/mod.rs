//! An endpoint as one of many replicas. Without [`Endpoint::join_replicas`] none of this runs.
//!
//! - A request that needs the store or another replica is [`held`] until they have done their part,
//!   and then takes the ordinary way. [`waits`] tracks each such step.
//! - A session is a [`record`] in the store, of which each replica that has served it keeps a copy
//!   ([`copies`]). Edits go to the holders in the store's order, and each [`notices`] them.
//! - [`changes`] go to all replicas, and one of them is [`listening`] for each session.
//! - A stream stays with the replica that made it, which [`lends`] it to one that [`relays`] it.
//! - The sealing [`keys`] are a record too.
//!
//! Short waits count ticks rather than time, so that a process that was paused blames nobody else.

mod changes;
mod copies;
mod held;
mod keys;
mod lends;
mod listening;
mod notices;
mod record;
mod relays;
mod waits;

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use core::time::Duration;

use self::changes::Backlog;
use self::copies::{Load, SessionCopy};
use self::keys::Ring;
use self::lends::Loans;
use self::relays::Relay;
use self::waits::Wait;
use super::{Endpoint, Timer};
use crate::Instant;
use crate::jsonrpc::Error;
use crate::server::SessionId;
use crate::server::ids::ExchangeKey;
use crate::server::replica::Name;
use crate::server::response::Refusal;

const TICK: Duration = Duration::from_millis(250);
/// How long the other replicas have, once the store is back, to reconnect and restore its records.
const RECOVERY: Duration = Duration::from_secs(5);

/// An endpoint's state as a replica.
#[derive(Default)]
pub(super) struct Replica {
    is_linked: bool,
    was_down: bool,
    /// Until when a record or a node that is missing may only be late.
    recovers_until: Instant,
    tick_at: Option<Instant>,
    is_ticking: bool,

    waits: BTreeMap<u64, Wait>,
    next_ticket: u64,
    /// Of clients' answers that are on their way to other replicas.
    answer_bytes: usize,
    /// While a held request is served: how the edits went that were made for it beforehand.
    edits: VecDeque<Result<(), Error>>,

    copies: BTreeMap<SessionId, SessionCopy>,
    names: BTreeMap<Name, SessionId>,
    loads: BTreeMap<Name, Load>,
    /// Copies, by when each is next compared with its record.
    checks: BTreeSet<(Instant, SessionId)>,
    /// Sessions with a GET stream here whose changes go out elsewhere, and ticks until a probe.
    muted: BTreeMap<SessionId, u8>,

    backlog: Backlog,
    /// Absent if the keys were configured.
    ring: Option<Ring>,
    relays: BTreeMap<ExchangeKey, Relay>,
    loans: Loans,
}

impl Endpoint {
    /// Makes this one of many [replicas](crate::server::replica), and gives the name of its node.
    ///
    /// Call it on every shard before the first request. The link to the store starts out as down.
    pub fn join_replicas(&mut self) -> alloc::string::String {
        if self.replica.is_none() {
            let ring = self.has_own_key.then(Ring::default);
            if ring.is_some() {
                self.gate.share_keys();
            }
            self.replica = Some(Box::new(Replica {
                ring,
                ..Replica::default()
            }));
        }
        alloc::format!("{}", self.node)
    }

    /// Says whether commands reach the store and its messages reach this node.
    ///
    /// Commands that are under way count as failed. When the link comes up, sessions are compared
    /// with their records, and listeners are told that all they listen to may have changed.
    pub fn handle_link(&mut self, now: Instant, is_up: bool) {
        let Some(replica) = self.replica.as_mut() else {
            return;
        };
        replica.was_down |= !is_up;
        if core::mem::replace(&mut replica.is_linked, is_up) == is_up {
            return;
        }
        if !is_up {
            self.distrust_copies(now);
            self.fail_waits(now);
            return self.recall_loans(now);
        }
        if replica.was_down {
            replica.recovers_until = now + RECOVERY;
        }
        self.load_keys(now, None);
        self.send_backlog();
        self.catch_up_subscriptions();
        self.check_all_copies(now);
        self.restart_relays(now);
    }

    pub(super) fn is_replica(&self) -> bool {
        self.replica.is_some()
    }

    pub(super) fn tick(&mut self, now: Instant) {
        let replica = self.replica();
        (replica.tick_at, replica.is_ticking) = (None, true);
        self.tick_waits(now);
        self.tick_relays(now);
        self.tick_loans(now);
        self.probe_listeners();
        self.send_backlog();
        self.check_copies(now);

        let replica = self.replica();
        replica.is_ticking = !(replica.waits.is_empty()
            && replica.relays.is_empty()
            && replica.loans.is_empty()
            && replica.muted.is_empty());
        let next_check = replica.checks.first().filter(|_| replica.is_linked);
        match (replica.is_ticking, next_check) {
            (true, _) => self.tick_by(now + TICK),
            (false, Some(&(due, _))) => self.tick_by(due.max(now + TICK)),
            (false, None) => {}
        }
    }

    fn start_ticking(&mut self) {
        if !core::mem::replace(&mut self.replica().is_ticking, true) {
            self.tick_by(Instant::ZERO);
        }
    }

    fn tick_by(&mut self, due: Instant) {
        let before = self.replica().tick_at;
        if before.is_none_or(|before| due < before) {
            if let Some(before) = before {
                self.timers.remove(&(before, Timer::Tick));
            }
            self.replica().tick_at = Some(due);
            self.timers.insert((due, Timer::Tick));
        }
    }

    fn replica(&mut self) -> &mut Replica {
        self.replica.as_mut().expect("only a replica comes here")
    }
}

/// Not 404, which would tell the client that its session is gone.
fn unavailable() -> Refusal {
    Refusal::busy("the store that this server's replicas share is unavailable")
}
