//! Runs of handlers: their start, what they say on the way, and their end.

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;
use core::mem;

use super::Endpoint;
use super::questions::Questions;
use crate::Instant;
use crate::jsonrpc::{Error, Id};
use crate::model::LogLevel;
use crate::server::ids::{CallKey, StreamKey};
use crate::server::notification::progress_start;
use crate::server::reply::{Answer, ReplyKind};
use crate::server::response::Refusal;
use crate::server::{Action, Call, CallId, Notification, Reply, SendError, SessionId};

pub(super) struct Running {
    pub(super) call: Call,
    /// Absent for a notification, and once nobody can hear the call any more.
    pub(super) stream: Option<StreamKey>,
    /// Present between runs, while the client is being asked.
    pub(super) questions: Option<Box<Questions>>,
    /// Empty until the first progress is sent.
    progress_start: Vec<u8>,
}

impl Endpoint {
    /// Sends a notification on a call's stream, in order with the others and before its answer.
    ///
    /// One that the client did not ask for or cannot receive is dropped, and that is `Ok`.
    #[inline]
    pub fn notify(&mut self, call: CallId, notification: &Notification) -> Result<(), SendError> {
        let running = self.running(call).ok_or(SendError::Gone)?;
        let Some(key) = running.stream else {
            return Ok(());
        };
        let stream = &self.streams[key];
        let is_wanted = match notification {
            Notification::Progress(_) => {
                !running.progress_start.is_empty()
                    || running.call.message.progress_token().is_some()
            }
            Notification::Log(message) => self
                .log_level(&running.call)
                .is_some_and(|level| message.level >= level),
            Notification::Other { .. } => true,
        };
        if !is_wanted || !stream.accept.sse {
            return Ok(());
        }
        if stream
            .log
            .as_ref()
            .is_some_and(|log| !log.has_room(&self.ledger))
        {
            self.streams[key].has_blocked_producer = true;
            return Err(SendError::Blocked);
        }
        let running = &mut self.calls[call.key];
        let mut start = mem::take(&mut running.progress_start);
        if start.is_empty() {
            start = running
                .call
                .message
                .progress_token()
                .map(progress_start)
                .unwrap_or_default();
        }
        self.push_frame(key, |out| notification.write(out, &start));
        self.calls[call.key].progress_start = start;
        Ok(())
    }

    /// Ends a call with its reply. This never blocks.
    #[inline]
    pub fn finish(&mut self, now: Instant, reply: Reply) {
        if !self.is_running(reply.call) {
            return;
        }
        match reply.kind {
            ReplyKind::Answer(answer) => self.end_call(now, reply.call.key, Some(answer)),
            ReplyKind::Ask(ask) => self.ask(now, reply.call.key, *ask),
        }
    }

    /// Whether a call has been dispatched, and has been neither finished nor cancelled.
    #[inline]
    pub fn is_running(&self, call: CallId) -> bool {
        self.running(call).is_some()
    }

    /// Ends a call's HTTP response for now, so that a long call holds no connection. The client
    /// comes back for the rest by itself.
    ///
    /// Only clients in a 2025-11-25 session do that, so for others this does nothing.
    pub fn release_connection(&mut self, call: CallId) {
        let Some(key) = self.running(call).and_then(|running| running.stream) else {
            return;
        };
        let stream = &self.streams[key];
        if let Some(exchange) = stream
            .exchange
            .filter(|_| stream.is_primed() && stream.accept.sse)
        {
            self.open_stream(key);
            self.exchanges[exchange].is_released = true;
            self.wake(exchange);
        }
    }

    #[inline]
    pub(super) fn start_call(
        &mut self,
        now: Instant,
        mut call: Call,
        stream: Option<StreamKey>,
    ) -> Result<(), Refusal> {
        if self.gate.is_closing() {
            return Err(Refusal::shutting_down());
        }
        let has_room = self.make_room_for_output(now);
        let limits = self.gate.limits();
        if !has_room {
            return Err(Refusal::busy(format!(
                "over {} bytes wait for clients to read them (max_unsent_bytes)",
                limits.max_unsent_bytes
            )));
        }
        let session = call.session().and_then(|id| self.sessions.get_mut(&id));
        if session
            .as_ref()
            .is_some_and(|session| session.calls.len() >= limits.max_session_calls)
        {
            return Err(Refusal::busy(format!(
                "the session already runs {} calls (max_session_calls)",
                limits.max_session_calls
            )));
        }
        if !self.gate.budgets().calls.take(1) {
            return Err(Refusal::busy(format!(
                "the server already runs {} calls (max_calls)",
                limits.max_calls
            )));
        }
        let key = self.calls.insert_with_key(|key| {
            call.id.key = key;
            Running {
                call: call.clone(),
                stream,
                questions: None,
                progress_start: Vec::new(),
            }
        });
        if let Some(session) = session {
            session.calls.push(key);
        }
        if let Some(stream) = stream {
            self.streams[stream].calls.push(key);
        }
        self.total_calls += 1;
        self.actions.push_back(Action::Dispatch(call));
        Ok(())
    }

    /// Acts on `notifications/cancelled`. If the client gave several calls that id, it ends them all.
    pub(super) fn cancel_request(&mut self, now: Instant, session: SessionId, id: Id<'_>) {
        for key in self.calls_named(session, id) {
            self.cancel(now, key, None);
        }
    }

    pub(super) fn calls_named(&self, session: SessionId, id: Id<'_>) -> Vec<CallKey> {
        let calls = self.sessions[&session].calls.iter().copied();
        calls
            .filter(|key| self.calls[*key].call.message.id().map(Id) == Some(id))
            .collect()
    }

    /// Ends a call without its handler's say. The client gets `error`, or no answer at all.
    pub(super) fn cancel(&mut self, now: Instant, key: CallKey, error: Option<&Error>) {
        let Some(running) = self.calls.get(key) else {
            return;
        };
        let answer = error.map(|error| running.call.answer_error(error));
        match running.questions {
            None => self.actions.push_back(Action::Cancel(running.call.id)),
            Some(_) => self.withdraw_questions(key),
        }
        self.end_call(now, key, answer);
    }

    #[inline]
    pub(super) fn end_call(&mut self, now: Instant, key: CallKey, answer: Option<Answer>) {
        let Some(Running { call, stream, .. }) = self.calls.remove(key) else {
            return;
        };
        self.gate.budgets().calls.give_back(1);
        if let Some(session) = call.session().and_then(|id| self.sessions.get_mut(&id)) {
            session.active_at = now;
            if let Some(index) = session.calls.iter().rposition(|other| *other == key) {
                session.calls.swap_remove(index);
            }
        }
        match (stream, call.session()) {
            (Some(stream), _) => {
                self.streams[stream].calls.retain(|other| *other != key);
                self.settle(now, stream, answer);
            }
            (None, Some(session)) if answer.is_some() && !call.is_notification() => {
                self.report_gap(session, 1)
            }
            (None, _) => {}
        }
    }

    pub(super) fn unblock(&mut self, key: CallKey) {
        self.actions
            .push_back(Action::Unblock(self.calls[key].call.id));
    }

    #[inline]
    fn running(&self, id: CallId) -> Option<&Running> {
        self.calls
            .get(id.key)
            .filter(|running| running.call.id == id && running.questions.is_none())
    }

    /// The least level that a call's client wants, if it wants any messages.
    fn log_level(&self, call: &Call) -> Option<LogLevel> {
        if call.revision.is_stateless() {
            return serde_json::from_str(call.message.part(call.message.layout.log_level)?).ok();
        }
        Some(
            call.session()
                .and_then(|id| self.sessions.get(&id))
                .map_or(LogLevel::Info, |session| session.log_level),
        )
    }
}
