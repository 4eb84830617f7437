//! What a test sends, and what it has heard.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::{fmt, mem};

use mcp_sansio::client::{
    Action, Answer, CallId, Config, Error, Notification, RawResult, Request, ServerInfo,
};
use mcp_sansio::model::{
    Change, ElicitationCapability, InputRequest, JsonObject, LogLevel, LogMessage, Progress,
    Revision, SamplingCapability,
};
use mcp_sansio::server::Principal;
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
/// Answers to the server's questions are prepared before the call. A question takes the oldest
/// answer of its kind, and gets an error if there is none. Those of one round come in the order of
/// their keys.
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
///     client.accept(());
///     assert_eq!(client.call_tool("erase", ()).unwrap().first_text(), Some("erased"));
///     assert_eq!(client.take_progress().len(), 1);
/// }
/// ```
pub struct TestClient {
    link: Link,
    pub(super) answers: VecDeque<Answer>,
    questions: Vec<InputRequest>,
    notifications: Vec<Notification>,
    /// Those that nobody has taken.
    outcomes: BTreeMap<CallId, Result<RawResult, Error>>,
    /// What the server agreed to report to the latest listener, until that is taken.
    accepted: Option<Vec<Change>>,
}

/// A request that a [`TestClient`] has [started](TestClient::start).
#[derive(Debug)]
pub struct TestCall(CallId);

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
            let yes = JsonObject::new;
            config.revision = Some(revision);
            config.log_level = Some(LogLevel::Debug);
            config.capabilities.elicitation =
                Some(ElicitationCapability::default().form(yes()).url(yes()));
            config.capabilities.sampling =
                Some(SamplingCapability::default().context(yes()).tools(yes()));
            config.capabilities.roots = Some(Default::default());
            configure(config);
        });
        Self {
            link,
            answers: VecDeque::new(),
            questions: Vec::new(),
            notifications: Vec::new(),
            outcomes: BTreeMap::new(),
            accepted: None,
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
    pub fn server(&mut self) -> Result<ServerInfo, Error> {
        let call = self.link.client.connect(clock::now());
        self.wait(call)?;
        let server = self.link.client.server().cloned();
        Ok(server.expect("the handshake succeeded"))
    }

    /// Makes any request, and decodes its result.
    pub fn send<T: DeserializeOwned>(&mut self, request: Request) -> Result<T, Error> {
        let call = self.start(request);
        self.result(call)
    }

    /// Starts a request, and lets its handler run until it has to wait.
    pub fn start(&mut self, request: Request) -> TestCall {
        let call = self.link.client.call(clock::now(), request.with_progress());
        self.settle();
        TestCall(call)
    }

    /// Waits for the end of a request that this client started, and decodes its result.
    pub fn result<T: DeserializeOwned>(&mut self, call: TestCall) -> Result<T, Error> {
        self.wait(call.0)?.decode()
    }

    /// Cancels a request that this client started.
    pub fn cancel(&mut self, call: TestCall) {
        self.link.client.cancel(clock::now(), call.0);
        self.settle();
    }

    /// Sends this bearer token from now on.
    pub fn set_token(&mut self, token: &str) -> Result<(), Error> {
        self.link.client.set_token(token)
    }

    /// Starts to listen for changes, which [`take_changes`](Self::take_changes) then gives.
    /// Returns those that the server will report.
    pub fn listen(
        &mut self,
        changes: impl IntoIterator<Item = Change>,
    ) -> Result<Vec<Change>, Error> {
        let call = self.link.client.listen(clock::now(), changes);
        self.wait_for(|this| match this.accepted.take() {
            Some(accepted) => Some(Ok(accepted)),
            None => Some(this.outcomes.remove(&call)?.map(|_| Vec::new())),
        })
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

    fn wait(&mut self, call: CallId) -> Result<RawResult, Error> {
        self.wait_for(|this| this.outcomes.remove(&call))
    }

    fn wait_for<T>(&mut self, find: impl Fn(&mut Self) -> Option<T>) -> T {
        loop {
            self.settle();
            if let Some(found) = find(self) {
                return found;
            }
            self.link.park();
        }
    }

    /// Does all that can be done without waiting.
    fn settle(&mut self) {
        while let Some(action) = self.link.next_action() {
            match action {
                Action::Finish { call, outcome } => drop(self.outcomes.insert(call, outcome)),
                Action::Listening { accepted, .. } => self.accepted = Some(accepted),
                Action::Notify { notification, .. } => self.notifications.push(notification),
                Action::Ask {
                    question, request, ..
                } => {
                    let answer = self.prepared_answer(&request);
                    self.link.client.answer(clock::now(), question, answer);
                    self.questions.push(request);
                }
                Action::Warning(warning) => tracing::warn!(warning),
                _ => {}
            }
        }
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
