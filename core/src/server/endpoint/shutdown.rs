//! The orderly end of an endpoint.

use alloc::format;
use alloc::vec::Vec;

use super::Endpoint;
use super::calls::Running;
use crate::Instant;
use crate::jsonrpc::Error;
use crate::server::SessionEnd;

impl Endpoint {
    /// Starts a graceful shutdown. It is over when the endpoint [is empty](Self::is_empty).
    ///
    /// New work gets 503, streams of changes end, and idle connections close when they are next
    /// polled. Running calls have [`shutdown_timeout`](crate::server::Limits::shutdown_timeout) to
    /// finish. Those that wait for a client's answer fail at once, as it could no longer arrive,
    /// except on a replica, where it can by way of another. What cut streams still owe is
    /// [reported](crate::server::Action::ReportGap) as missed.
    pub fn shut_down(&mut self, now: Instant) {
        self.gate.close();
        self.shutdown_deadline
            .get_or_insert(now + self.gate.limits().shutdown_timeout);
        let error = Error::internal("the server shut down before the client answered");
        if !self.is_replica() {
            self.fail_calls(now, &error, |running| running.questions.is_some());
        }
        for key in self.streams.keys().collect::<Vec<_>>() {
            match self.streams[key].exchange {
                Some(_) => self.end_listening_stream(now, key),
                None => self.strand(now, key),
            }
        }
        self.continue_shutdown(now);
    }

    #[inline]
    pub(super) fn next_shutdown_step(&self) -> Option<Instant> {
        let deadline = self.shutdown_deadline?;
        match self.calls.is_empty() {
            true => (!self.sessions.is_empty()).then_some(Instant::ZERO),
            false => Some(deadline),
        }
    }

    pub(super) fn continue_shutdown(&mut self, now: Instant) {
        if self.next_shutdown_step().is_none_or(|step| step > now) {
            return;
        }
        let timeout = self.gate.limits().shutdown_timeout;
        let error = Error::internal(format!(
            "the server shut down, and the call did not finish within {timeout:?} (shutdown_timeout)"
        ));
        self.fail_calls(now, &error, |_| true);
        while let Some((&id, _)) = self.sessions.first_key_value() {
            self.end_session(now, id, SessionEnd::Shutdown);
        }
    }

    fn fail_calls(&mut self, now: Instant, error: &Error, which: impl Fn(&Running) -> bool) {
        let keys: Vec<_> = self
            .calls
            .iter()
            .filter(|(_, running)| which(running))
            .map(|(key, _)| key)
            .collect();
        keys.into_iter()
            .for_each(|key| self.cancel(now, key, Some(error)));
    }
}
