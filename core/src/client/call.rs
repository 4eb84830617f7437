//! The life of a call. What the endpoint sends for its own ends is a call too, so redirects,
//! challenges and time-outs work the same for all.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::handshake::Phase;
use super::listen::Listener;
use super::request::Kind;
use super::{
    Action, CallId, Challenge, Endpoint, Error, ErrorKind, ExchangeId, QuestionId, RawResult,
    Request, Url,
};
use crate::model::Revision;
use crate::{Instant, sse};

/// How long a cancellation or a DELETE may take. Nobody wants to wait for either.
pub(super) const FAREWELL_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Call {
    pub(super) purpose: Purpose,
    pub(super) request: Request,
    pub(super) state: State,
    /// The JSON-RPC id of the latest POST.
    pub(super) rpc_id: i64,
    /// The endpoint's epoch at the latest POST.
    pub(super) epoch: u32,
    /// Whether the latest POST went to a session-era server.
    pub(super) in_session: bool,
    /// Whether the server may be working on the latest POST.
    pub(super) live: bool,
    /// Where a redirect sent it.
    pub(super) url: Option<Box<Url>>,
    /// Present once the response is a stream. While it is, the next request is a GET that resumes.
    pub(super) events: Option<Box<sse::Decoder>>,
    pub(super) retries: Retries,

    /// The input rounds or pages that are behind it.
    pub(super) rounds: usize,
    /// Members of `params` for this round only, each with a comma after it.
    pub(super) round_members: Vec<u8>,
    /// The items of a list or the answers of a round so far, each with a comma after it.
    pub(super) gathered: Vec<u8>,
    pub(super) questions: Vec<QuestionId>,

    pub(super) started: Instant,
    /// When the server last had something to say about it.
    pub(super) heard: Instant,
    /// Its entry among the timers.
    pub(super) timer: Instant,
    pub(super) paused: bool,
    /// Whether its progress has come on the GET stream.
    pub(super) uses_get_stream: bool,
}

pub(super) enum Purpose {
    User,
    Connect,
    Listen(Box<Listener>),
    Discover,
    Initialize,
    Initialized,
    /// A session's GET stream.
    Stream,
    /// Gives a new session the log level.
    RestoreLevel,
    Subscribe(String),
    Unsubscribe,
    RefreshTools,
    /// The answer to a question that came with this call. `request.members` is the whole body.
    Reply(CallId),
    Cancel,
    /// Ends the session with this id.
    Delete(Vec<u8>, Option<Revision>),
}

#[derive(PartialEq)]
pub(super) enum State {
    Queued,
    Sent(ExchangeId),
    /// Goes back into the queue at this time.
    Delayed(Instant),
    /// It was refused with this.
    AwaitingToken(Box<Challenge>),
    AwaitingTools,
    AwaitingAnswers,
    /// A listener that the session's GET stream serves.
    Attached,
}

/// What has been tried already, so that no remedy is tried for ever.
#[derive(Clone, Copy, Default)]
pub(super) struct Retries {
    pub(super) redirects: u8,
    pub(super) challenges: u8,
    pub(super) reconnects: usize,
    pub(super) renewed: bool,
    pub(super) refreshed: bool,
}

impl Call {
    fn new(now: Instant, purpose: Purpose, request: Request) -> Self {
        Self {
            purpose,
            request,
            state: State::Queued,
            rpc_id: 0,
            epoch: 0,
            in_session: false,
            live: false,
            url: None,
            events: None,
            retries: Retries::default(),
            rounds: 0,
            round_members: Vec::new(),
            gathered: Vec::new(),
            questions: Vec::new(),
            started: now,
            heard: now,
            timer: Instant::ZERO,
            paused: false,
            uses_get_stream: false,
        }
    }

    /// Whether the application knows of it.
    pub(super) fn is_visible(&self) -> bool {
        matches!(
            self.purpose,
            Purpose::User | Purpose::Connect | Purpose::Listen(_)
        )
    }

    /// Whether a JSON-RPC response is due.
    pub(super) fn expects_response(&self) -> bool {
        !self.request.is_notification()
            && !matches!(
                self.purpose,
                Purpose::Stream | Purpose::Reply(_) | Purpose::Delete(..)
            )
    }

    pub(super) fn may_have_run(&self) -> bool {
        self.live || self.rounds > 0
    }
}

impl Endpoint {
    pub(super) fn is_visible(&self, id: CallId) -> bool {
        self.calls.get(id).is_some_and(Call::is_visible)
    }

    pub(super) fn select(&self, wanted: impl Fn(&Call) -> bool) -> Vec<CallId> {
        let calls = self.calls.iter().filter(|(_, call)| wanted(call));
        calls.map(|(id, _)| id).collect()
    }

    /// Takes on a call of the application's, or fails it at once.
    pub(super) fn admit(&mut self, now: Instant, purpose: Purpose, request: Request) -> CallId {
        let listens = matches!(purpose, Purpose::Listen(_));
        let limits = &self.config.limits;
        let (setting, limit, count) = match listens {
            true => ("max_listeners", limits.max_listeners, self.listeners.len()),
            false => ("max_calls", limits.max_calls, self.schedule.user_calls),
        };
        let id = self.insert(now, purpose, request);
        if matches!(self.phase, Phase::Closing | Phase::Closed) {
            self.fail(now, id, ErrorKind::Closed);
        } else if count >= limit {
            self.fail(now, id, ErrorKind::Limit { setting, limit });
        } else {
            self.enqueue(now, id);
        }
        id
    }

    /// Starts a call of the endpoint's own.
    pub(super) fn spawn(&mut self, now: Instant, purpose: Purpose, request: Request) -> CallId {
        let id = self.insert(now, purpose, request);
        self.enqueue(now, id);
        id
    }

    fn insert(&mut self, now: Instant, purpose: Purpose, request: Request) -> CallId {
        let id = self.calls.insert(Call::new(now, purpose, request));
        match self.calls[id].purpose {
            Purpose::Listen(_) => self.listeners.push(id),
            Purpose::User | Purpose::Connect => self.schedule.user_calls += 1,
            Purpose::Reply(_) => self.schedule.replies += 1,
            _ => {}
        }
        self.arm(id);
        id
    }

    /// Forgets a call, and all that hangs on it.
    pub(super) fn remove(&mut self, now: Instant, id: CallId) -> Option<Call> {
        self.detach(now, id, false);
        let call = self.calls.remove(id)?;
        self.schedule.timers.remove(&(call.timer, id));
        match call.purpose {
            Purpose::Listen(_) => {
                self.listeners.retain(|listener| *listener != id);
                self.session.needs_reconciling = true;
            }
            Purpose::User | Purpose::Connect => self.schedule.user_calls -= 1,
            Purpose::Reply(_) => self.schedule.replies -= 1,
            _ => {}
        }
        for &question in &call.questions {
            self.questions.remove(question);
            self.actions.push_back(Action::Withdraw(question));
        }
        Some(call)
    }

    /// Gives up a call, and tells the server if it may be working on it.
    pub(super) fn fail(&mut self, now: Instant, id: CallId, kind: ErrorKind) {
        self.send_cancellation(now, id);
        if let Some(call) = self.calls.get(id) {
            let error = Error::new(kind, call.may_have_run());
            self.finish(now, id, Err(error));
        }
    }

    /// Ends a call, and does whatever it was for.
    pub(super) fn finish(&mut self, now: Instant, id: CallId, outcome: Result<&str, Error>) {
        let Some(call) = self.remove(now, id) else {
            return;
        };
        match call.purpose {
            Purpose::User | Purpose::Connect | Purpose::Listen(_) => {
                let outcome = outcome.map(|json| RawResult(json.into()));
                self.actions.push_back(Action::Finish { call: id, outcome });
            }
            Purpose::Discover => self.on_discovered(now, outcome),
            Purpose::Initialize => self.on_initialize_result(now, outcome),
            Purpose::Initialized => self.on_initialized(now, outcome.map(drop)),
            Purpose::Stream => self.on_stream_refused(now, outcome.err()),
            Purpose::RestoreLevel => {
                self.warn_of(&call.request, outcome);
                self.session.restoring_level = false;
                self.check_open(now);
            }
            Purpose::Subscribe(uri) => self.on_subscribed(now, &uri, outcome.err()),
            Purpose::Unsubscribe => {
                self.warn_of(&call.request, outcome);
                self.session.subscribing -= 1;
            }
            Purpose::RefreshTools => {
                self.warn_of(&call.request, outcome);
                self.on_tools_refreshed(now);
            }
            Purpose::Reply(asker) => match outcome {
                Err(error) if self.is_visible(asker) => self.fail(now, asker, error.kind().clone()),
                outcome => self.warn_of(&call.request, outcome),
            },
            Purpose::Cancel => self.warn_of(&call.request, outcome),
            Purpose::Delete(..) => self.on_deleted(outcome.err()),
        }
        self.reconcile(now);
        self.continue_closing(now);
    }

    /// In a session a closed connection cancels nothing, so the server has to be told.
    pub(super) fn send_cancellation(&mut self, now: Instant, id: CallId) {
        let Some(call) = self.calls.get(id) else {
            return;
        };
        let is_running = call.live && call.in_session && call.epoch == self.epoch;
        if is_running && call.is_visible() && call.expects_response() {
            let notice = Request::bare("notifications/cancelled", Kind::Notification)
                .with("requestId", &call.rpc_id)
                .with_timeout(FAREWELL_TIMEOUT);
            self.spawn(now, Purpose::Cancel, notice);
        }
    }

    fn warn_of(&mut self, request: &Request, outcome: Result<&str, Error>) {
        if let Err(error) = outcome {
            self.warn(format!("{} failed: {error}", request.method));
        }
    }
}
