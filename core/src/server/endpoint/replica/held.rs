//! Requests that wait for the store or for other replicas before they take the ordinary way.

use alloc::collections::VecDeque;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;

use super::copies::REMEMBER_ENDS;
use super::record::field_of;
use super::unavailable;
use super::waits::{Then, send};
use crate::Instant;
use crate::jsonrpc::{Error, Id};
use crate::server::endpoint::exchanges::State;
use crate::server::endpoint::questions::question_of;
use crate::server::endpoint::requests::edits_session;
use crate::server::gate::{Accept, Kind, Messages};
use crate::server::ids::{ExchangeKey, NodeId};
use crate::server::message::Message;
use crate::server::replica::{Body, Name, Operation, Outcome};
use crate::server::response::Refusal;
use crate::server::{Endpoint, Response, SessionEnd, SessionId};

/// How often a request starts over because its session's record was lost under it.
const MAX_ATTEMPTS: u8 = 3;
/// A cancellation goes to all holders, and a store drops the subscribers of too large a message.
const MAX_CANCELLED_ID_BYTES: usize = 64 << 10;
/// The answers that a replica has on their way to others, unless it has only one for each shard. A
/// store drops a subscriber that falls far behind: Valkey does at 32 MB.
const MAX_ANSWER_BYTES: usize = 8 << 20;
const SMALL_ANSWER: usize = 64 << 10;

pub(super) struct Held {
    pub(super) exchange: ExchangeKey,
    pub(super) kind: Kind,
    accept: Accept,
    /// How many of its messages have been seen to. For a GET: whether the claim has been made.
    pub(super) done: usize,
    /// Whether it is a GET that follows a stream whose last frames are lost.
    pub(super) has_gap: bool,
    attempts: u8,
    edits: VecDeque<Result<(), Error>>,
}

/// What one message needs before it can be served.
enum Errand {
    Edit(String, Option<String>),
    Cancel(String),
    Answer(NodeId),
}

impl Endpoint {
    /// Whether a request must go through [`hold`](Self::hold).
    #[inline]
    pub(in crate::server) fn needs_replicas(&self, kind: &Kind) -> bool {
        let Some(replica) = self.replica.as_ref() else {
            return false;
        };
        match kind {
            Kind::InSession(id, Messages::One(message)) => {
                !message.is_request()
                    || edits_session(message.method())
                    || (replica.copies.get(id)).is_none_or(|copy| copy.stale_since.is_some())
            }
            Kind::Stateless(message, _) => replica
                .ring
                .as_ref()
                .is_some_and(|ring| has_state(message) || (ring.is_empty() && replica.is_linked)),
            Kind::Initialize(_) => self.gate.config().keeps_sessions,
            Kind::Sessionless(..) => false,
            Kind::InSession(..) | Kind::Get(..) | Kind::Delete(..) => true,
        }
    }

    #[inline(never)]
    pub(in crate::server) fn hold(
        &mut self,
        now: Instant,
        exchange: ExchangeKey,
        kind: Kind,
        accept: Accept,
    ) {
        self.exchanges[exchange].state = State::Held;
        let held = Held {
            exchange,
            kind,
            accept,
            done: 0,
            has_gap: false,
            attempts: 0,
            edits: VecDeque::new(),
        };
        match self.check_exchanges() {
            Ok(()) => self.advance(now, held),
            Err(refusal) => self.refuse_held(&held, refusal),
        }
    }

    /// How the next edit of the request that is being served went, if it was made beforehand.
    pub(in crate::server) fn edit_made_beforehand(&mut self) -> Option<Result<(), Error>> {
        self.replica.as_mut()?.edits.pop_front()
    }

    /// Takes a request's next step.
    pub(super) fn advance(&mut self, now: Instant, held: Held) {
        let (id, principal) = match &held.kind {
            Kind::Initialize(message) => return self.create(now, message.clone(), held),
            Kind::Stateless(..) => return self.open_shared_state(now, held, false),
            Kind::Sessionless(..) => return self.release(now, held),
            Kind::InSession(id, messages) => (*id, &messages.as_slice()[0].source.principal),
            Kind::Get(id, principal, _) | Kind::Delete(id, principal) => (*id, principal),
        };
        let replica = self.replica();
        match replica.copies.get(&id) {
            // While the store is away, a copy is the best that anyone knows.
            Some(copy) if copy.stale_since.is_none() || !replica.is_linked => {}
            _ => return self.load_for(now, id, held),
        }
        if let Err(refusal) = self.enter_session(now, id, principal.as_deref()) {
            return self.refuse_held(&held, refusal);
        }
        match held.kind {
            Kind::Get(..) => self.advance_get(now, id, held),
            Kind::Delete(..) => self.delete(id, held),
            _ => self.advance_messages(now, id, held),
        }
    }

    /// Lets a request take the ordinary way.
    pub(super) fn release(&mut self, now: Instant, mut held: Held) {
        if self.exchanges.contains_key(held.exchange) {
            self.replica().edits = mem::take(&mut held.edits);
            self.serve(now, held.exchange, &mut held.kind, held.accept);
            self.replica().edits.clear();
            // Its host was told to wait, and that set no timer.
            self.wake(held.exchange);
        }
    }

    pub(super) fn refuse_held(&mut self, held: &Held, refusal: Refusal) {
        self.answer_held(held, self.gate.refuse(refusal, held.kind.id()));
    }

    pub(super) fn answer_held(&mut self, held: &Held, response: Response) {
        if self.exchanges.contains_key(held.exchange) {
            self.respond(held.exchange, response);
        }
    }

    pub(super) fn created(
        &mut self,
        now: Instant,
        held: Held,
        id: SessionId,
        response: Response,
        outcome: &Outcome,
    ) {
        if let Outcome::Record(_) = outcome {
            return self.answer_held(&held, response);
        }
        self.end_session(now, id, SessionEnd::Evicted);
        self.refuse_held(&held, unavailable());
    }

    pub(super) fn edited(&mut self, now: Instant, mut held: Held, outcome: &Outcome) {
        if let Outcome::Reached(_) = outcome {
            held.done += 1;
            return self.advance(now, held);
        }
        // The copy may have an edit that the record lacks.
        if let Kind::InSession(id, _) | Kind::Get(id, ..) = held.kind {
            self.distrust_copy(now, id);
        }
        if matches!(outcome, Outcome::Failed) || held.attempts == MAX_ATTEMPTS {
            return self.refuse_held(&held, unavailable());
        }
        held.attempts += 1;
        if let Kind::InSession(_, messages) = &held.kind
            && edits_session(messages.as_slice()[held.done].method())
        {
            held.edits.pop_back();
        }
        self.advance(now, held);
    }

    pub(super) fn deleted(&mut self, now: Instant, held: Held, outcome: &Outcome) {
        match (&held.kind, outcome) {
            (Kind::Delete(id, _), Outcome::Reached(_) | Outcome::Removed) => {
                self.end_session(now, *id, SessionEnd::Deleted);
                self.answer_held(&held, Response::empty(200));
            }
            _ => self.refuse_held(&held, unavailable()),
        }
    }

    pub(super) fn answered(&mut self, now: Instant, mut held: Held, outcome: &Outcome) {
        match outcome {
            Outcome::Reached(1..) => self.edited(now, held, outcome),
            // Its replica may only be reconnecting.
            Outcome::Reached(0) if held.attempts == 0 || now < self.replica().recovers_until => {
                held.attempts = 1;
                self.retry_later(held);
            }
            Outcome::Reached(0) => {
                let cause = "the replica that asked this question has stopped; make the call again";
                self.refuse_held(&held, Refusal::new(400, cause));
            }
            _ => {
                let cause = "the replica that asked this question cannot be reached";
                self.refuse_held(&held, Refusal::busy(cause));
            }
        }
    }

    fn create(&mut self, now: Instant, message: Arc<Message>, held: Held) {
        let started = match (self.gate.is_closing(), self.can_submit()) {
            (true, _) => Err(Refusal::shutting_down()),
            (_, false) => Err(unavailable()),
            _ => self.initialize(now, &message, held.accept),
        };
        match started {
            Ok((response, Some(id))) => {
                self.add_copy(now, id, self.node).has_marks = true;
                let operation = Operation::Open {
                    record: Name::of(id).record(),
                    initial: self.write_record(id),
                    ttl: self.record_ttl(),
                };
                self.submit(operation, Some(Then::Create(held, id, response)));
            }
            Ok((response, None)) => self.answer_held(&held, response),
            Err(refusal) => self.refuse_held(&held, refusal),
        }
    }

    fn delete(&mut self, id: SessionId, held: Held) {
        if !self.can_submit() {
            return self.refuse_held(&held, unavailable());
        }
        let name = Name::of(id);
        let operation = Operation::Remove {
            record: name.record(),
            notice: self.asking(name, Body::Ended, &[]),
            remember: REMEMBER_ENDS,
        };
        self.submit(operation, Some(Then::Delete(held)));
    }

    fn advance_messages(&mut self, now: Instant, id: SessionId, mut held: Held) {
        while let Kind::InSession(_, messages) = &held.kind
            && (matches!(messages, Messages::One(_)) || self.sessions[&id].revision.has_batches())
            && let Some(message) = messages.as_slice().get(held.done).cloned()
        {
            let errand = match self.errand(id, &message, &mut held.edits) {
                Err(refusal) => return self.refuse_held(&held, refusal),
                Ok(Some(errand)) => errand,
                Ok(None) => {
                    held.done += 1;
                    continue;
                }
            };
            return match errand {
                Errand::Edit(field, value) => self.edit(id, field, value, Then::Edit(held)),
                Errand::Cancel(request) => {
                    self.tell_holders(id, Vec::new(), Body::Cancel(request), Then::Edit(held))
                }
                Errand::Answer(node) => self.pass_answer_on(id, node, &message, held),
            };
        }
        self.release(now, held);
    }

    fn pass_answer_on(&mut self, id: SessionId, node: NodeId, answer: &Message, held: Held) {
        let (len, limit) = (answer.text.len(), MAX_ANSWER_BYTES / self.ledger.shards);
        let under_way = &mut self.replica().answer_bytes;
        // Small ones always pass, so that one client's large answers hold up nobody else's.
        if len > SMALL_ANSWER && *under_way > 0 && *under_way + len > limit {
            let cause = "over 8 MiB of large answers are on their way to other replicas";
            return self.refuse_held(&held, Refusal::busy(cause));
        }
        *under_way += len;
        let message = self.asking(Name::of(id), Body::Answer, answer.text.as_bytes());
        self.submit(send(node, message), Some(Then::Answer(held, len)));
    }

    /// An edit is made to the copy right here, which is what checks it.
    fn errand(
        &mut self,
        id: SessionId,
        message: &Arc<Message>,
        edits: &mut VecDeque<Result<(), Error>>,
    ) -> Result<Option<Errand>, Refusal> {
        let is_edit = message.is_request() && edits_session(message.method());
        let errand = if message.is_response() {
            let asker = question_of(message).map(|question| question.node);
            asker.filter(|node| *node != self.node).map(Errand::Answer)
        } else if message.method() == "notifications/cancelled" {
            let request = message.param("requestId");
            let elsewhere = request.filter(|request| self.calls_named(id, Id(request)).is_empty());
            if elsewhere.is_some_and(|request| request.len() > MAX_CANCELLED_ID_BYTES) {
                let cause = "a requestId of over 64 KiB is not passed on to other replicas";
                return Err(Refusal::new(413, cause));
            }
            elsewhere.map(|request| Errand::Cancel(request.into()))
        } else {
            None
        };
        if (is_edit || errand.is_some()) && !self.can_submit() {
            return Err(unavailable());
        }
        if !is_edit {
            return Ok(errand);
        }
        let session = &self.sessions[&id];
        let client = Some((id, session.client.clone()));
        let call = self.unstarted_call(message, session.revision, client);
        let outcome = self.edit_session(&call);
        let field = outcome
            .is_ok()
            .then(|| field_of(&call, &self.sessions[&id]));
        edits.push_back(outcome);
        Ok(field.map(|(field, value)| Errand::Edit(field, value)))
    }
}

pub(super) fn has_state(message: &Message) -> bool {
    message.part(message.layout.request_state).is_some()
        && message.is_request()
        && message.has_subject()
}
