use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use mcp_sansio::server::{Principal, TokenError};

use super::fingerprint::Fingerprint;
use super::{Verification, Verifier};

/// A fixed set of secrets, each of which names a user. It needs no authorization server.
///
/// Tokens are compared in constant time. Make them long and random: guesses are not throttled.
///
/// ```
/// # use mcp_sansio_service::api::{Principal, auth::StaticTokens};
/// # let (first, second) = ("one secret", "another");
/// let tokens = StaticTokens::new([("alice", first)]).with(Principal::new("bob").with_scopes("admin"), second);
/// ```
#[derive(Clone, Default)]
pub struct StaticTokens(HashMap<Fingerprint, Arc<Principal>>);

impl StaticTokens {
    /// From pairs of a user's name and a token. A user may have several.
    pub fn new(tokens: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>) -> Self {
        let add = |all: Self, (user, token)| all.with(Principal::new(user), token);
        tokens.into_iter().fold(Self::default(), add)
    }

    /// Adds a token, or gives it to another principal.
    ///
    /// White space around it, as a file leaves, is dropped, since no header could carry that. For
    /// the same reason an empty token admits nobody.
    #[must_use]
    pub fn with(mut self, principal: Principal, token: impl AsRef<str>) -> Self {
        let token = token.as_ref().trim_ascii();
        if !token.is_empty() {
            self.0.insert(Fingerprint::of(token), principal.into());
        }
        self
    }
}

impl Verifier for StaticTokens {
    fn verify(&self, token: &str) -> Verification {
        let principal = self.0.get(&Fingerprint::of(token)).cloned();
        Verification::Ready(principal.ok_or(TokenError::invalid("the token is unknown")))
    }
}

impl fmt::Debug for StaticTokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StaticTokens")
            .field("len", &self.0.len())
            .finish()
    }
}
