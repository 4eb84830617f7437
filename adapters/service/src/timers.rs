//! Any number of deadlines on one timer of the runtime's.

use std::collections::BTreeMap;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use mcp_sansio::Instant;
use parking_lot::Mutex;

use crate::clock;

/// The one timer that an adapter supplies.
pub trait Timer {
    /// Ready once `deadline` has passed. Each call replaces the deadline of the one before.
    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: std::time::Instant) -> Poll<()>;
}

/// A [`Timer`] made from a runtime's function for sleeping until a deadline.
pub fn timer_from<F: Future>(sleep_until: impl Fn(std::time::Instant) -> F) -> impl Timer {
    Sleeper {
        sleep_until,
        current: None,
    }
}

struct Sleeper<S, F> {
    sleep_until: S,
    current: Option<(std::time::Instant, Pin<Box<F>>)>,
}

impl<S: Fn(std::time::Instant) -> F, F: Future> Timer for Sleeper<S, F> {
    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: std::time::Instant) -> Poll<()> {
        self.current.take_if(|(set_for, _)| *set_for != deadline);
        let start = || (deadline, Box::pin((self.sleep_until)(deadline)));
        let (_, sleep) = self.current.get_or_insert_with(start);
        sleep.as_mut().poll(cx).map(|_| self.current = None)
    }
}

/// A table of deadlines. They pass only while some task calls [`drive`](Self::drive).
#[derive(Clone, Default)]
pub struct Timers(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    waiting: BTreeMap<(Instant, u64), Waker>,
    next_number: u64,
    /// The task that drives the table, and when it wakes by itself.
    driver: Option<(Waker, Instant)>,
}

/// One task's place in the table.
pub(crate) struct Alarm {
    timers: Timers,
    entry: Option<((Instant, u64), Waker)>,
}

/// A pause that needs no particular runtime.
#[must_use = "futures do nothing unless awaited"]
pub struct Sleep {
    alarm: Alarm,
    deadline: Instant,
    is_fresh: bool,
}

impl Timers {
    /// Completes after `duration`.
    pub fn sleep(&self, duration: Duration) -> Sleep {
        Sleep {
            alarm: self.alarm(),
            deadline: clock::now() + duration,
            is_fresh: true,
        }
    }

    /// Wakes those whose time has come, and has the current task woken when that is next needed.
    pub fn drive(&self, cx: &mut Context<'_>, timer: &mut impl Timer) {
        let now = clock::now();
        let mut table = self.0.lock();
        let mut due = Vec::new();
        while let Some(entry) = table
            .waiting
            .first_entry()
            .filter(|entry| entry.key().0 <= now)
        {
            due.push(entry.remove());
        }
        let next = table
            .waiting
            .keys()
            .next()
            .map_or(clock::never(), |(deadline, _)| *deadline);
        table.driver = Some((cx.waker().clone(), next));
        drop(table);

        due.into_iter().for_each(Waker::wake);
        if timer.poll_until(cx, clock::to_std(next, now)).is_ready() {
            cx.waker().wake_by_ref();
        }
    }

    pub(crate) fn alarm(&self) -> Alarm {
        Alarm {
            timers: self.clone(),
            entry: None,
        }
    }

    /// Wakes every task that has an alarm, which stays set.
    pub(crate) fn wake_all(&self) {
        let wakers: Vec<_> = self.0.lock().waiting.values().cloned().collect();
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl Alarm {
    /// Has `waker` woken at `deadline` or before it.
    ///
    /// An alarm that is set for an earlier time stays as it is. So a deadline that moves back with
    /// each request costs nothing but a rare early wake.
    #[inline]
    pub(crate) fn set(&mut self, now: Instant, deadline: Instant, waker: &Waker) {
        let is_set = |((at, _), set): &((Instant, u64), Waker)| {
            now < *at && *at <= deadline && set.will_wake(waker)
        };
        if !self.entry.as_ref().is_some_and(is_set) {
            self.replace(deadline, waker);
        }
    }

    /// Ready once `deadline` has passed.
    pub(crate) fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        let now = clock::now();
        if deadline <= now {
            return Poll::Ready(());
        }
        self.set(now, deadline, cx.waker());
        Poll::Pending
    }

    fn replace(&mut self, deadline: Instant, waker: &Waker) {
        let mut table = self.timers.0.lock();
        let key = (deadline, table.next_number);
        table.next_number += 1;
        table.waiting.insert(key, waker.clone());
        let old = self.entry.replace((key, waker.clone()));
        let _old_waker = old.as_ref().and_then(|(key, _)| table.waiting.remove(key));
        let driver = table.driver.take_if(|(_, wakes_at)| deadline < *wakes_at);
        drop(table);
        if let Some((driver, _)) = driver {
            driver.wake();
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        if let Some((key, _)) = &self.entry {
            // Dropping a waker can drop a task, and with it other alarms, so the lock goes first.
            let _waker = self.timers.0.lock().waiting.remove(key);
        }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let deadline = self.deadline;
        let is_fresh = std::mem::take(&mut self.is_fresh);
        // Even the shortest pause gives others a turn, or a loop of them would keep the thread.
        if self.alarm.poll_until(cx, deadline).is_pending() {
            Poll::Pending
        } else if is_fresh {
            cx.waker().wake_by_ref();
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    }
}

impl fmt::Debug for Timers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timers").finish_non_exhaustive()
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep")
            .field("deadline", &self.deadline)
            .finish()
    }
}
