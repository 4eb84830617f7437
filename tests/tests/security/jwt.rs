//! What a JWT must be.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use mcp_sansio_service::api::auth::{
    Jwt, JwtBuilder, ProtectedResource, TokenError, Verdict, Verification, Verifier,
};
use mcp_sansio_tests::credentials::{Issuer, SigningKey, unix_time};
use mcp_sansio_tests::fixture::config;
use mcp_sansio_tests::runtime::Runtime;
use mcp_sansio_tests::wire::{Request, eventually};
use serde_json::{Value, json};

use crate::served::{Served, server};

pub(crate) const RESOURCE: &str = "https://mcp.example.com/mcp";

on_adapters!([tokio Tokio, smol Smol, mio Mio, tower Tower]: a_server_takes_its_issuers_tokens);

pub(crate) fn resource(issuer: &str) -> ProtectedResource {
    ProtectedResource::new(RESOURCE, [issuer]).unwrap()
}

pub(crate) fn verify(jwt: &Jwt, token: &str) -> Verdict {
    match jwt.verify(token) {
        Verification::Ready(verdict) => verdict,
        Verification::Pending(verdict) => smol::block_on(verdict),
    }
}

#[track_caller]
pub(crate) fn assert_invalid(verdict: Verdict, cause: &str) {
    assert!(
        matches!(&verdict, Err(TokenError::Invalid(reason)) if reason.contains(cause)),
        "expected {cause:?}, got {verdict:?}"
    );
}

/// An issuer, its key, and a verifier that trusts it.
pub(crate) struct Setup {
    pub(crate) key: SigningKey,
    pub(crate) issuer: Issuer,
    pub(crate) jwt: Jwt,
}

impl Setup {
    pub(crate) fn new(tune: impl FnOnce(JwtBuilder) -> JwtBuilder) -> Self {
        let key = SigningKey::generate(Some("first"));
        let issuer = Issuer::start(&key, None);
        let jwt = tune(Jwt::builder(&resource(&issuer.url))).build().unwrap();
        Self { key, issuer, jwt }
    }

    /// Good claims but for `changes`, in which null removes one.
    pub(crate) fn claims(&self, changes: Value) -> Value {
        let mut claims = self.issuer.claims("alice", RESOURCE);
        let fields = claims.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        claims
    }

    fn judge(&self, changes: Value) -> Verdict {
        verify(&self.jwt, &self.key.sign(&self.claims(changes)))
    }
}

fn a_server_takes_its_issuers_tokens(runtime: Runtime) {
    let setup = Setup::new(|jwt| jwt.fetch_interval(std::time::Duration::ZERO));
    let config = config().protected_resource(resource(&setup.issuer.url));
    let served = Served::new(
        runtime,
        server(config.require_scopes("mcp")).verifier(setup.jwt.clone()),
    );
    let fetch = |changes| {
        served
            .client
            .fetch(&served.whoami(&setup.key.sign(&setup.claims(changes))))
    };

    let metadata = Request::new("GET", "/.well-known/oauth-protected-resource/mcp");
    let metadata: Value = serde_json::from_str(&served.client.fetch(&metadata).body).unwrap();
    assert_eq!(metadata["authorization_servers"], json!([setup.issuer.url]));

    setup
        .issuer
        .respond(Issuer::KEYS, "HTTP/1.1 500 Oops\r\n\r\n");
    fetch(json!({"scope": "mcp"})).assert_refusal(503, "cannot be fetched");
    setup.issuer.publish(&[&setup.key]);
    let subject = format!("{}#alice", setup.issuer.url);
    assert_eq!(fetch(json!({"scope": "mcp"})).tool_text(), subject);
    fetch(json!({"scope": "other"})).assert_refusal(403, "mcp");
    fetch(json!({"scope": "mcp", "exp": unix_time() - 1})).assert_refusal(401, "expired");
}

#[test]
fn a_principal_has_the_tokens_scopes_and_claims() {
    let setup = Setup::new(|jwt| jwt);
    for scopes in [
        json!({"scope": "a  b"}),
        json!({"scp": "a b"}),
        json!({"scp": ["a", "b"]}),
    ] {
        assert_eq!(setup.judge(scopes).unwrap().scopes, ["a", "b"]);
    }
    let principal = setup.judge(json!({"team": "red"})).unwrap();
    assert_eq!(
        (&principal.claims["sub"], &principal.claims["team"]),
        (&json!("alice"), &json!("red"))
    );
    assert!(principal.scopes.is_empty());
    let expiry = principal
        .expires_at
        .unwrap()
        .since(mcp_sansio::Instant::ZERO)
        .as_secs();
    assert!(expiry.abs_diff(principal.claims["exp"].as_u64().unwrap()) <= 1);
}

#[test]
fn ordinary_variations_are_accepted() {
    let setup = Setup::new(|jwt| jwt.audience("api://files"));
    for changes in [
        json!({"aud": ["other", RESOURCE]}),
        json!({"aud": format!("{RESOURCE}/")}),
        json!({"aud": "api://files"}),
        json!({"nbf": unix_time() + 30}),
        json!({"exp": unix_time() as f64 + 1000.5}),
        json!({"exp": u64::MAX}),
    ] {
        setup.judge(changes).unwrap();
    }
}

#[test]
fn each_wrong_claim_is_named() {
    let setup = Setup::new(|jwt| jwt);
    for (changes, cause) in [
        (json!({"exp": unix_time() - 2}), "expired"),
        (json!({"exp": null}), "exp"),
        (json!({"exp": "never"}), "exp"),
        (json!({"nbf": unix_time() + 1000}), "not valid yet"),
        (json!({"aud": "https://mcp.example.com"}), "audience"),
        (json!({"aud": []}), "audience"),
        (json!({"aud": null}), "aud"),
        (
            json!({"iss": format!("{}/", setup.issuer.url)}),
            "issuer is not trusted",
        ),
        (json!({"iss": null}), "with an issuer"),
        (json!({"sub": null}), "sub"),
        (json!({"sub": ""}), "sub"),
        (json!({"cnf": {"jkt": "x"}}), "cnf"),
    ] {
        assert_invalid(setup.judge(changes), cause);
    }
}

#[test]
fn only_the_issuers_signature_counts() {
    let setup = Setup::new(|jwt| jwt);
    let claims = setup.claims(json!({}));
    let good = setup.key.sign(&claims);
    verify(&setup.jwt, &good).unwrap();
    let [header, payload, signature] = good.split('.').collect::<Vec<_>>()[..] else {
        panic!("{good}");
    };
    let encode = |value: Value| BASE64.encode(value.to_string());
    let naming = |alg| encode(json!({"alg": alg, "kid": "first"}));
    let public = EncodingKey::from_secret(setup.key.jwk().to_string().as_bytes()).unwrap();
    let as_bob = encode(setup.claims(json!({"sub": "bob"})));
    for (token, cause) in [
        (format!("{}.{payload}.", naming("none")), "not a signed JWT"),
        (format!("{header}.{payload}"), "not a signed JWT"),
        ("opaque".into(), "not a signed JWT"),
        (format!("{header}.{payload}."), "signature"),
        (format!("{header}.{as_bob}.{signature}"), "signature"),
        (
            SigningKey::generate(Some("first")).sign(&claims),
            "signature",
        ),
        (
            format!("{}.{payload}.{signature}", naming("RS256")),
            "algorithm",
        ),
        (
            format!("{}.{payload}.{signature}", naming("ES384")),
            "algorithm",
        ),
        (
            jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &public).unwrap(),
            "algorithm",
        ),
    ] {
        assert_invalid(verify(&setup.jwt, &token), cause);
    }
    assert_eq!(setup.issuer.visits(Issuer::KEYS), 1);
}

#[test]
fn a_remembered_token_still_expires() {
    let setup = Setup::new(|jwt| jwt);
    setup.judge(json!({})).unwrap();
    let expiry = unix_time() + 3;
    let token = setup.key.sign(&setup.claims(json!({"exp": expiry})));
    verify(&setup.jwt, &token).unwrap();
    eventually("the token's time is up", || unix_time() > expiry);
    assert_invalid(verify(&setup.jwt, &token), "expired");
}

#[test]
fn one_issuer_cannot_speak_for_another() {
    let (first, second) = (Setup::new(|jwt| jwt), Setup::new(|jwt| jwt));
    let both = ProtectedResource::new(RESOURCE, [&first.issuer.url, &second.issuer.url]);
    let jwt = Jwt::new(&both.unwrap()).unwrap();
    let alice =
        |key: &Setup, issuer: &Setup| verify(&jwt, &key.key.sign(&issuer.claims(json!({}))));
    assert_ne!(
        alice(&first, &first).unwrap().subject,
        alice(&second, &second).unwrap().subject
    );
    assert_invalid(alice(&first, &second), "signature");
}
