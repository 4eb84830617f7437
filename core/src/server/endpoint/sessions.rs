//! Sessions: their start, their owner, their idleness and their end.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::ToString;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

use chacha20::rand_core::Rng;

use super::Endpoint;
use super::listeners::ListVersions;
use crate::jsonrpc::Error;
use crate::model::{LogLevel, Revision};
use crate::server::gate::Accept;
use crate::server::ids::{CallKey, ListenerKey, StreamKey};
use crate::server::message::Message;
use crate::server::response::Refusal;
use crate::server::{Action, Principal, Response, SessionEnd, SessionId, reply};
use crate::{Instant, json};

pub(super) struct Session {
    pub(super) revision: Revision,
    /// The params of its `initialize`.
    pub(super) client: Arc<str>,
    pub(super) owner: Option<Box<str>>,
    pub(super) log_level: LogLevel,
    pub(super) calls: Vec<CallKey>,
    /// Those of its POSTs' streams that have a log. Its listener knows those of its GETs.
    pub(super) streams: BTreeSet<StreamKey>,
    /// Made on first use. It then catches up from `lists_at_start`.
    pub(super) listener: Option<ListenerKey>,
    pub(super) lists_at_start: ListVersions,
    pub(super) active_at: Instant,
    /// Its place in `idle_sessions`, which is corrected only when it reaches the front.
    queued_at: Instant,
}

impl Endpoint {
    /// When the session that would make room for a new one was last active, if any would.
    ///
    /// With all [`max_sessions`](crate::server::Limits::max_sessions) in use, a host with shards
    /// gives `initialize` to the one for which this is earliest.
    pub fn evictable_since(&mut self, now: Instant) -> Option<Instant> {
        self.longest_idle(now, self.gate.limits().evict_after, SessionEnd::Evicted)
            .map(|(since, _)| since)
    }

    /// When the session that has been idle the longest was last active, or a little earlier.
    pub(super) fn idle_since(&self) -> Option<Instant> {
        self.idle_sessions.first().map(|(since, _)| *since)
    }

    pub(super) fn initialize(
        &mut self,
        now: Instant,
        message: &Arc<Message>,
        accept: Accept,
    ) -> Result<(Response, Option<SessionId>), Refusal> {
        let requested = message.param("protocolVersion").and_then(json::string);
        let requested = requested
            .ok_or_else(|| Error::invalid_params("initialize needs protocolVersion as a string"))?;
        let revision = Revision::parse(&requested).filter(|revision| !revision.is_stateless());
        let revision = revision.unwrap_or(Revision::LATEST_WITH_SESSIONS);

        let id = self
            .gate
            .config()
            .keeps_sessions
            .then(|| self.start_session(now, message, revision))
            .transpose()?;
        let call = self.unstarted_call(message, revision, None);
        let result = self.greeting.initialize(self.gate.config(), revision);
        let response = call
            .answer_with(|out| out.extend_from_slice(reply::inside(result).as_bytes()))
            .into_response(accept);
        let response = match id {
            Some(id) => response.with_header("mcp-session-id", id.to_string()),
            None => response,
        };
        Ok((response, id))
    }

    /// The session that a request names. To anyone but its owner it looks like any unknown one.
    #[inline]
    pub(super) fn enter_session(
        &mut self,
        now: Instant,
        id: SessionId,
        principal: Option<&Principal>,
    ) -> Result<&mut Session, Refusal> {
        let subject = principal.map(|principal| principal.subject.as_str());
        let session = self
            .sessions
            .get_mut(&id)
            .filter(|session| session.owner.as_deref() == subject);
        let session = session.ok_or_else(Refusal::unknown_session)?;
        session.active_at = now;
        Ok(session)
    }

    pub(super) fn touch_session(&mut self, now: Instant, id: Option<SessionId>) {
        if let Some(session) = id.and_then(|id| self.sessions.get_mut(&id)) {
            session.active_at = now;
        }
    }

    pub(super) fn end_session(&mut self, now: Instant, id: SessionId, reason: SessionEnd) {
        let Some(session) = self.sessions.get(&id) else {
            return;
        };
        for call in session.calls.clone() {
            self.cancel(
                now,
                call,
                Some(&Error::invalid_request("the session has ended")),
            );
        }
        self.drop_copy(now, id, reason);
        let Some(session) = self.sessions.remove(&id) else {
            return;
        };
        for key in Vec::from_iter(self.streams_of(&session)) {
            let stream = &mut self.streams[key];
            // A connected client still gets what it is owed.
            if let (Some(log), Some(_), None) = (&mut stream.log, stream.exchange, stream.listener)
            {
                stream.session = None;
                log.stop_retaining(&mut self.ledger);
            } else if reason == SessionEnd::Deleted {
                self.remove_stream(now, key);
            } else {
                self.strand(now, key);
            }
        }
        if let Some(listener) = session.listener {
            self.remove_listener(listener);
        }
        self.idle_sessions.remove(&(session.queued_at, id));
        self.gate.budgets().sessions.give_back(1);
        self.gate
            .budgets()
            .client_bytes
            .give_back(session.client.len());
        self.actions.push_back(Action::ExpireSession(id, reason));
    }

    /// Ends the session that has been idle the longest, if that is at least `idle`.
    pub(super) fn end_idle_session(
        &mut self,
        now: Instant,
        idle: Duration,
        reason: SessionEnd,
    ) -> bool {
        self.longest_idle(now, idle, reason)
            .map(|(_, id)| self.end_session(now, id, reason))
            .is_some()
    }

    fn longest_idle(
        &mut self,
        now: Instant,
        idle: Duration,
        reason: SessionEnd,
    ) -> Option<(Instant, SessionId)> {
        while let Some(&(queued_at, id)) = self.idle_sessions.first()
            && queued_at + idle <= now
            && let Some(session) = self.sessions.get(&id)
        {
            // Strictly later, so that the loop ends even if `idle` is zero.
            let mut active_at = now + Duration::from_micros(1);
            if !self.is_busy(session) {
                if session.active_at > queued_at {
                    active_at = session.active_at;
                } else if reason != SessionEnd::TimedOut || !self.outlives_idleness(id, active_at) {
                    return Some((queued_at, id));
                }
            }
            self.sessions.entry(id).and_modify(|session| {
                (session.active_at, session.queued_at) = (active_at, active_at);
            });
            self.idle_sessions.pop_first();
            self.idle_sessions.insert((active_at, id));
        }
        None
    }

    pub(super) fn is_busy(&self, session: &Session) -> bool {
        let is_open = |key| self.streams[key].exchange.is_some();
        !session.calls.is_empty() || self.streams_of(session).any(is_open)
    }

    fn streams_of<'a>(&'a self, session: &'a Session) -> impl Iterator<Item = StreamKey> {
        let listening = session
            .listener
            .map_or(&[][..], |key| &self.listeners[key].streams[..]);
        listening.iter().chain(&session.streams).copied()
    }

    fn start_session(
        &mut self,
        now: Instant,
        message: &Message,
        revision: Revision,
    ) -> Result<SessionId, Refusal> {
        let client = message.params().unwrap_or("{}");
        self.make_room_for_session(now, client.len(), self.gate.limits().evict_after)?;
        let id = SessionId::new(self.shard, [self.rng.next_u64(), self.rng.next_u64()]);
        let principal = message.source.principal.as_ref();
        let owner = principal.map(|principal| principal.subject.as_str());
        self.add_session(now, id, revision, client, owner);
        Ok(id)
    }

    /// Reserves a place and `bytes`, if need be by evicting sessions that have been `idle`.
    pub(super) fn make_room_for_session(
        &mut self,
        now: Instant,
        bytes: usize,
        idle: Duration,
    ) -> Result<(), Refusal> {
        while let Err(refusal) = self.reserve_session(bytes) {
            if refusal.status != 503 || !self.end_idle_session(now, idle, SessionEnd::Evicted) {
                return Err(refusal);
            }
        }
        Ok(())
    }

    /// Adds a session for which room has been made.
    pub(super) fn add_session(
        &mut self,
        now: Instant,
        id: SessionId,
        revision: Revision,
        client: &str,
        owner: Option<&str>,
    ) {
        let session = Session {
            revision,
            client: client.into(),
            owner: owner.map(Into::into),
            log_level: LogLevel::Info,
            calls: Vec::new(),
            streams: BTreeSet::new(),
            listener: None,
            lists_at_start: self.listeners.versions(),
            active_at: now,
            queued_at: now,
        };
        self.sessions.insert(id, Box::new(session));
        self.idle_sessions.insert((now, id));
        self.actions.push_back(Action::StartSession(id));
    }

    fn reserve_session(&self, bytes: usize) -> Result<(), Refusal> {
        let (budgets, limit) = (self.gate.budgets(), self.gate.limits().max_sessions);
        self.reserve_client_bytes(bytes, bytes)?;
        if !budgets.sessions.take(1) {
            budgets.client_bytes.give_back(bytes);
            return Err(Refusal::busy(format!(
                "the server already has {limit} sessions in recent use (max_sessions)"
            )));
        }
        Ok(())
    }

    /// Makes room to remember `bytes` more for a client, for which that makes `holding`.
    pub(super) fn reserve_client_bytes(&self, bytes: usize, holding: usize) -> Result<(), Refusal> {
        let limits = self.gate.limits();
        if holding > limits.max_client_bytes {
            return Err(Refusal::new(
                413,
                format!(
                    "the server remembers at most {} bytes for a client (max_client_bytes)",
                    limits.max_client_bytes
                ),
            ));
        }
        if !self.gate.budgets().client_bytes.take_bytes(bytes, holding) {
            return Err(Refusal::busy(format!(
                "the server remembers at most {} bytes for all clients (max_total_client_bytes)",
                limits.max_total_client_bytes
            )));
        }
        Ok(())
    }
}
