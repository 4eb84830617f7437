use std::io;
use std::task::{Poll, ready};

use mcp_sansio_service::api::{Listen, Server};
use mcp_sansio_service::driver::{Worker, all_cores};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle};

use crate::socket::{Socket, timer};

/// Runs `server` on all cores, in a runtime of its own, until it [shuts down](Server::shut_down).
///
/// From async code, use [`serve`].
pub fn run(server: &Server, listen: impl Listen) -> io::Result<()> {
    run_on_threads(server, listen, all_cores())
}

/// Like [`run`], on this many threads. With 1, all work is done on the calling thread.
pub fn run_on_threads(server: &Server, listen: impl Listen, threads: usize) -> io::Result<()> {
    let mut builder = if threads <= 1 {
        Builder::new_current_thread()
    } else {
        Builder::new_multi_thread()
    };
    let runtime = builder
        .worker_threads(threads.max(1))
        .enable_all()
        .build()?;
    let (server, listener) = (server.clone(), listen.into_listener()?);
    // As a task, so that accepting and timers need no hop between threads.
    let outcome = runtime.block_on(runtime.spawn(async move { serve(&server, listener).await }));
    runtime.shutdown_background();
    outcome?
}

/// Runs `server` on the current runtime, which needs I/O and time enabled, until it
/// [shuts down](Server::shut_down). Dropping the future closes its connections.
///
/// ```no_run
/// # async fn example() -> std::io::Result<()> {
/// let server = mcp_sansio_tokio::Server::new("hello", "1.0.0");
/// mcp_sansio_tokio::serve(&server, "127.0.0.1:8000").await
/// # }
/// ```
pub async fn serve(server: &Server, listen: impl Listen) -> io::Result<()> {
    let listener = TcpListener::from_std(listen.into_listener()?)?;
    let runtime = Handle::current();
    let worker = Worker::new(server, move |task| drop(runtime.spawn(task)));
    worker
        .run(timer(), move |cx, worker| {
            let (stream, peer) = ready!(listener.poll_accept(cx))?;
            tokio::spawn(worker.serve_connection(Socket::new(stream), Some(peer)));
            Poll::Ready(Ok(()))
        })
        .await;
    Ok(())
}
