use crate::Instant;
use crate::server::{Endpoint, ExchangeId, Request, Transmit, Verdict};

/// What a [`Connection`](super::Connection) passes its requests to.
///
/// An [`Endpoint`] is one. A host that keeps endpoints behind locks implements this to take the
/// right lock for each step. The methods mean what the endpoint's own do.
pub trait Backend {
    /// See [`Endpoint::handle_request`].
    fn handle_request(&mut self, now: Instant, request: Request) -> ExchangeId;
    /// See [`Endpoint::poll_transmit`].
    fn poll_transmit(&mut self, now: Instant, exchange: ExchangeId) -> Option<Transmit>;
    /// See [`Endpoint::handle_disconnect`].
    fn handle_disconnect(&mut self, now: Instant, exchange: ExchangeId);

    /// Judges a bearer token, if that can be done at once. With `None`, the connection waits for
    /// [`handle_verdict`](super::Connection::handle_verdict).
    fn verify(&mut self, token: &str) -> Option<Verdict> {
        let _ = token;
        None
    }
}

impl Backend for Endpoint {
    fn handle_request(&mut self, now: Instant, request: Request) -> ExchangeId {
        self.handle_request(now, request)
    }

    fn poll_transmit(&mut self, now: Instant, exchange: ExchangeId) -> Option<Transmit> {
        self.poll_transmit(now, exchange)
    }

    fn handle_disconnect(&mut self, now: Instant, exchange: ExchangeId) {
        self.handle_disconnect(now, exchange);
    }
}
