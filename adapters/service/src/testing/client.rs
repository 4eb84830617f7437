//! What a test sends, and what it has heard.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::{fmt, mem};

use mcp_sansio::client::{
    Action, Answer, CallId, Config, Error, Notification, RawResult, Request, ServerInfo,
};
use mcp_sansio::jsonrpc;
use mcp_sansio::model::{
    CallToolResult, Change, ElicitAction, ElicitResult, ElicitationCapability, GetPromptResult,
    InputRequest, JsonObject, ListToolsResult, LogLevel, LogMessage, Progress, ReadResourceResult,
    Revision, SamplingCapability, Tool,
};
use mcp_sansio::server::Principal;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::link::Link;
use crate::clock;
use crate::server::Server;

/// A client that is joined to a [`Server`] in memory, for an ordinary `#[test]`.
///
/// Requests take the same way through the server as they would from a socket. Handlers run on the
/// test's thread, while one of these methods does, and in real time. One that needs a runtime's own
/// sockets or timers needs that runtime to be entered, too.
///
/// ```
/// use mcp_sansio_service::api::{Answer, Context, Form, Result, Server, model::Revision};
/// use mcp_sansio_service::api::testing::TestClient;
///
/// async fn erase(cx: Context, (): ()) -> Result<&'static str> {
///     let Answer::Accepted(()) = cx.ask("sure", Form::new("Erase all?"))? else {
///         return Ok("kept");
///     };
///     cx.progress(1).await?;
///     Ok("erased")
/// }
/// let server = Server::new("disk", "1.0.0").tool(("erase", "Erases all"), erase);
///
/// for revision in [Revision::LATEST, Revision::LATEST_WITH_SESSIONS] {
///     let mut client = TestClient::new(&server, revision);
///     client.accept(&());
///     assert_eq!(client.call_tool("erase", &()).unwrap().first_text(), Some("erased"));
///     assert_eq!(client.take_progress().len(), 1);
/// }
/// ```
pub struct TestClient {
    link: Link,
    answers: VecDeque<Answer>,
    questions: Vec<InputRequest>,
    notifications: Vec<Notification>,
    /// Started calls whose outcome nobody has taken.
    open: BTreeSet<CallId>,
    /// A listener that is in place has no result.
    outcomes: BTreeMap<CallId, Result<Option<RawResult>, Error>>,
}

impl TestClient {
    /// A client that can be asked anything that `revision` has, and wants progress and all logs.
    pub fn new(server: &Server, revision: Revision) -> Self {
        Self::configured(server, revision, |_| {})
    }

    /// Like [`new`](Self::new), with changes to its headers, info, capabilities or time-outs.
    ///
    /// # Panics
    ///
    /// If one of the headers cannot be sent.
    pub fn configured(
        server: &Server,
        revision: Revision,
        configure: impl FnOnce(&mut Config),
    ) -> Self {
        let link = Link::new(server, |config| {
            let yes = || Some(JsonObject::new());
            config.revision = Some(revision);
            config.log_level = Some(LogLevel::Debug);
            config.capabilities.elicitation = Some(ElicitationCapability {
                form: yes(),
                url: yes(),
            });
            config.capabilities.sampling = Some(SamplingCapability {
                context: yes(),
                tools: yes(),
            });
            config.capabilities.roots = Some(Default::default());
            configure(config);
        });
        Self {
            link,
            answers: VecDeque::new(),
            questions: Vec::new(),
            notifications: Vec::new(),
            open: BTreeSet::new(),
            outcomes: BTreeMap::new(),
        }
    }

    /// Makes requests come from this address.
    #[must_use]
    pub fn peer(mut self, address: SocketAddr) -> Self {
        self.link.peer = Some(address);
        self
    }

    /// Makes requests count as this user's.
    #[must_use]
    pub fn principal(mut self, principal: Principal) -> Self {
        self.link.principal = Some(principal);
        self
    }

    /// What the server says about itself.
    pub fn server(&mut self) -> Result<&ServerInfo, Error> {
        let call = self.link.client.connect(clock::now());
        self.wait(call)?;
        Ok(self.link.client.server().expect("the handshake succeeded"))
    }

    /// Lists the tools, from all pages.
    pub fn list_tools(&mut self) -> Result<Vec<Tool>, Error> {
        Ok(self.send::<ListToolsResult>(Request::list_tools())?.tools)
    }

    /// Calls a tool. `arguments` must serialize to an object, or be `()` for none.
    pub fn call_tool(
        &mut self,
        name: &str,
        arguments: &impl Serialize,
    ) -> Result<CallToolResult, Error> {
        self.send(Request::call_tool(name, arguments)?)
    }

    /// Gets a prompt. `arguments` must serialize to an object of strings, or be `()` for none.
    pub fn get_prompt(
        &mut self,
        name: &str,
        arguments: &impl Serialize,
    ) -> Result<GetPromptResult, Error> {
        self.send(Request::get_prompt(name, arguments)?)
    }

    /// Reads a resource.
    pub fn read_resource(&mut self, uri: &str) -> Result<ReadResourceResult, Error> {
        self.send(Request::read_resource(uri))
    }

    /// Makes any request, and decodes its result.
    pub fn send<T: DeserializeOwned>(&mut self, request: Request) -> Result<T, Error> {
        let call = self.start(request);
        self.finish(call)
    }

    /// Starts a request, and lets its handler run until it has to wait.
    pub fn start(&mut self, request: Request) -> CallId {
        let call = self.link.client.call(clock::now(), request.with_progress());
        self.open.insert(call);
        self.settle();
        call
    }

    /// Waits for a request that was [started](Self::start), and decodes its result.
    ///
    /// # Panics
    ///
    /// If it has already been finished or cancelled.
    pub fn finish<T: DeserializeOwned>(&mut self, call: CallId) -> Result<T, Error> {
        assert!(self.open.remove(&call), "the call is over");
        self.wait(call)?
            .expect("only a listener has no result")
            .decode()
    }

    /// Cancels a request that was [started](Self::start).
    pub fn cancel(&mut self, call: CallId) {
        self.open.remove(&call);
        self.link.client.cancel(clock::now(), call);
        self.settle();
    }

    /// Starts to listen for changes, which [`take_changes`](Self::take_changes) then gives.
    pub fn listen(&mut self, changes: impl IntoIterator<Item = Change>) -> Result<(), Error> {
        let call = self.link.client.listen(clock::now(), changes);
        self.wait(call).map(drop)
    }

    /// Prepares the answer to a question that is yet to come.
    ///
    /// A question takes the oldest answer of its kind, and gets an error if there is none. Those of
    /// one round come in the order of their keys.
    pub fn answer(&mut self, answer: Answer) -> &mut Self {
        self.answers.push_back(answer);
        self
    }

    /// Prepares to fill in a form with the fields of `content`. With `()`, to give consent.
    ///
    /// # Panics
    ///
    /// If `content` serializes to neither an object nor `null`.
    pub fn accept(&mut self, content: &impl Serialize) -> &mut Self {
        let content = serde_json::to_value(content).and_then(serde_json::from_value);
        self.answer(Answer::Elicit(ElicitResult {
            content: content.expect("a form's content is an object"),
            ..ElicitResult::new(ElicitAction::Accept)
        }))
    }

    /// Prepares to decline a form or a visit.
    pub fn decline(&mut self) -> &mut Self {
        self.answer(Answer::Elicit(ElicitResult::new(ElicitAction::Decline)))
    }

    /// Takes the questions that have been asked.
    pub fn take_questions(&mut self) -> Vec<InputRequest> {
        mem::take(&mut self.questions)
    }

    /// Takes the progress that has been reported.
    pub fn take_progress(&mut self) -> Vec<Progress> {
        self.take(|notification| match notification {
            Notification::Progress(progress) => Some(progress),
            _ => None,
        })
    }

    /// Takes the messages that have been logged.
    pub fn take_logs(&mut self) -> Vec<LogMessage> {
        self.take(|notification| match notification {
            Notification::Log(message) => Some(message),
            _ => None,
        })
    }

    /// Takes the changes that have been published.
    pub fn take_changes(&mut self) -> Vec<Change> {
        self.take(|notification| match notification {
            Notification::Change(change) => Some(change),
            _ => None,
        })
    }

    /// Takes the notifications of all kinds, in the order in which they came.
    pub fn take_notifications(&mut self) -> Vec<Notification> {
        self.take(|notification| Some(notification))
    }

    fn take<T: Clone>(&mut self, select: impl Fn(&Notification) -> Option<&T>) -> Vec<T> {
        self.settle();
        let mut taken = Vec::new();
        self.notifications.retain(|notification| {
            select(notification)
                .map(|part| taken.push(part.clone()))
                .is_none()
        });
        taken
    }

    fn wait(&mut self, call: CallId) -> Result<Option<RawResult>, Error> {
        loop {
            self.settle();
            if let Some(outcome) = self.outcomes.remove(&call) {
                return outcome;
            }
            self.link.park();
        }
    }

    /// Does all that can be done without waiting.
    fn settle(&mut self) {
        while let Some(action) = self.link.next_action() {
            match action {
                Action::Finish { call, outcome } => {
                    drop(self.outcomes.insert(call, outcome.map(Some)))
                }
                Action::Listening { call, .. } => drop(self.outcomes.insert(call, Ok(None))),
                Action::Notify { notification, .. } => self.notifications.push(notification),
                Action::Ask {
                    question, request, ..
                } => {
                    let answer = self.prepared_answer(&request);
                    self.link.client.answer(clock::now(), question, answer);
                    self.questions.push(request);
                }
                Action::Warning(warning) => tracing::warn!(warning),
                Action::Authorize(_) | Action::Withdraw(_) | Action::Closed => {}
            }
        }
    }

    fn prepared_answer(&mut self, request: &InputRequest) -> Result<Answer, jsonrpc::Error> {
        let fits = |answer: &Answer| {
            matches!(
                (request, answer),
                (InputRequest::Elicit { .. }, Answer::Elicit(_))
                    | (InputRequest::CreateMessage { .. }, Answer::CreateMessage(_))
                    | (InputRequest::ListRoots { .. }, Answer::ListRoots(_))
            )
        };
        let place = self.answers.iter().position(fits);
        place
            .and_then(|place| self.answers.remove(place))
            .ok_or_else(|| {
                jsonrpc::Error::internal(format!(
                    "the test prepared no answer to {}",
                    request.method()
                ))
            })
    }
}

/// Cancels the client's calls and ends its session.
impl Drop for TestClient {
    fn drop(&mut self) {
        self.link.client.close(clock::now());
        self.settle();
    }
}

impl fmt::Debug for TestClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TestClient")
            .field(&self.link.client)
            .finish()
    }
}
