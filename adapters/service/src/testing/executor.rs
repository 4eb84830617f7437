//! Just enough of a runtime for a [`Worker`], on the thread of a test.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::server::{Server, Task, Worker};
use crate::timers::Timer;

/// All tasks share one waker, as a test has few.
pub(super) struct Executor {
    pub(super) worker: Worker,
    pub(super) waker: Waker,
    signal: Arc<Signal>,
    tasks: Vec<Task>,
}

#[derive(Default)]
struct Signal {
    state: Mutex<State>,
    woken: Condvar,
}

#[derive(Default)]
struct State {
    is_woken: bool,
    deadline: Option<Instant>,
    spawned: Vec<Task>,
}

impl Executor {
    pub(super) fn new(server: &Server) -> Self {
        let signal = Arc::new(Signal::default());
        // Weak, since a task holds the worker.
        let spawner = Arc::downgrade(&signal);
        let worker = Worker::new(server, move |task| {
            if let Some(signal) = spawner.upgrade() {
                signal.state.lock().spawned.push(task);
                signal.wake();
            }
        });
        let life = worker
            .clone()
            .run(Arc::clone(&signal), |_, _| Poll::Pending);
        Self {
            worker,
            waker: Arc::clone(&signal).into(),
            signal,
            tasks: vec![Box::pin(life)],
        }
    }

    /// Polls every task once.
    pub(super) fn turn(&mut self) {
        let mut state = self.signal.state.lock();
        state.is_woken = false;
        self.tasks.append(&mut state.spawned);
        drop(state);
        let cx = &mut Context::from_waker(&self.waker);
        self.tasks
            .retain_mut(|task| task.as_mut().poll(cx).is_pending());
    }

    /// Whether anything has woken since the last turn began.
    pub(super) fn is_woken(&self) -> bool {
        self.signal.state.lock().is_woken
    }

    /// Blocks until something wakes or a timer is due, and at most until `limit`.
    pub(super) fn park(&self, limit: Instant) {
        let mut state = self.signal.state.lock();
        let deadline = state.deadline.take().map_or(limit, |due| due.min(limit));
        self.signal
            .woken
            .wait_while_until(&mut state, |state| !state.is_woken, deadline);
    }
}

/// A task that was never polled would otherwise live as long as the server has the waker.
impl Drop for Executor {
    fn drop(&mut self) {
        self.tasks.append(&mut self.signal.state.lock().spawned);
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.state.lock().is_woken = true;
        self.woken.notify_one();
    }
}

impl Timer for Arc<Signal> {
    fn poll_until(&mut self, _: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        if deadline <= Instant::now() {
            return Poll::Ready(());
        }
        self.state.lock().deadline = Some(deadline);
        Poll::Pending
    }
}
