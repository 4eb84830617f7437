use alloc::boxed::Box;
use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;

use super::Request;
use super::fields::Summary;
use crate::http::RequestHead;
use crate::server::message::Source;
use crate::server::response::Refusal;
use crate::server::{Limits, Principal, Response};

/// A request whose head has been [admitted](super::Gate::admit), and whose body is on its way.
///
/// An `Err` from any method is the whole answer to the request.
pub struct Incoming {
    source: Source,
    summary: Summary,
    origin: Option<Box<str>>,
    body: Vec<u8>,
}

impl Incoming {
    /// The head.
    pub fn head(&self) -> &RequestHead {
        &self.source.head
    }

    /// Says who is making the request.
    pub fn set_principal(&mut self, principal: impl Into<Arc<Principal>>) {
        self.source.principal = Some(principal.into());
    }

    /// Passes a value of the host's to handlers, as [`Call::attachment`](crate::server::Call::attachment).
    pub fn attach(&mut self, value: impl Any + Send + Sync) {
        self.source.attachment = Some(Arc::new(value));
    }

    /// Takes the next piece of the body.
    #[inline]
    pub fn push(&mut self, piece: &[u8]) -> Result<(), Response> {
        let needed = self.body.len().saturating_add(piece.len());
        if needed > self.body.capacity() {
            self.grow(needed).map_err(|refusal| self.refuse(refusal))?;
        }
        self.body.extend_from_slice(piece);
        Ok(())
    }

    /// Ends the body, and checks all that can be checked without the endpoint's state.
    #[inline]
    pub fn finish(self) -> Result<Request, Response> {
        Request::parse(self.source, &self.summary, self.origin, self.body)
    }

    /// The answer for a body that has made no progress for
    /// [`body_timeout`](Limits::body_timeout).
    pub fn time_out(self) -> Response {
        let limit = self.source.gate.limits().body_timeout;
        self.refuse(Refusal::new(
            408,
            format!("the body stalled for {limit:?} (body_timeout)"),
        ))
    }

    /// The answer for a body that could not be read to its end.
    pub fn break_off(self) -> Response {
        self.refuse(Refusal::new(400, "the body was cut short or badly framed"))
    }

    pub(super) fn new(source: Source, summary: Summary, origin: Option<Box<str>>) -> Self {
        Self {
            source,
            summary,
            origin,
            body: Vec::new(),
        }
    }

    /// Memory follows what has arrived rather than what was declared, so that a head alone cannot
    /// claim the budget.
    fn grow(&mut self, needed: usize) -> Result<(), Refusal> {
        let Source {
            gate, head, held, ..
        } = &mut self.source;
        let limits = gate.limits();
        let most = limits.max_body_bytes.min(u32::MAX as usize);
        if needed > most {
            return Err(too_large(limits));
        }
        let capacity = match self.summary.declared_length {
            Some(declared) if declared >= needed => declared.min(needed.saturating_mul(4)),
            _ => needed.saturating_mul(2),
        }
        .min(most);
        let holding = capacity + head.headers().size();
        if !gate.budgets().buffered.take_bytes(holding - *held, holding) {
            return Err(over_budget(limits));
        }
        *held = holding;
        self.body.reserve_exact(capacity - self.body.len());
        Ok(())
    }

    pub(in crate::server) fn refuse(&self, refusal: Refusal) -> Response {
        self.source
            .gate
            .refuse(refusal, None)
            .readable_by(self.origin.as_deref())
    }
}

impl fmt::Debug for Incoming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Incoming")
            .field("received", &self.body.len())
            .finish_non_exhaustive()
    }
}

pub(super) fn too_large(limits: &Limits) -> Refusal {
    Refusal::new(
        413,
        format!(
            "the body is larger than {} bytes (max_body_bytes)",
            limits.max_body_bytes
        ),
    )
}

pub(super) fn over_budget(limits: &Limits) -> Refusal {
    Refusal::busy(format!(
        "too many requests are in memory for a budget of {} bytes (max_buffered_bytes)",
        limits.max_buffered_bytes
    ))
}
