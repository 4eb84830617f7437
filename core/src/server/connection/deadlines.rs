//! How long a connection may stay in each state.

use alloc::format;
use core::mem;
use core::time::Duration;

use super::{Backend, Connection, State};
use crate::Instant;
use crate::server::Incoming;
use crate::server::response::Refusal;

/// How long a lingering connection waits for more of what it drops.
const LINGER: Duration = Duration::from_secs(2);

/// When to write to a client whose input has ended, in milliseconds after that end.
///
/// A peer that has closed answers the first write with a reset, and the first write after that
/// fails. The steps span the round trips of everything from loopback to a satellite.
const PROBES: [u64; 8] = [0, 1, 4, 16, 64, 256, 1024, 4096];

impl Connection {
    /// When [`poll_output`](Self::poll_output) is next due even if nothing else happens.
    #[inline]
    pub fn poll_timeout(&self) -> Option<Instant> {
        let limits = self.gate.limits();
        if !self.output.is_empty() {
            return Some(self.output.progressed_at() + limits.write_timeout);
        }
        match self.state {
            State::Unused | State::Head => Some(self.since + limits.head_timeout),
            State::Idle => Some(self.since + limits.idle_timeout),
            State::Verifying(_) => Some(self.since + limits.verify_timeout),
            State::Body(_) => Some(self.since + limits.body_timeout),
            State::Answering { probes, .. } if self.has_input_ended => PROBES
                .get(usize::from(probes))
                .map(|delay| self.since + Duration::from_millis(*delay)),
            State::Lingering { until } => Some(until.min(self.since + LINGER)),
            State::Answering { .. } | State::Finishing | State::Closed => None,
        }
    }

    #[inline]
    pub(super) fn handle_deadlines(&mut self, now: Instant, backend: &mut impl Backend) {
        if self.poll_timeout().is_some_and(|deadline| deadline <= now) {
            self.time_out(now, backend);
        }
    }

    fn time_out(&mut self, now: Instant, backend: &mut impl Backend) {
        match &mut self.state {
            _ if !self.output.is_empty() => self.close(now, backend),
            State::Answering { probes, .. } => {
                *probes += 1;
                self.output.write_probe(now);
            }
            State::Head => {
                let limit = self.gate.limits().head_timeout;
                self.refuse_and_close(
                    now,
                    Refusal::new(
                        408,
                        format!("the head did not arrive within {limit:?} (head_timeout)"),
                    ),
                );
            }
            _ => match mem::replace(&mut self.state, State::Closed) {
                State::Verifying(paused) => self.give_up_on_verdict(now, *paused),
                State::Body(body) => self.fail_body(now, *body, Incoming::time_out),
                _ => self.close(now, backend),
            },
        }
    }
}
