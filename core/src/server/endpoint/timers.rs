//! Everything that happens because time has passed.

use super::Endpoint;
use crate::Instant;
use crate::server::SessionEnd;
use crate::server::ids::{CallKey, ExchangeKey};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    /// An exchange may have been silent for too long.
    Silence(ExchangeKey),
    /// A call's questions have gone unanswered.
    Questions(CallKey),
    /// A replica has waits to count down, or copies to check.
    Tick,
    /// An exchange that another replica relays has something to send.
    Loan(ExchangeKey),
}

impl Endpoint {
    /// When [`handle_timeout`](Self::handle_timeout) is next due. Any other call may change this.
    #[inline]
    pub fn poll_timeout(&self) -> Option<Instant> {
        let limits = self.gate.limits();
        let mut due = sooner(self.ledger.retention.deadline(), self.next_shutdown_step());
        due = sooner(due, self.timers.first().map(|(deadline, _)| *deadline));
        due = sooner(
            due,
            self.idle_since()
                .map(|since| since + limits.session_timeout),
        );
        sooner(
            due,
            self.cut_streams
                .first()
                .map(|(cut_at, _)| *cut_at + limits.replay_timeout),
        )
    }

    /// Does all that is due at `now`. It is cheap when nothing is, so a frame loop may just call it.
    pub fn handle_timeout(&mut self, now: Instant) {
        while let Some(&(deadline, timer)) = self.timers.first()
            && deadline <= now
        {
            self.timers.pop_first();
            match timer {
                Timer::Silence(exchange) => self.handle_silence(now, exchange),
                Timer::Questions(call) => self.handle_question_timeout(now, call),
                Timer::Tick => self.tick(now),
                Timer::Loan(exchange) => self.feed_loan(now, exchange),
            }
        }
        while self.end_idle_session(
            now,
            self.gate.limits().session_timeout,
            SessionEnd::TimedOut,
        ) {}
        self.expire_cut_streams(now);
        self.evict_sent(now, None);
        self.continue_shutdown(now);
    }
}

#[inline]
fn sooner(one: Option<Instant>, other: Option<Instant>) -> Option<Instant> {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.min(other)),
        _ => one.or(other),
    }
}
