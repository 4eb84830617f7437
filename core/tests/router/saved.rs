//! The journal that release 0.1.0 wrote into `requestState`. Each later one must read it as it stands.

use std::collections::BTreeMap;

use mcp_sansio::model::{CreateMessageRequestParams, Revision};
use mcp_sansio::router::{Form, Journal, Result, Roots, Visit};
use serde_json::{Value, json};

use crate::asking::asking;
use crate::peer::{Peer, error, text};

/// It has a value, three answers of which one is an error, and one open question.
const JOURNAL: &str = concat!(
    r#"{"rounds":4,"values":{"quote":"11"},"asked":{"roots":"SlrRAPiTsOCTeglisr8e5lDn"},"answers":{"#,
    r#""8XC9U_pOw_oMU_xu86BSpB6d":{"Ok":"{\"action\":\"decline\"}"},"#,
    r#""UFs5RMIUPj20GPBmH3wefTSA":{"Ok":"{\"action\":\"accept\",\"content\":{\"count\":3}}"},"#,
    r#""gYJRTbvqQeGsQ4UscUEVywM_":{"Err":{"code":-1,"message":"no model"}}}}"#,
);

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
struct Order {
    count: u8,
}

fn handler(journal: &mut Journal) -> Result<String> {
    let quote = journal.once("quote", || 12)?;
    let order = journal.ask("order", Form::<Order>::new("How many?"))?;
    let visit = journal.ask("visit", Visit::new("Sign in", "https://example.com/in"))?;
    let sample = journal.ask("sample", CreateMessageRequestParams::prompt("Hi?", 5));
    let roots = journal.ask("roots", Roots)?;
    let (count, sample) = (order.accepted().unwrap().count, sample.unwrap_err());
    Ok(format!(
        "{quote} {count} {visit:?} {} {sample}",
        roots.len()
    ))
}

/// The response to a retry whose `requestState` holds `state`, and which answers the open question.
fn retry_with(state: Vec<u8>) -> Value {
    let mut peer = Peer::new(asking(handler), Revision::LATEST);
    let sealed = peer.seal("t", |call| {
        call.reply_input_required(BTreeMap::new(), state)
    });
    let responses = json!({ "roots": { "roots": [] } });
    let params = json!({ "name": "t", "requestState": sealed, "inputResponses": responses });
    peer.request("tools/call", params)
}

#[test]
fn format_1_is_read() {
    let response = retry_with([&[1], JOURNAL.as_bytes()].concat());
    let expected = "11 3 Declined 0 the client did not answer `sample`: no model";
    assert!(text(&response).starts_with(expected), "{response}");
}

#[test]
fn a_later_format_is_refused() {
    let response = retry_with([&[2], JOURNAL.as_bytes()].concat());
    assert!(error(&response, -32602).contains("format"));
}
