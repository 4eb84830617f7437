//! One handler asks in both eras.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use mcp_sansio_service::api::model::{
    ClientCapabilities, CreateMessageRequestParams, CreateMessageResult, ElicitRequestParams,
    InputRequest, Revision, Root,
};
use mcp_sansio_service::api::testing::TestClient;
use mcp_sansio_service::api::{Context, Form, Result, Roots, Visit};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{ERAS, refusal, server, text};

#[derive(Debug, Deserialize, JsonSchema)]
struct Seats {
    #[schemars(range(min = 1, max = 8))]
    count: u8,
}

async fn book(cx: Context, (): ()) -> Result<String> {
    let seats = cx.ask("seats", Form::<Seats>::new("How many?"))?.accepted();
    Ok(seats.map_or("none".into(), |seats| seats.count.to_string()))
}

#[test]
fn a_form_is_accepted_declined_or_filled_in_wrongly() {
    let server = server().tool(("book", ""), book);
    for revision in [
        Revision::LATEST,
        Revision::V2025_11_25,
        Revision::V2025_06_18,
    ] {
        let mut client = TestClient::new(&server, revision);
        client
            .accept(json!({ "count": 2 }))
            .decline()
            .dismiss()
            .accept(json!({ "count": 9 }));
        assert_eq!(text(client.call_tool("book", ())), "2");
        let questions = client.take_questions();
        let [
            InputRequest::Elicit {
                params: ElicitRequestParams::Form(form),
            },
        ] = &questions[..]
        else {
            panic!("{questions:?}");
        };
        assert_eq!(form.requested_schema["properties"]["count"]["maximum"], 8);
        for _declined_then_dismissed in 0..2 {
            assert_eq!(text(client.call_tool("book", ())), "none");
        }
        assert!(
            refusal(client.call_tool("book", ()), -32602)
                .message
                .contains("`count`")
        );

        let unprepared = format!("{:?}", client.call_tool("book", ()));
        assert!(unprepared.contains("prepared no answer"), "{unprepared}");
    }
}

#[test]
fn prompts_and_resources_ask_too() {
    let server = server()
        .prompt(("book", ""), book)
        .resource(("test://book", "book"), book);
    for revision in ERAS {
        let mut client = TestClient::new(&server, revision);
        client
            .accept(json!({ "count": 2 }))
            .accept(json!({ "count": 3 }));
        assert_eq!(
            client.get_prompt("book", ()).unwrap().messages[0]
                .content
                .as_text(),
            Some("2")
        );
        assert_eq!(
            client.read_resource("test://book").unwrap().contents[0].as_text(),
            Some("3")
        );
    }
}

#[test]
fn several_questions_take_one_round() {
    let runs = Arc::new(AtomicU32::new(0));
    let counted = Arc::clone(&runs);
    let server = server().tool(("t", ""), async move |cx: Context, ()| {
        counted.fetch_add(1, SeqCst);
        let visit = cx.ask("visit", Visit::new("Sign in.", "https://example.com/"));
        let sample = cx.ask("sample", CreateMessageRequestParams::prompt("Hi", 10));
        let roots = cx.ask("roots", Roots);
        Ok(format!(
            "{:?} {} {}",
            visit?,
            sample?.first_text().unwrap(),
            roots?[0].uri
        ))
    });
    for revision in ERAS {
        let mut client = TestClient::new(&server, revision);
        client
            .accept(())
            .answer_roots([Root::new("file:///a")])
            .answer_sample(CreateMessageResult::new("model", "Hello"));
        assert_eq!(
            text(client.call_tool("t", ())),
            "Accepted(()) Hello file:///a"
        );
        assert_eq!(runs.swap(0, SeqCst), 2);
    }
}

#[test]
fn the_handler_runs_again_but_once_does_not() {
    for revision in ERAS {
        let counts = Arc::new([const { AtomicU32::new(0) }; 4]);
        let server = server().tool(("t", ""), async move |cx: Context, ()| {
            let count = |index: usize| counts[index].fetch_add(1, SeqCst) + 1;
            let runs = count(0);
            let early = cx.once("early", || count(1))?;
            cx.ask("first", Form::<()>::new("Sure?"))?;
            let late = cx.once_async("late", async { Ok(count(2)) }).await?;
            cx.ask("second", Form::<()>::new("Really?"))?;
            Ok(format!("{runs} {early} {late} {}", count(3)))
        });
        let mut client = TestClient::new(&server, revision);
        client.accept(()).accept(());
        assert_eq!(text(client.call_tool("t", ())), "3 1 1 1");
    }
}

#[test]
fn once_gives_the_first_run_what_later_ones_get() {
    let server = server().tool(("t", ""), async |cx: Context, ()| {
        // JSON cannot tell this from `None`.
        let value = cx.once("value", || Some(None::<u8>))?;
        cx.ask("sure", Form::<()>::new(format!("{value:?}?")))?;
        Ok("done")
    });
    for revision in ERAS {
        assert_eq!(
            text(
                TestClient::new(&server, revision)
                    .accept(())
                    .call_tool("t", ())
            ),
            "done"
        );
    }
}

#[test]
fn a_swallowed_suspension_still_asks() {
    let server = server().tool(("t", ""), async |cx, ()| {
        book(cx, ()).await.unwrap_or_default()
    });
    for revision in ERAS {
        let mut client = TestClient::new(&server, revision);
        assert_eq!(
            text(client.accept(json!({ "count": 2 })).call_tool("t", ())),
            "2"
        );
    }
}

#[test]
fn rounds_are_limited() {
    let server = server().tool(("t", ""), async |cx: Context, ()| {
        cx.set_max_rounds(1);
        cx.ask("first", Form::<()>::new("Sure?"))?;
        cx.ask("second", Form::<()>::new("Really?")).map(drop)
    });
    for revision in ERAS {
        let result = TestClient::new(&server, revision)
            .accept(())
            .call_tool("t", ());
        assert!(refusal(result, -32603).message.contains("max_rounds"));
    }
}

#[test]
fn a_missing_capability_is_named() {
    let server = server()
        .tool(("book", ""), book)
        .tool(("can", ""), async |cx: Context, ()| {
            cx.can_ask(&Roots).to_string()
        });
    for &revision in Revision::ALL {
        assert_eq!(
            text(TestClient::new(&server, revision).call_tool("can", ())),
            "true"
        );
        let mut client = TestClient::configured(&server, revision, |config| {
            config.capabilities = ClientCapabilities::default()
        });
        assert_eq!(text(client.call_tool("can", ())), "false");
        let error = refusal(client.call_tool("book", ()), -32021);
        assert!(error.message.contains("elicitation"), "{error}");
        assert!(error.data.unwrap()["requiredCapabilities"]["elicitation"].is_object());
    }
}
