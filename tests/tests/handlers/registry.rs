//! Lists, and changing them while the server runs.

use std::thread;

use mcp_sansio_service::api::model::{
    CacheHint, CacheScope, Change, CompleteRequestParams, ListCapability, ListResourcesResult,
    Reference, Revision, ServerCapabilities,
};
use mcp_sansio_service::api::testing::TestClient;
use mcp_sansio_service::api::{Config, Server};
use mcp_sansio_service::client::api::Request;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{ERAS, refusal, server, text};

#[derive(Deserialize, JsonSchema)]
struct Page {
    number: u32,
}

#[test]
fn things_come_and_go_and_listeners_hear_of_it() {
    for &revision in Revision::ALL {
        let server = server()
            .tool(("first", ""), async |_, ()| "")
            .prompt(("first", ""), async |_, ()| "")
            .resource(("test://first", "first"), async |_, ()| "");
        let mut client = TestClient::new(&server, revision);
        let lists = [Change::Tools, Change::Prompts, Change::Resources];
        client.listen(lists.clone()).unwrap();
        let hears_all = |client: &mut TestClient| {
            let mut changes = client.take_changes();
            changes.sort();
            assert_eq!(changes, lists);
        };

        server.add_tool(("new", ""), async |_, ()| "tool").unwrap();
        server
            .add_prompt(("new", ""), async |_, ()| "prompt")
            .unwrap();
        let page = async |_, Page { number }| format!("page {number}");
        server
            .add_resource_template(("test://{number}", "new"), page)
            .unwrap();
        hears_all(&mut client);
        assert_eq!(text(client.call_tool("new", ())), "tool");
        assert_eq!(
            client.get_prompt("new", ()).unwrap().messages[0]
                .content
                .as_text(),
            Some("prompt")
        );
        assert_eq!(
            client.read_resource("test://7").unwrap().contents[0].as_text(),
            Some("page 7")
        );

        assert!(server.add_tool(("new", ""), async |_, ()| "again").is_err());
        assert!(!server.remove_tool("absent"));
        assert_eq!(client.take_changes(), []);

        assert!(server.remove_tool("new") && server.remove_prompt("new"));
        assert!(server.remove_resource_template("test://{number}"));
        hears_all(&mut client);
        refusal(client.call_tool("new", ()), -32602);
        refusal(client.get_prompt("new", ()), -32602);
        refusal(
            client.read_resource("test://7"),
            if revision.is_stateless() {
                -32602
            } else {
                -32002
            },
        );
    }
}

#[test]
fn one_publish_from_another_thread_reaches_every_revision() {
    let server = server().resource(("test://a", "a"), async |_, ()| "");
    let change = |uri: &str| Change::Resource(uri.into());
    let connect = |&revision| TestClient::new(&server, revision);
    let mut clients = Vec::from_iter(Revision::ALL.iter().map(connect));
    for client in &mut clients {
        client.listen([change("test://a")]).unwrap();
    }
    thread::scope(|scope| {
        scope.spawn(|| ["test://b", "test://a"].map(|uri| server.publish(change(uri))));
    });
    for client in &mut clients {
        assert_eq!(client.take_changes(), [change("test://a")]);
    }
}

#[test]
fn a_removed_tools_call_goes_on() {
    for revision in ERAS {
        let (release, released) = smol::channel::bounded(1);
        let server = server().tool(("t", ""), async move |_, ()| released.recv().await.unwrap());
        let mut client = TestClient::new(&server, revision);
        let call = client.start(Request::call_tool("t", ()).unwrap());
        assert!(server.remove_tool("t"));
        release.try_send("done").unwrap();
        assert_eq!(text(client.result(call)), "done");
    }
}

#[test]
fn capabilities_follow_from_what_is_registered() {
    for revision in ERAS {
        let server = server().tool(("t", ""), async |_, ()| "");
        let offered = || {
            let has = TestClient::new(&server, revision)
                .server()
                .unwrap()
                .capabilities
                .clone();
            [
                has.tools.is_some(),
                has.prompts.is_some(),
                has.completions.is_some(),
                has.resources.is_some(),
            ]
        };
        assert_eq!(offered(), [true, false, false, false]);
        server.add_prompt(("p", ""), async |_, _: Page| "").unwrap();
        server
            .add_completion(Reference::prompt("p"), async |_, _| vec!["1"])
            .unwrap();
        assert_eq!(offered(), [true, true, true, false]);

        let params = CompleteRequestParams::new(Reference::prompt("p"), "number", "");
        let mut client = TestClient::new(&server, revision);
        assert_eq!(client.complete(&params).unwrap().values, ["1"]);
        assert_eq!(client.list_prompts().unwrap()[0].name, "p");

        server
            .add_resource(("a:/r", "r"), async |_, ()| "")
            .unwrap();
        server
            .add_resource_template(("a:/{number}", "t"), async |_, _: Page| "")
            .unwrap();
        assert_eq!(client.list_resources().unwrap()[0].name, "r");
        assert_eq!(client.list_resource_templates().unwrap()[0].name, "t");
        client.ping().unwrap();
    }
}

#[test]
fn a_declared_kind_has_an_empty_list_until_its_first_entry() {
    let tools = ListCapability::default().list_changed(true);
    let config =
        Config::new("test", "1.0.0").capabilities(ServerCapabilities::default().tools(tools));
    for revision in ERAS {
        let server = Server::with_config(config.clone());
        let mut client = TestClient::new(&server, revision);
        assert_eq!(client.listen([Change::Tools]).unwrap(), [Change::Tools]);
        assert_eq!(client.list_tools().unwrap(), []);
        server.add_tool(("t", ""), async |_, ()| "").unwrap();
        assert_eq!(client.take_changes(), [Change::Tools]);
        assert_eq!(client.list_tools().unwrap().len(), 1);
    }
}

#[test]
fn lists_come_in_pages_and_in_order() {
    let server = ["d", "b", "e", "a", "c"]
        .into_iter()
        .fold(server().page_size(2), |server, name| {
            server.tool((name, ""), async |_, ()| "")
        });
    for &revision in Revision::ALL {
        let mut client = TestClient::new(&server, revision);
        let names: String = client
            .list_tools()
            .unwrap()
            .into_iter()
            .map(|tool| tool.name)
            .collect();
        assert_eq!(names, "abcde");

        let mut page = |cursor: &Value| {
            client.send::<Value>(Request::new("tools/list", json!({ "cursor": cursor })).unwrap())
        };
        let first = page(&Value::Null).unwrap();
        assert_eq!(first["tools"].as_array().unwrap().len(), 2);
        assert_eq!(page(&first["nextCursor"]).unwrap()["tools"][0]["name"], "c");
        refusal(page(&"nonsense".into()), -32602);
    }
}

#[test]
fn cache_hints_reach_only_stateless_clients() {
    let server = server()
        .list_cache(CacheHint::public(1000))
        .read_cache(CacheHint::private(20))
        .resource(("test://a", "a"), async |_, ()| "");
    for revision in ERAS {
        let mut client = TestClient::new(&server, revision);
        let list: ListResourcesResult = client
            .send(Request::new("resources/list", ()).unwrap())
            .unwrap();
        let read = client.read_resource("test://a").unwrap();
        let hints = [
            list.ttl_ms.zip(list.cache_scope),
            read.ttl_ms.zip(read.cache_scope),
        ];
        let expected = [(1000, CacheScope::Public), (20, CacheScope::Private)];
        assert_eq!(
            hints,
            expected.map(|hint| revision.is_stateless().then_some(hint))
        );
    }
}
