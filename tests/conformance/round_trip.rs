//! Checks that the specification's examples survive a round trip through the model's types.
//!
//! The argument is the folder of examples, which has one folder for each definition.

use std::error::Error;
use std::{env, fs};

use mcp_sansio::jsonrpc;
use mcp_sansio::model::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::collections::BTreeMap;

type Trip = fn(&Value) -> serde_json::Result<Value>;

/// What the transport writes and reads in place, without a type.
const UNTYPED: &[&str] = &[
    "CallToolRequest",
    "CallToolRequestParams",
    "CancelledNotification",
    "CancelledNotificationParams",
    "DiscoverRequest",
    "GetPromptRequest",
    "GetPromptRequestParams",
    "InputResponses",
    "ListPromptsRequest",
    "ListResourceTemplatesRequest",
    "ListResourcesRequest",
    "ListToolsRequest",
    "PaginatedRequestParams",
    "PromptListChangedNotification",
    "ReadResourceRequest",
    "ResourceListChangedNotification",
    "ResourceUpdatedNotification",
    "ResourceUpdatedNotificationParams",
    "SubscriptionsListenResult",
    "SubscriptionsListenResultResponse",
    "ToolListChangedNotification",
];

fn main() -> Result<(), Box<dyn Error>> {
    let examples = env::args().nth(1).ok_or("name the folder of examples")?;
    let (mut survived, mut untyped) = (0, 0);
    for folder in fs::read_dir(examples)? {
        let folder = folder?;
        let definition = folder.file_name().to_string_lossy().into_owned();
        for file in fs::read_dir(folder.path())? {
            // A form's fields stay JSON Schema.
            if UNTYPED.contains(&&*definition) || definition.ends_with("Schema") {
                untyped += 1;
                continue;
            }
            let path = file?.path();
            check(&definition, fs::read_to_string(&path)?.parse()?)
                .map_err(|error| format!("{}: {error}", path.display()))?;
            survived += 1;
        }
    }
    if survived == 0 {
        return Err("there are no examples".into());
    }
    println!("{survived} examples survive a round trip; {untyped} have no type in the model");
    Ok(())
}

fn check(definition: &str, example: Value) -> Result<(), Box<dyn Error>> {
    let (pointer, trip) = typed_part(definition, &example).ok_or("no type is listed for it")?;
    let mut before = example.pointer(pointer).ok_or("a part is missing")?.clone();
    let after = trip(&before)?;
    // These belong to the transport.
    if let Some(members) = before.as_object_mut() {
        for key in ["resultType", "progressToken"] {
            members.remove(key);
        }
        if definition.ends_with("Request") {
            members.remove("id");
        }
    }
    if !is_same(&before, &after) {
        return Err(format!("{before} came back as {after}").into());
    }
    Ok(())
}

/// Where in an example the model's type lies, and the round trip through that type.
fn typed_part(definition: &str, example: &Value) -> Option<(&'static str, Trip)> {
    if let Some(result) = definition.strip_suffix("Response") {
        let result = match example["result"]["resultType"] == "input_required" {
            true => "InputRequiredResult",
            false => result,
        };
        return Some(("/result", typed_part(result, example)?.1));
    }
    macro_rules! same_name {
        ($($type:ident),*) => {$(
            if definition == stringify!($type) {
                return Some(("", trip::<$type>));
            }
        )*};
    }
    same_name! {
        CallToolResult, ClientCapabilities, CompleteRequestParams, CompleteResult,
        CreateMessageRequestParams, CreateMessageResult, DiscoverResult, ElicitResult,
        GetPromptResult, InputRequiredResult, ListPromptsResult, ListResourceTemplatesResult,
        ListResourcesResult, ListRootsResult, ListToolsResult, ModelPreferences,
        ReadResourceResult, Resource, Root, SamplingMessage, ServerCapabilities, Tool
    }
    Some(match definition {
        "AudioContent" | "EmbeddedResource" | "ImageContent" | "ResourceLink" | "TextContent" => {
            ("", trip::<Content>)
        }
        "BlobResourceContents" | "TextResourceContents" => ("", trip::<ResourceContents>),
        "CompleteRequest" => ("/params", trip::<CompleteRequestParams>),
        "CreateMessageRequest" | "ElicitRequest" | "ListRootsRequest" => ("", trip::<InputRequest>),
        "ElicitRequestFormParams" | "ElicitRequestURLParams" => ("", trip::<ElicitRequestParams>),
        "InputRequests" => ("", trip::<BTreeMap<String, InputRequest>>),
        "LoggingMessageNotification" => ("/params", trip::<LogMessage>),
        "LoggingMessageNotificationParams" => ("", trip::<LogMessage>),
        "ProgressNotification" => ("/params", trip::<Progress>),
        "ProgressNotificationParams" => ("", trip::<Progress>),
        "SubscriptionsAcknowledgedNotification" | "SubscriptionsListenRequest" => {
            ("/params/notifications", trip::<SubscriptionFilter>)
        }
        "ToolResultContent" | "ToolUseContent" => ("", trip::<SamplingContent>),
        _ if example.get("error").is_some() => ("/error", trip::<jsonrpc::Error>),
        _ if definition.ends_with("Error") => ("", trip::<jsonrpc::Error>),
        _ => return None,
    })
}

fn trip<T: Serialize + DeserializeOwned>(value: &Value) -> serde_json::Result<Value> {
    serde_json::to_value(serde_json::from_str::<T>(&value.to_string())?)
}

/// Equality under which `1` is `1.0`.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => a == b,
    }
}
