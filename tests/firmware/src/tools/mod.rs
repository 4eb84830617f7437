//! The typed tools, and the calls that take more than one turn.

mod arguments;
#[cfg_attr(feature = "router", path = "routed.rs")]
#[cfg_attr(not(feature = "router"), path = "lean.rs")]
mod dispatcher;

use alloc::vec::Vec;
use core::time::Duration;

use mcp_sansio::Instant;
use mcp_sansio::model::Progress;
use mcp_sansio::server::{Action, Call, Endpoint, SendError};

use self::arguments::{Echo, Memory, Stream};
use self::dispatcher::Dispatcher;
use crate::board;

pub struct Tools {
    dispatcher: Dispatcher,
    /// No more than `max_calls`.
    counters: Vec<Counter>,
}

enum Command {
    Echo(Echo),
    Memory(Memory),
    Stream(Stream),
}

/// A running call of `stream`.
struct Counter {
    call: Call,
    stream: Stream,
    sent: u64,
    due: Instant,
}

impl Tools {
    pub fn new(endpoint: &mut Endpoint) -> Self {
        Self {
            dispatcher: Dispatcher::new(endpoint),
            counters: Vec::new(),
        }
    }

    /// Starts new calls and moves running ones on. Says whether there was anything to do.
    pub fn turn(&mut self, now: Instant, endpoint: &mut Endpoint) -> bool {
        let mut has_worked = false;
        self.counters
            .retain(|counter| endpoint.is_running(counter.call.id()));
        while let Some(action) = endpoint.poll_action() {
            has_worked = true;
            if let Action::Dispatch(call) = action {
                self.start(now, endpoint, call);
            }
        }
        for counter in &mut self.counters {
            has_worked |= counter.advance(now, endpoint, &self.dispatcher);
        }
        has_worked
    }

    fn start(&mut self, now: Instant, endpoint: &mut Endpoint, call: Call) {
        let reply = match self.dispatcher.dispatch(&call) {
            Ok(Command::Echo(Echo { text })) => self.dispatcher.reply(&call, text),
            Ok(Command::Memory(Memory {})) => {
                let report = serde_json::to_string(&board::Memory::measure());
                self.dispatcher
                    .reply(&call, report.expect("numbers are JSON"))
            }
            Ok(Command::Stream(stream)) => {
                return self.counters.push(Counter {
                    call,
                    stream,
                    sent: 0,
                    due: now,
                });
            }
            Err(reply) => reply,
        };
        endpoint.finish(now, reply);
    }
}

impl Counter {
    /// Takes one step, unless it is too early or the client is behind with reading.
    fn advance(&mut self, now: Instant, endpoint: &mut Endpoint, dispatcher: &Dispatcher) -> bool {
        if now < self.due {
            return false;
        }
        if self.sent == self.stream.count {
            endpoint.finish(now, dispatcher.reply(&self.call, "done".into()));
            return true;
        }
        match endpoint.notify(self.call.id(), &Progress::from(self.sent + 1).into()) {
            Ok(()) => {
                self.sent += 1;
                self.due = now + Duration::from_millis(self.stream.delay_ms.unwrap_or(0));
                true
            }
            Err(SendError::Blocked | SendError::Gone) => false,
        }
    }
}
