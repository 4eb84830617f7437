//! The loop between one socket and its [`Connection`], written once for every adapter.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use futures_io::{AsyncRead, AsyncWrite};
use mcp_sansio::Instant;
use mcp_sansio::server::{Backend, Connection, ExchangeId, Request, Transmit, Verdict};

use super::Worker;
use super::admission::poll_verdict;
use crate::auth::{PendingVerdict, Verification};
use crate::timers::Alarm;
use crate::{clock, scratch};

/// How often a connection reads and writes before others get a turn.
const TURNS: usize = 8;

impl Worker {
    /// Serves HTTP/1.1 on a socket until the connection ends, within TLS if the server has that.
    ///
    /// `poll_close` should shut down the socket's sending side.
    pub fn serve_connection<S>(
        &self,
        socket: S,
        peer: Option<SocketAddr>,
    ) -> impl Future<Output = ()> + use<S>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        #[cfg(feature = "tls")]
        if let Some(acceptor) = self.acceptor() {
            let driver = Driver::new(self.clone(), acceptor.accept(socket), peer);
            // A 503 would need a handshake, which is what the limit is there to bound.
            if driver.connection.is_over_limit() {
                return Serving::Refused;
            }
            return Serving::Tls(Box::new(driver));
        }
        Serving::Plain(Driver::new(self.clone(), socket, peer))
    }
}

#[allow(clippy::large_enum_variant, reason = "a plain connection needs no box")]
enum Serving<S> {
    Plain(Driver<S>),
    #[cfg(feature = "tls")]
    Tls(Box<Driver<crate::tls::Socket<S>>>),
    #[cfg(feature = "tls")]
    Refused,
}

/// Its size counts for each open stream: up to 280 bytes, a task of tokio's takes 384.
struct Driver<S> {
    socket: S,
    connection: Connection,
    worker: Worker,
    alarm: Alarm,
    verifying: Option<Box<PendingVerdict>>,
    /// Whether the socket may hold back some of what was written, as TLS does.
    needs_flush: bool,
    is_shut_down: bool,
    /// When to stop waiting for a closed connection's socket to let go of its last bytes.
    flush_deadline: Option<Instant>,
}

/// The server, as seen from one connection's task.
struct Shards<'a> {
    worker: &'a Worker,
    waker: &'a Waker,
    verifying: &'a mut Option<Box<PendingVerdict>>,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Driver<S> {
    fn new(worker: Worker, socket: S, peer: Option<SocketAddr>) -> Self {
        let connection = Connection::new(worker.gate(), clock::now(), peer);
        Self {
            socket,
            connection,
            alarm: worker.timers().alarm(),
            worker,
            verifying: None,
            needs_flush: false,
            is_shut_down: false,
            flush_deadline: None,
        }
    }

    fn drive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut now = clock::now();
        if let Some(pending) = &mut self.verifying
            && let Poll::Ready(verdict) = poll_verdict(pending, cx)
        {
            self.verifying = None;
            self.connection.handle_verdict(now, verdict);
        }
        let mut may_read = true;
        for _ in 0..TURNS {
            // A socket that had nothing wakes the task when it has, so it is not asked again.
            let mut is_busy = false;
            if may_read && self.connection.wants_input() {
                is_busy = self.read(cx, now)?.is_ready();
                may_read = is_busy;
            }
            is_busy |= self.write(cx, &mut now)?.is_ready();
            if self.connection.has_output_ended()
                && self.end_output(cx)?.is_ready()
                && self.connection.is_closed()
            {
                return Poll::Ready(Ok(()));
            }
            is_busy |= may_read && self.connection.wants_input();
            if !is_busy {
                return self.wait(cx, now);
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    #[inline]
    fn read(&mut self, cx: &mut Context<'_>, now: Instant) -> Poll<io::Result<()>> {
        scratch::with(|buffer| {
            match ready!(Pin::new(&mut self.socket).poll_read(cx, buffer))? {
                0 => self.connection.handle_eof(now),
                len => {
                    let backend = &mut Shards {
                        worker: &self.worker,
                        waker: cx.waker(),
                        verifying: &mut self.verifying,
                    };
                    self.connection.handle_input(now, backend, &buffer[..len]);
                }
            }
            Poll::Ready(Ok(()))
        })
    }

    /// Ready if it wrote something.
    #[inline]
    fn write(&mut self, cx: &mut Context<'_>, now: &mut Instant) -> Poll<io::Result<()>> {
        let output = self.connection.poll_output(
            *now,
            &mut Shards {
                worker: &self.worker,
                waker: cx.waker(),
                verifying: &mut self.verifying,
            },
        );
        if output.is_empty() {
            if self.needs_flush {
                self.needs_flush = Pin::new(&mut self.socket).poll_flush(cx)?.is_pending();
            }
            return Poll::Pending;
        }
        let len = ready!(Pin::new(&mut self.socket).poll_write(cx, output))?;
        if len == 0 {
            return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
        }
        // Handlers may have taken a while, which must not count against a client that is slow to read.
        if len < output.len() {
            *now = clock::now();
        }
        self.connection.handle_written(*now, len);
        self.needs_flush = true;
        Poll::Ready(Ok(()))
    }

    fn end_output(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.is_shut_down {
            ready!(Pin::new(&mut self.socket).poll_close(cx))?;
            (self.is_shut_down, self.needs_flush) = (true, false);
        }
        Poll::Ready(Ok(()))
    }

    #[inline]
    fn wait(&mut self, cx: &mut Context<'_>, now: Instant) -> Poll<io::Result<()>> {
        let deadline = match self.connection.is_closed() {
            true => *self
                .flush_deadline
                .get_or_insert(now + self.worker.gate().limits().write_timeout),
            false => self.connection.poll_timeout().unwrap_or(clock::never()),
        };
        if self.connection.is_closed() && deadline <= now {
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        // There always is an alarm, because that is also how a shutdown finds the connection.
        self.alarm.set(now, deadline, cx.waker());
        match self.worker.has_stopped() {
            true => Poll::Ready(Ok(())),
            false => Poll::Pending,
        }
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Future for Serving<S> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let outcome = match &mut *self {
            Self::Plain(driver) => ready!(driver.drive(cx)),
            #[cfg(feature = "tls")]
            Self::Tls(driver) => ready!(driver.drive(cx)),
            #[cfg(feature = "tls")]
            Self::Refused => Err(io::Error::other("there are too many (max_connections)")),
        };
        if let Err(error) = outcome {
            tracing::debug!(%error, "a connection failed");
        }
        Poll::Ready(())
    }
}

impl<S> Drop for Driver<S> {
    fn drop(&mut self) {
        self.connection.close(
            clock::now(),
            &mut Shards {
                worker: &self.worker,
                waker: Waker::noop(),
                verifying: &mut self.verifying,
            },
        );
    }
}

impl Backend for Shards<'_> {
    #[inline]
    fn handle_request(&mut self, now: Instant, request: Request) -> ExchangeId {
        self.worker.submit(now, request)
    }

    #[inline]
    fn poll_transmit(&mut self, now: Instant, exchange: ExchangeId) -> Option<Transmit> {
        self.worker.poll_transmit(now, exchange, self.waker)
    }

    fn handle_disconnect(&mut self, now: Instant, exchange: ExchangeId) {
        self.worker.handle_disconnect(now, exchange);
    }

    fn verify(&mut self, token: &str) -> Option<Verdict> {
        let mut pending = match self.worker.verify(token) {
            Verification::Ready(verdict) => return Some(verdict),
            Verification::Pending(pending) => pending,
        };
        match poll_verdict(&mut pending, &mut Context::from_waker(self.waker)) {
            Poll::Ready(verdict) => return Some(verdict),
            Poll::Pending => *self.verifying = Some(Box::new(pending)),
        }
        None
    }
}
