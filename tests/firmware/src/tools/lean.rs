//! Calls to commands without the router, for the least flash. Schemas are derived at build time.

use alloc::format;
use alloc::string::String;

use mcp_sansio::jsonrpc::Error;
use mcp_sansio::model::ServerCapabilities;
use mcp_sansio::server::{Call, Endpoint, Reply};
use serde::de::DeserializeOwned;
use serde_json::{json, value::RawValue};

use super::Command;
use super::arguments::{ECHO, MEMORY, STREAM};

pub struct Dispatcher {
    list: &'static RawValue,
}

impl Dispatcher {
    pub fn new(endpoint: &mut Endpoint) -> Self {
        let mut capabilities = ServerCapabilities::default();
        capabilities.tools.get_or_insert_default();
        endpoint.set_capabilities(&capabilities);
        let list = serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/tools.json")));
        Self {
            list: list.expect("the build script wrote JSON"),
        }
    }

    pub fn dispatch(&self, call: &Call) -> Result<Command, Reply> {
        match (call.method(), call.name().unwrap_or_default()) {
            ("tools/list", _) => Err(call.reply(self.list)),
            ("tools/call", name) if name == ECHO.0 => decode(call).map(Command::Echo),
            ("tools/call", name) if name == MEMORY.0 => decode(call).map(Command::Memory),
            ("tools/call", name) if name == STREAM.0 => decode(call).map(Command::Stream),
            ("tools/call", name) => {
                Err(call.reply_error(Error::invalid_params(format!("unknown tool: {name}"))))
            }
            (method, _) => Err(call.reply_error(Error::method_not_found(method))),
        }
    }

    pub fn reply(&self, call: &Call, text: String) -> Reply {
        tool_result(call, text, false)
    }
}

/// Arguments that do not fit are the tool's failure, so that the model can correct them.
fn decode<A: DeserializeOwned>(call: &Call) -> Result<A, Reply> {
    let json = call.arguments_json().unwrap_or("{}");
    if !json.starts_with('{') {
        return Err(call.reply_error(Error::invalid_params("`arguments` must be an object")));
    }
    serde_json::from_str(json)
        .map_err(|cause| tool_result(call, format!("invalid arguments: {cause}"), true))
}

fn tool_result(call: &Call, text: String, is_error: bool) -> Reply {
    call.reply(&json!({ "content": [{ "type": "text", "text": text }], "isError": is_error }))
}
