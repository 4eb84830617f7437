use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use mcp_sansio::client::{Endpoint, Error, Request, ServerInfo};
use mcp_sansio::model::{
    CallToolResult, Change, CompleteRequestParams, CompleteResult, Completion, GetPromptResult,
    ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, Prompt,
    ReadResourceResult, Resource, ResourceTemplate, Tool,
};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::shared::Shared;
use super::{Call, Changes};

/// A connection to one MCP server, in whichever era that speaks.
///
/// Clones share it, and their calls run side by side. Dropping a call's future cancels the call.
/// When the last clone is dropped the session is ended in the background, which
/// [`close`](Self::close) waits for.
#[derive(Clone)]
pub struct Client(Arc<Owner>);

/// The tasks hold the shared state too, so this is what knows when the application has let go.
struct Owner(Arc<Shared>);

impl Client {
    /// Calls a tool. `arguments` must serialize to an object, or be `()` for none.
    ///
    /// A tool that reports a failure gives `Ok`: see [`CallToolResult::is_error()`].
    pub async fn call_tool(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<CallToolResult, Error> {
        self.send(Request::call_tool(name, arguments)?).await
    }

    /// All tools, from all pages.
    pub async fn list_tools(&self) -> Result<Vec<Tool>, Error> {
        Ok(self
            .send::<ListToolsResult>(Request::list_tools())
            .await?
            .tools)
    }

    /// Reads a resource.
    pub async fn read_resource(&self, uri: &str) -> Result<ReadResourceResult, Error> {
        self.send(Request::read_resource(uri)).await
    }

    /// All resources, from all pages.
    pub async fn list_resources(&self) -> Result<Vec<Resource>, Error> {
        Ok(self
            .send::<ListResourcesResult>(Request::list_resources())
            .await?
            .resources)
    }

    /// All resource templates, from all pages.
    pub async fn list_resource_templates(&self) -> Result<Vec<ResourceTemplate>, Error> {
        let list: ListResourceTemplatesResult =
            self.send(Request::list_resource_templates()).await?;
        Ok(list.resource_templates)
    }

    /// Gets a prompt. `arguments` must serialize to an object of strings, or be `()` for none.
    pub async fn get_prompt(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<GetPromptResult, Error> {
        self.send(Request::get_prompt(name, arguments)?).await
    }

    /// All prompts, from all pages.
    pub async fn list_prompts(&self) -> Result<Vec<Prompt>, Error> {
        Ok(self
            .send::<ListPromptsResult>(Request::list_prompts())
            .await?
            .prompts)
    }

    /// Suggests values for an argument of a prompt or a resource template.
    pub async fn complete(&self, params: &CompleteRequestParams) -> Result<Completion, Error> {
        Ok(self
            .send::<CompleteResult>(Request::complete(params)?)
            .await?
            .completion)
    }

    /// Checks that the server answers.
    pub async fn ping(&self) -> Result<(), Error> {
        self.send(Request::ping()).await.map(|IgnoredAny| ())
    }

    /// Makes any request, and decodes its result.
    pub async fn send<T: DeserializeOwned>(&self, request: Request) -> Result<T, Error> {
        self.start(request).result().await
    }

    /// Starts any request at once, so that its progress and logs can be read as they arrive.
    pub fn start(&self, request: Request) -> Call {
        Call::start(self, |endpoint, now| endpoint.call(now, request))
    }

    /// Listens for changes. None that happens after this has returned is missed.
    pub async fn listen(
        &self,
        changes: impl IntoIterator<Item = Change>,
    ) -> Result<Changes, Error> {
        let changes: Vec<_> = changes.into_iter().collect();
        Changes::open(Call::start(self, |endpoint, now| {
            endpoint.listen(now, changes)
        }))
        .await
    }

    /// What the server says about itself, and the revision in use.
    pub fn server(&self) -> ServerInfo {
        let server = self.shared().lock().endpoint.server().cloned();
        server.expect("a client is handed out after its handshake")
    }

    /// Sends this bearer token from now on.
    pub fn set_token(&self, token: &str) -> Result<(), Error> {
        self.shared().lock().endpoint.set_token(token)
    }

    /// Fails the calls of all clones, and ends the session. This takes at most 10 s.
    ///
    /// An error says why the server did not confirm the end of the session. The client is closed
    /// all the same.
    pub async fn close(&self) -> Result<(), Error> {
        self.shared().update(|state, now| state.endpoint.close(now));
        poll_fn(|cx| {
            let mut state = self.shared().lock();
            let Some(closers) = &mut state.closers else {
                return Poll::Ready(state.farewell.clone());
            };
            if !closers.iter().any(|waker| waker.will_wake(cx.waker())) {
                closers.push(cx.waker().clone());
            }
            Poll::Pending
        })
        .await
    }

    pub(super) async fn connect(shared: Arc<Shared>) -> Result<Self, Error> {
        let client = Self(Arc::new(Owner(shared)));
        let IgnoredAny = Call::start(&client, Endpoint::connect).result().await?;
        Ok(client)
    }

    pub(super) fn shared(&self) -> &Shared {
        &self.0.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.update(|state, now| state.endpoint.close(now));
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client")
            .field(&self.shared().lock().endpoint)
            .finish()
    }
}
