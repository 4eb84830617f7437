use mcp_sansio::client::{Action, ErrorKind, Request};
use mcp_sansio::model::{LogLevel, Revision};
use serde_json::json;

use crate::rig::*;

#[test]
fn a_stateless_server_is_probed_once() {
    let mut rig = Rig::stateless(config());
    assert_eq!(rig.endpoint.server().unwrap().revision, Revision::LATEST);
    for _ in 0..2 {
        let (call, sent) = rig.call();
        let meta = &sent.body["params"]["_meta"];
        assert_eq!(
            meta["io.modelcontextprotocol/protocolVersion"],
            "2026-07-28"
        );
        assert_eq!(
            meta["io.modelcontextprotocol/clientCapabilities"],
            json!({})
        );
        assert_eq!(
            meta["io.modelcontextprotocol/clientInfo"]["name"],
            "mcp-sansio"
        );
        assert_eq!(sent.header("mcp-protocol-version"), Some("2026-07-28"));
        assert_eq!(sent.header("mcp-method"), Some("tools/call"));
        assert_eq!(sent.header("mcp-name"), Some("work"));
        assert_eq!(sent.header("host"), Some("mcp.test"));
        rig.reply(&sent, json!({ "n": 1 }));
        assert_eq!(rig.outcome(call), Ok(json!({ "n": 1 })));
    }
    assert_eq!(rig.connects, 1);
}

#[test]
fn a_probe_that_is_not_understood_falls_back_to_initialize() {
    let not_found = r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"no"}}"#;
    let no_session =
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No session"}}"#;
    for (status, body) in [
        (400, ""),
        (404, "<html>"),
        (405, "no"),
        (400, no_session),
        (200, not_found),
        (200, r#"{"jsonrpc":"2.0","id":1,"result":{}}"#),
        (202, ""),
    ] {
        let mut rig = Rig::new(config());
        rig.start(Request::ping());
        let probe = rig.expect("server/discover");
        rig.respond(&probe, status, "mcp-session-id: stray\r\n", body);
        rig.initialize("s1");
        rig.expect("GET");
    }
}

#[test]
fn a_guarded_or_busy_server_is_not_taken_for_an_old_one() {
    for status in [401, 403, 429, 503] {
        let mut rig = Rig::new(config());
        let call = rig.start(Request::ping());
        let probe = rig.expect("server/discover");
        rig.respond(&probe, status, "", "");
        rig.expect_error(call, &status.to_string(), false);
        rig.expect_silence();
        rig.start(Request::ping());
        rig.expect("server/discover");
    }
}

#[test]
fn the_revisions_that_a_refusal_names_are_used() {
    let refused = |supported| {
        let mut rig = Rig::new(config());
        let call = rig.endpoint.connect(rig.now);
        let probe = rig.expect("server/discover");
        rig.respond(
            &probe,
            400,
            JSON,
            &probe.error(-32022, json!({ "supported": supported })),
        );
        (rig, call)
    };
    let (mut rig, _) = refused(["2025-03-26", "2025-06-18"]);
    assert_eq!(
        rig.expect("initialize").body["params"]["protocolVersion"],
        "2025-06-18"
    );

    let (mut rig, call) = refused(["2026-07-28", "2099-01-01"]);
    rig.discover();
    rig.outcome(call).unwrap();

    let (mut rig, call) = refused(["2098-01-01", "2099-01-01"]);
    rig.expect_error(call, "2099-01-01", false);
    rig.expect_silence();
}

#[test]
fn a_pinned_revision_is_the_only_one() {
    let pinned = |revision| {
        let mut config = config();
        config.revision = Some(revision);
        let mut rig = Rig::new(config);
        let call = rig.endpoint.connect(rig.now);
        (rig, call)
    };
    let (mut rig, call) = pinned(Revision::V2026_07_28);
    let probe = rig.expect("server/discover");
    rig.respond(&probe, 400, "", "");
    rig.expect_error(call, "2026-07-28", false);
    rig.expect_silence();

    let (mut rig, call) = pinned(Revision::V2025_06_18);
    let hello = rig.expect("initialize");
    let result = hello.result(json!({
        "protocolVersion": "2025-03-26", "capabilities": {}, "serverInfo": { "name": "", "version": "" },
    }));
    rig.respond(&hello, 200, "mcp-session-id: s1\r\n", &result.to_string());
    rig.expect_error(call, "no revision in common", false);
    assert_eq!(rig.expect("DELETE").header("mcp-session-id"), Some("s1"));
}

#[test]
fn a_session_id_on_an_error_is_ignored() {
    for status in [200, 500] {
        let mut config = config();
        config.revision = Some(Revision::V2025_11_25);
        let mut rig = Rig::new(config);
        let call = rig.start(Request::ping());
        let hello = rig.expect("initialize");
        rig.respond(
            &hello,
            status,
            "mcp-session-id: bad\r\n",
            &hello.error(-32603, json!(1)),
        );
        let error = rig.expect_error(call, "-32603", false);
        assert!(matches!(error.kind(), ErrorKind::Rpc(_)));
        rig.start(Request::ping());
        rig.initialize("good");
    }
    let mut rig = Rig::session(config());
    let (_, sent) = rig.call();
    rig.respond(&sent, 500, "mcp-session-id: bad\r\n", "");
    assert_eq!(rig.call().1.header("mcp-session-id"), Some("s1"));
}

#[test]
fn a_server_that_changes_its_era_is_followed() {
    let mut rig = Rig::stateless(config());
    let (call, sent) = rig.call();
    let refusal = |sent: &Sent| sent.error(-32022, json!({ "supported": ["2025-11-25"] }));
    rig.respond(&sent, 400, JSON, &refusal(&sent));
    let probe = rig.expect("server/discover");
    rig.respond(&probe, 400, JSON, &refusal(&probe));
    rig.initialize("s1");
    let get = rig.expect("GET");
    rig.respond(&get, 405, "", "");
    let sent = rig.expect("tools/call");
    assert_eq!(sent.header("mcp-method"), None);
    rig.reply(&sent, json!({}));
    rig.outcome(call).unwrap();

    let (_, sent) = rig.call();
    rig.respond(&sent, 404, "", "");
    let hello = rig.expect("initialize");
    rig.respond(&hello, 400, "", "");
    rig.discover();
    assert_eq!(rig.expect("tools/call").header("mcp-session-id"), None);
}

#[test]
fn the_log_level_reaches_both_eras_and_a_new_session() {
    let mut rig = Rig::stateless(config());
    let call = rig.start(Request::set_log_level(LogLevel::Error));
    rig.outcome(call).unwrap();
    let meta = &rig.call().1.body["params"]["_meta"];
    assert_eq!(meta["io.modelcontextprotocol/logLevel"], "error");

    let mut rig = Rig::session(config());
    rig.start(Request::set_log_level(LogLevel::Error));
    let sent = rig.expect("logging/setLevel");
    rig.reply(&sent, json!({}));
    let (_, sent) = rig.call();
    rig.respond(&sent, 404, "", "");
    rig.initialize("s2");
    assert_eq!(
        rig.expect("logging/setLevel").body["params"]["level"],
        "error"
    );
}

#[test]
fn closing_cancels_calls_then_ends_the_session() {
    let mut rig = Rig::session(config());
    let (call, sent) = rig.call();
    rig.endpoint.close(rig.now);
    rig.expect_error(call, "closed", true);
    let notice = rig.expect("notifications/cancelled");
    assert_eq!(notice.body["params"]["requestId"], sent.body["id"]);
    rig.respond(&notice, 202, "", "");
    assert_eq!(rig.expect("DELETE").header("mcp-session-id"), Some("s1"));
    assert_eq!(rig.actions(), []);
    rig.wait(secs(5));
    assert!(matches!(rig.actions()[..], [Action::Closed(Err(_))]));
    assert!(rig.open.is_empty() && rig.pool.poll_timeout(&rig.endpoint).is_none());
    let late = rig.start(Request::ping());
    rig.expect_error(late, "closed", false);
}

#[test]
fn closing_says_whether_the_server_agreed() {
    for (status, agreed) in [
        (200, true),
        (204, true),
        (405, true),
        (404, false),
        (500, false),
    ] {
        let mut rig = Rig::session(config());
        rig.endpoint.close(rig.now);
        let delete = rig.expect("DELETE");
        rig.respond(&delete, status, "", "");
        let actions = rig.actions();
        assert!(
            matches!(&actions[..], [Action::Closed(it)] if it.is_ok() == agreed),
            "{status}"
        );
    }
}
