//! A stream's encoded frames. The same bytes are its send queue and its replay log.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;

use bytes::Bytes;

use super::retention::{Class, Entry, Retention, Ticket};
use crate::server::ids::StreamKey;
use crate::server::{Limits, SessionId};
use crate::{Instant, json, sse};

/// Frames in chunks: first those that were sent, then those that wait, then one that still grows.
///
/// Sent chunks are kept only if the stream is resumable, and go when their ticket is called. Unsent
/// ones never go before the log does.
#[derive(Default)]
pub(super) struct Log {
    resumable: Option<Resumable>,
    chunks: VecDeque<Chunk>,
    sent_chunks: usize,
    growing: Vec<u8>,
    growing_frames: u32,
    /// The sequence number of the newest frame. They count from 1.
    newest: u64,
    unsent: usize,
    /// The cost of its pinned chunks that were sent, until the ticket of its end takes that over.
    pinned: usize,
}

struct Resumable {
    session: SessionId,
    stream: StreamKey,
    id_prefix: Box<str>,
}

struct Chunk {
    bytes: Bytes,
    /// The sequence number of its last frame.
    last: u64,
    frames: u32,
    kind: Kind,
    ticket: Option<Ticket>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Notifications.
    Frames,
    /// A question, or an answer within a batch. It stays as long as the log.
    Pinned,
    /// The last answer, or nothing if the stream ends without one. When it goes, the log goes.
    End,
}

/// What all logs of an endpoint hold together.
pub(super) struct Ledger {
    pub(super) unsent: usize,
    /// Sent, and yet not to be evicted. It shares the budget of what is unsent.
    pub(super) pinned: usize,
    pub(super) max_unsent: usize,
    pub(super) shards: usize,
    window: usize,
    pub(super) retention: Retention,
}

impl Ledger {
    pub(super) fn new(limits: &Limits, shards: usize) -> Self {
        Self {
            unsent: 0,
            pinned: 0,
            max_unsent: limits.max_unsent_bytes / shards,
            shards,
            window: limits.stream_window,
            retention: Retention::new(limits, shards),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.held() == 0 && self.retention.is_empty()
    }

    /// The bytes that no eviction frees.
    pub(super) fn held(&self) -> usize {
        self.unsent + self.pinned
    }
}

impl Log {
    /// A log whose frames have ids.
    pub(super) fn resumable(id_prefix: String, session: SessionId, stream: StreamKey) -> Self {
        let id_prefix = id_prefix.into();
        Self {
            resumable: Some(Resumable {
                session,
                stream,
                id_prefix,
            }),
            ..Self::default()
        }
    }

    /// Whether a producer may add a frame.
    #[inline]
    pub(super) fn has_room(&self, ledger: &Ledger) -> bool {
        self.unsent == 0 || (self.unsent < ledger.window && ledger.unsent < ledger.max_unsent / 2)
    }

    /// Whether a blocked producer should go on. Waiting for half a window keeps its turns long.
    pub(super) fn has_drained(&self, ledger: &Ledger) -> bool {
        self.unsent <= ledger.window / 2 && self.has_room(ledger)
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.unsent > 0
    }

    /// Its share of [`Ledger::held`].
    pub(super) fn held(&self) -> usize {
        self.unsent + self.pinned
    }

    pub(super) fn unsent_frames(&self) -> u64 {
        let waiting = self
            .chunks
            .range(self.sent_chunks..)
            .map(|chunk| u64::from(chunk.frames));
        waiting.sum::<u64>() + u64::from(self.growing_frames)
    }

    /// Whether its end has been sent.
    pub(super) fn is_delivered(&self) -> bool {
        !self.has_unsent()
            && self
                .chunks
                .back()
                .is_some_and(|chunk| chunk.kind == Kind::End)
    }

    pub(super) fn ended_without_answer(&self) -> bool {
        self.chunks
            .back()
            .is_some_and(|chunk| chunk.kind == Kind::End && chunk.frames == 0)
    }

    /// Adds a notification, which `data` writes as one line.
    #[inline]
    pub(super) fn push(&mut self, ledger: &mut Ledger, data: impl FnOnce(&mut Vec<u8>)) {
        self.append(ledger, data);
        let full = ledger.window / 4;
        if self.growing.len() >= full {
            self.seal(ledger, Kind::Frames);
            self.growing.reserve(full + full / 16);
        }
    }

    /// Adds a JSON message, if any, in a chunk of its own. This is always admitted.
    pub(super) fn push_alone(&mut self, ledger: &mut Ledger, kind: Kind, message: Option<&[u8]>) {
        self.seal(ledger, Kind::Frames);
        if let Some(message) = message {
            self.growing.reserve_exact(message.len() + 64);
            self.append(ledger, |out| json::write_one_line(out, message));
        }
        self.seal(ledger, kind);
    }

    /// The next chunk to send, which from now on counts as sent.
    pub(super) fn take(&mut self, ledger: &mut Ledger, now: Instant) -> Option<(Bytes, Kind)> {
        if self.sent_chunks == self.chunks.len() {
            self.seal(ledger, Kind::Frames);
            self.growing = Vec::new();
        }
        let chunk = self.chunks.get(self.sent_chunks)?;
        let taken = (chunk.bytes.clone(), chunk.kind);
        self.mark_next_sent(ledger, now);
        Some(taken)
    }

    /// Goes on after frame `seen`, and says how many frames after it are no longer here. `None` if
    /// there never was such a frame.
    ///
    /// Chunks that the client has seen keep their tickets, so that one which polls pays only for
    /// what is new.
    pub(super) fn rewind(&mut self, ledger: &mut Ledger, now: Instant, seen: u64) -> Option<u64> {
        let owed = self.newest.checked_sub(seen)?;
        self.seal(ledger, Kind::Frames);

        let boundary = self.chunks.partition_point(|chunk| chunk.last <= seen);
        while self.sent_chunks > boundary {
            self.mark_last_unsent(ledger);
        }
        let front = self
            .chunks
            .get_mut(boundary)
            .and_then(|chunk| chunk.split_through(seen));
        let seen_chunks = boundary + usize::from(front.is_some());
        if let Some(front) = front {
            self.count_unsent(ledger, front.cost() - front.bytes.len());
            self.chunks.insert(boundary, front);
        }
        while self.sent_chunks < seen_chunks {
            self.mark_next_sent(ledger, now);
        }
        Some(owed - self.unsent_frames())
    }

    /// Drops the sent notifications that `ticket` stands for.
    pub(super) fn evict(&mut self, ticket: Ticket) {
        if let Some(index) = self
            .chunks
            .iter()
            .position(|chunk| chunk.ticket == Some(ticket))
        {
            self.chunks.remove(index);
            self.sent_chunks -= 1;
        }
        if self.chunks.is_empty() {
            self.chunks.shrink_to_fit();
        }
    }

    /// Drops what was sent and stops keeping more, because the session is over.
    pub(super) fn stop_retaining(&mut self, ledger: &mut Ledger) {
        let sent = self.chunks.drain(..mem::take(&mut self.sent_chunks));
        sent.filter_map(|chunk| chunk.ticket)
            .for_each(|ticket| ledger.retention.release(ticket));
        ledger.pinned -= mem::take(&mut self.pinned);
        self.resumable = None;
    }

    /// Takes everything of this log out of the ledger.
    pub(super) fn forget(&mut self, ledger: &mut Ledger) {
        let tickets = self
            .chunks
            .iter_mut()
            .filter_map(|chunk| chunk.ticket.take());
        tickets.for_each(|ticket| ledger.retention.release(ticket));
        ledger.unsent -= mem::take(&mut self.unsent);
        ledger.pinned -= mem::take(&mut self.pinned);
        self.sent_chunks = 0;
    }

    /// Writes the event that gives a client an id to resume from before any message has one.
    pub(super) fn write_priming(&self, out: &mut Vec<u8>) {
        if let Some(resumable) = &self.resumable {
            out.extend_from_slice(b"retry: 1000\n");
            sse::encode_with(out, Some((resumable.id_prefix.as_bytes(), 0)), |_| {});
        }
    }

    #[inline]
    fn append(&mut self, ledger: &mut Ledger, data: impl FnOnce(&mut Vec<u8>)) {
        self.newest += 1;
        self.growing_frames += 1;
        let before = self.growing.len();
        self.growing.reserve(if before == 0 { 192 } else { 0 });
        let id = self
            .resumable
            .as_ref()
            .map(|resumable| (resumable.id_prefix.as_bytes(), self.newest));
        sse::encode_with(&mut self.growing, id, data);
        self.count_unsent(ledger, self.growing.len() - before);
    }

    fn seal(&mut self, ledger: &mut Ledger, kind: Kind) {
        if self.growing_frames == 0 && kind != Kind::End {
            return;
        }
        let mut bytes = mem::take(&mut self.growing);
        // Budgets count lengths, so spare capacity must not linger.
        if bytes.capacity() - bytes.len() > bytes.len() / 8 + 128 {
            bytes.shrink_to_fit();
        }
        let frames = mem::take(&mut self.growing_frames);
        let chunk = Chunk {
            bytes: bytes.into(),
            last: self.newest,
            frames,
            kind,
            ticket: None,
        };
        self.count_unsent(ledger, chunk.cost() - chunk.bytes.len());
        self.chunks.push_back(chunk);
    }

    fn mark_next_sent(&mut self, ledger: &mut Ledger, now: Instant) {
        let (cost, kind) = (
            self.chunks[self.sent_chunks].cost(),
            self.chunks[self.sent_chunks].kind,
        );
        self.unsent -= cost;
        ledger.unsent -= cost;
        let Some(Resumable {
            session, stream, ..
        }) = self.resumable
        else {
            self.chunks.pop_front();
            return;
        };
        let entry = |bytes| Entry {
            session,
            stream,
            bytes,
            sent_at: now,
        };
        self.chunks[self.sent_chunks].ticket = match kind {
            Kind::Frames => Some(ledger.retention.keep(Class::Frames, entry(cost))),
            Kind::Pinned => {
                self.pinned += cost;
                ledger.pinned += cost;
                None
            }
            Kind::End => {
                let pinned = mem::take(&mut self.pinned);
                ledger.pinned -= pinned;
                Some(ledger.retention.keep(Class::Result, entry(pinned + cost)))
            }
        };
        self.sent_chunks += 1;
    }

    /// Undoes [`mark_next_sent`](Self::mark_next_sent).
    fn mark_last_unsent(&mut self, ledger: &mut Ledger) {
        self.sent_chunks -= 1;
        let chunk = &mut self.chunks[self.sent_chunks];
        let (cost, kind) = (chunk.cost(), chunk.kind);
        if let Some(ticket) = chunk.ticket.take() {
            ledger.retention.release(ticket);
        }
        ledger.pinned -= self.pinned;
        self.pinned = match kind {
            Kind::Frames => self.pinned,
            Kind::Pinned => self.pinned - cost,
            Kind::End => {
                let pinned = self.chunks.iter().filter(|it| it.kind == Kind::Pinned);
                pinned.map(Chunk::cost).sum()
            }
        };
        ledger.pinned += self.pinned;
        self.count_unsent(ledger, cost);
    }

    #[inline]
    fn count_unsent(&mut self, ledger: &mut Ledger, bytes: usize) {
        self.unsent += bytes;
        ledger.unsent += bytes;
    }
}

impl Chunk {
    /// Its bytes, and an estimate of the bookkeeping that it keeps alive.
    fn cost(&self) -> usize {
        let words = if self.kind == Kind::End { 128 } else { 32 };
        self.bytes.len() + words * size_of::<usize>()
    }

    /// Splits off the frames up to and including `sequence`, if it has any. It has a later one.
    fn split_through(&mut self, sequence: u64) -> Option<Self> {
        let frames = u64::from(self.frames)
            .checked_sub(self.last - sequence)
            .filter(|frames| *frames > 0)?;
        // Frames hold no blank line but the one that ends them.
        let end = memchr::memmem::find_iter(&self.bytes, b"\n\n").nth(frames as usize - 1)? + 2;
        self.frames -= frames as u32;
        let bytes = Bytes::copy_from_slice(&self.bytes[..end]);
        self.bytes = Bytes::copy_from_slice(&self.bytes[end..]);
        Some(Self {
            bytes,
            last: sequence,
            frames: frames as u32,
            kind: self.kind,
            ticket: None,
        })
    }
}
