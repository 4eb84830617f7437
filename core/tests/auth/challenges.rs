//! Finding the token, the refusals, and the metadata that they point to.

use mcp_sansio::server::{ProtectedResource, TokenError};
use serde_json::json;

use crate::rig::{Host, METADATA_URL, Request, config, protected};

#[test]
fn a_request_without_a_bearer_token_is_told_where_to_get_one() {
    let mut host = Host::new(protected().require_scopes("read list"));
    let expected = format!(r#"Bearer scope="read list", resource_metadata="{METADATA_URL}""#);
    for request in [
        Request::call("echo"),
        Request::call("echo").with("authorization", "Basic YTpi"),
        Request::call("echo").with("authorization", "Bearer "),
        Request::call("echo").with("authorization", "Beareralice"),
        Request::new("POST", "/mcp?access_token=alice"),
        Request::new("GET", "/mcp"),
        Request::new("DELETE", "/mcp"),
    ] {
        assert_eq!(host.fetch(&request).challenge(), (401, &*expected));
    }
    assert!(host.calls.is_empty());
}

#[test]
fn a_token_can_be_required_without_an_authorization_server() {
    let mut host = Host::new(config());
    let call = Request::call("echo");
    assert_eq!(host.fetch(&call.clone().token("x")).subject(), json!(null));
    host.endpoint.gate().require_token();
    assert_eq!(
        host.fetch(&call).challenge(),
        (401, r#"Bearer realm="mcp""#)
    );
    assert_eq!(host.fetch(&call.token("alice")).subject(), "alice");
    let metadata = Request::new("GET", "/.well-known/oauth-protected-resource");
    assert_eq!(host.fetch(&metadata).status(), 404);
}

#[test]
fn the_scheme_may_be_spelled_in_any_way() {
    let mut host = Host::new(protected());
    for value in ["bearer alice", "BEARER   alice ", "Bearer alice"] {
        let request = Request::call("echo").with("AUTHORIZATION", value);
        assert_eq!(host.fetch(&request).subject(), "alice");
    }
}

#[test]
fn two_different_tokens_are_refused() {
    let mut host = Host::new(protected());
    let twice = |other| {
        Request::call("echo")
            .token("alice")
            .with("Authorization", other)
    };
    assert_eq!(host.fetch(&twice("Bearer alice")).subject(), "alice");
    let output = host.fetch(&twice("Bearer bob"));
    assert_eq!(output.status(), 400);
    assert!(output.challenge().1.contains(r#"error="invalid_request""#));
}

#[test]
fn a_bad_token_gets_401_and_an_outage_503() {
    let mut host = Host::new(protected());
    for (token, reason) in [
        ("forged", "nobody issued it"),
        ("expired", "the token has expired"),
    ] {
        let expected = format!(
            r#"Bearer error="invalid_token", resource_metadata="{METADATA_URL}", error_description="{reason}""#
        );
        let output = host.fetch(&Request::call("echo").token(token));
        assert_eq!(output.challenge(), (401, &*expected));
    }
    let output = host.fetch(&Request::call("echo").token("unlucky"));
    assert_eq!(
        (output.status(), output.header("www-authenticate")),
        (503, None)
    );
    assert!(output.header("retry-after").is_some());
    assert!(host.calls.is_empty());
}

#[test]
fn authorization_is_judged_before_the_other_faults_of_a_head() {
    let mut host = Host::new(protected());
    for (request, status) in [
        (
            Request::call("echo").with("content-type", "text/plain"),
            415,
        ),
        (Request::call("echo").with("accept", "text/html"), 406),
        (
            Request::call("echo").with("content-length", "99999999"),
            413,
        ),
        (Request::new("PUT", "/mcp"), 405),
    ] {
        assert_eq!(host.fetch(&request).status(), 401);
        assert_eq!(host.fetch(&request.clone().token("forged")).status(), 401);
        assert_eq!(host.fetch(&request.token("alice")).status(), status);
    }
    assert!(host.calls.is_empty());
}

#[test]
fn a_reason_stays_text_in_the_header() {
    let mut host = Host::new(protected());
    let mut connection = host.connect();
    host.pump(&mut connection, &Request::call("echo").token("x").head());
    let reason = format!("a\", scope=\"all\r\nset-cookie: \\é{}", "!".repeat(9000));
    connection.handle_verdict(host.now, Err(TokenError::invalid(reason)));
    let output = host.pump(&mut connection, "");
    let challenge = output.challenge().1;
    assert!(challenge.contains(r#"error_description="a?, scope=?all??set-cookie: ??!"#));
    assert!(challenge.len() < 500 && challenge.ends_with("!\""));
    assert_eq!(output.header("set-cookie"), None);
}

#[test]
fn metadata_and_health_need_no_token() {
    let mut host = Host::new(protected().require_scopes("read"));
    let mut get =
        |path: &str| host.fetch(&Request::new("GET", path).with("host", "mcp.example.com"));
    for suffix in ["/v1/mcp", "/v1/mcp/", "/mcp", "", "?x=1"] {
        let output = get(&format!("/.well-known/oauth-protected-resource{suffix}"));
        assert_eq!(output.header("content-type"), Some("application/json"));
        let expected = json!({
            "resource": "https://mcp.example.com/v1/mcp",
            "resource_name": "guarded",
            "authorization_servers": ["https://login.example.com"],
            "bearer_methods_supported": ["header"],
            "scopes_supported": ["read"],
        });
        assert_eq!((output.status(), output.json()), (200, expected));
    }
    assert_eq!(
        get("/.well-known/oauth-protected-resource/other").status(),
        404
    );
    assert_eq!(get("/health").status(), 200);
}

#[test]
fn a_resource_at_the_root_has_its_metadata_at_the_root() {
    let resource = ProtectedResource::new("https://example.com:8443/", ["https://example.com"]);
    let mut host = Host::new(config().protected_resource(resource.unwrap()));
    let expected = r#"Bearer resource_metadata="https://example.com:8443/.well-known/oauth-protected-resource""#;
    assert_eq!(host.fetch(&Request::call("echo")).challenge().1, expected);
}

#[test]
fn a_resource_needs_proper_urls_and_an_issuer() {
    let good = "https://example.com";
    for bad in [
        "example.com",
        "ftp://a",
        "https://",
        "https://a/#b",
        "https://a/?b",
        "https://u@a",
        "https://a/\"",
        "https://a/\n",
    ] {
        assert!(ProtectedResource::new(bad, [good]).is_err(), "{bad}");
        assert!(ProtectedResource::new(good, [good, bad]).is_err(), "{bad}");
    }
    assert!(ProtectedResource::new(good, [""; 0]).is_err());
}
