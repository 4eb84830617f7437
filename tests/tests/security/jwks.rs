//! Finding, keeping and renewing an issuer's keys.

use std::thread;
use std::time::{Duration, Instant};

use mcp_sansio_service::api::auth::{
    Jwt, JwtSetupError, TokenError, Verdict, Verification, Verifier,
};
use mcp_sansio_tests::credentials::{Certificates, Issuer, SigningKey};
use mcp_sansio_tests::wire::eventually;
use serde_json::json;

use crate::jwt::{RESOURCE, Setup, assert_invalid, resource, verify};

const BRIEF: Duration = Duration::from_millis(50);
const OUTAGE: &str = "HTTP/1.1 503 Service Unavailable\r\n\r\n";
const METADATA: &str = "/.well-known/oauth-authorization-server";

/// A token that has not been seen before.
fn try_key(setup: &Setup, key: &SigningKey) -> Verdict {
    verify(
        &setup.jwt,
        &key.sign(&setup.claims(json!({"jti": fastrand::u64(..)}))),
    )
}

#[track_caller]
fn assert_unavailable(verdict: Verdict) {
    assert!(
        matches!(verdict, Err(TokenError::Unavailable(_))),
        "{verdict:?}"
    );
}

#[test]
fn one_fetch_serves_all_who_wait_and_all_who_follow() {
    let setup = Setup::new(|jwt| jwt);
    assert_eq!(setup.issuer.visits(METADATA), 0);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| try_key(&setup, &setup.key).unwrap());
        }
    });
    let token = setup.key.sign(&setup.claims(json!({})));
    assert!(matches!(
        setup.jwt.verify(&token),
        Verification::Ready(Ok(_))
    ));
    assert_eq!(setup.issuer.visits(Issuer::KEYS), 1);
}

#[test]
fn a_fetch_serves_a_token_that_starts_to_wait_only_after_it() {
    let setup = Setup::new(|jwt| jwt);
    let token = setup.key.sign(&setup.claims(json!({})));
    let Verification::Pending(late) = setup.jwt.verify(&token) else {
        panic!("there are no keys yet");
    };
    try_key(&setup, &setup.key).unwrap();
    smol::block_on(late).unwrap();
    assert_eq!(setup.issuer.visits(Issuer::KEYS), 1);
}

#[test]
fn a_new_key_is_good_at_once() {
    // The second fetch falls within the interval, so the token has to wait for it.
    let setup = Setup::new(|jwt| jwt.fetch_interval(Duration::from_millis(500)));
    try_key(&setup, &setup.key).unwrap();
    for id in [Some("second"), None] {
        let next = SigningKey::generate(id);
        setup.issuer.publish(&[&setup.key, &next]);
        try_key(&setup, &next).unwrap();
        try_key(&setup, &setup.key).unwrap();
    }
    assert_eq!(setup.issuer.visits(Issuer::KEYS), 3);
}

#[test]
fn a_withdrawn_key_stops_working_even_for_a_remembered_token() {
    let setup = Setup::new(|jwt| jwt.refresh_after(BRIEF).fetch_interval(Duration::ZERO));
    let token = setup.key.sign(&setup.claims(json!({})));
    verify(&setup.jwt, &token).unwrap();
    setup
        .issuer
        .publish(&[&SigningKey::generate(Some("second"))]);
    thread::sleep(2 * BRIEF);
    assert_invalid(verify(&setup.jwt, &token), "any key");
}

#[test]
fn so_does_the_last_key() {
    let setup = Setup::new(|jwt| jwt.refresh_after(BRIEF).fetch_interval(Duration::ZERO));
    try_key(&setup, &setup.key).unwrap();
    setup.issuer.publish(&[]);
    thread::sleep(2 * BRIEF);
    assert_unavailable(try_key(&setup, &setup.key));
}

#[test]
fn unknown_keys_cannot_hurry_the_fetches() {
    for is_down in [false, true] {
        let setup = Setup::new(|jwt| jwt.fetch_interval(4 * BRIEF));
        if is_down {
            setup.issuer.respond(Issuer::KEYS, OUTAGE);
        }
        let token = SigningKey::generate(Some("unknown")).sign(&setup.claims(json!({})));
        let started = Instant::now();
        thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| {
                    for _ in 0..4 {
                        match is_down {
                            true => assert_unavailable(verify(&setup.jwt, &token)),
                            false => assert_invalid(verify(&setup.jwt, &token), "any key"),
                        }
                    }
                });
            }
        });
        let allowed = 1 + started.elapsed().div_duration_f64(4 * BRIEF) as usize;
        assert!((1..=allowed).contains(&setup.issuer.visits(Issuer::KEYS)));
    }
}

#[test]
fn old_keys_serve_through_an_outage_but_not_for_ever() {
    for max_age in [Duration::from_hours(1), BRIEF] {
        let setup = Setup::new(|jwt| {
            jwt.refresh_after(BRIEF)
                .fetch_interval(BRIEF)
                .max_key_age(max_age)
        });
        try_key(&setup, &setup.key).unwrap();
        setup.issuer.respond(Issuer::KEYS, OUTAGE);
        thread::sleep(2 * BRIEF);
        match max_age {
            BRIEF => assert_unavailable(try_key(&setup, &setup.key)),
            _ => drop(try_key(&setup, &setup.key).unwrap()),
        }
        let next = SigningKey::generate(Some("second"));
        assert_unavailable(try_key(&setup, &next));
        setup.issuer.publish(&[&next]);
        eventually("the issuer is back", || try_key(&setup, &next).is_ok());
    }
}

#[test]
fn an_answer_that_is_no_key_set_is_an_outage() {
    let setup = Setup::new(|jwt| jwt.fetch_interval(Duration::ZERO));
    let huge = json!({"keys": [setup.key.jwk()], "padding": "x".repeat(1 << 20)});
    setup
        .issuer
        .serve("/moved", &json!({"keys": [setup.key.jwk()]}));
    for response in [
        "HTTP/1.1 200 OK\r\n\r\n<html>",
        "HTTP/1.1 200 OK\r\n\r\n{\"keys\":[]}",
        "HTTP/1.1 302 Found\r\nlocation: /moved\r\n\r\n",
        &format!("HTTP/1.1 200 OK\r\n\r\n{huge}"),
        // It never comes.
        "",
    ] {
        setup.issuer.respond(Issuer::KEYS, response);
        assert_unavailable(try_key(&setup, &setup.key));
    }
    assert_eq!(setup.issuer.visits(Issuer::KEYS), 5);
}

#[test]
fn keys_of_other_kinds_and_uses_are_passed_over() {
    let setup = Setup::new(|jwt| jwt.fetch_interval(Duration::ZERO));
    let sealing = SigningKey::generate(Some("sealing"));
    let mut for_encryption = sealing.jwk();
    for_encryption["use"] = "enc".into();
    let keys = json!([
        7,
        {"kty": "future"},
        {"kty": "oct", "k": "c2VjcmV0"},
        {"kty": "OKP", "crv": "Ed25519", "x": "AA"},
        for_encryption,
        setup.key.jwk(),
    ]);
    setup.issuer.serve(Issuer::KEYS, &json!({"keys": keys}));
    try_key(&setup, &setup.key).unwrap();
    assert_invalid(try_key(&setup, &sealing), "any key");
}

#[test]
fn metadata_is_found_in_each_standard_place_and_must_be_the_issuers() {
    for (path, is_own) in [
        ("/.well-known/oauth-authorization-server/tenant", true),
        ("/.well-known/openid-configuration/tenant", true),
        ("/tenant/.well-known/openid-configuration", true),
        ("/tenant/.well-known/openid-configuration", false),
    ] {
        let Setup { key, issuer, .. } = Setup::new(|jwt| jwt);
        let name = format!("{}/tenant/", issuer.url);
        let stated = if is_own { &name } else { &issuer.url };
        issuer.serve(
            path,
            &json!({"issuer": stated, "jwks_uri": issuer.url.clone() + Issuer::KEYS}),
        );
        let mut claims = issuer.claims("alice", RESOURCE);
        claims["iss"] = json!(name);
        let verdict = verify(&Jwt::new(&resource(&name)).unwrap(), &key.sign(&claims));
        assert_eq!(verdict.is_ok(), is_own, "{path}: {verdict:?}");
    }
}

#[test]
fn keys_come_over_https_from_a_trusted_server() {
    let (certificates, key) = (Certificates::generate(), SigningKey::generate(None));
    let (issuer, plain) = (
        Issuer::start(&key, Some(&certificates)),
        Issuer::start(&key, None),
    );
    let token = key.sign(&issuer.claims("alice", RESOURCE));
    let builder = Jwt::builder(&resource(&issuer.url)).trust(certificates.connector());
    let attempt = || verify(&builder.clone().build().unwrap(), &token);
    attempt().unwrap();
    let distrustful = builder.clone().trust(Certificates::generate().connector());
    assert_unavailable(verify(&distrustful.build().unwrap(), &token));

    let plain_keys = plain.url.clone() + Issuer::KEYS;
    issuer.respond(
        Issuer::KEYS,
        &format!("HTTP/1.1 302 Found\r\nlocation: {plain_keys}\r\n\r\n"),
    );
    assert_unavailable(attempt());
    issuer.serve(
        METADATA,
        &json!({"issuer": issuer.url, "jwks_uri": plain_keys}),
    );
    assert_unavailable(attempt());
    assert_eq!(plain.visits(Issuer::KEYS), 0);

    let chosen = builder.jwks_url(&issuer.url, plain_keys).build().unwrap();
    verify(&chosen, &token).unwrap();
}

#[test]
fn a_verifier_is_not_built_for_plain_http_beyond_loopback() {
    for issuer in [
        "http://login.example.com",
        "http://localhost.example.com",
        "http://192.0.2.1",
    ] {
        let built = Jwt::new(&resource(issuer));
        assert!(
            matches!(built, Err(JwtSetupError::InsecureUrl(_))),
            "{issuer}"
        );
    }
}
