//! Verifiers, and what the principal then decides.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use mcp_sansio::Instant;
use mcp_sansio_service::api::auth::{StaticTokens, TokenError};
use mcp_sansio_service::api::{Principal, Server};
use mcp_sansio_tests::fixture::config;
use mcp_sansio_tests::runtime::Runtime;
use mcp_sansio_tests::wire::{Request, eventually};
use serde_json::json;

use crate::served::{Served, bearing, limited, server};

on_adapters!([tokio Tokio, smol Smol, mio Mio, tower Tower]:
    static_tokens_name_their_users,
    another_user_gets_nothing_from_a_stolen_session,
    a_tool_that_is_added_later_can_need_scopes,
    an_async_verifier_runs_before_the_body_is_invited,
    an_async_verifier_judges_each_pipelined_request,
    a_verifier_that_hangs_or_panics_gives_503,
    a_server_without_its_verifier_serves_nobody,
    a_stream_ends_when_its_token_expires,
);

fn two_users() -> Server {
    let bob = Principal::new("bob").with_scopes("write");
    let tokens = StaticTokens::new([("alice", "a-secret\n"), ("nobody", "")]).with(bob, "b=");
    server(config()).verifier(tokens)
}

fn static_tokens_name_their_users(runtime: Runtime) {
    let served = Served::new(runtime, two_users());
    let fetch = |request| served.client.fetch(&request);
    assert_eq!(fetch(served.whoami("a-secret")).tool_text(), "alice");
    assert_eq!(fetch(served.whoami("b=")).tool_text(), "bob");
    for token in ["", "a-secre", "a-secret2", "A-SECRET", "alice"] {
        assert_eq!(fetch(served.whoami(token)).status, 401, "{token}");
    }
    let bare = fetch(Request::new("POST", "/mcp"));
    assert_eq!(
        (bare.status, bare.header("www-authenticate")),
        (401, Some(r#"Bearer realm="mcp""#))
    );
    assert_eq!(fetch(Request::new("GET", "/health")).status, 200);
    let preflight = Request::new("OPTIONS", "/mcp").header("origin", "http://localhost:5173");
    assert_eq!(fetch(preflight).status, 204);
}

fn another_user_gets_nothing_from_a_stolen_session(runtime: Runtime) {
    let served = Served::new(runtime, two_users());
    let client = served.start_session("a-secret");
    let call = client.call("whoami", json!({}));
    for request in [call.clone(), client.get(), client.delete()] {
        assert_eq!(client.fetch(&bearing(request, "b=")).status, 404);
    }
    assert_eq!(client.fetch(&call).status, 401);
    assert_eq!(
        client.fetch(&bearing(call, "a-secret")).tool_text(),
        "alice"
    );
}

fn a_tool_that_is_added_later_can_need_scopes(runtime: Runtime) {
    let served = Served::new(runtime, two_users());
    // Sessions are spread over the shards, each of which must learn the rule.
    let mut callers = vec![served.client.clone()];
    callers.extend((0..4).map(|_| served.start_session("a-secret")));
    served.server.set_tool_scopes("erase", "write");
    served
        .server
        .add_tool(("erase", "Erases"), async |_, ()| "erased")
        .unwrap();
    for client in callers {
        let response = client.fetch(&bearing(client.call("erase", json!({})), "a-secret"));
        let challenge = response.header("www-authenticate").unwrap();
        assert!(challenge.contains(r#"error="insufficient_scope", scope="write""#));
        assert_eq!(response.status, 403);
    }
    let call = bearing(served.client.call("erase", json!({})), "b=");
    assert_eq!(served.client.fetch(&call).tool_text(), "erased");
}

/// Takes a token for its user's name, after a wait on another thread.
async fn slowly(token: String) -> Result<Principal, TokenError> {
    smol::unblock(|| std::thread::sleep(Duration::from_millis(10))).await;
    match token.as_str() {
        "forged" => Err(TokenError::invalid("nobody issued it")),
        _ => Ok(Principal::new(token)),
    }
}

fn an_async_verifier_runs_before_the_body_is_invited(runtime: Runtime) {
    let served = Served::new(runtime, server(config()).verifier(slowly));
    let expecting = |token| served.whoami(token).header("expect", "100-continue");
    let mut socket = served.client.connect();
    assert_eq!(socket.write(expecting("alice").head()).head().status, 100);
    assert_eq!(
        socket
            .write(expecting("alice").content())
            .response()
            .tool_text(),
        "alice"
    );
    let refused = socket.write(expecting("forged").head()).response();
    refused.assert_refusal(401, "nobody issued it");

    // A body that does not wait, and is larger than what a paused connection takes in.
    let text = "x".repeat(1 << 20);
    let call = bearing(served.client.call("echo", json!({"text": text})), "alice");
    assert!(served.client.fetch(&call).tool_text() == text);
}

fn an_async_verifier_judges_each_pipelined_request(runtime: Runtime) {
    let served = Served::new(runtime, server(config()).verifier(slowly));
    let mut socket = served.client.connect();
    socket.write(
        ["alice", "bob", "forged"]
            .map(|token| served.whoami(token).bytes())
            .concat(),
    );
    assert_eq!(socket.response().tool_text(), "alice");
    assert_eq!(socket.response().tool_text(), "bob");
    assert_eq!(socket.response().status, 401);
}

fn a_verifier_that_hangs_or_panics_gives_503(runtime: Runtime) {
    let alive = Arc::new(());
    let held = alive.clone();
    let verifier = move |token: String| {
        assert_ne!(token, "panic-at-once");
        let held = held.clone();
        async move {
            assert_ne!(token, "panic-later");
            if token == "hang" {
                pending::<()>().await;
            }
            drop(held);
            Ok(Principal::new(token))
        }
    };
    let config = limited(|limits| limits.verify_timeout = Duration::from_millis(50));
    let served = Served::new(runtime, server(config).verifier(verifier));
    let fetch = |token| served.client.fetch(&served.whoami(token));
    fetch("hang").assert_refusal(503, "verify_timeout");
    eventually("the future is dropped", || Arc::strong_count(&alive) == 2);
    fetch("panic-at-once").assert_refusal(503, "could not be verified");
    fetch("panic-later").assert_refusal(503, "could not be verified");
    assert_eq!(fetch("alice").tool_text(), "alice");
}

fn a_server_without_its_verifier_serves_nobody(runtime: Runtime) {
    let served = Served::new(runtime, server(config().require_scopes("read")));
    let response = served.client.fetch(&served.whoami("alice"));
    response.assert_refusal(503, "Server::verifier");
}

fn a_stream_ends_when_its_token_expires(runtime: Runtime) {
    let verifier = async |token: String| {
        let mut principal = Principal::new("alice");
        let soon = Instant::ZERO + UNIX_EPOCH.elapsed().unwrap() + Duration::from_secs(1);
        principal.expires_at = (token == "brief").then_some(soon);
        Ok(principal)
    };
    let served = Served::new(runtime, server(config()).verifier(verifier));
    let clients = [served.client.clone(), served.start_session("lasting")];
    let streams = clients
        .each_ref()
        .map(|client| client.open(&bearing(client.listen(), "brief")));
    for mut stream in streams {
        // Keep-alive comments would go on for ever.
        assert!(std::iter::from_fn(|| stream.event()).take(6).count() < 6);
    }
    for client in clients {
        client.open(&bearing(client.listen(), "lasting"));
    }
}
