use std::time::Duration;

use mcp_sansio::client::{Config, Endpoint, ErrorKind, Io, Pool, Request, Url};
use serde_json::json;

use crate::rig::*;

#[test]
fn a_response_may_be_split_anywhere_and_framed_anyhow() {
    let progress = notification("progress", json!({ "progressToken": 2, "progress": 1 }));
    let result = json!({ "jsonrpc": "2.0", "id": 2, "result": "é🦀" });
    let events = format!(
        ": hi\r\n\r\nid: 1\r\nretry: 9\r\ndata: \r\n\r\nevent: ping\ndata: {{\n\n\
         event: message\r\ndata: {progress}\r\n\r\ndata:{result}\r\r"
    );
    let sse = "Content-Type: Text/Event-Stream; charset=utf-8";
    let chunked = format!(
        "Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{events}\r\n0\r\n\r\n",
        events.len()
    );
    for (wire, reports) in [
        (format!("HTTP/1.1 200 OK\r\n{sse}\r\n\r\n{events}"), 1),
        (
            format!("HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\n{sse}\r\n{chunked}"),
            1,
        ),
        (
            format!("HTTP/1.0 200 OK\r\n{JSON}\r\n\u{feff} {result:#}\n"),
            0,
        ),
    ] {
        let wire = wire.as_bytes();
        let halves = (0..wire.len()).map(|at| vec![&wire[..at], &wire[at..]]);
        for pieces in halves.chain([wire.chunks(1).collect()]) {
            let mut rig = Rig::stateless(config());
            let (call, sent) = rig.call();
            pieces.iter().for_each(|piece| rig.feed(&sent, piece));
            rig.hang_up(&sent);
            assert_eq!(rig.heard(Some(call)).len(), reports);
            assert_eq!(rig.outcome(call), Ok(json!("é🦀")));
        }
    }
}

#[test]
fn a_large_message_is_read_up_to_the_cap() {
    let text = json!("x".repeat(5 << 20));
    for (cap, fits) in [(config().limits.max_message_bytes, true), (4 << 20, false)] {
        for content_type in ["text/event-stream", "application/json"] {
            let mut config = config();
            config.limits.max_message_bytes = cap;
            let mut rig = Rig::stateless(config);
            let (call, sent) = rig.call();
            let message = format!(
                r#"{{"jsonrpc":"2.0","id":2,"result":"{}"}}"#,
                text.as_str().unwrap()
            );
            let body = match content_type {
                "application/json" => message,
                _ => format!("data: {message}\n\n"),
            };
            rig.feed(
                &sent,
                format!("HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\n\r\n"),
            );
            body.as_bytes()
                .chunks(16 << 10)
                .for_each(|piece| rig.feed(&sent, piece));
            assert_eq!(rig.is_open(&sent), fits);
            rig.hang_up(&sent);
            match fits {
                true => assert!(rig.outcome(call).unwrap() == text),
                false => drop(rig.expect_error(call, "max_message_bytes", true)),
            }
        }
    }
}

#[test]
fn bad_responses_are_named() {
    let ok = |fields: &str, body: &str| {
        format!(
            "HTTP/1.1 200 OK\r\n{fields}content-length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    for (wire, words) in [
        ("SSH-2.0\r\n\r\n".to_owned(), "malformed HTTP"),
        (
            ok(&format!("x: {}\r\n", "y".repeat(70_000)), ""),
            "max_head_bytes",
        ),
        (ok("content-type: text/html\r\n", "<html>"), "MCP endpoint"),
        (ok(JSON, ""), "empty"),
        (ok(JSON, "{\"jsonrpc\""), "invalid JSON"),
        (
            ok(JSON, r#"{"jsonrpc":"2.0","id":99,"result":{}}"#),
            "no response",
        ),
        (
            ok(
                JSON,
                r#"{"jsonrpc":"2.0","id":2,"result":{"resultType":"x"}}"#,
            ),
            "unknown type",
        ),
        (
            format!("HTTP/1.1 502 X\r\n\r\n{}", "z".repeat(70_000)),
            "502",
        ),
    ] {
        let mut rig = Rig::stateless(config());
        let (call, sent) = rig.call();
        rig.feed(&sent, wire);
        rig.expect_error(call, words, true);
    }
}

#[test]
fn a_400_whose_body_is_cut_may_be_a_handlers() {
    let mut rig = Rig::stateless(config());
    let (call, sent) = rig.call();
    rig.feed(&sent, "HTTP/1.1 400 X\r\ncontent-length: 99\r\n\r\n{");
    rig.hang_up(&sent);
    rig.expect_error(call, "400", true);
    rig.expect_silence();
}

#[test]
fn a_refusal_says_when_to_come_back() {
    let mut rig = Rig::stateless(config());
    let (call, sent) = rig.call();
    rig.respond(&sent, 429, "retry-after: 7\r\n", "slow down");
    let error = rig.expect_error(call, "slow down", false);
    assert!(
        matches!(error.kind(), ErrorKind::Status { retry_after, .. } if *retry_after == Some(secs(7)))
    );
}

#[test]
fn idle_connections_are_retired_before_the_server_would() {
    for (field, limit) in [("", 4000), ("keep-alive: timeout=2, max=9\r\n", 1000)] {
        let mut rig = Rig::stateless(config());
        let (_, sent) = rig.call();
        rig.respond(&sent, 200, field, &sent.result(json!({})).to_string());
        rig.wait(Duration::from_millis(limit - 1));
        assert!(rig.is_open(&sent));
        rig.wait(Duration::from_millis(1));
        assert!(!rig.is_open(&sent));
    }
}

#[test]
fn a_request_moves_to_a_new_connection_only_if_it_has_not_left() {
    let mut rig = Rig::stateless(config());
    let call = rig.start(Request::call_tool("work", ()).unwrap());
    let Some(Io::Write(stale)) = rig.pool.poll_io(rig.now, &mut rig.endpoint) else {
        panic!("the connection is not reused");
    };
    rig.pool
        .handle_input(rig.now, &mut rig.endpoint, stale, b"HTTP/1.1 408 X\r\n\r\n");
    let sent = rig.expect("tools/call");
    rig.reply(&sent, json!({}));
    rig.outcome(call).unwrap();

    let (call, sent) = rig.call();
    rig.hang_up(&sent);
    rig.expect_error(call, "closed the connection", true);
    rig.expect_silence();
}

#[test]
fn a_call_that_found_no_connection_has_not_run() {
    let mut rig = Rig::stateless(config());
    rig.wait(secs(5));
    let call = rig.start(Request::ping());
    assert!(matches!(
        rig.pool.poll_io(rig.now, &mut rig.endpoint),
        Some(Io::Connect(_))
    ));
    rig.wait(secs(10));
    rig.expect_error(call, "connect_timeout", false);
}

#[test]
fn a_stream_that_outlasts_its_result_is_closed() {
    let mut rig = Rig::stateless(config());
    let (call, sent) = rig.call();
    rig.stream(&sent, "");
    rig.event(&sent, sent.result(json!({})));
    rig.outcome(call).unwrap();
    rig.wait(secs(1));
    assert!(!rig.is_open(&sent));
}

#[test]
fn one_connection_can_carry_a_whole_session() {
    let mut config = config();
    config.get_stream = false;
    let mut rig = Rig::new(config.clone());
    rig.pool = Pool::new(&config).with_max_connections(1);
    let calls = [(); 3].map(|()| rig.start(Request::ping()));
    let probe = rig.expect("server/discover");
    rig.respond(&probe, 400, "", "");
    rig.initialize("s1");
    for call in calls {
        let sent = rig.expect("ping");
        rig.expect_silence();
        rig.reply(&sent, json!({}));
        rig.outcome(call).unwrap();
    }
    assert_eq!(rig.connects, 1);
}

#[test]
fn redirects_stay_within_the_origin() {
    let mut config = config();
    config.headers.append("authorization", b"Bearer secret");
    let mut rig = Rig::session(config);
    for to in [
        "http://other.test/mcp",
        "//mcp.test:81/mcp",
        "https://mcp.test/mcp",
    ] {
        let (call, sent) = rig.call();
        rig.respond(&sent, 307, &format!("location: {to}\r\n"), "");
        rig.expect_error(call, to, false);
        rig.expect_silence();
    }
    let (call, sent) = rig.call();
    rig.respond(&sent, 303, "location: /done\r\n", "");
    rig.expect_error(call, "303", true);

    let (_, sent) = rig.call();
    rig.respond(&sent, 307, "location: http://MCP.test:80/mcp/?a=b\r\n", "");
    let sent = rig.expect("tools/call");
    assert_eq!(sent.header("authorization"), Some("Bearer secret"));
    rig.reply(&sent, json!({}));
    let (call, mut sent) = rig.call();
    assert_eq!(sent.head.target(), "/mcp/?a=b");
    for _ in 0..5 {
        rig.respond(&sent, 308, "location: again\r\n", "");
        sent = rig.expect("tools/call");
    }
    rig.respond(&sent, 308, "location: again\r\n", "");
    rig.expect_error(call, "308", false);
}

#[test]
fn a_redirect_of_the_get_does_not_move_the_calls() {
    let (mut rig, get) = Rig::opening(config());
    rig.respond(&get, 307, "location: /docs\r\n", "");
    let get = rig.expect("GET");
    rig.respond(&get, 200, "content-type: text/html\r\n", "<p>");
    assert_eq!(rig.call().1.head.target(), "/mcp");
}

#[test]
fn a_redirect_is_forgotten_once_its_target_is_gone() {
    let mut rig = Rig::stateless(config());
    let (_, sent) = rig.call();
    rig.respond(&sent, 307, "location: /standby\r\n", "");
    let sent = rig.expect("tools/call");
    rig.reply(&sent, json!({}));
    let (call, sent) = rig.call();
    assert_eq!(sent.head.target(), "/standby");
    rig.respond(&sent, 404, "", "");
    rig.expect_error(call, "404", false);
    assert_eq!(rig.call().1.head.target(), "/mcp");
}

#[test]
fn an_error_does_not_show_the_query_of_a_redirect() {
    let mut rig = Rig::stateless(config());
    let (call, sent) = rig.call();
    let location = "location: https://mcp.test/mcp?key=secret\r\n";
    rig.respond(&sent, 301, location, "");
    let error = rig.expect_error(call, "https://mcp.test/mcp", false);
    assert!(!format!("{error:?}").contains("secret"), "{error}");
}

#[test]
fn what_cannot_be_sent_is_refused_early() {
    for (name, value) in [("x", "a\r\nb: c"), ("a b", "c"), ("Content-Length", "1")] {
        let mut config = config();
        config.headers.append(name, value.as_bytes());
        assert!(
            Endpoint::new(config)
                .unwrap_err()
                .to_string()
                .contains(name)
        );
    }
    assert!(Endpoint::new(config()).unwrap().set_token("a\nb").is_err());
    for url in [
        "localhost:80/mcp",
        "ftp://a/",
        "http://",
        "http://u:p@a/",
        "http://a:99999",
        "http://a/b c",
    ] {
        assert!(url.parse::<Url>().is_err(), "{url}");
    }
    let url: Url = "HTTPS://[::1]?key=secret#f".parse().unwrap();
    assert_eq!((url.host(), url.port(), url.path()), ("::1", 443, "/"));
    assert!(!format!("{:?}", Config::new(url)).contains("secret"));
    assert!(Request::call_tool("a", [1]).is_err() && Request::new("a\nb", ()).is_err());
}
