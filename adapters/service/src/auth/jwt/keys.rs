//! An issuer's published keys (RFC 7517).

use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::jwk::{Jwk, KeyAlgorithm, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header, Validation};
use mcp_sansio::model::JsonObject;
use mcp_sansio::server::TokenError;
use serde::Deserialize;
use serde_json::Value;

use super::claims;

/// How many keys are tried on one token, which bounds the work that a forged one causes.
const MAX_TRIED: usize = 16;
const ED25519_KEY_LEN: usize = 32;

/// The keys that can check a signature.
pub(super) struct KeySet(Vec<Key>);

struct Key {
    id: Option<String>,
    algorithm: Option<KeyAlgorithm>,
    key: DecodingKey,
}

impl KeySet {
    /// Passes over keys of other kinds and uses, as the RFC asks.
    pub(super) fn read(document: &Value) -> Option<Self> {
        let keys = document["keys"].as_array()?.iter().filter_map(Key::read);
        Some(Self(keys.collect()))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The claims of a token that is signed by one of the keys and passes `rules`. `None` if its
    /// key may be a newer one.
    pub(super) fn verify(
        &self,
        token: &str,
        header: &Header,
        rules: &Validation,
    ) -> Option<Result<JsonObject, TokenError>> {
        let mut rules = rules.clone();
        rules.algorithms = vec![header.alg];
        let is_named = |key: &&Key| header.kid.is_some() && key.id == header.kid;
        let candidates = self.0.iter().filter(|key| {
            (is_named(key) || header.kid.is_none() || key.id.is_none())
                && key.signs_with(header.alg)
        });
        let mut fault = Error::from(ErrorKind::InvalidAlgorithm);
        for key in candidates.take(MAX_TRIED) {
            fault = match jsonwebtoken::decode(token, &key.key, &rules) {
                Ok(token) => return Some(Ok(token.claims)),
                Err(error) if is_about_the_key(&error) => ErrorKind::InvalidSignature.into(),
                Err(error) => return Some(Err(claims::explain(&error))),
            };
        }
        let is_known = self.0.iter().any(|key| is_named(&key));
        is_known.then(|| Err(claims::explain(&fault)))
    }
}

impl Key {
    fn read(jwk: &Value) -> Option<Self> {
        let jwk = Jwk::deserialize(jwk).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok()?;
        let is_usable = match key.family() {
            AlgorithmFamily::Hmac => false,
            // jsonwebtoken would panic on a shorter one.
            AlgorithmFamily::Ed => key.try_get_as_bytes().ok()?.len() == ED25519_KEY_LEN,
            _ => true,
        };
        let signs = matches!(
            jwk.common.public_key_use,
            None | Some(PublicKeyUse::Signature)
        );
        (is_usable && signs).then_some(Self {
            id: jwk.common.key_id,
            algorithm: jwk.common.key_algorithm,
            key,
        })
    }

    fn signs_with(&self, algorithm: Algorithm) -> bool {
        self.key.family() == algorithm.family()
            && self.algorithm.is_none_or(|own| own == algorithm.into())
    }
}

fn is_about_the_key(error: &Error) -> bool {
    use ErrorKind::{InvalidEcdsaKey, InvalidEddsaKey, InvalidRsaKey, InvalidSignature};
    matches!(
        error.kind(),
        InvalidSignature | InvalidEcdsaKey | InvalidEddsaKey | InvalidRsaKey(_)
    )
}
