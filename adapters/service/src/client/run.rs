//! A client's main task, which keeps its time and spawns its other tasks.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::Poll;
use std::{io, mem};

use futures_io::{AsyncRead, AsyncWrite};
use futures_lite::FutureExt;
use mcp_sansio::client::Error;
use mcp_sansio::jsonrpc;

use super::dial::Dialer;
use super::options::Options;
use super::shared::{Job, Shared, TaskId};
use super::{Client, connection};
use crate::clock;
use crate::driver::{Task, Timer, Timers};

/// What an adapter supplies to a client.
pub trait Runtime: Send + Sync + 'static {
    /// A TCP connection.
    type Socket: AsyncRead + AsyncWrite + Send + Unpin;

    /// Opens a connection, with `TCP_NODELAY` and [keep-alive](super::set_keep_alive).
    fn connect(&self, address: SocketAddr)
    -> impl Future<Output = io::Result<Self::Socket>> + Send;

    /// Runs a task to its end. The runtime is dropped after the last one has ended.
    fn spawn(&self, task: Task);
}

/// Starts a client on `runtime`, and makes its handshake.
pub async fn connect(
    options: Options,
    runtime: impl Runtime,
    timer: impl Timer + Send + 'static,
) -> Result<Client, Error> {
    crate::scratch::keep_heap_warm();
    let timers = Timers::default();
    let (endpoint, trust, callbacks) = options.build(&timers)?;
    let url = endpoint.config().url.clone();
    let dialer = Arc::new(Dialer::new(runtime, url, &trust, timers.clone()).await?);
    let shared = Arc::new(Shared::new(endpoint, callbacks));
    let main = run(Running(shared.clone()), dialer.clone(), timers, timer);
    dialer.runtime.spawn(Box::pin(main));
    Client::connect(shared).await
}

/// Fails all calls when the main task ends, or is dropped with its runtime.
struct Running(Arc<Shared>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.update(|state, now| {
            state.endpoint.close(now);
            state
                .to_wake
                .extend(state.closers.take().into_iter().flatten());
            state
                .to_wake
                .extend(state.tasks.drain().filter_map(|(_, waker)| waker));
        });
    }
}

async fn run<R: Runtime>(
    running: Running,
    dialer: Arc<Dialer<R>>,
    timers: Timers,
    mut timer: impl Timer,
) {
    let (shared, mut alarm) = (&running.0, timers.alarm());
    poll_fn(|cx| {
        shared.update(|state, now| state.pool.handle_timeout(now, &mut state.endpoint));
        let mut state = shared.lock();
        if state.endpoint.is_closed() {
            return Poll::Ready(());
        }
        let due = state
            .pool
            .poll_timeout(&state.endpoint)
            .unwrap_or(clock::never());
        state.main = Some((cx.waker().clone(), due));
        let jobs = mem::take(&mut state.jobs);
        drop(state);

        for job in jobs {
            dialer
                .runtime
                .spawn(Box::pin(work(shared.clone(), dialer.clone(), job)));
        }
        alarm.set(clock::now(), due, cx.waker());
        timers.drive(cx, &mut timer);
        Poll::Pending
    })
    .await;
}

async fn work<R: Runtime>(shared: Arc<Shared>, dialer: Arc<Dialer<R>>, job: Job) {
    const PANICKED: &str = "the client's callback panicked";
    match job {
        Job::Connect(id) => connection::run(&shared, &dialer, id).await,
        Job::Ask(question, request) => {
            let answer = AssertUnwindSafe(shared.callbacks.answer(request)).catch_unwind();
            if let Some(answer) = shared
                .while_wanted(TaskId::Question(question), answer)
                .await
            {
                let answer = answer.unwrap_or_else(|_| Err(jsonrpc::Error::internal(PANICKED)));
                shared.update(|state, now| {
                    state.tasks.remove(&TaskId::Question(question));
                    state.endpoint.answer(now, question, answer);
                });
            }
        }
        Job::Authorize(challenge) => {
            let token = shared.callbacks.authorize(challenge, dialer.reached());
            let token = AssertUnwindSafe(token).catch_unwind();
            if let Some(token) = shared.while_wanted(TaskId::Challenge, token).await {
                let token = token.unwrap_or_else(|_| Err(PANICKED.into()));
                shared.update(|state, now| {
                    state.tasks.remove(&TaskId::Challenge);
                    state
                        .endpoint
                        .authorize(now, token.as_deref().map_err(String::as_str));
                });
            }
        }
    }
}
