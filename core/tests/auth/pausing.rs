//! The wait for a verdict, and what happens when a host gives none.

use std::sync::Arc;

use mcp_sansio::Instant;
use mcp_sansio::http::{Method, RequestHead};
use mcp_sansio::server::{Backend, Endpoint, ExchangeId, Limits, Principal, Transmit, Verdict};

use crate::rig::{Host, Request, config, protected};

#[test]
fn the_body_is_invited_only_after_the_verdict() {
    let mut host = Host::new(protected());
    let request = Request::call("echo")
        .with("expect", "100-continue")
        .token("alice");
    let mut connection = host.connect();
    assert_eq!(host.pump(&mut connection, &request.head()).0, "");
    assert_eq!(connection.poll_token(), Some("alice"));
    assert_eq!(connection.poll_token(), None);
    connection.handle_verdict(host.now, host.judge("alice"));
    assert_eq!(
        host.pump(&mut connection, "").0,
        "HTTP/1.1 100 Continue\r\n\r\n"
    );
    assert_eq!(host.pump(&mut connection, &request.body).subject(), "alice");

    host.pump(&mut connection, &request.head());
    connection.handle_verdict(host.now, host.judge("forged"));
    assert_eq!(host.pump(&mut connection, "").status(), 401);
    assert!(connection.has_output_ended());
}

#[test]
fn each_pipelined_request_has_a_verdict_of_its_own() {
    let mut host = Host::new(protected());
    let tokens = ["alice", "forged", "bob"];
    let requests = tokens.map(|token| Request::call("echo").token(token));
    let bytes = requests
        .map(|request| request.head() + &request.body)
        .concat();
    for piece_len in [1, 7, bytes.len()] {
        let mut connection = host.connect();
        for piece in bytes.as_bytes().chunks(piece_len) {
            assert_eq!(
                host.pump(&mut connection, str::from_utf8(piece).unwrap()).0,
                ""
            );
        }
        for token in tokens {
            assert_eq!(connection.poll_token(), Some(token));
            connection.handle_verdict(host.now, host.judge(token));
            match (token, host.pump(&mut connection, "")) {
                ("forged", output) => assert_eq!(output.status(), 401),
                (_, output) => assert_eq!(output.subject(), token),
            }
        }
    }
}

#[test]
fn a_stray_verdict_admits_nothing() {
    let mut host = Host::new(protected());
    let (mut connection, request) = (host.connect(), Request::call("echo").token("forged"));
    connection.handle_verdict(host.now, host.judge("alice"));
    assert_eq!(
        host.pump(&mut connection, &(request.head() + &request.body))
            .0,
        ""
    );
    assert!(host.calls.is_empty());
}

#[test]
fn a_forgotten_verdict_ends_in_503() {
    let mut host = Host::new(protected());
    let (mut connection, request) = (host.connect(), Request::call("echo").token("alice"));
    host.pump(&mut connection, &(request.head() + &request.body).repeat(2));
    let limit = Limits::default().verify_timeout;
    assert_eq!(connection.poll_timeout(), Some(host.now + limit));
    host.wait(limit);
    let output = host.pump(&mut connection, "");
    assert!(
        output.status() == 503 && output.0.contains("verify_timeout"),
        "{output:?}"
    );

    connection.handle_verdict(host.now, host.judge("alice"));
    assert_eq!(host.pump(&mut connection, "").0, "");
    assert!(connection.has_output_ended() && host.calls.is_empty());
}

#[test]
fn a_waiting_request_cannot_pile_up_input() {
    let mut host = Host::new(protected());
    let request = Request::post(&" ".repeat(Limits::default().max_head_bytes)).token("alice");
    let mut connection = host.connect();
    host.pump(&mut connection, &(request.head() + &request.body));
    assert!(!connection.wants_input());
}

#[test]
fn a_host_with_its_own_http_cannot_skip_the_verdict() {
    let host = Host::new(protected());
    let admit = |content_type: &str| {
        let mut head = RequestHead::new(Method::Post, "/mcp");
        head.append_header("authorization", b"Bearer alice");
        head.append_header("content-type", content_type.as_bytes());
        host.endpoint.gate().admit(head, None).unwrap()
    };
    let mut forgotten = admit("application/json");
    forgotten.set_principal(Arc::new(Principal::new("alice")));
    assert_eq!(forgotten.push(b"{}").unwrap_err().status(), 500);
    assert_eq!(forgotten.finish().unwrap_err().status(), 500);

    for (content_type, token) in [("application/json", "forged"), ("text/plain", "alice")] {
        let mut refused = admit(content_type);
        assert!(refused.handle_verdict(host.now, host.judge(token)).is_err());
        assert_eq!(refused.finish().unwrap_err().status(), 500);
    }

    let mut accepted = admit("application/json");
    assert_eq!(accepted.token(), Some("alice"));
    accepted
        .handle_verdict(host.now, host.judge("alice"))
        .unwrap();
    assert_eq!(accepted.token(), None);
    accepted.push(b"{}").unwrap();
}

/// A backend that has its verdict ready.
struct Prompt<'a>(&'a mut Endpoint, Verdict);

impl Backend for Prompt<'_> {
    fn handle_request(&mut self, now: Instant, request: mcp_sansio::server::Request) -> ExchangeId {
        self.0.handle_request(now, request)
    }

    fn poll_transmit(&mut self, now: Instant, exchange: ExchangeId) -> Option<Transmit> {
        self.0.poll_transmit(now, exchange)
    }

    fn handle_disconnect(&mut self, now: Instant, exchange: ExchangeId) {
        self.0.handle_disconnect(now, exchange);
    }

    fn verify(&mut self, _: &str) -> Option<Verdict> {
        Some(self.1.clone())
    }
}

#[test]
fn a_verdict_that_is_ready_costs_no_allocation() {
    let request = Request::call("echo").token("alice+read+write");
    let bytes = request.head() + &request.body;
    let allocations = |mut host: Host| {
        let (mut connection, verdict) = (host.connect(), host.judge("alice+read+write"));
        let mut backend = Prompt(&mut host.endpoint, verdict);
        let counted = allocation_counter::measure(|| {
            connection.handle_input(host.now, &mut backend, bytes.as_bytes());
        });
        assert_eq!(host.pump(&mut connection, "").status(), 200);
        counted.count_total
    };
    let mut guarded = Host::new(protected().require_scopes("read"));
    guarded.endpoint.set_tool_scopes("echo", "write");
    assert_eq!(allocations(guarded), allocations(Host::new(config())));
}
