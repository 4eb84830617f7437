//! Access tokens that are JWTs (RFC 9068).

mod builder;
mod claims;
mod fetch;
mod issuer;
mod keys;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::Validation;
use mcp_sansio::Instant;
use mcp_sansio::server::{Principal, ProtectedResource, TokenError, Verdict};
use parking_lot::RwLock;

pub use self::builder::{JwtBuilder, JwtSetupError};
use self::claims::Unverified;
use self::issuer::Issuer;
use self::keys::KeySet;
use super::fingerprint::Fingerprint;
use super::{Verification, Verifier};
use crate::clock;

/// How many verified tokens are remembered. Past it all are forgotten, and verified anew.
const MAX_REMEMBERED: usize = 16_384;

/// Accepts the JWTs that a resource's authorization servers have issued for it.
///
/// A token needs an RSA, ECDSA or Ed25519 signature by one of its issuer's published keys, the
/// resource in `aud`, a `sub`, and an `exp` that has not passed. The keys are fetched when first
/// needed, and again as they age or a token names a new one.
///
/// The principal is [`Principal::of_issuer`], with the scopes of `scope` or `scp`, and all claims.
///
/// ```no_run
/// # use mcp_sansio_service::api::{Config, Server, auth::{Jwt, ProtectedResource}};
/// let resource = ProtectedResource::new("https://mcp.example.com/mcp", ["https://login.example.com"])?;
/// let jwt = Jwt::new(&resource)?;
/// let server = Server::with_config(Config::new("files", "1.0.0").protected_resource(resource)).verifier(jwt);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Jwt(Arc<Shared>);

struct Shared {
    issuers: Vec<Arc<Issuer>>,
    rules: Validation,
    /// A signature costs many times what the rest of a call does, and a client repeats its token.
    remembered: RwLock<HashMap<Fingerprint, (Arc<Principal>, Instant)>>,
    remember_for: Duration,
}

impl Jwt {
    /// With the defaults of [`builder`](Self::builder).
    pub fn new(resource: &ProtectedResource) -> Result<Self, JwtSetupError> {
        Self::builder(resource).build()
    }

    /// For another audience, keys at a given URL, or a private certificate authority.
    pub fn builder(resource: &ProtectedResource) -> JwtBuilder {
        JwtBuilder::new(resource)
    }

    fn start(&self, token: &str, fingerprint: Fingerprint) -> Result<Verification, TokenError> {
        let unverified = Unverified::read(token)?;
        let issuer = (self.0.issuers.iter())
            .find(|issuer| issuer.name() == unverified.issuer)
            .ok_or(TokenError::invalid("the token's issuer is not trusted"))?;
        // A fetch may end between this look at the keys and the start of the wait for newer ones.
        let looked_at = std::time::Instant::now();
        if let Some(keys) = issuer.current_keys()
            && let Some(verdict) = self.judge(token, fingerprint, &unverified, &keys)
        {
            return Ok(Verification::Ready(verdict));
        }
        let (this, issuer, token) = (self.clone(), issuer.clone(), token.to_owned());
        Ok(Verification::Pending(Box::pin(async move {
            let fresh = issuer.keys_newer_than(looked_at).await;
            let is_fresh = fresh.is_some();
            let keys = fresh.or_else(|| issuer.current_keys());
            let verdict = keys.and_then(|keys| this.judge(&token, fingerprint, &unverified, &keys));
            verdict.unwrap_or(Err(match is_fresh {
                true => TokenError::invalid("the token is not signed by any key of its issuer"),
                false => {
                    TokenError::unavailable("the keys of the token's issuer cannot be fetched")
                }
            }))
        })))
    }

    /// `None` if the token's key is not among `keys`.
    fn judge(
        &self,
        token: &str,
        fingerprint: Fingerprint,
        unverified: &Unverified,
        keys: &KeySet,
    ) -> Option<Verdict> {
        let claims = keys.verify(token, &unverified.header, &self.0.rules)?;
        let verdict = claims.and_then(|claims| claims::principal(&unverified.issuer, claims));
        Some(verdict.inspect(|principal| self.remember(fingerprint, principal)))
    }

    fn remember(&self, fingerprint: Fingerprint, principal: &Arc<Principal>) {
        let until = clock::now() + self.0.remember_for;
        let until = until.min(principal.expires_at.unwrap_or(until));
        let mut remembered = self.0.remembered.write();
        let forgotten =
            (remembered.len() >= MAX_REMEMBERED).then(|| std::mem::take(&mut *remembered));
        remembered.insert(fingerprint, (principal.clone(), until));
        // Freeing a full table takes a while, which the others need not wait for.
        drop((remembered, forgotten));
    }
}

impl Verifier for Jwt {
    fn verify(&self, token: &str) -> Verification {
        let fingerprint = Fingerprint::of(token);
        if let Some((principal, until)) = self.0.remembered.read().get(&fingerprint)
            && clock::now() < *until
        {
            return Verification::Ready(Ok(principal.clone()));
        }
        self.start(token, fingerprint)
            .unwrap_or_else(|error| Verification::Ready(Err(error)))
    }
}

impl fmt::Debug for Jwt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jwt")
            .field("audiences", &self.0.rules.aud)
            .finish_non_exhaustive()
    }
}
