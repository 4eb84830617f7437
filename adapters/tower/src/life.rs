//! The task that keeps a server's time, for as long as anything needs it.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use mcp_sansio_service::api::Server;
use mcp_sansio_service::driver::{Timer, Worker};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::Sleep;

/// A running [`Worker`]. Services, responses and waiting handlers each hold it.
#[derive(Debug)]
pub(crate) struct Life {
    worker: Worker,
    task: JoinHandle<()>,
    /// Nothing is sent on these: each closes when its [`Stage`] is reached.
    stages: [watch::Receiver<()>; 2],
}

#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Closing,
    Closed,
}

impl Life {
    pub(crate) fn start(server: &Server) -> Arc<Self> {
        Arc::new_cyclic(|life: &Weak<Self>| {
            let (life, runtime) = (life.clone(), Handle::current());
            let worker = Worker::new(server, move |handler| {
                let life = life.upgrade();
                runtime.spawn(async move {
                    handler.await;
                    drop(life);
                });
            });
            let ((accepting, closing), (running, closed)) =
                (watch::channel(()), watch::channel(()));
            // The host accepts. The worker drops this closure when the shutdown begins.
            let run = worker.clone().run(Clock::new(), move |_, _| {
                let _held = &accepting;
                Poll::Pending
            });
            let task = tokio::spawn(async move {
                run.await;
                drop(running);
            });
            Self {
                worker,
                task,
                stages: [closing, closed],
            }
        })
    }

    pub(crate) fn worker(&self) -> &Worker {
        &self.worker
    }

    pub(crate) fn reached(&self, stage: Stage) -> impl Future<Output = ()> + Send + use<> {
        let mut stage = self.stages[stage as usize].clone();
        async move { while stage.changed().await.is_ok() {} }
    }
}

impl Drop for Life {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Clock(Pin<Box<Sleep>>);

impl Clock {
    fn new() -> Self {
        Self(Box::pin(tokio::time::sleep(Duration::ZERO)))
    }
}

impl Timer for Clock {
    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        if self.0.deadline() != deadline.into() {
            self.0.as_mut().reset(deadline.into());
        }
        self.0.as_mut().poll(cx)
    }
}
