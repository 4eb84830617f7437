//! The HTTP request around a message.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::any::Any;
use core::net::SocketAddr;

use super::Gate;
use super::fields::Summary;
use crate::http::RequestHead;
use crate::server::response::Refusal;
use crate::server::{Principal, Response};

/// A head, and what the gate made of it. Requests that repeat a head share one.
#[derive(Clone)]
pub(in crate::server) struct Admitted {
    pub(super) gate: Gate,
    pub(super) head: RequestHead,
    pub(super) peer: Option<SocketAddr>,
    pub(super) summary: Summary,
    /// The web page that may read the response.
    pub(super) origin: Option<Box<str>>,
    pub(super) needs_verdict: bool,
}

/// One request, apart from its body.
pub(in crate::server) struct Source {
    pub(super) admitted: Arc<Admitted>,
    pub(in crate::server) principal: Option<Arc<Principal>>,
    pub(in crate::server) attachment: Option<Arc<dyn Any + Send + Sync>>,
    /// Its share of `max_buffered_bytes`, which is given back when the last user lets go.
    pub(super) held: usize,
}

impl Source {
    #[inline]
    pub(super) fn new(admitted: Arc<Admitted>) -> Self {
        Self {
            admitted,
            principal: None,
            attachment: None,
            held: 0,
        }
    }

    /// For a message of `len` bytes that another replica has admitted.
    pub(in crate::server) fn relayed(gate: &Gate, len: usize) -> Self {
        let mut source = Self::new(Arc::new(Admitted {
            gate: gate.clone(),
            head: RequestHead::new(crate::http::Method::Post, gate.path()),
            peer: None,
            summary: Summary::none(),
            origin: None,
            needs_verdict: false,
        }));
        gate.budgets().buffered.force(len);
        source.held = len;
        source
    }

    #[inline]
    pub(in crate::server) fn gate(&self) -> &Gate {
        &self.admitted.gate
    }

    #[inline]
    pub(in crate::server) fn head(&self) -> &RequestHead {
        &self.admitted.head
    }

    pub(in crate::server) fn peer(&self) -> Option<SocketAddr> {
        self.admitted.peer
    }

    /// The whole answer to this request, whose raw JSON-RPC id is `id`.
    #[cold]
    pub(super) fn refuse(&self, refusal: Refusal, id: Option<&str>) -> Response {
        let response = self.gate().refuse(refusal, id);
        response.readable_by(self.admitted.origin.as_deref())
    }
}

impl Drop for Source {
    #[inline]
    fn drop(&mut self) {
        if self.held > 0 {
            self.gate().budgets().buffered.give_back(self.held);
        }
    }
}
