//! Calls to commands through the core's router, which also has resources, prompts and questions.

use alloc::string::String;

use mcp_sansio::router::{IntoToolResult, Router};
use mcp_sansio::server::{Call, Endpoint, Reply};

use super::Command;
use super::arguments::{ECHO, MEMORY, STREAM};

pub struct Dispatcher(Router<Command>);

impl Dispatcher {
    pub fn new(endpoint: &mut Endpoint) -> Self {
        let router = Router::new()
            .tool(ECHO, |_, arguments| Command::Echo(arguments))
            .tool(MEMORY, |_, arguments| Command::Memory(arguments))
            .tool(STREAM, |_, arguments| Command::Stream(arguments));
        endpoint.set_capabilities(router.capabilities());
        Self(router)
    }

    pub fn dispatch(&self, call: &Call) -> Result<Command, Reply> {
        self.0.dispatch(call.clone())
    }

    pub fn reply(&self, call: &Call, text: String) -> Reply {
        self.0.reply(call, text.into_tool_result())
    }
}
