//! A `requestState` serves only the call and the user that it was sealed for.

use std::sync::mpsc;
use std::time::Duration;

use mcp_sansio_service::api::model::{CallToolResult, Revision};
use mcp_sansio_service::api::testing::TestClient;
use mcp_sansio_service::api::{Config, Context, Form, Limits, Principal, Result, Server};
use mcp_sansio_service::client::api::{Error, Request};
use serde_json::{Value, json};

use crate::{refusal, text};

async fn pay(cx: Context, _: Value) -> Result<&'static str> {
    cx.ask("sure", Form::<()>::new("Pay?"))?;
    Ok("paid")
}

fn config(keys: &[u8]) -> Config {
    Config::new("bank", "1.0.0").sealing_keys(keys.iter().map(|byte| [*byte; 32]))
}

fn bank(config: Config) -> Server {
    Server::with_config(config)
        .tool(("pay", ""), pay)
        .tool(("refund", ""), pay)
}

fn client(server: &Server, user: &str) -> TestClient {
    TestClient::new(server, Revision::LATEST).principal(Principal::new(user))
}

/// The params with which a client retries a call, after answering its question.
fn retry(keys: &[u8]) -> Value {
    let (params, seen) = mpsc::channel();
    let server = bank(config(keys)).intercept("tools/call", async move |cx: Context, ()| {
        params.send(cx.params::<Value>().unwrap()).unwrap();
        cx.proceed().await
    });
    text(
        client(&server, "owner")
            .accept(())
            .call_tool("pay", json!({ "amount": 5 })),
    );
    seen.try_iter().last().unwrap()
}

fn send(server: &Server, user: &str, params: &Value) -> Result<CallToolResult, Error> {
    client(server, user).send(Request::new("tools/call", params)?)
}

#[test]
fn state_opens_wherever_its_key_is_known() {
    let retry = retry(&[1]);
    assert_eq!(text(send(&bank(config(&[2, 1])), "owner", &retry)), "paid");
    refusal(send(&bank(config(&[2])), "owner", &retry), -32602);
}

#[test]
fn state_of_another_user_or_call_is_refused() {
    let (server, retry) = (bank(config(&[1])), retry(&[1]));
    refusal(send(&server, "other", &retry), -32602);
    for (key, value) in [
        ("name", json!("refund")),
        ("arguments", json!({ "amount": 500 })),
    ] {
        let mut foreign = retry.clone();
        foreign[key] = value;
        assert!(
            refusal(send(&server, "owner", &foreign), -32602)
                .message
                .contains("requestState")
        );
    }
}

#[test]
fn altered_state_is_refused() {
    let (server, mut retry) = (bank(config(&[1])), retry(&[1]));
    let sealed = retry["requestState"].as_str().unwrap().to_owned();
    for at in 0..sealed.len() {
        let other = if &sealed[at..=at] == "A" { "B" } else { "A" };
        retry["requestState"] = [&sealed[..at], other, &sealed[at + 1..]].concat().into();
        refusal(send(&server, "owner", &retry), -32602);
    }
}

#[test]
fn expired_state_is_refused() {
    let mut limits = Limits::default();
    limits.question_timeout = Duration::ZERO;
    let server = bank(config(&[1]).limits(limits));
    let result = client(&server, "owner").accept(()).call_tool("pay", ());
    assert!(refusal(result, -32602).message.contains("expired"));
}
