//! What to do when a response breaks off.

use alloc::format;
use core::time::Duration;

use super::call::{Call, Purpose, State};
use super::config::is_header_value;
use super::{CallId, Endpoint, ErrorKind};
use crate::Instant;

const FIRST_DELAY: Duration = Duration::from_millis(50);
const MAX_DELAY: Duration = Duration::from_secs(30);
/// A stream that stayed open this long worked, even if it had nothing to say.
const HEALTHY_SPAN: Duration = Duration::from_secs(5);

impl Call {
    /// Where its stream can be resumed.
    pub(super) fn last_event_id(&self) -> Option<&str> {
        let id = self.events.as_ref()?.last_event_id();
        (self.in_session && !id.is_empty() && is_header_value(id.as_bytes())).then_some(id)
    }

    /// Whether a broken connection is a reason to make another.
    pub(super) fn is_persistent(&self) -> bool {
        match &self.purpose {
            Purpose::Stream => true,
            Purpose::Listen(listener) => listener.was_live(),
            _ => self.last_event_id().is_some(),
        }
    }
}

impl Endpoint {
    /// A stream ended, for whatever reason, before a response did.
    pub(super) fn on_stream_end(&mut self, now: Instant, id: CallId, lasted: Duration) {
        let call = &mut self.calls[id];
        // A server that sets `retry` closes connections on purpose.
        let is_polled = call
            .events
            .as_ref()
            .is_some_and(|events| events.retry().is_some());
        if lasted >= HEALTHY_SPAN || is_polled && call.in_session {
            call.retries.reconnects = 0;
        }
        let kind = ErrorKind::Disconnected("the stream ended before its result".into());
        self.on_interruption(now, id, kind);
    }

    pub(super) fn on_interruption(&mut self, now: Instant, id: CallId, kind: ErrorKind) {
        let call = &self.calls[id];
        if !call.is_persistent() {
            self.fail(now, id, kind);
        } else if call.in_session && call.epoch != self.epoch {
            self.fail(now, id, ErrorKind::SessionLost);
        } else {
            self.reconnect(now, id, kind);
        }
    }

    /// A stream holds something that cannot be read, so resuming would only meet it again.
    pub(super) fn on_unreadable(&mut self, now: Instant, id: CallId, kind: ErrorKind) {
        if self.session.stream != Some(id) {
            return self.fail(now, id, kind);
        }
        self.warn(format!("the GET stream starts afresh: {kind}"));
        self.detach(now, id, false);
        self.calls[id].events = None;
        self.reconnect(now, id, kind);
    }

    /// Tries again after a while, or gives up with `kind`.
    pub(super) fn reconnect(&mut self, now: Instant, id: CallId, kind: ErrorKind) {
        let call = &mut self.calls[id];
        let failures = call.retries.reconnects;
        call.retries.reconnects += 1;
        let is_exhausted = failures >= self.config.limits.max_reconnects;
        let mut delay = (FIRST_DELAY * (1 << failures.min(16))).min(MAX_DELAY);
        if let Some(events) = &mut call.events {
            delay = delay.max(events.retry().unwrap_or_default());
            events.reset();
        }
        call.state = State::Delayed(now + delay);
        match &mut call.purpose {
            Purpose::Stream => self.on_stream_down(now, id, is_exhausted.then_some(kind)),
            _ if is_exhausted => self.fail(now, id, kind),
            Purpose::Listen(listener) => {
                listener.interrupt();
                (call.events, call.live) = (None, false);
            }
            _ => {}
        }
        self.arm(id);
    }
}
