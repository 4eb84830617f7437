//! The loop between one socket and the pool, written once for every adapter.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_io::{AsyncRead, AsyncWrite};
use mcp_sansio::client::ConnectionId;

use super::Runtime;
use super::dial::Dialer;
use super::shared::{Shared, TaskId};
use crate::scratch;

/// How often a connection reads before others get a turn.
const TURNS: usize = 8;

pub(super) async fn run(shared: &Shared, dialer: &Dialer<impl Runtime>, id: ConnectionId) {
    let error = match shared
        .while_wanted(TaskId::Connection(id), dialer.dial())
        .await
    {
        None => return,
        Some(Err(error)) => Some(error),
        Some(Ok(socket)) => {
            let mut driver = Driver {
                shared,
                id,
                socket,
                output: Vec::new(),
                written: 0,
                needs_flush: false,
            };
            poll_fn(|cx| driver.drive(cx))
                .await
                .err()
                .map(|error| error.to_string())
        }
    };
    shared.update(|state, now| {
        state
            .pool
            .handle_close(now, &mut state.endpoint, id, error.as_deref())
    });
}

struct Driver<'a, S> {
    shared: &'a Shared,
    id: ConnectionId,
    socket: S,
    output: Vec<u8>,
    written: usize,
    /// Whether the socket may hold back some of what was written, as TLS does.
    needs_flush: bool,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Driver<'_, S> {
    /// Ready when either side has ended the connection.
    fn drive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        for _ in 0..TURNS {
            let mut state = self.shared.lock();
            if state
                .poll_dismissed(cx, TaskId::Connection(self.id))
                .is_ready()
            {
                return Poll::Ready(Ok(()));
            }
            let is_paused = state.pool.is_paused(&state.endpoint, self.id);
            if is_paused {
                state.paused.insert(self.id, cx.waker().clone());
            }
            drop(state);

            // Reading comes first, so that no request is written to a connection known to be dead.
            let read = if is_paused {
                Poll::Pending
            } else {
                self.read(cx)?
            };
            if read == Poll::Ready(0) {
                return Poll::Ready(Ok(()));
            }
            if read.is_pending() || self.written < self.output.len() {
                self.write(cx);
            }
            ready!(read);
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn read(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        scratch::with(|buffer| {
            let len = ready!(Pin::new(&mut self.socket).poll_read(cx, buffer))?;
            if len > 0 {
                self.shared.update(|state, now| {
                    state
                        .pool
                        .handle_input(now, &mut state.endpoint, self.id, &buffer[..len]);
                });
            }
            Poll::Ready(Ok(len))
        })
    }

    /// A failure is left for reading to find, because the server may have said why before it closed.
    fn write(&mut self, cx: &mut Context<'_>) {
        if self.written == self.output.len() {
            self.output.clear();
            self.written = 0;
        }
        self.shared
            .lock()
            .pool
            .take_output(self.id, &mut self.output);
        while self.written < self.output.len() {
            match Pin::new(&mut self.socket).poll_write(cx, &self.output[self.written..]) {
                Poll::Ready(Ok(len @ 1..)) => self.written += len,
                Poll::Ready(_) => self.written = self.output.len(),
                Poll::Pending => return,
            }
            self.needs_flush = true;
        }
        if self.needs_flush {
            self.needs_flush = Pin::new(&mut self.socket).poll_flush(cx).is_pending();
        }
    }
}
