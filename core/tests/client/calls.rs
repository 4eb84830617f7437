use mcp_sansio::client::{Action, Request};
use serde_json::{Value, json};

use crate::rig::*;

#[test]
fn silence_times_out_and_progress_defers_it_up_to_a_limit() {
    for mut rig in Rig::both_eras(&config()) {
        let ((quiet, hushed), (busy, sent)) = (rig.call(), rig.call());
        rig.stream(&hushed, "");
        rig.stream(&sent, "");
        for second in 1..=3600 {
            rig.feed(&hushed, ": keep-alive\n\n");
            rig.event(
                &sent,
                notification("progress", json!({ "progress": second })),
            );
            rig.wait(secs(1));
            assert_eq!(rig.heard(Some(busy)).len(), 1);
            assert_eq!(rig.is_open(&hushed), second < 60);
        }
        rig.expect_error(quiet, "call_timeout", true);
        rig.expect_error(busy, "max_call_duration", true);
    }
}

#[test]
fn a_calls_own_timeout_replaces_both() {
    let mut rig = Rig::stateless(config());
    let call = rig.start(Request::ping().with_timeout(secs(7200)));
    rig.wait(secs(7199));
    assert_eq!(rig.actions(), []);
    rig.wait(secs(1));
    rig.expect_error(call, "7200s", true);
}

#[test]
fn a_paused_call_does_not_time_out() {
    let mut rig = Rig::stateless(config());
    let (call, sent) = rig.call();
    rig.endpoint.set_paused(rig.now, call, true);
    rig.wait(secs(500));
    assert!(rig.pool.is_paused(&rig.endpoint, sent.connection));
    rig.endpoint.set_paused(rig.now, call, false);
    rig.wait(secs(59));
    assert_eq!(rig.actions(), []);
    rig.wait(secs(1));
    rig.expect_error(call, "call_timeout", true);
}

#[test]
fn cancelling_closes_the_connection_and_tells_a_session() {
    for (mut rig, in_session) in Rig::both_eras(&config()).into_iter().zip([false, true]) {
        let (call, sent) = rig.call();
        rig.endpoint.cancel(rig.now, call);
        assert!(!rig.is_open(&sent));
        if in_session {
            let notice = rig.expect("notifications/cancelled");
            assert_eq!(notice.body["params"]["requestId"], sent.body["id"]);
        }
        let unsent = rig.start(Request::ping());
        rig.endpoint.cancel(rig.now, unsent);
        rig.expect_silence();
        assert_eq!(rig.actions(), []);
    }
}

#[test]
fn calls_past_the_limits_wait_and_then_are_refused() {
    let mut config = config();
    (config.limits.max_concurrent_calls, config.limits.max_calls) = (1, 3);
    let mut rig = Rig::stateless(config);
    let calls = [(); 4].map(|()| rig.start(Request::list_prompts()));
    rig.expect_error(calls[3], "max_calls", false);
    for &call in &calls[..3] {
        let sent = rig.expect("prompts/list");
        rig.wait(secs(50));
        rig.expect_silence();
        rig.reply(&sent, json!({ "prompts": [] }));
        rig.outcome(call).unwrap();
    }
}

#[test]
fn lists_follow_their_pages_up_to_a_limit() {
    let mut config = config();
    config.limits.max_pages = 3;
    for mut rig in Rig::both_eras(&config) {
        let call = rig.start(Request::list_resources());
        for (cursor, page) in [
            (
                Value::Null,
                json!({ "resources": [1, 2], "nextCursor": "" }),
            ),
            (json!(""), json!({ "resources": [], "nextCursor": "b" })),
            (json!("b"), json!({ "resources": [3], "ttlMs": 5 })),
        ] {
            let sent = rig.expect("resources/list");
            assert_eq!(sent.body["params"]["cursor"], cursor);
            rig.reply(&sent, page);
        }
        assert_eq!(
            rig.outcome(call),
            Ok(json!({ "resources": [1, 2, 3], "ttlMs": 5 }))
        );

        let call = rig.start(Request::list_tools());
        for _ in 0..3 {
            let sent = rig.expect("tools/list");
            rig.reply(&sent, json!({ "tools": [], "nextCursor": "same" }));
        }
        rig.expect_error(call, "max_pages", true);
    }
}

#[test]
fn a_raw_request_keeps_its_own_meta() {
    let mut rig = Rig::stateless(config());
    let params = json!({ "uri": "file:///é", "_meta": { "traceparent": "t" } });
    rig.start(Request::new("resources/read", &params).unwrap());
    let sent = rig.expect("resources/read");
    assert_eq!(sent.header("mcp-name"), Some("=?base64?ZmlsZTovLy/DqQ==?="));
    let meta = sent.body["params"]["_meta"].as_object().unwrap();
    assert_eq!((meta.len(), &meta["traceparent"]), (4, &json!("t")));
}

#[test]
fn mirrored_arguments_are_learnt_when_the_server_misses_them() {
    let tool = |name, kind| {
        let region = json!({ "type": kind, "x-mcp-header": "Region" });
        json!({ "name": name, "inputSchema": { "properties": { "region": region } } })
    };
    let tools = json!({ "tools": [tool("bad", "number"), tool("sql", "string")] });
    let request = Request::call_tool("sql", json!({ "region": " west" })).unwrap();
    let mut rig = Rig::stateless(config());
    let calls = [(); 2].map(|()| rig.start(request.clone()));
    for sent in [(); 2].map(|()| rig.expect("tools/call")) {
        rig.respond(&sent, 400, JSON, &sent.error(-32020, Value::Null));
    }
    let list = rig.expect("tools/list");
    rig.reply(&list, tools.clone());
    let [first, second] = [(); 2].map(|()| rig.expect("tools/call"));
    assert_eq!(
        first.header("mcp-param-region"),
        Some("=?base64?IHdlc3Q=?=")
    );
    rig.reply(&first, json!({}));
    rig.respond(&second, 400, JSON, &second.error(-32020, Value::Null));
    rig.outcome(calls[0]).unwrap();
    rig.expect_error(calls[1], "-32020", false);
    assert!(matches!(&rig.actions()[..], [Action::Warning(text)] if text.contains("\"bad\"")));

    let call = rig.start(Request::list_tools());
    let list = rig.expect("tools/list");
    rig.reply(&list, tools);
    assert_eq!(
        rig.outcome(call),
        Ok(json!({ "tools": [tool("sql", "string")] }))
    );
}

#[test]
fn an_error_that_a_handler_may_have_made_is_never_retried() {
    for code in [-32020, -32022] {
        let mut rig = Rig::stateless(config());
        let (call, sent) = rig.call();
        rig.respond(
            &sent,
            200,
            JSON,
            &sent.error(code, json!({ "supported": ["2026-07-28"] })),
        );
        rig.expect_error(call, &code.to_string(), true);
        rig.expect_silence();
    }
}
