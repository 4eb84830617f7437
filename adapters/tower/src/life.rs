//! The task that keeps a server's time, for as long as anything needs it.

use std::sync::{Arc, Weak};
use std::task::Poll;

use mcp_sansio_service::api::Server;
use mcp_sansio_service::driver::{Worker, timer_from};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinHandle;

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
            let timer = timer_from(|deadline| tokio::time::sleep_until(deadline.into()));
            // The host accepts. The worker drops this closure when the shutdown begins.
            let run = worker.clone().run(timer, move |_, _| {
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
