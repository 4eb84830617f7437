//! Checks against the servers of `tests/interop`. A wrong answer is a panic.

use std::time::Duration;

use mcp_sansio::model::{CallToolResult, Change, CompleteRequestParams, LogLevel, Reference};
use mcp_sansio_tokio::client::{Client, Notification, Request};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Result;

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Peer {
    /// `tests/interop/server.mjs`
    Typescript,
    /// `tests/interop/server.py`
    Python,
    /// `@modelcontextprotocol/server-everything`
    Everything,
}

pub(crate) async fn check(client: &Client, peer: Peer) -> Result {
    client.ping().await?;
    match peer {
        Peer::Everything => check_everything(client).await,
        _ => check_sdk(client, peer).await,
    }
}

async fn check_sdk(client: &Client, peer: Peer) -> Result {
    // Before any list, so that a stateless server has to ask for the header.
    assert_eq!(
        call(client, "route", json!({ "region": " São Paulo" })).await?,
        " São Paulo"
    );
    assert_eq!(client.list_tools().await?.len(), 7);
    check_echoes(client, "text", "").await?;
    assert_eq!(
        call(client, "survey", json!({})).await?,
        "true hello file:///fixture"
    );

    // Python's high-level server has neither log levels nor subscriptions in a session.
    let is_limited = peer == Peer::Python && !client.server().revision.is_stateless();
    if !is_limited {
        let IgnoredAny = client.send(Request::set_log_level(LogLevel::Info)).await?;
        check_change(
            client,
            "test://note",
            "touch",
            json!({ "uri": "test://note" }),
        )
        .await?;
    }
    assert_eq!(
        follow(client, "stream", json!({ "count": 50 })).await?,
        (50, 1)
    );

    let sleeper = client.start(Request::call_tool("sleep", json!({ "ms": 600_000 }))?);
    await_running(client, "1").await?;
    drop(sleeper);
    await_running(client, "0").await?;

    assert_eq!(client.list_resources().await?[0].uri, "test://note");
    assert_eq!(
        client.read_resource("test://note").await?.contents[0].as_text(),
        Some("a note")
    );
    assert_eq!(client.list_prompts().await?[0].name, "greet");
    let prompt = client.get_prompt("greet", json!({ "name": "Ada" })).await?;
    assert_eq!(prompt.messages[0].content.as_text(), Some("Hello, Ada"));
    let start = CompleteRequestParams::new(Reference::prompt("greet"), "name", "A");
    assert_eq!(client.complete(&start).await?.values, ["Ada"]);
    assert!(client.read_resource("test://missing").await.is_err());
    Ok(())
}

async fn check_everything(client: &Client) -> Result {
    assert!(
        client
            .list_tools()
            .await?
            .iter()
            .any(|tool| tool.name == "get-sum")
    );
    check_echoes(client, "message", "Echo: ").await?;
    let image = client.call_tool("get-tiny-image", ()).await?;
    assert!(
        image
            .content
            .iter()
            .any(|content| content.as_text().is_none())
    );
    let slow = json!({ "duration": 0.5, "steps": 5 });
    assert_eq!(
        follow(client, "trigger-long-running-operation", slow)
            .await?
            .0,
        5
    );
    for (tool, arguments, words) in [
        ("trigger-elicitation-request", json!({}), "User provided"),
        (
            "trigger-sampling-request",
            json!({ "prompt": "hi" }),
            "hello",
        ),
        ("get-roots-list", json!({}), "file:///fixture"),
    ] {
        let text = call(client, tool, arguments).await?;
        assert!(text.contains(words), "{tool}: {text}");
    }

    let uri = &client.list_resources().await?[0].uri;
    assert_eq!(client.read_resource(uri).await?.contents[0].uri, *uri);
    assert!(!client.list_resource_templates().await?.is_empty());
    check_change(client, uri, "toggle-subscriber-updates", json!({})).await?;
    let prompt = client
        .get_prompt("args-prompt", json!({ "city": "Oslo" }))
        .await?;
    assert!(
        prompt.messages[0]
            .content
            .as_text()
            .is_some_and(|text| text.contains("Oslo"))
    );
    let start =
        CompleteRequestParams::new(Reference::prompt("completable-prompt"), "department", "Eng");
    assert_eq!(client.complete(&start).await?.values, ["Engineering"]);
    Ok(())
}

/// Many at once, with text that is large or that breaks careless line splitting.
async fn check_echoes(client: &Client, field: &'static str, prefix: &'static str) -> Result {
    let echoes = (0..16).map(|size| {
        let (client, text) = (client.clone(), "é\n\u{2028}🦀\"".repeat(1 << size));
        async move {
            let result = client.call_tool("echo", json!({ field: text })).await;
            result.map(|result| assert!(result.first_text() == Some(&format!("{prefix}{text}"))))
        }
    });
    Ok(JoinSet::from_iter(echoes)
        .join_all()
        .await
        .into_iter()
        .try_for_each(|outcome| outcome)?)
}

async fn check_change(client: &Client, uri: &str, tool: &str, arguments: Value) -> Result {
    let change = Change::Resource(uri.into());
    let mut changes = client.listen([change.clone()]).await?;
    call(client, tool, arguments).await?;
    assert_eq!(timeout(PATIENCE, changes.next()).await??, Some(change));
    Ok(())
}

/// Counts a call's progress reports, which must come in order, and its log messages.
async fn follow(client: &Client, tool: &str, arguments: Value) -> Result<(u32, u32)> {
    let mut call = client.start(Request::call_tool(tool, &arguments)?.with_progress());
    let (mut steps, mut logs) = (0, 0);
    while let Some(notification) = call.next().await {
        if let Notification::Progress(report) = notification {
            steps += 1;
            assert_eq!(report.progress, f64::from(steps));
        } else {
            logs += 1;
        }
    }
    assert!(!call.result::<CallToolResult>().await?.is_error());
    Ok((steps, logs))
}

async fn await_running(client: &Client, count: &str) -> Result {
    let poll = async {
        while call(client, "running", json!({})).await? != count {
            sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    };
    timeout(PATIENCE, poll)
        .await
        .map_err(|_| format!("the sleepers never came to {count}"))?
}

async fn call(client: &Client, tool: &str, arguments: Value) -> Result<String> {
    let result = client.call_tool(tool, arguments).await?;
    assert!(!result.is_error(), "{tool}: {result:?}");
    Ok(result.first_text().unwrap_or_default().into())
}
