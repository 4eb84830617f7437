//! The journal: one handler asks in the same way under every revision.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use mcp_sansio::model::{CreateMessageRequestParams, Revision, Tool};
use mcp_sansio::router::{Form, IntoToolResult, Journal, Outcome, Result, Roots, Router, Visit};
use serde_json::{Value, json};

use crate::peer::{Peer, error, failure, text};

const BOTH_ERAS: [Revision; 2] = [Revision::LATEST, Revision::LATEST_WITH_SESSIONS];

/// A router whose tool `t` runs `handler` with a journal.
pub(crate) fn asking(
    handler: impl Fn(&mut Journal) -> Result<String> + Send + Sync + 'static,
) -> Router<Outcome> {
    Router::new().tool(("t", "Asks"), move |call, ()| {
        let mut journal = Journal::new(&call);
        let outcome = handler(&mut journal).into_tool_result();
        journal.finish(outcome)
    })
}

fn consent(journal: &mut Journal, key: &str, message: impl Into<String>) -> Result<String> {
    Ok(format!("{:?}", journal.ask(key, Form::<()>::new(message))?))
}

fn accept(_: &Value) -> Value {
    json!({ "action": "accept" })
}

#[test]
fn answers_and_computed_values_last_across_rounds() {
    for revision in BOTH_ERAS {
        let prices = AtomicU32::new(10);
        let router = asking(move |journal| {
            let quote = journal.once("quote", || prices.fetch_add(1, Relaxed))?;
            let first = consent(journal, "first", format!("Pay {quote}?"))?;
            let second = consent(journal, "second", "Sure?")?;
            Ok(format!("{quote} {first} {second}"))
        });
        let mut script = [("Pay 10?", "decline"), ("Sure?", "cancel")].into_iter();
        let response = Peer::new(router, revision).converse("t", |request| {
            let (message, action) = script.next().unwrap();
            assert_eq!(request["params"]["message"], message);
            json!({ "action": action })
        });
        assert_eq!(text(&response), "10 Declined Cancelled");
    }
}

#[test]
fn the_questions_of_one_run_go_out_together() {
    for revision in BOTH_ERAS {
        let runs = AtomicU32::new(1);
        let router = asking(move |journal| {
            let run = runs.fetch_add(1, Relaxed);
            let visit = journal.ask("visit", Visit::new("Sign in", "https://example.com/in"));
            let sample = journal.ask("sample", CreateMessageRequestParams::prompt("Hi?", 5));
            let roots = journal.ask("roots", Roots);
            Ok(format!(
                "{run} {:?} {:?} {}",
                visit?,
                sample?.first_text(),
                roots?[0].uri
            ))
        });
        let text_block = json!({ "type": "text", "text": "Ho" });
        let sample = json!({ "role": "assistant", "model": "m", "content": text_block });
        let mut peer = Peer::new(router, revision);
        let response = peer.converse("t", |request| match request["method"].as_str().unwrap() {
            "roots/list" => json!({ "roots": [{ "uri": "file:///a" }] }),
            "sampling/createMessage" => sample.clone(),
            _ => {
                assert_eq!(
                    request["params"]["elicitationId"].is_string(),
                    !revision.is_stateless()
                );
                accept(request)
            }
        });
        assert_eq!(text(&response), r#"2 Accepted(()) Some("Ho") file:///a"#);
    }
}

#[test]
fn a_swallowed_suspension_still_asks_and_nothing_is_computed_from_it() {
    for revision in BOTH_ERAS {
        let router = asking(|journal| {
            let answer = consent(journal, "q", "Go?").unwrap_or_default();
            Ok(journal.once("copy", || answer).unwrap_or_default())
        });
        assert_eq!(
            text(&Peer::new(router, revision).converse("t", accept)),
            "Accepted(())"
        );
    }
}

#[test]
fn an_answer_never_goes_to_a_changed_question_and_rounds_are_capped() {
    for revision in BOTH_ERAS {
        let price = AtomicU32::new(0);
        let router = asking(move |journal| {
            consent(
                journal,
                "q",
                format!("Pay {}?", price.fetch_add(1, Relaxed)),
            )
        });
        let mut rounds = 0;
        let response = Peer::new(router, revision).converse("t", |request| {
            rounds += 1;
            accept(request)
        });
        assert!(error(&response, -32603).contains("max_rounds"));
        assert_eq!(rounds, Journal::DEFAULT_MAX_ROUNDS);
    }
}

#[test]
fn one_key_can_carry_one_question_after_another() {
    let router =
        asking(|journal| Ok(consent(journal, "q", "One?")? + &consent(journal, "q", "Two?")?));
    let mut actions = ["decline", "cancel"].into_iter();
    let response =
        Peer::new(router, Revision::LATEST).converse("t", |_| json!({ "action": actions.next() }));
    assert_eq!(text(&response), "DeclinedCancelled");
}

#[test]
fn responses_count_without_state_but_with_it_only_for_what_was_asked() {
    let router = asking(|journal| Ok(consent(journal, "a", "A?")? + &consent(journal, "b", "B?")?));
    let mut peer = Peer::new(router, Revision::LATEST);
    let both = json!({ "a": { "action": "decline" }, "b": { "action": "cancel" }, "extra": {} });
    let response = peer.request("tools/call", json!({ "name": "t", "inputResponses": both }));
    assert_eq!(text(&response), "DeclinedCancelled");

    let first = peer.request(
        "tools/call",
        json!({ "name": "t", "inputResponses": { "wrong": {} } }),
    );
    assert!(first["result"]["inputRequests"]["a"].is_object(), "{first}");
    let state = &first["result"]["requestState"];
    let second = peer.request(
        "tools/call",
        json!({ "name": "t", "inputResponses": both, "requestState": state }),
    );
    assert!(
        second["result"]["inputRequests"]["b"].is_object(),
        "{second}"
    );
}

#[test]
fn a_missing_capability_is_named() {
    type Ask = fn(&mut Journal) -> Result<String>;
    let form: Ask = |journal| consent(journal, "q", "Go?");
    let visit: Ask = |journal| {
        journal
            .ask("q", Visit::new("Go", "https://example.com"))
            .map(|_| String::new())
    };
    let tools: Ask = |journal| {
        let sample = CreateMessageRequestParams::prompt("Hi", 1).tools([Tool::new("x", "")]);
        Ok(journal.ask("q", sample)?.model)
    };
    for (ask, revision, declared, required) in [
        (
            form,
            Revision::LATEST,
            json!({}),
            json!({ "elicitation": { "form": {} } }),
        ),
        (
            form,
            Revision::LATEST,
            json!({ "elicitation": { "url": {} } }),
            json!({ "elicitation": { "form": {} } }),
        ),
        (
            form,
            Revision::V2025_03_26,
            json!({ "elicitation": {} }),
            json!({ "elicitation": { "form": {} } }),
        ),
        (
            visit,
            Revision::LATEST,
            json!({ "elicitation": {} }),
            json!({ "elicitation": { "url": {} } }),
        ),
        (
            tools,
            Revision::V2025_11_25,
            json!({ "sampling": {} }),
            json!({ "sampling": { "tools": {} } }),
        ),
    ] {
        let response =
            Peer::with_capabilities(asking(ask), revision, declared).call("t", json!({}));
        error(&response, -32021);
        assert_eq!(response["error"]["data"]["requiredCapabilities"], required);
    }
}

#[test]
fn a_handler_can_do_without_a_capability() {
    let router = asking(|journal| {
        Ok(format!(
            "{} {}",
            journal.can_ask(&Roots),
            journal.can_ask(&Form::<()>::new(""))
        ))
    });
    let mut peer = Peer::with_capabilities(router, Revision::LATEST, json!({ "elicitation": {} }));
    assert_eq!(text(&peer.call("t", json!({}))), "false true");
}

#[test]
fn a_clients_error_is_the_tools_failure() {
    let mut peer = Peer::new(
        asking(|journal| consent(journal, "q", "Go?")),
        Revision::LATEST_WITH_SESSIONS,
    );
    let response = peer.converse(
        "t",
        |_| json!({ "error": { "code": -1, "message": "user is away" } }),
    );
    assert!(failure(&response).contains("user is away"));
}
