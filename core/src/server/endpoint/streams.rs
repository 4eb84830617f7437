//! What is owed to one POST or GET, and how it becomes JSON or an event stream.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem;

use bytes::Bytes;
use smallvec::SmallVec;

use super::Endpoint;
use super::exchanges::State;
use super::log::{Kind, Ledger, Log};
use crate::Instant;
use crate::model::Revision;
use crate::server::gate::Accept;
use crate::server::ids::{CallKey, ExchangeKey, ListenerKey, StreamKey};
use crate::server::reply::Answer;
use crate::server::{Response, SessionId};

pub(super) struct Stream {
    pub(super) revision: Revision,
    pub(super) accept: Accept,
    pub(super) session: Option<SessionId>,
    pub(super) exchange: Option<ExchangeKey>,
    /// Present once the answer has become an event stream.
    pub(super) log: Option<Box<Log>>,
    /// Present if it carries changes rather than answers.
    pub(super) listener: Option<ListenerKey>,
    /// Whether changes have gone on another of its listener's streams since it last carried any.
    pub(super) was_passed_over: bool,
    pub(super) calls: SmallVec<[CallKey; 2]>,
    /// Requests that have been neither answered nor cancelled.
    pub(super) awaited: usize,
    /// For a batch, the answers that wait for the rest. They count as unsent.
    pub(super) batch: Option<Vec<Vec<u8>>>,
    pub(super) has_blocked_producer: bool,
    /// Its place in `cut_streams`.
    pub(super) cut_at: Option<Instant>,
}

impl Stream {
    pub(super) fn has_unsent(&self) -> bool {
        self.log.as_ref().is_some_and(|log| log.has_unsent())
    }

    /// Whether its client gets an id to resume from before any message.
    pub(super) fn is_primed(&self) -> bool {
        self.session.is_some() && self.revision.has_priming()
    }

    fn take_batch(&mut self, ledger: &mut Ledger) -> Vec<Vec<u8>> {
        let answers = self.batch.take().unwrap_or_default();
        ledger.unsent -= answers.iter().map(Vec::len).sum::<usize>();
        answers
    }
}

impl Endpoint {
    #[inline]
    pub(super) fn add_stream(
        &mut self,
        exchange: ExchangeKey,
        revision: Revision,
        accept: Accept,
        session: Option<SessionId>,
    ) -> StreamKey {
        let key = self.streams.insert(Stream {
            revision,
            accept,
            session,
            exchange: Some(exchange),
            log: None,
            listener: None,
            was_passed_over: false,
            calls: SmallVec::new(),
            awaited: 0,
            batch: None,
            has_blocked_producer: false,
            cut_at: None,
        });
        self.exchanges[exchange].state = State::Waiting(key);
        key
    }

    /// Makes the answer an event stream, unless it is one already.
    pub(super) fn open_stream(&mut self, key: StreamKey) {
        let stream = &self.streams[key];
        let (None, Some(exchange)) = (&stream.log, stream.exchange) else {
            return;
        };
        let mut log = match stream.session {
            Some(session) => Log::resumable(self.event_prefix(key), session, key),
            None => Log::default(),
        };
        let stream = &mut self.streams[key];
        if stream.listener.is_none()
            && let Some(session) = stream.session.and_then(|id| self.sessions.get_mut(&id))
        {
            session.streams.insert(key);
        }
        if stream.is_primed() {
            log.write_priming(&mut self.exchanges[exchange].preamble);
        }
        for answer in stream.take_batch(&mut self.ledger) {
            log.push_alone(&mut self.ledger, Kind::Pinned, Some(&answer));
        }
        stream.log = Some(Box::new(log));
        self.exchanges[exchange].state = State::Opening(key);
        self.wake(exchange);
    }

    /// Adds a notification, which `data` writes as one line, whether or not there is room.
    #[inline]
    pub(super) fn push_frame(&mut self, key: StreamKey, data: impl FnOnce(&mut Vec<u8>)) {
        self.write_to(key, |log, ledger| log.push(ledger, data));
    }

    /// Adds a JSON message, if any, that must not be evicted with the notifications.
    pub(super) fn push_lasting(&mut self, key: StreamKey, kind: Kind, message: Option<&[u8]>) {
        self.write_to(key, |log, ledger| log.push_alone(ledger, kind, message));
    }

    /// Accounts for one of a stream's requests: by its answer, or by none if it was cancelled.
    #[inline]
    pub(super) fn settle(&mut self, now: Instant, key: StreamKey, answer: Option<Answer>) {
        let stream = &mut self.streams[key];
        stream.awaited -= 1;
        let is_last = stream.awaited == 0;
        if stream.log.is_some() {
            if stream.cut_at.is_some() {
                self.set_cut_at(key, Some(now));
            }
            let kind = if is_last { Kind::End } else { Kind::Pinned };
            return self.push_lasting(key, kind, answer.as_ref().map(|answer| &answer.json[..]));
        }
        let accept = stream.accept;
        let response = match (&mut stream.batch, answer) {
            (None, Some(answer)) => answer.into_response(accept),
            (None, None) => respond_with_all(accept, &[]),
            (Some(answers), answer) => {
                self.ledger.unsent += answer.as_ref().map_or(0, |answer| answer.json.len());
                answers.extend(answer.map(|answer| answer.json));
                if !is_last {
                    return;
                }
                respond_with_all(accept, &stream.take_batch(&mut self.ledger))
            }
        };
        if let Some(exchange) = self.streams.remove(key).and_then(|stream| stream.exchange) {
            self.respond(exchange, response);
        }
    }

    /// The next frames to send, which makes room for their producers.
    pub(super) fn take_frames(&mut self, now: Instant, key: StreamKey) -> Option<(Bytes, Kind)> {
        if !self.streams[key].has_unsent() {
            self.queue_changes(key);
        }
        let stream = &mut self.streams[key];
        let log = stream.log.as_mut()?;
        let taken = log.take(&mut self.ledger, now);
        if log.has_drained(&self.ledger) && mem::take(&mut stream.has_blocked_producer) {
            for call in stream.calls.clone() {
                self.unblock(call);
            }
        }
        taken
    }

    /// Parts a stream from its exchange, and keeps it if a client could come back for it.
    pub(super) fn detach(&mut self, now: Instant, key: StreamKey) {
        let stream = &mut self.streams[key];
        stream.exchange = None;
        let (session, listener) = (stream.session, stream.listener);
        self.touch_session(now, session);
        match (&self.streams[key].log, listener) {
            _ if session.is_none() || self.gate.is_closing() => self.strand(now, key),
            (None, _) => self.remove_stream(now, key),
            (Some(log), Some(listener)) => {
                self.set_cut_at(key, log.has_unsent().then_some(now));
                self.hand_over_changes(listener, self.streams[key].revision);
            }
            (Some(log), None) if log.is_delivered() => {}
            (Some(_), None) => self.set_cut_at(key, Some(now)),
        }
    }

    /// Drops a stream. Its calls are cancelled if they are stateless, and otherwise go on unheard.
    pub(super) fn remove_stream(&mut self, now: Instant, key: StreamKey) {
        self.set_cut_at(key, None);
        let Some(mut stream) = self.streams.remove(key) else {
            return;
        };
        stream.take_batch(&mut self.ledger);
        if let Some(log) = &mut stream.log {
            log.forget(&mut self.ledger);
        }
        if let Some(session) = stream.session.and_then(|id| self.sessions.get_mut(&id)) {
            session.streams.remove(&key);
        }
        if let Some(listener) = stream.listener {
            self.remove_listening_stream(listener, key);
        }
        if let Some(exchange) = stream.exchange {
            self.abandon(exchange);
        }
        for call in stream.calls {
            self.calls[call].stream = None;
            if stream.revision.is_stateless() || self.calls[call].questions.is_some() {
                self.cancel(now, call, None);
            } else if stream.has_blocked_producer {
                self.unblock(call);
            }
        }
    }

    pub(super) fn set_cut_at(&mut self, key: StreamKey, cut_at: Option<Instant>) {
        let Some(stream) = self.streams.get_mut(key) else {
            return;
        };
        if let Some(before) = mem::replace(&mut stream.cut_at, cut_at) {
            self.cut_streams.remove(&(before, key));
        }
        self.cut_streams.extend(cut_at.map(|cut_at| (cut_at, key)));
    }

    #[inline]
    fn write_to(&mut self, key: StreamKey, write: impl FnOnce(&mut Log, &mut Ledger)) {
        if self.streams[key].log.is_none() {
            self.open_stream(key);
        }
        let stream = &mut self.streams[key];
        if let Some(log) = &mut stream.log {
            write(log, &mut self.ledger);
        }
        if let Some(exchange) = stream.exchange {
            self.wake(exchange);
        }
    }
}

/// The response for a batch's answers, or for none because all was cancelled.
fn respond_with_all(accept: Accept, answers: &[Vec<u8>]) -> Response {
    match answers {
        [_, ..] if accept.json => {
            Response::json(200, [&b"["[..], &answers.join(&b','), b"]"].concat())
        }
        _ if accept.sse => Response::events(answers.iter().map(Vec::as_slice)),
        _ => Response::empty(202),
    }
}
