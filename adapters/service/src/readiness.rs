//! Waiting on a socket whose poller reports only edges.

use std::io::{self, ErrorKind};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

/// Whether a short read means that the next byte brings a new edge. Elsewhere only a read that
/// fails with `WouldBlock` promises one.
const TRUSTS_SHORT_READS: bool = cfg!(any(
    target_os = "linux",
    target_os = "android",
    target_os = "macos",
    target_os = "freebsd"
));

/// What a non-blocking socket may be ready for, and the one task that uses it.
///
/// An edge is cleared before the operation that uses it up, so one that arrives meanwhile is kept.
#[derive(Debug, Default)]
pub struct Readiness(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    is_drained: bool,
    has_room: bool,
    /// The end of input shares its edge with the last data, so a short read does not rule it out.
    has_ended: bool,
    waker: Option<Waker>,
}

/// What a poller has reported. The default only wakes the task.
#[derive(Clone, Copy, Debug, Default)]
pub struct Edge {
    /// There is something to read or accept.
    pub readable: bool,
    /// There is room to write.
    pub writable: bool,
    /// The input has ended, or the socket has failed.
    pub ended: bool,
}

impl Readiness {
    /// Takes note of an edge, and gives the waker of the task if it waits.
    #[inline]
    #[must_use]
    pub fn handle_edge(&self, edge: Edge) -> Option<Waker> {
        let mut state = self.0.lock();
        state.is_drained &= !edge.readable;
        state.has_room |= edge.writable || edge.ended;
        state.has_ended |= edge.ended;
        state.waker.take()
    }

    /// Reads from `socket` if there may be something. That is one system call for each message.
    #[inline]
    pub fn poll_read(
        &self,
        cx: &mut Context<'_>,
        mut socket: impl io::Read,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let room = buffer.len();
        self.poll_input(
            cx,
            || socket.read(buffer),
            |len| TRUSTS_SHORT_READS && (1..room).contains(len),
        )
    }

    /// Tries `accept` if there may be a connection.
    pub fn poll_accept<T>(
        &self,
        cx: &mut Context<'_>,
        accept: impl FnMut() -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        self.poll_input(cx, accept, |_| false)
    }

    /// Tries `write`, and waits for room if there is none. There nearly always is.
    #[inline]
    pub fn poll_write<T>(
        &self,
        cx: &mut Context<'_>,
        mut write: impl FnMut() -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        loop {
            match write() {
                Err(error) if is_transient(&error) => {
                    let mut state = self.0.lock();
                    if !std::mem::take(&mut state.has_room) && error.kind() == ErrorKind::WouldBlock
                    {
                        return state.wait(cx);
                    }
                }
                result => return Poll::Ready(result),
            }
        }
    }

    #[inline]
    fn poll_input<T>(
        &self,
        cx: &mut Context<'_>,
        mut take: impl FnMut() -> io::Result<T>,
        drains: impl Fn(&T) -> bool,
    ) -> Poll<io::Result<T>> {
        let mut has_blocked = false;
        loop {
            let mut state = self.0.lock();
            if std::mem::replace(&mut state.is_drained, true) && (has_blocked || !state.has_ended) {
                return state.wait(cx);
            }
            drop(state);
            let result = take();
            has_blocked = result
                .as_ref()
                .is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
            if !has_blocked && !result.as_ref().is_ok_and(&drains) {
                self.0.lock().is_drained = false;
            }
            if !result.as_ref().is_err_and(is_transient) {
                return Poll::Ready(result);
            }
        }
    }
}

impl State {
    #[inline]
    fn wait<T>(&mut self, cx: &mut Context<'_>) -> Poll<T> {
        self.waker
            .get_or_insert_with(|| cx.waker().clone())
            .clone_from(cx.waker());
        Poll::Pending
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
