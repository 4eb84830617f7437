//! What the official suite's scenarios expect a client to do.

use std::env;

use mcp_sansio::model::JsonObject;
use mcp_sansio_tokio::client::Client;
use serde::Deserialize;

use crate::{Result, fill};

/// What a scenario may pass in `MCP_CONFORMANCE_CONTEXT`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Context {
    tool_calls: Option<Vec<ToolCall>>,
}

#[derive(Deserialize)]
struct ToolCall {
    name: String,
    arguments: JsonObject,
}

pub(crate) async fn run(client: &Client) -> Result {
    let context: Context = match env::var("MCP_CONFORMANCE_CONTEXT") {
        Ok(json) => serde_json::from_str(&json)?,
        Err(_) => Context::default(),
    };
    let mut tools = client.list_tools().await?;
    println!("{} tools in {}", tools.len(), client.server().revision);
    let scenario = env::var("MCP_CONFORMANCE_SCENARIO");
    match scenario.as_deref() {
        // Its server lists a tool that it cannot call.
        Ok("json-schema-ref-no-deref") => return Ok(()),
        Ok(_) => {}
        // The tools of an unknown server may do anything.
        Err(_) => tools.retain(|tool| tool.name == "echo"),
    }
    let every_tool = tools.into_iter().map(|tool| ToolCall {
        name: tool.name,
        arguments: fill(&tool.input_schema.unwrap_or_default()),
    });
    for call in context.tool_calls.unwrap_or_else(|| every_tool.collect()) {
        let result = client.call_tool(&call.name, &call.arguments).await?;
        println!("{:?}: {:?}", call.name, result.first_text());
    }
    if scenario.is_err() {
        return Ok(());
    }

    let offers = client.server().capabilities;
    if offers.resources.is_some() {
        for resource in client.list_resources().await? {
            client.read_resource(&resource.uri).await?;
        }
    }
    if offers.prompts.is_some() {
        for prompt in client.list_prompts().await? {
            let arguments = prompt.arguments.into_iter().flatten();
            let arguments: JsonObject = arguments
                .map(|argument| (argument.name, "text".into()))
                .collect();
            client.get_prompt(&prompt.name, arguments).await?;
        }
    }
    Ok(())
}
