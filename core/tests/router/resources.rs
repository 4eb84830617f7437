//! Resources and URI templates.

use mcp_sansio::model::{CacheHint, ReadResourceResult, Resource, ResourceContents, Revision};
use mcp_sansio::router::{Error, IntoResourceResult, Outcome, Router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::peer::{Peer, error};

fn read(peer: &mut Peer, uri: &str) -> Value {
    peer.request("resources/read", json!({ "uri": uri }))
}

/// The variables that `uri` gives `template`, or the error.
fn variables<A: DeserializeOwned + Serialize + JsonSchema>(template: &str, uri: &str) -> Value {
    let router = Router::new().resource_template((template, "t"), |_, variables: A| {
        json!(variables).to_string().into_resource_result()
    });
    let response = read(&mut Peer::new(router, Revision::LATEST_WITH_SESSIONS), uri);
    match response["result"]["contents"][0]["text"].as_str() {
        Some(text) => text.parse().unwrap(),
        None => response["error"]["code"].clone(),
    }
}

#[test]
fn contents_get_the_uri_the_mime_type_and_the_cache_hint() {
    let typed = |uri| Resource::new(uri, "r").mime_type("x/y");
    let mut router = Router::new()
        .resource(typed("r://text"), |_| "hi".into_resource_result())
        .resource(("r://blob", "r"), |_| vec![0, 255].into_resource_result())
        .resource(typed("r://own"), |_| {
            let contents = [
                ResourceContents::text("r://own", "a"),
                ResourceContents::blob("r://part", [1]),
            ];
            ReadResourceResult::new(contents)
                .cache(CacheHint::public(9))
                .into_resource_result()
        });
    router.set_read_cache(CacheHint::private(5));
    let mut peer = Peer::new(router, Revision::LATEST);
    for (uri, ttl, contents) in [
        (
            "r://text",
            5,
            json!([{ "uri": "r://text", "mimeType": "x/y", "text": "hi" }]),
        ),
        (
            "r://blob",
            5,
            json!([{ "uri": "r://blob", "blob": "AP8=" }]),
        ),
        (
            "r://own",
            9,
            json!([
                { "uri": "r://own", "mimeType": "x/y", "text": "a" },
                { "uri": "r://part", "blob": "AQ==" },
            ]),
        ),
    ] {
        let result = &read(&mut peer, uri)["result"];
        assert_eq!(
            (&result["contents"], &result["ttlMs"]),
            (&contents, &json!(ttl))
        );
    }
}

#[test]
fn a_missing_resource_has_the_code_of_its_revision() {
    for &revision in Revision::ALL {
        let router = Router::new()
            .resource(("r://gone", "r"), |_| None::<String>.into_resource_result())
            .resource(("r://broken", "r"), |_| Error::from("disk").into());
        let mut peer = Peer::new(router, revision);
        for uri in ["r://gone", "r://unknown"] {
            let response = read(&mut peer, uri);
            error(
                &response,
                if revision.is_stateless() {
                    -32602
                } else {
                    -32002
                },
            );
            assert_eq!(response["error"]["data"], json!({ "uri": uri }));
        }
        assert_eq!(error(&read(&mut peer, "r://broken"), -32603), "disk");
    }
}

#[test]
fn templates_match_what_they_expand_to() {
    let no_match = json!(-32002);
    for (template, uri, expected) in [
        (
            "t://{id}/data",
            "t://a%20b%2F%C3%A9/data",
            json!({ "id": "a b/é" }),
        ),
        ("t://{id}/data", "t://a/b/data", no_match.clone()),
        ("t://{id}/data", "t:///data", no_match.clone()),
        ("t://{id}/data", "t://a/data/", no_match.clone()),
        ("t://{id}", "t://%FF", no_match.clone()),
        ("t://{a}{b}", "t://éé", json!({ "a": "é", "b": "é" })),
        (
            "t://{name}.{ext}",
            "t://a.b.c",
            json!({ "name": "a.b", "ext": "c" }),
        ),
        (
            "t://{name}{.ext}",
            "t://a.b.c",
            json!({ "name": "a.b", "ext": "c" }),
        ),
        ("t://{name}{.ext}", "t://a", json!({ "name": "a" })),
        ("t://{x,y}", "t://1,2", json!({ "x": "1", "y": "2" })),
        (
            "file:///{+path}",
            "file:///a/b c?d",
            json!({ "path": "a/b c?d" }),
        ),
        (
            "t://{+path}/raw",
            "t://a/raw/b/raw",
            json!({ "path": "a/raw/b" }),
        ),
        (
            "t://{+path}{?v}{#at}",
            "t://a/b?v=1#c/d",
            json!({ "path": "a/b", "v": "1", "at": "c/d" }),
        ),
        ("t://h{/a,b}", "t://h/1/2", json!({ "a": "1", "b": "2" })),
        ("t://h{/a,b}", "t://h/1", json!({ "a": "1" })),
        ("t://h{/a,b}", "t://h/1/2/3", no_match.clone()),
        ("t://h{/all*}", "t://h/1/2/3", json!({ "all": "1/2/3" })),
        (
            "t://h{;x,y}",
            "t://h;x=1;y=2",
            json!({ "x": "1", "y": "2" }),
        ),
        (
            "t://h{?q,n}",
            "t://h?n=2&qq=0&q=a%26b",
            json!({ "q": "a&b", "n": "2" }),
        ),
        ("t://h{?q}{&n}", "t://h?n=2", json!({ "n": "2" })),
        ("t://h{?q}", "t://h", json!({})),
        ("t://h{?q}", "t://hx", no_match.clone()),
        (
            "t://h?q={q}{&n}",
            "t://h?q=a/b&n=2",
            json!({ "q": "a/b", "n": "2" }),
        ),
    ] {
        assert_eq!(
            variables::<Value>(template, uri),
            expected,
            "{template} on {uri}"
        );
    }
}

#[test]
fn a_template_that_would_backtrack_still_ends() {
    let uri = format!("t://{}", "a-".repeat(10_000));
    assert_eq!(variables::<Value>("t://{a}-{b}-{c}-{d}-{e}!", &uri), -32002);
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Typed {
    id: u32,
    name: Option<String>,
    raw: Option<bool>,
    #[serde(default)]
    n: Vec<u8>,
}

#[test]
fn variables_decode_into_their_types() {
    let template = "t://{id}{?name,raw,n*}";
    let expected = json!({ "id": 7, "name": "8", "raw": true, "n": [1, 2] });
    assert_eq!(
        variables::<Typed>(template, "t://7?name=8&raw=true&n=1&n=2"),
        expected
    );
    assert_eq!(variables::<Typed>(template, "t://seven"), -32602);
}

#[test]
fn the_most_specific_registration_wins() {
    let router = Router::new()
        .resource_template(("t://{+any}", "t"), |_, ()| "any".into_resource_result())
        .resource_template(("t://{id}/log", "t"), |_, ()| "log".into_resource_result())
        .resource(("t://0/log", "t"), |_| "fixed".into_resource_result());
    let mut peer = Peer::new(router, Revision::LATEST);
    for (uri, expected) in [
        ("t://0/log", "fixed"),
        ("t://1/log", "log"),
        ("t://1/x", "any"),
    ] {
        assert_eq!(
            read(&mut peer, uri)["result"]["contents"][0]["text"],
            expected
        );
    }
    assert!(peer.router.remove_resource_template("t://{id}/log"));
    assert_eq!(
        read(&mut peer, "t://1/log")["result"]["contents"][0]["text"],
        "any"
    );
    let listed = peer.request("resources/templates/list", json!({}));
    assert_eq!(
        listed["result"]["resourceTemplates"],
        json!([{ "uriTemplate": "t://{+any}", "name": "t" }])
    );
}

#[test]
fn a_bad_template_is_not_registered() {
    for (template, cause) in [
        ("t://{id", "braces"),
        ("t://id}", "braces"),
        ("t://{}", "`{}`"),
        ("t://{id:3}", "`{id:3}`"),
        ("t://{key}", "`id`"),
    ] {
        let result = Router::<Outcome>::new()
            .add_resource_template((template, "t"), |_, _: Typed| "".into_resource_result());
        assert!(
            result.unwrap_err().to_string().contains(cause),
            "{template}"
        );
    }
}
