//! A stream of another replica's that a client has resumed here.
//!
//! Pieces are numbered. If one is lost, the relay starts over from the last event that it has.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::mem;

use bytes::Bytes;
use slotmap::{Key, KeyData};

use super::held::Held;
use super::unavailable;
use super::waits::{Then, send};
use crate::jsonrpc::{self, Error};
use crate::server::endpoint::exchanges::State;
use crate::server::gate::Kind;
use crate::server::ids::{EventId, ExchangeKey};
use crate::server::replica::{Body, Name, Outcome, Piece, Pull, RelayId};
use crate::server::response::{EMPTY_COMMENT, Refusal};
use crate::server::{Endpoint, Response, SessionId, Transmit};
use crate::{Instant, json, sse};

/// Between pulls that only show that both ends are alive: 1 s.
const PULL_TICKS: u8 = 4;
/// Without a piece before the other replica counts as dead: 10 s.
const SILENT_TICKS: u8 = 40;
/// Pulls in a row that find nobody. Fewer may only mean that the other is reconnecting.
const MISSED_PULLS: u8 = 3;

pub(super) struct Relay {
    session: SessionId,
    /// The last event that has come.
    seen: EventId,
    expires_at: Option<Instant>,
    /// The request, until the other replica has accepted it.
    held: Option<Held>,
    is_open: bool,
    is_over: bool,
    ready: VecDeque<Bytes>,
    ready_bytes: usize,
    attempt: Attempt,
    silent_ticks: u8,
    ticks_since_pull: u8,
    missed_pulls: u8,
}

#[derive(Default)]
struct Attempt {
    number: u32,
    pieces: u64,
    received: u64,
    credit: u64,
    unfinished: Vec<u8>,
}

impl Endpoint {
    /// The next part of a held exchange's response, if it is a relayed one.
    pub(in crate::server) fn poll_relay(
        &mut self,
        now: Instant,
        key: ExchangeKey,
    ) -> Option<Transmit> {
        let window = self.gate.limits().stream_window;
        let relays = &mut self.replica().relays;
        let relay = relays.get_mut(&key).filter(|relay| relay.held.is_none())?;
        if !mem::replace(&mut relay.is_open, true) {
            let origin = self.exchanges[key].origin.as_deref();
            let head = Response::event_stream().readable_by(origin);
            return Some(Transmit::OpenStream(head));
        }
        let frames = relay.ready.pop_front()?;
        relay.ready_bytes -= frames.len();
        if relay.is_over {
            self.end_relay_if_drained(key);
        } else if relay.credit(window) >= relay.attempt.credit + window as u64 / 2 {
            self.pull(now, key);
        }
        self.gate.budgets().stalled.give_back(frames.len());
        Some(Transmit::EmitSseFrame(frames))
    }

    /// Forgets a held exchange's relay, if it has one, and gives the stream back to its replica.
    pub(in crate::server) fn stop_relay(&mut self, key: ExchangeKey) {
        self.give_back(key);
        if let Some(relay) = self.replica().relays.remove(&key) {
            self.gate.budgets().stalled.give_back(relay.ready_bytes);
        }
    }

    pub(super) fn relay(&mut self, now: Instant, session: SessionId, held: Held) {
        let (key, Kind::Get(_, principal, Some(seen))) = (held.exchange, &held.kind) else {
            return;
        };
        // Every id that a replica makes has a purpose.
        if seen.purpose.is_none() {
            return self.refuse_held(&held, Refusal::unknown_event());
        }
        if !self.can_submit() || !self.make_room_for_output(now) {
            return self.refuse_held(&held, unavailable());
        }
        if !self.exchanges.contains_key(key) {
            return;
        }
        let relay = Relay {
            session,
            seen: seen.clone(),
            expires_at: principal.as_ref().and_then(|it| it.expires_at),
            held: Some(held),
            is_open: false,
            is_over: false,
            ready: VecDeque::new(),
            ready_bytes: 0,
            attempt: Attempt::default(),
            silent_ticks: 0,
            ticks_since_pull: 0,
            missed_pulls: 0,
        };
        self.replica().relays.insert(key, relay);
        self.pull(now, key);
    }

    pub(super) fn handle_piece(
        &mut self,
        now: Instant,
        id: RelayId,
        index: u64,
        piece: Piece,
        bytes: &Bytes,
    ) {
        let (key, window) = (
            KeyData::from_ffi(id.0).into(),
            self.gate.limits().stream_window,
        );
        let relay = self.replica().relays.get_mut(&key);
        let Some(relay) = relay.filter(|relay| relay.id(key) == id && !relay.is_over) else {
            return;
        };
        (relay.silent_ticks, relay.missed_pulls) = (0, 0);
        match piece {
            Piece::Unknown | Piece::Closing => return self.lose_relay(now, key, piece),
            Piece::Lost => return self.restart_relay(now, key),
            _ if index != relay.attempt.pieces => return self.restart_relay(now, key),
            Piece::NoContent if !relay.is_open => {
                relay.is_over = true;
                self.stop_relay(key);
                return self.respond(key, Response::empty(204));
            }
            Piece::End | Piece::NoContent => return self.end_relay(key, EMPTY_COMMENT.into()),
            Piece::Frames | Piece::Part => {}
        }
        let attempt = &mut relay.attempt;
        attempt.pieces += 1;
        attempt.received += bytes.len() as u64;
        if piece == Piece::Part || !attempt.unfinished.is_empty() {
            attempt.unfinished.extend_from_slice(bytes);
        }
        if piece == Piece::Frames {
            let frames = match attempt.unfinished.is_empty() {
                true => bytes.clone(),
                false => mem::take(&mut attempt.unfinished).into(),
            };
            relay.seen.sequence = last_sequence(&frames).unwrap_or(relay.seen.sequence);
            self.queue_relayed(key, frames);
        } else if relay.credit(window) > relay.attempt.credit {
            self.pull(now, key);
        }
    }

    pub(super) fn pulled(&mut self, now: Instant, key: ExchangeKey, outcome: &Outcome) {
        let replica = self.replica();
        if let (Outcome::Reached(0), Some(relay)) = (outcome, replica.relays.get_mut(&key))
            && now >= replica.recovers_until
            && !relay.is_over
        {
            (relay.missed_pulls, relay.ticks_since_pull) = (relay.missed_pulls + 1, PULL_TICKS);
            if relay.missed_pulls >= MISSED_PULLS {
                self.lose_relay(now, key, Piece::Closing);
            }
        }
    }

    pub(super) fn tick_relays(&mut self, now: Instant) {
        let is_closing = self.gate.is_closing();
        let is_overdue = self.shutdown_deadline.is_some_and(|end| end <= now);
        for key in self.live_relays() {
            let Some(relay) = self.replica().relays.get_mut(&key) else {
                continue;
            };
            relay.silent_ticks += 1;
            relay.ticks_since_pull = relay.ticks_since_pull.saturating_add(1);
            if relay.silent_ticks >= SILENT_TICKS || (is_closing && relay.seen.is_of_get_stream()) {
                self.lose_relay(now, key, Piece::Closing);
            } else if is_overdue {
                self.release_relay(key);
            } else if relay.ticks_since_pull >= PULL_TICKS {
                self.pull(now, key);
            }
        }
    }

    pub(super) fn restart_relays(&mut self, now: Instant) {
        for key in self.live_relays() {
            self.restart_relay(now, key);
        }
    }

    fn give_back(&mut self, key: ExchangeKey) {
        let replica = self.replica();
        if let Some(relay) = replica
            .relays
            .get(&key)
            .filter(|it| !it.is_over && replica.is_linked)
        {
            let (owner, name, id) = (relay.seen.node, Name::of(relay.session), relay.id(key));
            self.tell(owner, name, Body::Stop(id), &[]);
        }
    }

    fn live_relays(&mut self) -> Vec<ExchangeKey> {
        let live = self.replica().relays.iter().filter(|(_, it)| !it.is_over);
        live.map(|(key, _)| *key).collect()
    }

    fn restart_relay(&mut self, now: Instant, key: ExchangeKey) {
        if let Some(relay) = self.replica().relays.get_mut(&key) {
            relay.attempt = Attempt {
                number: relay.attempt.number.wrapping_add(1),
                ..Attempt::default()
            };
            self.pull(now, key);
        }
    }

    fn pull(&mut self, now: Instant, key: ExchangeKey) {
        let (window, replica) = (self.gate.limits().stream_window, self.replica());
        let Some(relay) = replica.relays.get_mut(&key).filter(|_| replica.is_linked) else {
            return;
        };
        (relay.attempt.credit, relay.ticks_since_pull) = (relay.credit(window), 0);
        let start = (
            relay.seen.shard,
            relay.seen.stream.data().as_ffi(),
            relay.seen.sequence,
        );
        let pull = Pull {
            relay: relay.id(key),
            start: (relay.attempt.pieces == 0).then_some(start),
            expires_in: relay.expires_at.map(|at| at.since(now).as_millis() as u64),
            credit: relay.attempt.credit,
        };
        let (owner, name) = (relay.seen.node, Name::of(relay.session));
        let message = self.header(Some(name), Body::Pull(pull)).encode(&[]);
        self.submit(send(owner, message), Some(Then::Pull(key)));
    }

    /// The rest of the stream will never come. A GET stream starts anew, and each call gets an error.
    fn lose_relay(&mut self, now: Instant, key: ExchangeKey, cause: Piece) {
        let Some(relay) = self.replica().relays.get_mut(&key) else {
            return;
        };
        let (session, is_get) = (relay.session, relay.seen.is_of_get_stream());
        let requests = relay.seen.requests();
        let is_refused = cause == Piece::Unknown || requests.is_empty();
        if let Some(held) = relay.held.take_if(|_| is_get || is_refused) {
            self.stop_relay(key);
            return match is_get {
                true => self.carry_on(now, session, held),
                false => self.refuse_held(&held, Refusal::unknown_event()),
            };
        }
        let error = Error::internal(
            "the replica that ran this call has stopped or cannot be reached, so its outcome is unknown",
        );
        let mut frames = EMPTY_COMMENT.to_vec();
        for request in &requests {
            let mut answer = Vec::new();
            jsonrpc::write::error(&mut answer, Some(request), &error);
            sse::encode_with(&mut frames, None, |out| json::write_one_line(out, &answer));
        }
        self.give_back(key);
        self.end_relay(key, frames.into());
        if !requests.is_empty() {
            self.report_gap(session, requests.len() as u64);
        }
    }

    /// Ends the response without an error: the call goes on, and another replica can relay the rest.
    fn release_relay(&mut self, key: ExchangeKey) {
        self.give_back(key);
        self.end_relay(key, EMPTY_COMMENT.into());
    }

    fn end_relay(&mut self, key: ExchangeKey, last_frames: Bytes) {
        self.queue_relayed(key, last_frames);
        let relays = &mut self.replica().relays;
        relays.entry(key).and_modify(|relay| relay.is_over = true);
    }

    fn queue_relayed(&mut self, key: ExchangeKey, frames: Bytes) {
        let len = frames.len();
        if let Some(relay) = self.replica().relays.get_mut(&key) {
            relay.held = None;
            relay.ready_bytes += len;
            relay.ready.push_back(frames);
            self.gate.budgets().stalled.force(len);
            self.wake(key);
        }
    }

    fn end_relay_if_drained(&mut self, key: ExchangeKey) {
        if self.replica().relays[&key].ready.is_empty() {
            self.stop_relay(key);
            self.exchanges[key].state = State::Closing;
        }
    }
}

impl Relay {
    fn id(&self, key: ExchangeKey) -> RelayId {
        RelayId(key.data().as_ffi(), self.attempt.number)
    }

    /// What may have been sent in all, for a window to be full. An unfinished frame is not counted,
    /// as it may be larger than the window.
    fn credit(&self, window: usize) -> u64 {
        self.attempt.received + window.max(1).saturating_sub(self.ready_bytes) as u64
    }
}

/// The sequence number of the last of some whole frames that has an id.
fn last_sequence(frames: &[u8]) -> Option<u64> {
    let mut lines = frames.rsplit(|byte| *byte == b'\n');
    let id = lines.find_map(|line| line.strip_prefix(b"id: "))?;
    Some(EventId::parse(id)?.sequence)
}
