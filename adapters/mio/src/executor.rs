//! The tasks of one event loop.

use std::cell::RefCell;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Waker;

use async_task::Runnable;
use parking_lot::Mutex;

thread_local! {
    static CURRENT: RefCell<Option<Executor>> = const { RefCell::new(None) };
    /// Present during a turn of several tasks.
    static DEFERRED: RefCell<Option<Vec<Waker>>> = const { RefCell::new(None) };
}

/// A queue of tasks that any thread can add to and one thread runs.
#[derive(Clone)]
pub(crate) struct Executor(Arc<Shared>);

struct Shared {
    queue: Mutex<Queue>,
    waker: Arc<mio::Waker>,
}

#[derive(Default)]
struct Queue {
    ready: Vec<Runnable>,
    /// Whether the loop may be blocked in its poll, so that a new task must interrupt it.
    is_asleep: bool,
    is_closed: bool,
}

impl Executor {
    pub(crate) fn new(waker: Arc<mio::Waker>) -> Self {
        Self(Arc::new(Shared {
            queue: Mutex::default(),
            waker,
        }))
    }

    /// The executor whose task is running on this thread.
    pub(crate) fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Wakes once all tasks of this thread's turn have run, or at once if there are no others.
    #[cfg(feature = "client")]
    pub(crate) fn wake_after_turn(waker: &Waker) {
        let defer = |wakers: &mut Vec<Waker>| wakers.push(waker.clone());
        if DEFERRED
            .with_borrow_mut(|it| it.as_mut().map(defer))
            .is_none()
        {
            waker.wake_by_ref();
        }
    }

    pub(crate) fn spawn(&self, future: impl Future<Output = ()> + Send + 'static) {
        let executor = self.clone();
        let (runnable, task) =
            async_task::spawn(future, move |runnable| executor.schedule(runnable));
        task.detach();
        runnable.schedule();
    }

    /// Says that the loop is out of its poll, so that wakes need no system call.
    pub(crate) fn rise(&self) {
        self.0.queue.lock().is_asleep = false;
    }

    /// Runs each task that is ready once. `spare` is an empty vector that is kept for its capacity.
    pub(crate) fn run_ready(&self, spare: &mut Vec<Runnable>) {
        mem::swap(spare, &mut self.0.queue.lock().ready);
        let outer = CURRENT.replace(Some(self.clone()));
        let outer_deferred = DEFERRED.replace((spare.len() > 1).then(Vec::new));
        for runnable in spare.drain(..) {
            // The panic has been printed and its task dropped. The others are none the worse.
            let _ = catch_unwind(AssertUnwindSafe(|| runnable.run()));
        }
        CURRENT.set(outer);
        let deferred = DEFERRED.replace(outer_deferred);
        deferred.into_iter().flatten().for_each(Waker::wake);
    }

    /// Whether the loop may block. If so, the next task to be woken interrupts it.
    pub(crate) fn try_sleep(&self) -> bool {
        let mut queue = self.0.queue.lock();
        queue.is_asleep = queue.ready.is_empty();
        queue.is_asleep
    }

    /// Drops the tasks that are ready, and from now on each that is woken.
    pub(crate) fn close(&self) {
        let mut queue = self.0.queue.lock();
        queue.is_closed = true;
        let ready = mem::take(&mut queue.ready);
        drop(queue);
        drop(ready);
    }

    fn schedule(&self, runnable: Runnable) {
        let mut queue = self.0.queue.lock();
        if queue.is_closed {
            drop(queue);
            return drop(runnable);
        }
        queue.ready.push(runnable);
        if mem::take(&mut queue.is_asleep) {
            drop(queue);
            // This fails only once the poll is gone, and then nobody is left to wake.
            let _ = self.0.waker.wake();
        }
    }
}
