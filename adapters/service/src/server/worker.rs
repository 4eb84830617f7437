//! A server on one runtime.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fmt, io};

use futures_lite::future;
use mcp_sansio::Instant;
use mcp_sansio::server::{Action, ExchangeId, Gate, Request, Transmit};

use super::shards::State;
use super::{Exchange, Server, run};
use crate::clock;
use crate::timers::{Timer, Timers};

/// How long accepting pauses when the process is out of descriptors or memory.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// How long the last answers have to leave after `shutdown_timeout`.
const LAST_WRITES: Duration = Duration::from_secs(1);

/// Something for the runtime to run.
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// A [`Server`] joined to a runtime. Nothing times out unless [`run`](Self::run) is being polled.
#[derive(Clone)]
pub struct Worker(Arc<Inner>);

struct Inner {
    server: Server,
    timers: Timers,
    has_stopped: AtomicBool,
    spawn: Box<dyn Fn(Task) + Send + Sync>,
}

impl Worker {
    /// A worker that gives handlers which have to wait to `spawn`.
    pub fn new(server: &Server, spawn: impl Fn(Task) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Inner {
            server: server.clone(),
            timers: Timers::default(),
            has_stopped: AtomicBool::new(false),
            spawn: Box::new(spawn),
        }))
    }

    /// Accepts connections and keeps time until the server has shut down.
    ///
    /// `accept` takes one connection and spawns [`serve_connection`](Self::serve_connection) for
    /// it. It is dropped when the shutdown begins, so it should own the listener. If this future is
    /// dropped, the worker's connections close.
    pub async fn run(
        self,
        mut timer: impl Timer,
        accept: impl FnMut(&mut Context<'_>, &Self) -> Poll<io::Result<()>>,
    ) {
        let _stop = Stop(&self);
        crate::scratch::keep_heap_warm();
        let mut life = pin!(async {
            future::or(
                self.keep_endpoints(|| self.gate().is_closing()),
                self.accept_for_ever(accept),
            )
            .await;
            future::or(self.drain(), self.keep_endpoints(|| false)).await;
        });
        poll_fn(|cx| {
            let life = life.as_mut().poll(cx);
            self.0.timers.drive(cx, &mut timer);
            life
        })
        .await;
    }

    /// The server's gate, for its path and limits. Requests come through [`admit`](Self::admit).
    #[inline]
    pub fn gate(&self) -> &Gate {
        self.0.server.gate()
    }

    /// Serves a request from a host that speaks HTTP itself.
    pub fn handle_request(&self, request: Request) -> Exchange {
        Exchange::new(self.clone(), self.submit(clock::now(), request))
    }

    /// The deadlines that [`run`](Self::run) keeps.
    pub fn timers(&self) -> &Timers {
        &self.0.timers
    }

    #[inline]
    pub(super) fn server(&self) -> &Server {
        &self.0.server
    }

    pub(super) fn spawn(&self, task: Task) {
        (self.0.spawn)(task);
    }

    #[inline]
    pub(super) fn has_stopped(&self) -> bool {
        self.0.has_stopped.load(SeqCst)
    }

    #[inline]
    pub(super) fn submit(&self, now: Instant, request: Request) -> ExchangeId {
        let shard = self.0.server.0.shards.choose(now, &request);
        self.on_shard(now, shard, |state| {
            state.endpoint.handle_request(now, request)
        })
    }

    #[inline]
    pub(super) fn poll_transmit(
        &self,
        now: Instant,
        exchange: ExchangeId,
        waker: &Waker,
    ) -> Option<Transmit> {
        self.0.server.on_shard(exchange.shard(), |state| {
            state.poll_transmit(now, exchange, waker)
        })
    }

    pub(super) fn handle_disconnect(&self, now: Instant, exchange: ExchangeId) {
        self.0.server.on_shard(exchange.shard(), |state| {
            state.handle_disconnect(now, exchange)
        });
    }

    /// For what may start a call.
    #[inline]
    pub(super) fn on_shard<R>(
        &self,
        now: Instant,
        shard: usize,
        operation: impl FnOnce(&mut State) -> R,
    ) -> R {
        self.0
            .server
            .0
            .shards
            .with(shard, operation, |action| self.act(now, action))
    }

    fn act(&self, now: Instant, action: Action) {
        match action {
            Action::Dispatch(call) => run::dispatch(self, now, call),
            other => self.0.server.report(&other),
        }
    }

    async fn accept_for_ever(
        &self,
        mut accept: impl FnMut(&mut Context<'_>, &Self) -> Poll<io::Result<()>>,
    ) {
        let mut is_failing = false;
        for turn in (0..=u8::MAX).cycle() {
            match poll_fn(|cx| accept(cx, self)).await {
                Ok(()) => is_failing = false,
                // These concern one client, who has already left.
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset
                    ) => {}
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(%error, "cannot accept connections for now");
                    }
                    self.0.timers.sleep(ACCEPT_PAUSE).await;
                }
            }
            if turn % 64 == 63 {
                future::yield_now().await;
            }
        }
    }

    /// Gives the endpoints their time-outs, until `is_done`.
    async fn keep_endpoints(&self, is_done: impl Fn() -> bool) {
        let (shards, mut alarm) = (&self.0.server.0.shards, self.0.timers.alarm());
        poll_fn(|cx| {
            shards.watch(cx.waker());
            #[cfg(feature = "replicas")]
            self.adopt_strays();
            let now = clock::now();
            let due = (0..shards.len())
                .map(|shard| self.on_shard(now, shard, |state| state.keep_time(now)))
                .min();
            alarm.set(now, due.unwrap_or(clock::never()), cx.waker());
            if is_done() {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }

    /// Waits for calls and connections to end, but not for ever.
    async fn drain(&self) {
        let server = &self.0.server;
        let deadline = clock::now() + self.gate().limits().shutdown_timeout + LAST_WRITES;
        let is_drained = || {
            server.stats().connections == 0
                && server
                    .0
                    .shards
                    .inspect(|endpoint| endpoint.is_empty())
                    .all(|empty| empty)
        };
        // Twice, for a connection that was about to set its alarm.
        for _ in 0..2 {
            self.0.timers.wake_all();
            self.0.timers.sleep(Duration::from_millis(2)).await;
        }
        while !is_drained() && clock::now() < deadline {
            self.0.timers.sleep(Duration::from_millis(10)).await;
        }
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").finish_non_exhaustive()
    }
}

/// Closes a worker's connections when nothing keeps their time any more.
struct Stop<'a>(&'a Worker);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.0.has_stopped.store(true, SeqCst);
        self.0.0.timers.wake_all();
    }
}
