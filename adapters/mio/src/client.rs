//! A blocking MCP client that needs no runtime.
//!
//! ```no_run
#![doc = include_str!("../examples/call.rs")]
//! ```

use std::cell::Cell;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::{io, thread};

pub use mcp_sansio_service::client::api::*;
use mcp_sansio_service::client::{self as service, Runtime};
use mcp_sansio_service::driver::Task;
use mio::net::TcpStream;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::EventLoop;
use crate::event_loop::{Duty, Handle};
use crate::executor::Executor;
use crate::model::{
    CallToolResult, Change, CompleteRequestParams, Completion, GetPromptResult, Prompt,
    ReadResourceResult, Resource, ResourceTemplate, Tool,
};
use crate::socket::Socket;

/// Connects to a URL, or as [`Options`] say.
pub fn connect(options: impl Into<Options>) -> Result<Client, Error> {
    let failed = |error| ErrorKind::Connect(format!("cannot start an event loop: {error}"));
    let (event_loop, poll) = EventLoop::standalone().map_err(failed)?;
    let handle = event_loop.handle.clone();
    let (_duty, clock) = (handle.duty(), handle.reactor.clock());
    let builder = thread::Builder::new().name("mcp-client".into());
    builder
        .spawn(move || {
            IS_CLIENT_LOOP.set(true);
            event_loop.block(poll)
        })
        .map_err(failed)?;
    let client = block_on(service::connect(
        options.into(),
        Mio { handle, _duty },
        clock,
    ))?;
    Ok(Client(Arc::new(Owner(client))))
}

/// A connection to one MCP server, in whichever era that speaks.
///
/// A thread of its own runs the event loop, so the server is answered between calls too. Clones
/// share it, and calls from many threads run side by side. Dropping the last clone
/// [closes](Self::close) it.
///
/// A callback may use the client only if it is wrapped in [`blocking`]. Otherwise it panics.
#[derive(Clone, Debug)]
pub struct Client(Arc<Owner>);

#[derive(Debug)]
struct Owner(service::Client);

/// A call that is under way. It iterates over its progress reports and log messages, until it has
/// ended. Dropping it cancels it.
#[derive(Debug)]
#[must_use = "dropping a call cancels it"]
pub struct Call {
    call: service::Call,
    _client: Client,
}

/// A listener, which iterates over changes until the server ends it or an error does. Dropping it
/// ends the subscription.
///
/// After a gap, all that it listens for is reported as changed. A change that happens again before
/// it has been read is reported once.
#[derive(Debug)]
#[must_use = "dropping a listener ends it"]
pub struct Changes {
    changes: service::Changes,
    has_failed: bool,
    _client: Client,
}

impl Client {
    /// Calls a tool. `arguments` must serialize to an object, or be `()` for none.
    ///
    /// A tool that reports a failure gives `Ok`: see [`CallToolResult::is_error()`].
    pub fn call_tool(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<CallToolResult, Error> {
        block_on(self.inner().call_tool(name, arguments))
    }

    /// All tools, from all pages.
    pub fn list_tools(&self) -> Result<Vec<Tool>, Error> {
        block_on(self.inner().list_tools())
    }

    /// Reads a resource.
    pub fn read_resource(&self, uri: &str) -> Result<ReadResourceResult, Error> {
        block_on(self.inner().read_resource(uri))
    }

    /// All resources, from all pages.
    pub fn list_resources(&self) -> Result<Vec<Resource>, Error> {
        block_on(self.inner().list_resources())
    }

    /// All resource templates, from all pages.
    pub fn list_resource_templates(&self) -> Result<Vec<ResourceTemplate>, Error> {
        block_on(self.inner().list_resource_templates())
    }

    /// Gets a prompt. `arguments` must serialize to an object of strings, or be `()` for none.
    pub fn get_prompt(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<GetPromptResult, Error> {
        block_on(self.inner().get_prompt(name, arguments))
    }

    /// All prompts, from all pages.
    pub fn list_prompts(&self) -> Result<Vec<Prompt>, Error> {
        block_on(self.inner().list_prompts())
    }

    /// Suggests values for an argument of a prompt or a resource template.
    pub fn complete(&self, params: &CompleteRequestParams) -> Result<Completion, Error> {
        block_on(self.inner().complete(params))
    }

    /// Checks that the server answers.
    pub fn ping(&self) -> Result<(), Error> {
        block_on(self.inner().ping())
    }

    /// Makes any request, and decodes its result.
    pub fn send<T: DeserializeOwned>(&self, request: Request) -> Result<T, Error> {
        block_on(self.inner().send(request))
    }

    /// Starts any request, and returns at once. So one thread can have many calls under way.
    pub fn start(&self, request: Request) -> Call {
        Call {
            call: self.inner().start(request),
            _client: self.clone(),
        }
    }

    /// Listens for changes. None that happens after this has returned is missed.
    pub fn listen(&self, changes: impl IntoIterator<Item = Change>) -> Result<Changes, Error> {
        Ok(Changes {
            changes: block_on(self.inner().listen(changes))?,
            has_failed: false,
            _client: self.clone(),
        })
    }

    /// What the server says about itself, and the revision in use.
    pub fn server(&self) -> ServerInfo {
        self.inner().server()
    }

    /// Sends this bearer token from now on.
    pub fn set_token(&self, token: &str) -> Result<(), Error> {
        self.inner().set_token(token)
    }

    /// Fails the calls of all clones, and ends the session. This takes at most 10 s.
    ///
    /// An error says why the server did not confirm the end of the session. The client is closed
    /// all the same.
    pub fn close(&self) -> Result<(), Error> {
        block_on(self.inner().close())
    }

    fn inner(&self) -> &service::Client {
        &self.0.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // An event loop must not wait, least of all for itself. The close then goes on unwatched.
        if Executor::current().is_none() {
            let _unconfirmed = block_on(self.0.close());
        }
    }
}

impl Call {
    /// Waits for the end, and decodes the result. Notifications that have not been read go to
    /// [`on_notification`](Options::on_notification).
    pub fn result<T: DeserializeOwned>(self) -> Result<T, Error> {
        block_on(self.call.result())
    }
}

impl Iterator for Call {
    type Item = Notification;

    fn next(&mut self) -> Option<Notification> {
        block_on(self.call.next())
    }
}

impl Changes {
    /// Those of the changes that were asked for which the server will report.
    pub fn accepted(&self) -> &[Change] {
        self.changes.accepted()
    }
}

impl Iterator for Changes {
    type Item = Result<Change, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        let next = block_on(self.changes.next());
        self.has_failed = next.is_err();
        next.transpose()
    }
}

thread_local! {
    static IS_CLIENT_LOOP: Cell<bool> = const { Cell::new(false) };
}

/// A loop that waited for itself would stop for good, time-outs and all.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    assert!(
        !IS_CLIENT_LOOP.get(),
        "a callback that uses a blocking client must be wrapped in `blocking`"
    );
    let (mut future, mut waker) = (pin!(future), None);
    futures_lite::future::block_on(poll_fn(|cx| {
        let waker = waker.get_or_insert_with(|| Arc::new(Caller(cx.waker().clone())).into());
        future.as_mut().poll(&mut Context::from_waker(waker))
    }))
}

/// A thread that waits for the loop. It is woken once for all the answers that came together,
/// rather than take turns with the loop for each.
struct Caller(Waker);

impl Wake for Caller {
    fn wake(self: Arc<Self>) {
        match IS_CLIENT_LOOP.get() {
            true => Executor::wake_after_turn(&self.0),
            false => self.0.wake_by_ref(),
        }
    }
}

struct Mio {
    handle: Handle,
    _duty: Duty,
}

impl Runtime for Mio {
    type Socket = Socket;

    async fn connect(&self, address: SocketAddr) -> io::Result<Socket> {
        let stream = TcpStream::connect(address)?;
        service::set_keep_alive(&stream)?;
        let mut socket = Socket::new(&self.handle.reactor, stream)?;
        poll_fn(|cx| socket.poll_connected(cx)).await?;
        Ok(socket)
    }

    fn spawn(&self, task: Task) {
        self.handle.executor.spawn(task);
    }
}
