//! The typed messages: their JSON, and what each revision gets of them.

use mcp_sansio::model::Revision::{V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28};
use mcp_sansio::model::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

fn decode<T: DeserializeOwned>(json: &Value) -> T {
    serde_json::from_str(&json.to_string()).unwrap()
}

#[track_caller]
fn round_trip<T: Serialize + DeserializeOwned>(json: Value) {
    assert_eq!(json!(decode::<T>(&json)), json);
}

fn adapted<T: Adapt + Serialize + DeserializeOwned>(json: &Value, revision: Revision) -> Value {
    let mut value: T = decode(json);
    value.adapt(revision);
    json!(value)
}

#[test]
fn revisions_are_ordered_and_named_by_date() {
    assert!(Revision::ALL.is_sorted_by(|a, b| a > b && a.as_str() > b.as_str()));
    for &revision in Revision::ALL {
        assert_eq!(Revision::parse(&revision.to_string()), Some(revision));
        assert_eq!(json!(revision), revision.as_str());
    }
    assert_eq!(Revision::parse("2024-11-05"), None);
}

#[test]
fn messages_survive_a_round_trip() {
    round_trip::<CallToolResult>(json!({
        "content": [
            { "type": "text", "text": "a", "annotations": { "audience": ["user"], "priority": 1 } },
            { "type": "audio", "data": "AQ==", "mimeType": "audio/wav", "_meta": { "k": 1 } },
            { "type": "resource_link", "uri": "a://b", "name": "b", "size": 3 },
            { "type": "resource", "resource": { "uri": "a://b", "blob": "AQ==" } },
        ],
        "structuredContent": null,
        "isError": false,
    }));
    round_trip::<Progress>(json!({ "progress": 3, "total": 4.5 }));
    round_trip::<ServerCapabilities>(json!({ "tools": {}, "tasks": { "list": {} } }));
    round_trip::<InputRequiredResult>(json!({ "inputRequests": {
        "a": { "method": "roots/list" },
        "b": { "method": "elicitation/create", "params": {
            "mode": "url", "message": "m", "url": "u",
        } },
        "c": { "method": "elicitation/create", "params": {
            "message": "m", "requestedSchema": {},
        } },
        "d": { "method": "sampling/createMessage", "params": { "maxTokens": 1, "messages": [
            { "role": "assistant", "content": [
                { "type": "tool_use", "id": "1", "name": "n", "input": {} },
            ] },
        ] } },
    } }));
}

#[test]
fn unknown_fields_and_odd_lifetimes_are_tolerated() {
    let result: ReadResourceResult = decode(&json!({
        "resultType": "complete",
        "ttlMs": -5,
        "contents": [{ "uri": "a://b", "new": 1, "text": "hi" }],
    }));
    assert_eq!(
        (result.ttl_ms, result.contents[0].as_text()),
        (Some(0), Some("hi"))
    );
}

#[test]
fn capabilities_merge_as_a_union() {
    let mut ours: ServerCapabilities =
        decode(&json!({ "resources": { "subscribe": true }, "extensions": { "a": { "x": 1 } } }));
    ours.merge(&decode(&json!({
        "resources": { "subscribe": false, "listChanged": true },
        "extensions": { "a": { "x": 2, "y": 2 } },
        "tasks": {},
    })));
    let expected = json!({
        "resources": { "subscribe": true, "listChanged": true },
        "extensions": { "a": { "x": 1, "y": 2 } },
        "tasks": {},
    });
    assert_eq!(json!(ours), expected);
}

#[test]
fn a_tool_keeps_what_each_revision_can_say() {
    let tool = json!({
        "name": "t", "title": "T", "icons": [], "_meta": {},
        "inputSchema": { "type": "object", "properties": { "any": true } },
        "outputSchema": { "type": "array" },
    });
    let input = json!({ "type": "object", "properties": { "any": {} } });
    for (revision, expected) in [
        (V2026_07_28, tool.clone()),
        (
            V2025_11_25,
            json!({ "name": "t", "title": "T", "icons": [], "_meta": {}, "inputSchema": input }),
        ),
        (
            V2025_06_18,
            json!({ "name": "t", "title": "T", "_meta": {}, "inputSchema": input }),
        ),
        (
            V2025_03_26,
            json!({ "name": "t", "annotations": { "title": "T" }, "inputSchema": input }),
        ),
    ] {
        assert_eq!(adapted::<Tool>(&tool, revision), expected, "{revision}");
    }
}

#[test]
fn structured_content_that_cannot_be_sent_becomes_text_once() {
    let expected = json!({ "content": [{ "type": "text", "text": "[1]" }] });
    let without_copy = json!({ "content": [], "structuredContent": [1] });
    for result in [without_copy, json!(CallToolResult::structured(json!([1])))] {
        assert_eq!(adapted::<CallToolResult>(&result, V2025_11_25), expected);
        assert_eq!(adapted::<CallToolResult>(&result, V2026_07_28), result);
    }
}

#[test]
fn older_revisions_get_one_block_per_sampling_message() {
    let block = |text| json!({ "type": "text", "text": text });
    let user = |content| json!({ "role": "user", "content": content });
    let request = json!({ "maxTokens": 1, "messages": [user(json!([block("a"), block("b")]))] });
    let expected = json!([user(block("a")), user(block("b"))]);
    assert_eq!(
        adapted::<CreateMessageRequestParams>(&request, V2025_06_18)["messages"],
        expected
    );
    assert_eq!(
        adapted::<CreateMessageRequestParams>(&request, V2025_11_25),
        request
    );
}
