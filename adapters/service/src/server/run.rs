//! One run of a handler, from its dispatch to its reply.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{self, Poll, Waker};

use mcp_sansio::router::{self, Route};
use mcp_sansio::server::{Call, Reply};
use mcp_sansio::{Instant, jsonrpc};
use tracing::Span;

use super::handler::Job;
use super::{Context, Worker};
use crate::clock;

/// A handler that has had to wait, as a task of its own.
struct Run {
    cx: Context,
    handler: router::Handler<Job, Context>,
    /// Absent before the handler is called and after it has ended.
    job: Option<Job>,
    span: Span,
}

/// Polls the call's handler once, right here, and spawns it only if it is still pending.
#[inline]
pub(super) fn dispatch(worker: &Worker, now: Instant, call: Call) {
    let route = worker.server().0.router.read().route(&call);
    let handler = match route {
        Route::Handler(handler) => handler,
        Route::Reply(reply) => return finish(worker, now, reply),
    };
    // A URI can hold a secret, so only the names of tools and prompts are logged.
    let name = || {
        call.name()
            .filter(|_| !call.method().starts_with("resources/"))
    };
    let span = tracing::debug_span!("call", method = ?call.method(), name = ?name(), revision = %call.revision());
    let mut run = Run {
        cx: Context::new(call, worker.clone()),
        handler,
        job: None,
        span,
    };
    match run.step(&mut task::Context::from_waker(Waker::noop())) {
        Poll::Ready(reply) => finish(worker, now, reply),
        Poll::Pending => worker.spawn(Box::pin(run)),
    }
}

fn finish(worker: &Worker, now: Instant, reply: Reply) {
    let call = reply.call();
    let watchers = worker.on_shard(now, call.shard(), |state| {
        state.endpoint.finish(now, reply);
        state.take_call_wakers(call)
    });
    if let Some(watchers) = watchers {
        watchers.into_iter().for_each(Waker::wake);
    }
}

impl Run {
    /// All of the user's code runs in here, so that a panic ends this call alone.
    #[inline]
    fn step(&mut self, task: &mut task::Context<'_>) -> Poll<Reply> {
        let _entered = self.span.enter();
        let step = || {
            let mut job = match self
                .job
                .take()
                .map_or_else(|| self.handler.run(self.cx.clone()), Ok)
            {
                Ok(job) => job,
                Err(refusal) => return Poll::Ready(refusal),
            };
            let Poll::Ready(outcome) = job.as_mut().poll(task) else {
                self.job = Some(job);
                return Poll::Pending;
            };
            Poll::Ready(self.handler.reply(&self.cx, self.cx.conclude(outcome)))
        };
        catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|_| {
            tracing::error!(method = ?self.cx.method(), "a handler panicked");
            Poll::Ready(
                self.cx
                    .reply_error(jsonrpc::Error::internal("the handler panicked")),
            )
        })
    }

    /// Drops the handler, and says whether it was still at work.
    fn stop(&mut self) -> bool {
        let Some(job) = self.job.take() else {
            return false;
        };
        if catch_unwind(AssertUnwindSafe(|| drop(job))).is_err() {
            tracing::error!(method = ?self.cx.method(), "a handler panicked as it was dropped");
        }
        true
    }
}

impl Future for Run {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<()> {
        if !self
            .cx
            .on_shard(|state| state.watch_call(self.cx.id(), task.waker()))
        {
            tracing::debug!(parent: &self.span, "the call was cancelled");
            self.stop();
            return Poll::Ready(());
        }
        self.step(task)
            .map(|reply| finish(self.cx.worker(), clock::now(), reply))
    }
}

/// A runtime that shuts down drops its tasks, and their callers must not wait for ever.
impl Drop for Run {
    fn drop(&mut self) {
        if self.stop() {
            let error = jsonrpc::Error::internal("the handler's runtime has stopped");
            finish(self.cx.worker(), clock::now(), self.cx.reply_error(error));
        }
    }
}
