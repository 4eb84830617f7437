//! A stream of this replica's that a client has resumed at another. It runs on an exchange like any
//! other, whose host is this file and whose socket buffer is the credit that the other has given.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::time::Duration;

use bytes::Bytes;
use slotmap::KeyData;

use super::waits::{Then, send};
use crate::Instant;
use crate::server::endpoint::Timer;
use crate::server::ids::{EventId, ExchangeKey, NodeId};
use crate::server::replica::{Body, Name, Piece, Pull, RelayId};
use crate::server::{Endpoint, ExchangeId, SessionId, Transmit};

/// Without a pull before the other replica counts as gone: 15 s.
const SILENT_TICKS: u8 = 60;

#[derive(Default)]
pub(super) struct Loans {
    table: BTreeMap<ExchangeKey, Loan>,
    by_relay: BTreeMap<(NodeId, RelayId), ExchangeKey>,
}

struct Loan {
    to: NodeId,
    relay: RelayId,
    session: Name,
    /// The rest of some frames that were larger than the credit.
    rest: Bytes,
    pieces: u64,
    sent: u64,
    credit: u64,
    silent_ticks: u8,
}

impl Loans {
    pub(super) fn is_empty(&self) -> bool {
        self.table.is_empty()
    }
}

impl Endpoint {
    /// Whether an exchange that has something to send is lent, so that its host need not hear of it.
    pub(in crate::server) fn wake_loan(&mut self, key: ExchangeKey) -> bool {
        let is_lent = (self.replica.as_ref()).is_some_and(|it| it.loans.table.contains_key(&key));
        if is_lent {
            self.timers.insert((Instant::ZERO, Timer::Loan(key)));
        }
        is_lent
    }

    /// Sends what the credit allows.
    pub(in crate::server) fn feed_loan(&mut self, now: Instant, key: ExchangeKey) {
        while let Some(loan) = self.replica().loans.table.get_mut(&key)
            && loan.sent < loan.credit
        {
            if !loan.rest.is_empty() {
                let len = (loan.credit - loan.sent).min(loan.rest.len() as u64);
                let bytes = loan.rest.split_to(len as usize);
                let piece = match loan.rest.is_empty() {
                    true => Piece::Frames,
                    false => Piece::Part,
                };
                self.send_piece(key, piece, &bytes);
                continue;
            }
            let shard = self.shard;
            let end = match self.poll_transmit(now, ExchangeId { key, shard }) {
                None => return,
                Some(Transmit::OpenStream(_)) => continue,
                Some(Transmit::EmitSseFrame(frames)) => {
                    let loans = &mut self.replica().loans.table;
                    loans.entry(key).and_modify(|loan| loan.rest = frames);
                    continue;
                }
                Some(Transmit::SendResponse(it)) if it.status() == 204 => Piece::NoContent,
                Some(Transmit::SendResponse(_) | Transmit::CloseStream) => Piece::End,
            };
            self.send_piece(key, end, &[]);
            self.remove_loan(now, key);
        }
    }

    pub(super) fn handle_pull(
        &mut self,
        now: Instant,
        from: NodeId,
        name: Name,
        session: Option<SessionId>,
        pull: &Pull,
    ) {
        let key = match self.replica().loans.by_relay.get(&(from, pull.relay)) {
            Some(key) => Ok(*key),
            None => self.lend(now, from, name, session, pull),
        };
        let key = match key {
            Ok(key) => key,
            Err(piece) => return self.tell(from, name, Body::Piece(pull.relay, 0, piece), &[]),
        };
        let Some(loan) = self.replica().loans.table.get_mut(&key) else {
            return;
        };
        (loan.credit, loan.silent_ticks) = (pull.credit, 0);
        let before = loan.pieces;
        self.feed_loan(now, key);
        if let Some(loan) = self.replica().loans.table.get(&key)
            && loan.pieces == before
        {
            self.send_piece(key, Piece::Part, &[]);
        }
    }

    pub(super) fn end_loan(&mut self, now: Instant, to: NodeId, relay: RelayId) {
        if let Some(&key) = self.replica().loans.by_relay.get(&(to, relay)) {
            self.remove_loan(now, key);
        }
    }

    pub(super) fn recall_loans(&mut self, now: Instant) {
        while let Some((&key, _)) = self.replica().loans.table.first_key_value() {
            self.remove_loan(now, key);
        }
    }

    pub(super) fn tick_loans(&mut self, now: Instant) {
        let mut silent = Vec::new();
        for (&key, loan) in &mut self.replica().loans.table {
            loan.silent_ticks += 1;
            silent.extend((loan.silent_ticks >= SILENT_TICKS).then_some(key));
        }
        for key in silent {
            self.remove_loan(now, key);
        }
    }

    fn lend(
        &mut self,
        now: Instant,
        to: NodeId,
        name: Name,
        session: Option<SessionId>,
        pull: &Pull,
    ) -> Result<ExchangeKey, Piece> {
        let (shard, stream, sequence) = pull.start.ok_or(Piece::Lost)?;
        let unknown = match self.gate.is_closing() {
            true => Piece::Closing,
            false => Piece::Unknown,
        };
        let session = session.ok_or(unknown)?;
        let seen = EventId {
            node: self.node,
            shard,
            stream: KeyData::from_ffi(stream).into(),
            sequence,
            purpose: None,
        };
        let is_get = (self.streams.get(seen.stream)).is_some_and(|it| it.listener.is_some());
        if is_get && !self.is_listening(session) {
            return Err(unknown);
        }
        let key = self.add_exchange(now, None);
        self.exchanges[key].expires_at = pull.expires_in.map(|ms| now + Duration::from_millis(ms));
        if self.resume(now, key, session, &seen).is_err() {
            self.exchanges.remove(key);
            return Err(unknown);
        }
        self.touch_session(now, Some(session));
        let loan = Loan {
            to,
            relay: pull.relay,
            session: name,
            rest: Bytes::new(),
            pieces: 0,
            sent: 0,
            credit: 0,
            silent_ticks: 0,
        };
        let loans = &mut self.replica().loans;
        loans.table.insert(key, loan);
        loans.by_relay.insert((to, pull.relay), key);
        self.start_ticking();
        Ok(key)
    }

    fn send_piece(&mut self, key: ExchangeKey, piece: Piece, bytes: &[u8]) {
        if let Some(loan) = self.replica().loans.table.get_mut(&key) {
            let (to, session) = (loan.to, loan.session);
            let body = Body::Piece(loan.relay, loan.pieces, piece);
            loan.pieces += 1;
            loan.sent += bytes.len() as u64;
            let message = self.header(Some(session), body).encode(bytes);
            self.submit(
                send(to, message),
                (piece == Piece::End).then_some(Then::Flush),
            );
        }
    }

    fn remove_loan(&mut self, now: Instant, key: ExchangeKey) {
        let loans = &mut self.replica().loans;
        if let Some(loan) = loans.table.remove(&key) {
            loans.by_relay.remove(&(loan.to, loan.relay));
            let shard = self.shard;
            self.handle_disconnect(now, ExchangeId { key, shard });
        }
    }
}
