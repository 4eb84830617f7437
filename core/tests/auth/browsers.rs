//! `Host`, `Origin` and CORS.

use crate::rig::{Host, Request, config, protected};

const APP: &str = "https://app.example.com";
const ALLOW_ORIGIN: &str = "access-control-allow-origin";

#[test]
fn only_known_host_names_are_served() {
    let mut host = Host::new(
        config()
            .allow_host("mcp.example.com")
            .allow_host("*.example.net"),
    );
    let mut status = |name| {
        host.fetch(&Request::call("echo").with("host", name))
            .status()
    };
    for name in [
        "localhost:1",
        "a.localhost",
        "[::1]:80",
        "192.0.2.1",
        "MCP.example.com.:443",
        "a.b.example.net",
    ] {
        assert_eq!(status(name), 200, "{name}");
    }
    for name in [
        "example.com",
        "localhost.example.com",
        "127.0.0.1.example.com",
        "xmcp.example.com",
        "xexample.net",
    ] {
        assert_eq!(status(name), 403, "{name}");
    }
    for name in ["localhost:1@example.com", "[::1", "a b"] {
        assert_eq!(status(name), 400, "{name}");
    }
    let absolute = host.fetch(&Request::new("POST", "http://example.com/mcp"));
    assert!(absolute.status() == 403 && absolute.0.contains("allow_host"));
}

#[test]
fn other_origins_are_refused_and_can_read_nothing() {
    let mut host = Host::new(protected().allow_origin(APP));
    for origin in [
        "null",
        "http://app.example.com",
        "https://app.example.com:8443",
        "https://app.example.com.example.net",
        "http://localhost.example.com",
        "http://192.0.2.1",
        "chrome-extension://localhost",
    ] {
        for request in [
            Request::call("echo").token("alice"),
            Request::new("OPTIONS", "/mcp"),
            Request::new("GET", "/.well-known/oauth-protected-resource"),
        ] {
            let output = host.fetch(&request.with("origin", origin));
            assert_eq!(output.status(), 403, "{origin}");
            assert!(!output.0.contains("access-control-"), "{output:?}");
        }
    }
    assert!(host.calls.is_empty());
}

#[test]
fn a_preflight_needs_no_token() {
    let mut host = Host::new(protected().allow_origin(APP));
    for path in ["/mcp", "/.well-known/oauth-protected-resource/v1/mcp"] {
        let request = Request::new("OPTIONS", path)
            .with("origin", APP)
            .with("access-control-request-headers", "mcp-param-region, *");
        let output = host.fetch(&request);
        assert_eq!(
            (output.status(), output.header(ALLOW_ORIGIN)),
            (204, Some(APP))
        );
        let allowed = output.header("access-control-allow-headers").unwrap();
        for name in [
            "Authorization",
            "Last-Event-ID",
            "Mcp-Session-Id",
            "mcp-param-region",
        ] {
            assert!(allowed.contains(name), "{allowed}");
        }
        assert!(!output.0.contains('*') && !output.0.contains("allow-credentials"));
    }
}

#[test]
fn an_allowed_page_can_read_every_kind_of_answer() {
    let mut host = Host::new(protected().require_scopes("read").allow_origin(APP));
    host.endpoint.set_tool_scopes("delete", "write");
    let session = host.start_session("alice+read", "2025-11-25");
    for (request, status) in [
        (Request::call("echo").token("alice+read"), 200),
        (
            Request::new("GET", "/mcp")
                .session(&session)
                .token("alice+read"),
            200,
        ),
        (
            Request::new("GET", "/.well-known/oauth-protected-resource"),
            200,
        ),
        (Request::post(&"{").token("alice+read"), 400),
        (Request::call("echo"), 401),
        (Request::call("echo").token("forged"), 401),
        (Request::call("echo").token("alice"), 403),
        (Request::call("delete").token("alice+read"), 403),
        (Request::new("POST", "/mcp").token("alice+read"), 415),
        (Request::call("echo").token("unlucky"), 503),
    ] {
        for origin in [APP, "http://localhost:5173"] {
            let output = host.fetch(&request.clone().with("origin", origin));
            assert_eq!(
                (output.status(), output.header(ALLOW_ORIGIN)),
                (status, Some(origin))
            );
            assert_eq!(output.header("vary"), Some("Origin"));
            let exposed = output.header("access-control-expose-headers").unwrap();
            assert!(exposed.contains("Mcp-Session-Id") && exposed.contains("WWW-Authenticate"));
        }
    }
}
