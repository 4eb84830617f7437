use mcp_sansio::client::{Action, Answer, Config, QuestionId};
use mcp_sansio::jsonrpc;
use mcp_sansio::model::{ElicitResult, JsonObject, ListRootsResult};
use serde_json::{Value, json};

use crate::rig::*;

fn askable() -> Config {
    let mut config = config();
    config.capabilities.elicitation = Some(Default::default());
    config.capabilities.roots = Some(Default::default());
    config.limits.max_concurrent_calls = 1;
    config
}

fn form(id: &str) -> Value {
    let schema = json!({ "properties": { "a": { "default": 1 }, "b": { "default": 2 } } });
    let params = json!({ "message": "?", "requestedSchema": schema });
    json!({ "jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": params })
}

fn filled() -> Result<Answer, jsonrpc::Error> {
    let content = JsonObject::from_iter([("a".into(), json!(9))]);
    Ok(Answer::Elicit(ElicitResult::accept(content)))
}

fn questions<const N: usize>(rig: &mut Rig) -> [QuestionId; N] {
    let asked = rig.actions().into_iter().map(|action| match action {
        Action::Ask { question, .. } => question,
        other => panic!("{other:?}"),
    });
    asked.collect::<Vec<_>>().try_into().unwrap()
}

#[test]
fn a_round_returns_all_answers_and_the_state() {
    let mut rig = Rig::stateless(askable());
    let (call, first) = rig.call();
    let requests = json!({ "f": form(""), "r": { "method": "roots/list" } });
    rig.reply(
        &first,
        json!({ "resultType": "input_required", "inputRequests": requests, "requestState": "s\n" }),
    );
    let [ask_form, ask_roots] = questions(&mut rig);
    rig.wait(secs(600));
    rig.endpoint.answer(
        rig.now,
        ask_roots,
        Ok(Answer::ListRoots(ListRootsResult::default())),
    );
    rig.expect_silence();
    rig.endpoint.answer(rig.now, ask_form, filled());

    let second = rig.expect("tools/call");
    assert_ne!(second.body["id"], first.body["id"]);
    assert_eq!(second.body["params"]["requestState"], "s\n");
    let answers =
        json!({ "f": { "action": "accept", "content": { "a": 9, "b": 2 } }, "r": { "roots": [] } });
    assert_eq!(second.body["params"]["inputResponses"], answers);
    rig.reply(
        &second,
        json!({ "resultType": "input_required", "inputRequests": { "g": form("") } }),
    );
    let [again] = questions(&mut rig);
    rig.endpoint.answer(rig.now, again, filled());

    let third = rig.expect("tools/call");
    assert!(third.body["params"].get("requestState").is_none());
    assert_eq!(
        third.body["params"]["inputResponses"],
        json!({ "g": answers["f"] })
    );
    rig.reply(&third, json!({}));
    rig.outcome(call).unwrap();
}

#[test]
fn rounds_end_at_the_limit_or_at_a_question_with_no_answer() {
    let mut rig = Rig::stateless(askable());
    let (call, mut sent) = rig.call();
    for round in 1..=64 {
        rig.reply(
            &sent,
            json!({ "resultType": "input_required", "requestState": "s" }),
        );
        if round < 64 {
            rig.wait_for_request();
            sent = rig.expect("tools/call");
        }
    }
    rig.expect_error(call, "max_rounds", true);

    let (call, sent) = rig.call();
    let requests = json!({ "s": { "method": "sampling/createMessage" } });
    rig.reply(
        &sent,
        json!({ "resultType": "input_required", "inputRequests": requests }),
    );
    rig.expect_error(call, "sampling/createMessage", true);

    let (call, sent) = rig.call();
    let requests = json!({ "a": form(""), "b": form("") });
    rig.reply(
        &sent,
        json!({ "resultType": "input_required", "inputRequests": requests }),
    );
    let [first, second] = questions(&mut rig);
    rig.endpoint
        .answer(rig.now, first, Err(jsonrpc::Error::internal("no screen")));
    rig.expect_error(call, "no screen", true);
    assert_eq!(rig.actions(), [Action::Withdraw(second)]);
}

#[test]
fn a_sessions_question_is_answered_even_when_calls_fill_the_limit() {
    let mut rig = Rig::session(askable());
    let (call, sent) = rig.call();
    rig.stream(&sent, "");
    rig.event(&sent, form("q"));
    rig.event(&sent, form("q"));
    let [question] = questions(&mut rig);
    rig.wait(secs(600));
    rig.endpoint.answer(rig.now, question, filled());
    let answer = rig.expect("answer");
    let result = json!({ "action": "accept", "content": { "a": 9, "b": 2 } });
    assert_eq!(
        answer.body,
        json!({ "jsonrpc": "2.0", "id": "q", "result": result })
    );

    rig.hang_up(&answer);
    rig.expect_error(call, "connection", true);
}

#[test]
fn pings_unknown_requests_and_withdrawals_need_no_application() {
    let (mut rig, get) = Rig::opening(askable());
    rig.stream(&get, "");
    rig.actions();
    rig.event(&get, json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" }));
    assert_eq!(rig.expect("answer").body["result"], json!({}));
    rig.event(
        &get,
        json!({ "jsonrpc": "2.0", "id": 2, "method": "sampling/createMessage" }),
    );
    assert_eq!(rig.expect("answer").body["error"]["code"], -32601);

    rig.event(&get, form("q"));
    let [question] = questions(&mut rig);
    rig.event(&get, notification("cancelled", json!({ "requestId": "q" })));
    assert_eq!(rig.actions(), [Action::Withdraw(question)]);
    rig.endpoint.answer(rig.now, question, filled());
    rig.expect_silence();
}

#[test]
fn open_questions_are_capped() {
    let mut config = askable();
    config.limits.max_questions = 2;
    let mut rig = Rig::session(config);
    let (call, sent) = rig.call();
    rig.stream(&sent, "");
    ["a", "b", "c"]
        .into_iter()
        .for_each(|id| rig.event(&sent, form(id)));
    rig.expect_error(call, "max_questions", true);
}
