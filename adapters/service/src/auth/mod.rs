//! Who may call: the verifiers of bearer tokens, for [`Server::verifier`](crate::api::Server::verifier).
//!
//! ```
//! # use mcp_sansio_service::api::{Context, Server, auth};
//! # let secret = "a secret";
//! let server = Server::new("notes", "1.0.0")
//!     .verifier(auth::StaticTokens::new([("alice", secret)]))
//!     .tool(("whoami", "Names the caller"), async |cx: Context, ()| {
//!         cx.principal().map(|principal| principal.subject.clone()).unwrap_or_default()
//!     });
//! ```

mod fingerprint;
#[cfg(feature = "jwt")]
mod jwt;
mod static_tokens;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use mcp_sansio::server::Principal;
pub use mcp_sansio::server::{InvalidUrl, ProtectedResource, TokenError, Verdict};

#[cfg(feature = "jwt")]
pub use self::jwt::{Jwt, JwtBuilder, JwtSetupError};
pub use self::static_tokens::StaticTokens;

/// Judges the bearer token of each request, before its body is read.
///
/// A function from the token to a future is one:
///
/// ```
/// # use mcp_sansio_service::api::{Principal, Server, auth::TokenError};
/// # async fn look_up(_: &str) -> std::io::Result<Option<String>> { Ok(None) }
/// let server = Server::new("notes", "1.0.0").verifier(async |token: String| match look_up(&token).await {
///     Ok(Some(user)) => Ok(Principal::new(user).with_scopes("notes:read")),
///     Ok(None) => Err(TokenError::invalid("the token is unknown")),
///     Err(_) => Err(TokenError::unavailable("the database is down")),
/// });
/// ```
///
/// It must accept only tokens that were issued for this server. The server itself checks the
/// principal's expiry and scopes.
pub trait Verifier: Send + Sync + 'static {
    /// Starts to judge `token`. This runs on a thread that serves clients, so it must not block.
    fn verify(&self, token: &str) -> Verification;
}

/// A verdict, now or later.
pub enum Verification {
    /// The verdict, which costs the request no allocation and no wait.
    Ready(Verdict),
    /// The connection's own task polls this. It is dropped if the connection ends, as it does at
    /// [`verify_timeout`](mcp_sansio::server::Limits::verify_timeout).
    Pending(PendingVerdict),
}

pub(crate) type PendingVerdict = Pin<Box<dyn Future<Output = Verdict> + Send>>;

impl<F, Judging> Verifier for F
where
    F: Fn(String) -> Judging + Send + Sync + 'static,
    Judging: Future<Output = Result<Principal, TokenError>> + Send + 'static,
{
    fn verify(&self, token: &str) -> Verification {
        let judging = self(token.into());
        Verification::Pending(Box::pin(async { judging.await.map(Arc::new) }))
    }
}

impl fmt::Debug for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready(verdict) => f.debug_tuple("Ready").field(verdict).finish(),
            Self::Pending(_) => f.write_str("Pending"),
        }
    }
}
