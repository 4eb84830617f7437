//! Calls in all four revisions: results, progress, questions and panics.

use mcp_sansio_tests::wire::{REVISIONS, SESSION_REVISIONS, STATELESS, tool_text};
use serde_json::{Value, json};

use crate::host::{ERAS, Host, SESSION, assert_served, hi};
use crate::streams::finish;

on_every_adapter!(
    every_revision_lists_and_calls_with_progress,
    stateless_results_say_how_they_may_be_cached,
    stateless_errors_set_the_status,
    only_the_oldest_revision_has_batches,
    calls_with_the_same_id_each_get_their_own_answer,
    a_question_comes_on_the_stream_of_its_call,
    a_stateless_question_is_answered_by_a_retry,
    a_panic_fails_its_own_call_alone,
    many_clients_at_once_get_their_own_answers,
);

fn every_revision_lists_and_calls_with_progress(host: Host) {
    let served = host.serve();
    for revision in REVISIONS {
        let client = served.client(revision);
        let mut socket = client.connect();
        let list = socket.send(&client.request("tools/list", json!({})));
        let tools = list.response().answer()["result"]["tools"].take();
        assert!(
            tools
                .as_array()
                .unwrap()
                .iter()
                .any(|tool| tool["name"] == "echo")
        );

        let plain = socket.send(&hi(&client)).response();
        assert_eq!(plain.header("content-type"), Some("application/json"));
        assert_eq!(plain.tool_text(), "hi");

        for tool in ["work", "work_blocking"] {
            let call = client.call(tool, json!({"frames": 3}));
            assert!(socket.send(&call).head().is_stream());
            finish(&mut socket, 1..=3);
        }
    }
}

fn stateless_results_say_how_they_may_be_cached(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    assert_eq!(
        client.fetch(&hi(&client)).answer()["result"]["resultType"],
        "complete"
    );
    for (method, params) in [
        ("server/discover", json!({})),
        ("tools/list", json!({})),
        ("resources/list", json!({})),
        ("resources/read", json!({"uri": "test://static-text"})),
    ] {
        let result = &client.fetch(&client.request(method, params)).answer()["result"];
        assert_eq!(result["resultType"], "complete", "{method}");
        assert_eq!(result["cacheScope"], "private", "{method}");
        assert!(result["ttlMs"].is_u64(), "{method}");
    }
}

fn stateless_errors_set_the_status(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let mut socket = client.connect();
    for (request, status, cause) in [
        (client.request("no/such", json!({})), 404, "-32601"),
        (hi(&client).header("mcp-name", "sleep"), 400, "Mcp-Name"),
        (hi(&client).without("mcp-method"), 400, "Mcp-Method"),
        (hi(&client).body("{"), 400, "-32700"),
        (client.get(), 405, "subscriptions/listen"),
    ] {
        socket
            .send(&request)
            .response()
            .assert_refusal(status, cause);
    }
    // In a session, 404 would say that the session is gone.
    let client = served.client(SESSION);
    let unknown = client.fetch(&client.request("no/such", json!({})));
    unknown.assert_refusal(200, "-32601");
}

fn only_the_oldest_revision_has_batches(host: Host) {
    let served = host.serve();
    let call = |id: u32, name: &str, arguments: Value| {
        let params = json!({"name": name, "arguments": arguments});
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
    };
    let batch = json!([
        call(1, "sleep", json!({"ms": 5})),
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        call(2, "echo", json!({"text": "hi"})),
    ]);
    for revision in REVISIONS {
        let client = served.client(revision);
        let response = client.fetch(&client.post(&batch));
        if revision != "2025-03-26" {
            response.assert_refusal(400, "batch");
            continue;
        }
        let mut answers = response.messages();
        answers.sort_by_key(|answer| answer["id"].as_u64());
        assert_eq!(
            answers.iter().map(tool_text).collect::<Vec<_>>(),
            ["done", "hi"]
        );
    }
}

fn calls_with_the_same_id_each_get_their_own_answer(host: Host) {
    let served = host.serve();
    let client = served.client(SESSION);
    let mut held = client.connect();
    held.send(&client.call("work", json!({"hold": true})));
    served.probe.until_alive(1);
    assert_served(&client);
    served.probe.release();
    assert_eq!(held.response().tool_text(), "done");
}

fn a_question_comes_on_the_stream_of_its_call(host: Host) {
    let served = host.serve();
    for revision in &SESSION_REVISIONS[1..] {
        let client = served.client(revision);
        let mut changes = client.open(&client.get());
        let mut call = client.open(&client.call("confirm", json!({})));
        let question = call.message().unwrap();
        assert_eq!(question["method"], "elicitation/create");
        let answer = json!({"jsonrpc": "2.0", "id": question["id"], "result": yes()});
        assert_eq!(client.fetch(&client.post(&answer)).status, 202);
        assert_eq!(tool_text(&call.message().unwrap()), "confirmed");
        assert_eq!(client.fetch(&client.delete()).status, 200);
        assert_eq!(changes.message(), None);
    }
}

fn a_stateless_question_is_answered_by_a_retry(host: Host) {
    let served = host.serve();
    let client = served.client(STATELESS);
    let asked = &client.fetch(&client.call("confirm", json!({}))).answer()["result"];
    assert_eq!(asked["resultType"], "input_required");
    let retry = client.request("tools/call", retry_of(asked));
    assert_eq!(client.fetch(&retry).tool_text(), "confirmed");
}

fn a_panic_fails_its_own_call_alone(host: Host) {
    let served = host.serve();
    let clients = ERAS.map(|revision| served.client(revision));
    let held = json!({"frames": 1, "hold": true});
    let bystanders = clients
        .each_ref()
        .map(|client| client.open(&client.call("work", held.clone())));
    for client in &clients {
        let mut socket = client.connect();
        for tool in ["work", "work_blocking"] {
            // In its first poll, after a frame, and after it has had to wait.
            for frames in [0, 1, 2000] {
                let call = client.call(tool, json!({"frames": frames, "panic": true}));
                let messages = socket.send(&call).response().messages();
                assert_eq!(messages.len(), frames + 1);
                let error = &messages[frames];
                assert_eq!(
                    (&error["id"], &error["error"]["code"]),
                    (&json!(1), &json!(-32603))
                );
            }
        }
        assert_eq!(socket.send(&hi(client)).response().tool_text(), "hi");
    }
    served.probe.release();
    for mut socket in bystanders {
        finish(&mut socket, 1..=1);
    }
}

fn many_clients_at_once_get_their_own_answers(host: Host) {
    let served = host.serve();
    let clients = REVISIONS.map(|revision| served.client(revision));
    std::thread::scope(|scope| {
        for (number, client) in clients.iter().cycle().take(12).enumerate() {
            scope.spawn(move || {
                let mut socket = client.connect();
                for frames in 1..=10 {
                    let text = format!("{number} {frames}");
                    let echo = client.call("echo", json!({"text": text}));
                    assert_eq!(socket.send(&echo).response().tool_text(), text);
                    socket
                        .send(&client.call("work_blocking", json!({"frames": frames})))
                        .head();
                    finish(&mut socket, 1..=frames);
                }
            });
        }
    });
}

/// The params that repeat a stateless call of `confirm` with a yes.
pub(crate) fn retry_of(asked: &Value) -> Value {
    json!({
        "name": "confirm",
        "arguments": {},
        "inputResponses": {"confirm": yes()},
        "requestState": asked["requestState"],
    })
}

pub(crate) fn yes() -> Value {
    json!({"action": "accept", "content": {"ok": true}})
}
