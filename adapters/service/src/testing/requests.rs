//! The typed requests, under the names that the real client has for them.

use mcp_sansio::client::{Error, Request};
use mcp_sansio::model::{
    CallToolResult, CompleteRequestParams, CompleteResult, Completion, GetPromptResult,
    ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, Prompt,
    ReadResourceResult, Resource, ResourceTemplate, Tool,
};
use serde::Serialize;
use serde::de::IgnoredAny;

use super::TestClient;

impl TestClient {
    /// Calls a tool. `arguments` must serialize to an object, or be `()` for none.
    pub fn call_tool(
        &mut self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<CallToolResult, Error> {
        self.send(Request::call_tool(name, arguments)?)
    }

    /// All tools, from all pages.
    pub fn list_tools(&mut self) -> Result<Vec<Tool>, Error> {
        let list: ListToolsResult = self.send(Request::list_tools())?;
        Ok(list.tools)
    }

    /// Reads a resource.
    pub fn read_resource(&mut self, uri: &str) -> Result<ReadResourceResult, Error> {
        self.send(Request::read_resource(uri))
    }

    /// All resources, from all pages.
    pub fn list_resources(&mut self) -> Result<Vec<Resource>, Error> {
        let list: ListResourcesResult = self.send(Request::list_resources())?;
        Ok(list.resources)
    }

    /// All resource templates, from all pages.
    pub fn list_resource_templates(&mut self) -> Result<Vec<ResourceTemplate>, Error> {
        let list: ListResourceTemplatesResult = self.send(Request::list_resource_templates())?;
        Ok(list.resource_templates)
    }

    /// Gets a prompt. `arguments` must serialize to an object of strings, or be `()` for none.
    pub fn get_prompt(
        &mut self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<GetPromptResult, Error> {
        self.send(Request::get_prompt(name, arguments)?)
    }

    /// All prompts, from all pages.
    pub fn list_prompts(&mut self) -> Result<Vec<Prompt>, Error> {
        let list: ListPromptsResult = self.send(Request::list_prompts())?;
        Ok(list.prompts)
    }

    /// Suggests values for an argument of a prompt or a resource template.
    pub fn complete(&mut self, params: &CompleteRequestParams) -> Result<Completion, Error> {
        let result: CompleteResult = self.send(Request::complete(params)?)?;
        Ok(result.completion)
    }

    /// Checks that the server answers.
    pub fn ping(&mut self) -> Result<(), Error> {
        self.send(Request::ping()).map(|IgnoredAny| ())
    }
}
