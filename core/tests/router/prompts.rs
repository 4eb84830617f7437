//! Prompts and completions.

use mcp_sansio::model::{Reference, Revision};
use mcp_sansio::router::{IntoCompletion, IntoPromptResult, Router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::peer::{Peer, error};

#[derive(Deserialize, JsonSchema)]
struct Review {
    /// What to review.
    topic: String,
    limit: Option<u8>,
}

fn peer() -> Peer {
    let router = Router::new()
        .prompt(
            ("review", "Asks for a review"),
            |_, Review { topic, limit }| format!("{topic} {limit:?}").into_prompt_result(),
        )
        .prompt(("plain", "Has no suggestions"), |_, ()| {
            "hi".into_prompt_result()
        })
        .completion(Reference::prompt("review"), |_, request| {
            let prefix = request.filled("limit").unwrap_or(&request.argument.value);
            Vec::from_iter((0..150).map(|n| format!("{prefix}{n}"))).into_completion()
        });
    Peer::new(router, Revision::LATEST)
}

fn get(arguments: Value) -> Value {
    peer().request(
        "prompts/get",
        json!({ "name": "review", "arguments": arguments }),
    )
}

fn complete(peer: &mut Peer, name: &str) -> Value {
    let argument = json!({ "name": "topic", "value": "x" });
    peer.request(
        "completion/complete",
        json!({ "ref": { "type": "ref/prompt", "name": name }, "argument": argument }),
    )
}

#[test]
fn arguments_are_listed_from_the_struct() {
    let expected = json!([
        { "name": "topic", "description": "What to review.", "required": true },
        { "name": "limit", "required": false },
    ]);
    assert_eq!(
        peer().request("prompts/list", json!({}))["result"]["prompts"][1]["arguments"],
        expected
    );
}

#[test]
fn strings_are_parsed_for_fields_that_are_not_strings() {
    for (arguments, expected) in [
        (json!({ "topic": "12", "limit": "3" }), "12 Some(3)"),
        (json!({ "topic": "a", "limit": 3 }), "a Some(3)"),
        (json!({ "topic": "", "limit": "" }), " None"),
    ] {
        let message = json!({ "role": "user", "content": { "type": "text", "text": expected } });
        assert_eq!(get(arguments)["result"]["messages"], json!([message]));
    }
}

#[test]
fn bad_arguments_and_unknown_prompts_are_invalid_params() {
    assert!(error(&get(json!(null)), -32602).contains("`topic`"));
    assert!(error(&get(json!({ "topic": "a", "limit": "many" })), -32602).contains("`limit`"));
    assert_eq!(
        error(
            &peer().request("prompts/get", json!({ "name": "x" })),
            -32602
        ),
        "unknown prompt: x"
    );
}

#[test]
fn completions_are_capped_and_go_with_their_prompt() {
    let mut peer = peer();
    let completion = &complete(&mut peer, "review")["result"]["completion"];
    assert_eq!(completion["values"].as_array().unwrap().len(), 100);
    assert_eq!(
        json!([
            completion["values"][0],
            completion["total"],
            completion["hasMore"]
        ]),
        json!(["x0", 150, true])
    );
    assert_eq!(
        complete(&mut peer, "plain")["result"]["completion"]["values"],
        json!([])
    );

    assert!(peer.router.remove_prompt("review"));
    error(&complete(&mut peer, "review"), -32602);
    let orphan = peer
        .router
        .add_completion(Reference::prompt("review"), |_, _| {
            vec!["a"].into_completion()
        });
    assert!(
        orphan
            .unwrap_err()
            .to_string()
            .contains("register the prompt first")
    );
}
