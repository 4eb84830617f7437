use alloc::boxed::Box;
use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;

use super::Request;
use super::source::{Admitted, Source};
use crate::Instant;
use crate::http::RequestHead;
use crate::server::auth::{self, Challenge};

use crate::server::response::Refusal;
use crate::server::{Limits, Principal, Response, TokenError, Verdict};

/// A request whose head has been [admitted](super::Gate::admit), and whose body is on its way.
///
/// An `Err` from any method is the whole answer to the request.
pub struct Incoming {
    source: Source,
    body: Vec<u8>,
    standing: Standing,
}

enum Standing {
    Admitted,
    /// Its token has not been accepted. It may have a fault, which is told once that has.
    Unverified(Option<Box<Refusal>>),
}

impl Incoming {
    /// The head.
    pub fn head(&self) -> &RequestHead {
        self.source.head()
    }

    /// The bearer token, for as long as it needs a [verdict](Self::handle_verdict).
    #[inline]
    pub fn token(&self) -> Option<&str> {
        auth::bearer_token(self.is_unverified().then_some(self.head())?).ok()
    }

    /// Takes the host's verdict on the [`token`](Self::token), and checks the principal's expiry
    /// and scopes. Until this has succeeded, the body is refused with 500.
    pub fn handle_verdict(&mut self, now: Instant, verdict: Verdict) -> Result<(), Response> {
        let scopes = &self.source.gate().config().scopes;
        let challenge = |challenge: Challenge| {
            challenge
                .into_response(self.source.gate(), None)
                .readable_by(self.source.admitted.origin.as_deref())
        };
        let principal = verdict.map_err(|error| match error {
            TokenError::Invalid(reason) => challenge(Challenge::Invalid(reason)),
            TokenError::Unavailable(reason) => self.refuse(Refusal::busy(reason)),
        })?;
        if principal.expires_at.is_some_and(|expiry| expiry <= now) {
            return Err(challenge(Challenge::Invalid(
                "the token has expired".into(),
            )));
        }
        scopes
            .check(&principal, scopes.required.iter())
            .map_err(challenge)?;
        if let Standing::Unverified(Some(fault)) = &self.standing {
            return Err(self.refuse(Refusal::clone(fault)));
        }
        self.standing = Standing::Admitted;
        self.set_principal(principal);
        Ok(())
    }

    /// Says who is making the request, for a host that has authorized it by its own means. This
    /// does not stand in for a verdict.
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
        if self.is_unverified() {
            return Err(self.refuse(no_verdict()));
        }
        Request::parse(self.source, self.body)
    }

    /// The answer for a body that has made no progress for
    /// [`body_timeout`](Limits::body_timeout), or for a token that has had no verdict for
    /// [`verify_timeout`](Limits::verify_timeout).
    pub fn time_out(self) -> Response {
        if self.is_unverified() {
            let limit = self.source.gate().limits().verify_timeout;
            return self.refuse(Refusal::busy(format!(
                "the token could not be verified within {limit:?} (verify_timeout)"
            )));
        }
        let limit = self.source.gate().limits().body_timeout;
        self.refuse(Refusal::new(
            408,
            format!("the body stalled for {limit:?} (body_timeout)"),
        ))
    }

    /// The answer for a body that could not be read to its end.
    pub fn break_off(self) -> Response {
        self.refuse(Refusal::new(400, "the body was cut short or badly framed"))
    }

    /// A `fault` is told once the token has been accepted.
    #[inline]
    pub(super) fn new(admitted: Arc<Admitted>, fault: Option<Box<Refusal>>) -> Self {
        Self {
            standing: match admitted.needs_verdict {
                true => Standing::Unverified(fault),
                false => Standing::Admitted,
            },
            source: Source::new(admitted),
            body: Vec::new(),
        }
    }

    /// The head, unless it has a fault that has not been told yet.
    #[inline]
    pub(super) fn sound_head(&self) -> Option<&Arc<Admitted>> {
        let has_fault = matches!(self.standing, Standing::Unverified(Some(_)));
        (!has_fault).then_some(&self.source.admitted)
    }

    #[inline]
    pub(in crate::server) fn is_unverified(&self) -> bool {
        matches!(self.standing, Standing::Unverified(_))
    }

    /// Memory follows what has arrived rather than what was declared, so that a head alone cannot
    /// claim the budget.
    #[inline]
    fn grow(&mut self, needed: usize) -> Result<(), Refusal> {
        if self.is_unverified() {
            return Err(no_verdict());
        }
        let Source { admitted, held, .. } = &mut self.source;
        let Admitted {
            gate,
            head,
            summary,
            ..
        } = &**admitted;
        let limits = gate.limits();
        let most = limits.max_body_bytes.min(u32::MAX as usize);
        if needed > most {
            return Err(too_large(limits));
        }
        let capacity = match summary.declared_length {
            Some(declared) if declared >= needed => declared.min(needed.saturating_mul(4)),
            _ => needed.saturating_mul(2),
        }
        .min(most);
        let holding = capacity + head.headers().size();
        if !gate.budgets().buffered.take_bytes(holding - *held, holding) {
            return Err(over_budget(limits));
        }
        *held = holding;
        match self.body.is_empty() {
            // Nearly always, and quicker than growing.
            true => self.body = Vec::with_capacity(capacity),
            false => self.body.reserve_exact(capacity - self.body.len()),
        }
        Ok(())
    }

    pub(in crate::server) fn refuse(&self, refusal: Refusal) -> Response {
        self.source.refuse(refusal, None)
    }
}

impl fmt::Debug for Incoming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Incoming")
            .field("received", &self.body.len())
            .finish_non_exhaustive()
    }
}

#[cold]
fn no_verdict() -> Refusal {
    Refusal {
        status: 500,
        ..Refusal::busy(
            "a token is required, but the host did not verify it (Incoming::handle_verdict)",
        )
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

pub(in crate::server) fn over_budget(limits: &Limits) -> Refusal {
    Refusal::busy(format!(
        "too many requests are in memory for a budget of {} bytes (max_buffered_bytes)",
        limits.max_buffered_bytes
    ))
}
