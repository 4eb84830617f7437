//! One HTTP/1.1 connection: bytes in, requests to a [`Backend`], responses out as bytes.

mod backend;
mod deadlines;
mod output;
mod reading;
mod verifying;

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;
use core::net::SocketAddr;
use core::{fmt, mem};

pub use backend::Backend;

use self::output::Output;
use self::reading::Body;
use self::verifying::Paused;
use super::gate::{LastHead, over_budget};
use super::response::Refusal;
use super::{ExchangeId, Gate, Response, Transmit};
use crate::Instant;
use crate::http1::HeadReader;

/// The unused input that a connection may hold outside any budget. An ordinary head fits.
const FREE_INPUT: usize = 8 * 1024;

/// The server's side of one HTTP/1.1 connection, with keep-alive, pipelining and time-outs.
///
/// A host repeats these steps until the connection [is closed](Self::is_closed):
///
/// 1. If it [wants input](Self::wants_input), read from the socket into
///    [`handle_input`](Self::handle_input), or report [`handle_eof`](Self::handle_eof).
/// 2. Write what [`poll_output`](Self::poll_output) gives, and report
///    [`handle_written`](Self::handle_written).
/// 3. Wait for the socket, for [`poll_timeout`](Self::poll_timeout), or for
///    [`Action::PollTransmit`](super::Action::PollTransmit).
///
/// Where a [token is required](Gate::require_token), it also judges what
/// [`poll_token`](Self::poll_token) gives after either of the first two steps.
///
/// If the socket fails, or the host gives up on it, it must call [`close`](Self::close). An idle
/// connection holds no buffer, only the head of its last POST.
pub struct Connection {
    gate: Gate,
    peer: Option<SocketAddr>,
    state: State,
    /// When the state began, or last made progress.
    since: Instant,
    head_reader: HeadReader,
    last_head: Option<LastHead>,
    /// What has arrived and cannot be used yet.
    input: Vec<u8>,
    /// The share of `input` in `max_buffered_bytes`.
    counted_input: u32,
    output: Output,
    has_input_ended: bool,
    /// Whether it counts against `max_connections`.
    is_counted: bool,
}

enum State {
    /// No byte of a request has come yet.
    Unused,
    /// Between requests.
    Idle,
    /// Part of a head has come.
    Head,
    Verifying(Box<Paused>),
    Body(Box<Body>),
    /// One request at a time is served, which keeps pipelined responses in order.
    Answering {
        exchange: ExchangeId,
        probes: u8,
    },
    /// The last response is on its way, and the client has nothing more to send.
    Finishing,
    /// The last response is on its way, and the client may still be sending. Closing now would
    /// reset the connection and could destroy that response, so input is read and dropped.
    Lingering {
        until: Instant,
    },
    Closed,
}

impl Connection {
    /// A connection that has just been accepted. Past
    /// [`max_connections`](super::Limits::max_connections) all it does is send a 503.
    pub fn new(gate: &Gate, now: Instant, peer: Option<SocketAddr>) -> Self {
        let limits = gate.limits();
        let mut connection = Self {
            gate: gate.clone(),
            peer,
            state: State::Unused,
            since: now,
            head_reader: HeadReader::new(limits.max_head_bytes),
            last_head: None,
            input: Vec::new(),
            counted_input: 0,
            output: Output::default(),
            has_input_ended: false,
            is_counted: gate.budgets().connections.take(1),
        };
        if !connection.is_counted {
            let refusal = Refusal::busy(format!(
                "the server already has {} connections (max_connections)",
                limits.max_connections
            ));
            connection.refuse_and_close(now, refusal);
        }
        connection
    }

    /// Whether it came past [`max_connections`](super::Limits::max_connections). A host for which
    /// the 503 would cost a TLS handshake can drop it instead.
    pub fn is_over_limit(&self) -> bool {
        !self.is_counted
    }

    /// Whether to read from the socket. This stays true while a call runs, so that a hang-up is seen.
    #[inline]
    pub fn wants_input(&self) -> bool {
        !self.has_input_ended
            && !self.is_closed()
            && self.input.len() < self.gate.limits().max_head_bytes
    }

    /// Takes bytes from the socket, and passes the requests that they complete to `backend`.
    #[inline]
    pub fn handle_input(&mut self, now: Instant, backend: &mut impl Backend, mut bytes: &[u8]) {
        if self.input.is_empty() {
            self.advance(now, backend, &mut bytes);
            self.input.extend_from_slice(bytes);
        } else {
            let mut input = mem::take(&mut self.input);
            input.extend_from_slice(bytes);
            let mut rest = &input[..];
            self.advance(now, backend, &mut rest);
            if !rest.is_empty() {
                input.drain(..input.len() - rest.len());
                self.input = input;
            }
        }
        if self.input.len() > FREE_INPUT || self.counted_input > 0 {
            self.count_input(now);
        }
    }

    /// Says that the socket has no more to read.
    ///
    /// The client may have hung up, or may only have closed its sending side. A request that is
    /// being served therefore goes on, while a few harmless bytes make a dead socket fail.
    pub fn handle_eof(&mut self, now: Instant) {
        if !mem::replace(&mut self.has_input_ended, true) {
            self.since = now;
        }
    }

    /// Does all that is due, time-outs included, and gives the bytes to write to the socket.
    #[inline]
    pub fn poll_output(&mut self, now: Instant, backend: &mut impl Backend) -> &[u8] {
        self.output.count_stalled(&self.gate);
        if !self.awaits_a_request() {
            self.handle_input(now, backend, &[]);
        }
        self.handle_deadlines(now, backend);
        self.output.pending()
    }

    /// Says that the socket took the first `len` of the bytes from [`poll_output`](Self::poll_output).
    #[inline]
    pub fn handle_written(&mut self, now: Instant, len: usize) {
        self.output.consume(now, len);
        self.output.count_stalled(&self.gate);
        if len > 0
            && matches!(
                self.state,
                State::Idle | State::Head | State::Lingering { .. }
            )
        {
            self.since = now;
        }
    }

    /// The exchange that is being answered.
    pub fn exchange(&self) -> Option<ExchangeId> {
        match self.state {
            State::Answering { exchange, .. } => Some(exchange),
            _ => None,
        }
    }

    /// Whether all that will ever be written has been. A host that can should then shut down the
    /// socket's sending side, so that the client need not wait for the close.
    #[inline]
    pub fn has_output_ended(&self) -> bool {
        self.output.is_empty()
            && matches!(
                self.state,
                State::Finishing | State::Lingering { .. } | State::Closed
            )
    }

    /// Whether the host should close the socket and drop this.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.has_output_ended()
            && (self.has_input_ended || !matches!(self.state, State::Lingering { .. }))
    }

    /// Ends the connection at once, and tells `backend` if that cuts an exchange short.
    pub fn close(&mut self, now: Instant, backend: &mut impl Backend) {
        if let State::Answering { exchange, .. } = mem::replace(&mut self.state, State::Closed) {
            backend.handle_disconnect(now, exchange);
        }
        self.input = Vec::new();
        self.count_input(now);
        self.output.discard(&self.gate);
    }

    /// Whether nothing but input or a time-out can move it on.
    #[inline]
    fn awaits_a_request(&self) -> bool {
        matches!(self.state, State::Idle)
            && self.input.is_empty()
            && !self.has_input_ended
            && !self.gate.is_closing()
    }

    /// Charges a long unfinished head, or pipelined requests, to the budget. If they do not fit,
    /// they are dropped and the connection ends after one more response.
    fn count_input(&mut self, now: Instant) {
        let budget = &self.gate.budgets().buffered;
        budget.give_back(mem::take(&mut self.counted_input) as usize);
        if self.input.len() <= FREE_INPUT {
            return;
        }
        if let Ok(len) = self.input.len().try_into()
            && budget.take_bytes(self.input.len(), usize::MAX)
        {
            self.counted_input = len;
            return;
        }
        self.input = Vec::new();
        match self.state {
            State::Answering { .. } => self.output.close_after_response(),
            _ => self.refuse_and_close(now, over_budget(self.gate.limits())),
        }
    }

    /// Serves as much as `input` and the room in the output allow.
    #[inline]
    fn advance(&mut self, now: Instant, backend: &mut impl Backend, input: &mut &[u8]) {
        loop {
            let has_room = self.output.pending().len() <= self.gate.limits().stream_window / 2;
            let has_progressed = match self.state {
                State::Unused | State::Idle | State::Head => {
                    has_room && self.read_head(now, backend, input)
                }
                State::Verifying(_) => false,
                State::Body(_) => self.continue_body(now, backend, input),
                State::Answering { exchange, .. } => {
                    has_room
                        && backend
                            .poll_transmit(now, exchange)
                            .map(|transmit| self.send(now, transmit, input))
                            .is_some()
                }
                State::Finishing | State::Lingering { .. } | State::Closed => {
                    if !mem::take(input).is_empty() && self.is_counted {
                        self.since = now;
                    }
                    false
                }
            };
            if !has_progressed {
                return;
            }
        }
    }

    #[inline]
    fn send(&mut self, now: Instant, transmit: Transmit, input: &[u8]) {
        if self.gate.is_closing() {
            self.output.close_after_response();
        }
        // A stream may last for hours, and its connection should be small meanwhile.
        if matches!(transmit, Transmit::OpenStream(_)) {
            self.last_head = None;
        }
        let has_ended = matches!(transmit, Transmit::SendResponse(_) | Transmit::CloseStream);
        self.output.write(now, transmit);
        if has_ended {
            self.end_exchange(now, !input.is_empty());
        }
    }

    #[inline]
    fn end_exchange(&mut self, now: Instant, may_still_send: bool) {
        self.since = now;
        self.state = match (self.output.keeps_alive(), may_still_send) {
            (true, _) => State::Idle,
            (false, false) => State::Finishing,
            (false, true) => State::Lingering {
                until: now + self.gate.limits().body_timeout,
            },
        };
    }

    /// Sends a last response while the request is still arriving, or cannot be followed further.
    fn respond_and_close(&mut self, now: Instant, response: Response) {
        self.output.close_after_response();
        self.output.write(now, Transmit::SendResponse(response));
        self.end_exchange(now, true);
    }

    fn refuse_and_close(&mut self, now: Instant, refusal: Refusal) {
        self.output.start_response(None);
        self.respond_and_close(now, self.gate.refuse(refusal, None));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.gate
            .budgets()
            .buffered
            .give_back(self.counted_input as usize);
        self.output.discard(&self.gate);
        self.gate
            .budgets()
            .connections
            .give_back(self.is_counted.into());
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("peer", &self.peer)
            .field("exchange", &self.exchange())
            .finish_non_exhaustive()
    }
}
