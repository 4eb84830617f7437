//! Who is let in: TLS for connections, and tokens and scopes for requests.

use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::task::{Context, Poll};

use futures_lite::future;
use mcp_sansio::http::RequestHead;
use mcp_sansio::server::{Incoming, Response, TokenError, Verdict};

use super::{Server, Worker};
use crate::auth::{PendingVerdict, Verification, Verifier};
use crate::clock;
#[cfg(feature = "tls")]
use crate::tls::Acceptor;

/// A server's guards.
#[derive(Default)]
pub(super) struct Admission {
    verifier: OnceLock<Box<dyn Verifier>>,
    #[cfg(feature = "tls")]
    acceptor: parking_lot::RwLock<Option<Acceptor>>,
}

impl Server {
    /// Serves only requests with a bearer token that `verifier` accepts. See [`auth`](crate::api::auth).
    ///
    /// # Panics
    ///
    /// If the server already has a verifier.
    #[must_use]
    #[track_caller]
    pub fn verifier(self, verifier: impl Verifier) -> Self {
        let is_first = self.0.admission.verifier.set(Box::new(verifier)).is_ok();
        assert!(is_first, "the server already has a verifier");
        self.gate().require_token();
        self
    }

    /// Requires `scopes`, separated by spaces, for calls of `tool`, beside the
    /// [server's](mcp_sansio::server::Config::require_scopes). Other callers get 403 with a challenge.
    #[must_use]
    pub fn tool_scopes(self, tool: &str, scopes: &str) -> Self {
        self.set_tool_scopes(tool, scopes);
        self
    }

    /// Like [`tool_scopes`](Self::tool_scopes), for a server that may be running. The rule goes by
    /// name and outlasts the tool, so set it before [`add_tool`](Self::add_tool). No scopes lift it.
    pub fn set_tool_scopes(&self, tool: &str, scopes: &str) {
        self.on_each_shard(|state| state.endpoint.set_tool_scopes(tool, scopes));
    }

    /// Speaks HTTPS, and only that, on the connections that an adapter accepts. Under a host that
    /// speaks HTTP itself, TLS is the host's.
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn tls(self, acceptor: Acceptor) -> Self {
        self.set_tls(acceptor);
        self
    }

    /// Like [`tls`](Self::tls), for a server that may be running, as when its certificate has been
    /// renewed. Open connections go on as they are.
    #[cfg(feature = "tls")]
    pub fn set_tls(&self, acceptor: Acceptor) {
        *self.0.admission.acceptor.write() = Some(acceptor);
    }
}

impl Worker {
    /// Judges a request by its head and its token, for a host that speaks HTTP itself. `Err` is the
    /// whole answer.
    pub async fn admit(
        &self,
        head: RequestHead,
        peer: Option<SocketAddr>,
    ) -> Result<Incoming, Response> {
        let mut incoming = self.gate().admit(head, peer)?;
        let verdict = match incoming.token().map(|token| self.verify(token)) {
            None => return Ok(incoming),
            Some(Verification::Ready(verdict)) => Some(verdict),
            Some(Verification::Pending(mut pending)) => {
                let verdict = future::poll_fn(|cx| poll_verdict(&mut pending, cx).map(Some));
                let patience = async {
                    let limit = self.gate().limits().verify_timeout;
                    self.timers().sleep(limit).await;
                    None
                };
                future::or(verdict, patience).await
            }
        };
        match verdict {
            Some(verdict) => incoming.handle_verdict(clock::now(), verdict)?,
            None => return Err(incoming.time_out()),
        }
        Ok(incoming)
    }

    pub(super) fn verify(&self, token: &str) -> Verification {
        let Some(verifier) = self.server().0.admission.verifier.get() else {
            const CAUSE: &str = "a token is required, but nothing verifies it (Server::verifier)";
            tracing::error!("{CAUSE}");
            return Verification::Ready(Err(TokenError::unavailable(CAUSE)));
        };
        catch_unwind(AssertUnwindSafe(|| verifier.verify(token)))
            .unwrap_or_else(|_| Verification::Ready(panicked()))
    }

    #[cfg(feature = "tls")]
    pub(super) fn acceptor(&self) -> Option<Acceptor> {
        self.server().0.admission.acceptor.read().clone()
    }
}

pub(super) fn poll_verdict(pending: &mut PendingVerdict, cx: &mut Context<'_>) -> Poll<Verdict> {
    catch_unwind(AssertUnwindSafe(|| pending.as_mut().poll(cx)))
        .unwrap_or_else(|_| Poll::Ready(panicked()))
}

fn panicked() -> Verdict {
    tracing::error!("the verifier panicked");
    Err(TokenError::unavailable("the token could not be verified"))
}
