//! The envelope scanner agrees with serde_json on what is JSON, and on what a message holds.
#![no_main]

use mcp_sansio::jsonrpc::{Error, Id, Message};
use serde::de::IgnoredAny;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(text) = str::from_utf8(input) else {
        return;
    };
    let parsed = Message::parse_batch(text);
    let refusal = parsed.as_ref().err();
    if refusal.is_some_and(|error| error.message.contains("max_json_depth")) {
        return assert!(text.matches(['[', '{']).count() > 128);
    }
    assert_eq!(
        refusal.is_some_and(|error| error.code == Error::PARSE_ERROR),
        serde_json::from_str::<IgnoredAny>(text).is_err()
    );

    // A tree cannot hold all valid JSON: a lone surrogate, or a number beyond f64.
    let values = match serde_json::from_str(text) {
        Ok(Value::Array(values)) => values,
        Ok(value) => vec![value],
        Err(_) => return,
    };
    match parsed {
        Ok(messages) => {
            assert_eq!(messages.len(), values.len());
            messages.iter().zip(&values).for_each(compare);
        }
        Err(error) => assert!(error.message.contains("repeats") || !values.iter().all(is_call)),
    }
});

fn compare((message, value): (&Message<'_>, &Value)) {
    let tree = |raw: Option<&str>| raw.map_or(Value::Null, |raw| raw.parse().unwrap());
    assert_eq!(value["jsonrpc"], "2.0");
    let (id, method, params) = match message {
        Message::Request { id, method, params } => (Some(*id), method, params),
        Message::Notification { method, params } => (None, method, params),
        Message::Response { id, outcome } => {
            assert!(value.get("method").is_none());
            assert!(id.is_none_or(|id| tree(Some(id.as_json())) == value["id"]));
            return match outcome {
                Ok(result) => assert_eq!(tree(Some(result)), value["result"]),
                Err(_) => assert!(!value["error"].is_null()),
            };
        }
    };
    assert!(is_call(value));
    assert_eq!(tree(id.map(Id::as_json)), value["id"]);
    assert_eq!(id.and_then(Id::as_str).as_deref(), value["id"].as_str());
    assert_eq!(value["method"], **method);
    assert_eq!(tree(*params), value["params"]);
}

/// Whether this is a well-formed request or notification.
fn is_call(value: &Value) -> bool {
    let id = value.get("id");
    value["jsonrpc"] == "2.0"
        && value["method"].is_string()
        && id.is_none_or(|id| id.is_string() || id.is_number())
        && (value["params"].is_null() || value["params"].is_object())
}
