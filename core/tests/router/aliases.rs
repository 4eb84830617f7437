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
