//! The pause between a request's head and its body, while the host judges the token.

use alloc::boxed::Box;
use core::mem;

use super::{Backend, Connection, State};
use crate::Instant;
use crate::http1::Framing;
use crate::server::{Incoming, Verdict};

/// A request that waits for a verdict.
pub(super) struct Paused {
    incoming: Incoming,
    framing: Framing,
    is_reported: bool,
}

impl Connection {
    /// Gives, once, the bearer token of a request that waits for
    /// [`handle_verdict`](Self::handle_verdict).
    ///
    /// Until then its body is not looked at, nor invited with `100 Continue`. Without a verdict in
    /// [`verify_timeout`](crate::server::Limits::verify_timeout), it gets 503 and the connection
    /// closes, so a late verdict cannot admit another request.
    pub fn poll_token(&mut self) -> Option<&str> {
        let State::Verifying(paused) = &mut self.state else {
            return None;
        };
        let is_new = !mem::replace(&mut paused.is_reported, true);
        paused.incoming.token().filter(|_| is_new)
    }

    /// Lets the request that waits go on, or refuses it. Then call [`poll_output`](Self::poll_output).
    pub fn handle_verdict(&mut self, now: Instant, verdict: Verdict) {
        let mut paused = match mem::replace(&mut self.state, State::Closed) {
            State::Verifying(paused) => paused,
            other => return self.state = other,
        };
        self.since = now;
        match paused.incoming.handle_verdict(now, verdict) {
            Ok(()) => {
                let has_begun = !self.input.is_empty();
                let body = self.invite_body(now, paused.incoming, paused.framing, has_begun);
                self.state = State::Body(Box::new(body));
            }
            Err(response) => self.answer_early(now, response, paused.framing),
        }
    }

    /// Gives the request back if it can go on at once.
    pub(super) fn verify(
        &mut self,
        now: Instant,
        backend: &mut impl Backend,
        mut incoming: Incoming,
        framing: Framing,
    ) -> Option<Incoming> {
        let verdict = backend.verify(incoming.token().unwrap_or_default());
        match verdict.map(|verdict| incoming.handle_verdict(now, verdict)) {
            Some(Ok(())) => return Some(incoming),
            Some(Err(response)) => self.answer_early(now, response, framing),
            None => {
                self.state = State::Verifying(Box::new(Paused {
                    incoming,
                    framing,
                    is_reported: false,
                }));
            }
        }
        None
    }

    pub(super) fn give_up_on_verdict(&mut self, now: Instant, paused: Paused) {
        self.respond_and_close(now, paused.incoming.time_out());
    }
}
