//! Tool results, errors and raw methods.

use mcp_sansio::jsonrpc;
use mcp_sansio::model::{Content, Resource, Revision};
use mcp_sansio::router::{Error, IntoToolResult, Json, Outcome, Result, Router};
use mcp_sansio::server::Call;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::peer::{Peer, error, failure, text};

fn serve<R: IntoToolResult + 'static>(revision: Revision, result: fn() -> R) -> Peer {
    let mut router = Router::<Outcome>::new();
    router
        .add_tool_returning::<R, ()>(("t", "Answers"), move |_, ()| result().into_tool_result())
        .unwrap();
    Peer::new(router, revision)
}

fn answer<R: IntoToolResult + 'static>(result: fn() -> R) -> Value {
    serve(Revision::LATEST, result).call("t", json!({}))
}

#[derive(Serialize, JsonSchema)]
struct Reading {
    celsius: f64,
}

#[test]
fn text_content_and_nothing_are_results() {
    assert_eq!(text(&answer(|| "a \"b\"\n")), "a \"b\"\n");
    assert_eq!(answer(|| ())["result"]["content"], json!([]));
    let image = answer(|| Content::image([1, 2, 3], "image/png"));
    assert_eq!(
        image["result"]["content"],
        json!([{ "type": "image", "data": "AQID", "mimeType": "image/png" }])
    );
}

#[test]
fn results_are_fitted_to_the_revision() {
    let mut peer = serve(Revision::V2025_03_26, || {
        Content::link(Resource::new("a://b", "b"))
    });
    assert_eq!(text(&peer.call("t", json!({}))), "b: a://b");
}

#[test]
fn structured_content_goes_with_its_schema_and_a_text_copy() {
    for &revision in Revision::ALL {
        for (mut peer, value, since) in [
            (
                serve(revision, || Ok(Json(Reading { celsius: 1.5 }))),
                json!({ "celsius": 1.5 }),
                Revision::V2025_06_18,
            ),
            (
                serve(revision, || Json(vec![1_u8])),
                json!([1]),
                Revision::V2026_07_28,
            ),
        ] {
            let listed = peer.request("tools/list", json!({}));
            let response = peer.call("t", json!({}));
            let expressible = revision >= since;
            assert_eq!(
                listed["result"]["tools"][0]["outputSchema"].is_object(),
                expressible
            );
            assert_eq!(
                response["result"].get("structuredContent"),
                expressible.then_some(&value)
            );
            assert_eq!(text(&response), value.to_string());
        }
    }
}

#[test]
fn a_result_that_breaks_the_output_schema_is_not_sent() {
    assert!(error(&answer(|| Json(Reading { celsius: f64::NAN })), -32603).contains("`celsius`"));

    let mut router = Router::<Outcome>::new();
    let mut add = |name, result: fn() -> Outcome| {
        router
            .add_tool_returning::<Json<Reading>, ()>((name, ""), move |_, ()| result())
            .unwrap();
    };
    add("text", || "warm".into_tool_result());
    add("other", || Json(json!({})).into_tool_result());
    add("failed", || Error::from("no sensor").into());
    let mut peer = Peer::new(router, Revision::LATEST);
    assert!(error(&peer.call("text", json!({})), -32603).contains("no structured content"));
    assert!(error(&peer.call("other", json!({})), -32603).contains("`celsius`"));
    assert_eq!(failure(&peer.call("failed", json!({}))), "no sensor");
}

#[test]
fn a_failure_is_for_the_model_and_a_protocol_error_for_the_client() {
    let parsed = answer(|| Ok("x".parse::<u8>()?.to_string()));
    assert_eq!(failure(&parsed), "invalid digit found in string");

    #[derive(Debug, thiserror::Error)]
    #[error("cannot save")]
    struct Outer(#[source] std::fmt::Error);
    let nested = answer(|| -> Result<()> { Err(Outer(std::fmt::Error))? });
    assert_eq!(
        failure(&nested),
        format!("cannot save: {}", std::fmt::Error)
    );

    let refused = answer(|| -> Result<()> { Err(jsonrpc::Error::new(7, "no").with_data(1))? });
    assert_eq!(
        refused["error"],
        json!({ "code": 7, "message": "no", "data": 1 })
    );
}

#[test]
fn unknown_tools_and_methods_are_refused() {
    for &revision in Revision::ALL {
        let mut peer = serve(revision, || ());
        assert_eq!(
            error(&peer.call("nope", json!({})), -32602),
            "unknown tool: nope"
        );
        error(&peer.request("prompts/list", json!({})), -32601);
        error(&peer.request("x/y", json!({})), -32601);
    }
}

#[test]
#[should_panic(expected = "cannot register tool `t`: it is already registered")]
fn chaining_panics_with_the_reason() {
    let _ = Router::<()>::new()
        .tool(("t", ""), |_, ()| ())
        .tool(("t", ""), |_, ()| ());
}

#[test]
fn a_raw_handler_serves_new_methods_and_overrides_built_in_ones() {
    let mut peer = serve(Revision::LATEST, || "typed");
    let double = |call: Call| {
        let n = call
            .params::<Value>()
            .map(|params| params["n"].as_i64().unwrap());
        Outcome::raw(n.map(|n| json!({ "n": n * 2 })).map_err(Error::from))
    };
    peer.router.add_method("x/double", double).unwrap();
    peer.router
        .add_method("x/fail", |_| Error::from("broken").into())
        .unwrap();
    peer.router
        .add_method("tools/call", |_| "raw".into_tool_result())
        .unwrap();

    assert_eq!(
        peer.request("x/double", json!({ "n": 4 }))["result"]["n"],
        8
    );
    assert_eq!(error(&peer.request("x/fail", json!({})), -32603), "broken");
    assert_eq!(text(&peer.call("t", json!({}))), "raw");
    assert!(peer.router.remove_method("tools/call"));
    assert_eq!(text(&peer.call("t", json!({}))), "typed");
}

#[test]
fn a_notification_reaches_raw_handlers_and_never_a_tool() {
    let (sender, heard) = std::sync::mpsc::channel();
    let mut peer = serve(Revision::LATEST_WITH_SESSIONS, || -> () {
        panic!("the tool ran")
    });
    peer.router
        .add_method("x/poke", move |_| {
            Outcome::raw(Ok(sender.send("poke").is_ok()))
        })
        .unwrap();
    for method in ["tools/call", "x/poke"] {
        let exchange =
            peer.post(&json!({ "jsonrpc": "2.0", "method": method, "params": { "name": "t" } }));
        peer.receive(exchange);
    }
    assert_eq!(Vec::from_iter(heard.try_iter()), ["poke"]);
}

#[test]
fn a_plain_call_allocates_only_its_argument_and_its_reply() {
    #[derive(serde::Deserialize, JsonSchema)]
    struct Echo {
        text: String,
    }
    let router = Router::new().tool(("echo", ""), |_, Echo { text }| text.into_tool_result());
    let mut peer = Peer::new(router, Revision::LATEST);
    let call = peer.dispatched(
        "tools/call",
        json!({ "name": "echo", "arguments": { "text": "hi" } }),
    );
    let allocations = allocation_counter::measure(|| {
        let outcome = peer.router.dispatch(call.clone()).unwrap();
        drop(peer.router.reply(&call, outcome));
    });
    assert_eq!(allocations.count_total, 2);
}
