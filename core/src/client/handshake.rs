//! Finds out what the server speaks, and opens and ends sessions.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;

use super::call::{FAREWELL_TIMEOUT, Purpose, State};
use super::request::Kind;
use super::{Action, CallId, Endpoint, Error, ErrorKind, Request, ServerInfo};
use crate::http::ResponseHead;
use crate::model::{Adapt, DiscoverResult, InitializeResult, Revision};
use crate::{Instant, json, jsonrpc};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    /// The next call starts a handshake.
    Idle,
    Probing {
        is_retry: bool,
    },
    /// `may_probe`: the era is only remembered, so a refusal is a reason to check it.
    Initializing {
        may_probe: bool,
    },
    /// The GET stream and the log level are being set up.
    Opening,
    Ready,
    Closing,
    Closed,
}

/// All that lasts from one handshake to the next. The stateless era uses only the revision.
#[derive(Default)]
pub(super) struct Session {
    pub(super) revision: Option<Revision>,
    pub(super) id: Option<Vec<u8>>,
    pub(super) restoring_level: bool,
    /// It replaced a session that refused its upkeep, and has yet to accept that upkeep itself.
    pub(super) is_on_probation: bool,
    /// What became of the DELETE that was to end it.
    pub(super) delete_error: Option<Error>,

    /// The GET stream, unless the server has none.
    pub(super) stream: Option<CallId>,
    pub(super) stream_is_open: bool,
    /// Whether the first attempt at the stream is still undecided.
    pub(super) awaits_stream: bool,
    /// Whether the latest GET may yet be refused, even if it is taken to be open.
    pub(super) get_is_unanswered: bool,
    /// When a GET with no answer is taken to be open.
    pub(super) stream_due: Option<Instant>,

    /// The resources that the server has been asked to report on.
    pub(super) subscribed: BTreeSet<String>,
    /// The requests under way that change `subscribed`.
    pub(super) subscribing: usize,
    pub(super) needs_reconciling: bool,
}

impl Endpoint {
    pub(super) fn is_stateless(&self) -> bool {
        self.session.revision.is_some_and(Revision::is_stateless)
    }

    pub(super) fn begin_handshake(&mut self, now: Instant) {
        match self.config.revision.unwrap_or(Revision::LATEST) {
            revision if revision.is_stateless() => self.probe(now, revision, false),
            revision => self.initialize(now, revision, false),
        }
    }

    /// Starts a session in place of one that the server no longer has.
    pub(super) fn renew_session(&mut self, now: Instant) {
        let revision = self.session.revision;
        self.reset(now, |endpoint| {
            let revision = revision.unwrap_or(Revision::LATEST_WITH_SESSIONS);
            endpoint.initialize(now, revision, endpoint.config.revision.is_none());
        });
    }

    /// Doubts the era, and so probes again.
    pub(super) fn forget_server(&mut self, now: Instant) {
        self.reset(now, |endpoint| endpoint.begin_handshake(now));
    }

    pub(super) fn on_discovered(&mut self, now: Instant, outcome: Result<&str, Error>) {
        let (tried, pinned) = (self.session.revision, self.config.revision);
        let may_retry = self.phase == Phase::Probing { is_retry: false };
        let (supported, found) = match outcome {
            Ok(json) => match serde_json::from_str::<DiscoverResult>(json) {
                Ok(mut found) => (
                    mem::take(&mut found.supported_versions),
                    Some((found, json)),
                ),
                Err(cause) => {
                    let fault = format!("its answer to server/discover is malformed: {cause}");
                    return self.fall_back(now, ErrorKind::Protocol(fault));
                }
            },
            Err(error) => match supported_versions(error.kind()) {
                Some(supported) => (supported, None),
                None => return self.fall_back(now, error.kind().clone()),
            },
        };
        let common = supported.iter().filter_map(|name| Revision::parse(name));
        let best = common
            .filter(|known| pinned.is_none_or(|pin| pin == *known))
            .max();
        match (best, found) {
            (Some(revision), _) if !revision.is_stateless() => {
                self.initialize(now, revision, false)
            }
            (Some(revision), Some((found, json))) if best == tried => {
                let meta = json::member(json, "_meta").unwrap_or_default();
                let identity = json::member(meta, "io.modelcontextprotocol/serverInfo");
                self.server = Some(ServerInfo {
                    revision,
                    implementation: identity.and_then(|json| serde_json::from_str(json).ok()),
                    capabilities: found.capabilities,
                    instructions: found.instructions,
                });
                self.become_ready(now);
            }
            (Some(revision), _) if may_retry => self.probe(now, revision, true),
            _ => self.fail_handshake(now, self.no_common_revision(&supported)),
        }
    }

    pub(super) fn note_session_id(&mut self, now: Instant, call: CallId, head: &ResponseHead) {
        match head.headers.get("mcp-session-id") {
            None | Some([]) => {}
            Some(id) if id.iter().all(u8::is_ascii_graphic) => self.session.id = Some(id.into()),
            Some(_) => {
                let fault = "its session id has characters other than visible ASCII";
                self.fail(now, call, ErrorKind::Protocol(fault.into()));
            }
        }
    }

    pub(super) fn on_initialize_result(&mut self, now: Instant, outcome: Result<&str, Error>) {
        let json = match outcome {
            Ok(json) => json,
            Err(error) => {
                self.session.id = None;
                let may_probe = self.phase == Phase::Initializing { may_probe: true };
                return match may_probe && suggests_other_era(error.kind()) {
                    true => self.begin_handshake(now),
                    false => self.fail_handshake(now, error.kind().clone()),
                };
            }
        };
        let result: InitializeResult = match serde_json::from_str(json) {
            Ok(result) => result,
            Err(cause) => {
                let fault = format!("its answer to initialize is malformed: {cause}");
                return self.fail_handshake(now, ErrorKind::Protocol(fault));
            }
        };
        let pinned = self.config.revision;
        let usable =
            |known: &Revision| !known.is_stateless() && pinned.is_none_or(|pin| pin == *known);
        let Some(revision) = Revision::parse(&result.protocol_version).filter(usable) else {
            return self.fail_handshake(now, self.no_common_revision(&[result.protocol_version]));
        };
        self.session.revision = Some(revision);
        self.server = Some(ServerInfo {
            revision,
            implementation: Some(result.server_info),
            capabilities: result.capabilities,
            instructions: result.instructions,
        });
        let notice = Request::bare("notifications/initialized", Kind::Notification);
        self.spawn(now, Purpose::Initialized, notice);
    }

    pub(super) fn on_initialized(&mut self, now: Instant, outcome: Result<(), Error>) {
        if let Err(error) = outcome {
            return self.fail_handshake(now, error.kind().clone());
        }
        self.phase = Phase::Opening;
        let logs = self
            .server
            .as_ref()
            .is_some_and(|server| server.capabilities.logging.is_some());
        if let Some(level) = self.config.log_level.filter(|_| logs) {
            self.session.restoring_level = true;
            self.spawn(now, Purpose::RestoreLevel, Request::set_log_level(level));
        }
        // Calls wait for it, because some servers put a call's questions there or drop them.
        self.session.awaits_stream = self.config.get_stream;
        self.open_stream(now);
        self.check_open(now);
    }

    pub(super) fn check_open(&mut self, now: Instant) {
        let session = &self.session;
        if self.phase == Phase::Opening && !session.restoring_level && !session.awaits_stream {
            self.become_ready(now);
        }
    }

    /// Cancellations go first, as they would find no session after the DELETE.
    pub(super) fn continue_closing(&mut self, now: Instant) {
        if self.phase == Phase::Closing && self.calls.is_empty() && !self.delete_session(now) {
            self.phase = Phase::Closed;
            let error = mem::take(&mut self.session).delete_error;
            self.abort_lingering();
            self.actions
                .push_back(Action::Closed(error.map_or(Ok(()), Err)));
        }
    }

    /// 405 is how a server says that it lets its sessions expire.
    pub(super) fn on_deleted(&mut self, error: Option<Error>) {
        let is_fault = |it: &Error| !matches!(it.kind(), ErrorKind::Status { status: 405, .. });
        if self.phase == Phase::Closing {
            self.session.delete_error = error.filter(is_fault);
        }
    }

    fn probe(&mut self, now: Instant, revision: Revision, is_retry: bool) {
        self.phase = Phase::Probing { is_retry };
        self.session.revision = Some(revision);
        self.write_meta();
        self.spawn(
            now,
            Purpose::Discover,
            Request::bare("server/discover", Kind::Call),
        );
    }

    fn fall_back(&mut self, now: Instant, kind: ErrorKind) {
        match self.config.revision {
            _ if !suggests_other_era(&kind) => self.fail_handshake(now, kind),
            None => self.initialize(now, Revision::LATEST_WITH_SESSIONS, false),
            Some(pin) => {
                let fault = format!("the server does not seem to speak {pin}: {kind}");
                self.fail_handshake(now, ErrorKind::Unsupported(fault));
            }
        }
    }

    fn initialize(&mut self, now: Instant, revision: Revision, may_probe: bool) {
        self.phase = Phase::Initializing { may_probe };
        self.session.revision = None;
        let (mut info, mut capabilities) =
            (self.config.info.clone(), self.config.capabilities.clone());
        info.adapt(revision);
        capabilities.adapt(revision);
        let request = Request::bare("initialize", Kind::Call)
            .with("protocolVersion", &revision)
            .with("capabilities", &capabilities)
            .with("clientInfo", &info);
        self.spawn(now, Purpose::Initialize, request);
    }

    fn become_ready(&mut self, now: Instant) {
        self.phase = Phase::Ready;
        self.session.needs_reconciling = true;
        for id in self.take_waiting() {
            self.enqueue(now, id);
        }
        self.reconcile(now);
    }

    /// None of the waiting calls has been sent. The next one tries the handshake again.
    fn fail_handshake(&mut self, now: Instant, kind: ErrorKind) {
        self.delete_session(now);
        self.session = Session::default();
        self.moved_to = None;
        self.phase = Phase::Idle;
        for id in self.take_waiting() {
            match self.calls.get(id) {
                Some(call) if call.is_persistent() => self.reconnect(now, id, kind.clone()),
                _ => self.fail(now, id, kind.clone()),
            }
        }
    }

    fn delete_session(&mut self, now: Instant) -> bool {
        let Some(id) = self.session.id.take() else {
            return false;
        };
        let request = Request::none().with_timeout(FAREWELL_TIMEOUT);
        self.spawn(now, Purpose::Delete(id, self.session.revision), request);
        true
    }

    /// Drops all that belongs to the last handshake, and has `restart` begin the next. Calls whose
    /// responses are still coming go on.
    fn reset(&mut self, now: Instant, restart: impl FnOnce(&mut Self)) {
        self.epoch = self.epoch.wrapping_add(1);
        self.session = Session::default();
        for id in
            self.select(|call| !call.is_visible() && !matches!(call.purpose, Purpose::Delete(..)))
        {
            if let Some(Purpose::Reply(asker)) = self.remove(now, id).map(|call| call.purpose)
                && self.is_visible(asker)
            {
                self.fail(now, asker, ErrorKind::SessionLost);
            }
        }
        restart(self);
        self.on_tools_refreshed(now);
        for id in self.select(|call| call.in_session && call.is_visible()) {
            let call = &self.calls[id];
            let is_resuming = call.events.is_some() && !matches!(call.state, State::Sent(_));
            if is_resuming || !call.questions.is_empty() {
                self.fail(now, id, ErrorKind::SessionLost);
            }
        }
        self.detach_listeners(now);
    }

    fn no_common_revision(&self, theirs: &[String]) -> ErrorKind {
        let ours = self
            .config
            .revision
            .as_ref()
            .map_or(Revision::ALL, core::slice::from_ref);
        let ours: Vec<_> = ours.iter().map(|revision| revision.as_str()).collect();
        ErrorKind::Unsupported(format!(
            "no revision in common: the server offers {theirs:?}, and this client speaks {ours:?}"
        ))
    }
}

/// The revisions that a refusal of ours names instead.
fn supported_versions(kind: &ErrorKind) -> Option<Vec<String>> {
    let ErrorKind::Rpc(error) = kind else {
        return None;
    };
    let data = error
        .data
        .as_ref()
        .filter(|_| error.code == jsonrpc::Error::UNSUPPORTED_VERSION)?;
    serde_json::from_value(data.get("supported")?.clone()).ok()
}

/// Whether a server of the other era would fail a handshake like this, as opposed to one that is
/// down, busy or guarded.
fn suggests_other_era(kind: &ErrorKind) -> bool {
    match kind {
        ErrorKind::Status { status, .. } => {
            matches!(status, 400..=501) && !matches!(status, 401 | 403 | 407 | 408 | 429)
        }
        ErrorKind::Rpc(error) => error.code != jsonrpc::Error::MISSING_CAPABILITY,
        ErrorKind::Protocol(_) => true,
        _ => false,
    }
}
