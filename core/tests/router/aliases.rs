//! A `#[serde(alias)]` is no way around what a schema says of its field.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::arguments::derived;
use crate::peer::{failure, text};

#[test]
fn an_alias_works_where_nothing_is_checked() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Plain {
        #[serde(alias = "q")]
        query: String,
    }
    let response = derived::<Plain>().unwrap().call("t", json!({ "q": "a" }));
    assert_eq!(text(&response), r#"{"query":"a"}"#);
}

#[test]
fn an_alias_does_not_get_past_a_mirrored_header() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Routed {
        #[serde(alias = "zone")]
        #[schemars(extend("x-mcp-header" = "Region"))]
        region: Option<String>,
    }
    let mut peer = derived::<Routed>().unwrap();
    assert!(failure(&peer.call("t", json!({ "zone": "eu" }))).contains("`region`"));
    assert_eq!(
        text(&peer.call("t", json!({ "other": "eu" }))),
        r#"{"region":null}"#
    );
}

#[cfg(feature = "validation")]
#[test]
fn an_alias_does_not_get_past_a_range() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Page {
        #[serde(alias = "max")]
        #[schemars(range(max = 10))]
        limit: Option<u8>,
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(tag = "kind")]
    enum Order {
        First(Page),
        Below { max: u8 },
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Search {
        count: Option<u8>,
        orders: Option<Vec<Order>>,
        #[serde(flatten)]
        page: Page,
    }
    let mut peer = derived::<Search>().unwrap();
    for arguments in [
        json!({ "max": 99 }),
        json!({ "count": 3.0, "max": 99 }),
        json!({ "orders": [{ "kind": "First", "max": 99 }] }),
    ] {
        let response = peer.call("t", arguments);
        assert!(failure(&response).contains("`limit`"), "{response}");
    }
    let good = json!({ "limit": 10, "other": [1], "orders": [{ "kind": "Below", "max": 99, "other": 1 }] });
    assert!(text(&peer.call("t", good)).contains(r#""max":99"#));
}

#[test]
fn the_fields_of_two_flattened_enums_are_no_aliases() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(tag = "from")]
    enum Source {
        File { path: String },
        Nothing,
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(tag = "to")]
    enum Target {
        Bucket { name: String },
        Nowhere,
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Move {
        #[schemars(extend("x-mcp-header" = "Region"))]
        region: Option<String>,
        #[serde(flatten)]
        source: Source,
        #[serde(flatten)]
        target: Target,
    }
    let arguments =
        json!({ "region": null, "from": "File", "path": "a", "to": "Bucket", "name": "b" });
    let response = derived::<Move>().unwrap().call("t", arguments.clone());
    assert_eq!(text(&response), arguments.to_string());
}

#[cfg(feature = "validation")]
mod untagged {
    use std::collections::BTreeMap;

    use mcp_sansio::model::{Revision, Tool};
    use serde_json::Value;

    use super::*;
    use crate::arguments::mirror;

    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Page {
        #[serde(alias = "max")]
        #[schemars(range(max = 10))]
        limit: Option<u8>,
    }

    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(untagged)]
    enum Source {
        Search {
            query: String,
            #[serde(alias = "max")]
            #[schemars(range(max = 10))]
            limit: Option<u8>,
        },
        Paged {
            page: Page,
        },
        Many(Vec<Source>),
        Name(String),
        Latest {
            max: Option<u8>,
            extra: Option<Value>,
        },
    }

    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Nested {
        source: Option<Source>,
    }

    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Flattened {
        count: Option<u8>,
        #[serde(flatten)]
        source: Source,
    }

    #[test]
    fn neither_an_alias_nor_a_later_variant_gets_past_a_range() {
        let (mut nested, mut flat) = (
            derived::<Nested>().unwrap(),
            derived::<Flattened>().unwrap(),
        );
        for source in [
            json!({ "query": "a", "max": 99 }),
            json!({ "query": "a", "limit": 99 }),
            json!({ "page": { "max": 99 } }),
            json!({ "page": { "limit": 99 } }),
        ] {
            failure(&nested.call("t", json!({ "source": source })));
            failure(&nested.call("t", json!({ "source": ["a", [source]] })));
            failure(&flat.call("t", source));
        }
    }

    #[test]
    fn an_alias_does_not_get_past_a_hand_written_schema() {
        #[derive(Deserialize, Serialize, JsonSchema)]
        #[serde(untagged)]
        enum Either {
            Page {
                #[serde(alias = "max")]
                limit: u8,
            },
            Name {
                name: String,
            },
        }
        let schema = json!({ "type": "object", "properties": { "limit": { "maximum": 10 } } });
        let tool = Tool::new("t", "Mirrors").input_schema(schema);
        let mut peer = mirror::<Either>(tool, Revision::LATEST).unwrap();
        assert!(failure(&peer.call("t", json!({ "max": 99 }))).contains("`limit`"));
        text(&peer.call("t", json!({ "limit": 9, "other": 1 })));
    }

    #[test]
    fn flattened_enums_and_tags_share_an_object() {
        #[derive(Deserialize, Serialize, JsonSchema)]
        #[serde(tag = "kind")]
        enum Order {
            Newest { since: u8 },
            Nested(Source),
        }
        #[derive(Deserialize, Serialize, JsonSchema)]
        struct Both {
            #[serde(flatten)]
            source: Source,
            #[serde(flatten)]
            target: Target,
            order: Order,
        }
        #[derive(Deserialize, Serialize, JsonSchema)]
        #[serde(untagged)]
        enum Target {
            Id { id: u8 },
            Path { path: String },
        }
        let mut peer = derived::<Both>().unwrap();
        let order = json!({ "kind": "Nested", "page": { "limit": 1 } });
        let mut arguments = json!({ "query": "a", "limit": 1, "path": "b", "order": order });
        assert_eq!(
            text(&peer.call("t", arguments.clone())),
            arguments.to_string()
        );
        arguments["order"]["page"] = json!({ "max": 99 });
        assert!(failure(&peer.call("t", arguments)).contains("max"));
    }

    #[test]
    fn an_alias_is_found_where_serde_swallows_errors() {
        #[derive(Deserialize, Serialize, JsonSchema)]
        #[serde(untagged)]
        enum OrAnything {
            Page {
                #[serde(alias = "max")]
                #[schemars(range(max = 10))]
                limit: u8,
            },
            Other(Value),
        }
        #[derive(Deserialize, Serialize, JsonSchema)]
        struct WithRest {
            #[serde(flatten)]
            page: OrAnything,
            #[serde(flatten)]
            rest: BTreeMap<String, Value>,
        }
        #[derive(Deserialize, Serialize, JsonSchema)]
        struct Lenient {
            any: Option<OrAnything>,
            with_rest: Option<WithRest>,
            #[serde(flatten)]
            page: Option<Page>,
        }
        let mut peer = derived::<Lenient>().unwrap();
        for (member, is_alias) in [("max", true), ("other", false)] {
            let stray = json!({ member: 99 });
            for arguments in [
                json!({ "any": stray }),
                json!({ "with_rest": stray }),
                stray,
            ] {
                let response = peer.call("t", arguments);
                match is_alias {
                    true => assert!(failure(&response).contains("`limit`"), "{response}"),
                    false => drop(text(&response)),
                }
            }
        }
    }

    #[test]
    fn an_alias_is_found_behind_any_kind_of_value() {
        #[derive(Deserialize, Serialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord)]
        enum Side {
            Left,
        }
        #[derive(Deserialize, Serialize, JsonSchema)]
        enum Step {
            Stop,
            Go(Side, f32),
            Turn { page: Wrapped },
        }
        #[derive(Deserialize, Serialize, JsonSchema)]
        struct Wrapped(Page);
        #[derive(Deserialize, Serialize, JsonSchema)]
        struct All {
            #[schemars(with = "Value")]
            raw: Box<serde_json::value::RawValue>,
            sides: BTreeMap<Side, ((), char, u128)>,
            steps: BTreeMap<i32, Step>,
        }
        let arguments = |member: &str| {
            let turn = json!({ "Turn": { "page": { member: 99 } } });
            let steps = json!({ "-1": "Stop", "2": { "Go": ["Left", 0.5] }, "3": turn });
            json!({ "raw": [{}], "sides": { "Left": [null, "c", 1] }, "steps": steps })
        };
        let mut peer = derived::<All>().unwrap();
        text(&peer.call("t", arguments("other")));
        assert!(failure(&peer.call("t", arguments("max"))).contains("`limit`"));
    }

    #[test]
    fn the_deepest_value_is_checked_in_good_time() {
        let nest = |leaf| (0..120).fold(leaf, |inner, _| json!([inner]));
        let mut peer = derived::<Nested>().unwrap();
        text(&peer.call("t", json!({ "source": nest(json!({ "query": "a" })) })));
        let bad = nest(json!({ "query": "a", "limit": 99 }));
        assert!(failure(&peer.call("t", json!({ "source": bad }))).contains("10"));
    }

    #[test]
    fn each_variant_still_takes_what_is_its_own() {
        let (mut nested, mut flat) = (
            derived::<Nested>().unwrap(),
            derived::<Flattened>().unwrap(),
        );
        for mut source in [
            json!({ "query": "a", "limit": 10 }),
            json!({ "page": { "limit": 10 } }),
            json!({ "max": 99, "extra": { "any": { "thing": 1 } } }),
        ] {
            for source in [json!(source), json!(["a", [source]]), json!(null)] {
                let response = nested.call("t", json!({ "source": source, "other": 1 }));
                assert_eq!(text(&response), json!({ "source": source }).to_string());
            }
            source["count"] = 1.into();
            assert_eq!(text(&flat.call("t", source.clone())), source.to_string());
        }
    }
}
