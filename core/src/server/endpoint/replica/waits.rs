//! Commands that are under way, and what follows each.

use alloc::boxed::Box;
use alloc::string::ToString;
use alloc::vec::Vec;
use core::mem;

use super::held::Held;
use crate::Instant;
use crate::model::Change;
use crate::server::ids::{ExchangeKey, NodeId};
use crate::server::replica::{Ack, Body, Command, Header, Name, Operation, Outcome, Ticket};
use crate::server::{Action, Endpoint, Response, SessionId};

/// For each shard. Past it, a request that needs the store gets 503.
const MAX_WAITS: usize = 16_384;
/// For the store, and for a node that is asked something: 3 s.
const STORE_TICKS: u8 = 12;
/// For holders to acknowledge an edit that the store has: 1 s.
const ACK_TICKS: u8 = 5;

pub(super) struct Wait {
    then: Then,
    ticks_left: u8,
    /// How many nodes were sent the message, once the store has said so.
    reached: Option<usize>,
    acks: usize,
    /// What the acknowledgements have said so far.
    heard: Ack,
}

/// What a command was for.
pub(super) enum Then {
    Create(Held, SessionId, Response),
    Load(SessionId),
    Refresh(SessionId),
    Edit(Held),
    Delete(Held),
    Claim(SessionId, Option<Held>),
    /// With the length of the answer.
    Answer(Held, usize),
    Probe(SessionId),
    Notify(SessionId),
    Pull(ExchangeKey),
    Broadcast(Option<Vec<Change>>),
    LoadKeys(Option<Held>),
    StoreKeys,
    /// Nothing, but a shutdown waits for it.
    Flush,
    /// No command, but a pause.
    Retry(Held),
}

impl Then {
    fn needs_acks(&self) -> bool {
        use Then::{Answer, Claim, Delete, Edit, Probe};
        matches!(
            self,
            Edit(_) | Delete(_) | Claim(..) | Answer(..) | Probe(_)
        )
    }
}

impl Endpoint {
    /// Takes the outcome of a [`Command`].
    pub fn handle_outcome(&mut self, now: Instant, ticket: Ticket, outcome: Outcome) {
        let replica = self.replica.as_mut().filter(|_| ticket.shard == self.shard);
        let Some(wait) = replica.and_then(|replica| replica.waits.get_mut(&ticket.number)) else {
            return;
        };
        let is_for_one_node = matches!(wait.then, Then::Answer(..) | Then::Probe(_));
        // A store may count others too, such as an operator who watches all channels.
        let outcome = match outcome {
            Outcome::Reached(count) if is_for_one_node => Outcome::Reached(count.min(1)),
            other => other,
        };
        match outcome {
            Outcome::Reached(count) if wait.then.needs_acks() && wait.acks < count => {
                wait.reached = Some(count);
                if !is_for_one_node {
                    wait.ticks_left = ACK_TICKS;
                }
            }
            _ => self.end_wait(now, ticket.number, outcome),
        }
    }

    pub(super) fn handle_ack(&mut self, now: Instant, ack: &Ack) {
        let Some(wait) = self.replica().waits.get_mut(&ack.ticket) else {
            return;
        };
        wait.acks += 1;
        wait.heard.is_listening |= ack.is_listening;
        if ack.marks.is_some() {
            wait.heard.marks.clone_from(&ack.marks);
        }
        if let Some(count) = wait.reached.filter(|count| wait.acks >= *count) {
            self.end_wait(now, ack.ticket, Outcome::Reached(count));
        }
    }

    /// Whether a new command could succeed.
    pub(super) fn can_submit(&mut self) -> bool {
        let replica = self.replica();
        replica.is_linked && replica.waits.len() < MAX_WAITS
    }

    /// A message whose receivers acknowledge it to the next command that is submitted.
    pub(super) fn asking(&mut self, session: Name, body: Body, payload: &[u8]) -> Vec<u8> {
        let ticket = Some(self.replica().next_ticket);
        Header {
            ticket,
            ..self.header(Some(session), body)
        }
        .encode(payload)
    }

    pub(super) fn header(&self, session: Option<Name>, body: Body) -> Header {
        Header {
            from: self.node,
            session,
            ticket: None,
            body,
        }
    }

    /// Sends a message about a session, to which no acknowledgement is due.
    pub(super) fn tell(&mut self, to: NodeId, about: Name, body: Body, payload: &[u8]) {
        let message = self.header(Some(about), body).encode(payload);
        self.submit(send(to, message), None);
    }

    pub(super) fn submit(&mut self, operation: Operation, then: Option<Then>) {
        let ticket = Ticket {
            number: self.add_wait(then, STORE_TICKS),
            shard: self.shard,
        };
        let command = Box::new(Command { ticket, operation });
        self.actions.push_back(Action::Store(command));
    }

    /// Goes on with a request in about half a second.
    pub(super) fn retry_later(&mut self, held: Held) {
        self.add_wait(Some(Then::Retry(held)), 3);
    }

    pub(super) fn tick_waits(&mut self, now: Instant) {
        let mut overdue = Vec::new();
        for (&number, wait) in &mut self.replica().waits {
            wait.ticks_left -= 1;
            let outcome = match (&wait.then, wait.reached) {
                (Then::Answer(..), _) | (_, None) => Outcome::Failed,
                // The store has it. A holder that is this late hears of it when it can.
                (_, Some(count)) => Outcome::Reached(count),
            };
            overdue.extend((wait.ticks_left == 0).then_some((number, outcome)));
        }
        for (number, outcome) in overdue {
            self.end_wait(now, number, outcome);
        }
    }

    pub(super) fn fail_waits(&mut self, now: Instant) {
        for wait in mem::take(&mut self.replica().waits).into_values() {
            let outcome = match (&wait.then, wait.reached) {
                (Then::Delete(_), Some(count)) => Outcome::Reached(count),
                _ => Outcome::Failed,
            };
            self.follow(now, wait, outcome);
        }
    }

    fn add_wait(&mut self, then: Option<Then>, ticks_left: u8) -> u64 {
        let replica = self.replica();
        let number = replica.next_ticket;
        replica.next_ticket += 1;
        if let Some(then) = then {
            let wait = Wait {
                then,
                ticks_left,
                reached: None,
                acks: 0,
                heard: Ack::default(),
            };
            replica.waits.insert(number, wait);
            self.start_ticking();
        }
        number
    }

    fn end_wait(&mut self, now: Instant, number: u64, outcome: Outcome) {
        if let Some(wait) = self.replica().waits.remove(&number) {
            self.follow(now, wait, outcome);
            self.check_copies(now);
        }
    }

    fn follow(&mut self, now: Instant, wait: Wait, outcome: Outcome) {
        match wait.then {
            Then::Create(held, id, response) => self.created(now, held, id, response, &outcome),
            Then::Load(id) => self.loaded(now, id, outcome),
            Then::Refresh(id) => self.refreshed(now, id, &outcome),
            Then::Edit(held) => self.edited(now, held, &outcome),
            Then::Delete(held) => self.deleted(now, held, &outcome),
            Then::Claim(id, held) => self.claimed(now, id, held, &outcome, wait.heard.marks),
            Then::Answer(held, len) => {
                self.replica().answer_bytes -= len;
                self.answered(now, held, &outcome)
            }
            Then::Probe(id) => self.probed(id, &outcome, wait.heard.is_listening),
            Then::Notify(_) if matches!(outcome, Outcome::Reached(1..)) => {}
            Then::Notify(id) => self.report_gap(id, 1),
            Then::Pull(exchange) => self.pulled(now, exchange, &outcome),
            Then::Broadcast(changes) => self.broadcast_done(changes, &outcome),
            Then::LoadKeys(held) => self.keys_loaded(now, held, outcome),
            Then::StoreKeys => self.keys_stored(&outcome),
            Then::Flush => {}
            Then::Retry(held) => self.advance(now, held),
        }
    }
}

pub(super) fn send(to: NodeId, message: Vec<u8>) -> Operation {
    Operation::Send {
        node: to.to_string(),
        message,
    }
}
