//! Streams that outlive their connections: how they are taken up again, and when they are given up.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::Endpoint;
use super::exchanges::State;
use super::retention::Class;
use crate::model::{LogLevel, LogMessage};
use crate::server::ids::{EventId, ExchangeKey, StreamKey};
use crate::server::response::Refusal;
use crate::server::{Notification, Response, SessionId};
use crate::{Instant, sse};

impl Endpoint {
    /// Continues a stream on `exchange`, after the last event that the client saw.
    pub(super) fn resume(
        &mut self,
        now: Instant,
        exchange: ExchangeKey,
        session: SessionId,
        seen: &EventId,
    ) -> Result<(), Refusal> {
        let key = seen.stream;
        let stream = self.streams.get_mut(key).filter(|stream| {
            (seen.node, seen.shard) == (self.node, self.shard) && stream.session == Some(session)
        });
        let log = stream
            .and_then(|stream| stream.log.as_mut())
            .ok_or_else(Refusal::unknown_event)?;
        let missed = log
            .rewind(&mut self.ledger, now, seen.sequence)
            .ok_or_else(Refusal::unknown_event)?;

        if log.is_delivered() {
            // 204 is how SSE says "stop reconnecting", which a client that has no answer would do.
            let response = if log.ended_without_answer() {
                Response::empty(204)
            } else {
                Response::events([])
            };
            self.respond(exchange, response);
            self.attach(key, None);
        } else {
            self.attach(key, Some(exchange));
        }
        if missed > 0 {
            self.warn_of_gap(exchange, key, missed);
            self.report_gap(session, missed);
        }
        self.evict_sent(now, Some(session));
        Ok(())
    }

    /// What all event ids of a stream start with.
    pub(super) fn event_prefix(&self, key: StreamKey) -> String {
        if !self.is_replica() {
            return EventId::prefix(self.node, self.shard, key);
        }
        let stream = &self.streams[key];
        let calls = stream.calls.iter().map(|call| &self.calls[*call].call);
        let requests: Vec<_> = calls.filter_map(|call| call.message.id()).collect();
        let requests = stream.listener.is_none().then_some(&requests[..]);
        EventId::replica_prefix(self.node, self.shard, key, requests)
    }

    /// Moves a stream to another exchange, or to none because nothing of it is left to send.
    pub(super) fn attach(&mut self, key: StreamKey, exchange: Option<ExchangeKey>) {
        self.set_cut_at(key, None);
        if let Some(old) = core::mem::replace(&mut self.streams[key].exchange, exchange) {
            self.abandon(old);
        }
        if let Some(exchange) = exchange {
            self.exchanges[exchange].state = State::Opening(key);
        }
        if let Some(listener) = self.streams[key].listener {
            let streams = &mut self.listeners[listener].streams;
            streams.retain(|other| *other != key);
            streams.push(key);
        }
    }

    /// Drops what has been retained too long, or does not fit. `session` has just retained more.
    pub(super) fn evict_sent(&mut self, now: Instant, session: Option<SessionId>) {
        while let Some((ticket, key)) = self.ledger.retention.victim(now, session) {
            self.ledger.retention.release(ticket);
            match (ticket.class, &mut self.streams[key].log) {
                (Class::Frames, Some(log)) => log.evict(ticket),
                _ => self.remove_stream(now, key),
            }
        }
    }

    /// Gives up the cut streams for which nobody has come back in time.
    pub(super) fn expire_cut_streams(&mut self, now: Instant) {
        let timeout = self.gate.limits().replay_timeout;
        while let Some(&(cut_at, key)) = self.cut_streams.first()
            && cut_at + timeout <= now
        {
            let stream = &self.streams[key];
            // A call that is still making headway keeps its stream.
            if !stream.calls.is_empty() && !stream.has_blocked_producer && now + timeout > now {
                self.set_cut_at(key, Some(now));
            } else {
                self.give_up(now, key);
            }
        }
    }

    /// Whether unsent output is within its budget, once cut streams have made what room they can.
    #[inline]
    pub(super) fn make_room_for_output(&mut self, now: Instant) -> bool {
        while self.ledger.held() > self.ledger.max_unsent {
            let mut cut = self.cut_streams.iter().map(|(_, key)| *key);
            let log = |key: &StreamKey| self.streams[*key].log.as_ref();
            let Some(oldest) = cut.find(|key| log(key).is_some_and(|log| log.held() > 0)) else {
                return false;
            };
            self.give_up(now, oldest);
        }
        // Each shard answers for an equal part of what connections hold, so that the parts add up.
        self.ledger.held() + self.gate.budgets().stalled.used() / self.ledger.shards
            <= self.ledger.max_unsent
    }

    /// Drops a stream with what it has not sent, and cancels the calls that fed it.
    pub(super) fn give_up(&mut self, now: Instant, key: StreamKey) {
        self.report_unsent(key, self.streams[key].awaited);
        for call in self.streams[key].calls.clone() {
            self.cancel(now, call, None);
        }
        self.remove_stream(now, key);
    }

    /// Drops a stream with what it has not sent, because its client can no longer come back for it.
    ///
    /// Its calls go on, and each reports its own answer as missed. Those that have asked end here.
    pub(super) fn strand(&mut self, now: Instant, key: StreamKey) {
        let calls = self.streams[key].calls.iter();
        let asking = calls.filter(|call| self.calls[**call].questions.is_some());
        self.report_unsent(key, asking.count());
        self.remove_stream(now, key);
    }

    fn report_unsent(&mut self, key: StreamKey, answers: usize) {
        let stream = &self.streams[key];
        let missed = stream.log.as_ref().map_or(0, |log| log.unsent_frames()) + answers as u64;
        if let Some(session) = stream.session.filter(|_| missed > 0) {
            self.report_gap(session, missed);
        }
    }

    fn warn_of_gap(&mut self, exchange: ExchangeKey, stream: StreamKey, missed: u64) {
        let text = format!(
            "{missed} messages of this stream are no longer kept for resumption, and were skipped"
        );
        let warning =
            Notification::Log(LogMessage::new(LogLevel::Warning, text).logger("mcp-sansio"));
        sse::encode_with(&mut self.exchanges[exchange].preamble, None, |out| {
            warning.write(out, &[])
        });
        if let Some(listener) = self.streams[stream].listener {
            self.listeners.mark_sent_again(listener);
        }
    }
}
