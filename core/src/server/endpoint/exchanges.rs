//! HTTP responses: what each sends next, and what its end means for its stream.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem;

use super::log::Kind;
use super::{Endpoint, Timer};
use crate::Instant;
use crate::server::ids::{ExchangeKey, StreamKey};
use crate::server::response::EMPTY_COMMENT;
use crate::server::{Action, ExchangeId, Response, Transmit};

pub(super) struct Exchange {
    pub(super) state: State,
    /// Frames for this response alone, which go before any of its stream's: the priming event, a
    /// gap's warning, a keep-alive.
    pub(super) preamble: Vec<u8>,
    /// Whether it ends as soon as it has nothing to send, leaving its stream to be resumed.
    pub(super) is_released: bool,
    /// When the credential that opened it expires, if it is one that lasts without end.
    pub(super) expires_at: Option<Instant>,
    /// The web page that may read the response.
    pub(super) origin: Option<Box<str>>,
    /// Whether the host waits for [`Action::PollTransmit`].
    is_parked: bool,
    active_at: Instant,
    timer: Option<Instant>,
}

pub(super) enum State {
    /// The head waits, because the answer may still turn out to be plain JSON.
    Waiting(StreamKey),
    /// It waits for the store that replicas share, or relays a stream of another replica's.
    Held,
    Responding(Response),
    Opening(StreamKey),
    Streaming(StreamKey),
    Closing,
}

impl Endpoint {
    /// The next part of an exchange's response.
    ///
    /// Ask only when there is room to send it: that is what holds back a handler whose client is
    /// slow. After `None`, [`Action::PollTransmit`] says when there is more.
    pub fn poll_transmit(&mut self, now: Instant, id: ExchangeId) -> Option<Transmit> {
        let exchange = self
            .exchanges
            .get_mut(id.key)
            .filter(|_| id.shard == self.shard)?;
        let transmit = match exchange.state {
            State::Waiting(_) => None,
            State::Held => self.poll_relay(now, id.key),
            State::Opening(stream) => {
                exchange.state = State::Streaming(stream);
                // Some proxies hold a head back until a byte of the body follows.
                if exchange.preamble.is_empty() && !self.streams[stream].has_unsent() {
                    exchange.preamble = EMPTY_COMMENT.to_vec();
                }
                Some(Transmit::OpenStream(
                    Response::event_stream().readable_by(exchange.origin.as_deref()),
                ))
            }
            State::Streaming(_) if !exchange.preamble.is_empty() => Some(Transmit::EmitSseFrame(
                mem::take(&mut exchange.preamble).into(),
            )),
            State::Streaming(stream) => self.next_frames(now, id.key, stream),
            State::Responding(_) | State::Closing => return self.conclude(id.key),
        };
        match (&transmit, self.exchanges.get_mut(id.key)) {
            (Some(_), Some(exchange)) => exchange.active_at = now,
            (None, Some(_)) => self.park(id.key),
            (_, None) => {}
        }
        transmit
    }

    /// Says that an exchange's client is gone.
    ///
    /// That cancels a stateless call. In a session the call goes on, and its stream can be resumed.
    pub fn handle_disconnect(&mut self, now: Instant, id: ExchangeId) {
        if id.shard == self.shard
            && let Some(exchange) = self.remove_exchange(id.key)
        {
            match exchange.state {
                State::Waiting(stream) | State::Opening(stream) | State::Streaming(stream) => {
                    self.detach(now, stream)
                }
                State::Held => self.stop_relay(id.key),
                State::Responding(_) | State::Closing => {}
            }
        }
    }

    /// The caller gives it its real state.
    #[inline]
    pub(super) fn add_exchange(&mut self, now: Instant, origin: Option<Box<str>>) -> ExchangeKey {
        self.exchanges.insert(Exchange {
            state: State::Closing,
            preamble: Vec::new(),
            is_released: false,
            expires_at: None,
            origin,
            is_parked: false,
            active_at: now,
            timer: None,
        })
    }

    #[inline]
    pub(super) fn respond(&mut self, key: ExchangeKey, response: Response) {
        self.exchanges[key].state = State::Responding(response);
        self.wake(key);
    }

    /// Ends an exchange that has lost its stream, with nothing more to say.
    pub(super) fn abandon(&mut self, key: ExchangeKey) {
        match self.exchanges[key].state {
            State::Streaming(_) => self.exchanges[key].state = State::Closing,
            _ => self.exchanges[key].state = State::Responding(Response::events([])),
        }
        self.wake(key);
    }

    #[inline]
    pub(super) fn wake(&mut self, key: ExchangeKey) {
        if mem::take(&mut self.exchanges[key].is_parked) && !self.wake_loan(key) {
            self.actions.push_back(Action::PollTransmit(ExchangeId {
                key,
                shard: self.shard,
            }));
        }
    }

    /// Breaks an exchange's silence, if it has lasted until now.
    pub(super) fn handle_silence(&mut self, now: Instant, key: ExchangeKey) {
        self.exchanges[key].timer = None;
        if !self.exchanges[key].is_parked {
            return;
        }
        if self.silence_ends(key).is_none_or(|end| end > now) {
            return self.park(key);
        }
        let exchange = &mut self.exchanges[key];
        match exchange.state {
            State::Waiting(stream) => self.open_stream(stream),
            _ => {
                exchange.preamble = EMPTY_COMMENT.to_vec();
                self.wake(key);
            }
        }
    }

    fn next_frames(
        &mut self,
        now: Instant,
        key: ExchangeKey,
        stream: StreamKey,
    ) -> Option<Transmit> {
        let has_expired = self.exchanges[key]
            .expires_at
            .take_if(|expiry| *expiry <= now)
            .is_some();
        // A session's client resumes with a new token. A stateless one is told to listen anew.
        if has_expired && self.streams[stream].session.is_some() {
            self.detach(now, stream);
            return self.conclude(key);
        } else if has_expired {
            self.end_listening_stream(now, stream);
        }
        let taken = self.take_frames(now, stream);
        let is_over = match &taken {
            Some((_, kind)) => *kind == Kind::End,
            // A server that is shutting down takes no resumption.
            None => self.exchanges[key].is_released && !self.gate.is_closing(),
        };
        let session = self.streams[stream].session;
        if is_over {
            self.exchanges[key].state = State::Closing;
            self.detach(now, stream);
        }
        if taken.is_some() && session.is_some() {
            self.evict_sent(now, session);
        }
        match taken {
            Some((frames, _)) if !frames.is_empty() => Some(Transmit::EmitSseFrame(frames)),
            _ if is_over => self.conclude(key),
            _ => None,
        }
    }

    #[inline]
    fn conclude(&mut self, key: ExchangeKey) -> Option<Transmit> {
        let exchange = self.remove_exchange(key)?;
        Some(match exchange.state {
            State::Responding(response) => {
                Transmit::SendResponse(response.readable_by(exchange.origin.as_deref()))
            }
            _ => Transmit::CloseStream,
        })
    }

    /// The timer starts only here, so a call that finishes before its first poll never pays for one.
    fn park(&mut self, key: ExchangeKey) {
        self.exchanges[key].is_parked = true;
        if self.exchanges[key].timer.is_none()
            && let Some(deadline) = self.silence_ends(key)
        {
            self.exchanges[key].timer = Some(deadline);
            self.timers.insert((deadline, Timer::Silence(key)));
        }
    }

    fn silence_ends(&self, key: ExchangeKey) -> Option<Instant> {
        let (exchange, limits) = (&self.exchanges[key], self.gate.limits());
        let allowed = match exchange.state {
            State::Held => return None,
            State::Waiting(stream) if !self.streams[stream].accept.sse => return None,
            State::Waiting(stream) if self.streams[stream].is_primed() => {
                limits.resumable_after.min(limits.keep_alive)
            }
            _ => limits.keep_alive,
        };
        let end = exchange.active_at + allowed;
        Some(exchange.expires_at.map_or(end, |expiry| expiry.min(end)))
    }

    #[inline]
    fn remove_exchange(&mut self, key: ExchangeKey) -> Option<Exchange> {
        let exchange = self.exchanges.remove(key)?;
        if let Some(deadline) = exchange.timer {
            self.timers.remove(&(deadline, Timer::Silence(key)));
        }
        Some(exchange)
    }
}
