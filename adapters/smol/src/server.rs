use std::sync::{Arc, Weak};
use std::task::{Poll, ready};
use std::{io, thread};

use async_executor::{Executor, Task};
use mcp_sansio_service::api::{Listen, Server};
use mcp_sansio_service::driver::{Worker, all_cores};

#[cfg(not(target_os = "linux"))]
use crate::portable::{Sockets, Threads};
use crate::socket::timer;
#[cfg(target_os = "linux")]
use crate::{edges::Sockets, threads::Threads};

/// Runs `server` on all cores, on an executor of its own, until it [shuts down](Server::shut_down).
///
/// From async code, use [`serve`]. On Linux these threads wait for the server's sockets only, and
/// async-io's own thread wakes the handlers that wait for others.
pub fn run(server: &Server, listen: impl Listen) -> io::Result<()> {
    run_on_threads(server, listen, all_cores())
}

/// Like [`run`], on this many threads. With 1, all work is done on the calling thread.
pub fn run_on_threads(server: &Server, listen: impl Listen, threads: usize) -> io::Result<()> {
    let (executor, sockets) = (Arc::new(Executor::new()), Sockets::new()?);
    let waiting = Threads::new(&sockets)?;
    let running = start(server, listen, &executor, &sockets)?;
    let (stop, stopped) = async_channel::bounded::<()>(1);
    thread::scope(|scope| {
        let _stop = stop;
        for _ in 1..threads {
            let help = executor.run(async { Ok(stopped.recv().await) });
            thread::Builder::new().spawn_scoped(scope, || waiting.block_on(help))?;
        }
        waiting.block_on(executor.run(running))
    })
}

/// Runs `server` on `executor` until it [shuts down](Server::shut_down). It uses as many cores as
/// there are threads that run the executor. Dropping the future closes its connections.
///
/// ```no_run
/// # mod smol { pub use {async_executor::Executor, async_io::block_on}; }
/// let server = mcp_sansio_smol::Server::new("hello", "1.0.0");
/// let executor = std::sync::Arc::new(smol::Executor::new());
/// smol::block_on(executor.run(mcp_sansio_smol::serve(&server, "127.0.0.1:8000", &executor)))?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub async fn serve(
    server: &Server,
    listen: impl Listen,
    executor: &Arc<Executor<'static>>,
) -> io::Result<()> {
    let sockets = Sockets::new()?;
    let running = start(server, listen, executor, &sockets)?;
    futures_lite::future::or(executor.spawn(sockets.watch()), running).await
}

/// As a task, because the future that is given to `block_on` is polled at every wake of its thread.
fn start(
    server: &Server,
    listen: impl Listen,
    executor: &Arc<Executor<'static>>,
    sockets: &Sockets,
) -> io::Result<Task<io::Result<()>>> {
    let listener = sockets.add(listen.into_listener()?)?;
    let spawner = Spawner::new(executor);
    let worker = Worker::new(server, {
        let spawner = spawner.clone();
        move |task| spawner.spawn(task)
    });
    let running = worker.run(timer(), move |cx, worker| {
        let (socket, peer) = ready!(listener.poll_accept(cx))?;
        spawner.spawn(worker.serve_connection(socket, Some(peer)));
        Poll::Ready(Ok(()))
    });
    Ok(executor.spawn(async {
        running.await;
        Ok(())
    }))
}

/// Weak, or the executor would be kept alive by its own tasks.
#[derive(Clone)]
pub(crate) struct Spawner(Weak<Executor<'static>>);

impl Spawner {
    pub(crate) fn new(executor: &Arc<Executor<'static>>) -> Self {
        Self(Arc::downgrade(executor))
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(executor) = self.0.upgrade() {
            executor.spawn(task).detach();
        }
    }
}
