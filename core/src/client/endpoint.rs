use alloc::collections::{BTreeMap, VecDeque};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use slotmap::{SlotMap, new_key_type};

use super::call::{Call, Purpose};
use super::config::check_header;
use super::handshake::{Phase, Session};
use super::input::Question;
use super::response::Exchange;
use super::schedule::Schedule;
use super::{Action, Challenge, Config, Error, ErrorKind, HttpRequest, Request, ServerInfo, Url};
use crate::Instant;
use crate::http::Method;
use crate::model::header_params::HeaderParams;

new_key_type! {
    /// Names a call or a listener, through all the HTTP requests that it takes.
    pub struct CallId;
    /// Names one HTTP request and its response.
    pub struct ExchangeId;
    /// Names a question from the server.
    pub struct QuestionId;
}

/// A client of one server, at the level of HTTP events.
///
/// After any input, drain [`poll_abort`](Self::poll_abort), [`poll_transmit`](Self::poll_transmit)
/// and [`poll_action`](Self::poll_action), and set a timer by [`poll_timeout`](Self::poll_timeout).
/// Any order of calls is safe, and an id that has had its day is ignored.
///
/// A request is sent again only if the server refused it unread: after a redirect, a challenge, an
/// ended session, or a complaint about its revision or headers.
pub struct Endpoint {
    pub(super) config: Config,
    pub(super) phase: Phase,
    pub(super) server: Option<ServerInfo>,
    pub(super) session: Session,
    /// Counts the handshakes, which tells an answer about an old session from one about this.
    pub(super) epoch: u32,
    /// Where a redirect led, from when a call succeeds there until one finds it gone.
    pub(super) moved_to: Option<Url>,
    /// The members of `_meta` that every stateless request carries.
    pub(super) meta: Vec<u8>,
    pub(super) credentials: Credentials,
    /// The tools that mirror arguments into headers.
    pub(super) mirrored: BTreeMap<String, HeaderParams>,
    /// The `tools/list` that is bringing `mirrored` up to date.
    pub(super) refresh: Option<CallId>,

    pub(super) calls: SlotMap<CallId, Call>,
    pub(super) listeners: Vec<CallId>,
    pub(super) exchanges: SlotMap<ExchangeId, Exchange>,
    pub(super) questions: SlotMap<QuestionId, Question>,
    pub(super) schedule: Schedule,
    pub(super) last_rpc_id: i64,

    pub(super) actions: VecDeque<Action>,
    pub(super) aborts: VecDeque<ExchangeId>,
    /// What `poll_transmit` lends out.
    pub(super) outgoing: HttpRequest,
}

#[derive(Default)]
pub(super) struct Credentials {
    /// The value of `Authorization`.
    pub(super) header: Option<String>,
    /// Counts the tokens, which tells the refusal of an old one from that of this one.
    pub(super) epoch: u32,
    /// The challenge that the host is working on.
    pub(super) pending: Option<Challenge>,
}

impl Endpoint {
    /// A client that has sent nothing yet. Fails if a header cannot be sent, or no call could run.
    pub fn new(config: Config) -> Result<Self, Error> {
        config.check()?;
        Ok(Self {
            outgoing: HttpRequest::new(Method::Post, config.url.clone()),
            config,
            phase: Phase::Idle,
            server: None,
            session: Session::default(),
            epoch: 0,
            moved_to: None,
            meta: Vec::new(),
            credentials: Credentials::default(),
            mirrored: BTreeMap::new(),
            refresh: None,
            calls: SlotMap::default(),
            listeners: Vec::new(),
            exchanges: SlotMap::default(),
            questions: SlotMap::default(),
            schedule: Schedule::default(),
            last_rpc_id: 0,
            actions: VecDeque::new(),
            aborts: VecDeque::new(),
        })
    }

    /// Starts the handshake, as the first call otherwise would. The call that this returns
    /// finishes when [`server`](Self::server) is known.
    pub fn connect(&mut self, now: Instant) -> CallId {
        self.admit(now, Purpose::Connect, Request::none())
    }

    /// Starts a call. Any failure, even an immediate one, comes as its [`Action::Finish`].
    pub fn call(&mut self, now: Instant, request: Request) -> CallId {
        self.admit(now, Purpose::User, request)
    }

    /// Gives up a call or a listener, and tells the server. It gets no further action, but those
    /// that have not been polled yet still come.
    pub fn cancel(&mut self, now: Instant, call: CallId) {
        if self.is_visible(call) {
            self.send_cancellation(now, call);
            self.remove(now, call);
            self.reconcile(now);
            self.continue_closing(now);
        }
    }

    /// Says that the application is behind with a call's notifications, or has caught up.
    ///
    /// While a call is paused the host should not read its response (see
    /// [`is_paused`](Self::is_paused)), and the server's silence is not held against it.
    pub fn set_paused(&mut self, now: Instant, call: CallId, paused: bool) {
        if let Some(call) = self.calls.get_mut(call) {
            (call.paused, call.heard) = (paused, now);
        }
    }

    /// Whether the response belongs to a call that is [paused](Self::set_paused).
    pub fn is_paused(&self, exchange: ExchangeId) -> bool {
        let call = self.exchanges.get(exchange).and_then(|open| open.call);
        if call.is_some() && call == self.session.stream {
            let mut running = self.exchanges.values().filter_map(|open| open.call);
            return running.any(|id| self.calls[id].paused && self.calls[id].uses_get_stream);
        }
        call.is_some_and(|call| self.calls[call].paused)
    }

    /// Sends this bearer token from now on, in place of any configured `Authorization`.
    pub fn set_token(&mut self, token: &str) -> Result<(), Error> {
        let header = format!("Bearer {}", token.trim());
        check_header("Authorization", header.as_bytes())?;
        self.credentials.header = Some(header);
        self.credentials.epoch = self.credentials.epoch.wrapping_add(1);
        Ok(())
    }

    /// Fails all calls, cancels them on the server and ends the session. [`Action::Closed`] follows
    /// within 10 s.
    pub fn close(&mut self, now: Instant) {
        if matches!(self.phase, Phase::Closing | Phase::Closed) {
            return;
        }
        self.phase = Phase::Closing;
        for id in self.select(|call| !matches!(call.purpose, Purpose::Cancel | Purpose::Delete(..)))
        {
            self.send_cancellation(now, id);
            if let Some(call) = self.remove(now, id).filter(Call::is_visible) {
                let outcome = Err(Error::new(ErrorKind::Closed, call.may_have_run()));
                self.actions.push_back(Action::Finish { call: id, outcome });
            }
        }
        self.continue_closing(now);
    }

    /// The next thing to tell the application.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// The next exchange whose response is no longer wanted. The host must break it off, which on
    /// HTTP/1.1 means closing its connection: that is how a stateless call is cancelled.
    pub fn poll_abort(&mut self) -> Option<ExchangeId> {
        self.aborts.pop_front()
    }

    /// What the server said about itself in the latest handshake that succeeded.
    pub fn server(&self) -> Option<&ServerInfo> {
        self.server.as_ref()
    }

    /// Whether [`close`](Self::close) has done its work.
    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub(super) fn warn(&mut self, warning: String) {
        self.actions.push_back(Action::Warning(warning));
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("url", &self.config.url)
            .field("phase", &self.phase)
            .field("calls", &self.calls.len())
            .finish_non_exhaustive()
    }
}
