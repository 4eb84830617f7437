//! Raw handlers are enough for an extension: here, one that runs a tool's call as a job.

use std::sync::{Arc, Mutex};

use mcp_sansio_service::api::model::{Revision, ServerCapabilities};
use mcp_sansio_service::api::testing::TestClient;
use mcp_sansio_service::api::{Config, Context, Form, Notification, Outcome, Server, jsonrpc};
use mcp_sansio_service::client::api::{self as client, Request};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{ERAS, refusal, text};

const JOBS: &str = "com.example/jobs";

#[derive(Deserialize)]
struct Job {
    job: usize,
}

fn server() -> Server {
    let capabilities =
        ServerCapabilities::default().extensions([(JOBS.into(), json!({}))].into_iter().collect());
    let jobs = Arc::new(Mutex::new(Vec::<String>::new()));
    let (known, cleared) = (Arc::clone(&jobs), Arc::clone(&jobs));
    Server::with_config(Config::new("jobs", "1.0.0").capabilities(capabilities))
        .tool(("ask", ""), async |cx: Context, ()| {
            Ok(format!("{:?}", cx.ask("sure", Form::<()>::new("Sure?"))?))
        })
        .intercept("tools/call", async move |cx: Context, ()| {
            if !cx.meta().contains_key(JOBS) {
                return cx.proceed().await;
            }
            let mut jobs = jobs.lock().unwrap();
            jobs.push(cx.name().unwrap().into());
            Outcome::from(cx.reply(&json!({ "content": [], "job": jobs.len() - 1 })))
        })
        .method("jobs/get", async move |cx: Context, Job { job }| {
            let tool = known.lock().unwrap().get(job).cloned();
            let tool = tool.ok_or(jsonrpc::Error::new(404, "no such job"))?;
            let (method, params) = ("notifications/jobs/seen".into(), Default::default());
            cx.notify(Notification::Other { method, params }).await?;
            Ok(json!({ "tool": tool }))
        })
        .method("notifications/jobs/clear", async move |_, ()| {
            cleared.lock().unwrap().clear();
            Ok(())
        })
}

#[test]
fn an_extension_is_advertised() {
    let mut client = TestClient::new(&server(), Revision::LATEST);
    let has = &client.server().unwrap().capabilities;
    assert!(has.tools.is_some() && has.extensions.as_ref().unwrap().contains_key(JOBS));
}

#[test]
fn an_extension_has_its_own_results_methods_and_notifications() {
    for revision in ERAS {
        let mut client = TestClient::new(&server(), revision);
        let request = Request::call_tool("ask", ())
            .unwrap()
            .with_meta(json!({ JOBS: true }));
        assert_eq!(client.send::<Value>(request.unwrap()).unwrap()["job"], 0);

        let get = |job: Value| Request::new("jobs/get", json!({ "job": job })).unwrap();
        assert_eq!(client.send::<Value>(get(0.into())).unwrap()["tool"], "ask");
        let heard = client.take_notifications();
        assert!(
            matches!(&heard[..], [client::Notification::Other { method, .. }] if method == "notifications/jobs/seen"),
            "{heard:?}"
        );
        refusal(client.send::<Value>(get("first".into())), -32602);

        client
            .send::<Value>(Request::notification("notifications/jobs/clear", ()).unwrap())
            .unwrap();
        refusal(client.send::<Value>(get(0.into())), 404);
        refusal(
            client.send::<Value>(Request::new("jobs/other", ()).unwrap()),
            -32601,
        );
    }
}

#[test]
fn a_call_that_proceeds_is_served_as_ever() {
    for revision in ERAS {
        let mut client = TestClient::new(&server(), revision);
        assert_eq!(text(client.decline().call_tool("ask", ())), "Declined");
        refusal(client.call_tool("absent", ()), -32602);
    }
}
