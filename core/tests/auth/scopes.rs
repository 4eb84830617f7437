//! The scopes of the server and of single tools.

use serde_json::json;

use crate::rig::{Host, METADATA_URL, Output, Request, config, message, protected};

#[track_caller]
fn assert_needs(output: &Output, scopes: &str) {
    let (status, challenge) = output.challenge();
    let start = format!(
        r#"Bearer error="insufficient_scope", scope="{scopes}", resource_metadata="{METADATA_URL}""#
    );
    assert!(status == 403 && challenge.starts_with(&start), "{output:?}");
}

#[test]
fn every_request_needs_all_of_the_servers_scopes() {
    let mut host = Host::new(protected().require_scopes("read list"));
    for request in [Request::call("echo"), Request::new("GET", "/mcp")] {
        assert_needs(&host.fetch(&request.token("alice+read+lis")), "read list");
    }
    let output = host.fetch(&Request::call("echo").token("alice+list+other+read"));
    assert_eq!(output.subject(), "alice");
}

#[test]
fn a_tools_scopes_apply_from_when_they_are_set_until_they_are_lifted() {
    let mut host = Host::new(protected().require_scopes("read"));
    let delete = |token| Request::call("delete").token(token);
    assert_eq!(host.fetch(&delete("alice+read")).status(), 200);

    host.endpoint.set_tool_scopes("delete", "write read purge");
    let output = host.fetch(&delete("alice+read+write"));
    assert_needs(&output, "read write purge");
    assert_eq!(output.json()["id"], 1);
    assert_eq!(host.calls.len(), 1);
    assert_eq!(host.fetch(&delete("alice+read+write+purge")).status(), 200);
    let prompt = Request::stateless("prompts/get", json!({"name": "delete"}));
    for other in [Request::call("echo"), prompt] {
        assert_eq!(host.fetch(&other.token("alice+read")).status(), 200);
    }

    host.endpoint.set_tool_scopes("delete", "");
    assert_eq!(host.fetch(&delete("alice+read")).status(), 200);
}

#[test]
fn no_spelling_of_a_call_gets_past_its_scopes() {
    let bodies = [
        r#"{"jsonrpc":"2.0","id":1,"method":"tools\/call","params":{"name":"d\u0065lete"}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"n\u0061me":"delete"}}"#,
        r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"delete"}}"#,
    ];
    for keeps_sessions in [true, false] {
        let mut host = Host::new(match keeps_sessions {
            true => protected(),
            false => protected().without_sessions(),
        });
        host.endpoint.set_tool_scopes("delete", "write");
        // The scopes are those of each request's token, not of the one that began the session.
        let session = keeps_sessions.then(|| host.start_session("alice+write", "2025-11-25"));
        for body in bodies {
            let request = Request::post(&body).session(session.as_deref().unwrap_or(""));
            assert_needs(&host.fetch(&request.token("alice")), "write");
        }
        assert!(host.calls.is_empty());
    }
}

#[test]
fn a_batch_is_refused_whole_with_all_that_it_needs() {
    let mut host = Host::new(protected());
    host.endpoint.set_tool_scopes("delete", "write");
    host.endpoint.set_tool_scopes("mail", "send");
    let session = host.start_session("alice", "2025-03-26");
    let calls = ["echo", "delete", "mail", "delete"].into_iter().zip(1..);
    let calls = Vec::from_iter(calls.map(|(name, id)| {
        let mut call = message("tools/call", json!({"name": name}));
        call["id"] = json!(id);
        call
    }));
    let batch = Request::post(&json!(calls)).session(&session);
    assert_needs(
        &host.fetch(&batch.clone().token("alice+write")),
        "write send",
    );
    assert!(host.calls.is_empty());
    assert_eq!(host.fetch(&batch.token("alice+write+send")).status(), 200);
    assert_eq!(host.calls.len(), 4);
}

#[test]
fn a_broad_scope_implies_narrower_ones_at_any_depth() {
    let steps = [("admin", "write"), ("write", "read"), ("read", "list")];
    for order in [[0, 1, 2], [2, 1, 0], [0, 2, 1]] {
        let config = order
            .iter()
            .fold(protected().require_scopes("list"), |config, &step| {
                config.imply_scopes(steps[step].0, steps[step].1)
            });
        let mut host = Host::new(config);
        host.endpoint.set_tool_scopes("delete", "write");
        assert_eq!(
            host.fetch(&Request::call("delete").token("a+admin"))
                .status(),
            200
        );
        assert_needs(
            &host.fetch(&Request::call("delete").token("a+read")),
            "list write",
        );
    }
}

#[test]
fn a_tool_with_scopes_is_closed_on_a_server_that_verifies_nothing() {
    let mut host = Host::new(config());
    host.endpoint.set_tool_scopes("delete", "write");
    assert_eq!(
        host.fetch(&Request::call("delete").token("a+write"))
            .status(),
        401
    );
    assert_eq!(host.fetch(&Request::call("echo")).status(), 200);
}
