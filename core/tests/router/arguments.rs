//! What a tool's input schema advertises is what its calls are held to.

use std::collections::BTreeMap;

use mcp_sansio::model::{Revision, Tool};
use mcp_sansio::router::{IntoToolResult, Outcome, RegisterError, Router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::peer::{Peer, error, failure, text};

/// A server whose tool `t` answers with the arguments that it decoded.
pub(crate) fn mirror<A: DeserializeOwned + Serialize + JsonSchema>(
    tool: Tool,
    revision: Revision,
) -> Result<Peer, RegisterError> {
    let mut router = Router::<Outcome>::new();
    router.add_tool(tool, |_, arguments: A| {
        json!(arguments).to_string().into_tool_result()
    })?;
    Ok(Peer::new(router, revision))
}

pub(crate) fn derived<A: DeserializeOwned + Serialize + JsonSchema>() -> Result<Peer, RegisterError>
{
    mirror::<A>(Tool::new("t", "Mirrors"), Revision::LATEST)
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Flat {
    /// How many.
    count: u32,
    small: Option<i8>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Point {
    x: u8,
}

#[derive(Deserialize, Serialize, JsonSchema)]
enum Color {
    Red,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(tag = "kind")]
enum Figure {
    Dot { size: u8 },
    Blank,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Nested {
    points: Vec<Point>,
    color: Option<Color>,
    figure: Option<Figure>,
    pair: Option<(u8, Point)>,
    by_id: BTreeMap<u32, String>,
    any: Value,
    child: Option<Box<Nested>>,
}

#[test]
fn the_schema_comes_from_the_type() {
    let listed = derived::<Flat>().unwrap().request("tools/list", json!({}));
    let expected = json!({
        "type": "object",
        "properties": {
            "count": { "type": "integer", "minimum": 0, "description": "How many." },
            "small": { "type": ["integer", "null"], "minimum": -128, "maximum": 127 },
        },
        "required": ["count"],
    });
    assert_eq!(listed["result"]["tools"][0]["inputSchema"], expected);
}

#[test]
fn whole_floats_nulls_and_unknown_fields_are_accepted() {
    let response = derived::<Flat>()
        .unwrap()
        .call("t", json!({ "count": 3.0, "small": null, "other": [1] }));
    assert_eq!(text(&response), r#"{"count":3,"small":null}"#);
}

#[test]
fn bad_arguments_name_the_field_in_every_revision() {
    for &revision in Revision::ALL {
        let mut peer = mirror::<Flat>(Tool::new("t", "Mirrors"), revision).unwrap();
        for (arguments, field) in [
            (json!({}), "`count`"),
            (json!({ "count": 3.5 }), "`count`"),
            (json!({ "count": -1 }), "`count`"),
            (json!({ "count": "3".repeat(100_000) }), "`count`"),
            (json!({ "count": 1, "small": 128 }), "`small`"),
        ] {
            let response = peer.call("t", arguments);
            assert!(failure(&response).contains(field), "{response}");
            assert!(failure(&response).len() < 1000);
        }
        error(&peer.call("t", json!([1, 2])), -32602);
    }
}

#[test]
fn a_tool_without_arguments_takes_every_spelling_of_none() {
    let mut peer = derived::<()>().unwrap();
    assert_eq!(
        text(&peer.request("tools/call", json!({ "name": "t" }))),
        "null"
    );
    for arguments in [json!(null), json!({}), json!({ "dummy": 1 })] {
        assert_eq!(text(&peer.call("t", arguments)), "null");
    }
    let listed = peer.request("tools/list", json!({}));
    assert_eq!(
        listed["result"]["tools"][0]["inputSchema"],
        json!({ "type": "object", "properties": {} })
    );
}

#[test]
fn structure_that_only_serde_would_accept_is_refused() {
    let mut peer = derived::<Nested>().unwrap();
    for (arguments, field) in [
        (json!({ "points": [{ "x": 1 }, [2]] }), "`points[1]`"),
        (json!({ "color": { "Red": null } }), "`color`"),
        (json!({ "figure": ["Dot", 1] }), "`figure`"),
        (json!({ "pair": [1, [2]] }), "`pair[1]`"),
        (
            json!({ "child": { "child": { "points": [[1]] } } }),
            "`child.child.points[0]`",
        ),
        (json!({ "points": [{ "x": 256 }] }), "`points[0].x`"),
    ] {
        let response = peer.call("t", arguments);
        assert!(failure(&response).contains(field), "{response}");
    }
    let good = json!({
        "points": [{ "x": 1.0 }], "color": "Red", "figure": { "kind": "Blank", "size": [] },
        "pair": [1, { "x": 2 }], "by_id": { "7": "a" }, "any": [[{}]], "child": { "child": null },
    });
    assert!(text(&peer.call("t", good)).contains(r#""by_id":{"7":"a"}"#));
}

#[test]
fn a_variant_is_held_to_its_own_structure() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(tag = "kind")]
    enum Step {
        Move { to: Point, then: Option<Box<Step>> },
        Send { to: Vec<u8> },
        Stop,
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Flattened {
        from: Option<Point>,
        #[serde(flatten)]
        step: Step,
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Wrapped {
        step: Step,
    }
    let nested = json!({ "kind": "Move", "to": { "x": 1 }, "then": { "kind": "Move", "to": [1] } });
    for mut peer in [derived::<Step>().unwrap(), derived::<Flattened>().unwrap()] {
        assert!(failure(&peer.call("t", json!({ "kind": "Move", "to": [1] }))).contains("`to`"));
        assert!(failure(&peer.call("t", nested.clone())).contains("`then.to`"));
        text(&peer.call("t", json!({ "kind": "Move", "to": { "x": 1 } })));
        text(&peer.call("t", json!({ "kind": "Send", "to": [1] })));
        text(&peer.call("t", json!({ "kind": "Stop", "to": null })));
    }
    let response = derived::<Flattened>()
        .unwrap()
        .call("t", json!({ "kind": "Stop", "from": [1] }));
    assert!(failure(&response).contains("`from`"));
    let response = derived::<Wrapped>()
        .unwrap()
        .call("t", json!({ "step": nested }));
    assert!(failure(&response).contains("`step.then.to`"));
}

#[test]
fn a_format_is_an_annotation() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Contact {
        #[schemars(email)]
        email: String,
    }
    let mut peer = derived::<Contact>().unwrap();
    text(&peer.call("t", json!({ "email": "none" })));
    let listed = peer.request("tools/list", json!({}));
    assert_eq!(
        listed["result"]["tools"][0]["inputSchema"]["properties"]["email"]["format"],
        "email"
    );
}

#[test]
fn an_option_that_the_schema_requires_is_required() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Required {
        #[schemars(required)]
        name: Option<String>,
    }
    let mut peer = derived::<Required>().unwrap();
    assert!(failure(&peer.call("t", json!({}))).contains("`name`"));
    assert_eq!(
        text(&peer.call("t", json!({ "name": "a" }))),
        r#"{"name":"a"}"#
    );
}

#[test]
fn arguments_must_be_an_object() {
    let error = derived::<Vec<u8>>().err().unwrap();
    assert!(error.to_string().contains("must be a struct"), "{error}");
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Ranged {
    #[schemars(range(min = 1, max = 10))]
    count: u32,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Patterned {
    #[schemars(inner(regex(pattern = "^[a-z]+$")))]
    tags: Vec<String>,
}

fn written(schema: Value) -> Result<Peer, RegisterError> {
    mirror::<Value>(
        Tool::new("t", "Mirrors").input_schema(schema),
        Revision::LATEST,
    )
}

#[cfg(not(feature = "validation"))]
#[test]
fn a_schema_that_cannot_be_enforced_is_not_registered() {
    for (peer, cause) in [
        (derived::<Ranged>(), "imum`"),
        (derived::<Patterned>(), "`pattern`"),
        (written(json!({ "type": "object" })), "hand-written"),
    ] {
        let error = peer.err().unwrap().to_string();
        assert!(
            error.contains("tool `t`") && error.contains(cause),
            "{error}"
        );
        assert!(error.contains("`validation` feature"), "{error}");
    }
}

#[cfg(feature = "validation")]
#[test]
fn constraints_are_enforced() {
    let mut peer = derived::<Ranged>().unwrap();
    assert_eq!(
        text(&peer.call("t", json!({ "count": 10.0 }))),
        r#"{"count":10}"#
    );
    for count in [0, 11] {
        assert!(failure(&peer.call("t", json!({ "count": count }))).contains("`count`"));
    }
    let response = derived::<Patterned>()
        .unwrap()
        .call("t", json!({ "tags": ["a", "B"] }));
    assert!(failure(&response).contains("`tags.1`"), "{response}");
}

#[cfg(feature = "validation")]
#[test]
fn a_hand_written_schema_is_sent_as_it_is_and_enforced() {
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": { "id": { "$anchor": "id", "type": "integer" } },
        "properties": { "id": { "$ref": "#id" } },
        "additionalProperties": false,
    });
    let mut peer = written(schema.clone()).unwrap();
    assert_eq!(
        peer.request("tools/list", json!({}))["result"]["tools"][0]["inputSchema"],
        schema
    );
    assert_eq!(text(&peer.call("t", json!({ "id": 1 }))), r#"{"id":1}"#);
    assert!(failure(&peer.call("t", json!({ "id": "a" }))).contains("`id`"));
    assert!(failure(&peer.call("t", json!({ "extra": 1 }))).contains("extra"));
}

#[cfg(feature = "validation")]
#[test]
fn an_invalid_schema_or_an_outside_reference_is_not_registered() {
    for property in [
        json!({ "type": "text" }),
        json!({ "$ref": "urn:example:elsewhere" }),
    ] {
        let error = written(json!({ "type": "object", "properties": { "a": property } }))
            .err()
            .unwrap();
        assert!(error.to_string().contains("is invalid"), "{error}");
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Mirrored {
    #[schemars(extend("x-mcp-header" = "Region"))]
    region: Option<String>,
    shard: Option<Shard>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Shard {
    #[schemars(extend("x-mcp-header" = "Shard"))]
    id: i64,
}

#[test]
fn mirrored_headers_must_agree_with_the_body() {
    const REGION: &str = "mcp-param-region";
    let mut peer = derived::<Mirrored>().unwrap();
    for (headers, arguments, agrees) in [
        (vec![(REGION, "eu")], json!({ "region": "eu" }), true),
        (
            vec![(REGION, "=?base64?IMOp?=")],
            json!({ "region": " é" }),
            true,
        ),
        (
            vec![("Mcp-Param-Shard", "42.0")],
            json!({ "shard": { "id": 42 } }),
            true,
        ),
        (
            vec![("Mcp-Param-Other", "x")],
            json!({ "region": null }),
            true,
        ),
        (vec![], json!({ "region": "eu" }), false),
        (vec![(REGION, "EU")], json!({ "region": "eu" }), false),
        (vec![(REGION, "eu")], json!({}), false),
        (
            vec![(REGION, "eu"), (REGION, "us")],
            json!({ "region": "eu" }),
            false,
        ),
        (vec![(REGION, "é")], json!({ "region": "é" }), false),
        (
            vec![(REGION, "=?base64?ZXU?=")],
            json!({ "region": "eu" }),
            false,
        ),
        (
            vec![("Mcp-Param-Shard", "43")],
            json!({ "shard": { "id": 42 } }),
            false,
        ),
    ] {
        peer.headers = headers;
        let response = peer.call("t", arguments);
        if agrees {
            text(&response);
        } else {
            assert!(error(&response, -32020).contains("Mcp-Param-"));
        }
    }
}

#[test]
fn sessions_have_no_mirrored_headers() {
    let mut peer =
        mirror::<Mirrored>(Tool::new("t", "Mirrors"), Revision::LATEST_WITH_SESSIONS).unwrap();
    assert!(text(&peer.call("t", json!({ "region": "eu" }))).contains("eu"));
}

#[test]
fn a_misplaced_header_annotation_is_not_registered() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct InList {
        shards: Vec<Shard>,
    }
    let error = derived::<InList>().err().unwrap();
    assert!(
        error.to_string().contains(r#"x-mcp-header "Shard""#),
        "{error}"
    );
}
