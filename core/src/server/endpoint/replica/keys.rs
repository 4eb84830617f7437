//! The keys that seal `requestState`, when none were configured.
//!
//! Beside `format`, the record has one field for each key: `key:`, the milliseconds at which it starts
//! to seal, `:` and its maker, with the key in base64. An older one opens until
//! `question_timeout` after it was replaced. Each replica adds those that it has and the store lacks.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::held::{Held, has_state};
use super::record::{FORMAT, check_format};
use super::unavailable;
use super::waits::Then;
use crate::Instant;
use crate::server::Endpoint;
use crate::server::endpoint::random;
use crate::server::gate::{Kind, reopen};
use crate::server::replica::{Body, Fields, Operation, Outcome};
use crate::server::response::Refusal;

const RECORD: &str = "keys";
const RECORD_TTL: Duration = Duration::from_hours(30 * 24);
/// A key that is this old is replaced when it is next needed.
const KEY_LIFE: Duration = Duration::from_hours(24);
/// For all replicas to learn of a new key before anything is sealed with it.
const NOTICE: Duration = Duration::from_secs(5);
/// For replicas' clocks to differ.
const OVERLAP: Duration = Duration::from_mins(1);

/// Keys, by when they start to seal and by the names of their fields.
#[derive(Default)]
pub(super) struct Ring(BTreeMap<(Instant, String), [u8; 32]>);

impl Ring {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn newest(&self) -> Option<Instant> {
        self.0.keys().next_back().map(|(starts_at, _)| *starts_at)
    }

    fn current(&self, now: Instant) -> Option<[u8; 32]> {
        let started = self.0.iter().rfind(|((starts_at, _), _)| *starts_at <= now);
        started.or(self.0.first_key_value()).map(|(_, key)| *key)
    }

    /// Adds the keys among a record's fields.
    fn learn(&mut self, fields: &Fields) {
        let read = |(field, value): &(String, String)| {
            let (millis, _) = field.strip_prefix("key:")?.split_once(':')?;
            let starts_at = Instant::ZERO + Duration::from_millis(millis.parse().ok()?);
            let key = STANDARD.decode(value).ok()?.try_into().ok()?;
            Some(((starts_at, field.clone()), key))
        };
        self.0.extend(fields.iter().filter_map(read));
    }

    /// Drops the keys that were replaced `after` ago, and gives their fields.
    fn retire(&mut self, now: Instant, after: Duration) -> Vec<String> {
        let mut retired = Vec::new();
        while let Some((replaced_at, _)) = self.0.keys().nth(1)
            && *replaced_at + after + OVERLAP <= now
        {
            retired.extend(self.0.pop_first().map(|((_, field), _)| field));
        }
        retired
    }

    fn fields(&self) -> impl Iterator<Item = (String, String)> {
        (self.0.iter()).map(|((_, field), key)| (field.clone(), STANDARD.encode(key)))
    }
}

impl Endpoint {
    /// Has all [replicas](crate::server::replica) seal with a new key, from 5 s on. What the old one
    /// sealed opens until it expires. Call this on one shard. Configured keys are left alone.
    pub fn rotate_sealing_key(&mut self, now: Instant) {
        if self.add_key(now).is_some() {
            self.load_keys(now, None);
        }
    }

    /// The key to seal with.
    pub(in crate::server) fn sealing_key(&mut self, now: Instant) -> [u8; 32] {
        let Some(replica) = self.replica.as_ref() else {
            return self.own_key();
        };
        let newest = replica.ring.as_ref().and_then(Ring::newest);
        // A key that is made while the store is away opens nowhere else until it is back.
        if newest.is_none_or(|starts_at| starts_at + KEY_LIFE <= now && replica.is_linked) {
            self.rotate_sealing_key(now);
        }
        let current = self
            .replica()
            .ring
            .as_ref()
            .and_then(|ring| ring.current(now));
        current.unwrap_or_else(|| self.own_key())
    }

    /// Opens a request's state. A key that is unknown may be new, so the store is asked once.
    ///
    /// A request without state waits here for the first keys, or it would be sealed with one that
    /// the other replicas do not have yet.
    pub(super) fn open_shared_state(&mut self, now: Instant, mut held: Held, has_asked: bool) {
        let timeout = self.gate.limits().question_timeout;
        let may_ask = !has_asked && self.can_submit();
        let own_key = self.own_key();
        let replica = self.replica();
        let (Kind::Stateless(message, reopened), Some(ring)) = (&mut held.kind, &mut replica.ring)
        else {
            return;
        };
        ring.retire(now, timeout);
        let mut keys: Vec<_> = ring.0.values().rev().copied().collect();
        keys.extend(ring.is_empty().then_some(own_key));
        let state = match has_state(message) {
            true => reopen(message, &keys),
            false => Ok(None),
        };
        match state {
            _ if may_ask && (state.is_err() || ring.is_empty()) => self.load_keys(now, Some(held)),
            Ok(state) => {
                *reopened = state;
                self.release(now, held);
            }
            Err(error) if has_asked && now >= replica.recovers_until => {
                self.refuse_held(&held, error.into())
            }
            Err(_) => self.refuse_held(&held, unavailable()),
        }
    }

    pub(super) fn load_keys(&mut self, now: Instant, held: Option<Held>) {
        let replica = self.replica();
        let Some(ring) = replica.ring.as_ref().filter(|_| replica.is_linked) else {
            return;
        };
        let mut initial: Fields = ring.fields().collect();
        if initial.is_empty() {
            initial.push(self.key_field(now, self.own_key()));
        }
        initial.push((FORMAT.0.into(), FORMAT.1.into()));
        let operation = Operation::Open {
            record: RECORD.into(),
            initial,
            ttl: RECORD_TTL,
        };
        self.submit(operation, Some(Then::LoadKeys(held)));
    }

    pub(super) fn keys_loaded(&mut self, now: Instant, held: Option<Held>, outcome: Outcome) {
        let timeout = self.gate.limits().question_timeout;
        let stored = match outcome {
            Outcome::Record(stored) => check_format("the sealing keys", &stored).map(|()| stored),
            _ => Err(unavailable()),
        };
        let (stored, ring) = match (stored, &mut self.replica().ring) {
            (Ok(stored), Some(ring)) => (stored, ring),
            (Ok(_), None) => return,
            (Err(refusal), _) => return self.go_without_keys(now, held, refusal),
        };
        ring.learn(&stored);
        let is_stored = |field: &String| stored.iter().any(|(name, _)| name == field);
        let retired = ring.retire(now, timeout).into_iter().filter(is_stored);
        let new = ring.fields().filter(|(field, _)| !is_stored(field));
        let fields: Vec<_> = (retired.map(|field| (field, None)))
            .chain(new.map(|(field, key)| (field, Some(key))))
            .collect();
        if !fields.is_empty() {
            let operation = Operation::Edit {
                record: RECORD.into(),
                fields,
                notice: None,
                ttl: RECORD_TTL,
            };
            self.submit(operation, Some(Then::StoreKeys));
        }
        if let Some(held) = held {
            self.open_shared_state(now, held, true);
        }
    }

    pub(super) fn keys_stored(&mut self, outcome: &Outcome) {
        if let Outcome::Reached(_) = outcome {
            self.broadcast(Body::Keys, None);
        }
    }

    /// Only a request with state needs the shared keys.
    fn go_without_keys(&mut self, now: Instant, held: Option<Held>, refusal: Refusal) {
        match held {
            Some(held) if matches!(&held.kind, Kind::Stateless(it, _) if has_state(it)) => {
                self.refuse_held(&held, refusal)
            }
            Some(held) => self.release(now, held),
            None => {}
        }
    }

    fn add_key(&mut self, now: Instant) -> Option<()> {
        let field = match self.replica.as_ref()?.ring.as_ref()?.newest() {
            Some(newest) => {
                let key = random(&mut self.rng);
                self.key_field((now + NOTICE).max(newest + Duration::from_millis(1)), key)
            }
            None => self.key_field(now, self.own_key()),
        };
        self.replica().ring.as_mut()?.learn(&[field].into());
        Some(())
    }

    /// The first that was configured, or else the one from the seed. All shards have the same, so a
    /// ring starts with it: they have no other way to agree while the store is away.
    fn key_field(&self, starts_at: Instant, key: [u8; 32]) -> (String, String) {
        let millis = starts_at.since(Instant::ZERO).as_millis();
        let field = format!("key:{millis}:{}-{}", self.node, self.shard);
        (field, STANDARD.encode(key))
    }
}
