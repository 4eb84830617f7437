//! What the client will not do, and how it says so.

use std::time::Duration;

use mcp_sansio_mio::client::oauth::{Credentials, OAuth};
use mcp_sansio_mio::client::{ErrorKind, Options, connect};
use serde_json::json;

use crate::provider::{METADATA, ROBOT};
use crate::world::{World, assert_unauthorized, touch};

#[test]
fn a_scope_that_is_withheld_is_asked_for_once() {
    let world = World::new();
    world.provider.books().only_scope = Some("read");
    let client = world.connect(world.oauth()).unwrap();
    for _ in 0..3 {
        assert_unauthorized(touch(&client), "`read write` was just asked for");
    }
    assert_eq!(world.provider.books().sign_ins, ["read", "read write"]);
    client.ping().unwrap();
}

#[test]
fn a_redirect_is_checked_before_its_code_or_its_error_is_believed() {
    let world = World::new();
    for (keeps_iss, more, cause) in [
        (false, "", "lacks the iss"),
        (false, "&iss=other&error=access_denied", "iss is other, not"),
        (
            true,
            "&error=access_denied&error_description=no",
            "access_denied: no",
        ),
    ] {
        let oauth = world.oauth_with(move |redirect| {
            let query = redirect.query().unwrap();
            let kept = if keeps_iss {
                query
            } else {
                query.split_once("&iss").unwrap().0
            };
            redirect.set_query(Some(&format!("{kept}{more}")));
        });
        assert_unauthorized(world.connect(oauth), cause);
    }
    let provider = world.provider.clone();
    let forged = OAuth::redirecting_to("app.example:/done", async move |page: String| {
        Ok(provider
            .approve(&page)
            .unwrap()
            .as_str()
            .replace("state=", "state=x"))
    });
    assert_unauthorized(world.connect(forged), "state");
    assert_eq!(world.provider.site.visits("/token"), 0);
}

#[test]
fn a_user_who_never_comes_back_times_out() {
    let world = World::new();
    let oauth = OAuth::browser(async |_| Ok(())).sign_in_timeout(Duration::from_millis(50));
    assert_unauthorized(world.connect(oauth), "sign_in_timeout");
}

#[test]
fn unfit_metadata_opens_no_page() {
    let world = World::new();
    for (name, value, cause) in [
        ("code_challenge_methods_supported", json!(null), "PKCE"),
        ("code_challenge_methods_supported", json!(["plain"]), "PKCE"),
        (
            "authorization_endpoint",
            json!("javascript://localhost/1"),
            "not https",
        ),
        ("registration_endpoint", json!(null), "pre_registered"),
        ("issuer", json!("other"), "about the issuer"),
        ("padding", json!("x".repeat(2 << 20)), "larger than"),
    ] {
        world.provider.describe(|metadata| metadata[name] = value);
        assert_unauthorized(world.connect(world.oauth()), cause);
    }
    assert_eq!(world.counts(), [0, 0, 0]);
}

#[test]
fn a_secret_goes_only_to_its_issuer() {
    let world = World::new();
    let own = format!("{}/tenant", world.provider.site.url);
    let oauth = OAuth::client_credentials(Credentials::new(own, ROBOT.0).secret(ROBOT.1));
    assert_unauthorized(world.connect(oauth), "is registered with");
    assert_eq!(world.provider.site.visits("/token"), 0);
}

#[test]
fn an_authorization_server_must_prove_its_name() {
    let (world, stranger) = (World::new(), World::new());
    let oauth = world.oauth().trust(stranger.certificates.connector());
    assert_unauthorized(world.connect(oauth), "certificate");
    assert_eq!(world.provider.site.visits(METADATA), 0);
}

#[test]
fn bad_settings_are_named_on_connecting() {
    let world = World::new();
    for (oauth, setting) in [
        (
            world.oauth().redirect_uri("https://localhost/callback"),
            "redirect_uri",
        ),
        (
            world
                .oauth()
                .metadata_document("http://localhost/client.json"),
            "metadata_document",
        ),
        (world.oauth().allow_destination("sso"), "allow_destination"),
    ] {
        let error = connect(Options::new(&world.url).oauth(oauth)).unwrap_err();
        assert!(
            matches!(error.kind(), ErrorKind::Invalid(fault) if fault.contains(setting)),
            "{error}"
        );
    }
}
