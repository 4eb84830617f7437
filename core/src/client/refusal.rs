//! What to do when the server refuses a request.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::call::Purpose;
use super::{CallId, Challenge, Endpoint, Error, ErrorKind, Url};
use crate::Instant;
use crate::http::ResponseHead;
use crate::jsonrpc::{self, Message};

const MAX_REDIRECTS: u8 = 5;

/// A response whose status is 300 or more.
pub(super) struct Refusal {
    head: ResponseHead,
    /// The JSON-RPC error in its body.
    error: Option<jsonrpc::Error>,
    /// Whether that error has the request's id, and so comes from a server that read the request.
    has_id: bool,
    /// Whether the body broke off, and may have held such an error.
    pub(super) is_cut: bool,
    message: String,
    token_epoch: u32,
}

impl Refusal {
    pub(super) fn new(head: ResponseHead, body: &[u8], rpc_id: i64, token_epoch: u32) -> Self {
        let text = String::from_utf8_lossy(body);
        let (error, has_id) = match Message::parse(&text) {
            Ok(Message::Response { id, outcome }) => {
                (outcome.err(), id.and_then(|id| id.as_i64()) == Some(rpc_id))
            }
            _ => (None, false),
        };
        let message = error.as_ref().map_or(text.trim(), |error| &error.message);
        Self {
            message: format!("{message:.500}"),
            has_id: has_id && error.is_some(),
            is_cut: false,
            head,
            error,
            token_epoch,
        }
    }

    /// The code of an error about the request's form, which comes before any handler.
    fn form_error(&self) -> Option<i64> {
        use jsonrpc::Error as E;
        let code = self.error.as_ref()?.code;
        let is_early = match self.head.status {
            400 => [E::PARSE_ERROR, E::HEADER_MISMATCH, E::UNSUPPORTED_VERSION].contains(&code),
            404 => code == E::METHOD_NOT_FOUND,
            _ => false,
        };
        is_early.then_some(code)
    }

    fn may_have_run(&self) -> bool {
        match self.head.status {
            302 | 303 | 499.. => true,
            400 | 404 => (self.has_id || self.is_cut) && self.form_error().is_none(),
            _ => false,
        }
    }

    fn speaks_of_session(&self) -> bool {
        self.message.to_lowercase().contains("session")
    }

    fn challenge(&self) -> Option<Challenge> {
        let fields = self.head.headers.get_all("www-authenticate");
        let fields: Vec<_> = fields.map(String::from_utf8_lossy).collect();
        let status = self.head.status;
        (status == 401 || status == 403 && !fields.is_empty()).then(|| Challenge {
            status,
            www_authenticate: fields.join(", "),
        })
    }

    fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.head.headers.get(name)?).ok()
    }

    fn into_kind(self) -> ErrorKind {
        let status = self.head.status;
        let is_rpc =
            self.has_id && matches!(status, 400 | 404 | 500) || self.form_error().is_some();
        let retry_after = self
            .header("retry-after")
            .and_then(|text| text.parse().ok());
        let location = self.header("location").filter(|_| status < 400);
        // The query is likely to be ours, which may hold a key.
        let location = location.and_then(|to| to.split('?').next());
        let location = location.map(|to| format!("a redirect to {to:.500} was not followed"));
        match (self.challenge(), self.error) {
            (Some(challenge), _) => ErrorKind::Unauthorized {
                challenge,
                reason: self.message,
            },
            (_, Some(error)) if is_rpc => ErrorKind::Rpc(error),
            _ => ErrorKind::Status {
                status,
                message: location.unwrap_or(self.message),
                retry_after: retry_after.map(Duration::from_secs),
            },
        }
    }
}

impl Endpoint {
    pub(super) fn on_refusal(&mut self, now: Instant, id: CallId, refusal: Refusal) {
        let call = &mut self.calls[id];
        let resumes = call.events.is_some();
        call.live &= resumes || refusal.may_have_run();
        let is_misplaced = matches!(refusal.head.status, 404 | 405 | 410) && !refusal.has_id;
        if is_misplaced && call.expects_response() {
            self.moved_to = None;
        }
        let mended = self.follow_redirect(now, id, &refusal)
            || (refusal.challenge())
                .is_some_and(|it| self.meet_challenge(now, id, it, refusal.token_epoch))
            || match self.calls[id].in_session {
                true => self.mend_session(now, id, &refusal),
                false => self.mend_stateless(now, id, &refusal),
            };
        let Some(call) = self.calls.get(id).filter(|_| !mended) else {
            return;
        };
        // 409: the server has yet to notice that the stream's last connection is gone.
        let may_pass = matches!(refusal.head.status, 408 | 409 | 429 | 500 | 502..);
        let kind = refusal.into_kind();
        match call.purpose {
            _ if may_pass && call.is_persistent() => self.on_interruption(now, id, kind),
            Purpose::Stream if call.last_event_id().is_some() => self.on_unreadable(now, id, kind),
            Purpose::User if resumes => {
                let cause = format!("the stream could not be resumed: {kind}");
                self.fail(now, id, ErrorKind::Disconnected(cause));
            }
            _ => {
                let error = Error::new(kind, call.may_have_run());
                self.finish(now, id, Err(error));
            }
        }
    }

    /// Only within the origin, so that no credential, session id or argument leaves it.
    fn follow_redirect(&mut self, now: Instant, id: CallId, refusal: &Refusal) -> bool {
        let call = &mut self.calls[id];
        if !matches!(refusal.head.status, 301 | 307 | 308)
            || call.retries.redirects == MAX_REDIRECTS
        {
            return false;
        }
        let from = call.url.as_deref().or(self.moved_to.as_ref());
        let from = from.unwrap_or(&self.config.url);
        let to = refusal.header("location").and_then(|to| from.join(to).ok());
        let Some(to) = to.filter(|to: &Url| to.has_origin_of(from)) else {
            return false;
        };
        call.url = Some(Box::new(to));
        call.retries.redirects += 1;
        self.resend(now, id);
        true
    }

    /// An event id means nothing to the next session.
    pub(super) fn resend(&mut self, now: Instant, id: CallId) {
        let call = &self.calls[id];
        match call.events.is_some() && call.epoch != self.epoch {
            true => self.fail(now, id, ErrorKind::SessionLost),
            false => self.enqueue(now, id),
        }
    }

    fn mend_session(&mut self, now: Instant, id: CallId, refusal: &Refusal) -> bool {
        let call = &mut self.calls[id];
        let is_current = call.epoch == self.epoch;
        let is_gone = match refusal.head.status {
            404 => true,
            // Servers built on the SDKs' examples say 400 where 404 is due.
            400 => call.events.is_none() && refusal.speaks_of_session(),
            _ => false,
        };
        if !is_gone || is_current && self.session.id.is_none() {
            return false;
        }
        match call.purpose {
            Purpose::User => {
                // Some servers give a handler's own "not found" this status.
                let was_unread = !refusal.may_have_run() || refusal.speaks_of_session();
                let is_repeatable =
                    refusal.head.status == 404 && call.events.is_none() && was_unread;
                let retries = is_repeatable && !mem::replace(&mut call.retries.renewed, true);
                call.live &= !is_repeatable;
                if retries {
                    // A cursor is worth nothing outside its session.
                    call.rounds = 0;
                    call.round_members.clear();
                    call.gathered.clear();
                }
                let resumes = call.events.is_some();
                if is_current {
                    self.renew_session(now);
                }
                if retries {
                    self.enqueue(now, id);
                } else if resumes {
                    self.fail(now, id, ErrorKind::SessionLost);
                }
                retries || resumes
            }
            // Once, because some servers say 404 to every GET.
            Purpose::Stream | Purpose::Subscribe(_) | Purpose::RestoreLevel
                if refusal.head.status == 404 && !self.session.is_on_probation =>
            {
                self.renew_session(now);
                self.session.is_on_probation = true;
                true
            }
            Purpose::Reply(asker) if refusal.head.status == 404 => {
                self.renew_session(now);
                self.fail(now, asker, ErrorKind::SessionLost);
                true
            }
            _ => false,
        }
    }

    fn mend_stateless(&mut self, now: Instant, id: CallId, refusal: &Refusal) -> bool {
        let call = &mut self.calls[id];
        if !call.is_visible() {
            return false;
        }
        let is_current = call.epoch == self.epoch;
        match refusal.form_error() {
            Some(jsonrpc::Error::HEADER_MISMATCH) if call.request.method == "tools/call" => {
                if mem::replace(&mut call.retries.refreshed, true) {
                    return false;
                }
                self.await_tools(now, id);
                true
            }
            Some(jsonrpc::Error::UNSUPPORTED_VERSION) if call.rounds == 0 => {
                if mem::replace(&mut call.retries.renewed, true) {
                    return false;
                }
                if is_current {
                    self.forget_server(now);
                }
                self.enqueue(now, id);
                true
            }
            // This is how a session-era server would answer, so the next call asks again.
            None if is_current && refusal.head.status == 400 && !refusal.may_have_run() => {
                self.forget_server(now);
                false
            }
            _ => false,
        }
    }
}
