//! What a token must say, and the principal that it then stands for.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::{AlgorithmFamily, Header, Validation, dangerous};
use mcp_sansio::model::JsonObject;
use mcp_sansio::server::{Principal, TokenError, Verdict};
use serde::Deserialize;
use serde_json::Value;

use crate::clock;

/// How many seconds an issuer's clock may be ahead, so that a new token's `nbf` is still to come.
const CLOCK_SKEW: u64 = 60;

/// What must be read before the signature is checked, to find the key.
pub(super) struct Unverified {
    pub(super) header: Header,
    pub(super) issuer: String,
}

impl Unverified {
    pub(super) fn read(token: &str) -> Result<Self, TokenError> {
        #[derive(Deserialize)]
        struct Claims {
            iss: String,
        }
        let token = dangerous::insecure_decode::<Claims>(token)
            .map_err(|_| TokenError::invalid("the token is not a signed JWT with an issuer"))?;
        // A published key is no secret, so anyone could make a MAC with it.
        if token.header.alg.family() == AlgorithmFamily::Hmac {
            return Err(TokenError::invalid("the token's algorithm is not allowed"));
        }
        Ok(Self {
            header: token.header,
            issuer: token.claims.iss,
        })
    }
}

/// The issuer is not among them: it has picked the keys.
pub(super) fn rules(audiences: &[String]) -> Validation {
    let mut rules = Validation::default();
    rules.set_audience(audiences);
    rules.set_required_spec_claims(&["aud", "exp", "sub"]);
    rules.validate_nbf = true;
    // The second takes the leeway away from `exp` again: a client can get a new token.
    rules.leeway = CLOCK_SKEW;
    rules.reject_tokens_expiring_in_less_than = CLOCK_SKEW;
    rules
}

pub(super) fn explain(error: &Error) -> TokenError {
    TokenError::invalid(match error.kind() {
        ErrorKind::ExpiredSignature => "the token has expired",
        ErrorKind::ImmatureSignature => "the token is not valid yet",
        ErrorKind::InvalidAudience => "the token's audience is not this server",
        ErrorKind::InvalidSignature => "the token's signature is wrong",
        ErrorKind::InvalidAlgorithm => "the token's algorithm is not that of its key",
        ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
            return TokenError::invalid(format!("the token has no valid {claim} claim"));
        }
        _ => "the token is malformed",
    })
}

/// `claims` have passed the [`rules`].
pub(super) fn principal(issuer: &str, claims: JsonObject) -> Verdict {
    if claims.contains_key("cnf") {
        return Err(TokenError::invalid(
            "the token is bound to a key (cnf), so it is not a bearer token",
        ));
    }
    let name = claims.get("sub").and_then(Value::as_str);
    let name = name.filter(|name| !name.is_empty());
    let name = name.ok_or(TokenError::invalid("the token has no valid sub claim"))?;
    let scopes = match claims.get("scope").or(claims.get("scp")) {
        Some(Value::Array(scopes)) => scopes.as_slice(),
        scopes => scopes.map(std::slice::from_ref).unwrap_or_default(),
    };
    let mut principal = (scopes.iter().filter_map(Value::as_str))
        .fold(Principal::of_issuer(issuer, name), Principal::with_scopes);

    // By what is left, because the server's clock does not follow changes of the wall clock.
    let expiry = claims.get("exp").and_then(Value::as_f64).unwrap_or(0.0);
    let left =
        Duration::from_secs(expiry as u64).saturating_sub(UNIX_EPOCH.elapsed().unwrap_or_default());
    principal.expires_at = Some(clock::now() + left);
    principal.claims = claims;
    Ok(Arc::new(principal))
}
