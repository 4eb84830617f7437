//! How the threads of [`run`](crate::run) sleep on Linux.
//!
//! async-io's `block_on` makes six more system calls each time it sleeps, which adds a sixth to
//! the latency of a call. So one idle thread waits in the server's own set, and the others park.
//! The executor wakes one of those whenever a thread finds a task, and it takes over the set.

use std::io;
use std::os::fd::OwnedFd;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use parking_lot::Mutex;
use rustix::event::{EventfdFlags, eventfd};

use crate::edges::{Sockets, Source};

pub(crate) struct Threads {
    sockets: Sockets,
    /// Held by the thread that waits in the set.
    turn: Mutex<()>,
    /// Each write to it is an edge, so it need not be read.
    bell: Arc<Source<OwnedFd>>,
}

struct Sleeper {
    state: Mutex<State>,
    thread: Thread,
    bell: Arc<Source<OwnedFd>>,
}

#[derive(PartialEq)]
enum State {
    Awake,
    Woken,
    InTheSet,
    Parked,
}

impl Threads {
    pub(crate) fn new(sockets: &Sockets) -> io::Result<Self> {
        Ok(Self {
            sockets: sockets.clone(),
            turn: Mutex::default(),
            bell: Arc::new(sockets.add(eventfd(0, EventfdFlags::CLOEXEC)?)?),
        })
    }

    pub(crate) fn block_on<T>(&self, future: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let sleeper = Arc::new(Sleeper {
            state: Mutex::new(State::Awake),
            thread: thread::current(),
            bell: self.bell.clone(),
        });
        let (mut future, waker, mut wakers) = (pin!(future), sleeper.clone().into(), Vec::new());
        loop {
            *sleeper.state.lock() = State::Awake;
            if let Poll::Ready(outcome) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return outcome;
            }
            if let Some(_turn) = self.turn.try_lock() {
                let may_wait = sleeper.enter(State::InTheSet) == State::Awake;
                self.sockets.collect(&mut wakers, may_wait)?;
                sleeper.enter(State::Woken);
            } else if sleeper.enter(State::Parked) == State::Awake {
                thread::park();
            }
            wakers.drain(..).for_each(Waker::wake);
        }
    }
}

impl Sleeper {
    fn enter(&self, state: State) -> State {
        std::mem::replace(&mut self.state.lock(), state)
    }
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        match self.enter(State::Woken) {
            State::Awake | State::Woken => {}
            State::Parked => self.thread.unpark(),
            // This fails only after 2^64 writes.
            State::InTheSet => _ = rustix::io::write(&self.bell.inner, &1u64.to_ne_bytes()),
        }
    }
}
