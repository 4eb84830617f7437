//! Lists, their pages, and the capabilities that follow from them.

use std::collections::BTreeSet;

use mcp_sansio::model::{CacheHint, Icon, Revision, Tool};
use mcp_sansio::router::{IntoPromptResult, IntoToolResult, Outcome, Router};
use serde_json::{Value, json};

use crate::peer::{Peer, error};

fn add(router: &mut Router<Outcome>, name: &str) -> bool {
    router
        .add_tool((name, "Does nothing"), |_, ()| ().into_tool_result())
        .is_ok()
}

fn names(page: &Value) -> Vec<String> {
    let tools = page["result"]["tools"].as_array().unwrap();
    tools
        .iter()
        .map(|tool| tool["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn paging_under_change_gives_every_lasting_entry_once() {
    let mut rng = fastrand::Rng::with_seed(1);
    for page_size in 1..8 {
        let mut peer = Peer::new(Router::new(), Revision::LATEST);
        peer.router.set_page_size(page_size);
        let mut lasting: BTreeSet<_> = (0..40).map(|_| format!("t:{}", rng.u8(..80))).collect();
        assert!(lasting.iter().rev().all(|name| add(&mut peer.router, name)));

        let mut seen = Vec::new();
        let mut params = json!({});
        loop {
            let page = peer.request("tools/list", params);
            assert!(names(&page).len() <= page_size);
            seen.extend(names(&page));
            let Some(cursor) = page["result"].get("nextCursor") else {
                break;
            };
            params = json!({ "cursor": cursor });
            add(&mut peer.router, &format!("t:{}", rng.u8(..80)));
            peer.router.remove_tool(seen.last().unwrap());
            let other = format!("t:{}", rng.u8(..80));
            peer.router.remove_tool(&other);
            lasting.remove(&other);
        }
        assert!(seen.is_sorted_by(|a, b| a < b), "{seen:?}");
        assert!(lasting.iter().all(|name| seen.contains(name)));
    }
}

#[test]
fn a_full_last_page_has_no_cursor_and_a_foreign_cursor_is_refused() {
    let router = Router::new().prompt(("p", ""), |_, ()| "hi".into_prompt_result());
    let mut peer = Peer::new(router, Revision::LATEST);
    peer.router.set_page_size(1);
    assert!(add(&mut peer.router, "a") && add(&mut peer.router, "b"));

    let cursor =
        peer.request("tools/list", json!({ "cursor": null }))["result"]["nextCursor"].clone();
    let last = peer.request("tools/list", json!({ "cursor": cursor }));
    assert_eq!(
        (names(&last), last["result"].get("nextCursor")),
        (vec!["b".into()], None)
    );
    for cursor in [cursor, json!("nonsense!"), json!(3)] {
        assert_eq!(
            error(
                &peer.request("prompts/list", json!({ "cursor": cursor })),
                -32602
            ),
            "invalid cursor"
        );
    }
}

#[test]
fn each_revision_gets_its_own_form_of_a_list() {
    for &revision in Revision::ALL {
        let tool = Tool::new("t", "").title("T").icons([Icon::new("data:,")]);
        let mut router = Router::new().tool(tool, |_, ()| ().into_tool_result());
        router.set_list_cache(CacheHint::public(60));
        let result = &Peer::new(router, revision).request("tools/list", json!({}))["result"];
        assert_eq!(
            result["tools"][0].get("title").is_some(),
            revision >= Revision::V2025_06_18
        );
        assert_eq!(
            result["tools"][0].get("icons").is_some(),
            revision >= Revision::V2025_11_25
        );
        let hint = if revision.is_stateless() {
            json!([60, "public"])
        } else {
            json!([null, null])
        };
        assert_eq!(json!([result["ttlMs"], result["cacheScope"]]), hint);
    }
}

#[test]
fn capabilities_follow_what_was_ever_registered() {
    let mut peer = Peer::new(Router::new(), Revision::LATEST);
    assert_eq!(json!(peer.router.capabilities()), json!({ "logging": {} }));
    assert!(
        add(&mut peer.router, "t") && peer.router.remove_tool("t") && !peer.router.remove_tool("t")
    );
    peer.router
        .advertise(&serde_json::from_value(json!({ "prompts": {} })).unwrap());

    let expected = json!({ "logging": {}, "tools": { "listChanged": true }, "prompts": {} });
    assert_eq!(json!(peer.router.capabilities()), expected);
    assert_eq!(
        peer.request("tools/list", json!({}))["result"]["tools"],
        json!([])
    );
    assert_eq!(
        peer.request("prompts/list", json!({}))["result"]["prompts"],
        json!([])
    );
    error(&peer.call("t", json!({})), -32602);
}
