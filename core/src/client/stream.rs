//! A session's GET stream.

use alloc::format;
use core::time::Duration;

use super::call::Purpose;
use super::listen::Listener;
use super::{CallId, Endpoint, Error, ErrorKind, Request};
use crate::Instant;

/// Some servers and proxies hold back the head of a stream until its first event.
const HEAD_GRACE: Duration = Duration::from_millis(250);

impl Endpoint {
    pub(super) fn open_stream(&mut self, now: Instant) {
        if self.config.get_stream {
            self.session.stream = Some(self.spawn(now, Purpose::Stream, Request::none()));
        }
    }

    pub(super) fn on_stream_sent(&mut self, now: Instant) {
        self.session.get_is_unanswered = true;
        self.session.stream_due = Some(now + HEAD_GRACE);
    }

    /// A stream that was taken to be open may in truth have been slow to connect.
    pub(super) fn on_stream_head(&mut self, now: Instant, stream: CallId) {
        self.session.get_is_unanswered = false;
        if self.session.stream_is_open && self.calls[stream].last_event_id().is_none() {
            for id in self.attached() {
                self.listener(id).into_iter().for_each(Listener::interrupt);
            }
        }
        self.on_stream_open(now);
    }

    pub(super) fn on_stream_open(&mut self, now: Instant) {
        self.settle_stream(now, true);
    }

    /// The stream will be tried again. With `exhausted`, listeners have waited long enough for it.
    pub(super) fn on_stream_down(
        &mut self,
        now: Instant,
        stream: CallId,
        exhausted: Option<ErrorKind>,
    ) {
        let has_gap = self.calls[stream].last_event_id().is_none();
        self.session.stream_is_open = false;
        for id in self.attached() {
            match (&exhausted, self.listener(id)) {
                (Some(kind), _) => self.fail(now, id, kind.clone()),
                (None, Some(listener)) if has_gap => listener.interrupt(),
                _ => {}
            }
        }
        self.settle_stream(now, false);
    }

    /// The server has no GET stream for this client.
    pub(super) fn on_stream_refused(&mut self, now: Instant, error: Option<Error>) {
        (self.session.stream, self.session.get_is_unanswered) = (None, false);
        let kind = match error.as_ref().map(Error::kind) {
            None
            | Some(ErrorKind::Status {
                status: 404 | 405, ..
            }) => ErrorKind::Unsupported("the server has no stream to report changes on".into()),
            Some(kind) => {
                self.warn(format!("the GET stream was refused: {kind}"));
                kind.clone()
            }
        };
        for id in self.attached() {
            self.fail(now, id, kind.clone());
        }
        self.settle_stream(now, false);
    }

    fn settle_stream(&mut self, now: Instant, is_open: bool) {
        let session = &mut self.session;
        (session.stream_is_open, session.stream_due) = (is_open, None);
        (session.awaits_stream, session.needs_reconciling) = (false, true);
        self.check_open(now);
        self.reconcile(now);
    }
}
