//! What one user has made is of no use to another, and a stream lasts no longer than its token.

use std::collections::HashSet;
use std::time::Duration;

use mcp_sansio::model::ServerCapabilities;
use mcp_sansio::server::Principal;
use serde_json::json;

use crate::rig::{Host, Request, TOKEN_LIFE, message, protected};

const LAST_CHUNK: &str = "0\r\n\r\n";

#[test]
fn another_user_gets_nothing_from_a_sessions_ids() {
    let mut host = Host::new(protected());
    let session = host.start_session("alice", "2025-11-25");
    let call = Request::post(&message("tools/call", json!({"name": "wait"})));
    let (mut connection, _) = host.open(&call.clone().session(&session).token("alice"));
    host.wait(Duration::from_secs(2));
    let opening = host.pump(&mut connection, "").0;
    let event = opening.lines().find_map(|line| line.strip_prefix("id:"));
    connection.close(host.now, &mut host.endpoint);

    let resume = Request::new("GET", "/mcp").with("last-event-id", event.unwrap());
    let cancel =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    let answer = json!({"jsonrpc": "2.0", "id": 1, "result": {}});
    for request in [
        call,
        Request::post(&cancel),
        Request::post(&answer),
        Request::new("GET", "/mcp"),
        resume.clone(),
        Request::new("DELETE", "/mcp"),
    ] {
        assert_eq!(
            host.fetch(&request.session(&session).token("bob")).status(),
            404
        );
    }
    // Nor do they mean anything in a session of that user's own.
    let other = host.start_session("bob", "2025-11-25");
    assert_eq!(
        host.fetch(&resume.clone().session(&other).token("bob"))
            .status(),
        400
    );
    host.fetch(&Request::post(&cancel).session(&other).token("bob"));
    assert_eq!((host.calls.len(), host.cancelled), (1, 0));

    let reply = host.calls[0].reply(&json!({"for": "her eyes"}));
    host.endpoint.finish(host.now, reply);
    let resumed = host.fetch(&resume.session(&session).token("alice+renewed"));
    assert!(resumed.0.contains("her eyes"), "{resumed:?}");
}

#[test]
fn sealed_state_opens_only_for_its_user() {
    let mut host = Host::new(protected());
    let asked = host.fetch(&Request::call("ask").token("alice")).json();
    let state = asked["result"]["requestState"].as_str().unwrap();
    let retry = Request::stateless("tools/call", json!({"name": "ask", "requestState": state}));
    assert_eq!(
        host.fetch(&retry.clone().token("bob")).json()["error"]["code"],
        -32602
    );
    assert_eq!(host.calls.len(), 1);
    assert_eq!(host.fetch(&retry.token("alice")).subject(), "alice");
}

#[test]
fn a_stream_of_changes_ends_when_its_token_expires() {
    let capabilities = json!({"tools": {"listChanged": true}});
    let capabilities: ServerCapabilities = serde_json::from_value(capabilities).unwrap();
    let mut host = Host::new(protected().capabilities(capabilities));
    let session = host.start_session("alice", "2025-11-25");
    let filter = json!({"notifications": {"toolsListChanged": true}});
    for request in [
        Request::new("GET", "/mcp").session(&session),
        Request::stateless("subscriptions/listen", filter),
    ] {
        let request = request.token("alice");
        let (mut connection, opening) = host.open(&request);
        assert_eq!(opening.status(), 200);
        let moment = Duration::from_millis(1);
        host.wait(TOKEN_LIFE - moment);
        assert!(!host.pump(&mut connection, "").0.ends_with(LAST_CHUNK));
        assert!(host.endpoint.poll_timeout().unwrap() <= host.now + moment);
        host.wait(moment);
        assert!(host.pump(&mut connection, "").0.ends_with(LAST_CHUNK));
        assert_eq!(host.fetch(&request).status(), 200);
    }
}

#[test]
fn users_of_different_issuers_differ() {
    let pairs = [
        ("a", "b#c"),
        ("a#b", "c"),
        ("a%23b", "c"),
        ("a", "c"),
        ("b", "c"),
        ("ab", ""),
    ];
    let subjects = pairs.map(|(issuer, name)| Principal::of_issuer(issuer, name).subject);
    assert_eq!(HashSet::from(subjects).len(), pairs.len());
}
