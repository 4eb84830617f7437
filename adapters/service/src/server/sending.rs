use std::fmt;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{self, Poll};

use mcp_sansio::server::{Notification, SendError};

use super::Context;

/// How many notifications a handler sends before others get a turn. A client's backpressure does
/// that too, but not for notifications that it did not ask for.
const TURN: u32 = 4096;

/// A notification on its way to the client. Await it, or in a blocking handler [`wait`](Self::wait).
#[must_use = "nothing is sent until this is awaited or waited for"]
pub struct Sending<'a> {
    cx: &'a Context,
    notification: Notification,
}

/// The call is over, so its handler should stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled;

impl<'a> Sending<'a> {
    /// Blocks the thread until the notification is queued. Never call this in an async handler.
    pub fn wait(self) -> Result<(), Cancelled> {
        futures_lite::future::block_on(self)
    }

    #[inline]
    pub(super) fn new(cx: &'a Context, notification: Notification) -> Self {
        Self { cx, notification }
    }
}

impl Future for Sending<'_> {
    type Output = Result<(), Cancelled>;

    #[inline]
    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        // A count that races between threads is still good enough to take turns by.
        let sent = self.cx.0.sent.load(Relaxed).wrapping_add(1);
        self.cx.0.sent.store(sent, Relaxed);
        if sent.is_multiple_of(TURN) {
            task.waker().wake_by_ref();
            return Poll::Pending;
        }
        let call = self.cx.id();
        self.cx.on_shard(
            |state| match state.endpoint.notify(call, &self.notification) {
                Ok(()) => Poll::Ready(Ok(())),
                Err(SendError::Blocked) if state.watch_call(call, task.waker()) => Poll::Pending,
                Err(_) => Poll::Ready(Err(Cancelled)),
            },
        )
    }
}

impl fmt::Debug for Sending<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sending").finish_non_exhaustive()
    }
}

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the call was cancelled")
    }
}

impl std::error::Error for Cancelled {}
