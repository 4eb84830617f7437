//! The ways in which clients spell a request's headers and JSON, and who is let in.

use mcp_sansio_tests::fixture;
use mcp_sansio_tests::wire::{Request, STATELESS};
use serde_json::{Value, json};

use crate::host::{ERAS, Host, SESSION, hi};

on_every_adapter!(
    the_answer_has_a_form_that_accept_allows,
    untidy_headers_get_the_same_result,
    untidy_json_gets_the_same_result,
    ids_come_back_as_they_were_sent,
    get_and_delete_take_stray_headers,
    bad_requests_name_their_cause_and_keep_the_connection,
    hosts_and_origins_are_checked,
    a_preflight_allows_what_a_page_needs,
);

fn the_answer_has_a_form_that_accept_allows(host: Host) {
    let served = host.serve();
    for revision in ERAS {
        let client = served.client(revision);
        let call = || client.call("work", json!({"frames": 2}));
        for (request, messages) in [
            (call().without("accept"), 3),
            (call().header("accept", "*/*"), 3),
            (call().header("accept", "text/event-stream"), 3),
            (
                call()
                    .header("accept", "Text/*;q=0.5")
                    .append("accept", "application/json"),
                3,
            ),
            (call().header("accept", "application/json"), 1),
            (call().header("accept", "*/*, text/event-stream;q=0"), 1),
        ] {
            let response = client.fetch(&request);
            assert_eq!(response.is_stream(), messages > 1, "{request:?}");
            assert_eq!(response.messages().len(), messages, "{request:?}");
            assert_eq!(response.tool_text(), "done");
        }
        assert!(
            client
                .fetch(&hi(&client).header("accept", "text/event-stream"))
                .is_stream()
        );
        client
            .fetch(&call().header("accept", "text/html"))
            .assert_refusal(406, "Accept");
    }
}

fn untidy_headers_get_the_same_result(host: Host) {
    let served = host.serve();
    for revision in ERAS {
        let client = served.client(revision);
        let (call, mut socket) = (|| hi(&client), client.connect());
        for request in [
            call().header("Content-Type", "Application/JSON; charset=utf-8"),
            call().header("CONTENT-TYPE", "\tapplication/json \t"),
            call().header("sec-fetch-mode", "cors"),
            call()
                .header("content-encoding", "identity")
                .header("accept-encoding", "gzip, br"),
            call().header("user-agent", "Übung/1").header("x-empty", ""),
            call().header("cookie", "c".repeat(16 * 1024)),
            call().append("mcp-protocol-version", revision),
            call().header("host", "[::1]:8080"),
            call().header("host", "LOCALHOST."),
            call().line("POST /mcp/ HTTP/1.1"),
            call().line("POST /mcp?tenant=a/b HTTP/1.1"),
        ] {
            assert_eq!(socket.send(&request).response().tool_text(), "hi");
        }
    }
}

fn untidy_json_gets_the_same_result(host: Host) {
    let served = host.serve();
    for revision in ERAS {
        let client = served.client(revision);
        let call = client.call("work", json!({"frames": 1}));
        let expected = client.fetch(&call).messages();
        let value: Value = serde_json::from_slice(call.content()).unwrap();
        let (tidy, params) = (value.to_string(), &value["params"]);
        let pretty = format!("{value:#}");
        for body in [
            pretty.replace('\n', "\r\n") + "\r\n",
            format!("\u{feff}{tidy}"),
            format!(r#"{{"params":{params},"method":"tools/call","id":1,"jsonrpc":"2.0"}}"#),
            tidy.replace('/', r"\/").replace("work", r"w\u006frk"),
            tidy.replace(r#""method""#, r#""new":[{"id":2}],"method""#),
            tidy.replace(r#""name":"work""#, r#""name":"work","new":null"#),
            pretty,
        ] {
            assert_eq!(client.fetch(&call.clone().body(body)).messages(), expected);
        }
        let no_arguments = client.request("tools/call", json!({"name": "work"}));
        assert_eq!(client.fetch(&no_arguments).tool_text(), "done");
    }
}

fn ids_come_back_as_they_were_sent(host: Host) {
    let served = host.serve();
    for revision in ERAS {
        let client = served.client(revision);
        let call = hi(&client);
        for id in ["0", "-7", "18446744073709551617", r#""""#, r#""a\u0062""#] {
            let id = format!(r#""id":{id},"#);
            let body = str::from_utf8(call.content())
                .unwrap()
                .replace(r#""id":1,"#, &id);
            let response = client.fetch(&call.clone().body(body));
            assert!(
                response.tool_text() == "hi" && response.body.contains(&id),
                "{response:?}"
            );
        }
    }
}

fn get_and_delete_take_stray_headers(host: Host) {
    let served = host.serve();
    let client = served.client(SESSION);
    let stray = |request: Request| request.header("content-type", "application/json");
    let mut changes = client.open(&stray(client.get()));
    let deleted = client.fetch(&stray(client.delete()).header("accept", "*/*"));
    assert_eq!(deleted.status, 200);
    assert_eq!(changes.message(), None);
}

fn bad_requests_name_their_cause_and_keep_the_connection(host: Host) {
    let served = host.serve();
    let client = served.client(SESSION);
    let (call, mut socket) = (|| hi(&client), client.connect());
    for (request, status, cause) in [
        (
            call().header("content-type", "text/plain"),
            415,
            "Content-Type",
        ),
        (call().without("content-type"), 415, "Content-Type"),
        (
            call().header("content-encoding", "gzip"),
            415,
            "Content-Encoding",
        ),
        (call().line("POST /other HTTP/1.1"), 404, "/mcp"),
        (call().line("PUT /mcp HTTP/1.1"), 405, "POST"),
        (
            call().header("mcp-protocol-version", "1999-01-01"),
            400,
            "1999-01-01",
        ),
        (call().body(""), 400, "-32700"),
        (call().body(*b"\"\xff\""), 400, "UTF-8"),
        (call().body("[]"), 400, "empty"),
        (call().body("7"), 400, "-32600"),
    ] {
        socket
            .send(&request)
            .response()
            .assert_refusal(status, cause);
    }
    assert_eq!(socket.send(&call()).response().tool_text(), "hi");
}

fn hosts_and_origins_are_checked(host: Host) {
    let config = fixture::config()
        .allow_host("mcp.example")
        .allow_origin("https://app.example");
    let served = host.serve_config(config);
    let client = served.client(STATELESS);
    let with = |name, value| client.fetch(&hi(&client).header(name, value));
    let foreign = with("host", "proxy.example:443");
    foreign.assert_refusal(403, "proxy.example");
    foreign.assert_refusal(403, "allow_host");
    assert_eq!(with("host", "mcp.example:443").tool_text(), "hi");

    for origin in ["https://other.example", "null", "app://localhost"] {
        let refused = with("origin", origin);
        refused.assert_refusal(403, "allow_origin");
        assert_eq!(refused.header("access-control-allow-origin"), None);
    }
    for origin in ["https://app.example", "http://localhost:6274"] {
        let response = with("origin", origin);
        assert_eq!(response.tool_text(), "hi");
        assert_eq!(response.header("access-control-allow-origin"), Some(origin));
        let exposed = response.header("access-control-expose-headers").unwrap();
        assert!(exposed.contains("Mcp-Session-Id") && exposed.contains("WWW-Authenticate"));
    }
}

fn a_preflight_allows_what_a_page_needs(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let origin = "http://localhost:6274";
    let preflight = Request::new("OPTIONS", "/mcp")
        .header("origin", origin)
        .header("access-control-request-method", "POST")
        .header("access-control-request-headers", "mcp-param-region");
    let response = client.fetch(&preflight);
    assert_eq!(response.status, 204);
    assert_eq!(response.header("access-control-allow-origin"), Some(origin));
    let allowed = response.header("access-control-allow-headers").unwrap();
    for name in [
        "Authorization",
        "Last-Event-ID",
        "Mcp-Session-Id",
        "mcp-param-region",
    ] {
        assert!(allowed.contains(name), "{allowed}");
    }
    assert!(
        response
            .headers
            .iter()
            .all(|(_, value)| !value.contains('*'))
    );
    let foreign = preflight.header("origin", "https://other.example");
    client.fetch(&foreign).assert_refusal(403, "allow_origin");
}
