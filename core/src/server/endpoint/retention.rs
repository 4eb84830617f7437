//! Decides how long sent chunks stay available for resumption.

use alloc::collections::{BTreeMap, BTreeSet};
use core::time::Duration;

use crate::Instant;
use crate::server::ids::StreamKey;
use crate::server::{Limits, SessionId};

/// An index of all retained chunks in the order in which they were sent.
pub(super) struct Retention {
    shelves: [Shelf; 2],
    next_number: u64,
    max_bytes: usize,
    max_session_bytes: usize,
    timeout: Duration,
}

/// Frames and results have a budget each, so that a flood of either cannot push out the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Frames,
    Result,
}

/// A chunk's place in the index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ticket {
    pub(super) class: Class,
    number: u64,
}

#[derive(Default)]
struct Shelf {
    entries: BTreeMap<u64, Entry>,
    shares: BTreeMap<SessionId, Share>,
    bytes: usize,
}

pub(super) struct Entry {
    pub(super) session: SessionId,
    pub(super) stream: StreamKey,
    pub(super) bytes: usize,
    pub(super) sent_at: Instant,
}

#[derive(Default)]
struct Share {
    numbers: BTreeSet<u64>,
    bytes: usize,
}

impl Retention {
    pub(super) fn new(limits: &Limits, shards: usize) -> Self {
        Self {
            shelves: Default::default(),
            next_number: 0,
            max_bytes: (limits.max_replay_bytes / shards)
                .max(limits.max_session_replay_bytes.min(limits.max_replay_bytes)),
            max_session_bytes: limits.max_session_replay_bytes,
            timeout: limits.replay_timeout,
        }
    }

    pub(super) fn keep(&mut self, class: Class, entry: Entry) -> Ticket {
        let number = self.next_number;
        self.next_number += 1;
        let shelf = &mut self.shelves[class as usize];
        let share = shelf.shares.entry(entry.session).or_default();
        share.numbers.insert(number);
        share.bytes += entry.bytes;
        shelf.bytes += entry.bytes;
        shelf.entries.insert(number, entry);
        Ticket { class, number }
    }

    pub(super) fn release(&mut self, ticket: Ticket) {
        let shelf = &mut self.shelves[ticket.class as usize];
        let Some(entry) = shelf.entries.remove(&ticket.number) else {
            return;
        };
        shelf.bytes -= entry.bytes;
        let Some(share) = shelf.shares.get_mut(&entry.session) else {
            return;
        };
        share.numbers.remove(&ticket.number);
        share.bytes -= entry.bytes;
        if share.numbers.is_empty() {
            shelf.shares.remove(&entry.session);
        }
    }

    /// A chunk that has to go: for its age, for the overall budget, or for that of `session`. No
    /// budget takes the newest chunk, however large it is.
    pub(super) fn victim(
        &self,
        now: Instant,
        session: Option<SessionId>,
    ) -> Option<(Ticket, StreamKey)> {
        [Class::Frames, Class::Result]
            .into_iter()
            .find_map(|class| {
                let shelf = &self.shelves[class as usize];
                let (&oldest, entry) = shelf.entries.first_key_value()?;
                let number = match session.and_then(|session| shelf.shares.get(&session)) {
                    Some(share)
                        if share.bytes > self.max_session_bytes && share.numbers.len() > 1 =>
                    {
                        *share.numbers.first()?
                    }
                    _ if shelf.bytes > self.max_bytes && shelf.entries.len() > 1 => oldest,
                    _ if entry.sent_at + self.timeout <= now => oldest,
                    _ => return None,
                };
                Some((Ticket { class, number }, shelf.entries.get(&number)?.stream))
            })
    }

    /// When the oldest chunk has to go.
    #[inline]
    pub(super) fn deadline(&self) -> Option<Instant> {
        let oldest = self
            .shelves
            .iter()
            .filter_map(|shelf| shelf.entries.first_key_value());
        oldest.map(|(_, entry)| entry.sent_at + self.timeout).min()
    }

    pub(super) fn bytes(&self) -> usize {
        self.shelves.iter().map(|shelf| shelf.bytes).sum()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.shelves
            .iter()
            .all(|shelf| shelf.entries.is_empty() && shelf.shares.is_empty())
    }
}
