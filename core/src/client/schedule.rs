//! When each call goes out, and when it has waited long enough.

use alloc::collections::{BTreeSet, VecDeque};
use core::mem;
use core::time::Duration;

use super::call::{Call, Purpose, State};
use super::handshake::Phase;
use super::request::Kind;
use super::{CallId, Endpoint, ErrorKind, ExchangeId};
use crate::Instant;

/// How long a response that has said all that matters may take to end, and so spare its connection.
const LINGER: Duration = Duration::from_secs(1);
/// The endpoint's own requests that may be on the wire at once.
const MAX_CONTROL: usize = 32;

/// Each lane has its own limit, so that calls never crowd out the answers that they wait for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lane {
    Control,
    Listeners,
    Calls,
}

#[derive(Default)]
pub(super) struct Schedule {
    /// By lane. They may hold calls that have gone or moved on.
    queues: [VecDeque<CallId>; 3],
    pub(super) in_flight: [usize; 3],
    pub(super) user_calls: usize,
    pub(super) replies: usize,
    /// No call is due before its entry, which is moved only when it comes up.
    pub(super) timers: BTreeSet<(Instant, CallId)>,
    lingering: VecDeque<(Instant, ExchangeId)>,
    /// When the host last stopped holding up all calls.
    pub(super) excused_until: Instant,
}

impl Call {
    pub(super) fn lane(&self) -> Lane {
        match self.purpose {
            Purpose::User | Purpose::Connect => Lane::Calls,
            Purpose::Listen(_) => Lane::Listeners,
            _ => Lane::Control,
        }
    }
}

impl Endpoint {
    /// When [`handle_timeout`](Self::handle_timeout) is next due.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let call = self.schedule.timers.first().map(|&(at, _)| at);
        let linger = self.schedule.lingering.front().map(|&(at, _)| at);
        let due = [call, linger, self.session.stream_due];
        due.into_iter().flatten().min()
    }

    /// Does all that is due by `now`.
    pub fn handle_timeout(&mut self, now: Instant) {
        while let Some((_, exchange)) = self.schedule.lingering.pop_front_if(|(at, _)| *at <= now) {
            self.abort(exchange);
        }
        if self.session.stream_due.is_some_and(|at| at <= now) {
            self.on_stream_open(now);
        }
        while let Some(&(_, id)) = self.schedule.timers.first().filter(|(at, _)| *at <= now) {
            self.schedule.timers.pop_first();
            if self.waits_for_host(&self.calls[id]) {
                self.calls[id].heard = now;
            }
            match (self.expiry(&self.calls[id]), &self.calls[id].state) {
                ((at, setting, after), _) if at <= now => {
                    self.fail(now, id, ErrorKind::Timeout { setting, after });
                }
                (_, &State::Delayed(at)) if at <= now => self.enqueue(now, id),
                _ => {}
            }
            self.arm(id);
        }
    }

    /// Sets a call's timer. Needed whenever it may have become due sooner.
    pub(super) fn arm(&mut self, id: CallId) {
        let Some(call) = self.calls.get(id) else {
            return;
        };
        let due = match (self.expiry(call).0, &call.state) {
            (expiry, &State::Delayed(at)) => expiry.min(at),
            (expiry, _) => expiry,
        };
        let old = mem::replace(&mut self.calls[id].timer, due);
        self.schedule.timers.remove(&(old, id));
        if due != Instant::ZERO + Duration::MAX {
            self.schedule.timers.insert((due, id));
        }
    }

    /// Lines a call up for its next HTTP request, if it needs one.
    pub(super) fn enqueue(&mut self, now: Instant, id: CallId) {
        let Some(call) = self.calls.get_mut(id) else {
            return;
        };
        call.state = State::Queued;
        let (lane, resumes) = (call.lane(), call.events.is_some());
        if lane != Lane::Control && self.phase == Phase::Ready && self.settle_locally(now, id) {
            return;
        }
        let queue = &mut self.schedule.queues[lane as usize];
        if queue.len() > 2 * self.calls.len() + 64 {
            queue.retain(|id| self.calls.contains_key(*id));
        }
        match resumes {
            true => queue.push_front(id),
            false => queue.push_back(id),
        }
        if lane != Lane::Control && self.phase == Phase::Idle {
            self.begin_handshake(now);
        }
    }

    /// Takes out the application's calls that wait for the handshake, in their order.
    pub(super) fn take_waiting(&mut self) -> VecDeque<CallId> {
        let [_, listeners, calls] = &mut self.schedule.queues;
        let mut waiting = mem::take(listeners);
        waiting.append(calls);
        waiting.retain(|&id| {
            self.calls
                .get(id)
                .is_some_and(|call| call.state == State::Queued)
        });
        waiting
    }

    /// The next call that may go out now.
    pub(super) fn dequeue(&mut self) -> Option<CallId> {
        let open_lanes = if self.phase == Phase::Ready { 3 } else { 1 };
        let limits = [
            MAX_CONTROL,
            usize::MAX,
            self.config.limits.max_concurrent_calls,
        ];
        let Schedule {
            queues, in_flight, ..
        } = &mut self.schedule;
        let is_queued = |id: &CallId| {
            self.calls
                .get(*id)
                .is_some_and(|call| call.state == State::Queued)
        };
        (0..open_lanes)
            .filter(|&lane| in_flight[lane] < limits[lane])
            .find_map(|lane| core::iter::from_fn(|| queues[lane].pop_front()).find(is_queued))
    }

    /// Parts a call from its exchange, which may `linger` to its end or is broken off.
    pub(super) fn detach(&mut self, now: Instant, id: CallId, linger: bool) {
        let Some(call) = self.calls.get_mut(id) else {
            return;
        };
        let State::Sent(exchange) = call.state else {
            return;
        };
        call.state = State::Queued;
        self.schedule.in_flight[call.lane() as usize] -= 1;
        match self.exchanges.get_mut(exchange) {
            Some(open) if linger => open.call = None,
            _ => return self.abort(exchange),
        }
        self.schedule.lingering.push_back((now + LINGER, exchange));
        if self.schedule.lingering.len() > self.config.limits.max_concurrent_calls
            && let Some((_, oldest)) = self.schedule.lingering.pop_front()
        {
            self.abort(oldest);
        }
    }

    /// Drops the timers of responses that have ended by themselves.
    pub(super) fn trim_lingering(&mut self) {
        let ended =
            |(_, exchange): &mut (Instant, ExchangeId)| !self.exchanges.contains_key(*exchange);
        while self.schedule.lingering.pop_front_if(ended).is_some() {}
    }

    pub(super) fn abort_lingering(&mut self) {
        while let Some((_, exchange)) = self.schedule.lingering.pop_front() {
            self.abort(exchange);
        }
    }

    fn abort(&mut self, exchange: ExchangeId) {
        if self.exchanges.remove(exchange).is_some() {
            self.aborts.push_back(exchange);
        }
    }

    /// Deals with a call that needs no request of its own in this era, and says whether it was one.
    fn settle_locally(&mut self, now: Instant, id: CallId) -> bool {
        let stateless = self.is_stateless();
        let call = &self.calls[id];
        let is_done = match (&call.purpose, call.request.kind) {
            (Purpose::Connect, _) => true,
            (Purpose::Listen(_), _) if !stateless => {
                self.attach_listener(now, id);
                return true;
            }
            (_, Kind::SetLogLevel(level)) => {
                self.config.log_level = Some(level);
                self.write_meta();
                stateless
            }
            (_, Kind::RootsChanged) => stateless,
            _ => false,
        };
        if is_done {
            self.finish(now, id, Ok("{}"));
        }
        is_done
    }

    /// Some servers put a call's question on the GET stream, so one there excuses every call.
    fn waits_for_host(&self, call: &Call) -> bool {
        let stream = self.session.stream.and_then(|id| self.calls.get(id));
        let awaits_turn = call.state == State::Queued && call.lane() == Lane::Calls;
        call.paused
            || awaits_turn && self.phase == Phase::Ready
            || !call.questions.is_empty()
            || self.credentials.pending.is_some()
            || stream.is_some_and(|stream| !stream.questions.is_empty())
    }

    /// When a call times out, and by which setting.
    fn expiry(&self, call: &Call) -> (Instant, &'static str, Duration) {
        let limits = &self.config.limits;
        let quiet_since = call.heard.max(self.schedule.excused_until);
        // Never zero, so that excusing a call always moves its timer.
        let patience = limits.call_timeout.max(Duration::from_micros(1));
        let silence = (quiet_since + patience, "call_timeout", limits.call_timeout);
        let total = |setting, limit| (call.started + limit, setting, limit);
        match (&call.purpose, call.request.timeout) {
            (Purpose::Stream, _) => total("", Duration::MAX),
            (Purpose::Listen(listener), _) => match (listener.is_live(), listener.was_live()) {
                (false, false) => silence,
                (false, true) if matches!(call.state, State::Sent(_)) => silence,
                _ => total("", Duration::MAX),
            },
            (_, Some(timeout)) => total("the call's own timeout", timeout),
            (_, None) => silence.min(total("max_call_duration", limits.max_call_duration)),
        }
    }
}
